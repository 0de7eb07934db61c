// SPDX-License-Identifier: MIT
/* Grows a batch beyond its inline array, and shortens one by merging its copies. */
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"
#include "core/device/open.h"
#include "core/stream/batch.h"
#include "core/stream/stream.h"

/* A longer copy would gain nothing, so it keeps its own name in a failure. */
#define MAX_MERGED_BYTES 65536

void shim_batch_release(struct shim_batch *batch)
{
	if (batch->ops != batch->inline_ops)
		free(batch->ops);
	shim_batch_init(batch);
}

int shim_batch_reserve(struct shim_batch *batch, size_t more)
{
	bool is_inline = batch->ops == batch->inline_ops;
	size_t capacity = 2 * (size_t)batch->capacity;
	struct ferry_op *ops;

	if (more <= batch->capacity - batch->count)
		return 0;
	if (more > INT32_MAX - batch->count)
		return shim_fail(-ENOMEM, "a batch cannot hold %zu more operations", more);
	if (capacity < batch->count + more)
		capacity = batch->count + more;
	ops = reallocarray(is_inline ? NULL : batch->ops, capacity, sizeof(*ops));
	if (!ops)
		return shim_fail(-ENOMEM, "no memory for a batch of %zu operations", capacity);
	if (is_inline)
		memcpy(ops, batch->ops, batch->count * sizeof(*ops));
	batch->ops = ops;
	batch->capacity = capacity;
	return 0;
}

static bool is_plain_copy(const struct ferry_op *op)
{
	return op->opcode == FERRY_OP_COPY && op->flags == FERRY_OP_STEP && !op->value;
}

/* Tells whether @op continues @first by @distance. The offsets tell scattered copies soonest. */
static bool continues(const struct ferry_op *op, const struct ferry_op *first, uint64_t distance)
{
	return op->dst_offset == first->dst_offset + distance &&
	       op->src_offset == first->src_offset + distance && op->length == first->length &&
	       op->dst == first->dst && op->src == first->src && op->link == first->link &&
	       is_plain_copy(op);
}

/* Within one buffer, the two ranges of a run could overlap although those of no copy do. */
static bool may_begin_run(const struct ferry_op *op)
{
	return is_plain_copy(op) && op->dst != op->src && op->length <= MAX_MERGED_BYTES;
}

/* Returns how many of the @count operations at @ops form the first run. */
static uint32_t measure_run(const struct ferry_op *ops, uint32_t count)
{
	uint32_t run = 1;

	if (count == 1 || !continues(&ops[1], ops, ops->length) || !may_begin_run(ops))
		return 1;
	while (run < count && continues(&ops[run], ops, run * ops->length))
		run++;
	return run;
}

void shim_batch_merge_copies(struct shim_batch *batch, const struct shim_stream *stream)
{
	struct ferry_op *ops = batch->ops;
	uint32_t count = batch->count, kept = 0;

	if (!(shim_limits()->out_features & FERRY_FEATURE_COPY_PIECES) ||
	    !shim_stream_allows_shortcuts(stream))
		return;
	for (uint32_t first = 0, run; first < count; first += run, kept++) {
		run = measure_run(&ops[first], count - first);
		if (kept != first)
			ops[kept] = ops[first];
		if (run > 1) {
			ops[kept].value = ops[kept].length;
			ops[kept].length *= run;
		}
	}
	batch->count = kept;
}
