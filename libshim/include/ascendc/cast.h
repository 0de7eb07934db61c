/* SPDX-License-Identifier: MIT */
/* Cast, which converts a local tensor to another element type. */
#ifndef FERRY_ASCENDC_CAST_H
#define FERRY_ASCENDC_CAST_H

#include <limits>

#include "vector.h"

namespace ferry_ascendc
{

/* Rounds @value to a T. A value out of range gives the nearest limit, and a NaN gives zero. */
template <typename T>
constexpr T to_integer(const number &value, RoundMode mode)
{
	const T limit = value.negative ? std::numeric_limits<T>::min() :
					 std::numeric_limits<T>::max();

	if (value.kind == number::infinite)
		return limit;
	if (!value.mantissa)
		return 0;
	if (magnitude(value) >= 64)
		return limit;

	const uint64_t whole = round_to(value, 0, mode);

	if (whole > to_number(limit).mantissa)
		return limit;
	return static_cast<T>(value.negative ? -whole : whole);
}

template <typename To, typename From>
constexpr To convert(From from, RoundMode mode)
{
	number value = to_number(from);

	/* From a floating-point type to itself, the call rounds to a whole number. */
	if (std::is_same_v<To, From> && mode != RoundMode::CAST_NONE && value.exponent < 0)
		value = { value.kind, value.negative, round_to(value, 0, mode), 0 };

	if constexpr (std::is_integral_v<To>)
		return to_integer<To>(value, mode);
	else if constexpr (std::is_same_v<To, float>)
		return to_float(value, mode);
	else
		return To(value, mode);
}

}

namespace AscendC
{

template <typename To, typename From>
void Cast(const LocalTensor<To> &dst, const LocalTensor<From> &src, RoundMode mode, uint32_t count)
{
	const auto convert = [mode](From value) { return ferry_ascendc::convert<To>(value, mode); };

	ferry_ascendc::elementwise("Cast", int32_t(count), convert, dst, src);
}

}

#endif /* FERRY_ASCENDC_CAST_H */
