/* SPDX-License-Identifier: MIT */
/*
 * A lock that many threads may share or one may own, for holders that soon leave. It starts as
 * zero. Unlike a pthread_rwlock_t it is inline, which saves a fifth of a short message's time under
 * emulation. A waiter polls.
 */
#ifndef SHIM_CORE_BASE_TURNSTILE_H
#define SHIM_CORE_BASE_TURNSTILE_H

#include <unistd.h>

#include "core/base/util.h"

#define SHIM_TURNSTILE_OWNED (1U << 31)
#define SHIM_TURNSTILE_POLL_US 20

struct shim_turnstile {
	uint32_t word; /* It counts those who share it, beside SHIM_TURNSTILE_OWNED. */
};

static inline void shim_turnstile_unshare(struct shim_turnstile *lock)
{
	__atomic_fetch_sub(&lock->word, 1, __ATOMIC_RELEASE);
}

static inline bool shim_turnstile_try_share(struct shim_turnstile *lock)
{
	if (likely(__atomic_fetch_add(&lock->word, 1, __ATOMIC_ACQUIRE) < SHIM_TURNSTILE_OWNED))
		return true;
	shim_turnstile_unshare(lock);
	return false;
}

/* It keeps its place while it waits, so that the next shim_turnstile_try_own() fails. */
static inline void shim_turnstile_share(struct shim_turnstile *lock)
{
	uint32_t word = __atomic_fetch_add(&lock->word, 1, __ATOMIC_ACQUIRE);

	for (; unlikely(word >= SHIM_TURNSTILE_OWNED);
	     word = __atomic_load_n(&lock->word, __ATOMIC_ACQUIRE))
		usleep(SHIM_TURNSTILE_POLL_US);
}

static inline bool shim_turnstile_try_own(struct shim_turnstile *lock)
{
	uint32_t unused = 0;

	return __atomic_compare_exchange_n(&lock->word, &unused, SHIM_TURNSTILE_OWNED, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* It shuts newcomers out while it waits. Never mix it with shim_turnstile_share() on one lock. */
static inline void shim_turnstile_own(struct shim_turnstile *lock)
{
	while (__atomic_fetch_or(&lock->word, SHIM_TURNSTILE_OWNED, __ATOMIC_ACQUIRE) >=
	       SHIM_TURNSTILE_OWNED)
		usleep(SHIM_TURNSTILE_POLL_US);
	while (__atomic_load_n(&lock->word, __ATOMIC_ACQUIRE) != SHIM_TURNSTILE_OWNED)
		usleep(SHIM_TURNSTILE_POLL_US);
}

static inline void shim_turnstile_disown(struct shim_turnstile *lock)
{
	__atomic_fetch_sub(&lock->word, SHIM_TURNSTILE_OWNED, __ATOMIC_RELEASE);
}

#endif
