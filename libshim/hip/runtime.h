/* SPDX-License-Identifier: MIT */
/* What the HIP runtime's files share, and what hipFile uses of it. */
#ifndef SHIM_HIP_RUNTIME_H
#define SHIM_HIP_RUNTIME_H

#include <hip/hip_runtime_api.h>

#include "core/base/error.h"
#include "core/memory/region.h"
#include "core/stream/stream.h"

/* The calls that queue work. */
enum hip_call {
	HIP_CALL_MEMCPY,
	HIP_CALL_MEMCPY_ASYNC,
	HIP_CALL_MEMSET,
	HIP_CALL_MEMSET_ASYNC,
	HIP_CALL_EVENT_RECORD,
	HIP_CALL_WAIT_EVENT,
	HIP_CALL_HOST_FUNC,
	HIP_CALL_NULL_STREAM_ORDER,
};

static inline uint64_t hip_cookie(enum hip_call call)
{
	return shim_cookie(SHIM_API_HIP, call, SHIM_NO_ITEM);
}

/* Reports the cause as a failure of @call, makes @code the thread's last error, and returns it. */
hipError_t hip_report(const char *call, hipError_t code);

/* The same for a result of the core, which may be zero. -EBADF stands for a bad handle. */
hipError_t hip_result(const char *call, int err);

#define hip_fail(code, ...) hip_report(__func__, shim_fail(code, __VA_ARGS__))

uint32_t hip_current_device(void);

/* Whether the handle stands for one of the streams that a program does not create. */
static inline bool hip_stream_is_implicit(hipStream_t handle)
{
	return !handle || handle == hipStreamLegacy || handle == hipStreamPerThread;
}

/* The stream behind any handle, with a reference. -EBADF: there is none. */
int hip_stream_get(hipStream_t handle, struct shim_stream **stream);

/* Waits for the HIP streams of a device, or of all with FERRY_DEVICE_HOST. Failures stay. */
int hip_wait_for_device(uint32_t device);

/* Plain device memory, of any API: neither host nor managed memory. */
bool hip_is_device_memory(const struct shim_region *region);

#endif
