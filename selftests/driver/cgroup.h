/* SPDX-License-Identifier: GPL-2.0-only */
/* A cgroup for one test. */
#ifndef SELFTESTS_CGROUP_H
#define SELFTESTS_CGROUP_H

#include "system.h"

#define CGROUP "/sys/fs/cgroup/ferry-test"

static inline void create_cgroup(void)
{
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory +cpu +cpuset +pids");
	/* A test that has failed may have left it. */
	EVENTUALLY(!rmdir(CGROUP) || errno == ENOENT);
	MUST(mkdir(CGROUP, 0755));
}

/* Returns as fork() does, with the child in the cgroup. */
static inline pid_t spawn_in_cgroup(void)
{
	pid_t child = spawn();

	if (!child)
		write_text(CGROUP "/cgroup.procs", "0");
	return child;
}

static inline void remove_cgroup(void)
{
	EVENTUALLY(!rmdir(CGROUP));
}

#endif
