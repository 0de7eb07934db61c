// SPDX-License-Identifier: MIT
/* Argument lists, and launches of AI CPU kernels. */
#include <stdlib.h>
#include <string.h>

#include "acl/kernel.h"
#include "acl/private.h"
#include "core/stream/task.h"

#define MAX_ARGUMENT_BYTES 65536
#define NSEC_PER_USEC 1000

struct argument_list {
	struct shim_object object;
	struct acl_kernel *kernel; /* referenced */
	bool finalized;
	uint32_t count;
	uint32_t *ends; /* where each parameter ends; they are not padded */
	char *bytes;
};

struct launch {
	struct acl_kernel *kernel; /* referenced */
	uint32_t blocks;
	_Alignas(max_align_t) char arguments[];
};

static int (*return_listener)(const char *kernel);

void acl_on_kernel_return(int (*listener)(const char *kernel))
{
	return_listener = listener;
}

static void release_list(void *object)
{
	struct argument_list *list = object;

	shim_object_put(list->kernel);
	free(list->ends);
	free(list->bytes);
	free(list);
}

static const struct shim_object_type list_type = { "argument list", release_list };

static void drop_list(aclrtArgsHandle handle)
{
	SHIM_AUTO struct argument_list *list = handle ? shim_object_get(handle, &list_type) : NULL;

	if (list)
		shim_object_retire(list);
}

void acl_kernel_drop_lists(struct acl_kernel *kernel)
{
	SHIM_LOCKED(&kernel->lock);

	for (size_t i = 0; i < ACL_LISTS_PER_KERNEL; i++)
		drop_list(kernel->lists[i]);
}

static aclError get_list(const char *call, aclrtArgsHandle handle, struct argument_list **list)
{
	aclError code = handle ? ACL_ERROR_RT_INVALID_HANDLE : ACL_ERROR_INVALID_PARAM;

	*list = shim_object_get(handle, &list_type);
	if (*list)
		return ACL_SUCCESS;
	if (handle)
		acl_fail(call, code,
			 "%s (a kernel keeps its latest %d lists, until it is unloaded)",
			 shim_cause(), ACL_LISTS_PER_KERNEL);
	else
		acl_fail_null(call, "argsHandle");
	return code;
}

/* Where parameter @index begins. That after the last is the size of them all. */
static uint32_t offset_of(const struct argument_list *list, uint32_t index)
{
	return index ? list->ends[index - 1] : 0;
}

aclError aclrtKernelArgsInit(aclrtFuncHandle funcHandle, aclrtArgsHandle *argsHandle)
{
	SHIM_AUTO struct acl_kernel *kernel = NULL;
	aclError code = acl_kernel_get(__func__, funcHandle, &kernel);
	struct argument_list *list;
	aclrtArgsHandle *slot;

	if (code)
		return code;
	if (!argsHandle)
		return acl_fail_null(__func__, "argsHandle");
	list = calloc(1, sizeof(*list));
	if (!list || shim_object_publish(list, &list_type)) {
		free(list);
		return acl_fail(__func__, ACL_ERROR_BAD_ALLOC, "out of memory");
	}
	list->kernel = shim_object_ref(kernel);

	SHIM_LOCKED(&kernel->lock);
	slot = &kernel->lists[kernel->next_list++ % ACL_LISTS_PER_KERNEL];
	drop_list(*slot);
	*argsHandle = *slot = list->object.handle;
	return ACL_SUCCESS;
}

static int append(struct argument_list *list, const void *value, size_t size,
		  aclrtParamHandle *handle)
{
	SHIM_LOCKED(&list->kernel->lock);
	uint32_t used = offset_of(list, list->count), *ends;
	char *bytes;

	if (list->finalized)
		return shim_fail(-EINVAL, "the list is finalised");
	if (!size || size > MAX_ARGUMENT_BYTES - used)
		return shim_fail(-EINVAL, "paramSize is %zu, not 1 to the %u bytes that are left",
				 size, MAX_ARGUMENT_BYTES - used);
	ends = reallocarray(list->ends, list->count + 1, sizeof(*ends));
	list->ends = ends ?: list->ends;
	bytes = realloc(list->bytes, used + size);
	list->bytes = bytes ?: list->bytes;
	if (!ends || !bytes)
		return shim_fail(-ENOMEM, "out of memory");
	memcpy(bytes + used, value, size);
	ends[list->count++] = used + size;
	*handle = (aclrtParamHandle)(uintptr_t)list->count;
	return 0;
}

aclError aclrtKernelArgsAppend(aclrtArgsHandle argsHandle, void *param, size_t paramSize,
			       aclrtParamHandle *paramHandle)
{
	SHIM_AUTO struct argument_list *list = NULL;

	if (!param || !paramHandle)
		return acl_fail_null(__func__, param ? "paramHandle" : "param");
	return get_list(__func__, argsHandle, &list) ?:
		       acl_result(__func__, append(list, param, paramSize, paramHandle));
}

static int update(struct argument_list *list, aclrtParamHandle handle, const void *value,
		  size_t size)
{
	SHIM_LOCKED(&list->kernel->lock);
	uintptr_t index = (uintptr_t)handle - 1;
	uint32_t offset;

	if (index >= list->count)
		return shim_fail(-EINVAL, "%p is not a parameter of this list", handle);
	offset = offset_of(list, index);
	if (size != list->ends[index] - offset)
		return shim_fail(-EINVAL, "paramSize is %zu, but the parameter has %u bytes", size,
				 list->ends[index] - offset);
	memcpy(list->bytes + offset, value, size);
	list->finalized = false;
	return 0;
}

aclError aclrtKernelArgsParaUpdate(aclrtArgsHandle argsHandle, aclrtParamHandle paramHandle,
				   void *param, size_t paramSize)
{
	SHIM_AUTO struct argument_list *list = NULL;

	if (!param || !paramHandle)
		return acl_fail_null(__func__, param ? "paramHandle" : "param");
	return get_list(__func__, argsHandle, &list) ?:
		       acl_result(__func__, update(list, paramHandle, param, paramSize));
}

aclError aclrtKernelArgsFinalize(aclrtArgsHandle argsHandle)
{
	SHIM_AUTO struct argument_list *list = NULL;
	aclError code = get_list(__func__, argsHandle, &list);

	if (code)
		return code;
	SHIM_LOCKED(&list->kernel->lock);
	list->finalized = true;
	return ACL_SUCCESS;
}

static enum shim_failure_kind run_block(struct launch *launch)
{
	const char *name = launch->kernel->name;
	unsigned int result = launch->kernel->entry(launch->arguments);

	/* The thread is the library's, and will run other kernels. */
	if (return_listener && return_listener(name))
		return shim_fail(SHIM_FAILURE_CPU_KERNEL, "kernel %s returned %u while %s", name,
				 result, shim_cause());
	if (result)
		return shim_fail(SHIM_FAILURE_CPU_KERNEL, "kernel %s returned %u", name, result);
	return SHIM_FAILURE_NONE;
}

static enum shim_failure_kind run_launch(void *argument)
{
	enum shim_failure_kind kind = SHIM_FAILURE_NONE;
	struct launch *launch = argument;

	for (uint32_t block = 0; !kind && block < launch->blocks; block++)
		kind = run_block(launch);
	return kind;
}

static void release_launch(void *argument)
{
	struct launch *launch = argument;

	shim_object_put(launch->kernel);
	free(launch);
}

/* The other attributes steer AI Cores, and mean nothing to an AI CPU. */
static int read_timeout(const aclrtLaunchKernelCfg *config, uint64_t *timeout_ns)
{
	unsigned int timeouts = 0;

	if (config && config->numAttrs && !config->attrs)
		return shim_fail(-EINVAL, "cfg->attrs is NULL");
	for (size_t i = 0; config && i < config->numAttrs; i++) {
		const aclrtLaunchKernelAttr *attr = &config->attrs[i];
		const aclrtTimeoutUs *us = &attr->value.timeoutUs;

		if (attr->id < ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE ||
		    attr->id > ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US)
			return shim_fail(-EINVAL, "attribute %zu has the unknown id %d", i,
					 attr->id);
		if (attr->id < ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT)
			continue;
		if (timeouts++)
			return shim_fail(-EINVAL, "attribute %zu gives a second timeout", i);
		if (attr->id == ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT)
			*timeout_ns = attr->value.timeout * NSEC_PER_SEC;
		else if (__builtin_mul_overflow((uint64_t)us->timeoutHigh << 32 | us->timeoutLow,
						NSEC_PER_USEC, timeout_ns))
			*timeout_ns = 0;
	}
	return 0;
}

static int copy_arguments(struct acl_kernel *kernel, const struct argument_list *list,
			  struct launch **launch)
{
	SHIM_LOCKED(&kernel->lock);
	uint32_t size;

	if (list->kernel != kernel)
		return shim_fail(-EINVAL, "the arguments are for kernel %s, not %s",
				 list->kernel->name, kernel->name);
	if (!list->finalized)
		return shim_fail(-EINVAL, "the arguments need aclrtKernelArgsFinalize first");
	size = offset_of(list, list->count);
	*launch = malloc(sizeof(**launch) + size);
	if (!*launch)
		return shim_fail(-ENOMEM, "out of memory");
	(*launch)->kernel = shim_object_ref(kernel);
	if (size)
		memcpy((*launch)->arguments, list->bytes, size);
	return 0;
}

static int launch_kernel(struct shim_stream *stream, struct acl_kernel *kernel, uint32_t blocks,
			 const aclrtLaunchKernelCfg *config, const struct argument_list *list)
{
	struct shim_task task = {
		.cookie = acl_cookie(ACL_CALL_LAUNCH_KERNEL),
		.run = run_launch,
		.release = release_launch,
		.kernel = true,
	};
	struct launch *launch;
	int err;

	if (!blocks || blocks > UINT16_MAX)
		return shim_fail(-EINVAL, "blockDim is %u, not 1 to %u", blocks, UINT16_MAX);
	err = read_timeout(config, &task.timeout_ns) ?: copy_arguments(kernel, list, &launch);
	if (err)
		return err;
	launch->blocks = blocks;
	task.argument = launch;
	err = shim_stream_launch(stream, &task);
	if (err)
		release_launch(launch);
	return err;
}

aclError aclrtLaunchKernelWithConfig(aclrtFuncHandle funcHandle, uint32_t blockDim,
				     aclrtStream stream, aclrtLaunchKernelCfg *cfg,
				     aclrtArgsHandle argsHandle, void *reserve)
{
	SHIM_AUTO struct argument_list *list = NULL;
	SHIM_AUTO struct acl_kernel *kernel = NULL;
	SHIM_AUTO struct shim_stream *found = NULL;
	aclError code;

	if (reserve)
		return acl_fail(__func__, ACL_ERROR_INVALID_PARAM, "reserve must be NULL");
	code = acl_kernel_get(__func__, funcHandle, &kernel);
	code = code ?: get_list(__func__, argsHandle, &list);
	code = code ?: acl_stream_for_work(__func__, stream, &found);
	return code ?: acl_result(__func__, launch_kernel(found, kernel, blockDim, cfg, list));
}
