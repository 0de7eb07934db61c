/* SPDX-License-Identifier: MIT */
/*
 * Turns at a file that several hosts write. flock() will not do, because hosts may share a folder
 * without sharing its locks. A turn is for a moment's work, and is a folder beside the file.
 */
#ifndef SHIM_CORE_BASE_FILE_TURN_H
#define SHIM_CORE_BASE_FILE_TURN_H

#include <limits.h>
#include <time.h>

struct shim_file_turn {
	char path[PATH_MAX];
	time_t began; /* This is by the file server's clock, which also dates the file. */
};

/*
 * Waits for the turn at @path. It goes on without one where it can make no folder, and after 5
 * seconds, since the holder must then have been killed.
 */
void shim_begin_file_turn(struct shim_file_turn *turn, const char *path);

/* Ends the turn, once what was written to @fd is on the server. */
void shim_end_file_turn(const struct shim_file_turn *turn, int fd);

#endif
