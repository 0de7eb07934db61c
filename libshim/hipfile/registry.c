// SPDX-License-Identifier: MIT
/* The calls that register and deregister files, buffers and streams. */
#include "hipfile/private.h"

_Static_assert(HIPFILE_STREAM_FIXED_BUF_OFFSET == SHIM_FIXED_BUFFER_OFFSET &&
		       HIPFILE_STREAM_FIXED_FILE_OFFSET == SHIM_FIXED_FILE_OFFSET &&
		       HIPFILE_STREAM_FIXED_FILE_SIZE == SHIM_FIXED_SIZE,
	       "a stream's flags go to the core as they are");

static int register_file(hipFileHandle_t *fh, const hipFileDescr_t *descr)
{
	int err = shim_need(fh) ?: shim_need(descr);

	if (err)
		return err;
	if (descr->type != hipFileHandleTypeOpaqueFD)
		return shim_fail(-hipFileIONotSupported, "type %d is not hipFileHandleTypeOpaqueFD",
				 descr->type);
	err = shim_storage_add_file(&hipfile_storage, descr->handle.fd, fh);
	/* Of the system's errnos, this call tells only one apart. */
	if (err && err > -SHIM_ENULL)
		return err == -EMFILE ? -hipFileGetNewFDFailed : -hipFileInternalError;
	return err;
}

hipFileError_t hipFileHandleRegister(hipFileHandle_t *fh, hipFileDescr_t *descr)
{
	int err = register_file(fh, descr);

	shim_storage_count_attempt(&hipfile_storage, &hipfile_storage.stats.files, err);
	return hipfile_result(err);
}

void hipFileHandleDeregister(hipFileHandle_t fh)
{
	if (shim_storage_remove_file(&hipfile_storage, fh) == -ETXTBSY)
		shim_print("%s: %s", __func__, shim_cause());
}

hipFileError_t hipFileBufRegister(const void *buffer_base, size_t length, int flags SHIM_UNUSED)
{
	int err = shim_storage_add_buffer(&hipfile_storage, buffer_base, length);

	shim_storage_count_attempt(&hipfile_storage, &hipfile_storage.stats.buffers, err);
	return hipfile_result(err);
}

hipFileError_t hipFileBufDeregister(const void *buffer_base)
{
	int err = shim_storage_remove_buffer(&hipfile_storage, buffer_base);

	return hipfile_result(err == -SHIM_ECLOSED ? -hipFileDriverClosing : err);
}

hipFileError_t hipFileStreamRegister(hipStream_t stream, unsigned int flags)
{
	if (flags & ~HIPFILE_STREAM_FLAGS_MASK)
		return hipfile_fail(-EINVAL, "flags %#x has unknown bits", flags);
	return hipfile_result(shim_storage_add_stream(&hipfile_storage, stream, flags));
}

hipFileError_t hipFileStreamDeregister(hipStream_t stream)
{
	return hipfile_result(shim_storage_remove_stream(&hipfile_storage, stream));
}
