/* SPDX-License-Identifier: MIT */
/*
 * The checks of Ascend C kernels. A block's state belongs to its thread, and needs no lock. What
 * the blocks of a kernel share has a lock of its own, under which no other is taken.
 *
 *	kernel.c         follows the blocks, and reports
 *	pipes.c          the order between the pipes of one core
 *	tensors.c        the states of a queue's buffers, and local bytes that nothing has written
 *	cores.c          the order between the blocks of one kernel
 *	kernel_races.c   a kernel's part in the order between streams
 */
#ifndef SHIM_CHECK_KERNEL_H
#define SHIM_CHECK_KERNEL_H

#include "check/private.h"
#include "check/spans.h"
#include "core/base/array.h"

/* For each pipe, it has the number of the latest step of that pipe that is known to have ended. */
struct pipe_clock {
	uint64_t ended[SHIM_PIPES];
};

struct buffer {
	uintptr_t start, end;
	enum shim_buffer_state state;
	struct shim_step step; /* This brought it into that state. */
	struct pipe_clock handed_over;
};

/* The latest user of each byte. One from another block moves it to the tree of its own core. */
struct users {
	struct range *latest, *earlier[SHIM_MAX_CORES];
};

struct meeting {
	uint32_t key;
	uint32_t rounds[SHIM_MAX_CORES];
};

/* A block's *round* ends whenever it releases a key. The spans here have rounds as their ranks. */
struct kernel {
	pthread_mutex_t lock;
	struct users users[SHIM_TOUCH_MODES];
	struct range *stored_lines; /* Scalars were stored to these lines of the cache. */
	struct range *dirty; /* These stores are still only in their core's cache. */
	void *meetings; /* This is a tree of struct meeting. */
};

struct block {
	const struct shim_kernel_block *run;
	struct kernel *kernel;

	struct pipe_clock clocks[SHIM_PIPES];
	struct pipe_clock flags[SHIM_PIPES][SHIM_PIPES][SHIM_FLAG_IDS];
	struct range *touched[SHIM_PIPES][SHIM_TOUCH_MODES]; /* The ranks are the steps' numbers. */

	SHIM_ARRAY(struct buffer) buffers;
	struct range *written; /* This is local memory only. */

	struct range *dirty; /* These are its own part of the kernel's. */
	uint32_t round;
	uint32_t
		rounds_ended[SHIM_MAX_CORES]; /* These are the other blocks', as far as it knows. */
};

static inline struct block *block_of(const struct shim_kernel_block *run)
{
	return run->checker_data;
}

/* kernel.c */

extern const char *const touch_roles[SHIM_TOUCH_MODES], *const touch_verbs[SHIM_TOUCH_MODES];

/* Two uses of the same bytes, of which the later is the block's latest step. */
struct clash {
	enum shim_check check; /* If it is zero, this is SHIM_CHECK_KERNELS. */
	const char *title;
	const struct shim_step *earlier; /* This may be NULL. */
	const char *earlier_role, *role;
	uintptr_t start, end;
	bool global;
	char cure[256];
};

/* Returns a name for a clash's bytes, which lasts until the thread's next call. */
const char *name_bytes(const struct block *block, const struct clash *clash);

/* Reports a clash in the words of @format. Unless it is suppressed, this fails with a cause. */
int report_clash(const struct block *block, const struct clash *clash, const char *format, ...)
	SHIM_PRINTF(3, 4);

/* pipes.c */

void pipes_attach(void);
int pipes_touch(struct block *block, const struct shim_touch *touch);

/* Returns what is known to have ended once the earlier work of @pipe has. */
struct pipe_clock pipes_signal(const struct block *block, enum shim_pipe pipe);

/* Makes the later work of @pipe follow that. */
void pipes_await(struct block *block, enum shim_pipe pipe, const struct pipe_clock *clock);

/* Makes all later work follow all earlier, which can then be forgotten. */
void pipes_drain(struct block *block);

/* tensors.c */

void tensors_attach(void);
int tensors_touch(struct block *block, const struct shim_touch *touch);

/* cores.c */

void cores_attach(void);
int cores_touch(struct block *block, const struct shim_touch *touch);
void cores_forget(struct kernel *kernel);

/* kernel_races.c */

/* Makes a kernel's accesses those of its stream, and fails with a cause if they race. */
int kernel_join_stream(const struct kernel *kernel);

/* unwritten.c */

/* Notes a kernel's write to global memory, or narrows its read to the bytes never written. */
bool unwritten_find_global(uintptr_t *start, uintptr_t *end, enum shim_touch_mode mode);

#endif
