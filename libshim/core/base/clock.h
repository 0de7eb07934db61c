/* SPDX-License-Identifier: MIT */
/*
 * Time. A deadline is a CLOCK_MONOTONIC time in nanoseconds, as the driver takes it. FERRY_FOREVER
 * never comes, and a deadline of 0 has always passed, so a wait with it only polls.
 */
#ifndef SHIM_CORE_BASE_CLOCK_H
#define SHIM_CORE_BASE_CLOCK_H

#include <time.h>

#include "core/base/util.h"

/* Returns the time of any clock, in nanoseconds. */
static inline uint64_t shim_read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/* Returns the current time, on the clock of deadlines. */
uint64_t shim_now(void);

/* Turns a timeout into a deadline. A negative or absurdly long one never ends, and 0 polls. */
uint64_t shim_deadline_ms(int64_t timeout_ms);

/* Converts a deadline for the pthread functions that take a clock. */
static inline struct timespec shim_timespec(uint64_t deadline)
{
	return (struct timespec){ deadline / NSEC_PER_SEC, deadline % NSEC_PER_SEC };
}

/* Does pthread_cond_wait() until a deadline. Returns 0, or -ETIME without setting a cause. */
int shim_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline);

#endif
