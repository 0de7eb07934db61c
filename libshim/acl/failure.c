// SPDX-License-Identifier: MIT
/*
 * Implements ACL_STOP_ON_FAILURE. The driver stops the stream that failed. The rest of its context
 * stops when the program next queues work or synchronises there. The other streams are then
 * aborted, and every such call returns the failure, until the stream is destroyed or set to
 * continue.
 */
#include <stdio.h>

#include "acl/private.h"
#include "core/base/fork.h"

SHIM_PER_PROCESS unsigned int acl_stopping_streams;

static int take_own_failure(struct shim_stream *stream)
{
	enum shim_failure_kind kind;

	return shim_stream_take_failure(stream, &kind) ? acl_failure_error(kind) : 0;
}

static void stop_context(struct acl_context *context, struct shim_stream *culprit, int err)
{
	context->stopped_by = culprit->object.handle;
	context->stop_error = err;
	snprintf(context->stop_cause, sizeof(context->stop_cause),
		 "stream %u has ACL_STOP_ON_FAILURE, and has stopped its context: %s", culprit->id,
		 shim_cause());
	shim_for_each_stream(stream) {
		if (stream->config.owner == context->object.handle && stream != culprit &&
		    !shim_stream_abort(stream))
			acl_drop_callbacks(stream, false);
	}
}

static bool can_stop(const struct acl_context *context)
{
	return context && __atomic_load_n(&context->stopping.count, __ATOMIC_RELAXED);
}

/*
 * Stops the context if one of its stopping streams has failed. The caller may just have taken the
 * failure @err from @taken_from. Returns what has stopped the context, or else @err.
 */
static SHIM_RARE int look_for_stop(struct acl_context *context,
				   const struct shim_stream *taken_from, int err)
{
	SHIM_LOCKED(&context->lock);
	for (size_t i = 0; !context->stopped_by && i < context->stopping.count; i++) {
		SHIM_AUTO struct shim_stream *stream = shim_stream_get(context->stopping.at[i]);
		int failure;

		if (!stream)
			continue;
		failure = err && stream == taken_from ? err : take_own_failure(stream);
		if (failure)
			stop_context(context, stream, failure);
	}
	if (context->stopped_by)
		return shim_fail(context->stop_error, "%s", context->stop_cause);
	return err;
}

int acl_check_stopped(struct acl_context *context)
{
	return unlikely(can_stop(context)) ? look_for_stop(context, NULL, 0) : 0;
}

SHIM_RARE int acl_check_stream_slowly(const struct shim_stream *stream)
{
	SHIM_AUTO struct acl_context *context = acl_context_of(stream);

	return acl_check_stopped(context);
}

int acl_take_failure(struct shim_stream *stream)
{
	SHIM_AUTO struct acl_context *context = acl_context_of(stream);
	int err = take_own_failure(stream);

	return can_stop(context) ? look_for_stop(context, stream, err) : err;
}

/* Returns the stream's context with a reference, or NULL if no context at all can stop. */
static struct acl_context *stoppable_context_of(const struct shim_stream *stream)
{
	if (likely(!__atomic_load_n(&acl_stopping_streams, __ATOMIC_RELAXED)))
		return NULL;
	return acl_context_of(stream);
}

int acl_synchronize(struct shim_stream *stream, uint64_t deadline, int *stream_err)
{
	SHIM_AUTO struct acl_context *context = stoppable_context_of(stream);
	enum shim_failure_kind kind;
	int err;

	/* A stop that is due aborts the stream, which might otherwise never finish. */
	acl_check_stopped(context);
	err = shim_stream_sync(stream, deadline, &kind);
	if (stream_err)
		*stream_err = err;
	if (unlikely(err)) {
		err = acl_failure_error(kind);
		context = context ?: stoppable_context_of(stream);
	}
	if (likely(!can_stop(context)) || err == -ACL_ERROR_RT_STREAM_SYNC_TIMEOUT)
		return err;
	return look_for_stop(context, stream, err);
}

static void remove_stopping(struct acl_context *context, aclrtStream handle)
{
	size_t kept = 0;

	for (size_t i = 0; i < context->stopping.count; i++)
		if (context->stopping.at[i] != handle)
			context->stopping.at[kept++] = context->stopping.at[i];
	__atomic_sub_fetch(&acl_stopping_streams, context->stopping.count - kept, __ATOMIC_RELAXED);
	__atomic_store_n(&context->stopping.count, kept, __ATOMIC_RELAXED);
}

static int add_stopping(struct shim_stream *stream)
{
	SHIM_AUTO struct acl_context *context = acl_context_of(stream);

	if (!context)
		return 0;

	SHIM_LOCKED(&context->lock);
	if (shim_array_reserve(&context->stopping, context->stopping.count + 1))
		return -ENOMEM;
	remove_stopping(context, stream->object.handle);
	context->stopping.at[context->stopping.count] = stream->object.handle;
	__atomic_add_fetch(&context->stopping.count, 1, __ATOMIC_RELAXED);
	__atomic_add_fetch(&acl_stopping_streams, 1, __ATOMIC_RELAXED);
	return 0;
}

void acl_forget_failure_mode(struct shim_stream *stream)
{
	SHIM_AUTO struct acl_context *context = acl_context_of(stream);

	if (!context)
		return;

	SHIM_LOCKED(&context->lock);
	remove_stopping(context, stream->object.handle);
	if (context->stopped_by == stream->object.handle)
		context->stopped_by = NULL;
}

aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	bool stop = mode == ACL_STOP_ON_FAILURE;
	int err;

	if (!stop && mode != ACL_CONTINUE_ON_FAILURE)
		return acl_fail(-EINVAL, "unknown mode %llu", (unsigned long long)mode);
	err = acl_own_stream(stream, &found);
	if (!err && stop)
		err = add_stopping(found);
	else if (!err)
		acl_forget_failure_mode(found);
	return acl_result(err ?: shim_stream_stop_on_failure(found, stop));
}
