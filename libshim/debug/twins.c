// SPDX-License-Identifier: MIT
/* Finds the processes that may be ranks of this job, although they have not called Ferry yet. */
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/parse.h"
#include "debug/waits.h"

/* Tells whether a link under /proc leads to the same thing for @pid as for this process. */
static bool has_same(pid_t pid, const char *link)
{
	struct stat theirs, ours;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, link);
	if (stat(path, &theirs))
		return false;
	snprintf(path, sizeof(path), "/proc/self/%s", link);
	return !stat(path, &ours) && theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

bool shares_network(pid_t pid)
{
	return has_same(pid, "ns/net");
}

static bool is_self_or_ancestor(pid_t pid)
{
	uint64_t at = getpid();
	char path[64];

	while (at != (uint64_t)pid) {
		snprintf(path, sizeof(path), "/proc/%d/status", (int)at);
		if (!shim_number_in_file(path, "PPid:", &at))
			return false;
	}
	return true;
}

bool any_twin(bool (*test)(pid_t pid, const void *context), const void *context)
{
	bool found = false;
	glob_t processes;

	if (glob("/proc/[1-9]*", GLOB_NOSORT, NULL, &processes))
		return false;
	for (size_t i = 0; i < processes.gl_pathc && !found; i++) {
		pid_t pid = (pid_t)strtol(processes.gl_pathv[i] + sizeof("/proc"), NULL, 10);

		found = test(pid, context) && has_same(pid, "exe") && !is_self_or_ancestor(pid);
	}
	globfree(&processes);
	return found;
}
