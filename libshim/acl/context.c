// SPDX-License-Identifier: MIT
/*
 * Contexts. A thread and a stream know theirs only by its handle, so one that another thread has
 * destroyed is simply not found.
 */
#include <stdlib.h>
#include <string.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/device/open.h"
#include "core/memory/ipc.h"

struct device_state {
	aclrtContext default_context;
	uint64_t sets; /* aclrtSetDevice() calls not yet reset */
	uint64_t contexts;
};

static SHIM_PER_PROCESS pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS struct device_state devices[FERRY_MAX_DEVICES];
static __thread aclrtContext current;

SHIM_AFTER_FORK(forget_current_context)
{
	current = NULL;
}

static void release_context(void *object)
{
	struct acl_context *context = object;

	free(context->stopping);
	free(context);
}

static const struct shim_object_type context_type = { "context", release_context };

aclError acl_current_context(const char *call, struct acl_context **context)
{
	int err;

	*context = shim_object_get(current, &context_type);
	if (likely(*context))
		return ACL_SUCCESS;

	/* A missing driver is the deeper cause. */
	err = shim_open();
	if (err)
		return acl_fail_core(call, err);
	return acl_fail(call, ACL_ERROR_RT_CONTEXT_NULL,
			"%s; call aclrtSetDevice or aclrtSetCurrentContext in this thread",
			current ? "the thread's context was destroyed, or its device was reset" :
				  "the thread has no current context");
}

aclError acl_current_device(const char *call, uint32_t *device)
{
	SHIM_AUTO struct acl_context *context = NULL;
	aclError code = acl_current_context(call, &context);

	if (!code)
		*device = context->device;
	return code;
}

bool acl_has_context(void)
{
	SHIM_AUTO struct acl_context *context = shim_object_get(current, &context_type);

	return context;
}

aclError acl_need_context(const char *call)
{
	uint32_t device;

	return acl_current_device(call, &device);
}

struct acl_context *acl_context_of(const struct shim_stream *stream)
{
	if (stream->config.api != SHIM_API_ACL)
		return NULL;
	return shim_object_get(stream->config.owner, &context_type);
}

struct shim_stream *acl_next_stream(const struct acl_context *context, uint32_t *cursor)
{
	struct shim_stream *stream;

	while ((stream = shim_stream_next(cursor)) &&
	       stream->config.owner != context->object.handle)
		shim_object_put(stream);
	return stream;
}

/* With devices_lock held. */
static aclError create_context(const char *call, uint32_t device, bool is_default,
			       aclrtContext *handle)
{
	struct acl_context *context = calloc(1, sizeof(*context));
	aclError code;

	if (!context)
		return acl_fail(call, ACL_ERROR_RT_MEMORY_ALLOCATION, "out of memory");
	context->device = device;
	context->is_default = is_default;
	pthread_mutex_init(&context->lock, NULL);
	code = acl_result(call, shim_object_publish(context, &context_type));
	if (code) {
		free(context);
		return code;
	}

	shim_object_ref(context);
	code = acl_stream_create(call, context, &context->default_stream);
	if (code) {
		shim_object_retire(context);
	} else {
		devices[device].contexts++;
		*handle = context->object.handle;
	}
	shim_object_put(context);
	return code;
}

/* The context stays valid while its streams drain, for the host functions that use it. */
static void destroy_context(struct acl_context *context)
{
	struct shim_stream *stream;
	uint32_t cursor = 0;

	while ((stream = acl_next_stream(context, &cursor))) {
		acl_stream_destroy(stream, false);
		shim_object_put(stream);
	}
	if (!shim_object_retire(context))
		return;

	SHIM_LOCKED(&devices_lock);
	if (!--devices[context->device].contexts)
		shim_memory_close_all(context->device, &acl_memory_owner);
}

aclError aclrtSetDevice(int32_t deviceId)
{
	struct device_state *state;
	uint32_t device;
	aclError code = acl_physical_device(__func__, deviceId, &device);

	if (code)
		return code;

	SHIM_LOCKED(&devices_lock);
	state = &devices[device];
	if (!state->sets) {
		code = create_context(__func__, device, true, &state->default_context);
		if (code)
			return code;
	}
	state->sets++;
	current = state->default_context;
	return ACL_SUCCESS;
}

/* Lowers the count, and gives the default context to destroy once that is zero. */
static aclError unset_device(const char *call, uint32_t device, bool force,
			     struct acl_context **unused)
{
	struct device_state *state = &devices[device];

	SHIM_LOCKED(&devices_lock);
	if (!state->sets)
		return acl_fail(call, ACL_ERROR_RT_CONTEXT_RELEASE_ERROR,
				"device %d was not set with aclrtSetDevice, or is reset already",
				acl_device_id(device));
	state->sets = force ? 0 : state->sets - 1;
	if (!state->sets)
		*unused = shim_object_get(state->default_context, &context_type);
	return ACL_SUCCESS;
}

static aclError reset_device(const char *call, int32_t id, bool force)
{
	SHIM_AUTO struct acl_context *unused = NULL;
	uint32_t device;
	aclError code = acl_physical_device(call, id, &device);

	if (!code)
		code = unset_device(call, device, force, &unused);
	if (unused)
		destroy_context(unused);
	return code;
}

aclError aclrtResetDevice(int32_t deviceId)
{
	return reset_device(__func__, deviceId, false);
}

aclError aclrtResetDeviceForce(int32_t deviceId)
{
	return reset_device(__func__, deviceId, true);
}

aclError aclrtGetDevice(int32_t *deviceId)
{
	uint32_t device;
	aclError code;

	if (!deviceId)
		return acl_fail_null(__func__, "deviceId");
	code = acl_current_device(__func__, &device);
	if (!code)
		*deviceId = acl_device_id(device);
	return code;
}

aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId)
{
	uint32_t device;
	aclError code;

	if (!context)
		return acl_fail_null(__func__, "context");
	code = acl_physical_device(__func__, deviceId, &device);
	if (code)
		return code;

	SHIM_LOCKED(&devices_lock);
	code = create_context(__func__, device, false, context);
	if (!code)
		current = *context;
	return code;
}

static aclError find_context(const char *call, aclrtContext handle, struct acl_context **context)
{
	if (!handle)
		return acl_fail_null(call, "context");
	*context = shim_object_get(handle, &context_type);
	return *context ? ACL_SUCCESS :
			  acl_fail(call, ACL_ERROR_RT_CONTEXT_NULL, "%s", shim_cause());
}

aclError aclrtDestroyContext(aclrtContext context)
{
	SHIM_AUTO struct acl_context *found = NULL;
	aclError code = find_context(__func__, context, &found);

	if (code)
		return code;
	if (found->is_default)
		return acl_fail(
			__func__, ACL_ERROR_RT_CONTEXT_NULL,
			"this is the default context of device %d, which aclrtResetDevice ends",
			acl_device_id(found->device));
	destroy_context(found);
	return ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext context)
{
	SHIM_AUTO struct acl_context *found = NULL;
	aclError code = find_context(__func__, context, &found);

	if (!code)
		current = context;
	return code;
}

aclError aclrtGetCurrentContext(aclrtContext *context)
{
	aclError code;

	if (!context)
		return acl_fail_null(__func__, "context");
	code = acl_need_context(__func__);
	*context = code ? NULL : current;
	return code;
}

aclError aclrtCtxGetCurrentDefaultStream(aclrtStream *stream)
{
	SHIM_AUTO struct acl_context *context = NULL;
	aclError code;

	if (!stream)
		return acl_fail_null(__func__, "stream");
	code = acl_current_context(__func__, &context);
	if (!code)
		*stream = context->default_stream;
	return code;
}
