// SPDX-License-Identifier: MIT
/*
 * Implements notifies. A notify is a flag that one stream sets, and another waits for and clears.
 */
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

/* Makes a notify of a counter. If that fails, the counter is destroyed. */
static int publish(struct shim_shared_counter *counter, aclrtNotify *handle)
{
	struct notify *notify = malloc(sizeof(*notify));

	if (!notify) {
		shim_shared_counter_destroy(counter);
		return shim_no_memory();
	}
	notify->counter = *counter;
	return shim_object_finish(notify, &acl_notify_type, 0, handle);
}

static int fail_flags(uint64_t flags)
{
	return shim_fail(-EINVAL, "unknown flags %#llx", (unsigned long long)flags);
}

aclError aclrtCreateNotify(aclrtNotify *notify, uint64_t flags)
{
	struct shim_shared_counter counter;
	uint32_t device;
	int err = shim_need(notify);

	if (!err && flags > ACL_NOTIFY_DEVICE_USE_ONLY)
		err = fail_flags(flags);
	if (!err)
		err = acl_current_device(&device) ?: shim_shared_counter_create(&counter, device);
	return acl_result(err ?: publish(&counter, notify));
}

aclError aclrtDestroyNotify(aclrtNotify notify)
{
	return acl_result(acl_destroy(notify, &acl_notify_type));
}

aclError aclrtRecordNotify(aclrtNotify notify, aclrtStream stream)
{
	uint64_t cookie = acl_cookie(ACL_CALL_RECORD_NOTIFY);
	SHIM_AUTO struct shim_stream *queue = NULL;
	SHIM_AUTO struct notify *found = NULL;
	int err = acl_find(notify, &acl_notify_type, &found) ?: acl_stream_for_work(stream, &queue);

	return acl_result(err ?: shim_notify_record(&found->counter, queue, cookie));
}

aclError aclrtWaitAndResetNotify(aclrtNotify notify, aclrtStream stream, uint32_t timeoutSeconds)
{
	SHIM_AUTO struct shim_stream *queue = NULL;
	SHIM_AUTO struct notify *found = NULL;
	int err = acl_find(notify, &acl_notify_type, &found) ?: acl_stream_for_work(stream, &queue);

	if (err)
		return acl_result(err);
	if (found->counter.imported && found->counter.device != queue->config.device)
		return acl_fail(
			-EINVAL,
			"the notify was created on physical device %u, and cannot be waited for on %u; let the side that waits create it",
			found->counter.device, queue->config.device);
	return acl_result(shim_notify_wait(&found->counter, queue, acl_cookie(ACL_CALL_WAIT_NOTIFY),
					   timeoutSeconds * NSEC_PER_SEC));
}

aclError aclrtNotifyGetExportKey(aclrtNotify notify, char *key, size_t len, uint64_t flags)
{
	uint32_t share_flags = flags ? FERRY_SHARE_ANY_PROCESS : 0;
	SHIM_AUTO struct notify *found = NULL;
	int err = acl_find(notify, &acl_notify_type, &found) ?: acl_check_key_room(key, len);
	struct shim_key made;

	if (!err && flags && flags != ACL_RT_NOTIFY_EXPORT_FLAG_DISABLE_PID_VALIDATION)
		err = fail_flags(flags);
	if (!err)
		err = acl_need_context();
	if (err)
		return acl_result(err);
	err = shim_shared_counter_export(&found->counter, SHIM_COUNTER_NOTIFY, share_flags, &made);
	if (!err)
		shim_key_to_text(&made, key);
	return acl_result(acl_share_error(err));
}

aclError aclrtNotifySetImportPid(aclrtNotify notify, int32_t *pids, size_t count)
{
	SHIM_AUTO struct notify *found = NULL;
	int err = pids ? acl_find(notify, &acl_notify_type, &found) : acl_null("pid");

	if (!err)
		err = count ? acl_need_context() : shim_fail(-EINVAL, "the number of pids is 0");
	if (!err)
		err = acl_share_error(shim_shared_counter_allow(&found->counter, pids, count));
	return acl_result(err);
}

aclError aclrtNotifyImportByKey(aclrtNotify *notify, const char *key, uint64_t flags)
{
	bool enable_peer = flags & ACL_RT_NOTIFY_IMPORT_FLAG_ENABLE_PEER_ACCESS;
	struct shim_shared_counter counter;
	struct shim_key parsed;
	uint32_t device;
	int err = shim_need(notify) ?: shim_need(key);

	if (!err && flags > MAX_IMPORT_FLAGS)
		err = fail_flags(flags);
	if (!err)
		err = acl_parse_key(key, &parsed) ?: acl_current_device(&device);
	if (err)
		return acl_result(err);
	err = shim_shared_counter_import(&counter, &parsed, SHIM_COUNTER_NOTIFY, device,
					 enable_peer ? FERRY_IMPORT_ENABLE_PEER : 0);
	return acl_result(acl_share_error(err) ?: publish(&counter, notify));
}
