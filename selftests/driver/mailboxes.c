// SPDX-License-Identifier: GPL-2.0-only
/* Mailboxes: opening and mapping them, what they show, and how the driver decides a meeting. */
#include "system.h"

#define BOX (3 * PAGE)
#define ALL FERRY_NO_RANK

struct party {
	struct rank rank;
	__u32 mailbox;
	__u8 *own, *view;
	const volatile struct ferry_mailbox_state *state;
};

static struct party open_party(struct rank rank, __u32 peer, __u32 parties)
{
	__u32 handle =
		CALL(rank.fd, mailbox_open, .handle = rank.group, .peer = peer, .length = BOX)
			.out_handle;
	void *view = mapped(try_map(rank.fd, handle, PAGE + parties * BOX, PROT_READ));

	return (struct party){ rank, handle, map_buffer(rank.fd, handle, BOX), view, view };
}

static void open_pair(struct party *pair)
{
	for (__u32 i = 0; i < 2; i++)
		pair[i] = open_party(new_rank(2, i, PAGE), !i, 2);
}

static void post(struct party party, int half, __u64 meeting)
{
	*(volatile __u64 *)(party.own + half * BOX / 2) = meeting + 1;
}

static bool met(struct party party, __u64 meeting)
{
	return CALL(party.rank.fd, mailbox_withdraw, .handle = party.mailbox, .meeting = meeting)
		.out_met;
}

static struct ferry_mailbox_counts *counts_of(struct party party)
{
	return (struct ferry_mailbox_counts *)(party.own + BOX) - 1;
}

TEST_F(ferry, bad_opens)
{
	__u32 first = join(dev, 1, 3, 0), second = join(dev, 1, 3, 1);
	__u32 handle =
		CALL(dev, mailbox_open, .handle = first, .peer = 1, .length = BOX).out_handle;

	REFUSED(EINVAL, dev, mailbox_open, .handle = first, .peer = 2);
	REFUSED(EINVAL, dev, mailbox_open, .handle = first, .peer = 2, .length = PAGE + 8);
	REFUSED(EINVAL, dev, mailbox_open, .handle = first, .peer = 2,
		.length = FERRY_MAILBOX_MAX_LENGTH + PAGE);
	REFUSED(EINVAL, dev, mailbox_open, .handle = first, .peer = 0, .length = BOX);
	REFUSED(EINVAL, dev, mailbox_open, .handle = first, .peer = ALL, .lane = 1, .length = BOX);
	REFUSED(EINVAL, dev, mailbox_open, .handle = first, .peer = 1, .lane = FERRY_LANES,
		.length = BOX);
	REFUSED(ERANGE, dev, mailbox_open, .handle = first, .peer = 3, .length = BOX);
	REFUSED(EBADE, dev, mailbox_open, .handle = second, .peer = 0, .length = PAGE);
	REFUSED(EINVAL, dev, mailbox_withdraw, .handle = handle, .meeting = FERRY_MAILBOX_CLOSED);
	SUBMIT_REFUSED(ENOENT, new_queue(dev), FILL(handle, 1, 8));
	REFUSED(ENOENT, dev, share_create, .handle = handle, .length = PAGE);
	REFUSED(ENOENT, dev, buffer_export, .handle = handle);

	DESTROY(dev, second);
	for (__u32 peer = 1; peer < 3; peer++)
		REFUSED(EPIPE, dev, mailbox_open, .handle = first, .peer = peer, .length = BOX);
	REFUSED(EPIPE, dev, mailbox_open, .handle = first, .peer = ALL, .length = BOX);
}

TEST_F(ferry, limits)
{
	__u32 ranks = FERRY_MAILBOXES_PER_RANK + 2, last = ranks - 1;
	__u32 first = join(dev, 1, ranks, 0);

	REFUSED(ENOSPC, dev, mailbox_open, .handle = join(dev, 2, FERRY_MAILBOX_MAX_PARTIES + 1, 0),
		.peer = ALL, .length = PAGE);
	CALL(dev, mailbox_open, .handle = join(dev, 3, FERRY_MAILBOX_MAX_PARTIES, 0), .peer = ALL,
	     .length = PAGE);
	for (__u32 peer = 1; peer < last; peer++)
		CALL(dev, mailbox_open, .handle = first, .peer = peer, .length = PAGE);
	REFUSED(ENOSPC, dev, mailbox_open, .handle = first, .peer = last, .length = PAGE);
	CALL(dev, mailbox_open, .handle = join(dev, 1, ranks, last), .peer = 0, .length = PAGE);
	CALL(dev, mailbox_open, .handle = first, .peer = last, .length = PAGE);
}

TEST_F(ferry, each_party_writes_only_its_own_box)
{
	struct party all[3], pair[2];

	for (__u32 i = 0; i < 3; i++) {
		all[i] = open_party(new_rank(3, i, PAGE), ALL, 3);
		write_pattern(all[i].own, BOX, i);
	}
	for (__u32 i = 0; i < 9; i++)
		EXPECT_TRUE(has_pattern(all[i / 3].view + PAGE + i % 3 * BOX, BOX, i % 3));

	pair[1] = open_party(all[2].rank, 1, 2);
	pair[0] = open_party(all[1].rank, 2, 2);
	write_pattern(pair[1].own, BOX, 7);
	EXPECT_TRUE(is_filled(pair[0].view, PAGE + BOX, 0));
	EXPECT_TRUE(has_pattern(pair[0].view + PAGE + BOX, BOX, 7));

	EXPECT_EQ(-1, mprotect(pair[0].view, PAGE, PROT_READ | PROT_WRITE));
	EXPECT_EQ(MAP_FAILED, try_map(all[0].rank.fd, all[0].mailbox, BOX + PAGE, PROT_WRITE));
	EXPECT_EQ(ERANGE, errno);
	EXPECT_EQ(MAP_FAILED,
		  try_map(all[0].rank.fd, all[0].mailbox, 3 * BOX + 2 * PAGE, PROT_READ));
	EXPECT_EQ(MAP_FAILED, mremap(all[0].own, BOX, 2 * BOX, MREMAP_MAYMOVE));
}

TEST_F(ferry, a_mapping_outlives_the_group)
{
	struct party pair[2];

	open_pair(pair);
	for (int i = 0; i < 2; i++) {
		DESTROY(pair[i].rank.fd, pair[i].rank.group);
		EXPECT_FALSE(met(pair[i], 0));
		DESTROY(pair[i].rank.fd, pair[i].mailbox);
	}
	CALL(dev, stats);
	write_pattern(pair[0].own, BOX, 1);
	EXPECT_TRUE(has_pattern(pair[1].view + PAGE, BOX, 1));
}

TEST_F(ferry, it_shows_what_has_started_in_the_driver)
{
	struct rank low = new_rank(2, 0, PAGE), high = new_rank(2, 1, PAGE);
	const volatile struct ferry_mailbox_state *pair, *all;

	SUBMIT(high.queue, SEND(high.group, 0, high.out.handle, 8), OP(AGREE, .dst = high.group),
	       SEND(high.group, 0, high.out.handle, 8, .lane = FERRY_MAILBOX_LANE));
	pair = open_party(low, 1, 2).state;
	all = open_party(low, ALL, 2).state;
	EXPECT_EQ(1, pair->started[1][0]);
	EXPECT_EQ(0, pair->started[0][0] + pair->started[0][1] + pair->started[1][1]);
	EXPECT_EQ(0, all->started[0][0] + all->started[0][1]);
	EXPECT_EQ(1, all->started[1][0] * all->started[1][1]);

	RUN(low.queue, RECEIVE(low.group, 1, low.in.handle, 8), OP(AGREE, .dst = low.group));
	EXPECT_EQ(1, pair->started[0][1]);
	EXPECT_EQ(1, all->started[0][0] * all->started[0][1]);
	/* One that fails keeps its place, so it must show too. */
	RUN_FAILS(ETIMEDOUT, low.queue, SEND(low.group, 1, low.out.handle, 8, .timeout_ns = 1),
		  SEND(low.group, 1, low.out.handle, 8, .flags = STEP));
	EXPECT_EQ(2, pair->started[0][0]);
}

TEST_F(ferry, a_verdict_stands)
{
	struct party pair[2];

	open_pair(pair);
	post(pair[0], 0, 0);
	EXPECT_FALSE(met(pair[0], 0));
	EXPECT_EQ(1, pair[1].state->decided);
	post(pair[1], 0, 0);
	post(pair[0], 0, 1);
	EXPECT_FALSE(met(pair[0], 1));
	EXPECT_FALSE(met(pair[1], 0));

	/* The first party sees this meeting by itself, and gives up on two more. */
	post(pair[0], 0, 2);
	post(pair[1], 0, 2);
	for (__u64 meeting = 3; meeting < 5; meeting++) {
		post(pair[0], 1, meeting);
		EXPECT_FALSE(met(pair[0], meeting));
	}
	EXPECT_TRUE(met(pair[1], 2));

	post(pair[0], 1, 5);
	post(pair[1], 1, 5);
	EXPECT_TRUE(met(pair[1], 5));
	EXPECT_TRUE(met(pair[0], 5));
}

/* The second party has seen the decision begin, and has gone on to the next number. */
TEST_F(ferry, a_later_stamp_is_no_post_to_an_earlier_meeting)
{
	struct party pair[2];

	open_pair(pair);
	post(pair[0], 0, 0);
	post(pair[1], 0, 1);
	EXPECT_FALSE(met(pair[0], 0));
}

TEST_F(ferry, leaving_closes_only_the_ranks_own_mailboxes)
{
	struct party all[3], with_leaver, without;

	for (__u32 i = 0; i < 3; i++) {
		all[i] = open_party(new_rank(3, i, PAGE), ALL, 3);
		post(all[i], 0, 0);
	}
	with_leaver = open_party(all[0].rank, 2, 2);
	without = open_party(all[0].rank, 1, 2);
	post(all[2], 1, 1);
	DESTROY(all[2].rank.fd, all[2].rank.group);
	EXPECT_EQ(FERRY_MAILBOX_CLOSED, all[0].state->decided);
	EXPECT_EQ(FERRY_MAILBOX_CLOSED, with_leaver.state->decided);
	EXPECT_EQ(0, without.state->decided);

	EXPECT_TRUE(met(all[0], 0));
	post(all[0], 1, 1);
	post(all[1], 1, 1);
	EXPECT_FALSE(met(all[0], 1));
}

static void expect_growth(struct ferry_stats before, __u64 bytes, __u64 ops)
{
	struct ferry_stats after = CALL(dev, stats);

	for (int link = 0; link < 8; link++) {
		EXPECT_EQ(link == FERRY_LINK_PCIE ? bytes : 0,
			  after.out_link_bytes[link] - before.out_link_bytes[link]);
		EXPECT_EQ(link == FERRY_LINK_PCIE ? ops : 0,
			  after.out_link_ops[link] - before.out_link_ops[link]);
	}
}

static void claim(struct party party, __u64 bytes, __u64 ops)
{
	counts_of(party)->link_bytes[FERRY_LINK_PCIE] = bytes;
	counts_of(party)->link_ops[FERRY_LINK_PCIE] = ops;
}

TEST_F(ferry, counts_reach_the_totals_once_and_impossible_ones_never)
{
	struct party pair[2];

	open_pair(pair);
	claim(pair[0], 100, 2);
	expect_growth(self->before, 100, 2);
	expect_growth(self->before, 100, 2);

	memset(pair[1].own, 0xa5, BOX);
	claim(pair[0], 50, 1);
	expect_growth(self->before, 100, 2);
	claim(pair[0], GIB, 3);
	expect_growth(self->before, 100, 2);

	claim(pair[0], 130, 3);
	for (int i = 0; i < 2; i++) {
		DESTROY(pair[i].rank.fd, pair[i].mailbox);
		DESTROY(pair[i].rank.fd, pair[i].rank.group);
	}
	expect_growth(self->before, 130, 3);
}

TEST_F(ferry, a_lazy_mapping_is_filled_as_it_is_touched)
{
	struct buffer buffer = new_pattern(dev, 16 * MIB, 1);
	__u8 *lazy = mapped(mmap(NULL, 16 * MIB, PROT_READ, MAP_SHARED | MAP_NORESERVE, dev,
				 (off_t)FERRY_MMAP_OFFSET(buffer.handle)));
	int pages = MUST(open("/proc/self/pagemap", O_RDONLY));
	__u64 entry;

	ASSERT_EQ(buffer.bytes[5], lazy[5]);
	MUST(pread(pages, &entry, sizeof(entry), POINTER(lazy + 15 * MIB) / PAGE * sizeof(entry)));
	EXPECT_EQ(0, entry >> 63);
	EXPECT_TRUE(has_pattern(lazy, 16 * MIB, 1));
}

TEST_HARNESS_MAIN
