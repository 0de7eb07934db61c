/* SPDX-License-Identifier: MIT */
/* Registered files, and transfers between them and memory. */
#ifndef SHIM_CORE_IO_FILE_H
#define SHIM_CORE_IO_FILE_H

#include <stdatomic.h>
#include <sys/types.h>

#include "core/base/error.h"
#include "core/base/object.h"
#include "core/memory/region.h"

struct shim_storage;

/* A registered file, buffer or stream. All but the object serves only storage.h. */
struct shim_registration {
	struct shim_object object;
	uintptr_t key; /* the descriptor, the buffer's base or the stream's handle */
	size_t length; /* of a buffer */
	unsigned int fixed; /* a stream's enum shim_io_fixed bits */
	atomic_int uses; /* This many transfers use the file or the buffer. */
};

/* The driver keeps the file open, so no transfer depends on the program's descriptor. */
struct shim_file {
	struct shim_registration registration;
	/* This is NULL unless a direct-storage API has registered the file. */
	struct shim_storage *storage;
	uint32_t handle; /* This is the driver's, or zero if the driver does not take the file. */
	int fd; /* This is the program's. */
	mode_t type; /* S_IFREG and so on */
	dev_t device; /* of its file system */
	uint64_t inode;
	/* Direct I/O needs these, which are powers of two. They are zero if it is not supported. */
	uint32_t offset_alignment;
	uint32_t memory_alignment;
	bool alignment_guessed; /* The kernel did not tell whether direct I/O is supported. */

	/* Only a direct-storage API sets and reads the rest. */
	bool direct_file_system;
	bool appends; /* It is a regular file that had O_APPEND when it was registered. */
	atomic_bool warned; /* The program has been told that it has lost the descriptor. */
	atomic_bool refused; /* The descriptor is lost, and FERRY_STRICT fails its transfers. */
	uint64_t checked_by; /* This submit last checked the descriptor. */
};

/*
 * Makes and publishes a file. The caller gets no reference, and may use it until it is retired. The
 * API defines @type, with the release function below. Fails with -EBADF if @fd is not open.
 *
 * The driver takes only stored files and block devices, and any other fails with -EMEDIUMTYPE. With
 * a @storage such a file is accepted, and its transfers fail instead.
 */
int shim_file_register(int fd, const struct shim_object_type *type, struct shim_storage *storage,
		       struct shim_file **registered);
void shim_file_release(void *object);

/* What FERRY_FAULT has done to a transfer. */
enum shim_io_effect {
	SHIM_IO_NORMAL,
	SHIM_IO_ERROR, /* It fails with an errno, and moves nothing. */
	SHIM_IO_SHORT, /* It moves half of its bytes, and the rest is not tried again. */
	SHIM_IO_TIMEOUT, /* It fails with -ETIMEDOUT, and an API may give it a status of its own. */
	SHIM_IO_INVALID, /* It fails with -EINVAL, and an API may give it a status of its own. */
};

/* A transfer. */
struct shim_io {
	struct shim_file *file; /* The caller keeps it alive until the transfer is collected. */
	struct shim_registration *buffer; /* Only storage.h uses this, and it may be NULL. */
	struct shim_span memory;
	uint64_t offset;
	uint64_t length;
	bool write;
	bool aligned; /* Its offset, length and address suit direct I/O. */
	uint8_t mode; /* enum ferry_io_mode bits */
	enum shim_io_effect effect;
	/*
	 * It gets the bytes moved, or a negative errno. If it is set at the submit, no I/O is done.
	 */
	int64_t result;
	uint64_t duration_ns;
	void *cookie; /* This is the caller's own. */
};

/*
 * Sets the offset and the length of a transfer that has its file, and finds out whether it is
 * aligned. Fails with -EOVERFLOW if it ends beyond the largest file offset.
 */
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

/* Sets the memory of a transfer that has its direction. Fails as shim_resolve() does. */
static inline int shim_io_resolve(struct shim_io *io, const void *memory, size_t length)
{
	return shim_resolve(memory, length, io->write ? SHIM_READ : SHIM_WRITE, &io->memory);
}

/*
 * Sets the cause of a failed transfer, as in "writing 512 bytes at offset 0 of descriptor 3: @why".
 * If @why is NULL, the transfer's result is put into words.
 */
void shim_io_set_cause(const struct shim_io *io, const char *why);

#endif
