// SPDX-License-Identifier: MIT
/* The host's waits for a stream's work, and for its records. */
#include <stdlib.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/device/ioctl.h"
#include "core/device/wait.h"
#include "core/stream/private.h"
#include "core/stream/task.h"

int shim_mark_wait_unseen(struct shim_mark mark, uint64_t deadline)
{
	struct shim_stream *stream = mark.stream;
	struct ferry_queue_wait args = {
		.handle = stream->queue,
		.position = mark.position,
		.deadline_ns = deadline,
	};
	int err = 0;

	if (shim_mark_reached(mark))
		shim_host_polls();
	else if (unlikely(stream->sink) && !stream->sink->before_wait(mark, deadline))
		err = -ETIME;
	else
		err = shim_wait_queue(stream, &args);
	(void)__atomic_load_n(&shim_state(stream)->task_ended, __ATOMIC_ACQUIRE);
	return err;
}

int shim_mark_wait(struct shim_mark mark, uint64_t deadline)
{
	int err = shim_mark_wait_unseen(mark, deadline);

	shim_tell(mark_awaited, mark, err);
	if (err == -ETIME && deadline)
		return shim_fail(err, "stream %u did not finish before the timeout",
				 mark.stream->id);
	return err;
}

int shim_stream_wait(struct shim_stream *stream, uint64_t deadline)
{
	return shim_mark_wait(shim_stream_mark(stream), deadline);
}

int shim_stream_sync(struct shim_stream *stream, uint64_t deadline, enum shim_failure_kind *kind)
{
	struct shim_mark mark = shim_stream_mark(stream);
	int err;

	if (unlikely(shim_stream_has_had_tasks(stream) && shim_current_task_stream() == stream))
		err = shim_fail(-EDEADLK, "a host task cannot wait for its own stream");
	else
		err = shim_mark_wait(mark, deadline);
	if (likely(!err))
		return shim_stream_take_failure(stream, kind);
	if (kind)
		*kind = err == -ETIME ? SHIM_FAILURE_DEADLINE : SHIM_FAILURE_OTHER;
	return err;
}

bool shim_stream_is_blocked(const struct shim_stream *stream)
{
	struct ferry_wait_entry *waits;
	pid_t pid = getpid();
	bool blocked = false;
	uint32_t count;

	if (shim_list(FERRY_LIST_WAITS, 0, sizeof(*waits), (void **)&waits, &count))
		return false;
	for (const struct ferry_wait_entry *wait = waits; wait < waits + count; wait++)
		blocked |= wait->pid == pid && wait->queue_label == stream->id &&
			   wait->target != FERRY_TARGET_LINK;
	free(waits);
	return blocked;
}

int shim_stream_collect(struct shim_stream *stream, struct ferry_record *records, uint32_t minimum,
			uint32_t capacity, uint64_t deadline)
{
	struct ferry_queue_collect args = {
		.handle = stream->queue,
		.minimum = minimum,
		.records = (uintptr_t)records,
		.deadline_ns = deadline,
		.capacity = capacity,
	};
	int err = unlikely(stream->sink) ? stream->sink->collect(stream, &args) :
					   shim_wait_records(stream, &args);

	if (err)
		return err;
	shim_tell(records_collected, stream, records, args.out_count);
	return (int)args.out_count;
}
