/* SPDX-License-Identifier: MIT */
/*
 * The Ascend C kernel language, for a host compiler. Kernels include only this header.
 *
 * A kernel is an ordinary C++ function, and each AI core is a thread of the library that calls
 * it. Namespace AscendC has the vendor's names. Namespace ferry_ascendc and the ferry_ascendc_*
 * functions implement them, and are not for programs to use.
 */
#ifndef FERRY_KERNEL_OPERATOR_H
#define FERRY_KERNEL_OPERATOR_H

/* The 16-bit floats need __builtin_bit_cast() in constant expressions. */
#if !defined(__clang__) && __GNUC__ < 11
#error "Ascend C needs g++ 11 or later; FERRY_CXX can name one for ferry-c++"
#elif !defined(__cplusplus) || __cplusplus < 201703L
#error "Ascend C needs C++17 or later"
#endif

#include "ascendc/builtin.h"
#include "ascendc/cast.h"
#include "ascendc/compare.h"
#include "ascendc/copy.h"
#include "ascendc/cores.h"
#include "ascendc/intrinsics.h"
#include "ascendc/operators.h"
#include "ascendc/pipe.h"
#include "ascendc/rearrange.h"
#include "ascendc/reduce.h"
#include "ascendc/scalar.h"
#include "ascendc/system.h"
#include "ascendc/tiling.h"
#include "ascendc/unsupported.h"
#include "ascendc/vector.h"

#endif /* FERRY_KERNEL_OPERATOR_H */
