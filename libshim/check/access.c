// SPDX-License-Identifier: MIT
/*
 * Finds the accesses that conflict. A *footprint* has the unseen accesses of one timeline to one
 * memory. Mostly a clock covers a whole footprint, so its ranges are indexed only when one does
 * not.
 */
#include "check/order.h"

struct footprint {
	LIST_ENTRY(footprint) link;
	struct timeline *timeline;
	size_t count; /* This includes those that are not evaluated. */
	uint64_t latest; /* This is the tick of the latest that is. */
	struct actions unindexed;
	struct range *index[MODES];
	/* The accesses at that tick lie within these bounds. */
	struct {
		uint64_t start, end;
	} step[MODES];
	uint32_t step_modes;
};

static const uint8_t conflicts[MODES] = {
	[MODE_READ] = WRITING_MODES,
	[MODE_WRITE] = WRITING_MODES | 1U << MODE_READ | 1U << MODE_STORE,
	[MODE_REDUCE] = 1U << MODE_WRITE | 1U << MODE_READ | 1U << MODE_STORE,
	[MODE_STORE] = WRITING_MODES,
	[MODE_FREE] = ALL_MODES,
};

bool modes_conflict(enum mode first, enum mode second)
{
	return conflicts[second] & 1U << first;
}

static struct footprint *get_footprint(struct memory *memory, struct timeline *timeline)
{
	struct footprint *footprint;

	LIST_FOREACH(footprint, &memory->footprints, link) {
		if (footprint->timeline == timeline)
			return footprint;
	}
	footprint = NEW(struct footprint);
	footprint->timeline = timeline;
	TAILQ_INIT(&footprint->unindexed);
	LIST_INSERT_HEAD(&memory->footprints, footprint, link);
	memory->references++;
	return footprint;
}

void access_init(struct action *action, struct piece piece, enum mode mode)
{
	struct access *access = &action->access;
	struct memory *memory = piece.memory;

	access->range.start = piece.start;
	access->range.end = piece.end;
	access->range.rank = action->at.tick;
	access->mode = mode;
	access->memory = memory;
	if (!action->at.timeline)
		return;
	access->footprint = get_footprint(memory, action->at.timeline);
	access->footprint->count++;
	/* A kernel has ended by now, and the host may rightly have been polling what it wrote. */
	if (memory->kind & (SHIM_MEMORY_HOST | SHIM_MEMORY_PINNED) && mode < MODE_USE &&
	    !action->call.step)
		watch_create(action, memory->origin.base + piece.start, piece.end - piece.start,
			     mode != MODE_READ);
}

void access_drop(struct action *action)
{
	struct access *access = &action->access;
	struct footprint *footprint = access->footprint;

	if (access->watch)
		watch_drop(action);
	if (!footprint)
		return;
	if (action->listed)
		TAILQ_REMOVE(&footprint->unindexed, action, among);
	if (access->indexed)
		range_remove(&footprint->index[access->mode], &access->range);
	if (--footprint->count)
		return;
	LIST_REMOVE(footprint, link);
	free(footprint);
	memory_put(access->memory);
}

static void index_all(struct footprint *footprint)
{
	struct action *action;

	TAILQ_FOREACH(action, &footprint->unindexed, among) {
		range_insert(&footprint->index[action->access.mode], &action->access.range);
		action->listed = false;
		action->access.indexed = true;
	}
	TAILQ_INIT(&footprint->unindexed);
}

/* A step's items mostly come in the order of their addresses, and then need no index. */
static bool is_beside_step(const struct footprint *footprint, const struct access *access)
{
	for (uint32_t modes = footprint->step_modes & conflicts[access->mode]; modes;
	     modes &= modes - 1) {
		int mode = __builtin_ctz(modes);

		if (access->range.start < footprint->step[mode].end &&
		    footprint->step[mode].start < access->range.end)
			return false;
	}
	return true;
}

/* It looks no further than the tick @last. */
static void search(struct footprint *footprint, const struct action *action, uint64_t last)
{
	const struct access *access = &action->access;
	const struct timeline *timeline = footprint->timeline;
	bool same_order = timeline == action->at.timeline && !timeline->unordered;
	uint64_t known = same_order ? action->at.tick - 1 : timeline->seen;

	if (timeline != action->at.timeline)
		known = known_tick(action->at, timeline);
	if (footprint->latest <= known || (same_order && is_beside_step(footprint, access)))
		return;
	index_all(footprint);
	for (uint32_t modes = conflicts[access->mode]; modes; modes &= modes - 1) {
		struct range *found = range_highest(footprint->index[__builtin_ctz(modes)],
						    access->range.start, access->range.end, known,
						    last);
		const struct action *other =
			found ? container_of(found, struct action, access.range) : NULL;

		if (other && !(same_order && other->access.operation == access->operation))
			race_consider(other, action);
	}
}

static void keep(struct footprint *footprint, struct action *action)
{
	const struct access *access = &action->access;
	typeof(&footprint->step[0]) step = &footprint->step[access->mode];

	if (footprint->latest != action->at.tick)
		footprint->step_modes = 0;
	if (!(footprint->step_modes & 1U << access->mode))
		*step = (typeof(*step)){ access->range.start, access->range.end };
	step->start = MIN(step->start, access->range.start);
	step->end = MAX(step->end, access->range.end);
	footprint->step_modes |= 1U << access->mode;
	footprint->latest = action->at.tick;
	TAILQ_INSERT_TAIL(&footprint->unindexed, action, among);
	action->listed = true;
}

static SHIM_RARE void report_use_after_free(const struct action *action)
{
	const struct memory *memory = action->access.memory;
	struct action freeing = { .call = memory->freed, .access.mode = MODE_FREE };
	struct finding finding = {
		.check = is_on(SHIM_CHECK_MEMORY) ? SHIM_CHECK_MEMORY : SHIM_CHECK_RACES,
		.title = "use after free",
		.memory = &memory->origin,
		.start = action->access.range.start,
		.end = action->access.range.end,
		.parties = { party_of(&freeing), party_of(action) },
		.party_count = 2,
		.cure = "queue the free after the last use",
	};

	finding.parties[0].stream = memory->freed_on;
	SET_TEXT(finding.problem, "%s uses memory that %s has freed in stream order",
		 finding.parties[1].call, finding.parties[0].call);
	report(&finding);
}

void access_evaluate(struct action *action)
{
	struct access *access = &action->access;
	struct memory *memory = access->memory;
	struct footprint *footprint;

	if (unlikely(memory->freed.caller) && is_on(SHIM_CHECK_MEMORY | SHIM_CHECK_RACES))
		report_use_after_free(action);
	if (is_on(SHIM_CHECK_RACES)) {
		LIST_FOREACH(footprint, &memory->footprints, link)
			search(footprint, action, UINT64_MAX);
		if (!LIST_EMPTY(&memory->shares))
			across_evaluate(action);
	}
	if (memory->written)
		unwritten_evaluate(action);
	if (memory->words && 1U << access->mode & WRITING_MODES)
		stores_overwrite(action);
	if (access->watch)
		watch_arm(action);
	if (access->footprint)
		keep(access->footprint, action);
	if (unlikely(access->mode == MODE_FREE) && !memory->freed.caller) {
		memory->freed = action->call;
		memory->freed_on = action->at.timeline->stream_id;
	}
}

void access_evaluate_late(struct action *action)
{
	struct access *access = &action->access;
	struct footprint *footprint;

	LIST_FOREACH(footprint, &access->memory->footprints, link) {
		if (footprint != access->footprint)
			search(footprint, action,
			       last_tick_beside(footprint->timeline, action->at));
	}
	footprint = access->footprint;
	range_insert(&footprint->index[access->mode], &access->range);
	access->indexed = true;
	if (footprint->latest < action->at.tick) {
		footprint->latest = action->at.tick;
		footprint->step_modes = 0;
	}
}

static struct action *latest_in(const struct footprint *footprint, struct piece piece,
				uint32_t modes, uint32_t handle)
{
	struct action *action;

	TAILQ_FOREACH_REVERSE(action, &footprint->timeline->actions, actions, link) {
		const struct access *access = &action->access;

		if (action->kind == ACTION_ACCESS && access->footprint == footprint &&
		    1U << access->mode & modes && (!handle || access->handle == handle) &&
		    access->range.start < piece.end && piece.start < access->range.end)
			return action;
	}
	return NULL;
}

struct action *next_access(struct piece piece, uint32_t modes, uint32_t handle,
			   struct footprint **cursor)
{
	struct action *action = NULL;

	while (!action) {
		*cursor = *cursor ? LIST_NEXT(*cursor, link) :
				    LIST_FIRST(&piece.memory->footprints);
		if (!*cursor)
			break;
		action = latest_in(*cursor, piece, modes, handle);
	}
	return action;
}
