// SPDX-License-Identifier: MIT
/* Vector clocks, which leave out what the host has seen. */
#include "check/order.h"

static const struct clock_entry *find_entry(const struct clock *clock,
					    const struct timeline *timeline)
{
	uint32_t low = 0, high = clock ? clock->count : 0;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (clock->entries[middle].timeline == timeline)
			return &clock->entries[middle];
		if (clock->entries[middle].timeline->number < timeline->number)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

bool clock_has(const struct clock *clock, struct moment moment)
{
	const struct clock_entry *entry = find_entry(clock, moment.timeline);

	return entry && entry->tick >= moment.tick;
}

uint64_t known_tick(struct moment moment, const struct timeline *timeline)
{
	const struct clock_entry *entry;

	if (moment.timeline == timeline)
		return MAX(moment.tick, timeline->seen);
	entry = find_entry(moment.clock, timeline);
	return entry ? MAX(entry->tick, timeline->seen) : timeline->seen;
}

bool has_acquire_beyond(struct moment moment, struct moment other)
{
	for (uint32_t i = 0; moment.clock && i < moment.clock->count; i++) {
		const struct clock_entry *entry = &moment.clock->entries[i];

		if (entry->acquired > known_tick(other, entry->timeline))
			return true;
	}
	return false;
}

struct source {
	const struct clock_entry *next, *end;
};

static struct source source_of(const struct clock *clock)
{
	return clock ? (struct source){ clock->entries, clock->entries + clock->count } :
		       (struct source){ 0 };
}

/* Merges the entries of the lowest timeline that any source has left. It has none at the end. */
static struct clock_entry take_lowest(struct source *sources, size_t count)
{
	struct clock_entry merged = { 0 };

	for (struct source *source = sources; source < sources + count; source++) {
		if (source->next != source->end &&
		    (!merged.timeline || source->next->timeline->number < merged.timeline->number))
			merged.timeline = source->next->timeline;
	}
	for (struct source *source = sources; source < sources + count; source++) {
		if (source->next != source->end && source->next->timeline == merged.timeline) {
			merged.tick = MAX(merged.tick, source->next->tick);
			merged.acquired = MAX(merged.acquired, source->next->acquired);
			source->next++;
		}
	}
	return merged;
}

struct clock *clock_join(const struct clock *clock, struct moment moment, bool acquire)
{
	const struct clock_entry own = { moment.timeline, moment.tick, acquire ? moment.tick : 0 };
	struct source sources[] = { source_of(clock),
				    source_of(moment.clock),
				    { &own, &own + !!own.timeline } };
	size_t most = (clock ? clock->count : 0) + (moment.clock ? moment.clock->count : 0) + 1;
	struct clock *joined = must_have(malloc(sizeof(*joined) + most * sizeof(own)));
	struct clock_entry entry;

	*joined = (struct clock){ .references = 1 };
	while ((entry = take_lowest(sources, ARRAY_SIZE(sources))).timeline) {
		if (entry.tick > entry.timeline->seen)
			joined->entries[joined->count++] = entry;
	}
	return joined;
}
