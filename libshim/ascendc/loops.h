/* SPDX-License-Identifier: MIT */
/*
 * The inner loops, written without branches so that the compiler vectorises them. A file includes
 * this once for each kind of CPU, and gets ALL_LOOPS to initialise its table.
 */
#include <math.h>
#include <string.h>
#ifdef __F16C__
#include <immintrin.h>
#endif

#include "ascendc/vector.h"

#define BLOCK_BYTES FERRY_ASCENDC_UNIT_BYTES
#define FLOAT_SIGN 0x80000000U
#define FLOAT_INFINITY 0x7f800000U
#define FLOAT_NAN 0x7fc00000U
#define HALF_INFINITY 0x7c00U
#define HALF_NAN 0x7e00U
#define HALF_MAX 65504.0f
/* The two formats' exponents differ by this bias, and their fractions by this many bits. */
#define HALF_BIAS (112U << 23)
#define HALF_SHIFT 13U

/* @result is an expression in a and b, and in the destination's old element, out[i]. */
#define LOOP(name, To, T, scalar_value, second_element, result)                            \
	static void name(void *dst, const void *first, const void *second SHIM_UNUSED,     \
			 size_t count)                                                     \
	{                                                                                  \
		const T scalar SHIM_UNUSED = scalar_value;                                 \
		To *out = dst;                                                             \
                                                                                           \
		for (size_t i = 0; i < count; i++) {                                       \
			const T a = ((const T *)first)[i], b SHIM_UNUSED = second_element; \
                                                                                           \
			out[i] = (To)(result);                                             \
		}                                                                          \
	}

#define TWO_LOOPS(To, T, name, result)                             \
	LOOP(T##_##name, To, T, 0, ((const T *)second)[i], result) \
	LOOP(T##_##name##_scalar, To, T, *(const T *)second, scalar, result)

#define UNARY(T, name, result) LOOP(T##_##name, T, T, 0, 0, result)
#define BINARY(T, name, result) TWO_LOOPS(T, T, name, result)
#define COMPARISON(T, name, result) TWO_LOOPS(uint8_t, T, name, result)

/*
 * A shift is by a scalar, b. Beyond the type's width, b stays just within it, and kept is zero.
 * Here a is a whole block, because the compiler would widen short elements before it shifted them.
 */
#define SHIFT(T, name, result)                                                                 \
	static void T##_##name(void *dst, const void *first, const void *second, size_t count) \
	{                                                                                      \
		const T kept = (uint64_t)(*(const T *)second) < sizeof(T) * 8 ? ~0 : 0;        \
		const T b = (*(const T *)second | ~kept) & (sizeof(T) * 8 - 1);                \
		const size_t tail = count * sizeof(T) % BLOCK_BYTES,                           \
			     whole = count * sizeof(T) - tail;                                 \
		T a __attribute__((vector_size(BLOCK_BYTES))),                                 \
			last[BLOCK_BYTES / sizeof(T)] = { 0 };                                 \
                                                                                               \
		for (size_t at = 0; at < whole; at += BLOCK_BYTES) {                           \
			memcpy(&a, (const char *)first + at, BLOCK_BYTES);                     \
			a = result;                                                            \
			memcpy((char *)dst + at, &a, BLOCK_BYTES);                             \
		}                                                                              \
		memcpy(last, (const char *)first + whole, tail);                               \
		memcpy(&a, last, BLOCK_BYTES);                                                 \
		a = result;                                                                    \
		memcpy(last, &a, BLOCK_BYTES);                                                 \
		memcpy((char *)dst + whole, last, tail);                                       \
	}

/* A list calls U for each unary loop, B for each binary, S for shifts and C for comparisons. */
#define COMPARISONS(C, T) \
	C(T, LT, a < b)   \
	C(T, GT, a > b) C(T, EQ, a == b) C(T, LE, a <= b) C(T, GE, a >= b) C(T, NE, a != b)

/* clang-format off */
/* W is an unsigned type that is not promoted, so that results wrap around as on the card. */
#define INTEGER_LOOPS(U, B, S, C, T, W)                                                           \
	B(T, ADD, (W)a + (W)b) B(T, SUB, (W)a - (W)b) B(T, MUL, (W)a * (W)b)                   \
	B(T, MAX, a > b ? a : b) B(T, MIN, a < b ? a : b)                                      \
	B(T, MUL_ADD, (W)out[i] + (W)a * (W)b)                                                 \
	S(T, SHIFT_LEFT, a << b & kept)                                                        \
	S(T, SHIFT_RIGHT, a >> b & (T)((T)-1 > 0 ? kept : (T)-1))                              \
	U(T, ABS, a > 0 ? (W)a : -(W)a) U(T, RELU, a > 0 ? a : 0)                              \
	U(T, SIGN, a > 0 ? 1 : -(a != 0))                                                      \
	COMPARISONS(C, T)

#define BITWISE_LOOPS(U, B, T) B(T, AND, a & b) B(T, OR, a | b) U(T, NOT, ~a)

/* @f is the suffix of the type's functions, and @nearly_half is the value just below 0.5. */
#define REAL_LOOPS(U, B, C, T, f, nearly_half)                                                 \
	B(T, ADD, a + b) B(T, SUB, a - b) B(T, MUL, a * b) B(T, DIV, a / b)                    \
	B(T, MAX, a > b || isnan(a) ? a : b) B(T, MIN, a < b || isnan(a) ? a : b)              \
	B(T, FMOD, fmod##f(a, b)) B(T, MUL_ADD, out[i] + a * b)                                \
	U(T, ABS, fabs##f(a)) U(T, RELU, a <= 0 ? 0 : a)                                       \
	U(T, SIGN, a > 0 || a < 0 ? copysign##f(1, a) : a)                                     \
	U(T, EXP, exp##f(a)) U(T, LN, log##f(a)) U(T, SQRT, sqrt##f(a))                        \
	U(T, RSQRT, 1 / sqrt##f(a)) U(T, RECIPROCAL, 1 / a)                                    \
	U(T, SIN, sin##f(a)) U(T, COS, cos##f(a)) U(T, ATAN, atan##f(a))                       \
	U(T, RINT, rint##f(a)) U(T, FLOOR, floor##f(a)) U(T, CEIL, ceil##f(a))                 \
	U(T, ROUND, trunc##f(a + copysign##f(nearly_half, a))) U(T, TRUNC, trunc##f(a))        \
	U(T, ODD, trunc##f(a) == a ? a : 2 * trunc##f(a / 2) + copysign##f(1, a))              \
	COMPARISONS(C, T)

#define LOOPS_OF_EACH_TYPE(TYPE, U, B, S, C)                                                      \
	TYPE(INT8, INTEGER_LOOPS(U, B, S, C, int8_t, uint32_t))                                   \
	TYPE(INT16, INTEGER_LOOPS(U, B, S, C, int16_t, uint32_t))                                 \
	TYPE(INT32, INTEGER_LOOPS(U, B, S, C, int32_t, uint32_t))                                 \
	TYPE(INT64, INTEGER_LOOPS(U, B, S, C, int64_t, uint64_t))                                 \
	TYPE(UINT8, INTEGER_LOOPS(U, B, S, C, uint8_t, uint32_t) BITWISE_LOOPS(U, B, uint8_t))    \
	TYPE(UINT16, INTEGER_LOOPS(U, B, S, C, uint16_t, uint32_t) BITWISE_LOOPS(U, B, uint16_t)) \
	TYPE(UINT32, INTEGER_LOOPS(U, B, S, C, uint32_t, uint32_t) BITWISE_LOOPS(U, B, uint32_t)) \
	TYPE(UINT64, INTEGER_LOOPS(U, B, S, C, uint64_t, uint64_t) BITWISE_LOOPS(U, B, uint64_t)) \
	TYPE(FLOAT, REAL_LOOPS(U, B, C, float, f, 0x1.fffffep-2f))                             \
	TYPE(DOUBLE, REAL_LOOPS(U, B, C, double, , 0x1.fffffffffffffp-2))

#define EACH_INTEGER(X)                                                                        \
	X(INT8, int8_t, INT8_MIN) X(INT16, int16_t, INT16_MIN) X(INT32, int32_t, INT32_MIN)    \
	X(INT64, int64_t, INT64_MIN) X(UINT8, uint8_t, 0) X(UINT16, uint16_t, 0)               \
	X(UINT32, uint32_t, 0) X(UINT64, uint64_t, 0)
/* clang-format on */

#define DEFINITIONS(type, ...) __VA_ARGS__
LOOPS_OF_EACH_TYPE(DEFINITIONS, UNARY, BINARY, SHIFT, COMPARISON)

#define MOVES(T)                                                                       \
	static void T##_fill(void *dst, const void *value, size_t count)               \
	{                                                                              \
		T element;                                                             \
                                                                                       \
		memcpy(&element, value, sizeof(T));                                    \
		for (size_t i = 0; i < count; i++)                                     \
			((T *)dst)[i] = element;                                       \
	}                                                                              \
	static void T##_select(void *dst, const void *first, const void *second,       \
			       const uint8_t *restrict choices, size_t count)          \
	{                                                                              \
		for (size_t i = 0; i < count; i++) {                                   \
			const T a = ((const T *)first)[i], b = ((const T *)second)[i]; \
                                                                                       \
			((T *)dst)[i] = choices[i] ? a : b;                            \
		}                                                                      \
	}

MOVES(uint8_t)
MOVES(uint16_t)
MOVES(uint32_t)
MOVES(uint64_t)

static inline uint32_t bits_of(float value)
{
	return (union {
		       float value;
		       uint32_t bits;
	       }){ .value = value }
		.bits;
}

static inline float float_of(uint32_t bits)
{
	return (union {
		       float value;
		       uint32_t bits;
	       }){ .bits = bits }
		.value;
}

static inline uint32_t with_plain_nan(uint32_t bits)
{
	return (bits & ~FLOAT_SIGN) > FLOAT_INFINITY ? (bits & FLOAT_SIGN) | FLOAT_NAN : bits;
}

/* Returns the magnitude @bits without its last @shift bits, rounded. */
static inline uint32_t shift_rounded(uint32_t bits, uint32_t shift, bool negative,
				     enum rounding rounding)
{
	const uint32_t lost = (1U << shift) - 1;

	switch (rounding) {
	case ROUND_DOWN:
		return (bits + (negative ? lost : 0)) >> shift;
	case ROUND_UP:
		return (bits + (negative ? 0 : lost)) >> shift;
	case ROUND_TIES_AWAY:
		return (bits + lost / 2 + 1) >> shift;
	case ROUND_TO_ZERO:
		return bits >> shift;
	case ROUND_TO_ODD:
		return bits >> shift | ((bits & lost) != 0);
	default:
		return (bits + lost / 2 + (bits >> shift & 1)) >> shift;
	}
}

static inline uint16_t to_half(uint32_t bits, enum rounding rounding)
{
	const uint32_t size = bits & ~FLOAT_SIGN, exponent = size >> 23;
	const bool normal = exponent > HALF_BIAS >> 23;
	/* Beyond the largest shift here, only whether anything is lost still matters. */
	const uint32_t subnormal_shift = exponent > 100 ? 126 - exponent : 26;
	const uint32_t fraction = (size & 0x7fffff) | (exponent ? 0x800000 : 0);
	const uint32_t rounded = shift_rounded(normal ? size - HALF_BIAS : fraction,
					       normal ? HALF_SHIFT : subnormal_shift, bits >> 31,
					       rounding);
	const uint32_t limit = HALF_INFINITY - (rounding != ROUND_AS_ARITHMETIC);
	const uint32_t finite = rounded < limit ? rounded : limit;
	const uint32_t special = size > FLOAT_INFINITY ? HALF_NAN : HALF_INFINITY;

	return (bits >> 16 & 0x8000) | (size < FLOAT_INFINITY ? finite : special);
}

static inline uint16_t to_bfloat16(uint32_t bits, enum rounding rounding)
{
	return shift_rounded(with_plain_nan(bits), 16, bits >> 31, rounding);
}

static inline float from_half(uint32_t half)
{
	const uint32_t size = half & 0x7fff;
	const uint32_t special = size > HALF_INFINITY ? FLOAT_NAN : FLOAT_INFINITY;
	const uint32_t finite = size < 0x400 ? bits_of((float)(int32_t)size * 0x1p-24f) :
					       (size << HALF_SHIFT) + HALF_BIAS;

	return float_of((half & 0x8000) << 16 | (size < HALF_INFINITY ? finite : special));
}

#ifdef __F16C__
static inline __m256 plain_nans(__m256 values)
{
	const __m256 nans = _mm256_cmp_ps(values, values, _CMP_UNORD_Q);
	const __m256 payload = _mm256_castsi256_ps(_mm256_set1_epi32(0x3fffff));
	const __m256 quiet = _mm256_castsi256_ps(_mm256_set1_epi32(0x400000));

	return _mm256_or_ps(_mm256_andnot_ps(_mm256_and_ps(nans, payload), values),
			    _mm256_and_ps(nans, quiet));
}

/* Brings the finite values into the range of a half. */
static inline __m256 saturate(__m256 values)
{
	const __m256 sign = _mm256_set1_ps(-0.0f), size = _mm256_andnot_ps(sign, values);
	const __m256 finite = _mm256_cmp_ps(size, _mm256_set1_ps(INFINITY), _CMP_LT_OQ);
	const __m256 limited = _mm256_min_ps(size, _mm256_set1_ps(HALF_MAX));

	return _mm256_blendv_ps(values, _mm256_or_ps(limited, _mm256_and_ps(sign, values)), finite);
}

static inline __m128i to_halves(__m256 values, enum rounding rounding)
{
	switch (rounding) {
	case ROUND_AS_ARITHMETIC:
		return _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
	case ROUND_TO_EVEN:
		return _mm256_cvtps_ph(saturate(values), _MM_FROUND_TO_NEAREST_INT);
	case ROUND_DOWN:
		return _mm256_cvtps_ph(saturate(values), _MM_FROUND_TO_NEG_INF);
	case ROUND_UP:
		return _mm256_cvtps_ph(saturate(values), _MM_FROUND_TO_POS_INF);
	default:
		return _mm256_cvtps_ph(values, _MM_FROUND_TO_ZERO);
	}
}

/* The instruction gives the lowest integer for all that does not fit, which is then mended. */
static inline __m256i to_int32s(__m256 values)
{
	const __m256 too_high = _mm256_cmp_ps(values, _mm256_set1_ps(0x1p31f), _CMP_GE_OQ);
	const __m256 whole = _mm256_castsi256_ps(_mm256_cvttps_epi32(values));

	return _mm256_castps_si256(_mm256_and_ps(_mm256_xor_ps(whole, too_high),
						 _mm256_cmp_ps(values, values, _CMP_ORD_Q)));
}

/* These three convert whole groups of eight, and return how many elements that was. */
static size_t halves_in_hardware(uint16_t *dst, const float *src, size_t count,
				 enum rounding rounding)
{
	size_t i = 0;

	for (; rounding != ROUND_TIES_AWAY && rounding != ROUND_TO_ODD && i + 8 <= count; i += 8)
		_mm_storeu_si128((__m128i *)(dst + i),
				 to_halves(plain_nans(_mm256_loadu_ps(src + i)), rounding));
	return i;
}

static inline size_t integers_in_hardware(void *dst, const float *src, size_t count,
					  enum ferry_ascendc_type type)
{
	size_t i = 0;

	for (; type == FERRY_ASCENDC_INT32 && i + 8 <= count; i += 8)
		_mm256_storeu_si256((__m256i *)dst + i / 8, to_int32s(_mm256_loadu_ps(src + i)));
	for (; type == FERRY_ASCENDC_INT16 && i + 8 <= count; i += 8) {
		const __m256i wide = to_int32s(_mm256_loadu_ps(src + i));

		_mm_storeu_si128((__m128i *)dst + i / 8,
				 _mm_packs_epi32(_mm256_castsi256_si128(wide),
						 _mm256_extracti128_si256(wide, 1)));
	}
	return i;
}

static size_t floats_in_hardware(float *dst, const uint16_t *src, size_t count)
{
	size_t i = 0;

	for (; i + 8 <= count; i += 8)
		_mm256_storeu_ps(dst + i, plain_nans(_mm256_cvtph_ps(
						  _mm_loadu_si128((__m128i *)(src + i)))));
	return i;
}
#else
#define halves_in_hardware(...) 0
#define integers_in_hardware(...) 0
#define floats_in_hardware(...) 0
#endif

/* Converts as many elements as it can without a test for each, and returns their number. */
static inline size_t plain_integers(void *dst, const float *src, size_t count,
				    enum ferry_ascendc_type type)
{
	int32_t largest = 0;

	if (type != FERRY_ASCENDC_INT64)
		return integers_in_hardware(dst, src, count, type);
	for (size_t i = 0; i < count; i++) {
		const int32_t size = (int32_t)(bits_of(src[i]) & ~FLOAT_SIGN);

		largest = size > largest ? size : largest;
	}
	if ((uint32_t)largest >= bits_of(0x1p63f))
		return 0;
	for (size_t i = 0; i < count; i++)
		((int64_t *)dst)[i] = (int64_t)src[i];
	return count;
}

/* The largest value of a wide type is no float, but the float next to it is as good a limit. */
#define INTEGER_CONVERSIONS(NAME, T, lowest)                                                      \
	static void T##_to_float(float *dst, const void *src, size_t count)                       \
	{                                                                                         \
		for (size_t i = 0; i < count; i++)                                                \
			dst[i] = (float)((const T *)src)[i];                                      \
	}                                                                                         \
	static void T##_from_float(void *dst, const float *src, size_t count,                     \
				   enum rounding rounding SHIM_UNUSED)                            \
	{                                                                                         \
		for (size_t i = plain_integers(dst, src, count, FERRY_ASCENDC_##NAME); i < count; \
		     i++) {                                                                       \
			const float number = isnan(src[i]) ? 0 : src[i];                          \
			const float raised = number > (float)lowest ? number : (float)lowest;     \
                                                                                                  \
			if (sizeof(T) < sizeof(float))                                            \
				((T *)dst)[i] = (T)(raised < (float)NAME##_MAX ?                  \
							    raised :                              \
							    (float)NAME##_MAX);                   \
			else                                                                      \
				((T *)dst)[i] = raised < (float)NAME##_MAX ? (T)raised :          \
									     NAME##_MAX;          \
		}                                                                                 \
	}                                                                                         \
	static void T##_to_int64(int64_t *dst, const void *src, size_t count)                     \
	{                                                                                         \
		for (size_t i = 0; i < count; i++)                                                \
			dst[i] = (int64_t)((const T *)src)[i];                                    \
	}                                                                                         \
	static void T##_from_int64(void *dst, const int64_t *src, size_t count)                   \
	{                                                                                         \
		const int64_t least = lowest, most = NAME##_MAX & INT64_MAX;                      \
                                                                                                  \
		for (size_t i = 0; i < count; i++) {                                              \
			const int64_t raised = src[i] > least ? src[i] : least;                   \
                                                                                                  \
			((T *)dst)[i] = (T)(raised < most ? raised : most);                       \
		}                                                                                 \
	}

EACH_INTEGER(INTEGER_CONVERSIONS)

/* Each way to round gets a loop of its own, in which it is a constant. */
#define NARROW_IF(way, convert)                   \
	for (; rounding == way && i < count; i++) \
	((uint16_t *)dst)[i] = convert(bits_of(src[i]), way)
#define NARROW(convert)                          \
	NARROW_IF(ROUND_AS_ARITHMETIC, convert); \
	NARROW_IF(ROUND_TO_EVEN, convert);       \
	NARROW_IF(ROUND_DOWN, convert);          \
	NARROW_IF(ROUND_UP, convert);            \
	NARROW_IF(ROUND_TIES_AWAY, convert);     \
	NARROW_IF(ROUND_TO_ZERO, convert);       \
	NARROW_IF(ROUND_TO_ODD, convert)

static void half_from_float(void *dst, const float *src, size_t count, enum rounding rounding)
{
	size_t i = halves_in_hardware(dst, src, count, rounding);

	NARROW(to_half);
}

static void bfloat16_from_float(void *dst, const float *src, size_t count, enum rounding rounding)
{
	size_t i = 0;

	NARROW(to_bfloat16);
}

static void float_from_float(void *dst, const float *src, size_t count,
			     enum rounding rounding SHIM_UNUSED)
{
	for (size_t i = 0; i < count; i++)
		((uint32_t *)dst)[i] = with_plain_nan(bits_of(src[i]));
}

static void half_to_float(float *dst, const void *src, size_t count)
{
	for (size_t i = floats_in_hardware(dst, src, count); i < count; i++)
		dst[i] = from_half(((const uint16_t *)src)[i]);
}

static void bfloat16_to_float(float *dst, const void *src, size_t count)
{
	int16_t largest = 0;

	for (size_t i = 0; i < count; i++) {
		const int16_t size = ((const int16_t *)src)[i] & INT16_MAX;

		largest = size > largest ? size : largest;
	}
	for (size_t i = 0; i < count; i++)
		dst[i] = float_of((uint32_t)((const uint16_t *)src)[i] << 16);
	/* Looking for a NaN first costs less than mending every element. */
	if ((uint32_t)largest > FLOAT_INFINITY >> 16)
		float_from_float(dst, dst, count, ROUND_TO_EVEN);
}

#define ROW(type, ...) .calculate[FERRY_ASCENDC_##type] = { __VA_ARGS__ },
#define ENTRY(T, name, result) [FERRY_ASCENDC_##name] = { T##_##name, T##_##name },
#define ENTRIES(T, name, result) [FERRY_ASCENDC_##name] = { T##_##name, T##_##name##_scalar },
#define FLOAT_ENTRIES(NAME, T)                          \
	.to_float[FERRY_ASCENDC_##NAME] = T##_to_float, \
	.from_float[FERRY_ASCENDC_##NAME] = T##_from_float,
#define INTEGER_ENTRIES(NAME, T, lowest)                                      \
	FLOAT_ENTRIES(NAME, T).to_int64[FERRY_ASCENDC_##NAME] = T##_to_int64, \
			    .from_int64[FERRY_ASCENDC_##NAME] = T##_from_int64,

/* clang-format off */
#define ALL_LOOPS {                                                                   \
	LOOPS_OF_EACH_TYPE(ROW, ENTRY, ENTRIES, ENTRY, ENTRIES)                              \
	EACH_INTEGER(INTEGER_ENTRIES)                                                 \
	FLOAT_ENTRIES(HALF, half)                                                     \
	FLOAT_ENTRIES(BFLOAT16, bfloat16)                                             \
	.from_float[FERRY_ASCENDC_FLOAT] = float_from_float,                          \
	.fill = { uint8_t_fill, uint16_t_fill, uint32_t_fill, uint64_t_fill },        \
	.select = { uint8_t_select, uint16_t_select, uint32_t_select, uint64_t_select }, \
}
/* clang-format on */
