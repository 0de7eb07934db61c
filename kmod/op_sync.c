// SPDX-License-Identifier: GPL-2.0-only
/* SIGNAL and WAIT: the operations that order queues and tasks. op_word.c has waits on words. */

#include "counter.h"
#include "ops.h"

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
	request->batch->polls |= type == FERRY_BUFFER;
	return ferry_check_word_type(request);
}

static bool position_reached(struct ferry_request *request)
{
	lockdep_assert_held(&to_queue(request->src)->watchers.lock);
	return to_queue(request->src)->completed >= request->op.value;
}

static int start_wait(struct ferry_request *request, struct ferry_pass *pass)
{
	if (request->src->type == FERRY_BUFFER)
		return ferry_word_await(request, pass);
	if (request->src->type == FERRY_QUEUE)
		return ferry_park_unless(&to_queue(request->src)->watchers, request,
					 position_reached);
	ferry_counter_await(to_counter(request->src), request);
	return FERRY_HANDED_OFF;
}

/* A WAIT for a position is made ready once that is reached, so nothing is left to do. */
static int run_wait(struct ferry_request *request, struct ferry_pass *pass)
{
	return 0;
}

static void abort_wait(struct ferry_request *request, int error)
{
	if (request->src->type == FERRY_BUFFER)
		ferry_word_stop_polling(request);
	ferry_request_finish(request, error, NULL);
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
	.resume = ferry_word_await,
	.abort = abort_wait,
};
