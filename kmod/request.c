// SPDX-License-Identifier: GPL-2.0-only
/*
 * Handing a request from owner to owner, and finishing it: its report, the retirement of its
 * batch, and the wake-ups that follow. A request can finish in any context, including a pass
 * over another queue.
 */

#include "group.h"
#include "ops.h"
#include "trace.h"

static void wake_satisfied_sleepers(struct ferry_queue *queue)
{
	struct ferry_sleeper *sleeper, *next;

	lockdep_assert_held(&queue->watchers.lock);
	list_for_each_entry_safe(sleeper, next, &queue->sleepers, node)
		if (ferry_sleeper_satisfied(queue, sleeper))
			ferry_queue_wake(queue, sleeper);
}

static struct ferry_batch *oldest_batch(struct ferry_queue *queue)
{
	return list_first_entry(&queue->batches, struct ferry_batch, node);
}

/* Publish the new completed position, and move the waits that it ends to @reached. */
static void publish_progress(struct ferry_queue *queue, struct list_head *reached)
{
	struct ferry_request *watcher, *next;
	u64 completed = queue->submitted;

	lockdep_assert_held(&queue->watchers.lock);
	if (!list_empty(&queue->batches))
		completed = oldest_batch(queue)->position - 1;
	WRITE_ONCE(queue->completed, completed);
	/* Pairs with an acquire load in user space. */
	smp_store_release(&queue->status->completed, completed);

	list_for_each_entry_safe(watcher, next, &queue->watchers.requests, node) {
		if (watcher->op.value <= completed) {
			ferry_unpark(&queue->watchers, watcher);
			list_add_tail(&watcher->node, reached);
		}
	}
}

static noinline void retire_batch(struct ferry_batch *batch, struct list_head *ready)
{
	struct ferry_queue *queue = batch->queue;

	list_del(&batch->node);
	queue->queued_ops -= batch->count;
	/* Release it first, so that whoever sees it finished can free its buffers for good. */
	ferry_batch_release(batch);
	publish_progress(queue, ready);
	if (list_empty(&queue->batches))
		ferry_object_put_atomic(&queue->object);
}

/*
 * Drop a reference to @batch, and retire it with the last. The WAITs for its position go to
 * @ready, because finishing them here would recurse along a chain of queues. The queue may be
 * gone as soon as its lock is dropped.
 */
static __always_inline void put_batch(struct ferry_batch *batch, struct list_head *ready)
{
	lockdep_assert_held(&batch->queue->watchers.lock);
	if (!--batch->refs)
		retire_batch(batch, ready);
}

void ferry_request_ranks(struct ferry_request *request, u32 *rank, u32 *peer)
{
	*rank = FERRY_NO_RANK;
	*peer = FERRY_NO_RANK;
	if (request->op.opcode == FERRY_OP_SEND) {
		*rank = to_member(request->dst)->rank;
		*peer = request->op.dst_offset;
	} else if (request->op.opcode == FERRY_OP_RECEIVE) {
		*rank = to_member(request->src)->rank;
		*peer = request->op.src_offset;
	} else if (request->op.opcode == FERRY_OP_AGREE) {
		*rank = to_member(request->dst)->rank;
	}
}

static void save_failure(struct ferry_request *request, int error,
			 const struct ferry_detail *detail)
{
	struct ferry_batch *batch = request->batch;
	struct ferry_queue *queue = batch->queue;
	struct ferry_queue_error *failure = &queue->failure;

	lockdep_assert_held(&queue->watchers.lock);
	if (!batch->error)
		batch->error = error;
	if (batch->skipping && error == -ECONNABORTED && batch->position <= queue->reported)
		return;
	if (queue->stop_on_failure)
		queue->skipped = U64_MAX;
	if (failure->out_error) {
		failure->out_others += failure->out_others < U32_MAX;
		return;
	}
	failure->out_error = -error;
	failure->out_position = batch->position;
	failure->out_index = ferry_request_index(request);
	ferry_request_ranks(request, &failure->out_rank, &failure->out_peer);
	if (detail) {
		failure->out_peer = detail->peer;
		memcpy(failure->out_detail, detail->words, sizeof(failure->out_detail));
	}
	failure->out_op = request->op;
	WRITE_ONCE(queue->status->failed, batch->position);
}

static void leave_notice(struct ferry_request *request)
{
	struct ferry_queue_status *status = ferry_request_queue(request)->status;
	u32 rank, peer;

	ferry_request_ranks(request, &rank, &peer);
	WRITE_ONCE(status->notice_cookie, request->op.cookie);
	WRITE_ONCE(status->notice_opcode, request->op.opcode);
	WRITE_ONCE(status->notice_peer, peer);
	/* Pairs with an acquire load in user space. */
	smp_store_release(&status->notices, status->notices + 1);
}

static u64 bytes_moved(struct ferry_request *request)
{
	switch (request->op.opcode) {
	case FERRY_OP_AGREE:
		return 0;
	case FERRY_OP_READ:
	case FERRY_OP_WRITE:
		return request->done;
	default:
		return request->op.length;
	}
}

static void leave_record(struct ferry_request *request, int error, ktime_t now)
{
	struct ferry_queue *queue = ferry_request_queue(request);
	u32 slot = queue->records_head + queue->records_ready;

	/* The submit reserved a slot, so the ring has room. */
	if (slot >= queue->records_size)
		slot -= queue->records_size;
	queue->records[slot] = (struct ferry_record){
		.cookie = request->op.cookie,
		.result = error ?: (s64)bytes_moved(request),
		.start_ns = request->started,
		.end_ns = now,
		.match_id = ferry_message_id(request),
	};
	WRITE_ONCE(queue->records_ready, queue->records_ready + 1);
	WRITE_ONCE(queue->status->records, queue->records_ready);
}

/* Requests that are retired together share one reading of the clock in *@now, at first zero. */
static __always_inline void retire(struct ferry_request *request, int error, ktime_t *now,
				   struct list_head *ready)
{
	struct ferry_queue *queue = ferry_request_queue(request);

	lockdep_assert_held(&queue->watchers.lock);
	if (!error && request->op.opcode != FERRY_OP_RECEIVE)
		ferry_link_count(request->op.link, bytes_moved(request));
	if (unlikely(request->notice))
		leave_notice(request);
	if (request->op.flags & FERRY_OP_RECORD) {
		*now = *now ?: ktime_get();
		leave_record(request, error, *now);
	}
	trace_ferry_complete(request, error);
	ferry_request_put_operands(request);
	queue->running--;
	WRITE_ONCE(queue->status->finished_ops, ++queue->finished_ops);
	put_batch(request->batch, ready);
}

void ferry_request_finish(struct ferry_request *request, int error,
			  const struct ferry_detail *detail)
{
	struct ferry_queue *queue = ferry_request_queue(request);
	unsigned long flags;
	LIST_HEAD(ready);
	ktime_t now = 0;

	spin_lock_irqsave(&queue->watchers.lock, flags);
	if (unlikely(error))
		save_failure(request, error, detail);
	retire(request, error, &now, &ready);
	wake_satisfied_sleepers(queue);
	ferry_queue_kick(queue);
	spin_unlock_irqrestore(&queue->watchers.lock, flags);
	if (!list_empty(&ready))
		ferry_requests_make_ready(&ready);
}

/* Move the leading requests of @list that belong to @queue to @run, in one piece. */
static __always_inline void cut_run(struct list_head *run, struct list_head *list,
				    struct ferry_queue *queue)
{
	struct ferry_request *request;

	list_for_each_entry(request, list, node)
		if (ferry_request_queue(request) != queue)
			break;
	list_cut_before(run, list, &request->node);
}

static struct ferry_queue *first_queue(struct list_head *list)
{
	return ferry_request_queue(list_first_entry(list, struct ferry_request, node));
}

void ferry_requests_retire(struct ferry_queue *queue, struct list_head *succeeded,
			   struct list_head *ready)
{
	struct ferry_request *request, *next;
	struct list_head run;
	ktime_t now = 0;

	cut_run(&run, succeeded, queue);
	list_for_each_entry_safe(request, next, &run, node)
		retire(request, 0, &now, ready);
	wake_satisfied_sleepers(queue);
}

void ferry_requests_succeed(struct list_head *succeeded, struct list_head *ready)
{
	while (!list_empty(succeeded)) {
		struct ferry_queue *queue = first_queue(succeeded);

		spin_lock_irq(&queue->watchers.lock);
		ferry_requests_retire(queue, succeeded, ready);
		ferry_queue_kick(queue);
		spin_unlock_irq(&queue->watchers.lock);
	}
}

void ferry_request_abort(struct ferry_request *request, int error)
{
	const struct ferry_op_type *type = ferry_op_types[request->op.opcode];

	if (type->abort)
		type->abort(request, error);
	else
		ferry_request_finish(request, error, NULL);
}

void ferry_requests_make_ready(struct list_head *ready)
{
	while (!list_empty(ready)) {
		struct ferry_queue *queue = first_queue(ready);
		struct list_head run;
		unsigned long flags;

		cut_run(&run, ready, queue);
		spin_lock_irqsave(&queue->watchers.lock, flags);
		ferry_queue_add_ready(queue, &run);
		ferry_queue_kick(queue);
		spin_unlock_irqrestore(&queue->watchers.lock, flags);
	}
}

bool ferry_request_unready(struct ferry_request *request)
{
	struct ferry_queue *queue = ferry_request_queue(request);
	bool ready;

	spin_lock_irq(&queue->watchers.lock);
	ready = request->ready;
	if (ready)
		list_del(&request->node);
	request->ready = false;
	spin_unlock_irq(&queue->watchers.lock);
	return ready;
}

int ferry_park_unless(struct ferry_waitlist *list, struct ferry_request *request,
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

int ferry_request_pace(struct ferry_request *request, ktime_t until, struct ferry_pass *pass)
{
	struct ferry_waitlist *paced = &ferry_request_queue(request)->paced;

	if (!request->started)
		request->started = ktime_get();
	request->resume_at = until;
	pass->sweep_at = min(pass->sweep_at, until);
	spin_lock_irq(&paced->lock);
	ferry_park(paced, request);
	spin_unlock_irq(&paced->lock);
	return FERRY_HANDED_OFF;
}

static struct ferry_batch *get_batch_after(struct ferry_queue *queue, struct list_head *node)
{
	struct ferry_batch *batch = list_entry(node->next, typeof(*batch), node);

	lockdep_assert_held(&queue->watchers.lock);
	if (node->next == &queue->batches || !batch->started)
		return NULL;
	batch->refs++;
	return batch;
}

void ferry_queue_visit(struct ferry_queue *queue,
		       bool (*visit)(struct ferry_request *request, void *data), void *data)
{
	struct ferry_batch *batch, *next;
	bool more = true;
	LIST_HEAD(ready);

	spin_lock_irq(&queue->watchers.lock);
	batch = get_batch_after(queue, &queue->batches);
	spin_unlock_irq(&queue->watchers.lock);

	for (; batch; batch = next) {
		u32 i, end;

		spin_lock_irq(&queue->watchers.lock);
		i = batch->step;
		end = batch->started;
		spin_unlock_irq(&queue->watchers.lock);

		for (; more && i < end; i++) {
			more = visit(&batch->requests[i], data);
			cond_resched();
		}

		spin_lock_irq(&queue->watchers.lock);
		next = more ? get_batch_after(queue, &batch->node) : NULL;
		put_batch(batch, &ready);
		wake_satisfied_sleepers(queue);
		spin_unlock_irq(&queue->watchers.lock);
		ferry_requests_make_ready(&ready);
	}
}
