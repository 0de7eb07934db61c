// SPDX-License-Identifier: MIT
/* Turns a direct-storage API's requests into transfers, and runs them singly or in batches. */
#include <inttypes.h>
#include <sys/param.h>

#include "core/io/private.h"

/* This is the limit of read() and write(). A longer transfer comes back short. */
#define MAX_TRANSFER 0x7ffff000

static inline int check_offsets(const struct shim_io_request *request)
{
	if (request->file_offset < 0 || request->buffer_offset < 0)
		return shim_fail(-EINVAL,
				 "the file offset (%" PRId64 ") or the buffer offset (%" PRId64
				 ") is negative",
				 request->file_offset, request->buffer_offset);
	return 0;
}

int shim_io_prepare(struct shim_io *io, const struct shim_io_ends *ends,
		    const struct shim_io_request *request)
{
	size_t offset = request->buffer_offset, size = MIN(request->size, MAX_TRANSFER);

	io->file = ends->file;
	io->buffer = ends->buffer;
	io->write = request->write;
	io->cookie = request->cookie;
	io->effect = SHIM_IO_NORMAL;
	io->duration_ns = 0;
	if (check_offsets(request))
		return -SHIM_EREQUEST;
	if (offset >= ends->length || request->size > ends->length - offset)
		return shim_fail(
			-SHIM_EREQUEST,
			"%zu bytes at buffer offset %zu are not within the %zu bytes %s at %p",
			request->size, offset, ends->length,
			ends->buffer ? "registered" : "allocated", request->base);

	if (ends->whole.handle) {
		io->memory = ends->whole;
		io->memory.offset += offset;
	} else if (shim_io_resolve(io, request->base + offset, size)) {
		return -SHIM_EREQUEST;
	} else if (io->memory.device == FERRY_DEVICE_HOST) {
		/* Mappings can change under a registered buffer, or under a queued transfer. */
		return shim_fail(-SHIM_ENOTDEVICE,
				 "buffer offset %zu from %p is in host memory, not device memory",
				 offset, request->base);
	}

	/*
	 * On a card the system refuses too large an offset, so the transfer fails and not the call.
	 */
	if (shim_io_set_range(io, request->base + offset, size, request->file_offset))
		io->result = -EINVAL;
	else
		shim_io_choose_path(io);
	return 0;
}

ssize_t shim_storage_run(struct shim_io *io, uint64_t cookie)
{
	shim_io_run(io, cookie);
	shim_io_count(io, 1);
	if (io->result < 0)
		shim_storage_explain(io);
	return io->result;
}

static int begin_transfer(struct shim_storage *storage, const struct shim_io_request *request,
			  struct shim_io *io)
{
	SHIM_LOCKED(&shim_storage_lock);
	struct shim_io_ends ends;
	int err;

	if (!storage->use_count)
		return shim_fail(-EINVAL, "the driver is not open");
	err = check_offsets(request) ?: shim_io_find_ends(storage, request, &ends);
	if (err)
		return err;
	shim_file_check_descriptor(ends.file);
	err = shim_io_prepare(io, &ends, request);
	if (!err)
		shim_io_begin_uses(io, 1);
	return err;
}

ssize_t shim_storage_transfer(struct shim_storage *storage, const struct shim_io_request *request,
			      uint64_t cookie)
{
	struct shim_io io;
	ssize_t result = begin_transfer(storage, request, &io);

	if (result)
		return result;
	result = shim_storage_run(&io, cookie);
	shim_io_end_uses(&io, 1);
	return result;
}

/* A submit checks each file's descriptor once, however many of its entries have that file. */
static int find_entry_ends(struct shim_storage *storage, const struct shim_io_request *request,
			   struct shim_io_ends *ends)
{
	int err = shim_io_find_ends(storage, request, ends);

	if (!err && ends->file->checked_by != storage->submits) {
		ends->file->checked_by = storage->submits;
		shim_file_check_descriptor(ends->file);
	}
	return err;
}

/*
 * Entries beyond the deepest queue are only checked, because a bad one is reported before -EBUSY.
 */
static int begin_batch(struct shim_storage *storage, const void *entries, unsigned int count,
		       struct shim_io_request (*translate)(const void *entries, unsigned int i),
		       int (*check)(const void *entries, unsigned int i), struct shim_io *ios)
{
	SHIM_LOCKED(&shim_storage_lock);
	const void *last_file = NULL, *last_base = NULL;
	struct shim_io_ends ends;
	struct shim_io excess;

	if (!storage->use_count)
		return shim_fail(-SHIM_ECLOSED, "the driver is not open");
	storage->submits++;
	for (unsigned int i = 0; i < count; i++) {
		struct shim_io_request request = translate(entries, i);
		struct shim_io *io = i < FERRY_IO_MAX_DEPTH ? &ios[i] : &excess;
		int err = 0;

		if (!i || request.file != last_file || request.base != last_base)
			err = find_entry_ends(storage, &request, &ends);
		if (!err)
			err = check(entries, i) ?: shim_io_prepare(io, &ends, &request);
		if (err)
			return shim_fail(err, "entry %u: %s", i, shim_cause());
		last_file = request.file;
		last_base = request.base;
	}
	shim_io_begin_uses(ios, MIN(count, FERRY_IO_MAX_DEPTH));
	return 0;
}

int shim_storage_submit(struct shim_storage *storage, struct shim_io_queue *queue,
			const void *entries, unsigned int count,
			struct shim_io_request (*translate)(const void *entries, unsigned int i),
			int (*check)(const void *entries, unsigned int i))
{
	struct shim_io ios[FERRY_IO_MAX_DEPTH];
	int err = begin_batch(storage, entries, count, translate, check, ios);

	if (err)
		return err;
	err = shim_io_submit(queue, ios, count);
	if (err)
		shim_io_end_uses(ios, MIN(count, FERRY_IO_MAX_DEPTH));
	return err;
}

void shim_storage_finish(const struct shim_io *ios, unsigned int count)
{
	shim_io_count(ios, count);
	shim_io_end_uses(ios, count);
}
