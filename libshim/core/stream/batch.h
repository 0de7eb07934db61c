/* SPDX-License-Identifier: MIT */
/* Builds an array of operations, with no allocation while it is small. */
#ifndef SHIM_CORE_STREAM_BATCH_H
#define SHIM_CORE_STREAM_BATCH_H

#include "core/base/util.h"

#define SHIM_BATCH_INLINE 128

struct shim_stream;

/* It points into itself up to SHIM_BATCH_INLINE operations, so it must not be copied. */
struct shim_batch {
	struct ferry_op *ops;
	uint32_t count;
	uint32_t capacity;
	struct ferry_op inline_ops[SHIM_BATCH_INLINE];
};

/* Makes a batch empty, before its first use. */
static inline void shim_batch_init(struct shim_batch *batch)
{
	batch->ops = batch->inline_ops;
	batch->count = 0;
	batch->capacity = SHIM_BATCH_INLINE;
}

/* Frees what the batch has allocated, and leaves it empty. */
void shim_batch_release(struct shim_batch *batch);

/* Declares an empty batch that is released at the end of the block. */
#define SHIM_BATCH(name)                                                     \
	struct shim_batch name __attribute__((cleanup(shim_batch_release))); \
	shim_batch_init(&(name))

/* Makes room, so that the next @more additions cannot fail. Fails with -ENOMEM. */
int shim_batch_reserve(struct shim_batch *batch, size_t more);

/* Appends an otherwise zeroed operation, valid until the next addition, or returns NULL. */
static inline struct ferry_op *shim_batch_add(struct shim_batch *batch, enum ferry_opcode opcode,
					      unsigned int flags, uint64_t cookie)
{
	struct ferry_op *op;

	if (unlikely(batch->count == batch->capacity) && shim_batch_reserve(batch, 1))
		return NULL;
	op = &batch->ops[batch->count++];
	*op = (struct ferry_op){ .opcode = opcode, .flags = flags, .cookie = cookie };
	return op;
}

/*
 * Makes one operation of each run of copies that are steps of one length, where each continues both
 * ranges of the one before. The driver still copies and counts them one by one, but a failure has
 * the cookie of the first. Nothing is merged unless @stream allows shortcuts.
 */
void shim_batch_merge_copies(struct shim_batch *batch, const struct shim_stream *stream);

#endif
