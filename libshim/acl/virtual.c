// SPDX-License-Identifier: MIT
/* Virtual memory and shareable handles. */
#include <string.h>

#include "acl/private.h"
#include "core/base/product.h"
#include "core/memory/region.h"
#include "core/memory/virtual.h"

#define GIANT_PAGE_BYTES ((size_t)1 << 30)

static aclError check_zero(const char *call, const char *name, uint64_t value)
{
	if (!value)
		return ACL_SUCCESS;
	return acl_fail(call, ACL_ERROR_INVALID_PARAM, "%s must be 0, not %llu", name,
			(unsigned long long)value);
}

static aclError check_flag(const char *call, uint64_t flags)
{
	if (flags <= 1)
		return ACL_SUCCESS;
	return acl_fail(call, ACL_ERROR_INVALID_PARAM, "flags must be 0 or 1, not %llu",
			(unsigned long long)flags);
}

static aclError check_size(const char *call, size_t size)
{
	return size ? ACL_SUCCESS : acl_fail(call, ACL_ERROR_INVALID_PARAM, "the size is 0");
}

/* Programs compute a NUMA node from their device, so any node stands for the host. */
static aclError find_location(const char *call, const aclrtMemLocation *location, uint32_t *device)
{
	*device = FERRY_DEVICE_HOST;
	switch (location->type) {
	case ACL_MEM_LOCATION_TYPE_DEVICE:
		return acl_physical_device(call, (int32_t)location->id, device);
	case ACL_MEM_LOCATION_TYPE_HOST:
	case ACL_MEM_LOCATION_TYPE_HOST_NUMA:
		return ACL_SUCCESS;
	default:
		return acl_fail(call, ACL_ERROR_INVALID_PARAM,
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

static aclError read_properties(const char *call, const aclrtPhysicalMemProp *properties,
				uint32_t *device, size_t *granularity)
{
	aclrtMemAttr attr;
	aclError code;

	if (!properties)
		return acl_fail_null(call, "prop");
	code = find_location(call, &properties->location, device);
	if (code)
		return code;

	attr = properties->memAttr;
	if (attr < ACL_DDR_MEM_HUGE || attr > ACL_MEM_P2P_HUGE1G)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "memAttr %d names no size of page",
				attr);
	if (is_ddr(attr) && *device != FERRY_DEVICE_HOST && !shim_has(SHIM_FEATURE_DDR_MEMORY))
		return acl_fail(call, ACL_ERROR_INVALID_PARAM,
				"memAttr %d is DDR memory, but the devices of product %s have HBM",
				attr, shim_product()->name);
	*granularity = is_giant(attr) ? GIANT_PAGE_BYTES : SHIM_HUGE_PAGE_BYTES;
	return ACL_SUCCESS;
}

aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp *prop,
					  aclrtMemGranularityOptions option, size_t *granularity)
{
	uint32_t device;

	if (!granularity)
		return acl_fail_null(__func__, "granularity");
	if ((unsigned int)option > ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "unknown option %d", option);
	return read_properties(__func__, prop, &device, granularity);
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle *handle, size_t size,
			     const aclrtPhysicalMemProp *prop, uint64_t flags)
{
	size_t granularity = 0;
	uint32_t device = 0;
	aclError code;

	if (!handle)
		return acl_fail_null(__func__, "handle");
	code = read_properties(__func__, prop, &device, &granularity);
	if (!code)
		code = check_size(__func__, size);
	if (!code)
		code = check_zero(__func__, "flags", flags);
	if (!code)
		code = check_zero(__func__, "handleType", prop->handleType);
	if (!code)
		code = check_zero(__func__, "allocationType", prop->allocationType);
	if (!code)
		code = acl_need_context(__func__);
	if (code)
		return code;
	return acl_result(__func__, shim_physical_create(device, size, granularity, handle));
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle)
{
	if (!handle)
		return acl_fail_null(__func__, "handle");
	return acl_result(__func__, shim_physical_free(handle));
}

aclError aclrtReserveMemAddress(void **virPtr, size_t size, size_t alignment, void *expectPtr,
				uint64_t flags)
{
	aclError code = virPtr ? check_size(__func__, size) : acl_fail_null(__func__, "virPtr");

	if (!code)
		code = check_zero(__func__, "alignment", alignment);
	if (!code)
		code = check_flag(__func__, flags);
	if (!code)
		code = acl_need_context(__func__);
	if (!code)
		code = acl_result(__func__, shim_address_reserve(size, &expectPtr));
	if (!code)
		*virPtr = expectPtr;
	return code;
}

aclError aclrtReleaseMemAddress(void *virPtr)
{
	if (!virPtr)
		return acl_fail_null(__func__, "virPtr");
	return acl_result(__func__, shim_address_release(virPtr));
}

aclError aclrtMapMem(void *virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle,
		     uint64_t flags)
{
	aclError code;

	if (!virPtr || !handle)
		return acl_fail_null(__func__, virPtr ? "handle" : "virPtr");
	code = check_size(__func__, size);
	if (!code)
		code = check_zero(__func__, "flags", flags);
	if (!code)
		code = check_zero(__func__, "offset", offset);
	if (!code)
		code = acl_need_context(__func__);
	if (code)
		return code;
	return acl_result(__func__, shim_virtual_map(virPtr, size, handle, SHIM_REGION_GUARDED));
}

aclError aclrtUnmapMem(void *virPtr)
{
	if (!virPtr)
		return acl_fail_null(__func__, "virPtr");
	return acl_result(__func__, shim_virtual_unmap(virPtr));
}

static aclError read_access(const char *call, const aclrtMemAccessDesc *access, uint32_t *device,
			    uint32_t *flags)
{
	switch (access->flags) {
	case ACL_RT_MEM_ACCESS_FLAGS_NONE:
		*flags = SHIM_REGION_NO_ACCESS;
		break;
	case ACL_RT_MEM_ACCESS_FLAGS_READ:
		*flags = SHIM_REGION_READ_ONLY;
		break;
	case ACL_RT_MEM_ACCESS_FLAGS_READWRITE:
		*flags = 0;
		break;
	default:
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "unknown access flags %d",
				access->flags);
	}
	return find_location(call, &access->location, device);
}

aclError aclrtMemSetAccess(void *virPtr, size_t size, aclrtMemAccessDesc *desc, size_t count)
{
	uint32_t device = 0, flags = 0;
	aclError code;

	if (!virPtr || !desc)
		return acl_fail_null(__func__, virPtr ? "desc" : "virPtr");
	if (!count)
		return acl_fail(__func__, ACL_ERROR_INVALID_PARAM, "count is 0");
	code = check_size(__func__, size);
	if (!code)
		code = acl_need_context(__func__);

	/* All are checked before any takes effect. */
	for (size_t i = 0; !code && i < count; i++)
		code = read_access(__func__, &desc[i], &device, &flags);
	for (size_t i = 0; !code && i < count; i++) {
		read_access(__func__, &desc[i], &device, &flags);
		code = acl_result(__func__, shim_virtual_set_access(virPtr, size, device, flags));
	}
	return code;
}

aclError aclrtMemRetainAllocationHandle(void *virPtr, aclrtDrvMemHandle *handle)
{
	if (!virPtr || !handle)
		return acl_fail_null(__func__, virPtr ? "handle" : "virPtr");
	return acl_result(__func__, shim_physical_retain(virPtr, handle));
}

/* A token begins with the key: all of it in a fabric handle, and a short one in an integer. */
static aclError check_token(const char *call, const void *token, aclrtMemSharedHandleType type,
			    size_t *key_bytes)
{
	bool fabric = type == ACL_MEM_SHARE_HANDLE_TYPE_FABRIC;

	*key_bytes = fabric ? FERRY_KEY_BYTES : sizeof(uint64_t);
	if (!token)
		return acl_fail_null(call, "shareableHandle");
	if (!fabric && type != ACL_MEM_SHARE_HANDLE_TYPE_DEFAULT)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "unknown type of handle %d", type);
	return acl_need_context(call);
}

static aclError read_token(const char *call, const void *token, aclrtMemSharedHandleType type,
			   struct shim_key *key)
{
	size_t key_bytes;
	aclError code = check_token(call, token, type, &key_bytes);

	memset(key, 0, sizeof(*key));
	if (!code)
		memcpy(key, token, key_bytes);
	return code;
}

static aclError export_token(const char *call, aclrtDrvMemHandle handle, uint64_t flags,
			     aclrtMemSharedHandleType type, void *token)
{
	aclError code = handle ? check_flag(call, flags) : acl_fail_null(call, "handle");
	uint32_t share_flags = flags ? FERRY_SHARE_ANY_PROCESS : 0;
	struct shim_key key;
	size_t key_bytes;

	if (type == ACL_MEM_SHARE_HANDLE_TYPE_DEFAULT)
		share_flags |= FERRY_SHARE_SHORT_KEY;
	if (!code)
		code = check_token(call, token, type, &key_bytes);
	if (!code)
		code = acl_share_result(call, shim_physical_export(handle, share_flags, &key));
	if (code)
		return code;
	if (type == ACL_MEM_SHARE_HANDLE_TYPE_FABRIC)
		memset(token, 0, sizeof(aclrtMemFabricHandle));
	memcpy(token, &key, key_bytes);
	return ACL_SUCCESS;
}

static aclError allow_token(const char *call, const void *token, aclrtMemSharedHandleType type,
			    const int32_t *pids, size_t count)
{
	struct shim_key key;
	aclError code;

	if (!pids || !count)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "there are no pids");
	code = read_token(call, token, type, &key);
	return code ? code : acl_share_result(call, shim_share_allow(&key, pids, count));
}

static aclError import_token(const char *call, const void *token, aclrtMemSharedHandleType type,
			     uint32_t device, aclrtDrvMemHandle *handle)
{
	struct shim_key key;
	aclError code;

	if (!handle)
		return acl_fail_null(call, "handle");
	code = read_token(call, token, type, &key);
	if (code)
		return code;
	if (type == ACL_MEM_SHARE_HANDLE_TYPE_DEFAULT && shim_share_is_own(&key))
		return acl_fail(call, ACL_ERROR_RT_DRV_INTERNAL_ERROR,
				"this process exported the handle, and only another can import it");
	return acl_share_result(call, shim_physical_import(&key, device, handle));
}

aclError aclrtMemExportToShareableHandle(aclrtDrvMemHandle handle, aclrtMemHandleType handleType,
					 uint64_t flags, uint64_t *shareableHandle)
{
	aclError code = check_zero(__func__, "handleType", handleType);

	if (code)
		return code;
	return export_token(__func__, handle, flags, ACL_MEM_SHARE_HANDLE_TYPE_DEFAULT,
			    shareableHandle);
}

aclError aclrtMemExportToShareableHandleV2(aclrtDrvMemHandle handle, uint64_t flags,
					   aclrtMemSharedHandleType shareType,
					   void *shareableHandle)
{
	return export_token(__func__, handle, flags, shareType, shareableHandle);
}

aclError aclrtMemSetPidToShareableHandle(uint64_t shareableHandle, int32_t *pids, size_t count)
{
	return allow_token(__func__, &shareableHandle, ACL_MEM_SHARE_HANDLE_TYPE_DEFAULT, pids,
			   count);
}

aclError aclrtMemSetPidToShareableHandleV2(void *shareableHandle,
					   aclrtMemSharedHandleType shareType, int32_t *pids,
					   size_t count)
{
	return allow_token(__func__, shareableHandle, shareType, pids, count);
}

aclError aclrtMemImportFromShareableHandle(uint64_t shareableHandle, int32_t deviceId,
					   aclrtDrvMemHandle *handle)
{
	uint32_t device;
	aclError code = acl_physical_device(__func__, deviceId, &device);

	if (code)
		return code;
	return import_token(__func__, &shareableHandle, ACL_MEM_SHARE_HANDLE_TYPE_DEFAULT, device,
			    handle);
}

aclError aclrtMemImportFromShareableHandleV2(void *shareableHandle,
					     aclrtMemSharedHandleType shareType, uint64_t flags,
					     aclrtDrvMemHandle *handle)
{
	aclError code = check_zero(__func__, "flags", flags);
	uint32_t device;

	if (!code)
		code = acl_current_device(__func__, &device);
	return code ? code : import_token(__func__, shareableHandle, shareType, device, handle);
}
