/* SPDX-License-Identifier: MIT */
/* Macros and small helpers that C lacks. */
#ifndef SHIM_CORE_BASE_UTIL_H
#define SHIM_CORE_BASE_UTIL_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ferry/uapi.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
/* Keeps a seldom used function out of its callers, so that they stay short enough to inline. */
#define SHIM_RARE __attribute__((noinline, cold))
/*
 * Compiles a function as one piece with all that it calls, but for SHIM_RARE functions. Under
 * emulation, where Ferry mostly runs, a call costs as much as a hundred instructions.
 */
#define SHIM_HOT __attribute__((noinline, flatten))
#define SHIM_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define SHIM_UNUSED __attribute__((unused))

/* Defines a function that runs when the library is loaded. The priority is explained in fork.c. */
#define SHIM_CONSTRUCTOR(name) static void __attribute__((constructor(101))) name(void)

#define NSEC_PER_USEC 1000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL

/* This serves only SHIM_LOCKED(). */
static inline void shim_unlock(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Locks a mutex until the end of the enclosing block. */
#define SHIM_LOCKED(mutex)                                                           \
	pthread_mutex_t *shim_locked __attribute__((cleanup(shim_unlock), unused)) = \
		(pthread_mutex_lock(mutex), (mutex))

/* Gives -1, 0 or 1, as the comparison of qsort() or tsearch() must. It evaluates both twice. */
#define SHIM_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* This orders a tree that has numbers, such as hashes, in place of pointers. */
static inline int shim_compare_numbers(const void *left, const void *right)
{
	return SHIM_COMPARE(left, right);
}

/* This is 2^64 divided by the golden ratio. A product with it has well mixed upper bits. */
#define SHIM_GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* Returns a number that looks random, and is always the same for one @value. */
static inline uint64_t shim_scramble(uint64_t value)
{
	uint64_t bits = value * SHIM_GOLDEN_RATIO;

	return (bits ^ bits >> 32) * SHIM_GOLDEN_RATIO;
}

#define SHIM_HASH_START 0xcbf29ce484222325ULL

/* Adds bytes to an FNV-1a hash, which begins as SHIM_HASH_START. */
static inline uint64_t shim_hash(uint64_t hash, const void *data, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3ULL;
	return hash;
}

#endif
