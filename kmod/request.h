/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Requests, and the batches that hold them.
 *
 * A batch is an array of requests. A request is an operation that has been checked and whose
 * operands are referenced. Requests start in order, one step at a time, and may finish in any
 * order.
 *
 * A request that has started and not finished is live. It always has one owner, which alone may
 * finish it: the code that is working on it, the waitlist that it is parked on, its queue's
 * ready list, its partner in a message, or the block layer. After giving a request to another
 * owner, do not touch it.
 *
 * Waitlists' locks never nest, so hold none of them when calling into request.c, unless the
 * function's comment asks for it or allows it.
 */
#ifndef FERRY_REQUEST_H
#define FERRY_REQUEST_H

#include <linux/bvec.h>
#include <linux/fs.h>

#include "buffer.h"
#include "submitter.h"

struct ferry_pass;
struct ferry_queue;

/* The most objects that a batch references on behalf of its requests. */
#define FERRY_BATCH_OPERANDS	8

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

/* What a failure report says beyond the errno: out_peer and out_detail of ferry_queue_error. */
struct ferry_detail {
	u32 peer;
	u64 words[3];
};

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

/* These two return the kernel address of an operand's first byte. The operand is a buffer. */
static inline void *ferry_dst_address(const struct ferry_request *request)
{
	return to_buffer(request->dst)->vaddr + request->op.dst_offset;
}

static inline void *ferry_src_address(const struct ferry_request *request)
{
	return to_buffer(request->src)->vaddr + request->op.src_offset;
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

/* batch.c */

/*
 * Drop the references of a finished batch, and free it or keep it as its queue's spare. This
 * serves any context, and the caller may hold the queue's lock.
 */
void ferry_batch_release(struct ferry_batch *batch);

int ferry_ioctl_queue_submit(struct ferry_call *call);

#endif /* FERRY_REQUEST_H */
