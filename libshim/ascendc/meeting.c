// SPDX-License-Identifier: MIT
/*
 * Lets the cores of one kernel wait for each other: in SyncAll, and on flags. Each wait is for a
 * counter to reach a goal, so a wait that could never end is known, and fails the launch.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "ascendc/private.h"

#define BLOCK_FLAG_IDS 64
#define CROSS_FLAG_IDS 16
/* A card counts a flag up to 15, so a key that comes round after more rounds is free again. */
#define KEY_ROUNDS 16

enum meeting {
	MEETING_OF_ALL,
	MEETING_AT_BLOCK_FLAG,
	MEETING_AT_CROSS_FLAG,
	MEETING_OF_PAIR,
};

struct block_flags {
	struct {
		uint32_t raised, lowered;
	} own[SHIM_MAX_CORES][BLOCK_FLAG_IDS];
	/*
	 * The first index tells whether the flag joins a pair. Its first block counts the rounds.
	 */
	struct cross_flag {
		uint32_t sets, waits, rounds;
	} cross[2][SHIM_MAX_CORES][CROSS_FLAG_IDS];
	bool last_set_pairs[SHIM_MAX_CORES][CROSS_FLAG_IDS];
};

static uint32_t key_of(enum meeting meeting, uint32_t block, uint32_t id, uint32_t round)
{
	return ((meeting * SHIM_MAX_CORES + block) * BLOCK_FLAG_IDS + id) * KEY_ROUNDS +
	       round % KEY_ROUNDS;
}

static uint64_t first_cores(uint32_t count)
{
	return UINT64_MAX >> (SHIM_MAX_CORES - count);
}

static void release(struct core *core, uint32_t key)
{
	shim_tell(pipe_drained, &core->block, SHIM_PIPE_ALL);
	shim_tell(block_releasing, &core->block, key);
	pthread_cond_broadcast(&core->launch->sync_changed);
}

static bool is_stuck(const struct launch *launch, const struct member *member)
{
	for (uint32_t i = 0; i < member->blocks; i++) {
		const struct core *core = launch->cores[i];

		if (!(member->returned >> i & 1) &&
		    (core->awaited_in != member || *core->awaited >= core->goal))
			return false;
	}
	return true;
}

/* Waits with the launch's lock. It gives up once a core in @needed has returned, or all wait. */
static bool await(struct core *core, const uint32_t *counter, uint32_t goal, uint64_t needed,
		  uint32_t key)
{
	struct member *member = core_member(core);
	struct launch *launch = core->launch;

	core->awaited_in = member;
	core->awaited = counter;
	core->goal = goal;
	member->waiting++;
	while (*counter < goal && !(member->returned & needed) && !launch->failed &&
	       !is_stuck(launch, member))
		pthread_cond_wait(&launch->sync_changed, &launch->lock);
	member->waiting--;
	core->awaited_in = NULL;
	if (*counter < goal)
		return false;
	shim_tell(block_acquired, &core->block, key);
	return true;
}

static _Noreturn void fail_wait(struct core *core)
{
	core_check_failure(core);
	call_fail(core, "%s would hang: every other core has returned, or waits too",
		  core->block.step.name);
}

void meeting_leave(struct core *core)
{
	struct member *member = core_member(core);
	SHIM_LOCKED(&core->launch->lock);

	member->returned |= 1ULL << core->index;
	if (member->waiting)
		pthread_cond_broadcast(&core->launch->sync_changed);
}

static void check_all_run(struct core *core)
{
	const long long blocks = core_member(core)->blocks;

	if (blocks > core->launch->core_count)
		call_fail(core, "%s would hang: only %u of the %lld blocks run at a time",
			  core->block.step.name, core->launch->core_count, blocks);
}

/* On failure, *absent has those of the first @count cores that have returned. */
static bool meet(struct core *core, uint32_t count, uint64_t *absent)
{
	struct member *member = core_member(core);
	SHIM_LOCKED(&core->launch->lock);
	const uint32_t round = member->sync_round, key = key_of(MEETING_OF_ALL, 0, 0, round);

	shim_tell(pipe_drained, &core->block, SHIM_PIPE_ALL);
	shim_tell(block_releasing, &core->block, key);
	if (++member->syncing == count) {
		member->syncing = 0;
		member->sync_round++;
		pthread_cond_broadcast(&core->launch->sync_changed);
	}
	if (await(core, &member->sync_round, round + 1, first_cores(count), key))
		return true;
	*absent = member->returned & first_cores(count);
	return false;
}

void ferry_ascendc_sync_first(int64_t count)
{
	struct core *core = current_core();
	uint64_t absent;

	core->block.step.name = "SyncAll";
	check_all_run(core);
	if (count <= core->index || count > core_member(core)->blocks)
		call_fail(core, "SyncAll: this core is not among the first %lld of %lld blocks",
			  (long long)count, core_member(core)->blocks);
	if (meet(core, count, &absent))
		return;
	if (!absent)
		fail_wait(core);
	core_check_failure(core);
	core_fail(core, __builtin_ctzll(absent),
		  "it returned without the SyncAll in which core %u waits", core->index);
}

void ferry_ascendc_sync_all(void)
{
	struct core *core = current_core();
	const long long blocks = core_member(core)->blocks;

	if (blocks < core->launch->core_count)
		call_fail(core,
			  "SyncAll would hang: this member has %lld of the SuperKernel's %u cores",
			  blocks, core->launch->core_count);
	ferry_ascendc_sync_first(blocks);
}

static struct block_flags *make_flags(struct core *core)
{
	struct member *member = core_member(core);
	SHIM_LOCKED(&core->launch->lock);

	return member->flags = member->flags ?: calloc(1, sizeof(*member->flags));
}

/* Returns the member's flags, once it has checked that @block has one of this id. */
static struct block_flags *find_flags(struct core *core, int64_t block, int64_t id, int ids)
{
	const char *call = core->block.step.name;
	struct block_flags *flags;

	check_all_run(core);
	if (block < 0 || block >= core_member(core)->blocks)
		call_fail(core, "%s: there is no block %lld", call, (long long)block);
	if (id < 0 || id >= ids)
		call_fail(core, "%s: there is no flag %lld; ids run from 0 to %d", call,
			  (long long)id, ids - 1);
	flags = make_flags(core);
	if (!flags)
		call_fail(core, "%s: out of memory", call);
	return flags;
}

void ferry_ascendc_raise_block_flag(int64_t block, int64_t id)
{
	struct core *core = current_core();
	struct block_flags *flags = find_flags(core, block, id, BLOCK_FLAG_IDS);
	SHIM_LOCKED(&core->launch->lock);

	release(core, key_of(MEETING_AT_BLOCK_FLAG, block, id, ++flags->own[block][id].raised));
}

static bool lower(struct core *core, struct block_flags *flags, uint32_t block, uint32_t id)
{
	SHIM_LOCKED(&core->launch->lock);
	const uint32_t round = ++flags->own[block][id].lowered;

	return await(core, &flags->own[block][id].raised, round, 0,
		     key_of(MEETING_AT_BLOCK_FLAG, block, id, round));
}

void ferry_ascendc_lower_block_flag(int64_t block, int64_t id)
{
	struct core *core = current_core();

	if (!lower(core, find_flags(core, block, id, BLOCK_FLAG_IDS), block, id))
		fail_wait(core);
}

static uint32_t first_of_group(const struct core *core, bool pairs)
{
	return pairs ? core->index & ~1U : 0;
}

static uint32_t cross_key(const struct core *core, bool pairs, uint32_t id, uint32_t round)
{
	return key_of(pairs ? MEETING_OF_PAIR : MEETING_AT_CROSS_FLAG, first_of_group(core, pairs),
		      id, round);
}

void ferry_ascendc_set_cross_flag(int64_t id, bool pairs)
{
	struct core *core = current_core();
	struct block_flags *flags = find_flags(core, 0, id, CROSS_FLAG_IDS);
	const uint32_t first = first_of_group(core, pairs), blocks = core_member(core)->blocks;
	SHIM_LOCKED(&core->launch->lock);
	const uint32_t sets = ++flags->cross[pairs][core->index][id].sets;
	uint32_t rounds = sets;

	for (uint32_t i = first; i < (pairs ? MIN(first + 2, blocks) : blocks); i++)
		rounds = MIN(rounds, flags->cross[pairs][i][id].sets);
	flags->cross[pairs][first][id].rounds = rounds;
	flags->last_set_pairs[core->index][id] = pairs;
	release(core, cross_key(core, pairs, id, sets));
}

static bool await_group(struct core *core, struct block_flags *flags, uint32_t id)
{
	SHIM_LOCKED(&core->launch->lock);
	const bool pairs = flags->last_set_pairs[core->index][id];
	const uint32_t round = ++flags->cross[pairs][core->index][id].waits;

	return await(core, &flags->cross[pairs][first_of_group(core, pairs)][id].rounds, round, 0,
		     cross_key(core, pairs, id, round));
}

void ferry_ascendc_wait_cross_flag(int64_t id)
{
	struct core *core = current_core();

	if (!await_group(core, find_flags(core, 0, id, CROSS_FLAG_IDS), id))
		fail_wait(core);
}
