/* SPDX-License-Identifier: MIT */
/*
 * The value of a HOST operation that stands in for a message or an agreement between hosts. It says
 * enough for any process to name that operation in a report.
 */
#ifndef SHIM_CORE_COMM_REMOTE_OP_H
#define SHIM_CORE_COMM_REMOTE_OP_H

#include "core/comm/peers.h"

#define SHIM_REMOTE_SERIALS (1U << 27)

union shim_remote_op {
	struct {
		uint64_t
			serial : 27; /* The router finds its own record of the operation by this. */
		uint64_t peer : 12;
		uint64_t rank : 12;
		uint64_t type : 8;
		uint64_t lane : 1;
		uint64_t opcode : 4; /* The small numbers of host tasks leave this zero. */
	};
	uint64_t value;
};

_Static_assert(SHIM_MAX_RANKS <= 1 << 12, "a rank must fit");

/*
 * If @op is such an operation, this turns it back, gives its rank and its peer, and returns true.
 * The group's handle and an agreement's descriptor stay unknown, and are zero.
 */
static inline bool shim_restore_remote_op(struct ferry_op *op, uint32_t *rank, uint32_t *peer)
{
	const union shim_remote_op remote = { .value = op->value };
	const struct shim_block block = { op->src, 0, op->src_offset, op->length };

	if (op->opcode != FERRY_OP_HOST || !remote.opcode)
		return false;
	op->opcode = remote.opcode;
	op->value = remote.type;
	op->mode = op->dst = 0;
	*rank = remote.rank;
	*peer = op->opcode == FERRY_OP_AGREE ? FERRY_NO_RANK : (uint32_t)remote.peer;
	if (op->opcode != FERRY_OP_AGREE)
		shim_group_set_message(&(struct shim_group){ 0 }, op, remote.lane, *peer, block);
	return true;
}

/*
 * Makes such an operation's entry in the list of waits a wait for a rank whose process is unknown.
 */
static inline bool shim_restore_remote_wait(struct ferry_wait_entry *wait)
{
	if (!shim_restore_remote_op(&wait->op, &wait->rank, &wait->peer))
		return false;
	if (wait->target == FERRY_TARGET_HOST)
		wait->target = FERRY_TARGET_RANK;
	return true;
}

#endif
