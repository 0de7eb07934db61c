// SPDX-License-Identifier: MIT
/*
 * Finds two blocks of one kernel that use the same global memory with no barrier between, and
 * scalar stores that stay in a core's cache. The verdict is the same whichever of the two comes
 * first.
 */
#include <search.h>
#include <stdio.h>

#include "check/kernel.h"

#define LINE_BYTES 64

enum trouble {
	TROUBLE_NONE,
	TROUBLE_RACE,
	TROUBLE_SHARED_LINE,
	TROUBLE_STALE,
};

/* It is copied out, so that the report needs no lock of the kernel's. */
struct verdict {
	enum trouble trouble;
	struct span other;
	enum shim_touch_mode mode;
};

static bool is_own(const struct block *block, const struct span *span)
{
	return span->step.block == block->run->step.block;
}

static bool is_ordered(const struct block *block, const struct span *span)
{
	return is_own(block, span) || (span->step.block < SHIM_MAX_CORES &&
				       block->rounds_ended[span->step.block] >= span->range.rank);
}

static bool is_nothing(const struct block *block SHIM_UNUSED, const struct span *span SHIM_UNUSED)
{
	return false;
}

/* Looks for a span of @tree among the bytes that @is_harmless does not excuse. */
static bool find(const struct block *block, struct range *tree, uintptr_t start, uintptr_t end,
		 bool (*is_harmless)(const struct block *, const struct span *), struct span *found)
{
	for_each_range(range, tree, start, end) {
		if (!is_harmless(block, span_of(range))) {
			*found = *span_of(range);
			return true;
		}
	}
	return false;
}

static bool find_user(const struct block *block, const struct users *users,
		      const struct shim_touch *touch, struct span *found)
{
	/* Whoever was earlier on some bytes has a successor there. */
	if (!range_next(users->latest, touch->start, touch->end, NULL))
		return false;
	for (uint32_t i = 0; i < SHIM_MAX_CORES; i++) {
		if (find(block, users->earlier[i], touch->start, touch->end, is_ordered, found))
			return true;
	}
	return find(block, users->latest, touch->start, touch->end, is_ordered, found);
}

static bool is_scalar_store(const struct block *block, const struct shim_touch *touch)
{
	return block->run->step.pipe == SHIM_PIPE_S && touch->mode == SHIM_TOUCH_WRITE;
}

static uintptr_t line_start(uintptr_t address)
{
	return address - address % LINE_BYTES;
}

static uintptr_t line_end(uintptr_t end)
{
	return line_start(end + LINE_BYTES - 1);
}

static enum trouble judge(const struct block *block, const struct shim_touch *touch,
			  struct verdict *verdict)
{
	const uintptr_t start = touch->start, end = touch->end;
	const struct kernel *kernel = block->kernel;
	struct span *other = &verdict->other;

	for (verdict->mode = 0; verdict->mode < SHIM_TOUCH_MODES; verdict->mode++) {
		if ((verdict->mode != touch->mode || touch->mode == SHIM_TOUCH_WRITE) &&
		    find_user(block, &kernel->users[verdict->mode], touch, other))
			return TROUBLE_RACE;
	}
	verdict->mode = SHIM_TOUCH_WRITE;
	if (is_scalar_store(block, touch) &&
	    (find(block, kernel->stored_lines, start, end, is_ordered, other) ||
	     find(block, kernel->dirty, line_start(start), line_end(end), is_own, other)))
		return TROUBLE_SHARED_LINE;
	/* Only a core's own scalar loads go through the cache that has its stores. */
	if (touch->mode != SHIM_TOUCH_WRITE &&
	    find(block, kernel->dirty, start, end,
		 block->run->step.pipe == SHIM_PIPE_S ? is_own : is_nothing, other))
		return TROUBLE_STALE;
	return TROUBLE_NONE;
}

static void remember(struct block *block, const struct shim_touch *touch)
{
	struct kernel *kernel = block->kernel;
	struct users *users = &kernel->users[touch->mode];
	const struct shim_step *step = &block->run->step;

	/* Two writers have been compared already, so the earlier can be forgotten. */
	for_each_range(range, touch->mode == SHIM_TOUCH_WRITE ? NULL : users->latest, touch->start,
		       touch->end) {
		if (!is_own(block, span_of(range)))
			spans_put(&users->earlier[span_of(range)->step.block % SHIM_MAX_CORES],
				  MAX(range->start, touch->start), MIN(range->end, touch->end),
				  range->rank, &span_of(range)->step);
	}
	spans_put(&users->latest, touch->start, touch->end, block->round, step);
	if (is_scalar_store(block, touch) && is_on(SHIM_CHECK_KERNELS)) {
		spans_put(&block->dirty, touch->start, touch->end, 0, NULL);
		spans_put(&kernel->dirty, touch->start, touch->end, block->round, step);
		spans_put(&kernel->stored_lines, line_start(touch->start), line_end(touch->end),
			  block->round, step);
	}
}

static int report_verdict(const struct block *block, const struct shim_touch *touch,
			  const struct verdict *verdict)
{
	const struct shim_step *step = &block->run->step, *other = &verdict->other.step;
	struct clash clash = {
		.title = "race between cores",
		.earlier = other,
		.earlier_role = touch_roles[verdict->mode],
		.role = touch_roles[touch->mode],
		.start = MAX(touch->start, verdict->other.range.start),
		.end = MIN(touch->end, verdict->other.range.end),
		.global = true,
		.cure = "give each core bytes of its own, or put SyncAll between the two",
	};
	const char *outcome = "and no barrier orders them";

	if (verdict->trouble == TROUBLE_SHARED_LINE) {
		clash.title = "shared cache line";
		clash.start = line_start(touch->start);
		clash.end = line_end(touch->end);
		SET_TEXT(clash.cure,
			 "give each core whole lines of 64 bytes, or write with DataCopyPad");
		return report_clash(
			block, &clash,
			"%s on S stores a scalar to the 64-byte line of %s, as %s does on core %u, and each writes the whole line back",
			step->name, name_bytes(block, &clash), other->name, other->block);
	}
	if (verdict->trouble == TROUBLE_STALE) {
		clash.title = "store still in the cache";
		SET_TEXT(clash.cure, "call DataCacheCleanAndInvalid after the store");
		outcome = "but only to its cache, with no cache clean since";
	}
	return report_clash(block, &clash, "%s on %s %s %s, which %s on %s of core %u %s, %s",
			    step->name, pipe_names[step->pipe], touch_verbs[touch->mode],
			    name_bytes(block, &clash), other->name, pipe_names[other->pipe],
			    other->block, touch_verbs[verdict->mode], outcome);
}

int cores_touch(struct block *block, const struct shim_touch *touch)
{
	struct verdict verdict = { .trouble = TROUBLE_NONE };

	pthread_mutex_lock(&block->kernel->lock);
	if (is_on(SHIM_CHECK_KERNELS))
		verdict.trouble = judge(block, touch, &verdict);
	remember(block, touch);
	pthread_mutex_unlock(&block->kernel->lock);
	return verdict.trouble ? report_verdict(block, touch, &verdict) : 0;
}

static void clean_cache(struct shim_kernel_block *run, const void *address)
{
	struct block *block = block_of(run);
	const uintptr_t start = line_start((uintptr_t)address);
	const uintptr_t end = address ? start + LINE_BYTES : UINTPTR_MAX;
	SHIM_LOCKED(&block->kernel->lock);

	for_each_range(own, block->dirty, start, end)
		spans_erase(&block->kernel->dirty, MAX(start, own->start), MIN(end, own->end));
	spans_erase(&block->dirty, start, end);
}

static int compare_keys(const void *left, const void *right)
{
	const struct meeting *a = left, *b = right;

	return SHIM_COMPARE(a->key, b->key);
}

static struct meeting *find_meeting(struct kernel *kernel, uint32_t key)
{
	struct meeting **found = tfind(&key, &kernel->meetings, compare_keys), *meeting;

	if (found)
		return *found;
	meeting = NEW(struct meeting);
	meeting->key = key;
	must_have(tsearch(meeting, &kernel->meetings, compare_keys));
	return meeting;
}

static void join(uint32_t *rounds, const uint32_t *others)
{
	for (uint32_t i = 0; i < SHIM_MAX_CORES; i++)
		rounds[i] = MAX(rounds[i], others[i]);
}

static void release(struct shim_kernel_block *run, uint32_t key)
{
	struct block *block = block_of(run);
	SHIM_LOCKED(&block->kernel->lock);

	block->rounds_ended[run->step.block] = block->round++;
	join(find_meeting(block->kernel, key)->rounds, block->rounds_ended);
}

static void acquire(struct shim_kernel_block *run, uint32_t key)
{
	struct block *block = block_of(run);
	SHIM_LOCKED(&block->kernel->lock);

	join(block->rounds_ended, find_meeting(block->kernel, key)->rounds);
}

void cores_forget(struct kernel *kernel)
{
	for (enum shim_touch_mode mode = 0; mode < SHIM_TOUCH_MODES; mode++) {
		spans_clear(&kernel->users[mode].latest);
		for (uint32_t i = 0; i < SHIM_MAX_CORES; i++)
			spans_clear(&kernel->users[mode].earlier[i]);
	}
	spans_clear(&kernel->stored_lines);
	spans_clear(&kernel->dirty);
	tdestroy(kernel->meetings, free);
}

void cores_attach(void)
{
	shim_observe(cache_cleaned, clean_cache);
	shim_observe(block_releasing, release);
	shim_observe(block_acquired, acquire);
}
