// SPDX-License-Identifier: MIT
/* Error codes and their texts. */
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

hipFileOpError_t hipfile_code(int err)
{
	switch (-err) {
	case 0:
		return hipFileSuccess;
	case EINVAL:
	case ESHUTDOWN:
		return hipFileInvalidValue;
	case EBUSY:
		return hipFileBatchFull;
	case EBADF:
		return hipFileHipDriverError;
	case ENODEV:
		return hipFileDriverNotInitialized;
	default:
		return hipFileInternalError;
	}
}

hipFileError_t hipfile_result(const char *call, hipFileOpError_t code)
{
	if (code)
		shim_set_message("%s: %s", call, shim_cause());
	/* A bad stream is the one failure that is HIP's. */
	return (hipFileError_t){ code, code == hipFileHipDriverError ? hipErrorInvalidHandle :
								       hipSuccess };
}
