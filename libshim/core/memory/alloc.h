/* SPDX-License-Identifier: MIT */
/* Allocating, pinning and freeing memory. @flags are enum shim_region_flags bits. */
#ifndef SHIM_CORE_MEMORY_ALLOC_H
#define SHIM_CORE_MEMORY_ALLOC_H

#include <sys/mman.h>

#include "core/memory/region.h"

/*
 * Maps addresses that nothing may touch, and returns what mmap() does. @placement is 0, MAP_FIXED
 * or MAP_FIXED_NOREPLACE.
 */
static inline void *shim_reserve(void *address, size_t length, int placement)
{
	return mmap(address, length, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | placement, -1, 0);
}

/* Allocates zeroed memory and maps it. -ENOMEM. -ENXIO: no such device. -EINVAL: @length is 0. */
int shim_alloc(uint32_t device, size_t length, uint32_t flags, void *owner, void **address);

/* Makes a region of device 0 from ordinary memory. It has no handle, so only kernels can use it. */
int shim_alloc_without_driver(size_t length, uint32_t flags, void **address);

/* Allocates only the driver's buffer, which gets no address and is in no region. */
int shim_alloc_buffer(uint32_t device, size_t length, uint32_t *handle);

/*
 * Pins the caller's memory as a region. -EEXIST: it overlaps one. -EFAULT: it is not all mapped.
 * -EDQUOT: it would exceed RLIMIT_MEMLOCK, and the cause says how to raise that.
 */
int shim_pin(void *address, size_t length, uint32_t flags, void *owner);

/* Pins memory for one transfer. The caller gets the driver's handle, and no region is made. */
int shim_pin_buffer(const void *address, size_t length, enum shim_access access, uint32_t *handle);

/*
 * Maps @region->handle and enters the region. With a NULL base, this picks the addresses and stores
 * them; otherwise they must lie in a reservation. On success the region owns the handle, unless it
 * is a SHIM_MEMORY_MAPPING. -EEXIST: it overlaps another region.
 */
int shim_region_map(struct shim_region *region);

/*
 * Frees, unpins or unmaps the region that starts at @base, without waiting for any stream. @kinds
 * has the enum shim_memory_kind bits that the caller accepts. -EFAULT: no region starts there.
 * -EMEDIUMTYPE: it is of another kind. -EINVAL: queued work uses it, and FERRY_STRICT is set.
 */
int shim_free(void *base, uint32_t kinds);

/* Frees it in a teardown, which cannot try again. Work that still uses it only draws a warning. */
int shim_free_anyway(void *base, uint32_t kinds);

#endif
