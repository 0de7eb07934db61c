// SPDX-License-Identifier: GPL-2.0-only
/* Counts system calls with a perf counter on raw_syscalls:sys_enter for each thread. */
#include <dirent.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../check.h"
#include "count.h"

#define MAX_THREADS 512

static int counters[MAX_THREADS];
static int threads;
static bool available;

static bool find_tracepoint(struct perf_event_attr *attr)
{
	FILE *file = fopen("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id", "r");
	char line[32];

	if (!file)
		return false;
	BENCH_CHECK(fgets(line, sizeof(line), file));
	attr->config = strtoul(line, NULL, 10);
	fclose(file);
	return true;
}

static bool watch_threads(struct perf_event_attr *attr)
{
	DIR *tasks = opendir("/proc/self/task");
	const struct dirent *task;
	bool watched = true;

	BENCH_CHECK(tasks);
	while (watched && (task = readdir(tasks))) {
		long thread = strtol(task->d_name, NULL, 10), fd;

		if (!thread)
			continue;
		BENCH_CHECK(threads < MAX_THREADS);
		fd = syscall(SYS_perf_event_open, attr, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
		if (fd >= 0)
			counters[threads++] = (int)fd;
		else
			watched = errno == ESRCH;
	}
	closedir(tasks);
	return watched;
}

void count_syscalls_open(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.disabled = 1,
		.inherit = 1,
	};

	available = find_tracepoint(&attr) && watch_threads(&attr);
}

void count_syscalls_start(void)
{
	prctl(PR_TASK_PERF_EVENTS_ENABLE);
}

double count_syscalls_stop(void)
{
	/* The call that stops the counters is counted too. */
	double calls = -1;

	prctl(PR_TASK_PERF_EVENTS_DISABLE);
	for (; threads; threads--) {
		uint64_t count;

		BENCH_CHECK(read(counters[threads - 1], &count, sizeof(count)) == sizeof(count));
		close(counters[threads - 1]);
		calls += (double)count;
	}
	return available ? calls : NAN;
}
