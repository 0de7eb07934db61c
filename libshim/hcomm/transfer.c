// SPDX-License-Identifier: MIT
/* Copies, reductions and fences. Each transfer is a step, so a Thread runs them in order. */
#include "core/stream/batch.h"
#include "core/stream/shared_counter.h"
#include "hcomm/precedent.h"

#define OPS_PER_TRANSFER 2

/* These bits say what a call does. One without WRITE or READ uses no channel. */
enum {
	WRITE = 1 << 0,
	READ = 1 << 1,
	REDUCE = 1 << 2,
	NOTIFY = 1 << 3,
	NBI = 1 << 4, /* It runs on the queue of a CPU channel, and needs no Thread. */
};

struct transfer {
	unsigned int kind;
	void *dst;
	const void *src;
	uint64_t count; /* A reduction counts elements, and a copy counts bytes. */
	HcommDataType type;
	HcommReduceOp op;
	uint32_t notify;
	struct hcomm_precedent *found; /* Unless it is NULL, this gets what the lookups find. */
};

static int check_type(const struct transfer *transfer, const struct hccl_type *type)
{
	switch (transfer->type) {
	case HCOMM_DATA_TYPE_INT8:
	case HCOMM_DATA_TYPE_INT16:
	case HCOMM_DATA_TYPE_INT32:
	case HCOMM_DATA_TYPE_FP16:
	case HCOMM_DATA_TYPE_FP32:
	case HCOMM_DATA_TYPE_BFP16:
		return 0;
	case HCOMM_DATA_TYPE_UINT8:
	case HCOMM_DATA_TYPE_UINT16:
	case HCOMM_DATA_TYPE_UINT32:
		if (!(transfer->kind & (WRITE | READ)))
			return shim_fail(-EINVAL, "only a remote reduction can take %s",
					 type->name);
		if (shim_require(SHIM_FEATURE_WIDE_REDUCE, "an unsigned reduction"))
			return -EINVAL;
		return 0;
	default:
		return shim_fail(
			-EINVAL,
			"dataType %d (%s) cannot be reduced; INT8, INT16, INT32, FP16, FP32 "
			"and BFP16 can",
			transfer->type, type ? type->name : "unknown");
	}
}

/* Turns the copy in @op into a reduction. */
static int set_reduction(const struct transfer *transfer, struct ferry_op *op, uint32_t *alignment)
{
	static const uint8_t modes[] = {
		[HCOMM_REDUCE_SUM] = FERRY_REDUCE_SUM,
		[HCOMM_REDUCE_MAX] = FERRY_REDUCE_MAX,
		[HCOMM_REDUCE_MIN] = FERRY_REDUCE_MIN,
	};
	const struct hccl_type *type = hccl_type(transfer->type);
	int err = check_type(transfer, type);

	if (err)
		return err;
	if ((unsigned int)transfer->op >= ARRAY_SIZE(modes) || !modes[transfer->op])
		return shim_fail(-EINVAL, "reduceOp %d is not SUM, MAX or MIN", transfer->op);
	if (__builtin_mul_overflow(transfer->count, type->bytes, &op->length))
		return shim_fail(-EINVAL, "count %" PRIu64 " is too large", transfer->count);
	op->opcode = FERRY_OP_REDUCE;
	op->mode = modes[transfer->op];
	op->element = type->element;
	*alignment = type->bytes;
	return 0;
}

static inline int resolve_local(const struct hcomm_route *route, const void *address,
				uint64_t length, uint32_t alignment, enum shim_access access,
				struct shim_span *span)
{
	int err;

	if ((uintptr_t)address & (alignment - 1))
		return shim_fail(-EINVAL, "%p is not aligned to %u bytes", address, alignment);
	if (!route->thread)
		return hcomm_resolve_registered(route->channel->domain, address, length, access,
						span);

	err = hcomm_resolve_local(route->stream->config.device, address, length, access, span);
	/* The core does not know host memory that was pageable until it was registered. */
	if (unlikely(err == -EFAULT)) {
		if (route->channel && !hcomm_resolve_registered(route->channel->domain, address,
								length, access, span))
			return 0;
		shim_set_cause("%p is not device memory, pinned or registered", address);
	}
	return err;
}

static int set_operands(const struct hcomm_route *route, const struct transfer *transfer,
			uint32_t alignment, struct ferry_op *op)
{
	const struct hcomm_channel *channel = route->channel;
	struct shim_span dst, src;
	int err;

	if (transfer->kind & WRITE)
		err = hcomm_resolve_remote(channel, transfer->dst, op->length, alignment, &dst);
	else
		err = resolve_local(route, transfer->dst, op->length, alignment, SHIM_WRITE, &dst);
	if (err)
		return shim_fail(err, "dst: %s", shim_cause());
	if (transfer->kind & READ)
		err = hcomm_resolve_remote(channel, transfer->src, op->length, alignment, &src);
	else
		err = resolve_local(route, transfer->src, op->length, alignment, SHIM_READ, &src);
	if (err)
		return shim_fail(err, "src: %s", shim_cause());

	op->dst = dst.handle;
	op->dst_offset = dst.offset;
	op->src = src.handle;
	op->src_offset = src.offset;
	op->link = channel ? channel->link : shim_transfer_link(&dst, &src);
	if (transfer->found) {
		transfer->found->dst = hcomm_extent_of(transfer->dst, &dst);
		transfer->found->src = hcomm_extent_of(transfer->src, &src);
		transfer->found->link = op->link;
		transfer->found->stream = route->stream;
	}
	return 0;
}

static int add_record(const struct hcomm_channel *channel, uint32_t index, uint64_t cookie,
		      struct ferry_op *ops, uint32_t *count)
{
	uint32_t counter;
	int err = hcomm_channel_notify(channel, &channel->peer, index, &counter);

	if (!err)
		ops[(*count)++] = shim_notify_record_op(counter, cookie);
	return err;
}

static struct ferry_op copy_op(uint64_t cookie, uint64_t length)
{
	return (struct ferry_op){
		.opcode = FERRY_OP_COPY,
		.flags = FERRY_OP_STEP,
		.cookie = cookie,
		.length = length,
	};
}

/* Appends at most OPS_PER_TRANSFER operations. */
static int add_transfer(const struct hcomm_route *route, const struct transfer *transfer,
			uint64_t cookie, struct ferry_op *ops, uint32_t *count)
{
	struct ferry_op *op = &ops[*count];
	uint32_t alignment = 1;
	int err = 0;

	if (shim_need_as(transfer->dst, "dst") || shim_need_as(transfer->src, "src"))
		return -SHIM_ENULL;
	*op = copy_op(cookie, transfer->count);
	if (transfer->kind & REDUCE)
		err = set_reduction(transfer, op, &alignment);
	if (!err && op->length) {
		err = set_operands(route, transfer, alignment, op);
		++*count;
	} else if (transfer->kind & NBI) {
		err = shim_fail(-EINVAL, "len is 0");
	}
	if (!err && transfer->kind & NOTIFY)
		err = add_record(route->channel, transfer->notify, cookie, ops, count);
	return err;
}

static int find_route(struct hcomm_route *route, unsigned int kind, ThreadHandle thread,
		      ChannelHandle channel)
{
	if (kind & NOTIFY && shim_require(SHIM_FEATURE_WITH_NOTIFY, "a transfer with a notify"))
		return -EOPNOTSUPP;
	if (kind & NBI)
		return hcomm_route_host(route, channel);
	if (kind & (WRITE | READ))
		return hcomm_route_remote(route, thread, channel);
	return hcomm_route_local(route, thread);
}

/* This is the common path of all calls that make one transfer. */
static SHIM_HOT int run(enum hcomm_call call, ThreadHandle thread, ChannelHandle channel,
			const struct transfer *transfer)
{
	struct ferry_op ops[OPS_PER_TRANSFER];
	uint32_t count = 0;
	HCOMM_ROUTE(route);
	int err = find_route(&route, transfer->kind, thread, channel);

	err = err ?: add_transfer(&route, transfer, hcomm_cookie(call), ops, &count);
	return err ?: hcomm_issue(route.stream, ops, count, true);
}

/* Runs a plain copy with all its lookups. In a batch, they become the @precedent. */
static int look_up_copy(enum hcomm_call call, struct hcomm_way way, void *dst, const void *src,
			uint64_t length, struct hcomm_precedent *precedent)
{
	const struct transfer transfer = { way.kind, dst, src, length, .found = precedent };
	int err;

	if (precedent)
		hcomm_precedent_begin(precedent, way);
	err = run(call, way.thread, way.channel, &transfer);
	if (err && precedent)
		precedent->stream = NULL;
	return err;
}

/* Runs a plain copy on a Thread. */
static int copy(enum hcomm_call call, struct hcomm_way way, void *dst, const void *src,
		uint64_t length)
{
	struct hcomm_precedent *precedent = hcomm_batch_precedent();
	struct ferry_op op = copy_op(hcomm_cookie(call), length);

	if (unlikely(!precedent || !length ||
		     !hcomm_precedent_covers(precedent, way, dst, src, length)))
		return look_up_copy(call, way, dst, src, length, precedent);
	op.dst = precedent->dst.handle;
	op.dst_offset = (uintptr_t)dst - precedent->dst.base;
	op.src = precedent->src.handle;
	op.src_offset = (uintptr_t)src - precedent->src.base;
	op.link = precedent->link;
	return hcomm_defer_copy(precedent, op);
}

/* Runs such a copy and reports it. */
#define COPY(call, thread, channel, kind, ...) \
	hcomm_result(                          \
		copy(HCOMM_CALL_##call, (struct hcomm_way){ thread, channel, kind }, __VA_ARGS__))

/* Runs a call and reports it. The last arguments are the members of struct transfer. */
#define TRANSFER(call, thread, channel, ...)                 \
	hcomm_result(run(HCOMM_CALL_##call, thread, channel, \
			 &(struct transfer){ .kind = __VA_ARGS__ }))

SHIM_HOT int32_t HcommLocalCopyOnThread(ThreadHandle thread, void *dst, const void *src,
					uint64_t len)
{
	return COPY(LOCAL_COPY, thread, 0, 0, dst, src, len);
}

SHIM_HOT int32_t HcommLocalCopy(ThreadHandle thread, void *dst, const void *src, uint64_t len)
{
	return COPY(LOCAL_COPY, thread, 0, 0, dst, src, len);
}

int32_t HcommLocalReduceOnThread(ThreadHandle thread, void *dst, const void *src, uint64_t count,
				 HcommDataType dataType, HcommReduceOp reduceOp)
{
	return TRANSFER(LOCAL_REDUCE, thread, 0, REDUCE, dst, src, count, dataType, reduceOp);
}

SHIM_HOT int32_t HcommWriteOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
				    const void *src, uint64_t len)
{
	return COPY(WRITE, thread, channel, WRITE, dst, src, len);
}

SHIM_HOT int32_t HcommWrite(ThreadHandle thread, ChannelHandle channel, void *dst, const void *src,
			    uint64_t len)
{
	return COPY(WRITE, thread, channel, WRITE, dst, src, len);
}

SHIM_HOT int32_t HcommReadOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
				   const void *src, uint64_t len)
{
	return COPY(READ, thread, channel, READ, dst, src, len);
}

int32_t HcommWriteReduceOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
				 const void *src, uint64_t count, HcommDataType dataType,
				 HcommReduceOp reduceOp)
{
	return TRANSFER(WRITE_REDUCE, thread, channel, WRITE | REDUCE, dst, src, count, dataType,
			reduceOp);
}

int32_t HcommReadReduceOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
				const void *src, uint64_t count, HcommDataType dataType,
				HcommReduceOp reduceOp)
{
	return TRANSFER(READ_REDUCE, thread, channel, READ | REDUCE, dst, src, count, dataType,
			reduceOp);
}

int32_t HcommWriteWithNotifyOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
				     const void *src, uint64_t len, uint32_t remoteNotifyIdx)
{
	return TRANSFER(WRITE_NOTIFY, thread, channel, WRITE | NOTIFY, dst, src, len,
			.notify = remoteNotifyIdx);
}

int32_t HcommWriteReduceWithNotifyOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
					   const void *src, uint64_t count, HcommDataType dataType,
					   HcommReduceOp reduceOp, uint32_t remoteNotifyIdx)
{
	return TRANSFER(WRITE_REDUCE_NOTIFY, thread, channel, WRITE | REDUCE | NOTIFY, dst, src,
			count, dataType, reduceOp, remoteNotifyIdx);
}

int32_t HcommWriteNbi(ChannelHandle channel, void *dst, const void *src, uint64_t len)
{
	return TRANSFER(WRITE_NBI, 0, channel, WRITE | NBI, dst, src, len);
}

int32_t HcommReadNbi(ChannelHandle channel, void *dst, const void *src, uint64_t len)
{
	return TRANSFER(READ_NBI, 0, channel, READ | NBI, dst, src, len);
}

int32_t HcommWriteWithNotifyNbi(ChannelHandle channel, void *dst, const void *src, uint64_t len,
				uint32_t remoteNotifyIdx)
{
	return TRANSFER(WRITE_NOTIFY_NBI, 0, channel, WRITE | NOTIFY | NBI, dst, src, len,
			.notify = remoteNotifyIdx);
}

int32_t HcommWriteNbiOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
			      const void *src, uint64_t len)
{
	return TRANSFER(WRITE_NBI, thread, channel, WRITE | NBI, dst, src, len);
}

int32_t HcommReadNbiOnThread(ThreadHandle thread, ChannelHandle channel, void *dst, const void *src,
			     uint64_t len)
{
	return TRANSFER(READ_NBI, thread, channel, READ | NBI, dst, src, len);
}

int32_t HcommWriteWithNotifyNbiOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
					const void *src, uint64_t len, uint32_t remoteNotifyIdx)
{
	return TRANSFER(WRITE_NOTIFY_NBI, thread, channel, WRITE | NOTIFY | NBI, dst, src, len,
			.notify = remoteNotifyIdx);
}

/* Every member of the union that moves data begins as `write` does. */
static struct transfer unpack(const HcommBatchTransferDesc *desc, unsigned int kind)
{
	const typeof(desc->transferInfo) *info = &desc->transferInfo;

	return (struct transfer){
		.kind = kind,
		.dst = info->write.dst,
		.src = info->write.src,
		.count = info->write.len,
		.type = info->reduce.dataType,
		.op = info->reduce.reduceOp,
		.notify = kind & REDUCE ? info->writeReduceWithNotify.notifyIdx :
					  info->writeWithNotify.notifyIdx,
	};
}

static int add_descriptor(const struct hcomm_route *route, const HcommBatchTransferDesc *desc,
			  uint32_t index, struct shim_batch *batch)
{
	static const uint8_t kinds[] = {
		[HCOMM_TRANSFER_TYPE_WRITE] = WRITE,
		[HCOMM_TRANSFER_TYPE_WRITE_REDUCE] = WRITE | REDUCE,
		[HCOMM_TRANSFER_TYPE_WRITE_WITH_NOTIFY] = WRITE | NOTIFY,
		[HCOMM_TRANSFER_TYPE_WRITE_REDUCE_WITH_NOTIFY] = WRITE | REDUCE | NOTIFY,
		[HCOMM_TRANSFER_TYPE_READ] = READ,
		[HCOMM_TRANSFER_TYPE_READ_REDUCE] = READ | REDUCE,
		[HCOMM_TRANSFER_TYPE_NOTIFY_RECORD] = NOTIFY,
	};
	uint64_t cookie = shim_cookie(SHIM_API_HCOMM, HCOMM_CALL_BATCH_TRANSFER, index);
	struct transfer transfer;
	int err;

	if ((unsigned int)desc->transType >= ARRAY_SIZE(kinds))
		return shim_fail(-EINVAL, "transType %d is no HcommTransferType", desc->transType);
	transfer = unpack(desc, kinds[desc->transType]);
	err = shim_batch_reserve(batch, OPS_PER_TRANSFER);
	if (!err && transfer.kind & (REDUCE | NOTIFY))
		err = shim_require(SHIM_FEATURE_ALL_BATCH_TRANSFERS,
				   "a descriptor other than a plain read or write");
	if (err)
		return err;
	if (transfer.kind == NOTIFY)
		return add_record(route->channel, desc->transferInfo.notifyRecord.notifyIdx, cookie,
				  batch->ops, &batch->count);
	return add_transfer(route, &transfer, cookie, batch->ops, &batch->count);
}

int32_t HcommBatchTransferOnThread(ThreadHandle thread, ChannelHandle channel,
				   const HcommBatchTransferDesc *transferDescs,
				   uint32_t transferDescNum)
{
	HCOMM_ROUTE(route);
	SHIM_BATCH(batch);
	int err = shim_need(transferDescs) ?: hcomm_route_remote(&route, thread, channel);

	if (!err && !transferDescNum)
		err = shim_fail(-EINVAL, "transferDescNum is 0");
	for (uint32_t i = 0; !err && i < transferDescNum; i++) {
		err = add_descriptor(&route, &transferDescs[i], i, &batch);
		if (err)
			shim_set_cause("descriptor %u: %s", i, shim_cause());
	}
	return hcomm_result(err ?: hcomm_issue(route.stream, batch.ops, batch.count, true));
}

/* A Thread keeps its transfers in order already, so only the host has anything to wait for. */
static int fence(const struct hcomm_route *route)
{
	return route->thread ? 0 : hcomm_queue_sync(route->stream, FERRY_FOREVER);
}

int32_t HcommChannelFenceOnThread(ThreadHandle thread, ChannelHandle channel)
{
	HCOMM_ROUTE(route);
	int err = shim_require(SHIM_FEATURE_FENCE, "a fence");

	err = err ?: hcomm_route_either(&route, thread, channel);
	return hcomm_result(err ?: fence(&route));
}

int32_t HcommChannelFence(ChannelHandle channel)
{
	HCOMM_ROUTE(route);

	return hcomm_result(hcomm_route_host(&route, channel) ?: fence(&route));
}
