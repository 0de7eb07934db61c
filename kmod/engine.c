// SPDX-License-Identifier: GPL-2.0-only
/*
 * A pass over a queue: starting its requests, running the ready ones, and sweeping the parked ones.
 *
 * One queue never runs inside another: an operation may finish another queue's request or make it
 * ready, and that queue's own attendants go on from there. The rank that completes an agreement
 * may become one of them, after its own pass.
 */

#include <linux/blkdev.h>
#include <linux/sched/signal.h>

#include "ops.h"

/* What an operation takes from a pass's budget, besides its bytes. */
#define OP_COST		256
/* The most requests, and bytes of short ones, that are taken each time the lock is held. */
#define RUN_REQUESTS	64U
#define RUN_BYTES	SZ_64K
/* The most queues that one pass goes on to help. */
#define HELPED_QUEUES	7

static void unlock_queue(struct ferry_queue *queue, struct ferry_pass *pass)
	__releases(&queue->watchers.lock)
{
	spin_unlock_irq(&queue->watchers.lock);
	if (!list_empty(&pass->ready_elsewhere))
		ferry_requests_make_ready(&pass->ready_elsewhere);
}

static __always_inline void pass_on(struct ferry_pass *pass)
{
	if (!list_empty(&pass->succeeded_elsewhere))
		ferry_requests_succeed(&pass->succeeded_elsewhere, &pass->ready_elsewhere);
	if (!list_empty(&pass->ready_elsewhere))
		ferry_requests_make_ready(&pass->ready_elsewhere);
}

/*
 * Retake the lock, and finish the requests that the pass gathered without it. Those of other
 * queues come first, because their tasks are waiting.
 */
static void relock_queue(struct ferry_queue *queue, struct ferry_pass *pass)
	__acquires(&queue->watchers.lock)
{
	pass_on(pass);
	if (need_resched())
		cond_resched();

	spin_lock_irq(&queue->watchers.lock);
	if (!list_empty(&pass->succeeded))
		ferry_requests_retire(queue, &pass->succeeded, &pass->ready_elsewhere);
}

static __always_inline void settle(struct ferry_request *request, int outcome,
				   struct ferry_pass *pass, struct list_head *ready)
{
	if (outcome == FERRY_READY)
		list_add_tail(&request->node, ready);
	else if (!outcome)
		list_add_tail(&request->node, &pass->succeeded);
	else if (outcome < 0)
		ferry_request_finish(request, outcome, NULL);
}

static bool hold_pages(struct ferry_request *request)
{
	return likely(!request->batch->revocable) || ferry_request_hold_pages(request);
}

static int start_request(struct ferry_request *request, int error, struct ferry_pass *pass)
{
	request->started = pass->now;
	pass->spent += OP_COST;
	if (!error && !hold_pages(request))
		error = -EKEYREVOKED;
	if (!error && ferry_link_down(ferry_request_queue(request)->client, request->op.link))
		error = -ENOLINK;
	if (unlikely(error)) {
		ferry_request_abort(request, error);
		return FERRY_HANDED_OFF;
	}
	pass->sweep_at = min(pass->sweep_at, ferry_request_expiry(request));
	return ferry_op_types[request->op.opcode]->start(request, pass);
}

static void claim_up_to(struct ferry_queue *queue, struct ferry_batch *batch, u32 end)
{
	lockdep_assert_held(&queue->watchers.lock);
	queue->running += end - batch->started;
	batch->started = end;
	if (end == batch->count)
		queue->next = list_is_last(&batch->node, &queue->batches) ?
				      NULL : list_next_entry(batch, node);
}

static bool must_skip(struct ferry_queue *queue, struct ferry_batch *batch)
{
	return batch->error || batch->position <= queue->skipped;
}

/* Count the next requests of one step as running, and return how many they are. */
static u32 claim_run(struct ferry_queue *queue, struct ferry_batch *batch)
{
	u32 first = batch->started, end = first + 1;
	u32 limit = min(batch->count, first + RUN_REQUESTS);

	if (!first || ferry_at_step_boundary(queue)) {
		batch->step = first;
		batch->skipping = must_skip(queue, batch);
	}
	while (end < limit && !(batch->requests[end].op.flags & FERRY_OP_STEP))
		end++;
	claim_up_to(queue, batch, end);
	return end - first;
}

static bool is_short(struct ferry_queue *queue, struct ferry_request *request)
{
	const struct ferry_op *op = &request->op;

	return op->length && op->length <= ferry_op_types[op->opcode]->short_bytes &&
	       !(op->flags & FERRY_OP_RECORD) && ferry_link_unimpaired(queue->client, op->link);
}

/*
 * A row is retired only when all of it has run, so one request can hold pages for the next.
 * Scattered one-sided writes of 4 KiB gain 5% from this.
 */
static bool same_operands(struct ferry_request *request, struct ferry_request *previous)
{
	return request->dst == previous->dst && request->src == previous->src;
}

/*
 * Short operations can neither wait nor fail. Running a row of them in order therefore keeps
 * their steps apart, and drops the lock only once. Scattered one-sided writes of 4 KiB gain 30%
 * from this. Return false if no such row comes next.
 */
static bool run_short_steps(struct ferry_queue *queue, struct ferry_pass *pass)
	__must_hold(&queue->watchers.lock)
{
	struct ferry_batch *batch = queue->next;
	u32 first = batch->started, end = first;
	u32 limit = min(batch->count, first + RUN_REQUESTS);
	struct ferry_request *request;

	if (queue->running || must_skip(queue, batch) || ferry_batch_cancelled(batch) ||
	    (first && batch->skipping))
		return false;
	for (request = batch->requests + first; end < limit; end++, request++) {
		if (!is_short(queue, request))
			break;
		if (!(end > first && same_operands(request, request - 1)) && !hold_pages(request))
			break;
	}
	if (end == first)
		return false;
	batch->step = first;
	claim_up_to(queue, batch, end);
	queue->starting = true;
	unlock_queue(queue, pass);

	for (request = batch->requests + first; request < batch->requests + end; request++) {
		/* A peer may take what this step writes as a sign that the last one is done. */
		smp_rmb();
		smp_wmb(); /* pairs with that peer's acquire load */
		pass->spent += OP_COST;
		ferry_op_types[request->op.opcode]->run(request, pass);
		list_add_tail(&request->node, &pass->succeeded);
	}

	relock_queue(queue, pass);
	queue->starting = false;
	return true;
}

static void begin_issuing(struct ferry_queue *queue, struct ferry_batch *batch,
			  struct blk_plug *plug)
{
	WRITE_ONCE(queue->io_batch, batch);
	WRITE_ONCE(queue->io_issuer, current);
	blk_start_plug(plug);
}

static void end_issuing(struct ferry_queue *queue, struct blk_plug *plug, struct ferry_pass *pass)
{
	int i;

	blk_finish_plug(plug);
	WRITE_ONCE(queue->io_issuer, NULL);
	/* From here on, no interrupt adds to the lists. */
	barrier();
	for (i = 0; i < FERRY_IO_CONTEXTS; i++)
		list_splice_tail_init(&queue->io_succeeded[i], &pass->succeeded);
}

static void start_requests(struct ferry_queue *queue, struct ferry_pass *pass)
	__must_hold(&queue->watchers.lock)
{
	struct ferry_batch *batch = queue->next;
	struct ferry_request *request = ferry_next_request(queue);
	u32 count = claim_run(queue, batch);
	int error = batch->skipping ? -ECONNABORTED : 0;
	bool plugged = batch->submitter.cred && count > 1;
	struct blk_plug plug;
	LIST_HEAD(ready);

	if (ferry_batch_cancelled(batch))
		error = -ECANCELED;
	queue->starting = true;
	unlock_queue(queue, pass);

	if (batch->timed)
		pass->now = ktime_get();
	if (plugged)
		begin_issuing(queue, batch, &plug);
	/* The batch may be gone as soon as the last of them has started. */
	for (; count; count--, request++)
		settle(request, start_request(request, error, pass), pass, &ready);
	if (plugged)
		end_issuing(queue, &plug, pass);

	relock_queue(queue, pass);
	queue->starting = false;
	ferry_queue_add_ready(queue, &ready);
}

static int run_request(struct ferry_request *request, struct ferry_pass *pass)
{
	pass->spent += OP_COST;
	if (ferry_batch_cancelled(request->batch))
		ferry_request_abort(request, -ECANCELED);
	else if (ferry_request_revoked(request))
		ferry_request_abort(request, -EKEYREVOKED);
	else
		return ferry_op_types[request->op.opcode]->run(request, pass);
	return FERRY_HANDED_OFF;
}

/* Run one chunk of a long ready request, or several short requests. */
static void run_requests(struct ferry_queue *queue, struct ferry_pass *pass)
	__must_hold(&queue->watchers.lock)
{
	struct ferry_request *request, *next;
	LIST_HEAD(unfinished);
	LIST_HEAD(taken);
	u64 bytes = 0;

	list_for_each_entry(request, &queue->ready, node) {
		bool first = !bytes;

		bytes += max_t(u64, request->op.length, RUN_BYTES / RUN_REQUESTS);
		if (!first && bytes > RUN_BYTES)
			break;
		request->ready = false;
	}
	list_cut_before(&taken, &queue->ready, &request->node);
	unlock_queue(queue, pass);

	list_for_each_entry_safe(request, next, &taken, node)
		settle(request, run_request(request, pass), pass, &unfinished);

	relock_queue(queue, pass);
	/* They go to the back, so that a peer's message does not wait for all of a long copy. */
	ferry_queue_add_ready(queue, &unfinished);
}

static bool is_due(struct ferry_request *request, void *data)
{
	struct ferry_pass *pass = data;
	ktime_t resume_at = READ_ONCE(request->resume_at) ?: KTIME_MAX;
	ktime_t due = min(ferry_request_expiry(request), resume_at);

	if (ferry_batch_cancelled(request->batch) || ferry_request_revoked(request) ||
	    due <= pass->now)
		return true;
	pass->sweep_at = min(pass->sweep_at, due);
	return false;
}

static bool sweep_request(struct ferry_request *request, void *data)
{
	const struct ferry_op_type *type = ferry_op_types[request->op.opcode];
	struct ferry_pass *pass = data;
	ktime_t expiry;

	if (!ferry_withdraw_if(request, is_due, pass))
		return true;
	/* Even an aborted request may be parked again, and must then still time out. */
	expiry = ferry_request_expiry(request);
	if (expiry > pass->now)
		pass->sweep_at = min(pass->sweep_at, expiry);

	if (ferry_batch_cancelled(request->batch)) {
		ferry_request_abort(request, -ECANCELED);
	} else if (ferry_request_revoked(request)) {
		ferry_request_abort(request, -EKEYREVOKED);
	} else if (expiry <= pass->now) {
		ferry_request_abort(request, -ETIMEDOUT);
	} else {
		settle(request, type->resume ? type->resume(request, pass) : FERRY_READY, pass,
		       &pass->ready_elsewhere);
		/* Pass each on at once: there can be millions, too many to finish together. */
		list_splice_init(&pass->succeeded, &pass->succeeded_elsewhere);
		pass_on(pass);
	}
	return true;
}

/*
 * End or resume the parked requests whose time has come. Nothing starts meanwhile, so a sweep
 * for a cancellation cannot miss a request that is about to be parked.
 */
static void sweep(struct ferry_queue *queue, struct ferry_pass *pass)
	__must_hold(&queue->watchers.lock)
{
	queue->sweep_due = false;
	queue->starting = true;
	unlock_queue(queue, pass);

	pass->now = ktime_get();
	pass->spent += OP_COST;
	ferry_queue_visit(queue, sweep_request, pass);

	relock_queue(queue, pass);
	queue->starting = false;
}

static void hand_over(struct ferry_queue *queue, struct ferry_pass *pass)
	__must_hold(&queue->watchers.lock)
{
	unlock_queue(queue, pass);
	relock_queue(queue, pass);
}

/* A step is started whole if that takes a bounded time, so that no peer waits on half of it. */
static bool must_complete_step(struct ferry_queue *queue, struct ferry_pass *pass)
{
	return queue->next->started && !ferry_at_step_boundary(queue) &&
	       pass->spent < FERRY_STEP_BUDGET && !fatal_signal_pending(current);
}

static __always_inline void begin_pass(struct ferry_pass *pass, unsigned int offers)
{
	pass->now = 0;
	pass->sweep_at = KTIME_MAX;
	pass->spent = 0;
	pass->adopted = 0;
	pass->offers = offers;
	pass->no_inline_io = !offers;
	INIT_LIST_HEAD(&pass->helped);
	INIT_LIST_HEAD(&pass->succeeded);
	INIT_LIST_HEAD(&pass->succeeded_elsewhere);
	INIT_LIST_HEAD(&pass->ready_elsewhere);
}

static void run_pass(struct ferry_queue *queue, struct ferry_pass *pass)
	__must_hold(&queue->watchers.lock)
{
	for (;;) {
		bool in_budget = pass->spent < FERRY_PASS_BUDGET;

		if (in_budget && queue->sweep_due && !queue->starting) {
			sweep(queue, pass);
		} else if (ferry_can_start(queue) &&
			   (in_budget || must_complete_step(queue, pass))) {
			if (!in_budget || !run_short_steps(queue, pass))
				start_requests(queue, pass);
		} else if (in_budget && !list_empty(&queue->ready)) {
			run_requests(queue, pass);
		} else if (!list_empty(&pass->ready_elsewhere)) {
			hand_over(queue, pass);
		} else {
			break;
		}
	}
	if (pass->sweep_at < queue->sweep_at) {
		queue->sweep_at = pass->sweep_at;
		ferry_queue_arm_timer(queue, pass->sweep_at);
	}
	ferry_queue_set_kicked(queue, ferry_queue_has_work(queue));
}

void ferry_pass_offer_help(struct ferry_pass *pass, struct ferry_batch *batch)
{
	struct ferry_queue *queue = batch->queue;

	pass->no_inline_io = true;
	if (!pass->offers || batch->bytes > FERRY_CHUNK || ferry_queue_attended(queue))
		return;
	spin_lock_irq(&queue->watchers.lock);
	if (!queue->attendants && ferry_pool_shares_cgroups(ferry_queue_pool(queue))) {
		queue->attendants++;
		ferry_object_get(&queue->object);
		list_add_tail(&queue->help_node, &pass->helped);
		pass->offers--;
	}
	spin_unlock_irq(&queue->watchers.lock);
}

static noinline void help_others(struct ferry_queue *own, struct list_head *helped)
	__must_hold(&own->watchers.lock)
{
	struct ferry_queue *queue, *next;
	struct ferry_pass pass;

	spin_unlock_irq(&own->watchers.lock);
	list_for_each_entry_safe(queue, next, helped, help_node) {
		begin_pass(&pass, 0);
		spin_lock_irq(&queue->watchers.lock);
		run_pass(queue, &pass);
		ferry_queue_leave(queue);
		spin_unlock_irq(&queue->watchers.lock);
		ferry_object_put_atomic(&queue->object);
	}
	begin_pass(&pass, 0);
	spin_lock_irq(&own->watchers.lock);
	run_pass(own, &pass);
}

bool ferry_queue_advance(struct ferry_queue *queue)
{
	struct ferry_pass pass;

	lockdep_assert_held(&queue->watchers.lock);
	begin_pass(&pass, HELPED_QUEUES);
	run_pass(queue, &pass);
	if (unlikely(!list_empty(&pass.helped)))
		help_others(queue, &pass.helped);
	return pass.spent;
}
