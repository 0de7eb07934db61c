/* SPDX-License-Identifier: MIT */
/* The reductions that a rank does itself, for a short collective. They give the driver's bits. */
#ifndef SHIM_CORE_COMM_ARITHMETIC_H
#define SHIM_CORE_COMM_ARITHMETIC_H

#include "core/base/util.h"

/*
 * Tells whether this thread can reduce these elements exactly as the driver does. It cannot if they
 * are 16-bit floats, if one is a NaN, or if the program has changed how floats are rounded.
 */
bool shim_can_reduce(const void *elements, size_t bytes, enum ferry_element element);

/* Combines each element of @src into the same element of @dst. Both are aligned. */
void shim_reduce(void *dst, const void *src, size_t bytes, enum ferry_element element,
		 enum ferry_reduce_mode mode);

#endif
