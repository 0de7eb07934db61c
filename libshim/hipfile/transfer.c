// SPDX-License-Identifier: MIT
/* The checks that every transfer passes, and the synchronous calls. */
#include <inttypes.h>
#include <sys/param.h>

#include "core/io/queue.h"
#include "hipfile/private.h"

/* As read() and write() have it. A longer transfer comes back short. */
#define MAX_TRANSFER 0x7ffff000

hipFileOpError_t hipfile_find_memory(const void *base, struct shim_region *region)
{
	if (!base)
		return shim_fail(hipFileInvalidValue, "the buffer is NULL");
	if (!shim_region_find(base, region))
		return shim_fail(hipFileHipMemoryTypeInvalid,
				 "%p is not device memory, or has been freed", base);
	if (!hip_is_device_memory(region))
		return shim_fail(hipFileHipMemoryTypeInvalid,
				 "%p is host or managed memory, not device memory", base);
	return hipFileSuccess;
}

static inline hipFileOpError_t check_offsets(const struct hipfile_range *range)
{
	if (range->file_offset < 0 || range->buffer_offset < 0)
		return shim_fail(hipFileInvalidValue,
				 "the file offset (%" PRId64 ") or the buffer offset (%" PRId64
				 ") is negative",
				 range->file_offset, range->buffer_offset);
	return hipFileSuccess;
}

size_t hipfile_device_length(const void *base, struct shim_region region)
{
	const char *end;

	do {
		end = (char *)region.base + region.length;
	} while (region.kind == SHIM_MEMORY_MAPPING && shim_region_find(end, &region) &&
		 region.kind == SHIM_MEMORY_MAPPING && hip_is_device_memory(&region));
	return end - (const char *)base;
}

hipFileOpError_t hipfile_find_ends(hipFileHandle_t handle, const void *base,
				   struct hipfile_ends *ends)
{
	struct shim_region region;
	hipFileOpError_t code;

	ends->file = hipfile_find_file(handle);
	if (!ends->file)
		return hipFileHandleNotRegistered;
	code = hipfile_find_memory(base, &region);
	if (code)
		return code;

	ends->buffer = hipfile_find_buffer(base);
	ends->base = base;
	ends->device = region.device;
	ends->imported = region.kind == SHIM_MEMORY_IMPORT;
	ends->length = ends->buffer ? ends->buffer->length : hipfile_device_length(base, region);
	/* Mappings are joined only where a transfer spans them. */
	if (region.kind == SHIM_MEMORY_MAPPING ||
	    shim_resolve(base, ends->length, SHIM_WRITE, &ends->whole))
		ends->whole.handle = 0;
	return hipFileSuccess;
}

hipFileOpError_t hipfile_prepare(struct shim_io *io, bool write, const struct hipfile_ends *ends,
				 const struct hipfile_range *range)
{
	size_t offset = range->buffer_offset, size = MIN(range->size, MAX_TRANSFER);

	io->file = &ends->file->file;
	io->owner = ends->buffer;
	io->write = write;
	io->effect = SHIM_IO_NORMAL;
	io->duration_ns = 0;
	if (check_offsets(range))
		return hipFileInvalidValue;
	if (offset >= ends->length || range->size > ends->length - offset)
		return shim_fail(
			hipFileInvalidValue,
			"%zu bytes at buffer offset %zu are not within the %zu bytes %s at %p",
			range->size, offset, ends->length,
			ends->buffer ? "registered" : "allocated", ends->base);

	if (ends->whole.handle) {
		io->memory = ends->whole;
		io->memory.offset += offset;
	} else if (shim_io_resolve(io, ends->base + offset, size)) {
		return hipFileInvalidValue;
	} else if (io->memory.device == FERRY_DEVICE_HOST) {
		/* Mappings can change under a registered buffer, or under a queued transfer. */
		return shim_fail(hipFileHipMemoryTypeInvalid,
				 "buffer offset %zu from %p is in host memory, not device memory",
				 offset, ends->base);
	}

	/* That is for the operating system to refuse, so it fails the transfer and not the call. */
	if (shim_io_set_range(io, ends->base + offset, size, range->file_offset))
		io->result = -EINVAL;
	else
		hipfile_choose_path(io);
	return hipFileSuccess;
}

/* Reports the cause, and gives a negative errno the form that the calls have for it. */
static ssize_t report(enum hipfile_call call, ssize_t code)
{
	shim_set_message("%s: %s", shim_cookie_name(hipfile_cookie(call)), shim_cause());
	if (IS_HIPFILE_ERR(code))
		return code;
	errno = (int)-code;
	return -1;
}

ssize_t hipfile_run(struct shim_io *io, enum hipfile_call call)
{
	shim_io_run(io, hipfile_cookie(call));
	hipfile_count_transfers(io, 1);
	if (io->result >= 0)
		return io->result;
	hipfile_explain(io);
	return report(call, io->result);
}

static int begin_synchronous(struct shim_io *io, bool write, hipFileHandle_t handle,
			     const void *base, const struct hipfile_range *range)
{
	SHIM_LOCKED(&hipfile_lock);
	struct hipfile_ends ends;
	hipFileOpError_t code;

	if (!hipfile_is_open())
		return shim_fail(-EINVAL, "the driver is not open");
	if (check_offsets(range))
		return -EINVAL;
	code = hipfile_find_ends(handle, base, &ends);
	if (!code)
		code = hipfile_prepare(io, write, &ends, range);
	if (!code)
		hipfile_begin_uses(io, 1);
	return -(int)code;
}

static ssize_t transfer(enum hipfile_call call, hipFileHandle_t handle, const void *base,
			struct hipfile_range range)
{
	struct shim_io io;
	ssize_t result = begin_synchronous(&io, call == HIPFILE_CALL_WRITE, handle, base, &range);
	int error;

	if (result)
		return report(call, result);
	result = hipfile_run(&io, call);
	error = errno;
	hipfile_end_uses(&io, 1);
	errno = error;
	return result;
}

ssize_t hipFileRead(hipFileHandle_t fh, void *buffer_base, size_t size, hoff_t file_offset,
		    hoff_t buffer_offset)
{
	return transfer(HIPFILE_CALL_READ, fh, buffer_base,
			(struct hipfile_range){ size, file_offset, buffer_offset });
}

ssize_t hipFileWrite(hipFileHandle_t fh, const void *buffer_base, size_t size, hoff_t file_offset,
		     hoff_t buffer_offset)
{
	return transfer(HIPFILE_CALL_WRITE, fh, buffer_base,
			(struct hipfile_range){ size, file_offset, buffer_offset });
}
