// SPDX-License-Identifier: MIT
/* Takes turns by making a folder, which is atomic on every shared file system. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/file_turn.h"

#define POLL_NS (2 * NSEC_PER_MSEC)
#define MAX_TURN_NS (5 * NSEC_PER_SEC)

/* Tells why mkdir() failed. A turn that ends just as 9p or NFS looks at it gives other errors. */
static bool was_taken(const char *file)
{
	return errno == EEXIST || ((errno == ENOENT || errno == ESTALE) && !access(file, F_OK));
}

void shim_begin_file_turn(struct shim_file_turn *turn, const char *path)
{
	uint64_t deadline = shim_now() + MAX_TURN_NS;
	struct stat status;
	bool made;

	if (snprintf(turn->path, sizeof(turn->path), "%s.turn", path) >= (int)sizeof(turn->path)) {
		*turn = (struct shim_file_turn){ .began = time(NULL) };
		return;
	}
	while (!(made = !mkdir(turn->path, 0777)) && was_taken(path) && shim_now() < deadline)
		nanosleep(&(struct timespec){ .tv_nsec = POLL_NS }, NULL);
	turn->began = made && !stat(turn->path, &status) ? status.st_mtime : time(NULL);
}

void shim_end_file_turn(const struct shim_file_turn *turn, int fd)
{
	fdatasync(fd);
	rmdir(turn->path);
}
