// SPDX-License-Identifier: GPL-2.0-only
/*
 * SEND and RECEIVE.
 *
 * The first end to start is parked in its FIFO. The second makes the match, and
 * decides who copies: the data moves once, from page to page, and the two ends
 * finish together.
 */

#include "buffer.h"
#include "group.h"
#include "mailbox.h"
#include "ops.h"
#include "trace.h"

/* Up to this length, copying a message at once costs less than handing it to anybody. */
#define INLINE_BYTES	SZ_1K
/* From this length on, it pays for both ends to copy. */
#define BOTH_COPY_BYTES	(2 * FERRY_CHUNK)
#define PARTNER_CHECK_NS (100 * NSEC_PER_MSEC)

static enum ferry_side side_of(struct ferry_request *request)
{
	return request->op.opcode == FERRY_OP_SEND ? FERRY_SENDER : FERRY_RECEIVER;
}

static struct ferry_request *end_of(struct ferry_request *request, enum ferry_side side)
{
	return side_of(request) == side ? request : request->message.partner;
}

static struct ferry_member *member_of(struct ferry_request *request)
{
	return to_member(side_of(request) == FERRY_SENDER ? request->dst : request->src);
}

static u64 peer_of(struct ferry_request *request)
{
	return side_of(request) == FERRY_SENDER ? request->op.dst_offset : request->op.src_offset;
}

u64 ferry_message_id(struct ferry_request *request)
{
	if ((request->op.opcode != FERRY_OP_SEND && request->op.opcode != FERRY_OP_RECEIVE) ||
	    !request->message.posted)
		return 0;
	return (request->message.fifo->id << 32) + request->message.number;
}

/* Return the errno that says why @request can never be matched, or zero if it still can. */
static __always_inline int stranded(struct ferry_request *request)
{
	struct ferry_member *member = member_of(request);

	if (ferry_rank_gone(member->group, member->rank))
		return -ECANCELED;
	return ferry_rank_gone(member->group, peer_of(request)) ? -EPIPE : 0;
}

static void fail_for_partner(struct ferry_request *request, int partner_error)
{
	struct ferry_detail detail = { peer_of(request), { -partner_error } };

	ferry_request_finish(request, stranded(request) ?: -EREMOTEIO, &detail);
}

/* The unmatched requests all belong to one side, so either all of them are stranded or none is. */
void ferry_fifo_fail_stranded(struct ferry_fifo *fifo)
{
	for (;;) {
		struct ferry_request *request;
		int error = 0;

		spin_lock(&fifo->unmatched.lock);
		request = list_first_entry_or_null(&fifo->unmatched.requests, typeof(*request),
						   node);
		if (request)
			error = stranded(request);
		if (error)
			ferry_unpark(&fifo->unmatched, request);
		spin_unlock(&fifo->unmatched.lock);
		cond_resched();
		if (!error)
			return;
		ferry_request_finish(request, error, NULL);
	}
}

/* Take the next place in the FIFO, and return the partner if that waits there. */
static __always_inline struct ferry_request *take_place(struct ferry_request *request)
{
	struct ferry_fifo *fifo = request->message.fifo;
	struct ferry_request *first;

	lockdep_assert_held(&fifo->unmatched.lock);
	request->message.posted = true;
	request->message.number = fifo->started[side_of(request)]++;
	ferry_mailbox_show_side(fifo, side_of(request));
	first = list_first_entry_or_null(&fifo->unmatched.requests, typeof(*first), node);
	if (!first || first->message.number != request->message.number)
		return NULL;
	ferry_unpark(&fifo->unmatched, first);
	return first;
}

static void finish_end(struct ferry_request *request, int error, int partner_error)
{
	if (!error && partner_error)
		fail_for_partner(request, partner_error);
	else
		ferry_request_finish(request, error, NULL);
}

/* Record that this end copies no more. Return true if it is the last, and must finish both. */
static __always_inline bool last_to_stop(struct ferry_request *request)
{
	return !request->message.both_copy ||
	       /* No chunk is left, so a partner that waits on its ready list stops too. */
	       atomic_sub_and_test(1 + ferry_request_unready(request->message.partner),
				   &end_of(request, FERRY_RECEIVER)->message.copiers);
}

static int fail_ends(struct ferry_request *request)
{
	struct ferry_request *partner = request->message.partner;
	int error = request->message.error, partner_error = partner->message.error;

	finish_end(partner, partner_error, error);
	finish_end(request, error, partner_error);
	return FERRY_HANDED_OFF;
}

/* @request stops copying because @error has befallen @end, which is itself or its partner. */
static int fail_copying(struct ferry_request *request, struct ferry_request *end, int error)
{
	WRITE_ONCE(end->message.error, error);
	atomic64_set(&end_of(request, FERRY_RECEIVER)->message.claimed, request->op.length);
	return last_to_stop(request) ? fail_ends(request) : FERRY_HANDED_OFF;
}

static int run_message(struct ferry_request *request, struct ferry_pass *pass)
{
	struct ferry_request *receive = end_of(request, FERRY_RECEIVER);
	struct ferry_request *partner = request->message.partner;
	u64 length = request->op.length, offset = 0;

	if (ferry_request_revoked(partner))
		return fail_copying(request, partner, -EKEYREVOKED);

	if (length > FERRY_CHUNK) {
		if (ferry_batch_cancelled(partner->batch))
			return fail_copying(request, partner, -ECANCELED);
		offset = atomic64_fetch_add(FERRY_CHUNK, &receive->message.claimed);
	}
	if (offset < length) {
		size_t part = min_t(u64, length - offset, FERRY_CHUNK);

		ferry_move(receive, receive->message.partner, offset, part);
		pass->spent += part;
		if (offset + part < length)
			return FERRY_READY;
	}
	if (!last_to_stop(request))
		return FERRY_HANDED_OFF;
	if (unlikely(request->message.error || partner->message.error))
		return fail_ends(request);
	list_add_tail(&partner->node, &pass->succeeded_elsewhere);
	return 0;
}

/*
 * A slowed message is parked at one end only. That end wakes from time to time, to see whether
 * the other has been cancelled, has lost its pages or has timed out.
 */
static int pace_message(struct ferry_request *request, struct ferry_pass *pass)
{
	struct ferry_request *partner = request->message.partner;
	ktime_t until = request->message.paced_until;

	if (until <= pass->now)
		return FERRY_READY;
	if (ferry_batch_cancelled(partner->batch))
		partner->message.error = -ECANCELED;
	else if (ferry_request_revoked(partner))
		partner->message.error = -EKEYREVOKED;
	else if (ferry_request_expiry(partner) <= pass->now)
		partner->message.error = -ETIMEDOUT;
	else
		return ferry_request_pace(request, min(until, pass->now + PARTNER_CHECK_NS), pass);
	return fail_ends(request);
}

static int compare_ends(struct ferry_request *send, struct ferry_request *receive)
{
	if (send->op.length != receive->op.length)
		return -EMSGSIZE;
	if (send->op.value != receive->op.value)
		return -EPROTOTYPE;
	return !receive->op.element || ferry_source_aligned(receive, send) ? 0 : -EINVAL;
}

static struct ferry_detail describe_partner(struct ferry_request *request)
{
	struct ferry_op *op = &request->message.partner->op;

	return (struct ferry_detail){ peer_of(request), { op->length, op->value } };
}

static int fail_mismatch(struct ferry_request *request, struct ferry_request *partner, int error)
{
	struct ferry_detail ours = describe_partner(request), theirs = describe_partner(partner);

	ferry_request_finish(partner, error, &theirs);
	ferry_request_finish(request, error, &ours);
	return FERRY_HANDED_OFF;
}

/*
 * The receiver copies, so that both ranks of an exchange share the work. If it would have to be
 * woken for that, the sender's pass copies instead, up to FERRY_CHUNK bytes in all. An all-reduce
 * of 64 KiB by four ranks on two CPUs gains 13% from that.
 */
static bool receiver_copies(struct ferry_request *receive, struct ferry_pass *pass)
{
	if (ferry_queue_attended(ferry_request_queue(receive)) ||
	    pass->adopted + receive->op.length > FERRY_CHUNK)
		return true;
	pass->adopted += receive->op.length;
	return false;
}

static int match(struct ferry_request *request, struct ferry_request *partner,
		 struct ferry_pass *pass)
{
	struct ferry_request *receive;
	ktime_t until;
	int error;

	request->message.partner = partner;
	partner->message.partner = request;
	receive = end_of(request, FERRY_RECEIVER);
	trace_ferry_match(receive->message.partner, receive);
	error = compare_ends(receive->message.partner, receive);
	if (unlikely(error))
		return fail_mismatch(request, partner, error);
	if (unlikely((request->op.flags ^ partner->op.flags) & FERRY_OP_NOTICE)) {
		request->notice = true;
		partner->notice = true;
	}

	until = ferry_request_reserve_link(request);
	if (ferry_request_queue(partner)->client != ferry_request_queue(request)->client)
		until = max(until, ferry_request_reserve_link(partner));
	if (unlikely(until)) {
		request->message.paced_until = until;
		return pace_message(request, pass);
	}

	if (request->op.length <= INLINE_BYTES)
		return run_message(request, pass);
	if (request->op.length >= BOTH_COPY_BYTES) {
		request->message.both_copy = true;
		partner->message.both_copy = true;
		atomic_set(&receive->message.copiers, 2);
		list_add_tail(&partner->node, &pass->ready_elsewhere);
	} else if (receive == partner && receiver_copies(receive, pass)) {
		list_add_tail(&partner->node, &pass->ready_elsewhere);
		return FERRY_HANDED_OFF;
	}
	return FERRY_READY;
}

static int start_message(struct ferry_request *request, struct ferry_pass *pass)
{
	struct ferry_fifo *fifo = request->message.fifo;
	enum ferry_side other = !side_of(request);
	struct ferry_request *partner;
	int partner_error = 0;

	spin_lock(&fifo->unmatched.lock);
	partner = take_place(request);
	if (request->message.number >= fifo->started[other] && !stranded(request)) {
		ferry_park(&fifo->unmatched, request);
		spin_unlock(&fifo->unmatched.lock);
		return FERRY_HANDED_OFF;
	}
	if (request->message.number >= fifo->failed_from[other])
		partner_error = fifo->error[other];
	spin_unlock(&fifo->unmatched.lock);

	if (partner)
		return match(request, partner, pass);
	fail_for_partner(request, partner_error);
	return FERRY_HANDED_OFF;
}

static void abort_message(struct ferry_request *request, int error)
{
	struct ferry_fifo *fifo = request->message.fifo;
	enum ferry_side side = side_of(request);
	struct ferry_request *partner = NULL;

	if (request->message.partner) {
		fail_copying(request, request, error);
		return;
	}
	if (request->message.posted || !READ_ONCE(request->batch->disagreed)) {
		spin_lock(&fifo->unmatched.lock);
		if (!request->message.posted)
			partner = take_place(request);
		if (fifo->error[side] != error) {
			fifo->error[side] = error;
			fifo->failed_from[side] = request->message.number;
		}
		spin_unlock(&fifo->unmatched.lock);
	}
	if (partner)
		fail_for_partner(partner, error);
	ferry_request_finish(request, error, NULL);
}

static int check_message(struct ferry_request *request)
{
	struct ferry_member *member = member_of(request);
	struct ferry_op *op = &request->op;
	u64 peer = peer_of(request);
	int ret;

	if (op->lane >= FERRY_LANES && op->lane != FERRY_MAILBOX_LANE)
		return -EINVAL;
	if (peer >= member->group->size)
		return -ERANGE;
	ret = op->mode || op->element ? ferry_check_reduction(request) : 0;
	if (ret)
		return ret;
	/* Make the FIFO now. If that failed at the start, the request would lose its place. */
	request->message.fifo = ferry_member_fifo(member, side_of(request), peer, op->lane);
	return request->message.fifo ? 0 : -ENOMEM;
}

#define MESSAGE_FIELDS \
	(FERRY_USES_TRANSFER | FERRY_USES_LANE | FERRY_USES_TIMEOUT | FERRY_USES_VALUE)

const struct ferry_op_type ferry_send = {
	.fields = MESSAGE_FIELDS,
	.flags = FERRY_OP_NOTICE,
	.dst_types = FERRY_MEMBER,
	.src_types = FERRY_BUFFER,
	.waits = true,
	.may_be_empty = true,
	.check = check_message,
	.start = start_message,
	.run = run_message,
	.resume = pace_message,
	.abort = abort_message,
};

const struct ferry_op_type ferry_receive = {
	.fields = MESSAGE_FIELDS | FERRY_USES_MODE | FERRY_USES_ELEMENT,
	.flags = FERRY_OP_NOTICE,
	.dst_types = FERRY_BUFFER,
	.src_types = FERRY_MEMBER,
	.waits = true,
	.may_be_empty = true,
	.check = check_message,
	.start = start_message,
	.run = run_message,
	.resume = pace_message,
	.abort = abort_message,
};
