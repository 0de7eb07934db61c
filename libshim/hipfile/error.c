// SPDX-License-Identifier: MIT
/* The texts of the error codes, and the way from an errno to a code. */
#include "hipfile/private.h"

#define TEXT(name, text) [hipFile##name - HIPFILE_BASE_ERR] = text

static const char *const texts[] = {
	TEXT(DriverNotInitialized, "the driver is not open"),
	TEXT(DriverInvalidProps, "a driver property is invalid"),
	TEXT(DriverUnsupportedLimit, "a driver property is out of range"),
	TEXT(DriverVersionMismatch, "the driver has another version"),
	TEXT(DriverVersionReadError, "the driver's version could not be read"),
	TEXT(DriverClosing, "the driver is closed or closing"),
	TEXT(PlatformNotSupported, "the platform is not supported"),
	TEXT(IONotSupported, "I/O is not supported on this file"),
	TEXT(DeviceNotSupported, "the device is not supported"),
	TEXT(DriverError, "the driver failed"),
	TEXT(HipDriverError, "a HIP runtime call failed"),
	TEXT(HipPointerInvalid, "the device pointer is invalid"),
	TEXT(HipMemoryTypeInvalid, "the memory is not device memory"),
	TEXT(HipPointerRangeError, "the range ends outside its allocation"),
	TEXT(HipContextMismatch, "the memory belongs to another context"),
	TEXT(InvalidMappingSize, "the mapping's size is invalid"),
	TEXT(InvalidMappingRange, "the access is outside the mapping"),
	TEXT(InvalidFileType, "the file is of an unsupported type"),
	TEXT(InvalidFileOpenFlag, "the file was opened with an unsupported flag"),
	TEXT(DIONotSet, "the file was opened without O_DIRECT"),
	TEXT(InvalidValue, "an argument is invalid"),
	TEXT(MemoryAlreadyRegistered, "the buffer is registered already"),
	TEXT(MemoryNotRegistered, "the buffer is not registered"),
	TEXT(PermissionDenied, "permission denied"),
	TEXT(DriverAlreadyOpen, "the driver is open already"),
	TEXT(HandleNotRegistered, "the file handle is not registered"),
	TEXT(HandleAlreadyRegistered, "the descriptor is registered already"),
	TEXT(DeviceNotFound, "the device was not found"),
	TEXT(InternalError, "internal error"),
	TEXT(GetNewFDFailed, "no more files can be held"),
	TEXT(DriverSetupError, "the driver could not be set up"),
	TEXT(IODisabled, "I/O is disabled on this file"),
	TEXT(BatchSubmitFailed, "the batch could not be submitted"),
	TEXT(GPUMemoryPinningFailed, "device memory could not be pinned"),
	TEXT(BatchFull, "the batch has too few free slots"),
	TEXT(AsyncNotSupported, "stream I/O is not supported here"),
	TEXT(IOMaxError, "the end of the error codes"),
};

const char *hipFileGetOpErrorString(hipFileOpError_t status)
{
	unsigned int index = (unsigned int)status - HIPFILE_BASE_ERR;

	if (status == hipFileSuccess)
		return "success";
	return index < ARRAY_SIZE(texts) && texts[index] ? texts[index] : "unknown hipFile error";
}

static const struct {
	int error;
	hipFileOpError_t code;
} codes[] = {
	{ EINVAL, hipFileInvalidValue },
	{ ESHUTDOWN, hipFileInvalidValue },
	{ EBUSY, hipFileBatchFull },
	{ EBADF, hipFileHipDriverError },
	{ ENODEV, hipFileDriverNotInitialized },
	{ SHIM_ENULL, hipFileInvalidValue },
	{ SHIM_ECLOSED, hipFileDriverNotInitialized },
	{ SHIM_ENODESCRIPTOR, hipFileGetNewFDFailed },
	{ SHIM_ENOFILE, hipFileHandleNotRegistered },
	{ SHIM_EFILEEXISTS, hipFileHandleAlreadyRegistered },
	{ SHIM_EFILEUNFIT, hipFileInternalError },
	{ SHIM_ENOBUFFER, hipFileMemoryNotRegistered },
	{ SHIM_EBUFFEREXISTS, hipFileMemoryAlreadyRegistered },
	{ SHIM_EBUFFERRANGE, hipFileHipPointerRangeError },
	{ SHIM_ENOTDEVICE, hipFileHipMemoryTypeInvalid },
	{ SHIM_EREQUEST, hipFileInvalidValue },
};

static hipFileOpError_t code_of(int err)
{
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		if (codes[i].error == -err)
			return codes[i].code;
	return IS_HIPFILE_ERR(err) ? -err : hipFileInternalError;
}

hipFileError_t hipfile_result_as(const char *call, int err)
{
	hipFileOpError_t code;

	if (likely(!err))
		return (hipFileError_t){ hipFileSuccess, hipSuccess };
	code = shim_report(code_of(err), "%s: %s", call, shim_cause());
	/* A bad stream handle is the only failure that comes with a code of HIP's. */
	return (hipFileError_t){ code, err == -EBADF ? hipErrorInvalidHandle : hipSuccess };
}

ssize_t hipfile_transfer_result(const char *call, ssize_t result)
{
	hipFileOpError_t code;

	if (likely(result >= 0))
		return result;
	code = hipfile_result_as(call, (int)result).err;
	if (result <= -SHIM_ENULL)
		return -(ssize_t)code;
	errno = (int)-result;
	return -1;
}
