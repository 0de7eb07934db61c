// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every collective against a plain reference, with random types, counts, roots and placements. All
 * ranks draw the same numbers. FERRY_SEED picks another sequence.
 */
#include <harness.h>

#include "trials.h"

static void random_trials(struct rank *rank)
{
	uint64_t random = first_seed() * 1000 + rank->size;

	for (uint32_t round = 0; round < (rank->size > 3 ? 3 : 10); round++) {
		for (enum kind kind = 0; kind < KINDS; kind++) {
			const struct trial trial = draw_trial(&random, kind, rank->size);

			run_trial(rank, &trial);
		}
		OK(HcclBarrier(rank->comm, rank->stream));
	}
	OK(aclrtSynchronizeStream(rank->stream));
}

SLOW_TEST(random_collectives)
{
	static const uint32_t sizes[] = { 1, 2, 3, 8, MAX_RANKS };

	ASSERT_EQ(0, setenv("FERRY_PRODUCT", "350", 1));
	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		EXPECT_TRUE(RUN(random_trials, .size = sizes[i], .threads = sizes[i] == MAX_RANKS));
}

static void try_every_reduction(struct rank *rank, enum kind kind, HcclDataType type)
{
	const bool reduced = kind < BROADCAST;

	for (HcclReduceOp reduction = 0; reduction <= (reduced ? HCCL_REDUCE_MIN : 0);
	     reduction++) {
		const struct trial trial = { kind,
					     { first_seed(), type, reduced, reduction },
					     kind == BROADCAST ? AT_START : APART,
					     .root = 1,
					     .count = kind == ALL_REDUCE ? 1031 : 37,
					     .matrix = { 5, 0, 37, 1, 2, 3, 0, 9, 4 } };
		const struct shape shape = shape_of(&trial, rank->id, rank->size);

		if (is_supported(kind, type, reduction))
			run_trial(rank, &trial);
		else
			MUST_EQ(HCCL_E_NOT_SUPPORT,
				queue_trial(rank, &trial, &shape, (char *)rank, (char *)rank));
	}
}

static void all_combinations(struct rank *rank)
{
	for (enum kind kind = 0; kind < KINDS; kind++) {
		for (HcclDataType type = 0; type <= HCCL_DATA_TYPE_FP8E8M0; type++)
			try_every_reduction(rank, kind, type);
	}
}

SLOW_TEST(every_collective_type_and_reduction)
{
	ASSERT_EQ(0, setenv("FERRY_PRODUCT", "350", 1));
	ASSERT_TRUE(RUN(all_combinations, .size = 3));
}

TEST_RANKS(scratch_memory_does_not_grow_with_the_data, .size = 4)
{
	const size_t bytes = 4 << 20, scratch = 256 << 10;
	uint64_t before;
	void *data;

	OK(aclrtMalloc(&data, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
	before = bytes_held_on_devices();
	MUST(before >= bytes);
	for (size_t count = 1; count <= bytes / sizeof(int32_t); count *= 4) {
		OK(HcclAllReduce(data, data, count, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM,
				 rank->comm, rank->stream));
		OK(HcclReduce(data, data, count, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM, 0,
			      rank->comm, rank->stream));
		MUST(bytes_held_on_devices() - before <= scratch);
		OK(aclrtSynchronizeStream(rank->stream));
	}
}

/* With four ranks, blocks above 128 KiB take a step for each peer. Ranks may differ in that. */
TEST_RANKS(blocks_larger_than_the_scratch_buffer, .size = 4)
{
	const struct input input = { first_seed(), HCCL_DATA_TYPE_INT64, true, HCCL_REDUCE_SUM };
	const struct trial trials[] = {
		{ ALL_REDUCE, input, APART, .count = 4 * 16384 + 1 },
		{ ALL_REDUCE, input, AT_START, .count = 4 * 16384 },
		{ REDUCE, input, APART, .root = 2, .count = 20001 },
		{ REDUCE_SCATTER, input, AT_START, .count = 16385 },
		{ REDUCE_SCATTER_V, input, APART, .matrix = { 20000, 5, 0, 17000 } },
	};

	for (size_t i = 0; i < COUNT_OF(trials); i++)
		run_trial(rank, &trials[i]);
}

/* These sums round, so any change of order shows. The ranks arrive in another order each time. */
TEST_RANKS(rounding_is_the_same_on_every_rank_and_run, .size = 5, .threads = true)
{
	enum {
		COUNT = 6000,
		BYTES = COUNT * sizeof(float)
	};
	char *send = device_pattern(BYTES, 0), *receive = device_pattern(BYTES, 0);
	uint64_t random = rank->id;
	float first[COUNT], values[COUNT];

	for (size_t i = 0; i < COUNT; i++)
		values[i] = (float)(int32_t)next_random(&random) / (float)(1 + i % 1000);
	upload(send, values, BYTES);
	for (uint32_t run = 0; run < rank->size; run++) {
		for (uint32_t turn = 0; turn < rank->size; turn++) {
			if ((turn * (run % 4 + 1) + run) % rank->size == rank->id)
				OK(HcclAllReduce(send, receive, COUNT, HCCL_DATA_TYPE_FP32,
						 HCCL_REDUCE_SUM, rank->comm, rank->stream));
			meet(rank);
		}
		OK(aclrtSynchronizeStream(rank->stream));
		download(values, receive, BYTES);
		if (run == 0) {
			OK(HcclBroadcast(receive, COUNT, HCCL_DATA_TYPE_FP32, 0, rank->comm,
					 rank->stream));
			OK(aclrtSynchronizeStream(rank->stream));
			download(first, receive, BYTES);
		}
		MUST_EQ(0, memcmp((char *)first, (char *)values, BYTES));
	}
}

TEST_HARNESS_MAIN
