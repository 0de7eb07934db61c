// SPDX-License-Identifier: MIT
/*
 * Events. A wait binds to the latest record, but for one kind: on an ACL_EVENT_SYNC event that has
 * no record since its last reset, it binds to the next record, which may not be queued yet. Records
 * are numbered for this in the order of the calls. So "wait, reset" may be queued any number of
 * times ahead of the records, and no record is lost however the streams run.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/device/ioctl.h"
#include "core/stream/shared_counter.h"

#define MAX_EVENTS 65536
#define KNOWN_FLAGS                                                                 \
	(ACL_EVENT_SYNC | ACL_EVENT_CAPTURE_STREAM_PROGRESS | ACL_EVENT_TIME_LINE | \
	 ACL_EVENT_DEVICE_USE_ONLY | ACL_EVENT_EXTERNAL | ACL_EVENT_IPC)

enum event_kind {
	EVENT_PLAIN,
	EVENT_SYNC,
	EVENT_EXTENDED,
	EVENT_IPC,
};

/* A record that is awaited before it is made. Records finish in any order: each has a counter. */
struct coming_record {
	STAILQ_ENTRY(coming_record) link;
	struct shim_shared_counter counter; /* the record sets it to 1 */
};

struct event {
	struct shim_object object;
	enum event_kind kind;
	uint32_t device;
	struct shim_event record; /* the latest */
	struct shim_event reset; /* the latest */
	struct shim_shared_counter counter; /* of an IPC event */

	pthread_mutex_t lock; /* guards the rest */
	uint64_t records; /* made so far */
	uint64_t cleared; /* the number of the record that the latest reset clears */
	uint64_t awaited; /* the highest number that a wait has bound to before it was made */
	STAILQ_HEAD(, coming_record) coming; /* those after @records, up to @awaited */
	struct coming_record *last_coming;
};

/* Only events that are not "Ex" hold a resource of the card for life. */
static SHIM_PER_PROCESS atomic_uint event_counts[FERRY_MAX_DEVICES];

static bool is_limited(enum event_kind kind)
{
	return kind == EVENT_PLAIN || kind == EVENT_SYNC;
}

static bool awaits_record(const struct event *event)
{
	return event->awaited > event->records;
}

/* Queued operations keep the counter alive. */
static void free_coming(struct coming_record *coming)
{
	shim_shared_counter_destroy(&coming->counter);
	free(coming);
}

static void drop_first_coming(struct event *event)
{
	struct coming_record *first = STAILQ_FIRST(&event->coming);

	STAILQ_REMOVE_HEAD(&event->coming, link);
	free_coming(first);
}

static void release_event(void *object)
{
	struct event *event = object;

	/* Fail the streams that wait for a record which can no longer come. */
	while (!STAILQ_EMPTY(&event->coming)) {
		shim_counter_signal(STAILQ_FIRST(&event->coming)->counter.handle, FERRY_SIGNAL_SET,
				    1, ECANCELED);
		drop_first_coming(event);
	}
	if (event->counter.handle)
		shim_shared_counter_destroy(&event->counter);
	if (is_limited(event->kind))
		event_counts[event->device]--;
	shim_event_reset(&event->record);
	shim_event_reset(&event->reset);
	free(event);
}

const struct shim_object_type acl_event_type = { "event", release_event };

/* An IPC event is opened from @key if there is one. */
static aclError create_event(const char *call, enum event_kind kind, const struct shim_key *key,
			     aclrtEvent *handle)
{
	struct event *event;
	uint32_t device;
	aclError code;

	if (!handle)
		return acl_fail_null(call, "event");
	code = acl_current_device(call, &device);
	if (code)
		return code;
	event = malloc(sizeof(*event));
	if (!event)
		return acl_fail(call, ACL_ERROR_RT_MEMORY_ALLOCATION, "out of memory");
	*event = (struct event){ .kind = kind, .device = device };
	pthread_mutex_init(&event->lock, NULL);
	STAILQ_INIT(&event->coming);
	shim_event_init(&event->record, kind != EVENT_IPC);
	shim_event_init(&event->reset, false);

	if (is_limited(kind) && ++event_counts[device] > MAX_EVENTS)
		code = acl_fail(call, ACL_ERROR_RT_NO_EVENT_RESOURCE,
				"device %d has %d events, which is its limit",
				acl_device_id(device), MAX_EVENTS);
	else if (key)
		code = acl_share_result(call,
					shim_shared_counter_import(&event->counter, key,
								   SHIM_COUNTER_EVENT, device, 0));
	else if (kind == EVENT_IPC)
		code = acl_result(call, shim_shared_counter_create(&event->counter, device));
	if (!code)
		code = acl_result(call, shim_object_publish(event, &acl_event_type));
	if (code)
		release_event(event);
	else
		*handle = event->object.handle;
	return code;
}

static aclError check_flags(const char *call, uint32_t flags, bool extended)
{
	if (flags & ~KNOWN_FLAGS)
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "unknown flags %#x",
				flags & ~KNOWN_FLAGS);
	if (flags & ACL_EVENT_IPC && (!extended || flags != ACL_EVENT_IPC))
		return acl_fail(
			call, ACL_ERROR_RT_PARAM_INVALID,
			"ACL_EVENT_IPC needs aclrtCreateEventExWithFlag, and no other flag");
	return ACL_SUCCESS;
}

aclError aclrtCreateEvent(aclrtEvent *event)
{
	return create_event(__func__, EVENT_PLAIN, NULL, event);
}

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flags)
{
	enum event_kind kind = flags & ACL_EVENT_SYNC ? EVENT_SYNC : EVENT_PLAIN;
	aclError code = check_flags(__func__, flags, false);

	return code ? code : create_event(__func__, kind, NULL, event);
}

aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flags)
{
	enum event_kind kind = flags & ACL_EVENT_IPC ? EVENT_IPC : EVENT_EXTENDED;
	aclError code = check_flags(__func__, flags, true);

	return code ? code : create_event(__func__, kind, NULL, event);
}

static aclError find_event(const char *call, aclrtEvent handle, struct event **event)
{
	if (!handle)
		return acl_fail_null(call, "event");
	*event = shim_object_get(handle, &acl_event_type);
	return *event ? ACL_SUCCESS : acl_fail_core(call, -EBADF);
}

aclError aclrtDestroyEvent(aclrtEvent event)
{
	SHIM_AUTO struct event *found = NULL;
	aclError code = find_event(__func__, event, &found);

	if (!code)
		shim_object_retire(found);
	return code;
}

static int record_event(struct event *event, struct shim_stream *stream, uint64_t cookie)
{
	struct ferry_op signal = {
		.opcode = FERRY_OP_SIGNAL, .mode = FERRY_SIGNAL_SET, .cookie = cookie, .value = 1
	};
	int err;

	if (event->kind == EVENT_IPC)
		return shim_shared_event_record(&event->counter, &event->record, stream, cookie);

	SHIM_LOCKED(&event->lock);
	err = shim_event_record(&event->record, stream, cookie);
	if (!err && awaits_record(event)) {
		signal.dst = STAILQ_FIRST(&event->coming)->counter.handle;
		err = shim_stream_submit(stream, &signal, 1, NULL);
		if (!err)
			drop_first_coming(event);
	}
	if (!err)
		event->records++;
	return err;
}

static int wait_for(const struct coming_record *coming, struct shim_stream *stream, uint64_t cookie)
{
	struct ferry_op wait = {
		.opcode = FERRY_OP_WAIT,
		.mode = FERRY_WAIT_GEQ,
		.cookie = cookie,
		.src = coming->counter.handle,
		.value = 1,
	};

	return shim_stream_submit(stream, &wait, 1, NULL);
}

static int wait_for_coming_record(struct event *event, struct shim_stream *stream, uint64_t cookie)
{
	struct coming_record *coming;
	int err;

	/* Waits with no reset between them share a record. */
	if (event->awaited > event->cleared)
		return wait_for(event->last_coming, stream, cookie);

	coming = calloc(1, sizeof(*coming));
	if (!coming)
		return shim_fail(-ENOMEM, "out of memory");
	err = shim_shared_counter_create(&coming->counter, event->device) ?:
		      wait_for(coming, stream, cookie);
	if (err) {
		free_coming(coming);
		return err;
	}
	STAILQ_INSERT_TAIL(&event->coming, coming, link);
	event->last_coming = coming;
	event->awaited = event->cleared + 1;
	return 0;
}

static int wait_event(struct event *event, struct shim_stream *stream, uint64_t cookie)
{
	if (event->kind == EVENT_IPC)
		return shim_stream_wait_shared_event(stream, cookie, &event->counter,
						     &event->record);

	SHIM_LOCKED(&event->lock);
	if (event->kind == EVENT_SYNC && event->records <= event->cleared)
		return wait_for_coming_record(event, stream, cookie);
	return shim_stream_wait_event(stream, cookie, &event->record);
}

static int reset_event(struct event *event, struct shim_stream *stream, uint64_t cookie)
{
	int err;

	if (event->kind == EVENT_IPC)
		return shim_fail(-EOPNOTSUPP, "an IPC event cannot be reset");

	SHIM_LOCKED(&event->lock);
	err = shim_event_record(&event->reset, stream, cookie);
	if (!err)
		event->cleared = awaits_record(event) ? event->awaited : event->records;
	return err;
}

static aclError queue(enum acl_call call, aclrtEvent event_handle, aclrtStream stream_handle,
		      int (*action)(struct event *, struct shim_stream *, uint64_t))
{
	const char *name = shim_cookie_name(acl_cookie(call));
	SHIM_AUTO struct shim_stream *stream = NULL;
	SHIM_AUTO struct event *event = NULL;
	aclError code = find_event(name, event_handle, &event);

	if (!code)
		code = acl_stream_for_work(name, stream_handle, &stream);
	return code ? code : acl_result(name, action(event, stream, acl_cookie(call)));
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)
{
	return queue(ACL_CALL_RECORD_EVENT, event, stream, record_event);
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)
{
	return queue(ACL_CALL_WAIT_EVENT, event, stream, wait_event);
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream)
{
	return queue(ACL_CALL_RESET_EVENT, event, stream, reset_event);
}

static int wait_on_host(struct event *event, uint64_t deadline)
{
	int err;

	if (event->kind != EVENT_IPC)
		return shim_event_wait(&event->record, deadline);
	err = shim_shared_event_wait(&event->counter, &event->record, deadline);
	/* The counter tells of an abort at once, while a kernel before our record may still run. */
	return err == -ECANCELED ? shim_event_wait(&event->record, deadline) ?: err : err;
}

/* Whether it was never recorded, or the stream has got to the reset of its latest record. */
static bool is_clear(struct event *event)
{
	SHIM_LOCKED(&event->lock);
	return !event->records ||
	       (event->records <= event->cleared && !shim_event_wait(&event->reset, 0));
}

static aclError query(const char *call, aclrtEvent handle, const void *status, bool *complete)
{
	SHIM_AUTO struct event *event = NULL;
	aclError code = status ? find_event(call, handle, &event) : acl_fail_null(call, "status");
	int err;

	if (code)
		return code;
	err = wait_on_host(event, 0);
	*complete = !err && !(is_limited(event->kind) && is_clear(event));
	return err == -ETIME ? ACL_SUCCESS : acl_result(call, err);
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status)
{
	bool complete;
	aclError code = query(__func__, event, status, &complete);

	if (!code)
		*status = complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE :
				     ACL_EVENT_RECORDED_STATUS_NOT_READY;
	return code;
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status)
{
	bool complete;
	aclError code = query(__func__, event, status, &complete);

	if (!code)
		*status = complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
	return code;
}

static aclError synchronize(const char *call, aclrtEvent handle, uint64_t deadline)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	SHIM_AUTO struct event *event = NULL;
	aclError code = find_event(call, handle, &event);
	int err;

	if (code)
		return code;
	err = wait_on_host(event, deadline);
	if (err == -ETIME)
		return acl_fail(call, ACL_ERROR_RT_EVENT_SYNC_TIMEOUT,
				"the event was not reached before the timeout");
	if (err)
		return acl_fail_core(call, err);

	stream = shim_event_failed_stream(&event->record);
	code = stream ? acl_take_failure(stream) : ACL_SUCCESS;
	return code ? acl_fail(call, code, "%s", shim_cause()) : ACL_SUCCESS;
}

aclError aclrtSynchronizeEvent(aclrtEvent event)
{
	return synchronize(__func__, event, FERRY_FOREVER);
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeoutMs)
{
	uint64_t deadline;
	aclError code = acl_deadline(__func__, timeoutMs, &deadline);

	return code ? code : synchronize(__func__, event, deadline);
}

static aclError event_time(const char *call, aclrtEvent handle, uint64_t *nanoseconds)
{
	SHIM_AUTO struct event *event = NULL;
	aclError code = find_event(call, handle, &event);
	int err;

	if (code)
		return code;
	if (event->kind == EVENT_IPC)
		return acl_fail(call, ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "an IPC event has no time");
	err = shim_event_time(&event->record, nanoseconds);
	if (err == -EBUSY)
		return acl_fail(call, ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, "%s", shim_cause());
	return acl_result(call, err);
}

aclError aclrtEventElapsedTime(float *ms, aclrtEvent start, aclrtEvent end)
{
	uint64_t from, to;
	aclError code;

	if (!ms)
		return acl_fail_null(__func__, "ms");
	code = event_time(__func__, start, &from);
	if (!code)
		code = event_time(__func__, end, &to);
	if (!code)
		*ms = (float)((double)(int64_t)(to - from) / NSEC_PER_MSEC);
	return code;
}

aclError aclrtEventGetTimestamp(aclrtEvent event, uint64_t *timestampUs)
{
	uint64_t nanoseconds;
	aclError code;

	if (!timestampUs)
		return acl_fail_null(__func__, "timestamp");
	code = event_time(__func__, event, &nanoseconds);
	if (!code)
		*timestampUs = nanoseconds / 1000;
	return code;
}

union event_handle {
	aclrtIpcEventHandle handle;
	struct shim_key key;
};

aclError aclrtIpcGetEventHandle(aclrtEvent event, aclrtIpcEventHandle *handle)
{
	union event_handle made = { .handle = { { 0 } } };
	SHIM_AUTO struct event *found = NULL;
	aclError code;

	if (!handle)
		return acl_fail_null(__func__, "handle");
	code = find_event(__func__, event, &found);
	if (code)
		return code;
	if (found->kind != EVENT_IPC)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID,
				"the event was not created with ACL_EVENT_IPC");
	code = acl_share_result(__func__,
				shim_shared_counter_export(&found->counter, SHIM_COUNTER_EVENT,
							   FERRY_SHARE_ANY_PROCESS, &made.key));
	if (!code)
		*handle = made.handle;
	return code;
}

aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent *event)
{
	union event_handle given = { .handle = handle };

	return create_event(__func__, EVENT_IPC, &given.key, event);
}
