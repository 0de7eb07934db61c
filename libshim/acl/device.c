// SPDX-License-Identifier: MIT
/* Describes a device. */
#include "acl/private.h"
#include "core/base/settings.h"
#include "core/device/open.h"
#include "core/memory/capacity.h"

const char *aclrtGetSocName(void)
{
	return acl_result(shim_configure()) ? NULL : shim_product()->soc_name;
}

static int get_memory_size(uint32_t device, int64_t *value)
{
	struct shim_capacity capacity;
	int err = shim_peek_capacity(device, &capacity);

	if (!err)
		*value = (int64_t)capacity.total;
	return err;
}

static int get_attribute(uint32_t device, aclrtDevAttr attr, int64_t *value)
{
	const struct shim_product *product = shim_product();
	const int64_t values[][2] = {
		{ ACL_DEV_ATTR_AICPU_CORE_NUM, product->ai_cpus },
		{ ACL_DEV_ATTR_AICORE_CORE_NUM, product->cube_cores },
		{ ACL_DEV_ATTR_CUBE_CORE_NUM, product->cube_cores },
		{ ACL_DEV_ATTR_VECTOR_CORE_NUM, product->vector_cores },
		{ ACL_DEV_ATTR_L2_CACHE_SIZE, product->l2_cache_bytes },
		{ ACL_DEV_ATTR_PHY_CHIP_ID, device / product->package_devices },
		{ ACL_DEV_ATTR_SUPER_POD_DEVICE_ID, device },
	};

	if (attr == ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE)
		return get_memory_size(device, value);
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		if (values[i][0] == attr) {
			*value = values[i][1];
			return 0;
		}
	}
	return shim_fail(-EINVAL, "unknown attribute %d", attr);
}

aclError aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t *value)
{
	uint32_t device = 0;
	int err = shim_need(value) ?: acl_physical_device((int32_t)deviceId, &device);

	return acl_result(err ?: get_attribute(device, attr, value));
}

aclError aclrtDeviceGetBareTgid(int32_t *pid)
{
	int err = shim_need(pid) ?: shim_open();

	if (!err)
		*pid = shim_limits()->out_host_pid;
	return acl_result(err);
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode)
{
	if (mode == ACL_RT_OVERFLOW_MODE_SATURATION)
		return acl_fail(-EOPNOTSUPP,
				"saturation is not supported; overflow always gives Inf or NaN");
	if (mode != ACL_RT_OVERFLOW_MODE_INFNAN)
		return acl_fail(-EINVAL, "unknown mode %d", mode);
	return acl_result(acl_need_context());
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode *mode)
{
	if (shim_need(mode))
		return acl_result(-SHIM_ENULL);
	*mode = ACL_RT_OVERFLOW_MODE_INFNAN;
	return acl_result(acl_need_context());
}
