// SPDX-License-Identifier: GPL-2.0-only
/*
 * READ and WRITE: file I/O straight into a buffer's pages.
 *
 * A transfer goes in pieces, usually one. The submitter issues the first if that
 * needs no waiting. Whatever is refused or left over goes on the queue's backlog,
 * which a few workers serve in the submitter's name. Direct I/O is asynchronous
 * either way, and finishes from its completion, in any context.
 */

#include <linux/bvec.h>
#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/fsnotify.h>
#include <linux/uio.h>

#include "buffer.h"
#include "compat.h"
#include "queue.h"

#define PIECE_BYTES	SZ_16M
#define PIECE_VECS	1024U
#define INLINE_VECS	2U

/* One piece in flight. It lives as long as its bios, and like them is not charged to a cgroup. */
struct ferry_io {
	struct kiocb iocb;
	struct ferry_request *request;
	/* The completion may come before the issuing call returns, so each has a reference. */
	atomic_t refs;
	bool from_submitter;
	bool completed_later;
	size_t length;
	long result;
	struct bio_vec *vecs;
	struct bio_vec inline_vecs[INLINE_VECS];
};

static struct kmem_cache *io_cache;

static bool is_write(struct ferry_request *request)
{
	return request->op.opcode == FERRY_OP_WRITE;
}

static struct ferry_file *file_operand(struct ferry_request *request)
{
	return container_of(is_write(request) ? request->dst : request->src, struct ferry_file,
			    object);
}

static bool appends(struct ferry_request *request)
{
	return unlikely(request->op.mode & FERRY_IO_APPEND) && is_write(request) &&
	       file_operand(request)->appender;
}

static struct file *file_of(struct ferry_request *request)
{
	return appends(request) ? file_operand(request)->appender : file_operand(request)->file;
}

static u64 offset_of(struct ferry_request *request)
{
	return is_write(request) ? request->op.dst_offset : request->op.src_offset;
}

/* For an append this is only a forecast. The file system finds the end under the inode's lock. */
static loff_t position_of(struct ferry_request *request)
{
	if (appends(request))
		return i_size_read(file_inode(file_of(request)));
	return offset_of(request) + request->done;
}

static int add_to_backlog(struct ferry_request *request)
{
	struct ferry_queue *queue = ferry_request_queue(request);
	unsigned long flags, idle;

	spin_lock_irqsave(&queue->io_backlog.lock, flags);
	ferry_park(&queue->io_backlog, request);
	idle = ffz(queue->io_workers_busy);
	if (idle < FERRY_IO_WORKERS) {
		__set_bit(idle, &queue->io_workers_busy);
		queue_work(queue->client->user->io_workqueue, &queue->io_workers[idle].work);
	}
	spin_unlock_irqrestore(&queue->io_backlog.lock, flags);
	return FERRY_HANDED_OFF;
}

/* Count a finished piece. Return the request's result, or -EAGAIN if a worker must go on. */
static int account_piece(struct ferry_io *io)
{
	struct ferry_request *request = io->request;

	/* File systems use several errnos to refuse an attempt that must not wait, so retry all. */
	if (io->result < 0 && io->from_submitter &&
	    (!io->completed_later || io->result == -EAGAIN))
		return -EAGAIN;
	if (io->result < 0)
		return io->result == -EAGAIN || io->result <= -ERESTARTSYS ? -EIO : io->result;

	request->done += io->result;
	if (request->done == request->op.length)
		return 0;
	if (is_write(request))
		return io->result ? -EAGAIN : -EIO;
	if (!io->result || (io->result < io->length &&
			    position_of(request) >= i_size_read(file_of(request)->f_mapping->host)))
		return 0;
	return -EAGAIN;
}

static bool freeze_protected(struct ferry_request *request)
{
	return is_write(request) && S_ISREG(file_inode(file_of(request))->i_mode);
}

static void put_io(struct ferry_io *io)
{
	struct ferry_request *request = io->request;
	struct ferry_queue *queue = ferry_request_queue(request);
	int ret;

	if (!atomic_dec_and_test(&io->refs))
		return;
	ret = account_piece(io);
	if (io->vecs != io->inline_vecs)
		kfree(io->vecs);
	kmem_cache_free(io_cache, io);
	if (ret == -EAGAIN)
		add_to_backlog(request);
	/* I/O that ends at once, as from the page cache, is finished with the rest of the pass. */
	else if (!ret && in_task() && READ_ONCE(queue->io_issuer) == current)
		list_add_tail(&request->node, &queue->io_pass->succeeded);
	else
		ferry_request_finish(request, ret, NULL);
}

static void io_completed(struct kiocb *iocb, long result)
{
	struct ferry_io *io = container_of(iocb, struct ferry_io, iocb);

	/* This may drop the module's last reference; unloading waits for a grace period. */
	rcu_read_lock();
	if (freeze_protected(io->request))
		kiocb_end_write(iocb);
	io->result = result;
	io->completed_later = true;
	put_io(io);
	rcu_read_unlock();
}

/* Describe up to io->length bytes in at most @limit vectors, and return how many were used. */
static unsigned int fill_vecs(struct ferry_io *io, unsigned int limit, size_t *covered)
{
	struct ferry_request *request = io->request;
	struct ferry_buffer *buffer = to_buffer(is_write(request) ? request->src : request->dst);
	u64 offset = (is_write(request) ? request->op.src_offset : request->op.dst_offset) +
		     request->done;
	unsigned int count;

	for (*covered = 0, count = 0; *covered < io->length && count < limit; count++) {
		struct bio_vec *vec = &io->vecs[count];

		vec->bv_page = *ferry_buffer_page(buffer, offset);
		vec->bv_offset = offset_in_page(buffer->vaddr + offset);
		vec->bv_len = ferry_buffer_run(buffer, offset, io->length - *covered);
		offset += vec->bv_len;
		*covered += vec->bv_len;
	}
	return count;
}

static int build_iter(struct ferry_io *io, struct iov_iter *iter)
{
	unsigned int count, limit;
	size_t covered;

	io->vecs = io->inline_vecs;
	count = fill_vecs(io, INLINE_VECS, &covered);
	if (covered < io->length) {
		limit = min_t(size_t, PFN_UP(io->length) + 1, PIECE_VECS);
		io->vecs = kmalloc_array(limit, sizeof(*io->vecs), FERRY_GFP);
		if (!io->vecs)
			return -ENOMEM;
		count = fill_vecs(io, limit, &covered);
		/* Keep the next piece as aligned in the file as this one. */
		if (covered < io->length) {
			io->length = round_down(covered, SZ_64K);
			count = fill_vecs(io, limit, &covered);
		}
	}
	iov_iter_bvec(iter, is_write(io->request) ? WRITE : READ, io->vecs, count, io->length);
	return 0;
}

/* Older kernels' write helpers take no freeze protection and newer ones do, so use neither. */
static ssize_t write_piece(struct ferry_io *io, struct iov_iter *iter)
{
	struct file *file = io->iocb.ki_filp;
	struct super_block *sb = file_inode(file)->i_sb;
	bool protect = freeze_protected(io->request);
	ssize_t ret = rw_verify_area(WRITE, file, &io->iocb.ki_pos, io->length);

	if (ret)
		return ret;
	if (protect && io->from_submitter) {
		if (!sb_start_write_trylock(sb))
			return -EAGAIN;
		/* Tell lockdep that another context may end the write. */
		__sb_writers_release(sb, SB_FREEZE_WRITE);
	} else if (protect) {
		kiocb_start_write(&io->iocb);
	}
	io->iocb.ki_flags |= IOCB_WRITE;
	ret = file->f_op->write_iter(&io->iocb, iter);
	if (protect && ret != -EIOCBQUEUED)
		kiocb_end_write(&io->iocb);
	if (ret > 0 || ret == -EIOCBQUEUED)
		fsnotify_modify(file);
	return ret;
}

/* Only a worker appends, and through the page cache, so the write is over when this returns. */
static ssize_t append_piece(struct ferry_io *io, struct iov_iter *iter)
{
	struct ferry_file *file = file_operand(io->request);
	ssize_t ret;

	io->iocb.ki_flags |= IOCB_APPEND;
	mutex_lock(&file->append_lock);
	ret = write_piece(io, iter);
	mutex_unlock(&file->append_lock);
	return ret;
}

/* Return the next piece's length, or a negative errno. */
static ssize_t piece_length(struct ferry_request *request)
{
	u64 length = min_t(u64, request->op.length - request->done, PIECE_BYTES);
	u64 limit = request->batch->submitter.file_size_limit;
	struct file *file = file_of(request);
	loff_t position;

	if (!(file->f_mode & (is_write(request) ? FMODE_WRITE : FMODE_READ)))
		return -EBADF;
	if (!is_write(request) || !length)
		return length;
	if (!file->f_op->write_iter)
		return -EINVAL;
	/* Ignoring O_APPEND must not open up an append-only file. */
	if (IS_APPEND(file_inode(file)) && !appends(request))
		return -EPERM;
	if (!freeze_protected(request))
		return length;
	position = position_of(request);
	return position < limit ? min(length, limit - position) : -EFBIG;
}

/*
 * A piece that was cut short by an end of file or a limit may have lost its alignment, and that of
 * an append is not known beforehand.
 */
static bool goes_direct(struct ferry_request *request, size_t length)
{
	return (request->op.mode & FERRY_IO_DIRECT) && !appends(request) &&
	       (file_of(request)->f_mode & FMODE_CAN_ODIRECT) && PAGE_ALIGNED(request->done) &&
	       (request->done + length == request->op.length || PAGE_ALIGNED(length));
}

static int issue_piece(struct ferry_request *request, size_t length, bool from_submitter)
{
	struct ferry_io *io = kmem_cache_alloc(io_cache, GFP_KERNEL);
	struct file *file = file_of(request);
	struct iov_iter iter;
	ssize_t ret;

	if (!io)
		return -ENOMEM;
	io->request = request;
	io->length = length;
	io->from_submitter = from_submitter;
	io->completed_later = false;
	atomic_set(&io->refs, 2);

	init_sync_kiocb(&io->iocb, file);
	io->iocb.ki_pos = position_of(request);
	io->iocb.ki_ioprio = request->batch->submitter.io_priority;
	io->iocb.ki_flags &= ~(IOCB_APPEND | IOCB_DIRECT);
	if (is_write(request) && (request->op.mode & FERRY_IO_SYNC))
		io->iocb.ki_flags |= IOCB_DSYNC;
	if (goes_direct(request, length)) {
		io->iocb.ki_flags |= IOCB_DIRECT | FERRY_IOCB_BIO_CACHE;
		io->iocb.ki_complete = io_completed;
	}
	/* Direct I/O to a block device waits only for a tag, which beats a trip to a worker. */
	if (from_submitter && !(io->iocb.ki_complete && S_ISBLK(file_inode(file)->i_mode)))
		io->iocb.ki_flags |= IOCB_NOWAIT;

	ret = build_iter(io, &iter);
	if (!ret && appends(request))
		ret = append_piece(io, &iter);
	else if (!ret)
		ret = is_write(request) ? write_piece(io, &iter) :
					  vfs_iocb_iter_read(file, &io->iocb, &iter);
	if (ret != -EIOCBQUEUED) {
		io->result = ret;
		atomic_dec(&io->refs);
	}
	put_io(io);
	return FERRY_HANDED_OFF;
}

static void issue_as_submitter(struct ferry_request *request)
{
	struct ferry_impersonation state = ferry_submitter_enter(&request->batch->submitter);
	ssize_t ret = ferry_request_revoked(request) ? -EKEYREVOKED : piece_length(request);

	if (ret > 0)
		ret = issue_piece(request, ret, false);
	if (ret <= 0)
		ferry_request_finish(request, ret, NULL);
	ferry_submitter_leave(&state);
}

static void serve_backlog(struct work_struct *work)
{
	struct ferry_io_worker *worker = container_of(work, struct ferry_io_worker, work);
	struct ferry_queue *queue = worker->queue;
	struct ferry_waitlist *backlog = &queue->io_backlog;

	spin_lock_irq(&backlog->lock);
	while (backlog->count) {
		struct ferry_request *request;

		request = list_first_entry(&backlog->requests, typeof(*request), node);
		ferry_unpark(backlog, request);
		spin_unlock_irq(&backlog->lock);
		issue_as_submitter(request);
		cond_resched();
		spin_lock_irq(&backlog->lock);
	}
	__clear_bit(worker - queue->io_workers, &queue->io_workers_busy);
	spin_unlock_irq(&backlog->lock);
}

static int begin_io(struct ferry_request *request, struct ferry_pass *pass)
{
	ssize_t length = piece_length(request);
	struct file *file = file_of(request);

	request->resume_at = 0;
	if (length <= 0)
		return length;
	/* Only the submitter's threads, which share its credentials, may issue the I/O here. */
	if (current_cred() != request->batch->submitter.cred || (current->flags & PF_KTHREAD) ||
	    pass->no_inline_io || !(file->f_mode & FMODE_NOWAIT))
		return add_to_backlog(request);

	if (goes_direct(request, length)) {
		ferry_plug_expect(request->batch->count - ferry_request_index(request));
	} else {
		/* An attempt that must not wait may stop halfway, which would tear an append. */
		if (pass->spent + length > FERRY_PASS_BUDGET ||
		    (request->op.mode & (FERRY_IO_SYNC | FERRY_IO_APPEND)))
			return add_to_backlog(request);
		pass->spent += length;
	}
	return issue_piece(request, length, true);
}

static int start_io(struct ferry_request *request, struct ferry_pass *pass)
{
	ktime_t until = ferry_request_reserve_link(request);

	return until ? ferry_request_pace(request, until, pass) : begin_io(request, pass);
}

/* A transfer that has moved bytes must not be reported as cancelled, so it goes on. */
static void abort_io(struct ferry_request *request, int error)
{
	if (request->done)
		add_to_backlog(request);
	else
		ferry_request_finish(request, error, NULL);
}

static int check_io(struct ferry_request *request)
{
	struct ferry_submitter *submitter = &request->batch->submitter;

	if (request->op.mode & ~(FERRY_IO_DIRECT | FERRY_IO_SYNC | FERRY_IO_APPEND))
		return -EOPNOTSUPP;
	if (ferry_check_range(offset_of(request), request->op.length, LLONG_MAX))
		return -EOVERFLOW;
	if (!submitter->cred)
		ferry_submitter_capture(submitter);
	return 0;
}

void ferry_io_init_queue(struct ferry_queue *queue)
{
	int i;

	ferry_waitlist_init(&queue->io_backlog);
	for (i = 0; i < FERRY_IO_WORKERS; i++) {
		INIT_WORK(&queue->io_workers[i].work, serve_backlog);
		queue->io_workers[i].queue = queue;
	}
}

void ferry_io_release_queue(struct ferry_queue *queue)
{
	unsigned long busy;
	int i;

	spin_lock_irq(&queue->io_backlog.lock);
	busy = queue->io_workers_busy;
	spin_unlock_irq(&queue->io_backlog.lock);
	for_each_set_bit(i, &busy, FERRY_IO_WORKERS)
		cancel_work_sync(&queue->io_workers[i].work);
}

int ferry_io_init(void)
{
	io_cache = KMEM_CACHE(ferry_io, 0);
	return io_cache ? 0 : -ENOMEM;
}

void ferry_io_exit(void)
{
	kmem_cache_destroy(io_cache);
}

const struct ferry_op_type ferry_read = {
	.fields = FERRY_USES_TRANSFER | FERRY_USES_MODE,
	.dst_types = FERRY_BUFFER,
	.src_types = FERRY_FILE,
	.waits = true,
	.check = check_io,
	.start = start_io,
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
	.resume = begin_io,
	.abort = abort_io,
};
