// SPDX-License-Identifier: MIT
/* Checks of handles and arguments that several of ACL's calls share. */
#include <inttypes.h>
#include <string.h>

#include "acl/private.h"

int acl_find(const void *handle, const struct shim_object_type *type, void *found)
{
	void *object = shim_object_get(handle, type);

	/* @found points to a pointer of any type, so it may not be written through a void **. */
	memcpy(found, &object, sizeof(object));
	if (likely(object))
		return 0;
	return handle ? -EBADF : acl_null(type->name);
}

int acl_destroy(const void *handle, const struct shim_object_type *type)
{
	return handle ? shim_object_destroy(handle, type) : acl_null(type->name);
}

int acl_check_zero(const char *name, uint64_t value)
{
	if (value)
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "%s must be 0, not %" PRIu64, name,
				 value);
	return 0;
}

int acl_check_size(size_t size)
{
	return size ? 0 : shim_fail(-ACL_ERROR_INVALID_PARAM, "the size is 0");
}

int acl_check_one_flag(uint64_t flags, int err)
{
	return flags <= 1 ? 0 : shim_fail(err, "flags must be 0 or 1, not %" PRIu64, flags);
}

int acl_check_timeout(int32_t timeout_ms)
{
	if (timeout_ms > 0 || timeout_ms == -1)
		return 0;
	return shim_fail(-EINVAL, "the timeout is %d ms; it must be positive, or -1 for none",
			 timeout_ms);
}
