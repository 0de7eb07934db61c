// SPDX-License-Identifier: MIT
/* The functions of <ferry/device.h>. */
#include "core/base/settings.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/device/wait.h"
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
	int err = native_check_link(link);

	if (err)
		return native_result(err);
	/* Work that was queued earlier must meet the link as it was. */
	shim_host_polls();
	shim_forbid_shortcuts();
	return native_result(shim_sys_link_config(&args));
}
