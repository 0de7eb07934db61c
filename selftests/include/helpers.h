/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests of any API. Include it before other headers, and link with -lshim for the gate. */
#ifndef SELFTESTS_HELPERS_H
#define SELFTESTS_HELPERS_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <ferry/ferry.h>
#include <harness.h>

#include "capture.h"

/* A native call fails with this errno, and its message has this part. */
#define EXPECT_REFUSED(error, call, part)                  \
	do {                                               \
		EXPECT_EQ(-(error), call);                 \
		EXPECT_CONTAINS(ferry_last_error(), part); \
	} while (0)

/* The exit status of a child, or 128 plus the signal that ended it. */
static inline int child_status(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A pattern with no short period, so that a wrong offset shows. */
static inline uint8_t pattern_byte(size_t index, unsigned int seed)
{
	return (uint8_t)(((uint32_t)index + seed) * 2654435761U >> 24);
}

static inline void pattern_fill(void *memory, size_t length, unsigned int seed)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)memory)[i] = pattern_byte(i, seed);
}

static inline bool pattern_holds(const void *memory, size_t length, unsigned int seed)
{
	for (size_t i = 0; i < length; i++) {
		if (((const uint8_t *)memory)[i] != pattern_byte(i, seed))
			return false;
	}
	return true;
}

/* Holds a stream of any API, with a host task, until the test opens it. */
struct gate {
	sem_t reached;
	sem_t opened;
};

static inline int gate_task(void *argument)
{
	struct gate *gate = argument;

	sem_post(&gate->reached);
	return sem_wait(&gate->opened);
}

static inline int gate_close(struct gate *gate, void *stream)
{
	sem_init(&gate->reached, 0, 0);
	sem_init(&gate->opened, 0, 0);
	return ferry_stream_call(stream, gate_task, gate);
}

static inline void gate_await(struct gate *gate)
{
	sem_wait(&gate->reached);
}

static inline void gate_open(struct gate *gate)
{
	sem_post(&gate->opened);
}

#endif
