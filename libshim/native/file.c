// SPDX-License-Identifier: MIT
/* The functions of <ferry/file.h>. */
#include "core/base/clock.h"
#include "core/io/queue.h"
#include "native/private.h"

static const struct shim_object_type file_type = { "file", shim_file_release };

int ferry_file_register(int fd, ferry_file_t *file)
{
	struct shim_file *registered;
	int err = shim_need(file) ?: shim_file_register(fd, &file_type, NULL, &registered);

	if (!err)
		*file = shim_object_give(registered);
	return native_result(err);
}

int ferry_file_unregister(ferry_file_t handle)
{
	return native_result(shim_object_destroy(handle, &file_type));
}

/* On success the transfer has a reference to its file, which release() drops. */
static int prepare(const struct ferry_io_request *request, struct shim_io *io)
{
	struct shim_file *file = shim_object_get(request->file, &file_type);
	int err;

	if (!file)
		return -EBADF;
	*io = (struct shim_io){ .file = file, .write = request->write, .cookie = request->cookie };
	err = shim_io_set_range(io, request->memory, request->length, request->offset) ?:
		      shim_io_resolve(io, request->memory, request->length);
	if (err)
		shim_object_put(file);
	else if (io->aligned && !file->alignment_guessed)
		io->mode = FERRY_IO_DIRECT;
	return err;
}

static void release(const struct shim_io *ios, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		shim_object_put(ios[i].file);
}

static ssize_t run(const struct ferry_io_request *request, enum native_call call)
{
	struct shim_io io;
	int err = prepare(request, &io);

	if (err)
		return err;
	shim_io_run(&io, native_cookie(call));
	release(&io, 1);
	return io.result;
}

ssize_t ferry_file_read(ferry_file_t file, void *memory, size_t length, uint64_t offset)
{
	struct ferry_io_request request = { file, memory, length, offset, false, NULL };
	ssize_t result = run(&request, NATIVE_FILE_READ);

	return result < 0 ? native_result((int)result) : result;
}

ssize_t ferry_file_write(ferry_file_t file, const void *memory, size_t length, uint64_t offset)
{
	struct ferry_io_request request = { file, (void *)memory, length, offset, true, NULL };
	ssize_t result = run(&request, NATIVE_FILE_WRITE);

	return result < 0 ? native_result((int)result) : result;
}

int ferry_io_queue_create(uint32_t depth, ferry_io_queue_t *queue)
{
	struct shim_io_queue_config config = {
		.depth = depth,
		.cookie = shim_cookie(SHIM_API_NATIVE, NATIVE_IO_SUBMIT, 0),
		.discard = release,
	};

	return native_result(shim_need(queue) ?: shim_io_queue_create(&config, queue));
}

int ferry_io_queue_destroy(ferry_io_queue_t handle)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(handle, SHIM_API_NATIVE);

	if (queue)
		shim_io_queue_destroy(queue);
	return native_result(queue ? 0 : -EBADF);
}

int ferry_io_submit(ferry_io_queue_t handle, const struct ferry_io_request *requests,
		    uint32_t count)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(handle, SHIM_API_NATIVE);
	struct shim_io ios[FERRY_IO_MAX_DEPTH];
	uint32_t prepared;
	int err = 0;

	if (!queue)
		return native_result(-EBADF);
	if (count && !requests)
		return native_result(shim_need(requests));
	/* A count beyond the array is beyond any queue too, so the submit refuses it unread. */
	for (prepared = 0; prepared < count && prepared < ARRAY_SIZE(ios); prepared++) {
		err = prepare(&requests[prepared], &ios[prepared]);
		if (err) {
			shim_set_cause("request %u: %s", prepared, shim_cause());
			break;
		}
	}
	if (!err)
		err = shim_io_submit(queue, ios, count);
	if (err)
		release(ios, prepared);
	return native_result(err);
}

int ferry_io_collect(ferry_io_queue_t handle, struct ferry_io_result *results, uint32_t minimum,
		     uint32_t capacity, int64_t timeout_ms)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(handle, SHIM_API_NATIVE);
	struct shim_io ios[FERRY_IO_MAX_DEPTH];
	int count;

	if (!queue)
		return native_result(-EBADF);
	if (!results || !capacity || minimum > capacity)
		return native_result(
			shim_fail(-EINVAL, "results has no room for %u", minimum ?: 1));
	count = shim_io_collect(queue, ios, minimum, capacity, shim_deadline_ms(timeout_ms));
	for (int i = 0; i < count; i++) {
		results[i] = (struct ferry_io_result){ ios[i].cookie, ios[i].result };
		release(&ios[i], 1);
	}
	return native_result(count);
}

int ferry_io_cancel(ferry_io_queue_t handle)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(handle, SHIM_API_NATIVE);

	return native_result(queue ? shim_io_cancel(queue) : -EBADF);
}
