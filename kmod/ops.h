/* SPDX-License-Identifier: GPL-2.0-only */
/* The opcodes: how each is described to the engine, and what they share with each other. */
#ifndef FERRY_OPS_H
#define FERRY_OPS_H

#include "engine.h"

/* The fields of struct ferry_op that an opcode can use. */
enum ferry_field {
	FERRY_USES_LINK = BIT(0),
	FERRY_USES_MODE = BIT(1),
	FERRY_USES_ELEMENT = BIT(2),
	FERRY_USES_LANE = BIT(3),
	FERRY_USES_TIMEOUT = BIT(4),
	FERRY_USES_DST_OFFSET = BIT(5),
	FERRY_USES_SRC_OFFSET = BIT(6),
	FERRY_USES_LENGTH = BIT(7),
	FERRY_USES_VALUE = BIT(8),
	FERRY_USES_TRANSFER = FERRY_USES_LINK | FERRY_USES_DST_OFFSET | FERRY_USES_SRC_OFFSET |
			      FERRY_USES_LENGTH,
};

/*
 * How one opcode is checked and run. Each callback gets a request that the caller owns, in
 * process context and with no waitlist's lock held.
 */
struct ferry_op_type {
	/* The enum ferry_field bits of the fields that it uses. The other fields must be zero. */
	u16 fields;
	/* The flags that it accepts besides FERRY_OP_STEP and FERRY_OP_RECORD. */
	u8 flags;
	/* The enum ferry_type bits that each operand may have, or zero if it is unused. */
	u8 dst_types;
	u8 src_types;
	/* It can be parked even on an unimpaired link, so its batch must be timed. */
	bool waits;
	/* With a length of zero, it needs no buffer. */
	bool may_be_empty;
	/* Up to this length, on an unimpaired link, one run() without start() completes it. */
	u16 short_bytes;

	/* Optional. Checks it at submit, after its operands. Returns zero or a negative errno. */
	int (*check)(struct ferry_request *request);
	/* Optional. Undoes check(), for a batch that is not queued after all. */
	void (*discard)(struct ferry_request *request);
	/* Starts it, in the queue's order. This must not wait for another request. */
	int (*start)(struct ferry_request *request, struct ferry_pass *pass);
	/* Does at most FERRY_CHUNK bytes of a ready request's work. */
	int (*run)(struct ferry_request *request, struct ferry_pass *pass);
	/* Optional. Called at resume_at, once it is unparked. By default it becomes ready. */
	int (*resume)(struct ferry_request *request, struct ferry_pass *pass);
	/*
	 * Optional. Takes over a request that must end early, whether that has not started, was
	 * withdrawn from a waitlist or was ready. By default it finishes with @error.
	 */
	void (*abort)(struct ferry_request *request, int error);
};

/* ops.c */

/* The type of each enum ferry_opcode. */
extern const struct ferry_op_type *const ferry_op_types[];

/*
 * Check the operation in @request, whose @op and @batch the caller has set, and take references
 * to its operands. Return zero, or the errno that refuses the submit. After a failure the
 * request owns no reference, but the batch may have gained some. May sleep.
 */
int ferry_request_prepare(struct ferry_request *request);

/*
 * Keep the pages of a request that is about to start in place. Return false if they are revoked.
 * ferry_request_put_operands() lets go of them. Both serve any context.
 */
bool ferry_request_hold_pages(struct ferry_request *request);
void ferry_request_release_pages(struct ferry_request *request);

/* Drop the references that @request owns, in any context. Those of its batch stay. */
static inline void ferry_request_put_operands(struct ferry_request *request)
{
	if (request->holds_pages)
		ferry_request_release_pages(request);
	if (request->owns_dst_ref)
		ferry_object_put_atomic(request->dst);
	if (request->owns_src_ref)
		ferry_object_put_atomic(request->src);
}

/* op_*.c */
extern const struct ferry_op_type ferry_nop, ferry_copy, ferry_fill, ferry_reduce;
extern const struct ferry_op_type ferry_send, ferry_receive, ferry_agree;
extern const struct ferry_op_type ferry_read, ferry_write, ferry_host;
extern const struct ferry_op_type ferry_signal, ferry_wait, ferry_store, ferry_timestamp;

/* op_memory.c */

/*
 * Check the operator, the element type and the target's alignment of a REDUCE or a reducing
 * RECEIVE. Return -EOPNOTSUPP for an unknown operator or type, or -EINVAL for another fault.
 */
int ferry_check_reduction(struct ferry_request *request);

/* Return true if @source's src is aligned for the elements of @target, a checked reduction. */
bool ferry_source_aligned(struct ferry_request *target, struct ferry_request *source);

/*
 * Copy @length bytes, at @offset into the transfer, from @source's src to @target's dst. If
 * @target is a reduction, combine them instead, without losing a concurrent reduction's update.
 * The two requests are the ends of a message, or the same COPY or REDUCE.
 */
void ferry_move(struct ferry_request *target, struct ferry_request *source, u64 offset,
		size_t length);

/* op_message.c */

/*
 * Return the id that both ends of a message share, in any context and under any lock. Return
 * zero if @request is not a message or has no place in its FIFO.
 */
u64 ferry_message_id(struct ferry_request *request);

/* op_word.c */

/* Check the element type of a WAIT or a STORE. Return zero or -EINVAL. */
int ferry_check_word_type(struct ferry_request *request);

/* This is both start() and resume() for a WAIT on a word. */
int ferry_word_await(struct ferry_request *request, struct ferry_pass *pass);

/* Take a WAIT on a word off its poller, if it is on one. This must precede its finish. */
void ferry_word_stop_polling(struct ferry_request *request);

#endif /* FERRY_OPS_H */
