// SPDX-License-Identifier: GPL-2.0-only
/* Each warning, and the error that FERRY_STRICT makes of it. */
#include "jobs.h"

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

TEST_HARNESS_MAIN
