// SPDX-License-Identifier: GPL-2.0-only
/* HcclGroupStart and HcclGroupEnd. */
#include <pthread.h>

#include <harness.h>

#include "capture.h"
#include "ranks.h"

#define U8 HCCL_DATA_TYPE_UINT8

/* Outside a group, both ranks would wait in their sends. */
TEST_RANKS(sends_and_receives_become_one_batch, .size = 2)
{
	char *sent = device_pattern(100, rank->id + 1), *received = device_pattern(100, 0);
	char *own = device_pattern(100, 0);

	OK(HcclGroupStart());
	OK(HcclGroupStart());
	OK(HcclSend(sent, 100, U8, 1 - rank->id, rank->comm, rank->stream));
	OK(HcclSend(sent, 100, U8, rank->id, rank->comm, rank->stream));
	OK(HcclGroupEnd());
	MUST_EQ(HCCL_E_PARA, HcclRecv(received, 101, U8, 1 - rank->id, rank->comm, rank->stream));
	OK(HcclRecv(received, 100, U8, 1 - rank->id, rank->comm, rank->stream));
	OK(HcclRecv(own, 100, U8, rank->id, rank->comm, rank->stream));
	OK(aclrtSynchronizeStream(rank->stream));
	meet(rank);
	MUST(holds_pattern(received, 100, 0));
	OK(HcclGroupEnd());
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(received, 100, 2 - rank->id));
	MUST(holds_pattern(own, 100, rank->id + 1));
}

TEST_RANKS(one_thread_can_be_every_rank, .size = 1, .no_comm = true)
{
	char *sent[3], *received[3];
	aclrtStream streams[3];
	HcclComm comms[3];
	uint32_t id;

	OK(HcclGroupStart());
	for (uint32_t i = 0; i < 3; i++) {
		OK(aclrtSetDevice((int32_t)i));
		OK(aclrtCreateStream(&streams[i]));
		sent[i] = device_pattern(64, i + 1);
		received[i] = device_pattern(64, 0);
		OK(HcclCommInitRootInfo(3, rank->root_info, i, &comms[i]));
	}
	MUST_EQ(HCCL_E_UNAVAIL, HcclGetRankId(comms[0], &id));
	OK(HcclGroupEnd());

	OK(HcclGroupStart());
	for (uint32_t i = 0; i < 3; i++)
		OK(HcclSend(sent[i], 64, U8, (i + 1) % 3, comms[i], streams[i]));
	for (uint32_t i = 0; i < 3; i++)
		OK(HcclRecv(received[i], 64, U8, (i + 2) % 3, comms[i], streams[i]));
	OK(HcclGroupEnd());

	/* The end of a group of collectives synchronises their streams. */
	OK(HcclGroupStart());
	for (uint32_t i = 0; i < 3; i++)
		OK(HcclBroadcast(sent[i], 64, U8, 1, comms[i], streams[i]));
	OK(HcclGroupEnd());

	OK(HcclGroupStart());
	for (uint32_t i = 0; i < 3; i++) {
		MUST(holds_pattern(received[i], 64, (i + 2) % 3 + 1));
		MUST(holds_pattern(sent[i], 64, 2));
		OK(HcclCommDestroy(comms[i]));
		OK(HcclGetRankId(comms[i], &id));
	}
	OK(HcclGroupEnd());
	MUST_EQ(HCCL_E_PARA, HcclGetRankId(comms[2], &id));
	OK(aclrtSetDevice(0));
}

TEST_RANKS(collectives_run_largest_first, .size = 2)
{
	char *buffers[] = { device_pattern(10, rank->id + 1), device_pattern(20, rank->id + 1) };

	OK(HcclGroupStart());
	for (uint32_t turn = 0; turn < 2; turn++) {
		uint32_t i = turn ^ rank->id;

		OK(HcclBroadcast(buffers[i], 10 + 10 * i, U8, i, rank->comm, rank->stream));
	}
	OK(HcclGroupEnd());
	MUST(holds_pattern(buffers[0], 10, 1));
	MUST(holds_pattern(buffers[1], 20, 2));
}

TEST_RANKS(the_end_returns_what_failed, .size = 2)
{
	char *buffer = device_pattern(8, 0);

	OK(HcclGroupStart());
	OK(HcclSend(buffer, 8, U8, rank->id, rank->comm, rank->stream));
	MUST_EQ(HCCL_E_PARA, HcclGroupEnd());
	SAID("HcclGroupEnd", "itself");

	OK(HcclGroupStart());
	OK(HcclBroadcast(buffer, 7 + rank->id, U8, 0, rank->comm, rank->stream));
	MUST_EQ(HCCL_E_RUNTIME, HcclGroupEnd());
	SAID("EI0005", "count 7", "count 8");
	check_ring(rank->comm, rank->stream);
}

static void *end_elsewhere(void *unused)
{
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclGroupEnd());
	return NULL;
}

TEST_RANKS(misuse, .size = 1)
{
	char *from = device_pattern(8, 1), *to = device_pattern(8, 0);
	HcclSendRecvItem items[] = { send_item(from, 8, 0), receive_item(to, 8, 0) };
	pthread_t thread;

	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclGroupEnd());
	OK(HcclGroupStart());
	OK(HcclGroupEnd());

	OK(HcclGroupStart());
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclBatchSendRecv(items, 2, rank->comm, rank->stream));
	OK(HcclSend(from, 8, U8, 0, rank->comm, rank->stream));
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclBarrier(rank->comm, rank->stream));
	SAID("sends and receives", "collectives");
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclCommDestroy(rank->comm));
	OK(pthread_create(&thread, NULL, end_elsewhere, NULL));
	OK(pthread_join(thread, NULL));
	OK(HcclRecv(to, 8, U8, 0, rank->comm, rank->stream));
	OK(HcclGroupEnd());
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(to, 8, 1));
}

struct own_message {
	struct rank *rank;
	char *sent, *received;
};

static void *leave_group_open(void *argument)
{
	const struct own_message *message = argument;
	const struct rank *rank = message->rank;

	OK(aclrtSetDevice(0));
	OK(HcclGroupStart());
	OK(HcclSend(message->sent, 100, U8, 0, rank->comm, rank->stream));
	OK(HcclRecv(message->received, 100, U8, 0, rank->comm, rank->stream));
	return NULL;
}

TEST_RANKS(a_thread_that_ends_in_a_group_makes_none_of_its_calls, .size = 1)
{
	struct own_message message = { rank, device_pattern(100, 1), device_pattern(100, 0) };
	struct capture capture;
	pthread_t thread;

	capture_begin(&capture);
	OK(pthread_create(&thread, NULL, leave_group_open, &message) ?: pthread_join(thread, NULL));
	MUST(strstr(capture_end(&capture), "without HcclGroupEnd, so 2 calls were never made"));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(message.received, 100, 0));

	leave_group_open(&message);
	OK(HcclGroupEnd());
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(message.received, 100, 1));
}

TEST_HARNESS_MAIN
