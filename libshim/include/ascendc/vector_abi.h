/* SPDX-License-Identifier: MIT */
/*
 * The library's functions behind the vector calls. The headers only describe a call, so that it is
 * as fast in a debug build as in any other. Programs do not call these functions.
 */
#ifndef FERRY_ASCENDC_VECTOR_ABI_H
#define FERRY_ASCENDC_VECTOR_ABI_H

#include "core_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One repeat covers this many bytes of the widest operand. */
#define FERRY_ASCENDC_REPEAT_BYTES 256

/* Each signed integer is followed by the unsigned one of its width. */
enum ferry_ascendc_type {
	FERRY_ASCENDC_NO_TYPE,
	FERRY_ASCENDC_INT8,
	FERRY_ASCENDC_UINT8,
	FERRY_ASCENDC_INT16,
	FERRY_ASCENDC_UINT16,
	FERRY_ASCENDC_INT32,
	FERRY_ASCENDC_UINT32,
	FERRY_ASCENDC_INT64,
	FERRY_ASCENDC_UINT64,
	FERRY_ASCENDC_FLOAT,
	FERRY_ASCENDC_DOUBLE,
	FERRY_ASCENDC_HALF,
	FERRY_ASCENDC_BFLOAT16,
	FERRY_ASCENDC_INT4,
	FERRY_ASCENDC_BIT, /* This is one element of a comparison's result. */
	FERRY_ASCENDC_TYPES
};

/* What one lane makes of its sources. */
enum ferry_ascendc_operation {
	FERRY_ASCENDC_ADD,
	FERRY_ASCENDC_SUB,
	FERRY_ASCENDC_MUL,
	FERRY_ASCENDC_DIV,
	FERRY_ASCENDC_MAX,
	FERRY_ASCENDC_MIN,
	FERRY_ASCENDC_FMOD,
	FERRY_ASCENDC_MUL_ADD, /* It adds the product to the destination. */
	FERRY_ASCENDC_SHIFT_LEFT,
	FERRY_ASCENDC_SHIFT_RIGHT,

	FERRY_ASCENDC_ABS,
	FERRY_ASCENDC_RELU,
	FERRY_ASCENDC_SIGN,
	FERRY_ASCENDC_EXP,
	FERRY_ASCENDC_LN,
	FERRY_ASCENDC_SQRT,
	FERRY_ASCENDC_RSQRT,
	FERRY_ASCENDC_RECIPROCAL,
	FERRY_ASCENDC_SIN,
	FERRY_ASCENDC_COS,
	FERRY_ASCENDC_ATAN,

	/* These give whole numbers, and are in the order of AscendC::RoundMode. */
	FERRY_ASCENDC_RINT,
	FERRY_ASCENDC_FLOOR,
	FERRY_ASCENDC_CEIL,
	FERRY_ASCENDC_ROUND,
	FERRY_ASCENDC_TRUNC,
	FERRY_ASCENDC_ODD,

	/* These give a bit, and are in the order of AscendC::CMPMODE. */
	FERRY_ASCENDC_LT,
	FERRY_ASCENDC_GT,
	FERRY_ASCENDC_EQ,
	FERRY_ASCENDC_LE,
	FERRY_ASCENDC_GE,
	FERRY_ASCENDC_NE,

	/* These see only the bits of any type. */
	FERRY_ASCENDC_COPY,
	FERRY_ASCENDC_AND,
	FERRY_ASCENDC_OR,
	FERRY_ASCENDC_NOT,
	FERRY_ASCENDC_OPERATIONS
};

/* Which elements a call works on. */
struct ferry_ascendc_shape {
	enum {
		FERRY_ASCENDC_FIRST_ELEMENTS, /* These are @count in a row, without strides. */
		FERRY_ASCENDC_FIRST_LANES, /* These are @count in each repeat. */
		FERRY_ASCENDC_CHOSEN_LANES, /* These are in @bits, which may have only one word. */
		FERRY_ASCENDC_SAME_LANES, /* These are in the core's registers. */
	} form;
	int32_t repeats;
	int64_t count;
	const uint64_t *bits;
};

/* One that has no type is absent. The strides count 32-byte blocks, from start to start. */
struct ferry_ascendc_operand {
	struct ferry_ascendc_local view;
	uint8_t type;
	bool is_scalar; /* The view then has one value, which all lanes get. */
	uint16_t block_stride;
	/* Bits are packed, and with a stride of 0 each repeat has the same. */
	uint32_t repeat_stride;
};

struct ferry_ascendc_vector {
	const char *call;
	struct ferry_ascendc_site site;
	uint32_t types; /* It has a bit for each type that the card takes as @first. */
	struct ferry_ascendc_shape shape;
	struct ferry_ascendc_operand dst, first, second;
};

/* Applies an operation to each element. */
void ferry_ascendc_calculate(const struct ferry_ascendc_vector *vector,
			     enum ferry_ascendc_operation operation);

/* Converts each element. For rare pairs of types it calls @exactly, with one element and @mode. */
void ferry_ascendc_cast(const struct ferry_ascendc_vector *vector, uint8_t mode,
			void (*exactly)(void *to, const void *from, uint8_t mode));

/* Takes the first source where @bits has a one, and otherwise the second. */
void ferry_ascendc_select(const struct ferry_ascendc_vector *vector,
			  const struct ferry_ascendc_operand *bits);

struct ferry_ascendc_reduction {
	enum ferry_ascendc_operation operation; /* This is ADD, MAX or MIN. */
	enum {
		FERRY_ASCENDC_OF_ALL,
		FERRY_ASCENDC_OF_REPEATS,
		FERRY_ASCENDC_OF_BLOCKS,
		FERRY_ASCENDC_OF_PAIRS,
	} scope;
	/*
	 * These are the places of a value and its index in a result, or -1. A lone index has 32
	 * bits.
	 */
	int8_t value_at, index_at;
};

/* The destination's repeat stride counts the results of one repeat. */
void ferry_ascendc_reduce(const struct ferry_ascendc_vector *vector,
			  const struct ferry_ascendc_reduction *reduction);

/* Reduces each of @lines lines of the shape's count of elements. Both steps count elements. */
void ferry_ascendc_reduce_lines(const struct ferry_ascendc_vector *vector,
				enum ferry_ascendc_operation operation, uint32_t lines,
				uint32_t line_step, uint32_t element_step);

/*
 * Gives each element of such lines the sum up to it. A second operand gets the last @row elements.
 */
void ferry_ascendc_sum_along(const struct ferry_ascendc_vector *vector, uint32_t lines,
			     uint32_t line_step, uint32_t element_step, uint32_t row);

/*
 * Packs the elements that the second source's bits choose, or without one those that the built-in
 * @pattern does, and returns their number. The shape's count is that of one repeat.
 */
uint64_t ferry_ascendc_pack(const struct ferry_ascendc_vector *vector, uint8_t pattern);

/* Fetches each element from the byte at @base plus its offset in the second source. */
void ferry_ascendc_gather(const struct ferry_ascendc_vector *vector, uint32_t base);

/* Fills a block with each element, for eight in each repeat. */
void ferry_ascendc_fill_blocks(const struct ferry_ascendc_vector *vector);

/* Writes each of @rows rows of the shape's count of elements @copies times. */
void ferry_ascendc_repeat_rows(const struct ferry_ascendc_vector *vector, uint64_t rows,
			       uint64_t copies);

/* Counts up from the first source, in steps of the second. Both are scalars. */
void ferry_ascendc_count_up(const struct ferry_ascendc_vector *vector);

#ifdef __cplusplus
}
#endif

#endif /* FERRY_ASCENDC_VECTOR_ABI_H */
