/* SPDX-License-Identifier: MIT */
/* The calls that work on local tensors element by element, such as Add, Exp and Duplicate. */
#ifndef FERRY_ASCENDC_VECTOR_H
#define FERRY_ASCENDC_VECTOR_H

#include <cmath>

#include "float16.h"
#include "tensor.h"

namespace ferry_ascendc
{

/* Checks every operand, and then sets dst[i] to function(sources[i]...) for @count elements. */
template <typename T, typename Function, typename... Sources>
void elementwise(const char *call, int32_t count, Function function,
		 const AscendC::LocalTensor<T> dst, const AscendC::LocalTensor<Sources>... sources)
{
	dst.check(call, "the destination", count);
	(sources.check(call, "a source", count), ...);
	for (int32_t i = 0; i < count; i++)
		dst.store(size_t(i), static_cast<T>(function(sources.load(size_t(i))...)));
}

/* Integers wrap around, as on the card, so they are combined without a sign. */
template <typename T>
constexpr auto wrapping(T value)
{
	if constexpr (std::is_integral_v<T>)
		return static_cast<uint64_t>(value);
	else
		return value;
}

/* Returns its argument, and refuses integer tensors at compile time. */
template <typename T>
constexpr T real(T value)
{
	static_assert(std::is_floating_point_v<T>, "this call takes floating-point tensors only");
	return value;
}

/* This and smaller() return a NaN if either operand is one. */
template <typename T>
T larger(T a, T b)
{
	return a > b || std::isnan(a) ? a : b;
}

template <typename T>
T smaller(T a, T b)
{
	return a < b || std::isnan(a) ? a : b;
}

template <typename T>
auto absolute(T value)
{
	if constexpr (std::is_integral_v<T>)
		return value > 0 ? wrapping(value) : -wrapping(value);
	else
		return std::fabs(value);
}

}

/*
 * Each macro defines a call whose elements are @result, an expression in the operands a and b.
 * Operands that are 16-bit floats are widened to float first.
 */
#define FERRY_UNARY(name, result)                                                      \
	template <typename T>                                                          \
	void name(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t count) \
	{                                                                              \
		using namespace ferry_ascendc;                                         \
		elementwise(                                                           \
			#name, count, [](widened<T> a) { return result; }, dst, src);  \
	}

#define FERRY_BINARY(name, result)                                                            \
	template <typename T>                                                                 \
	void name(const LocalTensor<T> &dst, const LocalTensor<T> &src0,                      \
		  const LocalTensor<T> &src1, int32_t count)                                  \
	{                                                                                     \
		using namespace ferry_ascendc;                                                \
		elementwise(                                                                  \
			#name, count, [](widened<T> a, widened<T> b) { return result; }, dst, \
			src0, src1);                                                          \
	}

#define FERRY_WITH_SCALAR(name, result)                                                \
	template <typename T>                                                          \
	void name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                \
		  typename LocalTensor<T>::PrimType scalar, int32_t count)             \
	{                                                                              \
		using namespace ferry_ascendc;                                         \
		const widened<T> b = scalar;                                           \
		elementwise(                                                           \
			#name, count, [b](widened<T> a) { return result; }, dst, src); \
	}

namespace AscendC
{

FERRY_BINARY(Add, (wrapping(a) + wrapping(b)))
FERRY_BINARY(Sub, (wrapping(a) - wrapping(b)))
FERRY_BINARY(Mul, (wrapping(a) * wrapping(b)))
FERRY_BINARY(Div, (real(a) / b))
FERRY_BINARY(Max, larger(a, b))
FERRY_BINARY(Min, smaller(a, b))

FERRY_WITH_SCALAR(Adds, (wrapping(a) + wrapping(b)))
FERRY_WITH_SCALAR(Muls, (wrapping(a) * wrapping(b)))
FERRY_WITH_SCALAR(Maxs, larger(a, b))
FERRY_WITH_SCALAR(Mins, smaller(a, b))

FERRY_UNARY(Abs, absolute(a))
FERRY_UNARY(Relu, larger(a, widened<T>(0)))
FERRY_UNARY(Exp, std::exp(real(a)))
FERRY_UNARY(Ln, std::log(real(a)))
FERRY_UNARY(Sqrt, std::sqrt(real(a)))
FERRY_UNARY(Rsqrt, (1 / std::sqrt(real(a))))
FERRY_UNARY(Reciprocal, (1 / real(a)))

template <typename T>
void Duplicate(const LocalTensor<T> &dst, typename LocalTensor<T>::PrimType scalar, int32_t count)
{
	const auto constant = [scalar] { return scalar; };

	ferry_ascendc::elementwise("Duplicate", count, constant, dst);
}

}

#undef FERRY_UNARY
#undef FERRY_BINARY
#undef FERRY_WITH_SCALAR

#endif /* FERRY_ASCENDC_VECTOR_H */
