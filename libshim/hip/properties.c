// SPDX-License-Identifier: MIT
/*
 * Describes a device. Ferry runs no HIP kernels, but programs size their work by a device's limits
 * for them, so those have the values of a common AMD card. All else that does not apply is zero.
 */
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>

#include "core/memory/capacity.h"
#include "hip/private.h"

#define FIRST_PCI_BUS 0x80
#define PCI_BUS_ID_BYTES sizeof("0000:00:00.0")

static const hipDeviceProp_t every_device = {
	.name = "Ferry software device",
	.gcnArchName = "gfx942",
	.major = 9,
	.minor = 4,
	.multiProcessorCount = 304,
	.warpSize = 64,
	.maxThreadsPerBlock = 1024,
	.maxThreadsPerMultiProcessor = 2048,
	.maxThreadsDim = { 1024, 1024, 1024 },
	.maxGridSize = { INT_MAX, 65536, 65536 },
	.regsPerBlock = 65536,
	.sharedMemPerBlock = 65536,
	.clockRate = 2100000,
	.memoryClockRate = 1300000,
	.memoryBusWidth = 8192,
	.l2CacheSize = 4 << 20,
	.memPitch = INT_MAX,
	.computeMode = hipComputeModeDefault,
	.canMapHostMemory = 1,
	.canUseHostPointerForRegisteredMem = 1,
	.hostRegisterSupported = 1,
	.hostRegisterReadOnlySupported = 1,
	.unifiedAddressing = 1,
	.managedMemory = 1,
	.concurrentManagedAccess = 1,
	.memoryPoolsSupported = 1,
	.streamPrioritiesSupported = 1,
	.deviceOverlap = 1,
	.asyncEngineCount = 2,
	.isLargeBar = 1,
};

static int describe(int id, hipDeviceProp_t *properties)
{
	struct shim_capacity capacity;
	uint32_t device;
	int err = hip_physical_device(id, &device) ?: shim_peek_capacity(device, &capacity);

	if (err)
		return err;
	*properties = every_device;
	properties->uuid = hip_device_uuid(device);
	properties->pciBusID = FIRST_PCI_BUS + (int)device;
	properties->totalGlobalMem = capacity.total;
	return 0;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *prop, int deviceId)
{
	return hip_result(shim_need(prop) ?: describe(deviceId, prop));
}

static int find_attribute(const hipDeviceProp_t *device, hipDeviceAttribute_t attribute, int *value)
{
	const size_t values[][2] = {
		{ hipDeviceAttributeAsyncEngineCount, device->asyncEngineCount },
		{ hipDeviceAttributeCanMapHostMemory, device->canMapHostMemory },
		{ hipDeviceAttributeCanUseHostPointerForRegisteredMem,
		  device->canUseHostPointerForRegisteredMem },
		{ hipDeviceAttributeClockRate, device->clockRate },
		{ hipDeviceAttributeComputeMode, device->computeMode },
		{ hipDeviceAttributeConcurrentManagedAccess, device->concurrentManagedAccess },
		{ hipDeviceAttributeIntegrated, device->integrated },
		{ hipDeviceAttributeL2CacheSize, device->l2CacheSize },
		{ hipDeviceAttributeComputeCapabilityMajor, device->major },
		{ hipDeviceAttributeManagedMemory, device->managedMemory },
		{ hipDeviceAttributeMaxThreadsPerBlock, device->maxThreadsPerBlock },
		{ hipDeviceAttributeMaxThreadsPerMultiProcessor,
		  device->maxThreadsPerMultiProcessor },
		{ hipDeviceAttributeMaxPitch, device->memPitch },
		{ hipDeviceAttributeMemoryBusWidth, device->memoryBusWidth },
		{ hipDeviceAttributeMemoryClockRate, device->memoryClockRate },
		{ hipDeviceAttributeComputeCapabilityMinor, device->minor },
		{ hipDeviceAttributeMultiprocessorCount, device->multiProcessorCount },
		{ hipDeviceAttributePageableMemoryAccess, device->pageableMemoryAccess },
		{ hipDeviceAttributePciBusId, device->pciBusID },
		{ hipDeviceAttributePciDeviceId, device->pciDeviceID },
		{ hipDeviceAttributePciDomainID, device->pciDomainID },
		{ hipDeviceAttributeMaxSharedMemoryPerBlock, device->sharedMemPerBlock },
		{ hipDeviceAttributeStreamPrioritiesSupported, device->streamPrioritiesSupported },
		{ hipDeviceAttributeTotalGlobalMem, device->totalGlobalMem },
		{ hipDeviceAttributeUnifiedAddressing, device->unifiedAddressing },
		{ hipDeviceAttributeWarpSize, device->warpSize },
		{ hipDeviceAttributeMemoryPoolsSupported, device->memoryPoolsSupported },
		{ hipDeviceAttributeVirtualMemoryManagementSupported, 0 },
		{ hipDeviceAttributeHostRegisterSupported, device->hostRegisterSupported },
		{ hipDeviceAttributeIsLargeBar, device->isLargeBar },
		{ hipDeviceAttributeCanUseStreamWaitValue, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		if (values[i][0] == attribute) {
			*value = (int)MIN(values[i][1], INT_MAX);
			return 0;
		}
	}
	return shim_fail(-EINVAL, "Ferry has no value for attribute %d", attribute);
}

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId)
{
	hipDeviceProp_t device;
	int err = shim_need(pi) ?: describe(deviceId, &device);

	return hip_result(err ?: find_attribute(&device, attr, pi));
}

hipError_t hipDeviceGetName(char *name, int len, hipDevice_t device)
{
	hipDeviceProp_t properties;
	int err = describe(device, &properties) ?: shim_need(name);

	if (err)
		return hip_result(err);
	if (len <= 0)
		return hip_fail(-EINVAL, "len is %d", len);
	snprintf(name, len, "%s", properties.name);
	return hipSuccess;
}

hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device)
{
	uint32_t physical;
	int err = hip_physical_device(device, &physical) ?: shim_need(uuid);

	if (!err)
		*uuid = hip_device_uuid(physical);
	return hip_result(err);
}

hipError_t hipDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
	hipDeviceProp_t properties;
	int err = describe(device, &properties) ?: shim_need(pciBusId);

	if (err)
		return hip_result(err);
	if (len < (int)PCI_BUS_ID_BYTES)
		return hip_fail(-EINVAL, "len is %d, and the id needs %zu bytes", len,
				PCI_BUS_ID_BYTES);
	snprintf(pciBusId, len, "%04x:%02x:%02x.0", properties.pciDomainID, properties.pciBusID,
		 properties.pciDeviceID);
	return hipSuccess;
}
