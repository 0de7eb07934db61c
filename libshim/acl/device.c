// SPDX-License-Identifier: MIT
/* Decides which devices a program sees, describes them, and sets peer access between them. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/base/settings.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/memory/capacity.h"

#define VISIBLE_VARIABLE "ASCEND_RT_VISIBLE_DEVICES"

/* This gives the physical device for each id. It never changes once the count has been set. */
static uint32_t visible[FERRY_MAX_DEVICES];
static SHIM_PER_PROCESS _Atomic uint32_t visible_count;
static SHIM_PER_PROCESS pthread_mutex_t visible_lock = PTHREAD_MUTEX_INITIALIZER;

/*
 * Fills visible[], and returns the count. As on a card, a device that does not exist ends the list.
 */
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
	for (int id = 1; id < count; id++) {
		if (visible[id] > visible[id - 1])
			continue;
		if (shim_warn("EE1001: %s=%s does not ascend, and a card then finds no device",
			      VISIBLE_VARIABLE, list))
			return -ENODEV;
		break;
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

int acl_physical_device(int32_t id, uint32_t *device)
{
	int err = find_devices();

	if (err)
		return err;
	if (id < 0 || (uint32_t)id >= visible_count)
		return shim_fail(-ENXIO, "there is no device %d: the ids are 0 to %u (see %s)", id,
				 visible_count - 1,
				 visible_count < shim_device_count() ? VISIBLE_VARIABLE :
								       "FERRY_DEVICES");
	*device = visible[id];
	return 0;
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
	int err = shim_need(count) ?: find_devices();

	if (count)
		*count = visible_count;
	return acl_result(err);
}

aclError aclrtGetLogicDevIdByUserDevId(int32_t userDevId, int32_t *logicDevId)
{
	return acl_result(shim_need(logicDevId) ?:
				  acl_physical_device(userDevId, (uint32_t *)logicDevId));
}

/* A card's logical and physical ids differ only in a container. Here they are always the same. */
aclError aclrtGetPhyDevIdByLogicDevId(int32_t logicDevId, int32_t *phyDevId)
{
	int err = shim_need(phyDevId) ?: shim_check_device(logicDevId);

	if (!err)
		*phyDevId = logicDevId;
	return acl_result(err);
}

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

static int find_pair(int32_t id, int32_t peer_id, struct ferry_peer_access *pair)
{
	if (id == peer_id)
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "device %d is not its own peer", id);
	return acl_physical_device(id, &pair->device) ?: acl_physical_device(peer_id, &pair->peer);
}

static uint64_t topology(uint32_t device, uint32_t peer)
{
	enum ferry_link link = shim_link_between(device, peer);
	bool switched = shim_product()->package_devices > 1;

	if (link == FERRY_LINK_SIO)
		return ACL_RT_DEVS_TOPOLOGY_SIO;
	if (link == FERRY_LINK_HCCS)
		return switched ? ACL_RT_DEVS_TOPOLOGY_HCCS_SW : ACL_RT_DEVS_TOPOLOGY_HCCS;
	return shim_has_direct_path(device, peer) ? ACL_RT_DEVS_TOPOLOGY_PIX :
						    ACL_RT_DEVS_TOPOLOGY_SYS;
}

aclError aclrtGetDevicesTopo(uint32_t deviceId, uint32_t otherDeviceId, uint64_t *value)
{
	struct ferry_peer_access pair = { .flags = 0 };
	int err = shim_need(value) ?: find_pair((int32_t)deviceId, (int32_t)otherDeviceId, &pair);

	if (!err)
		*value = topology(pair.device, pair.peer);
	return acl_result(err);
}

aclError aclrtDeviceGetBareTgid(int32_t *pid)
{
	int err = shim_need(pid) ?: shim_open();

	if (!err)
		*pid = shim_limits()->out_host_pid;
	return acl_result(err);
}

aclError aclrtDeviceCanAccessPeer(int32_t *canAccessPeer, int32_t deviceId, int32_t peerDeviceId)
{
	struct ferry_peer_access pair = { .flags = 0 };
	int err = find_pair(deviceId, peerDeviceId, &pair);

	if (err)
		return acl_result(err);
	if (!canAccessPeer)
		return acl_fail(-EINVAL, "canAccessPeer is NULL");
	*canAccessPeer = shim_has_direct_path(pair.device, pair.peer);
	return ACL_SUCCESS;
}

static int change_peer_access(int32_t peer_id, uint32_t change)
{
	struct ferry_peer_access pair = { .flags = change };
	uint32_t device;
	int err = acl_current_device(&device) ?: find_pair(acl_device_id(device), peer_id, &pair);

	if (err)
		return err;
	if (!shim_has_direct_path(pair.device, pair.peer))
		return shim_fail(-EOPNOTSUPP,
				 "on product %s, device %d has no direct path to device %d",
				 shim_product()->name, acl_device_id(device), peer_id);
	return shim_sys_peer_access(&pair);
}

aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags)
{
	if (flags)
		return acl_fail(-ACL_ERROR_FEATURE_UNSUPPORTED, "flags must be 0, not %#x", flags);
	return acl_result(change_peer_access(peerDeviceId, FERRY_PEER_ENABLE));
}

aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId)
{
	return acl_result(change_peer_access(peerDeviceId, FERRY_PEER_DISABLE));
}

aclError aclrtDevicePeerAccessStatus(int32_t deviceId, int32_t peerDeviceId, int32_t *status)
{
	struct ferry_peer_access pair = { .flags = 0 };
	int err = shim_need(status) ?: find_pair(deviceId, peerDeviceId, &pair);

	if (!err)
		err = shim_sys_peer_access(&pair);
	if (!err)
		*status = (int32_t)pair.out_enabled;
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
