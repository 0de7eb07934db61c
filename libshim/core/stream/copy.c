// SPDX-License-Identifier: MIT
/* Queues copies and fills, or makes them at once if memory is pageable. */
#include "core/base/error.h"
#include "core/memory/copy.h"
#include "core/stream/batch.h"
#include "core/stream/copy.h"
#include "core/stream/private.h"
#include "core/stream/task.h"

static int drain(struct shim_stream *stream)
{
	if (shim_current_task_stream() == stream)
		return shim_fail(-EDEADLK, "a host task cannot wait for its own stream");
	return shim_stream_prepare(stream) ?: shim_stream_wait(stream, FERRY_FOREVER);
}

int shim_stream_copy(struct shim_stream *stream, uint64_t cookie, void *dst, const void *src,
		     size_t length)
{
	struct ferry_op op = { .opcode = FERRY_OP_COPY, .cookie = cookie };
	struct shim_span to, from;
	int err;

	if (!length)
		return 0;
	err = shim_resolve_any(dst, length, SHIM_WRITE, &to) ?:
		      shim_resolve_any(src, length, SHIM_READ, &from);
	if (err)
		return err;
	if (!to.handle || !from.handle)
		return drain(stream) ?: shim_copy(dst, src, length);
	shim_op_set_spans(&op, &to, &from, length);
	return shim_stream_submit(stream, &op, 1, NULL);
}

int shim_stream_fill(struct shim_stream *stream, uint64_t cookie, void *dst, uint8_t byte,
		     size_t length)
{
	struct shim_span span;
	struct ferry_op op;
	int err;

	if (!length)
		return 0;
	err = shim_resolve_any(dst, length, SHIM_WRITE, &span);
	if (err)
		return err;
	if (!span.handle)
		return drain(stream) ?: shim_fill(dst, byte, length);
	op = shim_fill_op(&span, byte, length);
	op.cookie = cookie;
	return shim_stream_submit(stream, &op, 1, NULL);
}

static int check_side(const void *address, size_t length, enum shim_access access, bool *pageable)
{
	struct shim_region region;
	struct shim_span span;

	if (shim_region_find(address, &region))
		return shim_resolve(address, length, access, &span);
	*pageable = true;
	return 0;
}

static int check_items(const struct shim_copy_list *list, bool *pageable, size_t *failed)
{
	for (size_t i = 0; i < list->count; i++) {
		struct shim_copy_item item = list->item(list->context, i);
		int err;

		if (!item.length)
			continue;
		err = check_side(item.dst, item.length, SHIM_WRITE, pageable);
		if (!err)
			err = check_side(item.src, item.length, SHIM_READ, pageable);
		if (err) {
			*failed = i;
			return err;
		}
	}
	return 0;
}

static int copy_now(const struct shim_copy_list *list, size_t *failed)
{
	for (size_t i = 0; i < list->count; i++) {
		struct shim_copy_item item = list->item(list->context, i);
		int err = item.length ? shim_copy(item.dst, item.src, item.length) : 0;

		if (err) {
			*failed = i;
			return err;
		}
	}
	return 0;
}

static int queue_copies(struct shim_stream *stream, uint64_t cookie,
			const struct shim_copy_list *list)
{
	SHIM_BATCH(batch);
	int err = shim_batch_reserve(&batch, list->count);

	for (size_t i = 0; !err && i < list->count; i++) {
		struct shim_copy_item item = list->item(list->context, i);
		uint64_t numbered = shim_cookie_with_item(cookie, i);

		if (item.length)
			err = shim_op_set_transfer(shim_batch_add(&batch, FERRY_OP_COPY, 0,
								  numbered),
						   item.dst, item.src, item.length);
	}
	return err ? err : shim_stream_submit(stream, batch.ops, batch.count, NULL);
}

int shim_copy_list(struct shim_stream *stream, uint64_t cookie, const struct shim_copy_list *list,
		   size_t *failed)
{
	bool pageable = false;
	int err;

	*failed = SIZE_MAX;
	err = check_items(list, &pageable, failed);
	if (err)
		return err;
	if (stream && !pageable)
		return queue_copies(stream, cookie, list);
	if (stream)
		err = drain(stream);
	return err ? err : copy_now(list, failed);
}

static struct shim_copy_item row(const void *context, size_t index)
{
	const struct shim_copy_rows *rows = context;

	return (struct shim_copy_item){
		.dst = (char *)rows->dst + index * rows->dst_pitch,
		.src = (const char *)rows->src + index * rows->src_pitch,
		.length = rows->width,
	};
}

/*
 * Checks the rectangle as one range. Checked alone, a row past the allocation's end would be taken
 * for pageable memory, or for the next allocation.
 */
static int check_extent(const struct shim_copy_rows *rows, const void *address, size_t pitch,
			enum shim_access access)
{
	size_t extent;
	bool pageable;

	if (__builtin_mul_overflow(rows->height - 1, pitch, &extent) ||
	    __builtin_add_overflow(extent, rows->width, &extent) ||
	    extent > UINTPTR_MAX - (uintptr_t)address)
		return shim_fail(-ERANGE, "%zu rows with a pitch of %zu overflow the address space",
				 rows->height, pitch);
	return check_side(address, extent, access, &pageable);
}

int shim_copy_rows(struct shim_stream *stream, uint64_t cookie, const struct shim_copy_rows *rows)
{
	struct shim_copy_rows shape = *rows;
	struct shim_copy_list list = { .item = row, .context = &shape };
	size_t failed;
	int err;

	if (!rows->width || !rows->height)
		return 0;
	err = check_extent(rows, rows->dst, rows->dst_pitch, SHIM_WRITE);
	if (!err)
		err = check_extent(rows, rows->src, rows->src_pitch, SHIM_READ);
	if (err)
		return err;

	if (shape.width == shape.dst_pitch && shape.width == shape.src_pitch) {
		shape.width *= shape.height;
		shape.height = 1;
	}
	list.count = shape.height;
	return shim_copy_list(stream, cookie, &list, &failed);
}
