// SPDX-License-Identifier: GPL-2.0-only
/* Submitting a batch: it is copied in, checked whole, and queued entirely or not at all. */

#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "ops.h"
#include "trace.h"

/* How many operations are fetched from user memory at a time. */
#define FETCH_OPS	8U
/* The largest batch whose memory a queue keeps for the next one. */
#define SPARE_OPS	256
/* A queue needs no worker for this many operations, if they move no bytes and poll no word. */
#define UNSTAFFED_OPS	16

static struct ferry_batch *alloc_batch(struct ferry_queue *queue, u32 count)
{
	struct ferry_batch *batch = count <= SPARE_OPS ? xchg(&queue->spare, NULL) : NULL;
	u32 capacity = count <= SPARE_OPS ? roundup_pow_of_two(count) : count;

	if (batch && batch->capacity >= count) {
		capacity = batch->capacity;
	} else {
		size_t size = struct_size(batch, requests, capacity);

		kvfree(batch);
		if (ferry_make_room(PFN_UP(size), FERRY_FOR_BOOKKEEPING))
			return NULL;
		batch = kvmalloc(size, FERRY_GFP);
		if (!batch)
			return NULL;
	}
	memset(batch, 0, offsetof(struct ferry_batch, handles));
	batch->queue = queue;
	batch->capacity = capacity;
	return batch;
}

static void free_batch(struct work_struct *work)
{
	kvfree(container_of(work, struct ferry_batch, free_work));
}

static __always_inline void put_references(struct ferry_batch *batch)
{
	u32 i;

	for (i = 0; i < batch->nr_operands; i++)
		ferry_object_put_atomic(batch->operands[i]);
	if (batch->submitter.cred)
		ferry_submitter_put(&batch->submitter);
}

void ferry_batch_release(struct ferry_batch *batch)
{
	put_references(batch);
	if (batch->capacity <= SPARE_OPS)
		batch = xchg(&batch->queue->spare, batch);
	if (!batch)
		return;
	if (is_vmalloc_addr(batch)) {
		INIT_WORK(&batch->free_work, free_batch);
		queue_work(ferry_workqueue, &batch->free_work);
	} else {
		kfree(batch);
	}
}

static void discard_batch(struct ferry_batch *batch)
{
	u32 i;

	for (i = 0; i < batch->count; i++) {
		struct ferry_request *request = &batch->requests[i];

		if (ferry_op_types[request->op.opcode]->discard)
			ferry_op_types[request->op.opcode]->discard(request);
		ferry_request_put_operands(request);
		if (!(i % SZ_1K))
			cond_resched();
	}
	put_references(batch);
	kvfree(batch);
}

static int add_request(struct ferry_batch *batch, const struct ferry_op *op)
{
	struct ferry_request *request = &batch->requests[batch->count];
	int ret;

	request->op = *op;
	request->batch = batch;
	ret = ferry_request_prepare(request);
	if (ret)
		return ret;
	batch->count++;
	if (ferry_op_types[op->opcode]->fields & FERRY_USES_LINK)
		batch->bytes += op->length;
	batch->records += !!(op->flags & FERRY_OP_RECORD);
	batch->timed |= (op->flags & FERRY_OP_RECORD) || ferry_op_types[op->opcode]->waits;
	return 0;
}

static int fill_batch(struct ferry_batch *batch, struct ferry_queue_submit *args)
{
	const struct ferry_op __user *user_ops = u64_to_user_ptr(args->ops);
	struct ferry_op ops[FETCH_OPS];
	int ret;

	while (batch->count < args->count) {
		u32 i, count = min(args->count - batch->count, FETCH_OPS);

		if (copy_from_user(ops, user_ops + batch->count, count * sizeof(*ops)))
			return -EFAULT;
		for (i = 0; i < count; i++) {
			ret = add_request(batch, &ops[i]);
			if (ret) {
				args->out_index = batch->count;
				return ret;
			}
		}
		if (!(batch->count % SZ_1K)) {
			if (fatal_signal_pending(current))
				return -EINTR;
			cond_resched();
		}
	}
	return 0;
}

static int enqueue(struct ferry_queue *queue, struct ferry_batch *batch)
{
	lockdep_assert_held(&queue->watchers.lock);
	if (batch->position != queue->submitted + 1)
		return -EAGAIN;
	if (queue->closed)
		return -ENOENT;
	if (batch->count > FERRY_MAX_QUEUED_OPS - queue->queued_ops)
		return -ENOSPC;
	if (batch->records > queue->records_size - queue->records_reserved)
		return batch->records > queue->records_limit - queue->records_reserved ? -EBUSY :
											 -ENOBUFS;

	queue->queued_ops += batch->count;
	WRITE_ONCE(queue->records_reserved, queue->records_reserved + batch->records);
	WRITE_ONCE(queue->submitted, batch->position);
	WRITE_ONCE(queue->status->submitted, batch->position);
	batch->refs = batch->count;
	if (list_empty(&queue->batches))
		ferry_object_get(&queue->object);
	list_add_tail(&batch->node, &queue->batches);
	if (!queue->next)
		queue->next = batch;
	trace_ferry_submit(batch);
	return 0;
}

/*
 * A queued batch cannot be taken back, so its position is sent to user space first. Return
 * -EAGAIN if another submit took that position meanwhile, or if the ring of records had to grow.
 */
static int commit_batch(struct ferry_call *call, struct ferry_batch *batch)
{
	struct ferry_queue_submit *args = call->args;
	struct ferry_queue *queue = batch->queue;
	int ret;

	batch->position = READ_ONCE(queue->submitted) + 1;
	args->out_position = batch->position;
	ret = ferry_call_reply(call);
	if (ret)
		return ret;

	spin_lock_irq(&queue->watchers.lock);
	ret = enqueue(queue, batch);
	if (!ret) {
		queue->attendants++;
		ferry_queue_advance(queue);
		if (queue->completed != queue->submitted)
			WRITE_ONCE(queue->unwaited_since, ktime_get());
		ferry_queue_leave(queue);
	}
	spin_unlock_irq(&queue->watchers.lock);
	if (unlikely(ret == -ENOBUFS))
		return ferry_queue_grow_records(queue, batch->records) ?: -EAGAIN;
	return ret;
}

static int adopt_queue(struct ferry_queue *queue, struct ferry_batch *batch)
{
	bool needs_worker = batch->bytes || batch->polls ||
			    READ_ONCE(queue->queued_ops) + batch->count > UNSTAFFED_OPS;
	struct ferry_pool *pool;
	bool adopted;

	rcu_read_lock();
	pool = rcu_dereference(queue->pool);
	adopted = ferry_pool_serves_caller(pool) && (READ_ONCE(pool->staffed) || !needs_worker);
	rcu_read_unlock();
	return likely(adopted) ? 0 : ferry_queue_adopt(queue, needs_worker);
}

static int submit(struct ferry_call *call, struct ferry_queue *queue)
{
	struct ferry_queue_submit *args = call->args;
	struct ferry_batch *batch = alloc_batch(queue, args->count);
	int ret;

	if (!batch)
		return -ENOMEM;
	ret = fill_batch(batch, args) ?: adopt_queue(queue, batch);
	if (!ret) {
		do {
			ret = commit_batch(call, batch);
		} while (ret == -EAGAIN);
	}
	if (ret) {
		args->out_position = 0;
		discard_batch(batch);
	}
	return ret;
}

int ferry_ioctl_queue_submit(struct ferry_call *call)
{
	struct ferry_queue_submit *args = call->args;
	struct ferry_queue *queue;
	int ret;

	args->out_index = args->count;
	if (args->reserved || !args->count)
		return -EINVAL;
	if (args->count > FERRY_MAX_QUEUED_OPS)
		return -ENOSPC;
	queue = ferry_object_lookup(call->client, args->handle, FERRY_QUEUE);
	if (!queue)
		return -ENOENT;
	ret = submit(call, queue);
	ferry_object_put(&queue->object);
	return ret;
}
