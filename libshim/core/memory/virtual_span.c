// SPDX-License-Identifier: MIT
/*
 * Ranges that cross adjacent mappings of virtual memory. An operand is one buffer, so the driver
 * composes one from the mappings' buffers (FERRY_IOCTL_BUFFER_JOIN).
 */
#include <stdlib.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/memory/private.h"

struct composite {
	struct composite *next;
	const char *start;
	const char *end;
	uint32_t handle;
};

/* Each is kept until one of its mappings goes, because deferred work may still name it. */
static SHIM_PER_PROCESS pthread_mutex_t spans_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS struct composite *composites; /* The one used last comes first. */

/* Walks the mappings up to the range's end. Stores their handles in @parts, unless that is NULL. */
static int walk(const struct shim_region *first, const char *address, size_t length,
		enum shim_access access, uint32_t *parts, uint32_t *count, const char **end)
{
	struct shim_region region = *first, next;

	for (uint32_t i = 0; i < *count; i++) {
		int err = shim_check_access(&region, access);

		if (err)
			return err;
		if (parts)
			parts[i] = region.handle;
		*end = (const char *)region.base + region.length;
		if ((size_t)(*end - address) >= length) {
			*count = i + 1;
			return 0;
		}
		if (!shim_region_find(*end, &next) || next.kind != SHIM_MEMORY_MAPPING)
			return shim_fail_past_end(&region, address, length);
		region = next;
	}
	return shim_fail(-ERANGE, "the %zu bytes at %p span more than %u mappings", length,
			 (const void *)address, *count);
}

static void forget_between(const char *start, const char *end)
{
	for (struct composite **link = &composites, *whole; (whole = *link);) {
		if (whole->start < end && whole->end > start) {
			*link = whole->next;
			shim_sys_destroy(whole->handle);
			free(whole);
		} else {
			link = &whole->next;
		}
	}
}

static struct composite *unlink_covering(const char *start, const char *end)
{
	for (struct composite **link = &composites, *whole; (whole = *link); link = &whole->next) {
		if (whole->start <= start && whole->end >= end) {
			*link = whole->next;
			return whole;
		}
	}
	return NULL;
}

static int compose(const uint32_t *parts, uint32_t count, uint32_t *handle)
{
	struct ferry_buffer_join args = { .parts = (uintptr_t)parts, .count = count };
	int err = shim_sys_buffer_join(&args);

	if (err == -ENOSPC || err == -EMFILE) {
		forget_between(NULL, (const char *)UINTPTR_MAX);
		err = shim_sys_buffer_join(&args);
	}
	*handle = args.out_handle;
	return err;
}

SHIM_RARE int shim_resolve_across(const struct shim_region *first, const void *address,
				  size_t length, enum shim_access access, struct shim_span *span)
{
	SHIM_LOCKED(&spans_lock);
	uint32_t count = shim_limits()->out_max_join_parts;
	struct composite *whole;
	const char *end;
	int err = walk(first, address, length, access, NULL, &count, &end);

	if (err)
		return err;
	whole = unlink_covering(first->base, end);
	if (!whole) {
		uint32_t *parts = calloc(count, sizeof(*parts));

		whole = calloc(1, sizeof(*whole));
		if (parts && whole)
			err = walk(first, address, length, access, parts, &count, &whole->end) ?:
				      compose(parts, count, &whole->handle);
		else
			err = shim_fail(-ENOMEM, "no memory to join %u mappings", count);
		free(parts);
		if (err) {
			free(whole);
			return err;
		}
		whole->start = first->base;
	}
	whole->next = composites;
	composites = whole;
	span->handle = whole->handle;
	span->offset = (const char *)address - whole->start;
	return 0;
}

void shim_forget_spans(const struct shim_region *mapping)
{
	SHIM_LOCKED(&spans_lock);

	forget_between(mapping->base, (const char *)mapping->base + mapping->length);
}
