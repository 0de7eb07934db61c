// SPDX-License-Identifier: GPL-2.0-only
/* Short messages meet in mailboxes, and keep every promise that long ones make. */
#include <signal.h>

#include "mailboxes.h"

#define BYTES 64
#define LONGEST 16384

/* Two ranks whose exchange of BYTES goes through their mailbox. */
struct pair {
	char *out, *in;
	uint32_t peer;
	HcclSendRecvItem items[2];
};

static HcclResult exchange(struct rank *rank, struct pair *pair)
{
	return HcclBatchSendRecv(pair->items, 2, ON(rank));
}

static struct pair cold_pair(struct rank *rank, size_t capacity)
{
	struct pair pair = { .out = device_pattern(capacity, rank->id + 1),
			     .in = device_pattern(capacity, 0),
			     .peer = !rank->id };

	pair.items[0] = send_item(pair.out, BYTES, pair.peer);
	pair.items[1] = receive_item(pair.in, BYTES, pair.peer);
	return pair;
}

static struct pair warm_pair(struct rank *rank, size_t capacity)
{
	struct pair pair = cold_pair(rank, capacity);

	MUST_MEET(rank, exchange(rank, &pair));
	fill(pair.in, capacity, 0);
	return pair;
}

static void all_sizes(struct rank *rank)
{
	static const size_t sizes[] = { 1, 8, 33, 4097, LONGEST, 2 * LONGEST };
	struct pair pair = warm_pair(rank, 2 * LONGEST + 16);

	pair.items[1].buf = pair.in + 3;
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		pair.items[0].count = pair.items[1].count = sizes[i];
		fill(pair.out, sizes[i], 10 * i + rank->id + 1);
		MUST_EQ(sizes[i] > LONGEST, IOCTLS_OF(rank, exchange(rank, &pair)) > 0);
		MUST(holds_pattern(pair.in, 3, 0));
		MUST(holds_pattern(pair.in + 3, sizes[i], 10 * i + pair.peer + 1));
		MUST(holds_pattern(pair.in + 3 + sizes[i], 13, 0));
	}
}

TEST(short_ones_take_no_ioctl)
{
	make_meetings_certain();
	ASSERT_TRUE(RUN_TOGETHER(all_sizes, .size = 2));
	ASSERT_TRUE(RUN_TOGETHER(all_sizes, .size = 2, .threads = true));
}

static HcclResult pass(struct rank *rank, const struct pair *pair, aclrtStream stream)
{
	return rank->id == 0 ? HcclSend(pair->out, BYTES, U8, 1, rank->comm, stream) :
			       HcclRecv(pair->in, BYTES, U8, 0, rank->comm, stream);
}

MEETING_TEST(plain_and_native_calls_meet_too, .size = 2)
{
	struct pair pair = warm_pair(rank, BYTES);
	struct ferry_message message = { rank->id ? FERRY_SEND : FERRY_RECEIVE, pair.peer,
					 rank->id ? pair.out : pair.in, BYTES };
	ferry_group_t group;

	MUST_MEET(rank, pass(rank, &pair, rank->stream));
	OK(ferry_group_open("short", 2, rank->id, -1, &group));
	MUST_MEET(rank, ferry_group_exchange(group, &message, 1, rank->stream));
	MUST(holds_pattern(pair.in, BYTES, pair.peer + 1));
	OK(ferry_group_close(group));
}

MEETING_TEST(a_batch_has_several_messages_for_several_peers, .size = 4)
{
	char *out = device_pattern(BYTES, rank->id + 1), *in = device_pattern(4 * BYTES, 0);
	HcclSendRecvItem items[12];
	uint32_t count = 0;

	for (uint32_t peer = 0; peer < 4; peer++) {
		if (peer == rank->id)
			continue;
		items[count++] = receive_item(in + peer * BYTES, 5, peer);
		items[count++] = send_item(out, 5, peer);
		items[count++] = send_item(out + 5, BYTES - 5, peer);
		items[count++] = receive_item(in + peer * BYTES + 5, BYTES - 5, peer);
	}
	MUST_MEET(rank, HcclBatchSendRecv(items, count, ON(rank)));
	fill(in, 4 * BYTES, 0);
	MUST_EQ(0, IOCTLS_OF(rank, HcclBatchSendRecv(items, count, ON(rank))));
	for (uint32_t peer = 0; peer < 4; peer++)
		MUST(holds_pattern(in + peer * BYTES, BYTES, peer == rank->id ? 0 : peer + 1));
}

static void late_receive(struct rank *rank)
{
	struct pair pair = cold_pair(rank, BYTES);

	for (int i = 0; i < WARM_UP; i++) {
		if (rank->id == 0) {
			OK(pass(rank, &pair, rank->stream));
			MUST(is_held(rank->stream));
		}
		meet(rank);
		if (rank->id == 1)
			OK(pass(rank, &pair, rank->stream));
		OK(aclrtSynchronizeStream(rank->stream));
		meet(rank);
	}
	MUST(rank->id == 0 || holds_pattern(pair.in, BYTES, 1));
}

/* The driver lists it then, so stall reports and timeouts see it as any other. */
TEST(a_send_that_is_not_met_returns_and_waits_in_the_driver)
{
	make_meetings_certain();
	setenv("FERRY_MAILBOX", "100", 1);
	ASSERT_TRUE(RUN(late_receive, .size = 2));
}

static void mismatch(struct rank *rank, uint64_t count, HcclDataType type, const char *expected)
{
	struct pair pair = warm_pair(rank, BYTES);
	HcclSendRecvItem sent = { HCCL_SEND, pair.out, 8, HCCL_DATA_TYPE_FP32, 1 };
	HcclSendRecvItem received = { HCCL_RECV, pair.in, count, type, 0 };

	OK(HcclBatchSendRecv(rank->id == 0 ? &sent : &received, 1, ON(rank)));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("EI0005", "rank 0", "rank 1", "32 bytes of fp32", expected);
	MUST(holds_pattern(pair.in, BYTES, 0));
}

MEETING_TEST(ends_that_differ_both_fail, .size = 2)
{
	mismatch(rank, 4, HCCL_DATA_TYPE_FP32, "16 bytes of fp32");
	mismatch(rank, 16, HCCL_DATA_TYPE_FP32, "64 bytes of fp32");
	mismatch(rank, 8, HCCL_DATA_TYPE_INT32, "32 bytes of int32");
}

MEETING_TEST(lengths_in_another_order_differ, .size = 2)
{
	struct pair pair = warm_pair(rank, BYTES);
	HcclSendRecvItem sent[] = { send_item(pair.out, 8, 1), send_item(pair.out, 24, 1) };
	HcclSendRecvItem received[] = { receive_item(pair.in, 24, 0),
					receive_item(pair.in + 24, 8, 0) };

	OK(HcclBatchSendRecv(rank->id == 0 ? sent : received, 2, ON(rank)));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("EI0005", " 8 bytes", " 24 bytes");
	MUST(holds_pattern(pair.in, BYTES, 0));
}

static void item_and_plain_send(struct rank *rank)
{
	struct pair pair = warm_pair(rank, BYTES);

	OK(rank->id == 0 ? pass(rank, &pair, rank->stream) :
			   HcclBatchSendRecv(&pair.items[1], 1, ON(rank)));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("batch item", "plain send or receive");
}

TEST(an_item_that_meets_a_plain_send_is_still_noticed)
{
	make_meetings_certain();
	setenv("FERRY_STRICT", "1", 1);
	ASSERT_TRUE(RUN(item_and_plain_send, .size = 2));
}

MEETING_TEST(a_message_does_not_overtake_one_in_the_driver, .size = 2)
{
	struct pair pair = warm_pair(rank, 2 * BYTES);
	char *first = device_pattern(BYTES, 9);
	aclrtStream other;

	OK(aclrtCreateStream(&other));
	/* The buffer is new and so has no alias, which sends this to the driver. */
	if (rank->id == 0)
		OK(HcclSend(first, BYTES, U8, 1, rank->comm, other));
	meet(rank);
	OK(pass(rank, &pair, rank->stream));
	if (rank->id == 1)
		OK(HcclRecv(pair.in + BYTES, BYTES, U8, 0, ON(rank)));
	OK(aclrtSynchronizeDevice());
	MUST(rank->id == 0 || holds_pattern(pair.in, BYTES, 9));
	MUST(rank->id == 0 || holds_pattern(pair.in + BYTES, BYTES, 1));
}

MEETING_TEST(a_message_follows_the_streams_earlier_work, .size = 2)
{
	struct pair pair = warm_pair(rank, BYTES);
	sem_t gate;

	hold_stream(rank->stream, &gate);
	OK(aclrtMemcpyAsync(pair.out, BYTES, device_pattern(BYTES, 7), BYTES,
			    ACL_MEMCPY_DEVICE_TO_DEVICE, rank->stream));
	OK(exchange(rank, &pair));
	OK(sem_post(&gate));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(pair.in, BYTES, 7));
}

MEETING_TEST(a_stopped_stream_skips_its_messages, .size = 2)
{
	struct pair pair = cold_pair(rank, BYTES);
	struct ferry_message message = { rank->id ? FERRY_RECEIVE : FERRY_SEND, pair.peer,
					 rank->id ? pair.in : pair.out, BYTES };
	ferry_group_t group;

	OK(aclrtSetStreamFailureMode(rank->stream, ACL_STOP_ON_FAILURE));
	OK(ferry_group_open("short", 2, rank->id, -1, &group));
	MUST_MEET(rank, ferry_group_exchange(group, &message, 1, rank->stream));
	fill(pair.in, BYTES, 0);
	message.length -= rank->id;
	for (int i = 0; i < WARM_UP; i++) {
		OK(ferry_group_exchange(group, &message, 1, rank->stream));
		ferry_stream_synchronize(rank->stream, -1);
		message.length = BYTES;
	}
	MUST(holds_pattern(pair.in, BYTES, 0));
	OK(aclrtSetStreamFailureMode(rank->stream, ACL_CONTINUE_ON_FAILURE));
	OK(ferry_group_close(group));
}

static void die(int number)
{
	raise(SIGKILL);
}

static void survive(struct rank *rank, struct pair *pair)
{
	OK(exchange(rank, pair));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("HcclBatchSendRecv", "rank 1", "has left");
	MUST(holds_pattern(pair->in, BYTES, 0));
}

PARTING_TEST(the_post_of_a_dead_rank_is_void, .size = 2, .one_is_killed = true)
{
	struct pair pair = warm_pair(rank, BYTES);
	HcclResult error = HCCL_SUCCESS;

	if (rank->id == 1) {
		signal(SIGALRM, die);
		ualarm(200000, 0);
		exchange(rank, &pair);
		pause();
	}
	for (; error == HCCL_SUCCESS; usleep(1000))
		OK(HcclGetCommAsyncError(rank->comm, &error));
	survive(rank, &pair);
}

PARTING_TEST(a_death_ends_the_wait_for_a_post, .size = 2, .one_is_killed = true)
{
	struct pair pair = warm_pair(rank, BYTES);

	meet(rank);
	if (rank->id == 1)
		die(0);
	survive(rank, &pair);
}

MEETING_TEST(links_are_counted_and_can_be_taken_down, .size = 2)
{
	struct pair pair = warm_pair(rank, BYTES);
	struct ferry_stats before, after;

	meet(rank);
	OK(ferry_get_stats(&before));
	meet(rank);
	for (int i = 0; i < 10; i++)
		MUST_EQ(0, IOCTLS_OF(rank, exchange(rank, &pair)));
	meet(rank);
	OK(ferry_get_stats(&after));
	MUST_EQ(20, after.out_link_ops[FERRY_LINK_SIO] - before.out_link_ops[FERRY_LINK_SIO]);
	MUST_EQ(20 * BYTES,
		after.out_link_bytes[FERRY_LINK_SIO] - before.out_link_bytes[FERRY_LINK_SIO]);

	OK(ferry_link_impair(FERRY_LINK_SIO, true, 0));
	OK(exchange(rank, &pair));
	MUST(aclrtSynchronizeStream(rank->stream) != ACL_SUCCESS);
	SAID("link is down");
}

#define RUN_ITEMS 40
#define RUN_BYTES 1000

/* Lists a run to the next rank and one from the previous, in an array of twice RUN_ITEMS. */
static void list_runs(const struct rank *rank, const struct pair *pair, HcclSendRecvItem *items)
{
	for (size_t i = 0; i < RUN_ITEMS; i++) {
		items[2 * i] = send_item(pair->out + i * RUN_BYTES, RUN_BYTES,
					 (rank->id + 1) % rank->size);
		items[2 * i + 1] = receive_item(pair->in + i * RUN_BYTES, RUN_BYTES,
						(rank->id + rank->size - 1) % rank->size);
	}
}

/* Returns how many operations the driver was given. */
static unsigned int operations_of(struct rank *rank, HcclSendRecvItem *items)
{
	ops_submitted = 0;
	IOCTLS_OF(rank, HcclBatchSendRecv(items, 2 * RUN_ITEMS, ON(rank)));
	return ops_submitted;
}

static struct pair warm_runs(struct rank *rank, HcclSendRecvItem *items)
{
	struct pair pair = cold_pair(rank, RUN_ITEMS * RUN_BYTES);

	list_runs(rank, &pair, items);
	for (int i = 0; i < WARM_UP; i++)
		operations_of(rank, items);
	MUST_EQ(2, operations_of(rank, items));
	fill(pair.in, RUN_ITEMS * RUN_BYTES, 0);
	return pair;
}

static uint64_t all_transfers(struct rank *rank)
{
	struct ferry_stats stats;
	uint64_t sum = 0;

	meet(rank);
	OK(ferry_get_stats(&stats));
	meet(rank);
	for (int link = 0; link < FERRY_LINKS; link++)
		sum += stats.out_link_ops[link];
	return sum;
}

static void runs_around_a_ring(struct rank *rank)
{
	HcclSendRecvItem items[2 * RUN_ITEMS];
	struct pair pair = warm_runs(rank, items);
	uint64_t before = all_transfers(rank);

	MUST_EQ(2, operations_of(rank, items));
	MUST(holds_pattern(pair.in, RUN_ITEMS * RUN_BYTES, items[1].remoteRank + 1));
	MUST_EQ(rank->size * RUN_ITEMS, all_transfers(rank) - before);
}

TEST(a_run_is_one_message_that_counts_as_many)
{
	make_meetings_certain();
	ASSERT_TRUE(RUN_TOGETHER(runs_around_a_ring, .size = 2));
	ASSERT_TRUE(RUN_TOGETHER(runs_around_a_ring, .size = 3));
}

/* Rank 1 swaps two blocks. The other two still merge what they exchange with each other. */
MEETING_TEST(a_run_is_merged_only_if_both_ends_have_one, .size = 3)
{
	HcclSendRecvItem items[2 * RUN_ITEMS];
	struct pair pair = warm_runs(rank, items);

	if (rank->id == 1) {
		items[1].buf = pair.in + RUN_BYTES;
		items[3].buf = pair.in;
	}
	MUST_EQ(rank->id == 1 ? 2 * RUN_ITEMS : RUN_ITEMS + 1, operations_of(rank, items));
	if (rank->id == 1)
		MUST(holds_pattern(pair.in + RUN_BYTES, RUN_BYTES, 1));
	else
		MUST(holds_pattern(pair.in, RUN_ITEMS * RUN_BYTES, items[1].remoteRank + 1));
}

/* The two runs have the same bytes in all, so merging them unchecked would hide the mistake. */
MEETING_TEST(runs_that_are_cut_differently_fail, .size = 2)
{
	HcclSendRecvItem items[2 * RUN_ITEMS];
	struct pair pair = warm_runs(rank, items);

	for (size_t i = 0; i < RUN_ITEMS; i++)
		items[i] = rank->id ? receive_item(pair.in + 2 * i * RUN_BYTES, 2 * RUN_BYTES, 0) :
				      send_item(pair.out + i * RUN_BYTES, RUN_BYTES, 1);
	OK(HcclBatchSendRecv(items, RUN_ITEMS / (1 + rank->id), ON(rank)));
	if (rank->id == 1) {
		MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
		SAID("item 0", "EI0005", "1000 bytes", "2000 bytes");
		MUST(holds_pattern(pair.in, RUN_ITEMS * RUN_BYTES, 0));
	}
	meet(rank);
	OK(aclrtStreamAbort(rank->stream));
	aclrtSynchronizeStream(rank->stream);
}

MEETING_TEST(a_bad_item_among_like_ones_is_refused, .size = 2)
{
	HcclSendRecvItem items[2 * RUN_ITEMS];
	struct pair pair = warm_runs(rank, items);

	items[61].buf = pair.in + (RUN_ITEMS - 1) * RUN_BYTES + 1;
	MUST_EQ(HCCL_E_PARA, HcclBatchSendRecv(items, 2 * RUN_ITEMS, ON(rank)));
	SAID("item 61", "past the end");
	list_runs(rank, &pair, items);
	items[61].sendRecvType = HCCL_SEND_RECV_RESERVED;
	MUST_EQ(HCCL_E_PARA, HcclBatchSendRecv(items, 2 * RUN_ITEMS, ON(rank)));
	SAID("item 61", "sendRecvType");
}

static size_t free_device_memory(void)
{
	size_t available, total;

	OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
	return available;
}

static void freeing(struct rank *rank)
{
	size_t before = free_device_memory();
	struct pair pair = warm_pair(rank, 4 << 20);

	OK(aclrtFree(pair.in));
	OK(aclrtFree(pair.out));
	MUST_EQ(before, free_device_memory());
}

TEST(an_alias_ends_with_its_allocation)
{
	make_meetings_certain();
	setenv("FERRY_DEVICE_MEMORY", "64M", 1);
	ASSERT_TRUE(RUN(freeing, .size = 2));
}

/* There are more buffers than places for aliases, so the last ones must push others out. */
MEETING_TEST(many_buffers_take_turns_at_the_aliases, .size = 2)
{
	struct pair pair = cold_pair(rank, BYTES);

	for (int i = 0; i < 300; i++) {
		pair.items[0].buf = device_pattern(BYTES, i + 1);
		for (int turn = 0; turn < 3; turn++)
			IOCTLS_OF(rank, exchange(rank, &pair));
		MUST(holds_pattern(pair.in, BYTES, i + 1));
	}
	for (int i = 0; i < 2000; i++)
		IOCTLS_OF(rank, exchange(rank, &pair));
	MUST_MEET(rank, exchange(rank, &pair));
	MUST(holds_pattern(pair.in, BYTES, 300));
}

static void only_through_the_driver(struct rank *rank)
{
	struct pair pair = cold_pair(rank, BYTES);

	for (int i = 0; i < WARM_UP; i++)
		MUST(IOCTLS_OF(rank, exchange(rank, &pair)) > 0);
	MUST(holds_pattern(pair.in, BYTES, pair.peer + 1));
}

TEST(the_setting_and_the_aids_turn_them_off)
{
	static const char *const settings[][2] = {
		{ "FERRY_MAILBOX", "0" },
		{ "FERRY_SCHEDULE", "late" },
		{ "FERRY_TRACE", "/dev/null" },
		{ "FERRY_CHECK", "races" },
		{ "FERRY_FAULT", "link.pcie=down" },
	};

	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		pid_t child = fork();
		int status;

		if (!child) {
			make_meetings_certain();
			setenv(settings[i][0], settings[i][1], 1);
			_exit(!RUN(only_through_the_driver, .size = 2));
		}
		ASSERT_EQ(child, waitpid(child, &status, 0));
		EXPECT_EQ(0, status) TH_LOG("%s", settings[i][0]);
	}
}

/* Only rank 0 opens its mailbox, as if the other had an older library. */
MEETING_TEST(a_rank_without_a_mailbox_is_met_in_the_driver, .size = 2)
{
	if (rank->id == 1)
		intercept_ioctl(FERRY_IOCTL_MAILBOX_OPEN, ENOTTY);
	only_through_the_driver(rank);
	MUST(ioctl_was_intercepted());
}

TEST_HARNESS_MAIN
