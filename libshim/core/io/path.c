// SPDX-License-Identifier: MIT
/* Chooses whether a transfer goes direct or through the page cache, by the rules of the cards. */
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/io/private.h"

/* Ordered mode is ext4's default, so it is assumed unless the kernel names another. */
static bool ext4_is_ordered(dev_t device)
{
	char path[PATH_MAX], disk[PATH_MAX] = "", option[64];
	bool ordered = true;
	FILE *options;

	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u", major(device), minor(device));
	if (readlink(path, disk, sizeof(disk) - 1) < 0)
		return true;
	snprintf(path, sizeof(path), "/proc/fs/ext4/%.*s/options", NAME_MAX, basename(disk));
	options = fopen(path, "re");
	if (!options)
		return true;
	while (fgets(option, sizeof(option), options))
		if (!strncmp(option, "data=", strlen("data=")))
			ordered = !strcmp(option, "data=ordered\n");
	fclose(options);
	return ordered;
}

bool shim_file_system_goes_direct(const struct shim_file *file)
{
	struct statfs system;

	if (S_ISBLK(file->type) || file->storage->settings->any_file_system)
		return true;
	/* 9p reports the type of its server's file system, but has no disk. */
	if (!major(file->device) || fstatfs(file->fd, &system))
		return false;
	return system.f_type == XFS_SUPER_MAGIC ||
	       (system.f_type == EXT4_SUPER_MAGIC && ext4_is_ordered(file->device));
}

/* Returns the reason why a transfer cannot go direct, leaving the settings aside, or NULL. */
static const char *what_bars_direct_io(const struct shim_io *io)
{
	if (!io->file->direct_file_system)
		return "the file is not on xfs or ordered-mode ext4, nor a block device";
	if (!io->file->offset_alignment)
		return "the file has no direct I/O";
	return io->aligned ? NULL : "its size, offset or address is unaligned";
}

/* Returns the errno that pread() gives for a file that the driver does not take. */
static int error_of_unusable_file(mode_t type)
{
	if (S_ISDIR(type))
		return EISDIR;
	return S_ISFIFO(type) || S_ISSOCK(type) ? ESPIPE : EINVAL;
}

void shim_io_choose_path(struct shim_io *io)
{
	const struct shim_storage_settings *settings = io->file->storage->settings;
	bool direct = !settings->force_buffered && !what_bars_direct_io(io);

	io->mode = 0;
	io->result = 0;
	if (io->file->refused)
		io->result = -EBADF;
	else if (!io->file->handle)
		io->result = -error_of_unusable_file(io->file->type);
	else if (!direct && !settings->allow_buffered)
		io->result = -SHIM_ENOTDIRECT;
	else if (io->write && io->file->appends)
		io->mode = FERRY_IO_SYNC | FERRY_IO_APPEND;
	else if (direct)
		io->mode = FERRY_IO_DIRECT;
	else if (io->write)
		io->mode = FERRY_IO_SYNC;
}

void shim_storage_explain(const struct shim_io *io)
{
	if (io->file->refused && io->result == -EBADF) {
		shim_io_set_cause(io,
				  "it has been closed since it was registered" SHIM_STRICT_NOTE);
	} else if (!io->file->handle) {
		shim_io_set_cause(io, "it is not a stored file or a block device");
	} else if (io->result == -SHIM_ENOTDIRECT) {
		shim_io_set_cause(io, what_bars_direct_io(io));
		shim_set_cause("%s, and %s", shim_cause(), io->file->storage->forbidden_text);
	}
}
