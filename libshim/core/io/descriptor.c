// SPDX-License-Identifier: MIT
/*
 * Warns of descriptors that would not work on a card. There the library opens a registered file a
 * second time, through /proc/self/fd and with O_DIRECT flipped, and goes on using both descriptors.
 * Ferry needs neither of them.
 */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/fork.h"
#include "core/base/settings.h"
#include "core/io/private.h"

bool shim_has_descriptors(uint64_t count)
{
	int lowest_free = open("/", O_PATH | O_CLOEXEC);
	struct rlimit limit;

	if (lowest_free < 0)
		return errno != EMFILE && errno != ENFILE;
	close(lowest_free);
	return getrlimit(RLIMIT_NOFILE, &limit) || lowest_free + count <= limit.rlim_cur;
}

/* This does not try it, because closing a second descriptor would drop the program's locks. */
static const char *what_bars_reopening(const struct shim_file *file, int flags)
{
	static const int rights[O_ACCMODE + 1] = {
		[O_RDONLY] = R_OK, [O_WRONLY] = W_OK, [O_RDWR] = R_OK | W_OK
	};
	char path[32];

	if (S_ISSOCK(file->type))
		return "it is a socket";
	if (!file->type)
		return "it has no file behind it";
	if ((flags & O_TMPFILE) == O_TMPFILE)
		return "it was opened with O_TMPFILE";
	if (flags & O_NOFOLLOW)
		return "it was opened with O_NOFOLLOW";
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	if (faccessat(AT_FDCWD, path, rights[flags & O_ACCMODE], AT_EACCESS) && errno == EACCES)
		return "the file's permissions no longer allow that";
	return NULL;
}

/* A program that is out of descriptors is told once, and not for every further file. */
static int check_room(const struct shim_file *file)
{
	static SHIM_PER_PROCESS bool warned;

	if (warned || !shim_file_is_reopened(file) ||
	    shim_has_descriptors(file->storage->reopened_files + 1))
		return 0;
	if (shim_warn(
		    "a card needs a second descriptor for each registered file, and RLIMIT_NOFILE leaves none for descriptor %d; raise it with \"ulimit -n\"",
		    file->fd))
		return -SHIM_ENODESCRIPTOR;
	warned = true;
	return 0;
}

int shim_file_check_registration(struct shim_file *file)
{
	int flags = fcntl(file->fd, F_GETFL), err = 0;
	const char *obstacle = what_bars_reopening(file, flags);

	file->appends = S_ISREG(file->type) && (flags & O_APPEND);
	if (obstacle)
		err = shim_warn("a card cannot open descriptor %d again to register it, because %s",
				file->fd, obstacle);
	else if (S_ISREG(file->type) && !file->handle)
		err = shim_warn(
			"descriptor %d is a file of a pseudo file system, so its transfers are refused",
			file->fd);
	return err ? -SHIM_EFILEUNFIT : check_room(file);
}

/* Returns what has become of the descriptor, or NULL if it still names the registered file. */
static const char *what_happened(const struct shim_file *file)
{
	struct statx now;

	if (statx(file->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &now))
		return errno == EBADF ? "has been closed" : NULL;
	if (now.stx_ino != file->inode ||
	    makedev(now.stx_dev_major, now.stx_dev_minor) != file->device)
		return "now names another file";
	return NULL;
}

void shim_file_check_descriptor(struct shim_file *file)
{
	const char *fate = file->warned ? NULL : what_happened(file);

	if (shim_settings()->strict)
		file->refused = fate;
	else if (fate && !atomic_exchange(&file->warned, true))
		shim_warn(
			"descriptor %d %s, but a card would go on using it; keep it open until the file is deregistered",
			file->fd, fate);
}
