// SPDX-License-Identifier: MIT
/* Creates, controls and destroys streams. */
#include <stdlib.h>
#include <sys/mman.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/stream/private.h"
#include "core/stream/task.h"

static SHIM_PER_PROCESS uint32_t last_id;

static void release_stream(void *object)
{
	struct shim_stream_state *state = shim_state(object);

	shim_tell(stream_freeing, object);
	if (state->stream.status)
		shim_sys_unmap((void *)state->stream.status, sizeof(*state->stream.status));
	shim_sys_destroy(state->stream.queue);
	shim_sys_destroy(state->port);
	shim_stream_drop_details(object);
	pthread_cond_destroy(&state->tasks_changed);
	pthread_mutex_destroy(&state->lock);
	pthread_mutex_destroy(&state->launch_lock);
	for (int i = 0; i < SHIM_MAX_AIDS; i++)
		free(state->stream.aid_data[i]);
	free(state);
}

static const struct shim_object_type stream_type = { "stream", release_stream };

static int create_queue(struct shim_stream *stream)
{
	struct ferry_queue_create args = { .label = stream->id, .records = stream->config.records };
	void *status = NULL;
	int err = shim_ask(stream_creating, stream, &args.records) ?: shim_sys_queue_create(&args);

	if (err)
		return err;
	stream->queue = args.out_handle;
	err = shim_sys_map(stream->queue, sizeof(*stream->status), PROT_READ, &status);
	stream->status = status;
	return err;
}

int shim_stream_create(const struct shim_stream_config *config, struct shim_stream **stream)
{
	struct shim_stream_state *state;
	int err = shim_open();

	if (!err && config->device != FERRY_DEVICE_HOST)
		err = shim_check_device(config->device);
	if (err)
		return err;
	state = calloc(1, sizeof(*state));
	if (!state)
		return shim_fail(-ENOMEM, "no memory for a stream");
	pthread_mutex_init(&state->launch_lock, NULL);
	pthread_mutex_init(&state->lock, NULL);
	pthread_cond_init(&state->tasks_changed, NULL);
	STAILQ_INIT(&state->tasks);
	state->stream.config = *config;
	state->stream.id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);

	err = create_queue(&state->stream) ?: shim_stream_publish(&state->stream, &stream_type);
	if (err)
		release_stream(state);
	else
		*stream = &state->stream;
	return err;
}

struct shim_stream *shim_stream_get(const void *handle)
{
	return shim_object_get(handle, &stream_type);
}

static void end_work(struct shim_stream *stream, bool force)
{
	struct ferry_queue_error error;
	enum shim_failure_kind kind;

	if (force) {
		shim_wait_running_tasks(stream);
		shim_stream_abort(stream);
	}
	if (shim_current_task_stream() == stream)
		return;
	/* A stream with records has reported its failures through them. */
	if (shim_stream_wait(stream, FERRY_FOREVER) || stream->config.records)
		return;
	if (shim_stream_peek_failure(stream, &error))
		shim_tell(failure_lost, &error);
	if (shim_stream_take_failure(stream, &kind) && kind != SHIM_FAILURE_ABORTED)
		shim_print("stream %u is destroyed with a failure that no synchronise reported: %s",
			   stream->id, shim_cause());
}

void shim_stream_destroy(struct shim_stream *stream, bool force)
{
	SHIM_AUTO struct shim_stream_state *state = shim_object_ref(stream);
	/* The caller may be unwinding after a failure that it has yet to report. */
	SHIM_KEEP_CAUSE;

	if (!shim_object_retire(stream))
		return;
	end_work(stream, force);
	shim_tell(stream_destroyed, stream);
	shim_stream_unlist(stream);

	SHIM_LOCKED(&state->lock);
	state->destroyed = true;
	pthread_cond_broadcast(&state->tasks_changed);
}

static int control(struct shim_stream *stream, enum ferry_queue_action action)
{
	struct ferry_queue_control args = { .handle = stream->queue, .action = action };

	/* The action is meant for all that the program has queued, so nothing may stay deferred. */
	shim_stream_mark(stream);
	shim_stream_flush_sink(stream);
	return shim_sys_queue_control(&args);
}

int shim_stream_abort(struct shim_stream *stream)
{
	int err = control(stream, FERRY_QUEUE_CANCEL);

	if (!err)
		shim_tell(stream_aborted, stream);
	return err;
}

int shim_stream_stop_on_failure(struct shim_stream *stream, bool stop)
{
	__atomic_store_n(&shim_state(stream)->stops_on_failure, stop, __ATOMIC_RELAXED);
	return control(stream,
		       stop ? FERRY_QUEUE_STOP_ON_FAILURE : FERRY_QUEUE_CONTINUE_ON_FAILURE);
}
