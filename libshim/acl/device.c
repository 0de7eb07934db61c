// SPDX-License-Identifier: MIT
/* Which devices a program sees, what they are, and peer access between them. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/base/settings.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"

#define VISIBLE_VARIABLE "ASCEND_RT_VISIBLE_DEVICES"

/* The physical device behind each id. It is fixed once the count is not zero. */
static uint32_t visible[FERRY_MAX_DEVICES];
static SHIM_PER_PROCESS _Atomic uint32_t visible_count;
static SHIM_PER_PROCESS pthread_mutex_t visible_lock = PTHREAD_MUTEX_INITIALIZER;

/* Returns how many it stored, or a negative errno. As on a card, a device too high ends the list. */
static int parse_visible(const char *list)
{
	uint64_t seen = 0;
	int count = 0;

	for (const char *next = list; *next; next += strspn(next, " ")) {
		char *end;
		long device = strtol(next, &end, 10);
		bool is_number = end != next;

		next = end + strspn(end, " ");
		if (!is_number || (*next && *next++ != ','))
			return shim_fail(-EINVAL, "%s=%s is not a list of device ids, such as 2,3",
					 VISIBLE_VARIABLE, list);
		if (device < 0 || device >= shim_device_count())
			break;
		if (seen & 1ULL << device)
			return shim_fail(-EINVAL, "%s=%s names device %ld twice", VISIBLE_VARIABLE,
					 list, device);
		seen |= 1ULL << device;
		visible[count++] = device;
	}
	if (!count)
		return shim_fail(-ENODEV, "%s=%s begins with none of the devices 0 to %u",
				 VISIBLE_VARIABLE, list, shim_device_count() - 1);
	return count;
}

static int find_devices(void)
{
	const char *list;
	int err, count;

	if (likely(visible_count))
		return 0;
	err = shim_open();
	if (err)
		return err;

	SHIM_LOCKED(&visible_lock);
	if (visible_count)
		return 0;
	list = getenv(VISIBLE_VARIABLE);
	if (list && *list) {
		count = parse_visible(list);
		if (count < 0)
			return count;
	} else {
		for (count = 0; count < (int)shim_device_count(); count++)
			visible[count] = count;
	}
	visible_count = count;
	return 0;
}

aclError acl_physical_device(const char *call, int32_t id, uint32_t *device)
{
	int err = find_devices();

	if (err)
		return acl_fail_core(call, err);
	if (id < 0 || (uint32_t)id >= visible_count)
		return acl_fail(call, ACL_ERROR_RT_INVALID_DEVICEID,
				"there is no device %d: the ids are 0 to %u (see %s)", id,
				visible_count - 1,
				visible_count < shim_device_count() ? VISIBLE_VARIABLE :
								      "FERRY_DEVICES");
	*device = visible[id];
	return ACL_SUCCESS;
}

int32_t acl_device_id(uint32_t device)
{
	for (uint32_t id = 0; id < visible_count; id++)
		if (visible[id] == device)
			return (int32_t)id;
	return (int32_t)device;
}

aclError aclrtGetDeviceCount(uint32_t *count)
{
	int err;

	if (!count)
		return acl_fail_null(__func__, "count");
	err = find_devices();
	*count = visible_count;
	return acl_result(__func__, err);
}

aclError aclrtGetLogicDevIdByUserDevId(int32_t userDevId, int32_t *logicDevId)
{
	if (!logicDevId)
		return acl_fail_null(__func__, "logicDevId");
	return acl_physical_device(__func__, userDevId, (uint32_t *)logicDevId);
}

/* Logical and physical ids differ only in a container that was given some of the cards. */
aclError aclrtGetPhyDevIdByLogicDevId(int32_t logicDevId, int32_t *phyDevId)
{
	int err;

	if (!phyDevId)
		return acl_fail_null(__func__, "phyDevId");
	err = shim_check_device(logicDevId);
	if (!err)
		*phyDevId = logicDevId;
	return acl_result(__func__, err);
}

const char *aclrtGetSocName(void)
{
	return acl_result(__func__, shim_configure()) ? NULL : shim_product()->soc_name;
}

aclError aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t *value)
{
	const struct shim_product *product;
	uint32_t device = 0;
	aclError code;

	if (!value)
		return acl_fail_null(__func__, "value");
	code = acl_physical_device(__func__, (int32_t)deviceId, &device);
	if (code)
		return code;

	product = shim_product();
	switch (attr) {
	case ACL_DEV_ATTR_AICPU_CORE_NUM:
		*value = product->ai_cpus;
		break;
	case ACL_DEV_ATTR_AICORE_CORE_NUM:
	case ACL_DEV_ATTR_CUBE_CORE_NUM:
		*value = product->cube_cores;
		break;
	case ACL_DEV_ATTR_VECTOR_CORE_NUM:
		*value = product->vector_cores;
		break;
	case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
		*value = (int64_t)product->memory_bytes;
		break;
	case ACL_DEV_ATTR_L2_CACHE_SIZE:
		*value = (int64_t)product->l2_cache_bytes;
		break;
	case ACL_DEV_ATTR_PHY_CHIP_ID:
		*value = device / product->package_devices;
		break;
	case ACL_DEV_ATTR_SUPER_POD_DEVICE_ID:
		*value = device;
		break;
	default:
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "unknown attribute %d", attr);
	}
	return ACL_SUCCESS;
}

static aclError find_pair(const char *call, int32_t id, int32_t peer_id,
			  struct ferry_peer_access *pair)
{
	aclError code;

	if (id == peer_id)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "device %d is not its own peer", id);
	code = acl_physical_device(call, id, &pair->device);
	return code ? code : acl_physical_device(call, peer_id, &pair->peer);
}

aclError aclrtGetDevicesTopo(uint32_t deviceId, uint32_t otherDeviceId, uint64_t *value)
{
	struct ferry_peer_access pair = { .flags = 0 };
	enum ferry_link link;
	aclError code;

	if (!value)
		return acl_fail_null(__func__, "value");
	code = find_pair(__func__, (int32_t)deviceId, (int32_t)otherDeviceId, &pair);
	if (code)
		return code;

	link = shim_link_between(pair.device, pair.peer);
	if (link == FERRY_LINK_SIO)
		*value = ACL_RT_DEVS_TOPOLOGY_SIO;
	else if (link != FERRY_LINK_HCCS)
		*value = shim_has_direct_path(pair.device, pair.peer) ? ACL_RT_DEVS_TOPOLOGY_PIX :
									ACL_RT_DEVS_TOPOLOGY_SYS;
	else if (shim_product()->package_devices > 1)
		*value = ACL_RT_DEVS_TOPOLOGY_HCCS_SW;
	else
		*value = ACL_RT_DEVS_TOPOLOGY_HCCS;
	return ACL_SUCCESS;
}

aclError aclrtDeviceGetBareTgid(int32_t *pid)
{
	int err;

	if (!pid)
		return acl_fail_null(__func__, "pid");
	err = shim_open();
	if (!err)
		*pid = shim_limits()->out_host_pid;
	return acl_result(__func__, err);
}

aclError aclrtDeviceCanAccessPeer(int32_t *canAccessPeer, int32_t deviceId, int32_t peerDeviceId)
{
	struct ferry_peer_access pair = { .flags = 0 };
	aclError code = find_pair(__func__, deviceId, peerDeviceId, &pair);

	if (code)
		return code;
	if (!canAccessPeer)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "canAccessPeer is NULL");
	*canAccessPeer = shim_has_direct_path(pair.device, pair.peer);
	return ACL_SUCCESS;
}

static aclError change_peer_access(const char *call, int32_t peer_id, uint32_t change)
{
	struct ferry_peer_access pair = { .flags = change };
	uint32_t device;
	aclError code = acl_current_device(call, &device);

	if (!code)
		code = find_pair(call, acl_device_id(device), peer_id, &pair);
	if (code)
		return code;
	if (!shim_has_direct_path(pair.device, pair.peer))
		return acl_fail(call, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
				"on product %s, device %d has no direct path to device %d",
				shim_product()->name, acl_device_id(device), peer_id);
	return acl_result(call, shim_sys_peer_access(&pair));
}

aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags)
{
	if (flags)
		return acl_fail(__func__, ACL_ERROR_FEATURE_UNSUPPORTED, "flags must be 0, not %#x",
				flags);
	return change_peer_access(__func__, peerDeviceId, FERRY_PEER_ENABLE);
}

aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId)
{
	return change_peer_access(__func__, peerDeviceId, FERRY_PEER_DISABLE);
}

aclError aclrtDevicePeerAccessStatus(int32_t deviceId, int32_t peerDeviceId, int32_t *status)
{
	struct ferry_peer_access pair = { .flags = 0 };
	aclError code;

	if (!status)
		return acl_fail_null(__func__, "status");
	code = find_pair(__func__, deviceId, peerDeviceId, &pair);
	if (!code)
		code = acl_result(__func__, shim_sys_peer_access(&pair));
	if (!code)
		*status = (int32_t)pair.out_enabled;
	return code;
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode)
{
	if (mode == ACL_RT_OVERFLOW_MODE_SATURATION)
		return acl_fail(__func__, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
				"saturation is not supported; overflow always gives Inf or NaN");
	if (mode != ACL_RT_OVERFLOW_MODE_INFNAN)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "unknown mode %d", mode);
	return acl_need_context(__func__);
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode *mode)
{
	if (!mode)
		return acl_fail_null(__func__, "mode");
	*mode = ACL_RT_OVERFLOW_MODE_INFNAN;
	return acl_need_context(__func__);
}
