// SPDX-License-Identifier: GPL-2.0-only
/* Point-to-point calls in wrong programs: refusals, mismatches, timeouts and dead peers. */
#include <signal.h>

#include <harness.h>

#include "ranks.h"

#define U8 HCCL_DATA_TYPE_UINT8

static HcclResult batch(struct rank *rank, HcclSendRecvItem *items, uint32_t count)
{
	return HcclBatchSendRecv(items, count, rank->comm, rank->stream);
}

static void join_with_short_timeout(struct rank *rank)
{
	OK(setenv("HCCL_EXEC_TIMEOUT", "1", 1));
	OK(HcclCommInitRootInfo(rank->size, rank->root_info, rank->id, &rank->comm));
}

TEST_RANKS(a_bad_item_refuses_the_whole_call, .size = 2)
{
	char *buffer = device_pattern(100, 1), *freed = device_pattern(100, 0), host[8];
	uint32_t peer = 1 - rank->id;
	const struct {
		HcclSendRecvItem item;
		HcclResult result;
		const char *cause;
	} cases[] = {
		{ { HCCL_SEND, NULL, 1, U8, peer }, HCCL_E_PTR, "NULL" },
		{ { HCCL_SEND, buffer, 0x800000000, U8, peer }, HCCL_E_PARA, "34359738368" },
		{ { HCCL_SEND, buffer, 1, 13, peer }, HCCL_E_NOT_SUPPORT, "data type 13" },
		{ { HCCL_RECV, buffer, 1, HCCL_DATA_TYPE_RESERVED, peer },
		  HCCL_E_NOT_SUPPORT,
		  "data type 255" },
		{ { HCCL_SEND, buffer, 1, U8, 2 }, HCCL_E_PARA, "rank 2" },
		{ { HCCL_SEND_RECV_RESERVED, buffer, 1, U8, peer }, HCCL_E_PARA, "sendRecvType" },
		{ { HCCL_SEND, buffer, 101, U8, peer }, HCCL_E_PARA, "101" },
		{ { HCCL_RECV, buffer + 1, 25, HCCL_DATA_TYPE_FP32, peer }, HCCL_E_PARA, "100" },
		{ { HCCL_SEND, host, 1, U8, peer }, HCCL_E_PARA, "device memory" },
		{ { HCCL_RECV, freed, 1, U8, peer }, HCCL_E_PARA, "device memory" },
		{ { HCCL_SEND, buffer, 1, U8, rank->id }, HCCL_E_PARA, "itself" },
		{ { HCCL_RECV, buffer, 1, U8, rank->id }, HCCL_E_PARA, "itself" },
	};

	OK(aclrtFree(freed));
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		HcclSendRecvItem items[] = { send_item(buffer, 100, peer), send_item(NULL, 0, peer),
					     cases[i].item };

		MUST_EQ(cases[i].result, batch(rank, items, 3));
		SAID("HcclBatchSendRecv", "item 2", cases[i].cause);
		MUST(!is_busy(rank->stream));
	}
	/* A good item that had been queued would now pair wrongly. */
	check_ring(rank->comm, rank->stream);
}

TEST_RANKS(self_items_must_match, .size = 1)
{
	char *from = device_pattern(64, 1), *to = device_pattern(64, 0);
	HcclSendRecvItem items[] = { receive_item(to, 32, 0), send_item(from, 64, 0) };

	MUST_EQ(HCCL_E_PARA, batch(rank, items, 2));
	SAID("item 0", "item 1", "32 bytes", "64 bytes");
	items[0] = (HcclSendRecvItem){ HCCL_RECV, to, 64, HCCL_DATA_TYPE_INT8, 0 };
	MUST_EQ(HCCL_E_PARA, batch(rank, items, 2));
	SAID("of int8", "of uint8");
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(to, 64, 0));
}

TEST_RANKS(bad_arguments, .size = 2)
{
	char *buffer = device_pattern(8, 0);
	HcclSendRecvItem item = send_item(buffer, 8, 1 - rank->id);
	HcclResult (*const calls[])(void *, uint64_t, HcclDataType, uint32_t, HcclComm,
				    aclrtStream) = { HcclSend, HcclRecv };
	uint32_t peer = 1 - rank->id;
	aclrtStream stale, foreign;

	OK(aclrtCreateStream(&stale));
	OK(aclrtDestroyStream(stale));
	OK(aclrtSetDevice(5));
	OK(aclrtCreateStream(&foreign));
	OK(aclrtSetDevice((int32_t)rank->id));

	MUST_EQ(HCCL_E_PTR, batch(rank, NULL, 1));
	MUST_EQ(HCCL_E_PTR, batch(rank, NULL, 0));
	MUST_EQ(HCCL_E_PTR, HcclBatchSendRecv(&item, 1, NULL, rank->stream));
	MUST_EQ(HCCL_E_PTR, HcclBatchSendRecv(&item, 1, rank->comm, NULL));
	MUST_EQ(HCCL_E_PARA, HcclBatchSendRecv(&item, 1, &item, rank->stream));
	MUST_EQ(HCCL_E_PARA, HcclBatchSendRecv(&item, 1, rank->comm, stale));
	MUST_EQ(HCCL_E_PARA, HcclBatchSendRecv(&item, 1, rank->comm, foreign));
	SAID("device 5");
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		MUST_EQ(HCCL_E_PTR, calls[i](NULL, 8, U8, peer, rank->comm, rank->stream));
		MUST_EQ(HCCL_E_PTR, calls[i](buffer, 8, U8, peer, NULL, rank->stream));
		MUST_EQ(HCCL_E_PTR, calls[i](buffer, 8, U8, peer, rank->comm, NULL));
		MUST_EQ(HCCL_E_PARA, calls[i](buffer, 9, U8, peer, rank->comm, rank->stream));
		MUST_EQ(HCCL_E_PARA, calls[i](buffer, 8, U8, 2, rank->comm, rank->stream));
		MUST_EQ(HCCL_E_NOT_SUPPORT,
			calls[i](buffer, 1, 18, peer, rank->comm, rank->stream));
		MUST_EQ(HCCL_E_NOT_SUPPORT,
			calls[i](buffer, 8, U8, rank->id, rank->comm, rank->stream));
	}
	check_ring(rank->comm, rank->stream);
}

static void mismatch(struct rank *rank, uint64_t count, HcclDataType type, const char *expected)
{
	char *buffer = device_pattern(64, rank->id == 0 ? 1 : 0);
	HcclSendRecvItem sent = { HCCL_SEND, buffer, 8, HCCL_DATA_TYPE_FP32, 1 };
	HcclSendRecvItem received = { HCCL_RECV, buffer, count, type, 0 };

	OK(batch(rank, rank->id == 0 ? &sent : &received, 1));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("EI0005", "rank 0", "rank 1", "32 bytes of fp32", expected);
	MUST(holds_pattern(buffer, 64, rank->id == 0 ? 1 : 0));
}

TEST_RANKS(ends_that_differ_both_fail, .size = 2)
{
	mismatch(rank, 4, HCCL_DATA_TYPE_FP32, "16 bytes of fp32");
	mismatch(rank, 16, HCCL_DATA_TYPE_FP32, "64 bytes of fp32");
	mismatch(rank, 8, HCCL_DATA_TYPE_INT32, "32 bytes of int32");
	mismatch(rank, 16, HCCL_DATA_TYPE_FP16, "32 bytes of fp16");
	check_ring(rank->comm, rank->stream);
}

/* Both ranks send one byte first. Buffering it would hide the deadlock that a card has. */
TEST_RANKS(a_plain_send_waits_for_its_receive, .size = 2, .no_comm = true)
{
	char *sent = device_pattern(1, 7), *received = device_pattern(1, 0);
	double start;
	aclError result;

	join_with_short_timeout(rank);
	meet(rank);
	start = seconds();
	OK(HcclSend(sent, 1, U8, 1 - rank->id, rank->comm, rank->stream));
	result = aclrtSynchronizeStream(rank->stream);
	MUST(seconds() - start >= 1);
	MUST_EQ(ACL_ERROR_RT_TASK_TIMEOUT, result);
	SAID("EI0002", "HcclSend", "HCCL_EXEC_TIMEOUT");

	/* The expired send keeps its place, so this cannot take a later message by mistake. */
	meet(rank);
	OK(HcclRecv(received, 1, U8, 1 - rank->id, rank->comm, rank->stream));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("timed out");
	MUST(holds_pattern(received, 1, 0));
	meet(rank);
}

/* Rank 2 never makes its call. */
TEST_RANKS(a_matched_item_finishes_beside_one_that_times_out, .size = 3, .no_comm = true)
{
	char *sent = device_pattern(64, rank->id + 1), *received = device_pattern(64, 0);
	HcclSendRecvItem items[] = { send_item(NULL, 0, 2), send_item(sent, 48, 2),
				     send_item(sent, 64, 1 - rank->id),
				     receive_item(received, 64, 1 - rank->id) };

	if (rank->id == 0)
		join_with_short_timeout(rank);
	else
		OK(HcclCommInitRootInfo(3, rank->root_info, rank->id, &rank->comm));
	if (rank->id == 1) {
		OK(batch(rank, items + 2, 2));
		/* The query also submits what FERRY_SCHEDULE holds. */
		MUST(is_busy(rank->stream));
	}
	meet(rank);
	if (rank->id == 0) {
		OK(batch(rank, items, 4));
		MUST_EQ(ACL_ERROR_RT_TASK_TIMEOUT, aclrtSynchronizeStream(rank->stream));
		SAID("EI0002", "HcclBatchSendRecv", "item 1", "rank 0", "rank 2", "48 bytes");
	}
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(rank->id == 2 || holds_pattern(received, 64, 2 - rank->id));
	meet(rank);
}

/* The execution timeout is half an hour, so only the death can end these waits. */
TEST_RANKS(a_dead_peer_fails_those_who_wait_on_it, .size = 3, .one_is_killed = true)
{
	char *buffer = device_pattern(64, 0);
	HcclSendRecvItem item = rank->id ? receive_item(buffer, 64, 2) : send_item(buffer, 64, 2);
	HcclResult asynchronous;

	OK(HcclGetCommAsyncError(rank->comm, &asynchronous));
	MUST_EQ(HCCL_SUCCESS, asynchronous);
	if (rank->id < 2)
		OK(batch(rank, &item, 1));
	meet(rank);
	if (rank->id == 2)
		raise(SIGKILL);

	/* A watchdog sees the failure without a synchronise, and does not take it away. */
	while (rank->id == 0 && asynchronous == HCCL_SUCCESS)
		OK(HcclGetCommAsyncError(rank->comm, &asynchronous));
	await_death(rank);
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("rank 2", "has left");
	OK(HcclGetCommAsyncError(rank->comm, &asynchronous));
	MUST_EQ(HCCL_E_REMOTE, asynchronous);

	OK(batch(rank, &item, 1));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
}

TEST_RANKS(a_peer_that_has_finished_is_no_error_until_it_is_needed, .size = 2)
{
	HcclResult asynchronous;

	if (rank->id == 1) {
		OK(HcclCommDestroy(rank->comm));
		rank->comm = NULL;
	}
	meet(rank);
	if (rank->id == 1)
		return;
	OK(HcclGetCommAsyncError(rank->comm, &asynchronous));
	MUST_EQ(HCCL_SUCCESS, asynchronous);
	OK(HcclRecv(device_pattern(8, 0), 8, U8, 1, rank->comm, rank->stream));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("HcclRecv", "rank 1", "has left");
}

TEST_RANKS(a_stopped_context_takes_no_work, .size = 2)
{
	char *buffer = device_pattern(8, 0);
	HcclSendRecvItem item = send_item(buffer, 8, 1 - rank->id);
	aclrtStream stopping;

	OK(aclrtCreateStream(&stopping));
	OK(aclrtSetStreamFailureMode(stopping, ACL_STOP_ON_FAILURE));
	OK(HcclBroadcast(buffer, 7 + rank->id, U8, 0, rank->comm, stopping));
	while (is_busy(stopping))
		;
	MUST_EQ(HCCL_E_RUNTIME, batch(rank, &item, 1));
	SAID("HcclBatchSendRecv", "has stopped its context", "EI0005");
	MUST_EQ(HCCL_E_RUNTIME, HcclBarrier(rank->comm, rank->stream));
	MUST_EQ(HCCL_E_RUNTIME, HcclRecv(buffer, 8, U8, 1 - rank->id, rank->comm, stopping));
	OK(aclrtDestroyStream(stopping));
	check_ring(rank->comm, rank->stream);
}

TEST_RANKS(a_failure_that_ends_a_group_stops_the_context, .size = 2)
{
	char *buffer = device_pattern(8, 0);

	OK(aclrtSetStreamFailureMode(rank->stream, ACL_STOP_ON_FAILURE));
	OK(HcclGroupStart());
	OK(HcclBroadcast(buffer, 7 + rank->id, U8, 0, rank->comm, rank->stream));
	MUST_EQ(HCCL_E_RUNTIME, HcclGroupEnd());
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtMemsetAsync(buffer, 8, 0, 8, NULL));
	SAID("has stopped its context", "EI0005");
	OK(aclrtSetStreamFailureMode(rank->stream, ACL_CONTINUE_ON_FAILURE));
	check_ring(rank->comm, rank->stream);
}

/* These run as they are on Ferry, with a warning, and so only FERRY_STRICT shows in a result. */
static void doubtful_calls(struct rank *rank)
{
	bool strict = getenv("FERRY_STRICT");
	char *buffer = device_pattern(64, rank->id == 0 ? 1 : 0);
	HcclSendRecvItem item = receive_item(buffer, 64, 0);
	HcclSendRecvItem overlapping[] = { send_item(buffer, 8, rank->id),
					   receive_item(buffer + 20, 8, rank->id),
					   send_item(buffer, 8, rank->id),
					   receive_item(buffer + 16, 8, rank->id) };

	OK(rank->id == 0 ? HcclSend(buffer, 64, U8, 1, rank->comm, rank->stream) :
			   batch(rank, &item, 1));
	MUST_EQ(strict ? ACL_ERROR_RT_INTERNAL_ERROR : ACL_SUCCESS,
		aclrtSynchronizeStream(rank->stream));
	if (strict)
		SAID("batch item", "plain send or receive");
	MUST(holds_pattern(buffer, 64, 1));

	MUST_EQ(strict ? HCCL_E_PARA : HCCL_SUCCESS, batch(rank, overlapping, 4));
	if (strict)
		SAID("items 1 and 3", "overlapping");
	OK(aclrtSynchronizeStream(rank->stream));
}

TEST(warnings_are_errors_when_strict)
{
	ASSERT_EQ(0, unsetenv("FERRY_STRICT"));
	EXPECT_TRUE(RUN(doubtful_calls, .size = 2));
	ASSERT_EQ(0, setenv("FERRY_STRICT", "1", 1));
	EXPECT_TRUE(RUN(doubtful_calls, .size = 2));
}

TEST_HARNESS_MAIN
