// SPDX-License-Identifier: GPL-2.0-only
/*
 * The arithmetic of reductions. This is the only file that is built with the
 * FPU flags, so none of it may run outside the caller's FPU section.
 *
 * It keeps to 16-byte generic vectors, which every x86-64 and arm64 has. A
 * comparison of vectors gives all ones in each lane where it holds.
 *
 * The 16-bit floats are widened to binary32, combined there and narrowed again.
 * That rounds twice, which is harmless: binary32 has more than twice their
 * precision, plus two bits.
 */
#include <linux/compiler.h>
#include <linux/string.h>

#include "reduce.h"

#define VECTOR_BYTES	16
#define __lanes		__attribute__((__vector_size__(VECTOR_BYTES)))

typedef s8 vec_s8 __lanes;
typedef u8 vec_u8 __lanes;
typedef s16 vec_s16 __lanes;
typedef u16 vec_u16 __lanes;
typedef s32 vec_s32 __lanes;
typedef u32 vec_u32 __lanes;
typedef s64 vec_s64 __lanes;
typedef u64 vec_u64 __lanes;
#define vec_f32 typeof(float __lanes)
#define vec_f64 typeof(double __lanes)

/* Vectors travel as plain bits, and lie in memory at any address. */
typedef u32 vec __lanes;

struct stored_vec {
	vec bits;
} __packed;

#define F32_MAGNITUDE	0x7fffffff
#define F32_INFINITY	0x7f800000
#define F32_HALF	0x3f000000
#define BF16_INFINITY	0x7f80
#define F16_SIGN	0x8000
#define F16_MAGNITUDE	0x7fff
#define F16_INFINITY	0x7c00
#define F16_QUIET_NAN	0x7e00
#define F16_MIN_NORMAL	0x0400
#define F16_FRACTION	0x03ff
/* From binary16 to binary32: the extra fraction bits, and the step in exponent bias. */
#define F16_SHIFT	13
#define F16_REBIAS	((127 - 15) << 23)
#define F16_WIDE_MIN_NORMAL	((F16_MIN_NORMAL << F16_SHIFT) + F16_REBIAS)

static __always_inline vec choose(vec mask, vec yes, vec no)
{
	return (mask & yes) | (~mask & no);
}

static __always_inline vec below(vec value, s32 limit)
{
	return (vec)((vec_s32)value < limit);
}

#define DEFINE_ARITHMETIC(type)							\
static __always_inline vec sum_##type(vec a, vec b)				\
{										\
	return (vec)((vec_##type)a + (vec_##type)b);				\
}										\
static __always_inline vec prod_##type(vec a, vec b)				\
{										\
	return (vec)((vec_##type)a * (vec_##type)b);				\
}

#define DEFINE_INTEGER_ORDER(type)						\
static __always_inline vec max_##type(vec a, vec b)				\
{										\
	return choose((vec)((vec_##type)a > (vec_##type)b), a, b);		\
}										\
static __always_inline vec min_##type(vec a, vec b)				\
{										\
	return choose((vec)((vec_##type)a < (vec_##type)b), a, b);		\
}

/* A NaN wins, and +0 is above -0, so that the order of the operands never matters. */
#define DEFINE_FLOAT_ORDER(type)						\
static __always_inline vec max_##type(vec a, vec b)				\
{										\
	vec_##type x = (vec_##type)a, y = (vec_##type)b;			\
										\
	return choose((vec)(x > y) | (vec)(x != x), a, b & (a | (vec)(x != y)));\
}										\
static __always_inline vec min_##type(vec a, vec b)				\
{										\
	vec_##type x = (vec_##type)a, y = (vec_##type)b;			\
										\
	return choose((vec)(x < y) | (vec)(x != x), a, b | (a & (vec)(x == y)));\
}

/* Wrapping sums and products have the same bits with or without a sign. */
DEFINE_ARITHMETIC(u8)
DEFINE_ARITHMETIC(u16)
DEFINE_ARITHMETIC(u32)
DEFINE_ARITHMETIC(u64)
DEFINE_ARITHMETIC(f32)
DEFINE_ARITHMETIC(f64)
DEFINE_INTEGER_ORDER(s8)
DEFINE_INTEGER_ORDER(u8)
DEFINE_INTEGER_ORDER(s16)
DEFINE_INTEGER_ORDER(u16)
DEFINE_INTEGER_ORDER(s32)
DEFINE_INTEGER_ORDER(u32)
DEFINE_INTEGER_ORDER(s64)
DEFINE_INTEGER_ORDER(u64)
DEFINE_FLOAT_ORDER(f32)
DEFINE_FLOAT_ORDER(f64)

/* Drop the low @bits of each lane, to nearest even. A carry into the exponent is right. */
static __always_inline vec round_off(vec value, unsigned int bits)
{
	return (value + ((1U << (bits - 1)) - 1) + ((value >> bits) & 1)) >> bits;
}

/*
 * The last place of 0.5 in binary32 is worth 2^-24, the unit of binary16's
 * subnormals. So the fraction of 0.5 + x is x as a subnormal, rounded by the FPU.
 */
static __always_inline vec widen_f16(vec half)
{
	vec magnitude = half & F16_MAGNITUDE;
	vec subnormal = (vec)((vec_f32)(magnitude | F32_HALF) - 0.5f);
	vec wide = (magnitude << F16_SHIFT) + F16_REBIAS;

	wide |= ~below(magnitude, F16_INFINITY) & F32_INFINITY;
	return choose(below(magnitude, F16_MIN_NORMAL), subnormal, wide) | (half & F16_SIGN) << 16;
}

static __always_inline vec narrow_f16(vec wide)
{
	vec magnitude = wide & F32_MAGNITUDE;
	vec subnormal = (vec)((vec_f32)magnitude + 0.5f) - F32_HALF;
	vec half = round_off(magnitude - F16_REBIAS, F16_SHIFT);
	vec nan = ((magnitude >> F16_SHIFT) & F16_FRACTION) | F16_QUIET_NAN;

	half = choose(below(half, F16_INFINITY), half, (vec){ 0 } + F16_INFINITY);
	half = choose(below(magnitude, F16_WIDE_MIN_NORMAL), subnormal, half);
	return choose(below(magnitude, F32_INFINITY + 1), half, nan) | ((wide >> 16) & F16_SIGN);
}

static __always_inline vec widen_bf16(vec half)
{
	return half << 16;
}

/* A NaN here came from widen_bf16() or is the FPU's own, so it has no low bits to round. */
static __always_inline vec narrow_bf16(vec wide)
{
	return round_off(wide, 16);
}

/* Each 32-bit lane holds two elements, so the halves take turns and nothing is shuffled. */
#define DEFINE_WIDENED(op, type)						\
static __always_inline vec op##_##type(vec a, vec b)				\
{										\
	vec low = op##_f32(widen_##type(a), widen_##type(b));			\
	vec high = op##_f32(widen_##type(a >> 16), widen_##type(b >> 16));	\
										\
	return narrow_##type(low) | narrow_##type(high) << 16;			\
}

DEFINE_WIDENED(sum, f16)
DEFINE_WIDENED(prod, f16)
DEFINE_WIDENED(sum, bf16)
DEFINE_WIDENED(prod, bf16)

/* Flip the magnitude of negative 16-bit floats, which then sort as integers. */
static __always_inline vec_s16 sort_key(vec halves)
{
	vec_s16 bits = (vec_s16)halves;

	return bits ^ ((bits >> 15) & F16_MAGNITUDE);
}

static __always_inline vec choose_half(vec take_a, vec a, vec b, s16 infinity)
{
	vec a_is_nan = (vec)(((vec_s16)a & F16_MAGNITUDE) > infinity);
	vec b_is_nan = (vec)(((vec_s16)b & F16_MAGNITUDE) > infinity);

	return choose(a_is_nan | (take_a & ~b_is_nan), a, b);
}

static __always_inline vec max_f16(vec a, vec b)
{
	return choose_half((vec)(sort_key(a) > sort_key(b)), a, b, F16_INFINITY);
}

static __always_inline vec min_f16(vec a, vec b)
{
	return choose_half((vec)(sort_key(a) < sort_key(b)), a, b, F16_INFINITY);
}

static __always_inline vec max_bf16(vec a, vec b)
{
	return choose_half((vec)(sort_key(a) > sort_key(b)), a, b, BF16_INFINITY);
}

static __always_inline vec min_bf16(vec a, vec b)
{
	return choose_half((vec)(sort_key(a) < sort_key(b)), a, b, BF16_INFINITY);
}

typedef void reduce_loop(void *dst, const void *src, size_t vectors);

static __always_inline void apply(vec (*op)(vec, vec), struct stored_vec *dst,
				  const struct stored_vec *src, size_t vectors)
{
	size_t i;

	for (i = 0; i < vectors; i++)
		dst[i].bits = op(dst[i].bits, src[i].bits);
}

#define DEFINE_ARITHMETIC_LOOPS(type)						\
static void sum_##type##_loop(void *dst, const void *src, size_t vectors)	\
{										\
	apply(sum_##type, dst, src, vectors);					\
}										\
static void prod_##type##_loop(void *dst, const void *src, size_t vectors)	\
{										\
	apply(prod_##type, dst, src, vectors);					\
}

#define DEFINE_ORDER_LOOPS(type)						\
static void max_##type##_loop(void *dst, const void *src, size_t vectors)	\
{										\
	apply(max_##type, dst, src, vectors);					\
}										\
static void min_##type##_loop(void *dst, const void *src, size_t vectors)	\
{										\
	apply(min_##type, dst, src, vectors);					\
}

DEFINE_ARITHMETIC_LOOPS(u8)
DEFINE_ARITHMETIC_LOOPS(u16)
DEFINE_ARITHMETIC_LOOPS(u32)
DEFINE_ARITHMETIC_LOOPS(u64)
DEFINE_ARITHMETIC_LOOPS(f16)
DEFINE_ARITHMETIC_LOOPS(bf16)
DEFINE_ARITHMETIC_LOOPS(f32)
DEFINE_ARITHMETIC_LOOPS(f64)
DEFINE_ORDER_LOOPS(s8)
DEFINE_ORDER_LOOPS(u8)
DEFINE_ORDER_LOOPS(s16)
DEFINE_ORDER_LOOPS(u16)
DEFINE_ORDER_LOOPS(s32)
DEFINE_ORDER_LOOPS(u32)
DEFINE_ORDER_LOOPS(s64)
DEFINE_ORDER_LOOPS(u64)
DEFINE_ORDER_LOOPS(f16)
DEFINE_ORDER_LOOPS(bf16)
DEFINE_ORDER_LOOPS(f32)
DEFINE_ORDER_LOOPS(f64)

#define LOOPS(arithmetic, order) {				\
	[FERRY_REDUCE_SUM] = sum_##arithmetic##_loop,		\
	[FERRY_REDUCE_PROD] = prod_##arithmetic##_loop,		\
	[FERRY_REDUCE_MAX] = max_##order##_loop,		\
	[FERRY_REDUCE_MIN] = min_##order##_loop,		\
}

static reduce_loop *const loops[][FERRY_REDUCE_MIN + 1] = {
	[FERRY_ELEMENT_S8] = LOOPS(u8, s8),
	[FERRY_ELEMENT_U8] = LOOPS(u8, u8),
	[FERRY_ELEMENT_S16] = LOOPS(u16, s16),
	[FERRY_ELEMENT_U16] = LOOPS(u16, u16),
	[FERRY_ELEMENT_S32] = LOOPS(u32, s32),
	[FERRY_ELEMENT_U32] = LOOPS(u32, u32),
	[FERRY_ELEMENT_S64] = LOOPS(u64, s64),
	[FERRY_ELEMENT_U64] = LOOPS(u64, u64),
	[FERRY_ELEMENT_F16] = LOOPS(f16, f16),
	[FERRY_ELEMENT_BF16] = LOOPS(bf16, bf16),
	[FERRY_ELEMENT_F32] = LOOPS(f32, f32),
	[FERRY_ELEMENT_F64] = LOOPS(f64, f64),
};

void ferry_reduce_elements(void *dst, const void *src, size_t bytes, enum ferry_element element,
			   enum ferry_reduce_mode mode)
{
	reduce_loop *loop = loops[element][mode];
	size_t tail = bytes % VECTOR_BYTES;
	size_t whole = bytes - tail;

	loop(dst, src, whole / VECTOR_BYTES);
	if (tail) {
		u8 last_dst[VECTOR_BYTES] = {}, last_src[VECTOR_BYTES] = {};

		memcpy(last_dst, dst + whole, tail);
		memcpy(last_src, src + whole, tail);
		loop(last_dst, last_src, 1);
		memcpy(dst + whole, last_dst, tail);
	}
}
