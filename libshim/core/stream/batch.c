// SPDX-License-Identifier: MIT
/* Moves a batch that has outgrown its inline array to the heap. */
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"
#include "core/stream/batch.h"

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
