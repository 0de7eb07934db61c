// SPDX-License-Identifier: MIT
/* The functions of <ferry/device.h> and <ferry/memory.h>. */
#include "core/base/settings.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/device/wait.h"
#include "core/memory/alloc.h"
#include "core/memory/copy.h"
#include "core/stream/stream.h"
#include "native/private.h"

const char *ferry_last_error(void)
{
	return shim_last_message();
}

int ferry_device_count(void)
{
	return native_result(shim_open() ?: (int)shim_device_count());
}

const char *ferry_product_name(void)
{
	return native_result(shim_configure()) ? NULL : shim_product()->name;
}

int ferry_get_info(struct ferry_info *info)
{
	return native_result(shim_need(info) ?: shim_read_info(info));
}

int ferry_get_stats(struct ferry_stats *stats)
{
	if (!stats)
		return native_result(shim_need(stats));
	*stats = (struct ferry_stats){ 0 };
	return native_result(shim_sys_stats(stats));
}

int ferry_link_impair(enum ferry_link link, int down, __u64 bytes_per_second)
{
	struct ferry_link_config args = {
		.flags = down ? FERRY_LINK_DOWN : 0,
		.link = link,
		.bytes_per_second = bytes_per_second,
	};

	if (link == FERRY_LINK_NONE || (unsigned int)link >= FERRY_LINKS)
		return native_result(shim_fail(-EINVAL, "%d is not a link", link));
	/* Work that was queued earlier must meet the link as it was. */
	shim_host_polls();
	shim_forbid_shortcuts();
	return native_result(shim_sys_link_config(&args));
}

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
