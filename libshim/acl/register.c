// SPDX-License-Identifier: MIT
/*
 * Host registration. Devices see host memory at its own address. The caller's memory is pinned;
 * that from aclrtMallocHost() needs nothing, and is only noted so that the calls pair up.
 */
#include <stdlib.h>
#include <sys/queue.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/memory/alloc.h"

#define REGISTER_ALIGNMENT 4096

struct note {
	LIST_ENTRY(note) link;
	char *start;
	size_t length;
};

static SHIM_PER_PROCESS pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, note) notes;

static struct note *find_overlap(const char *start, size_t length)
{
	struct note *note;

	LIST_FOREACH(note, &notes, link)
		if (start < note->start + note->length && note->start < start + length)
			break;
	return note;
}

bool acl_is_registered(const void *address)
{
	SHIM_LOCKED(&notes_lock);
	return find_overlap(address, 1);
}

static int add_note(char *start, size_t length)
{
	struct shim_span span;
	struct note *note;
	int err = shim_resolve(start, length, SHIM_READ, &span);

	if (err)
		return err;

	SHIM_LOCKED(&notes_lock);
	note = find_overlap(start, length);
	if (note)
		return shim_fail(-EEXIST, "%zu bytes at %p are registered already", note->length,
				 note->start);
	note = malloc(sizeof(*note));
	if (!note)
		return shim_fail(-ENOMEM, "out of memory");
	*note = (struct note){ .start = start, .length = length };
	LIST_INSERT_HEAD(&notes, note, link);
	return 0;
}

/* Removes the notes that start in a range, and returns whether there was one. */
static bool remove_notes(const char *start, size_t length)
{
	struct note *note, *next;
	bool found = false;

	SHIM_LOCKED(&notes_lock);
	for (note = LIST_FIRST(&notes); note; note = next) {
		next = LIST_NEXT(note, link);
		if (note->start >= start && note->start < start + length) {
			LIST_REMOVE(note, link);
			free(note);
			found = true;
		}
	}
	return found;
}

static void forget_region(const struct shim_region *region)
{
	if (region->device == FERRY_DEVICE_HOST)
		remove_notes(region->base, region->length);
}

SHIM_CONSTRUCTOR(watch_registered_regions)
{
	shim_observe(region_removed, forget_region);
}

static aclError register_memory(const char *call, void *address, uint64_t size, uint32_t flags,
				uint32_t known_flags)
{
	struct shim_region region;
	aclError code;
	int err;

	if (!address)
		return acl_fail_null(call, "ptr");
	if (!size)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "the size is 0");
	if (flags & ~known_flags)
		return acl_fail(call, ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "unknown flags %#x",
				flags & ~known_flags);
	if ((uintptr_t)address % REGISTER_ALIGNMENT)
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "%p is not aligned to 4 KiB",
				address);
	code = acl_need_context(call);
	if (code)
		return code;

	if (!shim_region_find(address, &region) || region.kind == SHIM_MEMORY_PINNED)
		err = shim_pin(address, size,
			       flags & ACL_HOST_REG_READONLY ? SHIM_REGION_READ_ONLY : 0,
			       &acl_memory_owner);
	else if (region.device == FERRY_DEVICE_HOST)
		err = add_note(address, size);
	else
		err = shim_fail(-EINVAL, "%p is device memory", address);
	if (err == -EEXIST)
		return acl_fail(call, ACL_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "%s", shim_cause());
	return acl_result(call, err);
}

aclError aclrtHostRegister(void *ptr, uint64_t size, aclrtHostRegisterType type, void **devPtr)
{
	aclError code;

	if (!devPtr)
		return acl_fail_null(__func__, "devPtr");
	code = register_memory(__func__, ptr, size, type,
			       ACL_HOST_REGISTER_IOMEMORY | ACL_HOST_REGISTER_READONLY);
	if (!code)
		*devPtr = ptr;
	return code;
}

aclError aclrtHostRegisterV2(void *ptr, uint64_t size, uint32_t flags)
{
	return register_memory(__func__, ptr, size, flags,
			       ACL_HOST_REG_MAPPED | ACL_HOST_REG_IOMEMORY | ACL_HOST_REG_READONLY |
				       ACL_HOST_REG_PINNED);
}

aclError aclrtHostGetDevicePointer(void *hostPtr, void **devPtr, uint32_t flag)
{
	struct shim_region region;
	aclError code;

	if (!hostPtr || !devPtr)
		return acl_fail_null(__func__, hostPtr ? "devPtr" : "hostPtr");
	if (flag)
		return acl_fail(__func__, ACL_ERROR_INVALID_PARAM, "flag must be 0, not %u", flag);
	code = acl_need_context(__func__);
	if (code)
		return code;
	if (!shim_region_find(hostPtr, &region) || region.device != FERRY_DEVICE_HOST)
		return acl_fail(__func__, ACL_ERROR_HOST_MEMORY_NOT_REGISTERED,
				"%p is not registered host memory", hostPtr);
	*devPtr = hostPtr;
	return ACL_SUCCESS;
}

aclError aclrtHostUnregister(void *ptr)
{
	aclError code = ptr ? acl_need_context(__func__) : acl_fail_null(__func__, "ptr");
	int err;

	if (code || remove_notes(ptr, 1))
		return code;
	err = shim_free(ptr, SHIM_MEMORY_PINNED);
	if (err == -EFAULT || err == -EMEDIUMTYPE)
		return acl_fail(__func__, ACL_ERROR_HOST_MEMORY_NOT_REGISTERED,
				"no registration starts at %p", ptr);
	return acl_result(__func__, err);
}
