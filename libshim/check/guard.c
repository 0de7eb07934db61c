// SPDX-License-Identifier: MIT
/*
 * Reports the host's accesses to device memory. Where the CPU has no protection keys, this also
 * keeps the host out: a region is inaccessible, except from a kernel's fault on it until no kernel
 * is running.
 */
#include <stdio.h>
#include <sys/mman.h>

#include "check/private.h"
#include "core/memory/guard.h"
#include "core/memory/segfault.h"

/* A signal handler fills the table, so it cannot grow. */
#define MAX_OPENED 256

static __thread bool runs_kernel;
static SHIM_PER_PROCESS unsigned int kernels;
static SHIM_PER_PROCESS struct shim_region opened[MAX_OPENED];
static SHIM_PER_PROCESS size_t opened_count;

bool in_kernel(void)
{
	return runs_kernel;
}

static bool is_guarded(const struct shim_region *region)
{
	return is_on(SHIM_CHECK_MEMORY) && !check_settings->host_access &&
	       (region->flags & (SHIM_REGION_GUARDED | SHIM_REGION_UNMAPPED)) ==
		       SHIM_REGION_GUARDED;
}

static void guard_without_key(const struct shim_region *region)
{
	if (!is_guarded(region))
		return;
	if (!shim_guard_has_key())
		mprotect(region->base, region->length, PROT_NONE);
	shim_explain_segfaults(true);
}

static void close_opened(void)
{
	while (opened_count) {
		const struct shim_region *region = &opened[--opened_count];
		struct shim_region now;

		if (shim_region_find(region->base, &now) && now.handle == region->handle)
			mprotect(region->base, region->length, PROT_NONE);
	}
}

bool guard_open(void *address)
{
	struct shim_region region;

	if (!shim_region_find(address, &region) || !is_guarded(&region) || shim_guard_has_key())
		return false;
	/* A kernel that still needs one of them only faults on it again. */
	if (opened_count == MAX_OPENED)
		close_opened();
	opened[opened_count++] = region;
	return !mprotect(region.base, region.length, PROT_READ | PROT_WRITE);
}

static void count_kernels(bool allowed)
{
	CHECK_LOCKED;

	runs_kernel = allowed;
	kernels += allowed ? 1 : -1;
	if (!kernels)
		close_opened();
}

int guard_explain_fault(void *address, struct call call)
{
	struct finding finding = {
		.check = SHIM_CHECK_MEMORY,
		.title = "bad access",
		.problem = "the host touched device memory",
		.party_count = 1,
		.cure = "copy it with aclrtMemcpy or hipMemcpy, or set FERRY_HOST_ACCESS=1",
	};
	struct shim_region region;
	struct piece piece;

	if (!shim_region_find(address, &region) || !is_guarded(&region) ||
	    !find_piece_at(address, 1, &piece))
		return SHIM_FAULT_UNKNOWN;
	finding.memory = &piece.memory->origin;
	finding.start = piece.start;
	finding.end = piece.end;
	finding.parties[0] = make_party("access", call, 0);
	if (report(&finding))
		return SHIM_FAULT_EXPLAINED;
	piece.memory->flags &= ~SHIM_REGION_GUARDED;
	if (pkey_mprotect(region.base, region.length, PROT_READ | PROT_WRITE,
			  shim_guard_has_key() ? 0 : -1))
		return SHIM_FAULT_UNKNOWN;
	return SHIM_FAULT_MENDED;
}

void guard_attach(void)
{
	shim_observe(region_added, guard_without_key);
	shim_observe(guard_switched, count_kernels);
}
