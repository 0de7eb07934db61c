// SPDX-License-Identifier: MIT
/* Reads the clock, and waits until deadlines. */
#include "core/base/clock.h"

uint64_t shim_now(void)
{
	return shim_read_clock(CLOCK_MONOTONIC);
}

uint64_t shim_deadline_ms(int64_t timeout_ms)
{
	if ((uint64_t)timeout_ms > INT64_MAX / 2 / NSEC_PER_MSEC)
		return FERRY_FOREVER;
	return timeout_ms ? shim_now() + timeout_ms * NSEC_PER_MSEC : 0;
}

int shim_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline)
{
	struct timespec until = shim_timespec(deadline);

	if (deadline == FERRY_FOREVER)
		return -pthread_cond_wait(cond, mutex);
	return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until) ? -ETIME : 0;
}
