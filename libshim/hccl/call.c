// SPDX-License-Identifier: MIT
/* What all calls that queue work begin with, and the checks that they share. */
#include "acl/runtime.h"
#include "core/device/wait.h"
#include "hccl/private.h"

/* Making a sub-communicator waits for nobody, so its first operations may find ranks missing. */
static uint64_t timeout_of(struct hccl_comm *comm)
{
	struct ferry_group_wait poll = { .handle = comm->group };

	if (likely(__atomic_load_n(&comm->complete, __ATOMIC_RELAXED)))
		return comm->exec_timeout_ns;
	if (shim_wait_group(&poll) == 0)
		__atomic_store_n(&comm->complete, true, __ATOMIC_RELAXED);
	else if (!comm->exec_timeout_ns || comm->connect_timeout_ns < comm->exec_timeout_ns)
		return comm->connect_timeout_ns;
	return comm->exec_timeout_ns;
}

HcclResult hccl_call_begin(struct hccl_call *call, HcclComm comm, aclrtStream stream)
{
	HcclResult result = hccl_comm_find(comm, &call->comm);

	if (unlikely(result))
		return result;
	if (unlikely(!stream))
		return shim_fail(HCCL_E_PTR, "stream is NULL; HCCL has no default stream");
	call->stream = shim_stream_get(stream);
	if (unlikely(!call->stream))
		return HCCL_E_PARA;
	if (unlikely(call->stream->config.device != call->comm->device))
		return shim_fail(HCCL_E_PARA,
				 "the stream is on device %d, and the communicator on device %u",
				 (int)call->stream->config.device, call->comm->device);
	call->timeout_ns = timeout_of(call->comm);
	return hccl_from_acl(acl_check_stream(call->stream));
}

void hccl_call_end(struct hccl_call *call)
{
	shim_object_put(call->stream);
	hccl_comm_put_variable(&call->comm);
}

HcclResult hccl_resolve_slowly(const void *address, uint64_t bytes, enum shim_access access,
			       const char *name, struct shim_span *span)
{
	int err;

	if (unlikely(!bytes)) {
		*span = (struct shim_span){ 0 };
		return HCCL_SUCCESS;
	}
	if (unlikely(!address))
		return hccl_need(address, name);
	err = shim_resolve(address, bytes, access, span);
	if (unlikely(err == -EFAULT || (!err && span->kind == SHIM_MEMORY_HOST)))
		return shim_fail(HCCL_E_PARA, "%s %p is not device memory, or has been freed", name,
				 address);
	if (unlikely(err))
		return shim_fail(HCCL_E_PARA, "%s: %s", name, shim_cause());
	return HCCL_SUCCESS;
}
