// SPDX-License-Identifier: MIT
/* Checks the arguments of the collectives, and describes each to core/comm. */
#include "hccl/private.h"

/* These stand for the arguments that a call does not have. */
#define NO_OP 0
#define NO_ROOT 0

static int check_arguments(enum shim_collective_kind kind, const struct hccl_comm *comm,
			   struct shim_collective *collective)
{
	const struct shim_buffer *send = &collective->send, *receive = &collective->receive;
	int err = shim_check_count(send->count) ?: shim_check_count(receive->count);

	err = err ?: hccl_check_type(send->type, true);
	err = err ?: hccl_check_type(receive->type, true);
	if (kind == SHIM_ALL_REDUCE || kind == SHIM_REDUCE || kind == SHIM_REDUCE_SCATTER ||
	    kind == SHIM_REDUCE_SCATTER_V)
		err = err ?: hccl_set_reduction(kind, collective);
	err = err ?: hccl_check_rank(comm, collective->root, "root");
	if (err)
		return err;
	if (kind == SHIM_ALL_TO_ALL &&
	    (send->count != receive->count || send->type != receive->type))
		return shim_fail(-EINVAL,
				 "it sends %" PRIu64 " of %s to each rank, but receives %" PRIu64
				 " of %s",
				 send->count, hccl_type_name(send->type), receive->count,
				 hccl_type_name(receive->type));
	return kind == SHIM_ALL_TO_ALL_MATRIX ? shim_need_as(send->counts, "sendCountMatrix") : 0;
}

/* Queues or defers a collective. @collective has only what the program has passed. */
static SHIM_HOT int run(enum shim_collective_kind kind, struct shim_collective *collective,
			HcclComm comm, aclrtStream stream)
{
	bool has_fixed_count = kind >= SHIM_ALL_REDUCE && kind <= SHIM_ALL_TO_ALL;
	struct shim_buffer *send = &collective->send, *receive = &collective->receive;
	HCCL_CALL(call, HCCL_CALL_COLLECTIVE + kind);
	SHIM_BATCH(batch);
	int err;

	if (has_fixed_count && !send->count && !receive->count)
		return 0;
	err = hccl_call_begin(&call, comm, stream) ?: check_arguments(kind, call.comm, collective);
	if (err)
		return err;
	send->name = "sendBuf";
	send->element_bytes = hccl_types[send->type].bytes;
	receive->name = "recvBuf";
	receive->element_bytes = hccl_types[receive->type].bytes;
	collective->group = &call.comm->group;
	collective->sequence = &call.comm->collectives;
	collective->cookie = hccl_cookie(&call, SHIM_NO_ITEM);
	collective->timeout_ns = call.timeout_ns;
	collective->batch = &batch;
	err = shim_plan_collective(kind, collective);
	if (err)
		return err;
	/* The card runs a group's largest collective first, and those with arrays last. */
	if (hccl_in_group())
		return hccl_defer_collective(
			&call, &batch, has_fixed_count ? send->count * send->element_bytes : 0);
	return shim_submit_collective(kind, collective, call.stream);
}

/* Runs a collective whose two buffers have one count and one type. */
static inline int run_even(enum shim_collective_kind kind, const void *send, const void *receive,
			   uint64_t count, HcclDataType type, uint32_t reduction, uint32_t root,
			   HcclComm comm, aclrtStream stream)
{
	struct shim_collective collective = {
		.send = { .address = send, .count = count, .type = type },
		.receive = { .address = receive, .count = count, .type = type },
		.reduction = reduction,
		.root = root,
	};

	return run(kind, &collective, comm, stream);
}

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream)
{
	return hccl_result(run(SHIM_BARRIER, &(struct shim_collective){ 0 }, comm, stream));
}

HcclResult HcclAllReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
			 HcclReduceOp op, HcclComm comm, aclrtStream stream)
{
	return hccl_result(run_even(SHIM_ALL_REDUCE, sendBuf, recvBuf, count, dataType, op, NO_ROOT,
				    comm, stream));
}

HcclResult HcclBroadcast(void *buf, uint64_t count, HcclDataType dataType, uint32_t root,
			 HcclComm comm, aclrtStream stream)
{
	return hccl_result(
		run_even(SHIM_BROADCAST, buf, buf, count, dataType, NO_OP, root, comm, stream));
}

HcclResult HcclReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
		      HcclReduceOp op, uint32_t root, HcclComm comm, aclrtStream stream)
{
	return hccl_result(
		run_even(SHIM_REDUCE, sendBuf, recvBuf, count, dataType, op, root, comm, stream));
}

HcclResult HcclAllGather(void *sendBuf, void *recvBuf, uint64_t sendCount, HcclDataType dataType,
			 HcclComm comm, aclrtStream stream)
{
	return hccl_result(run_even(SHIM_ALL_GATHER, sendBuf, recvBuf, sendCount, dataType, NO_OP,
				    NO_ROOT, comm, stream));
}

HcclResult HcclReduceScatter(void *sendBuf, void *recvBuf, uint64_t recvCount,
			     HcclDataType dataType, HcclReduceOp op, HcclComm comm,
			     aclrtStream stream)
{
	return hccl_result(run_even(SHIM_REDUCE_SCATTER, sendBuf, recvBuf, recvCount, dataType, op,
				    NO_ROOT, comm, stream));
}

HcclResult HcclScatter(void *sendBuf, void *recvBuf, uint64_t recvCount, HcclDataType dataType,
		       uint32_t root, HcclComm comm, aclrtStream stream)
{
	return hccl_result(run_even(SHIM_SCATTER, sendBuf, recvBuf, recvCount, dataType, NO_OP,
				    root, comm, stream));
}

HcclResult HcclAlltoAll(const void *sendBuf, uint64_t sendCount, HcclDataType sendType,
			const void *recvBuf, uint64_t recvCount, HcclDataType recvType,
			HcclComm comm, aclrtStream stream)
{
	struct shim_collective collective = {
		.send = { .address = sendBuf, .count = sendCount, .type = sendType },
		.receive = { .address = recvBuf, .count = recvCount, .type = recvType },
	};

	return hccl_result(run(SHIM_ALL_TO_ALL, &collective, comm, stream));
}

HcclResult HcclAllGatherV(void *sendBuf, uint64_t sendCount, void *recvBuf, const void *recvCounts,
			  const void *recvDispls, HcclDataType dataType, HcclComm comm,
			  aclrtStream stream)
{
	struct shim_collective collective = {
		.send = { .address = sendBuf, .count = sendCount, .type = dataType },
		.receive = { recvBuf, 0, recvCounts, recvDispls, .type = dataType },
	};

	return hccl_result(run(SHIM_ALL_GATHER_V, &collective, comm, stream));
}

HcclResult HcclReduceScatterV(void *sendBuf, const void *sendCounts, const void *sendDispls,
			      void *recvBuf, uint64_t recvCount, HcclDataType dataType,
			      HcclReduceOp op, HcclComm comm, aclrtStream stream)
{
	struct shim_collective collective = {
		.send = { sendBuf, 0, sendCounts, sendDispls, .type = dataType },
		.receive = { .address = recvBuf, .count = recvCount, .type = dataType },
		.reduction = op,
	};

	return hccl_result(run(SHIM_REDUCE_SCATTER_V, &collective, comm, stream));
}

HcclResult HcclAlltoAllV(const void *sendBuf, const void *sendCounts, const void *sdispls,
			 HcclDataType sendType, const void *recvBuf, const void *recvCounts,
			 const void *rdispls, HcclDataType recvType, HcclComm comm,
			 aclrtStream stream)
{
	struct shim_collective collective = {
		.send = { sendBuf, 0, sendCounts, sdispls, .type = sendType },
		.receive = { recvBuf, 0, recvCounts, rdispls, .type = recvType },
	};

	return hccl_result(run(SHIM_ALL_TO_ALL_V, &collective, comm, stream));
}

HcclResult HcclAlltoAllVC(const void *sendBuf, const void *sendCountMatrix, HcclDataType sendType,
			  const void *recvBuf, HcclDataType recvType, HcclComm comm,
			  aclrtStream stream)
{
	struct shim_collective collective = {
		.send = { .address = sendBuf, .counts = sendCountMatrix, .type = sendType },
		.receive = { .address = recvBuf, .type = recvType },
	};

	return hccl_result(run(SHIM_ALL_TO_ALL_MATRIX, &collective, comm, stream));
}
