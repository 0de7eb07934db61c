// SPDX-License-Identifier: MIT
/*
 * Finds the host's own loads and stores on memory that unseen work uses. A *watch* protects the
 * pages that its range wholly covers. Of the rest it keeps a copy, in which a store shows later.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check/order.h"
#include "core/memory/segfault.h"

/* Of a range whose pages cannot be protected, only so much is compared. */
#define MAX_COPY_BYTES (64 << 10)

/* A part of the range that is compared. */
struct edge {
	uint64_t start, end;
};

struct watch {
	struct range range; /* of addresses */
	struct action *action;
	bool writes;
	bool armed;
	struct range pages; /* While they are protected, these are in protections[writes]. */
	struct edge edges[2];
	char *copy; /* It has both edges, while they are being compared. */
	struct range compared; /* This is in the tree of that name meanwhile. */
};

static SHIM_PER_PROCESS struct range *written, *compared;
/* The first has the pages that queued work only reads, and the second those that it writes. */
static struct range *protections[2];
static SHIM_PER_PROCESS size_t watch_count;
static SHIM_PER_PROCESS uint64_t lifts;

bool watches_exist(void)
{
	return watch_count;
}

/* The host may poll a flag or a result, so those are only noted as being written. */
static bool may_be_polled(const struct watch *watch)
{
	const struct action *action = watch->action;

	return action->kind == ACTION_ARGUMENT ? watch->writes : action->access.mode == MODE_STORE;
}

static void report_host(const struct watch *watch, uint64_t start, uint64_t end,
			const struct action *host)
{
	const struct action *action = watch->action;
	struct origin argument = { "an argument",
				   (char *)(uintptr_t)watch->range.start,
				   watch->range.end - watch->range.start,
				   FERRY_DEVICE_HOST,
				   { 0 } };
	struct finding finding = {
		.check = SHIM_CHECK_RACES,
		.title = "race",
		.memory = action->kind == ACTION_ARGUMENT ? &argument :
							    &action->access.memory->origin,
		.parties = { party_of(action), party_of(host) },
		.party_count = 2,
	};
	const char *call = finding.parties[0].call;

	finding.start = start - (uintptr_t)finding.memory->base;
	finding.end = end - (uintptr_t)finding.memory->base;
	if (!host->call.callee)
		SET_TEXT(finding.parties[1].role, "%s", watch->writes ? "access" : "write");
	if (host->access.mode == MODE_USE) {
		SET_TEXT(finding.parties[1].role, "noticed");
		SET_TEXT(finding.problem,
			 "the host has changed %s that %s %s, before waiting for it",
			 action->kind == ACTION_ARGUMENT ? "an argument" : "memory", call,
			 watch->writes ? "writes" : "reads");
	} else {
		SET_TEXT(finding.problem, "the host %s memory that %s %s, before waiting for it",
			 watch->writes ? "touches" : "changes", call,
			 watch->writes ? "writes" : "reads");
	}
	if (finding.parties[0].stream)
		SET_TEXT(finding.cure,
			 "synchronise stream %u first, or an event that is recorded after the %s",
			 finding.parties[0].stream, finding.parties[0].role);
	else
		SET_TEXT(finding.cure, "collect the result of the transfer first");
	report(&finding);
}

static bool read_edges(const struct watch *watch, char *bytes)
{
	const struct action *action = watch->action;

	for (const struct edge *edge = watch->edges; edge < watch->edges + 2;
	     bytes += edge->end - edge->start, edge++) {
		const void *address = (const void *)(uintptr_t)edge->start;

		if (edge->start == edge->end)
			continue;
		if (action->kind == ACTION_ACCESS &&
		    action->access.memory->kind == SHIM_MEMORY_HOST)
			memcpy(bytes, address, edge->end - edge->start);
		else if (!read_program(address, bytes, edge->end - edge->start))
			return false;
	}
	return true;
}

static size_t edge_bytes(const struct watch *watch)
{
	return watch->edges[0].end - watch->edges[0].start + watch->edges[1].end -
	       watch->edges[1].start;
}

static void stop_comparing(struct watch *watch)
{
	if (watch->copy)
		range_remove(&compared, &watch->compared);
	free(watch->copy);
	watch->copy = NULL;
}

static bool is_written_by_other(const struct watch *watch)
{
	for_each_range(range, written, watch->range.start, watch->range.end) {
		if (range != &watch->range)
			return true;
	}
	return false;
}

static void start_comparing(struct watch *watch)
{
	const struct memory *memory = watch->action->access.memory;

	if (!edge_bytes(watch) || is_written_by_other(watch) ||
	    (memory && !LIST_EMPTY(&memory->shares)))
		return;
	watch->copy = must_have(malloc(edge_bytes(watch)));
	watch->compared = (struct range){ .start = watch->range.start, .end = watch->range.end };
	range_insert(&compared, &watch->compared);
	if (!read_edges(watch, watch->copy))
		stop_comparing(watch);
}

static uint64_t address_in_edges(const struct watch *watch, size_t index)
{
	size_t first = watch->edges[0].end - watch->edges[0].start;

	return index < first ? watch->edges[0].start + index :
			       watch->edges[1].start + index - first;
}

static void compare(struct watch *watch)
{
	size_t first = 0, last = edge_bytes(watch) - 1;
	char *now = must_have(malloc(last + 1));

	if (read_edges(watch, now) && memcmp(now, watch->copy, last + 1) != 0) {
		while (now[first] == watch->copy[first])
			first++;
		while (now[last] == watch->copy[last])
			last--;
		report_host(watch, address_in_edges(watch, first),
			    address_in_edges(watch, last) + 1,
			    &(struct action){ .call = current_call(), .access.mode = MODE_USE });
	}
	free(now);
	stop_comparing(watch);
}

/* Compares for the last time the watches on a range, or only stops that without @look. */
static void end_comparing(uint64_t start, uint64_t end, bool look)
{
	struct range *range;

	while ((range = range_next(compared, start, end, NULL)))
		(look ? compare : stop_comparing)(container_of(range, struct watch, compared));
}

void watch_create(struct action *action, const void *address, size_t length, bool writes)
{
	struct watch *watch;

	if (!is_on(SHIM_CHECK_RACES))
		return;
	watch = action->access.watch = NEW(struct watch);
	watch->range =
		(struct range){ .start = (uintptr_t)address, .end = (uintptr_t)address + length };
	watch->action = action;
	watch->writes = writes;
	watch_count++;
	/*
	 * A new watch on the same bytes takes over, so a buffer that is refilled fails its next
	 * use.
	 */
	end_comparing(watch->range.start, watch->range.end, true);
	if (writes)
		range_insert(&written, &watch->range);
}

bool watch_is_written(const void *address, size_t length)
{
	return range_next(written, (uintptr_t)address, (uintptr_t)address + length, NULL);
}

/* Calls @change for the parts of a range that no range of @tree covers. */
static void protect_gaps(struct range *tree, uint64_t start, uint64_t end,
			 void (*change)(uint64_t start, uint64_t end))
{
	while (start < end) {
		struct range *next = range_next(tree, start, end, NULL);

		if (!next || next->start > start)
			change(start, next ? next->start : end);
		start = next ? next->end : end;
	}
}

static void forbid_all(uint64_t start, uint64_t end)
{
	protect_pages(start, end, PROT_NONE);
}

static void forbid_writes(uint64_t start, uint64_t end)
{
	protect_pages(start, end, PROT_READ);
}

static void forbid_writes_anew(uint64_t start, uint64_t end)
{
	protect_gaps(protections[false], start, end, forbid_writes);
}

static void allow_all(uint64_t start, uint64_t end)
{
	protect_pages(start, end, PROT_READ | PROT_WRITE);
}

static void allow_writes(uint64_t start, uint64_t end)
{
	protect_gaps(protections[false], start, end, allow_all);
}

static void allow_reads(uint64_t start, uint64_t end)
{
	if (range_next(protections[false], start, end, NULL))
		forbid_writes(start, end);
	allow_writes(start, end);
}

static void protect(struct watch *watch, uint64_t start, uint64_t end)
{
	protect_gaps(protections[true], start, end,
		     watch->writes ? forbid_all : forbid_writes_anew);
	watch->pages = (struct range){ .start = start, .end = end };
	range_insert(&protections[watch->writes], &watch->pages);
}

static void unprotect(struct watch *watch)
{
	struct range *pages = &watch->pages;

	if (pages->start == pages->end)
		return;
	range_remove(&protections[watch->writes], pages);
	protect_gaps(protections[true], pages->start, pages->end,
		     watch->writes ? allow_reads : allow_writes);
	pages->end = pages->start;
	protect_done(watch->action->access.memory);
	lifts++;
}

void watch_arm(struct action *action)
{
	struct watch *watch = action->access.watch;
	struct memory *memory = action->access.memory;
	uint64_t page = getpagesize(), start, end, first, last;

	if (!watch || may_be_polled(watch) || (memory && !memory->handle))
		return;
	start = watch->range.start;
	end = watch->range.end;
	first = roundup(start, page);
	last = end / page * page;
	/* Nothing lies beside the end of an allocation. */
	if (memory && memory->kind == SHIM_MEMORY_HOST &&
	    action->access.range.end == memory->origin.length)
		last = roundup(end, page);
	if (memory && first < last && protect_allow(memory, first, last)) {
		protect(watch, first, last);
		watch->edges[0] = (struct edge){ start, first };
		watch->edges[1] = (struct edge){ MIN(last, end), end };
	} else {
		watch->edges[0] = (struct edge){ start, MIN(end, start + MAX_COPY_BYTES) };
	}
	watch->armed = true;
	if (!watch->writes)
		start_comparing(watch);
}

void watch_after_run(struct action *action)
{
	struct watch *watch = action->access.watch;

	if (watch->armed && watch->writes)
		start_comparing(watch);
}

void watch_compare(struct action *action)
{
	if (action->access.watch->copy)
		compare(action->access.watch);
}

void watch_drop(struct action *action)
{
	struct watch *watch = action->access.watch;

	stop_comparing(watch);
	unprotect(watch);
	if (watch->writes)
		range_remove(&written, &watch->range);
	watch_count--;
	free(watch);
}

/* Lifts the protections that are in the way of an access. Those of the @host's are races. */
static bool lift(const struct action *host, uint64_t start, uint64_t end, bool readers_too)
{
	bool found = false;

	for (int writes = 1; writes >= !readers_too; writes--) {
		struct range *range;

		while ((range = range_next(protections[writes], start, end, NULL))) {
			struct watch *watch = container_of(range, struct watch, pages);

			if (host && start < watch->range.end)
				report_host(watch, MAX(start, watch->range.start),
					    MIN(end, watch->range.end), host);
			unprotect(watch);
			found = true;
		}
	}
	return found;
}

void watches_make_way(const struct action *host, const void *address, size_t length)
{
	bool writes = !host || host->access.mode == MODE_WRITE;

	lift(host, (uintptr_t)address, (uintptr_t)address + length, writes);
	if (writes)
		end_comparing((uintptr_t)address, (uintptr_t)address + length, false);
}

void watches_stop_comparing(struct moment moment)
{
	struct range *range = range_next(compared, 0, UINT64_MAX, NULL), *next;

	for (; range; range = next) {
		struct watch *watch = container_of(range, struct watch, compared);

		next = range_next(compared, 0, UINT64_MAX, range);
		if (precedes(watch->action->at, moment))
			compare(watch);
	}
}

void watches_end(struct memory *memory)
{
	if (memory->kind & (SHIM_MEMORY_HOST | SHIM_MEMORY_PINNED))
		watches_make_way(NULL, memory->origin.base, memory->origin.length);
}

/*
 * The fault does not tell a load from a store. So the protections against both are lifted first,
 * and a store then faults again on the others.
 */
int watch_explain_fault(void *address, struct call call, bool by_kernel)
{
	const struct action access = { .call = call, .access.mode = MODE_WRITE };
	const struct action *host = by_kernel ? NULL : &access;
	uint64_t byte = (uintptr_t)address;

	see_polled_stores(NULL);
	if (lift(host, byte, byte + 1, false) || lift(host, byte, byte + 1, true))
		return SHIM_FAULT_MENDED;
	return SHIM_FAULT_UNKNOWN;
}

uint64_t watches_lifted(void)
{
	return lifts;
}

static void make_way_for_kernel(const void *address, size_t length)
{
	struct shim_region region;

	if (!shim_region_find(address, &region) || region.device != FERRY_DEVICE_HOST)
		return;

	CHECK_LOCKED;
	watches_make_way(NULL, address, length);
}

static void lock_for_fork(void)
{
	pthread_mutex_lock(&check_lock);
}

static void unlock_after_fork(void)
{
	pthread_mutex_unlock(&check_lock);
}

/* A child inherits registered memory with its protection, but none of the work. */
static void unprotect_in_child(void)
{
	for (int writes = 0; writes < 2; writes++) {
		for_each_range(pages, protections[writes], 0, UINT64_MAX) {
			if (container_of(pages, struct watch, pages)->action->access.memory->kind ==
			    SHIM_MEMORY_PINNED)
				allow_all(pages->start, pages->end);
		}
		protections[writes] = NULL;
	}
}

SHIM_CONSTRUCTOR(watch_forks)
{
	pthread_atfork(lock_for_fork, unlock_after_fork, unprotect_in_child);
}

void watches_attach(void)
{
	shim_observe(kernel_accessing, make_way_for_kernel);
}
