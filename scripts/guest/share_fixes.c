// SPDX-License-Identifier: MIT
/*
 * Preloaded into QEMU, so that its 9p server can make named pipes and sockets, and can truncate a
 * file that is open but has been unlinked. A QEMU that needs neither fix is not affected.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINK_BYTES sizeof("/proc/self/fd/2147483647")

/*
 * The server refuses to open special files, so that no guest reaches the host through one. That
 * also catches the O_PATH descriptor by which it sets a new file's mode. Only such a descriptor is
 * let through here, and it can neither read nor write. Device nodes stay refused.
 */
int fstat64(int fd, struct stat64 *status)
{
	int result = fstatat64(fd, "", status, AT_EMPTY_PATH);

	if (!result && (S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode)) &&
	    (fcntl(fd, F_GETFL) & O_PATH))
		status->st_mode = (status->st_mode & ~S_IFMT) | S_IFREG;
	return result;
}

static bool read_link(const char *link, char target[PATH_MAX])
{
	ssize_t length = readlink(link, target, PATH_MAX - 1);

	target[length > 0 ? length : 0] = '\0';
	return length > 0;
}

/* Returns the link to an open file that was called @path. Of two such files, neither will do. */
static const char *find_unlinked(const glob_t *links, const char *path)
{
	const char *found = NULL;
	ino_t inode = 0;

	for (char **link = links->gl_pathv; *link; link++) {
		char target[PATH_MAX];
		struct stat status;

		if (!read_link(*link, target) || strcmp(target, path) != 0 ||
		    stat(*link, &status) || !S_ISREG(status.st_mode) || status.st_nlink)
			continue;
		if (found && status.st_ino != inode)
			return NULL;
		found = *link;
		inode = status.st_ino;
	}
	return found;
}

/* Writes the link to the unlinked file that was @name in @folder, if that is open. Keeps errno. */
static bool find_link(int folder, const char *name, char link[LINK_BYTES])
{
	char parent[PATH_MAX], path[2 * PATH_MAX];
	const char *found = NULL;
	int error = errno;
	glob_t links;

	snprintf(link, LINK_BYTES, "/proc/self/fd/%d", folder);
	if (read_link(link, parent) && !glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &links)) {
		snprintf(path, sizeof(path), "%s/%s (deleted)",
			 strcmp(parent, "/") != 0 ? parent : "", name);
		found = find_unlinked(&links, path);
		if (found)
			snprintf(link, LINK_BYTES, "%s", found);
		globfree(&links);
	}
	errno = error;
	return found;
}

/* To truncate a file, the server sets its time and then opens it for writing, both by name. */
int utimensat(int folder, const char *name, const struct timespec times[2], int flags)
{
	int result = (int)syscall(SYS_utimensat, folder, name, times, flags);
	char link[LINK_BYTES];

	if (result && errno == ENOENT && find_link(folder, name, link))
		return (int)syscall(SYS_utimensat, AT_FDCWD, link, times, 0);
	return result;
}

int openat64(int folder, const char *name, int flags, ...)
{
	char link[LINK_BYTES];
	va_list arguments;
	mode_t mode = 0;
	int fd;

	va_start(arguments, flags);
	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(arguments, mode_t);
	va_end(arguments);
	fd = (int)syscall(SYS_openat, folder, name, flags, mode);
	if (fd < 0 && errno == ENOENT && (flags & (O_ACCMODE | O_CREAT)) == O_WRONLY &&
	    find_link(folder, name, link))
		return open(link, flags & ~O_NOFOLLOW);
	return fd;
}
