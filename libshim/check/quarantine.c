// SPDX-License-Identifier: MIT
/*
 * Keeps the addresses of freed memory from being used again, so that a stale pointer names the
 * free. They stay reserved, with no pages behind them.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "check/private.h"
#include "core/memory/alloc.h"
#include "core/memory/segfault.h"

/* Each may cost one of the mappings that vm.max_map_count allows. */
#define MAX_KEPT 16384
#define MAX_KEPT_BYTES (1ULL << 40)

struct freed {
	struct range range;
	uint32_t handle;
	struct origin origin;
	struct call call;
	STAILQ_ENTRY(freed) link;
};

static SHIM_PER_PROCESS STAILQ_HEAD(, freed) oldest_first = STAILQ_HEAD_INITIALIZER(oldest_first);
static SHIM_PER_PROCESS struct range *kept;
static SHIM_PER_PROCESS uint64_t kept_count, kept_bytes;

static bool is_allocation(const struct shim_region *region)
{
	return region->kind & (SHIM_MEMORY_DEVICE | SHIM_MEMORY_HOST | SHIM_MEMORY_IMPORT);
}

static struct freed *find(const void *address)
{
	struct range *range = range_next(kept, (uintptr_t)address, (uintptr_t)address + 1, NULL);

	return range ? container_of(range, struct freed, range) : NULL;
}

/* It is entered while it is still in the map, so that another thread finds it in one or the other. */
static void enter(const struct shim_region *region)
{
	struct call call = current_call();
	const struct memory *memory;
	struct freed *freed;

	if (!is_allocation(region))
		return;

	CHECK_LOCKED;
	if (find(region->base))
		return;
	memory = find_memory(region->handle);
	freed = NEW(struct freed);
	freed->handle = region->handle;
	freed->range = (struct range){ .start = (uintptr_t)region->base,
				       .end = (uintptr_t)region->base + region->length };
	freed->origin = (struct origin){
		shim_region_noun(region), region->base, region->length, region->device, { 0 }
	};
	if (memory && memory->origin.base == region->base)
		freed->origin.made = memory->origin.made;
	freed->call = memory && memory->freed.caller ? memory->freed : call;
	range_insert(&kept, &freed->range);
}

static void release_oldest(void)
{
	struct freed *freed = STAILQ_FIRST(&oldest_first);

	STAILQ_REMOVE_HEAD(&oldest_first, link);
	range_remove(&kept, &freed->range);
	munmap(freed->origin.base, freed->origin.length);
	kept_count--;
	kept_bytes -= freed->origin.length;
	free(freed);
}

static int keep_addresses(const struct shim_region *region)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	CHECK_LOCKED;
	struct freed *freed = find(region->base);

	if (!freed)
		return 0;
	if (shim_reserve(region->base, region->length, MAP_FIXED) == MAP_FAILED) {
		range_remove(&kept, &freed->range);
		free(freed);
		return 0;
	}
	STAILQ_INSERT_TAIL(&oldest_first, freed, link);
	kept_count++;
	kept_bytes += region->length;
	getrlimit(RLIMIT_AS, &limit);
	while (kept_count > MAX_KEPT || kept_bytes > MIN(MAX_KEPT_BYTES, limit.rlim_cur / 16))
		release_oldest();
	shim_explain_segfaults(false);
	return 1;
}

static void report_use(const struct freed *freed, const void *address, struct call call)
{
	struct finding finding = {
		.check = SHIM_CHECK_MEMORY,
		.title = "use after free",
		.memory = &freed->origin,
		.start = (uintptr_t)address - freed->range.start,
		.parties = { make_party("free", freed->call, 0), make_party("use", call, 0) },
		.party_count = 2,
		.cure = "drop the pointer when its memory is freed, or free the memory later",
	};

	finding.end = finding.start + 1;
	SET_TEXT(finding.problem, "%s %s memory that %s has freed already", finding.parties[1].call,
		 call.callee ? "is given" : "touches", finding.parties[0].call);
	report(&finding);
}

/* The call fails even if the finding is suppressed, because the memory is gone. */
static int check_address(const void *address)
{
	CHECK_LOCKED;
	const struct freed *freed = find(address);
	uint64_t before = finding_count;

	if (!freed)
		return 0;
	report_use(freed, address, current_call());
	fail_if_found(before);
	return shim_fail(-EFAULT, "%p was freed", address);
}

void quarantine_check_operand(uint32_t handle, uint64_t offset, struct call call)
{
	for_each_range(range, kept, 0, UINT64_MAX) {
		const struct freed *freed = container_of(range, struct freed, range);

		if (freed->handle == handle) {
			report_use(freed, freed->origin.base + offset, call);
			return;
		}
	}
}

int quarantine_explain_fault(void *address, struct call call)
{
	const struct freed *freed = find(address);

	if (!freed)
		return SHIM_FAULT_UNKNOWN;
	report_use(freed, address, call);
	return SHIM_FAULT_EXPLAINED;
}

void quarantine_attach(void)
{
	shim_observe(region_removing, enter);
	shim_observe(region_unmapping, keep_addresses);
	shim_observe(address_unknown, check_address);
}
