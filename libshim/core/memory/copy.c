// SPDX-License-Identifier: MIT
/*
 * Copies and fills that finish before they return. The driver does those that touch device memory.
 * Each borrows a queue that belongs to no stream, so that it waits behind nothing.
 */
#include <string.h>

#include "core/base/array.h"
#include "core/base/describe.h"
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/observer.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/memory/copy.h"

/* There are as many queues as there have ever been copies at once. */
static SHIM_PER_PROCESS pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS SHIM_ARRAY(uint32_t) idle_queues;

static int borrow_queue(uint32_t *queue)
{
	struct ferry_queue_create args = { 0 };
	SHIM_LOCKED(&idle_lock);
	int err;

	if (idle_queues.count) {
		*queue = idle_queues.at[--idle_queues.count];
		return 0;
	}
	err = shim_sys_queue_create(&args);
	*queue = args.out_handle;
	return err;
}

static void return_queue(uint32_t queue)
{
	SHIM_LOCKED(&idle_lock);
	uint32_t *place = shim_array_add(&idle_queues);

	/* Without memory the queue is only lost to later copies, and ends with the process. */
	if (place)
		*place = queue;
}

static int run_on(uint32_t queue, const struct ferry_op *op)
{
	struct ferry_queue_submit submit = { .handle = queue, .count = 1, .ops = (uintptr_t)op };
	struct ferry_queue_wait wait = { .handle = queue, .deadline_ns = FERRY_FOREVER };
	struct ferry_queue_error error = { .handle = queue };
	int err = shim_sys_queue_submit(&submit);

	if (err)
		return err;
	wait.position = submit.out_position;
	err = shim_sys_queue_wait(&wait) ?: shim_sys_queue_error(&error);
	return err ?: -(int)error.out_error;
}

static int explain(int err, enum ferry_link link)
{
	if (err == -ENOLINK)
		return shim_fail(err, "the %s link is down", shim_link_name(link));
	return err && err != -ENODEV ? shim_fail(err, "%s", shim_errno_text(-err)) : err;
}

static int run(const struct ferry_op *op)
{
	uint32_t queue;
	int err = borrow_queue(&queue);

	if (err)
		return err;
	err = run_on(queue, op);
	return_queue(queue);
	return explain(err, op->link);
}

struct ferry_op shim_fill_op(const struct shim_span *span, uint8_t byte, size_t length)
{
	return (struct ferry_op){
		.opcode = FERRY_OP_FILL,
		.link = span->link,
		.dst = span->handle,
		.dst_offset = span->offset,
		.length = length,
		.value = byte,
	};
}

/* The CPU may reach such memory through its address, with no link in between. */
static bool is_own_host_memory(const struct shim_span *span)
{
	return !span->handle || (span->kind & (SHIM_MEMORY_HOST | SHIM_MEMORY_PINNED));
}

static int copy_with_host(const struct shim_span *span, const void *address, size_t length,
			  uint32_t flags)
{
	struct ferry_buffer_copy args = {
		.flags = flags,
		.handle = span->handle,
		.link = span->link,
		.offset = span->offset,
		.address = (uintptr_t)address,
		.length = length,
	};
	int err = shim_sys_buffer_copy(&args);

	if (err == -EFAULT)
		return shim_fail(err, "the %zu bytes at %p are not %s memory, or were freed",
				 length, address, flags ? "readable" : "writable");
	return explain(err, span->link);
}

int shim_copy(void *dst, const void *src, size_t length)
{
	struct ferry_op op = { .opcode = FERRY_OP_COPY };
	struct shim_span to, from;
	int err;

	if (!length)
		return 0;
	err = shim_resolve_any(dst, length, SHIM_WRITE, &to) ?:
		      shim_resolve_any(src, length, SHIM_READ, &from);
	err = err ?: shim_ask(host_accessing, src, length, false);
	err = err ?: shim_ask(host_accessing, dst, length, true);
	if (err)
		return err;
	if (!to.handle && !from.handle) {
		memmove(dst, src, length);
		return 0;
	}
	if (!to.handle || (from.handle && is_own_host_memory(&to)))
		return copy_with_host(&from, dst, length, 0);
	if (is_own_host_memory(&from))
		return copy_with_host(&to, src, length, FERRY_COPY_TO_BUFFER);
	shim_op_set_spans(&op, &to, &from, length);
	return run(&op);
}

int shim_fill_span(const struct shim_span *span, uint8_t byte, size_t length)
{
	struct ferry_op op = shim_fill_op(span, byte, length);

	return run(&op);
}

int shim_fill(void *dst, uint8_t byte, size_t length)
{
	struct shim_span span;
	int err;

	if (!length)
		return 0;
	err = shim_resolve_any(dst, length, SHIM_WRITE, &span) ?:
		      shim_ask(host_accessing, dst, length, true);
	if (err)
		return err;
	if (!is_own_host_memory(&span))
		return shim_fill_span(&span, byte, length);
	memset(dst, byte, length);
	return 0;
}
