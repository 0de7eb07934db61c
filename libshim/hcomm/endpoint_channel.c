// SPDX-License-Identifier: MIT
/*
 * Channels between endpoints. The two ends meet in a driver group of two ranks, whose token holds
 * both addresses, the port and the channel's name. No socket is ever opened.
 */
#include <hcomm/hcomm_channel.h>

#include "core/base/clock.h"
#include "core/base/product.h"
#include "core/comm/group.h"
#include "hcomm/endpoint.h"

enum status {
	STATUS_READY,
	STATUS_CONNECTING,
	STATUS_FAILED,
	STATUS_TIMED_OUT,
	STATUS_NO_RESOURCES,
	STATUS_PEER_HAS_NO_RESOURCES,
};

/* It has no padding, and is zeroed beyond its end. */
struct token {
	char purpose[10];
	uint16_t port;
	struct hcomm_address ends[2];
	uint64_t name;
};

_Static_assert(sizeof(struct token) == 56 && sizeof(struct token) <= FERRY_TOKEN_BYTES, "token");

#define EITHER_RANK 2

struct hcomm_endpoint_channel {
	TAILQ_ENTRY(hcomm_endpoint_channel) link;
	struct hcomm_channel *channel; /* referenced */
	struct token token;
	uint32_t rank;
	struct shim_group group; /* while it connects */
	uint64_t deadline; /* to get into the group; zero before the first poll */
	enum status status;
};

static void set_token(struct hcomm_endpoint_channel *entry, const struct hcomm_address *local,
		      const struct hcomm_address *remote, const HcommChannelDesc *desc)
{
	const char *name = desc->channelName ?: "";
	int order = memcmp(local, remote, sizeof(*local));

	entry->token = (struct token){
		.purpose = "endpoints",
		.port = desc->port,
		.ends = { order < 0 ? *local : *remote, order < 0 ? *remote : *local },
		.name = shim_hash(SHIM_HASH_START, name, strlen(name)),
	};
	if (order)
		entry->rank = order > 0;
	else if (desc->role != HCOMM_SOCKET_ROLE_RESERVED)
		entry->rank = desc->role == HCOMM_SOCKET_ROLE_CLIENT;
	else
		entry->rank = EITHER_RANK;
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

	err = err ?: hcomm_address_parse(&desc->remoteEndpoint, remote);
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

static void destroy_entry(struct hcomm_endpoint *endpoint, struct hcomm_endpoint_channel *entry,
			  uint64_t *deadline)
{
	TAILQ_REMOVE(&endpoint->channels, entry, link);
	hcomm_connect_cancel(entry->channel);
	shim_group_leave(&entry->group);
	hcomm_channel_destroy(entry->channel, deadline);
	shim_object_put(entry->channel);
	free(entry);
}

void hcomm_destroy_endpoint_channels(struct hcomm_endpoint *endpoint)
{
	SHIM_LOCKED(&endpoint->lock);
	struct hcomm_endpoint_channel *entry, *next;
	uint64_t deadline = 0;

	for (entry = TAILQ_FIRST(&endpoint->channels); entry; entry = next) {
		next = TAILQ_NEXT(entry, link);
		destroy_entry(endpoint, entry, &deadline);
	}
}

static int add_entry(struct hcomm_endpoint *endpoint, const struct hcomm_channel_config *config,
		     struct hcomm_endpoint_channel **result)
{
	struct hcomm_endpoint_channel *entry = calloc(1, sizeof(*entry));
	int err;

	if (!entry)
		return shim_no_memory();
	err = hcomm_channel_create(&endpoint->domain, config, &entry->channel);
	if (err) {
		free(entry);
		return err;
	}
	entry->status = STATUS_CONNECTING;
	TAILQ_INSERT_TAIL(&endpoint->channels, entry, link);
	*result = entry;
	return 0;
}

static int create(struct hcomm_endpoint *endpoint, CommEngine engine, const HcommChannelDesc *desc,
		  ChannelHandle *handle)
{
	SHIM_LOCKED(&endpoint->lock);
	SHIM_AUTO struct hcomm_endpoint *alive = NULL;
	struct hcomm_endpoint_channel *entry = NULL;
	char name[sizeof(entry->channel->peer_name)];
	struct hcomm_channel_config config = {
		.engine = engine,
		.protocol = endpoint->protocol,
		.role = desc->role,
		.notify_count = desc->notifyNum,
		.all_memory = desc->exchangeAllMems,
		.peer_name = name,
	};
	struct hcomm_address remote;
	int err = check_descriptor(desc, &remote);
	uint64_t deadline = 0;

	/* Again under the lock: a channel that HcommEndpointDestroy() has missed would never end. */
	err = err ?: hcomm_endpoint_get(endpoint->domain.object.handle, &alive);
	if (err)
		return err;
	name_peer(name, sizeof(name), &remote, desc->port);
	config.topology = shim_link_between(endpoint->domain.device, hcomm_address_device(&remote));
	err = hcomm_check_channel_config(&config) ?: add_entry(endpoint, &config, &entry);
	if (err)
		return err;
	set_token(entry, &endpoint->address, &remote, desc);
	if (!desc->exchangeAllMems)
		err = hcomm_channel_expose(entry->channel, desc->memHandles, desc->memHandleNum);
	if (err)
		destroy_entry(endpoint, entry, &deadline);
	else
		*handle = hcomm_channel_handle(entry->channel);
	return err;
}

static int join(struct hcomm_endpoint_channel *entry, uint32_t rank, uint64_t timeout_ns)
{
	struct hcomm_meeting meeting = {
		.group = &entry->group,
		.peer = !rank,
		.timeout_ns = timeout_ns,
		.call = HCOMM_CALL_CHANNEL_STATUS,
	};
	uint32_t found_size;

	entry->group = (struct shim_group){ .rank = rank, .size = 2 };
	return shim_group_join(&entry->group, &entry->token, sizeof(entry->token), 0, &found_size) ?:
		       hcomm_connect_start(entry->channel, &meeting);
}

/* Channels with one token connect in the order of their creation, so the k-th meets the k-th. */
static bool has_turn(const struct hcomm_endpoint *endpoint,
		     const struct hcomm_endpoint_channel *entry)
{
	const struct hcomm_endpoint_channel *older = TAILQ_FIRST(&endpoint->channels);

	for (; older != entry; older = TAILQ_NEXT(older, link))
		if (older->status == STATUS_CONNECTING &&
		    !memcmp(&older->token, &entry->token, sizeof(entry->token)))
			return false;
	return true;
}

static int try_to_join(struct hcomm_endpoint *endpoint, struct hcomm_endpoint_channel *entry)
{
	uint64_t timeout_ns = endpoint->connect_timeout_ns;
	int err = -EEXIST;

	if (!has_turn(endpoint, entry))
		return -EINPROGRESS;
	entry->deadline = entry->deadline ?: shim_now() + timeout_ns;
	for (uint32_t rank = 0; rank < 2 && err == -EEXIST; rank++)
		if (entry->rank == rank || entry->rank == EITHER_RANK)
			err = join(entry, rank, timeout_ns);
	if (err != -EEXIST)
		return err;
	if (shim_now() < entry->deadline)
		return -EINPROGRESS;
	return shim_fail(-ETIMEDOUT, "another endpoint with this address waits for %s",
			 entry->channel->peer_name);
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

static void advance(struct hcomm_endpoint *endpoint, struct hcomm_endpoint_channel *entry)
{
	int err = entry->group.handle ? 0 : try_to_join(endpoint, entry);

	err = err ?: hcomm_connect_advance(entry->channel, 0);
	if (err == -EINPROGRESS)
		return;
	/* The call itself succeeds, so this is the one chance to say why. */
	hcomm_result_for("HcommChannelGetStatus", err);
	shim_group_leave(&entry->group);
	entry->status = status_of(err);
}

static int get_owner(ChannelHandle handle, struct hcomm_endpoint **endpoint)
{
	SHIM_AUTO struct hcomm_channel *channel = NULL;
	int err = shim_require(SHIM_FEATURE_ENDPOINTS, "an endpoint") ?:
			  hcomm_channel_get(handle, &channel);

	if (err)
		return err;
	if (channel->opens_windows)
		return shim_fail(-EINVAL, "the channel to %s belongs to a communicator",
				 channel->peer_name);
	*endpoint = shim_object_ref(channel->domain);
	return 0;
}

static struct hcomm_endpoint_channel *find_entry(struct hcomm_endpoint *endpoint,
						 ChannelHandle handle)
{
	struct hcomm_endpoint_channel *entry;

	TAILQ_FOREACH(entry, &endpoint->channels, link)
		if (hcomm_channel_handle(entry->channel) == handle)
			break;
	return entry;
}

static int poll_channel(ChannelHandle handle, int32_t *status)
{
	SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;
	struct hcomm_endpoint_channel *entry, *wanted;
	int err = get_owner(handle, &endpoint);

	if (err)
		return err;
	SHIM_LOCKED(&endpoint->lock);
	wanted = find_entry(endpoint, handle);
	if (!wanted)
		return shim_fail(-EINVAL, "the channel has been destroyed");
	/* Those that it has to follow need to be driven too. */
	TAILQ_FOREACH(entry, &endpoint->channels, link) {
		if (entry->status == STATUS_CONNECTING &&
		    !memcmp(&entry->token, &wanted->token, sizeof(entry->token)))
			advance(endpoint, entry);
		if (entry == wanted)
			break;
	}
	*status = wanted->status;
	return 0;
}

static void destroy_channels(const ChannelHandle *handles, uint32_t count)
{
	uint64_t deadline = 0;

	for (uint32_t i = 0; i < count; i++) {
		SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;
		struct hcomm_endpoint_channel *entry;

		if (get_owner(handles[i], &endpoint))
			continue;
		SHIM_LOCKED(&endpoint->lock);
		entry = find_entry(endpoint, handles[i]);
		if (entry)
			destroy_entry(endpoint, entry, &deadline);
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
	SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;
	int err = hcomm_endpoint_get(endpointHandle, &endpoint);

	err = err ?: shim_need(channelDescs) ?: check_list(channels, channelNum);
	for (uint32_t i = 0; !err && i < channelNum; i++) {
		err = create(endpoint, engine, &channelDescs[i], &channels[i]);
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

	for (uint32_t i = 0; !err && i < listNum; i++)
		err = poll_channel(channelList[i], &statusList[i]);
	return hcomm_result(err);
}

HcommResult HcommChannelDestroy(const ChannelHandle *channels, uint32_t channelNum)
{
	int err = check_list(channels, channelNum);

	for (uint32_t i = 0; !err && i < channelNum; i++) {
		SHIM_AUTO struct hcomm_endpoint *endpoint = NULL;

		err = get_owner(channels[i], &endpoint);
	}
	if (!err)
		destroy_channels(channels, channelNum);
	return hcomm_result(err);
}
