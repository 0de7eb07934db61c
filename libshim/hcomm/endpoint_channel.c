// SPDX-License-Identifier: MIT
/*
 * The channels between endpoints. The two ends of one meet in a driver group of two ranks, whose
 * token has both addresses, the port and the channel's name.
 */
#include <hcomm/hcomm_channel.h>

#include "core/base/settings.h"
#include "hcomm/endpoint.h"

#define EITHER_RANK 2

/* HcommChannelGetStatus() gives these numbers. */
enum status {
	STATUS_READY,
	STATUS_CONNECTING,
	STATUS_FAILED,
	STATUS_TIMED_OUT,
	STATUS_NO_RESOURCES,
	STATUS_PEER_HAS_NO_RESOURCES,
};

/* The two ends of a channel make the same token. It has no padding, so memcmp() can compare it. */
struct token {
	char purpose[10];
	uint16_t port;
	struct hcomm_address ends[2];
	uint64_t name;
};

_Static_assert(sizeof(struct token) == 56 && sizeof(struct token) <= FERRY_TOKEN_BYTES, "token");

struct endpoint_channel {
	struct hcomm_channel channel;
	struct token token;
	uint32_t rank; /* It is EITHER_RANK if neither addresses nor roles tell the ends apart. */
	uint64_t deadline; /* It must join the group by then. Its first try sets this. */
	enum status status;
};

static void prepare(struct endpoint_channel *end, const struct hcomm_address *local,
		    const struct hcomm_address *remote, const HcommChannelDesc *desc)
{
	const char *name = desc->channelName ?: "";
	int order = memcmp(local, remote, sizeof(*local));

	end->token = (struct token){
		.purpose = "endpoints",
		.port = desc->port,
		.ends = { order < 0 ? *local : *remote, order < 0 ? *remote : *local },
		.name = shim_hash(SHIM_HASH_START, name, strlen(name)),
	};
	end->status = STATUS_CONNECTING;
	if (order)
		end->rank = order > 0;
	else if (desc->role != HCOMM_SOCKET_ROLE_RESERVED)
		end->rank = desc->role == HCOMM_SOCKET_ROLE_CLIENT;
	else
		end->rank = EITHER_RANK;
}

static void name_peer(char *name, size_t size, const struct hcomm_address *address, uint16_t port)
{
	char text[INET6_ADDRSTRLEN];
	uint32_t id;

	memcpy(&id, address->bytes, sizeof(id));
	if (address->type == COMM_ADDR_TYPE_ID)
		snprintf(text, sizeof(text), "%u", id);
	else
		inet_ntop(address->type == COMM_ADDR_TYPE_IP_V4 ? AF_INET : AF_INET6,
			  address->bytes, text, sizeof(text));
	snprintf(name, size, "endpoint %s port %u", text, port);
}

static int check_descriptor(const HcommChannelDesc *desc, struct hcomm_address *remote)
{
	int err =
		hcomm_check_header(&desc->header, HCOMM_CHANNEL_MAGIC_WORD, "HcommChannelDescInit");

	err = err ?: hcomm_parse_address(&desc->remoteEndpoint, remote);
	if (err)
		return err;
	if (desc->role < HCOMM_SOCKET_ROLE_RESERVED || desc->role > HCOMM_SOCKET_ROLE_SERVER)
		return shim_fail(-EINVAL, "role %d is no HcommSocketRole", desc->role);
	if (desc->channelName && strlen(desc->channelName) > HCOMM_CHANNEL_NAME_MAX_LEN)
		return shim_fail(-EINVAL, "channelName is longer than %u characters",
				 HCOMM_CHANNEL_NAME_MAX_LEN);
	if (desc->exchangeAllMems)
		return 0;
	if (!desc->memHandleNum)
		return shim_fail(-EINVAL,
				 "it exposes no memory; set exchangeAllMems or memHandles");
	return shim_need(desc->memHandles);
}

static int create_channel(struct hcomm_endpoint *endpoint, CommEngine engine,
			  const HcommChannelDesc *desc, ChannelHandle *handle)
{
	SHIM_LOCKED(&endpoint->domain.lock);
	SHIM_AUTO struct hcomm_domain *domain = NULL;
	struct hcomm_channel *channel = NULL;
	struct hcomm_channel_config config = {
		.engine = engine,
		.terms.protocol = endpoint->protocol,
		.terms.role = desc->role,
		.terms.notify_count = desc->notifyNum,
		.terms.all_memory = desc->exchangeAllMems,
	};
	struct hcomm_address remote;
	int err = check_descriptor(desc, &remote);

	/* Look again under the lock, or HcommEndpointDestroy() could miss the new channel. */
	err = err ?: hcomm_endpoint_get(endpoint->domain.object.handle, &domain);
	if (err)
		return err;
	name_peer(config.peer_name, sizeof(config.peer_name), &remote, desc->port);
	if (hcomm_is_remote_address(&desc->remoteEndpoint.commAddr))
		return hcomm_refuse_remote(config.peer_name);
	config.topology = shim_link_between(domain->device, hcomm_address_device(&remote));
	err = hcomm_check_channel_config(&config) ?:
		      hcomm_channel_create(domain, &config, sizeof(struct endpoint_channel),
					   &channel);
	if (!err && !desc->exchangeAllMems)
		err = hcomm_channel_expose(channel, desc->memHandles, desc->memHandleNum);
	if (!err) {
		prepare((struct endpoint_channel *)channel, &endpoint->address, &remote, desc);
		*handle = hcomm_handle(channel);
	} else if (channel) {
		hcomm_channel_destroy(channel, &(uint64_t){ 0 });
	}
	return err;
}

static int join(struct endpoint_channel *end, uint32_t rank, uint64_t timeout_ns)
{
	struct shim_group *group = &end->channel.group;
	const struct hcomm_meeting meeting = {
		.group = group,
		.peer = !rank,
		.timeout_ns = timeout_ns,
		.call = HCOMM_CALL_CHANNEL_STATUS,
	};
	uint32_t found_size;

	*group = (struct shim_group){ .rank = rank, .size = 2, .job_scoped = true };
	return shim_group_join(group, &end->token, sizeof(end->token), 0, &found_size) ?:
		       hcomm_connect_start(&end->channel, &meeting);
}

/* Another endpoint's channel may have the rank for a while, so this can give -EINPROGRESS. */
static int try_to_join(struct endpoint_channel *end)
{
	uint64_t timeout_ns = ((struct hcomm_endpoint *)end->channel.domain)->connect_timeout_ns;
	int err = -EEXIST;

	end->deadline = end->deadline ?: shim_now() + timeout_ns;
	for (uint32_t rank = 0; rank < 2 && err == -EEXIST; rank++)
		if (end->rank == rank || end->rank == EITHER_RANK)
			err = join(end, rank, timeout_ns);
	if (err != -EEXIST)
		return err;
	if (shim_now() < end->deadline)
		return -EINPROGRESS;
	return shim_fail(-ETIMEDOUT, "another endpoint with this address waits for %s",
			 end->channel.peer_name);
}

static enum status status_of(int err)
{
	switch (-err) {
	case 0:
		return STATUS_READY;
	case ETIMEDOUT:
		return STATUS_TIMED_OUT;
	case ENOMEM:
	case EMFILE:
		return STATUS_NO_RESOURCES;
	case ENOBUFS:
		return STATUS_PEER_HAS_NO_RESOURCES;
	default:
		return STATUS_FAILED;
	}
}

static void advance(struct endpoint_channel *end)
{
	int err = end->channel.group.handle ? 0 : try_to_join(end);

	err = err ?: hcomm_connect_advance(&end->channel, 0);
	if (err == -EINPROGRESS)
		return;
	/* The call itself succeeds, so this is the one chance to say why the channel has failed. */
	hcomm_result_as("HcommChannelGetStatus", err);
	shim_group_leave(&end->channel.group);
	end->status = status_of(err);
}

/* Finds an endpoint's channel. *channel may get a reference even on failure. */
static int get_channel(ChannelHandle handle, struct hcomm_channel **channel)
{
	int err = shim_require(SHIM_FEATURE_ENDPOINTS, "an endpoint") ?:
			  hcomm_channel_get(handle, channel);

	if (!err && (*channel)->domain->comm)
		return shim_fail(-EINVAL, "the channel to %s belongs to a communicator",
				 (*channel)->peer_name);
	return err;
}

/*
 * Channels with one token connect one at a time, in the order of their creation, so that the k-th
 * meets the peer's k-th. A poll therefore also drives the older ones.
 */
static int poll_channel(struct endpoint_channel *wanted, int32_t *status)
{
	SHIM_LOCKED(&wanted->channel.domain->lock);
	struct hcomm_channel *channel;

	if (wanted->channel.destroyed)
		return shim_fail(-EINVAL, "the channel has been destroyed");
	TAILQ_FOREACH(channel, &wanted->channel.domain->channels, in_domain) {
		struct endpoint_channel *end = (struct endpoint_channel *)channel;

		if (memcmp(&end->token, &wanted->token, sizeof(end->token)) != 0)
			continue;
		if (end->status == STATUS_CONNECTING)
			advance(end);
		if (end->status == STATUS_CONNECTING || end == wanted)
			break;
	}
	*status = wanted->status;
	return 0;
}

static void destroy_channels(const ChannelHandle *handles, uint32_t count)
{
	uint64_t deadline = 0;

	for (uint32_t i = 0; i < count; i++) {
		SHIM_AUTO struct hcomm_channel *channel = NULL;

		if (get_channel(handles[i], &channel))
			continue;
		SHIM_LOCKED(&channel->domain->lock);
		hcomm_channel_destroy(channel, &deadline);
	}
}

static int check_list(const ChannelHandle *channels, uint32_t count)
{
	if (channels && !count)
		return shim_fail(-EINVAL, "the number of channels is 0");
	return shim_need(channels);
}

HcommResult HcommChannelCreate(EndpointHandle endpointHandle, CommEngine engine,
			       HcommChannelDesc *channelDescs, uint32_t channelNum,
			       ChannelHandle *channels)
{
	SHIM_AUTO struct hcomm_domain *domain = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &domain) ?: shim_need(channelDescs);

	err = err ?: check_list(channels, channelNum);
	for (uint32_t i = 0; !err && i < channelNum; i++) {
		err = create_channel((struct hcomm_endpoint *)domain, engine, &channelDescs[i],
				     &channels[i]);
		if (err) {
			shim_set_cause("descriptor %u: %s", i, shim_cause());
			destroy_channels(channels, i);
		}
	}
	return hcomm_result(err);
}

HcommResult HcommChannelGetStatus(const ChannelHandle *channelList, uint32_t listNum,
				  int32_t *statusList)
{
	int err = check_list(channelList, listNum) ?: shim_need(statusList);

	for (uint32_t i = 0; !err && i < listNum; i++) {
		SHIM_AUTO struct hcomm_channel *channel = NULL;

		err = get_channel(channelList[i], &channel);
		err = err ?: poll_channel((struct endpoint_channel *)channel, &statusList[i]);
	}
	return hcomm_result(err);
}

HcommResult HcommChannelDestroy(const ChannelHandle *channels, uint32_t channelNum)
{
	int err = check_list(channels, channelNum);

	for (uint32_t i = 0; !err && i < channelNum; i++) {
		SHIM_AUTO struct hcomm_channel *channel = NULL;

		err = get_channel(channels[i], &channel);
	}
	if (!err)
		destroy_channels(channels, channelNum);
	return hcomm_result(err);
}
