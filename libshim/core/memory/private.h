/* SPDX-License-Identifier: MIT */
/*
 * core/memory turns the program's addresses into the driver's buffers. Every range that the driver
 * knows is a *region* in one address map: an allocation, a pin, an import or a mapping of virtual
 * memory. Any other address is pageable memory. A checked part of a region is a *span*, which is
 * what an operation names. The driver does the copying, but for short messages (alias.h).
 *
 * Locks nest in this order, and a lookup in the map takes none:
 *
 *	imports_lock (ipc.c), or virtual.c's lock
 *	exports_lock (ipc.c), or spans_lock (virtual_span.c)
 *	map_lock (address_map.c)
 *
 * Observers of a region may run under the first two. Nothing is taken under idle_lock (copy.c), or
 * under the two locks of alias.c, but the locks of core/device.
 */
#ifndef SHIM_CORE_MEMORY_PRIVATE_H
#define SHIM_CORE_MEMORY_PRIVATE_H

#include "core/memory/region.h"

/* Enters a region in the map. -EEXIST: it overlaps another. -ENOMEM. */
int shim_map_insert(const struct shim_region *region);

/* Takes the region that starts at @base out of the map. Returns false if there is none. */
bool shim_map_remove(void *base, struct shim_region *region);

/* Empties the map in a forked child. The next two then search what the parent had, with no lock. */
void shim_map_leave_to_parent(void);
bool shim_parents_region_find(const void *address, struct shim_region *region);
bool shim_parents_region_next(const void *address, struct shim_region *region);

/* Replaces SHIM_REGION_READ_ONLY and SHIM_REGION_NO_ACCESS of the region at @base. -EFAULT. */
int shim_region_set_access(void *base, uint32_t flags);

/* Fails with -EACCES or -EROFS if the region's flags forbid @access. */
int shim_check_access(const struct shim_region *region, enum shim_access access);

/* Fails with -ERANGE, and says by how much the range overruns the region. */
int shim_fail_past_end(const struct shim_region *region, const void *address, size_t length);

/* Reserves addresses that nothing may touch, aligned to a power of two. Returns NULL with errno. */
void *shim_reserve_aligned(size_t length, size_t alignment);

/* Sets the handle and offset of a range that starts in the mapping @first and ends beyond it. */
int shim_resolve_across(const struct shim_region *first, const void *address, size_t length,
			enum shim_access access, struct shim_span *span);

/* Drops the buffers that shim_resolve_across() has made of a mapping that is going. */
void shim_forget_spans(const struct shim_region *mapping);

/* Lets a new allocation have an alias, and ends that before its buffer is given up. */
void shim_alias_allow(const struct shim_region *region);
void shim_alias_end(const struct shim_region *region);

/* Makes the host's access to a region fault, if the CPU has protection keys. */
void shim_guard_region(const struct shim_region *region, int protection);

/*
 * Allocates as the driver does, within the device's size. The cause of -ENOMEM says what is full.
 */
int shim_alloc_within_capacity(struct ferry_buffer_alloc *args);

#endif
