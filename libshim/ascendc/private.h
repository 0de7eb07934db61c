/* SPDX-License-Identifier: MIT */
/*
 * The Ascend C runtime.
 *
 * A *task* is one launch, or the launches of a SuperKernel, which are its *members*. It borrows
 * *cores* from a pool, and every core goes through all members in order.
 */
#ifndef SHIM_ASCENDC_H
#define SHIM_ASCENDC_H

#include <semaphore.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <ascendc/core_abi.h>
#include <ascendc/launch_abi.h>

#include "core/stream/stream.h"

/* The two halves of the barrier between members. */
enum half {
	HALF_WAIT,
	HALF_SET,
	HALVES
};

/* What a kernel's first run in a SuperKernel has shown. It lives as long as the process. */
struct kernel {
	void (*address)(void);
	atomic_bool starts_early;
	atomic_bool known; /* The rest is then constant. */
	bool calls[HALVES];
	uint64_t tiling_key;
};

enum start {
	START_UNDECIDED,
	START_AFTER_BARRIER,
	START_EARLY
};

struct member {
	struct ferry_ascendc_call call;
	const char *name;
	struct kernel *kernel; /* NULL where the two calls do nothing. */
	uint64_t tiling_key;
	long long blocks;
	_Atomic enum start start;
	atomic_uint finished; /* Cores. */
	/* For SyncAll, under the task's lock. */
	uint32_t syncing;
	uint32_t sync_round;
	uint32_t returned; /* The number of a core that has left the kernel, plus one. */
};

#define MAX_CORES 64

struct task {
	struct member *members;
	uint32_t member_count;
	uint32_t capacity;
	bool fused;
	struct shim_stream *stream; /* NULL for ICPU_RUN_KF. */

	struct core *cores[MAX_CORES];
	uint32_t core_count;
	atomic_int first_cpu; /* Where core 0 was seen last. */
	atomic_ullong arrivals; /* Of all cores, at all barriers. */
	uint32_t counter; /* In the driver: how many barriers are open, as sleepers last needed. */
	uint32_t counted; /* What has been added to it. */
	atomic_uint sleepers;

	pthread_mutex_t lock;
	pthread_cond_t sync_changed;
	atomic_bool failed;
	char *cause;
};

enum access_flags {
	ACCESS_WRITE = 1 << 0,
	ACCESS_BEFORE_WAIT = 1 << 1,
	ACCESS_AFTER_SET = 1 << 2,
};

struct access {
	uintptr_t start;
	uintptr_t end;
	uint8_t flags;
	uint8_t core;
	bool later; /* While two members are compared: it is the later one's. */
};

struct access_list {
	struct access *at;
	size_t count;
	size_t capacity;
};

/* What one core did in one member. */
struct visit {
	bool calls[HALVES];
	uint8_t flags; /* Of all its accesses together. */
	struct access_list accesses;
};

/*
 * A member is compared with the two before it, and meanwhile a fast core can be two members ahead.
 * So five visits are in use at most.
 */
#define VISITS 8

struct core {
	struct core *next; /* In the list of all cores, which only grows. */
	bool borrowed; /* Under the pool's lock. */
	bool has_thread;
	sem_t start;
	sem_t done;
	atomic_uint transfers; /* Odd while it moves global memory. */

	struct task *task;
	uint32_t index;
	uint32_t member;
	bool waited;
	bool arrived;
	jmp_buf escape;
	struct visit visits[VISITS];

	uint8_t *local;
	size_t local_top;
	size_t local_used;
	uint8_t live_tensors[FERRY_ASCENDC_POSITIONS];
};

static inline struct member *core_member(const struct core *core)
{
	return &core->task->members[core->member];
}

static inline struct visit *core_visit(struct core *core, uint32_t member)
{
	return &core->visits[member % VISITS];
}

static inline uint64_t round_up_to_unit(uint64_t bytes)
{
	return (bytes + FERRY_ASCENDC_UNIT_BYTES - 1) & -(uint64_t)FERRY_ASCENDC_UNIT_BYTES;
}

/* pool.c */
uint32_t pool_core_limit(void);
/* Runs task_run_core() on @task->core_count cores, the first of them on this thread. */
int pool_run(struct task *task);
/* At the start of a member: keeps a core off the CPU of core 0, where there are enough. */
void pool_spread(struct core *core);
/* Polls for about as long as a sleep and a wake-up would take. Returns whether it came true. */
bool poll_briefly(bool (*ready)(void *), void *argument);

/* task.c */
struct task *task_create(struct shim_stream *stream, bool fused);
/* On success the task owns the call. */
int task_add(struct task *task, const struct ferry_ascendc_config *config,
	     const struct ferry_ascendc_call *call, uint64_t tiling_key);
int task_check_blocks(const char *name, long long blocks, bool fused);
enum shim_failure_kind task_run(void *argument);
void task_release(void *argument);
void task_run_core(struct core *core);
/* Ends the process if the caller is not a kernel. */
struct core *current_core(void);
bool inside_kernel(void);
/* Fails the task, blaming core @index in the current member, and leaves it. */
_Noreturn void core_fail(struct core *core, uint32_t index, const char *format, ...)
	SHIM_PRINTF(3, 4);
/* Leaves the task if another core has failed it. */
void core_check_failure(struct core *core);

/* barrier.c */
struct kernel *kernel_find(void (*address)(void));
int barrier_create(struct task *task);
void barrier_break(struct task *task);
void barrier_enter_member(struct core *core);
void barrier_leave_member(struct core *core);

/* hazard.c */
void hazard_record(struct core *core, const void *address, size_t bytes, bool write);
/* For the last core to finish a member. */
void hazard_check(struct core *core);

/* local.c */
void local_check(const char *call, const char *role, struct ferry_ascendc_local view,
		 uint64_t bytes);

#endif
