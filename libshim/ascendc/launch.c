// SPDX-License-Identifier: MIT
/* The host's side: launches, SuperKernel scopes, and the memory of ICPU_RUN_KF. */
#include <stdlib.h>
#include <ferry/superkernel.h>

#include "acl/runtime.h"
#include "ascendc/private.h"
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/device/open.h"
#include "core/memory/alloc.h"
#include "core/stream/task.h"

enum call {
	CALL_LAUNCH,
	CALL_SUPERKERNEL
};

static const char *const call_names[] = { "kernel launch", "SuperKernel" };

/* A stream has one, and its flush hook, from the begin call to the end call. */
struct scope {
	struct task *task; /* The members that are not yet submitted. */
	aclError lost; /* Why members could not be submitted, for the end call. */
};

/* Guards every scope. Recursive, because submitting a task calls the stream's flush. */
static SHIM_PER_PROCESS pthread_mutex_t scopes_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static __thread uint64_t tiling_key;

void ferry_ascendc_set_tiling_key(unsigned long long key)
{
	tiling_key = key;
}

/* Takes the task, whatever happens. */
static aclError submit(struct task *task)
{
	const enum call call = task->fused ? CALL_SUPERKERNEL : CALL_LAUNCH;
	const struct shim_task host_task = {
		.cookie = shim_cookie(SHIM_API_ASCENDC, call, SHIM_NO_ITEM),
		.run = task_run,
		.release = task_release,
		.argument = task,
		.kernel = true,
	};
	int err = shim_stream_launch(task->stream, &host_task);

	if (!err)
		return ACL_SUCCESS;
	task_release(task);
	return acl_fail_core(call_names[call], err);
}

static void flush_scope(struct shim_stream *stream)
{
	SHIM_LOCKED(&scopes_lock);
	struct scope *scope = stream->data[SHIM_API_ASCENDC];
	struct task *task = scope ? scope->task : NULL;

	if (!task)
		return;
	scope->task = NULL;
	if (task->member_count)
		scope->lost = submit(task) ?: scope->lost;
	else
		task_release(task);
}

static void drop_scope(struct shim_stream *stream)
{
	SHIM_LOCKED(&scopes_lock);
	struct scope *scope = stream->data[SHIM_API_ASCENDC];

	if (!scope)
		return;
	__atomic_store_n(&stream->flush, NULL, __ATOMIC_RELEASE);
	stream->data[SHIM_API_ASCENDC] = NULL;
	if (scope->task)
		task_release(scope->task);
	free(scope);
}

SHIM_CONSTRUCTOR(register_ascendc)
{
	static const struct shim_api_info info = { call_names, ARRAY_SIZE(call_names), NULL, NULL };

	shim_register_api(SHIM_API_ASCENDC, &info);
	shim_observe(stream_destroyed, drop_scope);
}

int ferry_superkernel_begin(void *handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	aclError code = acl_stream_for_work(__func__, handle, &stream);

	if (code)
		return code;

	SHIM_LOCKED(&scopes_lock);
	if (stream->data[SHIM_API_ASCENDC])
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID,
				"stream %u is in a SuperKernel scope already; scopes do not nest",
				stream->id);
	stream->data[SHIM_API_ASCENDC] = calloc(1, sizeof(struct scope));
	if (!stream->data[SHIM_API_ASCENDC])
		return acl_fail(__func__, ACL_ERROR_BAD_ALLOC, "out of memory");
	__atomic_store_n(&stream->flush, flush_scope, __ATOMIC_RELEASE);
	return ACL_SUCCESS;
}

int ferry_superkernel_end(void *handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	aclError code = acl_stream_for_work(__func__, handle, &stream);
	struct scope *scope;

	if (code)
		return code;

	SHIM_LOCKED(&scopes_lock);
	scope = stream->data[SHIM_API_ASCENDC];
	if (!scope)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID,
				"stream %u is not in a SuperKernel scope", stream->id);
	flush_scope(stream);
	code = scope->lost;
	drop_scope(stream);
	return code;
}

/* Takes the call, whatever happens. @task is NULL if it could not be created. */
static aclError add_member(struct task *task, const struct ferry_ascendc_config *config,
			   const struct ferry_ascendc_call *call)
{
	aclError code = ACL_ERROR_BAD_ALLOC;

	/* Chevrons return nothing, so their task is queued, and fails when it makes this check. */
	if (task && config->form != FERRY_ASCENDC_CHEVRONS &&
	    task_check_blocks(config->name, config->blocks, task->fused))
		code = ACL_ERROR_RT_PARAM_INVALID;
	else if (task && !task_add(task, config, call, tiling_key))
		return ACL_SUCCESS;
	call->release(call->arguments);
	acl_fail(call_names[CALL_LAUNCH], code, "%s", shim_cause());
	return code;
}

static aclError launch_alone(struct shim_stream *stream, const struct ferry_ascendc_config *config,
			     const struct ferry_ascendc_call *call)
{
	struct task *task = task_create(stream, false);
	aclError code = add_member(task, config, call);

	if (!code && stream)
		return submit(task);
	if (!code && task_run(task))
		code = acl_fail("ICPU_RUN_KF", ACL_ERROR_RT_AICORE_EXCEPTION, "%s", shim_cause());
	if (task)
		task_release(task);
	return code;
}

static aclError choose_stream(const struct ferry_ascendc_config *config,
			      struct shim_stream **stream)
{
	int err;

	if (inside_kernel())
		return acl_fail(config->name, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
				"a kernel cannot launch another");
	if (config->form != FERRY_ASCENDC_SYNCHRONOUS)
		return acl_stream_for_work(config->name, config->stream, stream);
	err = shim_open();
	return err ? acl_fail_core("ICPU_RUN_KF", err) : ACL_SUCCESS;
}

int ferry_ascendc_launch(const struct ferry_ascendc_config *config,
			 const struct ferry_ascendc_call *call)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	aclError code = choose_stream(config, &stream);

	if (code) {
		call->release(call->arguments);
		return code;
	}
	if (stream && __atomic_load_n(&stream->flush, __ATOMIC_ACQUIRE)) {
		SHIM_LOCKED(&scopes_lock);
		struct scope *scope = stream->data[SHIM_API_ASCENDC];

		if (scope) {
			scope->task = scope->task ?: task_create(stream, true);
			return add_member(scope->task, config, call);
		}
	}
	return launch_alone(stream, config, call);
}

void *ferry_ascendc_gm_alloc(size_t bytes)
{
	void *address;

	/* Programs ask for a workspace of size zero, and expect a pointer. */
	if (shim_alloc(0, bytes ?: 1, 0, NULL, &address))
		return shim_report(NULL, "GmAlloc: %s", shim_cause());
	return address;
}

void ferry_ascendc_gm_free(void *address)
{
	if (address && shim_free(address, SHIM_MEMORY_DEVICE))
		shim_set_message("GmFree: %s", shim_cause());
}
