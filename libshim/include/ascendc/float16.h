/* SPDX-License-Identifier: MIT */
/*
 * The types half and bfloat16_t, and the rounding that they share with Cast. Host code may use
 * them too. A conversion decodes its value exactly and then encodes it, so it rounds once.
 */
#ifndef FERRY_ASCENDC_FLOAT16_H
#define FERRY_ASCENDC_FLOAT16_H

#include <cstdint>
#include <type_traits>

namespace AscendC
{

enum class RoundMode : uint8_t {
	CAST_NONE,
	CAST_RINT,
	CAST_FLOOR,
	CAST_CEIL,
	CAST_ROUND,
	CAST_TRUNC,
	CAST_ODD,
};

}

namespace ferry_ascendc
{

using AscendC::RoundMode;

/* Represents any integer or floating-point value exactly, as mantissa x 2^exponent. */
struct number {
	enum {
		finite,
		infinite,
		nan
	} kind;
	bool negative;
	uint64_t mantissa;
	int exponent;
};

/* Returns the magnitude of @value in units of 2^@exponent, rounded. That must fit 64 bits. */
constexpr uint64_t round_to(const number &value, int exponent, RoundMode mode)
{
	const int shift = exponent - value.exponent;

	if (shift <= 0)
		return value.mantissa << -shift;

	const uint64_t kept = shift < 64 ? value.mantissa >> shift : 0;
	/* The dropped bits are scaled so that 2^64 is one unit. Anything smaller counts as 1. */
	const uint64_t lost = shift <= 64 ? value.mantissa << (64 - shift) : value.mantissa != 0;
	const uint64_t tie = uint64_t(1) << 63;

	switch (mode) {
	case RoundMode::CAST_FLOOR:
		return kept + (lost && value.negative);
	case RoundMode::CAST_CEIL:
		return kept + (lost && !value.negative);
	case RoundMode::CAST_ROUND:
		return kept + (lost >= tie);
	case RoundMode::CAST_TRUNC:
		return kept;
	case RoundMode::CAST_ODD:
		return kept | (lost != 0);
	default:
		return kept + (lost > tie || (lost == tie && (kept & 1)));
	}
}

/* Returns the power of two of the leading bit of @value, which must not be zero. */
constexpr int magnitude(const number &value)
{
	return 63 - __builtin_clzll(value.mantissa) + value.exponent;
}

/* Converts between a number and the bits of an IEEE 754 format with these field widths. */
template <int ExponentBits, int FractionBits>
struct ieee_format {
	static constexpr uint64_t one = uint64_t(1) << FractionBits;
	static constexpr uint64_t sign = one << ExponentBits;
	static constexpr uint64_t infinity = sign - one;
	static constexpr int least_exponent = 2 - (1 << (ExponentBits - 1)) - FractionBits;

	static constexpr number decode(uint64_t bits)
	{
		const bool negative = bits & sign;
		const uint64_t fraction = bits & (one - 1);
		const int field = int((bits & infinity) >> FractionBits);

		if ((bits & infinity) == infinity)
			return { fraction ? number::nan : number::infinite, negative, 0, 0 };
		if (!field)
			return { number::finite, negative, fraction, least_exponent };
		return { number::finite, negative, one | fraction, least_exponent + field - 1 };
	}

	static constexpr uint64_t encode(const number &value, RoundMode mode)
	{
		const uint64_t sign_bit = value.negative ? sign : 0;

		if (value.kind != number::finite)
			return sign_bit | infinity | (value.kind == number::nan ? one >> 1 : 0);
		if (!value.mantissa)
			return sign_bit;

		const int normal = magnitude(value) - FractionBits;
		const int exponent = normal > least_exponent ? normal : least_exponent;
		/* The leading bit, and a carry out of the rounding, add to the exponent field. */
		const uint64_t bits = (uint64_t(exponent - least_exponent) << FractionBits) +
				      round_to(value, exponent, mode);

		if (bits < infinity)
			return sign_bit | bits;

		/* An overflow gives the largest finite value if the mode rounds towards zero. */
		const RoundMode inward = value.negative ? RoundMode::CAST_CEIL :
							  RoundMode::CAST_FLOOR;
		const bool stays_finite = mode == inward || mode == RoundMode::CAST_TRUNC ||
					  mode == RoundMode::CAST_ODD;

		return sign_bit | (infinity - stays_finite);
	}
};

using float_format = ieee_format<8, 23>;

template <typename T>
constexpr number to_number(T value)
{
	if constexpr (std::is_same_v<T, float>)
		return float_format::decode(__builtin_bit_cast(uint32_t, value));
	else if constexpr (std::is_floating_point_v<T>)
		return ieee_format<11, 52>::decode(__builtin_bit_cast(uint64_t, double(value)));
	else if constexpr (std::is_class_v<T>)
		return T::format::decode(value.bits);
	else if constexpr (std::is_signed_v<T>)
		return { number::finite, value < 0, value < 0 ? -uint64_t(value) : uint64_t(value),
			 0 };
	else
		return { number::finite, false, uint64_t(value), 0 };
}

constexpr float to_float(const number &value, RoundMode mode)
{
	return __builtin_bit_cast(float, uint32_t(float_format::encode(value, mode)));
}

/* A 16-bit float, which is half with 5 exponent bits and bfloat16_t with 8. */
template <int ExponentBits>
struct float16 {
	using format = ieee_format<ExponentBits, 15 - ExponentBits>;

	uint16_t bits;

	float16() = default;

	constexpr float16(const number &value, RoundMode mode)
		: bits(uint16_t(format::encode(value, mode)))
	{
	}

	template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
	constexpr float16(T value) : float16(to_number(value), RoundMode::CAST_RINT)
	{
	}

	template <int OtherBits>
	constexpr explicit float16(float16<OtherBits> value) : float16(float(value))
	{
	}

	constexpr operator float() const
	{
		return to_float(format::decode(bits), RoundMode::CAST_NONE);
	}
};

/* Two values of one 16-bit type give that type. Mixed with anything else they act as float. */
#define FERRY_FLOAT16_OPERATOR(op, assign)                                    \
	template <int Bits>                                                   \
	constexpr float16<Bits> operator op(float16<Bits> a, float16<Bits> b) \
	{                                                                     \
		return float(a) op float(b);                                  \
	}                                                                     \
	template <int Bits, typename T>                                       \
	constexpr float16<Bits> &operator assign(float16<Bits> &a, T b)       \
	{                                                                     \
		return a = float(a) op float(b);                              \
	}

FERRY_FLOAT16_OPERATOR(+, +=)
FERRY_FLOAT16_OPERATOR(-, -=)
FERRY_FLOAT16_OPERATOR(*, *=)
FERRY_FLOAT16_OPERATOR(/, /=)

#undef FERRY_FLOAT16_OPERATOR

template <int Bits>
constexpr float16<Bits> operator-(float16<Bits> value)
{
	return -float(value);
}

template <typename T>
inline constexpr bool is_float16 = false;

template <int Bits>
inline constexpr bool is_float16<float16<Bits>> = true;

/* Arithmetic on T is done in this type. */
template <typename T>
using widened = std::conditional_t<is_float16<T>, float, T>;

}

using half = ferry_ascendc::float16<5>;
using bfloat16_t = ferry_ascendc::float16<8>;

#endif /* FERRY_ASCENDC_FLOAT16_H */
