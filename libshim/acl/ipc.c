// SPDX-License-Identifier: MIT
/* Shares device memory between processes by key. */
#include "acl/private.h"
#include "core/base/product.h"
#include "core/memory/ipc.h"
#include "core/memory/region.h"
#include "core/stream/task.h"

#define MAX_PIDS_PER_CALL 31

int acl_check_key_room(const char *key, size_t length)
{
	if (!key)
		return acl_null("key");
	if (length < FERRY_KEY_TEXT_BYTES)
		return shim_fail(-EINVAL, "len is %zu, but a key takes %d bytes", length,
				 FERRY_KEY_TEXT_BYTES);
	return 0;
}

static int parse_with(typeof(shim_key_from_text) *reader, const char *text, struct shim_key *key)
{
	int err = text ? acl_need_context() : acl_null("key");

	if (err)
		return err;
	err = reader(text, key);
	return err == -EINVAL ? err : acl_share_error(err);
}

int acl_parse_key(const char *text, struct shim_key *key)
{
	return parse_with(shim_key_from_text, text, key);
}

aclError aclrtIpcMemGetExportKey(void *devPtr, size_t size, char *key, size_t len, uint64_t flags)
{
	uint32_t share_flags = FERRY_SHARE_PEER_ACCESS | (flags ? FERRY_SHARE_ANY_PROCESS : 0);
	int err = shim_need(devPtr) ?: acl_check_key_room(key, len);
	struct shim_region region;
	struct shim_key made;

	if (!err && acl_check_size(size))
		err = -EINVAL;
	if (!err)
		err = acl_check_one_flag(flags, -EINVAL) ?: acl_need_context();
	if (err)
		return acl_result(err);
	if (shim_region_find(devPtr, &region) && region.device == FERRY_DEVICE_HOST)
		return acl_fail(-ACL_ERROR_RT_DRV_INTERNAL_ERROR,
				"%p is host memory; only device memory has keys", devPtr);

	err = shim_memory_export(devPtr, size, share_flags, &made);
	if (!err)
		shim_key_to_text(&made, key);
	return acl_result(acl_share_error(err));
}

static int allow(const char *text, const int32_t *pids, size_t count)
{
	struct shim_key key;

	if (!count || count > MAX_PIDS_PER_CALL)
		return shim_fail(-EINVAL, "one call takes 1 to %d pids, not %zu", MAX_PIDS_PER_CALL,
				 count);
	return acl_parse_key(text, &key) ?: acl_share_error(shim_share_allow(&key, pids, count));
}

aclError aclrtIpcMemSetImportPid(const char *key, int32_t *pids, size_t count)
{
	if (!key || !pids)
		return acl_result(acl_null(key ? "pid" : "key"));
	return acl_result(allow(key, pids, count));
}

/* A key works only on its own host, so every sdid is taken to be one of this host's devices. */
aclError aclrtIpcMemImportPidInterServer(const char *key, aclrtServerPid *serverPids, size_t count)
{
	int err = shim_require(SHIM_FEATURE_IPC_INTER_SERVER, "sharing between servers");

	if (!err && (!key || !serverPids || !count))
		err = shim_fail(-EINVAL, "%s", !key ? "key is NULL" : "there are no serverPids");
	for (size_t i = 0; !err && i < count; i++) {
		if (!serverPids[i].pid)
			return acl_fail(-EINVAL, "serverPids[%zu].pid is NULL", i);
		err = allow(key, serverPids[i].pid, serverPids[i].num);
	}
	return acl_result(err);
}

aclError aclrtIpcMemSetAttr(const char *key, aclrtIpcMemAttrType type, uint64_t attr)
{
	bool sio = attr == ACL_RT_IPC_MEM_ATTR_ACCESS_LINK_SIO;
	int err =
		shim_require(SHIM_FEATURE_IPC_LINK_ATTRIBUTE, "a choice of link for shared memory");
	struct shim_key parsed;

	if (err)
		return acl_result(err);
	if (!key)
		return acl_fail(-EINVAL, "key is NULL");
	if (type != ACL_RT_IPC_MEM_ATTR_ACCESS_LINK)
		return acl_fail(-EINVAL, "type %d is not ACL_RT_IPC_MEM_ATTR_ACCESS_LINK", type);
	if (attr > ACL_RT_IPC_MEM_ATTR_ACCESS_LINK_UB_MULTI_PORT_PATH)
		return acl_fail(-EINVAL, "attr %llu is neither SIO (0) nor HCCS (1)",
				(unsigned long long)attr);
	if (!sio && attr != ACL_RT_IPC_MEM_ATTR_ACCESS_LINK_HCCS)
		return acl_fail(-EOPNOTSUPP, "product %s has no UB paths; use SIO (0) or HCCS (1)",
				shim_product()->name);
	err = acl_parse_key(key, &parsed);
	if (err)
		return acl_result(err);

	if (shim_share_is_imported(&parsed) &&
	    shim_warn(
		    "aclrtIpcMemSetAttr comes after an import of the key, which keeps its link; set the attribute before handing the key out"))
		return acl_result(-EINVAL);
	err = shim_share_set_link(&parsed, sio ? FERRY_LINK_SIO : FERRY_LINK_HCCS);
	return acl_result(err == -EPERM ? err : acl_share_error(err));
}

aclError aclrtIpcMemImportByKey(void **devPtr, const char *key, uint64_t flags)
{
	struct shim_import_config config = {
		.enable_peer_access = flags == ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS,
		.region_flags = SHIM_REGION_GUARDED,
		.owner = &acl_memory_owner,
	};
	int err = shim_need(key) ?: shim_need(devPtr);
	struct shim_key parsed;

	if (!err)
		err = acl_check_one_flag(flags, -EINVAL);
	if (!err)
		err = acl_parse_key(key, &parsed) ?: acl_current_device(&config.device);
	return acl_result(err ?: acl_share_error(shim_memory_import(&parsed, &config, devPtr)));
}

aclError aclrtIpcMemClose(const char *key)
{
	struct shim_key parsed;
	uint32_t device;
	int err = parse_with(shim_any_key_from_text, key, &parsed) ?: acl_current_device(&device);

	if (err)
		return acl_result(err);

	/*
	 * Programs launch a kernel on shared memory, and close its key without synchronising first.
	 */
	shim_wait_all_running_tasks();
	return acl_result(acl_share_error(shim_memory_close(&parsed, device)));
}
