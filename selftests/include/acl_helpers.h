/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests of ACL. They give codes as numbers, so that they check the headers too. */
#ifndef SELFTESTS_ACL_HELPERS_H
#define SELFTESTS_ACL_HELPERS_H

#include "helpers.h"

#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include <acl/acl.h>

#include "acl_waits.h"

#define PAGE ((size_t)4096)
#define MIB ((size_t)1 << 20)

#define ASSERT_ACL(call) ASSERT_EQ(0, call)

/* The call fails with this code, and its message has this part. */
#define EXPECT_ACL(code, call, part)                         \
	do {                                                 \
		EXPECT_EQ(code, call);                       \
		EXPECT_CONTAINS(aclGetRecentErrMsg(), part); \
	} while (0)

/* For set-up, where a failure has been printed and leaves nothing to test. */
static inline void must(int result)
{
	if (result)
		abort();
}

static inline aclrtStream new_stream(void)
{
	aclrtStream stream;

	must(aclrtCreateStream(&stream));
	return stream;
}

static inline void device_put(void *device, size_t length, unsigned int seed)
{
	void *host = malloc(length);

	pattern_fill(host, length, seed);
	must(aclrtMemcpy(device, length, host, length, ACL_MEMCPY_HOST_TO_DEVICE));
	free(host);
}

/* The pattern at offset n of one with seed s has the seed s + n. */
static inline bool device_holds(const void *device, size_t length, unsigned int seed)
{
	void *host = malloc(length);
	bool holds = !aclrtMemcpy(host, length, device, length, ACL_MEMCPY_DEVICE_TO_HOST) &&
		     pattern_holds(host, length, seed);

	free(host);
	return holds;
}

static inline int device_byte(const void *device)
{
	uint8_t byte;

	return aclrtMemcpy(&byte, 1, device, 1, ACL_MEMCPY_DEVICE_TO_HOST) ? -1 : byte;
}

static inline char *new_device_memory(size_t length, unsigned int seed)
{
	void *memory;

	must(aclrtMalloc(&memory, length, ACL_MEM_MALLOC_NORMAL_ONLY));
	device_put(memory, length, seed);
	return memory;
}

static inline char *new_host_memory(size_t length, unsigned int seed)
{
	void *memory;

	must(aclrtMallocHost(&memory, length));
	pattern_fill(memory, length, seed);
	return memory;
}

static inline aclError queue_copy(void *dst, const void *src, size_t length, aclrtStream stream)
{
	return aclrtMemcpyAsync(dst, length, src, length, ACL_MEMCPY_DEFAULT, stream);
}

static inline int32_t host_pid(void)
{
	int32_t pid;

	must(aclrtDeviceGetBareTgid(&pid));
	return pid;
}

static inline struct ferry_stats driver_stats(void)
{
	struct ferry_stats stats = { .size = sizeof(stats) };

	must(ferry_get_stats(&stats));
	return stats;
}

/* Another process, and the socket to it. Its failed expectations fail the test. */
struct peer {
	pid_t pid;
	int socket;
};

/* Returns true in the new process, which starts with no ACL state and ends with _exit(). */
static inline bool peer_fork(struct peer *peer)
{
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	peer->pid = fork();
	must(peer->pid < 0);
	peer->socket = ends[!peer->pid];
	close(ends[!!peer->pid]);
	return !peer->pid;
}

static inline void peer_send(struct peer *peer, const void *data, size_t length)
{
	must(write(peer->socket, data, length) != (ssize_t)length);
}

static inline void peer_receive(struct peer *peer, void *data, size_t length)
{
	must(read(peer->socket, data, length) != (ssize_t)length);
}

/* Returns once both processes have called it. */
static inline void peer_meet(struct peer *peer)
{
	char byte = 0;

	peer_send(peer, &byte, 1);
	peer_receive(peer, &byte, 1);
}

static inline int peer_end(struct peer *peer)
{
	close(peer->socket);
	return child_status(peer->pid);
}

#endif
