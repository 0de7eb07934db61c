// SPDX-License-Identifier: MIT
/*
 * Gives the sizes of data types, and converts to and from IEEE binary16. The conversion is written
 * out because clang 14 and GCC 11 lack _Float16.
 */
#include <acl/acl.h>

#include "core/base/util.h"

#define HALF_SIGN 0x8000U
#define HALF_INFINITY 0x7c00U
#define HALF_QUIET 0x0200U
#define HALF_SMALLEST_NORMAL 0x0400U
#define FLOAT_INFINITY 0x7f800000U
#define EXTRA_MANTISSA_BITS 13
#define EXTRA_BIAS ((127U - 15U) << 23)

union float_bits {
	float value;
	uint32_t bits;
};

size_t aclDataTypeSize(aclDataType dataType)
{
	switch (dataType) {
	case ACL_DT_UNDEFINED:
	case ACL_STRING:
		return 0;
	case ACL_INT8:
	case ACL_UINT8:
	case ACL_BOOL:
	case ACL_INT4:
	case ACL_UINT1:
	case ACL_HIFLOAT8:
	case ACL_FLOAT8_E5M2:
	case ACL_FLOAT8_E4M3FN:
	case ACL_FLOAT8_E8M0:
		return 1;
	case ACL_FLOAT16:
	case ACL_INT16:
	case ACL_UINT16:
	case ACL_BF16:
		return 2;
	case ACL_FLOAT:
	case ACL_INT32:
	case ACL_UINT32:
	case ACL_COMPLEX32:
		return 4;
	case ACL_COMPLEX128:
		return 16;
	default:
		return 8;
	}
}

float aclFloat16ToFloat(aclFloat16 value)
{
	uint32_t magnitude = value & ~HALF_SIGN;
	union float_bits result = { .bits = magnitude << EXTRA_MANTISSA_BITS };

	if (magnitude >= HALF_INFINITY)
		result.bits |= FLOAT_INFINITY;
	else if (magnitude >= HALF_SMALLEST_NORMAL)
		result.bits += EXTRA_BIAS;
	else
		result.value = (float)magnitude * 0x1p-24F;
	result.bits |= (value & HALF_SIGN) << 16;
	return result.value;
}

/* Rounds to the nearest value, and a tie to the even one. */
aclFloat16 aclFloatToFloat16(float value)
{
	union float_bits number = { .value = __builtin_fabsf(value) };
	uint32_t sign = __builtin_signbit(value) ? HALF_SIGN : 0;
	uint32_t odd = number.bits >> EXTRA_MANTISSA_BITS & 1;

	if (number.bits > FLOAT_INFINITY)
		return sign | HALF_INFINITY | HALF_QUIET;
	if (number.value >= 0x1p16F)
		return sign | HALF_INFINITY;
	if (number.value >= 0x1p-14F)
		return sign | (number.bits - EXTRA_BIAS + 0xfff + odd) >> EXTRA_MANTISSA_BITS;

	/* Adding 0.5 does the rounding, as the last bit of the sum is worth one subnormal step. */
	number.value += 0.5F;
	return sign | (number.bits & (2 * HALF_SMALLEST_NORMAL - 1));
}
