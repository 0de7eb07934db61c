// SPDX-License-Identifier: MIT
/* What the channels of endpoints and of communicators have in common. */
#include "core/device/ioctl.h"
#include "hcomm/private.h"

static const struct {
	enum ferry_link link; /* FERRY_LINK_NONE stands for the link that joins the two ends. */
	bool unified_bus;
} protocols[] = {
	[COMM_PROTOCOL_HCCS] = { FERRY_LINK_NONE, false },
	[COMM_PROTOCOL_ROCE] = { FERRY_LINK_ROCE, false },
	[COMM_PROTOCOL_PCIE] = { FERRY_LINK_PCIE, false },
	[COMM_PROTOCOL_SIO] = { FERRY_LINK_SIO, false },
	[COMM_PROTOCOL_UB_CTP] = { FERRY_LINK_NONE, true },
	[COMM_PROTOCOL_UBC_TP] = { FERRY_LINK_NONE, true },
	[COMM_PROTOCOL_UB_MEM] = { FERRY_LINK_NONE, true },
	[COMM_PROTOCOL_UBOE] = { FERRY_LINK_ROCE, true },
	[COMM_PROTOCOL_HCCS_ONLY] = { FERRY_LINK_HCCS, false },
	[COMM_PROTOCOL_UB_RTP] = { FERRY_LINK_NONE, true },
};

int hcomm_check_protocol(CommProtocol protocol)
{
	if ((unsigned int)protocol >= ARRAY_SIZE(protocols))
		return shim_fail(-EINVAL, "protocol %d is no CommProtocol", protocol);
	if (protocols[protocol].unified_bus)
		return shim_require(SHIM_FEATURE_UB_PROTOCOL, "a UB protocol");
	return 0;
}

int hcomm_check_channel_config(const struct hcomm_channel_config *config)
{
	int err = hcomm_check_engine(config->engine, HCOMM_ANY_ENGINE) ?:
			  hcomm_check_protocol(config->terms.protocol);

	if (err)
		return err;
	if (config->terms.notify_count > HCOMM_CHANNEL_NOTIFIES)
		return shim_fail(-EINVAL, "notifyNum is %u; the limit is %u",
				 config->terms.notify_count, HCOMM_CHANNEL_NOTIFIES);
	if (config->terms.protocol == COMM_PROTOCOL_SIO && config->topology != FERRY_LINK_SIO)
		return shim_fail(-EINVAL, "SIO joins only the dies of a package, and %s is not one",
				 config->peer_name);
	if (config->engine == COMM_ENGINE_CPU)
		return shim_require(SHIM_FEATURE_ENDPOINTS, "a channel of COMM_ENGINE_CPU");
	return 0;
}

static void release_end(struct hcomm_end *end)
{
	for (size_t i = 0; i < ARRAY_SIZE(end->counters); i++)
		shim_sys_destroy(end->counters[i]);
	free(end->tickets.at);
}

static void release_channel(void *object)
{
	struct hcomm_channel *channel = object;

	hcomm_close_windows(channel);
	release_end(&channel->local);
	release_end(&channel->peer);
	shim_object_put(channel->stream);
	shim_object_put(channel->domain);
	free(channel);
}

static const struct shim_object_type channel_type = { "channel", release_channel };

int hcomm_channel_create(struct hcomm_domain *domain, const struct hcomm_channel_config *config,
			 size_t size, struct hcomm_channel **result)
{
	struct hcomm_channel *channel = calloc(1, size);

	if (!channel)
		return shim_no_memory();
	channel->domain = shim_object_ref(domain);
	channel->engine = config->engine;
	channel->link = protocols[config->terms.protocol].link ?: config->topology;
	memcpy(channel->peer_name, config->peer_name, sizeof(channel->peer_name));
	channel->local.terms = config->terms;
	channel->local.terms.domain = domain->id;
	if (shim_object_finish(channel, &channel_type, 0, NULL))
		return -ENOMEM;
	TAILQ_INSERT_TAIL(&domain->channels, channel, in_domain);
	*result = channel;
	if (config->engine == COMM_ENGINE_CPU)
		return hcomm_queue_create(domain->device, &channel->stream);
	return 0;
}

int hcomm_channel_get(ChannelHandle handle, struct hcomm_channel **channel)
{
	*channel = shim_object_get((void *)(uintptr_t)handle, &channel_type);
	if (likely(*channel))
		return 0;
	return handle ? -EINVAL : shim_fail(-SHIM_ENULL, "the channel handle is 0");
}

void hcomm_channel_destroy(struct hcomm_channel *channel, uint64_t *deadline)
{
	if (channel->destroyed)
		return;
	channel->destroyed = true;
	TAILQ_REMOVE(&channel->domain->channels, channel, in_domain);
	if (channel->of_peer.le_prev)
		LIST_REMOVE(channel, of_peer);
	hcomm_connect_cancel(channel);
	shim_group_leave(&channel->group);
	shim_object_retire(shim_object_ref(channel));
	if (channel->stream)
		hcomm_queue_destroy(channel->stream, deadline);
	shim_object_put(channel);
}

void hcomm_destroy_channels(struct hcomm_domain *domain, uint64_t *deadline)
{
	SHIM_LOCKED(&domain->lock);

	while (!TAILQ_EMPTY(&domain->channels))
		hcomm_channel_destroy(TAILQ_FIRST(&domain->channels), deadline);
}

int hcomm_channel_expose(struct hcomm_channel *channel, void *const *handles, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		SHIM_AUTO struct hcomm_memory *memory = NULL;
		int err = hcomm_memory_get(channel->domain, handles[i], &memory);
		struct hcomm_ticket *ticket;

		if (err)
			return err;
		if (hcomm_end_exposes(&channel->local, &memory->ticket))
			continue;
		ticket = shim_array_add(&channel->local.tickets);
		if (!ticket)
			return -ENOMEM;
		*ticket = memory->ticket;
	}
	return 0;
}

static const char *end_name(const struct hcomm_channel *channel, const struct hcomm_end *end)
{
	return end == &channel->local ? "local" : "remote";
}

int hcomm_channel_notify(const struct hcomm_channel *channel, const struct hcomm_end *end,
			 uint32_t index, uint32_t *counter)
{
	if (index >= end->terms.notify_count)
		return shim_fail(-EINVAL, "the channel to %s has no %s notify %u; that end has %u",
				 channel->peer_name, end_name(channel, end), index,
				 end->terms.notify_count);
	*counter = end->counters[index];
	return 0;
}

static void name_in_end(const struct hcomm_channel *channel, const struct hcomm_end *end,
			uint32_t counter, char *name, size_t size)
{
	for (uint32_t i = 0; i < end->terms.notify_count; i++)
		if (end->counters[i] == counter)
			snprintf(name, size, "%s notify %u of the channel to %s",
				 end_name(channel, end), i, channel->peer_name);
}

void hcomm_channel_name_notify(uint32_t counter, char *name, size_t size)
{
	shim_for_each_object(hcomm_channel, channel, &channel_type) {
		if (__atomic_load_n(&channel->ready, __ATOMIC_ACQUIRE)) {
			name_in_end(channel, &channel->local, counter, name, size);
			name_in_end(channel, &channel->peer, counter, name, size);
		}
	}
}
