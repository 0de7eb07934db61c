/* SPDX-License-Identifier: MIT */
/* Blocks, which are what ranks send and receive, and the checks that make one from an address. */
#ifndef SHIM_CORE_COMM_BLOCK_H
#define SHIM_CORE_COMM_BLOCK_H

#include <inttypes.h>

#include "core/base/error.h"
#include "core/memory/region.h"

/* With at most this many elements for each rank, no size in bytes overflows. */
#define SHIM_MAX_COUNT 0x7ffffffffULL

/* A range of a driver buffer. An empty block is all zeros. */
struct shim_block {
	uint32_t handle;
	enum ferry_link link; /* This is set only if the buffer is an import. */
	uint64_t offset;
	uint64_t bytes;
};

/* Refuses a count of elements above SHIM_MAX_COUNT with -EINVAL. */
static inline int shim_check_count(uint64_t count)
{
	if (likely(count <= SHIM_MAX_COUNT))
		return 0;
	return shim_fail(-EINVAL, "the count %" PRIu64 " is above the limit of %llu", count,
			 SHIM_MAX_COUNT);
}

/* This serves only shim_resolve_block(). */
int shim_resolve_block_slowly(const void *address, uint64_t bytes, enum shim_access access,
			      uint32_t device, const char *name, struct shim_block *block);

/*
 * Gives the block of @bytes at @address, which the cause calls @name. Zero bytes always pass. It
 * fails with -SHIM_ENULL, or with -EINVAL unless they are device memory that allows @access. It
 * also does shim_check_peer_access() for a rank on @device.
 *
 * *last starts with a length of zero. It saves the search while the blocks lie in one region.
 */
static inline int shim_resolve_block(const void *address, uint64_t bytes, enum shim_access access,
				     uint32_t device, const char *name, struct shim_region *last,
				     struct shim_block *block)
{
	uint64_t offset = (uintptr_t)address - (uintptr_t)last->base;

	if (offset >= last->length) {
		if (!shim_region_find(address, last) || last->kind == SHIM_MEMORY_HOST ||
		    (last->kind == SHIM_MEMORY_DEVICE && last->device != device) ||
		    (last->flags & (SHIM_REGION_READ_ONLY | SHIM_REGION_NO_ACCESS)))
			last->length = 0;
		offset = (uintptr_t)address - (uintptr_t)last->base;
	}
	if (unlikely(!bytes || offset >= last->length || bytes > last->length - offset))
		return shim_resolve_block_slowly(address, bytes, access, device, name, block);
	*block = (struct shim_block){ last->handle, last->link, offset, bytes };
	return 0;
}

#endif
