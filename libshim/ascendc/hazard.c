// SPDX-License-Identifier: MIT
/*
 * Finds tensor accesses of two members that the split barrier leaves unordered. It compares what
 * the cores did, not when, so the verdict is the same for any timing and for a first run.
 */
#include <stdio.h>
#include <stdlib.h>

#include "ascendc/private.h"

/* A loop over a few tensors extends one of the last entries. */
#define RECENT_ACCESSES 8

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

	return a->start != b->start ? (a->start > b->start ? 1 : -1) : a->core - b->core;
}

static int by_flags_and_start(const void *left, const void *right)
{
	const struct access *a = left, *b = right;

	return a->flags - b->flags ?: by_start(a, b);
}

static bool absorb(struct access *old, const struct access *new)
{
	if (old->flags != new->flags || new->start > old->end || old->start > new->end)
		return false;
	old->start = new->start < old->start ? new->start : old->start;
	old->end = new->end > old->end ? new->end : old->end;
	return true;
}

static void compact(struct access_list *list)
{
	size_t last = 0;

	qsort(list->at, list->count, sizeof(*list->at), by_flags_and_start);
	for (size_t i = 1; i < list->count; i++)
		if (!absorb(&list->at[last], &list->at[i]))
			list->at[++last] = list->at[i];
	list->count = last + 1;
}

static bool reserve(struct access_list *list, size_t count)
{
	struct access *grown;

	if (count <= list->capacity)
		return true;
	grown = reallocarray(list->at, count + 64, sizeof(*grown));
	if (!grown)
		return false;
	list->at = grown;
	list->capacity = count + 64;
	return true;
}

void hazard_record(struct core *core, const void *address, size_t bytes, bool write)
{
	struct visit *visit = core_visit(core, core->member);
	struct access_list *list = &visit->accesses;
	const struct access access = {
		.start = (uintptr_t)address,
		.end = (uintptr_t)address + bytes,
		.flags = (write ? ACCESS_WRITE : 0) |
			 (visit->calls[HALF_WAIT] ? 0 : ACCESS_BEFORE_WAIT) |
			 (visit->calls[HALF_SET] ? ACCESS_AFTER_SET : 0),
		.core = core->index,
	};

	if (!core_member(core)->kernel || core->task->member_count < 2)
		return;
	visit->flags |= access.flags;
	for (size_t back = 1; back <= RECENT_ACCESSES && back <= list->count; back++)
		if (absorb(&list->at[list->count - back], &access))
			return;

	/* The list grows with the memory that is touched, not with how often. */
	if (list->count == list->capacity) {
		if (list->count)
			compact(list);
		if (!reserve(list, list->count * 2 + 1))
			ferry_ascendc_fail("out of memory for the record of its accesses");
	}
	list->at[list->count++] = access;
}

static bool may_have(const struct task *task, uint32_t member, uint8_t flags)
{
	/* A kernel that never waits has the wait supplied before its first access. */
	if (flags & ACCESS_BEFORE_WAIT && !task->members[member].kernel->calls[HALF_WAIT])
		return false;
	for (uint32_t i = 0; i < task->members[member].blocks; i++) {
		const struct visit *visit = core_visit(task->cores[i], member);

		if (visit->accesses.count && (visit->flags & flags) == flags)
			return true;
	}
	return false;
}

static bool gather(struct access_list *all, const struct task *task, uint32_t member, uint8_t flags,
		   bool later)
{
	for (uint32_t i = 0; i < task->members[member].blocks; i++) {
		const struct access_list *list = &core_visit(task->cores[i], member)->accesses;

		if (!reserve(all, all->count + list->count))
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

/* Sweeps by address. @pair gets the earlier member's access, and then the later one's. */
static bool find_conflict(struct access_list *all, struct access pair[2])
{
	struct access furthest[2][2] = {}; /* By member, and by whether it writes. */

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

static _Noreturn void report(struct core *core, const struct window *window,
			     const struct access pair[2])
{
	uintptr_t start = pair[0].start > pair[1].start ? pair[0].start : pair[1].start;
	uintptr_t end = pair[0].end < pair[1].end ? pair[0].end : pair[1].end;
	const uint32_t members[2] = { core->member - window->distance, core->member };
	const bool blamed = window->later;
	const struct access *other = &pair[!blamed];

	core->member = members[blamed];
	core_fail(core, pair[blamed].core,
		  "it %s %zu bytes at %#lx %s, which kernel %s (member %u) %s on core %u%s",
		  verb(&pair[blamed]), (size_t)(end - start), (unsigned long)start,
		  blamed ? "before WaitPreTaskEnd" : "after SetNextTaskStart",
		  core->task->members[members[!blamed]].name, members[!blamed], verb(other),
		  other->core, blamed && window->earlier ? " after SetNextTaskStart" : "");
}

static void check_window(struct core *core, const struct window *window)
{
	const uint32_t later = core->member, earlier = later - window->distance;
	const struct task *task = core->task;
	struct access_list all = {};
	struct access pair[2];
	bool gathered, found;

	if (!may_have(task, later, window->later) || !may_have(task, earlier, window->earlier))
		return;
	gathered = gather(&all, task, earlier, window->earlier, false) &&
		   gather(&all, task, later, window->later, true);
	found = gathered && find_conflict(&all, pair);
	free(all.at);
	if (!gathered)
		core_fail(core, core->index, "out of memory for comparing its accesses");
	if (found)
		report(core, window, pair);
}

/* Every core has by now finished the earlier members too, so their records are complete. */
void hazard_check(struct core *core)
{
	for (size_t i = 0; i < ARRAY_SIZE(windows); i++)
		if (core->member >= windows[i].distance)
			check_window(core, &windows[i]);
}
