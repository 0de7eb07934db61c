// SPDX-License-Identifier: MIT
/* Allocating, registering and identifying memory. */
#include "core/device/open.h"
#include "core/memory/alloc.h"
#include "core/memory/capacity.h"
#include "core/stream/ordered_memory.h"
#include "hip/private.h"

#define HOST_MALLOC_FLAGS                                                           \
	(hipHostMallocPortable | hipHostMallocMapped | hipHostMallocWriteCombined | \
	 hipHostMallocNumaUser | hipHostMallocCoherent | hipHostMallocNonCoherent)
#define HOST_REGISTER_FLAGS                                                          \
	(hipHostRegisterPortable | hipHostRegisterMapped | hipHostRegisterIoMemory | \
	 hipHostRegisterReadOnly)

/* All valid flags lie in the lowest four bits and the highest three, and so fit into seven. */
#define LOW_FLAGS 0xfU
#define HIGH_FLAGS_SHIFT 25
#define PACKED_FLAGS 128

/* If HIP made a region, its owner points at the byte here that stands for its type and flags. */
static char origins[(hipMemoryTypeManaged + 1) * PACKED_FLAGS];

static void *origin(hipMemoryType type, unsigned int flags)
{
	return &origins[type * PACKED_FLAGS + ((flags & LOW_FLAGS) | flags >> HIGH_FLAGS_SHIFT)];
}

static size_t origin_index(const struct shim_region *region)
{
	return (uintptr_t)region->owner - (uintptr_t)origins;
}

static bool is_hips(const struct shim_region *region)
{
	return origin_index(region) < sizeof(origins);
}

static hipMemoryType type_of(const struct shim_region *region)
{
	if (is_hips(region))
		return origin_index(region) / PACKED_FLAGS;
	return region->device == FERRY_DEVICE_HOST ? hipMemoryTypeHost : hipMemoryTypeDevice;
}

static unsigned int flags_of(const struct shim_region *region)
{
	unsigned int packed = is_hips(region) ? origin_index(region) % PACKED_FLAGS : 0;

	return (packed & LOW_FLAGS) | (packed & ~LOW_FLAGS) << HIGH_FLAGS_SHIFT;
}

bool hip_is_device_memory(const struct shim_region *region)
{
	return type_of(region) == hipMemoryTypeDevice;
}

static bool are_valid(hipMemoryType type, unsigned int flags)
{
	if (type == hipMemoryTypeDevice)
		return flags <= hipDeviceMallocContiguous;
	if (type == hipMemoryTypeManaged)
		return flags == hipMemAttachGlobal || flags == hipMemAttachHost;
	return !(flags & ~HOST_MALLOC_FLAGS) &&
	       !((flags & hipHostMallocCoherent) && (flags & hipHostMallocNonCoherent));
}

static int allocate(void **pointer, size_t size, hipMemoryType type, unsigned int flags)
{
	uint32_t device = FERRY_DEVICE_HOST;
	int err;

	if (!pointer)
		return shim_fail(-EINVAL, "ptr is NULL");
	*pointer = NULL;
	if (!are_valid(type, flags))
		return shim_fail(-EINVAL, "flags %#x is not valid", flags);
	err = type == hipMemoryTypeHost ? shim_open() : hip_current_device(&device);
	if (err || !size)
		return err;
	return shim_alloc(device, size,
			  type == hipMemoryTypeDevice && !flags ? hip_guard_flag() : 0,
			  origin(type, flags), pointer);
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

hipError_t hipExtMallocWithFlags(void **ptr, size_t sizeBytes, unsigned int flags)
{
	if (flags == hipMallocSignalMemory && sizeBytes != sizeof(uint64_t))
		return hip_fail(-EINVAL, "signal memory has 8 bytes, not %zu", sizeBytes);
	return hip_result(allocate(ptr, sizeBytes, hipMemoryTypeDevice, flags));
}

hipError_t hipMallocAsync(void **dev_ptr, size_t size, hipStream_t handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = shim_need(dev_ptr) ?: hip_stream_get(handle, &stream);

	if (err)
		return hip_result(err);
	*dev_ptr = NULL;
	if (size)
		err = shim_stream_alloc(stream, size, hip_guard_flag(),
					origin(hipMemoryTypeDevice, 0), dev_ptr);
	return hip_result(err);
}

hipError_t hipHostRegister(void *hostPtr, size_t sizeBytes, unsigned int flags)
{
	uint32_t access = flags & hipHostRegisterReadOnly ? SHIM_REGION_READ_ONLY : 0;

	if (!hostPtr || !sizeBytes)
		return hip_fail(-EINVAL, "hostPtr is NULL, or sizeBytes is 0");
	if (flags & ~HOST_REGISTER_FLAGS)
		return hip_fail(-EINVAL, "flags %#x is not valid", flags);
	return hip_result(shim_pin(hostPtr, sizeBytes, access, origin(hipMemoryTypeHost, flags)));
}

hipError_t hipHostGetDevicePointer(void **devPtr, void *hstPtr, unsigned int flags)
{
	struct shim_region region;

	if (!devPtr)
		return hip_fail(-EINVAL, "devPtr is NULL");
	if (flags)
		return hip_fail(-EINVAL, "flags is %#x, and must be 0", flags);
	if (!shim_region_find(hstPtr, &region))
		return hip_fail(-EINVAL, "%p is neither allocated by HIP nor registered", hstPtr);
	*devPtr = hstPtr;
	return hipSuccess;
}

/* Finds the region at @base. Fails with -EINVAL, or -HIP_EPOINTER unless HIP made it as @kinds. */
static int find_own(void *base, uint32_t kinds, struct shim_region *region)
{
	if (!shim_region_expect(base, region))
		return shim_fail(-EINVAL, "%p is unknown, or was freed already", base);
	if (region->base != base)
		return shim_fail(-EINVAL, "%p is inside the memory that begins at %p", base,
				 region->base);
	if (!is_hips(region) || !(region->kind & kinds))
		return shim_fail(-HIP_EPOINTER, "%p is freed by another call", base);
	return 0;
}

static int free_after_work(const struct shim_region *region)
{
	return hip_wait_for_busy_streams(region->device) ?: shim_free(region->base, region->kind);
}

hipError_t hipFree(void *ptr)
{
	struct shim_region region;
	int err;

	if (!ptr)
		return hip_result(shim_open());
	err = find_own(ptr, SHIM_MEMORY_DEVICE | SHIM_MEMORY_HOST, &region);
	return hip_result(err ?: free_after_work(&region));
}

hipError_t hipFreeAsync(void *dev_ptr, hipStream_t handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = hip_stream_get(handle, &stream);
	struct shim_region region;

	if (err || !dev_ptr)
		return hip_result(err);
	if (find_own(dev_ptr, SHIM_MEMORY_DEVICE, &region))
		return hip_result(-EINVAL);
	return hip_result(shim_stream_free(stream, hip_cookie(HIP_CALL_FREE_ASYNC), &region));
}

hipError_t hipHostFree(void *ptr)
{
	struct shim_region region;

	if (!ptr)
		return hipSuccess;
	if (find_own(ptr, SHIM_MEMORY_HOST, &region))
		return hip_result(-EINVAL);
	return hip_result(free_after_work(&region));
}

hipError_t hipHostUnregister(void *hostPtr)
{
	struct shim_region region;

	if (find_own(hostPtr, SHIM_MEMORY_PINNED, &region))
		return hip_result(-HIP_ENOTREGISTERED);
	return hip_result(free_after_work(&region));
}

void hip_free_all(uint32_t device)
{
	struct shim_region region = { 0 };

	while (shim_region_next(region.base, &region))
		if (is_hips(&region) && region.device == device)
			shim_free_anyway(region.base, SHIM_MEMORY_DEVICE);
}

hipError_t hipMemGetInfo(size_t *free, size_t *total)
{
	struct shim_capacity capacity;
	uint32_t device;
	int err = hip_current_device(&device) ?: shim_device_capacity(device, &capacity);

	if (!err && free)
		*free = capacity.free;
	if (!err && total)
		*total = capacity.total;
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
	struct shim_region region;
	hipMemoryType type;

	if (!attributes || !ptr)
		return hip_fail(-EINVAL, "%s is NULL", ptr ? "attributes" : "ptr");
	if (!shim_region_find(ptr, &region)) {
		*attributes = (hipPointerAttribute_t){ .type = hipMemoryTypeUnregistered,
						       .device = hipInvalidDeviceId };
		return hipSuccess;
	}

	type = type_of(&region);
	*attributes = (hipPointerAttribute_t){
		.type = type,
		.device = type == hipMemoryTypeHost ? hip_current_id() :
						      hip_device_id(region.device),
		.devicePointer = (void *)ptr,
		.hostPointer = type == hipMemoryTypeDevice ? NULL : (void *)ptr,
		.isManaged = type == hipMemoryTypeManaged,
		.allocationFlags = flags_of(&region),
	};
	return hipSuccess;
}
