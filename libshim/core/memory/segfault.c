// SPDX-License-Identifier: MIT
/* Says why a program dies that touches device memory, or its parent's memory after fork(). */
#include <signal.h>
#include <sys/mman.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/memory/private.h"

/* The handler outlives a fork. */
static pthread_once_t handler_once = PTHREAD_ONCE_INIT;
static struct sigaction previous;

/* The addresses of a parent's other memory may have been put to any use since. */
static bool missed_parents_memory(const siginfo_t *info, struct shim_region *region)
{
	return info->si_code > 0 && shim_parents_region_find(info->si_addr, region) &&
	       (region->kind == SHIM_MEMORY_HOST ||
		(region->kind != SHIM_MEMORY_PINNED && info->si_code == SEGV_MAPERR));
}

static void explain(const siginfo_t *info)
{
	struct shim_region region;

	if (info->si_code == SEGV_PKUERR && shim_region_find(info->si_addr, &region))
		shim_print(
			"the host touched device memory: byte %td of %s of %zu bytes at %p, on device %u. Copy it with aclrtMemcpy, or set FERRY_HOST_ACCESS=1",
			(char *)info->si_addr - (char *)region.base, shim_region_noun(&region),
			region.length, region.base, region.device);
	else if (missed_parents_memory(info, &region))
		shim_print(
			"a forked child touched its parent's memory: byte %td of %s of %zu bytes at %p. Pinned and device memory is not inherited; copy the data to ordinary memory before fork()",
			(char *)info->si_addr - (char *)region.base, shim_region_noun(&region),
			region.length, region.base);
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
	explain(info);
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

void shim_explain_segfaults(void)
{
	pthread_once(&handler_once, install_handler);
}

/* A host allocation leaves a hole in the child, where a stale pointer could find other data. */
SHIM_AFTER_FORK(fence_off_parents_memory)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
	struct shim_region region = { 0 };

	shim_map_leave_to_parent();
	while (shim_parents_region_next(region.base, &region)) {
		if (region.kind == SHIM_MEMORY_HOST)
			(void)mmap(region.base, region.length, PROT_NONE, flags, -1, 0);
		if (region.kind != SHIM_MEMORY_PINNED)
			shim_explain_segfaults();
	}
}
