// SPDX-License-Identifier: MIT
/* Zero-copy ranges and symmetric windows, which programs link against but seldom call. */
#include "hccl/private.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static HcclResult refuse(const char *call)
{
	return shim_report(HCCL_E_NOT_SUPPORT,
			   "%s: Ferry does not support it; transfers already copy only once", call);
}

HcclResult HcclCommSetMemoryRange(HcclComm comm, void *baseVirPtr, size_t size, size_t alignment,
				  uint64_t flags)
{
	return refuse(__func__);
}

HcclResult HcclCommUnsetMemoryRange(HcclComm comm, void *baseVirPtr)
{
	return refuse(__func__);
}

HcclResult HcclCommActivateCommMemory(HcclComm comm, void *virPtr, size_t size, size_t offset,
				      aclrtDrvMemHandle handle, uint64_t flags)
{
	return refuse(__func__);
}

HcclResult HcclCommDeactivateCommMemory(HcclComm comm, void *virPtr)
{
	return refuse(__func__);
}

HcclResult HcclCommSymWinRegister(HcclComm comm, void *addr, uint64_t size,
				  HcclCommSymWindow *winHandle, uint32_t flag)
{
	return refuse(__func__);
}

HcclResult HcclCommSymWinDeregister(HcclCommSymWindow winHandle)
{
	return refuse(__func__);
}
