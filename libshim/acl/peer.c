// SPDX-License-Identifier: MIT
/* Tells how two devices are linked, and sets peer access between them. */
#include "acl/private.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"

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
