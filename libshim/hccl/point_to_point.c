// SPDX-License-Identifier: MIT
/* Implements HcclSend, HcclRecv and HcclBatchSendRecv. Each call is one step of messages. */
#include "core/base/product.h"
#include "core/comm/messages.h"
#include "core/device/open.h"
#include "hccl/private.h"

#define LARGE_COMM_RANKS 500
#define LONG_BATCH_ITEMS 8

static inline int check_item(const struct hccl_comm *comm, const HcclSendRecvItem *item)
{
	int err;

	if (unlikely(item->sendRecvType != HCCL_SEND && item->sendRecvType != HCCL_RECV))
		return shim_fail(-EINVAL, "sendRecvType is %d, not HCCL_SEND or HCCL_RECV",
				 item->sendRecvType);
	err = item->count ? shim_need_as(item->buf, "the buffer") : 0;
	err = err ?: shim_check_count(item->count);
	err = err ?: hccl_check_type(item->dataType, false);
	err = err ?: hccl_check_rank(comm, item->remoteRank, "peer");
	if (!err && unlikely(comm->peers[item->remoteRank].unreachable) && item->count)
		return hccl_check_path(comm, item->remoteRank);
	return err;
}

/* Clearing the whole structs would cost as much as checking an item. */
static inline void forget_regions(struct shim_region regions[2])
{
	regions[0].base = regions[1].base = NULL;
	regions[0].length = regions[1].length = 0;
}

/*
 * Checks @item and appends its message, if it has one. The batch has room. @regions are those of
 * the last receive and the last send. It is inlined, as a call would cost as much as its work.
 */
static inline __attribute__((always_inline)) int
add_item(const struct hccl_call *call, const HcclSendRecvItem *item, uint32_t index,
	 struct shim_region regions[2], struct shim_batch *batch)
{
	const struct shim_group *group = &call->comm->group;
	int err = check_item(call->comm, item);
	bool sending = item->sendRecvType == HCCL_SEND;
	struct shim_block block;
	struct ferry_op *op;
	uint64_t bytes;

	if (unlikely(err || !item->count))
		return err;
	bytes = item->count * hccl_types[item->dataType].bytes;
	err = shim_resolve_block(item->buf, bytes, sending ? SHIM_READ : SHIM_WRITE, group->device,
				 "the buffer", &regions[sending], &block);
	if (unlikely(err))
		return err;

	op = shim_batch_add(batch, sending ? FERRY_OP_SEND : FERRY_OP_RECEIVE, 0,
			    hccl_cookie(call, index));
	shim_group_set_message(group, op, SHIM_LANE_POINT_TO_POINT, item->remoteRank, block);
	op->link = shim_message_link(group, item->remoteRank, block);
	op->timeout_ns = call->timeout_ns;
	/* The driver fails a send and a receive whose values differ. */
	op->value = item->dataType;
	return 0;
}

/* The last item of one direction that add_item() has taken, and its message. */
struct model {
	const HcclSendRecvItem *item;
	const struct ferry_op *op;
};

/* An item that crosses mappings has a buffer of its own, and is no model. */
static inline struct model model_of(const HcclSendRecvItem *item, const struct shim_batch *batch,
				    const struct shim_region *region)
{
	const struct ferry_op *op = &batch->ops[batch->count - 1];
	uint32_t buffer = op->opcode == FERRY_OP_SEND ? op->src : op->dst;

	return (struct model){ region->length && buffer == region->handle ? item : NULL, op };
}

/*
 * Appends the message of an item that differs from its model only in its place in @region, and so
 * needs no other check. Long batches are mostly such. Returns false for any other item.
 */
static inline bool add_like_item(const struct model *model, const struct shim_region *region,
				 const HcclSendRecvItem *item, uint32_t index,
				 struct shim_batch *batch)
{
	uint64_t offset = (uintptr_t)item->buf - (uintptr_t)region->base;
	const HcclSendRecvItem *like = model->item;
	struct ferry_op *op;

	if (!like || item->sendRecvType != like->sendRecvType || item->count != like->count ||
	    item->dataType != like->dataType || item->remoteRank != like->remoteRank ||
	    offset >= region->length || model->op->length > region->length - offset)
		return false;
	op = &batch->ops[batch->count++];
	*op = *model->op;
	op->cookie = shim_cookie_with_item(op->cookie, index);
	*(item->sendRecvType == HCCL_SEND ? &op->src_offset : &op->dst_offset) = offset;
	return true;
}

/* Without @models it checks every item in full. It sets *has_own if one is for this rank itself. */
static inline int add_items(const struct hccl_call *call, const HcclSendRecvItem *items,
			    uint32_t count, struct model *models, struct shim_batch *batch,
			    bool *has_own)
{
	struct shim_region regions[2];

	forget_regions(regions);
	for (uint32_t i = 0; i < count; i++) {
		bool sending = items[i].sendRecvType == HCCL_SEND;
		int err;

		if (models &&
		    add_like_item(&models[sending], &regions[sending], &items[i], i, batch))
			continue;
		err = add_item(call, &items[i], i, regions, batch);
		if (unlikely(err))
			return shim_fail(err, "item %u: %s", i, shim_cause());
		*has_own |= items[i].remoteRank == call->comm->group.rank;
		if (models && items[i].count)
			models[sending] = model_of(&items[i], batch, &regions[sending]);
	}
	return 0;
}

static SHIM_HOT int add_many_items(const struct hccl_call *call, const HcclSendRecvItem *items,
				   uint32_t count, struct shim_batch *batch, bool *has_own)
{
	struct model models[2] = { 0 };

	return add_items(call, items, count, models, batch, has_own);
}

/* Returns the next message from *cursor on that has @opcode and is for this rank, or NULL. */
static struct ferry_op *next_own(const struct hccl_comm *comm, struct shim_batch *batch,
				 enum ferry_opcode opcode, uint32_t *cursor)
{
	while (*cursor < batch->count) {
		struct ferry_op *op = &batch->ops[(*cursor)++];

		if (op->opcode == opcode && shim_message_peer(op) == comm->group.rank)
			return op;
	}
	return NULL;
}

/* Turns each pair of a rank's messages to itself into a copy, which no other batch can disturb. */
static SHIM_RARE int pair_own_messages(const struct hccl_comm *comm, struct shim_batch *batch)
{
	uint32_t sends = 0, receives = 0;

	for (;;) {
		struct ferry_op *send = next_own(comm, batch, FERRY_OP_SEND, &sends);
		struct ferry_op *receive = next_own(comm, batch, FERRY_OP_RECEIVE, &receives);

		if (!send && !receive)
			return 0;
		if (!send || !receive)
			return shim_fail(-EINVAL, "item %u: rank %u %s itself, but no item %s it",
					 shim_cookie_item((send ?: receive)->cookie),
					 comm->group.rank, send ? "sends to" : "receives from",
					 send ? "receives" : "sends");
		if (send->length != receive->length || send->value != receive->value)
			return shim_fail(-EINVAL,
					 "item %u sends %llu bytes of %s to rank %u itself, "
					 "but item %u receives %llu bytes of %s",
					 shim_cookie_item(send->cookie), send->length,
					 hccl_type_name(send->value), comm->group.rank,
					 shim_cookie_item(receive->cookie), receive->length,
					 hccl_type_name(receive->value));
		shim_messages_to_copy(send, receive);
	}
}

/* Returns the mark of this stream's batches, or else one whose batches have finished, or NULL. */
static struct shim_mark *find_running_mark(const struct hccl_call *call)
{
	struct shim_mark *marks = call->comm->running_batches, *unused = NULL;

	for (size_t i = 0; i < HCCL_LARGE_COMM_STREAMS; i++) {
		if (marks[i].stream == call->stream)
			return &marks[i];
		if (!marks[i].stream || shim_mark_reached(marks[i]))
			unused = &marks[i];
	}
	return unused;
}

static SHIM_RARE int submit_within_limit(const struct hccl_call *call, struct shim_batch *batch)
{
	SHIM_LOCKED(&call->comm->lock);
	struct shim_mark *mark = find_running_mark(call);
	struct shim_mark queued;
	int err;

	if (!mark)
		return shim_fail(
			HCCL_ERROR(HCCL_E_UNAVAIL),
			"on %s, with more than %d ranks, a rank runs at most %d batches at "
			"once, and rank %u has unfinished ones on that many other streams",
			shim_product()->name, LARGE_COMM_RANKS, HCCL_LARGE_COMM_STREAMS,
			call->comm->group.rank);
	err = shim_stream_submit(call->stream, batch->ops, batch->count, &queued);
	if (!err)
		shim_mark_store(mark, queued);
	return err;
}

int hccl_submit_items(const struct hccl_call *call, const HcclSendRecvItem *items, uint32_t count)
{
	const struct hccl_comm *comm = call->comm;
	bool has_own = false;
	int err;
	SHIM_BATCH(batch);

	if (unlikely(count > batch.capacity)) {
		if (count > shim_limits()->out_max_queued_ops)
			return shim_fail(-EINVAL, "a batch holds at most %u items, not %u",
					 shim_limits()->out_max_queued_ops, count);
		if (shim_batch_reserve(&batch, count))
			return -ENOMEM;
	}
	err = count < LONG_BATCH_ITEMS ? add_items(call, items, count, NULL, &batch, &has_own) :
					 add_many_items(call, items, count, &batch, &has_own);
	if (unlikely(err))
		return err;
	if (unlikely(!batch.count))
		return 0;
	if (unlikely(shim_check_messages(batch.ops, batch.count)))
		return -EINVAL;
	if (has_own && pair_own_messages(comm, &batch))
		return -EINVAL;

	if (unlikely(comm->group.size > LARGE_COMM_RANKS) &&
	    shim_has(SHIM_FEATURE_LARGE_COMM_LIMIT))
		return submit_within_limit(call, &batch);
	return shim_submit_messages(&call->comm->group, call->stream, batch.ops, batch.count);
}

static int batch_send_recv(const HcclSendRecvItem *items, uint32_t count, HcclComm comm,
			   aclrtStream stream)
{
	HCCL_CALL(call, HCCL_CALL_BATCH_SEND_RECV);
	int err;

	if (unlikely(!shim_has(SHIM_FEATURE_BATCH_SEND_RECV)) &&
	    shim_require(SHIM_FEATURE_BATCH_SEND_RECV, "this call"))
		return -EOPNOTSUPP;
	if (unlikely(hccl_in_group()))
		return shim_fail(-EOPNOTSUPP,
				 "it cannot be called between HcclGroupStart and HcclGroupEnd");
	if (unlikely(!count) && shim_has(SHIM_FEATURE_LENIENT_BATCH))
		return 0;
	err = shim_need_as(items, "sendRecvInfo") ?: hccl_call_begin(&call, comm, stream);
	return err ?: hccl_submit_items(&call, items, count);
}

SHIM_HOT HcclResult HcclBatchSendRecv(HcclSendRecvItem *sendRecvInfo, uint32_t itemNum,
				      HcclComm comm, aclrtStream stream)
{
	return hccl_result(batch_send_recv(sendRecvInfo, itemNum, comm, stream));
}

static SHIM_HOT int transfer(enum hccl_call_id id, const HcclSendRecvItem *item, HcclComm comm,
			     aclrtStream stream)
{
	struct shim_region regions[2];
	HCCL_CALL(call, id);
	SHIM_BATCH(batch);
	int err;

	if (!item->count)
		return 0;
	forget_regions(regions);
	err = hccl_call_begin(&call, comm, stream) ?:
		      add_item(&call, item, SHIM_NO_ITEM, regions, &batch);
	if (err)
		return err;
	if (hccl_in_group())
		return hccl_defer_item(&call, item);
	if (item->remoteRank == call.comm->group.rank)
		return shim_fail(-EOPNOTSUPP,
				 "rank %u can be its own peer only in a batch or a group",
				 call.comm->group.rank);
	/* On the card a plain message does not meet a batch item. Here it does, with a warning. */
	batch.ops[0].flags |= FERRY_OP_NOTICE;
	return shim_submit_messages(&call.comm->group, call.stream, batch.ops, 1);
}

HcclResult HcclSend(void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
		    HcclComm comm, aclrtStream stream)
{
	const HcclSendRecvItem item = { HCCL_SEND, sendBuf, count, dataType, destRank };

	return hccl_result(transfer(HCCL_CALL_SEND, &item, comm, stream));
}

HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
		    HcclComm comm, aclrtStream stream)
{
	const HcclSendRecvItem item = { HCCL_RECV, recvBuf, count, dataType, srcRank };

	return hccl_result(transfer(HCCL_CALL_RECV, &item, comm, stream));
}
