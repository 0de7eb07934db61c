// SPDX-License-Identifier: MIT
/* Refuses zero-copy ranges and symmetric windows, which programs link against but seldom call. */
#include "hccl/private.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* No argument is at fault, so this leaves out the EI0003 that hccl_fail() would add. */
#define refusal()                       \
	shim_report(HCCL_E_NOT_SUPPORT, \
		    "%s: Ferry does not support it; transfers already copy only once", __func__)

HcclResult HcclCommSetMemoryRange(HcclComm comm, void *baseVirPtr, size_t size, size_t alignment,
				  uint64_t flags)
{
	return refusal();
}

HcclResult HcclCommUnsetMemoryRange(HcclComm comm, void *baseVirPtr)
{
	return refusal();
}

HcclResult HcclCommActivateCommMemory(HcclComm comm, void *virPtr, size_t size, size_t offset,
				      aclrtDrvMemHandle handle, uint64_t flags)
{
	return refusal();
}

HcclResult HcclCommDeactivateCommMemory(HcclComm comm, void *virPtr)
{
	return refusal();
}

HcclResult HcclCommSymWinRegister(HcclComm comm, void *addr, uint64_t size,
				  HcclCommSymWindow *winHandle, uint32_t flag)
{
	return refusal();
}

HcclResult HcclCommSymWinDeregister(HcclCommSymWindow winHandle)
{
	return refusal();
}
