// SPDX-License-Identifier: GPL-2.0-only
/* What a communicator gives a custom operator. */
#include <limits.h>
#include <pthread.h>

#include <hccl/hccl_diag.h>

#include "helpers.h"
#include "party.h"

#define BYTES 4096
#define PEER (!rank->id)

static HcclResult acquire(const struct party *rank, HcclChannelDesc desc, ChannelHandle *channel)
{
	return HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, &desc, 1, channel);
}

/*
 * Passes a signal each way, which shows that the two ends belong together. The second notify keeps
 * a rank from recording the first again before its peer has waited for it.
 */
static void ping(const struct party *rank, ChannelHandle channel)
{
	for (uint32_t index = 0; index < 2; index++) {
		OK(HcommChannelNotifyRecordOnThread(rank->thread, channel, index));
		OK(HcommChannelNotifyWaitOnThread(rank->thread, channel, index, PATIENCE));
	}
	finish(rank);
}

SOLO_TEST(threads_are_new_each_time, "a3")
{
	ThreadHandle first[2], second[2], exported[2];

	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 2, 65535, first));
	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 2, 0, second));
	MUST(first[0] != first[1] && first[0] != second[0] && first[1] != second[1]);
	OK(HcclThreadExportToCommEngine(rank->comm, 2, first, COMM_ENGINE_CPU_TS, exported));
	OK(HcommThreadNotifyRecordOnThread(rank->thread, exported[1], 65534));
	OK(HcommThreadNotifyWaitOnThread(first[1], 65534, PATIENCE));
	OK(HcommThreadNotifyRecordOnThread(first[1], rank->thread, 0));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));

	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 1, 65536, first), HCCL_E_PARA);
	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 0, 1, first), HCCL_E_PARA);
	FAILS(HcclThreadAcquire(rank->comm, COMM_ENGINE_AIV, 1, 1, first), HCCL_E_PARA, "AIV");
	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_CCU, 1, 1, first), HCCL_E_PARA);
	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_RESERVED, 1, 1, first), HCCL_E_PARA);
	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_CPU_TS, 1, 1, NULL), HCCL_E_PTR);
	GIVES(HcclThreadAcquire(NULL, COMM_ENGINE_CPU_TS, 1, 1, first), HCCL_E_PTR);
	FAILS(HcommThreadFree(first, 1), HCCL_E_PARA, "belongs to a communicator");
}

SOLO_TEST(the_350_gives_the_same_threads_again, "350")
{
	ThreadHandle first[2], second[3], other;

	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 2, 1, first));
	GIVES(HcommThreadNotifyRecordOnThread(rank->thread, first[0], 1), HCCL_E_PTR);
	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_CPU_TS, 1, 1, &other));
	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 3, 2, second));
	MUST(second[0] == first[0] && second[1] == first[1]);
	MUST(second[2] != other && other != first[0] && other != rank->thread);
	OK(HcommThreadNotifyRecordOnThread(rank->thread, first[0], 1));
}

SOLO_TEST(a_thread_is_its_stream_and_ends_with_it, "a3")
{
	ThreadHandle again, other;
	aclrtStream stream;

	OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, rank->stream, 9, &again));
	MUST(again == rank->thread);
	OK(HcommThreadNotifyRecordOnThread(again, again, 8));
	OK(aclrtCreateStream(&stream));
	GIVES(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_AICPU_TS, stream, 1, &other),
	      HCCL_E_PARA);
	GIVES(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU, NULL, 1, &other),
	      HCCL_E_PTR);
	OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU, stream, 1, &other));

	OK(HcommBatchModeStart("late"));
	OK(HcommThreadNotifyWaitOnThread(other, 0, 1));
	OK(aclrtDestroyStream(stream));
	GIVES(HcommThreadNotifyWaitOnThread(other, 0, 1), HCCL_E_PARA);
	FAILS(HcommBatchModeEnd("late"), HCCL_E_PARA, "batch \"late\"");
	GIVES(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU, stream, 1, &other),
	      HCCL_E_PARA);
}

ONE_TEST(the_staging_buffer_comes_on_first_use, "a3", BARE, 1)
{
	const uint64_t bytes = 96 << 20;
	uint64_t size;
	void *buffer, *again;
	int32_t device = 0;

	setenv("HCCL_BUFFSIZE", "48", 1);
	OK(HcclCommInitAll(1, &device, &rank->comm));
	new_thread(rank);
	MUST(bytes_held_on_devices() < bytes);
	OK(HcclGetHcclBuffer(rank->comm, &buffer, &size));
	GIVES(size, bytes);
	MUST(bytes_held_on_devices() >= bytes);
	OK(HcclGetHcclBuffer(rank->comm, &again, &size));
	MUST(again == buffer);
	GIVES(HcclGetHcclBuffer(rank->comm, NULL, &size), HCCL_E_PTR);
}

SOLO_TEST(destroy_spares_memory_that_took_the_staging_buffers_place, "a3")
{
	struct capture capture;
	char *mine;

	OK(aclrtFree(rank->staging));
	mine = device_memory(STAGING_BYTES, 5);
	capture_begin(&capture);
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
	MUST(strstr(capture_end(&capture), "belongs to a communicator"));
	MUST(holds(mine, 5, STAGING_BYTES));
}

RANKS_TEST(channels_are_reused_and_involve_only_their_ends, "a3", 3)
{
	ChannelHandle channel, again, other;
	HcclChannelDesc desc = channel_to(PEER);

	if (rank->id == 2)
		return;
	OK(acquire(rank, desc, &channel));
	if (rank->id == 0) {
		OK(acquire(rank, desc, &again));
		MUST(again == channel);
	}
	OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_CPU_TS, &desc, 1, &other));
	MUST(other != channel);
	ping(rank, channel);
	ping(rank, other);
}

/* Rank 2 comes to rank 0 only after rank 1 has its channel from there. */
RANKS_TEST(one_call_serves_its_peers_in_any_order, "a3", 3)
{
	static const uint32_t order[3][2] = { { 2, 1 }, { 0, 2 }, { 1, 0 } };
	HcclChannelDesc descs[] = { channel_to(order[rank->id][0]),
				    channel_to(order[rank->id][1]) };
	ChannelHandle channels[2];

	if (rank->id == 0)
		OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, descs, 2, channels));
	for (int i = 0; i < 2; i++) {
		OK(acquire(rank, descs[i], &channels[i]));
		OK(HcommChannelNotifyRecordOnThread(rank->thread, channels[i], 0));
	}
	for (int i = 0; i < 2; i++)
		OK(HcommChannelNotifyWaitOnThread(rank->thread, channels[i], 0, PATIENCE));
}

ONE_TEST(a_rank_may_leave_as_soon_as_it_has_its_channel, "a3", PROCESSES, 2)
{
	HcclChannelDesc desc = channel_to(PEER);
	ChannelHandle channel;

	desc.notifyNum = 64;
	OK(acquire(rank, desc, &channel));
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
}

ONE_TEST(bad_descriptors_are_refused, "a3", THREADS, 2)
{
	HcclChannelDesc desc = channel_to(PEER), twice[] = { desc, desc };
	ChannelHandle channels[2];

	FAILS(acquire(rank, channel_to(rank->id), channels), HCCL_E_PARA, "to itself");
	FAILS(acquire(rank, channel_to(2), channels), HCCL_E_PARA, "remoteRank is 2");
	FAILS(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, twice, 2, channels), HCCL_E_PARA,
	      "descriptor 1 repeats descriptor 0");
	GIVES(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, twice, 0, channels), HCCL_E_PARA);
	GIVES(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, NULL, 1, channels), HCCL_E_PTR);
	GIVES(HcclChannelAcquire(rank->comm, COMM_ENGINE_CPU, twice, 1, channels),
	      HCCL_E_NOT_SUPPORT);
	FAILS(acquire(rank, (HcclChannelDesc){ .remoteRank = PEER }, channels), HCCL_E_PARA,
	      "HcclChannelDescInit");
	desc.notifyNum = 65;
	FAILS(acquire(rank, desc, channels), HCCL_E_PARA, "notifyNum is 65");
	desc.notifyNum = 1;
	desc.channelProtocol = COMM_PROTOCOL_RESERVED;
	GIVES(acquire(rank, desc, channels), HCCL_E_PARA);
	desc.channelProtocol = COMM_PROTOCOL_UB_CTP;
	GIVES(acquire(rank, desc, channels), HCCL_E_NOT_SUPPORT);

	desc.channelProtocol = rank->id ? COMM_PROTOCOL_ROCE : COMM_PROTOCOL_HCCS;
	MUST(acquire(rank, desc, channels));
	OK(acquire(rank, channel_to(PEER), channels));
	ping(rank, channels[0]);
}

/* One call makes both communicators, so that no rank has to arrive within the short limit. */
static void join_with_short_limit(struct party *rank)
{
	HcclComm *comms = noticeboard(0);
	int32_t devices[] = { 0, 1 };

	meet_all();
	if (rank->id == 0) {
		setenv("HCCL_CONNECT_TIMEOUT", "1", 1);
		OK(HcclCommInitAll(2, devices, comms));
	}
	meet_all();
	rank->comm = comms[rank->id];
}

ONE_TEST(a_missing_mirror_call_times_out, "a3", THREADS | BARE, 2)
{
	ChannelHandle channel;

	join_with_short_limit(rank);
	if (rank->id == 0)
		FAILS(acquire(rank, channel_to(1), &channel), HCCL_E_TIMEOUT, "EI0006", "rank 1");
	meet_all();
	if (rank->id == 1)
		FAILS(acquire(rank, channel_to(0), &channel), HCCL_E_REMOTE,
		      "rank 0 left, or gave up");
}

ONE_TEST(a_peer_that_leaves_ends_the_wait_for_it, "a3", THREADS, 2)
{
	ChannelHandle channel;

	meet_all();
	if (rank->id == 0) {
		FAILS(acquire(rank, channel_to(1), &channel), HCCL_E_REMOTE, "rank 1 left");
		return;
	}
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
}

ONE_TEST(channels_of_different_engines_do_not_pair, "a3", THREADS | BARE, 2)
{
	CommEngine engine = rank->id ? COMM_ENGINE_CCU : COMM_ENGINE_AICPU;
	HcclChannelDesc desc = channel_to(PEER);
	ChannelHandle channel;

	join_with_short_limit(rank);
	FAILS(HcclChannelAcquire(rank->comm, engine, &desc, 1, &channel), HCCL_E_TIMEOUT, "EI0006");
}

struct acquisition {
	const struct party *rank;
	CommEngine engine;
	ChannelHandle channel;
};

static void *acquire_for_engine(void *argument)
{
	struct acquisition *wanted = argument;
	HcclChannelDesc desc = channel_to(!wanted->rank->id);

	OK(HcclChannelAcquire(wanted->rank->comm, wanted->engine, &desc, 1, &wanted->channel));
	return NULL;
}

ONE_TEST(engines_connect_side_by_side, "a3", PROCESSES, 2)
{
	struct acquisition wanted[] = { { rank, COMM_ENGINE_AICPU, 0 },
					{ rank, COMM_ENGINE_CPU_TS, 0 } };
	pthread_t thread;

	OK(pthread_create(&thread, NULL, acquire_for_engine, &wanted[PEER]));
	acquire_for_engine(&wanted[rank->id]);
	OK(pthread_join(thread, NULL));
	ping(rank, wanted[0].channel);
	ping(rank, wanted[1].channel);
}

ONE_TEST(the_350_has_repeated_channels_and_channels_to_itself, "350", PROCESSES, 2)
{
	HcclChannelDesc descs[] = { channel_to(PEER), channel_to(rank->id), channel_to(PEER) };
	ChannelHandle channels[3], again[3];
	uint64_t size;
	void *own;

	OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, descs, 3, channels));
	OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_AICPU, descs, 3, again));
	MUST(channels[0] != channels[2] && !memcmp(channels, again, sizeof(again)));
	for (int i = 0; i < 3; i++)
		ping(rank, channels[i]);
	OK(HcclChannelGetHcclBuffer(rank->comm, channels[1], &own, &size));
	OK(HcommWriteOnThread(rank->thread, channels[1], own, device_memory(BYTES, 3), BYTES));
	finish(rank);
	MUST(holds(rank->staging, 3, BYTES));
}

static HcclResult register_memory(const struct party *rank, const char *tag, CommMemType type,
				  void *address, HcclMemHandle *handle)
{
	return HcclCommMemReg(rank->comm, tag, &(CommMem){ type, address, BYTES }, handle);
}

RANKS_TEST(registered_memory, "350", 2)
{
	char *device = device_memory(3 * BYTES, 0), *src = device_memory(BYTES, 1 + rank->id),
	     **tags;
	HcclChannelDesc desc = channel_to(PEER);
	char host[BYTES] = "";
	HcclMemHandle handles[3];
	ChannelHandle channel;
	CommMem *remote;
	uint32_t count;

	OK(acquire(rank, desc, &channel));
	OK(register_memory(rank, "device", COMM_MEM_TYPE_DEVICE, device + 1, &handles[0]));
	OK(register_memory(rank, "host", COMM_MEM_TYPE_HOST, host, &handles[1]));
	OK(register_memory(rank, "unlisted", COMM_MEM_TYPE_DEVICE, device + 100, &handles[2]));
	desc.memHandles = handles;
	desc.memHandleNum = 2;
	OK(acquire(rank, desc, &channel));
	OK(HcclChannelGetRemoteMems(rank->comm, channel, &count, &remote, &tags));
	GIVES(count, 3);
	MUST(remote[0].size == STAGING_BYTES && remote[1].size == BYTES);
	MUST(!strcmp(tags[1], "device") && remote[1].type == COMM_MEM_TYPE_DEVICE);
	MUST(!strcmp(tags[2], "host") && remote[2].type == COMM_MEM_TYPE_HOST);

	FAILS(HcommWriteOnThread(rank->thread, channel, (char *)remote[1].addr + 1, src, BYTES),
	      HCCL_E_PARA, "\"device\"");
	FAILS(HcommWriteReduceOnThread(rank->thread, channel, remote[1].addr, src, 1,
				       HCOMM_DATA_TYPE_INT32, HCOMM_REDUCE_SUM),
	      HCCL_E_PARA, "not aligned");
	OK(HcommWriteOnThread(rank->thread, channel, remote[1].addr, src, BYTES));
	OK(HcommWriteOnThread(rank->thread, channel, remote[2].addr, src, BYTES));
	ping(rank, channel);
	MUST(holds(device, 0, 1) && holds(device + 1, 1 + PEER, BYTES));
	MUST(holds(device + 1 + BYTES, 0, BYTES));
	MUST(host[0] == 1 + PEER && host[BYTES - 1] == 1 + PEER);

	/* Registered pageable memory is a local operand too. */
	OK(HcommWriteOnThread(rank->thread, channel, remote[0].addr, host, BYTES));
	ping(rank, channel);
	MUST(holds(rank->staging, 1 + rank->id, BYTES));
}

SOLO_TEST(bad_registrations_are_refused, "350")
{
	char *device = device_memory(BYTES, 0), tag[HCCL_RES_TAG_MAX_LEN + 2] = "";
	HcclMemHandle handle;

	memset(tag, 'x', HCCL_RES_TAG_MAX_LEN + 1);
	FAILS(register_memory(rank, tag, COMM_MEM_TYPE_DEVICE, device, &handle), HCCL_E_PARA,
	      "255");
	OK(register_memory(rank, tag + 1, COMM_MEM_TYPE_DEVICE, device, &handle));
	GIVES(register_memory(rank, tag + 1, COMM_MEM_TYPE_DEVICE, device, &handle), HCCL_E_PARA);
	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_DEVICE, device + 1, &handle), HCCL_E_PARA);
	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_DEVICE, tag, &handle), HCCL_E_PARA);
	FAILS(register_memory(rank, "a", COMM_MEM_TYPE_HOST, device, &handle), HCCL_E_PARA,
	      "is device memory");
	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_INVALID, device, &handle), HCCL_E_PARA);
	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_DEVICE, NULL, &handle), HCCL_E_PTR);
	GIVES(register_memory(rank, NULL, COMM_MEM_TYPE_DEVICE, device, &handle), HCCL_E_PTR);
}

SOLO_TEST(only_the_350_registers_memory, "a3")
{
	HcclMemHandle handle;

	GIVES(register_memory(rank, "a", COMM_MEM_TYPE_DEVICE, rank->staging, &handle),
	      HCCL_E_NOT_SUPPORT);
}

SOLO_TEST(engine_contexts, "a3")
{
	const CommEngine on_device = COMM_ENGINE_AICPU, on_host = COMM_ENGINE_CPU_TS;
	void *device, *host, *found;
	struct capture capture;
	uint64_t size = 64;
	char text[4];

	capture_begin(&capture);
	GIVES(HcclEngineCtxGet(rank->comm, "op", on_device, &found, &size), HCCL_E_NOT_FOUND);
	MUST(!*capture_end(&capture));
	OK(HcclEngineCtxCreate(rank->comm, "op", on_device, size, &device));
	OK(HcclEngineCtxCreate(rank->comm, "op", on_host, 8, &host));
	GIVES(HcclEngineCtxCreate(rank->comm, "op", on_host, 8, &found), HCCL_E_PARA);
	GIVES(HcclEngineCtxCreate(rank->comm, "empty", on_host, 0, &found), HCCL_E_PARA);
	GIVES(HcclEngineCtxCreate(rank->comm, "huge", on_host, UINT64_MAX, &found), HCCL_E_MEMORY);
	OK(HcclEngineCtxGet(rank->comm, "op", on_host, &found, &size));
	MUST(found == host && size == 8);

	OK(HcclEngineCtxCopy(rank->comm, on_device, "op", "abc", 4, 60));
	OK(HcclEngineCtxCopy(rank->comm, on_host, "op", "xyz", 4, 4));
	GIVES(HcclEngineCtxCopy(rank->comm, on_device, "op", "abc", 4, 61), HCCL_E_PARA);
	GIVES(HcclEngineCtxCopy(rank->comm, on_host, "op", "abc", 4, UINT64_MAX), HCCL_E_PARA);
	GIVES(HcclEngineCtxCopy(rank->comm, on_host, "no", "abc", 4, 0), HCCL_E_NOT_FOUND);
	download(text, (char *)device + 60, sizeof(text));
	MUST(!strcmp(text, "abc") && !strcmp((char *)host + 4, "xyz"));

	OK(HcclEngineCtxDestroy(rank->comm, "op", on_host));
	GIVES(HcclEngineCtxDestroy(rank->comm, "op", on_host), HCCL_E_PARA);
	OK(HcclEngineCtxGet(rank->comm, "op", on_device, &found, &size));
	MUST(found == device && size == 64);
}

static void destroy_a_busy_context(struct party *rank)
{
	const CommEngine engine = COMM_ENGINE_AICPU;
	struct gate gate;
	void *context;
	uint64_t size;

	OK(HcclEngineCtxCreate(rank->comm, "op", engine, BYTES, &context));
	OK(gate_close(&gate, rank->stream));
	OK(aclrtMemsetAsync(context, BYTES, 1, BYTES, rank->stream));
	FAILS(HcclEngineCtxDestroy(rank->comm, "op", engine), HCCL_E_PARA, "queued work");
	OK(HcclEngineCtxGet(rank->comm, "op", engine, &context, &size));
	gate_open(&gate);
	finish(rank);
	OK(HcclEngineCtxDestroy(rank->comm, "op", engine));

	/* With its memory gone there is nothing to keep a context for. */
	OK(HcclEngineCtxCreate(rank->comm, "op", engine, BYTES, &context));
	OK(aclrtFree(context));
	FAILS(HcclEngineCtxDestroy(rank->comm, "op", engine), HCCL_E_PARA, "the program freed");
	GIVES(HcclEngineCtxGet(rank->comm, "op", engine, &context, &size), HCCL_E_NOT_FOUND);
}

TEST(a_context_outlives_a_strict_refusal)
{
	setenv("FERRY_STRICT", "1", 1);
	run_on_product("a3", destroy_a_busy_context);
}

static void destroy_a_busy_communicator(struct party *rank)
{
	struct capture capture;
	struct gate gate;
	void *context;

	OK(HcclEngineCtxCreate(rank->comm, "op", COMM_ENGINE_AICPU, BYTES, &context));
	OK(gate_close(&gate, rank->stream));
	OK(aclrtMemcpyAsync(context, BYTES, rank->staging, BYTES, ACL_MEMCPY_DEVICE_TO_DEVICE,
			    rank->stream));
	capture_begin(&capture);
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
	GIVES(count_occurrences(capture_end(&capture), "freed while queued work"), 2);
	gate_open(&gate);
	finish(rank);
	MUST(aclrtFree(context) && aclrtFree(rank->staging));
}

TEST(a_strict_destroy_warns_of_busy_memory_and_frees_it)
{
	setenv("FERRY_STRICT", "1", 1);
	run_on_product("a3", destroy_a_busy_communicator);
}

static void follow_the_graph(struct party *rank)
{
	bool unified_bus = !strcmp(getenv("FERRY_PRODUCT"), "350");
	HcclChannelDesc desc = channel_to(PEER);
	uint32_t *layers, *ranks, count;
	ChannelHandle channel;
	CommLink *links;

	OK(HcclRankGraphGetLayers(rank->comm, &layers, &count));
	MUST(count == 1 && layers[0] == 0);
	OK(HcclRankGraphGetRanksByLayer(rank->comm, 0, &ranks, &count));
	MUST(count == 2 && ranks[0] == 0 && ranks[1] == 1);
	OK(HcclRankGraphGetLinks(rank->comm, 0, 1, 1, &links, &count));
	GIVES(count, 0);
	OK(HcclRankGraphGetRankSizeByLayer(rank->comm, 0, &count));
	GIVES(count, 2);
	GIVES(HcclRankGraphGetRankSizeByLayer(rank->comm, 1, &count), HCCL_E_PARA);
	GIVES(HcclRankGraphGetLinks(rank->comm, 0, 0, 2, &links, &count), HCCL_E_PARA);

	OK(HcclRankGraphGetLinks(rank->comm, 0, rank->id, PEER, &links, &count));
	GIVES(count, 1);
	GIVES(links->linkAttr.linkProtocol,
	      unified_bus ? COMM_PROTOCOL_UB_CTP : COMM_PROTOCOL_HCCS);
	GIVES(links->dstEndpointDesc.loc.device.devPhyId, PEER);
	desc.channelProtocol = links->linkAttr.linkProtocol;
	desc.localEndpoint = links->srcEndpointDesc;
	desc.remoteEndpoint = links->dstEndpointDesc;
	OK(acquire(rank, desc, &channel));
	ping(rank, channel);
}

TEST(the_rank_graph_gives_links_that_connect)
{
	run_parties("a3", THREADS, 2, follow_the_graph);
	run_parties("350", PROCESSES, 2, follow_the_graph);
}

static void join_two_servers(struct party *rank)
{
	static const char table[] =
		"{\"version\":\"1.0\",\"status\":\"completed\",\"server_count\":\"2\",\"server_list\":["
		"{\"server_id\":\"a\",\"device\":[{\"device_id\":\"0\",\"rank_id\":\"0\"},"
		"{\"device_id\":\"2\",\"rank_id\":\"2\"}]},"
		"{\"server_id\":\"b\",\"device\":[{\"device_id\":\"1\",\"rank_id\":\"1\"}]}]}";
	char path[PATH_MAX];
	int fd;

	MUST(sprintf_s(path, sizeof(path), "%s/tableXXXXXX", getenv("FERRY_SCRATCH") ?: "/tmp") >
	     0);
	fd = mkstemp(path);
	GIVES(write(fd, table, strlen(table)), strlen(table));
	OK(close(fd));
	OK(HcclCommInitClusterInfo(path, rank->id, &rank->comm));
	OK(unlink(path));
}

/* COMM_PROTOCOL_RESERVED if there is no link. */
static CommProtocol link_protocol(HcclComm comm, uint32_t layer, uint32_t src, uint32_t dst)
{
	CommLink *links;
	uint32_t count;

	OK(HcclRankGraphGetLinks(comm, layer, src, dst, &links, &count));
	return count ? links->linkAttr.linkProtocol : COMM_PROTOCOL_RESERVED;
}

/* Ranks 0 and 2 are on one server, and rank 1 is on another. */
ONE_TEST(layer_0_ends_at_the_server, "a3", BARE, 3)
{
	uint32_t *layers, *ranks, count, neighbours[] = { 0, 2 };
	HcclChannelDesc desc = channel_to(PEER);
	ChannelHandle channel;
	HcclCommConfig config;
	HcclComm local;

	join_two_servers(rank);
	OK(HcclRankGraphGetLayers(rank->comm, &layers, &count));
	MUST(count == 2 && layers[0] == 0 && layers[1] == 1);
	OK(HcclRankGraphGetRanksByLayer(rank->comm, 0, &ranks, &count));
	if (rank->id == 1)
		MUST(count == 1 && ranks[0] == 1);
	else
		MUST(count == 2 && ranks[0] == 0 && ranks[1] == 2);
	OK(HcclRankGraphGetRankSizeByLayer(rank->comm, 1, &count));
	GIVES(count, 3);
	GIVES(HcclRankGraphGetRankSizeByLayer(rank->comm, 2, &count), HCCL_E_PARA);
	GIVES(link_protocol(rank->comm, 0, 0, 2), COMM_PROTOCOL_HCCS);
	GIVES(link_protocol(rank->comm, 0, 0, 1), COMM_PROTOCOL_RESERVED);
	GIVES(link_protocol(rank->comm, 1, 0, 1), COMM_PROTOCOL_ROCE);

	if (rank->id != 2) {
		desc.channelProtocol = COMM_PROTOCOL_ROCE;
		OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, rank->stream, 0,
					       &rank->thread));
		OK(acquire(rank, desc, &channel));
		ping(rank, channel);
	}
	if (rank->id != 1) {
		HcclCommConfigInit(&config);
		OK(HcclCreateSubCommConfig(&rank->comm, 2, neighbours, 1, rank->id / 2, &config,
					   &local));
		OK(HcclRankGraphGetLayers(local, &layers, &count));
		GIVES(count, 1);
		OK(HcclCommDestroy(local));
	}
}

ONE_TEST(the_box_has_no_link_between_some_devices, "a2-box16", BARE, 1)
{
	int32_t devices[] = { 0, 8, 9 };
	HcclChannelDesc desc = channel_to(2);
	ChannelHandle channel;
	HcclComm comms[3];
	CommLink *links;
	uint32_t count;

	OK(HcclCommInitAll(3, devices, comms));
	OK(HcclRankGraphGetLinks(comms[0], 0, 0, 1, &links, &count));
	MUST(count == 1 && links->linkAttr.linkProtocol == COMM_PROTOCOL_PCIE);
	OK(HcclRankGraphGetLinks(comms[0], 0, 0, 2, &links, &count));
	GIVES(count, 0);
	MUST(HcclChannelAcquire(comms[0], COMM_ENGINE_AICPU, &desc, 1, &channel));
	SAID("EI0010");
}

/* Both ranks are in one process and have the same name, yet each holds its own lock. */
ONE_TEST(a_communicator_is_locked_per_device, "a3", THREADS, 2)
{
	char name[COMM_NAME_MAX_LENGTH];

	OK(HcclGetCommName(rank->comm, name));
	GIVES(HcommAcquireComm(NULL), HCCL_E_PTR);
	GIVES(HcommAcquireComm("no such name"), HCCL_E_PTR);
	GIVES(HcommReleaseComm(NULL), HCCL_E_PTR);
	GIVES(HcommReleaseComm(name), HCCL_E_PARA);
	OK(HcommAcquireComm(name));
	meet_all();
	FAILS(HcommAcquireComm(name), HCCL_E_PARA, "already");
	GIVES(HcclCommDestroy(rank->comm), HCCL_E_AGAIN);
	OK(HcclDfxRegOpInfoByCommId(name, name));
	GIVES(HcclDfxRegOpInfoByCommId(name, NULL), HCCL_E_PTR);
	OK(HcommReleaseComm(name));
}

static void *acquire_and_exit(void *name)
{
	OK(HcommAcquireComm(name));
	return NULL;
}

SOLO_TEST(a_thread_that_exits_releases_its_communicator, "a3")
{
	char name[COMM_NAME_MAX_LENGTH];
	struct capture capture;
	pthread_t thread;

	OK(HcclGetCommName(rank->comm, name));
	capture_begin(&capture);
	OK(pthread_create(&thread, NULL, acquire_and_exit, name));
	OK(pthread_join(thread, NULL));
	MUST(strstr(capture_end(&capture), "a thread ended without HcommReleaseComm"));
	OK(HcommAcquireComm(name));
	OK(HcommReleaseComm(name));
}

SOLO_TEST(destroy_finishes_work_that_moves_and_cancels_the_rest, "a3")
{
	const size_t bytes = 8 << 20;
	char *dst = device_memory(bytes, 0), *src = device_memory(bytes, 6);
	struct capture capture;

	BATCH(OK(HcommLocalCopyOnThread(new_thread(rank), dst, src, bytes)),
	      OK(HcommThreadNotifyWaitOnThread(new_thread(rank), 0, 0)));
	capture_begin(&capture);
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
	MUST(strstr(capture_end(&capture), "destroyed while its work waits"));
	MUST(holds(dst, 6, bytes));
}

/* The one write takes longer than work may stand still. */
ONE_TEST(destroy_finishes_a_slow_transfer, "350", PROCESSES, 2)
{
	connect_ranks(rank);
	if (rank->id == 0) {
		for (int link = FERRY_LINK_SIO; link < FERRY_LINKS; link++)
			OK(ferry_link_impair(link, 0, BYTES / 4));
		OK(HcommWriteOnThread(new_thread(rank), rank->channels[1], rank->remote[1],
				      device_memory(BYTES, 6), BYTES));
		OK(HcclCommDestroy(rank->comm));
		rank->comm = NULL;
	}
	meet_all();
	MUST(rank->id == 0 || holds(rank->staging, 6, BYTES));
}

static size_t count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t count = 0;
	char line[512];

	MUST(maps);
	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "ferry");
	fclose(maps);
	return count;
}

SOLO_TEST(a_destroyed_stream_takes_its_thread_along, "a3")
{
	size_t mappings = count_mappings();
	ThreadHandle thread;
	aclrtStream stream;

	for (int i = 0; i < 10; i++) {
		OK(aclrtCreateStream(&stream));
		OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, stream, 1, &thread));
		OK(HcommThreadNotifyRecordOnThread(thread, thread, 0));
		OK(aclrtDestroyStream(stream));
	}
	GIVES(count_mappings(), mappings);
}

static void use_everything(void)
{
	struct party party = { .count = 1 };
	HcclChannelDesc desc = channel_to(0);
	ChannelHandle channel;
	HcclMemHandle handle;
	int32_t device = 0;
	char host[BYTES];
	void *context;

	OK(HcclCommInitAll(1, &device, &party.comm));
	party.thread = new_thread(&party);
	OK(register_memory(&party, "host", COMM_MEM_TYPE_HOST, host, &handle));
	desc.memHandles = &handle;
	desc.memHandleNum = 1;
	OK(HcclChannelAcquire(party.comm, COMM_ENGINE_CPU, &desc, 1, &channel));
	OK(HcclEngineCtxCreate(party.comm, "op", COMM_ENGINE_AICPU, 8, &context));
	BATCH(OK(HcommThreadNotifyRecordOnThread(party.thread, party.thread, 0)));
	OK(HcclCommDestroy(party.comm));
}

/* The driver's count leaves out the caller's own objects, so rank 1 takes it for rank 0. */
ONE_TEST(destroy_leaves_nothing_behind, "350", BARE, 2)
{
	struct ferry_stats before, after;
	double deadline = seconds() + PATIENCE;
	size_t mappings;

	/* The first fill makes a queue that the library keeps. */
	device_memory(BYTES, 0);
	mappings = count_mappings();
	meet_all();
	OK(ferry_get_stats(&before));
	meet_all();
	if (rank->id == 0)
		use_everything();
	GIVES(count_mappings(), mappings);
	meet_all();
	if (rank->id == 0)
		return;
	/* The driver leaves some releases to a worker. */
	do
		OK(ferry_get_stats(&after));
	while (after.out_objects > before.out_objects && seconds() < deadline);
	MUST(after.out_objects <= before.out_objects);
}

TEST_HARNESS_MAIN
