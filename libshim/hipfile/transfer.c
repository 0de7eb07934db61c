// SPDX-License-Identifier: MIT
/* The calls that read or write once, either synchronously or in stream order. */
#include "hipfile/private.h"

ssize_t hipFileRead(hipFileHandle_t fh, void *buffer_base, size_t size, hoff_t file_offset,
		    hoff_t buffer_offset)
{
	struct shim_io_request request = {
		fh, buffer_base, size, file_offset, buffer_offset, .write = false,
	};
	ssize_t result = shim_storage_transfer(&hipfile_storage, &request,
					       hipfile_cookie(HIPFILE_CALL_READ));

	return hipfile_transfer_result(__func__, result);
}

ssize_t hipFileWrite(hipFileHandle_t fh, const void *buffer_base, size_t size, hoff_t file_offset,
		     hoff_t buffer_offset)
{
	struct shim_io_request request = {
		fh, buffer_base, size, file_offset, buffer_offset, .write = true,
	};
	ssize_t result = shim_storage_transfer(&hipfile_storage, &request,
					       hipfile_cookie(HIPFILE_CALL_WRITE));

	return hipfile_transfer_result(__func__, result);
}

/* On an implicit stream, the call also waits for the transfer. */
static int enqueue(enum hipfile_call call, const struct shim_io_stream_request *request)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = shim_storage_enqueue(&hipfile_storage, request, hipfile_cookie(call), &stream);

	if (!err && hip_stream_is_implicit(request->stream))
		err = shim_stream_wait(stream, FERRY_FOREVER);
	return err;
}

hipFileError_t hipFileReadAsync(hipFileHandle_t fh, void *buffer_base, size_t *size_p,
				hoff_t *file_offset_p, hoff_t *buffer_offset_p, ssize_t *result_p,
				hipStream_t stream)
{
	struct shim_io_stream_request request = {
		fh, buffer_base, size_p, file_offset_p, buffer_offset_p, result_p, stream, false
	};

	return hipfile_result(enqueue(HIPFILE_CALL_READ_ASYNC, &request));
}

hipFileError_t hipFileWriteAsync(hipFileHandle_t fh, void *buffer_base, size_t *size_p,
				 hoff_t *file_offset_p, hoff_t *buffer_offset_p, ssize_t *result_p,
				 hipStream_t stream)
{
	struct shim_io_stream_request request = {
		fh, buffer_base, size_p, file_offset_p, buffer_offset_p, result_p, stream, true
	};

	return hipfile_result(enqueue(HIPFILE_CALL_WRITE_ASYNC, &request));
}
