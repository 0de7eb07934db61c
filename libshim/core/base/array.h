/* SPDX-License-Identifier: MIT */
/* Arrays that grow. One that is all zeros is empty, and its owner frees it with free(array.at). */
#ifndef SHIM_CORE_BASE_ARRAY_H
#define SHIM_CORE_BASE_ARRAY_H

#include "core/base/util.h"

#define SHIM_ARRAY(type)         \
	struct {                 \
		type *at;        \
		size_t count;    \
		size_t capacity; \
	}

/* Makes room for @total elements, which may move the array. -ENOMEM leaves it as it was. */
#define shim_array_reserve(array, total) \
	shim_array_grow(&(array)->at, &(array)->capacity, total, sizeof(*(array)->at))
int shim_array_grow(void *at, size_t *capacity, size_t total, size_t size);

/* Appends an element, and returns it uninitialised. Returns NULL, with a cause, without memory. */
#define shim_array_add(array) \
	(shim_array_reserve(array, (array)->count + 1) ? NULL : &(array)->at[(array)->count++])

#endif
