/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Proof that something waits. A test that watched for a while instead would pass on a slow machine
 * without having seen anything. For C and C++.
 */
#ifndef SELFTESTS_WAITS_H
#define SELFTESTS_WAITS_H

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <ferry/uapi.h>

#define LISTED_WAITS_MAX 256

/* How many operations the driver lists as waiting on this process's queue or stream @label. */
static inline unsigned int listed_waits(int device, __u64 label)
{
	struct ferry_wait_entry entries[LISTED_WAITS_MAX];
	struct ferry_list list = {};
	unsigned int count = 0;

	list.size = sizeof(list);
	list.kind = FERRY_LIST_WAITS;
	list.entries = (__u64)entries;
	list.entry_size = sizeof(*entries);
	list.capacity = LISTED_WAITS_MAX;
	if (ioctl(device, FERRY_IOCTL_LIST, &list) || list.out_count > LISTED_WAITS_MAX) {
		perror("cannot list all waits");
		abort();
	}
	for (__u32 i = 0; i < list.out_count; i++)
		count += entries[i].pid == getpid() && entries[i].queue_label == label;
	return count;
}

/* How often a thread has gone to sleep, or -1 if it is not asleep now. */
static inline long long sleeps_of(const char *thread)
{
	static const char key[] = "\nvoluntary_ctxt_switches:";
	char path[300], status[4096];
	const char *count;
	ssize_t length;
	int file;

	snprintf(path, sizeof(path), "/proc/self/task/%s/status", thread);
	file = open(path, O_RDONLY);
	length = read(file, status, sizeof(status) - 1);
	close(file);
	status[length > 0 ? length : 0] = '\0';
	count = strstr(status, key);
	return count && strstr(status, "\nState:\tS") ? strtoll(count + strlen(key), NULL, 10) : -1;
}

/* A sum that changes whenever another thread runs, starts or ends; -1 if one is awake. */
static inline long long sleeps_of_others(void)
{
	DIR *threads = opendir("/proc/self/task");
	const struct dirent *thread;
	long long sum = 0;

	if (!threads)
		abort();
	while (sum >= 0 && (thread = readdir(threads))) {
		long id = strtol(thread->d_name, NULL, 10);
		long long sleeps;

		if (!id || id == gettid())
			continue;
		sleeps = sleeps_of(thread->d_name);
		sum = sleeps < 0 ? -1 : sum + id + sleeps;
	}
	closedir(threads);
	return sum;
}

/*
 * The driver lists only operations. This tells that all the process's other threads have gone as
 * far as they can. It looks twice, because one thread may wake another during a look.
 */
static inline bool others_sleep(void)
{
	long long sleeps = sleeps_of_others();

	return sleeps >= 0 && sleeps == sleeps_of_others();
}

static inline void await_others_asleep(void)
{
	while (!others_sleep())
		usleep(1000);
}

#endif
