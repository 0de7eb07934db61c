// SPDX-License-Identifier: MIT
/* Runs a task's members on its cores, and gets every core out again when one fails. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "ascendc/private.h"
#include "core/base/clock.h"
#include "core/base/error.h"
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

struct task *task_create(struct shim_stream *stream, bool fused)
{
	struct task *task = calloc(1, sizeof(*task));

	if (!task)
		return shim_fail(NULL, "out of memory for a launch");
	task->stream = stream;
	task->fused = fused;
	pthread_mutex_init(&task->lock, NULL);
	pthread_cond_init(&task->sync_changed, NULL);
	return task;
}

void task_release(void *argument)
{
	struct task *task = argument;

	for (uint32_t i = 0; i < task->member_count; i++)
		task->members[i].call.release(task->members[i].call.arguments);
	pthread_cond_destroy(&task->sync_changed);
	pthread_mutex_destroy(&task->lock);
	free(task->members);
	free(task->cause);
	free(task);
}

int task_check_blocks(const char *name, long long blocks, bool fused)
{
	uint32_t limit = fused ? pool_core_limit() : MAX_BLOCKS;

	if (blocks < 1 || blocks > limit)
		return shim_fail(-EINVAL, "kernel %s: %lld blocks; a %s takes 1 to %u", name,
				 blocks, fused ? "SuperKernel member" : "launch", limit);
	return 0;
}

int task_add(struct task *task, const struct ferry_ascendc_config *config,
	     const struct ferry_ascendc_call *call, uint64_t tiling_key)
{
	struct kernel *kernel = NULL;

	if (task->fused && shim_has(SHIM_FEATURE_EARLY_START)) {
		kernel = kernel_find(call->kernel);
		if (!kernel)
			return shim_fail(-ENOMEM, "out of memory for a launch");
	}
	if (task->member_count == task->capacity) {
		uint32_t capacity = task->capacity * 4 ?: 1;
		struct member *members = reallocarray(task->members, capacity, sizeof(*members));

		if (!members)
			return shim_fail(-ENOMEM, "out of memory for a launch");
		task->members = members;
		task->capacity = capacity;
	}
	task->members[task->member_count++] = (struct member){
		.call = *call,
		.name = config->name,
		.kernel = kernel,
		.tiling_key = tiling_key,
		.blocks = config->blocks,
	};
	return 0;
}

static void record_failure(struct core *core, uint32_t index, const char *cause)
{
	struct task *task = core->task;
	char place[32] = "";

	SHIM_LOCKED(&task->lock);
	if (task->failed)
		return;
	if (task->fused)
		snprintf(place, sizeof(place), " (member %u)", core->member);
	if (asprintf(&task->cause, "kernel %s%s, core %u: %s", core_member(core)->name, place,
		     index, cause) < 0)
		task->cause = NULL;
	task->failed = true;
	pthread_cond_broadcast(&task->sync_changed);
	barrier_break(task);
}

/* A kernel's frames are abandoned, as on the card. What they hold is the core's, and is reset. */
static _Noreturn void escape(struct core *core)
{
	core->transfers += core->transfers % 2;
	_longjmp(core->escape, 1);
}

void core_fail(struct core *core, uint32_t index, const char *format, ...)
{
	char cause[SHIM_MESSAGE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	record_failure(core, index, cause);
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
	if (unlikely(core->task->failed))
		escape(core);
}

/* Returns false if the others can never come. */
static bool meet_other_cores(struct task *task, struct member *member)
{
	SHIM_LOCKED(&task->lock);
	uint32_t round = member->sync_round;

	if (++member->syncing == member->blocks) {
		member->syncing = 0;
		member->sync_round++;
		pthread_cond_broadcast(&task->sync_changed);
	}
	while (member->sync_round == round && !member->returned && !task->failed)
		pthread_cond_wait(&task->sync_changed, &task->lock);
	return member->sync_round != round;
}

void ferry_ascendc_sync_all(void)
{
	struct core *core = current_core();
	struct member *member = core_member(core);
	struct task *task = core->task;

	if (member->blocks > task->core_count)
		ferry_ascendc_fail("SyncAll would hang: only %u of the %lld blocks run at a time",
				   task->core_count, member->blocks);
	if (member->blocks < task->core_count)
		ferry_ascendc_fail(
			"SyncAll would hang: this member has %lld of the SuperKernel's %u cores",
			member->blocks, task->core_count);
	if (meet_other_cores(task, member))
		return;
	core_check_failure(core);
	core_fail(core, member->returned - 1,
		  "it returned without the SyncAll in which core %u waits", core->index);
}

static void note_return(struct core *core, struct member *member)
{
	SHIM_LOCKED(&core->task->lock);

	if (!member->returned)
		member->returned = core->index + 1;
	if (member->syncing)
		pthread_cond_broadcast(&core->task->sync_changed);
}

static void run_block(struct core *core, struct member *member, int64_t block)
{
	struct shim_stream *stream = core->task->stream;
	uint64_t start = stream && shim_is_observed(block_ended) ? shim_now() : 0;

	core_check_failure(core);
	ferry_ascendc_block_idx = block;
	ferry_ascendc_block_num = member->blocks;
	core->local_top = 0;
	core->local_used = 0;
	member->call.run(member->call.arguments);
	note_return(core, member);
	if (start)
		shim_tell(block_ended, stream, core->index, member->name, start);
}

static void run_members(struct core *core)
{
	struct task *task = core->task;

	for (core->member = 0; core->member < task->member_count; core->member++) {
		struct member *member = core_member(core);

		pool_spread(core);
		barrier_enter_member(core);
		for (int64_t block = core->index; block < member->blocks; block += task->core_count)
			run_block(core, member, block);
		barrier_leave_member(core);
	}
}

void task_run_core(struct core *core)
{
	const bool was_allowed = shim_guard_allow(true);

	this_core = core;
	if (!_setjmp(core->escape))
		run_members(core);
	this_core = NULL;
	shim_guard_allow(was_allowed);
}

enum shim_failure_kind task_run(void *argument)
{
	struct task *task = argument;
	uint32_t limit = pool_core_limit();
	int err;

	for (uint32_t i = 0; i < task->member_count; i++) {
		const struct member *member = &task->members[i];

		if (task_check_blocks(member->name, member->blocks, task->fused))
			return SHIM_FAILURE_KERNEL;
		if (member->blocks > task->core_count)
			task->core_count = member->blocks < limit ? member->blocks : limit;
	}

	err = barrier_create(task) ?: pool_run(task);
	shim_sys_destroy(task->counter);
	if (err)
		return shim_fail(SHIM_FAILURE_OTHER, "kernel %s: %s", task->members[0].name,
				 shim_cause());
	if (task->failed)
		return shim_fail(SHIM_FAILURE_KERNEL, "%s", task->cause ?: "a kernel failed");
	return SHIM_FAILURE_NONE;
}

uint64_t ferry_ascendc_tiling_key(void)
{
	return core_member(current_core())->tiling_key;
}

/* Flushed at once, so that it is out even if the program never synchronises. */
void ferry_ascendc_printf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	fflush(stdout);
}
