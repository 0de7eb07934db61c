// SPDX-License-Identifier: MIT
/* Makes regions of allocated and pinned memory, and ends regions of every kind. */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/observer.h"
#include "core/base/product.h"
#include "core/base/settings.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/memory/alloc.h"
#include "core/memory/private.h"

void *shim_reserve_aligned(size_t length, size_t alignment)
{
	size_t page = getpagesize(), whole = (length + page - 1) / page * page;
	size_t slack = alignment > page ? alignment - page : 0, before;
	char *start = shim_reserve(NULL, whole + slack, 0);

	if (start == MAP_FAILED)
		return NULL;
	before = -(uintptr_t)start & slack;
	if (before)
		munmap(start, before);
	if (slack > before)
		munmap(start + before + whole, slack - before);
	return start + before;
}

static char *fence_of(const struct shim_region *region)
{
	return (char *)region->base + roundup(region->length, getpagesize());
}

static void remove_fence(const struct shim_region *region)
{
	if (region->flags & SHIM_REGION_FENCED)
		munmap(fence_of(region), getpagesize());
}

/* A mapping of virtual memory gives its addresses back to the program's reservation. */
static void unmap(const struct shim_region *region)
{
	remove_fence(region);
	if (region->kind == SHIM_MEMORY_MAPPING)
		shim_reserve(region->base, region->length, MAP_FIXED);
	else if (!shim_ask(region_unmapping, region))
		shim_sys_unmap(region->base, region->length);
}

static int map_pages(struct shim_region *region)
{
	const int protection = PROT_READ | PROT_WRITE;
	int err;

	if (region->flags & SHIM_REGION_UNMAPPED)
		return 0;
	if (!region->handle)
		return mprotect(region->base, region->length, protection) ? shim_no_memory() : 0;
	err = shim_sys_map(region->handle, region->length, protection, &region->base);
	if (!err && (region->flags & SHIM_REGION_GUARDED))
		shim_guard_region(region, protection);
	return err;
}

/* The range is entered first, so that a mapping which is in the way is not replaced. */
static int map_in_reservation(struct shim_region *region)
{
	int err = shim_map_insert(region);

	if (err)
		return err;
	err = map_pages(region);
	if (err && shim_map_remove(region->base, region))
		unmap(region);
	return err;
}

static int map_anywhere(struct shim_region *region)
{
	size_t alignment = region->flags & SHIM_REGION_HUGE ? SHIM_HUGE_PAGE_BYTES : 0;
	size_t fence = region->flags & SHIM_REGION_FENCED ? getpagesize() : 0;
	int err;

	if (region->flags & (SHIM_REGION_HUGE | SHIM_REGION_UNMAPPED) || fence || !region->handle) {
		if (region->length < SIZE_MAX / 2)
			region->base = shim_reserve_aligned(region->length + fence, alignment);
		if (!region->base)
			return shim_fail(-ENOMEM, "no address space for %zu bytes: %m",
					 region->length);
	}
	if (fence)
		mprotect(fence_of(region), fence, PROT_READ);
	err = map_pages(region);
	if (!err)
		err = shim_map_insert(region);
	if (err) {
		if (region->base)
			munmap(region->base, region->length + fence);
		region->base = NULL;
	}
	return err;
}

int shim_region_map(struct shim_region *region)
{
	int err = region->base ? map_in_reservation(region) : map_anywhere(region);

	if (!err)
		shim_tell(region_added, region);
	return err;
}

int shim_alloc_buffer(uint32_t device, size_t length, uint32_t *handle)
{
	struct ferry_buffer_alloc args = { .length = length, .device = device };
	bool on_device = device != FERRY_DEVICE_HOST;
	int err = shim_open();

	if (!err && !length)
		err = shim_fail(-EINVAL, "cannot allocate zero bytes");
	if (!err && on_device)
		err = shim_check_device(device) ?: shim_ask(device_allocating);
	err = err ?: shim_alloc_within_capacity(&args);
	if (err)
		return err;

	if (on_device)
		err = shim_ask(device_allocated, args.out_handle, length);
	if (err)
		shim_sys_destroy(args.out_handle);
	else
		*handle = args.out_handle;
	return err;
}

/* Without a fence, a kernel's pointer that runs past the end would land in the next allocation. */
static struct shim_region describe(uint32_t device, size_t length, uint32_t flags, void *owner)
{
	if (flags & SHIM_REGION_ROUNDED && shim_settings()->checks & SHIM_CHECK_KERNELS)
		flags |= SHIM_REGION_FENCED;
	return (struct shim_region){
		.length = length,
		.device = device,
		.kind = device == FERRY_DEVICE_HOST ? SHIM_MEMORY_HOST : SHIM_MEMORY_DEVICE,
		.flags = flags,
		.owner = owner,
	};
}

int shim_alloc(uint32_t device, size_t length, uint32_t flags, void *owner, void **address)
{
	struct shim_region region = describe(device, length, flags, owner);
	int err = shim_alloc_buffer(device, length, &region.handle) ?: shim_region_map(&region);

	if (err) {
		shim_sys_destroy(region.handle);
		return err;
	}
	shim_alias_allow(&region);
	*address = region.base;
	return 0;
}

int shim_alloc_without_driver(size_t length, uint32_t flags, void **address)
{
	struct shim_region region = describe(0, length, flags, NULL);
	int err = shim_region_map(&region);

	*address = region.base;
	return err;
}

int shim_pin_buffer(const void *address, size_t length, enum shim_access access, uint32_t *handle)
{
	struct ferry_buffer_pin args = {
		.flags = access == SHIM_READ ? FERRY_PIN_READ_ONLY : 0,
		.address = (uintptr_t)address,
		.length = length,
	};
	struct rlimit limit = { 0 };
	int err = length ? shim_sys_buffer_pin(&args) : shim_fail(-EINVAL, "cannot pin zero bytes");

	if (err == -EDQUOT) {
		getrlimit(RLIMIT_MEMLOCK, &limit);
		return shim_fail(
			err,
			"pinning %zu more bytes would exceed the memlock limit (RLIMIT_MEMLOCK) of %llu KiB; raise it with \"ulimit -l\" or in /etc/security/limits.conf",
			length, (unsigned long long)limit.rlim_cur / 1024);
	}
	if (err == -EFAULT)
		return shim_fail(
			err,
			"cannot pin the %zu bytes at %p: they are not all mapped%s, or are a shared mapping of a file",
			length, address, access == SHIM_WRITE ? " and writable" : "");
	if (!err)
		*handle = args.out_handle;
	return err;
}

int shim_pin(void *address, size_t length, uint32_t flags, void *owner)
{
	struct shim_region region;
	int err;

	/* The map checks this too, but pinning the driver's own mappings would fail before that. */
	if (shim_region_find(address, &region))
		return shim_fail(-EEXIST, "%p already lies in %s of %zu bytes at %p", address,
				 shim_region_noun(&region), region.length, region.base);
	region = (struct shim_region){
		.base = address,
		.length = length,
		.device = FERRY_DEVICE_HOST,
		.kind = SHIM_MEMORY_PINNED,
		.flags = flags,
		.owner = owner,
	};
	err = shim_pin_buffer(address, length,
			      flags & SHIM_REGION_READ_ONLY ? SHIM_READ : SHIM_WRITE,
			      &region.handle);
	if (!err)
		err = shim_map_insert(&region);
	if (err)
		shim_sys_destroy(region.handle);
	else
		shim_tell(region_added, &region);
	return err;
}

static int begin_free(void *base, uint32_t kinds, bool anyway)
{
	struct shim_region region;
	int err;

	if (!shim_region_expect(base, &region))
		return shim_fail(-EFAULT, "%p is not allocated or pinned, or was freed already",
				 base);
	if (region.base != base)
		return shim_fail(-EFAULT, "%p is not the start of %s, but lies %td bytes into it",
				 base, shim_region_noun(&region),
				 (char *)base - (char *)region.base);
	if (!(region.kind & kinds))
		return shim_fail(-EMEDIUMTYPE, "%p is %s, which this call does not free", base,
				 shim_region_noun(&region));
	err = shim_ask(region_freeing, &region, !anyway);
	if (!err)
		shim_tell(region_removing, &region);
	return err;
}

static int free_region(void *base, uint32_t kinds, bool anyway)
{
	struct shim_region region;
	int err = begin_free(base, kinds, anyway);

	if (err)
		return err;
	if (!shim_map_remove(base, &region))
		return shim_fail(-EFAULT, "%p was freed by another thread", base);
	shim_tell(region_removed, &region);
	shim_alias_end(&region);
	if (region.kind == SHIM_MEMORY_MAPPING)
		shim_forget_spans(&region);
	else
		shim_sys_destroy(region.handle);
	if (region.kind != SHIM_MEMORY_PINNED)
		unmap(&region);
	return 0;
}

int shim_free(void *base, uint32_t kinds)
{
	return free_region(base, kinds, false);
}

int shim_free_anyway(void *base, uint32_t kinds)
{
	return free_region(base, kinds, true);
}
