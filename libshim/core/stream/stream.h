/* SPDX-License-Identifier: MIT */
/* Streams, as every API sees them: making them, queueing work, waiting, and taking failures. */
#ifndef SHIM_CORE_STREAM_STREAM_H
#define SHIM_CORE_STREAM_STREAM_H

#include "core/base/cookie.h"
#include "core/base/describe.h"
#include "core/base/object.h"
#include "core/base/observer.h"

#define SHIM_MAX_AIDS 8

struct shim_stream;

struct shim_stream_config {
	enum shim_api api; /* the API that made it */
	uint32_t device; /* or FERRY_DEVICE_HOST */
	void *owner; /* This and the flags are that API's own. */
	uint32_t flags;
	/*
	 * The record slots of a stream whose work is read with shim_stream_collect(), as file I/O
	 * is. Only such a stream takes FERRY_OP_RECORD, and its batches do not wait for each other.
	 */
	uint32_t records;
	/* This optional hook runs before any API queues work on the stream, and may refuse it. */
	int (*before_submit)(struct shim_stream *stream);
};

/* The part that other folders see. object.handle is the aclrtStream and the hipStream_t. */
struct shim_stream {
	struct shim_object object;
	struct shim_stream_config config;
	uint32_t id; /* It counts from 1. Messages show it, and it is the queue's label. */
	uint32_t queue; /* the driver's handle */
	const struct ferry_queue_status *status;
	const struct shim_sink *sink; /* NULL sends work straight to the driver. */
	void *data[SHIM_APIS]; /* Each API has a slot, which begins as NULL. */
	void *aid_data[SHIM_MAX_AIDS]; /* So has each debugging aid. These go to free(). */
	void (*flush)(struct shim_stream *stream); /* See shim_stream_set_flush(). */
	void *checker_data;
	/*
	 * The checker sets this while no wait has covered all the work, so that it counts as busy.
	 */
	_Atomic bool unawaited;
};

/* A point in a stream's work: all batches up to @position. A mark has no reference of its own. */
struct shim_mark {
	struct shim_stream *stream;
	uint64_t position;
};

/* Makes a stream. The caller gets no reference, and may use it until shim_stream_destroy(). */
int shim_stream_create(const struct shim_stream_config *config, struct shim_stream **stream);

/* Returns the stream with a reference (see SHIM_AUTO), or NULL with a cause. */
struct shim_stream *shim_stream_get(const void *handle);

/*
 * Returns the first live stream whose id is above @id, with a reference, or NULL. With @only_busy
 * it passes over those that have no unfinished or deferred work, at no cost for each.
 */
struct shim_stream *shim_stream_above(uint32_t id, bool only_busy);

/* Drops the reference to @previous, and returns the stream above it in that way. */
struct shim_stream *shim_stream_after(struct shim_stream *previous, bool only_busy);

#define SHIM_FOR_STREAMS(stream, only_busy)                                                  \
	for (SHIM_AUTO struct shim_stream *stream = shim_stream_above(0, only_busy); stream; \
	     stream = shim_stream_after(stream, only_busy))

/* Visit every live or every busy stream, in the order of the ids. A loop may be left in any way. */
#define shim_for_each_stream(stream) SHIM_FOR_STREAMS(stream, false)
#define shim_for_each_busy_stream(stream) SHIM_FOR_STREAMS(stream, true)

/*
 * Sets a hook while an API defers work for the stream, or clears it with NULL. The hook runs before
 * other work is queued and before the stream's mark is taken, and must queue what was deferred. It
 * is not called again for what it queues itself.
 */
void shim_stream_set_flush(struct shim_stream *stream, void (*hook)(struct shim_stream *stream));

/*
 * Retires the handle, and waits for the stream's work. With @force it cancels the work instead, and
 * waits only for a running finite task. A failure that nobody took is printed. The cause is kept.
 */
void shim_stream_destroy(struct shim_stream *stream, bool force);

/* Cancels all work without waiting. It fails as SHIM_FAILURE_ABORTED; the stream stays usable. */
int shim_stream_abort(struct shim_stream *stream);

/* With @stop, all work after a failure is skipped, until this is called without it. */
int shim_stream_stop_on_failure(struct shim_stream *stream, bool stop);

/*
 * Queues one batch, all or nothing, with one ioctl. A count of zero does nothing. The first
 * operation is made a step, so @ops changes. @mark, unless it is NULL, gets the batch's mark. If
 * the driver refuses an operation, the cause names its call and its item.
 */
int shim_stream_submit(struct shim_stream *stream, struct ferry_op *ops, uint32_t count,
		       struct shim_mark *mark);

/*
 * Tells whether work may reach the driver otherwise than as it was asked for, or not at all. That
 * is not so if the stream has a sink, or after shim_forbid_shortcuts().
 */
bool shim_stream_allows_shortcuts(const struct shim_stream *stream);

/* Ends all shortcuts in this process, for a debugging aid that needs every single operation. */
void shim_forbid_shortcuts(void);

/*
 * Makes the caller the only one who works for an idle stream, so that it can do a batch, or part of
 * one, by itself. Returns false if the stream has work, may be stopped, or allows no
 * shortcuts. Otherwise shim_stream_submit_seized() must follow soon.
 */
bool shim_stream_seize(struct shim_stream *stream);

/* Does as shim_stream_submit() with what is left of that batch, and lets go of the stream. */
int shim_stream_submit_seized(struct shim_stream *stream, struct ferry_op *ops, uint32_t count,
			      struct shim_mark *mark);

/* Lets observers refuse sends and receives that the program has listed for one step. */
static inline int shim_check_messages(const struct ferry_op *ops, uint32_t count)
{
	return shim_ask(messages_listed, ops, count);
}

/*
 * Makes later work on @stream wait until @mark is reached. @passed, unless it is NULL, gets the
 * mark at which @stream is past that wait.
 */
int shim_stream_wait_mark(struct shim_stream *stream, uint64_t cookie, struct shim_mark mark,
			  struct shim_mark *passed);

/* Fails the signals of work that will never be queued, so no waiter hangs. Keeps the cause. */
void shim_fail_signals(const struct ferry_op *ops, uint32_t count);

/* Returns the mark of all that has been queued so far. */
struct shim_mark shim_stream_mark(struct shim_stream *stream);

/* Stores a mark with a reference to its stream, and drops that of the mark stored before. */
void shim_mark_store(struct shim_mark *stored, struct shim_mark mark);

/*
 * Tells whether the mark's work has finished. This is only a load: it makes no progress, and
 * observers do not hear of it. So to answer the program, or in a loop, poll with shim_mark_wait().
 */
static inline bool shim_mark_reached(struct shim_mark mark)
{
	return __atomic_load_n(&mark.stream->status->completed, __ATOMIC_ACQUIRE) >= mark.position;
}

/* Waits for a mark. Failures stay with the stream. A deadline of 0 polls. Fails with -ETIME. */
int shim_mark_wait(struct shim_mark mark, uint64_t deadline);

/* Does the same where the program learns nothing from it, so it tells no "mark_awaited". */
int shim_mark_wait_unseen(struct shim_mark mark, uint64_t deadline);

/* Waits as shim_mark_wait() does, for all that has been queued so far. */
int shim_stream_wait(struct shim_stream *stream, uint64_t deadline);

/* Tells whether an operation waits for another party. One that is only slow does not count. */
bool shim_stream_is_blocked(const struct shim_stream *stream);

/*
 * Waits for all work, and then takes the first failure since the last call. It returns that
 * failure's negative errno, with a cause. @kind may be NULL. -ETIME: the deadline has passed.
 * -EDEADLK: the caller is one of the stream's own host tasks.
 */
int shim_stream_sync(struct shim_stream *stream, uint64_t deadline, enum shim_failure_kind *kind);

/*
 * Takes the first failure without waiting, which costs a few loads if there is none. It also prints
 * the warning for an operation that has left a notice, or under FERRY_STRICT fails with it.
 */
int shim_stream_take_failure(struct shim_stream *stream, enum shim_failure_kind *kind);

/* Copies the driver's first failure, and leaves it for the next synchronise, if there is one. */
bool shim_stream_peek_failure(struct shim_stream *stream, struct ferry_queue_error *error);

/* Takes records as FERRY_IOCTL_QUEUE_COLLECT does. Returns how many, or a negative errno. */
int shim_stream_collect(struct shim_stream *stream, struct ferry_record *records, uint32_t minimum,
			uint32_t capacity, uint64_t deadline);

#endif
