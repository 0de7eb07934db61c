/* SPDX-License-Identifier: MIT */
/* Stores to a word of memory, and waits for one, in stream order. */
#ifndef SHIM_CORE_STREAM_WORD_H
#define SHIM_CORE_STREAM_WORD_H

#include "core/stream/stream.h"

/* Returns the size of the word of @op, a STORE or a WAIT. */
static inline size_t shim_word_bytes(const struct ferry_op *op)
{
	return op->element == FERRY_ELEMENT_U32 ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Fails with -EINVAL unless @address is aligned for that word. */
int shim_check_word(const struct ferry_op *op, const void *address);

/* Makes a checked word the operand of @op, and queues that. Fails as shim_resolve() does. */
int shim_stream_submit_word(struct shim_stream *stream, struct ferry_op *op, void *address);

#endif
