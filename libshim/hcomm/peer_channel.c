// SPDX-License-Identifier: MIT
/* Channels between the ranks of a communicator. */
#include "core/base/error.h"
#include "core/base/product.h"
#include "hcomm/resources.h"

#define MAX_CHANNELS_PER_CALL (1U << 20)
/* How long one of several connections is awaited before the others get their turn. */
#define TURN_NS (2 * NSEC_PER_MSEC)

/* Offers on a lane pair in the order of their arrival, whatever they are for. */
_Static_assert(SHIM_LANE_SPARE + HCOMM_ENGINES <= FERRY_LANES, "each engine needs a lane");

struct hcomm_peer_channel {
	LIST_ENTRY(hcomm_peer_channel) link;
	struct hcomm_channel *channel; /* referenced */
	uint32_t ordinal;
	/* The answers of HcclChannelGetRemoteMems(). */
	CommMem *ranges;
	char **tags;
};

/* One descriptor of a call. */
struct request {
	const HcclChannelDesc *desc;
	uint32_t ordinal; /* how many before it have the same peer and protocol */
	struct hcomm_channel *connecting; /* referenced; set while it has the peer's lane */
	ChannelHandle result;
};

static void free_entry(struct hcomm_peer_channel *entry)
{
	free(entry->ranges);
	free(entry->tags);
	free(entry);
}

void hcomm_destroy_peer_channels(struct hcomm_peer *peer, uint64_t *deadline)
{
	struct hcomm_peer_channel *entry, *next;

	for (entry = LIST_FIRST(&peer->channels); entry; entry = next) {
		next = LIST_NEXT(entry, link);
		hcomm_channel_destroy(entry->channel, deadline);
		shim_object_put(entry->channel);
		free_entry(entry);
	}
}

struct peer_config {
	struct hcomm_channel_config channel;
	char name[24];
};

static void configure(struct peer_config *config, const struct hccl_comm *comm, CommEngine engine,
		      const HcclChannelDesc *desc)
{
	snprintf(config->name, sizeof(config->name), "rank %u", desc->remoteRank);
	config->channel = (struct hcomm_channel_config){
		.engine = engine,
		.protocol = desc->channelProtocol,
		.role = HCOMM_SOCKET_ROLE_RESERVED,
		.notify_count = desc->notifyNum,
		.opens_windows = true,
		.topology = comm->peers[desc->remoteRank].link,
		.peer_name = config->name,
	};
}

static int check_descriptor(struct hcomm_resources *resources, CommEngine engine,
			    const HcclChannelDesc *desc)
{
	const struct hccl_comm *comm = resources->comm;
	int err = hcomm_check_header(&desc->header, HCCL_CHANNEL_MAGIC_WORD, "HcclChannelDescInit");
	struct peer_config config;

	if (err)
		return err;
	if (desc->remoteRank >= comm->group.size)
		return shim_fail(-EINVAL, "remoteRank is %u, but the communicator has %u ranks",
				 desc->remoteRank, comm->group.size);
	if (desc->remoteRank == comm->group.rank &&
	    shim_require(SHIM_FEATURE_UB_PROTOCOL, "a channel from a rank to itself"))
		return -EINVAL;
	if (desc->memHandleNum)
		err = shim_need(desc->memHandles);
	for (uint32_t i = 0; !err && i < desc->memHandleNum; i++) {
		SHIM_AUTO struct hcomm_memory *memory = NULL;

		err = hcomm_memory_get(&resources->domain, desc->memHandles[i], &memory);
	}
	configure(&config, comm, engine, desc);
	return err ?: hcomm_check_channel_config(&config.channel);
}

static int compare_requests(const void *left, const void *right)
{
	const HcclChannelDesc *a = ((const struct request *)left)->desc;
	const HcclChannelDesc *b = ((const struct request *)right)->desc;

	if (a->remoteRank != b->remoteRank)
		return a->remoteRank < b->remoteRank ? -1 : 1;
	if (a->channelProtocol != b->channelProtocol)
		return a->channelProtocol - b->channelProtocol;
	return (a > b) - (a < b);
}

static bool follows_same_peer(const struct request *requests, uint32_t i)
{
	return i && requests[i].desc->remoteRank == requests[i - 1].desc->remoteRank;
}

/* Sorted, the requests for one peer pair with the peer's, in whatever order each listed them. */
static int sort_requests(struct request *requests, const HcclChannelDesc *descs, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		requests[i].desc = &descs[i];
	qsort(requests, count, sizeof(*requests), compare_requests);
	for (uint32_t i = 0; i < count; i++) {
		if (!follows_same_peer(requests, i) ||
		    requests[i].desc->channelProtocol != requests[i - 1].desc->channelProtocol)
			continue;
		if (shim_require(SHIM_FEATURE_UB_PROTOCOL, "a repeated channel"))
			return shim_fail(-EINVAL, "descriptor %td repeats descriptor %td: %s",
					 requests[i].desc - descs, requests[i - 1].desc - descs,
					 shim_cause());
		requests[i].ordinal = requests[i - 1].ordinal + 1;
	}
	return 0;
}

static bool exposes_all(const struct hcomm_channel *channel, const HcclChannelDesc *desc)
{
	for (uint32_t i = 0; i < desc->memHandleNum; i++) {
		SHIM_AUTO struct hcomm_memory *memory = NULL;

		if (hcomm_memory_get(channel->domain, desc->memHandles[i], &memory) ||
		    !hcomm_side_exposes(&channel->local, &memory->ticket))
			return false;
	}
	return true;
}

/* Finds an earlier channel for the request, or else tries to get the peer's lane for a new one. */
static bool reuse_or_claim(struct hcomm_resources *resources, CommEngine engine,
			   struct request *request)
{
	SHIM_LOCKED(&resources->lock);
	struct hcomm_peer *peer = &resources->peers[request->desc->remoteRank];
	const struct hcomm_peer_channel *entry;

	LIST_FOREACH(entry, &peer->channels, link) {
		const struct hcomm_channel *channel = entry->channel;

		if (channel->engine == engine && entry->ordinal == request->ordinal &&
		    channel->local.end.protocol == request->desc->channelProtocol &&
		    exposes_all(channel, request->desc)) {
			request->result = hcomm_channel_handle(channel);
			return false;
		}
	}
	if (peer->connecting[engine])
		return false;
	peer->connecting[engine] = true;
	return true;
}

static int start(struct hcomm_resources *resources, CommEngine engine, struct request *request)
{
	const struct hccl_comm *comm = resources->comm;
	const HcclChannelDesc *desc = request->desc;
	const struct hcomm_meeting meeting = {
		.group = &comm->group,
		.peer = desc->remoteRank,
		.self = desc->remoteRank == comm->group.rank,
		.lane = SHIM_LANE_SPARE + engine,
		.timeout_ns = comm->connect_timeout_ns,
		.call = HCOMM_CALL_CHANNEL_ACQUIRE,
	};
	struct peer_config config;
	int err;

	configure(&config, comm, engine, desc);
	err = hcomm_channel_create(&resources->domain, &config.channel, &request->connecting);
	err = err ?: hcomm_channel_expose(request->connecting, &resources->staging_handle, 1);
	if (!err)
		err = hcomm_channel_expose(request->connecting, desc->memHandles,
					   desc->memHandleNum);
	return err ?: hcomm_connect_start(request->connecting, &meeting);
}

static int keep(struct hcomm_peer *peer, struct request *request)
{
	struct hcomm_peer_channel *entry = calloc(1, sizeof(*entry));
	struct hcomm_channel *channel = request->connecting;

	if (!entry)
		return shim_no_memory();
	entry->ranges = calloc(channel->window_count, sizeof(*entry->ranges));
	entry->tags = calloc(channel->window_count, sizeof(*entry->tags));
	if (!entry->ranges || !entry->tags) {
		free_entry(entry);
		return shim_no_memory();
	}
	for (uint32_t i = 0; i < channel->window_count; i++) {
		entry->ranges[i] = channel->windows[i]->range;
		entry->tags[i] = channel->windows[i]->ticket.tag;
	}
	entry->channel = shim_object_ref(channel);
	entry->ordinal = request->ordinal;
	LIST_INSERT_HEAD(&peer->channels, entry, link);
	request->result = hcomm_channel_handle(channel);
	return 0;
}

/* Gives the lane back, and keeps the channel unless @err says that it failed. */
static int finish(struct hcomm_resources *resources, CommEngine engine, struct request *request,
		  int err)
{
	SHIM_LOCKED(&resources->lock);
	struct hcomm_peer *peer = &resources->peers[request->desc->remoteRank];
	uint64_t deadline = 0;

	err = err ?: keep(peer, request);
	if (err && request->connecting)
		hcomm_channel_destroy(request->connecting, &deadline);
	shim_object_put(request->connecting);
	request->connecting = NULL;
	peer->connecting[engine] = false;
	return err;
}

static int advance(struct hcomm_resources *resources, CommEngine engine, struct request *request,
		   uint64_t deadline)
{
	int err = 0;

	if (!request->connecting) {
		if (!reuse_or_claim(resources, engine, request))
			return 0;
		err = start(resources, engine, request);
	}
	err = err ?: hcomm_connect_advance(request->connecting, deadline);
	return err == -EINPROGRESS ? 0 : finish(resources, engine, request, err);
}

/*
 * Peers come in any order, and one may come only after another has got its channel, so each
 * connection goes on by itself. Those to one peer share a lane, and take turns.
 */
static int connect_all(struct hcomm_resources *resources, CommEngine engine,
		       struct request *requests, uint32_t count)
{
	uint32_t left = count;
	int err = 0;

	while (!err && left) {
		uint64_t deadline = shim_now() + TURN_NS;
		uint32_t before = left;
		bool waited = false;

		for (uint32_t i = 0; !err && i < count; i++) {
			if (requests[i].result ||
			    (follows_same_peer(requests, i) && !requests[i - 1].result))
				continue;
			err = advance(resources, engine, &requests[i],
				      left == 1 ? FERRY_FOREVER : deadline);
			left -= !!requests[i].result;
			waited |= !!requests[i].connecting;
		}
		/* Another thread has the lane of every peer that is left. */
		if (!err && !waited && left == before)
			nanosleep(&(struct timespec){ .tv_nsec = TURN_NS }, NULL);
	}
	for (uint32_t i = 0; i < count; i++)
		if (requests[i].connecting)
			finish(resources, engine, &requests[i], err);
	return err;
}

static int acquire(struct hcomm_resources *resources, CommEngine engine,
		   const HcclChannelDesc *descs, uint32_t count, ChannelHandle *channels)
{
	struct request *requests = calloc(count, sizeof(*requests));
	int err;

	if (!requests)
		return shim_no_memory();
	err = sort_requests(requests, descs, count) ?: hcomm_need_staging(resources);
	err = err ?: connect_all(resources, engine, requests, count);
	for (uint32_t i = 0; !err && i < count; i++)
		channels[requests[i].desc - descs] = requests[i].result;
	free(requests);
	return err;
}

HcclResult HcclChannelAcquire(HcclComm comm, CommEngine engine, const HcclChannelDesc *channelDescs,
			      uint32_t channelNum, ChannelHandle *channels)
{
	HCOMM_ENTER(resources, comm);
	int err = shim_need(channelDescs) ?: shim_need(channels);

	if (err)
		return hcomm_result(err);
	if (!channelNum || channelNum > MAX_CHANNELS_PER_CALL)
		return hcomm_result(shim_fail(-EINVAL, "channelNum is %u, not 1 to %u", channelNum,
					      MAX_CHANNELS_PER_CALL));
	for (uint32_t i = 0; i < channelNum; i++) {
		const HcclChannelDesc *desc = &channelDescs[i];
		HcclResult path = HCCL_SUCCESS;

		err = check_descriptor(resources, engine, desc);
		if (err)
			return hcomm_result(shim_fail(err, "descriptor %u: %s", i, shim_cause()));
		if (desc->channelProtocol != COMM_PROTOCOL_ROCE)
			path = hccl_result(hccl_check_path(resources->comm, desc->remoteRank));
		if (path)
			return path;
	}
	return hcomm_result(acquire(resources, engine, channelDescs, channelNum, channels));
}

static int find_entry(struct hcomm_resources *resources, ChannelHandle handle,
		      struct hcomm_peer_channel **entry)
{
	SHIM_AUTO struct hcomm_channel *channel = NULL;
	SHIM_LOCKED(&resources->lock);
	int err = hcomm_channel_get(handle, &channel);

	if (err)
		return err;
	for (uint32_t rank = 0; rank < resources->comm->group.size; rank++)
		LIST_FOREACH(*entry, &resources->peers[rank].channels, link)
			if ((*entry)->channel == channel)
				return 0;
	return shim_fail(-EINVAL, "the channel does not belong to this communicator");
}

HcclResult HcclChannelGetHcclBuffer(HcclComm comm, ChannelHandle channel, void **buffer,
				    uint64_t *size)
{
	struct hcomm_peer_channel *entry = NULL;
	HCOMM_ENTER(resources, comm);
	int err = shim_need(buffer) ?: shim_need(size) ?: find_entry(resources, channel, &entry);

	if (err)
		return hcomm_result(err);
	*buffer = entry->ranges[0].addr;
	*size = entry->ranges[0].size;
	return HCCL_SUCCESS;
}

HcclResult HcclChannelGetRemoteMems(HcclComm comm, ChannelHandle channel, uint32_t *memNum,
				    CommMem **remoteMems, char ***memTags)
{
	struct hcomm_peer_channel *entry = NULL;
	HCOMM_ENTER(resources, comm);
	int err = shim_require(SHIM_FEATURE_REGISTERED_MEMORY, "registered memory");

	err = err ?: shim_need(memNum) ?: shim_need(remoteMems) ?: shim_need(memTags);
	err = err ?: find_entry(resources, channel, &entry);
	if (err)
		return hcomm_result(err);
	*memNum = entry->channel->window_count;
	*remoteMems = entry->ranges;
	*memTags = entry->tags;
	return HCCL_SUCCESS;
}
