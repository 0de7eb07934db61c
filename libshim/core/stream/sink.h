/* SPDX-License-Identifier: MIT */
/*
 * The second seam: a sink takes a stream's work in place of the driver. FERRY_SCHEDULE is one. The
 * other seam is core/base/observer.h.
 *
 * An observer of "stream_creating" gives a stream its sink. A stream without one pays one test of a
 * pointer.
 */
#ifndef SHIM_CORE_STREAM_SINK_H
#define SHIM_CORE_STREAM_SINK_H

#include "core/stream/stream.h"

struct shim_task;

enum shim_work_kind {
	SHIM_WORK_OPS, /* a batch of operations */
	SHIM_WORK_TASK, /* a host task */
	SHIM_WORK_MARK, /* the record of an untimed event, which needs no operation */
	SHIM_WORK_WAIT_MARK, /* a wait for a mark, which needs none if that is reached already */
};

/* What the program asked a stream to do. It is valid only during the call that shows it. */
struct shim_work {
	enum shim_work_kind kind;
	uint64_t cookie; /* It names the call, but for SHIM_WORK_OPS, where each operation does. */
	struct ferry_op *ops; /* These carry the work out in the driver. There may be none. */
	uint32_t count;
	const struct shim_task *task; /* for SHIM_WORK_TASK */
	struct shim_mark awaited; /* for SHIM_WORK_WAIT_MARK */
};

struct shim_sink {
	/* Takes a copy of work. If that has operations, it gets the stream's next position. */
	int (*take)(struct shim_stream *stream, const struct shim_work *work, uint64_t *position);
	/* Returns the position of the last work that it took for the stream, or zero. */
	uint64_t (*position)(struct shim_stream *stream);
	/* Hands all that it has taken to the driver. */
	void (*flush)(void);
	/* Runs before the driver is asked to wait for @mark. Returns false at the deadline. */
	bool (*before_wait)(struct shim_mark mark, uint64_t deadline);
	/* Stands in for shim_wait_records(). */
	int (*collect)(struct shim_stream *stream, struct ferry_queue_collect *args);
};

/* Hands a batch to the driver. On failure *refused is the operation at fault, or else @count. */
int shim_stream_issue(struct shim_stream *stream, struct ferry_op *ops, uint32_t count,
		      uint64_t *position, uint32_t *refused);

/*
 * Keeps the thread's cause as the detail of a failure of the batch at @mark, for the synchronise
 * that reports it. @error is zero if the driver fails that batch too. If the driver knows nothing
 * of the failure, @error is the negative errno to report.
 */
void shim_stream_add_detail(struct shim_mark mark, int error, enum shim_failure_kind kind);

#endif
