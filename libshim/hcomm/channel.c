// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "core/base/error.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "hcomm/channel.h"
#include "hcomm/queue.h"

static const struct {
	enum ferry_link link; /* FERRY_LINK_NONE: whichever joins the two ends */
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
			  hcomm_check_protocol(config->protocol);

	if (err)
		return err;
	if (config->notify_count > HCOMM_CHANNEL_NOTIFIES)
		return shim_fail(-EINVAL, "notifyNum is %u; the limit is %u", config->notify_count,
				 HCOMM_CHANNEL_NOTIFIES);
	if (config->protocol == COMM_PROTOCOL_SIO && config->topology != FERRY_LINK_SIO)
		return shim_fail(-EINVAL, "SIO joins only the dies of a package, and %s is not one",
				 config->peer_name);
	if (config->engine == COMM_ENGINE_CPU)
		return shim_require(SHIM_FEATURE_ENDPOINTS, "a channel of COMM_ENGINE_CPU");
	return 0;
}

static void release_side(struct hcomm_side *side)
{
	for (size_t i = 0; i < ARRAY_SIZE(side->counters); i++)
		shim_sys_destroy(side->counters[i]);
	free(side->tickets);
}

static void release_channel(void *object)
{
	struct hcomm_channel *channel = object;

	hcomm_connect_cancel(channel);
	for (uint32_t i = 0; i < channel->window_count; i++)
		hcomm_window_put(channel->domain, channel->windows[i]);
	free(channel->windows);
	release_side(&channel->local);
	release_side(&channel->peer);
	shim_object_put(channel->stream);
	shim_object_put(channel->domain);
	free(channel);
}

static const struct shim_object_type channel_type = { "channel", release_channel };

int hcomm_channel_create(struct hcomm_domain *domain, const struct hcomm_channel_config *config,
			 struct hcomm_channel **result)
{
	struct hcomm_channel *channel = calloc(1, sizeof(*channel));
	int err = 0;

	if (!channel)
		return shim_no_memory();
	channel->domain = shim_object_ref(domain);
	channel->engine = config->engine;
	channel->link = protocols[config->protocol].link ?: config->topology;
	channel->opens_windows = config->opens_windows;
	snprintf(channel->peer_name, sizeof(channel->peer_name), "%s", config->peer_name);
	channel->local.end = (struct hcomm_end){
		.domain = domain->id,
		.protocol = config->protocol,
		.role = config->role,
		.notify_count = config->notify_count,
		.all_memory = config->all_memory,
	};

	if (config->engine == COMM_ENGINE_CPU)
		err = hcomm_queue_create(domain->device, &channel->stream);
	if (channel->stream)
		shim_object_ref(channel->stream);
	err = err ?: shim_object_publish(channel, &channel_type);
	if (err) {
		if (channel->stream)
			shim_stream_destroy(channel->stream, true);
		release_channel(channel);
		return err;
	}
	*result = shim_object_ref(channel);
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
	SHIM_AUTO struct hcomm_channel *held = shim_object_ref(channel);

	if (shim_object_retire(held) && held->stream)
		hcomm_queue_destroy(held->stream, deadline);
}

bool hcomm_side_exposes(const struct hcomm_side *side, const struct hcomm_ticket *ticket)
{
	if (side->end.all_memory)
		return ticket->domain == side->end.domain;
	for (uint32_t i = 0; i < side->end.ticket_count; i++)
		if (hcomm_same_ticket(&side->tickets[i], ticket))
			return true;
	return false;
}

int hcomm_channel_expose(struct hcomm_channel *channel, void *const *handles, uint32_t count)
{
	struct hcomm_side *local = &channel->local;

	for (uint32_t i = 0; i < count; i++) {
		SHIM_AUTO struct hcomm_memory *memory = NULL;
		int err = hcomm_memory_get(channel->domain, handles[i], &memory);
		struct hcomm_ticket *tickets;

		if (err)
			return err;
		if (hcomm_side_exposes(local, &memory->ticket))
			continue;
		tickets =
			reallocarray(local->tickets, local->end.ticket_count + 1, sizeof(*tickets));
		if (!tickets)
			return shim_no_memory();
		tickets[local->end.ticket_count++] = memory->ticket;
		local->tickets = tickets;
	}
	return 0;
}

static const char *side_name(const struct hcomm_channel *channel, const struct hcomm_side *side)
{
	return side == &channel->local ? "local" : "remote";
}

int hcomm_channel_notify(const struct hcomm_channel *channel, const struct hcomm_side *side,
			 uint32_t index, uint32_t *counter)
{
	if (index >= side->end.notify_count)
		return shim_fail(-EINVAL, "the channel to %s has no %s notify %u; that end has %u",
				 channel->peer_name, side_name(channel, side), index,
				 side->end.notify_count);
	*counter = side->counters[index];
	return 0;
}

static void name_in_side(const struct hcomm_channel *channel, const struct hcomm_side *side,
			 uint32_t counter, char *name, size_t size)
{
	for (uint32_t i = 0; i < side->end.notify_count; i++)
		if (side->counters[i] == counter)
			snprintf(name, size, "%s notify %u of the channel to %s",
				 side_name(channel, side), i, channel->peer_name);
}

void hcomm_channel_name_notify(uint32_t counter, char *name, size_t size)
{
	struct hcomm_channel *channel;
	uint32_t cursor = 0;

	while ((channel = shim_object_next(&channel_type, &cursor))) {
		if (__atomic_load_n(&channel->ready, __ATOMIC_ACQUIRE)) {
			name_in_side(channel, &channel->local, counter, name, size);
			name_in_side(channel, &channel->peer, counter, name, size);
		}
		shim_object_put(channel);
	}
}

static int resolve_in_window(const struct hcomm_window *window, const void *address,
			     uint64_t length, uint32_t alignment, struct shim_span *span)
{
	span->handle = window->buffer;
	span->offset = (uintptr_t)address - (uintptr_t)window->range.addr;
	if (length > window->range.size - span->offset)
		return shim_fail(-ERANGE,
				 "%" PRIu64 " bytes at offset %" PRIu64 " run past the end of the "
				 "peer's memory \"%s\", which has %" PRIu64,
				 length, span->offset, window->ticket.tag, window->range.size);
	if ((window->ticket.misalignment + span->offset) & (alignment - 1))
		return shim_fail(-EINVAL,
				 "offset %" PRIu64 " of the peer's memory \"%s\" is not aligned to "
				 "%u bytes",
				 span->offset, window->ticket.tag, alignment);
	return 0;
}

int hcomm_resolve_remote(const struct hcomm_channel *channel, const void *address, uint64_t length,
			 uint32_t alignment, struct shim_span *span)
{
	const struct hcomm_window *window;

	for (uint32_t i = 0; i < channel->window_count; i++) {
		window = channel->windows[i];
		if (hcomm_range_has(&window->range, address, 0))
			return resolve_in_window(window, address, length, alignment, span);
	}
	if (!channel->opens_windows) {
		SHIM_LOCKED(&channel->domain->lock);

		LIST_FOREACH(window, &channel->domain->windows, link)
			if (hcomm_range_has(&window->range, address, 0) &&
			    hcomm_side_exposes(&channel->peer, &window->ticket))
				return resolve_in_window(window, address, length, alignment, span);
	}
	return shim_fail(-ERANGE, "%p is not in memory that %s exposes on this channel", address,
			 channel->peer_name);
}
