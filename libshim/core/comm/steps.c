// SPDX-License-Identifier: MIT
/*
 * Builds the steps of collectives.
 *
 * All ranks share one memory bus, so relaying through rings or trees gains nothing, while every
 * step that waits for a peer can cost a sleep. Data therefore goes straight to the rank that needs
 * it, in as few steps as can be.
 *
 * Each element is reduced on one rank only, in a fixed order: its own value, and then those of the
 * ranks below it, wrapping around. That makes the bits the same on every rank and in every run.
 */
#include "core/comm/steps.h"
#include "core/device/ioctl.h"

#define SCRATCH_BYTES (256 << 10)

/* Return the ranks that are @turn places above and below this one, wrapping around. */
static uint32_t above(const struct shim_group *group, uint32_t turn)
{
	uint32_t rank = group->rank + turn;

	return rank < group->size ? rank : rank - group->size;
}

static uint32_t below(const struct shim_group *group, uint32_t turn)
{
	return above(group, group->size - turn);
}

/* Sends @peer its block of the send buffer. */
static inline void send_block(struct shim_collective *collective, uint32_t peer)
{
	add_message(collective, FERRY_OP_SEND, peer, shim_block_of(&collective->send, peer), false);
}

void shim_steps_copy(struct shim_collective *collective, struct shim_block to,
		     struct shim_block from)
{
	collective->new_step = true;
	add_local(collective, FERRY_OP_COPY, to, from);
}

void shim_steps_gather(struct shim_collective *collective, struct shim_block own,
		       const struct shim_buffer *all)
{
	const struct shim_group *group = collective->group;

	if (unlikely(group->layout)) {
		shim_two_level_gather(collective, own, all);
		return;
	}
	collective->new_step = true;
	for (uint32_t turn = 1; turn < group->size; turn++) {
		uint32_t from = below(group, turn);

		add_message(collective, FERRY_OP_SEND, above(group, turn), own, false);
		add_message(collective, FERRY_OP_RECEIVE, from, shim_block_of(all, from), false);
	}
	add_local(collective, FERRY_OP_COPY, shim_block_of(all, group->rank), own);
}

void shim_steps_scatter(struct shim_collective *collective)
{
	const struct shim_group *group = collective->group;
	struct shim_block own = collective->receive.whole;

	collective->new_step = true;
	if (group->rank != collective->root) {
		add_message(collective, FERRY_OP_RECEIVE, collective->root, own, false);
		return;
	}
	for (uint32_t turn = 1; turn < group->size; turn++)
		send_block(collective, above(group, turn));
	/* In place, the root's own block may replace one that has to be sent first. */
	shim_steps_copy(collective, own, shim_block_of(&collective->send, group->rank));
}

void shim_steps_exchange(struct shim_collective *collective)
{
	const struct shim_group *group = collective->group;
	const struct shim_buffer *output = &collective->receive;

	collective->new_step = true;
	for (uint32_t turn = 1; turn < group->size; turn++) {
		uint32_t from = below(group, turn);

		send_block(collective, above(group, turn));
		add_message(collective, FERRY_OP_RECEIVE, from, shim_block_of(output, from), false);
	}
	add_local(collective, FERRY_OP_COPY, shim_block_of(output, group->rank),
		  shim_block_of(&collective->send, group->rank));
}

/* Returns the scratch buffer, or zero without memory. One serves all, as none run at once. */
static uint32_t get_scratch(struct shim_sequence *sequence, uint32_t device)
{
	struct ferry_buffer_alloc args = { .length = SCRATCH_BYTES, .device = device };
	SHIM_LOCKED(&sequence->lock);

	if (!sequence->scratch && shim_sys_buffer_alloc(&args) == 0)
		sequence->scratch = args.out_handle;
	return sequence->scratch;
}

/* Returns where the block of @turn waits in the scratch buffer. The first turn needs no room. */
static struct shim_block staged(uint32_t scratch, uint64_t bytes, uint32_t turn)
{
	return (struct shim_block){ scratch, FERRY_LINK_NONE, (turn - 2) * bytes, bytes };
}

/*
 * Only one peer's block can be reduced as it arrives, or the order would vary. Small blocks of the
 * others arrive in the same step, in the scratch buffer. Large ones take a step for each peer,
 * which their size pays for. Both give the same bits, and each rank can choose for itself.
 */
int shim_steps_reduce(struct shim_collective *collective, struct shim_block result)
{
	const struct shim_group *group = collective->group;
	uint32_t scratch = 0;

	if (unlikely(group->layout))
		return shim_two_level_reduce(collective, result);
	if (group->size > 2 && result.bytes && result.bytes <= SCRATCH_BYTES / (group->size - 2))
		scratch = get_scratch(collective->sequence, group->device);
	shim_steps_copy(collective, result, shim_block_of(&collective->send, group->rank));
	for (uint32_t turn = 1; turn < group->size; turn++) {
		bool reduces = turn == 1 || (result.bytes && !scratch);

		collective->new_step |= reduces;
		send_block(collective, above(group, turn));
		add_message(collective, FERRY_OP_RECEIVE, below(group, turn),
			    reduces ? result : staged(scratch, result.bytes, turn), reduces);
	}
	for (uint32_t turn = 2; scratch && turn < group->size; turn++) {
		collective->new_step = true;
		add_local(collective, FERRY_OP_REDUCE, result, staged(scratch, result.bytes, turn));
	}
	return 0;
}
