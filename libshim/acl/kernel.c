// SPDX-License-Identifier: MIT
/* Builds the argument lists of AI CPU kernels, and launches those kernels as host tasks. */
#include <stdlib.h>
#include <string.h>

#include "acl/kernel.h"
#include "acl/private.h"
#include "core/stream/task.h"

#define MAX_ARGUMENT_BYTES 65536

struct argument_list {
	struct shim_object object;
	struct acl_kernel *kernel; /* It has a reference. */
	bool finalized;
	SHIM_ARRAY(char) bytes; /* The parameters follow each other without padding. */
	SHIM_ARRAY(uint32_t) ends; /* This gives the offset at which each parameter ends. */
};

struct launch {
	struct acl_kernel *kernel; /* It has a reference. */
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
	free(list->ends.at);
	free(list->bytes.at);
	free(list);
}

static const struct shim_object_type list_type = { "argument list", release_list };

void acl_kernel_drop_lists(struct acl_kernel *kernel)
{
	SHIM_LOCKED(&kernel->lock);

	for (size_t i = 0; i < ACL_LISTS_PER_KERNEL; i++)
		if (kernel->lists[i])
			acl_destroy(kernel->lists[i], &list_type);
}

static int get_list(aclrtArgsHandle handle, struct argument_list **list)
{
	if (!handle)
		return acl_null("argsHandle");
	if (!acl_find(handle, &list_type, list))
		return 0;
	return shim_fail(-EBADF, "%s (a kernel keeps its latest %d lists, until it is unloaded)",
			 shim_cause(), ACL_LISTS_PER_KERNEL);
}

aclError aclrtKernelArgsInit(aclrtFuncHandle funcHandle, aclrtArgsHandle *argsHandle)
{
	SHIM_AUTO struct acl_kernel *kernel = NULL;
	int err = acl_kernel_get(funcHandle, &kernel) ?: shim_need(argsHandle);
	struct argument_list *list;
	aclrtArgsHandle *slot;

	if (err)
		return acl_result(err);
	list = calloc(1, sizeof(*list));
	if (!list || shim_object_publish(list, &list_type)) {
		free(list);
		return acl_fail(-ACL_ERROR_BAD_ALLOC, "out of memory");
	}
	list->kernel = shim_object_ref(kernel);

	SHIM_LOCKED(&kernel->lock);
	slot = &kernel->lists[kernel->next_list++ % ACL_LISTS_PER_KERNEL];
	if (*slot)
		acl_destroy(*slot, &list_type);
	*argsHandle = *slot = list->object.handle;
	return ACL_SUCCESS;
}

/* A parameter's handle is its index plus one. */
static int append(struct argument_list *list, const void *value, size_t size,
		  aclrtParamHandle *handle)
{
	SHIM_LOCKED(&list->kernel->lock);
	size_t used = list->bytes.count;

	if (list->finalized)
		return shim_fail(-EINVAL, "the list is finalised");
	if (!size || size > MAX_ARGUMENT_BYTES - used)
		return shim_fail(-EINVAL, "paramSize is %zu, not 1 to the %zu bytes that are left",
				 size, MAX_ARGUMENT_BYTES - used);
	if (shim_array_reserve(&list->bytes, used + size) ||
	    shim_array_reserve(&list->ends, list->ends.count + 1))
		return -ENOMEM;
	memcpy(list->bytes.at + used, value, size);
	list->bytes.count += size;
	list->ends.at[list->ends.count++] = list->bytes.count;
	*handle = (aclrtParamHandle)(uintptr_t)list->ends.count;
	return 0;
}

aclError aclrtKernelArgsAppend(aclrtArgsHandle argsHandle, void *param, size_t paramSize,
			       aclrtParamHandle *paramHandle)
{
	SHIM_AUTO struct argument_list *list = NULL;
	int err = shim_need(param) ?: shim_need(paramHandle);

	if (!err)
		err = get_list(argsHandle, &list);
	return acl_result(err ?: append(list, param, paramSize, paramHandle));
}

static int update(struct argument_list *list, aclrtParamHandle handle, const void *value,
		  size_t size)
{
	SHIM_LOCKED(&list->kernel->lock);
	uintptr_t index = (uintptr_t)handle - 1;
	uint32_t offset;

	if (index >= list->ends.count)
		return shim_fail(-EINVAL, "%p is not a parameter of this list", handle);
	offset = index ? list->ends.at[index - 1] : 0;
	if (size != list->ends.at[index] - offset)
		return shim_fail(-EINVAL, "paramSize is %zu, but the parameter has %u bytes", size,
				 list->ends.at[index] - offset);
	memcpy(list->bytes.at + offset, value, size);
	list->finalized = false;
	return 0;
}

aclError aclrtKernelArgsParaUpdate(aclrtArgsHandle argsHandle, aclrtParamHandle paramHandle,
				   void *param, size_t paramSize)
{
	SHIM_AUTO struct argument_list *list = NULL;
	int err = shim_need(param) ?: shim_need(paramHandle);

	if (!err)
		err = get_list(argsHandle, &list);
	return acl_result(err ?: update(list, paramHandle, param, paramSize));
}

aclError aclrtKernelArgsFinalize(aclrtArgsHandle argsHandle)
{
	SHIM_AUTO struct argument_list *list = NULL;
	int err = get_list(argsHandle, &list);

	if (err)
		return acl_result(err);
	SHIM_LOCKED(&list->kernel->lock);
	list->finalized = true;
	return ACL_SUCCESS;
}

static enum shim_failure_kind run_launch(void *argument)
{
	struct launch *launch = argument;
	const char *name = launch->kernel->name;

	for (uint32_t block = 0; block < launch->blocks; block++) {
		unsigned int result = launch->kernel->entry(launch->arguments);

		/*
		 * The thread will run other kernels, so the listener cleans up even after a
		 * failure.
		 */
		if (return_listener && return_listener(name))
			return shim_fail(SHIM_FAILURE_CPU_KERNEL, "kernel %s returned %u while %s",
					 name, result, shim_cause());
		if (result)
			return shim_fail(SHIM_FAILURE_CPU_KERNEL, "kernel %s returned %u", name,
					 result);
	}
	return SHIM_FAILURE_NONE;
}

static void release_launch(void *argument)
{
	struct launch *launch = argument;

	shim_object_put(launch->kernel);
	free(launch);
}

/* Finds the timeout among the attributes. The others steer AI cores, and mean nothing here. */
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
	size_t size = list->bytes.count;

	if (list->kernel != kernel)
		return shim_fail(-EINVAL, "the arguments are for kernel %s, not %s",
				 list->kernel->name, kernel->name);
	if (!list->finalized)
		return shim_fail(-EINVAL, "the arguments need aclrtKernelArgsFinalize first");
	*launch = malloc(sizeof(**launch) + size);
	if (!*launch)
		return shim_no_memory();
	(*launch)->kernel = shim_object_ref(kernel);
	if (size)
		memcpy((*launch)->arguments, list->bytes.at, size);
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
		.calls_program = true,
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
	int err;

	if (reserve)
		return acl_fail(-ACL_ERROR_INVALID_PARAM, "reserve must be NULL");
	err = acl_kernel_get(funcHandle, &kernel) ?: get_list(argsHandle, &list);
	if (!err)
		err = acl_stream_for_work(stream, &found);
	return acl_result(err ?: launch_kernel(found, kernel, blockDim, cfg, list));
}
