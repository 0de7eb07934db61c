// SPDX-License-Identifier: MIT
/* Transfers in stream order. Each is a host task, because its arguments are read late. */
#include "core/stream/task.h"
#include "hipfile/private.h"

struct arguments {
	void *base;
	const size_t *size;
	const hoff_t *file_offset;
	const hoff_t *buffer_offset;
	ssize_t *result;
};

struct stream_transfer {
	enum hipfile_call call;
	struct arguments given;
	unsigned int flags; /* of the stream's registration */
	struct hipfile_range at_call;
	struct hipfile_ends ends;
	struct shim_io io;
	bool holds_registrations;
};

static struct hipfile_range read_range(const struct stream_transfer *transfer, unsigned int fixed)
{
	struct hipfile_range range = transfer->at_call;

	if (!(fixed & HIPFILE_STREAM_FIXED_FILE_SIZE))
		range.size = *transfer->given.size;
	if (!(fixed & HIPFILE_STREAM_FIXED_FILE_OFFSET))
		range.file_offset = *transfer->given.file_offset;
	if (!(fixed & HIPFILE_STREAM_FIXED_BUF_OFFSET))
		range.buffer_offset = *transfer->given.buffer_offset;
	return range;
}

static void end_registrations(struct stream_transfer *transfer)
{
	if (transfer->holds_registrations)
		hipfile_end_uses(&transfer->io, 1);
	transfer->holds_registrations = false;
}

static enum shim_failure_kind run(void *argument)
{
	struct stream_transfer *transfer = argument;
	struct hipfile_range range = read_range(transfer, transfer->flags);
	const char *name = shim_cookie_name(hipfile_cookie(transfer->call));
	hipFileOpError_t code;
	ssize_t result;

	if (range.size > transfer->at_call.size)
		code = shim_fail(hipFileInvalidValue,
				 "the size grew from %zu to %zu after the call",
				 transfer->at_call.size, range.size);
	else
		code = hipfile_prepare(&transfer->io, transfer->io.write, &transfer->ends, &range);
	if (code)
		result = -(ssize_t)hipfile_result(name, code).err;
	else
		result = hipfile_run(&transfer->io, transfer->call);

	/* The program may deregister as soon as it sees the result. */
	end_registrations(transfer);
	*transfer->given.result = result;
	return SHIM_FAILURE_NONE;
}

static void release(void *transfer)
{
	end_registrations(transfer);
	free(transfer);
}

static hipFileOpError_t prepare(struct stream_transfer *transfer, hipFileHandle_t file,
				hipStream_t stream)
{
	SHIM_LOCKED(&hipfile_lock);
	hipFileOpError_t code;

	if (!hipfile_is_open()) {
		code = hipfile_ensure_open();
		return code ? code : shim_fail(hipFileInvalidValue, "the driver was not open");
	}
	if (!transfer->given.base || !transfer->given.size || !transfer->given.file_offset ||
	    !transfer->given.buffer_offset || !transfer->given.result)
		return shim_fail(hipFileInvalidValue, "a pointer argument is NULL");
	code = hipfile_find_ends(file, transfer->given.base, &transfer->ends);
	if (code)
		return code;
	transfer->flags = hipfile_stream_flags(stream);
	transfer->at_call = read_range(transfer, 0);
	code = hipfile_prepare(&transfer->io, transfer->call == HIPFILE_CALL_WRITE_ASYNC,
			       &transfer->ends, &transfer->at_call);
	if (code)
		return code;
	hipfile_begin_uses(&transfer->io, 1);
	transfer->holds_registrations = true;
	return hipFileSuccess;
}

/* On success the stream owns @transfer. */
static hipFileOpError_t launch(struct stream_transfer *transfer, struct shim_stream *stream)
{
	struct shim_task task = {
		.cookie = hipfile_cookie(transfer->call),
		.run = run,
		.release = release,
		.argument = transfer,
		.finite = true,
	};

	if (!transfer->ends.imported && transfer->ends.device != stream->config.device)
		return shim_fail(hipFileInvalidValue,
				 "the buffer is on device %u, and the stream on device %d",
				 transfer->ends.device, (int)stream->config.device);
	*transfer->given.result = 0;
	return hipfile_code(shim_stream_launch(stream, &task));
}

static hipFileOpError_t enqueue(enum hipfile_call call, hipFileHandle_t file,
				const struct arguments *arguments, hipStream_t handle)
{
	struct stream_transfer *transfer = malloc(sizeof(*transfer));
	SHIM_AUTO struct shim_stream *stream = NULL;
	hipFileOpError_t code;

	if (!transfer)
		return shim_fail(hipFileInternalError, "out of memory");
	*transfer = (struct stream_transfer){ .call = call, .given = *arguments };
	code = prepare(transfer, file, handle);
	if (!code)
		code = hipfile_code(hip_stream_get(handle, &stream));
	if (!code)
		code = launch(transfer, stream);
	if (code) {
		release(transfer);
		return code;
	}
	if (!hip_stream_is_implicit(handle))
		return hipFileSuccess;
	return hipfile_code(shim_stream_wait(stream, FERRY_FOREVER));
}

hipFileError_t hipFileReadAsync(hipFileHandle_t fh, void *buffer_base, size_t *size_p,
				hoff_t *file_offset_p, hoff_t *buffer_offset_p, ssize_t *result_p,
				hipStream_t stream)
{
	struct arguments arguments = { buffer_base, size_p, file_offset_p, buffer_offset_p,
				       result_p };

	return hipfile_result(__func__, enqueue(HIPFILE_CALL_READ_ASYNC, fh, &arguments, stream));
}

hipFileError_t hipFileWriteAsync(hipFileHandle_t fh, void *buffer_base, size_t *size_p,
				 hoff_t *file_offset_p, hoff_t *buffer_offset_p, ssize_t *result_p,
				 hipStream_t stream)
{
	struct arguments arguments = { buffer_base, size_p, file_offset_p, buffer_offset_p,
				       result_p };

	return hipfile_result(__func__, enqueue(HIPFILE_CALL_WRITE_ASYNC, fh, &arguments, stream));
}
