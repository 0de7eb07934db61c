// SPDX-License-Identifier: MIT
/*
 * "unwritten": reports device bytes that are copied or sent out although nothing has written them.
 *
 * Kernels, other processes and, without the guard, the host write unseen. Where one of them may
 * have, the bytes count as unwritten only if they still hold the poison once the read has run.
 */
#include "check/order.h"

#define CHUNK_BYTES (64 << 10)
/* Fewer bytes than this in a row may well be data that only looks like the poison. */
#define MIN_POISON_BYTES 4

struct written {
	struct range *ranges; /* No two of them touch. */
	uint64_t kernels_before; /* So many kernels had been launched when it was allocated. */
	bool was_shared;
};

static SHIM_PER_PROCESS uint64_t kernels;

void unwritten_note_kernel(void)
{
	kernels++;
}

void unwritten_forget(struct memory *memory)
{
	struct range *range;

	while (memory->written && (range = memory->written->ranges)) {
		range_remove(&memory->written->ranges, range);
		free(range);
	}
	free(memory->written);
	memory->written = NULL;
}

static void note_write(struct written *written, uint64_t start, uint64_t end)
{
	struct range *merged = NEW(struct range), *old;

	while ((old = range_next(written->ranges, start ? start - 1 : 0, end + 1, NULL))) {
		start = MIN(start, old->start);
		end = MAX(end, old->end);
		range_remove(&written->ranges, old);
		free(old);
	}
	*merged = (struct range){ .start = start, .end = end };
	range_insert(&written->ranges, merged);
}

/* Narrows a piece to its first bytes that are not known to be written. Returns false without any. */
static bool find_gap(struct piece *piece)
{
	struct range *tree = piece->memory->written->ranges;
	const struct range *next = range_next(tree, piece->start, piece->end, NULL);

	if (next && next->start <= piece->start) {
		piece->start = next->end;
		next = range_next(tree, piece->start, piece->end, next);
	}
	piece->end = next ? next->start : piece->end;
	return piece->start < piece->end;
}

/* Narrows a piece to its first run of poison. Returns false if it has none. */
static bool find_poison(struct piece *piece)
{
	static uint8_t chunk[CHUNK_BYTES];
	uint64_t run = piece->start;

	for (uint64_t at = piece->start; at < piece->end; at++) {
		size_t index = (at - piece->start) % CHUNK_BYTES;

		if (!index && !read_buffer(piece->memory->handle, at, chunk,
					   MIN(CHUNK_BYTES, piece->end - at)))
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

void unwritten_confirm(const struct action *action)
{
	const struct access *access = &action->access;
	const struct timeline *timeline = action->at.timeline;
	struct piece gap = { access->memory, access->range.start, access->range.end };

	if (!gap.memory->written || (timeline && !timeline->unordered && !has_run(action, false)))
		return;
	for (; gap.start < gap.end && find_gap(&gap);
	     gap = (struct piece){ gap.memory, gap.end, access->range.end }) {
		if (find_poison(&gap)) {
			report_read(action, gap);
			return;
		}
		note_write(gap.memory->written, gap.start, gap.end);
	}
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

void unwritten_attach(void)
{
	shim_observe(device_allocated, track);
}
