// SPDX-License-Identifier: MIT
/*
 * Lets another process reach a physical allocation by a *token*, which ACL calls a shareable
 * handle.
 */
#include <string.h>

#include "acl/private.h"
#include "core/memory/virtual.h"

/* A token of this type is a uint64_t. The calls without "V2" know no other. */
#define INTEGER_TOKEN ACL_MEM_SHARE_HANDLE_TYPE_DEFAULT

/* A fabric handle begins with this. An integer has room only for a short key. */
struct token {
	struct shim_key key;
	struct shim_host_mark mark;
};

static size_t token_bytes(aclrtMemSharedHandleType type)
{
	return type == ACL_MEM_SHARE_HANDLE_TYPE_FABRIC ? sizeof(struct token) : sizeof(uint64_t);
}

static int check_token(const void *token, aclrtMemSharedHandleType type)
{
	if (!token)
		return acl_null("shareableHandle");
	if (type != ACL_MEM_SHARE_HANDLE_TYPE_FABRIC && type != INTEGER_TOKEN)
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "unknown type of handle %d", type);
	return acl_need_context();
}

static int read_token(const void *token, aclrtMemSharedHandleType type, struct shim_key *key)
{
	int err = check_token(token, type);
	struct token given = { 0 };

	if (!err)
		memcpy(&given, token, token_bytes(type));
	*key = given.key;
	return err ?: acl_share_error(shim_key_check_host(key, given.mark));
}

static int export_token(aclrtDrvMemHandle handle, uint64_t flags, aclrtMemSharedHandleType type,
			void *token)
{
	int err = shim_need(handle) ?: acl_check_one_flag(flags, -ACL_ERROR_INVALID_PARAM);
	uint32_t share_flags = flags ? FERRY_SHARE_ANY_PROCESS : 0;
	struct shim_key key;

	if (type == INTEGER_TOKEN)
		share_flags |= FERRY_SHARE_SHORT_KEY;
	if (!err)
		err = check_token(token, type);
	if (!err)
		err = acl_share_error(shim_physical_export(handle, share_flags, &key));
	if (err)
		return err;
	if (type == ACL_MEM_SHARE_HANDLE_TYPE_FABRIC)
		memset(token, 0, sizeof(aclrtMemFabricHandle));
	memcpy(token, &(struct token){ key, shim_key_mark(&key) }, token_bytes(type));
	return 0;
}

static int allow_token(const void *token, aclrtMemSharedHandleType type, const int32_t *pids,
		       size_t count)
{
	struct shim_key key;
	int err;

	if (!pids || !count)
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "there are no pids");
	err = read_token(token, type, &key);
	return err ?: acl_share_error(shim_share_allow(&key, pids, count));
}

static int import_token(const void *token, aclrtMemSharedHandleType type, uint32_t device,
			aclrtDrvMemHandle *handle)
{
	struct shim_key key;
	int err = shim_need(handle) ?: read_token(token, type, &key);

	if (err)
		return err;
	if (type == INTEGER_TOKEN && shim_share_is_own(&key))
		return shim_fail(
			-ACL_ERROR_RT_DRV_INTERNAL_ERROR,
			"this process exported the handle, and only another can import it");
	return acl_share_error(shim_physical_import(&key, device, handle));
}

aclError aclrtMemExportToShareableHandle(aclrtDrvMemHandle handle, aclrtMemHandleType handleType,
					 uint64_t flags, uint64_t *shareableHandle)
{
	int err = acl_check_zero("handleType", handleType);

	return acl_result(err ?: export_token(handle, flags, INTEGER_TOKEN, shareableHandle));
}

aclError aclrtMemExportToShareableHandleV2(aclrtDrvMemHandle handle, uint64_t flags,
					   aclrtMemSharedHandleType shareType,
					   void *shareableHandle)
{
	return acl_result(export_token(handle, flags, shareType, shareableHandle));
}

aclError aclrtMemSetPidToShareableHandle(uint64_t shareableHandle, int32_t *pids, size_t count)
{
	return acl_result(allow_token(&shareableHandle, INTEGER_TOKEN, pids, count));
}

aclError aclrtMemSetPidToShareableHandleV2(void *shareableHandle,
					   aclrtMemSharedHandleType shareType, int32_t *pids,
					   size_t count)
{
	return acl_result(allow_token(shareableHandle, shareType, pids, count));
}

aclError aclrtMemImportFromShareableHandle(uint64_t shareableHandle, int32_t deviceId,
					   aclrtDrvMemHandle *handle)
{
	uint32_t device;
	int err = acl_physical_device(deviceId, &device);

	return acl_result(err ?: import_token(&shareableHandle, INTEGER_TOKEN, device, handle));
}

aclError aclrtMemImportFromShareableHandleV2(void *shareableHandle,
					     aclrtMemSharedHandleType shareType, uint64_t flags,
					     aclrtDrvMemHandle *handle)
{
	uint32_t device;
	int err = acl_check_zero("flags", flags) ?: acl_current_device(&device);

	return acl_result(err ?: import_token(shareableHandle, shareType, device, handle));
}
