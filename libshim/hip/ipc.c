// SPDX-License-Identifier: MIT
/* Device memory shared between processes. Whoever has the handle may open it. */
#include <string.h>

#include "core/memory/ipc.h"
#include "hip/private.h"

/*
 * What a hipIpcMemHandle_t contains. It opens at the start of the allocation. The offset only makes
 * the handles of two pointers differ, as they do on a card.
 */
struct ipc_handle {
	struct shim_key key;
	uint64_t offset;
	struct shim_host_mark mark;
};

_Static_assert(sizeof(struct ipc_handle) <= HIP_IPC_HANDLE_SIZE, "the handle is too small");

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t *handle, void *devPtr)
{
	struct shim_region region;
	struct ipc_handle content;
	int err;

	/* Its padding goes into the handle too. */
	memset(&content, 0, sizeof(content));
	if (!handle)
		return hip_fail(-EINVAL, "handle is NULL");
	if (!shim_region_expect(devPtr, &region) || !hip_is_device_memory(&region))
		return hip_fail(-EINVAL, "%p is not device memory", devPtr);
	/*
	 * HIP has no call that ends an export, so all calls share one, which ends with the memory.
	 */
	err = shim_memory_export_once(devPtr, FERRY_SHARE_ANY_PROCESS, &content.key);
	if (err)
		return hip_result(err);
	content.offset = (char *)devPtr - (char *)region.base;
	content.mark = shim_key_mark(&content.key);
	memset(handle, 0, sizeof(*handle));
	memcpy(handle, &content, sizeof(content));
	return hipSuccess;
}

hipError_t hipIpcOpenMemHandle(void **devPtr, hipIpcMemHandle_t handle, unsigned int flags)
{
	struct shim_import_config config = { .region_flags = hip_guard_flag() };
	struct ipc_handle content;
	int err;

	if (!devPtr)
		return hip_fail(-EINVAL, "devPtr is NULL");
	if (flags & ~hipIpcMemLazyEnablePeerAccess)
		return hip_fail(-EINVAL, "flags %#x has unknown bits", flags);
	if (!flags &&
	    shim_warn(
		    "flags is 0, and a card opens an IPC handle only with hipIpcMemLazyEnablePeerAccess"))
		return hip_result(-EINVAL);
	memcpy(&content, &handle, sizeof(content));
	if (shim_share_is_own(&content.key))
		return hip_fail(-HIP_ECONTEXT, "the handle is this process's own");
	err = hip_current_device(&config.device) ?: shim_key_check_host(&content.key, content.mark);
	return hip_result(err ?: shim_memory_import(&content.key, &config, devPtr));
}

hipError_t hipIpcCloseMemHandle(void *devPtr)
{
	struct shim_region region;
	int err;

	if (!shim_region_expect(devPtr, &region) || region.kind != SHIM_MEMORY_IMPORT)
		return hip_fail(-EINVAL, "%p is not from hipIpcOpenMemHandle", devPtr);
	err = hip_wait_for_device(FERRY_DEVICE_HOST);
	return hip_result(err ?: shim_memory_close_import(region.base));
}
