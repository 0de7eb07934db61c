/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests that must know whether a call went through a mailbox. */
#ifndef SELFTESTS_HCCL_MAILBOXES_H
#define SELFTESTS_HCCL_MAILBOXES_H

#include <semaphore.h>

#include <harness.h>

#include "../hcomm/ioctls.h"
#include "ranks.h"

#define U8 HCCL_DATA_TYPE_UINT8
#define ON(rank) (rank)->comm, (rank)->stream
/* After so many calls the mailboxes are open, the buffers have aliases, and no rest is left. */
#define WARM_UP 32

/* A rank waits for its partners for a minute, so they meet on a machine of any speed. */
static inline void make_meetings_certain(void)
{
	unsetenv("FERRY_SCHEDULE");
	unsetenv("FERRY_TRACE");
	unsetenv("FERRY_CHECK");
	setenv("FERRY_MAILBOX", "60000000", 1);
}

/* A rank that left early would close a mailbox, and cost a slower one an ioctl. */
static inline void run_and_stay(struct rank *rank)
{
	((void (*)(struct rank *))rank->argument)(rank);
	meet(rank);
}

#define RUN_TOGETHER(function, ...) RUN(run_and_stay, .argument = function, __VA_ARGS__)

#define MEETING_TEST(name, ...) DEFINE_MEETING_TEST(name, RUN_TOGETHER, __VA_ARGS__)
#define PARTING_TEST(name, ...) DEFINE_MEETING_TEST(name, RUN, __VA_ARGS__)
#define DEFINE_MEETING_TEST(name, runner, ...)                 \
	static void name##_rank(struct rank *rank);            \
	TEST(name)                                             \
	{                                                      \
		make_meetings_certain();                       \
		ASSERT_TRUE(runner(name##_rank, __VA_ARGS__)); \
	}                                                      \
	static void name##_rank(struct rank *rank)

/* Makes a call and synchronises. Gives how many ioctls that took. */
#define IOCTLS_OF(rank, call)                               \
	({                                                  \
		unsigned int before_ = ioctls;              \
                                                            \
		OK(call);                                   \
		OK(aclrtSynchronizeStream((rank)->stream)); \
		ioctls - before_;                           \
	})

/* Repeats a call until it has every reason to take no ioctl, and checks that it takes none. */
#define MUST_MEET(rank, call)                        \
	do {                                         \
		for (int i_ = 0; i_ < WARM_UP; i_++) \
			IOCTLS_OF(rank, call);       \
		MUST_EQ(0, IOCTLS_OF(rank, call));   \
		meet(rank);                          \
	} while (0)

static inline int await_opening(void *gate)
{
	return sem_wait(gate);
}

/* Keeps the stream busy until sem_post(), so that what is queued meanwhile goes to the driver. */
static inline void hold_stream(aclrtStream stream, sem_t *gate)
{
	OK(sem_init(gate, 0, 0));
	OK(ferry_stream_call(stream, await_opening, gate));
}

static inline void fill(void *device, size_t bytes, uint32_t seed)
{
	char *pattern = device_pattern(bytes, seed);

	OK(aclrtMemcpy(device, bytes, pattern, bytes, ACL_MEMCPY_DEVICE_TO_DEVICE));
	OK(aclrtFree(pattern));
}

#endif
