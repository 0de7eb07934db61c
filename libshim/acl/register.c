// SPDX-License-Identifier: MIT
/*
 * Registers host memory, which devices then see at its own address. The program's own memory is
 * pinned. Memory from aclrtMallocHost() is pinned already, so its registrations are only
 * remembered, in order that registering and unregistering pair up.
 */
#include <stdlib.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/memory/alloc.h"

#define REGISTER_ALIGNMENT 4096

struct registration {
	LIST_ENTRY(registration) link;
	char *start;
	size_t length;
};

static SHIM_PER_PROCESS pthread_mutex_t registrations_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, registration) registrations;

static struct registration *find_overlap(const char *start, size_t length)
{
	struct registration *entry;

	LIST_FOREACH(entry, &registrations, link)
		if (start < entry->start + entry->length && entry->start < start + length)
			break;
	return entry;
}

bool acl_is_registered(const void *address)
{
	SHIM_LOCKED(&registrations_lock);
	return find_overlap(address, 1);
}

static int remember(char *start, size_t length)
{
	struct shim_span span;
	struct registration *entry;
	int err = shim_resolve(start, length, SHIM_READ, &span);

	if (err)
		return err;

	SHIM_LOCKED(&registrations_lock);
	entry = find_overlap(start, length);
	if (entry)
		return shim_fail(-EEXIST, "%zu bytes at %p are registered already", entry->length,
				 entry->start);
	entry = malloc(sizeof(*entry));
	if (!entry)
		return shim_no_memory();
	*entry = (struct registration){ .start = start, .length = length };
	LIST_INSERT_HEAD(&registrations, entry, link);
	return 0;
}

/* Forgets the registrations that start in a range, and tells whether there were any. */
static bool forget(const char *start, size_t length)
{
	struct registration *entry, *next;
	bool found = false;

	SHIM_LOCKED(&registrations_lock);
	for (entry = LIST_FIRST(&registrations); entry; entry = next) {
		next = LIST_NEXT(entry, link);
		if (entry->start >= start && entry->start < start + length) {
			LIST_REMOVE(entry, link);
			free(entry);
			found = true;
		}
	}
	return found;
}

static void forget_region(const struct shim_region *region)
{
	if (region->device == FERRY_DEVICE_HOST)
		forget(region->base, region->length);
}

SHIM_CONSTRUCTOR(watch_registered_regions)
{
	shim_observe(region_removed, forget_region);
}

static int register_memory(void *address, uint64_t size, uint32_t flags, uint32_t known_flags)
{
	struct shim_region region;
	int err;

	if (!address)
		return acl_null("ptr");
	if (acl_check_size(size))
		return -ACL_ERROR_INVALID_PARAM;
	if (flags & ~known_flags)
		return shim_fail(-EOPNOTSUPP, "unknown flags %#x", flags & ~known_flags);
	if ((uintptr_t)address % REGISTER_ALIGNMENT)
		return shim_fail(-EINVAL, "%p is not aligned to 4 KiB", address);
	err = acl_need_context();
	if (err)
		return err;

	if (!shim_region_find(address, &region) || region.kind == SHIM_MEMORY_PINNED)
		err = shim_pin(address, size,
			       flags & ACL_HOST_REG_READONLY ? SHIM_REGION_READ_ONLY : 0,
			       &acl_memory_owner);
	else if (region.device == FERRY_DEVICE_HOST)
		err = remember(address, size);
	else
		err = shim_fail(-EINVAL, "%p is device memory", address);
	return err == -EEXIST ? -ACL_ERROR_HOST_MEMORY_ALREADY_REGISTERED : err;
}

aclError aclrtHostRegister(void *ptr, uint64_t size, aclrtHostRegisterType type, void **devPtr)
{
	uint32_t known = ACL_HOST_REGISTER_IOMEMORY | ACL_HOST_REGISTER_READONLY;
	int err = shim_need(devPtr) ?: register_memory(ptr, size, type, known);

	if (!err)
		*devPtr = ptr;
	return acl_result(err);
}

aclError aclrtHostRegisterV2(void *ptr, uint64_t size, uint32_t flags)
{
	uint32_t known = ACL_HOST_REG_MAPPED | ACL_HOST_REG_IOMEMORY | ACL_HOST_REG_READONLY |
			 ACL_HOST_REG_PINNED;

	return acl_result(register_memory(ptr, size, flags, known));
}

aclError aclrtHostGetDevicePointer(void *hostPtr, void **devPtr, uint32_t flag)
{
	int err = shim_need(hostPtr) ?: shim_need(devPtr);
	struct shim_region region;

	if (!err)
		err = acl_check_zero("flag", flag) ?: acl_need_context();
	if (err)
		return acl_result(err);
	if (!shim_region_find(hostPtr, &region) || region.device != FERRY_DEVICE_HOST)
		return acl_fail(-ACL_ERROR_HOST_MEMORY_NOT_REGISTERED,
				"%p is not registered host memory", hostPtr);
	*devPtr = hostPtr;
	return ACL_SUCCESS;
}

aclError aclrtHostUnregister(void *ptr)
{
	int err = shim_need(ptr) ?: acl_need_context();

	if (err || forget(ptr, 1))
		return acl_result(err);
	err = shim_free(ptr, SHIM_MEMORY_PINNED);
	if (err == -EFAULT || err == -EMEDIUMTYPE)
		return acl_fail(-ACL_ERROR_HOST_MEMORY_NOT_REGISTERED,
				"no registration starts at %p", ptr);
	return acl_result(err);
}
