// SPDX-License-Identifier: GPL-2.0-only
/* The promises of point-to-point calls, where the wire makes them hard to keep. */
#include <signal.h>

#include <harness.h>

#include "calls.h"
#include "lan.h"

/* A message of this length goes in pieces. */
#define LONG_BYTES 300001
/* This is more than is sent ahead of a receive. */
#define BEYOND_CREDIT (2 * MIB + 3)

static const size_t sizes[] = { 1, LONG_BYTES };

/* Queues this rank's end of a message from rank 0 to rank 1, and returns its buffer. */
static char *queue_message(struct rank *rank, size_t bytes, HcclDataType type, uint32_t seed)
{
	char *buffer = device_pattern(bytes, rank->id ? 0 : seed);

	OK(rank->id ? HcclRecv(buffer, bytes, type, 0, ON(rank)) :
		      HcclSend(buffer, bytes, type, 1, ON(rank)));
	return buffer;
}

TEST_RANKS(each_end_waits_for_the_other, .hosts = "01")
{
	for (uint32_t turn = 0; turn < 4; turn++) {
		const size_t bytes = turn < 2 ? 1 : BEYOND_CREDIT;
		const bool early = rank->id == turn % 2;
		char *buffer = early ? queue_message(rank, bytes, U8, 9) : NULL;

		cross_the_wire(rank);
		MUST_EQ(early, is_busy(rank->stream));
		meet(rank);
		if (!early)
			buffer = queue_message(rank, bytes, U8, 9);
		OK(aclrtSynchronizeStream(rank->stream));
		MUST(holds_pattern(buffer, bytes, 9));
	}
}

/* A receive that is queued, but that its stream has not reached, must not release the send. */
TEST_RANKS(a_send_waits_until_the_receive_has_its_turn, .hosts = "01")
{
	char *gate = device_pattern(1, 0), *buffer;
	aclrtStream other;

	if (rank->id == 1)
		OK(HcclSend(gate, 1, U8, 0, ON(rank)));
	buffer = queue_message(rank, 1, U8, 9);
	cross_the_wire(rank);
	MUST(is_busy(rank->stream));
	meet(rank);
	OK(aclrtCreateStream(&other));
	if (rank->id == 0)
		OK(HcclRecv(gate, 1, U8, 1, rank->comm, other));
	OK(aclrtSynchronizeStream(other));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(buffer, 1, 9));
}

/* Rank 0's first items, one of them long, find no partner until its last ones have finished. */
TEST_RANKS(items_without_a_partner_block_no_others, .hosts = "0110")
{
	const size_t bytes[] = { 0, MIB, LONG_BYTES, 100 };
	HcclSendRecvItem items[6];
	uint32_t count = 0;

	for (uint32_t other = 1; other < rank->size; other++) {
		uint32_t peer = rank->id ? 0 : other;

		if (rank->id && rank->id != other)
			continue;
		items[count++] =
			send_item(device_pattern(bytes[other], rank->id + 1), bytes[other], peer);
		items[count++] = receive_item(device_pattern(bytes[other], 0), bytes[other], peer);
	}
	if (rank->id == 1)
		meet(rank);
	OK(HcclBatchSendRecv(items, count, ON(rank)));
	if (rank->id == 0)
		MUST(is_busy(rank->stream));
	else
		OK(aclrtSynchronizeStream(rank->stream));
	if (rank->id != 1)
		meet(rank);
	OK(aclrtSynchronizeStream(rank->stream));
	for (uint32_t i = 1; i < count; i += 2)
		MUST(holds_pattern(items[i].buf, items[i].count, items[i].remoteRank + 1));
}

/* More short messages wait than a receiver would want to buffer. */
TEST_RANKS(a_long_batch_waits_for_its_receiver, .hosts = "01")
{
	enum {
		ITEMS = 2000,
		BYTES = 1001
	};
	static HcclSendRecvItem items[ITEMS];
	char *buffer = device_pattern((size_t)ITEMS * BYTES, rank->id ? 0 : 3);

	for (size_t i = 0; i < ITEMS; i++)
		items[i] = rank->id ? receive_item(buffer + i * BYTES, BYTES, 0) :
				      send_item(buffer + i * BYTES, BYTES, 1);
	if (rank->id == 1)
		cross_the_wire(rank);
	OK(HcclBatchSendRecv(items, ITEMS, ON(rank)));
	if (rank->id == 0)
		cross_the_wire(rank);
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(buffer, (size_t)ITEMS * BYTES, 3));
}

/* The first send has used up the credit, and the second must go on without any. */
TEST_RANKS(a_send_without_credit_meets_its_receive, .hosts = "01")
{
	char *first = rank->id ? NULL : queue_message(rank, BEYOND_CREDIT, U8, 1), *second;
	struct rank other = *rank;

	OK(aclrtCreateStream(&other.stream));
	cross_the_wire(rank);
	second = rank->id ? NULL : queue_message(&other, 100, U8, 2);
	cross_the_wire(rank);
	if (rank->id) {
		first = queue_message(rank, BEYOND_CREDIT, U8, 0);
		submit(rank->stream);
		second = queue_message(&other, 100, U8, 0);
	}
	OK(aclrtSynchronizeStream(other.stream));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(first, BEYOND_CREDIT, 1) && holds_pattern(second, 100, 2));
}

/* A send that another follows need not wait for its data to arrive, but still for its receive. */
TEST_RANKS(a_train_of_sends_waits_for_each_receive, .hosts = "01")
{
	const size_t bytes[] = { LONG_BYTES, 1, BEYOND_CREDIT, LONG_BYTES, LONG_BYTES };
	char *buffers[COUNT_OF(bytes)];
	aclrtEvent sent[COUNT_OF(bytes)];

	for (size_t i = 0; rank->id == 0 && i < COUNT_OF(bytes); i++) {
		buffers[i] = queue_message(rank, bytes[i], U8, i + 1);
		OK(aclrtCreateEventWithFlag(&sent[i], ACL_EVENT_SYNC));
		OK(aclrtRecordEvent(sent[i], rank->stream));
	}
	for (size_t i = 0; i < COUNT_OF(bytes); i++) {
		aclrtEventRecordedStatus status;

		cross_the_wire(rank);
		if (rank->id == 0) {
			OK(aclrtQueryEventStatus(sent[i], &status));
			MUST_EQ(ACL_EVENT_RECORDED_STATUS_NOT_READY, status);
		}
		meet(rank);
		if (rank->id == 0) {
			OK(aclrtSynchronizeEvent(sent[i]));
			continue;
		}
		buffers[i] = queue_message(rank, bytes[i], U8, 0);
		OK(aclrtSynchronizeStream(rank->stream));
	}
	OK(aclrtSynchronizeStream(rank->stream));
	for (size_t i = 0; i < COUNT_OF(bytes); i++)
		MUST(holds_pattern(buffers[i], bytes[i], i + 1));
}

static void must_mismatch(struct rank *rank, size_t sent, size_t received, HcclDataType type)
{
	const size_t bytes = rank->id ? received : sent;
	char *buffer = queue_message(rank, bytes, rank->id ? type : U8, 9);
	char sent_text[64], received_text[64];

	snprintf(sent_text, sizeof(sent_text), " %zu bytes of uint8", sent);
	snprintf(received_text, sizeof(received_text), " %zu bytes of %s", received,
		 type == U8 ? "uint8" : "int8");
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("EI0005", "rank 0", "rank 1", sent_text, received_text);
	MUST(holds_pattern(buffer, bytes, rank->id ? 0 : 9));
	transfer(rank, 0, 1, sent);
}

TEST_RANKS(a_mismatch_fails_both_ends_and_writes_nothing, .hosts = "01")
{
	must_mismatch(rank, 64, 63, U8);
	must_mismatch(rank, 64, LONG_BYTES, U8);
	must_mismatch(rank, LONG_BYTES, 64, U8);
	must_mismatch(rank, LONG_BYTES, LONG_BYTES + 1, U8);
	must_mismatch(rank, 64, BEYOND_CREDIT, U8);
	must_mismatch(rank, BEYOND_CREDIT, 64, U8);
	must_mismatch(rank, 64, 64, HCCL_DATA_TYPE_INT8);
	must_mismatch(rank, LONG_BYTES, LONG_BYTES, HCCL_DATA_TYPE_INT8);
}

TEST_RANKS(a_mismatch_spares_the_other_items, .hosts = "01")
{
	HcclSendRecvItem items[3];

	for (uint32_t i = 0; i < 3; i++)
		items[i] = rank->id ? receive_item(device_pattern(100, 0), 100 - (i == 1), 0) :
				      send_item(device_pattern(100, i + 1), 100, 1);
	OK(HcclBatchSendRecv(items, 3, ON(rank)));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("item 1", "EI0005");
	for (uint32_t i = 0; i < 3; i++)
		MUST(holds_pattern(items[i].buf, 100, rank->id && i == 1 ? 0 : i + 1));
}

/* The other rank makes its call only now, and must not get, or give away, the next message. */
static void must_have_kept_its_place(struct rank *rank, char *withdrawn, size_t bytes,
				     const char *cause)
{
	char *buffer = withdrawn;

	cross_the_wire(rank);
	if (!withdrawn) {
		buffer = queue_message(rank, bytes, U8, 9);
		MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
		SAID(cause);
	}
	meet(rank);
	transfer(rank, 0, 1, bytes);
	MUST(holds_pattern(buffer, bytes, rank->id ? 0 : 9));
}

TEST_RANKS(an_aborted_message_keeps_its_place, .hosts = "01")
{
	for (uint32_t turn = 0; turn < 2 * COUNT_OF(sizes); turn++) {
		const size_t bytes = sizes[turn / 2];
		char *buffer = rank->id == turn % 2 ? queue_message(rank, bytes, U8, 9) : NULL;

		cross_the_wire(rank);
		if (buffer) {
			OK(aclrtStreamAbort(rank->stream));
			aclrtSynchronizeStream(rank->stream);
		}
		must_have_kept_its_place(rank, buffer, bytes, "aborted");
	}
}

/* The data has come long ago. Only its sender, which is stopped, knows whether the send still stands. */
static void receive_from_a_stopped_rank(struct rank *rank)
{
	char *buffer = rank->id ? NULL : queue_message(rank, 100, U8, 9);
	pid_t self = getpid();

	submit(rank->stream);
	cross_the_wire(rank);
	meet(rank);
	if (rank->id == 1) {
		sleep(1);
		buffer = queue_message(rank, 100, U8, 9);
		MUST(aclrtSynchronizeStreamWithTimeout(rank->stream, 200) != ACL_SUCCESS);
		MUST(holds_pattern(buffer, 100, 0));
	} else if (fork() == 0) {
		kill(self, SIGSTOP);
		sleep(4);
		_exit(kill(self, SIGCONT));
	}
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(buffer, 100, 9));
}

SLOW_TEST(old_data_waits_for_a_word_from_its_sender)
{
	EXPECT_TRUE(RUN(receive_from_a_stopped_rank, .hosts = "01"));
}

static void time_out(struct rank *rank)
{
	const uint32_t *early = rank->argument;
	char *buffer = NULL;

	if (rank->id == *early)
		OK(setenv("HCCL_EXEC_TIMEOUT", "3", 1));
	OK(join_by_root_info(rank));
	if (rank->id == *early) {
		buffer = queue_message(rank, 100, U8, 9);
		MUST_EQ(ACL_ERROR_RT_TASK_TIMEOUT, aclrtSynchronizeStream(rank->stream));
		SAID("EI0002", "HCCL_EXEC_TIMEOUT");
	}
	meet(rank);
	must_have_kept_its_place(rank, buffer, 100, "timed out");
}

SLOW_TEST(a_message_that_timed_out_keeps_its_place)
{
	for (uint32_t early = 0; early < 2; early++)
		EXPECT_TRUE(RUN(time_out, .hosts = "01", .no_comm = true, .argument = &early,
				.argument_bytes = sizeof(early)));
}

/* A message behind a failure is skipped, and its partner must learn that. */
TEST_RANKS(a_skipped_message_keeps_its_place, .hosts = "01")
{
	char *skipped = NULL;

	if (rank->id == 1)
		meet(rank);
	else
		OK(aclrtSetStreamFailureMode(rank->stream, ACL_STOP_ON_FAILURE));
	queue_message(rank, 10 + rank->id, U8, 9);
	if (rank->id == 0) {
		skipped = queue_message(rank, 100, U8, 9);
		meet(rank);
	}
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	OK(aclrtSetStreamFailureMode(rank->stream, ACL_CONTINUE_ON_FAILURE));
	must_have_kept_its_place(rank, skipped, 100, "the other side failed");
}

/* Memory that is allocated next may have the same address, and must be left alone. */
static void free_early(struct rank *rank)
{
	for (uint32_t turn = 0; turn < 2 * COUNT_OF(sizes); turn++) {
		const size_t bytes = sizes[turn / 2];
		const bool early = rank->id == turn % 2;
		char *buffer = NULL;

		if (early) {
			buffer = queue_message(rank, bytes, U8, 9);
			submit(rank->stream);
			OK(aclrtFree(buffer));
			buffer = device_pattern(bytes, 4);
		}
		cross_the_wire(rank);
		if (!early)
			buffer = queue_message(rank, bytes, U8, 9);
		OK(aclrtSynchronizeStream(rank->stream));
		MUST(holds_pattern(buffer, bytes, early ? 4 : 9));
	}
}

TEST(a_message_holds_a_buffer_that_is_freed)
{
	ASSERT_EQ(0, setenv("FERRY_STRICT", "0", 1));
	EXPECT_TRUE(RUN(free_early, .hosts = "01"));
}

/* One end leaves once it has sent the first data of a huge message, or acknowledged some. */
static void destroy_early(struct rank *rank)
{
	const size_t bytes = 128 * MIB, first_bytes = 8192;
	const uint32_t *leaver = rank->argument;
	uint64_t before;
	void *buffer;

	OK(aclrtMalloc(&buffer, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
	if (rank->id == 0)
		OK(aclrtMemset(buffer, bytes, 1, bytes));
	cross_the_wire(rank);
	before = bytes_sent_on_lan();
	OK(rank->id ? HcclRecv(buffer, bytes, U8, 0, ON(rank)) :
		      HcclSend(buffer, bytes, U8, 1, ON(rank)));
	submit(rank->stream);
	if (rank->id == *leaver) {
		while (bytes_sent_on_lan() < before + first_bytes)
			usleep(1000);
		OK(HcclCommDestroy(rank->comm));
		rank->comm = NULL;
	}
	MUST(aclrtSynchronizeStream(rank->stream) != ACL_SUCCESS);
	if (rank->id != *leaver)
		SAID("has left");
	meet(rank);
}

TEST(a_communicator_is_destroyed_under_a_message)
{
	ASSERT_EQ(0, setenv("FERRY_STRICT", "0", 1));
	for (uint32_t leaver = 0; leaver < 2; leaver++)
		EXPECT_TRUE(RUN(destroy_early, .hosts = "01", .argument = &leaver,
				.argument_bytes = sizeof(leaver)));
}

/* Its last message may still be unanswered when the process ends. */
TEST_RANKS(a_rank_may_leave_as_soon_as_its_work_is_done, .hosts = "011")
{
	transfer(rank, 1, 0, LONG_BYTES);
	transfer(rank, 0, 2, LONG_BYTES);
	if (rank->id)
		return;
	meet(rank);
	MUST_EQ(HCCL_SUCCESS, async_error(rank));
	OK(HcclSend(device_pattern(8, 0), 8, U8, 1, ON(rank)));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("rank 1", "has left");
}

TEST_HARNESS_MAIN
