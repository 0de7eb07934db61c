// SPDX-License-Identifier: MIT
/*
 * "unwritten": reports device bytes that are copied or sent out although nothing has written them.
 *
 * Kernels, other processes and, without the guard, the host write unseen. Where one of them may
 * have, the bytes count as unwritten only if they still hold the poison once the read has run.
 */
#include <string.h>

#include "check/kernel.h"
#include "check/order.h"

#define CHUNK_BYTES (64 << 10)
/* Fewer bytes than this in a row may well be data that only looks like the poison. */
#define MIN_POISON_BYTES 4

struct written {
	struct range *spans;
	uint64_t kernels_before; /* So many kernels had been launched when it was allocated. */
	bool was_shared;
};

static SHIM_PER_PROCESS uint64_t kernels;
/* This one serves all that GmAlloc gives without the driver. Its offsets are addresses. */
static SHIM_PER_PROCESS struct written without_driver;

void unwritten_note_kernel(void)
{
	kernels++;
}

void unwritten_forget(struct memory *memory)
{
	if (memory->written)
		spans_clear(&memory->written->spans);
	free(memory->written);
	memory->written = NULL;
}

static void note_write(struct written *written, uint64_t start, uint64_t end)
{
	spans_put(&written->spans, start, end, 0, NULL);
}

/* Narrows a piece to its first bytes that are not known to be written. Returns false if none. */
static bool find_gap(struct piece *piece)
{
	return spans_find_gap(piece->memory->written->spans, &piece->start, &piece->end);
}

static bool read_memory(const struct memory *memory, uint64_t offset, void *bytes, size_t length)
{
	if (memory->written != &without_driver)
		return read_buffer(memory->handle, offset, bytes, length);
	memcpy(bytes, (void *)(uintptr_t)offset, length);
	return true;
}

/* Narrows a piece to its first run of poison. Returns false if it has none. */
static bool find_poison(struct piece *piece)
{
	static uint8_t chunk[CHUNK_BYTES];
	uint64_t run = piece->start;

	for (uint64_t at = piece->start; at < piece->end; at++) {
		size_t index = (at - piece->start) % CHUNK_BYTES;

		if (!index &&
		    !read_memory(piece->memory, at, chunk, MIN(CHUNK_BYTES, piece->end - at)))
			return false;
		if (chunk[index] != SHIM_POISON_BYTE && at - run >= MIN_POISON_BYTES)
			piece->end = at;
		else if (chunk[index] != SHIM_POISON_BYTE)
			run = at + 1;
	}
	if (piece->end - run < MIN_POISON_BYTES)
		return false;
	piece->start = run;
	return true;
}

static void report_read(const struct action *action, struct piece gap)
{
	struct finding finding = {
		.check = SHIM_CHECK_UNWRITTEN,
		.title = "unwritten memory",
		.memory = &gap.memory->origin,
		.start = gap.start,
		.end = gap.end,
		.parties = { party_of(action) },
		.party_count = 1,
		.cure = "fill these bytes first, or leave them out; a card does not clear new memory",
	};

	SET_TEXT(finding.problem, "%s reads device bytes that nothing has written",
		 finding.parties[0].call);
	report(&finding);
}

/* Narrows a piece to its first poison that is not known to be written. The rest before it is. */
static bool find_unwritten(struct piece *gap)
{
	const uint64_t end = gap->end;

	for (; gap->start < gap->end && find_gap(gap);
	     *gap = (struct piece){ gap->memory, gap->end, end }) {
		if (find_poison(gap))
			return true;
		note_write(gap->memory->written, gap->start, gap->end);
	}
	return false;
}

void unwritten_confirm(const struct action *action)
{
	const struct access *access = &action->access;
	const struct timeline *timeline = action->at.timeline;
	struct piece gap = { access->memory, access->range.start, access->range.end };

	if (!gap.memory->written || (timeline && !timeline->unordered && !has_run(action, false)))
		return;
	if (find_unwritten(&gap))
		report_read(action, gap);
}

bool unwritten_find_global(uintptr_t *start, uintptr_t *end, enum shim_touch_mode mode)
{
	struct memory plain = { .written = &without_driver };
	struct shim_region region;
	struct piece gap;
	uintptr_t base;
	bool found;
	CHECK_LOCKED;

	if (!shim_region_find((void *)*start, &region))
		return false;
	gap = (struct piece){ &plain, *start, *end };
	if (region.handle &&
	    (!find_piece_at((void *)*start, *end - *start, &gap) || !gap.memory->written))
		return false;
	base = *start - gap.start;
	if (mode == SHIM_TOUCH_WRITE) {
		note_write(gap.memory->written, gap.start, gap.end);
		found = false;
	} else {
		/* One small value is too short to tell, so the word around it decides. */
		if (gap.end - gap.start < MIN_POISON_BYTES && region.kind == SHIM_MEMORY_DEVICE) {
			gap.start -= gap.start % MIN_POISON_BYTES;
			gap.end = MIN(gap.start + MIN_POISON_BYTES,
				      (uintptr_t)region.base + region.length - base);
		}
		found = find_unwritten(&gap);
	}
	*start = base + gap.start;
	*end = base + gap.end;
	return found;
}

static bool may_be_written_unseen(const struct memory *memory)
{
	return memory->written->was_shared || memory->written->kernels_before != kernels ||
	       !(memory->flags & SHIM_REGION_GUARDED) || !is_on(SHIM_CHECK_MEMORY) ||
	       check_settings->host_access;
}

void unwritten_evaluate(struct action *action)
{
	struct access *access = &action->access;
	struct piece gap = { access->memory, access->range.start, access->range.end };
	bool reads = access->mode == MODE_READ || access->mode == MODE_REDUCE;

	if (reads && find_gap(&gap)) {
		if (!may_be_written_unseen(access->memory))
			report_read(action, gap);
		else if (action->at.timeline)
			access->doubtful = true;
		else
			unwritten_confirm(action);
	}
	if (access->mode != MODE_READ && access->mode < MODE_USE)
		note_write(access->memory->written, access->range.start, access->range.end);
}

void unwritten_note_share(struct memory *memory)
{
	if (memory && memory->written)
		memory->written->was_shared = true;
}

static int track(uint32_t handle, size_t length SHIM_UNUSED)
{
	CHECK_LOCKED;
	struct memory *memory = find_memory(handle);

	memory->written = NEW(struct written);
	memory->written->kernels_before = kernels;
	return 0;
}

static void forget_region(const struct shim_region *region)
{
	CHECK_LOCKED;

	spans_erase(&without_driver.spans, (uintptr_t)region->base,
		    (uintptr_t)region->base + region->length);
}

void unwritten_attach(void)
{
	shim_observe(region_removed, forget_region);
	shim_observe(device_allocated, track);
}
