// SPDX-License-Identifier: MIT
/* Implements virtual memory: physical allocations, reserved addresses, and mappings. */
#include <inttypes.h>

#include "acl/private.h"
#include "core/base/product.h"
#include "core/memory/region.h"
#include "core/memory/virtual.h"

#define GIANT_PAGE_BYTES ((size_t)1 << 30)

/* Programs compute a NUMA node from their device, so any node stands for the host. */
static int find_location(const aclrtMemLocation *location, uint32_t *device)
{
	*device = FERRY_DEVICE_HOST;
	switch (location->type) {
	case ACL_MEM_LOCATION_TYPE_DEVICE:
		return acl_physical_device((int32_t)location->id, device);
	case ACL_MEM_LOCATION_TYPE_HOST:
	case ACL_MEM_LOCATION_TYPE_HOST_NUMA:
		return 0;
	default:
		return shim_fail(-ACL_ERROR_INVALID_PARAM,
				 "location type %d is not DEVICE, HOST or HOST_NUMA",
				 location->type);
	}
}

static bool is_ddr(aclrtMemAttr attr)
{
	return attr == ACL_DDR_MEM_HUGE || attr == ACL_DDR_MEM_NORMAL ||
	       attr == ACL_DDR_MEM_P2P_HUGE || attr == ACL_DDR_MEM_P2P_NORMAL;
}

static bool is_giant(aclrtMemAttr attr)
{
	return attr == ACL_HBM_MEM_HUGE1G || attr == ACL_HBM_MEM_P2P_HUGE1G ||
	       attr == ACL_MEM_HUGE1G || attr == ACL_MEM_P2P_HUGE1G;
}

static int read_properties(const aclrtPhysicalMemProp *properties, uint32_t *device,
			   size_t *granularity)
{
	int err = properties ? find_location(&properties->location, device) : acl_null("prop");
	aclrtMemAttr attr;

	if (err)
		return err;

	attr = properties->memAttr;
	if (attr < ACL_DDR_MEM_HUGE || attr > ACL_MEM_P2P_HUGE1G)
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "memAttr %d names no size of page",
				 attr);
	if (is_ddr(attr) && *device != FERRY_DEVICE_HOST && !shim_has(SHIM_FEATURE_DDR_MEMORY))
		return shim_fail(-ACL_ERROR_INVALID_PARAM,
				 "memAttr %d is DDR memory, but the devices of product %s have HBM",
				 attr, shim_product()->name);
	*granularity = is_giant(attr) ? GIANT_PAGE_BYTES : SHIM_HUGE_PAGE_BYTES;
	return 0;
}

/* Each of these fields has only one value, which is zero. */
static int warn_unless_zero(const char *field, uint64_t value)
{
	if (value && shim_warn("prop->%s is %" PRIu64 ", and a card takes only 0", field, value))
		return -ACL_ERROR_INVALID_PARAM;
	return 0;
}

aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp *prop,
					  aclrtMemGranularityOptions option, size_t *granularity)
{
	size_t found = 0;
	uint32_t device;
	int err;

	if (shim_need(granularity))
		return acl_result(-SHIM_ENULL);
	if ((unsigned int)option > ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED)
		return acl_fail(-EINVAL, "unknown option %d", option);
	err = read_properties(prop, &device, &found) ?:
		      warn_unless_zero("handleType", prop->handleType);
	if (!err)
		err = warn_unless_zero("allocationType", prop->allocationType) ?:
			      warn_unless_zero("reserve", prop->reserve);
	if (!err)
		*granularity = found;
	return acl_result(err);
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle *handle, size_t size,
			     const aclrtPhysicalMemProp *prop, uint64_t flags)
{
	size_t granularity = 0;
	uint32_t device = 0;
	int err = shim_need(handle) ?: read_properties(prop, &device, &granularity);

	if (!err)
		err = acl_check_size(size) ?: acl_check_zero("flags", flags);
	if (!err)
		err = acl_check_zero("handleType", prop->handleType);
	if (!err)
		err = acl_check_zero("allocationType", prop->allocationType);
	if (!err)
		err = acl_need_context() ?: warn_unless_zero("reserve", prop->reserve);
	return acl_result(err ?: shim_physical_create(device, size, granularity, handle));
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle)
{
	return acl_result(shim_need(handle) ?: shim_physical_free(handle));
}

aclError aclrtReserveMemAddress(void **virPtr, size_t size, size_t alignment, void *expectPtr,
				uint64_t flags)
{
	int err = shim_need(virPtr) ?: acl_check_size(size);

	if (!err)
		err = acl_check_zero("alignment", alignment);
	if (!err)
		err = acl_check_one_flag(flags, -ACL_ERROR_INVALID_PARAM);
	if (!err)
		err = acl_need_context() ?: shim_address_reserve(size, &expectPtr);
	if (!err)
		*virPtr = expectPtr;
	return acl_result(err);
}

aclError aclrtReleaseMemAddress(void *virPtr)
{
	return acl_result(shim_need(virPtr) ?: shim_address_release(virPtr));
}

aclError aclrtMapMem(void *virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle,
		     uint64_t flags)
{
	int err = shim_need(virPtr) ?: shim_need(handle);

	if (!err)
		err = acl_check_size(size) ?: acl_check_zero("flags", flags);
	if (!err)
		err = acl_check_zero("offset", offset) ?: acl_need_context();
	return acl_result(err ?: shim_virtual_map(virPtr, size, handle, SHIM_REGION_GUARDED));
}

aclError aclrtUnmapMem(void *virPtr)
{
	return acl_result(shim_need(virPtr) ?: shim_virtual_unmap(virPtr));
}

static int read_access(const aclrtMemAccessDesc *access, uint32_t *device, uint32_t *flags)
{
	if (access->flags == ACL_RT_MEM_ACCESS_FLAGS_NONE)
		*flags = SHIM_REGION_NO_ACCESS;
	else if (access->flags == ACL_RT_MEM_ACCESS_FLAGS_READ)
		*flags = SHIM_REGION_READ_ONLY;
	else if (access->flags == ACL_RT_MEM_ACCESS_FLAGS_READWRITE)
		*flags = 0;
	else
		return shim_fail(-EINVAL, "unknown access flags %d", access->flags);
	return find_location(&access->location, device);
}

aclError aclrtMemSetAccess(void *virPtr, size_t size, aclrtMemAccessDesc *desc, size_t count)
{
	int err = shim_need(virPtr) ?: shim_need(desc);
	uint32_t device = 0, flags = 0;

	if (!err && !count)
		err = shim_fail(-ACL_ERROR_INVALID_PARAM, "count is 0");
	if (!err)
		err = acl_check_size(size) ?: acl_need_context();

	/* All are checked before any takes effect. */
	for (size_t i = 0; !err && i < count; i++)
		err = read_access(&desc[i], &device, &flags);
	for (size_t i = 0; !err && i < count; i++) {
		read_access(&desc[i], &device, &flags);
		err = shim_virtual_set_access(virPtr, size, device, flags);
	}
	return acl_result(err);
}

aclError aclrtMemRetainAllocationHandle(void *virPtr, aclrtDrvMemHandle *handle)
{
	int err = shim_need(virPtr) ?: shim_need(handle);

	return acl_result(err ?: shim_physical_retain(virPtr, handle));
}
