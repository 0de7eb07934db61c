/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Queues.
 *
 * A queue is a list of batches; see request.h. A batch's position is its number on its queue,
 * counted from 1. engine.h says who works on a queue, and what attendants, passes and sweeps are.
 *
 * "The queue's lock" is watchers.lock, which is taken with interrupts off and nests inside
 * collect_lock.
 */
#ifndef FERRY_QUEUE_H
#define FERRY_QUEUE_H

#include <linux/hrtimer.h>
#include <linux/mutex.h>

#include "request.h"

/* The most workers that issue one queue's file I/O at a time. */
#define FERRY_IO_JOBS		8
/* File I/O completes in a task, a softirq or a hardirq; see interrupt_context_level(). */
#define FERRY_IO_CONTEXTS	3

/* A task that waits until @records records are ready or, if that is zero, for @position. */
struct ferry_sleeper {
	struct list_head node;
	struct task_struct *task;
	u64 position;
	u32 records;
};

/* One of the jobs that serve a queue's io_backlog. While busy, it has a reference to the queue. */
struct ferry_io_job {
	struct ferry_job job;
	struct ferry_queue *queue;
};

struct ferry_queue {
	struct ferry_object object;
	/* The queue has a reference to it. */
	struct ferry_client *client;
	/* User space chose this, to name the queue in lists and traces. */
	u64 label;
	/* The page that user space maps read-only. Only the driver writes it. */
	struct ferry_queue_status *status;
	/*
	 * A finished batch's memory, kept for the next submit. It changes hands by xchg(). An
	 * exchange of 32 KiB gains 15% from this.
	 */
	struct ferry_batch *spare;
	/* Attends the queue when no task does. While posted, it has a reference to the queue. */
	struct ferry_job job;
	/* Fires when a sweep is due, or when an expected waiter has had its time to come. */
	struct hrtimer timer;
	/* Links the queue into the @helped list of another queue's pass. */
	struct list_head help_node;

	/* Admits one collector at a time, so that records can be copied out and then removed. */
	struct mutex collect_lock;

	/*
	 * The WAITs for a position of this queue. Its lock is the queue's lock, which guards the
	 * fields from here to @failure.
	 */
	struct ferry_waitlist watchers;
	/* The pool of the process that submitted last, or NULL before the first submit. */
	struct ferry_pool __rcu *pool;
	/* The unfinished batches, oldest first. */
	struct list_head batches;
	/* The first batch with a request that has not started, or NULL. */
	struct ferry_batch *next;
	/* The live requests that only need an attendant to call their run(). */
	struct list_head ready;
	/* The struct ferry_sleeper of each task that is asleep on the queue. */
	struct list_head sleepers;
	/* The position of the last batch, and the one up to which every batch has finished. */
	u64 submitted;
	u64 completed;
	/* The batches up to this position are cancelled. */
	u64 cancelled;
	/* The batches up to this position are skipped. It is U64_MAX while the queue is stopped. */
	u64 skipped;
	/* User space has taken the failure that explains the skipping up to this position. */
	u64 reported;
	u64 finished_ops;
	/* How many requests the unfinished batches have in all. */
	u32 queued_ops;
	/* How many requests are live. The next step starts only when this is zero. */
	u32 running;
	/* How many attendants the queue has. While it has any, a kick wakes nobody. */
	u32 attendants;
	/* An attendant is starting requests or sweeping, which only one may do at a time. */
	bool starting;
	/* The next pass must sweep, because @sweep_at has come or somebody has asked. */
	bool sweep_due;
	/* The queue has work. Spinning waiters read this without the lock. */
	bool kicked;
	/* @job is posted and has not begun to attend. */
	bool worker_called;
	/* Work was left for an expected waiter, and @timer is set in case none comes. */
	bool backstop_armed;
	/* The last wait came right after a submit, so the next one probably will. */
	bool prompt_waiter;
	bool stop_on_failure;
	/* The handle is gone, so submits are refused. */
	bool closed;
	/* When a submit last left work unfinished, or zero if a wait or a cancel has followed. */
	ktime_t unwaited_since;
	/* When the next sweep is due, and when @timer fires. KTIME_MAX means never. */
	ktime_t sweep_at;
	ktime_t timer_at;

	/*
	 * A ring of @records_size slots, with @records_ready records from @records_head on. It
	 * grows up to @records_limit. Moving it, or its head, takes @collect_lock too.
	 */
	struct ferry_record *records;
	u32 records_size;
	u32 records_limit;
	u32 records_head;
	u32 records_ready;
	/* Counts the ready records, and those that submitted requests have yet to leave. */
	u32 records_reserved;
	/* The first failure that user space has not taken; out_error is zero if there is none. */
	struct ferry_queue_error failure;

	/* The requests that wait for a slowed link. */
	struct ferry_waitlist paced;

	/*
	 * The task that is starting the file I/O of @io_batch, or NULL. What of that batch succeeds
	 * meanwhile in that task, or in an interrupt of it, is gathered in @io_succeeded and
	 * finished together. Each context has its own list, so none needs a lock. Reads of 4 KiB
	 * from null_blk gain 9% from this.
	 */
	struct task_struct *io_issuer;
	struct ferry_batch *io_batch;
	struct list_head io_succeeded[FERRY_IO_CONTEXTS];
	/* The READs and WRITEs that wait for a worker. */
	struct ferry_waitlist io_backlog;
	/* Has a bit for each job that is posted or running. io_backlog.lock guards it. */
	unsigned long io_jobs_busy;
	struct ferry_io_job io_jobs[FERRY_IO_JOBS];
};

static inline struct ferry_queue *to_queue(struct ferry_object *object)
{
	return container_of(object, struct ferry_queue, object);
}

/* Return the pool of a queue that has had a submit. The caller holds the queue's lock. */
static inline struct ferry_pool *ferry_queue_pool(struct ferry_queue *queue)
{
	return rcu_dereference_protected(queue->pool, lockdep_is_held(&queue->watchers.lock));
}

/* Return true if a cancel has reached this batch. It needs no lock. */
static inline bool ferry_batch_cancelled(const struct ferry_batch *batch)
{
	return batch->position <= READ_ONCE(batch->queue->cancelled);
}

/* Call ferry_link_reserve() for @request's bytes, on its link as its own client has set that. */
static inline ktime_t ferry_request_reserve_link(const struct ferry_request *request)
{
	struct ferry_client *client = ferry_request_queue(request)->client;

	if (likely(!READ_ONCE(client->links[request->op.link].bytes_per_second)))
		return 0;
	return ferry_link_reserve(client, request->op.link, request->op.length);
}

/*
 * Give @requests to the ready list. The caller holds the queue's lock, and attends or kicks the
 * queue. The head @requests must be initialised again before it is reused.
 */
static inline void ferry_queue_add_ready(struct ferry_queue *queue, struct list_head *requests)
{
	struct ferry_request *request;

	lockdep_assert_held(&queue->watchers.lock);
	list_for_each_entry(request, requests, node)
		request->ready = true;
	list_splice_tail(requests, &queue->ready);
}

/*
 * Return true if @sleeper's wait is over. A wait for records also ends when no more are to come.
 * This needs no lock.
 */
static inline bool ferry_sleeper_satisfied(struct ferry_queue *queue,
					   const struct ferry_sleeper *sleeper)
{
	u32 ready = READ_ONCE(queue->records_ready);

	if (!sleeper->records)
		return READ_ONCE(queue->completed) >= sleeper->position;
	return ready >= sleeper->records || ready == READ_ONCE(queue->records_reserved);
}

/* queue.c */

/*
 * Serve mmap() of the status page. Return -EPERM if @vma is writable, or -ERANGE if it is not
 * one page long. The mapping keeps the page alive, but not the queue.
 */
int ferry_queue_mmap(struct ferry_queue *queue, struct vm_area_struct *vma);

/* Make the ring of records large enough for @more. Return zero or a negative errno. May sleep. */
int ferry_queue_grow_records(struct ferry_queue *queue, u32 more);

int ferry_ioctl_queue_create(struct ferry_call *call);
int ferry_ioctl_queue_error(struct ferry_call *call);
int ferry_ioctl_queue_control(struct ferry_call *call);

/* queue_wait.c */

/*
 * Pause for one turn of a busy wait that began at @since. Return false if the caller should stop
 * spinning: another task wants this CPU, a signal is pending, or @deadline or the module
 * parameter spin_us has run out.
 */
bool ferry_keep_spinning(ktime_t since, ktime_t deadline);

int ferry_ioctl_queue_wait(struct ferry_call *call);
int ferry_ioctl_queue_collect(struct ferry_call *call);

#endif /* FERRY_QUEUE_H */
