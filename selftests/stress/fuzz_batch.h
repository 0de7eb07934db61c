/* SPDX-License-Identifier: GPL-2.0-only */
/* The fuzzer's random batches. */
#ifndef SELFTESTS_FUZZ_BATCH_H
#define SELFTESTS_FUZZ_BATCH_H

#include "fuzz.h"

static __u64 any_timeout(void)
{
	return ONE_OF(0, 1, below(MILLISECOND), below(5 * MILLISECOND), below(5 * MILLISECOND));
}

static void make_reducing(struct ferry_op *op)
{
	op->mode = FERRY_REDUCE_SUM + below(FERRY_REDUCE_MIN);
	op->element = FERRY_ELEMENT_S8 + below(FERRY_ELEMENT_F64);
	op->length &= ~7ULL;
	op->dst_offset &= ~7ULL;
	if (op->opcode == FERRY_OP_REDUCE)
		op->src_offset &= ~7ULL;
}

static __u8 any_word_type(void)
{
	return ONE_OF(FERRY_ELEMENT_NONE, FERRY_ELEMENT_U32, FERRY_ELEMENT_U64);
}

static struct ferry_op any_wait(struct open_file *file)
{
	enum kind kind = ONE_OF(COUNTER, COUNTER, QUEUE, BUFFER);
	struct object *object = any_object(file, kind);
	struct ferry_op op = WAIT(object->handle, below(4), .timeout_ns = any_timeout());

	if (kind == QUEUE)
		op.value = object->extent;
	else
		op.mode = below(FERRY_WAIT_NOR + 1);
	if (kind == COUNTER)
		op.flags = random_bits() & (FERRY_OP_CONSUME | FERRY_OP_LOCAL);
	if (kind == BUFFER)
		op.element = any_word_type();
	if (op.element)
		op.dst_offset = random_bits();
	return op;
}

static struct ferry_op any_op(struct open_file *file)
{
	struct object *to = any_object(file, BUFFER), *from = any_object(file, BUFFER);
	struct object *member = any_object(file, MEMBER);
	__u64 length = any_length(to->extent < from->extent ? to->extent : from->extent);
	__u32 stored = any_object(file, STORED_FILE)->handle;
	struct ferry_op op = COPY(to->handle, from->handle, length, .link = any_link(),
				  .dst_offset = any_offset(to->extent, length),
				  .src_offset = any_offset(from->extent, length));

	op.opcode = below(OPCODES);
	switch (op.opcode) {
	case FERRY_OP_COPY:
		op.value = one_in(2) ? 0 : any_length(2 * length + 1);
		return op;
	case FERRY_OP_FILL:
		return FILL(op.dst, below(3), length, .dst_offset = op.dst_offset, .link = op.link);
	case FERRY_OP_REDUCE:
		make_reducing(&op);
		return op;
	case FERRY_OP_SEND:
		return SEND(member->handle, below(member->extent), op.src, length, .link = op.link,
			    .src_offset = op.src_offset, .timeout_ns = any_timeout());
	case FERRY_OP_RECEIVE:
		return RECEIVE(member->handle, below(member->extent), op.dst, length,
			       .dst_offset = op.dst_offset, .timeout_ns = any_timeout());
	case FERRY_OP_AGREE:
		return OP(AGREE, .dst = member->handle, .value = one_in(8),
			  .timeout_ns = any_timeout());
	case FERRY_OP_READ:
		return READ(op.dst, stored, length, .dst_offset = op.dst_offset, .link = op.link,
			    .src_offset = any_offset(MAX_BYTES, length), .mode = one_in(3));
	case FERRY_OP_WRITE:
		return WRITE(stored, op.src, length, .src_offset = op.src_offset, .link = op.link,
			     .dst_offset = any_offset(MAX_BYTES, length),
			     .mode = one_in(4) ? below(8) : 0);
	case FERRY_OP_SIGNAL:
		return OP(SIGNAL, .dst = any_object(file, COUNTER)->handle, .mode = below(2),
			  .value = below(4), .flags = one_in(4) ? FERRY_OP_NOTICE : 0);
	case FERRY_OP_WAIT:
		return any_wait(file);
	case FERRY_OP_STORE:
		return OP(STORE, .dst = op.dst, .value = below(4), .element = any_word_type());
	case FERRY_OP_TIMESTAMP:
		return OP(TIMESTAMP, .dst = op.dst);
	case FERRY_OP_HOST:
		return HOST(any_object(file, PORT)->handle, .src = one_in(2) ? 0 : op.src,
			    .length = one_in(2) ? 0 : length, .link = op.link, .mode = below(16),
			    .timeout_ns = any_timeout());
	default:
		return OP(NOP);
	}
}

/* Chance alone seldom makes two ends that fit. These do, if the two are of one group. */
static void any_message(struct open_file *file, struct ferry_op *ends)
{
	struct object *to = any_object(file, BUFFER), *from = any_object(file, BUFFER);
	struct object *sender = any_object(file, MEMBER);
	struct object *receiver = one_in(2) ? sender : any_object(file, MEMBER);
	__u64 length = any_length(to->extent < from->extent ? to->extent : from->extent) & ~7ULL;
	__u8 lane = 1 + below(FERRY_LANES - 1);

	ends[0] = SEND(sender->handle, receiver->rank, from->handle, length, .lane = lane,
		       .src_offset = any_offset(from->extent, length), .link = any_link(),
		       .timeout_ns = any_timeout());
	ends[1] = RECEIVE(receiver->handle, sender->rank, to->handle, length, .lane = lane,
			  .dst_offset = any_offset(to->extent, length),
			  .timeout_ns = any_timeout());
	ends[below(2)].flags = one_in(8) ? FERRY_OP_NOTICE : 0;
	if (one_in(4))
		make_reducing(&ends[1]);
}

static __u32 make_batch(struct open_file *file)
{
	__u32 count = 1 + below(one_in(8) ? MAX_BATCH : 4);

	for (__u32 i = 0; i < count; i++)
		batch[i] = any_op(file);
	if (count >= 2 && one_in(3))
		any_message(file, batch + below(count - 1));
	for (__u32 i = 0; i < count; i++) {
		batch[i].flags |= (one_in(5) ? STEP : 0) | (one_in(3) ? RECORD : 0);
		batch[i].cookie = batch[i].opcode;
	}
	if (one_in(8))
		mutate(batch, count * sizeof(*batch));
	return count;
}

#endif
