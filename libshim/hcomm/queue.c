// SPDX-License-Identifier: MIT
/* Queues, which are the streams that this folder makes for Threads and for CPU channels. */
#include "hcomm/private.h"

#define STANDSTILL_SECONDS 3

int hcomm_queue_create(uint32_t device, struct shim_stream **stream)
{
	const struct shim_stream_config config = { .api = SHIM_API_HCOMM, .device = device };
	struct shim_stream *queue;
	int err = shim_stream_create(&config, &queue);

	if (err)
		return err;
	err = shim_stream_stop_on_failure(queue, true);
	if (err)
		shim_stream_destroy(queue, true);
	else
		*stream = shim_object_ref(queue);
	return err;
}

/* The slot is set while the queue is stopped by a failure that was told as another's cause. */
static void **told_elsewhere(struct shim_stream *stream)
{
	return &stream->data[SHIM_API_HCOMM];
}

int hcomm_queue_take_cause(struct shim_stream *stream, uint64_t position)
{
	struct ferry_queue_error error;

	if (!shim_stream_peek_failure(stream, &error) || error.out_position > position)
		return 0;
	/* The slot is set first, so that hcomm_queue_sync() finds either it or the failure. */
	__atomic_store_n(told_elsewhere(stream), stream, __ATOMIC_SEQ_CST);
	return shim_stream_take_failure(stream, NULL);
}

int hcomm_queue_sync(struct shim_stream *stream, uint64_t deadline)
{
	int err = shim_stream_sync(stream, deadline, NULL);

	if (err == -ETIME)
		return err;
	if (__atomic_exchange_n(told_elsewhere(stream), NULL, __ATOMIC_SEQ_CST) || err) {
		shim_stream_stop_on_failure(stream, false);
		shim_stream_stop_on_failure(stream, true);
	}
	return err;
}

void hcomm_queue_destroy(struct shim_stream *stream, uint64_t *deadline)
{
	struct shim_mark mark = shim_stream_mark(stream);

	while (!shim_mark_reached(mark)) {
		uint64_t seen = __atomic_load_n(&stream->status->finished_ops, __ATOMIC_RELAXED);

		*deadline = *deadline ?: hcomm_deadline(STANDSTILL_SECONDS);
		if (!shim_mark_wait(mark, *deadline))
			break;
		if (shim_stream_is_blocked(stream) &&
		    seen == __atomic_load_n(&stream->status->finished_ops, __ATOMIC_RELAXED)) {
			shim_print("the Thread or channel on stream %u is destroyed while its work "
				   "waits, so that work is cancelled",
				   stream->id);
			shim_stream_destroy(stream, true);
			return;
		}
		*deadline = 0;
	}
	shim_stream_destroy(stream, false);
}
