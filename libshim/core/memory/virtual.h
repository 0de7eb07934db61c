/* SPDX-License-Identifier: MIT */
/* Virtual memory: reserved addresses, physical memory, and mappings of the one into the other. */
#ifndef SHIM_CORE_MEMORY_VIRTUAL_H
#define SHIM_CORE_MEMORY_VIRTUAL_H

#include "core/device/share.h"

/*
 * Physical memory is named by a handle that the program holds; a wrong one is -EBADF. Its pages
 * stay until it is freed, unmapped everywhere, and let go by every importer.
 */

/* Allocates physical memory. @length is rounded up to @granularity, which is a power of two. */
int shim_physical_create(uint32_t device, size_t length, size_t granularity, void **handle);

/* Frees a handle. Its mappings stay valid until they are unmapped. */
int shim_physical_free(void *handle);

/* Returns how many handles still have their pages. */
size_t shim_physical_count(void);

/* Gives the handle that is mapped at @address, valid for one more free. Fails with -EFAULT. */
int shim_physical_retain(const void *address, void **handle);

/* Exports it with enum ferry_share_flags bits. -EEXIST: it is exported already, or is an import. */
int shim_physical_export(void *handle, uint32_t flags, struct shim_key *key);

/* Gives a new handle for exported physical memory. Fails as shim_share_import() does. */
int shim_physical_import(const struct shim_key *key, uint32_t device, void **handle);

/* Reserves whole huge pages, at *address unless that is NULL. -EEXIST: those are in use. */
int shim_address_reserve(size_t length, void **address);

/* Ends a reservation. -EFAULT: none starts there. -EBUSY: it still has a mapping. */
int shim_address_release(void *address);

/*
 * Maps all of the memory, as a SHIM_MEMORY_MAPPING region that shim_virtual_unmap() ends. Memory on
 * a device gets @device_flags, which are enum shim_region_flags bits. -EINVAL: @length is not the
 * memory's. -EFAULT: the range is not in a reservation. -EEXIST: it overlaps a mapping.
 */
int shim_virtual_map(void *address, size_t length, void *handle, uint32_t device_flags);
int shim_virtual_unmap(void *address);

/*
 * Gives the whole mappings in a range SHIM_REGION_READ_ONLY, SHIM_REGION_NO_ACCESS or neither. A
 * mapping has one access, that of the device it was made or imported for; @device naming another
 * changes nothing. -EFAULT: the range is not whole mappings.
 */
int shim_virtual_set_access(void *address, size_t length, uint32_t device, uint32_t flags);

#endif
