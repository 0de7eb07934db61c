// SPDX-License-Identifier: GPL-2.0-only
/* Waiting on a queue, for a position or for records. A waiter helps, spins, and then sleeps. */

#include <linux/moduleparam.h>
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>
#include <linux/uaccess.h>

#include "engine.h"

/* A wait this soon after a submit suggests that the next submit will have one too. */
#define PROMPT_NS (200 * NSEC_PER_USEC)

static unsigned int spin_us = 250;
module_param(spin_us, uint, 0644);
MODULE_PARM_DESC(spin_us, "Microseconds that a waiter spins on an otherwise idle CPU");

bool ferry_keep_spinning(ktime_t since, ktime_t deadline)
{
	ktime_t now;

	if (!single_task_running() || need_resched() || signal_pending(current))
		return false;
	cpu_relax();
	now = ktime_get();
	return now < deadline && now - since < (s64)READ_ONCE(spin_us) * NSEC_PER_USEC;
}

/* Return true if there is a reason to look at the queue again. */
static bool spin(struct ferry_queue *queue, struct ferry_sleeper *sleeper, ktime_t since,
		 ktime_t deadline)
{
	do {
		if (READ_ONCE(queue->kicked) || ferry_sleeper_satisfied(queue, sleeper))
			return true;
	} while (ferry_keep_spinning(since, deadline));
	return false;
}

/* A disk takes longer over a large batch than a wake-up does, so spinning would waste the CPU. */
static bool awaits_disk(struct ferry_queue *queue)
{
	struct ferry_batch *oldest;

	lockdep_assert_held(&queue->watchers.lock);
	oldest = list_first_entry_or_null(&queue->batches, struct ferry_batch, node);
	return oldest && oldest->submitter.cred && oldest->bytes > FERRY_CHUNK;
}

static void doze(struct ferry_queue *queue, struct ferry_sleeper *sleeper, ktime_t deadline)
	__must_hold(&queue->watchers.lock)
{
	list_add_tail(&sleeper->node, &queue->sleepers);
	set_current_state(TASK_INTERRUPTIBLE);
	ferry_queue_leave(queue);
	spin_unlock_irq(&queue->watchers.lock);

	ferry_sleep_until(deadline);

	spin_lock_irq(&queue->watchers.lock);
	if (!list_empty(&sleeper->node)) {
		list_del_init(&sleeper->node);
		queue->attendants++;
	}
}

/* Take over the work of a process that has exited, or fetch workers that were left behind. */
static void adopt_if_deserted(struct ferry_queue *queue)
{
	struct ferry_pool *pool;
	bool deserted;

	rcu_read_lock();
	pool = rcu_dereference(queue->pool);
	deserted = pool && (ferry_pool_ended(pool) ||
			    (pool->process == task_tgid(current) && ferry_pool_left_behind(pool)));
	rcu_read_unlock();
	/* If this fails, the work still advances for as long as the caller waits. */
	if (unlikely(deserted))
		ferry_queue_adopt(queue, false);
}

static int attend_until(struct ferry_queue *queue, struct ferry_sleeper *sleeper, ktime_t deadline)
{
	ktime_t now = ktime_get();
	int ret = 0;

	adopt_if_deserted(queue);
	sleeper->task = current;
	spin_lock_irq(&queue->watchers.lock);
	queue->attendants++;
	if (queue->unwaited_since) {
		/* A caller that only polls will not stay for the work, so it does not count. */
		WRITE_ONCE(queue->prompt_waiter,
			   now - queue->unwaited_since < PROMPT_NS && deadline > now);
		WRITE_ONCE(queue->unwaited_since, 0);
	}

	while (!ferry_sleeper_satisfied(queue, sleeper)) {
		bool stirred = ferry_queue_advance(queue), spins;

		if (ferry_sleeper_satisfied(queue, sleeper))
			break;
		now = ktime_get();
		ferry_heed_task_work();
		if (now >= deadline)
			ret = -ETIME;
		else if (signal_pending(current))
			ret = -ERESTARTSYS;
		if (ret)
			break;

		spins = !stirred && !awaits_disk(queue);
		spin_unlock_irq(&queue->watchers.lock);
		cond_resched();
		if (spins)
			stirred = spin(queue, sleeper, now, deadline);
		spin_lock_irq(&queue->watchers.lock);
		if (!stirred && !queue->kicked && !ferry_sleeper_satisfied(queue, sleeper))
			doze(queue, sleeper, deadline);
	}
	ferry_queue_leave(queue);
	spin_unlock_irq(&queue->watchers.lock);
	return ret;
}

int ferry_ioctl_queue_wait(struct ferry_call *call)
{
	struct ferry_queue_wait *args = call->args;
	struct ferry_sleeper sleeper = { .position = args->position };
	struct ferry_queue *queue;
	int ret = -EINVAL;

	if (args->reserved)
		return -EINVAL;
	queue = ferry_object_lookup(call->client, args->handle, FERRY_QUEUE);
	if (!queue)
		return -ENOENT;
	if (args->position <= READ_ONCE(queue->submitted))
		ret = attend_until(queue, &sleeper, ferry_host_deadline(args->deadline_ns));
	ferry_object_put(&queue->object);
	return ret;
}

/* Ready records stay where they are until their slots are given back, so no lock is needed. */
static int copy_records(struct ferry_call *call, struct ferry_queue *queue, u32 count)
{
	struct ferry_queue_collect *args = call->args;
	struct ferry_record __user *records = u64_to_user_ptr(args->records);
	u32 head = queue->records_head;

	lockdep_assert_held(&queue->collect_lock);
	for (args->out_count = 0; args->out_count < count;) {
		u32 run = min3(count - args->out_count, queue->records_size - head, (u32)SZ_4K);

		if (copy_to_user(records + args->out_count, queue->records + head,
				 run * sizeof(*records)))
			return -EFAULT;
		args->out_count += run;
		head = (head + run) % queue->records_size;
		cond_resched();
	}
	if (ferry_call_reply(call))
		return -EFAULT;

	spin_lock_irq(&queue->watchers.lock);
	queue->records_head = head;
	WRITE_ONCE(queue->records_ready, queue->records_ready - count);
	WRITE_ONCE(queue->records_reserved, queue->records_reserved - count);
	WRITE_ONCE(queue->status->records, queue->records_ready);
	spin_unlock_irq(&queue->watchers.lock);
	return 0;
}

/* Return -EAGAIN if too few are ready, as when another collector was quicker. */
static int take_records(struct ferry_call *call, struct ferry_queue *queue, bool whatever_is_ready)
{
	struct ferry_queue_collect *args = call->args;
	bool enough;
	u32 ready;
	int ret;

	if (mutex_lock_interruptible(&queue->collect_lock))
		return -ERESTARTSYS;
	spin_lock_irq(&queue->watchers.lock);
	ready = queue->records_ready;
	enough = whatever_is_ready || ready >= args->minimum || ready == queue->records_reserved;
	spin_unlock_irq(&queue->watchers.lock);

	ret = enough ? copy_records(call, queue, min(ready, args->capacity)) : -EAGAIN;
	mutex_unlock(&queue->collect_lock);
	return ret;
}

int ferry_ioctl_queue_collect(struct ferry_call *call)
{
	struct ferry_queue_collect *args = call->args;
	struct ferry_sleeper sleeper = { .records = args->minimum };
	struct ferry_queue *queue;
	int ret;

	if (!args->capacity || args->minimum > args->capacity)
		return -EINVAL;
	queue = ferry_object_lookup(call->client, args->handle, FERRY_QUEUE);
	if (!queue)
		return -ENOENT;

	ret = take_records(call, queue, false);
	while (ret == -EAGAIN) {
		ret = attend_until(queue, &sleeper, ferry_host_deadline(args->deadline_ns));
		if (ret != -ERESTARTSYS)
			ret = take_records(call, queue, ret == -ETIME);
	}
	if (ret)
		args->out_count = 0;
	ferry_object_put(&queue->object);
	return ret;
}
