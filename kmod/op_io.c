// SPDX-License-Identifier: GPL-2.0-only
/*
 * READ and WRITE.
 *
 * The submitter issues the first piece if that needs no waiting. Whatever is refused or left over
 * goes on the queue's backlog, which a few jobs serve in the submitter's pool.
 */

#include <linux/cred.h>

#include "io.h"
#include "ops.h"

#define PIECE_BYTES	SZ_16M
/* Direct I/O costs a pass little, but not nothing: a disk in memory copies as it is issued. */
#define DIRECT_DISCOUNT	8
/*
 * Tags that are taken together must lie in one word of the disk's bitmap, and a word may hold as
 * little as a quarter of them. Asking for half of that still succeeds while others are in use.
 */
#define TAG_SHARE	8
/* The most requests for which the security hooks are asked at once. */
#define SERIES_REQUESTS	(FERRY_VERIFIES_AHEAD ? 128U : 1U)

static struct ferry_pool *pool_of(struct ferry_request *request)
{
	return request->batch->submitter.pool;
}

int ferry_io_defer(struct ferry_request *request)
{
	struct ferry_queue *queue = ferry_request_queue(request);
	unsigned long flags, idle;

	spin_lock_irqsave(&queue->io_backlog.lock, flags);
	ferry_park(&queue->io_backlog, request);
	idle = ffz(queue->io_jobs_busy);
	if (idle < FERRY_IO_JOBS) {
		__set_bit(idle, &queue->io_jobs_busy);
		ferry_object_get(&queue->object);
		ferry_pool_post(pool_of(request), &queue->io_jobs[idle].job);
	}
	spin_unlock_irqrestore(&queue->io_backlog.lock, flags);
	return FERRY_HANDED_OFF;
}

static ssize_t limit_write(struct ferry_request *request, u64 length)
{
	u64 limit = request->batch->submitter.file_size_limit;
	struct file *file = ferry_io_file(request);
	loff_t position;

	if (!file->f_op->write_iter)
		return -EINVAL;
	/* Ignoring O_APPEND must not open up an append-only file. */
	if (IS_APPEND(file_inode(file)) && !ferry_io_appends(request))
		return -EPERM;
	if (!S_ISREG(file_inode(file)->i_mode))
		return length;
	position = ferry_piece_position(request);
	return position < limit ? min(length, limit - position) : -EFBIG;
}

/* Return the length of @request's next piece, or a negative errno. */
static __always_inline ssize_t piece_length(struct ferry_request *request)
{
	u64 length = min_t(u64, request->op.length - request->done, PIECE_BYTES);
	bool writes = ferry_io_writes(request);

	if (!(ferry_io_file(request)->f_mode & (writes ? FMODE_WRITE : FMODE_READ)))
		return -EBADF;
	return writes && length ? limit_write(request, length) : length;
}

/* Return zero if the hooks allow the range, and otherwise as an opcode's start() does. */
static int verify_range(struct ferry_request *request, loff_t start, size_t length)
{
	struct file *file = ferry_io_file(request);
	int ret = ferry_verify_area(ferry_io_direction(request), file, start, length);

	/* A signal has ended the wait for fanotify's answer, which is no refusal. */
	return ret == -ERESTARTSYS ? ferry_io_defer(request) : ret;
}

static bool continues_series(struct ferry_request *first, struct ferry_request *request)
{
	return request->op.opcode == first->op.opcode && !(request->op.flags & FERRY_OP_STEP) &&
	       ferry_io_operand(request) == ferry_io_operand(first);
}

/*
 * A series is a row of requests in one step that have the same file and direction. Ask the security
 * hooks and fanotify once, for a range that covers the series which @first begins. A refusal fails
 * only @first, so the next request asks again.
 */
static noinline int verify_series(struct ferry_request *first)
{
	struct ferry_batch *batch = first->batch;
	u32 index = ferry_request_index(first), limit = min(batch->count, index + SERIES_REQUESTS);
	u64 start = ferry_io_offset(first), end = start + first->op.length;
	struct ferry_request *request = first + 1;
	int ret;

	for (; request < batch->requests + limit && continues_series(first, request); request++) {
		start = min(start, ferry_io_offset(request));
		end = max(end, ferry_io_offset(request) + request->op.length);
	}
	ret = verify_range(first, start, end - start);
	if (!ret) {
		batch->verified = first;
		batch->verified_end = request;
	}
	return ret;
}

static int verify_once(struct ferry_request *request)
{
	struct ferry_batch *batch = request->batch;

	if (request >= batch->verified && request < batch->verified_end)
		return 0;
	return verify_series(request);
}

static int issue_as_submitter(struct ferry_request *request)
{
	struct ferry_impersonation state;
	ssize_t ret;

	if (ferry_io_orphaned(request) || (!request->done && ferry_batch_cancelled(request->batch)))
		return -ECANCELED;
	if (ferry_request_revoked(request))
		return -EKEYREVOKED;
	state = ferry_submitter_enter(&request->batch->submitter);
	ret = piece_length(request);
	if (ret > 0)
		ret = verify_range(request, ferry_piece_position(request), ret) ?:
		      ferry_piece_issue(request, ret, false);
	ferry_submitter_leave(&state);
	return ret;
}

static struct ferry_request *first_in(struct ferry_waitlist *backlog)
{
	lockdep_assert_held(&backlog->lock);
	return list_first_entry_or_null(&backlog->requests, struct ferry_request, node);
}

/* Each turn issues one piece. The job then goes to the pool of whoever submitted the next. */
static void serve_backlog(struct ferry_job *job, struct ferry_pool *pool)
{
	struct ferry_io_job *io_job = container_of(job, struct ferry_io_job, job);
	struct ferry_queue *queue = io_job->queue;
	struct ferry_waitlist *backlog = &queue->io_backlog;
	struct ferry_request *request;

	spin_lock_irq(&backlog->lock);
	request = first_in(backlog);
	if (request && pool_of(request) == pool) {
		int outcome;

		ferry_unpark(backlog, request);
		spin_unlock_irq(&backlog->lock);
		outcome = issue_as_submitter(request);
		if (outcome != FERRY_HANDED_OFF)
			ferry_request_finish(request, outcome, NULL);
		spin_lock_irq(&backlog->lock);
		request = first_in(backlog);
	}
	if (request)
		ferry_pool_post(pool_of(request), job);
	else
		__clear_bit(io_job - queue->io_jobs, &queue->io_jobs_busy);
	spin_unlock_irq(&backlog->lock);
	if (!request)
		ferry_object_put_atomic(&queue->object);
}

static bool caller_is_submitter(struct ferry_request *request)
{
	return current_cred() == request->batch->submitter.cred &&
	       task_tgid(current) == pool_of(request)->process;
}

/* The request and its file may be gone once it is issued, but the disk's load never is. */
static __always_inline int issue_direct(struct ferry_request *request, size_t length)
{
	const struct ferry_disk *disk = &ferry_io_operand(request)->disk;
	unsigned long sleeps = current->nvcsw, start = jiffies;
	u32 in_series = request->batch->verified_end - request;
	struct ferry_disk_load *load = disk->load;
	int outcome;

	ferry_plug_expect(min(in_series, ferry_disk_depth(disk) / TAG_SHARE));
	outcome = ferry_piece_issue(request, length, true);
	if (unlikely(current->nvcsw != sleeps))
		ferry_disk_congested(load, jiffies - start);
	return outcome;
}

static __always_inline int begin_io(struct ferry_request *request, struct ferry_pass *pass)
{
	ssize_t length = piece_length(request);
	struct file *file = ferry_io_file(request);

	request->resume_at = 0;
	if (length <= 0)
		return length;
	if (!caller_is_submitter(request) || pass->no_inline_io || !(file->f_mode & FMODE_NOWAIT) ||
	    fatal_signal_pending(current))
		return ferry_io_defer(request);

	if (ferry_piece_goes_direct(request, length)) {
		if (pass->spent + length / DIRECT_DISCOUNT > FERRY_STEP_BUDGET ||
		    !ferry_disk_has_room(&ferry_io_operand(request)->disk, length))
			return ferry_io_defer(request);
		pass->spent += length / DIRECT_DISCOUNT;
		return verify_once(request) ?: issue_direct(request, length);
	}
	/* An attempt that must not wait may stop halfway, which would tear an append. */
	if (pass->spent + length > FERRY_PASS_BUDGET ||
	    (request->op.mode & (FERRY_IO_SYNC | FERRY_IO_APPEND)))
		return ferry_io_defer(request);
	pass->spent += length;
	return verify_once(request) ?: ferry_piece_issue(request, length, true);
}

static int start_io(struct ferry_request *request, struct ferry_pass *pass)
{
	ktime_t until = ferry_request_reserve_link(request);

	return until ? ferry_request_pace(request, until, pass) : begin_io(request, pass);
}

static int run_io(struct ferry_request *request, struct ferry_pass *pass)
{
	return ferry_piece_announce(request);
}

/* A transfer that has moved bytes must not be reported as cancelled, so it goes on. */
static void abort_io(struct ferry_request *request, int error)
{
	if (request->piece.unannounced)
		error = ferry_piece_announce(request);
	else if (request->done && error != -EKEYREVOKED)
		error = ferry_io_defer(request);
	if (error != FERRY_HANDED_OFF)
		ferry_request_finish(request, error, NULL);
}

static int check_io(struct ferry_request *request)
{
	struct ferry_batch *batch = request->batch;

	if (request->op.mode & ~(FERRY_IO_DIRECT | FERRY_IO_SYNC | FERRY_IO_APPEND))
		return -EOPNOTSUPP;
	if (ferry_check_range(ferry_io_offset(request), request->op.length, LLONG_MAX))
		return -EOVERFLOW;
	if (batch->submitter.cred)
		return 0;
	return ferry_submitter_capture(&batch->submitter, batch->queue->client);
}

void ferry_io_init_queue(struct ferry_queue *queue)
{
	int i;

	for (i = 0; i < FERRY_IO_CONTEXTS; i++)
		INIT_LIST_HEAD(&queue->io_succeeded[i]);
	ferry_waitlist_init(&queue->io_backlog);
	for (i = 0; i < FERRY_IO_JOBS; i++) {
		queue->io_jobs[i].job.kind = FERRY_JOB_BLOCKS;
		queue->io_jobs[i].job.run = serve_backlog;
		queue->io_jobs[i].queue = queue;
	}
}

const struct ferry_op_type ferry_read = {
	.fields = FERRY_USES_TRANSFER | FERRY_USES_MODE,
	.dst_types = FERRY_BUFFER,
	.src_types = FERRY_FILE,
	.waits = true,
	.check = check_io,
	.start = start_io,
	.run = run_io,
	.resume = begin_io,
	.abort = abort_io,
};

const struct ferry_op_type ferry_write = {
	.fields = FERRY_USES_TRANSFER | FERRY_USES_MODE,
	.dst_types = FERRY_FILE,
	.src_types = FERRY_BUFFER,
	.waits = true,
	.check = check_io,
	.start = start_io,
	.run = run_io,
	.resume = begin_io,
	.abort = abort_io,
};
