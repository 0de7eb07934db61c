// SPDX-License-Identifier: MIT
/* Device memory shared by key. */
#include "acl/private.h"
#include "core/base/product.h"
#include "core/memory/ipc.h"
#include "core/memory/region.h"
#include "core/stream/task.h"

#define MAX_PIDS_PER_CALL 31

aclError acl_check_key_room(const char *call, const char *key, size_t length)
{
	if (!key)
		return acl_fail_null(call, "key");
	if (length < FERRY_KEY_TEXT_BYTES)
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID,
				"len is %zu, but a key takes %d bytes", length,
				FERRY_KEY_TEXT_BYTES);
	return ACL_SUCCESS;
}

/* Every call that takes a key needs a context, and misses that before it looks the key up. */
aclError acl_parse_key(const char *call, const char *text, struct shim_key *key)
{
	aclError code = text ? acl_need_context(call) : acl_fail_null(call, "key");
	int err;

	if (code)
		return code;
	err = shim_key_from_text(text, key);
	return err == -EINVAL ? acl_fail_core(call, err) : acl_share_result(call, err);
}

static aclError check_flags(const char *call, uint64_t flags)
{
	if (flags <= 1)
		return ACL_SUCCESS;
	return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "flags must be 0 or 1, not %llu",
			(unsigned long long)flags);
}

aclError aclrtIpcMemGetExportKey(void *devPtr, size_t size, char *key, size_t len, uint64_t flags)
{
	uint32_t share_flags = FERRY_SHARE_PEER_ACCESS | (flags ? FERRY_SHARE_ANY_PROCESS : 0);
	struct shim_region region;
	struct shim_key made;
	aclError code;

	if (!devPtr)
		return acl_fail_null(__func__, "devPtr");
	code = acl_check_key_room(__func__, key, len);
	if (!code && !size)
		code = acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "the size is 0");
	if (!code)
		code = check_flags(__func__, flags);
	if (!code)
		code = acl_need_context(__func__);
	if (code)
		return code;
	if (shim_region_find(devPtr, &region) && region.device == FERRY_DEVICE_HOST)
		return acl_fail(__func__, ACL_ERROR_RT_DRV_INTERNAL_ERROR,
				"%p is host memory; only device memory has keys", devPtr);

	code = acl_share_result(__func__, shim_memory_export(devPtr, size, share_flags, &made));
	if (!code)
		shim_key_to_text(&made, key);
	return code;
}

static aclError allow(const char *call, const char *text, const int32_t *pids, size_t count)
{
	struct shim_key key;
	aclError code;

	if (!count || count > MAX_PIDS_PER_CALL)
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID,
				"one call takes 1 to %d pids, not %zu", MAX_PIDS_PER_CALL, count);
	code = acl_parse_key(call, text, &key);
	return code ? code : acl_share_result(call, shim_share_allow(&key, pids, count));
}

aclError aclrtIpcMemSetImportPid(const char *key, int32_t *pids, size_t count)
{
	if (!key || !pids)
		return acl_fail_null(__func__, key ? "pid" : "key");
	return allow(__func__, key, pids, count);
}

/* This machine is the only server, so every sdid is taken to be one of its devices. */
aclError aclrtIpcMemImportPidInterServer(const char *key, aclrtServerPid *serverPids, size_t count)
{
	aclError code = acl_result(__func__, shim_require(SHIM_FEATURE_IPC_INTER_SERVER,
							  "sharing between servers"));

	if (!code && (!key || !serverPids || !count))
		code = acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "%s",
				!key ? "key is NULL" : "there are no serverPids");
	for (size_t i = 0; !code && i < count; i++) {
		if (serverPids[i].pid)
			code = allow(__func__, key, serverPids[i].pid, serverPids[i].num);
		else
			code = acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID,
					"serverPids[%zu].pid is NULL", i);
	}
	return code;
}

aclError aclrtIpcMemSetAttr(const char *key, aclrtIpcMemAttrType type, uint64_t attr)
{
	bool sio = attr == ACL_RT_IPC_MEM_ATTR_ACCESS_LINK_SIO;
	int err =
		shim_require(SHIM_FEATURE_IPC_LINK_ATTRIBUTE, "a choice of link for shared memory");
	struct shim_key parsed;
	aclError code;

	if (err)
		return acl_fail_core(__func__, err);
	if (!key)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "key is NULL");
	if (type != ACL_RT_IPC_MEM_ATTR_ACCESS_LINK)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID,
				"type %d is not ACL_RT_IPC_MEM_ATTR_ACCESS_LINK", type);
	if (attr > ACL_RT_IPC_MEM_ATTR_ACCESS_LINK_UB_MULTI_PORT_PATH)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID,
				"attr %llu is neither SIO (0) nor HCCS (1)",
				(unsigned long long)attr);
	if (!sio && attr != ACL_RT_IPC_MEM_ATTR_ACCESS_LINK_HCCS)
		return acl_fail(__func__, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
				"product %s has no UB paths; use SIO (0) or HCCS (1)",
				shim_product()->name);
	code = acl_parse_key(__func__, key, &parsed);
	if (code)
		return code;

	err = shim_share_set_link(&parsed, sio ? FERRY_LINK_SIO : FERRY_LINK_HCCS);
	return err == -EPERM ? acl_fail_core(__func__, err) : acl_share_result(__func__, err);
}

aclError aclrtIpcMemImportByKey(void **devPtr, const char *key, uint64_t flags)
{
	struct shim_import_config config = {
		.enable_peer_access = flags == ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS,
		.region_flags = SHIM_REGION_GUARDED,
		.owner = &acl_memory_owner,
	};
	struct shim_key parsed;
	aclError code;

	if (!devPtr || !key)
		return acl_fail_null(__func__, key ? "devPtr" : "key");
	code = check_flags(__func__, flags);
	if (!code)
		code = acl_parse_key(__func__, key, &parsed);
	if (!code)
		code = acl_current_device(__func__, &config.device);
	return code ? code :
		      acl_share_result(__func__, shim_memory_import(&parsed, &config, devPtr));
}

aclError aclrtIpcMemClose(const char *key)
{
	struct shim_key parsed;
	aclError code = acl_parse_key(__func__, key, &parsed);
	uint32_t device;

	if (!code)
		code = acl_current_device(__func__, &device);
	if (code)
		return code;

	/* Programs launch a kernel on shared memory, and close its key with no synchronise. */
	shim_wait_running_tasks(NULL);
	return acl_share_result(__func__, shim_memory_close(&parsed, device));
}
