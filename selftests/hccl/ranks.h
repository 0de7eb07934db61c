/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_HCCL_RANKS_H
#define SELFTESTS_HCCL_RANKS_H

/* Runs one function as several ranks. The harness's own checks do not work in those. */

#include <ferry/ferry.h>
#include <hccl/hccl.h>

#include "acl_waits.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* These end the rank, and so the job, when they fail. */
#define MUST_EQ(expected, seen) \
	must_equal((long long)(expected), (long long)(seen), #seen, __FILE__, __LINE__)
#define MUST(condition) must_equal(1, !!(condition), #condition, __FILE__, __LINE__)
#define OK(call) MUST_EQ(0, call)

/* The thread's last message contains each of the strings. */
#define SAID(...) must_have_said((const char *const[]){ __VA_ARGS__, NULL }, __FILE__, __LINE__)

struct rank {
	uint32_t id;
	uint32_t size;
	HcclComm comm; /* destroyed afterwards, unless the rank sets it to NULL */
	aclrtStream stream; /* likewise */
	const HcclRootInfo *root_info;
	const void *argument;
	const struct job *job;
	struct shared *shared; /* the launcher's own */
};

struct job {
	void (*run)(struct rank *rank);
	uint32_t size;
	const void *argument;
	bool threads; /* of one process, instead of a process each */
	bool no_comm; /* the ranks make their own */
	bool one_is_killed; /* a rank is to end by SIGKILL */

	/* These are for jobs on several hosts, and hosts/hosts.h explains them. */
	const char *hosts;
	size_t argument_bytes;
	bool no_root_info;
};

/* Rank i is on device i, wrapping around. Returns whether every rank succeeded. */
bool run_job(const struct job *job);
#define RUN(function, ...) run_job(&(struct job){ .run = function, __VA_ARGS__ })

/* Defines a test that runs the block after it on every rank. It takes fields of struct job. */
#define TEST_RANKS(name, ...)                               \
	static void name##_rank(struct rank *rank);         \
	TEST(name)                                          \
	{                                                   \
		ASSERT_TRUE(RUN(name##_rank, __VA_ARGS__)); \
	}                                                   \
	static void name##_rank(struct rank *rank)

/* As TEST(), with a time limit of its own, which only a test with a fixture can set. */
#define LONG_TEST(name, kind, seconds) \
	FIXTURE(name){};               \
	FIXTURE_SETUP(name)            \
	{                              \
	}                              \
	FIXTURE_TEARDOWN(name)         \
	{                              \
	}                              \
	TEST_F_TIMEOUT(name, kind, seconds)

/* It has time for the debug kernel. The gate leaves it out if its program is in TEST_SLOW_PROGS. */
#define SLOW_TEST(name) LONG_TEST(name, slow, 500)

/* A barrier on the host, which does not involve the library. */
void meet(struct rank *rank);

/* Every survivor calls this, or none. It returns once the killed rank's process has ended. */
void await_death(struct rank *rank);

void must_equal(long long expected, long long seen, const char *text, const char *file, int line);
void must_have_said(const char *const *parts, const char *file, int line);

/* Device memory with the pattern of @seed, which is all zeros for seed 0. */
char *device_pattern(size_t bytes, uint32_t seed);
bool holds_pattern(const void *device, size_t bytes, uint32_t seed);

void upload(void *device, const void *host, size_t bytes);
void download(void *host, const void *device, size_t bytes);

uint64_t bytes_held_on_devices(void);
double seconds(void);
uint64_t link_bytes(enum ferry_link link);

static inline HcclSendRecvItem send_item(void *buffer, uint64_t bytes, uint32_t peer)
{
	return (HcclSendRecvItem){ HCCL_SEND, buffer, bytes, HCCL_DATA_TYPE_UINT8, peer };
}

static inline HcclSendRecvItem receive_item(void *buffer, uint64_t bytes, uint32_t peer)
{
	return (HcclSendRecvItem){ HCCL_RECV, buffer, bytes, HCCL_DATA_TYPE_UINT8, peer };
}

#define RING_BYTES 1000

/* Passes a message around the ring of @comm, and checks it. */
void check_ring(HcclComm comm, aclrtStream stream);

#endif
