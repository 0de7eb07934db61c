// SPDX-License-Identifier: GPL-2.0-only
/* Collectives among other work, and in wrong programs. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include <harness.h>

#include "ranks.h"

#define I32 HCCL_DATA_TYPE_INT32
#define SUM HCCL_REDUCE_SUM
#define BYTES 256

/* The last two arguments of every collective. */
#define ON(rank) (rank)->comm, (rank)->stream

/* Every rank fails, learns both values, and has had nothing written. */
static void must_disagree(struct rank *rank, const char *output, const char *common,
			  const char *odd)
{
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("EI0005", "rank 1", common, odd);
	MUST(holds_pattern(output, BYTES, 0));
}

TEST_RANKS(ranks_that_disagree_all_fail, .size = 3)
{
	char *in = device_pattern(BYTES, 1), *out = device_pattern(BYTES, 0);
	bool odd = rank->id == 1;
	uint64_t counts[] = { 2, 2, odd ? 3 : 2 }, starts[] = { 0, 4, 8 };
	uint64_t matrix[9] = { [2] = odd ? 5 : 4 };

	/* Not only the first use is checked. */
	OK(HcclAllReduce(in, in, 8, I32, SUM, ON(rank)));

	OK(HcclAllReduce(in, out, odd ? 9 : 8, I32, SUM, ON(rank)));
	must_disagree(rank, out, "count 8", "count 9");
	OK(HcclAllReduce(in, out, 8, odd ? HCCL_DATA_TYPE_FP32 : I32, SUM, ON(rank)));
	must_disagree(rank, out, "type int32", "type fp32");
	OK(HcclReduceScatter(in, out, 8, I32, odd ? HCCL_REDUCE_MAX : SUM, ON(rank)));
	must_disagree(rank, out, "reduction sum", "reduction max");
	OK(HcclScatter(in, out, 8, I32, odd ? 2 : 0, ON(rank)));
	must_disagree(rank, out, "root 0", "root 2");
	OK(odd ? HcclBarrier(ON(rank)) : HcclAllGather(in, out, 8, I32, ON(rank)));
	must_disagree(rank, out, "HcclAllGather", "HcclBarrier");
	OK(HcclAllGatherV(in, 2, out, counts, starts, I32, ON(rank)));
	must_disagree(rank, out, "sum 6", "sum 7");
	OK(HcclAlltoAllVC(in, matrix, I32, out, I32, ON(rank)));
	must_disagree(rank, out, "sum 4", "sum 5");

	OK(HcclBroadcast(rank->id == 0 ? in : out, 16, I32, 0, ON(rank)));
	OK(HcclAllGather(rank->id == 0 ? in : out, out, 16, I32, ON(rank)));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(!holds_pattern(out + 128, 64, 0));
}

/* No rank knows the other's counts, and one of them is zero. */
TEST_RANKS(ends_of_an_uneven_exchange_must_agree, .size = 2)
{
	char *in = device_pattern(BYTES, 1), *out = device_pattern(BYTES, 0);
	uint64_t sent[] = { 0, rank->id == 0 ? 3 : 0 }, zeros[] = { 0, 0 };

	OK(HcclAlltoAllV(in, sent, zeros, I32, out, zeros, zeros, I32, ON(rank)));
	must_disagree(rank, out, " 12 bytes", " 0 bytes");
}

/* Each rank sends a block to the next, but rank 1 expects a shorter one. */
TEST_RANKS(an_uneven_exchange_fails_only_the_pair_that_differs, .size = 3)
{
	char *in = device_pattern(BYTES, rank->id + 1), *out = device_pattern(BYTES, 0);
	uint64_t sent[3] = { 0 }, received[3] = { 0 }, starts[3] = { 0 };

	sent[(rank->id + 1) % 3] = 8;
	received[(rank->id + 2) % 3] = rank->id == 1 ? 7 : 8;
	OK(HcclAlltoAllV(in, sent, starts, I32, out, received, starts, I32, ON(rank)));
	if (rank->id < 2) {
		MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
		SAID("EI0005", "rank 0", "rank 1", " 32 bytes", " 28 bytes");
	}
	OK(HcclBarrier(ON(rank)));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(out, 32, rank->id == 1 ? 0 : (rank->id + 2) % 3 + 1));
}

TEST_RANKS(bad_arguments, .size = 2)
{
	char *in = device_pattern(BYTES, 1), *out = device_pattern(BYTES, 0);
	uint64_t twos[] = { 2, 2 }, starts[] = { 0, 2 }, far[] = { 0, 63 }, wild[] = { 0, ~0ULL };
	uint64_t ones[] = { 1, 1, 1, 1 };

	OK(HcclAllReduce(NULL, NULL, 0, I32, SUM, NULL, NULL));
	OK(HcclBroadcast(NULL, 0, I32, 9, NULL, NULL));
	OK(HcclAlltoAll(NULL, 0, I32, NULL, 0, I32, NULL, NULL));

	MUST_EQ(HCCL_E_PTR, HcclBarrier(NULL, rank->stream));
	MUST_EQ(HCCL_E_PTR, HcclBarrier(rank->comm, NULL));
	MUST_EQ(HCCL_E_PTR, HcclAllReduce(NULL, out, 1, I32, SUM, ON(rank)));
	MUST_EQ(HCCL_E_PTR, HcclAllGather(in, NULL, 1, I32, ON(rank)));
	MUST_EQ(HCCL_E_PTR, HcclReduce(in, NULL, 1, I32, SUM, 0, ON(rank)));
	MUST_EQ(HCCL_E_PTR, HcclScatter(NULL, out, 1, I32, rank->id, ON(rank)));
	MUST_EQ(HCCL_E_PTR, HcclAllGatherV(in, 2, out, NULL, starts, I32, ON(rank)));
	MUST_EQ(HCCL_E_PTR, HcclAlltoAllV(in, twos, starts, I32, out, twos, NULL, I32, ON(rank)));
	MUST_EQ(HCCL_E_PTR, HcclAlltoAllVC(in, NULL, I32, out, I32, ON(rank)));

	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclAllReduce(in, out, 1, I32, 4, ON(rank)));
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclAllGather(in, out, 1, HCCL_DATA_TYPE_INT128, ON(rank)));

	MUST_EQ(HCCL_E_PARA, HcclBroadcast(in, 1, I32, 2, ON(rank)));
	SAID("HcclBroadcast", "EI0003", "root is rank 2");
	MUST_EQ(HCCL_E_PARA, HcclAllReduce(in, out, 0x800000000, I32, SUM, ON(rank)));
	MUST_EQ(HCCL_E_PARA, HcclAllGather(in, out, 33, I32, ON(rank)));
	SAID("recvBuf", "264");
	MUST_EQ(HCCL_E_PARA, HcclAllReduce(in + 2, out, 1, I32, SUM, ON(rank)));
	SAID("aligned");
	MUST_EQ(HCCL_E_PARA, HcclAllReduce(in, in + 4, 2, I32, SUM, ON(rank)));
	SAID("overlap");
	MUST_EQ(HCCL_E_PARA, HcclAlltoAll(in, 1, I32, in, 1, I32, ON(rank)));
	MUST_EQ(HCCL_E_PARA, HcclAlltoAll(in, 1, I32, out, 0, I32, ON(rank)));
	MUST_EQ(HCCL_E_PARA, HcclAlltoAll(in, 1, I32, out, 1, HCCL_DATA_TYPE_FP32, ON(rank)));
	MUST_EQ(HCCL_E_PARA, HcclAlltoAllVC(in, ones, I32, in, I32, ON(rank)));
	MUST_EQ(HCCL_E_PARA,
		HcclAlltoAllV(in, twos, starts, I32, out, ones, starts, I32, ON(rank)));
	MUST_EQ(HCCL_E_PARA, HcclAllGatherV(in, 1, out, twos, starts, I32, ON(rank)));
	MUST_EQ(HCCL_E_PARA, HcclAllGatherV(out, 2, out, twos, starts, I32, ON(rank)));
	MUST_EQ(HCCL_E_PARA, HcclAllGatherV(in, 2, out, twos, far, I32, ON(rank)));
	MUST_EQ(HCCL_E_PARA, HcclAllGatherV(in, 2, out, twos, wild, I32, ON(rank)));
	MUST_EQ(HCCL_E_PARA, HcclReduceScatterV(in, twos, starts, out, 1, I32, SUM, ON(rank)));

	MUST(!is_busy(rank->stream));
	OK(HcclBarrier(ON(rank)));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(out, BYTES, 0));
}

TEST_RANKS(a_barrier_holds_the_stream_and_not_the_host, .size = 3)
{
	if (rank->id == 2)
		meet(rank);
	OK(HcclBarrier(ON(rank)));
	if (rank->id < 2) {
		MUST(is_held(rank->stream));
		meet(rank);
	}
	OK(aclrtSynchronizeStream(rank->stream));
}

/* A message of the same size and direction waits throughout. */
TEST_RANKS(collectives_never_pair_with_messages, .size = 2)
{
	char *message = device_pattern(BYTES, rank->id == 0 ? 1 : 0);
	char *broadcast = device_pattern(BYTES, rank->id == 0 ? 2 : 0);
	aclrtStream other;

	OK(aclrtCreateStream(&other));
	if (rank->id == 0)
		OK(HcclSend(message, BYTES / 4, I32, 1, rank->comm, other));
	OK(HcclBroadcast(broadcast, BYTES / 4, I32, 0, ON(rank)));
	if (rank->id == 1)
		OK(HcclRecv(message, BYTES / 4, I32, 0, ON(rank)));
	OK(aclrtSynchronizeStream(rank->stream));
	OK(aclrtSynchronizeStream(other));
	MUST(holds_pattern(message, BYTES, 1));
	MUST(holds_pattern(broadcast, BYTES, 2));
}

/* Rank 0's first stream is held up, so its second broadcast could otherwise start first. */
TEST_RANKS(collectives_on_several_streams_keep_the_order_of_the_calls, .size = 2)
{
	char *gate = device_pattern(4, 0), *buffers[3];
	aclrtStream streams[3];

	for (uint32_t i = 0; i < 3; i++) {
		OK(aclrtCreateStream(&streams[i]));
		buffers[i] = device_pattern(BYTES, rank->id == 0 ? i + 1 : 0);
		if (rank->id == 0 && i == 0)
			OK(HcclRecv(gate, 1, I32, 1, rank->comm, streams[0]));
		OK(HcclBroadcast(buffers[i], BYTES / 4, I32, 0, rank->comm, streams[i]));
	}
	meet(rank);
	if (rank->id == 1)
		OK(HcclSend(gate, 1, I32, 0, ON(rank)));
	for (uint32_t i = 0; i < 3; i++) {
		OK(aclrtSynchronizeStream(streams[i]));
		OK(aclrtDestroyStream(streams[i]));
		MUST(holds_pattern(buffers[i], BYTES, i + 1));
	}
	OK(HcclBarrier(ON(rank)));
	OK(aclrtSynchronizeStream(rank->stream));
}

static void *destroy_on_device_0(void *stream)
{
	OK(aclrtSetDevice(0));
	OK(aclrtDestroyStream(stream));
	return NULL;
}

/* The handle of rank 0's first stream is gone while its broadcast is still held up. */
TEST_RANKS(a_stream_that_is_being_destroyed_keeps_its_turn, .size = 2)
{
	char *gate = device_pattern(4, 0);
	char *first = device_pattern(BYTES, rank->id == 0 ? 1 : 0);
	char *second = device_pattern(BYTES, rank->id == 0 ? 2 : 0);
	pthread_t destroyer;
	aclrtStream dying;
	int32_t id;

	if (rank->id == 0) {
		OK(aclrtCreateStream(&dying));
		OK(HcclRecv(gate, 1, I32, 1, rank->comm, dying));
		OK(HcclBroadcast(first, BYTES / 4, I32, 0, rank->comm, dying));
		OK(pthread_create(&destroyer, NULL, destroy_on_device_0, dying));
		while (aclrtStreamGetId(dying, &id) == ACL_SUCCESS)
			sched_yield();
		OK(HcclBroadcast(second, BYTES / 4, I32, 0, ON(rank)));
		meet(rank);
		OK(pthread_join(destroyer, NULL));
	} else {
		meet(rank);
		OK(HcclSend(gate, 1, I32, 0, ON(rank)));
		OK(HcclBroadcast(first, BYTES / 4, I32, 0, ON(rank)));
		OK(HcclBroadcast(second, BYTES / 4, I32, 0, ON(rank)));
	}
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(first, BYTES, 1));
	MUST(holds_pattern(second, BYTES, 2));
}

TEST_RANKS(a_dead_rank_fails_the_collective, .size = 3, .one_is_killed = true)
{
	char *buffer = device_pattern(BYTES, 1);

	if (rank->id < 2)
		OK(HcclAllReduce(buffer, buffer, BYTES / 4, I32, SUM, ON(rank)));
	meet(rank);
	if (rank->id == 2)
		raise(SIGKILL);
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("HcclAllReduce", "rank 2", "has left");
	MUST(holds_pattern(buffer, BYTES, 1));
}

TEST_HARNESS_MAIN
