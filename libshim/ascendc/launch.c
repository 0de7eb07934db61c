// SPDX-License-Identifier: MIT
/* Runs a launch's members on its cores, and gets every core out again when one fails. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ascendc/private.h"
#include "core/base/clock.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/memory/guard.h"
#include "core/memory/segfault.h"

#define MAX_BLOCKS 65535

/* Kernels know these as block_idx and block_num. */
__thread int64_t ferry_ascendc_block_idx;
__thread int64_t ferry_ascendc_block_num;

static __thread struct core *this_core;

struct core *running_core(void)
{
	return this_core;
}

struct core *current_core(void)
{
	if (unlikely(!this_core)) {
		shim_print(
			"an Ascend C call was made outside a kernel; launch the kernel with <<<>>>, ACLRT_LAUNCH_KERNEL or ICPU_RUN_KF");
		abort();
	}
	return this_core;
}

struct launch *launch_create(struct shim_stream *stream, bool fused)
{
	struct launch *launch = calloc(1, sizeof(*launch));

	if (!launch)
		return shim_fail(NULL, "out of memory for a launch");
	launch->stream = stream;
	launch->fused = fused;
	pthread_mutex_init(&launch->lock, NULL);
	pthread_cond_init(&launch->sync_changed, NULL);
	return launch;
}

void launch_release(void *argument)
{
	struct launch *launch = argument;

	if (!launch)
		return;
	for (uint32_t i = 0; i < launch->members.count; i++) {
		launch->members.at[i].call.release(launch->members.at[i].call.arguments);
		free(launch->members.at[i].flags);
	}
	pthread_cond_destroy(&launch->sync_changed);
	pthread_mutex_destroy(&launch->lock);
	free(launch->members.at);
	free(launch->cause);
	free(launch);
}

int launch_check_blocks(const struct launch *launch, const char *name, long long blocks)
{
	uint32_t limit = launch->fused ? pool_core_limit() : MAX_BLOCKS;

	if (blocks < 1 || blocks > limit)
		return shim_fail(-EINVAL, "kernel %s: %lld blocks; a %s takes 1 to %u", name,
				 blocks, launch->fused ? "SuperKernel member" : "launch", limit);
	return 0;
}

int launch_add(struct launch *launch, const struct ferry_ascendc_config *config,
	       const struct ferry_ascendc_call *call, uint64_t tiling_key)
{
	bool has_halves = launch->fused && shim_has(SHIM_FEATURE_EARLY_START);
	struct kernel *kernel = has_halves ? kernel_find(call->kernel) : NULL;

	if ((has_halves && !kernel) ||
	    shim_array_reserve(&launch->members, launch->members.count + 1))
		return shim_fail(-ENOMEM, "out of memory for a launch");
	launch->members.at[launch->members.count++] = (struct member){
		.call = *call,
		.name = config->name,
		.kernel = kernel,
		.tiling_key = tiling_key,
		.blocks = config->blocks,
	};
	return 0;
}

/* Keeps the thread's cause if it is the launch's first, and wakes the cores that wait. */
static void record_failure(struct core *core, uint32_t index)
{
	struct launch *launch = core->launch;
	char place[32] = "";

	SHIM_LOCKED(&launch->lock);
	if (launch->failed)
		return;
	if (launch->fused)
		snprintf(place, sizeof(place), " (member %u)", core->member);
	if (asprintf(&launch->cause, "kernel %s%s, core %u: %s", core_member(core)->name, place,
		     index, shim_cause()) < 0)
		launch->cause = NULL;
	launch->failed = true;
	global_close_windows();
	pthread_cond_broadcast(&launch->sync_changed);
	barrier_break(launch);
}

enum escape {
	NOT_ESCAPED,
	FROM_CALL,
	FROM_HANDLER
};

/* Abandons the kernel's frames, as the card does, and ends a transfer that is under way. */
static _Noreturn void escape(struct core *core, enum escape from)
{
	core->transfers += core->transfers % 2;
	siglongjmp(core->escape, from);
}

static void escape_from_fault(const siginfo_t *info, const sigset_t *blocked)
{
	if (!this_core)
		return;
	this_core->fault = *info;
	this_core->blocked = *blocked;
	escape(this_core, FROM_HANDLER);
}

SHIM_CONSTRUCTOR(watch_faults)
{
	shim_observe(fault_stands, escape_from_fault);
}

/* The handler has not returned, so this undoes what the system did on entering it. */
static void fail_for_fault(struct core *core)
{
	pthread_sigmask(SIG_SETMASK, &core->blocked, NULL);
	shim_guard_restore();
	global_explain_fault(&core->fault);
	record_failure(core, core->block.step.block);
}

void core_abandon(struct core *core, uint32_t index)
{
	record_failure(core, index);
	escape(core, FROM_CALL);
}

void ferry_ascendc_fail(const char *format, ...)
{
	char cause[SHIM_MESSAGE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	core_fail(current_core(), ferry_ascendc_block_idx, "%s", cause);
}

void core_check_failure(struct core *core)
{
	if (unlikely(core->launch->failed))
		escape(core, FROM_CALL);
}

static void begin_block(struct core *core, struct member *member, int64_t block)
{
	const struct shim_stream *stream = core->launch->stream;

	ferry_ascendc_block_idx = block;
	ferry_ascendc_block_num = member->blocks;
	core->block.step = (struct shim_step){ .kernel = member->name, .block = block };
	core->block.steps = 0;
	core->block.stream = stream ? stream->id : 0;
	core->block.kernel_data = &member->checker_data;
	core->registers = (struct ferry_ascendc_registers){
		.local = core->block.local,
		.local_bytes = core->block.local_bytes,
	};
	core->local_top = 0;
	core->local_used = 0;
	if (core->flag_count)
		memset(core->flags, 0, sizeof(core->flags));
	core->flag_count = 0;
	shim_tell(block_starting, &core->block);
}

static void run_block(struct core *core, struct member *member, int64_t block)
{
	struct shim_stream *stream = core->launch->stream;
	uint64_t start = stream && shim_is_observed(block_ended) ? shim_now() : 0;

	core_check_failure(core);
	begin_block(core, member, block);
	member->call.run(member->call.arguments);
	flags_check_cleared(core);
	shim_tell(block_leaving, &core->block);
	meeting_leave(core);
	if (start)
		shim_tell(block_ended, stream, core->index, member->name, start);
}

static void run_members(struct core *core)
{
	struct launch *launch = core->launch;

	for (core->member = 0; core->member < launch->members.count; core->member++) {
		struct member *member = core_member(core);

		pool_spread(core);
		barrier_enter_member(core);
		for (int64_t block = core->index; block < member->blocks;
		     block += launch->core_count)
			run_block(core, member, block);
		barrier_leave_member(core);
	}
}

void launch_run_core(struct core *core)
{
	const bool was_allowed = shim_guard_allow(true);

	this_core = core;
	core->stack_top = __builtin_frame_address(0);
	switch (sigsetjmp(core->escape, 0)) {
	case NOT_ESCAPED:
		run_members(core);
		break;
	case FROM_HANDLER:
		fail_for_fault(core);
		/* fallthrough */
	default:
		shim_tell(block_leaving, &core->block);
	}
	this_core = NULL;
	shim_guard_allow(was_allowed);
}

/* The checker compares each kernel with the work on other streams, which may fail the launch. */
static void end_members(struct launch *launch)
{
	for (uint32_t i = 0; i < launch->members.count; i++) {
		const struct member *member = &launch->members.at[i];

		if (!shim_ask(kernel_ended, member->checker_data, !launch->failed))
			continue;
		launch->failed = true;
		if (asprintf(&launch->cause, "kernel %s: %s", member->name, shim_cause()) < 0)
			launch->cause = NULL;
	}
}

enum shim_failure_kind launch_run(void *argument)
{
	struct launch *launch = argument;
	uint32_t limit = pool_core_limit();
	int err;

	for (uint32_t i = 0; i < launch->members.count; i++) {
		const struct member *member = &launch->members.at[i];

		if (launch_check_blocks(launch, member->name, member->blocks))
			return SHIM_FAILURE_KERNEL;
		if (member->blocks > launch->core_count)
			launch->core_count = member->blocks < limit ? member->blocks : limit;
	}

	shim_catch_faults();
	err = barrier_create(launch) ?: pool_run(launch);
	shim_sys_destroy(launch->counter);
	if (err)
		return shim_fail(SHIM_FAILURE_OTHER, "kernel %s: %s", launch->members.at[0].name,
				 shim_cause());
	end_members(launch);
	if (launch->failed)
		return shim_fail(SHIM_FAILURE_KERNEL, "%s", launch->cause ?: "a kernel failed");
	return SHIM_FAILURE_NONE;
}
