// SPDX-License-Identifier: GPL-2.0-only
/* SIGNAL, WAIT, STORE and TIMESTAMP: the operations that order queues and tasks. */

#include "buffer.h"
#include "counter.h"
#include "queue.h"

/* Only STORE and TIMESTAMP wake a word's waiters, so a word is also polled, ever more slowly. */
#define POLL_MIN_NS	(100 * NSEC_PER_USEC)
#define POLL_MAX_NS	(16 * NSEC_PER_MSEC)

static int check_signal(struct ferry_request *request)
{
	return request->op.mode > FERRY_SIGNAL_ADD ? -EOPNOTSUPP : 0;
}

static int start_signal(struct ferry_request *request, struct ferry_pass *pass)
{
	struct ferry_op *op = &request->op;

	if (ferry_counter_signal(to_counter(request->dst), op->mode, op->value, 0))
		request->notice = op->flags & FERRY_OP_NOTICE;
	return 0;
}

/*
 * An aborted SIGNAL still changes its counter, so that no waiter hangs. It passes the error on
 * as the status, so that no waiter trusts data that the skipped steps never wrote.
 */
static void abort_signal(struct ferry_request *request, int error)
{
	int cause = error;

	if (error == -ECONNABORTED)
		cause = READ_ONCE(request->batch->error) ?: error;
	ferry_counter_signal(to_counter(request->dst), request->op.mode, request->op.value, -cause);
	ferry_request_finish(request, error, NULL);
}

static int check_word_type(struct ferry_request *request)
{
	u8 element = request->op.element;

	if (element && element != FERRY_ELEMENT_U32 && element != FERRY_ELEMENT_U64)
		return -EINVAL;
	return 0;
}

static int check_wait(struct ferry_request *request)
{
	struct ferry_op *op = &request->op;
	enum ferry_type type = request->src->type;

	if (op->mode > FERRY_WAIT_NOR)
		return -EOPNOTSUPP;
	if (type != FERRY_COUNTER && (op->flags & (FERRY_OP_CONSUME | FERRY_OP_LOCAL)))
		return -EINVAL;
	if (type != FERRY_BUFFER && (op->src_offset || op->element))
		return -EINVAL;
	if (op->dst_offset && !op->element)
		return -EINVAL;
	/* The position is submitted already, so queues cannot wait for each other in a ring. */
	if (type == FERRY_QUEUE && (op->mode != FERRY_WAIT_GEQ ||
				    op->value > READ_ONCE(to_queue(request->src)->submitted)))
		return -EINVAL;
	return check_word_type(request);
}

static u64 load_word(struct ferry_request *request)
{
	if (request->op.element == FERRY_ELEMENT_U32)
		/* Pairs with the store in store_word(), or with one in user space. */
		return smp_load_acquire((u32 *)ferry_src_address(request));
	/* This pairs with them too. */
	return smp_load_acquire((u64 *)ferry_src_address(request));
}

static bool word_satisfies(struct ferry_request *request)
{
	const struct ferry_op *op = &request->op;
	u64 word = load_word(request), mask = op->dst_offset;

	if (!op->element)
		return ferry_wait_satisfied(op->mode, word, op->value);
	if (op->element == FERRY_ELEMENT_U32)
		mask &= U32_MAX;
	if (op->mode == FERRY_WAIT_GEQ)
		return (word & mask) >= op->value;
	if (op->mode == FERRY_WAIT_NOR)
		return ~(word | op->value) & mask;
	return ferry_wait_satisfied(op->mode, word & mask, op->value);
}

static bool position_reached(struct ferry_request *request)
{
	return to_queue(request->src)->completed >= request->op.value;
}

static int park_unless(struct ferry_waitlist *list, struct ferry_request *request,
		       bool (*over)(struct ferry_request *request))
{
	int outcome = FERRY_HANDED_OFF;

	spin_lock_irq(&list->lock);
	if (over(request))
		outcome = 0;
	else if (list->count >= FERRY_MAX_WAITERS)
		outcome = -EUSERS;
	else
		ferry_park(list, request);
	spin_unlock_irq(&list->lock);
	return outcome;
}

static int poll_word(struct ferry_request *request, struct ferry_pass *pass)
{
	ktime_t pause = clamp_t(ktime_t, (pass->now - request->started) / 4, POLL_MIN_NS,
				POLL_MAX_NS);

	if (ferry_request_revoked(request))
		return -EKEYREVOKED;
	request->resume_at = pass->now + pause;
	pass->sweep_at = min(pass->sweep_at, request->resume_at);
	return park_unless(&ferry_buffer_root(to_buffer(request->src))->watchers, request,
			   word_satisfies);
}

static int start_wait(struct ferry_request *request, struct ferry_pass *pass)
{
	if (request->src->type == FERRY_BUFFER)
		return poll_word(request, pass);
	if (request->src->type == FERRY_QUEUE)
		return park_unless(&to_queue(request->src)->watchers, request, position_reached);
	ferry_counter_await(to_counter(request->src), request);
	return FERRY_HANDED_OFF;
}

/* A WAIT for a position is made ready once that is reached, so nothing is left to do. */
static int run_wait(struct ferry_request *request, struct ferry_pass *pass)
{
	return 0;
}

static int store_word(struct ferry_request *request, u64 value)
{
	struct ferry_waitlist *watchers = &ferry_buffer_root(to_buffer(request->dst))->watchers;
	struct ferry_request *watcher, *next;
	LIST_HEAD(over);

	spin_lock_irq(&watchers->lock);
	if (request->op.element == FERRY_ELEMENT_U32)
		/* Whoever sees the word also sees what the earlier steps wrote. */
		smp_store_release((u32 *)ferry_dst_address(request), value);
	else
		/* The same holds for a word of 8 bytes. */
		smp_store_release((u64 *)ferry_dst_address(request), value);
	list_for_each_entry_safe(watcher, next, &watchers->requests, node) {
		if (!ferry_request_revoked(watcher) && word_satisfies(watcher)) {
			ferry_unpark(watchers, watcher);
			list_add_tail(&watcher->node, &over);
		}
	}
	spin_unlock_irq(&watchers->lock);

	list_for_each_entry_safe(watcher, next, &over, node)
		ferry_request_finish(watcher, 0, NULL);
	return 0;
}

static int start_store(struct ferry_request *request, struct ferry_pass *pass)
{
	return store_word(request, request->op.value);
}

static int start_timestamp(struct ferry_request *request, struct ferry_pass *pass)
{
	return store_word(request, ktime_get_ns());
}

const struct ferry_op_type ferry_signal = {
	.fields = FERRY_USES_MODE | FERRY_USES_VALUE,
	.flags = FERRY_OP_NOTICE,
	.dst_types = FERRY_COUNTER,
	.check = check_signal,
	.start = start_signal,
	.abort = abort_signal,
};

const struct ferry_op_type ferry_wait = {
	.fields = FERRY_USES_MODE | FERRY_USES_TIMEOUT | FERRY_USES_SRC_OFFSET | FERRY_USES_VALUE |
		  FERRY_USES_ELEMENT | FERRY_USES_DST_OFFSET,
	.flags = FERRY_OP_CONSUME | FERRY_OP_LOCAL,
	.src_types = FERRY_COUNTER | FERRY_QUEUE | FERRY_BUFFER,
	.waits = true,
	.check = check_wait,
	.start = start_wait,
	.run = run_wait,
	.resume = poll_word,
};

const struct ferry_op_type ferry_store = {
	.fields = FERRY_USES_DST_OFFSET | FERRY_USES_VALUE | FERRY_USES_ELEMENT,
	.dst_types = FERRY_BUFFER,
	.check = check_word_type,
	.start = start_store,
};

const struct ferry_op_type ferry_timestamp = {
	.fields = FERRY_USES_DST_OFFSET,
	.dst_types = FERRY_BUFFER,
	.start = start_timestamp,
};
