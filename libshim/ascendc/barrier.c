// SPDX-License-Identifier: MIT
/*
 * Implements the barrier between the members of a SuperKernel, and checks how kernels use it.
 *
 * In each member, every core of the launch first waits for the previous barrier and then arrives at
 * the next, whether the kernel does that itself or has it supplied. Nobody can therefore arrive at
 * barrier n + 1 before barrier n is open, and one running total serves them all. A core that has
 * to wait for long sleeps on the driver's counter, which the last arrival then brings up to date.
 */
#include <search.h>
#include <stdlib.h>

#include "ascendc/private.h"
#include "core/base/fork.h"
#include "core/device/ioctl.h"
#include "core/device/wait.h"

static const char *const half_names[HALVES] = { "WaitPreTaskEnd", "SetNextTaskStart" };

static SHIM_PER_PROCESS pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS void *kernels;

static int compare_kernels(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct kernel *)left)->address;
	uintptr_t b = (uintptr_t)((const struct kernel *)right)->address;

	return SHIM_COMPARE(a, b);
}

struct kernel *kernel_find(void (*address)(void))
{
	SHIM_LOCKED(&kernels_lock);
	struct kernel key = { .address = address }, *kernel;
	struct kernel **found = tfind(&key, &kernels, compare_kernels);

	if (found)
		return *found;
	kernel = calloc(1, sizeof(*kernel));
	if (!kernel)
		return NULL;
	kernel->address = address;
	if (tsearch(kernel, &kernels, compare_kernels))
		return kernel;
	free(kernel);
	return NULL;
}

int barrier_create(struct launch *launch)
{
	if (launch->members.count < 2 || launch->core_count < 2)
		return 0;
	return shim_counter_create(&launch->counter);
}

static int open_barriers(struct launch *launch, uint64_t count)
{
	return launch->counter ? shim_counter_signal(launch->counter, FERRY_SIGNAL_ADD, count, 0) :
				 0;
}

void barrier_break(struct launch *launch)
{
	open_barriers(launch, launch->members.count);
}

static void arrive(struct core *core)
{
	struct launch *launch = core->launch;

	if (core->arrived || core->member + 1 == launch->members.count)
		return;
	core->arrived = true;
	if (++launch->arrivals % launch->core_count || !launch->sleepers)
		return;
	/* The next barrier cannot open until this core arrives there, so this needs no lock. */
	if (open_barriers(launch, core->member + 1 - launch->counted))
		core_abandon(core, core->index);
	launch->counted = core->member + 1;
}

static bool previous_barrier_is_open(void *argument)
{
	const struct core *core = argument;

	return core->launch->arrivals >= (uint64_t)core->member * core->launch->core_count ||
	       core->launch->failed;
}

/* Either the last arrival sees the sleeper, or the sleeper sees that arrival. */
static void sleep_at_barrier(struct core *core)
{
	struct ferry_counter_wait args = {
		.handle = core->launch->counter,
		.mode = FERRY_WAIT_GEQ,
		.value = core->member,
		.deadline_ns = FERRY_FOREVER,
	};

	core->launch->sleepers++;
	while (!previous_barrier_is_open(core))
		if (shim_wait_counter(&args))
			core_abandon(core, core->index);
	core->launch->sleepers--;
}

static void wait_for_previous(struct core *core)
{
	if (core->waited)
		return;
	if (!poll_briefly(previous_barrier_is_open, core))
		sleep_at_barrier(core);
	core_check_failure(core);
	core->waited = true;
}

/* The first core to reach a member decides for all, because a run may change what is known. */
static bool starts_early(struct member *member)
{
	enum start undecided = START_UNDECIDED;

	if (member->start == START_UNDECIDED)
		atomic_compare_exchange_strong(&member->start, &undecided,
					       member->kernel->starts_early ? START_EARLY :
									      START_AFTER_BARRIER);
	return member->start == START_EARLY;
}

void barrier_enter_member(struct core *core)
{
	struct visit *visit = core_visit(core, core->member);
	struct member *member = core_member(core);

	*visit = (struct visit){ .accesses = visit->accesses };
	visit->accesses.count = 0;
	core->waited = false;
	core->arrived = false;
	if (!member->kernel || !starts_early(member))
		wait_for_previous(core);
}

static void call_half(enum half half)
{
	struct core *core = current_core();
	struct kernel *kernel = core_member(core)->kernel;
	bool *calls = core_visit(core, core->member)->calls;

	if (!kernel)
		return;
	if (calls[half])
		ferry_ascendc_fail("%s was called twice", half_names[half]);
	calls[half] = true;

	if (half == HALF_WAIT) {
		if (!kernel->known)
			kernel->starts_early = true;
		wait_for_previous(core);
	}
	/* If SetNextTaskStart came before the wait, the arrival is put off until after the wait. */
	if (calls[HALF_SET] && core->waited)
		arrive(core);
}

void ferry_ascendc_wait_pre_task_end(void)
{
	call_half(HALF_WAIT);
}

void ferry_ascendc_set_next_task_start(void)
{
	call_half(HALF_SET);
}

static void check_cores_agree(struct core *core, const bool *calls)
{
	for (uint32_t i = 1; i < core_member(core)->blocks; i++) {
		const bool *others = core_visit(core->launch->cores[i], core->member)->calls;

		for (enum half half = 0; half < HALVES; half++)
			if (others[half] != calls[half])
				core_fail(
					core, calls[half] ? i : 0,
					"%s was not called here, but was on core %u; every core must call it",
					half_names[half], calls[half] ? 0 : i);
	}
}

static void learn(const struct member *member, const bool *calls)
{
	SHIM_LOCKED(&kernels_lock);
	struct kernel *kernel = member->kernel;

	if (kernel->known)
		return;
	kernel->calls[HALF_WAIT] = calls[HALF_WAIT];
	kernel->calls[HALF_SET] = calls[HALF_SET];
	kernel->tiling_key = member->tiling_key;
	kernel->starts_early = calls[HALF_WAIT];
	kernel->known = true;
}

/* The card's compiler settles which halves to supply once, for all of a kernel's paths. */
static void check_runs_agree(struct core *core, const bool *calls)
{
	const struct member *member = core_member(core);
	const struct kernel *kernel = member->kernel;

	if (!kernel->known)
		learn(member, calls);
	for (enum half half = 0; half < HALVES; half++)
		if (calls[half] != kernel->calls[half])
			core_fail(
				core, 0,
				"%s was %s under tiling key %llu, but was %s in an earlier run under tiling key %llu",
				half_names[half], calls[half] ? "called" : "not called",
				(unsigned long long)member->tiling_key,
				calls[half] ? "not" : "called",
				(unsigned long long)kernel->tiling_key);
}

void barrier_leave_member(struct core *core)
{
	struct member *member = core_member(core);
	struct launch *launch = core->launch;

	if (member->kernel && ++member->finished == launch->core_count) {
		const bool *calls = core_visit(launch->cores[0], core->member)->calls;

		check_cores_agree(core, calls);
		check_runs_agree(core, calls);
		hazard_check(core);
	}
	wait_for_previous(core);
	arrive(core);
}
