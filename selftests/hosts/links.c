// SPDX-License-Identifier: GPL-2.0-only
/* How many bytes cross the LAN, what they count as, and the faults that they obey. */
#include <harness.h>

#include "../hccl/trials.h"
#include "calls.h"
#include "lan.h"

#define BYTES 100000

static uint64_t sent_by_all_hosts(struct rank *rank)
{
	meet(rank);
	return sum_over_ranks(rank, is_first_on_host(rank) ? bytes_sent_on_lan() : 0);
}

/* A schedule with one level would send twice as much. The margin is for headers and repeats. */
static void must_cross_once(struct rank *rank, enum kind kind, size_t block, uint64_t copies)
{
	const struct input input = { 1, HCCL_DATA_TYPE_INT64, kind < BROADCAST, HCCL_REDUCE_SUM };
	const struct trial trial = { kind, input, kind == BROADCAST ? AT_START : APART, .root = 1,
				     .count = block / sizeof(int64_t) };
	uint64_t least = block * copies, sent = sent_by_all_hosts(rank);

	run_trial(rank, &trial);
	sent = sent_by_all_hosts(rank) - sent;
	if (rank->id == 0)
		fprintf(stderr, "# kind %d: %.2f times the least\n", kind,
			(double)sent / (double)least);
	MUST(sent >= least);
	MUST(sent < least * 3 / 2);
}

static void cross_once(struct rank *rank)
{
	const uint64_t others = sum_over_ranks(rank, is_first_on_host(rank)) - 1;

	cross_the_wire(rank);
	must_cross_once(rank, ALL_REDUCE, MIB / 2, 2 * others);
	must_cross_once(rank, BROADCAST, MIB, others);
	must_cross_once(rank, REDUCE, MIB, others);
	must_cross_once(rank, ALL_GATHER, MIB / 4, rank->size * others);
	must_cross_once(rank, REDUCE_SCATTER, MIB / 4, rank->size * others);
}

TEST(data_crosses_once)
{
	EXPECT_TRUE(RUN(cross_once, .hosts = "0011"));
}

SLOW_TEST(data_crosses_once_in_other_placements)
{
	EXPECT_TRUE(RUN(cross_once, .hosts = "012012"));
	EXPECT_TRUE(RUN(cross_once, .hosts = "10111"));
}

static uint64_t bytes_within_host(void)
{
	return link_bytes(FERRY_LINK_HCCS) + link_bytes(FERRY_LINK_SIO) +
	       link_bytes(FERRY_LINK_PCIE);
}

static void must_count(struct rank *rank, uint32_t from, uint32_t to, size_t bytes)
{
	const bool remote = host_of(rank, from) != host_of(rank, to);
	const bool here = this_host() == host_of(rank, from) || this_host() == host_of(rank, to);
	uint64_t roce = link_bytes(FERRY_LINK_ROCE), others = bytes_within_host();
	uint64_t sent = sent_by_all_hosts(rank);

	transfer(rank, from, to, bytes);
	sent = sent_by_all_hosts(rank) - sent;
	MUST_EQ(here && remote ? bytes : 0, link_bytes(FERRY_LINK_ROCE) - roce);
	MUST_EQ(here && !remote ? bytes : 0, bytes_within_host() - others);
	MUST_EQ(remote, sent >= bytes);
	meet(rank);
}

TEST_RANKS(only_remote_bytes_count_as_roce, .hosts = "0011")
{
	must_count(rank, 0, 2, 1);
	must_count(rank, 3, 0, MIB + 1);
	must_count(rank, 0, 1, MIB);
	must_count(rank, 3, 2, MIB);
}

/* Ranks 0 and 1 share a host. */
static void use_link_that_is_down(struct rank *rank)
{
	static const size_t sizes[] = { 1, MIB };

	for (size_t i = 0; rank->id != 1 && i < COUNT_OF(sizes); i++) {
		char *buffer = device_pattern(sizes[i], rank->id ? 0 : 9);

		OK(rank->id ? HcclRecv(buffer, sizes[i], U8, 0, ON(rank)) :
			      HcclSend(buffer, sizes[i], U8, 2, ON(rank)));
		MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
		SAID(getenv("FERRY_FAULT") ? "roce link is down" : "link is down");
		MUST(holds_pattern(buffer, sizes[i], rank->id ? 0 : 9));
	}
	transfer(rank, 0, 1, BYTES);
	meet(rank);
}

TEST(roce_is_down_at_the_sender)
{
	setenv_for_rank(0, "FERRY_FAULT", "link.roce=down");
	EXPECT_TRUE(RUN(use_link_that_is_down, .hosts = "001"));
}

TEST(roce_is_down_at_the_receiver)
{
	setenv_for_rank(2, "FERRY_FAULT", "link.roce=down");
	EXPECT_TRUE(RUN(use_link_that_is_down, .hosts = "001"));
}

static void reduce_over_link_that_is_down(struct rank *rank)
{
	char *buffer = device_pattern(BYTES, 1);

	OK(HcclAllReduce(buffer, buffer, BYTES, HCCL_DATA_TYPE_INT8, HCCL_REDUCE_SUM, ON(rank)));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	meet(rank);
}

TEST(roce_that_is_down_on_one_host_fails_a_collective_on_all)
{
	setenv_for_rank(2, "FERRY_FAULT", "link.roce=down");
	setenv_for_rank(3, "FERRY_FAULT", "link.roce=down");
	EXPECT_TRUE(RUN(reduce_over_link_that_is_down, .hosts = "0011"));
}

/* The first message pays for the connection, which could hide that the second is not slowed. */
static void use_slow_link(struct rank *rank)
{
	double start;

	transfer(rank, 0, 1, 1);
	start = seconds();
	meet(rank);
	transfer(rank, 0, 1, BYTES);
	meet(rank);
	MUST(seconds() - start >= 0.9);
}

TEST(roce_is_slow_at_the_sender)
{
	setenv_for_rank(0, "FERRY_FAULT", "link.roce=100KB/s");
	EXPECT_TRUE(RUN(use_slow_link, .hosts = "01"));
}

TEST(roce_is_slow_at_the_receiver)
{
	setenv_for_rank(1, "FERRY_FAULT", "link.roce=100KB/s");
	EXPECT_TRUE(RUN(use_slow_link, .hosts = "01"));
}

TEST_HARNESS_MAIN
