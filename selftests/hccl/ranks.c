// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "launch.h"

#define THREAD_STACK_BYTES (256 << 10)

static __thread int current_rank = -1;

void must_equal(long long expected, long long seen, const char *text, const char *file, int line)
{
	if (expected == seen)
		return;
	fprintf(stderr, "# %s:%d: rank %d: %s is %lld, not %lld\n", file, line, current_rank, text,
		seen, expected);
	_exit(1);
}

void must_have_said(const char *const *parts, const char *file, int line)
{
	const char *message = aclGetRecentErrMsg();

	for (; *parts; parts++) {
		if (message && strstr(message, *parts))
			continue;
		fprintf(stderr, "# %s:%d: rank %d: \"%s\" is not in the message: %s\n", file, line,
			current_rank, *parts, message ? message : "(none)");
		_exit(1);
	}
}

static uint8_t *host_pattern(size_t bytes, uint32_t seed)
{
	uint8_t *host = calloc(bytes, 1);

	MUST(host);
	for (size_t i = 0; seed && i < bytes; i++)
		host[i] = (uint8_t)(((uint32_t)i + seed * 40503U) * 2654435761U >> 24);
	return host;
}

void upload(void *device, const void *host, size_t bytes)
{
	if (bytes)
		OK(aclrtMemcpy(device, bytes, host, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
}

void download(void *host, const void *device, size_t bytes)
{
	if (bytes)
		OK(aclrtMemcpy(host, bytes, device, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
}

char *device_pattern(size_t bytes, uint32_t seed)
{
	uint8_t *host = host_pattern(bytes, seed);
	void *device;

	OK(aclrtMalloc(&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
	upload(device, host, bytes);
	free(host);
	return device;
}

bool holds_pattern(const void *device, size_t bytes, uint32_t seed)
{
	uint8_t *expected = host_pattern(bytes, seed), *seen = malloc(bytes);
	bool same;

	MUST(seen);
	download(seen, device, bytes);
	same = memcmp(expected, seen, bytes) == 0;
	free(expected);
	free(seen);
	return same;
}

/* The driver lists the memory of other open files, so this opens one more. */
uint64_t bytes_held_on_devices(void)
{
	struct ferry_memory_entry entries[64];
	struct ferry_list list = {
		.size = sizeof(list),
		.kind = FERRY_LIST_MEMORY,
		.entry_size = sizeof(entries[0]),
		.entries = (uintptr_t)entries,
		.capacity = COUNT_OF(entries),
	};
	int fd = open("/dev/ferry", O_RDWR);
	uint64_t bytes = 0;

	OK(ioctl(fd, FERRY_IOCTL_LIST, &list));
	MUST(list.out_count <= list.capacity);
	for (uint32_t i = 0; i < list.out_count; i++) {
		if (entries[i].pid == getpid() && entries[i].device != FERRY_DEVICE_HOST)
			bytes += entries[i].bytes;
	}
	OK(close(fd));
	return bytes;
}

double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

uint64_t link_bytes(enum ferry_link link)
{
	struct ferry_stats stats;

	OK(ferry_get_stats(&stats));
	return stats.out_link_bytes[link];
}

void check_ring(HcclComm comm, aclrtStream stream)
{
	const size_t bytes = RING_BYTES;
	uint32_t id, size, previous;
	HcclSendRecvItem items[2];

	OK(HcclGetRankId(comm, &id));
	OK(HcclGetRankSize(comm, &size));
	previous = (id + size - 1) % size;
	items[0] = send_item(device_pattern(bytes, id + 1), bytes, (id + 1) % size);
	items[1] = receive_item(device_pattern(bytes, 0), bytes, previous);
	OK(HcclBatchSendRecv(items, 2, comm, stream));
	OK(aclrtSynchronizeStream(stream));
	MUST(holds_pattern(items[1].buf, bytes, previous + 1));
	OK(aclrtFree(items[0].buf));
	OK(aclrtFree(items[1].buf));
}

static void *run_rank(void *argument)
{
	struct rank *rank = argument;
	uint32_t devices;

	current_rank = (int)rank->id;
	OK(aclrtGetDeviceCount(&devices));
	OK(aclrtSetDevice((int32_t)(rank->id % devices)));
	OK(aclrtCreateStream(&rank->stream));
	prepare_rank(rank);
	if (!rank->job->no_comm)
		OK(HcclCommInitRootInfo(rank->size, rank->root_info, rank->id, &rank->comm));
	rank->job->run(rank);
	OK(HcclCommDestroy(rank->comm));
	if (rank->stream)
		OK(aclrtDestroyStream(rank->stream));
	return NULL;
}

void run_process(struct rank *ranks, uint32_t count)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t attributes;

	MUST(threads);
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	OK(aclInit(NULL));
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	for (uint32_t i = 1; i < count; i++)
		OK(pthread_create(&threads[i], &attributes, run_rank, &ranks[i]));
	run_rank(&ranks[0]);
	for (uint32_t i = 1; i < count; i++)
		OK(pthread_join(threads[i], NULL));
	_exit(0);
}
