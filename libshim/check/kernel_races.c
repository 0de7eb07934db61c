// SPDX-License-Identifier: MIT
/*
 * Gives a kernel its part in the order between streams. Which bytes it touches is known only once
 * it has run, so its accesses are added late, at the tick that it got when it was queued.
 *
 * From then until it ends, the kernel is *pending*. An access that the host makes or sees meanwhile
 * would be dropped before it could be compared, so a copy is kept, as a *bystander*.
 */
#include <search.h>
#include <string.h>

#include "check/kernel.h"
#include "check/order.h"

#define MAX_BYSTANDERS 4096
/* Beyond so many, a kernel's accesses are compared with the work so far, but not later work. */
#define MAX_KEPT_ACCESSES 16384

/* The rank of a bystander's range is the number of kernels that had been evaluated by then. */
static SHIM_PER_PROCESS struct actions bystanders = TAILQ_HEAD_INITIALIZER(bystanders);
static SHIM_PER_PROCESS uint32_t bystander_count;
static SHIM_PER_PROCESS uint64_t kernel_count, pending_count;
static SHIM_PER_PROCESS void *known_steps;

static void drop_oldest_bystander(void)
{
	struct action *oldest = TAILQ_FIRST(&bystanders);

	TAILQ_REMOVE(&bystanders, oldest, link);
	bystander_count--;
	range_remove(&oldest->access.memory->bystanders, &oldest->access.range);
	memory_put(oldest->access.memory);
	clock_put(oldest->at.clock);
	free(oldest);
}

void bystander_add(const struct action *action)
{
	struct action *copy;

	if (!pending_count || action->access.mode >= MODE_USE || !is_on(SHIM_CHECK_RACES))
		return;
	if (bystander_count == MAX_BYSTANDERS)
		drop_oldest_bystander();
	copy = NEW(struct action);
	*copy = *action;
	copy->access.range.rank = kernel_count;
	range_insert(&copy->access.memory->bystanders, &copy->access.range);
	copy->access.memory->references++;
	clock_get(copy->at.clock);
	TAILQ_INSERT_TAIL(&bystanders, copy, link);
	bystander_count++;
}

void kernel_begin_pending(struct action *kernel)
{
	kernel->ordinal = ++kernel_count;
	kernel->listed = true;
	TAILQ_INSERT_TAIL(&kernel->at.timeline->kernels, kernel, among);
	pending_count++;
}

static uint64_t oldest_pending(void)
{
	const struct timeline *timeline;
	uint64_t oldest = UINT64_MAX;

	LIST_FOREACH(timeline, &active_timelines, among_active) {
		if (!TAILQ_EMPTY(&timeline->kernels))
			oldest = MIN(oldest, TAILQ_FIRST(&timeline->kernels)->ordinal);
	}
	return oldest;
}

void kernel_end_pending(struct action *kernel)
{
	uint64_t oldest;

	if (!kernel->listed)
		return;
	kernel->listed = false;
	TAILQ_REMOVE(&kernel->at.timeline->kernels, kernel, among);
	pending_count--;
	oldest = bystander_count ? oldest_pending() : 0;
	while (bystander_count && TAILQ_FIRST(&bystanders)->access.range.rank < oldest)
		drop_oldest_bystander();
}

void kernels_have_run(struct timeline *timeline, uint64_t tick)
{
	struct action *kernel;

	while ((kernel = TAILQ_FIRST(&timeline->kernels)) && kernel->at.tick <= tick)
		kernel_end_pending(kernel);
}

static int compare_steps(const void *left, const void *right)
{
	const struct shim_step *a = left, *b = right;
	const char *a_file = a->file ?: "", *b_file = b->file ?: "";
	int order;

	if (a->line != b->line || a->pipe != b->pipe)
		return a->line != b->line ? (int)(a->line - b->line) : (int)(a->pipe - b->pipe);
	if (a->instruction != b->instruction)
		return a->instruction > b->instruction ? 1 : -1;
	order = strcmp(a->kernel, b->kernel) ?: strcmp(a->name, b->name);
	return order ?: strcmp(a_file, b_file);
}

/* Returns a copy that lasts for ever, since the program may unload the kernel and its texts. */
static const struct shim_step *keep_step(const struct shim_step *step)
{
	struct shim_step **found = tfind(step, &known_steps, compare_steps), *copy;

	if (found)
		return *found;
	copy = NEW(struct shim_step);
	*copy = *step;
	copy->kernel = must_have(strdup(step->kernel));
	copy->name = must_have(strdup(step->name));
	copy->file = step->file ? must_have(strdup(step->file)) : NULL;
	must_have(tsearch(copy, &known_steps, compare_steps));
	return copy;
}

/* A peer may have ordered any stream's earlier work before this. */
static bool follows_acquire(struct moment moment)
{
	for (uint32_t i = 0; moment.clock && i < moment.clock->count; i++) {
		if (moment.clock->entries[i].acquired)
			return true;
	}
	return false;
}

/* A bystander had ended before the kernel did, so it cannot follow the kernel. */
static void compare_bystanders(const struct action *kernel, const struct action *action)
{
	const struct access *access = &action->access;

	for_each_range(range, access->memory->bystanders, access->range.start, access->range.end) {
		const struct action *other = container_of(range, struct action, access.range);

		if (range->rank < kernel->ordinal ||
		    !modes_conflict(other->access.mode, access->mode))
			continue;
		if (other->at.timeline &&
		    (other->at.timeline == kernel->at.timeline ||
		     clock_has(kernel->at.clock, other->at) || follows_acquire(kernel->at)))
			continue;
		race_report(action, other);
		return;
	}
}

static void add_span(struct action *kernel, const struct span *span, enum mode mode, size_t *kept)
{
	const char *address = (char *)(uintptr_t)span->range.start;
	const char *end = (char *)(uintptr_t)span->range.end;
	struct call call = kernel->call;
	struct piece piece;

	call.step = keep_step(&span->step);
	call.block = span->step.block;
	for (; address < end && find_piece_at(address, end - address, &piece);
	     address += piece.end - piece.start) {
		struct action *action = timeline_add_beside(kernel, call);

		access_init(action, piece, mode);
		access_evaluate_late(action);
		compare_bystanders(kernel, action);
		if (++*kept > MAX_KEPT_ACCESSES)
			action_drop(action);
	}
}

/*
 * Returns the action of the kernel that this thread runs, unless it was cancelled or has no stream.
 */
static struct action *find_running(void)
{
	const struct shim_mark mark = running_mark();
	struct timeline *timeline = mark.stream ? timeline_of(mark.stream) : NULL;
	struct action *kernel;

	if (!timeline)
		return NULL;
	if (timeline->next) {
		timeline_force(timeline, tick_of(timeline, mark.position));
		timelines_resume();
	}
	kernels_have_run(timeline, tick_of(timeline, mark.position - 1));
	kernel = TAILQ_FIRST(&timeline->kernels);
	return kernel && kernel->at.tick <= tick_of(timeline, mark.position) ? kernel : NULL;
}

int kernel_join_stream(const struct kernel *kernel)
{
	static const enum mode modes[SHIM_TOUCH_MODES] = { MODE_READ, MODE_WRITE, MODE_REDUCE };
	CHECK_LOCKED;
	struct action *action = find_running();
	const uint64_t before = finding_count;
	size_t kept = 0;

	for (enum shim_touch_mode mode = 0; action && mode < SHIM_TOUCH_MODES; mode++) {
		for_each_range(range, kernel->users[mode].latest, 0, UINT64_MAX)
			add_span(action, span_of(range), modes[mode], &kept);
	}
	return fail_if_found(before);
}
