// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every collective against a plain reference, with random types, counts, roots and placements. All
 * ranks draw the same numbers. FERRY_SEED picks another sequence.
 */
#include <harness.h>

#include "ranks.h"
#include "reference.h"

#define MAX_RANKS 13
#define GUARD_BYTES 16
#define UNTOUCHED 0xa5

enum kind {
	ALL_REDUCE,
	REDUCE,
	REDUCE_SCATTER,
	REDUCE_SCATTER_V,
	BROADCAST,
	ALL_GATHER,
	SCATTER,
	ALL_TO_ALL,
	ALL_GATHER_V,
	ALL_TO_ALL_V,
	ALL_TO_ALL_VC,
	KINDS,
};

enum placement {
	APART,
	IN_OWN_BLOCK, /* the smaller buffer is this rank's block of the larger one */
	AT_START, /* both have one address */
	PLACEMENTS,
};

struct trial {
	enum kind kind;
	struct input input;
	enum placement placement;
	uint32_t root;
	uint64_t count;
	uint64_t
		matrix[MAX_RANKS * MAX_RANKS]; /* for the V calls; those with one array use row 0 */
	uint64_t gap; /* between the blocks of the V calls */
};

/* One rank's view of a trial, in elements. */
struct shape {
	uint64_t send_counts[MAX_RANKS];
	uint64_t send_starts[MAX_RANKS];
	uint64_t receive_counts[MAX_RANKS];
	uint64_t receive_starts[MAX_RANKS];
	size_t sent;
	size_t received;
};

static bool sends_blocks(enum kind kind)
{
	return kind == REDUCE_SCATTER || kind == REDUCE_SCATTER_V || kind == SCATTER ||
	       kind == ALL_TO_ALL || kind >= ALL_TO_ALL_V;
}

static bool receives_blocks(enum kind kind)
{
	return kind == ALL_GATHER || kind >= ALL_TO_ALL;
}

static uint64_t count_between(const struct trial *trial, uint32_t size, uint32_t from, uint32_t to)
{
	if (trial->kind == ALL_GATHER_V)
		return trial->matrix[from];
	if (trial->kind == REDUCE_SCATTER_V)
		return trial->matrix[to];
	return trial->kind >= ALL_TO_ALL_V ? trial->matrix[from * size + to] : trial->count;
}

/* Returns the buffer's length. With a gap, the blocks are also in reverse order. */
static size_t lay_out(const uint64_t *counts, uint32_t size, uint64_t gap, uint64_t *starts)
{
	size_t end = 0;

	for (uint32_t i = 0; i < size; i++) {
		uint32_t rank = gap ? size - 1 - i : i;

		starts[rank] = end + gap;
		end = starts[rank] + counts[rank];
	}
	return end;
}

static struct shape shape_of(const struct trial *trial, uint32_t id, uint32_t size)
{
	struct shape shape = { 0 };

	for (uint32_t peer = 0; peer < size; peer++) {
		shape.send_counts[peer] = count_between(trial, size, id, peer);
		shape.receive_counts[peer] = count_between(trial, size, peer, id);
	}
	shape.sent = sends_blocks(trial->kind) ?
			     lay_out(shape.send_counts, size, trial->gap, shape.send_starts) :
			     shape.send_counts[id];
	shape.received = receives_blocks(trial->kind) ? lay_out(shape.receive_counts, size,
								trial->gap, shape.receive_starts) :
							shape.receive_counts[id];
	return shape;
}

static HcclResult call(const struct rank *rank, const struct trial *trial,
		       const struct shape *shape, char *send, char *receive)
{
	HcclReduceOp reduction = trial->input.reduction;
	HcclDataType type = trial->input.type;
	aclrtStream stream = rank->stream;
	uint64_t count = trial->count;
	HcclComm comm = rank->comm;

	switch (trial->kind) {
	case ALL_REDUCE:
		return HcclAllReduce(send, receive, count, type, reduction, comm, stream);
	case REDUCE:
		return HcclReduce(send, receive, count, type, reduction, trial->root, comm, stream);
	case REDUCE_SCATTER:
		return HcclReduceScatter(send, receive, count, type, reduction, comm, stream);
	case REDUCE_SCATTER_V:
		return HcclReduceScatterV(send, shape->send_counts, shape->send_starts,
					  shape->received ? receive : NULL, shape->received, type,
					  reduction, comm, stream);
	case BROADCAST:
		return HcclBroadcast(receive, count, type, trial->root, comm, stream);
	case ALL_GATHER:
		return HcclAllGather(send, receive, count, type, comm, stream);
	case SCATTER:
		return HcclScatter(rank->id == trial->root ? send : NULL, receive, count, type,
				   trial->root, comm, stream);
	case ALL_TO_ALL:
		return HcclAlltoAll(send, count, type, receive, count, type, comm, stream);
	case ALL_GATHER_V:
		return HcclAllGatherV(shape->sent ? send : NULL, shape->sent, receive,
				      shape->receive_counts, shape->receive_starts, type, comm,
				      stream);
	case ALL_TO_ALL_V:
		return HcclAlltoAllV(send, shape->send_counts, shape->send_starts, type, receive,
				     shape->receive_counts, shape->receive_starts, type, comm,
				     stream);
	default:
		return HcclAlltoAllVC(send, trial->matrix, type, receive, type, comm, stream);
	}
}

static void write_expected(const struct rank *rank, const struct trial *trial,
			   const struct shape *shape, char *to)
{
	const struct input *input = &trial->input;

	if (input->reduced) {
		if (trial->kind != REDUCE || rank->id == trial->root)
			write_reduction(input, rank->size, shape->send_starts[rank->id],
					shape->received, to);
		return;
	}
	for (uint32_t peer = 0; peer < rank->size; peer++) {
		if (receives_blocks(trial->kind) || peer == trial->root)
			write_input(input, peer,
				    shape_of(trial, peer, rank->size).send_starts[rank->id],
				    shape->receive_counts[peer],
				    to + shape->receive_starts[peer] * type_bytes(input->type));
	}
}

/* Both buffers lie in one allocation, all of which is compared, so a stray write shows too. */
static void run_trial(const struct rank *rank, const struct trial *trial)
{
	const struct shape shape = shape_of(trial, rank->id, rank->size);
	size_t unit = type_bytes(trial->input.type);
	size_t bytes = (shape.sent + shape.received) * unit + 3 * GUARD_BYTES;
	size_t send = GUARD_BYTES, receive = GUARD_BYTES;
	char *expected = malloc(bytes), *seen = malloc(bytes), *device;

	if (trial->placement == APART) {
		receive += shape.sent * unit + GUARD_BYTES;
	} else if (trial->placement == IN_OWN_BLOCK) {
		send += shape.receive_starts[rank->id] * unit;
		receive += shape.send_starts[rank->id] * unit;
	}
	MUST(expected && seen);
	memset(expected, UNTOUCHED, bytes);
	write_input(&trial->input, rank->id, 0, shape.sent, expected + send);
	OK(aclrtMalloc((void **)&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
	upload(device, expected, bytes);

	OK(call(rank, trial, &shape, device + send, device + receive));
	write_expected(rank, trial, &shape, expected + receive);
	/* This rank's block of the input is where such a call builds its result. */
	if (trial->kind == REDUCE_SCATTER && trial->placement == AT_START)
		write_expected(rank, trial, &shape,
			       expected + send + shape.send_starts[rank->id] * unit);
	OK(aclrtSynchronizeStream(rank->stream));

	download(seen, device, bytes);
	if (memcmp(expected, seen, bytes) != 0)
		fprintf(stderr, "# kind %d, type %d, reduction %d, placement %d, count %zu\n",
			trial->kind, trial->input.type, trial->input.reduction, trial->placement,
			(size_t)trial->count);
	MUST_EQ(0, memcmp(expected, seen, bytes));
	OK(aclrtFree(device));
	free(expected);
	free(seen);
}

/* On the product 350, which has the most. */
static bool is_supported(enum kind kind, HcclDataType type, HcclReduceOp reduction)
{
	if (type == HCCL_DATA_TYPE_INT128 || !type_bytes(type))
		return false;
	if (kind >= BROADCAST)
		return true;
	if (type == HCCL_DATA_TYPE_INT16 || type == HCCL_DATA_TYPE_BFP16)
		return reduction != HCCL_REDUCE_PROD;
	if (type == HCCL_DATA_TYPE_UINT64 || type == HCCL_DATA_TYPE_FP64)
		return kind != REDUCE_SCATTER_V;
	return type <= HCCL_DATA_TYPE_INT64;
}

static struct trial draw_trial(uint64_t *random, enum kind kind, uint32_t size)
{
	static const uint64_t counts[] = { 1, 2, 3, 12, 63, 257, 1023, 1025, 4099 };
	struct trial trial = { .kind = kind, .input.reduced = kind < BROADCAST };

	trial.input.seed = next_random(random);
	do {
		trial.input.type = next_random(random) % (HCCL_DATA_TYPE_FP8E8M0 + 1);
		trial.input.reduction = next_random(random) % (HCCL_REDUCE_MIN + 1);
	} while (!is_supported(kind, trial.input.type, trial.input.reduction));
	trial.root = next_random(random) % size;
	trial.count = counts[next_random(random) % COUNT_OF(counts)];
	for (uint32_t i = 0; i < size * size; i++)
		trial.matrix[i] = next_random(random) % 4 ? next_random(random) % 700 : 0;
	if (kind == REDUCE_SCATTER_V || kind == ALL_GATHER_V || kind == ALL_TO_ALL_V)
		trial.gap = next_random(random) % 3;
	else if (kind == BROADCAST)
		trial.placement = AT_START;
	else if (kind < ALL_TO_ALL)
		trial.placement = next_random(random) % PLACEMENTS;
	return trial;
}

static uint64_t first_seed(void)
{
	const char *text = getenv("FERRY_SEED") ?: getenv("HCCL_TEST_SEED");

	return text ? strtoull(text, NULL, 0) : 1;
}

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
				call(rank, &trial, &shape, (char *)rank, (char *)rank));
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
