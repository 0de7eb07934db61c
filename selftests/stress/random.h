/* SPDX-License-Identifier: GPL-2.0-only */
/* Seeded random numbers, and the settings that steer the random tests. */
#ifndef SELFTESTS_RANDOM_H
#define SELFTESTS_RANDOM_H

#include <ctype.h>
#include <harness.h>
#include <linux/types.h>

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

#endif
