/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_SCRATCH_FILE_H
#define SELFTESTS_SCRATCH_FILE_H

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Opens a file without a name. O_TMPFILE would do that too, but a card cannot register it. */
static inline int open_scratch_file(const char *folder, int flags)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/ferry-XXXXXX", folder);
	fd = mkostemp(path, flags);
	if (fd >= 0)
		unlink(path);
	return fd;
}

#endif
