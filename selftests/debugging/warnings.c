// SPDX-License-Identifier: GPL-2.0-only
/* Each warning, and the error that FERRY_STRICT makes of it. */
#include "jobs.h"

#include <pthread.h>

#include <hcomm/hcomm_primitives.h>

FIXTURE(warnings)
{
	struct capture capture;
	struct rank rank;
};

FIXTURE_VARIANT(warnings)
{
	bool strict;
};

FIXTURE_VARIANT_ADD(warnings, lenient){ false };
FIXTURE_VARIANT_ADD(warnings, strict){ true };

FIXTURE_SETUP(warnings)
{
	setenv("FERRY_STRICT", variant->strict ? "1" : "0", 1);
}

FIXTURE_TEARDOWN(warnings)
{
}

#define EXPECT_WARNING(call, part)                                               \
	do {                                                                     \
		bool failed;                                                     \
                                                                                 \
		capture_begin(&self->capture);                                   \
		failed = (call);                                                 \
		EXPECT_CONTAINS(capture_end(&self->capture), part);              \
		EXPECT_CONTAINS(self->capture.text,                              \
				variant->strict ? "FERRY_STRICT" : "warning: "); \
		EXPECT_EQ(variant->strict, failed);                              \
	} while (0)

#define EXPECT_SILENCE(call)                                   \
	do {                                                   \
		int result;                                    \
                                                               \
		capture_begin(&self->capture);                 \
		result = (call);                               \
		EXPECT_STREQ("", capture_end(&self->capture)); \
		EXPECT_EQ(0, result);                          \
	} while (0)

TEST_F(warnings, memory_freed_in_use)
{
	void *busy, *idle, *later;
	ferry_stream_t stream;
	struct gate gate;

	ASSERT_EQ(0, ferry_stream_create(0, &stream) || ferry_alloc(0, 64, &busy) ||
			     ferry_alloc(0, 64, &idle) || ferry_alloc(0, 64, &later));
	ASSERT_EQ(0,
		  ferry_stream_fill(stream, idle, 1, 64) || ferry_stream_synchronize(stream, -1));
	ASSERT_EQ(0, gate_close(&gate, stream) || ferry_stream_copy(stream, later, busy, 64));
	EXPECT_SILENCE(ferry_free(idle));
	EXPECT_WARNING(ferry_free(busy), "is freed while queued work on stream 1 uses it");
	gate_open(&gate);
	EXPECT_SILENCE(ferry_stream_synchronize(stream, -1) || ferry_free(later));
	/* A refused free leaves the memory as it was. */
	EXPECT_EQ(variant->strict ? 0 : -EFAULT, ferry_free(busy));
}

#define MANY_BUFFERS 2000

/* Half of the buffers are idle, and were used before the others, so a table of uses must tell. */
TEST_F(warnings, no_use_is_forgotten_among_many)
{
	static void *idle[MANY_BUFFERS], *busy[MANY_BUFFERS];
	int refused = 0, warned = 0;
	ferry_stream_t stream;
	struct gate gate;

	ASSERT_EQ(0, ferry_stream_create(0, &stream) || gate_close(&gate, stream));
	for (int i = 0; i < MANY_BUFFERS; i++)
		ASSERT_EQ(0, ferry_alloc(0, 64, &idle[i]) ||
				     ferry_stream_fill(stream, idle[i], 1, 64));
	gate_open(&gate);
	ASSERT_EQ(0, ferry_stream_synchronize(stream, -1) || gate_close(&gate, stream));
	for (int i = 0; i < MANY_BUFFERS; i++)
		ASSERT_EQ(0, ferry_alloc(0, 64, &busy[i]) ||
				     ferry_stream_fill(stream, busy[i], 1, 64));

	for (int i = 0; i < MANY_BUFFERS; i++) {
		capture_begin(&self->capture);
		refused += ferry_free(idle[i]) != 0;
		refused += ferry_free(busy[i]) != 0;
		warned += count_occurrences(capture_end(&self->capture), "is freed while") == 1;
	}
	gate_open(&gate);
	EXPECT_EQ(MANY_BUFFERS, warned);
	EXPECT_EQ(variant->strict ? MANY_BUFFERS : 0, refused);
}

TEST_F(warnings, use_before_a_signal_counts_until_its_batch_starts)
{
	struct rank *rank = &self->rank;
	ThreadHandle thread, other;
	aclrtStream stream;
	struct gate gate;
	char *early, *late;

	ASSERT_EQ(0, start_ranks(rank, 1) || ferry_alloc(0, 64, (void **)&early) ||
			     ferry_alloc(0, 64, (void **)&late));
	ASSERT_EQ(0, HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, rank->stream, 1,
						 &thread) ||
			     aclrtCreateStream(&stream) ||
			     HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, stream, 1,
							 &other));
	ASSERT_EQ(0, gate_close(&gate, rank->stream) || HcommBatchModeStart("") ||
			     HcommLocalCopyOnThread(thread, early, early + 8, 8) ||
			     HcommLocalCopyOnThread(thread, late, late + 8, 8) ||
			     HcommThreadNotifyRecordOnThread(thread, other, 0) ||
			     HcommThreadNotifyWaitOnThread(thread, 0, 600) ||
			     HcommBatchModeEnd(""));
	EXPECT_WARNING(ferry_free(early), "is freed while queued work");

	/* The other Thread learns of the signal, while the batch still waits. */
	gate_open(&gate);
	ASSERT_EQ(0, HcommBatchModeStart("") || HcommThreadNotifyWaitOnThread(other, 0, 600) ||
			     HcommBatchModeEnd("") || aclrtSynchronizeStream(stream));
	EXPECT_SILENCE(ferry_free(late));
}

TEST_F(warnings, overlapping_receives)
{
	struct rank *rank = &self->rank;
	HcclSendRecvItem items[3];

	ASSERT_EQ(0, start_ranks(rank, 2));
	for (size_t i = 0; i < 3; i++)
		items[i] =
			item(rank, rank->id ? HCCL_SEND : HCCL_RECV, 200 - 100 * i, 100, !rank->id);
	if (rank->id)
		_exit(run_batch(rank, items, 3) || (!variant->strict && run_batch(rank, items, 3)));
	EXPECT_SILENCE(run_batch(rank, items, 3));
	items[2].buf = rank->memory + 299;
	EXPECT_WARNING(run_batch(rank, items, 3), "items 0 and 2 receive into overlapping memory");
	EXPECT_EQ(0, child_status(rank->pids[1]));
}

TEST_F(warnings, batch_item_paired_with_a_plain_call)
{
	struct rank *rank = &self->rank;
	HcclSendRecvItem receive;

	ASSERT_EQ(0, start_ranks(rank, 2));
	if (rank->id)
		_exit(HcclSend(rank->memory, 8, HCCL_DATA_TYPE_INT8, 0, rank->comm, rank->stream) ||
		      aclrtSynchronizeStream(rank->stream));
	receive = item(rank, HCCL_RECV, 0, 8, 1);
	EXPECT_WARNING(run_batch(rank, &receive, 1),
		       "HcclBatchSendRecv item 0: a batch item is paired with a plain send");
	EXPECT_EQ(variant->strict, child_status(rank->pids[1]));
}

TEST_F(warnings, notify_recorded_twice)
{
	aclrtNotify notify;

	ASSERT_EQ(0, aclrtSetDevice(0) || aclrtCreateNotify(&notify, 0));
	EXPECT_SILENCE(aclrtRecordNotify(notify, NULL) ||
		       aclrtWaitAndResetNotify(notify, NULL, 0) ||
		       aclrtRecordNotify(notify, NULL) || aclrtSynchronizeStream(NULL));
	EXPECT_WARNING(aclrtRecordNotify(notify, NULL) || aclrtSynchronizeStream(NULL),
		       "recorded twice before a wait");
	EXPECT_SILENCE(aclrtSynchronizeStream(NULL));
}

TEST_F(warnings, leaks_at_finalize)
{
	aclrtStream stream;
	void *memory;

	EXPECT_SILENCE(aclInit(NULL) || aclrtSetDevice(0) || aclrtCreateStream(&stream) ||
		       aclrtMalloc(&memory, 64, ACL_MEM_MALLOC_NORMAL_ONLY) || aclrtFree(memory) ||
		       aclrtDestroyStream(stream) || aclrtResetDevice(0) || aclFinalize());
	ASSERT_EQ(0, aclInit(NULL) || aclrtSetDevice(0) || aclrtCreateStream(&stream));
	EXPECT_WARNING(aclFinalize(), "stream");
}

static char *memory_on(int32_t device)
{
	void *memory;

	if (aclrtSetDevice(device) || aclrtMalloc(&memory, 64, ACL_MEM_MALLOC_NORMAL_ONLY))
		abort();
	return memory;
}

#define QUEUE_COPY(dst, src, kind) aclrtMemcpyAsync(dst, 8, src, 8, ACL_MEMCPY_##kind, NULL)

TEST_F(warnings, copy_of_another_devices_memory)
{
	char *far = memory_on(1), *near = memory_on(0);

	EXPECT_SILENCE(aclrtMemcpy(near, 8, far, 8, ACL_MEMCPY_DEVICE_TO_DEVICE));
	EXPECT_WARNING(QUEUE_COPY(near, far, DEVICE_TO_DEVICE),
		       "of device 1, to which it has no peer access");
	far = memory_on(2);
	EXPECT_SILENCE(aclrtSetDevice(0) || aclrtDeviceEnablePeerAccess(2, 0) ||
		       QUEUE_COPY(far, near, DEVICE_TO_DEVICE));
}

TEST_F(warnings, collective_on_another_devices_memory)
{
	struct rank *rank = &self->rank;
	char *far = memory_on(1);

	ASSERT_EQ(0, start_ranks(rank, 1));
	EXPECT_WARNING(HcclAllReduce(far, rank->memory, 8, HCCL_DATA_TYPE_INT8, HCCL_REDUCE_SUM,
				     rank->comm, rank->stream),
		       "work on device 0 uses memory at ");
}

TEST_F(warnings, hip_event_of_another_device)
{
	hipEvent_t event;

	EXPECT_SILENCE(hipEventCreate(&event) || hipEventRecord(event, NULL) || hipSetDevice(1));
	EXPECT_WARNING(hipEventRecord(event, NULL),
		       "an event of device 0 is recorded on a stream of device 1");
}

/* All ranks are on device 0. It tells whether rank 0 failed. */
static int share_a_device(uint32_t count)
{
	HcclRootInfo root;
	uint32_t id = 0;
	HcclComm comm;
	int err;

	if (HcclGetRootInfo(&root))
		abort();
	for (uint32_t next = 1; next < count && !id; next++)
		id = fork() ? 0 : next;
	err = aclrtSetDevice(0) || HcclCommInitRootInfo(count, &root, id, &comm);
	if (id)
		_exit(0);
	while (wait(NULL) > 0)
		;
	return err;
}

TEST_F(warnings, two_ranks_on_one_device)
{
	setenv("FERRY_DEVICES", "2", 1);
	EXPECT_WARNING(share_a_device(2), "are both on device 0");
	EXPECT_SILENCE(share_a_device(3));
}

TEST_F(warnings, visible_devices_that_do_not_ascend)
{
	setenv("ASCEND_RT_VISIBLE_DEVICES", "1,3,2", 1);
	EXPECT_WARNING(aclrtSetDevice(0), "ASCEND_RT_VISIBLE_DEVICES=1,3,2 does not ascend");
}

TEST_F(warnings, kind_that_contradicts_the_addresses)
{
	char *device = memory_on(0), *host;

	ASSERT_EQ(0, aclrtMallocHost((void **)&host, 8));
	EXPECT_SILENCE(QUEUE_COPY(device, host, HOST_TO_DEVICE) ||
		       QUEUE_COPY(host, device, DEFAULT) ||
		       aclrtMemcpy(device, 8, host, 8, ACL_MEMCPY_DEVICE_TO_HOST));
	EXPECT_WARNING(QUEUE_COPY(host, device, HOST_TO_DEVICE),
		       "says from host to device, but its destination is host memory");
}

TEST_F(warnings, kind_that_contradicts_the_addresses_in_hip)
{
	char *device, host[8];

	ASSERT_EQ(0, hipMalloc((void **)&device, 8));
	EXPECT_WARNING(hipMemcpyAsync(device, host, 8, hipMemcpyDeviceToHost, NULL),
		       "says from device to host, but its destination is device memory");
}

#define MAX_BATCH_COPIES 4096

TEST_F(warnings, batch_of_too_many_copies)
{
	static void *targets[MAX_BATCH_COPIES + 1], *sources[MAX_BATCH_COPIES + 1];
	static size_t sizes[MAX_BATCH_COPIES + 1];
	static char host[MAX_BATCH_COPIES + 1];
	aclrtMemcpyBatchAttr attribute = { .srcLoc.type = ACL_MEM_LOCATION_TYPE_DEVICE };
	char *device = memory_on(0);
	size_t first = 0, culprit;

	for (size_t i = 0; i <= MAX_BATCH_COPIES; i++) {
		targets[i] = host + i;
		sources[i] = device;
		sizes[i] = 1;
	}
	EXPECT_SILENCE(aclrtMemcpyBatch(targets, sizes, sources, sizes, MAX_BATCH_COPIES,
					&attribute, &first, 1, &culprit));
	EXPECT_WARNING(aclrtMemcpyBatch(targets, sizes, sources, sizes, MAX_BATCH_COPIES + 1,
					&attribute, &first, 1, &culprit),
		       "a batch has 4097 copies");
}

TEST_F(warnings, work_after_finalize)
{
	void *memory;

	EXPECT_SILENCE(aclInit(NULL) || aclrtSetDevice(0) || aclFinalize());
	EXPECT_WARNING(aclrtMalloc(&memory, 8, ACL_MEM_MALLOC_NORMAL_ONLY), "after aclFinalize");
	EXPECT_SILENCE(aclInit(NULL) || aclrtMalloc(&memory, 8, ACL_MEM_MALLOC_NORMAL_ONLY));
}

TEST_F(warnings, link_that_is_set_after_an_import)
{
	char key[65];
	void *import;

	ASSERT_EQ(0, aclrtIpcMemGetExportKey(memory_on(0), 64, key, sizeof(key), 1));
	EXPECT_SILENCE(aclrtIpcMemSetAttr(key, ACL_RT_IPC_MEM_ATTR_ACCESS_LINK, 1) ||
		       aclrtIpcMemImportByKey(&import, key, 0));
	EXPECT_WARNING(aclrtIpcMemSetAttr(key, ACL_RT_IPC_MEM_ATTR_ACCESS_LINK, 0),
		       "comes after an import");
}

/* Returns the exit status of a process that runs @work, and then exits with 0. */
static int status_after(void (*work)(struct rank *rank))
{
	struct rank rank;
	pid_t child;

	fflush(NULL);
	child = fork();
	if (child)
		return child_status(child);
	work(&rank);
	exit(0);
}

static void leave_a_batch_open(struct rank *rank)
{
	if (start_ranks(rank, 1) || HcommBatchModeStart("forgotten"))
		abort();
}

static void *open_a_batch_and_stay(void *opened)
{
	if (HcommBatchModeStart("forgotten"))
		abort();
	sem_post(opened);
	pause();
	return NULL;
}

static void leave_another_threads_batch_open(struct rank *rank)
{
	pthread_t thread;
	sem_t opened;

	sem_init(&opened, 0, 0);
	if (start_ranks(rank, 1) || pthread_create(&thread, NULL, open_a_batch_and_stay, &opened))
		abort();
	sem_wait(&opened);
}

TEST_F(warnings, batch_mode_that_is_never_ended)
{
	EXPECT_WARNING(status_after(leave_a_batch_open), "batch \"forgotten\" is still open");
	EXPECT_WARNING(status_after(leave_another_threads_batch_open),
		       "batch \"forgotten\" is still open on thread");
}

static void send_in_vain(struct rank *rank)
{
	if (start_ranks(rank, 2))
		abort();
	if (rank->id)
		pause();
	if (HcclSend(rank->memory, 8, HCCL_DATA_TYPE_INT8, 1, rank->comm, rank->stream))
		abort();
}

static void send_in_vain_and_clean_up(struct rank *rank)
{
	send_in_vain(rank);
	HcclCommDestroy(rank->comm);
	aclrtDestroyStream(rank->stream);
}

static void send_in_vain_and_give_up(struct rank *rank)
{
	send_in_vain(rank);
	aclrtDestroyStreamForce(rank->stream);
}

TEST_F(warnings, send_that_is_never_received)
{
	EXPECT_WARNING(status_after(send_in_vain), "to rank 1, which never received them");
	EXPECT_WARNING(status_after(send_in_vain_and_clean_up), "which never received them");
	EXPECT_SILENCE(status_after(send_in_vain_and_give_up));
}

TEST_HARNESS_MAIN
