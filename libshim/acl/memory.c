// SPDX-License-Identifier: MIT
/* Allocating device and host memory, and asking about it. */
#include <unistd.h>

#include "acl/private.h"
#include "core/device/ioctl.h"
#include "core/memory/alloc.h"

#define POLICY_MASK 0xff
#define HUGE_FIRST_THRESHOLD ((size_t)1 << 20)

char acl_memory_owner;

/* Whether a card would use huge pages, which decides where an export may begin. */
static bool is_huge(aclrtMemMallocPolicy policy, size_t size)
{
	switch (policy & POLICY_MASK) {
	case ACL_MEM_MALLOC_NORMAL_ONLY:
	case ACL_MEM_MALLOC_NORMAL_ONLY_P2P:
		return false;
	case ACL_MEM_MALLOC_HUGE_ONLY:
	case ACL_MEM_MALLOC_HUGE_ONLY_P2P:
	case ACL_MEM_MALLOC_HUGE1G_ONLY:
	case ACL_MEM_MALLOC_HUGE1G_ONLY_P2P:
		return true;
	default:
		return size > HUGE_FIRST_THRESHOLD;
	}
}

static aclError check_request(const char *call, void **address, size_t size, uint32_t *device)
{
	if (!address)
		return acl_fail_null(call, "the place for the address");
	if (!size)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "the size is 0");
	return acl_current_device(call, device);
}

static aclError apply_config(const char *call, const aclrtMallocConfig *config, uint32_t *device)
{
	aclError code = ACL_SUCCESS;

	if (config->numAttrs && !config->attrs)
		return acl_fail_null(call, "cfg->attrs");
	for (size_t i = 0; !code && i < config->numAttrs; i++) {
		const aclrtMallocAttribute *attribute = &config->attrs[i];

		if (attribute->attr == ACL_RT_MEM_ATTR_DEVICE_ID)
			code = acl_physical_device(call, (int32_t)attribute->value.deviceId,
						   device);
		else if ((unsigned int)attribute->attr > ACL_RT_MEM_ATTR_VA_FLAG)
			code = acl_fail(call, ACL_ERROR_RT_PARAM_INVALID,
					"attribute %zu has the unknown type %d", i,
					attribute->attr);
	}
	return code;
}

static aclError allocate(const char *call, void **address, size_t size, aclrtMemMallocPolicy policy,
			 const aclrtMallocConfig *config)
{
	uint32_t flags = SHIM_REGION_GUARDED, device = 0;
	aclError code = check_request(call, address, size, &device);

	if (!code && config)
		code = apply_config(call, config, &device);
	if (code)
		return code;
	if (is_huge(policy, size))
		flags |= SHIM_REGION_HUGE;
	if (policy & ACL_MEM_ACCESS_USER_SPACE_READONLY)
		flags |= SHIM_REGION_READ_ONLY;
	return acl_result(call, shim_alloc(device, size, flags, &acl_memory_owner, address));
}

aclError aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
	return allocate(__func__, devPtr, size, policy, NULL);
}

aclError aclrtMallocAlign32(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
	return allocate(__func__, devPtr, size, policy, NULL);
}

aclError aclrtMallocCached(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
	return allocate(__func__, devPtr, size, policy, NULL);
}

aclError aclrtMallocWithCfg(void **devPtr, size_t size, aclrtMemMallocPolicy policy,
			    aclrtMallocConfig *cfg)
{
	return allocate(__func__, devPtr, size, policy, cfg);
}

aclError aclrtFree(void *devPtr)
{
	if (!devPtr)
		return acl_fail_null(__func__, "devPtr");
	return acl_result(__func__, shim_free(devPtr, SHIM_MEMORY_DEVICE));
}

aclError aclrtMallocHost(void **hostPtr, size_t size)
{
	uint32_t device;
	aclError code = check_request(__func__, hostPtr, size, &device);

	if (code)
		return code;
	return acl_result(__func__,
			  shim_alloc(FERRY_DEVICE_HOST, size, 0, &acl_memory_owner, hostPtr));
}

aclError aclrtFreeHost(void *hostPtr)
{
	if (!hostPtr)
		return acl_fail_null(__func__, "hostPtr");
	return acl_result(__func__, shim_free(hostPtr, SHIM_MEMORY_HOST));
}

/* Every device and every kind of memory draws on the machine's one pool. */
aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *freeBytes, size_t *totalBytes)
{
	struct ferry_info info = { .flags = 0 };
	aclError code;

	if (!freeBytes || !totalBytes)
		return acl_fail_null(__func__, freeBytes ? "total" : "free");
	if ((unsigned int)attr > ACL_MEM_P2P_HUGE1G)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "unknown kind of memory %d",
				attr);
	code = acl_need_context(__func__);
	if (!code)
		code = acl_result(__func__, shim_sys_info(&info));
	if (code)
		return code;
	*freeBytes = info.out_memory_available;
	*totalBytes = info.out_memory_total;
	return ACL_SUCCESS;
}

aclError aclrtPointerGetAttributes(const void *ptr, aclrtPtrAttributes *attributes)
{
	struct shim_region region;

	if (!ptr || !attributes)
		return acl_fail_null(__func__, ptr ? "attributes" : "ptr");
	*attributes = (aclrtPtrAttributes){ .location.type = ACL_MEM_LOCATION_TYPE_UNREGISTERED };
	if (!shim_region_find(ptr, &region))
		return ACL_SUCCESS;

	attributes->pageSize = getpagesize();
	if (region.flags & SHIM_REGION_HUGE || region.kind == SHIM_MEMORY_MAPPING)
		attributes->pageSize = SHIM_HUGE_PAGE_BYTES;
	attributes->location.type = ACL_MEM_LOCATION_TYPE_HOST;
	if (region.device != FERRY_DEVICE_HOST) {
		attributes->location.type = ACL_MEM_LOCATION_TYPE_DEVICE;
		attributes->location.id = acl_device_id(region.device);
	}
	return ACL_SUCCESS;
}

aclError aclrtMemGetAddressRange(void *ptr, void **base, size_t *size)
{
	struct shim_region region;

	if (!ptr || (!base && !size))
		return acl_fail_null(__func__, ptr ? "each of base and size" : "ptr");
	if (!shim_region_find(ptr, &region))
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "%p is in no allocation",
				ptr);
	if (base)
		*base = region.base;
	if (size)
		*size = region.length;
	return ACL_SUCCESS;
}
