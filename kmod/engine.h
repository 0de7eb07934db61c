/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Working on a queue.
 *
 * A queue has no thread. A task that works on it, or will look for work before it sleeps or
 * leaves, is an attendant. One bounded round of that work is a pass. A sweep is the part of a pass
 * that looks for parked requests that must end, or are due to resume.
 *
 * Waitlists' locks never nest, so hold none of them when calling these functions, unless the
 * function's comment asks for it.
 */
#ifndef FERRY_ENGINE_H
#define FERRY_ENGINE_H

#include "queue.h"

/* After this many bytes a pass takes on no more work, except to start the rest of a step. */
#define FERRY_PASS_BUDGET	(2 * FERRY_CHUNK)
/* A pass may spend this much in order to start the rest of a step. */
#define FERRY_STEP_BUDGET	(32 * FERRY_PASS_BUDGET)

/* One bounded round of work on a queue. Only the attendant that runs it touches it. */
struct ferry_pass {
	/* The time when the pass last began a sweep or started requests of a timed batch. */
	ktime_t now;
	/* The earliest time at which a request that it parked needs attention. */
	ktime_t sweep_at;
	/* The budget that it has used: the bytes moved, plus a fixed cost for each request. */
	u64 spent;
	/* How many bytes of messages it chose to copy itself, to avoid waking their receivers. */
	u64 adopted;
	/* The queues that it goes on to attend after its own, and how many more it would take. */
	struct list_head helped;
	unsigned int offers;
	/*
	 * Leave file I/O to a worker: other ranks wait for this pass, or it runs another
	 * process's queue.
	 */
	bool no_inline_io;

	/*
	 * The pass gathers requests here, so that it locks each queue once for many. @succeeded
	 * are its own queue's and need finishing. The other two lists may have any queue's:
	 * those that need finishing, and those that belong on a ready list.
	 */
	struct list_head succeeded;
	struct list_head succeeded_elsewhere;
	struct list_head ready_elsewhere;
};

/* The caller of these inline functions holds the queue's lock. */

/* Return the first request that has not started. There must be one. */
static inline struct ferry_request *ferry_next_request(struct ferry_queue *queue)
{
	return &queue->next->requests[queue->next->started];
}

static inline bool ferry_at_step_boundary(struct ferry_queue *queue)
{
	return ferry_next_request(queue)->op.flags & FERRY_OP_STEP;
}

/*
 * A closed file's objects are closed one by one, which can unblock a queue that is not cancelled
 * yet. That queue must start nothing, or it would pass on data that never came.
 */
static inline bool ferry_about_to_be_cancelled(struct ferry_queue *queue)
{
	return unlikely(READ_ONCE(queue->client->released)) && !ferry_batch_cancelled(queue->next);
}

static __always_inline bool ferry_can_start(struct ferry_queue *queue)
{
	return !queue->starting && queue->next &&
	       !(queue->running && ferry_at_step_boundary(queue)) &&
	       !ferry_about_to_be_cancelled(queue);
}

static inline bool ferry_queue_has_work(struct ferry_queue *queue)
{
	return !list_empty(&queue->ready) || ferry_can_start(queue) ||
	       (queue->sweep_due && !queue->starting);
}

/* Guess whether a waiter would get work soon. It would, unless only one small step is left. */
static inline bool ferry_work_to_come(struct ferry_queue *queue)
{
	return queue->next ||
	       (!list_empty(&queue->batches) &&
		list_last_entry(&queue->batches, struct ferry_batch, node)->bytes > SZ_2K);
}

/* Tell those who spin, in the driver or on the status page, whether the queue has work. */
static inline void ferry_queue_set_kicked(struct ferry_queue *queue, bool kicked)
{
	WRITE_ONCE(queue->kicked, kicked);
	WRITE_ONCE(queue->status->has_work, kicked || ferry_work_to_come(queue));
}

/* engine.c */

/*
 * Do a bounded amount of the queue's work, and return true if there was any. The caller attends
 * the queue and holds its lock. This drops the lock meanwhile, and may sleep.
 */
bool ferry_queue_advance(struct ferry_queue *queue);

/*
 * Say that @pass is about to finish a request of @batch, which the caller owns. If the batch is
 * small, and its queue is unattended and under the caller's limits, the pass goes on to run that
 * queue. That is cheaper than waking a task: an all-reduce of 64 KiB by four ranks on two CPUs
 * gains 13%. In any case the pass issues no more file I/O itself.
 */
void ferry_pass_offer_help(struct ferry_pass *pass, struct ferry_batch *batch);

/* attend.c */

/* Set up the lists, the job and the timer of a new, zeroed queue. */
void ferry_engine_init(struct ferry_queue *queue);

/* Stop the timer and leave the pool. The queue has no references left. May sleep. */
void ferry_engine_stop(struct ferry_queue *queue);

/*
 * Have the caller's process pay for the queue's unattended work. It gets a worker if @needs_worker
 * is set, or if it takes the queue over from another. Return zero or a negative errno.
 */
int ferry_queue_adopt(struct ferry_queue *queue, bool needs_worker);

/*
 * If the queue has work, make sure that somebody will come to do it. The caller holds the
 * queue's lock, in any context.
 */
void ferry_queue_kick(struct ferry_queue *queue);

/* Stop attending the queue, and kick it in case work is left. The caller holds its lock. */
void ferry_queue_leave(struct ferry_queue *queue);

/*
 * Wake @sleeper, which counts as an attendant from this moment. The caller holds the queue's
 * lock, in any context.
 */
void ferry_queue_wake(struct ferry_queue *queue, struct ferry_sleeper *sleeper);

/* Guess, without the lock, whether new work would be picked up without waking anybody. */
bool ferry_queue_attended(struct ferry_queue *queue);

/* Have the queue's timer fire no later than @when. The caller holds its lock, in any context. */
void ferry_queue_arm_timer(struct ferry_queue *queue, ktime_t when);

/* Have the queue swept soon, in any context. The caller keeps it alive. */
void ferry_queue_sweep_soon(struct ferry_queue *queue);

/* This is a client's revocation_work. It has all its queues swept, and drops one reference. */
void ferry_sweep_client(struct work_struct *work);

/*
 * Cancel every batch that has been submitted, and do a bounded amount of the work that follows.
 * This may sleep, but does not wait for the batches to finish.
 */
void ferry_queue_cancel(struct ferry_queue *queue);

#endif /* FERRY_ENGINE_H */
