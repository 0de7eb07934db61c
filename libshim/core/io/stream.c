// SPDX-License-Identifier: MIT
/*
 * Transfers in stream order. Each is a host task, because its values are read when its turn comes.
 */
#include <stdlib.h>

#include "core/io/private.h"
#include "core/stream/task.h"

#define MAX_USES 5

struct stream_transfer {
	struct shim_storage *storage;
	uint64_t cookie;
	struct shim_io_stream_request given;
	unsigned int fixed; /* enum shim_io_fixed bits, from the stream's registration */
	struct shim_io_request request; /* It has the values that were last read. */
	struct shim_io_ends ends;
	struct shim_io io;
	bool has_uses;
};

static void read_values(struct stream_transfer *transfer)
{
	if (!(transfer->fixed & SHIM_FIXED_SIZE))
		transfer->request.size = *transfer->given.size;
	if (!(transfer->fixed & SHIM_FIXED_FILE_OFFSET))
		transfer->request.file_offset = *transfer->given.file_offset;
	if (!(transfer->fixed & SHIM_FIXED_BUFFER_OFFSET))
		transfer->request.buffer_offset = *transfer->given.buffer_offset;
}

static enum shim_failure_kind run(void *argument)
{
	struct stream_transfer *transfer = argument;
	size_t size_at_call = transfer->request.size;
	ssize_t result;

	read_values(transfer);
	shim_file_check_descriptor(transfer->ends.file);
	if (transfer->request.size > size_at_call)
		result = shim_fail(-SHIM_EREQUEST, "the size grew from %zu to %zu after the call",
				   size_at_call, transfer->request.size);
	else
		result = shim_io_prepare(&transfer->io, &transfer->ends, &transfer->request);
	if (!result)
		result = shim_storage_run(&transfer->io, transfer->cookie);

	/* The program may deregister as soon as it sees the result. */
	shim_io_end_uses(&transfer->io, 1);
	transfer->has_uses = false;
	*transfer->given.result =
		transfer->storage->report(shim_cookie_name(transfer->cookie), result);
	return SHIM_FAILURE_NONE;
}

static void release(void *argument)
{
	struct stream_transfer *transfer = argument;

	if (transfer->has_uses)
		shim_io_end_uses(&transfer->io, 1);
	free(transfer);
}

static int prepare(struct shim_storage *storage, struct stream_transfer *transfer)
{
	SHIM_LOCKED(&shim_storage_lock);
	const struct shim_io_stream_request *given = &transfer->given;
	const struct shim_registration *stream;
	int err;

	if (!storage->use_count)
		return shim_storage_open_locked(storage) ?:
			       shim_fail(-EINVAL, "the driver was not open");
	if (!given->base || !given->size || !given->file_offset || !given->buffer_offset ||
	    !given->result)
		return shim_fail(-SHIM_ENULL, "a pointer argument is NULL");
	err = shim_io_find_ends(storage, &transfer->request, &transfer->ends);
	if (err)
		return err;
	/* Nothing is fixed yet, so this reads all the values. */
	read_values(transfer);
	stream = shim_registration_find(&storage->streams, (uintptr_t)given->stream);
	transfer->fixed = stream ? stream->fixed : 0;
	err = shim_io_prepare(&transfer->io, &transfer->ends, &transfer->request);
	if (!err)
		shim_io_begin_uses(&transfer->io, 1);
	transfer->has_uses = !err;
	return err;
}

static uint32_t list_uses(const struct stream_transfer *transfer, struct shim_use *uses)
{
	const struct shim_io_stream_request *given = &transfer->given;
	uint32_t count = 0;

	uses[count++] = (struct shim_use){ given->write ? SHIM_USE_READ : SHIM_USE_WRITE,
					   transfer->request.base + transfer->request.buffer_offset,
					   transfer->io.length };
	uses[count++] = (struct shim_use){ SHIM_USE_RESULT, given->result, sizeof(*given->result) };
	if (!(transfer->fixed & SHIM_FIXED_SIZE))
		uses[count++] =
			(struct shim_use){ SHIM_USE_ARGUMENT, given->size, sizeof(*given->size) };
	if (!(transfer->fixed & SHIM_FIXED_FILE_OFFSET))
		uses[count++] = (struct shim_use){ SHIM_USE_ARGUMENT, given->file_offset,
						   sizeof(*given->file_offset) };
	if (!(transfer->fixed & SHIM_FIXED_BUFFER_OFFSET))
		uses[count++] = (struct shim_use){ SHIM_USE_ARGUMENT, given->buffer_offset,
						   sizeof(*given->buffer_offset) };
	return count;
}

/* On success the stream owns @transfer. */
static int launch(struct stream_transfer *transfer, struct shim_stream *stream)
{
	struct shim_use uses[MAX_USES];
	struct shim_task task = { transfer->cookie, run,	 release, transfer,
				  .finite = true,   .uses = uses };
	const struct shim_region *region = &transfer->ends.region;

	if (region->kind != SHIM_MEMORY_IMPORT && region->device != stream->config.device)
		return shim_fail(-EINVAL, "the buffer is on device %u, and the stream on device %d",
				 region->device, (int)stream->config.device);
	*transfer->given.result = 0;
	task.use_count = list_uses(transfer, uses);
	return shim_stream_launch(stream, &task);
}

int shim_storage_enqueue(struct shim_storage *storage, const struct shim_io_stream_request *request,
			 uint64_t cookie, struct shim_stream **stream)
{
	struct stream_transfer *transfer = malloc(sizeof(*transfer));
	int err;

	if (!transfer)
		return shim_no_memory();
	*transfer = (struct stream_transfer){
		.storage = storage,
		.cookie = cookie,
		.given = *request,
		.request = { request->file, request->base, .write = request->write },
	};
	err = prepare(storage, transfer) ?: storage->get_stream(request->stream, stream);
	if (!err)
		err = launch(transfer, *stream);
	if (err)
		release(transfer);
	return err;
}
