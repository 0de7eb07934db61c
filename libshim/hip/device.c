// SPDX-License-Identifier: MIT
/* Starting the runtime, and choosing and resetting the thread's device. */
#include "core/base/fork.h"
#include "core/device/open.h"
#include "hip/private.h"

static __thread int current_id;

static const char *const calls[] = {
	[HIP_CALL_MEMCPY] = "hipMemcpy",
	[HIP_CALL_MEMCPY_ASYNC] = "hipMemcpyAsync",
	[HIP_CALL_MEMSET] = "hipMemset",
	[HIP_CALL_MEMSET_ASYNC] = "hipMemsetAsync",
	[HIP_CALL_EVENT_RECORD] = "hipEventRecord",
	[HIP_CALL_WAIT_EVENT] = "hipStreamWaitEvent",
	[HIP_CALL_HOST_FUNC] = "hipLaunchHostFunc",
	[HIP_CALL_NULL_STREAM_ORDER] = "the NULL stream's order",
	[HIP_CALL_MEMCPY_2D] = "hipMemcpy2D",
	[HIP_CALL_MEMCPY_2D_ASYNC] = "hipMemcpy2DAsync",
	[HIP_CALL_WAIT_VALUE_32] = "hipStreamWaitValue32",
	[HIP_CALL_WAIT_VALUE_64] = "hipStreamWaitValue64",
	[HIP_CALL_WRITE_VALUE_32] = "hipStreamWriteValue32",
	[HIP_CALL_WRITE_VALUE_64] = "hipStreamWriteValue64",
	[HIP_CALL_FREE_ASYNC] = "hipFreeAsync",
};

SHIM_CONSTRUCTOR(register_hip)
{
	static const struct shim_api_info info = { .calls = calls,
						   .call_count = ARRAY_SIZE(calls) };

	shim_register_api(SHIM_API_HIP, &info);
}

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
