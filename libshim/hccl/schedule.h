/* SPDX-License-Identifier: MIT */
#ifndef SHIM_HCCL_SCHEDULE_H
#define SHIM_HCCL_SCHEDULE_H

#include "hccl/private.h"

/* Builds a collective as one batch: an agreement, and then steps of messages and local work. */

/* Bytes of a driver buffer. An empty block is all zeros. */
struct hccl_block {
	uint32_t handle;
	enum ferry_link link; /* if the buffer is an import */
	uint64_t offset;
	uint64_t bytes;
};

/* A buffer divided among the ranks. */
struct hccl_layout {
	struct hccl_block whole;
	uint64_t stride; /* without @counts: bytes of each block, until @whole is used up */
	uint32_t first; /* without @counts: the rank that has the first block */
	const uint64_t *counts;
	const uint64_t *displacements;
	uint32_t element_bytes; /* the unit of those two */
};

struct hccl_schedule {
	const struct hccl_call *call;
	union hccl_descriptor descriptor;
	struct shim_batch *batch;
	bool new_step; /* the next operation begins one */
};

static inline struct hccl_block hccl_block_of(const struct hccl_layout *layout, uint32_t rank)
{
	struct hccl_block block = layout->whole;
	uint64_t start = (rank - layout->first) * layout->stride, bytes = layout->stride;

	if (layout->counts) {
		start = layout->displacements[rank] * layout->element_bytes;
		bytes = layout->counts[rank] * layout->element_bytes;
	}
	if (!bytes || rank < layout->first || start >= block.bytes)
		return (struct hccl_block){ 0 };
	block.offset += start;
	block.bytes = bytes < block.bytes - start ? bytes : block.bytes - start;
	return block;
}

static inline bool hccl_blocks_overlap(struct hccl_block a, struct hccl_block b)
{
	return a.handle == b.handle && a.offset < b.offset + b.bytes &&
	       b.offset < a.offset + a.bytes;
}

static inline bool hccl_blocks_coincide(struct hccl_block a, struct hccl_block b)
{
	return a.handle == b.handle && a.offset == b.offset;
}

/* Makes room for the longest schedule: an all-reduce, with five operations for each rank. */
static inline HcclResult hccl_schedule_reserve(struct hccl_schedule *schedule)
{
	size_t most = 5 * (size_t)schedule->call->comm->size;

	return most <= SHIM_BATCH_INLINE ?
		       HCCL_SUCCESS :
		       hccl_from_errno(shim_batch_reserve(schedule->batch, most));
}

/* Each of these begins a step of its own. */
void hccl_schedule_agree(struct hccl_schedule *schedule);
void hccl_schedule_copy(struct hccl_schedule *schedule, struct hccl_block to,
			struct hccl_block from);

/* Every rank gives @own to all, and gets theirs as the blocks of @all. */
void hccl_schedule_gather(struct hccl_schedule *schedule, struct hccl_block own,
			  const struct hccl_layout *all);

/* @root gives each rank its block of @all, which only it has, and a rank gets it as @own. */
void hccl_schedule_scatter(struct hccl_schedule *schedule, uint32_t root,
			   const struct hccl_layout *all, struct hccl_block own);

/* With @uneven, empty messages are sent too, so that ends which disagree on them fail. */
void hccl_schedule_exchange(struct hccl_schedule *schedule, const struct hccl_layout *sent,
			    const struct hccl_layout *received, bool uneven);

/* Every rank gets, as @result, the reduction of its block of all ranks' @input. */
void hccl_schedule_reduce(struct hccl_schedule *schedule, const struct hccl_layout *input,
			  struct hccl_block result);

/* Queues the batch, or holds it if a group is open. @bytes is its size to the group. */
HcclResult hccl_schedule_end(struct hccl_schedule *schedule, uint64_t bytes);

/* Queues a finished batch behind the communicator's earlier collectives, on whatever stream. */
HcclResult hccl_submit_collective(const struct hccl_call *call, struct ferry_op *ops,
				  uint32_t count);

#endif
