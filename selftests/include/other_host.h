/* SPDX-License-Identifier: GPL-2.0-only */
/* Lets a process pass for one of another host, although it has this one's driver. */
#ifndef SELFTESTS_OTHER_HOST_H
#define SELFTESTS_OTHER_HOST_H

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

/* It needs root, and must come before the library's first call. */
static inline void pose_as_host(const char *name, const char *boot_id)
{
	char path[] = "/tmp/boot_id.XXXXXX";
	int file = mkstemp(path);

	if (dprintf(file, "%s\n", boot_id) < 0 || unshare(CLONE_NEWNS | CLONE_NEWUTS) ||
	    mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) ||
	    mount(path, "/proc/sys/kernel/random/boot_id", "none", MS_BIND, NULL) ||
	    sethostname(name, strlen(name))) {
		perror("pose_as_host");
		abort();
	}
	close(file);
	unlink(path);
}

#endif
