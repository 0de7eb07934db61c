/* SPDX-License-Identifier: MIT */
/* Events. An event remembers a mark, and perhaps the time at which the stream reached it. */
#ifndef SHIM_CORE_STREAM_EVENT_H
#define SHIM_CORE_STREAM_EVENT_H

#include "core/stream/stream.h"

/* An API embeds this in its own object. Any thread may use it, and it may outlive its stream. */
struct shim_event {
	pthread_mutex_t lock; /* It guards the rest. */
	struct shim_mark mark; /* It has a reference. Its stream is NULL before any record. */
	struct shim_clock_word *word; /* The time goes here. */
	bool timed;
};

/* Sets up an event that has not been recorded. Recording a @timed one costs an operation. */
void shim_event_init(struct shim_event *event, bool timed);

/* Forgets the record, without waiting. This is also all that destroying an event needs. */
void shim_event_reset(struct shim_event *event);

/* Remembers the stream's present mark, in place of the last one. */
int shim_event_record(struct shim_event *event, struct shim_stream *stream, uint64_t cookie);

/* Does as shim_stream_wait_mark() with the event's present mark. Without one it does nothing. */
int shim_stream_wait_event(struct shim_stream *stream, uint64_t cookie, struct shim_event *event,
			   struct shim_mark *passed);

/* Waits for the event's present mark, if it has one, as shim_mark_wait() does. */
int shim_event_wait(struct shim_event *event, uint64_t deadline);

/* Gives the time. -EBUSY: it is not reached yet. -ENODATA: it is untimed, unrecorded or skipped. */
int shim_event_time(struct shim_event *event, uint64_t *nanoseconds);

/* If work before the event has failed, returns its stream with a reference. Otherwise NULL. */
struct shim_stream *shim_event_failed_stream(struct shim_event *event);

/* An object that is only an event. Its API defines the type, with the release function below. */
struct shim_event_object {
	struct shim_object object;
	struct shim_event event;
	int device; /* This is the API's own id. */
};

/* Makes one, and gives its handle. */
int shim_event_object_create(const struct shim_object_type *type, bool timed, int device,
			     void **handle);
void shim_event_object_release(void *object);

#endif
