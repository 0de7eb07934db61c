// SPDX-License-Identifier: MIT
/*
 * Keeps the host out of device memory with a protection key. Threads start with no access to
 * a new key, kernels switch theirs on, and the driver copies through its own mappings.
 */
#include <sys/mman.h>

#include "core/base/observer.h"
#include "core/base/settings.h"
#include "core/memory/guard.h"
#include "core/memory/private.h"
#include "core/memory/segfault.h"

/* The key outlives a fork. */
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static int key = -1;
static __thread bool allowed;

static void allocate_key(void)
{
	int allocated = pkey_alloc(0, PKEY_DISABLE_ACCESS);

	if (allocated < 0)
		return;
	/* On arm64 the kernel may give a key that the C library cannot switch. */
	if (pkey_set(allocated, PKEY_DISABLE_ACCESS))
		pkey_free(allocated);
	else
		__atomic_store_n(&key, allocated, __ATOMIC_RELEASE);
}

bool shim_guard_is_available(void)
{
	pthread_once(&key_once, allocate_key);
	return key >= 0;
}

bool shim_guard_has_key(void)
{
	return !shim_settings()->host_access && shim_guard_is_available();
}

void shim_guard_region(const struct shim_region *region, int protection)
{
	if (shim_guard_has_key() && !pkey_mprotect(region->base, region->length, protection, key))
		shim_explain_segfaults(false);
}

void shim_guard_restore(void)
{
	if (shim_guard_has_key())
		pkey_set(key, allowed ? 0 : PKEY_DISABLE_ACCESS);
}

bool shim_guard_allow(bool allow)
{
	bool before = allowed;

	if (before == allow)
		return before;
	allowed = allow;
	shim_guard_restore();
	shim_tell(guard_switched, allow);
	return before;
}

/* A new thread inherits its creator's access, and the creator may be a kernel. */
static void forbid_access(void)
{
	int current = __atomic_load_n(&key, __ATOMIC_ACQUIRE);

	if (current >= 0)
		pkey_set(current, PKEY_DISABLE_ACCESS);
}

SHIM_CONSTRUCTOR(guard_library_threads)
{
	shim_observe(thread_started, forbid_access);
}
