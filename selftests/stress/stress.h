/* SPDX-License-Identifier: GPL-2.0-only */
/* What the stress tests have in common: their settings, and seeded random numbers. */
#ifndef SELFTESTS_STRESS_H
#define SELFTESTS_STRESS_H

#include "../driver/system.h"

#include <stdatomic.h>

/* Seconds for a test that is slow on the debug kernel. */
#define SLOW_TEST 170

static inline __u64 setting(const char *name, __u64 fallback)
{
	const char *text = getenv(name);
	__u64 value;
	char *end;

	if (!text)
		return fallback;
	value = strtoull(text, &end, 10);
	if (!isdigit(*text) || *end)
		ksft_exit_fail_msg("%s must be a whole number, not '%s'\n", name, text);
	return value;
}

static inline bool on_debug_kernel(void)
{
	return !access("/proc/self/fail-nth", F_OK);
}

static __thread __u64 random_state;

/* SplitMix64, for which any seed is good. */
static inline __u64 random_bits(void)
{
	__u64 bits = random_state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

static inline __u64 below(__u64 limit)
{
	return limit ? random_bits() % limit : 0;
}

static inline bool one_in(__u64 chances)
{
	return !below(chances);
}

#define ONE_OF(...)                                       \
	({                                                \
		const __u64 choices_[] = { __VA_ARGS__ }; \
		choices_[below(ARRAY_SIZE(choices_))];    \
	})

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
