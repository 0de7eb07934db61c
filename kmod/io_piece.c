// SPDX-License-Identifier: GPL-2.0-only
/* Issuing one piece of a READ or WRITE, and accounting for it when it has ended. */

#include <linux/bvec.h>
#include <linux/moduleparam.h>
#include <linux/uio.h>
#include <linux/wait_bit.h>

#include "compat.h"
#include "io.h"

#define PIECE_BYTES	SZ_16M
#define PIECE_VECS	1024U
#define INLINE_VECS	2U
/* How often a worker tries a frozen file system again. */
#define THAW_POLL	(HZ / 20)

static unsigned int write_grace = 30;
module_param(write_grace, uint, 0644);
MODULE_PARM_DESC(write_grace, "Seconds that an exit or a close waits for a write that hangs");

/* One piece in flight. It lives as long as its bios, and like them is not charged to a cgroup. */
struct ferry_io {
	struct kiocb iocb;
	struct ferry_request *request;
	/* The completion may come before the issuing call returns, so each has a reference. */
	atomic_t refs;
	bool direct;
	bool completed_later;
	/* An error says only that the piece must be issued again. */
	bool refused;
	size_t length;
	long result;
	struct bio_vec *vecs;
	struct bio_vec inline_vecs[INLINE_VECS];
};

static struct kmem_cache *io_cache;

/* For an append this is only a forecast. The file system finds the end under the inode's lock. */
static loff_t position_of(struct ferry_request *request)
{
	if (ferry_io_appends(request))
		return i_size_read(file_inode(ferry_io_file(request)));
	return ferry_io_offset(request) + request->done;
}

static bool freeze_protected(struct ferry_request *request)
{
	return ferry_io_writes(request) && S_ISREG(file_inode(ferry_io_file(request))->i_mode);
}

void ferry_await_writes(atomic_t *writes)
{
	unsigned long grace = (unsigned long)READ_ONCE(write_grace) * HZ;
	int before, left;

	/* Pairs with the barrier in begin_write(). */
	smp_mb();
	for (left = atomic_read(writes); left; left = atomic_read(writes)) {
		before = left;
		wait_var_event_timeout(writes, !atomic_read(writes), grace);
		if (atomic_read(writes) >= before) {
			pr_notice_ratelimited("ferry: a write of %s[%d] hangs, and may still land\n",
					      current->comm, task_tgid_nr(current));
			return;
		}
	}
}

static void count_landed(atomic_t *writes)
{
	if (atomic_dec_and_test(writes))
		wake_up_var(writes);
}

static void uncount_write(struct ferry_request *request)
{
	count_landed(&request->batch->submitter.pool->writes);
	count_landed(&ferry_request_queue(request)->client->writes);
}

/* A worker never blocks on a frozen file system, as the write would then outlast its process. */
static int begin_write(struct ferry_io *io)
{
	struct ferry_request *request = io->request;
	struct super_block *sb = file_inode(io->iocb.ki_filp)->i_sb;

	atomic_inc(&request->batch->submitter.pool->writes);
	atomic_inc(&ferry_request_queue(request)->client->writes);
	/* Either this sees the exit, or ferry_await_writes() sees this write. */
	smp_mb__after_atomic();
	if (ferry_io_orphaned(request)) {
		uncount_write(request);
		return -ECANCELED;
	}
	if (!freeze_protected(request))
		return 0;
	if (sb_start_write_trylock(sb)) {
		/* Tell lockdep that another context may end the write. */
		__sb_writers_release(sb, SB_FREEZE_WRITE);
		return 0;
	}
	uncount_write(request);
	if (!(io->iocb.ki_flags & IOCB_NOWAIT))
		schedule_timeout_interruptible(THAW_POLL);
	io->refused = true;
	return -EAGAIN;
}

static void end_write(struct ferry_io *io)
{
	if (freeze_protected(io->request))
		kiocb_end_write(&io->iocb);
	uncount_write(io->request);
}

/* Count a finished piece. Return the request's result, or -EAGAIN if a worker must go on. */
static __always_inline int account_piece(struct ferry_io *io)
{
	struct ferry_request *request = io->request;

	if (io->result < 0 && io->refused)
		return -EAGAIN;
	if (io->result < 0)
		return io->result == -EAGAIN || io->result <= -ERESTARTSYS ? -EIO : io->result;

	request->done += io->result;
	if (request->done == request->op.length)
		return 0;
	if (ferry_io_writes(request))
		return io->result ? -EAGAIN : -EIO;
	if (!io->result || (io->result < io->length &&
			    position_of(request) >= i_size_read(io->iocb.ki_filp->f_mapping->host)))
		return 0;
	return -EAGAIN;
}

static __always_inline int go_on(struct ferry_request *request, int result)
{
	return result == -EAGAIN ? ferry_io_defer(request) : result;
}

int ferry_piece_announce(struct ferry_request *request)
{
	if (ferry_io_writes(request))
		fsnotify_modify(ferry_io_file(request));
	else
		fsnotify_access(ferry_io_file(request));
	request->unannounced = false;
	return go_on(request, request->piece_result);
}

/* The last reference ends the piece. Return as ferry_piece_issue() does, in any context. */
static __always_inline int put_io(struct ferry_io *io)
{
	struct ferry_request *request = io->request;
	struct file *file = io->iocb.ki_filp;
	LIST_HEAD(ready);

	if (!atomic_dec_and_test(&io->refs))
		return FERRY_HANDED_OFF;
	if (io->direct)
		ferry_disk_end(&ferry_io_operand(request)->disk, io->length);
	request->piece_result = account_piece(io);
	request->unannounced = io->completed_later && io->result > 0 &&
			       fsnotify_sb_has_watchers(file_inode(file)->i_sb);
	if (io->vecs != io->inline_vecs)
		kfree(io->vecs);
	kmem_cache_free(io_cache, io);
	if (!request->unannounced)
		return go_on(request, request->piece_result);

	/* Telling the watchers may sleep, so an attendant does it. */
	list_add(&request->node, &ready);
	ferry_requests_make_ready(&ready);
	return FERRY_HANDED_OFF;
}

static void io_completed(struct kiocb *iocb, long result)
{
	struct ferry_io *io = container_of(iocb, struct ferry_io, iocb);
	struct ferry_request *request = io->request;
	struct ferry_queue *queue = ferry_request_queue(request);
	int outcome;

	/* This may drop the module's last reference; unloading waits for a grace period. */
	rcu_read_lock();
	if (ferry_io_writes(request))
		end_write(io);
	io->result = result;
	io->refused = (result == -EAGAIN || result == -EOPNOTSUPP) &&
		      (iocb->ki_flags & IOCB_NOWAIT);
	io->completed_later = true;
	outcome = put_io(io);
	if (!outcome && in_task() && READ_ONCE(queue->io_issuer) == current)
		list_add_tail(&request->node, &queue->io_succeeded);
	else if (outcome != FERRY_HANDED_OFF)
		ferry_request_finish(request, outcome, NULL);
	rcu_read_unlock();
}

/* Describe up to io->length bytes in at most @limit vectors, and return how many were used. */
static unsigned int fill_vecs(struct ferry_io *io, unsigned int limit, size_t *covered)
{
	struct ferry_request *request = io->request;
	bool writes = ferry_io_writes(request);
	struct ferry_buffer *buffer = to_buffer(writes ? request->src : request->dst);
	u64 offset = (writes ? request->op.src_offset : request->op.dst_offset) + request->done;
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
	iov_iter_bvec(iter, ferry_io_writes(io->request) ? WRITE : READ, io->vecs, count,
		      io->length);
	return 0;
}

/* Older kernels' write helpers take no freeze protection and newer ones do, so use neither. */
static ssize_t write_piece(struct ferry_io *io, struct iov_iter *iter)
{
	struct file *file = io->iocb.ki_filp;
	ssize_t ret = rw_verify_area(WRITE, file, &io->iocb.ki_pos, io->length) ?: begin_write(io);

	if (ret)
		return ret;
	io->iocb.ki_flags |= IOCB_WRITE;
	ret = file->f_op->write_iter(&io->iocb, iter);
	if (ret != -EIOCBQUEUED)
		end_write(io);
	if (ret > 0)
		fsnotify_modify(file);
	return ret;
}

/* Only a worker appends, and through the page cache, so the write is over when this returns. */
static ssize_t append_piece(struct ferry_io *io, struct iov_iter *iter)
{
	struct ferry_file *file = ferry_io_operand(io->request);
	ssize_t ret;

	io->iocb.ki_flags |= IOCB_APPEND;
	mutex_lock(&file->append_lock);
	ret = write_piece(io, iter);
	mutex_unlock(&file->append_lock);
	return ret;
}

ssize_t ferry_piece_length(struct ferry_request *request)
{
	u64 length = min_t(u64, request->op.length - request->done, PIECE_BYTES);
	u64 limit = request->batch->submitter.file_size_limit;
	struct file *file = ferry_io_file(request);
	loff_t position;

	if (!(file->f_mode & (ferry_io_writes(request) ? FMODE_WRITE : FMODE_READ)))
		return -EBADF;
	if (!ferry_io_writes(request) || !length)
		return length;
	if (!file->f_op->write_iter)
		return -EINVAL;
	/* Ignoring O_APPEND must not open up an append-only file. */
	if (IS_APPEND(file_inode(file)) && !ferry_io_appends(request))
		return -EPERM;
	if (!freeze_protected(request))
		return length;
	position = position_of(request);
	return position < limit ? min(length, limit - position) : -EFBIG;
}

static void init_io(struct ferry_io *io, struct ferry_request *request, size_t length, bool nowait)
{
	io->request = request;
	io->length = length;
	io->direct = ferry_piece_goes_direct(request, length);
	io->completed_later = false;
	io->refused = false;
	atomic_set(&io->refs, 2);

	init_sync_kiocb(&io->iocb, ferry_io_file(request));
	io->iocb.ki_pos = position_of(request);
	io->iocb.ki_ioprio = request->batch->submitter.io_priority;
	io->iocb.ki_flags &= ~(IOCB_APPEND | IOCB_DIRECT);
	if (ferry_io_writes(request) && (request->op.mode & FERRY_IO_SYNC))
		io->iocb.ki_flags |= IOCB_DSYNC;
	if (io->direct) {
		io->iocb.ki_flags |= IOCB_DIRECT | FERRY_IOCB_BIO_CACHE;
		io->iocb.ki_complete = io_completed;
	}
	/* Reading ahead would wait for room in the disk's queue. */
	if (nowait)
		io->iocb.ki_flags |= IOCB_NOWAIT | (io->direct ? 0 : IOCB_NOIO);
}

static ssize_t transfer(struct ferry_io *io, struct iov_iter *iter)
{
	if (ferry_io_appends(io->request))
		return append_piece(io, iter);
	if (ferry_io_writes(io->request))
		return write_piece(io, iter);
	return vfs_iocb_iter_read(io->iocb.ki_filp, &io->iocb, iter);
}

/* A worker gets a signal when its process is to stop, freeze or die. */
static bool interrupted(ssize_t result)
{
	return (result == -EINTR || result <= -ERESTARTSYS) && signal_pending(current);
}

int ferry_piece_issue(struct ferry_request *request, size_t length, bool nowait)
{
	struct ferry_io *io = kmem_cache_alloc(io_cache, GFP_KERNEL);
	unsigned long sleeps = current->nvcsw, start = jiffies;
	struct iov_iter iter;
	ssize_t ret;

	if (!io)
		return -ENOMEM;
	init_io(io, request, length, nowait);
	ret = build_iter(io, &iter);
	if (io->direct)
		ferry_disk_begin(&ferry_io_operand(request)->disk, io->length);
	ret = ret ?: transfer(io, &iter);
	if (nowait && io->direct && current->nvcsw != sleeps)
		ferry_disk_congested(&ferry_io_operand(request)->disk, jiffies - start);

	if (ret != -EIOCBQUEUED) {
		io->result = ret;
		/* File systems refuse an attempt that must not wait with several errnos. */
		io->refused |= nowait || interrupted(ret);
		atomic_dec(&io->refs);
	}
	return put_io(io);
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
