/* SPDX-License-Identifier: MIT */
/*
 * The vector calls. A *job* is a call whose shape has been worked out into repeats and lanes. Its
 * *runs* are the stretches of lanes that lie side by side in every operand, and a call is written
 * once, as what it does to a run. A call with a count has a single run.
 *
 *	shape.c                       jobs and their runs
 *	elementwise.c, cast.c         the calls that make each element from its own lane
 *	reduce.c, rearrange.c         the others
 *	overlap.c                     the rule on operands that overlap
 *	loops.h, loops*.c             the inner loops, for each kind of CPU
 */
#ifndef SHIM_ASCENDC_VECTOR_H
#define SHIM_ASCENDC_VECTOR_H

#include <ascendc/vector_abi.h>

#include "ascendc/private.h"

#define MAX_LANES 128
#define MAX_SOURCES 3
/* A long run is converted in pieces of this many elements, which stay in the cache. */
#define CHUNK 512

typedef unsigned __int128 lane_mask;

/* The steps count elements. */
struct view {
	struct ferry_ascendc_local local;
	const char *role;
	enum ferry_ascendc_type type;
	bool is_scalar;
	uint8_t bits; /* of an element */
	uint8_t block_shift; /* A block has 2 to this power of elements. */
	uint32_t block_step;
	uint64_t repeat_step;
};

struct job {
	struct core *core;
	struct view dst, sources[MAX_SOURCES];
	uint32_t source_count;
	uint32_t lanes; /* of a repeat */
	uint32_t run_lanes; /* No run within a repeat crosses a multiple of this. */
	uint64_t repeats;
	lane_mask mask, last_mask;
	uint64_t dense_count; /* If all elements make one run, this is their number. */
};

struct run {
	uint64_t repeat;
	uint32_t lane;
	uint64_t count;
};

/* shape.c */

extern const uint8_t type_bits[FERRY_ASCENDC_TYPES];
extern const char *const type_names[FERRY_ASCENDC_TYPES];

static inline size_t type_bytes(enum ferry_ascendc_type type)
{
	return type_bits[type] / 8;
}

/* Begins a call on the vector pipe, and checks its type and count. */
struct core *vector_begin(const struct ferry_ascendc_vector *vector);

/* Checks that an operand starts on a multiple of @alignment, and gives its view. */
struct view view_of(struct core *core, const struct ferry_ascendc_operand *operand,
		    const char *role, uint32_t alignment);

/* Checks @count elements from @first on, tells the checker of them, and returns their start. */
static inline uint8_t *view_reach(struct core *core, const struct view *view, uint64_t first,
				  uint64_t count, enum shim_touch_mode mode)
{
	const uint64_t start = first * view->bits / 8, end = ((first + count) * view->bits + 7) / 8;

	if (view->is_scalar)
		return view->local.address;
	local_check_room(core, view->role, view->local, (first | count) >> 32 ? UINT64_MAX : end);
	call_touch(core, view->local.address + start, end - start, false, mode);
	return view->local.address + start;
}

/* Returns the number of the element with which a run begins. */
static inline uint64_t view_element(const struct view *view, const struct run *run)
{
	return run->repeat * view->repeat_step +
	       (uint64_t)(run->lane >> view->block_shift) * view->block_step +
	       (run->lane & ((1U << view->block_shift) - 1));
}

/* Begins a call. @third may be NULL. Without @lanewise, the destination is left to the caller. */
void job_begin(struct job *job, const struct ferry_ascendc_vector *vector,
	       const struct ferry_ascendc_operand *third, bool lanewise);

/* Moves on to the next run of the same repeat, and returns false at its end. */
bool job_next_in_repeat(const struct job *job, struct run *run);

#define for_each_run_in(run, job, number) \
	for (struct run run = { number, 0, 0 }; job_next_in_repeat(job, &run);)

/* The elements of one run. The phases count those that come before in the first byte. */
struct span {
	uint8_t *dst;
	const uint8_t *sources[MAX_SOURCES];
	uint8_t dst_phase, phases[MAX_SOURCES];
	size_t count;
};

/* Calls @work for each run, in the order of the repeats, once its bytes have been checked. */
void job_run(const struct job *job,
	     void (*work)(const struct job *job, const struct span *span, const void *how),
	     const void *how, bool reads_dst);

/* overlap.c */

/* Reports a source that overlaps the destination as a card does not allow. The job has run. */
void overlap_check(const struct job *job, bool may_accumulate);

/* elementwise.c */

/* Applies a binary operation to arrays of one type. */
void combine(enum ferry_ascendc_operation operation, enum ferry_ascendc_type type, void *dst,
	     const void *first, const void *second, size_t count);

/* cast.c */

/* These move one element of any type of whole bytes. A number too wide for a double loses bits. */
double element_load(enum ferry_ascendc_type type, const void *address);
void element_store(enum ferry_ascendc_type type, void *address, double value);

/* loops.c and loops_avx2.c */

/* These are the values of AscendC::RoundMode, but for the first. */
enum rounding {
	ROUND_AS_ARITHMETIC, /* It is as the next, except that an overflow gives infinity. */
	ROUND_TO_EVEN,
	ROUND_DOWN,
	ROUND_UP,
	ROUND_TIES_AWAY,
	ROUND_TO_ZERO,
	ROUND_TO_ODD,
};

typedef void element_loop(void *dst, const void *first, const void *second, size_t count);

/* Every conversion gives one NaN for each sign. */
struct loops {
	/*
	 * These have the CPU's own types. The last index tells whether the second source is a
	 * scalar. A comparison gives a byte for each element.
	 */
	element_loop *calculate[FERRY_ASCENDC_DOUBLE + 1][FERRY_ASCENDC_OPERATIONS][2];
	void (*to_float[FERRY_ASCENDC_TYPES])(float *dst, const void *src, size_t count);
	/* For an integer type this always rounds to zero, saturates, and makes 0 of a NaN. */
	void (*from_float[FERRY_ASCENDC_TYPES])(void *dst, const float *src, size_t count,
						enum rounding rounding);
	/* These are for integer types, and the second saturates. */
	void (*to_int64[FERRY_ASCENDC_TYPES])(int64_t *dst, const void *src, size_t count);
	void (*from_int64[FERRY_ASCENDC_TYPES])(void *dst, const int64_t *src, size_t count);
	/* The index is the logarithm of an element's size. */
	void (*fill[4])(void *dst, const void *value, size_t count);
	void (*select[4])(void *dst, const void *first, const void *second, const uint8_t *choices,
			  size_t count);
};

/* These are the best for this CPU. */
extern const struct loops *loops;
extern const struct loops avx2_loops;

#endif
