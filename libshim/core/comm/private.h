/* SPDX-License-Identifier: MIT */
/*
 * core/comm moves data between ranks. A *group* is one rank's membership of a group of the driver's
 * (group.h), and its *peers* say where the ranks are (peers.h). A message carries a *block*, which
 * is a checked range of memory (block.h).
 *
 * A collective is one batch. It begins with an *agreement*, in which the ranks compare their
 * arguments, and goes on in *steps*. The operations of a step run together, and a step starts when
 * the one before it has ended. plan.c divides the buffers into blocks and chooses the steps, and
 * steps.c builds them. A rank's collectives form a *sequence*, and run one after the other.
 *
 * Short messages, agreements and short collectives first try a *mailbox* (mailbox.h).
 *
 * The ranks of a group may be on several *hosts* (hosts.h).
 *
 * Work is queued under a sequence's lock, so that comes before all the locks of core/stream, of its
 * hooks and of the observers. Only the locks of the plug-in hosts/ are taken under groups_lock
 * (group.c).
 */
#ifndef SHIM_CORE_COMM_PRIVATE_H
#define SHIM_CORE_COMM_PRIVATE_H

#include "core/comm/collective.h"

/* Dividing an all-reduce more finely than this would only add messages. */
#define SHIM_MIN_REDUCED_BLOCK_BYTES 4096

/* Returns a rank's block of a buffer that the plan has divided. It may be short or empty. */
static inline struct shim_block shim_block_of(const struct shim_buffer *buffer, uint32_t rank)
{
	struct shim_block block = buffer->whole;
	uint64_t start = (rank - buffer->first) * buffer->stride, bytes = buffer->stride;

	if (buffer->counts) {
		start = buffer->displacements[rank] * buffer->element_bytes;
		bytes = buffer->counts[rank] * buffer->element_bytes;
	}
	if (!bytes || rank < buffer->first || start >= block.bytes)
		return (struct shim_block){ 0 };
	block.offset += start;
	block.bytes = bytes < block.bytes - start ? bytes : block.bytes - start;
	return block;
}

/* Tells whether two blocks start at the same byte. */
static inline bool shim_blocks_coincide(struct shim_block a, struct shim_block b)
{
	return a.handle == b.handle && a.offset == b.offset;
}

/*
 * Gives a seized stream the @left operations, of a batch of @count, that no mailbox has done. If
 * the driver refuses a part of a batch, the ranks are out of step, so this one leaves the group.
 */
int shim_finish_in_driver(struct shim_group *group, struct shim_stream *stream,
			  struct ferry_op *ops, uint32_t left, uint32_t count,
			  struct shim_mark *mark);

/*
 * Merges the runs of messages on which the peers agree, in the group's mailboxes, which the caller
 * has taken. Returns how many operations are left at @ops.
 */
uint32_t shim_merge_runs(struct shim_group *group, struct ferry_op *ops, uint32_t count);

/*
 * Tries a planned collective in the group's mailbox, which the caller has taken. Returns how many
 * of its operations are done: none, the agreement, or all.
 */
uint32_t shim_collective_meet(enum shim_collective_kind kind,
			      const struct shim_collective *collective);

/* steps.c. Each function begins a new step. The batch has room for it. */

/* Copies within this rank, unless @to is empty or the blocks coincide. */
void shim_steps_copy(struct shim_collective *collective, struct shim_block to,
		     struct shim_block from);

/* Every rank gives @own to all, and gets theirs as the blocks of @all. */
void shim_steps_gather(struct shim_collective *collective, struct shim_block own,
		       const struct shim_buffer *all);

/* The root gives each rank its block of the send buffer, which fills that rank's receive buffer. */
void shim_steps_scatter(struct shim_collective *collective);

/* Every rank gives each rank its block of the send buffer, and gets one from each. */
void shim_steps_exchange(struct shim_collective *collective);

/*
 * Every rank gets, as @result, the reduction of its block of all ranks' send buffers. Between hosts
 * it needs scratch memory, and so can fail with -ENOMEM.
 */
int shim_steps_reduce(struct shim_collective *collective, struct shim_block result);

/* two_level.c has the forms of two of those for a group that spans hosts. */
void shim_two_level_gather(struct shim_collective *collective, struct shim_block own,
			   const struct shim_buffer *all);
int shim_two_level_reduce(struct shim_collective *collective, struct shim_block result);

#endif
