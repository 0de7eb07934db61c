// SPDX-License-Identifier: MIT
/*
 * Keeps the host out of ACL's device memory with a protection key. Threads start with no access to
 * a new key, kernels switch theirs on, and the driver copies through its own mappings.
 */
#include <signal.h>
#include <sys/mman.h>

#include "core/base/error.h"
#include "core/base/observer.h"
#include "core/base/settings.h"
#include "core/memory/guard.h"
#include "core/memory/private.h"

/* The key and the handler outlive a fork. */
static pthread_once_t key_once = PTHREAD_ONCE_INIT, handler_once = PTHREAD_ONCE_INIT;
static int key = -1;
static struct sigaction previous;

static void allocate_key(void)
{
	__atomic_store_n(&key, pkey_alloc(0, PKEY_DISABLE_ACCESS), __ATOMIC_RELEASE);
}

static bool has_key(void)
{
	if (shim_settings()->host_access)
		return false;
	pthread_once(&key_once, allocate_key);
	return key >= 0;
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
	struct shim_region region;

	if (info->si_code == SEGV_PKUERR && shim_region_find(info->si_addr, &region))
		shim_print(
			"the host touched device memory: byte %td of %s of %zu bytes at %p, on device %u. Copy it with aclrtMemcpy, or set FERRY_HOST_ACCESS=1",
			(char *)info->si_addr - (char *)region.base, shim_region_noun(&region),
			region.length, region.base, region.device);

	if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
		/* A fault happens again on return, but a signal that was sent does not. */
		sigaction(number, &previous, NULL);
		if (info->si_code <= 0)
			raise(number);
	} else if (previous.sa_flags & SA_SIGINFO) {
		previous.sa_sigaction(number, info, context);
	} else {
		previous.sa_handler(number);
	}
}

/* It keeps the program's mask and flags, so that the program's handler runs as it would have. */
static void install_handler(void)
{
	struct sigaction action;

	sigaction(SIGSEGV, NULL, &previous);
	action = previous;
	action.sa_sigaction = handle_fault;
	action.sa_flags |= SA_SIGINFO;
	sigaction(SIGSEGV, &action, NULL);
}

void shim_guard_region(const struct shim_region *region, int protection)
{
	if (has_key() && !pkey_mprotect(region->base, region->length, protection, key))
		pthread_once(&handler_once, install_handler);
}

bool shim_guard_allow(bool allow)
{
	bool before;

	if (!has_key())
		return true;
	before = !pkey_get(key);
	if (before != allow)
		pkey_set(key, allow ? 0 : PKEY_DISABLE_ACCESS);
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
