// SPDX-License-Identifier: MIT
/* Grows arrays by doubling, so that appending costs a constant on average. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/array.h"
#include "core/base/error.h"

int shim_array_grow(void *at, size_t *capacity, size_t total, size_t size)
{
	void *elements;

	if (total <= *capacity)
		return 0;
	total = MAX(total, 2 * *capacity);
	/* @at points to a pointer of any type, so it may not be read through a void **. */
	memcpy(&elements, at, sizeof(elements));
	elements = reallocarray(elements, total, size);
	if (!elements)
		return shim_no_memory();
	memcpy(at, &elements, sizeof(elements));
	*capacity = total;
	return 0;
}
