// SPDX-License-Identifier: GPL-2.0-only
/* Collectives in two levels, with several ranks on a host. hccl/collectives.c has the rest. */
#include <harness.h>

#include "../hccl/trials.h"
#include "calls.h"
#include "capture.h"

#define I32 HCCL_DATA_TYPE_INT32
#define SUM HCCL_REDUCE_SUM

static void every_kind(struct rank *rank)
{
	const uint32_t *rounds = rank->argument;
	uint64_t random = first_seed();

	for (uint32_t id = 0; id < rank->size; id++)
		random = random * MAX_HOSTS + host_of(rank, id);
	for (uint32_t turn = 0; turn < *rounds * KINDS; turn++) {
		const struct trial trial = draw_trial(&random, turn % KINDS, rank->size);

		run_trial(rank, &trial);
	}
}

static bool run_every_kind(const char *hosts, uint32_t rounds, bool threads)
{
	OK(setenv("FERRY_PRODUCT", "350", 1));
	return RUN(every_kind, .hosts = hosts, .threads = threads, .argument = &rounds,
		   .argument_bytes = sizeof(rounds));
}

TEST(two_ranks_on_each_of_two_hosts)
{
	EXPECT_TRUE(run_every_kind("0011", 3, false));
}

TEST(threads_on_uneven_hosts)
{
	EXPECT_TRUE(run_every_kind("10121", 3, true));
}

SLOW_TEST(other_placements)
{
	static const char *const placements[] = { "0001",   "0111",   "0101",
						  "001122", "210210", "1000221" };

	for (size_t i = 0; i < COUNT_OF(placements); i++) {
		TH_LOG("on the hosts %s", placements[i]);
		EXPECT_TRUE(run_every_kind(placements[i], 5, i % 2));
	}
}

/* The data is larger than the scratch memory, and no number of ranks or hosts divides it. */
static void long_trials(struct rank *rank)
{
	const struct input sum = { first_seed(), HCCL_DATA_TYPE_INT64, true, SUM };
	const struct input plain = { first_seed(), HCCL_DATA_TYPE_INT64, false, SUM };

	for (enum kind kind = 0; kind < ALL_TO_ALL; kind++) {
		for (enum placement placement = 0; placement < PLACEMENTS; placement++) {
			const struct trial trial = {
				kind,
				kind < BROADCAST ? sum : plain,
				placement,
				.root = (kind + placement) % rank->size,
				.count = kind == ALL_REDUCE || kind == REDUCE ? 150001 : 40009,
				.matrix = { 40009, 5, 0, 70001, 1, 33000 },
			};

			if ((kind == BROADCAST && placement != AT_START) ||
			    (kind == REDUCE_SCATTER_V && placement != APART))
				continue;
			run_trial(rank, &trial);
		}
	}
}

SLOW_TEST(long_data_apart_and_in_place)
{
	EXPECT_TRUE(RUN(long_trials, .hosts = "0011"));
	EXPECT_TRUE(RUN(long_trials, .hosts = "10121"));
}

enum {
	FLOATS = 6001,
	FLOAT_BYTES = FLOATS * sizeof(float)
};

/* These sums round, so any change of order shows. The ranks arrive in the order of the argument. */
static void print_rounded_sums(struct rank *rank)
{
	char *send = device_pattern(FLOAT_BYTES, 0), *receive = device_pattern(FLOAT_BYTES, 0);
	const char *order = rank->argument;
	uint64_t random = rank->id, hash = 0;
	static uint32_t bits[FLOATS];
	static float values[FLOATS];

	for (size_t i = 0; i < FLOATS; i++)
		values[i] = (float)(int32_t)next_random(&random) / (float)(1 + i % 1000);
	upload(send, values, FLOAT_BYTES);
	for (uint32_t turn = 0; turn < rank->size; turn++) {
		if ((uint32_t)(order[turn] - '0') == rank->id)
			OK(HcclAllReduce(send, receive, FLOATS, HCCL_DATA_TYPE_FP32, SUM,
					 ON(rank)));
		submit(rank->stream);
		meet(rank);
	}
	OK(aclrtSynchronizeStream(rank->stream));
	download(bits, receive, FLOAT_BYTES);
	for (size_t i = 0; i < FLOATS; i++)
		hash = hash * 1000003 + bits[i];
	MUST_EQ(hash * rank->size, sum_over_ranks(rank, hash));
	if (rank->id == 0)
		fprintf(stderr, "sums %016llx\n", (unsigned long long)hash);
}

TEST(two_runs_give_the_same_bits)
{
	static const char *const orders[] = { "01234", "43120" };
	struct capture runs[2];

	for (size_t i = 0; i < 2; i++) {
		bool passed;

		capture_begin(&runs[i]);
		passed = RUN(print_rounded_sums, .hosts = "00112", .argument = orders[i],
			     .argument_bytes = 5);
		EXPECT_CONTAINS(capture_end(&runs[i]), "sums ");
		ASSERT_TRUE(passed);
	}
	EXPECT_STREQ(runs[0].text, runs[1].text);
}

static void must_disagree(struct rank *rank, const char *output, const char *common,
			  const char *odd)
{
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("EI0005", common, odd);
	MUST(holds_pattern(output, 256, 0));
}

/* Each rank is the odd one in turn, and at last a whole host is, which agrees within itself. */
TEST_RANKS(ranks_that_disagree_all_fail, .hosts = "0011")
{
	const struct input input = { first_seed(), I32, true, SUM };
	const struct trial next = { ALL_REDUCE, input, APART, .count = 33 };
	char *in = device_pattern(256, 1), *out = device_pattern(256, 0);

	for (uint32_t turn = 0; turn <= rank->size; turn++) {
		bool odd = turn < rank->size ? rank->id == turn : this_host() == 1;

		OK(HcclAllReduce(in, out, odd ? 9 : 8, I32, SUM, ON(rank)));
		must_disagree(rank, out, "count 8", "count 9");
		OK(HcclBroadcast(rank->id == (odd ? 2 : 1) ? in : out, 8, I32, odd ? 2 : 1,
				 ON(rank)));
		must_disagree(rank, out, "root 1", "root 2");
		OK(odd ? HcclBarrier(ON(rank)) : HcclAllGather(in, out, 8, I32, ON(rank)));
		must_disagree(rank, out, "HcclAllGather", "HcclBarrier");
		run_trial(rank, &next);
	}
}

/* The last rank is not the one that speaks for its host. */
TEST_RANKS(no_data_moves_until_every_rank_has_called, .hosts = "0011")
{
	char *buffer = device_pattern(100, rank->id == 0 ? 1 : 0);

	if (rank->id == 3) {
		transfer(rank, 0, 3, 1);
		meet(rank);
	}
	OK(HcclBroadcast(buffer, 100, U8, 0, ON(rank)));
	if (rank->id != 3) {
		struct rank aside = *rank;

		submit(rank->stream);
		OK(aclrtCreateStream(&aside.stream));
		transfer(&aside, 0, 1, 1);
		transfer(&aside, 0, 2, 1);
		transfer(&aside, 0, 3, 1);
		MUST(is_busy(rank->stream));
		meet(rank);
	}
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(buffer, 100, 1));
}

TEST_RANKS(a_rank_that_has_left_fails_the_collective_everywhere, .hosts = "0011")
{
	char *buffer = device_pattern(256, 1);

	if (rank->id == 3)
		return;
	OK(HcclAllReduce(buffer, buffer, 64, I32, SUM, ON(rank)));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("HcclAllReduce", "rank 3", "has left");
	MUST(holds_pattern(buffer, 256, 1));
	meet(rank);
}

TEST_HARNESS_MAIN
