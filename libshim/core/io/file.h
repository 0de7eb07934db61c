/* SPDX-License-Identifier: MIT */
/* Files that the driver holds, and transfers between them and memory. */
#ifndef SHIM_CORE_IO_FILE_H
#define SHIM_CORE_IO_FILE_H

#include <sys/types.h>

#include "core/base/error.h"
#include "core/memory/region.h"

struct shim_file {
	uint32_t handle;
	int fd; /* the number it was registered by, for messages only */
	mode_t type; /* S_IFREG and so on */
	dev_t device; /* of its file system */
	/* What direct I/O needs: powers of two, or zero if the file says that it has none. */
	uint32_t offset_alignment;
	uint32_t memory_alignment;
	bool alignment_guessed; /* the file says nothing either way */
};

/* -EBADF. -EMEDIUMTYPE: the driver takes no such file; all but the handle is still filled in. */
int shim_file_open(int fd, struct shim_file *file);
void shim_file_close(struct shim_file *file);

/* What FERRY_FAULT has done to a transfer. */
enum shim_io_effect {
	SHIM_IO_NORMAL,
	SHIM_IO_ERROR, /* It fails with an errno, and moves nothing. */
	SHIM_IO_SHORT, /* It moves half of its bytes, and must not be retried. */
	SHIM_IO_TIMEOUT,
	SHIM_IO_INVALID,
};

struct shim_io {
	const struct shim_file *file; /* the caller keeps it open until the transfer is collected */
	struct shim_span memory;
	uint64_t offset;
	uint64_t length;
	bool write;
	bool aligned; /* for direct I/O */
	uint8_t mode; /* enum ferry_io_mode bits */
	enum shim_io_effect effect; /* what FERRY_FAULT did to it */
	/* Bytes moved, or a negative code. One that is set before the submit stands, with no I/O. */
	int64_t result;
	uint64_t duration_ns;
	void *cookie; /* the caller's, as is the next */
	void *owner;
};

/* Sets a transfer's place in its file. -EOVERFLOW: it ends beyond the largest file offset. */
static inline int shim_io_set_range(struct shim_io *io, const void *memory, size_t length,
				    uint64_t offset)
{
	const struct shim_file *file = io->file;
	uintptr_t address = (uintptr_t)memory;

	io->offset = offset;
	io->length = length;
	/*
	 * The memory must meet the offset's alignment too, whatever statx says: any page may begin
	 * a segment, and the block layer takes only segments of whole sectors.
	 */
	io->aligned = file->offset_alignment && !(address & (file->memory_alignment - 1)) &&
		      !((offset | length | address) & (file->offset_alignment - 1));
	if (unlikely(offset > INT64_MAX || length > INT64_MAX - offset))
		return shim_fail(-EOVERFLOW, "%zu bytes at that offset end beyond any file",
				 length);
	return 0;
}

/* Sets its memory. Fails as shim_resolve() does. */
static inline int shim_io_resolve(struct shim_io *io, const void *memory, size_t length)
{
	return shim_resolve(memory, length, io->write ? SHIM_READ : SHIM_WRITE, &io->memory);
}

/* Sets the cause to "writing 512 bytes at offset 0 of descriptor 3: @why". NULL: the errno's text. */
void shim_io_set_cause(const struct shim_io *io, const char *why);

#endif
