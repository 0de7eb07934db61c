// SPDX-License-Identifier: MIT
/* The functions of <ferry/memory.h>. */
#include "core/memory/alloc.h"
#include "core/memory/copy.h"
#include "native/private.h"

int ferry_alloc(uint32_t device, size_t length, void **address)
{
	return native_result(shim_need(address) ?: shim_alloc(device, length, 0, NULL, address));
}

int ferry_free(void *address)
{
	return address ? native_result(shim_free(address, SHIM_MEMORY_DEVICE | SHIM_MEMORY_HOST)) :
			 0;
}

int ferry_pin(void *address, size_t length, uint32_t flags)
{
	if (flags & ~FERRY_PIN_READ_ONLY)
		return native_result(shim_fail(-EINVAL, "unknown flags %#x", flags));
	return native_result(shim_pin(address, length, flags ? SHIM_REGION_READ_ONLY : 0, NULL));
}

int ferry_unpin(void *address)
{
	return native_result(shim_free(address, SHIM_MEMORY_PINNED));
}

int ferry_locate(const void *address, size_t length, struct ferry_location *location)
{
	struct shim_span span;
	int err = shim_need(location) ?: shim_resolve(address, length, SHIM_READ, &span);

	if (!err)
		*location = (struct ferry_location){ span.handle, span.device, span.offset };
	return native_result(err);
}

int ferry_copy(void *dst, const void *src, size_t length)
{
	return native_result(shim_copy(dst, src, length));
}

int ferry_fill(void *dst, uint8_t byte, size_t length)
{
	return native_result(shim_fill(dst, byte, length));
}
