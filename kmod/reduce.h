/* SPDX-License-Identifier: GPL-2.0-only */
/* The arithmetic of reductions, which is built apart because it needs the FPU. */
#ifndef FERRY_REDUCE_H
#define FERRY_REDUCE_H

#include <linux/types.h>

#include "../uapi/ferry.h"

/*
 * Combine each element of @src into the same element of @dst, with the operator @mode. The
 * caller has checked @element and @mode, has called ferry_fpu_begin(), and keeps other
 * reductions off @dst. Both ranges are whole, aligned elements.
 */
void ferry_reduce_elements(void *dst, const void *src, size_t bytes, enum ferry_element element,
			   enum ferry_reduce_mode mode);

#endif /* FERRY_REDUCE_H */
