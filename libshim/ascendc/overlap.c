// SPDX-License-Identifier: MIT
/*
 * Within a repeat, a source and the destination must be identical or disjoint, and no repeat may
 * read what an earlier one has written. A card has several repeats under way at a time.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "ascendc/vector.h"

enum mark {
	BY_THIS_REPEAT = 1 << 0,
	BY_EARLIER_REPEAT = 1 << 1,
};

struct bytes {
	uintptr_t start, end;
};

struct clash {
	enum mark mark;
	uint64_t repeat;
	uintptr_t address;
};

static struct bytes bytes_of(const struct view *view, const struct run *run)
{
	const uintptr_t base = (uintptr_t)view->local.address;
	const uint64_t first = view_element(view, run);

	return (struct bytes){ base + first * view->bits / 8,
			       base + ((first + run->count) * view->bits + 7) / 8 };
}

static struct bytes extent_of(const struct job *job, const struct view *view)
{
	struct bytes extent = { UINTPTR_MAX, 0 };

	if (job->dense_count)
		return bytes_of(view, &(struct run){ .count = job->dense_count });
	for (uint64_t repeat = 0; repeat < job->repeats; repeat++) {
		for_each_run_in(run, job, repeat) {
			extent.start = MIN(extent.start, bytes_of(view, &run).start);
			extent.end = MAX(extent.end, bytes_of(view, &run).end);
		}
	}
	return extent;
}

/* No rule is documented for two widths within one repeat, and kernels narrow in place. */
static bool may_share_repeat(const struct view *dst, const struct view *source, uint64_t repeat)
{
	const struct run first = { .repeat = repeat };

	return dst->bits != source->bits ||
	       (bytes_of(dst, &first).start == bytes_of(source, &first).start &&
		dst->block_step == source->block_step);
}

/* @marks has a byte for each of the destination's @extent. */
static struct clash find_clash(const struct job *job, const struct view *source, bool accumulates,
			       struct bytes extent, uint8_t *marks)
{
	for (uint64_t repeat = 0; repeat < job->repeats; repeat++) {
		const uint8_t forbidden =
			(accumulates ? 0 : BY_EARLIER_REPEAT) |
			(may_share_repeat(&job->dst, source, repeat) ? 0 : BY_THIS_REPEAT);

		for_each_run_in(run, job, repeat) {
			const struct bytes written = bytes_of(&job->dst, &run);

			for (uintptr_t at = written.start; at < written.end; at++)
				marks[at - extent.start] |= BY_THIS_REPEAT;
		}
		for_each_run_in(run, job, repeat) {
			const struct bytes read = bytes_of(source, &run);

			for (uintptr_t at = MAX(read.start, extent.start);
			     at < MIN(read.end, extent.end); at++) {
				if (marks[at - extent.start] & forbidden)
					return (struct clash){ marks[at - extent.start] & forbidden,
							       repeat, at };
			}
		}
		for_each_run_in(run, job, repeat) {
			const struct bytes written = bytes_of(&job->dst, &run);

			for (uintptr_t at = written.start; at < written.end; at++)
				marks[at - extent.start] = BY_EARLIER_REPEAT;
		}
	}
	return (struct clash){ 0 };
}

static void check_source(const struct job *job, const struct view *source, bool may_accumulate)
{
	const struct bytes written = extent_of(job, &job->dst), read = extent_of(job, source);
	struct core *core = job->core;
	struct clash clash;
	uint8_t *marks;

	if (read.end <= written.start || written.end <= read.start ||
	    (job->dense_count && read.start == written.start && read.end == written.end))
		return;
	marks = calloc(1, written.end - written.start);
	if (!marks)
		call_fail(core, "out of memory for comparing its operands");
	clash = find_clash(job, source,
			   may_accumulate && (!source->repeat_step || !job->dst.repeat_step),
			   written, marks);
	free(marks);
	if (clash.mark)
		call_report(
			core, "operands overlap",
			"make the destination the very same tensor as the source, or a separate one",
			NULL,
			"%s: a source overlaps the destination: repeat %llu reads byte %zu of local memory, which %s",
			core->block.step.name, (unsigned long long)clash.repeat,
			(size_t)(clash.address - (uintptr_t)core->block.local),
			clash.mark & BY_EARLIER_REPEAT ? "an earlier repeat writes" :
							 "another of its lanes writes");
}

void overlap_check(const struct job *job, bool may_accumulate)
{
	for (const struct view *source = job->sources; source < job->sources + job->source_count;
	     source++) {
		if (!source->is_scalar && source->type != FERRY_ASCENDC_BIT)
			check_source(job, source, may_accumulate);
	}
}
