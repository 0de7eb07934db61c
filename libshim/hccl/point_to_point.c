// SPDX-License-Identifier: MIT
/* HcclSend, HcclRecv and HcclBatchSendRecv. Each call is one step of messages. */
#include "core/base/product.h"
#include "core/device/open.h"
#include "hccl/private.h"

#define LARGE_COMM_RANKS 500

static inline HcclResult check_item(const struct hccl_comm *comm, const HcclSendRecvItem *item)
{
	HcclResult result;

	if (unlikely(item->sendRecvType != HCCL_SEND && item->sendRecvType != HCCL_RECV))
		return shim_fail(HCCL_E_PARA, "sendRecvType is %d, not HCCL_SEND or HCCL_RECV",
				 item->sendRecvType);
	result = item->count ? hccl_need(item->buf, "the buffer") : HCCL_SUCCESS;
	result = result ?: hccl_check_count(item->count);
	result = result ?: hccl_check_type(item->dataType, false);
	result = result ?: hccl_check_rank(comm, item->remoteRank, "peer");
	if (!result && unlikely(comm->peers[item->remoteRank].unreachable) && item->count)
		return hccl_need_path(comm, item->remoteRank);
	return result;
}

/*
 * Checks @item and appends its message, if it has one. The batch has room. @regions are those of
 * the last send and the last receive. A call would cost as much as all that this does.
 */
static inline __attribute__((always_inline)) HcclResult
add_item(const struct hccl_call *call, const HcclSendRecvItem *item, uint32_t index,
	 struct shim_region regions[2], struct shim_batch *batch)
{
	HcclResult result = check_item(call->comm, item);
	bool sending = item->sendRecvType == HCCL_SEND;
	struct shim_span span;
	struct ferry_op *op;
	uint64_t bytes;

	if (unlikely(result || !item->count))
		return result;
	bytes = item->count * hccl_types[item->dataType].bytes;
	result = hccl_resolve(item->buf, bytes, sending ? SHIM_READ : SHIM_WRITE, "the buffer",
			      &regions[sending], &span);
	if (unlikely(result))
		return result;

	op = shim_batch_add(batch, sending ? FERRY_OP_SEND : FERRY_OP_RECEIVE, 0,
			    hccl_cookie(call, index));
	hccl_set_message(op, call, item->remoteRank, &span, bytes);
	op->lane = HCCL_LANE_POINT_TO_POINT;
	op->value = item->dataType;
	return HCCL_SUCCESS;
}

/* The next message from *cursor on that has @opcode and is for this rank itself, or NULL. */
static struct ferry_op *next_own(const struct hccl_comm *comm, struct shim_batch *batch,
				 enum ferry_opcode opcode, uint32_t *cursor)
{
	while (*cursor < batch->count) {
		struct ferry_op *op = &batch->ops[(*cursor)++];

		if (op->opcode == opcode &&
		    (opcode == FERRY_OP_SEND ? op->dst_offset : op->src_offset) == comm->rank)
			return op;
	}
	return NULL;
}

/* Turns each pair of a rank's messages to itself into a copy, which no other batch can disturb. */
static HcclResult pair_own_messages(const struct hccl_comm *comm, struct shim_batch *batch)
{
	uint32_t sends = 0, receives = 0;

	for (;;) {
		struct ferry_op *send = next_own(comm, batch, FERRY_OP_SEND, &sends);
		struct ferry_op *receive = next_own(comm, batch, FERRY_OP_RECEIVE, &receives);

		if (!send && !receive)
			return HCCL_SUCCESS;
		if (!send || !receive)
			return shim_fail(HCCL_E_PARA,
					 "item %u: rank %u %s itself, but no item %s it",
					 shim_cookie_item((send ?: receive)->cookie), comm->rank,
					 send ? "sends to" : "receives from",
					 send ? "receives" : "sends");
		if (send->length != receive->length || send->value != receive->value)
			return shim_fail(HCCL_E_PARA,
					 "item %u sends %llu bytes of %s to rank %u itself, "
					 "but item %u receives %llu bytes of %s",
					 shim_cookie_item(send->cookie), send->length,
					 hccl_type_name(send->value), comm->rank,
					 shim_cookie_item(receive->cookie), receive->length,
					 hccl_type_name(receive->value));
		*receive = (struct ferry_op){
			.opcode = FERRY_OP_COPY,
			.link = receive->link ?: send->link,
			.cookie = receive->cookie,
			.dst = receive->dst,
			.dst_offset = receive->dst_offset,
			.src = send->src,
			.src_offset = send->src_offset,
			.length = send->length,
		};
		*send = (struct ferry_op){ .opcode = FERRY_OP_NOP, .cookie = send->cookie };
	}
}

/* The mark of this stream's batches, or one that is free, or NULL. */
static struct shim_mark *find_running_mark(const struct hccl_call *call)
{
	struct shim_mark *marks = call->comm->running_batches, *unused = NULL;

	for (size_t i = 0; i < HCCL_LARGE_COMM_STREAMS; i++) {
		if (marks[i].stream == call->stream)
			return &marks[i];
		if (!hccl_mark_is_pending(&marks[i]))
			unused = &marks[i];
	}
	return unused;
}

static SHIM_RARE HcclResult submit_within_limit(const struct hccl_call *call,
						struct shim_batch *batch)
{
	SHIM_LOCKED(&call->comm->lock);
	struct shim_mark *mark = find_running_mark(call);
	struct shim_mark queued;
	int err;

	if (!mark)
		return shim_fail(
			HCCL_E_UNAVAIL,
			"on %s, with more than %d ranks, a rank runs at most %d batches at "
			"once, and rank %u has unfinished ones on that many other streams",
			shim_product()->name, LARGE_COMM_RANKS, HCCL_LARGE_COMM_STREAMS,
			call->comm->rank);
	err = shim_stream_submit(call->stream, batch->ops, batch->count, &queued);
	if (!err)
		shim_mark_store(mark, queued);
	return hccl_from_errno(err);
}

HcclResult hccl_submit_items(const struct hccl_call *call, const HcclSendRecvItem *items,
			     uint32_t count)
{
	const struct hccl_comm *comm = call->comm;
	struct shim_region regions[2] = { 0 };
	bool has_own = false;
	HcclResult result;
	SHIM_BATCH(batch);

	if (unlikely(count > batch.capacity)) {
		if (count > shim_limits()->out_max_queued_ops)
			return shim_fail(HCCL_E_PARA, "a batch holds at most %u items, not %u",
					 shim_limits()->out_max_queued_ops, count);
		if (shim_batch_reserve(&batch, count))
			return HCCL_E_MEMORY;
	}
	for (uint32_t i = 0; i < count; i++) {
		result = add_item(call, &items[i], i, regions, &batch);
		if (unlikely(result))
			return shim_fail(result, "item %u: %s", i, shim_cause());
		has_own |= items[i].remoteRank == comm->rank;
	}
	if (unlikely(!batch.count))
		return HCCL_SUCCESS;
	if (unlikely(shim_check_messages(batch.ops, batch.count)))
		return HCCL_E_PARA;
	if (has_own && pair_own_messages(comm, &batch))
		return HCCL_E_PARA;

	if (unlikely(comm->size > LARGE_COMM_RANKS) && shim_has(SHIM_FEATURE_LARGE_COMM_LIMIT))
		return submit_within_limit(call, &batch);
	return hccl_from_errno(shim_stream_submit(call->stream, batch.ops, batch.count, NULL));
}

static HcclResult batch_send_recv(const HcclSendRecvItem *items, uint32_t count, HcclComm comm,
				  aclrtStream stream)
{
	HCCL_CALL(call, HCCL_CALL_BATCH_SEND_RECV);
	HcclResult result;

	if (unlikely(!shim_has(SHIM_FEATURE_BATCH_SEND_RECV)) &&
	    shim_require(SHIM_FEATURE_BATCH_SEND_RECV, "this call"))
		return HCCL_E_NOT_SUPPORT;
	if (unlikely(hccl_in_group()))
		return shim_fail(HCCL_E_NOT_SUPPORT,
				 "it cannot be called between HcclGroupStart and HcclGroupEnd");
	if (unlikely(!count) && shim_has(SHIM_FEATURE_LENIENT_BATCH))
		return HCCL_SUCCESS;
	result = hccl_need(items, "sendRecvInfo") ?: hccl_call_begin(&call, comm, stream);
	return result ?: hccl_submit_items(&call, items, count);
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem *sendRecvInfo, uint32_t itemNum, HcclComm comm,
			     aclrtStream stream)
{
	return hccl_finish(__func__, batch_send_recv(sendRecvInfo, itemNum, comm, stream));
}

static HcclResult transfer(enum hccl_call_id id, const HcclSendRecvItem *item, HcclComm comm,
			   aclrtStream stream)
{
	struct shim_region regions[2] = { 0 };
	HCCL_CALL(call, id);
	SHIM_BATCH(batch);
	HcclResult result;

	if (!item->count)
		return HCCL_SUCCESS;
	result = hccl_call_begin(&call, comm, stream) ?:
			 add_item(&call, item, SHIM_NO_ITEM, regions, &batch);
	if (result)
		return result;
	if (hccl_in_group())
		return hccl_hold_item(&call, item);
	if (item->remoteRank == call.comm->rank)
		return shim_fail(HCCL_E_NOT_SUPPORT,
				 "rank %u can be its own peer only in a batch or a group",
				 call.comm->rank);
	/* On the card a plain message does not meet a batch item. Here it does, with a warning. */
	batch.ops[0].flags |= FERRY_OP_NOTICE;
	return hccl_from_errno(shim_stream_submit(call.stream, batch.ops, 1, NULL));
}

HcclResult HcclSend(void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
		    HcclComm comm, aclrtStream stream)
{
	const HcclSendRecvItem item = { HCCL_SEND, sendBuf, count, dataType, destRank };

	return hccl_finish(__func__, transfer(HCCL_CALL_SEND, &item, comm, stream));
}

HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
		    HcclComm comm, aclrtStream stream)
{
	const HcclSendRecvItem item = { HCCL_RECV, recvBuf, count, dataType, srcRank };

	return hccl_finish(__func__, transfer(HCCL_CALL_RECV, &item, comm, stream));
}
