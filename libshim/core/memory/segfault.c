// SPDX-License-Identifier: MIT
/* Says why a program dies that touches device memory, or its parent's memory after fork(). */
#include <signal.h>
#include <sys/mman.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/observer.h"
#include "core/memory/alloc.h"
#include "core/memory/private.h"
#include "core/memory/segfault.h"

/* This marks a signal, because a handler that had replaced ours may pass it back to ours. */
#define PASSED_ON ELOOP

static pthread_mutex_t handler_lock = PTHREAD_MUTEX_INITIALIZER;

/* The handler of SIGSEGV, and that of SIGBUS. They outlive a fork. */
static struct handler {
	_Atomic bool installed;
	struct sigaction first; /* This was there before it was first installed. */
	struct sigaction previous; /* This was there before it was last installed. */
} handlers[2];

static struct handler *handler_of(int number)
{
	return &handlers[number == SIGBUS];
}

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

static void pass_on(const struct sigaction *next, siginfo_t *info, void *context)
{
	if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) {
		/* A fault happens again on return, but a signal that was sent does not. */
		sigaction(info->si_signo, next, NULL);
		if (info->si_code <= 0)
			raise(info->si_signo);
	} else if (next->sa_flags & SA_SIGINFO) {
		next->sa_sigaction(info->si_signo, info, context);
	} else {
		next->sa_handler(info->si_signo);
	}
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
	int verdict = SHIM_FAULT_UNKNOWN, saved = errno;

	/* The kernel clears si_errno in each new signal. */
	if (info->si_errno == PASSED_ON) {
		pass_on(&handler_of(number)->first, info, context);
		return;
	}
	if (number == SIGSEGV && info->si_code > 0)
		verdict = shim_ask(host_faulted, info->si_addr);
	if (verdict != SHIM_FAULT_MENDED && info->si_code > 0)
		shim_tell(fault_stands, info, &((ucontext_t *)context)->uc_sigmask);
	if (number == SIGSEGV && verdict == SHIM_FAULT_UNKNOWN)
		explain(info);
	errno = saved;
	if (verdict == SHIM_FAULT_MENDED)
		return;
	info->si_errno = PASSED_ON;
	pass_on(&handler_of(number)->previous, info, context);
}

/* It keeps the program's mask and flags, so that the program's handler runs as it would have. */
static void install(int number, bool again)
{
	struct handler *handler = handler_of(number);
	struct sigaction action;

	if (handler->installed && !again)
		return;

	SHIM_LOCKED(&handler_lock);
	sigaction(number, NULL, &action);
	if (action.sa_sigaction == handle_fault)
		return;
	handler->previous = action;
	if (!handler->installed)
		handler->first = action;
	action.sa_sigaction = handle_fault;
	action.sa_flags |= SA_SIGINFO;
	sigaction(number, &action, NULL);
	handler->installed = true;
}

void shim_explain_segfaults(bool again)
{
	install(SIGSEGV, again);
}

void shim_catch_faults(void)
{
	install(SIGSEGV, true);
	install(SIGBUS, true);
}

/* A host allocation leaves a hole in the child, where a stale pointer could find other data. */
SHIM_AFTER_FORK(fence_off_parents_memory)
{
	struct shim_region region = { 0 };

	pthread_mutex_init(&handler_lock, NULL);
	shim_map_leave_to_parent();
	while (shim_parents_region_next(region.base, &region)) {
		if (region.kind == SHIM_MEMORY_HOST)
			shim_reserve(region.base, region.length, MAP_FIXED_NOREPLACE);
		if (region.kind != SHIM_MEMORY_PINNED)
			shim_explain_segfaults(false);
	}
}
