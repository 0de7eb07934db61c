// SPDX-License-Identifier: MIT
/* Error codes, their texts, and the thread's last one. */
#include "core/base/fork.h"
#include "hip/runtime.h"

struct error_text {
	hipError_t code;
	const char *name;
	const char *text;
};

#define ERROR(code, text)         \
	{                         \
		code, #code, text \
	}

/* The last row also serves unknown codes. */
static const struct error_text errors[] = {
	ERROR(hipSuccess, "no error"),
	ERROR(hipErrorInvalidValue, "invalid argument"),
	ERROR(hipErrorOutOfMemory, "out of memory"),
	ERROR(hipErrorNotInitialized, "the runtime could not start"),
	ERROR(hipErrorInvalidDevicePointer, "invalid device pointer"),
	ERROR(hipErrorInvalidMemcpyDirection, "invalid direction of a copy"),
	ERROR(hipErrorNoDevice, "there is no device"),
	ERROR(hipErrorInvalidDevice, "invalid device number"),
	ERROR(hipErrorInvalidContext, "invalid context"),
	ERROR(hipErrorMapFailed, "the memory could not be mapped"),
	ERROR(hipErrorInvalidHandle, "invalid handle"),
	ERROR(hipErrorNotFound, "not found"),
	ERROR(hipErrorNotReady, "the work has not finished"),
	ERROR(hipErrorIllegalAddress, "queued work met memory that it may not use"),
	ERROR(hipErrorHostMemoryAlreadyRegistered, "the host memory is registered already"),
	ERROR(hipErrorHostMemoryNotRegistered, "the host memory is not registered"),
	ERROR(hipErrorNotSupported, "not supported"),
	ERROR(hipErrorUnknown, "unknown error"),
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

hipError_t hip_report(const char *call, hipError_t code)
{
	last_error = code;
	return shim_report(code, "%s: %s", call, shim_cause());
}

static hipError_t code_of(int error)
{
	switch (error) {
	case EINVAL:
	case EFAULT:
	case ERANGE:
	case EOVERFLOW:
	case EROFS:
	case EACCES:
	case EMEDIUMTYPE:
	case ENOKEY:
		return hipErrorInvalidValue;
	case ENOMEM:
	case EDQUOT:
	case EMFILE:
	case ENOSPC:
	case EAGAIN:
		return hipErrorOutOfMemory;
	case ENODEV:
		return hipErrorNoDevice;
	case ENXIO:
		return hipErrorInvalidDevice;
	case EBADF:
	case ENODATA:
		return hipErrorInvalidHandle;
	case EEXIST:
		return hipErrorHostMemoryAlreadyRegistered;
	case EKEYREVOKED:
		return hipErrorIllegalAddress;
	case EDEADLK:
		return hipErrorNotSupported;
	default:
		return hipErrorUnknown;
	}
}

hipError_t hip_result(const char *call, int err)
{
	return err ? hip_report(call, code_of(-err)) : hipSuccess;
}
