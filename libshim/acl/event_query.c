// SPDX-License-Identifier: MIT
/* The host's side of events: it queries them, waits for them and reads their times. */
#include "acl/private.h"
#include "core/base/clock.h"

static int wait_on_host(struct acl_event *event, uint64_t deadline)
{
	int err;

	if (event->kind != EVENT_IPC)
		return shim_event_wait(&event->record, deadline);
	err = shim_shared_event_wait(&event->counter, &event->record, deadline);
	if (err != -ECANCELED)
		return err;
	/* The counter tells of an abort at once, while a kernel before our record may still run. */
	return shim_event_wait(&event->record, deadline) ?: err;
}

/* Tells whether the event was never recorded, or its latest record has been reset by now. */
static bool is_clear(struct acl_event *event)
{
	SHIM_LOCKED(&event->lock);
	return !event->records ||
	       (event->records <= event->cleared && !shim_event_wait(&event->reset, 0));
}

static int query(aclrtEvent handle, bool is_old_call, bool *complete)
{
	SHIM_AUTO struct acl_event *event = NULL;
	int err = acl_find(handle, &acl_event_type, &event);

	if (!err && is_old_call)
		err = acl_event_check_use(event, USE_OLD_QUERY, "aclrtQueryEvent");
	if (!err)
		err = wait_on_host(event, 0);
	*complete = !err && !(acl_event_is_limited(event->kind) && is_clear(event));
	return err == -ETIME ? 0 : err;
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status)
{
	bool complete;
	int err = shim_need(status) ?: query(event, false, &complete);

	if (!err)
		*status = complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE :
				     ACL_EVENT_RECORDED_STATUS_NOT_READY;
	return acl_result(err);
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status)
{
	bool complete;
	int err = shim_need(status) ?: query(event, true, &complete);

	if (!err)
		*status = complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
	return acl_result(err);
}

static bool waits_have_ended(struct acl_event *event)
{
	SHIM_LOCKED(&event->lock);

	for (size_t i = 0; i < event->waits.count; i++)
		if (shim_mark_wait(event->waits.at[i], 0))
			return false;
	return true;
}

aclError aclrtQueryEventWaitStatus(aclrtEvent handle, aclrtEventWaitStatus *status)
{
	SHIM_AUTO struct acl_event *event = NULL;
	int err = shim_need(status) ?: acl_find(handle, &acl_event_type, &event);

	if (err)
		return acl_result(err);
	if (!acl_event_is_limited(event->kind))
		return acl_fail(-EOPNOTSUPP, "the event was made by aclrtCreateEventExWithFlag");
	err = acl_event_check_use(event, USE_WAIT_STATUS, __func__);
	if (!err)
		*status = waits_have_ended(event) ? ACL_EVENT_WAIT_STATUS_COMPLETE :
						    ACL_EVENT_WAIT_STATUS_NOT_READY;
	return acl_result(err);
}

static int synchronize(aclrtEvent handle, uint64_t deadline)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	SHIM_AUTO struct acl_event *event = NULL;
	int err = acl_find(handle, &acl_event_type, &event) ?: wait_on_host(event, deadline);

	if (err == -ETIME)
		return shim_fail(-ACL_ERROR_RT_EVENT_SYNC_TIMEOUT,
				 "the event was not reached before the timeout");
	if (err)
		return err;
	stream = shim_event_failed_stream(&event->record);
	return stream ? acl_take_failure(stream) : 0;
}

aclError aclrtSynchronizeEvent(aclrtEvent event)
{
	return acl_result(synchronize(event, FERRY_FOREVER));
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeoutMs)
{
	uint64_t deadline = shim_deadline_ms(timeoutMs);

	return acl_result(acl_check_timeout(timeoutMs) ?: synchronize(event, deadline));
}

static int event_time(aclrtEvent handle, uint64_t *nanoseconds)
{
	SHIM_AUTO struct acl_event *event = NULL;
	int err = acl_find(handle, &acl_event_type, &event);

	if (err)
		return err;
	if (event->kind == EVENT_IPC)
		return shim_fail(-EOPNOTSUPP, "an IPC event has no time");
	err = shim_event_time(&event->record, nanoseconds);
	return err == -EBUSY ? -ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID : err;
}

aclError aclrtEventElapsedTime(float *ms, aclrtEvent start, aclrtEvent end)
{
	uint64_t from, to;
	int err = shim_need(ms) ?: event_time(start, &from);

	if (!err)
		err = event_time(end, &to);
	if (!err)
		*ms = (float)((double)(int64_t)(to - from) / NSEC_PER_MSEC);
	return acl_result(err);
}

aclError aclrtEventGetTimestamp(aclrtEvent event, uint64_t *timestampUs)
{
	uint64_t nanoseconds;
	int err = timestampUs ? event_time(event, &nanoseconds) : acl_null("timestamp");

	if (!err)
		*timestampUs = nanoseconds / 1000;
	return acl_result(err);
}
