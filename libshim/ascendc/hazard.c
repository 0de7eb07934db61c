// SPDX-License-Identifier: MIT
/*
 * Finds accesses of two members that the split barrier leaves unordered. It compares what
 * the cores did, not when, so the verdict is the same for any timing and for a first run.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "ascendc/private.h"

/*
 * A loop over a few tensors mostly continues a recent access, so this many are tried for a merge.
 */
#define RECENT_ACCESSES 8
#define MIN_CAPACITY 65

/* Accesses with all of these flags, in the earlier and in the later member, can be concurrent. */
struct window {
	uint32_t distance;
	uint8_t earlier;
	uint8_t later;
};

static const struct window windows[] = {
	{ 1, 0, ACCESS_BEFORE_WAIT },
	{ 1, ACCESS_AFTER_SET, 0 },
	/* A fast core can pass a whole member while a slow one is still in its tail. */
	{ 2, ACCESS_AFTER_SET, ACCESS_BEFORE_WAIT },
};

static int by_start(const void *left, const void *right)
{
	const struct access *a = left, *b = right;

	return SHIM_COMPARE(a->start, b->start) ?: (int)(a->step.block - b->step.block);
}

static uintptr_t place_of(const struct access *access)
{
	return (uintptr_t)access->step.file + access->step.line +
	       (uintptr_t)access->step.instruction;
}

static int by_flags_and_place(const struct access *a, const struct access *b)
{
	return a->flags - b->flags ?: SHIM_COMPARE(place_of(a), place_of(b));
}

static int by_kind_and_start(const void *left, const void *right)
{
	return by_flags_and_place(left, right) ?: by_start(left, right);
}

/* Merges @new into @old, if they touch, have the same flags and come from one place. */
static bool absorb(struct access *old, const struct access *new)
{
	if (by_flags_and_place(old, new) || new->start > old->end || old->start > new->end)
		return false;
	old->start = MIN(old->start, new->start);
	old->end = MAX(old->end, new->end);
	return true;
}

static void compact(access_list *list)
{
	size_t last = 0;

	qsort(list->at, list->count, sizeof(*list->at), by_kind_and_start);
	for (size_t i = 1; i < list->count; i++)
		if (!absorb(&list->at[last], &list->at[i]))
			list->at[++last] = list->at[i];
	list->count = last + 1;
}

void hazard_record(struct core *core, const void *address, size_t bytes, bool write)
{
	struct visit *visit = core_visit(core, core->member);
	access_list *list = &visit->accesses;
	const struct access access = {
		.start = (uintptr_t)address,
		.end = (uintptr_t)address + bytes,
		.flags = (write ? ACCESS_WRITE : 0) |
			 (visit->calls[HALF_WAIT] ? 0 : ACCESS_BEFORE_WAIT) |
			 (visit->calls[HALF_SET] ? ACCESS_AFTER_SET : 0),
		.step = core->block.step,
	};

	visit->flags |= access.flags;
	for (size_t back = 1; back <= RECENT_ACCESSES && back <= list->count; back++)
		if (absorb(&list->at[list->count - back], &access))
			return;

	/* The list grows with the memory that is touched, not with how often. */
	if (list->count == list->capacity) {
		if (list->count)
			compact(list);
		if (shim_array_reserve(list, MAX(list->count * 2 + 1, MIN_CAPACITY)))
			ferry_ascendc_fail("out of memory for the record of its accesses");
	}
	list->at[list->count++] = access;
}

/* Tells, without a search, whether a member may have an access with all of @flags. */
static bool may_have(const struct launch *launch, uint32_t member, uint8_t flags)
{
	/* A kernel that never waits has the wait supplied before its first access. */
	if (flags & ACCESS_BEFORE_WAIT && !launch->members.at[member].kernel->calls[HALF_WAIT])
		return false;
	for (uint32_t i = 0; i < launch->members.at[member].blocks; i++) {
		const struct visit *visit = core_visit(launch->cores[i], member);

		if (visit->accesses.count && (visit->flags & flags) == flags)
			return true;
	}
	return false;
}

/* Appends a member's accesses that have all of @flags. It returns false without memory. */
static bool gather(access_list *all, const struct launch *launch, uint32_t member, uint8_t flags,
		   bool later)
{
	for (uint32_t i = 0; i < launch->members.at[member].blocks; i++) {
		const access_list *list = &core_visit(launch->cores[i], member)->accesses;

		if (shim_array_reserve(all, all->count + list->count))
			return false;
		for (size_t k = 0; k < list->count; k++) {
			if ((list->at[k].flags & flags) != flags)
				continue;
			all->at[all->count] = list->at[k];
			all->at[all->count++].later = later;
		}
	}
	return true;
}

/* Finds two accesses that overlap, of which one writes. pair[0] is the earlier member's. */
static bool find_conflict(access_list *all, struct access pair[2])
{
	struct access furthest[2][2] = {}; /* The indexes are "later" and "writes". */

	if (!all->count)
		return false;
	qsort(all->at, all->count, sizeof(*all->at), by_start);
	for (size_t i = 0; i < all->count; i++) {
		const struct access *access = &all->at[i];
		bool writes = access->flags & ACCESS_WRITE;

		for (int other_writes = 1; other_writes >= !writes; other_writes--) {
			if (furthest[!access->later][other_writes].end <= access->start)
				continue;
			pair[access->later] = *access;
			pair[!access->later] = furthest[!access->later][other_writes];
			return true;
		}
		if (access->end > furthest[access->later][writes].end)
			furthest[access->later][writes] = *access;
	}
	return false;
}

static const char *verb(const struct access *access)
{
	return access->flags & ACCESS_WRITE ? "writes" : "reads";
}

static _Noreturn void fail_conflict(struct core *core, const struct window *window,
				    const struct access pair[2])
{
	uintptr_t start = MAX(pair[0].start, pair[1].start);
	uintptr_t end = MIN(pair[0].end, pair[1].end);
	const uint32_t members[2] = { core->member - window->distance, core->member };
	const bool blamed = window->later;
	const struct access *other = &pair[!blamed];

	core->member = members[blamed];
	shim_set_cause("it %s %zu bytes at %#lx %s, which kernel %s (member %u) %s on core %u%s",
		       verb(&pair[blamed]), (size_t)(end - start), (unsigned long)start,
		       blamed ? "before WaitPreTaskEnd" : "after SetNextTaskStart",
		       other->step.kernel, members[!blamed], verb(other), other->step.block,
		       blamed && window->earlier ? " after SetNextTaskStart" : "");
	/* Only the checker can find the line of an access through a pointer. */
	if (pair[0].step.instruction || pair[1].step.instruction)
		core_report(
			core, "race between kernels",
			"touch what other members use only between WaitPreTaskEnd and SetNextTaskStart",
			&other->step, &pair[blamed].step);
	step_fail(core, &pair[blamed].step);
}

static void check_window(struct core *core, const struct window *window)
{
	const uint32_t later = core->member, earlier = later - window->distance;
	const struct launch *launch = core->launch;
	access_list all = {};
	struct access pair[2];
	bool gathered, found;

	if (!may_have(launch, later, window->later) || !may_have(launch, earlier, window->earlier))
		return;
	gathered = gather(&all, launch, earlier, window->earlier, false) &&
		   gather(&all, launch, later, window->later, true);
	found = gathered && find_conflict(&all, pair);
	free(all.at);
	if (!gathered)
		core_fail(core, core->index, "out of memory for comparing its accesses");
	if (found)
		fail_conflict(core, window, pair);
}

/* Every core has by now finished the earlier members too, so their records are complete. */
void hazard_check(struct core *core)
{
	for (size_t i = 0; i < ARRAY_SIZE(windows); i++)
		if (core->member >= windows[i].distance)
			check_window(core, &windows[i]);
}
