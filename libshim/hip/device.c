// SPDX-License-Identifier: MIT
/* Starting the runtime, and choosing the thread's device. */
#include "core/base/fork.h"
#include "core/base/product.h"
#include "core/device/open.h"
#include "hip/private.h"

static __thread uint32_t current_device;

static const char *const calls[] = {
	[HIP_CALL_MEMCPY] = "hipMemcpy",
	[HIP_CALL_MEMCPY_ASYNC] = "hipMemcpyAsync",
	[HIP_CALL_MEMSET] = "hipMemset",
	[HIP_CALL_MEMSET_ASYNC] = "hipMemsetAsync",
	[HIP_CALL_EVENT_RECORD] = "hipEventRecord",
	[HIP_CALL_WAIT_EVENT] = "hipStreamWaitEvent",
	[HIP_CALL_HOST_FUNC] = "hipLaunchHostFunc",
	[HIP_CALL_NULL_STREAM_ORDER] = "the NULL stream's order",
};

SHIM_CONSTRUCTOR(register_hip)
{
	static const struct shim_api_info info = { .calls = calls,
						   .call_count = ARRAY_SIZE(calls) };

	shim_register_api(SHIM_API_HIP, &info);
}

SHIM_AFTER_FORK(forget_device)
{
	current_device = 0;
}

uint32_t hip_current_device(void)
{
	return current_device;
}

hipError_t hipInit(unsigned int flags)
{
	if (flags)
		return hip_fail(-EINVAL, "flags is %#x, and must be 0", flags);
	return hip_result(shim_open());
}

hipError_t hipGetDeviceCount(int *count)
{
	int err;

	if (!count)
		return hip_fail(-EINVAL, "count is NULL");
	err = shim_open();
	*count = err ? 0 : (int)shim_device_count();
	return hip_result(err);
}

hipError_t hipGetDevice(int *deviceId)
{
	if (!deviceId)
		return hip_fail(-EINVAL, "deviceId is NULL");
	*deviceId = (int)current_device;
	return hip_result(shim_open());
}

hipError_t hipSetDevice(int deviceId)
{
	int err = shim_open();

	if (deviceId < 0)
		return hip_fail(-ENXIO, "there is no device %d", deviceId);
	if (!err)
		err = shim_check_device(deviceId);
	if (!err)
		current_device = deviceId;
	return hip_result(err);
}
