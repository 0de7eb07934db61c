// SPDX-License-Identifier: MIT
/* Registers files with the driver, and puts the failure of a transfer into words. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "core/device/ioctl.h"
#include "core/io/file.h"

/* This is assumed where statx() does not tell what direct I/O needs. */
#define GUESSED_ALIGNMENT 4096

/*
 * Headers before Linux 6.1 lack this bit, and have spare bytes where statx() answers it. The kernel
 * that the library runs on may be newer than they are.
 */
#ifndef STATX_DIOALIGN
#define STATX_DIOALIGN 0x2000U
#endif

union file_status {
	struct statx statx;
	struct {
		uint8_t earlier_members[152];
		uint32_t dio_mem_align;
		uint32_t dio_offset_align;
	};
};

static int open_file(int fd, struct shim_file *file)
{
	struct ferry_file_register args = { .fd = fd };
	union file_status status;
	bool told;
	int err;

	/* AT_FDCWD is negative, and statx() would take it for the current directory. */
	if (fd < 0)
		return shim_fail(-EBADF, "descriptor %d is not open", fd);
	if (statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_DIOALIGN, &status.statx)) {
		err = -errno;
		return shim_fail(err, "descriptor %d: %s", fd, strerror(-err));
	}

	told = status.statx.stx_mask & STATX_DIOALIGN;
	*file = (struct shim_file){
		.registration.key = fd,
		.fd = fd,
		.type = status.statx.stx_mode & S_IFMT,
		.device = makedev(status.statx.stx_dev_major, status.statx.stx_dev_minor),
		.inode = status.statx.stx_ino,
		.offset_alignment = told ? status.dio_offset_align : GUESSED_ALIGNMENT,
		.memory_alignment = told ? status.dio_mem_align : GUESSED_ALIGNMENT,
		.alignment_guessed = !told,
	};
	err = shim_sys_file_register(&args);
	if (err == -EMEDIUMTYPE)
		return shim_fail(err, "descriptor %d is not a stored file or a block device", fd);
	if (!err)
		file->handle = args.out_handle;
	return err;
}

int shim_file_register(int fd, const struct shim_object_type *type, struct shim_storage *storage,
		       struct shim_file **registered)
{
	struct shim_file *file = calloc(1, sizeof(*file));
	int err;

	if (!file)
		return shim_no_memory();
	err = open_file(fd, file);
	file->storage = storage;
	*registered = file;
	return shim_object_finish(file, type, err == -EMEDIUMTYPE && storage ? 0 : err, NULL);
}

void shim_file_release(void *object)
{
	struct shim_file *file = object;

	shim_sys_destroy(file->handle);
	free(file);
}

static const char *explain(const struct shim_io *io)
{
	if (io->effect != SHIM_IO_NORMAL)
		return strerror((int)-io->result);
	switch (-io->result) {
	case EBADF:
		return io->write ? "it is not open for writing" : "it is not open for reading";
	case EKEYREVOKED:
		return "the memory is an import that its exporter took back";
	case ENOLINK:
		return "the link to the imported memory is down";
	default:
		return strerror((int)-io->result);
	}
}

void shim_io_set_cause(const struct shim_io *io, const char *why)
{
	shim_set_cause("%s %" PRIu64 " bytes at offset %" PRIu64 " of descriptor %d: %s%s",
		       io->write ? "writing" : "reading", io->length, io->offset, io->file->fd,
		       why ? why : explain(io),
		       io->effect != SHIM_IO_NORMAL ? " (injected by FERRY_FAULT)" : "");
}
