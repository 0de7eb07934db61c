// SPDX-License-Identifier: MIT
/* The error codes with their texts and errnos, the thread's last error, and the calls' names. */
#include "core/base/fork.h"
#include "hip/private.h"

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

struct error_text {
	hipError_t code;
	const char *name;
	const char *text;
	int errnos[10]; /* These give the code. A zero ends the list. */
};

#define CODE(value) .code = (value), .name = #value

/* The last row also serves the codes and the errnos that no row has. */
static const struct error_text errors[] = {
	{ CODE(hipSuccess), "no error" },
	{ CODE(hipErrorInvalidValue),
	  "invalid argument",
	  { SHIM_ENULL, EINVAL, EFAULT, ERANGE, EOVERFLOW, EROFS, EACCES, EMEDIUMTYPE, ENOKEY } },
	{ CODE(hipErrorOutOfMemory), "out of memory", { ENOMEM, EDQUOT, EMFILE, ENOSPC, EAGAIN } },
	{ CODE(hipErrorNotInitialized), "the runtime could not start" },
	{ CODE(hipErrorInvalidPitchValue), "invalid pitch", { HIP_EPITCH } },
	{ CODE(hipErrorInvalidDevicePointer), "invalid device pointer", { HIP_EPOINTER } },
	{ CODE(hipErrorInvalidMemcpyDirection), "invalid direction of a copy", { HIP_EDIRECTION } },
	{ CODE(hipErrorNoDevice), "there is no device", { ENODEV } },
	{ CODE(hipErrorInvalidDevice), "invalid device number", { ENXIO } },
	{ CODE(hipErrorInvalidContext), "invalid context", { HIP_ECONTEXT } },
	{ CODE(hipErrorMapFailed), "the memory could not be mapped" },
	{ CODE(hipErrorInvalidHandle), "invalid handle", { EBADF, ENODATA } },
	{ CODE(hipErrorNotFound), "not found", { HIP_ENOTFOUND } },
	{ CODE(hipErrorNotReady), "the work has not finished" },
	{ CODE(hipErrorIllegalAddress),
	  "queued work met memory that it may not use",
	  { EKEYREVOKED } },
	{ CODE(hipErrorHostMemoryAlreadyRegistered),
	  "the host memory is registered already",
	  { EEXIST } },
	{ CODE(hipErrorHostMemoryNotRegistered),
	  "the host memory is not registered",
	  { HIP_ENOTREGISTERED } },
	{ CODE(hipErrorNotSupported), "not supported", { EDEADLK } },
	{ CODE(hipErrorUnknown), "unknown error" },
};

static __thread hipError_t last_error;

SHIM_AFTER_FORK(forget_last_error)
{
	last_error = hipSuccess;
}

static const struct error_text *find_error(hipError_t code)
{
	const struct error_text *error = errors;

	while (error->code != code && error->code != hipErrorUnknown)
		error++;
	return error;
}

const char *hipGetErrorName(hipError_t error)
{
	return find_error(error)->name;
}

const char *hipGetErrorString(hipError_t error)
{
	return find_error(error)->text;
}

hipError_t hipGetLastError(void)
{
	hipError_t error = last_error;

	last_error = hipSuccess;
	return error;
}

hipError_t hipPeekAtLastError(void)
{
	return last_error;
}

static hipError_t code_of(int err)
{
	for (size_t row = 0; row < ARRAY_SIZE(errors); row++)
		for (const int *number = errors[row].errnos; *number; number++)
			if (*number == -err)
				return errors[row].code;
	return hipErrorUnknown;
}

hipError_t hip_result_as(const char *call, int err)
{
	if (likely(!err))
		return hipSuccess;
	last_error = code_of(err);
	return shim_report(last_error, "%s: %s", call, shim_cause());
}
