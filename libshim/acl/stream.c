// SPDX-License-Identifier: MIT
/* Streams, and waits on a word of memory. */
#include <stdatomic.h>
#include <string.h>

#include "acl/private.h"
#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/memory/region.h"
#include "core/stream/task.h"

#define MAX_STREAMS 1984

static SHIM_PER_PROCESS atomic_uint stream_counts[FERRY_MAX_DEVICES];

/* Any API may destroy the stream. */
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

aclError acl_stream_create(const char *call, struct acl_context *context, aclrtStream *handle)
{
	struct shim_stream_config config = { .api = SHIM_API_ACL,
					     .device = context->device,
					     .owner = context->object.handle };
	struct shim_stream *stream;
	aclError code;

	if (++stream_counts[context->device] > MAX_STREAMS)
		code = acl_fail(call, ACL_ERROR_RT_NO_STREAM_RESOURCE,
				"device %d has %d streams, which is its limit",
				acl_device_id(context->device), MAX_STREAMS);
	else
		code = acl_result(call, shim_stream_create(&config, &stream));
	if (code)
		stream_counts[context->device]--;
	else
		*handle = stream->object.handle;
	return code;
}

void acl_stream_destroy(struct shim_stream *stream, bool force)
{
	if (force)
		acl_drop_callbacks(stream, true);
	shim_stream_destroy(stream, force);
}

static aclError find_stream(const char *call, aclrtStream handle, struct acl_context **context,
			    struct shim_stream **stream)
{
	aclError code = acl_current_context(call, context);

	if (code)
		return code;
	*stream = shim_stream_get(handle ? handle : (*context)->default_stream);
	if (unlikely(!*stream))
		return acl_fail(call, ACL_ERROR_RT_STREAM_CONTEXT, "%s", shim_cause());
	return ACL_SUCCESS;
}

/* A stream of another API is at home in every context of its device. */
static aclError find_own_stream(const char *call, aclrtStream handle, struct acl_context **context,
				struct shim_stream **stream)
{
	const struct shim_stream_config *config;
	aclError code = find_stream(call, handle, context, stream);

	if (code)
		return code;
	config = &(*stream)->config;
	if (likely(config->api == SHIM_API_ACL ? config->owner == (*context)->object.handle :
						 config->device == (*context)->device))
		return ACL_SUCCESS;
	return acl_fail(
		call, ACL_ERROR_RT_STREAM_CONTEXT,
		"stream %u belongs to another context, on device %d, than the thread's current one, on device %d",
		(*stream)->id, acl_device_id(config->device), acl_device_id((*context)->device));
}

aclError acl_any_stream(const char *call, aclrtStream handle, struct shim_stream **stream)
{
	SHIM_AUTO struct acl_context *context = NULL;

	return find_stream(call, handle, &context, stream);
}

aclError acl_own_stream(const char *call, aclrtStream handle, struct shim_stream **stream)
{
	SHIM_AUTO struct acl_context *context = NULL;

	return find_own_stream(call, handle, &context, stream);
}

aclError acl_stream_for_work(const char *call, aclrtStream handle, struct shim_stream **stream)
{
	SHIM_AUTO struct acl_context *context = NULL;
	aclError code = find_own_stream(call, handle, &context, stream);

	if (code)
		return code;
	code = acl_check_stopped(context);
	return likely(!code) ? ACL_SUCCESS : acl_fail(call, code, "%s", shim_cause());
}

static aclError create_stream(const char *call, aclrtStream *stream)
{
	SHIM_AUTO struct acl_context *context = NULL;
	aclError code;

	if (!stream)
		return acl_fail_null(call, "stream");
	code = acl_current_context(call, &context);
	return code ? code : acl_stream_create(call, context, stream);
}

aclError aclrtCreateStream(aclrtStream *stream)
{
	return create_stream(__func__, stream);
}

/* The priority and the flags tune a card's scheduler, and change no result. */
aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flags)
{
	(void)priority;
	(void)flags;
	return create_stream(__func__, stream);
}

static aclError destroy_stream(const char *call, aclrtStream handle, bool force)
{
	SHIM_AUTO struct acl_context *context = NULL;
	SHIM_AUTO struct shim_stream *stream = NULL;
	aclError code;

	if (!handle)
		return acl_fail_null(call, "stream");
	code = find_own_stream(call, handle, &context, &stream);
	if (code)
		return code;
	if (handle == context->default_stream)
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID,
				"a default stream ends only with its context");
	acl_stream_destroy(stream, force);
	return ACL_SUCCESS;
}

aclError aclrtDestroyStream(aclrtStream stream)
{
	return destroy_stream(__func__, stream, false);
}

aclError aclrtDestroyStreamForce(aclrtStream stream)
{
	return destroy_stream(__func__, stream, true);
}

static aclError synchronize(const char *call, struct shim_stream *stream, uint64_t deadline)
{
	aclError code = acl_synchronize(stream, deadline);

	return likely(!code) ? ACL_SUCCESS : acl_fail(call, code, "%s", shim_cause());
}

static aclError synchronize_stream(const char *call, aclrtStream handle, uint64_t deadline)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	aclError code = acl_any_stream(call, handle, &stream);

	return code ? code : synchronize(call, stream, deadline);
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
	return synchronize_stream(__func__, stream, FERRY_FOREVER);
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeoutMs)
{
	uint64_t deadline;
	aclError code = acl_deadline(__func__, timeoutMs, &deadline);

	return code ? code : synchronize_stream(__func__, stream, deadline);
}

/* The first failure is returned. The other streams still finish, and keep theirs for later. */
static aclError synchronize_device(const char *call, uint64_t deadline)
{
	SHIM_AUTO struct acl_context *context = NULL;
	aclError code = acl_current_context(call, &context);
	struct shim_stream *stream;
	uint32_t cursor = 0;

	if (code)
		return code;
	for (; (stream = acl_next_stream(context, &cursor)); shim_object_put(stream)) {
		if (!code)
			code = synchronize(call, stream, deadline);
		else if (!shim_current_task_stream())
			shim_stream_wait(stream, deadline);
	}
	return code;
}

aclError aclrtSynchronizeDevice(void)
{
	return synchronize_device(__func__, FERRY_FOREVER);
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeoutMs)
{
	if (timeoutMs < -1)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID,
				"the timeout of %d ms is below -1", timeoutMs);
	return synchronize_device(__func__, shim_deadline_ms(timeoutMs));
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus *status)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	aclError code;

	if (!status)
		return acl_fail_null(__func__, "status");
	code = acl_any_stream(__func__, stream, &found);
	if (!code)
		*status = !shim_stream_wait(found, 0) ? ACL_STREAM_STATUS_COMPLETE :
							ACL_STREAM_STATUS_NOT_READY;
	return code;
}

aclError aclrtStreamAbort(aclrtStream stream)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	aclError code = acl_own_stream(__func__, stream, &found);

	if (!code)
		code = acl_result(__func__, shim_stream_abort(found));
	if (!code)
		acl_drop_callbacks(found, false);
	return code;
}

aclError aclrtStreamGetId(aclrtStream stream, int32_t *streamId)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	aclError code;

	if (!streamId)
		return acl_fail_null(__func__, "streamId");
	code = acl_any_stream(__func__, stream, &found);
	if (!code)
		*streamId = (int32_t)found->id;
	return code;
}

/* Queues a STORE or a WAIT, of which only the operand is missing. */
static aclError submit_on_word(const char *call, struct ferry_op *op, void *address,
			       aclrtStream handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	bool store = op->opcode == FERRY_OP_STORE;
	struct shim_span span;
	aclError code;

	if (!address)
		return acl_fail_null(call, "devAddr");
	if ((uintptr_t)address % sizeof(uint64_t))
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "%p is not aligned to 8 bytes",
				address);
	code = acl_stream_for_work(call, handle, &stream);
	if (!code)
		code = acl_result(call, shim_resolve(address, sizeof(uint64_t),
						     store ? SHIM_WRITE : SHIM_READ, &span));
	if (code)
		return code;

	*(store ? &op->dst : &op->src) = span.handle;
	*(store ? &op->dst_offset : &op->src_offset) = span.offset;
	return acl_result(call, shim_stream_submit(stream, op, 1, NULL));
}

aclError aclrtValueWrite(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream)
{
	struct ferry_op op = { .opcode = FERRY_OP_STORE,
			       .cookie = acl_cookie(ACL_CALL_VALUE_WRITE),
			       .value = value };

	if (flag)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "flag must be 0, not %u",
				flag);
	return submit_on_word(__func__, &op, devAddr, stream);
}

aclError aclrtValueWait(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream)
{
	static const uint8_t modes[] = {
		[ACL_STREAM_WAIT_VALUE_GEQ] = FERRY_WAIT_GEQ,
		[ACL_STREAM_WAIT_VALUE_EQ] = FERRY_WAIT_EQ,
		[ACL_STREAM_WAIT_VALUE_AND] = FERRY_WAIT_AND,
		[ACL_STREAM_WAIT_VALUE_NOR] = FERRY_WAIT_NOR,
	};
	struct ferry_op op = { .opcode = FERRY_OP_WAIT,
			       .cookie = acl_cookie(ACL_CALL_VALUE_WAIT),
			       .value = value };

	if (flag >= ARRAY_SIZE(modes))
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID,
				"flag %u is not an ACL_STREAM_WAIT_VALUE mode", flag);
	op.mode = modes[flag];
	return submit_on_word(__func__, &op, devAddr, stream);
}
