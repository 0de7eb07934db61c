// SPDX-License-Identifier: MIT
/* Notifies, within a process and between processes. */
#include <stdlib.h>

#include "acl/private.h"
#include "core/stream/shared_counter.h"

/* The vendor's library checks only this bound, and then looks at one bit. */
#define MAX_IMPORT_FLAGS 3

struct notify {
	struct shim_object object;
	struct shim_shared_counter counter;
};

static void release_notify(void *object)
{
	struct notify *notify = object;

	shim_shared_counter_destroy(&notify->counter);
	free(notify);
}

const struct shim_object_type acl_notify_type = { "notify", release_notify };

/* Takes over the counter, also when it fails. */
static aclError publish(const char *call, struct shim_shared_counter *counter, aclrtNotify *handle)
{
	struct notify *notify = malloc(sizeof(*notify));
	int err;

	if (!notify) {
		shim_shared_counter_destroy(counter);
		return acl_fail(call, ACL_ERROR_RT_MEMORY_ALLOCATION, "out of memory");
	}
	notify->counter = *counter;
	err = shim_object_publish(notify, &acl_notify_type);
	if (err)
		release_notify(notify);
	else
		*handle = notify->object.handle;
	return acl_result(call, err);
}

static aclError find_notify(const char *call, aclrtNotify handle, struct notify **notify)
{
	if (!handle)
		return acl_fail_null(call, "notify");
	*notify = shim_object_get(handle, &acl_notify_type);
	return *notify ? ACL_SUCCESS : acl_fail_core(call, -EBADF);
}

static aclError fail_flags(const char *call, uint64_t flags)
{
	return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "unknown flags %#llx",
			(unsigned long long)flags);
}

aclError aclrtCreateNotify(aclrtNotify *notify, uint64_t flags)
{
	struct shim_shared_counter counter;
	uint32_t device;
	aclError code;

	if (!notify)
		return acl_fail_null(__func__, "notify");
	if (flags > ACL_NOTIFY_DEVICE_USE_ONLY)
		return fail_flags(__func__, flags);
	code = acl_current_device(__func__, &device);
	if (!code)
		code = acl_result(__func__, shim_shared_counter_create(&counter, device));
	return code ? code : publish(__func__, &counter, notify);
}

aclError aclrtDestroyNotify(aclrtNotify notify)
{
	SHIM_AUTO struct notify *found = NULL;
	aclError code = find_notify(__func__, notify, &found);

	if (!code)
		shim_object_retire(found);
	return code;
}

aclError aclrtRecordNotify(aclrtNotify notify, aclrtStream stream)
{
	SHIM_AUTO struct shim_stream *target = NULL;
	SHIM_AUTO struct notify *found = NULL;
	aclError code = find_notify(__func__, notify, &found);

	if (!code)
		code = acl_stream_for_work(__func__, stream, &target);
	if (code)
		return code;
	return acl_result(__func__, shim_notify_record(&found->counter, target,
						       acl_cookie(ACL_CALL_RECORD_NOTIFY)));
}

aclError aclrtWaitAndResetNotify(aclrtNotify notify, aclrtStream stream, uint32_t timeoutSeconds)
{
	SHIM_AUTO struct shim_stream *target = NULL;
	SHIM_AUTO struct notify *found = NULL;
	aclError code = find_notify(__func__, notify, &found);

	if (!code)
		code = acl_stream_for_work(__func__, stream, &target);
	if (code)
		return code;
	if (found->counter.imported && found->counter.device != target->config.device)
		return acl_fail(
			__func__, ACL_ERROR_RT_PARAM_INVALID,
			"the notify was created on physical device %u, and cannot be waited for on %u; let the side that waits create it",
			found->counter.device, target->config.device);
	return acl_result(__func__, shim_notify_wait(&found->counter, target,
						     acl_cookie(ACL_CALL_WAIT_NOTIFY),
						     timeoutSeconds * NSEC_PER_SEC));
}

aclError aclrtNotifyGetExportKey(aclrtNotify notify, char *key, size_t len, uint64_t flags)
{
	SHIM_AUTO struct notify *found = NULL;
	aclError code = find_notify(__func__, notify, &found);
	uint32_t share_flags = flags ? FERRY_SHARE_ANY_PROCESS : 0;
	struct shim_key made;

	if (!code)
		code = acl_check_key_room(__func__, key, len);
	if (!code && flags && flags != ACL_RT_NOTIFY_EXPORT_FLAG_DISABLE_PID_VALIDATION)
		code = fail_flags(__func__, flags);
	if (!code)
		code = acl_need_context(__func__);
	if (!code)
		code = acl_share_result(__func__, shim_shared_counter_export(&found->counter,
									     SHIM_COUNTER_NOTIFY,
									     share_flags, &made));
	if (!code)
		shim_key_to_text(&made, key);
	return code;
}

aclError aclrtNotifySetImportPid(aclrtNotify notify, int32_t *pids, size_t count)
{
	SHIM_AUTO struct notify *found = NULL;
	aclError code = pids ? find_notify(__func__, notify, &found) :
			       acl_fail_null(__func__, "pid");

	if (!code && !count)
		code = acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "the number of pids is 0");
	if (!code)
		code = acl_need_context(__func__);
	if (code)
		return code;
	return acl_share_result(__func__, shim_shared_counter_allow(&found->counter, pids, count));
}

aclError aclrtNotifyImportByKey(aclrtNotify *notify, const char *key, uint64_t flags)
{
	bool enable_peer = flags & ACL_RT_NOTIFY_IMPORT_FLAG_ENABLE_PEER_ACCESS;
	struct shim_shared_counter counter;
	struct shim_key parsed;
	uint32_t device;
	aclError code;
	int err;

	if (!notify)
		return acl_fail_null(__func__, "notify");
	if (key && flags > MAX_IMPORT_FLAGS)
		return fail_flags(__func__, flags);
	code = acl_parse_key(__func__, key, &parsed);
	if (!code)
		code = acl_current_device(__func__, &device);
	if (code)
		return code;
	err = shim_shared_counter_import(&counter, &parsed, SHIM_COUNTER_NOTIFY, device,
					 enable_peer ? FERRY_IMPORT_ENABLE_PEER : 0);
	return err ? acl_share_result(__func__, err) : publish(__func__, &counter, notify);
}
