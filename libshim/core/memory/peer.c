// SPDX-License-Identifier: MIT
/* The warning for work that uses another device's memory without peer access. */
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/device/ioctl.h"
#include "core/memory/region.h"

static SHIM_PER_PROCESS _Atomic bool warned[FERRY_MAX_DEVICES][FERRY_MAX_DEVICES];

static SHIM_RARE int check_pair(uint32_t device, const struct shim_region *region)
{
	struct ferry_peer_access pair = { .device = device, .peer = region->device };
	int err = shim_sys_peer_access(&pair);

	if (err || pair.out_enabled)
		return err;
	return shim_warn_once(
		&warned[device][region->device],
		"work on device %u uses memory at %p of device %u, to which it has no peer access; allocate it on device %u, or call aclrtDeviceEnablePeerAccess",
		device, region->base, region->device, device);
}

int shim_check_peer_access(uint32_t device, const struct shim_region *region)
{
	if (likely(region->device == device || region->kind != SHIM_MEMORY_DEVICE ||
		   device == FERRY_DEVICE_HOST))
		return 0;
	return check_pair(device, region);
}
