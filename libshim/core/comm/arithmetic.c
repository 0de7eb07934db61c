// SPDX-License-Identifier: MIT
/* Reduces the types that C has. All others, and all doubtful cases, are left to the driver. */
#include <fpu_control.h>
#include <math.h>

#include "core/comm/arithmetic.h"

/* Tells whether floats round to nearest, keep their subnormals and never trap. */
static bool floats_are_standard(void)
{
#ifdef __x86_64__
	const unsigned int exception_flags = 0x3f, all_masked = 0x1f80;

	return (__builtin_ia32_stmxcsr() & ~exception_flags) == all_masked;
#else
	fpu_control_t control;

	_FPU_GETCW(control);
	return control == _FPU_DEFAULT;
#endif
}

/* Which of two NaNs survives a sum depends on the order that a compiler gives its operands. */
#define HAS_NAN(type)                                                     \
	({                                                                \
		bool found = false;                                       \
                                                                          \
		for (size_t i = 0; i < bytes / sizeof(type); i++)         \
			found |= isnan(((const type *)elements)[i]) != 0; \
		found;                                                    \
	})

bool shim_can_reduce(const void *elements, size_t bytes, enum ferry_element element)
{
	if (element == FERRY_ELEMENT_F32)
		return floats_are_standard() && !HAS_NAN(float);
	if (element == FERRY_ELEMENT_F64)
		return floats_are_standard() && !HAS_NAN(double);
	return element != FERRY_ELEMENT_F16 && element != FERRY_ELEMENT_BF16;
}

#define COMBINE(type, result)                                          \
	for (size_t i = 0; i < bytes / sizeof(type); i++) {            \
		type a = ((type *)dst)[i], b = ((const type *)src)[i]; \
                                                                       \
		((type *)dst)[i] = (type)(result);                     \
	}

/* Sums and products are made in @wide, in which integers wrap. @below orders a and b. */
#define REDUCE(type, wide, below)                        \
	do {                                             \
		if (mode == FERRY_REDUCE_SUM)            \
			COMBINE(type, (wide)a + (wide)b) \
		else if (mode == FERRY_REDUCE_PROD)      \
			COMBINE(type, (wide)a *(wide)b)  \
		else if (mode == FERRY_REDUCE_MAX)       \
			COMBINE(type, (below) ? b : a)   \
		else                                     \
			COMBINE(type, (below) ? a : b)   \
	} while (0)

#define REDUCE_INTEGERS(type) REDUCE(type, uint64_t, a < b)
/* As in the driver, -0 is below +0. */
#define REDUCE_FLOATS(type) REDUCE(type, type, a < b || (a == b && signbit(a)))

void shim_reduce(void *dst, const void *src, size_t bytes, enum ferry_element element,
		 enum ferry_reduce_mode mode)
{
	switch (element) {
	case FERRY_ELEMENT_S8:
		REDUCE_INTEGERS(int8_t);
		break;
	case FERRY_ELEMENT_U8:
		REDUCE_INTEGERS(uint8_t);
		break;
	case FERRY_ELEMENT_S16:
		REDUCE_INTEGERS(int16_t);
		break;
	case FERRY_ELEMENT_U16:
		REDUCE_INTEGERS(uint16_t);
		break;
	case FERRY_ELEMENT_S32:
		REDUCE_INTEGERS(int32_t);
		break;
	case FERRY_ELEMENT_U32:
		REDUCE_INTEGERS(uint32_t);
		break;
	case FERRY_ELEMENT_S64:
		REDUCE_INTEGERS(int64_t);
		break;
	case FERRY_ELEMENT_U64:
		REDUCE_INTEGERS(uint64_t);
		break;
	case FERRY_ELEMENT_F32:
		REDUCE_FLOATS(float);
		break;
	default:
		REDUCE_FLOATS(double);
	}
}
