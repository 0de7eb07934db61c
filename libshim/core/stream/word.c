// SPDX-License-Identifier: MIT
/* Turns the program's address of a word into the operand of a STORE or a WAIT. */
#include "core/base/error.h"
#include "core/memory/region.h"
#include "core/stream/word.h"

int shim_check_word(const struct ferry_op *op, const void *address)
{
	if ((uintptr_t)address % shim_word_bytes(op))
		return shim_fail(-EINVAL, "%p is not aligned to %zu bytes", address,
				 shim_word_bytes(op));
	return 0;
}

int shim_stream_submit_word(struct shim_stream *stream, struct ferry_op *op, void *address)
{
	bool store = op->opcode == FERRY_OP_STORE;
	struct shim_span span;
	int err = shim_resolve(address, shim_word_bytes(op), store ? SHIM_WRITE : SHIM_READ, &span);

	if (err)
		return err;
	*(store ? &op->dst : &op->src) = span.handle;
	*(store ? &op->dst_offset : &op->src_offset) = span.offset;
	return shim_stream_submit(stream, op, 1, NULL);
}
