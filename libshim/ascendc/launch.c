// SPDX-License-Identifier: MIT
/* Runs a launch's members on its cores, and gets every core out again when one fails. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "ascendc/private.h"
#include "core/base/clock.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/memory/guard.h"

#define MAX_BLOCKS 65535

/* Kernels know these as block_idx and block_num. */
__thread int64_t ferry_ascendc_block_idx;
__thread int64_t ferry_ascendc_block_num;

static __thread struct core *this_core;

bool inside_kernel(void)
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
	for (uint32_t i = 0; i < launch->members.count; i++)
		launch->members.at[i].call.release(launch->members.at[i].call.arguments);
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
	pthread_cond_broadcast(&launch->sync_changed);
	barrier_break(launch);
}

/* Abandons the kernel's frames, as the card does, and ends a transfer that is under way. */
static _Noreturn void escape(struct core *core)
{
	core->transfers += core->transfers % 2;
	_longjmp(core->escape, 1);
}

void core_abandon(struct core *core, uint32_t index)
{
	record_failure(core, index);
	escape(core);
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
		escape(core);
}

/* Waits for all cores of a member. It returns false if some can never come. */
static bool meet_other_cores(struct launch *launch, struct member *member)
{
	SHIM_LOCKED(&launch->lock);
	uint32_t round = member->sync_round;

	if (++member->syncing == member->blocks) {
		member->syncing = 0;
		member->sync_round++;
		pthread_cond_broadcast(&launch->sync_changed);
	}
	while (member->sync_round == round && !member->returned && !launch->failed)
		pthread_cond_wait(&launch->sync_changed, &launch->lock);
	return member->sync_round != round;
}

void ferry_ascendc_sync_all(void)
{
	struct core *core = current_core();
	struct member *member = core_member(core);
	struct launch *launch = core->launch;

	if (member->blocks > launch->core_count)
		ferry_ascendc_fail("SyncAll would hang: only %u of the %lld blocks run at a time",
				   launch->core_count, member->blocks);
	if (member->blocks < launch->core_count)
		ferry_ascendc_fail(
			"SyncAll would hang: this member has %lld of the SuperKernel's %u cores",
			member->blocks, launch->core_count);
	if (meet_other_cores(launch, member))
		return;
	core_check_failure(core);
	core_fail(core, member->returned - 1,
		  "it returned without the SyncAll in which core %u waits", core->index);
}

/* Lets the cores that wait in SyncAll know that this one will never come. */
static void remember_return(struct core *core, struct member *member)
{
	SHIM_LOCKED(&core->launch->lock);

	if (!member->returned)
		member->returned = core->index + 1;
	if (member->syncing)
		pthread_cond_broadcast(&core->launch->sync_changed);
}

static void run_block(struct core *core, struct member *member, int64_t block)
{
	struct shim_stream *stream = core->launch->stream;
	uint64_t start = stream && shim_is_observed(block_ended) ? shim_now() : 0;

	core_check_failure(core);
	ferry_ascendc_block_idx = block;
	ferry_ascendc_block_num = member->blocks;
	core->local_top = 0;
	core->local_used = 0;
	member->call.run(member->call.arguments);
	remember_return(core, member);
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
	if (!_setjmp(core->escape))
		run_members(core);
	this_core = NULL;
	shim_guard_allow(was_allowed);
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

	err = barrier_create(launch) ?: pool_run(launch);
	shim_sys_destroy(launch->counter);
	if (err)
		return shim_fail(SHIM_FAILURE_OTHER, "kernel %s: %s", launch->members.at[0].name,
				 shim_cause());
	if (launch->failed)
		return shim_fail(SHIM_FAILURE_KERNEL, "%s", launch->cause ?: "a kernel failed");
	return SHIM_FAILURE_NONE;
}

uint64_t ferry_ascendc_tiling_key(void)
{
	return core_member(current_core())->tiling_key;
}

/* The text is flushed at once, so that it appears even if the program never synchronises. */
void ferry_ascendc_printf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	fflush(stdout);
}
