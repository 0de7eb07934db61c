/* SPDX-License-Identifier: MIT */
/*
 * ascendc/ runs Ascend C kernels on the host's CPUs.
 *
 * A *launch* is a set of kernels that run together, as one host task. They are its *members*. A
 * plain launch has one member, and a SuperKernel has all that were launched in its scope. A launch
 * borrows *cores* from a pool. A core stands for one of the card's AI cores, and has a thread and
 * local memory. Every core goes through all members in order, and runs its share of their blocks.
 *
 * Between two members lies a barrier with two *halves*. SetNextTaskStart arrives at the next
 * barrier, and WaitPreTaskEnd waits for the previous one. A half that the kernel does not call is
 * supplied for it.
 *
 * A kernel's calls return no errors. A fault fails the whole launch, and every core then leaves its
 * kernel by longjmp. So no lock may be held across a call that can fail a launch.
 *
 * scopes_lock (host.c) is held while a launch is queued, so it comes before the locks of
 * core/stream. It also comes before kernels_lock (barrier.c). A launch's lock and pool_lock
 * (pool.c) nest with no other lock of this folder.
 */
#ifndef SHIM_ASCENDC_PRIVATE_H
#define SHIM_ASCENDC_PRIVATE_H

#include <semaphore.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <ascendc/core_abi.h>
#include <ascendc/launch_abi.h>

#include "core/base/array.h"
#include "core/base/error.h"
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
	atomic_bool known; /* Once this is set, the rest never changes. */
	bool calls[HALVES];
	uint64_t tiling_key;
};

/* Whether a member begins before the previous barrier is open. All its cores must do the same. */
enum start {
	START_UNDECIDED,
	START_AFTER_BARRIER,
	START_EARLY
};

struct member {
	struct ferry_ascendc_call call;
	const char *name;
	struct kernel *kernel; /* This is NULL where calling a half does nothing. */
	uint64_t tiling_key;
	long long blocks;
	_Atomic enum start start;
	atomic_uint finished; /* So many cores have finished it. */
	/* The rest serve SyncAll, and the launch's lock guards them. */
	uint32_t syncing;
	uint32_t sync_round;
	uint32_t returned; /* The number of a core that has left the kernel, plus one. */
};

#define MAX_CORES 64

struct launch {
	SHIM_ARRAY(struct member) members;
	bool fused; /* It is a SuperKernel. */
	struct shim_stream *stream; /* This is NULL for ICPU_RUN_KF. */

	struct core *cores[MAX_CORES];
	uint32_t core_count;
	atomic_int first_cpu; /* Core 0 was last seen on this CPU. */
	atomic_ullong arrivals; /* It counts those of all cores at all barriers. */
	uint32_t counter; /* Cores sleep on this driver counter of the open barriers. */
	uint32_t counted; /* This is the counter's value. It lags while no core sleeps. */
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
	bool later; /* While two members are compared, this marks the accesses of the later one. */
};

typedef SHIM_ARRAY(struct access) access_list;

/* What one core did in one member. */
struct visit {
	bool calls[HALVES];
	uint8_t flags; /* This is the union of the flags of its accesses. */
	access_list accesses;
};

/*
 * A member is compared with the two before it, and meanwhile a fast core can be two members ahead.
 * So five visits are in use at most.
 */
#define VISITS 8

struct core {
	struct core *next; /* The list of all cores only grows, so it is read without a lock. */
	bool borrowed; /* pool_lock guards it. */
	bool has_thread;
	sem_t start;
	sem_t done;
	atomic_uint transfers; /* This is odd while the core moves global memory. */

	struct launch *launch;
	uint32_t index;
	uint32_t member;
	bool waited; /* It has passed the barrier before this member. */
	bool arrived; /* It has arrived at the barrier after this member. */
	jmp_buf escape;
	struct visit visits[VISITS];

	uint8_t *local;
	size_t local_top;
	size_t local_used;
	uint8_t live_tensors[FERRY_ASCENDC_POSITIONS];
};

/* Returns the member that the core is running. */
static inline struct member *core_member(const struct core *core)
{
	return &core->launch->members.at[core->member];
}

/* Returns the core's record of a member. Only the last VISITS members have one. */
static inline struct visit *core_visit(struct core *core, uint32_t member)
{
	return &core->visits[member % VISITS];
}

/* Rounds a size up to the unit in which a core allocates and copies. */
static inline uint64_t round_up_to_unit(uint64_t bytes)
{
	return (bytes + FERRY_ASCENDC_UNIT_BYTES - 1) & -(uint64_t)FERRY_ASCENDC_UNIT_BYTES;
}

/* pool.c */

/* Returns how many cores one launch may use. */
uint32_t pool_core_limit(void);

/* Runs launch_run_core() on all the launch's cores, and waits for them. Core 0 uses this thread. */
int pool_run(struct launch *launch);

/* Moves a core that is starting a member off the CPU of core 0, if there are enough CPUs. */
void pool_spread(struct core *core);

/*
 * Polls @ready for about as long as a sleep and a wake-up would take. Tells whether it came true.
 */
bool poll_briefly(bool (*ready)(void *), void *argument);

/* launch.c */

/* Returns a launch without members, or NULL with a cause. */
struct launch *launch_create(struct shim_stream *stream, bool fused);

/* Adds a member. On success the launch owns the arguments of @call. Fails with -ENOMEM. */
int launch_add(struct launch *launch, const struct ferry_ascendc_config *config,
	       const struct ferry_ascendc_call *call, uint64_t tiling_key);

/* Refuses, with -EINVAL, a number of blocks that the kernel @name cannot have in this launch. */
int launch_check_blocks(const struct launch *launch, const char *name, long long blocks);

/* These run a launch and free it. They are its host task's functions. The second ignores NULL. */
enum shim_failure_kind launch_run(void *argument);
void launch_release(void *argument);

/* Takes one core through all members. It returns early if the launch fails. */
void launch_run_core(struct core *core);

/* Returns the core that this thread runs. It ends the process if the caller is not a kernel. */
struct core *current_core(void);

/* Tells whether the caller is a kernel. */
bool inside_kernel(void);

/* Fails the launch with the thread's cause, blames core @index, and leaves the kernel. */
_Noreturn void core_abandon(struct core *core, uint32_t index);

/* Sets the cause from a format, and then does the same. */
#define core_fail(core, index, ...) (shim_set_cause(__VA_ARGS__), core_abandon(core, index))

/* Leaves the kernel if another core has failed the launch. */
void core_check_failure(struct core *core);

/* barrier.c */

/*
 * Returns the record of the kernel at @address, which it makes if need be, or NULL without memory.
 */
struct kernel *kernel_find(void (*address)(void));

/* Makes the counter on which cores sleep, if the launch needs one. The caller destroys it. */
int barrier_create(struct launch *launch);

/* Wakes all cores that sleep at a barrier of a launch that has failed. */
void barrier_break(struct launch *launch);

/*
 * Every core calls these around every member. They supply missing halves, and may fail the launch.
 */
void barrier_enter_member(struct core *core);
void barrier_leave_member(struct core *core);

/* hazard.c */

/* Remembers an access to global memory, for hazard_check(). */
void hazard_record(struct core *core, const void *address, size_t bytes, bool write);

/* Fails the launch if a member races with an earlier one. The last core to finish it calls this. */
void hazard_check(struct core *core);

/* local.c */

/* Fails the launch unless @view is aligned and has @bytes. The message names @call and @role. */
void local_check(const char *call, const char *role, struct ferry_ascendc_local view,
		 uint64_t bytes);

#endif
