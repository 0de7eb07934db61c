// SPDX-License-Identifier: MIT
/*
 * Makes, finds and destroys contexts. A thread and a stream know theirs only by its handle, so one
 * that another thread has destroyed is simply not found.
 */
#include <stdlib.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/device/open.h"
#include "core/memory/ipc.h"

struct device_state {
	aclrtContext default_context;
	uint64_t sets; /* So many calls of aclrtSetDevice() have not been reset. */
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

	free(context->stopping.at);
	free(context);
}

static const struct shim_object_type context_type = { "context", release_context };

int acl_current_context(struct acl_context **context)
{
	int err;

	*context = shim_object_get(current, &context_type);
	if (likely(*context))
		return 0;

	/* Without a driver there can be no context, and that is the more useful thing to say. */
	err = shim_open();
	if (err)
		return err;
	return shim_fail(-ACL_ERROR_RT_CONTEXT_NULL,
			 "%s; call aclrtSetDevice or aclrtSetCurrentContext in this thread",
			 current ? "the thread's context was destroyed, or its device was reset" :
				   "the thread has no current context");
}

int acl_current_device(uint32_t *device)
{
	SHIM_AUTO struct acl_context *context = NULL;
	int err = acl_current_context(&context);

	if (!err)
		*device = context->device;
	return err;
}

bool acl_has_context(void)
{
	return shim_object_is_live(current, &context_type);
}

int acl_need_context(void)
{
	uint32_t device;

	return acl_current_device(&device);
}

struct acl_context *acl_context_of(const struct shim_stream *stream)
{
	if (stream->config.api != SHIM_API_ACL)
		return NULL;
	return shim_object_get(stream->config.owner, &context_type);
}

/* Makes a context with its default stream. The caller holds devices_lock. */
static int create_context(uint32_t device, bool is_default, aclrtContext *handle)
{
	struct acl_context *context = calloc(1, sizeof(*context));
	int err;

	if (!context)
		return shim_no_memory();
	context->device = device;
	context->is_default = is_default;
	pthread_mutex_init(&context->lock, NULL);
	err = shim_object_finish(context, &context_type, 0, NULL);
	if (err)
		return err;

	shim_object_ref(context);
	err = acl_stream_create(context, true, &context->default_stream);
	if (err) {
		shim_object_retire(context);
	} else {
		devices[device].contexts++;
		*handle = context->object.handle;
	}
	shim_object_put(context);
	return err;
}

/* The context stays valid while its streams drain, for the host functions that use it. */
static void destroy_context(struct acl_context *context)
{
	shim_for_each_stream(stream) {
		if (stream->config.owner == context->object.handle)
			shim_stream_destroy(stream, false);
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
	int err = acl_physical_device(deviceId, &device);

	if (err)
		return acl_result(err);

	SHIM_LOCKED(&devices_lock);
	state = &devices[device];
	if (!state->sets)
		err = create_context(device, true, &state->default_context);
	if (!err) {
		state->sets++;
		current = state->default_context;
	}
	return acl_result(err);
}

/* Undoes one aclrtSetDevice(), or all with @force. After the last, *unused gets its context. */
static int unset_device(uint32_t device, bool force, struct acl_context **unused)
{
	struct device_state *state = &devices[device];

	SHIM_LOCKED(&devices_lock);
	if (!state->sets)
		return shim_fail(-ACL_ERROR_RT_CONTEXT_RELEASE_ERROR,
				 "device %d was not set with aclrtSetDevice, or is reset already",
				 acl_device_id(device));
	state->sets = force ? 0 : state->sets - 1;
	if (!state->sets)
		*unused = shim_object_get(state->default_context, &context_type);
	return 0;
}

static int reset_device(int32_t id, bool force)
{
	SHIM_AUTO struct acl_context *unused = NULL;
	uint32_t device;
	int err = acl_physical_device(id, &device) ?: unset_device(device, force, &unused);

	if (unused)
		destroy_context(unused);
	return err;
}

aclError aclrtResetDevice(int32_t deviceId)
{
	return acl_result(reset_device(deviceId, false));
}

aclError aclrtResetDeviceForce(int32_t deviceId)
{
	return acl_result(reset_device(deviceId, true));
}

aclError aclrtGetDevice(int32_t *deviceId)
{
	uint32_t device;
	int err = shim_need(deviceId) ?: acl_current_device(&device);

	if (!err)
		*deviceId = acl_device_id(device);
	return acl_result(err);
}

aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId)
{
	uint32_t device;
	int err = shim_need(context) ?: acl_physical_device(deviceId, &device);

	if (err)
		return acl_result(err);

	SHIM_LOCKED(&devices_lock);
	err = create_context(device, false, context);
	if (!err)
		current = *context;
	return acl_result(err);
}

static int find_context(aclrtContext handle, struct acl_context **context)
{
	int err = acl_find(handle, &context_type, context);

	return err == -EBADF ? -ACL_ERROR_RT_CONTEXT_NULL : err;
}

aclError aclrtDestroyContext(aclrtContext context)
{
	SHIM_AUTO struct acl_context *found = NULL;
	int err = find_context(context, &found);

	if (err)
		return acl_result(err);
	if (found->is_default)
		return acl_fail(
			-ACL_ERROR_RT_CONTEXT_NULL,
			"this is the default context of device %d, which aclrtResetDevice ends",
			acl_device_id(found->device));
	destroy_context(found);
	return ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext context)
{
	SHIM_AUTO struct acl_context *found = NULL;
	int err = find_context(context, &found);

	if (!err)
		current = context;
	return acl_result(err);
}

aclError aclrtGetCurrentContext(aclrtContext *context)
{
	int err = shim_need(context) ?: acl_need_context();

	if (context)
		*context = err ? NULL : current;
	return acl_result(err);
}

aclError aclrtCtxGetCurrentDefaultStream(aclrtStream *stream)
{
	SHIM_AUTO struct acl_context *context = NULL;
	int err = shim_need(stream) ?: acl_current_context(&context);

	if (!err)
		*stream = context->default_stream;
	return acl_result(err);
}
