/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Queues, and the work on them.
 *
 * A queue is a list of batches, and a batch is an array of requests. A request is an operation
 * that has been checked and whose operands are referenced. Requests start in order, one step at
 * a time, and may finish in any order. A batch's position is its number on its queue, counted
 * from 1.
 *
 * A queue has no thread. A task that works on it, or will look for work before it sleeps or
 * leaves, is an attendant. One bounded round of that work is a pass; see engine.c. A sweep is the
 * part of a pass that looks for parked requests that must end, or are due to resume.
 *
 * A request that has started and not finished is live. It always has one owner, which alone may
 * finish it: the code that is working on it, the waitlist that it is parked on, its queue's
 * ready list, its partner in a message, or the block layer. After giving a request to another
 * owner, do not touch it.
 *
 * "The queue's lock" is watchers.lock, which is taken with interrupts off and nests inside
 * collect_lock. Waitlists' locks never nest, so hold none of them when calling into request.c or
 * engine.c, unless the function's comment asks for it or allows it.
 */
#ifndef FERRY_QUEUE_H
#define FERRY_QUEUE_H

#include <linux/bvec.h>
#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mutex.h>

#include "buffer.h"
#include "submitter.h"

/* The most workers that issue one queue's file I/O at a time. */
#define FERRY_IO_JOBS		8
/* File I/O completes in a task, a softirq or a hardirq; see interrupt_context_level(). */
#define FERRY_IO_CONTEXTS	3
/* The most objects that a batch references on behalf of its requests. */
#define FERRY_BATCH_OPERANDS	8
/* After this many bytes a pass takes on no more work, except to start the rest of a step. */
#define FERRY_PASS_BUDGET	(2 * FERRY_CHUNK)
/* A pass may spend this much in order to start the rest of a step. */
#define FERRY_STEP_BUDGET	(32 * FERRY_PASS_BUDGET)

/* The part of a READ or WRITE that is in flight; see io.h. */
struct ferry_piece {
	struct kiocb iocb;
	/* Adjacent frames need only @vec. For others @vecs is allocated, and @scattered is set. */
	union {
		struct bio_vec vec;
		struct bio_vec *vecs;
	};
	u32 length;
	/* The bytes moved, or a negative errno. */
	int result;
	/* The completion may come before the issuing call returns, so each has a reference. */
	atomic_t refs;
	bool scattered;
	bool direct;
	/* An error says only that the piece must be issued again. */
	bool refused;
	/* It has ended, and the file's watchers have yet to hear of that. */
	bool unannounced;
};

/* One operation of a batch, with its operands and its progress. */
struct ferry_request {
	struct ferry_op op;
	struct ferry_batch *batch;
	/* The objects that op.dst and op.src name, or NULL where there is none. */
	struct ferry_object *dst;
	struct ferry_object *src;

	/* Links it into its owner's list. This field and all later ones start as zero. */
	struct list_head node;
	/* The waitlist that it is parked on, or NULL. That list's lock guards changes. */
	struct ferry_waitlist *parked_on;
	/* When it started. This is meaningful only if its batch is timed or it was paced. */
	ktime_t started;
	/* When a sweep should resume it if it is still parked, or zero for never. */
	ktime_t resume_at;
	/* It is on the queue's ready list. The queue's lock guards this. */
	bool ready;
	/* It leaves a notice on the status page when it finishes. */
	bool notice;
	/* The batch's operands[] was full, so the request has its own reference to the operand. */
	bool owns_dst_ref;
	bool owns_src_ref;
	/* It keeps the pages of its revocable operands in place. Only a live one does. */
	bool holds_pages;

	union {
		struct {
			/* How many bytes a memory or file operation has moved. */
			u64 done;
			struct ferry_piece piece;
		};
		struct {
			/* The pool whose poller lists this WAIT on a word, or NULL. */
			struct ferry_pool *pool;
			struct list_head node;
		} word;
		struct ferry_ticket *ticket;
		/* The result of a WAIT on a counter, kept until the counter is unlocked. */
		struct {
			int error;
			u32 status;
		} wait;
		struct {
			/* It has taken its rank's place in @round. */
			bool posted;
			u64 round;
		} agree;
		struct {
			struct ferry_fifo *fifo;
			/* The other end, or NULL until the two are matched. */
			struct ferry_request *partner;
			/* Its place in @fifo, which it has taken once @posted is set. */
			u64 number;
			/* When the slowed links of both ends will have carried the message. */
			ktime_t paced_until;
			bool posted;
			/* The message is so long that both ends copy chunks of it. */
			bool both_copy;
			/* Why this end failed after the match, or zero. */
			s16 error;
			/*
			 * Only the receive's are used: how many ends still copy if both do, and
			 * the offset of the first chunk that neither has claimed.
			 */
			atomic_t copiers;
			atomic64_t claimed;
		} message;
	};
};

/* The requests of one submit. */
struct ferry_batch {
	struct ferry_queue *queue;
	u64 position;
	/* The total length of its transfers, as a measure of the work in it. */
	u64 bytes;
	/* requests[] has @count entries in use, and room for @capacity. */
	u32 count;
	u32 capacity;
	/* How many of its requests leave a record. */
	u32 records;
	/* Some request needs its start time, for a record or because it can wait. */
	bool timed;
	/* Some request waits on a word. */
	bool polls;
	/* Some operand is a revocable import. */
	bool revocable;
	/* One of its AGREEs failed, so the messages that it skips take no place in their FIFOs. */
	bool disagreed;
	struct ferry_submitter submitter;
	/*
	 * The security hooks have allowed the requests from @verified up to, but not including,
	 * @verified_end. Only the attendant that has set the queue's @starting touches these.
	 */
	struct ferry_request *verified;
	struct ferry_request *verified_end;
	/* Frees a batch that came from vmalloc, because a batch may finish in an interrupt. */
	struct work_struct free_work;

	/* The queue's lock guards the fields from here to @skipping. */
	struct list_head node;
	/* Only the requests from index @step up to, but not including, @started can be live. */
	u32 step;
	u32 started;
	/* Each unfinished request and each ferry_queue_visit() has one. The last retires it. */
	u32 refs;
	/* Its first failure, which makes its later steps be skipped. */
	int error;
	/* The present step is being skipped. */
	bool skipping;

	/*
	 * Most batches name a few objects many times. The batch has one reference to each of the
	 * first few, and all its requests share that.
	 */
	u32 nr_operands;
	u32 handles[FERRY_BATCH_OPERANDS];
	struct ferry_object *operands[FERRY_BATCH_OPERANDS];

	struct ferry_request requests[];
};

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

/*
 * What start(), run() and resume() return. They may also return zero or a negative errno, and
 * the engine then finishes the request with that result.
 */
enum {
	/* The request has another owner or has finished, so the engine must not touch it. */
	FERRY_HANDED_OFF = 1,
	/* The request belongs on the ready list, from which its run() is called. */
	FERRY_READY,
};

/* The fields of struct ferry_op that an opcode can use. */
enum ferry_field {
	FERRY_USES_LINK = BIT(0),
	FERRY_USES_MODE = BIT(1),
	FERRY_USES_ELEMENT = BIT(2),
	FERRY_USES_LANE = BIT(3),
	FERRY_USES_TIMEOUT = BIT(4),
	FERRY_USES_DST_OFFSET = BIT(5),
	FERRY_USES_SRC_OFFSET = BIT(6),
	FERRY_USES_LENGTH = BIT(7),
	FERRY_USES_VALUE = BIT(8),
	FERRY_USES_TRANSFER = FERRY_USES_LINK | FERRY_USES_DST_OFFSET | FERRY_USES_SRC_OFFSET |
			      FERRY_USES_LENGTH,
};

/*
 * How one opcode is checked and run. Each callback gets a request that the caller owns, in
 * process context and with no waitlist's lock held.
 */
struct ferry_op_type {
	/* The enum ferry_field bits of the fields that it uses. The other fields must be zero. */
	u16 fields;
	/* The flags that it accepts besides FERRY_OP_STEP and FERRY_OP_RECORD. */
	u8 flags;
	/* The enum ferry_type bits that each operand may have, or zero if it is unused. */
	u8 dst_types;
	u8 src_types;
	/* It can be parked even on an unimpaired link, so its batch must be timed. */
	bool waits;
	/* With a length of zero, it needs no buffer. */
	bool may_be_empty;
	/* Up to this length, on an unimpaired link, one run() without start() completes it. */
	u16 short_bytes;

	/* Optional. Checks it at submit, after its operands. Returns zero or a negative errno. */
	int (*check)(struct ferry_request *request);
	/* Optional. Undoes check(), for a batch that is not queued after all. */
	void (*discard)(struct ferry_request *request);
	/* Starts it, in the queue's order. This must not wait for another request. */
	int (*start)(struct ferry_request *request, struct ferry_pass *pass);
	/* Does at most FERRY_CHUNK bytes of a ready request's work. */
	int (*run)(struct ferry_request *request, struct ferry_pass *pass);
	/* Optional. Called at resume_at, once it is unparked. By default it becomes ready. */
	int (*resume)(struct ferry_request *request, struct ferry_pass *pass);
	/*
	 * Optional. Takes over a request that must end early, whether that has not started, was
	 * withdrawn from a waitlist or was ready. By default it finishes with @error.
	 */
	void (*abort)(struct ferry_request *request, int error);
};

/* What a failure report says beyond the errno: out_peer and out_detail of ferry_queue_error. */
struct ferry_detail {
	u32 peer;
	u64 words[3];
};

static inline struct ferry_queue *to_queue(struct ferry_object *object)
{
	return container_of(object, struct ferry_queue, object);
}

static inline struct ferry_queue *ferry_request_queue(const struct ferry_request *request)
{
	return request->batch->queue;
}

/* Return the request's place in its batch, counting from zero. */
static inline u32 ferry_request_index(const struct ferry_request *request)
{
	return request - request->batch->requests;
}

/* Return when a request that has started times out, or KTIME_MAX if it never does. */
static inline ktime_t ferry_request_expiry(const struct ferry_request *request)
{
	if (!request->op.timeout_ns)
		return KTIME_MAX;
	return ferry_deadline((u64)request->started + ferry_deadline(request->op.timeout_ns));
}

/* Return true if a cancel has reached this batch. It needs no lock. */
static inline bool ferry_batch_cancelled(const struct ferry_batch *batch)
{
	return batch->position <= READ_ONCE(batch->queue->cancelled);
}

/* These two return the kernel address of an operand's first byte. The operand is a buffer. */
static inline void *ferry_dst_address(const struct ferry_request *request)
{
	return to_buffer(request->dst)->vaddr + request->op.dst_offset;
}

static inline void *ferry_src_address(const struct ferry_request *request)
{
	return to_buffer(request->src)->vaddr + request->op.src_offset;
}

/* Call ferry_link_reserve() for @request's bytes, on its link as its own client has set that. */
static inline ktime_t ferry_request_reserve_link(const struct ferry_request *request)
{
	struct ferry_client *client = ferry_request_queue(request)->client;

	if (likely(!READ_ONCE(client->links[request->op.link].bytes_per_second)))
		return 0;
	return ferry_link_reserve(client, request->op.link, request->op.length);
}

/* Return true if an operand, which may be NULL, is an import that has been revoked. */
static inline bool ferry_operand_revoked(struct ferry_object *object)
{
	return object && object->type == FERRY_BUFFER && READ_ONCE(to_buffer(object)->revoked);
}

/* Return true if an operand is revoked. A live request still has its pages, but must end. */
static inline bool ferry_request_revoked(const struct ferry_request *request)
{
	return unlikely(request->batch->revocable) &&
	       (ferry_operand_revoked(request->dst) || ferry_operand_revoked(request->src));
}

/* Give @request to @list, whose lock the caller holds. */
static inline void ferry_park(struct ferry_waitlist *list, struct ferry_request *request)
{
	lockdep_assert_held(&list->lock);
	list_add_tail(&request->node, &list->requests);
	list->count++;
	/* Pairs with the load in ferry_withdraw_if(). */
	smp_store_release(&request->parked_on, list);
}

/* Take @request from @list, whose lock the caller holds. The caller then owns the request. */
static inline void ferry_unpark(struct ferry_waitlist *list, struct ferry_request *request)
{
	lockdep_assert_held(&list->lock);
	list_del(&request->node);
	list->count--;
	WRITE_ONCE(request->parked_on, NULL);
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

/* ops.c */

/* The type of each enum ferry_opcode. */
extern const struct ferry_op_type *const ferry_op_types[];

/*
 * Check the operation in @request, whose @op and @batch the caller has set, and take references
 * to its operands. Return zero, or the errno that refuses the submit. After a failure the
 * request owns no reference, but the batch may have gained some. May sleep.
 */
int ferry_request_prepare(struct ferry_request *request);

/*
 * Keep the pages of a request that is about to start in place. Return false if they are revoked.
 * ferry_request_put_operands() lets go of them. Both serve any context.
 */
bool ferry_request_hold_pages(struct ferry_request *request);
void ferry_request_release_pages(struct ferry_request *request);

/* Drop the references that @request owns, in any context. Those of its batch stay. */
static inline void ferry_request_put_operands(struct ferry_request *request)
{
	if (request->holds_pages)
		ferry_request_release_pages(request);
	if (request->owns_dst_ref)
		ferry_object_put_atomic(request->dst);
	if (request->owns_src_ref)
		ferry_object_put_atomic(request->src);
}

/* op_*.c */
extern const struct ferry_op_type ferry_nop, ferry_copy, ferry_fill, ferry_reduce;
extern const struct ferry_op_type ferry_send, ferry_receive, ferry_agree;
extern const struct ferry_op_type ferry_read, ferry_write, ferry_host;
extern const struct ferry_op_type ferry_signal, ferry_wait, ferry_store, ferry_timestamp;

/*
 * Check the operator, the element type and the target's alignment of a REDUCE or a reducing
 * RECEIVE. Return -EOPNOTSUPP for an unknown operator or type, or -EINVAL for another fault.
 */
int ferry_check_reduction(struct ferry_request *request);

/* Return true if @source's src is aligned for the elements of @target, a checked reduction. */
bool ferry_source_aligned(struct ferry_request *target, struct ferry_request *source);

/*
 * Copy @length bytes, at @offset into the transfer, from @source's src to @target's dst. If
 * @target is a reduction, combine them instead, without losing a concurrent reduction's update.
 * The two requests are the ends of a message, or the same COPY or REDUCE.
 */
void ferry_move(struct ferry_request *target, struct ferry_request *source, u64 offset,
		size_t length);

/*
 * Return the id that both ends of a message share, in any context and under any lock. Return
 * zero if @request is not a message or has no place in its FIFO.
 */
u64 ferry_message_id(struct ferry_request *request);

/* Check the element type of a WAIT or a STORE. Return zero or -EINVAL. */
int ferry_check_word_type(struct ferry_request *request);

/* These are start(), resume() and the clean-up before an abort, for a WAIT on a word. */
int ferry_word_await(struct ferry_request *request, struct ferry_pass *pass);
void ferry_word_stop_polling(struct ferry_request *request);

/* request.c */

/*
 * Finish a live request that the caller owns, in any context, with zero or a negative errno.
 * @detail adds to the report of a failure, and may be NULL. Afterwards the request, its batch
 * and its queue may all be gone.
 */
void ferry_request_finish(struct ferry_request *request, int error,
			  const struct ferry_detail *detail);

/*
 * Give up a request that the caller owns, and have its opcode end it with @error. It may finish
 * later, and file I/O that has already moved bytes goes on to its end instead.
 */
void ferry_request_abort(struct ferry_request *request, int error);

/*
 * Finish with success the requests at the front of @succeeded that belong to @queue, and take
 * them off that list. The caller holds the queue's lock, and attends or kicks the queue. The
 * WAITs for the positions that this completes are added to @ready, which the caller passes to
 * ferry_requests_make_ready() after unlocking.
 */
void ferry_requests_retire(struct ferry_queue *queue, struct list_head *succeeded,
			   struct list_head *ready);

/* Do as ferry_requests_retire() for all of @succeeded, locking and kicking each queue. */
void ferry_requests_succeed(struct list_head *succeeded, struct list_head *ready);

/* Move each request of @ready to its own queue's ready list and kick that queue, in any context. */
void ferry_requests_make_ready(struct list_head *ready);

/*
 * If @request is on its queue's ready list, take it off and return true; the caller then owns
 * it. The caller must know that the request cannot finish meanwhile.
 */
bool ferry_request_unready(struct ferry_request *request);

/*
 * Park @request on @list, unless @over() is true under the list's lock. Return as an opcode's
 * start() does: FERRY_HANDED_OFF, zero, or -EUSERS if the list is full.
 */
int ferry_park_unless(struct ferry_waitlist *list, struct ferry_request *request,
		      bool (*over)(struct ferry_request *request));

/*
 * Park @request until the time @until, because its link is slowed. This is for start() and
 * resume(), which pass on the result, FERRY_HANDED_OFF.
 */
int ferry_request_pace(struct ferry_request *request, ktime_t until, struct ferry_pass *pass);

/*
 * Get the request's own rank and its peer's, each FERRY_NO_RANK if there is none. The request
 * must not have finished. This serves any context, under any lock.
 */
void ferry_request_ranks(struct ferry_request *request, u32 *rank, u32 *peer);

/*
 * Call @visit, with no lock held, for each request that may be live, until it returns false. The
 * request's memory stays valid meanwhile, but @visit does not own it, and it may have finished;
 * see ferry_withdraw_if(). The caller keeps @queue alive. May sleep.
 */
void ferry_queue_visit(struct ferry_queue *queue,
		       bool (*visit)(struct ferry_request *request, void *data), void *data);

/* engine.c */

/* Set up the lists, the job and the timer of a new, zeroed queue. */
void ferry_engine_init(struct ferry_queue *queue);

/* Stop the timer and leave the pool. The queue has no references left. May sleep. */
void ferry_engine_stop(struct ferry_queue *queue);

/*
 * Have the caller's process pay for the queue's unattended work. It gets a worker if @needs_worker
 * is set, or if it takes the queue over from another. Return zero or a negative errno.
 */
int ferry_queue_adopt(struct ferry_queue *queue, bool needs_worker);

/* Return the pool of a queue that has had a submit. The caller holds the queue's lock. */
static inline struct ferry_pool *ferry_queue_pool(struct ferry_queue *queue)
{
	return rcu_dereference_protected(queue->pool, lockdep_is_held(&queue->watchers.lock));
}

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

/* Have the queue swept soon, in any context. The caller keeps it alive. */
void ferry_queue_sweep_soon(struct ferry_queue *queue);

/* This is a client's revocation_work. It has all its queues swept, and drops one reference. */
void ferry_sweep_client(struct work_struct *work);

/*
 * Cancel every batch that has been submitted, and do a bounded amount of the work that follows.
 * This may sleep, but does not wait for the batches to finish.
 */
void ferry_queue_cancel(struct ferry_queue *queue);

/* batch.c */

/*
 * Drop the references of a finished batch, and free it or keep it as its queue's spare. This
 * serves any context, and the caller may hold the queue's lock.
 */
void ferry_batch_release(struct ferry_batch *batch);

int ferry_ioctl_queue_submit(struct ferry_call *call);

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
