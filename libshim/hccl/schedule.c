// SPDX-License-Identifier: MIT
/*
 * All ranks share one memory bus, so relaying through rings or trees gains nothing, while every
 * step that waits for a peer can cost a sleep. Data therefore goes straight to the rank that needs
 * it, in as few steps as can be.
 *
 * Each element is reduced on one rank only, in a fixed order: its own value, and then those of the
 * ranks below it, wrapping around. That makes the bits the same on every rank and in every run.
 */
#include "core/device/ioctl.h"
#include "hccl/schedule.h"

#define SCRATCH_BYTES (256 << 10)

/* The ranks at a distance of @turn, from 0 to the size, above and below this one. */
static uint32_t above(const struct hccl_schedule *schedule, uint32_t turn)
{
	const struct hccl_comm *comm = schedule->call->comm;
	uint32_t rank = comm->rank + turn;

	return rank < comm->size ? rank : rank - comm->size;
}

static uint32_t below(const struct hccl_schedule *schedule, uint32_t turn)
{
	return above(schedule, schedule->call->comm->size - turn);
}

/* hccl_schedule_reserve() has made room. */
static inline struct ferry_op *add(struct hccl_schedule *schedule, enum ferry_opcode opcode)
{
	unsigned int flags = schedule->new_step ? FERRY_OP_STEP : 0;

	schedule->new_step = false;
	return shim_batch_add(schedule->batch, opcode, flags,
			      hccl_cookie(schedule->call, SHIM_NO_ITEM));
}

static void make_reducing(const struct hccl_schedule *schedule, struct ferry_op *op)
{
	op->mode = hccl_reduce_mode(schedule->descriptor.reduction);
	op->element = hccl_types[schedule->descriptor.type].element;
}

/* Returns NULL if the message is left out. */
static inline struct ferry_op *add_message(struct hccl_schedule *schedule, enum ferry_opcode opcode,
					   uint32_t peer, struct hccl_block block,
					   bool even_if_empty)
{
	const struct shim_span span = { .handle = block.handle,
					.offset = block.offset,
					.link = block.link };
	struct ferry_op *op;

	if (!block.bytes && !even_if_empty)
		return NULL;
	op = add(schedule, opcode);
	hccl_set_message(op, schedule->call, peer, &span, block.bytes);
	op->lane = HCCL_LANE_COLLECTIVE;
	return op;
}

static inline void add_local(struct hccl_schedule *schedule, enum ferry_opcode opcode,
			     struct hccl_block to, struct hccl_block from)
{
	struct ferry_op *op;

	if (!to.bytes || hccl_blocks_coincide(to, from))
		return;
	op = add(schedule, opcode);
	op->link = to.link ?: from.link;
	op->dst = to.handle;
	op->dst_offset = to.offset;
	op->src = from.handle;
	op->src_offset = from.offset;
	op->length = to.bytes;
	if (opcode == FERRY_OP_REDUCE)
		make_reducing(schedule, op);
}

void hccl_schedule_agree(struct hccl_schedule *schedule)
{
	struct ferry_op *op;

	schedule->new_step = true;
	op = add(schedule, FERRY_OP_AGREE);
	op->dst = schedule->call->comm->group;
	op->timeout_ns = schedule->call->timeout_ns;
	op->src_offset = schedule->descriptor.words[0];
	op->length = schedule->descriptor.words[1];
	op->value = schedule->descriptor.words[2];
}

void hccl_schedule_copy(struct hccl_schedule *schedule, struct hccl_block to,
			struct hccl_block from)
{
	schedule->new_step = true;
	add_local(schedule, FERRY_OP_COPY, to, from);
}

void hccl_schedule_gather(struct hccl_schedule *schedule, struct hccl_block own,
			  const struct hccl_layout *all)
{
	const struct hccl_comm *comm = schedule->call->comm;

	schedule->new_step = true;
	for (uint32_t turn = 1; turn < comm->size; turn++) {
		uint32_t from = below(schedule, turn);

		add_message(schedule, FERRY_OP_SEND, above(schedule, turn), own, false);
		add_message(schedule, FERRY_OP_RECEIVE, from, hccl_block_of(all, from), false);
	}
	add_local(schedule, FERRY_OP_COPY, hccl_block_of(all, comm->rank), own);
}

void hccl_schedule_scatter(struct hccl_schedule *schedule, uint32_t root,
			   const struct hccl_layout *all, struct hccl_block own)
{
	const struct hccl_comm *comm = schedule->call->comm;

	schedule->new_step = true;
	if (comm->rank != root) {
		add_message(schedule, FERRY_OP_RECEIVE, root, own, false);
		return;
	}
	for (uint32_t turn = 1; turn < comm->size; turn++) {
		uint32_t to = above(schedule, turn);

		add_message(schedule, FERRY_OP_SEND, to, hccl_block_of(all, to), false);
	}
	/* In place, the root's own block may replace one that has to be sent first. */
	hccl_schedule_copy(schedule, own, hccl_block_of(all, root));
}

void hccl_schedule_exchange(struct hccl_schedule *schedule, const struct hccl_layout *sent,
			    const struct hccl_layout *received, bool uneven)
{
	const struct hccl_comm *comm = schedule->call->comm;

	schedule->new_step = true;
	for (uint32_t turn = 1; turn < comm->size; turn++) {
		uint32_t to = above(schedule, turn), from = below(schedule, turn);

		add_message(schedule, FERRY_OP_SEND, to, hccl_block_of(sent, to), uneven);
		add_message(schedule, FERRY_OP_RECEIVE, from, hccl_block_of(received, from),
			    uneven);
	}
	add_local(schedule, FERRY_OP_COPY, hccl_block_of(received, comm->rank),
		  hccl_block_of(sent, comm->rank));
}

/* Collectives of one communicator never run at once, so they share it. Zero if there is none. */
static uint32_t get_scratch(struct hccl_comm *comm)
{
	struct ferry_buffer_alloc args = { .length = SCRATCH_BYTES, .device = comm->device };
	SHIM_LOCKED(&comm->lock);

	if (!comm->scratch && shim_sys_buffer_alloc(&args) == 0)
		comm->scratch = args.out_handle;
	return comm->scratch;
}

/*
 * Only one peer's block can be reduced as it arrives, or the order would vary. Small blocks of the
 * others arrive in the same step, in the scratch buffer. Large ones take a step for each peer, which
 * their size pays for. Both give the same bits, and each rank can choose for itself.
 */
void hccl_schedule_reduce(struct hccl_schedule *schedule, const struct hccl_layout *input,
			  struct hccl_block result)
{
	struct hccl_comm *comm = schedule->call->comm;
	struct hccl_layout staged = { .stride = result.bytes, .first = 2 };
	bool step_per_peer;

	if (comm->size > 2 && result.bytes && result.bytes <= SCRATCH_BYTES / (comm->size - 2))
		staged.whole =
			(struct hccl_block){ .handle = get_scratch(comm), .bytes = SCRATCH_BYTES };
	step_per_peer = result.bytes && !staged.whole.handle;

	hccl_schedule_copy(schedule, result, hccl_block_of(input, comm->rank));
	for (uint32_t turn = 1; turn < comm->size; turn++) {
		uint32_t to = above(schedule, turn), from = below(schedule, turn);
		bool reducing = turn == 1 || step_per_peer;
		struct ferry_op *receive;

		schedule->new_step |= reducing;
		add_message(schedule, FERRY_OP_SEND, to, hccl_block_of(input, to), false);
		receive = add_message(schedule, FERRY_OP_RECEIVE, from,
				      reducing ? result : hccl_block_of(&staged, turn), false);
		if (receive && reducing)
			make_reducing(schedule, receive);
	}
	for (uint32_t turn = 2; staged.whole.handle && turn < comm->size; turn++) {
		schedule->new_step = true;
		add_local(schedule, FERRY_OP_REDUCE, result, hccl_block_of(&staged, turn));
	}
}

HcclResult hccl_submit_collective(const struct hccl_call *call, struct ferry_op *ops,
				  uint32_t count)
{
	struct shim_mark *last = &call->comm->last_collective;
	SHIM_LOCKED(&call->comm->lock);
	struct shim_mark queued;
	int err = 0;

	/* The driver pairs agreements in the order in which they start. */
	if (last->stream && last->stream != call->stream)
		err = shim_stream_wait_mark(call->stream, hccl_cookie(call, SHIM_NO_ITEM), *last);
	if (!err)
		err = shim_stream_submit(call->stream, ops, count, &queued);
	if (!err)
		shim_mark_store(last, queued);
	return hccl_from_errno(err);
}

HcclResult hccl_schedule_end(struct hccl_schedule *schedule, uint64_t bytes)
{
	if (hccl_in_group())
		return hccl_hold_collective(schedule->call, schedule->batch, bytes);
	return hccl_submit_collective(schedule->call, schedule->batch->ops, schedule->batch->count);
}
