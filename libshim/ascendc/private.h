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
 *	host.c, platform.c              the host's calls
 *	launch.c, pool.c                running a launch on cores
 *	barrier.c, hazard.c             what lies between the members of a SuperKernel
 *	call.c                          where a kernel is, and how its mistakes are told
 *	flags.c, meeting.c              order between the pipes of a core, and between cores
 *	local.c, queue.c, global.c      the two kinds of memory
 *	transfer.c, atomic.c            copies between them
 *	vector.h and its files          the vector calls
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
#include "core/base/observer.h"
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
	void *checker_data;
	/* The rest serve meeting.c, and the launch's lock guards them. */
	uint32_t syncing;
	uint32_t sync_round;
	uint32_t waiting;
	uint64_t returned; /* It has a bit for each core that has left the kernel. */
	struct block_flags *flags; /* They are made at their first use. */
};

struct launch {
	SHIM_ARRAY(struct member) members;
	bool fused; /* It is a SuperKernel. */
	struct shim_stream *stream; /* This is NULL for ICPU_RUN_KF. */

	struct core *cores[SHIM_MAX_CORES];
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
	struct shim_step step;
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
	sigjmp_buf escape;
	const void *stack_top; /* The kernel's own variables lie below this. */
	siginfo_t fault;
	sigset_t blocked; /* These signals were blocked when it faulted. */
	struct visit visits[VISITS];

	/*
	 * It waits for another core of @awaited_in until *awaited is @goal. The launch's lock
	 * guards it.
	 */
	const struct member *awaited_in;
	const uint32_t *awaited;
	uint32_t goal;

	/* The rest begin afresh with each block. */
	struct shim_kernel_block block;
	struct ferry_ascendc_registers registers;
	size_t local_top;
	size_t local_used;
	uint32_t buffers;
	uint8_t live_tensors[FERRY_ASCENDC_POSITIONS];
	struct shim_step pipe_made;
	uint32_t flag_count;
	uint8_t flags[FERRY_ASCENDC_EVENTS]; /* Each has a bit for each id that is set. */
	struct shim_step (
		*flag_steps)[SHIM_FLAG_IDS]; /* They have set those, if that is checked. */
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

/* Returns that core, or NULL if the caller is not a kernel. */
struct core *running_core(void);

/* Fails the launch with the thread's cause, blames core @index, and leaves the kernel. */
_Noreturn void core_abandon(struct core *core, uint32_t index);

/* Sets the cause from a format, and then does the same. */
#define core_fail(core, index, ...) (shim_set_cause(__VA_ARGS__), core_abandon(core, index))

/* Leaves the kernel if another core has failed the launch. */
void core_check_failure(struct core *core);

/* call.c */

/* Makes a call the core's latest step, on the scalar pipe. */
static inline void call_begin(struct core *core, const char *name, struct ferry_ascendc_site site)
{
	struct shim_step *step = &core->block.step;

	step->name = name;
	step->file = site.file;
	step->instruction = NULL;
	step->line = site.line;
	step->pipe = SHIM_PIPE_S;
	step->manual_sync = site.manual_sync;
	core->block.steps++;
}

/* Tells whether FERRY_CHECK has "kernels". */
bool kernels_are_checked(void);

/* Fails the launch with the thread's cause, to which it adds where @step was made. */
_Noreturn void step_fail(struct core *core, const struct shim_step *step);

/* Does so for the latest step. */
#define call_fail(core, ...) (shim_set_cause(__VA_ARGS__), step_fail(core, &(core)->block.step))

/* Warns of the latest step, once for its site. Under FERRY_STRICT it fails the launch. */
void call_warn(struct core *core, const char *format, ...) SHIM_PRINTF(2, 3) __attribute__((cold));

/* Has the checker report the thread's cause, and fails the launch unless that is suppressed. */
void core_report(struct core *core, const char *title, const char *cure,
		 const struct shim_step *earlier, const struct shim_step *step);

/* Does so for the latest step, with a cause from a format. */
#define call_report(core, title, cure, earlier, ...) \
	(shim_set_cause(__VA_ARGS__), core_report(core, title, cure, earlier, &(core)->block.step))

/* Fails the launch if an observer has returned @err. */
static inline void core_heed(struct core *core, int err)
{
	if (err)
		core_abandon(core, core->block.step.block);
}

/* Tells observers of bytes that the latest step is about to touch. */
static inline void call_touch(struct core *core, const void *address, size_t bytes, bool global,
			      enum shim_touch_mode mode)
{
	if (shim_is_observed(block_touching) && bytes) {
		const struct shim_touch touch = { (uintptr_t)address, (uintptr_t)address + bytes,
						  mode, global, false };

		core_heed(core, shim_ask(block_touching, &core->block, &touch));
	}
}

/* flags.c */

/* Returns the observers' number for a pipe. It gives SHIM_PIPE_ALL for one of the cube unit. */
enum shim_pipe observed_pipe(enum ferry_ascendc_pipe pipe);

/* Reports a flag that a block has left set. */
void flags_check_cleared(struct core *core);

/* meeting.c */

/* Lets the cores that wait for others know that this one will never come. */
void meeting_leave(struct core *core);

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

/* Tells whether the accesses of the core's member have to be remembered. */
static inline bool hazard_is_possible(const struct core *core)
{
	return core_member(core)->kernel && core->launch->members.count > 1;
}

/* Remembers an access to global memory, for hazard_check(). */
void hazard_record(struct core *core, const void *address, size_t bytes, bool write);

/* Fails the launch if a member races with an earlier one. The last core to finish it calls this. */
void hazard_check(struct core *core);

/* local.c */

/* These fail the launch unless @view is aligned, or has @bytes. The message names @role. */
void local_check_start(struct core *core, const char *role, struct ferry_ascendc_local view,
		       uint32_t alignment);
void local_check_room(struct core *core, const char *role, struct ferry_ascendc_local view,
		      uint64_t bytes);

/* global.c */

/* Global memory that has been checked. */
struct reach {
	uintptr_t end; /* What is read from here on is padding, and may have no pages. */
	bool through_driver;
	bool unmapped;
};

/*
 * Checks a range of the allocation at @base, and keeps it from being freed until global_end(). The
 * message names the latest step.
 */
struct reach global_begin(struct core *core, const void *base, const void *address, uint64_t bytes,
			  bool write);
void global_end(struct core *core);

/* These copy bytes within that range, and tell the checks. */
void global_read(struct core *core, const struct reach *reach, void *to, const void *address,
		 size_t bytes);
void global_write(struct core *core, const struct reach *reach, void *address, const void *from,
		  size_t bytes);

/* Only tells the checks. */
void global_note(struct core *core, const void *address, size_t bytes, enum shim_touch_mode mode);

/* Sets the cause for a fault that a kernel has made through a pointer. */
void global_explain_fault(const siginfo_t *fault);

/* Makes all kernels ask again before they touch global memory. */
void global_close_windows(void);

/* atomic.c */

/* Does as global_write(), but combines the elements as the core's registers say. */
void atomic_write(struct core *core, const struct reach *reach, uint8_t *address,
		  const uint8_t *from, size_t bytes);

#endif
