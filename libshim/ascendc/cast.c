// SPDX-License-Identifier: MIT
/* Cast. It goes through float or int64_t wherever that rounds only once. */
#include <fenv.h>
#include <string.h>
#include <sys/param.h>

#include "ascendc/vector.h"

#define INT4_MIN (-8)
#define INT4_MAX 7

/* Here int4b_t has become int8_t. */
struct conversion {
	enum ferry_ascendc_type from, to;
	uint8_t mode;
	void (*exactly)(void *to, const void *from, uint8_t mode);
	const float *scale; /* This is mostly NULL. */
};

static bool is_integer(enum ferry_ascendc_type type)
{
	return type <= FERRY_ASCENDC_UINT64;
}

static enum rounding rounding_of(const struct conversion *cast)
{
	return cast->mode && cast->mode <= ROUND_TO_ODD ? cast->mode : ROUND_TO_EVEN;
}

/* An integer that is too wide for a float saturates any type of 16 bits but bfloat16_t. */
static bool can_pass_as_float(const struct conversion *cast)
{
	if (!is_integer(cast->from))
		return cast->from != FERRY_ASCENDC_DOUBLE;
	if (is_integer(cast->to))
		return type_bits[cast->to] <= 16;
	return type_bits[cast->from] <= 16 || cast->to == FERRY_ASCENDC_HALF ||
	       (cast->to == FERRY_ASCENDC_FLOAT && rounding_of(cast) != ROUND_TIES_AWAY &&
		rounding_of(cast) != ROUND_TO_ODD);
}

/* Only a wide integer can need rounding here, and the CPU does that in the given mode. */
static void widen(const struct conversion *cast, float *dst, const void *src, size_t count)
{
	static const int modes[ROUND_TO_ODD + 1] = {
		[ROUND_DOWN] = FE_DOWNWARD, [ROUND_UP] = FE_UPWARD, [ROUND_TO_ZERO] = FE_TOWARDZERO
	};
	const int mode = is_integer(cast->from) ? modes[rounding_of(cast)] : 0;

	if (cast->scale) {
		for (size_t i = 0; i < count; i++)
			dst[i] = (float)(((const int32_t *)src)[i] * (double)*cast->scale);
		return;
	}
	if (mode)
		fesetround(mode);
	loops->to_float[cast->from](dst, src, count);
	if (mode)
		fesetround(FE_TONEAREST);
}

/* From a floating-point type to itself, the call rounds to a whole number too. */
static bool rounds_to_whole(const struct conversion *cast)
{
	if (is_integer(cast->from))
		return false;
	return is_integer(cast->to) ? cast->mode != ROUND_TO_ZERO :
				      cast->to == cast->from && cast->mode;
}

/* A card reads a whole repeat before it writes, so a call may widen one in place. */
static bool overlaps(const struct conversion *cast, const char *dst, const char *src, size_t count)
{
	return src < dst + count * type_bytes(cast->to) &&
	       dst < src + count * type_bytes(cast->from);
}

static void pass_as_float(const struct conversion *cast, void *dst, const void *src, size_t count)
{
	const enum rounding rounding = rounding_of(cast);
	float wide[CHUNK];

	if (cast->to == FERRY_ASCENDC_FLOAT && cast->from != cast->to &&
	    !overlaps(cast, dst, src, count)) {
		widen(cast, dst, src, count);
		return;
	}
	if (cast->from != FERRY_ASCENDC_FLOAT) {
		widen(cast, wide, src, count);
		src = wide;
	} else if (type_bytes(cast->to) > sizeof(float) && overlaps(cast, dst, src, count)) {
		src = memcpy(wide, src, count * sizeof(float));
	}
	if (rounds_to_whole(cast)) {
		loops->calculate[FERRY_ASCENDC_FLOAT][FERRY_ASCENDC_RINT + rounding - ROUND_TO_EVEN]
				[false](wide, src, NULL, count);
		src = wide;
	}
	loops->from_float[cast->to](dst, src, count, rounding);
}

/* The function is the program's, and may be instrumented, so it gets no local memory. */
static void convert_exactly(const struct conversion *cast, uint8_t *dst, const uint8_t *src,
			    size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t from, to;

		memcpy(&from, src + i * type_bytes(cast->from), type_bytes(cast->from));
		cast->exactly(&to, &from, cast->mode);
		memcpy(dst + i * type_bytes(cast->to), &to, type_bytes(cast->to));
	}
}

static void convert(const struct conversion *cast, void *dst, const void *src, size_t count)
{
	int64_t wide[CHUNK];

	if (can_pass_as_float(cast)) {
		pass_as_float(cast, dst, src, count);
	} else if (cast->to == FERRY_ASCENDC_INT64 && cast->from < FERRY_ASCENDC_UINT64 &&
		   !overlaps(cast, dst, src, count)) {
		loops->to_int64[cast->from](dst, src, count);
	} else if (is_integer(cast->to) && cast->from < FERRY_ASCENDC_UINT64) {
		loops->to_int64[cast->from](wide, src, count);
		loops->from_int64[cast->to](dst, wide, count);
	} else {
		convert_exactly(cast, dst, src, count);
	}
}

static int8_t low_nibble(uint8_t byte)
{
	return ((byte & 0xf) ^ 8) - 8;
}

static void unpack_nibbles(int8_t *values, const uint8_t *bytes, size_t first, size_t count)
{
	for (size_t i = 0, at = first; i < count; i++, at++)
		values[i] = low_nibble(bytes[at / 2] >> at % 2 * 4);
}

static uint8_t to_nibble(int8_t value)
{
	return MIN(MAX(value, INT4_MIN), INT4_MAX) & 0xf;
}

static void pack_nibbles(uint8_t *bytes, size_t first, const int8_t *values, size_t count)
{
	size_t i = first % 2;

	bytes += first / 2;
	if (i) {
		*bytes = (*bytes & 0xf) | to_nibble(values[0]) << 4;
		bytes++;
	}
	for (; i + 1 < count; i += 2)
		*bytes++ = to_nibble(values[i]) | to_nibble(values[i + 1]) << 4;
	if (i < count)
		*bytes = (*bytes & 0xf0) | to_nibble(values[i]);
}

static void cast_run(const struct job *job, const struct span *span, const void *how)
{
	const struct conversion *cast = how;
	int8_t unpacked[CHUNK], to_pack[CHUNK];

	for (size_t done = 0, count; done < span->count; done += count) {
		const void *src = unpacked;

		count = MIN(span->count - done, CHUNK);
		if (job->sources[0].type == FERRY_ASCENDC_INT4)
			unpack_nibbles(unpacked, span->sources[0], span->phases[0] + done, count);
		else
			src = span->sources[0] + done * type_bytes(cast->from);
		if (job->dst.type != FERRY_ASCENDC_INT4) {
			convert(cast, span->dst + done * type_bytes(cast->to), src, count);
			continue;
		}
		convert(cast, to_pack, src, count);
		pack_nibbles(span->dst, span->dst_phase + done, to_pack, count);
	}
}

static enum ferry_ascendc_type unpacked_type(enum ferry_ascendc_type type)
{
	return type == FERRY_ASCENDC_INT4 ? FERRY_ASCENDC_INT8 : type;
}

SHIM_HOT void ferry_ascendc_cast(const struct ferry_ascendc_vector *vector, uint8_t mode,
				 void (*exactly)(void *to, const void *from, uint8_t mode))
{
	struct conversion cast = { unpacked_type(vector->first.type),
				   unpacked_type(vector->dst.type), mode, exactly, NULL };
	struct job job;

	job_begin(&job, vector, NULL, true);
	if (job.core->registers.scales && cast.from == FERRY_ASCENDC_INT32 &&
	    cast.to == FERRY_ASCENDC_HALF)
		cast.scale = &job.core->registers.scale;
	job_run(&job, cast_run, &cast, false);
	if (kernels_are_checked())
		overlap_check(&job, false);
}

double element_load(enum ferry_ascendc_type type, const void *address)
{
	int64_t whole;
	float real;

	if (type == FERRY_ASCENDC_FLOAT)
		return *(const float *)address;
	if (type == FERRY_ASCENDC_DOUBLE)
		return *(const double *)address;
	if (!is_integer(type)) {
		loops->to_float[type](&real, address, 1);
		return real;
	}
	loops->to_int64[type](&whole, address, 1);
	return (double)whole;
}

/* An integer wraps around. */
void element_store(enum ferry_ascendc_type type, void *address, double value)
{
	if (type == FERRY_ASCENDC_DOUBLE) {
		*(double *)address = value;
	} else if (is_integer(type)) {
		const int64_t whole = value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : 0;

		memcpy(address, &whole, type_bytes(type));
	} else {
		loops->from_float[type](address, &(float){ (float)value }, 1, ROUND_AS_ARITHMETIC);
	}
}
