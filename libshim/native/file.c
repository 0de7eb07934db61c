// SPDX-License-Identifier: MIT
/* The functions of <ferry/file.h>. */
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/io/queue.h"
#include "native/private.h"

struct native_file {
	struct shim_object object;
	struct shim_file file;
};

static void free_file(void *object)
{
	struct native_file *file = object;

	shim_file_close(&file->file);
	free(file);
}

static const struct shim_object_type file_type = { "file", free_file };

int ferry_file_register(int fd, ferry_file_t *handle)
{
	struct native_file *file;
	int err;

	if (!handle)
		return shim_report(-EINVAL, "%s: file is NULL", __func__);
	file = calloc(1, sizeof(*file));
	if (!file)
		return shim_report(-ENOMEM, "%s: out of memory", __func__);
	err = shim_file_open(fd, &file->file);
	if (!err)
		err = shim_object_publish(file, &file_type);
	if (err) {
		free_file(file);
		return native_result(err);
	}
	*handle = file->object.handle;
	return 0;
}

int ferry_file_unregister(ferry_file_t handle)
{
	SHIM_AUTO struct native_file *file = shim_object_get(handle, &file_type);

	if (!file)
		return native_result(-EBADF);
	shim_object_retire(file);
	return 0;
}

/* On success the transfer holds a reference to its file. */
static int prepare(const struct ferry_io_request *request, struct shim_io *io)
{
	SHIM_AUTO struct native_file *file = shim_object_get(request->file, &file_type);
	int err;

	if (!file)
		return -EBADF;
	*io = (struct shim_io){
		.file = &file->file,
		.write = request->write,
		.cookie = request->cookie,
	};
	err = shim_io_set_range(io, request->memory, request->length, request->offset);
	if (!err)
		err = shim_io_resolve(io, request->memory, request->length);
	if (err)
		return err;
	if (io->aligned && !file->file.alignment_guessed)
		io->mode = FERRY_IO_DIRECT;
	io->owner = shim_object_ref(file);
	return 0;
}

static void release(const struct shim_io *ios, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		shim_object_put(ios[i].owner);
}

static ssize_t run(const struct ferry_io_request *request, enum native_call call)
{
	uint64_t cookie = native_cookie(call);
	struct shim_io io;
	ssize_t result = prepare(request, &io);

	if (!result) {
		shim_io_run(&io, cookie);
		result = io.result;
		release(&io, 1);
	}
	return result < 0 ? native_finish(shim_cookie_name(cookie), (int)result) : result;
}

ssize_t ferry_file_read(ferry_file_t file, void *memory, size_t length, uint64_t offset)
{
	struct ferry_io_request request = { file, memory, length, offset, false, NULL };

	return run(&request, NATIVE_FILE_READ);
}

ssize_t ferry_file_write(ferry_file_t file, const void *memory, size_t length, uint64_t offset)
{
	struct ferry_io_request request = { file, (void *)memory, length, offset, true, NULL };

	return run(&request, NATIVE_FILE_WRITE);
}

int ferry_io_queue_create(uint32_t depth, ferry_io_queue_t *handle)
{
	struct shim_io_queue_config config = {
		.depth = depth,
		.cookie = shim_cookie(SHIM_API_NATIVE, NATIVE_IO_SUBMIT, 0),
		.discard = release,
	};
	int err;

	if (!handle)
		return shim_report(-EINVAL, "%s: queue is NULL", __func__);
	err = shim_io_queue_create(&config, handle);
	return native_result(err);
}

int ferry_io_queue_destroy(ferry_io_queue_t handle)
{
	SHIM_AUTO struct shim_io_queue *queue = shim_io_queue_get(handle, SHIM_API_NATIVE);

	if (!queue)
		return native_result(-EBADF);
	shim_io_queue_destroy(queue);
	return 0;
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
		return shim_report(-EINVAL, "%s: requests is NULL", __func__);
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
		return shim_report(-EINVAL, "%s: results has no room for %u", __func__,
				   minimum ? minimum : 1);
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
	int err = queue ? shim_io_cancel(queue) : -EBADF;

	return native_result(err);
}
