// SPDX-License-Identifier: MIT
/*
 * Makes events, and queues work on them. A wait is for the event's latest record, except on an
 * ACL_EVENT_SYNC event that has not been recorded since its last reset. There the wait is for the
 * next record, which may not be queued yet. Records are numbered in the order of the calls, so a
 * program may queue "wait, reset" any number of times ahead of the records, and none is lost
 * however the streams run.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/device/ioctl.h"

#define MAX_EVENTS 65536
#define KNOWN_FLAGS                                                                 \
	(ACL_EVENT_SYNC | ACL_EVENT_CAPTURE_STREAM_PROGRESS | ACL_EVENT_TIME_LINE | \
	 ACL_EVENT_DEVICE_USE_ONLY | ACL_EVENT_EXTERNAL | ACL_EVENT_IPC)

/*
 * A record that is awaited before it is made. Each has a counter, as they may finish in any order.
 */
struct coming_record {
	STAILQ_ENTRY(coming_record) link;
	uint32_t counter; /* The record sets it to 1. */
};

/* These count the events that a card limits. */
static SHIM_PER_PROCESS atomic_uint event_counts[FERRY_MAX_DEVICES];

static bool awaits_record(const struct acl_event *event)
{
	return event->awaited > event->records;
}

/* Queued operations keep the counter alive. */
static void free_coming(struct coming_record *coming)
{
	shim_sys_destroy(coming->counter);
	free(coming);
}

static void drop_first_coming(struct acl_event *event)
{
	struct coming_record *first = STAILQ_FIRST(&event->coming);

	STAILQ_REMOVE_HEAD(&event->coming, link);
	free_coming(first);
}

static void release_event(void *object)
{
	struct acl_event *event = object;

	/* Fail the streams that wait for a record which can no longer come. */
	while (!STAILQ_EMPTY(&event->coming)) {
		shim_counter_signal(STAILQ_FIRST(&event->coming)->counter, FERRY_SIGNAL_SET, 1,
				    ECANCELED);
		drop_first_coming(event);
	}
	if (event->counter.handle)
		shim_shared_counter_destroy(&event->counter);
	if (acl_event_is_limited(event->kind))
		event_counts[event->device]--;
	shim_event_reset(&event->record);
	shim_event_reset(&event->reset);
	for (size_t i = 0; i < event->waits.count; i++)
		shim_object_put(event->waits.at[i].stream);
	free(event->waits.at);
	free(event);
}

const struct shim_object_type acl_event_type = { "event", release_event };

/* Makes an event on the current device. With a @key, it opens that IPC event instead. */
static int create_event(enum acl_event_kind kind, bool lacks_sync, const struct shim_key *key,
			aclrtEvent *handle)
{
	struct acl_event *event;
	uint32_t device;
	int err = handle ? acl_current_device(&device) : acl_null("event");

	if (err)
		return err;
	event = malloc(sizeof(*event));
	if (!event)
		return shim_no_memory();
	*event = (struct acl_event){ .kind = kind, .device = device, .lacks_sync = lacks_sync };
	pthread_mutex_init(&event->lock, NULL);
	STAILQ_INIT(&event->coming);
	shim_event_init(&event->record, kind != EVENT_IPC);
	shim_event_init(&event->reset, false);

	if (acl_event_is_limited(kind) && ++event_counts[device] > MAX_EVENTS)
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
	if (flags & ACL_EVENT_EXTERNAL && flags != ACL_EVENT_EXTERNAL)
		return shim_warn("flags is %#x, and a card takes ACL_EVENT_EXTERNAL only alone",
				 flags);
	return 0;
}

int acl_event_check_use(struct acl_event *event, enum acl_event_use use, const char *call)
{
	const char *reason = NULL;

	if (event->kind == EVENT_EXTENDED && use != USE_WAIT)
		reason = "by aclrtCreateEventExWithFlag";
	else if (event->lacks_sync && use != USE_OLD_QUERY)
		reason = "without ACL_EVENT_SYNC";
	if (!reason || (event->warned & use))
		return 0;
	if (shim_warn("on a card, %s does not take an event that was made %s", call, reason))
		return -EINVAL;
	event->warned |= use;
	return 0;
}

aclError aclrtCreateEvent(aclrtEvent *event)
{
	return acl_result(create_event(EVENT_PLAIN, false, NULL, event));
}

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flags)
{
	enum acl_event_kind kind = flags & ACL_EVENT_SYNC ? EVENT_SYNC : EVENT_PLAIN;

	return acl_result(check_flags(flags, false) ?:
				  create_event(kind, kind != EVENT_SYNC, NULL, event));
}

aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flags)
{
	enum acl_event_kind kind = flags & ACL_EVENT_IPC ? EVENT_IPC : EVENT_EXTENDED;
	bool lacks_sync = !(flags & (ACL_EVENT_SYNC | ACL_EVENT_IPC));

	return acl_result(check_flags(flags, true) ?: create_event(kind, lacks_sync, NULL, event));
}

aclError aclrtDestroyEvent(aclrtEvent event)
{
	return acl_result(acl_destroy(event, &acl_event_type));
}

static int record_event(struct acl_event *event, struct shim_stream *stream, uint64_t cookie)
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

static int wait_for(const struct coming_record *coming, struct shim_stream *stream, uint64_t cookie,
		    struct shim_mark *passed)
{
	struct ferry_op wait = {
		.opcode = FERRY_OP_WAIT,
		.mode = FERRY_WAIT_GEQ,
		.cookie = cookie,
		.src = coming->counter,
		.value = 1,
	};

	return shim_stream_submit(stream, &wait, 1, passed);
}

static int wait_for_coming_record(struct acl_event *event, struct shim_stream *stream,
				  uint64_t cookie, struct shim_mark *passed)
{
	struct coming_record *coming;
	int err;

	/* Waits with no reset between them share a record. */
	if (event->awaited > event->cleared)
		return wait_for(event->last_coming, stream, cookie, passed);

	coming = calloc(1, sizeof(*coming));
	if (!coming)
		return shim_no_memory();
	err = shim_counter_create(&coming->counter) ?: wait_for(coming, stream, cookie, passed);
	if (err) {
		free_coming(coming);
		return err;
	}
	STAILQ_INSERT_TAIL(&event->coming, coming, link);
	event->last_coming = coming;
	event->awaited = event->cleared + 1;
	return 0;
}

/* Keeps a wait in place of those that have ended, and of its stream's last. There is room. */
static void remember_wait(struct acl_event *event, struct shim_mark passed)
{
	size_t kept = 0;

	for (size_t i = 0; i < event->waits.count; i++) {
		struct shim_mark mark = event->waits.at[i];

		if (mark.stream == passed.stream ||
		    (shim_mark_reached(mark) && !mark.stream->unawaited))
			shim_object_put(mark.stream);
		else
			event->waits.at[kept++] = mark;
	}
	shim_object_ref(passed.stream);
	event->waits.at[kept] = passed;
	event->waits.count = kept + 1;
}

static int wait_event(struct acl_event *event, struct shim_stream *stream, uint64_t cookie)
{
	struct shim_mark passed = { 0 };
	int err;

	if (event->kind == EVENT_IPC)
		return shim_stream_wait_shared_event(stream, cookie, &event->counter,
						     &event->record);
	if (acl_event_check_use(event, USE_WAIT, "aclrtStreamWaitEvent"))
		return -EINVAL;

	SHIM_LOCKED(&event->lock);
	if (shim_array_reserve(&event->waits, event->waits.count + 1))
		return -ENOMEM;
	if (event->kind == EVENT_SYNC && event->records <= event->cleared)
		err = wait_for_coming_record(event, stream, cookie, &passed);
	else
		err = shim_stream_wait_event(stream, cookie, &event->record, &passed);
	if (!err && passed.stream)
		remember_wait(event, passed);
	return err;
}

static int reset_event(struct acl_event *event, struct shim_stream *stream, uint64_t cookie)
{
	int err;

	if (event->kind == EVENT_IPC)
		return shim_fail(-EOPNOTSUPP, "an IPC event cannot be reset");
	if (acl_event_check_use(event, USE_RESET, "aclrtResetEvent"))
		return -EINVAL;

	SHIM_LOCKED(&event->lock);
	err = shim_event_record(&event->reset, stream, cookie);
	if (!err)
		event->cleared = awaits_record(event) ? event->awaited : event->records;
	return err;
}

/* Finds the event and the stream, and has @action queue the work of @call. */
static int queue(enum acl_call call, aclrtEvent handle, aclrtStream stream,
		 int (*action)(struct acl_event *, struct shim_stream *, uint64_t))
{
	SHIM_AUTO struct shim_stream *found = NULL;
	SHIM_AUTO struct acl_event *event = NULL;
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

union event_handle {
	aclrtIpcEventHandle handle;
	struct {
		struct shim_key key;
		struct shim_host_mark mark;
	};
};

aclError aclrtIpcGetEventHandle(aclrtEvent event, aclrtIpcEventHandle *handle)
{
	union event_handle made = { .handle = { { 0 } } };
	SHIM_AUTO struct acl_event *found = NULL;
	int err = shim_need(handle) ?: acl_find(event, &acl_event_type, &found);

	if (err)
		return acl_result(err);
	if (found->kind != EVENT_IPC)
		return acl_fail(-EINVAL, "the event was not created with ACL_EVENT_IPC");
	err = shim_shared_counter_export(&found->counter, SHIM_COUNTER_EVENT,
					 FERRY_SHARE_ANY_PROCESS, &made.key);
	made.mark = shim_key_mark(&made.key);
	if (!err)
		*handle = made.handle;
	return acl_result(acl_share_error(err));
}

aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent *event)
{
	union event_handle given = { .handle = handle };
	int err = acl_share_error(shim_key_check_host(&given.key, given.mark));

	return acl_result(err ?: create_event(EVENT_IPC, false, &given.key, event));
}
