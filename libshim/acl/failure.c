// SPDX-License-Identifier: MIT
/*
 * Failure modes. The driver stops the stream that failed. The rest of its context stops when the
 * program next queues work or synchronises there: the other streams are aborted, and every such
 * call returns the failure, until the stream is destroyed or set to continue.
 */
#include <stdio.h>
#include <stdlib.h>

#include "acl/private.h"
#include "core/base/fork.h"

SHIM_PER_PROCESS unsigned int acl_stopping_streams;

static aclError take_own_failure(struct shim_stream *stream)
{
	enum shim_failure_kind kind;

	return shim_stream_take_failure(stream, &kind) ? acl_failure_code(kind) : ACL_SUCCESS;
}

static void stop_context(struct acl_context *context, struct shim_stream *culprit, aclError code)
{
	struct shim_stream *stream;
	uint32_t cursor = 0;

	context->stopped_by = culprit->object.handle;
	context->stop_code = code;
	snprintf(context->stop_cause, sizeof(context->stop_cause),
		 "stream %u has ACL_STOP_ON_FAILURE, and has stopped its context: %s", culprit->id,
		 shim_cause());
	while ((stream = acl_next_stream(context, &cursor))) {
		if (stream != culprit && !shim_stream_abort(stream))
			acl_drop_callbacks(stream, false);
		shim_object_put(stream);
	}
}

static bool can_stop(const struct acl_context *context)
{
	return context && __atomic_load_n(&context->stopping_count, __ATOMIC_RELAXED);
}

/* @code is what the caller has just taken from @taken_from, which may be NULL. */
static SHIM_RARE aclError look_for_stop(struct acl_context *context,
					const struct shim_stream *taken_from, aclError code)
{
	SHIM_LOCKED(&context->lock);
	for (size_t i = 0; !context->stopped_by && i < context->stopping_count; i++) {
		SHIM_AUTO struct shim_stream *stream = shim_stream_get(context->stopping[i]);
		aclError failure;

		if (!stream)
			continue;
		failure = code && stream == taken_from ? code : take_own_failure(stream);
		if (failure)
			stop_context(context, stream, failure);
	}
	return context->stopped_by ? shim_fail(context->stop_code, "%s", context->stop_cause) :
				     code;
}

aclError acl_check_stopped(struct acl_context *context)
{
	return unlikely(can_stop(context)) ? look_for_stop(context, NULL, ACL_SUCCESS) :
					     ACL_SUCCESS;
}

SHIM_RARE aclError acl_check_stream_slowly(const struct shim_stream *stream)
{
	SHIM_AUTO struct acl_context *context = acl_context_of(stream);

	return acl_check_stopped(context);
}

aclError acl_take_failure(struct shim_stream *stream)
{
	SHIM_AUTO struct acl_context *context = acl_context_of(stream);
	aclError code = take_own_failure(stream);

	return can_stop(context) ? look_for_stop(context, stream, code) : code;
}

aclError acl_synchronize_with_errno(struct shim_stream *stream, uint64_t deadline, int *error)
{
	SHIM_AUTO struct acl_context *context = acl_context_of(stream);
	enum shim_failure_kind kind;
	aclError code;

	/* A stop that is due aborts the stream, which might otherwise never finish. */
	acl_check_stopped(context);
	*error = shim_stream_sync(stream, deadline, &kind);
	code = *error ? acl_failure_code(kind) : ACL_SUCCESS;
	if (likely(!can_stop(context)) || code == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT)
		return code;
	return look_for_stop(context, stream, code);
}

aclError acl_synchronize(struct shim_stream *stream, uint64_t deadline)
{
	int unwanted;

	return acl_synchronize_with_errno(stream, deadline, &unwanted);
}

static void remove_stopping(struct acl_context *context, aclrtStream handle)
{
	size_t kept = 0;

	for (size_t i = 0; i < context->stopping_count; i++)
		if (context->stopping[i] != handle)
			context->stopping[kept++] = context->stopping[i];
	__atomic_sub_fetch(&acl_stopping_streams, context->stopping_count - kept, __ATOMIC_RELAXED);
	__atomic_store_n(&context->stopping_count, kept, __ATOMIC_RELAXED);
}

static int add_stopping(struct acl_context *context, aclrtStream handle)
{
	aclrtStream *grown;

	SHIM_LOCKED(&context->lock);
	grown = reallocarray(context->stopping, context->stopping_count + 1, sizeof(*grown));
	if (!grown)
		return shim_fail(-ENOMEM, "out of memory");
	context->stopping = grown;
	remove_stopping(context, handle);
	grown[context->stopping_count] = handle;
	__atomic_add_fetch(&context->stopping_count, 1, __ATOMIC_RELAXED);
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
	SHIM_AUTO struct acl_context *context = NULL;
	SHIM_AUTO struct shim_stream *found = NULL;
	bool stop = mode == ACL_STOP_ON_FAILURE;
	aclError code;
	int err = 0;

	if (!stop && mode != ACL_CONTINUE_ON_FAILURE)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "unknown mode %llu",
				(unsigned long long)mode);
	code = acl_own_stream(__func__, stream, &found);
	if (code)
		return code;

	context = acl_context_of(found);
	if (!stop)
		acl_forget_failure_mode(found);
	else if (context)
		err = add_stopping(context, found->object.handle);
	return acl_result(__func__, err ? err : shim_stream_stop_on_failure(found, stop));
}
