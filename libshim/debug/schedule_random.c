// SPDX-License-Identifier: MIT
/* The choices of FERRY_SCHEDULE=random, which repeat with the seed. */
#include "core/base/fork.h"
#include "core/comm/group.h"
#include "debug/private.h"

/* Each thread has its own sequence, so that a seed repeats however the threads interleave. */
static __thread uint64_t thread_draws;

/* This is SplitMix64. */
uint64_t schedule_random(uint64_t *state)
{
	uint64_t value = *state += SHIM_GOLDEN_RATIO;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}

static uint64_t draw(void)
{
	thread_draws = thread_draws ?: ~schedule_settings.seed;
	return schedule_random(&thread_draws);
}

uint32_t schedule_pick(uint32_t min, uint32_t max)
{
	return min < max ? min + draw() % ((uint64_t)max - min + 1) : max;
}

void schedule_shuffle_records(struct ferry_record *records, uint32_t count)
{
	for (; count > 1; count--) {
		struct ferry_record last = records[count - 1], *other = &records[draw() % count];

		records[count - 1] = *other;
		*other = last;
	}
}

struct ranked_op {
	uint64_t key;
	uint32_t index;
	struct ferry_op op;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked_op *a = left, *b = right;

	if (a->key != b->key)
		return SHIM_COMPARE(a->key, b->key);
	return SHIM_COMPARE(a->index, b->index);
}

/* Messages in one direction for one peer get the same key, and so keep their order. */
static uint64_t key_of(const struct ferry_op *op, uint32_t index, uint64_t salt)
{
	if (op->opcode == FERRY_OP_SEND)
		salt += 3 * (uint64_t)shim_message_peer(op);
	else if (op->opcode == FERRY_OP_RECEIVE)
		salt += 3 * (uint64_t)shim_message_peer(op) + 1;
	else
		salt += 3 * (uint64_t)index + 2;
	return schedule_random(&salt);
}

static bool moves_data(const struct ferry_op *op)
{
	return op->opcode == FERRY_OP_SEND || op->opcode == FERRY_OP_RECEIVE ||
	       op->opcode == FERRY_OP_COPY || op->opcode == FERRY_OP_READ ||
	       op->opcode == FERRY_OP_WRITE;
}

static void shuffle_step(struct ferry_op *ops, uint32_t count)
{
	struct ranked_op *ranked = calloc(count, sizeof(*ranked));
	uint8_t step = ops->flags & FERRY_OP_STEP;
	uint64_t salt = draw();

	if (!ranked)
		return;
	ops->flags &= ~FERRY_OP_STEP;
	for (uint32_t i = 0; i < count; i++)
		ranked[i] = (struct ranked_op){ key_of(&ops[i], i, salt), i, ops[i] };
	qsort(ranked, count, sizeof(*ranked), compare_ranked);
	for (uint32_t i = 0; i < count; i++)
		ops[i] = ranked[i].op;
	ops->flags |= step;
	free(ranked);
}

void schedule_shuffle_steps(struct ferry_op *ops, uint32_t count)
{
	for (uint32_t start = 0, end; start < count; start = end) {
		bool only_data = moves_data(&ops[start]);

		for (end = start + 1; end < count && !(ops[end].flags & FERRY_OP_STEP); end++)
			only_data &= moves_data(&ops[end]);
		if (only_data && end - start > 1)
			shuffle_step(ops + start, end - start);
	}
}

SHIM_AFTER_FORK(forget_draws)
{
	thread_draws = 0;
}
