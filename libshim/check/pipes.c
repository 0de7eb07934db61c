// SPDX-License-Identifier: MIT
/*
 * Finds two uses of the same bytes by one core that a card could make in either order. Each pipe
 * has a clock, which flags, barriers and queues move on.
 *
 * The scalar pipe issues all work, so what it has waited for comes before all later steps. Any
 * other pipe only *starts* its steps in order.
 */
#include <stdio.h>

#include "check/kernel.h"

static void join(struct pipe_clock *clock, const struct pipe_clock *other)
{
	for (enum shim_pipe pipe = 0; pipe < SHIM_PIPES; pipe++)
		clock->ended[pipe] = MAX(clock->ended[pipe], other->ended[pipe]);
}

static struct pipe_clock known_to(const struct block *block, enum shim_pipe pipe)
{
	struct pipe_clock clock = block->clocks[SHIM_PIPE_S];

	/* The scalar pipe's own loads and stores may still be under way. */
	clock.ended[SHIM_PIPE_S] = 0;
	join(&clock, &block->clocks[pipe]);
	return clock;
}

struct pipe_clock pipes_signal(const struct block *block, enum shim_pipe pipe)
{
	struct pipe_clock clock = pipe == SHIM_PIPE_ALL ? (struct pipe_clock){ 0 } :
							  known_to(block, pipe);

	for (enum shim_pipe each = 0; each < SHIM_PIPES; each++) {
		if (each == pipe || pipe == SHIM_PIPE_ALL)
			clock.ended[each] = block->run->steps;
	}
	return clock;
}

void pipes_await(struct block *block, enum shim_pipe pipe, const struct pipe_clock *clock)
{
	for (enum shim_pipe each = 0; each < SHIM_PIPES; each++) {
		if (each == pipe || pipe == SHIM_PIPE_ALL)
			join(&block->clocks[each], clock);
	}
}

void pipes_drain(struct block *block)
{
	for (enum shim_pipe pipe = 0; pipe < SHIM_PIPES; pipe++) {
		for (enum shim_touch_mode mode = 0; mode < SHIM_TOUCH_MODES; mode++)
			spans_clear(&block->touched[pipe][mode]);
	}
}

static void order(struct block *block, enum shim_pipe from, enum shim_pipe to)
{
	const struct pipe_clock clock = pipes_signal(block, from);

	pipes_await(block, to, &clock);
}

/* A pipe reads for one step before it writes for a later one. */
static bool can_clash(const struct shim_step *step, enum shim_touch_mode mode,
		      enum shim_pipe earlier_pipe, enum shim_touch_mode earlier_mode)
{
	if (mode == earlier_mode && mode != SHIM_TOUCH_WRITE)
		return false;
	if (earlier_pipe != step->pipe)
		return true;
	if (step->pipe == SHIM_PIPE_S || (step->pipe == SHIM_PIPE_V && !step->manual_sync))
		return false;
	return earlier_mode != SHIM_TOUCH_READ;
}

static int report_pipes(const struct block *block, const struct shim_touch *touch,
			const struct span *earlier, enum shim_touch_mode earlier_mode)
{
	const struct shim_step *step = &block->run->step;
	const char *from = pipe_names[earlier->step.pipe], *to = pipe_names[step->pipe];
	const bool has_queue = step->pipe != SHIM_PIPE_S && earlier->step.pipe != SHIM_PIPE_S &&
			       !touch->global;
	struct clash clash = {
		.title = "race between pipes",
		.earlier = &earlier->step,
		.earlier_role = touch_roles[earlier_mode],
		.role = touch_roles[touch->mode],
		.start = MAX(touch->start, earlier->range.start),
		.end = MIN(touch->end, earlier->range.end),
		.global = touch->global,
	};
	const char *calls = earlier_mode == SHIM_TOUCH_READ ? "FreeTensor and AllocTensor" :
							      "EnQue and DeQue";

	if (from == to)
		SET_TEXT(clash.cure, "put PipeBarrier<PIPE_%s>() between them", to);
	else
		SET_TEXT(clash.cure,
			 "put SetFlag and WaitFlag of HardEvent::%s_%s between them%s%s", from, to,
			 has_queue ? ", or " : "", has_queue ? calls : "");
	return report_clash(block, &clash,
			    "%s on %s %s %s, which %s on %s %s, and no %s%s%s orders them",
			    step->name, to, touch_verbs[touch->mode], name_bytes(block, &clash),
			    earlier->step.name, from, touch_verbs[earlier_mode],
			    from == to ? "barrier" : from, from == to ? " of " : "_", to);
}

/* By default the compiler adds a flag wherever the scalar pipe depends on another. */
static int check_pipe(struct block *block, const struct shim_touch *touch, enum shim_pipe pipe,
		      enum shim_touch_mode mode)
{
	const struct shim_step *step = &block->run->step;
	const struct span *earlier;

	if (!block->touched[pipe][mode] || !can_clash(step, touch->mode, pipe, mode))
		return 0;
	earlier = span_of(range_highest(block->touched[pipe][mode], touch->start, touch->end,
					known_to(block, step->pipe).ended[pipe],
					block->run->steps - 1));
	if (!earlier)
		return 0;
	if (step->manual_sync || (step->pipe != SHIM_PIPE_S && pipe != SHIM_PIPE_S))
		return report_pipes(block, touch, earlier, mode);
	order(block, pipe, step->pipe);
	return 0;
}

int pipes_touch(struct block *block, const struct shim_touch *touch)
{
	const struct shim_step *step = &block->run->step;
	int err = 0;

	for (enum shim_pipe pipe = 0; pipe < SHIM_PIPES; pipe++) {
		for (enum shim_touch_mode mode = 0; !err && mode < SHIM_TOUCH_MODES; mode++)
			err = check_pipe(block, touch, pipe, mode);
	}
	if (step->pipe != SHIM_PIPE_S || step->manual_sync)
		spans_put(&block->touched[step->pipe][touch->mode], touch->start, touch->end,
			  block->run->steps, step);
	return err;
}

static void set_flag(struct shim_kernel_block *run, enum shim_pipe from, enum shim_pipe to,
		     uint32_t id)
{
	block_of(run)->flags[from][to][id] = pipes_signal(block_of(run), from);
}

static void await_flag(struct shim_kernel_block *run, enum shim_pipe from, enum shim_pipe to,
		       uint32_t id)
{
	pipes_await(block_of(run), to, &block_of(run)->flags[from][to][id]);
}

static void drain(struct shim_kernel_block *run, enum shim_pipe pipe)
{
	if (pipe == SHIM_PIPE_ALL)
		pipes_drain(block_of(run));
	else
		order(block_of(run), pipe, pipe);
}

void pipes_attach(void)
{
	shim_observe(flag_set, set_flag);
	shim_observe(flag_awaited, await_flag);
	shim_observe(pipe_drained, drain);
}
