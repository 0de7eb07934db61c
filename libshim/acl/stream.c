// SPDX-License-Identifier: MIT
/* Makes, destroys and waits for streams. */
#include <stdatomic.h>

#include "acl/private.h"
#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/stream/task.h"

#define MAX_STREAMS 1984

static SHIM_PER_PROCESS atomic_uint stream_counts[FERRY_MAX_DEVICES];

/* This is an observer, because another API may destroy a stream of ACL's, or lend ACL its own. */
static void forget_stream(struct shim_stream *stream)
{
	acl_drop_callbacks(stream, true);
	if (stream->config.api != SHIM_API_ACL)
		return;
	acl_forget_failure_mode(stream);
	stream_counts[stream->config.device]--;
}

SHIM_CONSTRUCTOR(watch_streams)
{
	shim_observe(stream_destroyed, forget_stream);
}

int acl_stream_create(struct acl_context *context, bool is_default, aclrtStream *handle)
{
	struct shim_stream_config config = { .api = SHIM_API_ACL,
					     .device = context->device,
					     .owner = context->object.handle };
	struct shim_stream *stream;
	int err;

	if (++stream_counts[context->device] > MAX_STREAMS)
		err = shim_fail(-ACL_ERROR_RT_NO_STREAM_RESOURCE,
				"device %d has %d streams, which is its limit",
				acl_device_id(context->device), MAX_STREAMS);
	else
		err = shim_stream_create(&config, &stream);
	if (err)
		stream_counts[context->device]--;
	else
		*handle = is_default ? stream->object.handle : shim_object_give(stream);
	return err;
}

static int find_stream(aclrtStream handle, struct acl_context **context,
		       struct shim_stream **stream)
{
	int err = acl_current_context(context);

	if (err)
		return err;
	*stream = shim_stream_get(handle ? handle : (*context)->default_stream);
	return likely(*stream) ? 0 : -ACL_ERROR_RT_STREAM_CONTEXT;
}

/*
 * Refuses a stream of another context. One of another API belongs to every context of its device.
 */
static int find_own_stream(aclrtStream handle, struct acl_context **context,
			   struct shim_stream **stream)
{
	const struct shim_stream_config *config;
	int err = find_stream(handle, context, stream);

	if (err)
		return err;
	config = &(*stream)->config;
	if (likely(config->api == SHIM_API_ACL ? config->owner == (*context)->object.handle :
						 config->device == (*context)->device))
		return 0;
	return shim_fail(
		-ACL_ERROR_RT_STREAM_CONTEXT,
		"stream %u belongs to another context, on device %d, than the thread's current one, on device %d",
		(*stream)->id, acl_device_id(config->device), acl_device_id((*context)->device));
}

/* Finds a stream of any context, for the calls that only wait or ask. */
static int find_any_stream(aclrtStream handle, struct shim_stream **stream)
{
	SHIM_AUTO struct acl_context *context = NULL;

	if (unlikely(!handle || !acl_has_context()))
		return find_stream(handle, &context, stream);
	*stream = shim_stream_get(handle);
	return likely(*stream) ? 0 : -ACL_ERROR_RT_STREAM_CONTEXT;
}

int acl_own_stream(aclrtStream handle, struct shim_stream **stream)
{
	SHIM_AUTO struct acl_context *context = NULL;

	return find_own_stream(handle, &context, stream);
}

int acl_stream_for_work(aclrtStream handle, struct shim_stream **stream)
{
	SHIM_AUTO struct acl_context *context = NULL;
	int err = find_own_stream(handle, &context, stream) ?: acl_check_stopped(context);

	return err ?: acl_check_not_finalized();
}

static int create_stream(aclrtStream *stream)
{
	SHIM_AUTO struct acl_context *context = NULL;
	int err = shim_need(stream) ?: acl_current_context(&context);

	return err ?: acl_stream_create(context, false, stream);
}

aclError aclrtCreateStream(aclrtStream *stream)
{
	return acl_result(create_stream(stream));
}

/* The priority and the flags tune a card's scheduler, and change no result. */
aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority SHIM_UNUSED,
				     uint32_t flags SHIM_UNUSED)
{
	return acl_result(create_stream(stream));
}

static int destroy_stream(aclrtStream handle, bool force)
{
	SHIM_AUTO struct acl_context *context = NULL;
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = handle ? find_own_stream(handle, &context, &stream) : acl_null("stream");

	if (err)
		return err;
	if (handle == context->default_stream)
		return shim_fail(-EINVAL, "a default stream ends only with its context");
	if (force)
		acl_drop_callbacks(stream, true);
	shim_stream_destroy(stream, force);
	return 0;
}

aclError aclrtDestroyStream(aclrtStream stream)
{
	return acl_result(destroy_stream(stream, false));
}

aclError aclrtDestroyStreamForce(aclrtStream stream)
{
	return acl_result(destroy_stream(stream, true));
}

static int synchronize_stream(aclrtStream handle, uint64_t deadline)
{
	SHIM_AUTO struct shim_stream *stream = NULL;

	return find_any_stream(handle, &stream) ?: acl_synchronize(stream, deadline, NULL);
}

SHIM_HOT aclError aclrtSynchronizeStream(aclrtStream stream)
{
	return acl_result(synchronize_stream(stream, FERRY_FOREVER));
}

SHIM_HOT aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeoutMs)
{
	uint64_t deadline = shim_deadline_ms(timeoutMs);

	return acl_result(acl_check_timeout(timeoutMs) ?: synchronize_stream(stream, deadline));
}

/*
 * A wait for all streams of a context. It has two parts, so that the first failure is reported at
 * once, even if a later stream never finishes.
 */
struct context_wait {
	uint64_t deadline;
	aclrtContext context;
	uint32_t failed_id; /* This is set if a failure of that stream has ended the first part. */
};

static int synchronize_until_failure(struct context_wait *wait)
{
	SHIM_AUTO struct acl_context *context = NULL;
	int err = acl_current_context(&context);

	if (err)
		return err;
	wait->context = context->object.handle;
	shim_for_each_stream(stream) {
		if (stream->config.owner == wait->context)
			err = acl_synchronize(stream, wait->deadline, NULL);
		if (err) {
			wait->failed_id = stream->id;
			break;
		}
	}
	return err;
}

/* These streams keep their failures for later. A host task does not wait, as its own may be one. */
static void wait_for_the_rest(struct context_wait *wait)
{
	if (!wait->failed_id || shim_current_task_stream())
		return;
	shim_for_each_stream(stream) {
		if (stream->config.owner == wait->context && stream->id > wait->failed_id)
			shim_stream_wait(stream, wait->deadline);
	}
}

aclError aclrtSynchronizeDevice(void)
{
	struct context_wait wait = { .deadline = FERRY_FOREVER };
	aclError code = acl_result(synchronize_until_failure(&wait));

	wait_for_the_rest(&wait);
	return code;
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeoutMs)
{
	struct context_wait wait = { .deadline = shim_deadline_ms(timeoutMs) };
	aclError code;

	if (timeoutMs < -1)
		return acl_fail(-EINVAL, "the timeout of %d ms is below -1", timeoutMs);
	code = acl_result(synchronize_until_failure(&wait));
	wait_for_the_rest(&wait);
	return code;
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus *status)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	int err = shim_need(status) ?: find_any_stream(stream, &found);

	if (!err)
		*status = shim_stream_wait(found, 0) ? ACL_STREAM_STATUS_NOT_READY :
						       ACL_STREAM_STATUS_COMPLETE;
	return acl_result(err);
}

aclError aclrtStreamAbort(aclrtStream stream)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	int err = acl_own_stream(stream, &found) ?: shim_stream_abort(found);

	if (!err)
		acl_drop_callbacks(found, false);
	return acl_result(err);
}

aclError aclrtStreamGetId(aclrtStream stream, int32_t *streamId)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	int err = shim_need(streamId) ?: find_any_stream(stream, &found);

	if (!err)
		*streamId = (int32_t)found->id;
	return acl_result(err);
}
