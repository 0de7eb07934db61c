// SPDX-License-Identifier: MIT
/* The functions of <ferry/stream.h>: streams and events. */
#include "core/base/clock.h"
#include "core/stream/batch.h"
#include "core/stream/copy.h"
#include "core/stream/event.h"
#include "core/stream/task.h"
#include "native/private.h"

struct call {
	int (*function)(void *argument);
	void *argument;
};

SHIM_CONSTRUCTOR(register_native_api)
{
	static const char *const calls[] = {
		[NATIVE_STREAM_SUBMIT] = "ferry_stream_submit",
		[NATIVE_STREAM_COPY] = "ferry_stream_copy",
		[NATIVE_STREAM_FILL] = "ferry_stream_fill",
		[NATIVE_STREAM_CALL] = "ferry_stream_call",
		[NATIVE_STREAM_WAIT_EVENT] = "ferry_stream_wait_event",
		[NATIVE_EVENT_RECORD] = "ferry_event_record",
		[NATIVE_GROUP_EXCHANGE] = "ferry_group_exchange",
		[NATIVE_FILE_READ] = "ferry_file_read",
		[NATIVE_FILE_WRITE] = "ferry_file_write",
		[NATIVE_IO_SUBMIT] = "ferry_io_submit",
	};
	static const struct shim_api_info info = { .calls = calls,
						   .call_count = ARRAY_SIZE(calls) };

	shim_register_api(SHIM_API_NATIVE, &info);
}

int ferry_stream_create(uint32_t device, ferry_stream_t *stream)
{
	struct shim_stream_config config = { .api = SHIM_API_NATIVE, .device = device };
	struct shim_stream *created;
	int err = shim_need(stream) ?: shim_stream_create(&config, &created);

	if (!err)
		*stream = shim_object_give(created);
	return native_result(err);
}

int ferry_stream_destroy(ferry_stream_t stream)
{
	SHIM_AUTO struct shim_stream *found = shim_stream_get(stream);

	if (!found)
		return native_result(-EBADF);
	if (found->config.api != SHIM_API_NATIVE)
		return native_result(shim_fail(
			-EPERM, "stream %u must be destroyed by the API that made it", found->id));
	shim_stream_destroy(found, false);
	return 0;
}

int ferry_stream_abort(ferry_stream_t stream)
{
	SHIM_AUTO struct shim_stream *found = shim_stream_get(stream);

	return native_result(found ? shim_stream_abort(found) : -EBADF);
}

int ferry_stream_synchronize(ferry_stream_t stream, int64_t timeout_ms)
{
	SHIM_AUTO struct shim_stream *found = shim_stream_get(stream);
	int err = found ? shim_stream_sync(found, shim_deadline_ms(timeout_ms), NULL) : -EBADF;

	return native_result(err);
}

int ferry_stream_query(ferry_stream_t stream)
{
	SHIM_AUTO struct shim_stream *found = shim_stream_get(stream);

	return native_result(found ? !shim_stream_wait(found, 0) : -EBADF);
}

int ferry_stream_copy(ferry_stream_t stream, void *dst, const void *src, size_t length)
{
	SHIM_AUTO struct shim_stream *found = shim_stream_get(stream);
	uint64_t cookie = native_cookie(NATIVE_STREAM_COPY);

	return native_result(found ? shim_stream_copy(found, cookie, dst, src, length) : -EBADF);
}

int ferry_stream_fill(ferry_stream_t stream, void *dst, uint8_t byte, size_t length)
{
	SHIM_AUTO struct shim_stream *found = shim_stream_get(stream);
	uint64_t cookie = native_cookie(NATIVE_STREAM_FILL);

	return native_result(found ? shim_stream_fill(found, cookie, dst, byte, length) : -EBADF);
}

static enum shim_failure_kind run_call(void *argument)
{
	struct call *call = argument;
	int result = call->function(call->argument);

	return result ? shim_fail(SHIM_FAILURE_OTHER, "the function returned %d", result) :
			SHIM_FAILURE_NONE;
}

int ferry_stream_call(ferry_stream_t stream, int (*function)(void *argument), void *argument)
{
	SHIM_AUTO struct shim_stream *found = shim_stream_get(stream);
	struct call call = { function, argument };

	if (!found)
		return native_result(-EBADF);
	if (!function)
		return native_result(shim_need(function));
	return native_result(shim_stream_launch_copy(found, native_cookie(NATIVE_STREAM_CALL),
						     run_call, &call, sizeof(call)));
}

int ferry_stream_submit(ferry_stream_t stream, const struct ferry_op *ops, uint32_t count)
{
	SHIM_AUTO struct shim_stream *found = shim_stream_get(stream);
	SHIM_BATCH(batch);

	if (!found)
		return native_result(-EBADF);
	if (count && !ops)
		return native_result(shim_need(ops));
	if (shim_batch_reserve(&batch, count))
		return native_result(-ENOMEM);
	for (uint32_t i = 0; i < count; i++) {
		if (ops[i].flags & FERRY_OP_RECORD)
			return native_result(
				shim_fail(-EINVAL, "item %u: a stream keeps no records", i));
		batch.ops[i] = ops[i];
		batch.ops[i].cookie = shim_cookie(SHIM_API_NATIVE, NATIVE_STREAM_SUBMIT, i);
	}
	return native_result(shim_stream_submit(found, batch.ops, count, NULL));
}

static const struct shim_object_type event_type = { "event", shim_event_object_release };

int ferry_event_create(ferry_event_t *event)
{
	return native_result(shim_need(event) ?:
				     shim_event_object_create(&event_type, true, 0, event));
}

int ferry_event_destroy(ferry_event_t event)
{
	return native_result(shim_object_destroy(event, &event_type));
}

int ferry_event_record(ferry_event_t event, ferry_stream_t stream)
{
	SHIM_AUTO struct shim_event_object *found = shim_object_get(event, &event_type);
	SHIM_AUTO struct shim_stream *on = shim_stream_get(stream);
	uint64_t cookie = native_cookie(NATIVE_EVENT_RECORD);

	return native_result(found && on ? shim_event_record(&found->event, on, cookie) : -EBADF);
}

int ferry_stream_wait_event(ferry_stream_t stream, ferry_event_t event)
{
	SHIM_AUTO struct shim_stream *on = shim_stream_get(stream);
	SHIM_AUTO struct shim_event_object *found = shim_object_get(event, &event_type);
	uint64_t cookie = native_cookie(NATIVE_STREAM_WAIT_EVENT);

	return native_result(found && on ? shim_stream_wait_event(on, cookie, &found->event, NULL) :
					   -EBADF);
}

int ferry_event_synchronize(ferry_event_t event, int64_t timeout_ms)
{
	SHIM_AUTO struct shim_event_object *found = shim_object_get(event, &event_type);

	return native_result(found ? shim_event_wait(&found->event, shim_deadline_ms(timeout_ms)) :
				     -EBADF);
}

int ferry_event_time(ferry_event_t event, uint64_t *nanoseconds)
{
	SHIM_AUTO struct shim_event_object *found = shim_object_get(event, &event_type);

	if (!nanoseconds)
		return native_result(shim_need(nanoseconds));
	return native_result(found ? shim_event_time(&found->event, nanoseconds) : -EBADF);
}
