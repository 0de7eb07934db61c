/* SPDX-License-Identifier: GPL-2.0-only */
/* What the stress tests have in common: their seed, and running and awaiting children. */
#ifndef SELFTESTS_STRESS_H
#define SELFTESTS_STRESS_H

#include "../driver/system.h"
#include "random.h"

#include <stdatomic.h>

/* Seconds for a test that is slow on the debug kernel. */
#define SLOW_TEST 170

static inline bool on_debug_kernel(void)
{
	return !access("/proc/self/fail-nth", F_OK);
}

/* The seed fixes each thread's choices, though not how threads interleave. */
static inline void seed_from_environment(void)
{
	random_state = setting("FERRY_SEED", 1);
	TH_LOG("FERRY_SEED=%llu", random_state);
}

/* The status of a child that must end soon. */
static inline int timely_exit_status(pid_t child)
{
	int status = 0;

	EVENTUALLY(MUST(waitpid(child, &status, WNOHANG)));
	return status;
}

/* For a test that has to put something back, however @body ends. Returns the exit status. */
static inline int run_in_child(void (*body)(void))
{
	pid_t child = spawn();

	if (!child) {
		body();
		_exit(0);
	}
	return exit_status(child);
}

static inline void run_command(const char *command)
{
	ASSERT_EQ(0, system(command)) TH_LOG("%s", command);
}

#endif
