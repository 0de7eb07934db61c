/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A queue holds batches, and a batch holds requests: operations that have been
 * checked and that hold their operands.
 *
 * A started request always has one owner, which alone may finish it: the code
 * that is working on it, the waitlist that it is parked on, its queue's ready
 * list, its partner in a message, or the block layer. After giving a request to
 * another owner, do not touch it.
 */
#ifndef FERRY_QUEUE_H
#define FERRY_QUEUE_H

#include <linux/hrtimer.h>
#include <linux/mutex.h>

#include "buffer.h"
#include "submitter.h"

#define FERRY_IO_WORKERS	8
#define FERRY_BATCH_OPERANDS	8
/* Bytes of work in one call of ferry_queue_advance(). */
#define FERRY_PASS_BUDGET	(2 * FERRY_CHUNK)

struct ferry_request {
	struct ferry_op op;
	struct ferry_batch *batch;
	struct ferry_object *dst;
	struct ferry_object *src;

	/* On a waitlist, or on the queue's ready list. From here on, all starts as zero. */
	struct list_head node;
	struct ferry_waitlist *parked_on;
	ktime_t started;
	/* If set, when a parked request is due to be resumed. */
	ktime_t resume_at;
	bool ready;
	bool notice;
	/* It has references of its own, for want of room in the batch's. */
	bool owns_dst_ref;
	bool owns_src_ref;

	union {
		/* Memory and file operations. */
		u64 done;
		/* A wait on a counter, on its way from the waitlist to its end. */
		struct {
			int error;
			u32 status;
		} wait;
		struct {
			bool posted;
			u64 round;
		} agree;
		struct {
			struct ferry_fifo *fifo;
			struct ferry_request *partner;
			u64 number;
			ktime_t paced_until;
			bool posted;
			bool both_copy;
			s16 error;
			/* In the receive: the ends that still copy, and how far they are. */
			atomic_t copiers;
			atomic64_t claimed;
		} message;
	};
};

struct ferry_batch {
	struct ferry_queue *queue;
	u64 position;
	u64 bytes;
	u32 count;
	u32 capacity;
	u32 records;
	bool timed;
	bool revocable;
	/* An agreement failed, so later messages take no place in their lanes. */
	bool disagreed;
	struct ferry_submitter submitter;
	struct work_struct free_work;

	/* Under the queue's lock. Requests from @step up to @started may be live. */
	struct list_head node;
	u32 step;
	u32 started;
	/* Unfinished requests, and visitors. */
	u32 refs;
	int error;
	bool skipping;

	/* Most batches name a few objects many times, so the first few are held once for all. */
	u32 nr_operands;
	u32 handles[FERRY_BATCH_OPERANDS];
	struct ferry_object *operands[FERRY_BATCH_OPERANDS];

	struct ferry_request requests[];
};

/* A task that sleeps until a position is reached or records are ready. */
struct ferry_sleeper {
	struct list_head node;
	struct task_struct *task;
	u64 position;
	u32 records;
};

struct ferry_io_worker {
	struct work_struct work;
	struct ferry_queue *queue;
};

struct ferry_queue {
	struct ferry_object object;
	struct ferry_client *client;
	u64 label;
	/* The page that user space maps. It is only ever written here. */
	struct ferry_queue_status *status;
	/* A finished batch's memory, kept for the next submit. */
	struct ferry_batch *spare;
	struct work_struct work;
	struct hrtimer timer;
	/* In the list of the pass that helps it. */
	struct list_head help_node;

	struct mutex collect_lock; /* lets records be removed only after they are copied out */

	/* Other queues' waits for a position. Its lock is the queue's lock. */
	struct ferry_waitlist watchers;
	struct list_head batches;
	struct ferry_batch *next;
	struct list_head ready;
	struct list_head sleepers;
	u64 submitted;
	u64 completed;
	u64 cancelled;
	/* The last position that a stop skips; U64_MAX until the queue resumes. */
	u64 skipped;
	/* Up to this position, the skipping belongs to a failure that has been taken. */
	u64 reported;
	u64 finished_ops;
	u32 queued_ops;
	u32 running;
	/* Tasks that look for work before they sleep or leave. */
	u32 attendants;
	/* Somebody starts or sweeps requests, which only one may do at a time. */
	bool starting;
	bool sweep_due;
	bool kicked;
	bool worker_called;
	bool backstop_armed;
	/* The last wait came right after a submit, so the next one probably will. */
	bool prompt_waiter;
	bool stop_on_failure;
	bool closed;
	ktime_t unwaited_since;
	ktime_t sweep_at;
	ktime_t timer_at;

	struct ferry_record *records;
	u32 records_size;
	u32 records_head;
	u32 records_ready;
	u32 records_reserved;
	struct ferry_queue_error failure;

	struct ferry_waitlist paced;

	/* Who is starting a run of file operations, and in which pass. */
	struct task_struct *io_issuer;
	struct ferry_pass *io_pass;
	struct ferry_waitlist io_backlog;
	/* Under io_backlog.lock. */
	unsigned long io_workers_busy;
	struct ferry_io_worker io_workers[FERRY_IO_WORKERS];
};

/* One call of ferry_queue_advance(). */
struct ferry_pass {
	/* When the present step started, if its batch is timed. */
	ktime_t now;
	/* The earliest time at which a request that it parked needs attention. */
	ktime_t sweep_at;
	u64 spent;
	/* Bytes that it took over from receivers that nobody attends. */
	u64 adopted;
	/* Queues that it attends after its own, and how many more it would take. */
	struct list_head helped;
	unsigned int offers;
	/* Other ranks depend on it, or the queue is theirs, so it issues no file I/O. */
	bool no_inline_io;

	/* Requests to pass on, gathered so that each queue is locked once for many. */
	struct list_head succeeded;
	struct list_head succeeded_elsewhere;
	struct list_head ready_elsewhere;
};

/* What starting or running a request leads to, besides zero (finished) and an errno. */
enum {
	FERRY_HANDED_OFF = 1,
	FERRY_READY,
};

/* Fields of struct ferry_op that an opcode uses. */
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

struct ferry_op_type {
	u16 fields;
	u8 flags;
	/* Masks of enum ferry_type; zero if the operand is unused. */
	u8 dst_types;
	u8 src_types;
	/* It may be parked, so the time of its start matters. */
	bool waits;
	/* Up to this length, on a sound link, one call of run() is sure to finish it. */
	u16 short_bytes;

	/* At submit, with the operands held and buffer ranges checked. Optional. */
	int (*check)(struct ferry_request *request);
	/* In queue order. Must not wait for another request. */
	int (*start)(struct ferry_request *request, struct ferry_pass *pass);
	/* One chunk of a ready request. */
	int (*run)(struct ferry_request *request, struct ferry_pass *pass);
	/* At resume_at, off its waitlist. By default it becomes ready. */
	int (*resume)(struct ferry_request *request, struct ferry_pass *pass);
	/* End it early, whether unstarted, withdrawn or ready. By default it just finishes. */
	void (*abort)(struct ferry_request *request, int error);
};

/* What a failure report says beyond the errno. */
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

static inline u32 ferry_request_index(const struct ferry_request *request)
{
	return request - request->batch->requests;
}

static inline ktime_t ferry_request_expiry(const struct ferry_request *request)
{
	if (!request->op.timeout_ns)
		return KTIME_MAX;
	return ferry_deadline((u64)request->started + ferry_deadline(request->op.timeout_ns));
}

static inline bool ferry_batch_cancelled(const struct ferry_batch *batch)
{
	return batch->position <= READ_ONCE(batch->queue->cancelled);
}

static inline void *ferry_dst_address(const struct ferry_request *request)
{
	return to_buffer(request->dst)->vaddr + request->op.dst_offset;
}

static inline void *ferry_src_address(const struct ferry_request *request)
{
	return to_buffer(request->src)->vaddr + request->op.src_offset;
}

static inline ktime_t ferry_request_reserve_link(const struct ferry_request *request)
{
	struct ferry_client *client = ferry_request_queue(request)->client;

	if (likely(!READ_ONCE(client->links[request->op.link].bytes_per_second)))
		return 0;
	return ferry_link_reserve(client, request->op.link, request->op.length);
}

static inline bool ferry_operand_revoked(struct ferry_object *object)
{
	return object && object->type == FERRY_BUFFER && READ_ONCE(to_buffer(object)->revoked);
}

static inline bool ferry_request_revoked(const struct ferry_request *request)
{
	return unlikely(request->batch->revocable) &&
	       (ferry_operand_revoked(request->dst) || ferry_operand_revoked(request->src));
}

static inline void ferry_put_operand(struct ferry_object *object)
{
	if (object->type == FERRY_BUFFER)
		ferry_buffer_end_use(to_buffer(object));
	ferry_object_put_atomic(object);
}

static inline void ferry_request_put_operands(struct ferry_request *request)
{
	if (request->owns_dst_ref)
		ferry_put_operand(request->dst);
	if (request->owns_src_ref)
		ferry_put_operand(request->src);
}

static inline void ferry_park(struct ferry_waitlist *list, struct ferry_request *request)
{
	lockdep_assert_held(&list->lock);
	list_add_tail(&request->node, &list->requests);
	list->count++;
	/* Pairs with the load in ferry_withdraw_if(). */
	smp_store_release(&request->parked_on, list);
}

static inline void ferry_unpark(struct ferry_waitlist *list, struct ferry_request *request)
{
	lockdep_assert_held(&list->lock);
	list_del(&request->node);
	list->count--;
	WRITE_ONCE(request->parked_on, NULL);
}

static inline void ferry_queue_add_ready(struct ferry_queue *queue, struct list_head *requests)
{
	struct ferry_request *request;

	lockdep_assert_held(&queue->watchers.lock);
	list_for_each_entry(request, requests, node)
		request->ready = true;
	list_splice_tail(requests, &queue->ready);
}

static inline bool ferry_sleeper_satisfied(struct ferry_queue *queue,
					   const struct ferry_sleeper *sleeper)
{
	u32 ready = READ_ONCE(queue->records_ready);

	if (!sleeper->records)
		return READ_ONCE(queue->completed) >= sleeper->position;
	return ready >= sleeper->records || ready == READ_ONCE(queue->records_reserved);
}

/* ops.c */
extern const struct ferry_op_type *const ferry_op_types[];
int ferry_request_prepare(struct ferry_request *request);

/* op_*.c */
extern const struct ferry_op_type ferry_nop, ferry_copy, ferry_fill, ferry_reduce;
extern const struct ferry_op_type ferry_send, ferry_receive, ferry_agree;
extern const struct ferry_op_type ferry_read, ferry_write;
extern const struct ferry_op_type ferry_signal, ferry_wait, ferry_store, ferry_timestamp;

int ferry_check_reduction(struct ferry_request *request);
bool ferry_source_aligned(struct ferry_request *target, struct ferry_request *source);
void ferry_move(struct ferry_request *target, struct ferry_request *source, u64 offset,
		size_t length);
u64 ferry_message_id(struct ferry_request *request);
int ferry_io_init(void);
void ferry_io_exit(void);
void ferry_io_init_queue(struct ferry_queue *queue);
void ferry_io_release_queue(struct ferry_queue *queue);

/* request.c */
void ferry_request_finish(struct ferry_request *request, int error,
			  const struct ferry_detail *detail);
void ferry_request_abort(struct ferry_request *request, int error);
void ferry_requests_retire(struct ferry_queue *queue, struct list_head *succeeded,
			   struct list_head *ready);
void ferry_requests_succeed(struct list_head *succeeded, struct list_head *ready);
void ferry_requests_make_ready(struct list_head *ready);
bool ferry_request_unready(struct ferry_request *request);
int ferry_request_pace(struct ferry_request *request, ktime_t until, struct ferry_pass *pass);
void ferry_request_ranks(struct ferry_request *request, u32 *rank, u32 *peer);
void ferry_queue_visit(struct ferry_queue *queue,
		       bool (*visit)(struct ferry_request *request, void *data), void *data);

/* engine.c */
void ferry_engine_init(struct ferry_queue *queue);
void ferry_engine_stop(struct ferry_queue *queue);
bool ferry_queue_advance(struct ferry_queue *queue);
void ferry_pass_offer_help(struct ferry_pass *pass, struct ferry_batch *batch);
void ferry_queue_kick(struct ferry_queue *queue);
void ferry_queue_leave(struct ferry_queue *queue);
void ferry_queue_wake(struct ferry_queue *queue, struct ferry_sleeper *sleeper);
bool ferry_queue_attended(struct ferry_queue *queue);
void ferry_queue_cancel(struct ferry_queue *queue);

/* batch.c */
void ferry_batch_release(struct ferry_batch *batch);
int ferry_ioctl_queue_submit(struct ferry_call *call);

/* queue.c */
int ferry_queue_mmap(struct ferry_queue *queue, struct vm_area_struct *vma);
int ferry_ioctl_queue_create(struct ferry_call *call);
int ferry_ioctl_queue_error(struct ferry_call *call);
int ferry_ioctl_queue_control(struct ferry_call *call);

/* queue_wait.c */
bool ferry_keep_spinning(ktime_t since, ktime_t deadline);
int ferry_ioctl_queue_wait(struct ferry_call *call);
int ferry_ioctl_queue_collect(struct ferry_call *call);

#endif /* FERRY_QUEUE_H */
