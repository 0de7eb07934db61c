/* SPDX-License-Identifier: MIT */
/* The types of elements, and their numbers in the library. */
#ifndef FERRY_ASCENDC_TYPES_H
#define FERRY_ASCENDC_TYPES_H

#include "float16.h"
#include "vector_abi.h"

namespace ferry_ascendc
{

/* A tensor holds two in each byte, with the even element in the low half. */
struct int4 {
	int8_t value;

	int4() = default;

	constexpr int4(int number) : value(int8_t(((number & 0xf) ^ 8) - 8))
	{
	}

	constexpr operator int() const
	{
		return value;
	}
};

template <typename T>
inline constexpr bool is_int4 = std::is_same_v<std::remove_cv_t<T>, int4>;

/* Returns the whole bytes that @count elements take. */
template <typename T>
constexpr uint64_t bytes_of(uint64_t count)
{
	return is_int4<T> ? count / 2 : count * sizeof(T);
}

/* Returns the elements that fit into @bytes. */
template <typename T>
constexpr uint64_t count_in(uint64_t bytes)
{
	return is_int4<T> ? bytes * 2 : bytes / sizeof(T);
}

/*
 * A type that the card does not know counts as the unsigned integer of its size, if there is one.
 */
template <typename T>
constexpr uint8_t type_of()
{
	if (std::is_same_v<T, half>)
		return FERRY_ASCENDC_HALF;
	if (std::is_same_v<T, bfloat16_t>)
		return FERRY_ASCENDC_BFLOAT16;
	if (std::is_same_v<T, float>)
		return FERRY_ASCENDC_FLOAT;
	if (std::is_same_v<T, double>)
		return FERRY_ASCENDC_DOUBLE;
	if (is_int4<T>)
		return FERRY_ASCENDC_INT4;
	if (sizeof(T) > 8 || __builtin_popcount(sizeof(T)) != 1)
		return FERRY_ASCENDC_NO_TYPE;
	return FERRY_ASCENDC_INT8 + 2 * __builtin_ctz(sizeof(T)) + !std::is_signed_v<T>;
}

template <typename... T>
inline constexpr uint32_t types = ((1U << type_of<T>()) | ...);

/* These are the sets of types that the calls of the A2 and A3 take. */
inline constexpr uint32_t reals = types<half, float>;
inline constexpr uint32_t signed_numbers = reals | types<int16_t, int32_t>;
inline constexpr uint32_t short_integers = types<int16_t, uint16_t>;
inline constexpr uint32_t integers = short_integers | types<int32_t, uint32_t>;
inline constexpr uint32_t words = reals | integers | types<bfloat16_t>;
inline constexpr uint32_t any_type = UINT32_MAX;

/* Keeps a parameter from taking part in the deduction of T. */
template <typename T>
using same = typename std::enable_if<true, T>::type;

}

using float32_t = float;
using int4b_t = ferry_ascendc::int4;

namespace AscendC
{

using ::int4b_t;

}

#endif /* FERRY_ASCENDC_TYPES_H */
