// SPDX-License-Identifier: MIT
/* Allocating, registering and identifying memory. */
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/memory/alloc.h"
#include "hip/private.h"

#define HOST_FLAGS (hipHostMallocPortable | hipHostMallocMapped)

/* If HIP made a region, its owner points at one of these, which tells how it was made. */
struct origin {
	hipMemoryType type;
	unsigned int flags;
};

static struct origin origins[] = {
	{ hipMemoryTypeDevice, 0 },
	{ hipMemoryTypeManaged, hipMemAttachGlobal },
	{ hipMemoryTypeManaged, hipMemAttachHost },
	{ hipMemoryTypeHost, hipHostMallocDefault },
	{ hipMemoryTypeHost, hipHostMallocPortable },
	{ hipMemoryTypeHost, hipHostMallocMapped },
	{ hipMemoryTypeHost, HOST_FLAGS },
};

static struct origin *find_origin(hipMemoryType type, unsigned int flags)
{
	for (size_t i = 0; i < ARRAY_SIZE(origins); i++)
		if (origins[i].type == type && origins[i].flags == flags)
			return &origins[i];
	return shim_fail(NULL, "flags %#x is not valid", flags);
}

/* Returns NULL for memory that HIP did not allocate or register. */
static const struct origin *origin_of(const struct shim_region *region)
{
	uintptr_t offset = (uintptr_t)region->owner - (uintptr_t)origins;

	return offset < sizeof(origins) ? region->owner : NULL;
}

static hipMemoryType type_of(const struct shim_region *region)
{
	const struct origin *origin = origin_of(region);

	if (origin)
		return origin->type;
	return region->device == FERRY_DEVICE_HOST ? hipMemoryTypeHost : hipMemoryTypeDevice;
}

bool hip_is_device_memory(const struct shim_region *region)
{
	return type_of(region) == hipMemoryTypeDevice;
}

static int allocate(void **pointer, size_t size, hipMemoryType type, unsigned int flags)
{
	uint32_t device = type == hipMemoryTypeHost ? FERRY_DEVICE_HOST : hip_current_device();
	struct origin *origin = find_origin(type, flags);

	if (!pointer)
		return shim_fail(-EINVAL, "ptr is NULL");
	*pointer = NULL;
	if (!origin)
		return -EINVAL;
	return size ? shim_alloc(device, size, 0, origin, pointer) : shim_open();
}

hipError_t hipMalloc(void **ptr, size_t size)
{
	return hip_result(allocate(ptr, size, hipMemoryTypeDevice, 0));
}

hipError_t hipMallocManaged(void **ptr, size_t size, unsigned int flags)
{
	return hip_result(allocate(ptr, size, hipMemoryTypeManaged, flags));
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned int flags)
{
	return hip_result(allocate(ptr, size, hipMemoryTypeHost, flags));
}

hipError_t hipHostRegister(void *hostPtr, size_t sizeBytes, unsigned int flags)
{
	struct origin *origin = find_origin(hipMemoryTypeHost, flags);

	if (!hostPtr || !sizeBytes)
		return hip_fail(-EINVAL, "hostPtr is NULL, or sizeBytes is 0");
	return hip_result(origin ? shim_pin(hostPtr, sizeBytes, 0, origin) : -EINVAL);
}

/* Frees memory that HIP made as one of @kinds, after HIP's work. Other pointers give @refusal. */
static int release(void *base, uint32_t kinds, int refusal)
{
	struct shim_region region;

	if (!shim_region_find(base, &region))
		return shim_fail(refusal, "%p is unknown, or was freed already", base);
	if (region.base != base)
		return shim_fail(refusal, "%p is inside the memory that begins at %p", base,
				 region.base);
	if (!origin_of(&region) || !(region.kind & kinds))
		return shim_fail(refusal, "%p is freed by another call", base);
	return hip_wait_for_device(region.device) ?: shim_free(base, kinds);
}

hipError_t hipFree(void *ptr)
{
	if (!ptr)
		return hip_result(shim_open());
	return hip_result(release(ptr, SHIM_MEMORY_DEVICE | SHIM_MEMORY_HOST, -HIP_EPOINTER));
}

hipError_t hipHostFree(void *ptr)
{
	return hip_result(ptr ? release(ptr, SHIM_MEMORY_HOST, -EINVAL) : 0);
}

hipError_t hipHostUnregister(void *hostPtr)
{
	return hip_result(release(hostPtr, SHIM_MEMORY_PINNED, -HIP_ENOTREGISTERED));
}

hipError_t hipMemGetInfo(size_t *free, size_t *total)
{
	struct ferry_info info = {};
	int err = shim_sys_info(&info);

	if (!err && free)
		*free = info.out_memory_available;
	if (!err && total)
		*total = info.out_memory_total;
	return hip_result(err);
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t *pbase, size_t *psize, hipDeviceptr_t dptr)
{
	struct shim_region region;

	if (!shim_region_find(dptr, &region))
		return hip_fail(-HIP_ENOTFOUND, "%p is not in any allocation", dptr);
	if (pbase)
		*pbase = region.base;
	if (psize)
		*psize = region.length;
	return hipSuccess;
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *ptr)
{
	const struct origin *origin;
	struct shim_region region;
	hipMemoryType type;

	if (!attributes || !ptr)
		return hip_fail(-EINVAL, "%s is NULL", ptr ? "attributes" : "ptr");
	if (!shim_region_find(ptr, &region)) {
		*attributes =
			(hipPointerAttribute_t){ .type = hipMemoryTypeUnregistered, .device = -1 };
		return hipSuccess;
	}

	type = type_of(&region);
	origin = origin_of(&region);
	*attributes = (hipPointerAttribute_t){
		.type = type,
		.device = (int)(type == hipMemoryTypeHost ? hip_current_device() : region.device),
		.devicePointer = (void *)ptr,
		.hostPointer = type == hipMemoryTypeDevice ? NULL : (void *)ptr,
		.isManaged = type == hipMemoryTypeManaged,
		.allocationFlags = origin ? origin->flags : 0,
	};
	return hipSuccess;
}
