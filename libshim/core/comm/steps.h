/* SPDX-License-Identifier: MIT */
/* Appends the operations of a collective's steps to its batch, which has room for them. */
#ifndef SHIM_CORE_COMM_STEPS_H
#define SHIM_CORE_COMM_STEPS_H

#include "core/comm/private.h"

static inline struct ferry_op *add_op(struct shim_collective *collective, enum ferry_opcode opcode,
				      bool reduces)
{
	struct ferry_op *op = shim_batch_add(collective->batch, opcode,
					     collective->new_step ? FERRY_OP_STEP : 0,
					     collective->cookie);

	collective->new_step = false;
	if (reduces) {
		op->mode = collective->mode;
		op->element = collective->element;
	}
	return op;
}

/*
 * An empty message is left out, unless both buffers have arrays. The agreement may not cover those,
 * so it is sent to make ends that differ about it fail.
 */
static inline void add_message(struct shim_collective *collective, enum ferry_opcode opcode,
			       uint32_t peer, struct shim_block block, bool reduces)
{
	struct ferry_op *op;

	if (!block.bytes && !(collective->send.counts && collective->receive.counts))
		return;
	op = add_op(collective, opcode, reduces);
	shim_group_set_message(collective->group, op, SHIM_LANE_COLLECTIVE, peer, block);
	op->link = shim_message_link(collective->group, peer, block);
	op->timeout_ns = collective->timeout_ns;
}

static inline void add_local(struct shim_collective *collective, enum ferry_opcode opcode,
			     struct shim_block to, struct shim_block from)
{
	struct ferry_op *op;

	if (!to.bytes || shim_blocks_coincide(to, from))
		return;
	op = add_op(collective, opcode, opcode == FERRY_OP_REDUCE);
	op->link = to.link ?: from.link;
	op->dst = to.handle;
	op->dst_offset = to.offset;
	op->src = from.handle;
	op->src_offset = from.offset;
	op->length = to.bytes;
}

#endif
