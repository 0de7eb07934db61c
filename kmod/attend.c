// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finding somebody to work on a queue.
 *
 * ferry_queue_advance() has three callers: the submitter, a waiter, and a worker of the submitter's
 * pool for when there is neither. Each counts as an attendant meanwhile. Whoever gives a queue work
 * kicks it, and an attendant that leaves kicks it too, so work is never left without somebody on
 * the way.
 *
 * Waking a task costs as much as a hundred small operations, and with a rank on every CPU the
 * worker has nowhere to run. So a kick prefers an attendant, then a sleeping waiter, then a waiter
 * that is expected to come, and only then calls the worker.
 */

#include <linux/sched/signal.h>

#include "engine.h"

/* After this many passes a worker turns to the pool's other jobs. */
#define WORKER_PASSES	16
/* How long work is left for an expected waiter that does not come. */
#define BACKSTOP_NS	NSEC_PER_MSEC

/* The timer is never moved later or stopped: letting it fire in vain is cheaper. */
void ferry_queue_arm_timer(struct ferry_queue *queue, ktime_t when)
{
	lockdep_assert_held(&queue->watchers.lock);
	if (when >= queue->timer_at)
		return;
	queue->timer_at = when;
	hrtimer_start(&queue->timer, when, HRTIMER_MODE_ABS);
}

static bool waiter_expected(struct ferry_queue *queue)
{
	return READ_ONCE(queue->prompt_waiter) && READ_ONCE(queue->unwaited_since);
}

bool ferry_queue_attended(struct ferry_queue *queue)
{
	return READ_ONCE(queue->attendants) || waiter_expected(queue);
}

void ferry_queue_wake(struct ferry_queue *queue, struct ferry_sleeper *sleeper)
{
	lockdep_assert_held(&queue->watchers.lock);
	list_del_init(&sleeper->node);
	queue->attendants++;
	wake_up_process(sleeper->task);
}

/* Nobody would pay for the work of a process that has exited, so that is only wound up. */
static bool worker_may_run(struct ferry_queue *queue)
{
	return !ferry_pool_ended(ferry_queue_pool(queue)) || queue->cancelled == queue->submitted;
}

static void call_worker(struct ferry_queue *queue)
{
	/* A sweep may still be due when the last batch, and the last reference, has gone. */
	if (!worker_may_run(queue) || !refcount_inc_not_zero(&queue->object.refs))
		return;
	queue->worker_called = true;
	ferry_pool_post(ferry_queue_pool(queue), &queue->job);
}

void ferry_queue_kick(struct ferry_queue *queue)
{
	lockdep_assert_held(&queue->watchers.lock);
	if (!ferry_queue_has_work(queue))
		return;
	ferry_queue_set_kicked(queue, true);
	if (queue->attendants)
		return;

	if (!list_empty(&queue->sleepers)) {
		ferry_queue_wake(queue,
				 list_first_entry(&queue->sleepers, struct ferry_sleeper, node));
	} else if (queue->worker_called) {
		return;
	} else if (!waiter_expected(queue)) {
		call_worker(queue);
	} else if (!queue->backstop_armed) {
		queue->backstop_armed = true;
		ferry_queue_arm_timer(queue, ktime_get() + BACKSTOP_NS);
	}
}

void ferry_queue_leave(struct ferry_queue *queue)
{
	lockdep_assert_held(&queue->watchers.lock);
	queue->attendants--;
	ferry_queue_kick(queue);
}

/* A worker gives the CPU back as soon as somebody else does the work. */
static bool worker_needed(struct ferry_queue *queue, struct ferry_pool *pool)
{
	return queue->attendants == 1 && list_empty(&queue->sleepers) &&
	       pool == ferry_queue_pool(queue) && worker_may_run(queue) && !signal_pending(current);
}

static void run_unattended(struct ferry_job *job, struct ferry_pool *pool)
{
	struct ferry_queue *queue = container_of(job, struct ferry_queue, job);
	unsigned int passes = WORKER_PASSES;

	spin_lock_irq(&queue->watchers.lock);
	queue->worker_called = false;
	queue->attendants++;
	while (passes-- && worker_needed(queue, pool) && ferry_queue_advance(queue)) {
		spin_unlock_irq(&queue->watchers.lock);
		cond_resched();
		spin_lock_irq(&queue->watchers.lock);
	}
	ferry_queue_leave(queue);
	spin_unlock_irq(&queue->watchers.lock);
	ferry_object_put_atomic(&queue->object);
}

int ferry_queue_adopt(struct ferry_queue *queue, bool needs_worker)
{
	struct ferry_pool *pool = ferry_pool_get(queue->client), *former;
	int ret = 0;

	if (IS_ERR(pool))
		return PTR_ERR(pool);
	spin_lock_irq(&queue->watchers.lock);
	former = ferry_queue_pool(queue);
	if (needs_worker || (former && former != pool)) {
		spin_unlock_irq(&queue->watchers.lock);
		ret = ferry_pool_staff(pool);
		spin_lock_irq(&queue->watchers.lock);
	}
	if (!ret)
		pool = rcu_replace_pointer(queue->pool, pool,
					   lockdep_is_held(&queue->watchers.lock));
	ferry_queue_kick(queue);
	spin_unlock_irq(&queue->watchers.lock);
	ferry_pool_put(pool);
	return ret;
}

static enum hrtimer_restart timer_fired(struct hrtimer *timer)
{
	struct ferry_queue *queue = container_of(timer, struct ferry_queue, timer);
	unsigned long flags;

	spin_lock_irqsave(&queue->watchers.lock, flags);
	queue->timer_at = KTIME_MAX;
	queue->backstop_armed = false;
	if (queue->sweep_at <= ktime_get()) {
		queue->sweep_at = KTIME_MAX;
		queue->sweep_due = !list_empty(&queue->batches);
	}
	ferry_queue_arm_timer(queue, queue->sweep_at);
	if (ferry_queue_has_work(queue) && !queue->attendants)
		WRITE_ONCE(queue->prompt_waiter, false);
	ferry_queue_kick(queue);
	spin_unlock_irqrestore(&queue->watchers.lock, flags);
	return HRTIMER_NORESTART;
}

void ferry_queue_sweep_soon(struct ferry_queue *queue)
{
	unsigned long flags;

	spin_lock_irqsave(&queue->watchers.lock, flags);
	queue->sweep_due = !list_empty(&queue->batches);
	ferry_queue_kick(queue);
	spin_unlock_irqrestore(&queue->watchers.lock, flags);
}

static void sweep_object(struct ferry_object *object, void *data)
{
	ferry_queue_sweep_soon(to_queue(object));
}

void ferry_sweep_client(struct work_struct *work)
{
	struct ferry_client *client = container_of(work, struct ferry_client, revocation_work);

	ferry_visit_objects(client, FERRY_QUEUE, sweep_object, NULL);
	ferry_client_put(client);
}

void ferry_queue_cancel(struct ferry_queue *queue)
{
	spin_lock_irq(&queue->watchers.lock);
	WRITE_ONCE(queue->cancelled, queue->submitted);
	WRITE_ONCE(queue->unwaited_since, 0);
	if (!list_empty(&queue->batches)) {
		queue->sweep_due = true;
		queue->attendants++;
		ferry_queue_advance(queue);
		ferry_queue_leave(queue);
	}
	spin_unlock_irq(&queue->watchers.lock);
}

void ferry_engine_init(struct ferry_queue *queue)
{
	INIT_LIST_HEAD(&queue->batches);
	INIT_LIST_HEAD(&queue->ready);
	INIT_LIST_HEAD(&queue->sleepers);
	ferry_waitlist_init(&queue->watchers);
	ferry_waitlist_init(&queue->paced);
	queue->job.kind = FERRY_JOB_COMPUTES;
	queue->job.run = run_unattended;
	hrtimer_setup(&queue->timer, timer_fired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	queue->sweep_at = KTIME_MAX;
	queue->timer_at = KTIME_MAX;
}

void ferry_engine_stop(struct ferry_queue *queue)
{
	/* Attend for good, or the timer could arm itself again as it is cancelled. */
	spin_lock_irq(&queue->watchers.lock);
	queue->attendants++;
	spin_unlock_irq(&queue->watchers.lock);
	hrtimer_cancel(&queue->timer);
	ferry_pool_put(rcu_dereference_protected(queue->pool, true));
}
