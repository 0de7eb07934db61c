// SPDX-License-Identifier: MIT
/*
 * Implements events. A wait normally waits for the event's latest record. The exception is an
 * ACL_EVENT_SYNC event that has not been recorded since its last reset. There the wait is for the
 * next record, which may not be queued yet. Records are numbered in the order of the calls, so a
 * program may queue "wait, reset" any number of times ahead of the records, and none is lost
 * however the streams run.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "acl/private.h"
#include "core/base/clock.h"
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

/*
 * A record that is awaited before it is made. Each has a counter, as they may finish in any order.
 */
struct coming_record {
	STAILQ_ENTRY(coming_record) link;
	uint32_t counter; /* The record sets it to 1. */
};

struct event {
	struct shim_object object;
	enum event_kind kind;
	uint32_t device;
	struct shim_event record; /* the latest */
	struct shim_event reset; /* the latest */
	struct shim_shared_counter counter; /* of an IPC event */

	pthread_mutex_t lock; /* It guards the rest. */
	uint64_t records; /* made so far */
	uint64_t cleared; /* the number of the record that the latest reset clears */
	uint64_t awaited; /* the highest number that a wait has bound to before it was made */
	STAILQ_HEAD(, coming_record) coming; /* those after @records, up to @awaited */
	struct coming_record *last_coming;
};

/* A card limits the number of events, apart from those of aclrtCreateEventExWithFlag(). */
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
	shim_sys_destroy(coming->counter);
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
		shim_counter_signal(STAILQ_FIRST(&event->coming)->counter, FERRY_SIGNAL_SET, 1,
				    ECANCELED);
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

/* Makes an event on the current device. With a @key, it opens that IPC event instead. */
static int create_event(enum event_kind kind, const struct shim_key *key, aclrtEvent *handle)
{
	struct event *event;
	uint32_t device;
	int err = handle ? acl_current_device(&device) : acl_null("event");

	if (err)
		return err;
	event = malloc(sizeof(*event));
	if (!event)
		return shim_no_memory();
	*event = (struct event){ .kind = kind, .device = device };
	pthread_mutex_init(&event->lock, NULL);
	STAILQ_INIT(&event->coming);
	shim_event_init(&event->record, kind != EVENT_IPC);
	shim_event_init(&event->reset, false);

	if (is_limited(kind) && ++event_counts[device] > MAX_EVENTS)
		err = shim_fail(-ACL_ERROR_RT_NO_EVENT_RESOURCE,
				"device %d has %d events, which is its limit",
				acl_device_id(device), MAX_EVENTS);
	else if (key)
		err = acl_share_error(shim_shared_counter_import(&event->counter, key,
								 SHIM_COUNTER_EVENT, device, 0));
	else if (kind == EVENT_IPC)
		err = shim_shared_counter_create(&event->counter, device);
	return shim_object_finish(event, &acl_event_type, err, handle);
}

static int check_flags(uint32_t flags, bool extended)
{
	if (flags & ~KNOWN_FLAGS)
		return shim_fail(-EINVAL, "unknown flags %#x", flags & ~KNOWN_FLAGS);
	if (flags & ACL_EVENT_IPC && (!extended || flags != ACL_EVENT_IPC))
		return shim_fail(
			-EINVAL,
			"ACL_EVENT_IPC needs aclrtCreateEventExWithFlag, and no other flag");
	return 0;
}

aclError aclrtCreateEvent(aclrtEvent *event)
{
	return acl_result(create_event(EVENT_PLAIN, NULL, event));
}

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flags)
{
	enum event_kind kind = flags & ACL_EVENT_SYNC ? EVENT_SYNC : EVENT_PLAIN;

	return acl_result(check_flags(flags, false) ?: create_event(kind, NULL, event));
}

aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flags)
{
	enum event_kind kind = flags & ACL_EVENT_IPC ? EVENT_IPC : EVENT_EXTENDED;

	return acl_result(check_flags(flags, true) ?: create_event(kind, NULL, event));
}

aclError aclrtDestroyEvent(aclrtEvent event)
{
	return acl_result(acl_destroy(event, &acl_event_type));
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
		signal.dst = STAILQ_FIRST(&event->coming)->counter;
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
		.src = coming->counter,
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
		return shim_no_memory();
	err = shim_counter_create(&coming->counter) ?: wait_for(coming, stream, cookie);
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

/* Finds the event and the stream, and has @action queue the work of @call. */
static int queue(enum acl_call call, aclrtEvent handle, aclrtStream stream,
		 int (*action)(struct event *, struct shim_stream *, uint64_t))
{
	SHIM_AUTO struct shim_stream *found = NULL;
	SHIM_AUTO struct event *event = NULL;
	int err = acl_find(handle, &acl_event_type, &event) ?: acl_stream_for_work(stream, &found);

	return err ?: action(event, found, acl_cookie(call));
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)
{
	return acl_result(queue(ACL_CALL_RECORD_EVENT, event, stream, record_event));
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)
{
	return acl_result(queue(ACL_CALL_WAIT_EVENT, event, stream, wait_event));
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream)
{
	return acl_result(queue(ACL_CALL_RESET_EVENT, event, stream, reset_event));
}

static int wait_on_host(struct event *event, uint64_t deadline)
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
static bool is_clear(struct event *event)
{
	SHIM_LOCKED(&event->lock);
	return !event->records ||
	       (event->records <= event->cleared && !shim_event_wait(&event->reset, 0));
}

static int query(aclrtEvent handle, bool *complete)
{
	SHIM_AUTO struct event *event = NULL;
	int err = acl_find(handle, &acl_event_type, &event) ?: wait_on_host(event, 0);

	*complete = !err && !(is_limited(event->kind) && is_clear(event));
	return err == -ETIME ? 0 : err;
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status)
{
	bool complete;
	int err = shim_need(status) ?: query(event, &complete);

	if (!err)
		*status = complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE :
				     ACL_EVENT_RECORDED_STATUS_NOT_READY;
	return acl_result(err);
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status)
{
	bool complete;
	int err = shim_need(status) ?: query(event, &complete);

	if (!err)
		*status = complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
	return acl_result(err);
}

static int synchronize(aclrtEvent handle, uint64_t deadline)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	SHIM_AUTO struct event *event = NULL;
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
	SHIM_AUTO struct event *event = NULL;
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

union event_handle {
	aclrtIpcEventHandle handle;
	struct shim_key key;
};

aclError aclrtIpcGetEventHandle(aclrtEvent event, aclrtIpcEventHandle *handle)
{
	union event_handle made = { .handle = { { 0 } } };
	SHIM_AUTO struct event *found = NULL;
	int err = shim_need(handle) ?: acl_find(event, &acl_event_type, &found);

	if (err)
		return acl_result(err);
	if (found->kind != EVENT_IPC)
		return acl_fail(-EINVAL, "the event was not created with ACL_EVENT_IPC");
	err = shim_shared_counter_export(&found->counter, SHIM_COUNTER_EVENT,
					 FERRY_SHARE_ANY_PROCESS, &made.key);
	if (!err)
		*handle = made.handle;
	return acl_result(acl_share_error(err));
}

aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent *event)
{
	union event_handle given = { .handle = handle };

	return acl_result(create_event(EVENT_IPC, &given.key, event));
}
