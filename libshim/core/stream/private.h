/* SPDX-License-Identifier: MIT */
/*
 * core/stream orders work. A stream is one queue of the driver's. The driver numbers its batches
 * from 1, and such a number is a *position*; a stream with a position is a *mark*. An event is a
 * mark, and a host task is a HOST operation that a library thread does.
 *
 * All work takes one path, in submit.c: the stream's two hooks, then the sink if it has one, or
 * else the driver, and then the observers. The driver keeps a stream's first failure until
 * failure.c takes it, and the library may keep a *detail* beside it.
 *
 * Locks nest in this order:
 *
 *	frees_lock (ordered_memory.c)
 *	a stream's launch_lock
 *	a stream's submit_lock
 *	the locks of a sink or an observer
 *	a stream's lock
 *
 * Apart from those, an event's lock comes before words_lock (event.c), and that before streams_lock
 * (list.c). A hook runs with none of them held but frees_lock.
 */
#ifndef SHIM_CORE_STREAM_PRIVATE_H
#define SHIM_CORE_STREAM_PRIVATE_H

#include <sys/queue.h>

#include "core/base/turnstile.h"
#include "core/stream/sink.h"

struct shim_stream_state {
	struct shim_stream stream;
	uint64_t warnings_reported; /* This many of the driver's notices have been reported. */
	/* The router leaves its notices here. The cookie is zero if there is none. */
	_Atomic uint64_t routed_notice_cookie;
	_Atomic uint32_t routed_notice_peer;
	bool listed_as_busy; /* It is atomic. */
	/* A task releases this and a wait acquires it, as TSan cannot see the driver order them. */
	bool task_ended;

	/* These two are atomic. While both are set, the driver may be skipping all work. */
	bool stops_on_failure;
	bool has_ever_failed;

	/* A submit to the driver shares it, and shim_stream_seize() owns it. */
	struct shim_turnstile submit_lock;

	pthread_mutex_t launch_lock; /* It keeps the tasks in the order of their batches. */
	uint64_t tasks_queued;

	pthread_mutex_t lock; /* It guards the rest. */
	struct shim_stored_detail *details; /* The oldest is first. */
	bool has_failure; /* @failure has left the driver, and no synchronise has reported it. */
	struct ferry_queue_error failure;
	pthread_cond_t tasks_changed;
	STAILQ_HEAD(, shim_queued_task) tasks;
	uint32_t port; /* The driver hands out the tasks here. It is zero until the first. */
	bool has_worker;
	bool launching; /* A task is being queued, so the worker must stay. */
	bool destroyed;
};

/* Returns the whole of a stream, from the part that other folders see. */
static inline struct shim_stream_state *shim_state(struct shim_stream *stream)
{
	return container_of(stream, struct shim_stream_state, stream);
}

/*
 * Tells whether a host task was ever queued. That is cheaper to ask than which one this thread
 * runs.
 */
static inline bool shim_stream_has_had_tasks(struct shim_stream *stream)
{
	return __atomic_load_n(&shim_state(stream)->port, __ATOMIC_RELAXED);
}

/* Tells whether the stream has finished the batch at @position. */
static inline bool shim_stream_reached(struct shim_stream *stream, uint64_t position)
{
	return shim_mark_reached((struct shim_mark){ stream, position });
}

/* Returns the position of the last batch that the stream has accepted. */
static inline uint64_t shim_stream_last_position(struct shim_stream *stream)
{
	if (unlikely(stream->sink))
		return stream->sink->position(stream);
	return __atomic_load_n(&stream->status->submitted, __ATOMIC_SEQ_CST);
}

/* Gives a stream its handle and lists it. It stays listed until its work has ended. */
int shim_stream_publish(struct shim_stream *stream, const struct shim_object_type *type);
void shim_stream_unlist(struct shim_stream *stream);

/* This serves only shim_stream_note_work(). */
void shim_stream_list_as_busy(struct shim_stream *stream);

/* Says that the stream has just been given work, so that it counts as busy. */
static inline void shim_stream_note_work(struct shim_stream *stream)
{
	if (unlikely(!__atomic_load_n(&shim_state(stream)->listed_as_busy, __ATOMIC_SEQ_CST)))
		shim_stream_list_as_busy(stream);
}

/* Runs the stream's two hooks, as must be done before anything is queued on it. */
int shim_stream_prepare(struct shim_stream *stream);

/* Queues work on a stream that has been prepared, and tells the observers. */
int shim_stream_enqueue(struct shim_stream *stream, const struct shim_work *work,
			struct shim_mark *mark);

/* Makes the stream's sink, if it has one, hand all deferred work to the driver. */
static inline void shim_stream_flush_sink(struct shim_stream *stream)
{
	if (unlikely(stream->sink))
		stream->sink->flush();
}

/* Tells, unseen by observers, whether an event has a record that is not reached yet. */
struct shim_event;
bool shim_event_is_pending(struct shim_event *event);

/* Tells whether the driver may skip the stream's next batch because of a failure. */
bool shim_stream_may_be_stopped(struct shim_stream *stream);

/* Frees the failure details that nobody took. */
void shim_stream_drop_details(struct shim_stream *stream);

#endif
