// SPDX-License-Identifier: MIT
/* Starting the runtime, and choosing and resetting the thread's device. */
#include "core/base/fork.h"
#include "core/device/open.h"
#include "hip/private.h"

static __thread int current_id;

SHIM_AFTER_FORK(forget_device)
{
	current_id = 0;
}

int hip_current_id(void)
{
	return current_id;
}

hipError_t hipInit(unsigned int flags)
{
	if (flags)
		return hip_fail(-EINVAL, "flags is %#x, and must be 0", flags);
	return hip_result(shim_open());
}

hipError_t hipDriverGetVersion(int *driverVersion)
{
	if (driverVersion)
		*driverVersion = HIP_VERSION;
	return hip_result(shim_need(driverVersion));
}

hipError_t hipRuntimeGetVersion(int *runtimeVersion)
{
	if (runtimeVersion)
		*runtimeVersion = HIP_VERSION;
	return hip_result(shim_need(runtimeVersion));
}

hipError_t hipGetDevice(int *deviceId)
{
	if (!deviceId)
		return hip_fail(-EINVAL, "deviceId is NULL");
	*deviceId = current_id;
	return hip_result(shim_open());
}

hipError_t hipSetDevice(int deviceId)
{
	uint32_t device;
	int err;

	if (deviceId < 0)
		return hip_fail(-ENXIO, "there is no device %d", deviceId);
	err = hip_physical_device(deviceId, &device);
	if (!err)
		current_id = deviceId;
	return hip_result(err);
}

hipError_t hipDeviceReset(void)
{
	uint32_t device;
	int err = hip_current_device(&device) ?: hip_wait_for_device(device);

	if (err)
		return hip_result(err);
	hip_destroy_streams(device);
	hip_free_all(device);
	return hipSuccess;
}
