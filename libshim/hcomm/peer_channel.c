// SPDX-License-Identifier: MIT
/*
 * Channels between the ranks of a communicator. They last as long as it does, and a later request
 * gets the same channel again.
 */
#include "hcomm/private.h"

#define MAX_CHANNELS_PER_CALL (1U << 20)
/* One of several connections is awaited for this long before the others get their turn. */
#define TURN_NS (2 * NSEC_PER_MSEC)

/* Offers on a lane pair in the order of their arrival, whatever they are for. */
_Static_assert(SHIM_LANE_SPARE + HCOMM_ENGINES <= FERRY_LANES, "each engine needs a lane");

struct peer_channel {
	struct hcomm_channel channel;
	uint32_t ordinal; /* It is that of the request for which the channel was made. */
};

/* One descriptor of a call. */
struct request {
	const HcclChannelDesc *desc;
	uint32_t ordinal; /* This many before it have the same peer and protocol. */
	struct hcomm_channel *connecting;
	ChannelHandle result;
};

static struct hcomm_channel_config configure(const struct hccl_comm *comm, CommEngine engine,
					     const HcclChannelDesc *desc)
{
	struct hcomm_channel_config config = {
		.engine = engine,
		.terms.protocol = desc->channelProtocol,
		.terms.role = HCOMM_SOCKET_ROLE_RESERVED,
		.terms.notify_count = desc->notifyNum,
		.topology = comm->peers[desc->remoteRank].link,
	};

	snprintf(config.peer_name, sizeof(config.peer_name), "rank %u", desc->remoteRank);
	return config;
}

static int check_descriptor(struct hcomm_resources *resources, CommEngine engine,
			    const HcclChannelDesc *desc)
{
	const struct hccl_comm *comm = resources->domain.comm;
	int err = hcomm_check_header(&desc->header, HCCL_CHANNEL_MAGIC_WORD, "HcclChannelDescInit");
	struct hcomm_channel_config config;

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
	config = configure(comm, engine, desc);
	if (!err && shim_is_remote(&comm->group, desc->remoteRank))
		return hcomm_refuse_remote(config.peer_name);
	return err ?: hcomm_check_channel_config(&config);
}

static int compare_requests(const void *left, const void *right)
{
	const HcclChannelDesc *a = ((const struct request *)left)->desc;
	const HcclChannelDesc *b = ((const struct request *)right)->desc;

	if (a->remoteRank != b->remoteRank)
		return a->remoteRank < b->remoteRank ? -1 : 1;
	if (a->channelProtocol != b->channelProtocol)
		return a->channelProtocol - b->channelProtocol;
	return SHIM_COMPARE(a, b);
}

static bool follows_same_peer(const struct request *requests, uint32_t i)
{
	return i && requests[i].desc->remoteRank == requests[i - 1].desc->remoteRank;
}

/* Both ends sort their requests, so these pair up in whatever order each end has listed them. */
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
		    !hcomm_end_exposes(&channel->local, &memory->ticket))
			return false;
	}
	return true;
}

/*
 * Makes the newest channel that fits a request its result. Returns whether a new one must start
 * instead, which it cannot while another thread's channel is connecting on the same lane.
 */
static bool must_start(struct hcomm_resources *resources, CommEngine engine,
		       struct request *request)
{
	const struct hcomm_channel *channel;
	bool lane_is_free = true;

	LIST_FOREACH(channel, &resources->peers[request->desc->remoteRank], of_peer) {
		const struct peer_channel *old = (const struct peer_channel *)channel;

		if (request->result || channel->engine != engine)
			continue;
		if (!__atomic_load_n(&channel->ready, __ATOMIC_ACQUIRE))
			lane_is_free = false;
		else if (old->ordinal == request->ordinal &&
			 channel->local.terms.protocol == request->desc->channelProtocol &&
			 exposes_all(channel, request->desc))
			request->result = hcomm_handle(channel);
	}
	return lane_is_free && !request->result;
}

static int start(struct hcomm_resources *resources, CommEngine engine, struct request *request)
{
	const struct hccl_comm *comm = resources->domain.comm;
	const HcclChannelDesc *desc = request->desc;
	const struct hcomm_channel_config config = configure(comm, engine, desc);
	const struct hcomm_meeting meeting = {
		.group = &comm->group,
		.peer = desc->remoteRank,
		.lane = SHIM_LANE_SPARE + engine,
		.timeout_ns = comm->connect_timeout_ns,
		.call = HCOMM_CALL_CHANNEL_ACQUIRE,
	};
	int err = hcomm_channel_create(&resources->domain, &config, sizeof(struct peer_channel),
				       &request->connecting);
	struct peer_channel *made = (struct peer_channel *)request->connecting;

	if (err)
		return err;
	LIST_INSERT_HEAD(&resources->peers[desc->remoteRank], &made->channel, of_peer);
	made->ordinal = request->ordinal;
	err = hcomm_channel_expose(&made->channel, &resources->staging_handle, 1);
	err = err ?: hcomm_channel_expose(&made->channel, desc->memHandles, desc->memHandleNum);
	return err ?: hcomm_connect_start(&made->channel, &meeting);
}

/* Works on a request until @deadline. The domain is unlocked while this waits for the peer. */
static int advance(struct hcomm_resources *resources, CommEngine engine, struct request *request,
		   uint64_t deadline)
{
	int err = 0;

	if (!request->connecting && must_start(resources, engine, request))
		err = start(resources, engine, request);
	if (err || !request->connecting)
		return err;
	pthread_mutex_unlock(&resources->domain.lock);
	err = hcomm_connect_advance(request->connecting, deadline);
	pthread_mutex_lock(&resources->domain.lock);
	if (!err) {
		request->result = hcomm_handle(request->connecting);
		request->connecting = NULL;
	}
	return err == -EINPROGRESS ? 0 : err;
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
		/* Other threads have the lane of every peer that is left. */
		if (!err && !waited && left == before) {
			pthread_mutex_unlock(&resources->domain.lock);
			nanosleep(&(struct timespec){ .tv_nsec = TURN_NS }, NULL);
			pthread_mutex_lock(&resources->domain.lock);
		}
	}
	for (uint32_t i = 0; i < count; i++)
		if (requests[i].connecting)
			hcomm_channel_destroy(requests[i].connecting, &(uint64_t){ 0 });
	return err;
}

static int acquire(struct hcomm_resources *resources, CommEngine engine,
		   const HcclChannelDesc *descs, uint32_t count, ChannelHandle *channels)
{
	struct request *requests;
	int err;

	if (!count || count > MAX_CHANNELS_PER_CALL)
		return shim_fail(-EINVAL, "channelNum is %u, not 1 to %u", count,
				 MAX_CHANNELS_PER_CALL);
	for (uint32_t i = 0; i < count; i++) {
		err = check_descriptor(resources, engine, &descs[i]);
		if (err)
			return shim_fail(err, "descriptor %u: %s", i, shim_cause());
		if (descs[i].channelProtocol != COMM_PROTOCOL_ROCE)
			err = hccl_check_path(resources->domain.comm, descs[i].remoteRank);
		if (err)
			return err - HCOMM_BLAME_HCCL;
	}

	requests = calloc(count, sizeof(*requests));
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
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: hcomm_need_both(channelDescs, channels);

	return hcomm_result(err ?: acquire(resources, engine, channelDescs, channelNum, channels));
}

/* Finds a communicator's channel. *channel may get a reference even on failure. */
static int get_channel(struct hcomm_resources *resources, ChannelHandle handle,
		       struct hcomm_channel **channel)
{
	int err = hcomm_channel_get(handle, channel);

	if (!err && ((*channel)->domain != &resources->domain ||
		     !__atomic_load_n(&(*channel)->ready, __ATOMIC_ACQUIRE)))
		return shim_fail(-EINVAL, "the channel does not belong to this communicator");
	return err;
}

/* Each end exposes its staging buffer first. */
HcclResult HcclChannelGetHcclBuffer(HcclComm comm, ChannelHandle channel, void **buffer,
				    uint64_t *size)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	SHIM_AUTO struct hcomm_channel *found = NULL;
	int err = hcomm_enter(comm, &resources) ?: hcomm_need_both(buffer, size);

	err = err ?: get_channel(resources, channel, &found);
	if (err)
		return hcomm_result(err);
	*buffer = found->ranges[0].addr;
	*size = found->ranges[0].size;
	return HCCL_SUCCESS;
}

HcclResult HcclChannelGetRemoteMems(HcclComm comm, ChannelHandle channel, uint32_t *memNum,
				    CommMem **remoteMems, char ***memTags)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	SHIM_AUTO struct hcomm_channel *found = NULL;
	int err = hcomm_enter(comm, &resources) ?:
			  shim_require(SHIM_FEATURE_REGISTERED_MEMORY, "registered memory");

	err = err ?: hcomm_need_both(memNum, remoteMems);
	if (!err)
		err = shim_need(memTags) ?: get_channel(resources, channel, &found);
	if (err)
		return hcomm_result(err);
	*memNum = found->window_count;
	*remoteMems = found->ranges;
	*memTags = found->tags;
	return HCCL_SUCCESS;
}
