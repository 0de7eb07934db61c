// SPDX-License-Identifier: GPL-2.0-only
/* The table of operations, and the checks that are the same for all of them. */

#include <linux/nospec.h>

#include "buffer.h"
#include "ops.h"

#define KNOWN_FLAGS \
	(FERRY_OP_STEP | FERRY_OP_RECORD | FERRY_OP_CONSUME | FERRY_OP_LOCAL | FERRY_OP_NOTICE)
#define ZEROED_FROM offsetof(struct ferry_request, node)

const struct ferry_op_type *const ferry_op_types[] = {
	[FERRY_OP_NOP] = &ferry_nop,
	[FERRY_OP_COPY] = &ferry_copy,
	[FERRY_OP_FILL] = &ferry_fill,
	[FERRY_OP_REDUCE] = &ferry_reduce,
	[FERRY_OP_SEND] = &ferry_send,
	[FERRY_OP_RECEIVE] = &ferry_receive,
	[FERRY_OP_AGREE] = &ferry_agree,
	[FERRY_OP_READ] = &ferry_read,
	[FERRY_OP_WRITE] = &ferry_write,
	[FERRY_OP_SIGNAL] = &ferry_signal,
	[FERRY_OP_WAIT] = &ferry_wait,
	[FERRY_OP_STORE] = &ferry_store,
	[FERRY_OP_TIMESTAMP] = &ferry_timestamp,
	[FERRY_OP_HOST] = &ferry_host,
};

static unsigned int fields_set(const struct ferry_op *op)
{
	return !!op->link * FERRY_USES_LINK | !!op->mode * FERRY_USES_MODE |
	       !!op->element * FERRY_USES_ELEMENT | !!op->lane * FERRY_USES_LANE |
	       !!op->timeout_ns * FERRY_USES_TIMEOUT | !!op->dst_offset * FERRY_USES_DST_OFFSET |
	       !!op->src_offset * FERRY_USES_SRC_OFFSET | !!op->length * FERRY_USES_LENGTH |
	       !!op->value * FERRY_USES_VALUE;
}

/*
 * Take a reference to an object that is new to the batch. The batch owns it if it has room, and
 * otherwise the request does.
 */
static noinline int take_operand(struct ferry_batch *batch, u32 handle, unsigned int types,
				 struct ferry_object **operand, bool *owns_ref)
{
	struct ferry_object *object = ferry_object_lookup(batch->queue->client, handle, types);

	if (!object)
		return -ENOENT;
	if (ferry_operand_revoked(object)) {
		ferry_object_put(object);
		return -EKEYREVOKED;
	}
	if (object->type == FERRY_BUFFER)
		batch->revocable |= to_buffer(object)->revocable;
	*operand = object;
	*owns_ref = batch->nr_operands == FERRY_BATCH_OPERANDS;
	if (!*owns_ref) {
		batch->handles[batch->nr_operands] = handle;
		batch->operands[batch->nr_operands++] = object;
	}
	return 0;
}

static __always_inline int get_operand(struct ferry_request *request, u32 handle,
				       unsigned int types, struct ferry_object **operand,
				       bool *owns_ref)
{
	struct ferry_batch *batch = request->batch;
	u32 i;

	*operand = NULL;
	if (!types)
		return handle ? -EINVAL : 0;
	for (i = 0; i < batch->nr_operands; i++) {
		if (batch->handles[i] == handle) {
			*operand = batch->operands[i];
			return (*operand)->type & types ? 0 : -ENOENT;
		}
	}
	if (!handle && types == FERRY_BUFFER && !request->op.length &&
	    ferry_op_types[request->op.opcode]->may_be_empty)
		return 0;
	return take_operand(batch, handle, types, operand, owns_ref);
}

static __always_inline int check_buffer(struct ferry_object *object,
					const struct ferry_op_type *type, const struct ferry_op *op,
					bool written)
{
	u64 offset = written ? op->dst_offset : op->src_offset;
	struct ferry_buffer *buffer;
	size_t word;
	int ret;

	if (!object || object->type != FERRY_BUFFER)
		return 0;
	buffer = to_buffer(object);
	if (written && buffer->read_only)
		return -EROFS;
	if (type->fields & FERRY_USES_LENGTH)
		return ferry_check_range(offset, op->length, buffer->length);

	/* An operation without a length works on a word. */
	word = op->element == FERRY_ELEMENT_U32 ? sizeof(u32) : sizeof(u64);
	ret = ferry_check_range(offset, word, buffer->length);
	if (!ret && !IS_ALIGNED((unsigned long)buffer->vaddr + offset, word))
		ret = -EINVAL;
	return ret;
}

int ferry_request_prepare(struct ferry_request *request)
{
	struct ferry_op *op = &request->op;
	const struct ferry_op_type *type;
	int ret;

	if (op->opcode >= ARRAY_SIZE(ferry_op_types) || (op->flags & ~KNOWN_FLAGS))
		return -EOPNOTSUPP;
	op->opcode = array_index_nospec(op->opcode, ARRAY_SIZE(ferry_op_types));
	type = ferry_op_types[op->opcode];
	if (op->reserved || op->link >= FERRY_LINKS || (fields_set(op) & ~type->fields) ||
	    (op->flags & ~(type->flags | FERRY_OP_STEP | FERRY_OP_RECORD)))
		return -EINVAL;

	memset((void *)request + ZEROED_FROM, 0, sizeof(*request) - ZEROED_FROM);
	ret = get_operand(request, op->dst, type->dst_types, &request->dst, &request->owns_dst_ref);
	if (!ret)
		ret = get_operand(request, op->src, type->src_types, &request->src,
				  &request->owns_src_ref);
	if (!ret)
		ret = check_buffer(request->dst, type, op, true);
	if (!ret)
		ret = check_buffer(request->src, type, op, false);
	if (!ret && type->check)
		ret = type->check(request);
	if (ret)
		ferry_request_put_operands(request);
	return ret;
}

static bool begin_use(struct ferry_object *operand)
{
	return !operand || operand->type != FERRY_BUFFER ||
	       ferry_buffer_begin_use(to_buffer(operand));
}

static void end_use(struct ferry_object *operand)
{
	if (operand && operand->type == FERRY_BUFFER)
		ferry_buffer_end_use(to_buffer(operand));
}

bool ferry_request_hold_pages(struct ferry_request *request)
{
	if (!begin_use(request->dst))
		return false;
	request->holds_pages = begin_use(request->src);
	if (!request->holds_pages)
		end_use(request->dst);
	return request->holds_pages;
}

void ferry_request_release_pages(struct ferry_request *request)
{
	end_use(request->dst);
	end_use(request->src);
}
