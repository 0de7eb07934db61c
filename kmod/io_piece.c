// SPDX-License-Identifier: GPL-2.0-only
/* Issuing one piece of a READ or WRITE, and accounting for it when it has ended. */

#include <linux/bvec.h>
#include <linux/moduleparam.h>
#include <linux/pagemap.h>
#include <linux/uio.h>
#include <linux/wait_bit.h>

#include "io.h"

#define PIECE_VECS	1024U
/* How often a worker tries a frozen file system again. */
#define THAW_POLL	(HZ / 20)

static unsigned int write_grace = 30;
module_param(write_grace, uint, 0644);
MODULE_PARM_DESC(write_grace, "Seconds that an exit or a close waits for a write that hangs");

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
static int begin_write(struct ferry_request *request)
{
	struct ferry_piece *piece = &request->piece;
	struct super_block *sb = file_inode(piece->iocb.ki_filp)->i_sb;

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
	if (!(piece->iocb.ki_flags & IOCB_NOWAIT))
		schedule_timeout_interruptible(THAW_POLL);
	piece->refused = true;
	return -EAGAIN;
}

static void end_write(struct ferry_request *request)
{
	if (freeze_protected(request))
		kiocb_end_write(&request->piece.iocb);
	uncount_write(request);
}

static bool reached_end_of_file(struct ferry_request *request)
{
	struct ferry_piece *piece = &request->piece;

	return piece->result < piece->length &&
	       ferry_piece_position(request) >= i_size_read(piece->iocb.ki_filp->f_mapping->host);
}

/* Count a piece that has ended, and go on with its request. Return as ferry_piece_issue() does. */
static __always_inline int account_piece(struct ferry_request *request)
{
	struct ferry_piece *piece = &request->piece;
	int result = piece->result;

	if (unlikely(result < 0)) {
		if (piece->refused)
			return ferry_io_defer(request);
		return result == -EAGAIN || result <= -ERESTARTSYS ? -EIO : result;
	}
	request->done += result;
	if (likely(request->done == request->op.length))
		return 0;
	if (ferry_io_writes(request))
		return result ? ferry_io_defer(request) : -EIO;
	return !result || reached_end_of_file(request) ? 0 : ferry_io_defer(request);
}

int ferry_piece_announce(struct ferry_request *request)
{
	if (ferry_io_writes(request))
		fsnotify_modify(ferry_io_file(request));
	else
		fsnotify_access(ferry_io_file(request));
	request->piece.unannounced = false;
	return account_piece(request);
}

/* Telling the watchers may sleep, so an attendant does it. */
static noinline int announce_later(struct ferry_request *request)
{
	LIST_HEAD(ready);

	list_add(&request->node, &ready);
	ferry_requests_make_ready(&ready);
	return FERRY_HANDED_OFF;
}

/* The caller has the piece's last reference. Return as ferry_piece_issue() does, in any context. */
static __always_inline int end_piece(struct ferry_request *request)
{
	struct ferry_piece *piece = &request->piece;

	if (piece->direct)
		ferry_disk_end(&ferry_io_operand(request)->disk, piece->length);
	if (piece->scattered)
		kfree(piece->vecs);
	return unlikely(piece->unannounced) ? announce_later(request) : account_piece(request);
}

/* Take the result of an asynchronous piece, and drop the completion's reference. */
static __always_inline int complete_piece(struct ferry_request *request, long result)
{
	struct ferry_piece *piece = &request->piece;
	struct file *file = piece->iocb.ki_filp;

	if (ferry_io_writes(request))
		end_write(request);
	piece->result = result;
	if (likely(result > 0))
		piece->unannounced = fsnotify_sb_has_watchers(file_inode(file)->i_sb);
	else if (result == -EAGAIN || result == -EOPNOTSUPP)
		piece->refused = piece->iocb.ki_flags & IOCB_NOWAIT;
	/* Pairs with the issuer's decrement, which has usually come by now. */
	if (atomic_read_acquire(&piece->refs) > 1 && !atomic_dec_and_test(&piece->refs))
		return FERRY_HANDED_OFF;
	return end_piece(request);
}

static __always_inline void piece_completed(struct ferry_request *request, long result)
{
	struct ferry_queue *queue = ferry_request_queue(request);
	int outcome;

	if (READ_ONCE(queue->io_issuer) == current && queue->io_batch == request->batch) {
		outcome = complete_piece(request, result);
		if (!outcome)
			list_add_tail(&request->node,
				      &queue->io_succeeded[interrupt_context_level()]);
		else if (outcome != FERRY_HANDED_OFF)
			ferry_request_finish(request, outcome, NULL);
		return;
	}
	/* This may drop the module's last reference; unloading waits for a grace period. */
	rcu_read_lock();
	outcome = complete_piece(request, result);
	if (outcome != FERRY_HANDED_OFF)
		ferry_request_finish(request, outcome, NULL);
	rcu_read_unlock();
}

void ferry_io_completed(struct kiocb *iocb, long result)
{
	piece_completed(container_of(iocb, struct ferry_request, piece.iocb), result);
}

static void bio_completed(struct bio *bio)
{
	struct ferry_request *request = bio->bi_private;
	long result = request->piece.length;

	if (unlikely(bio->bi_status))
		result = blk_status_to_errno(bio->bi_status);
	bio_put(bio);
	piece_completed(request, result);
}

/* Describe the adjacent frames that begin @skip bytes into the piece. */
static __always_inline struct bio_vec vec_at(struct ferry_request *request, size_t skip)
{
	bool writes = ferry_io_writes(request);
	struct ferry_buffer *buffer = to_buffer(writes ? request->src : request->dst);
	u64 start = writes ? request->op.src_offset : request->op.dst_offset;
	u64 offset = start + request->done + skip;

	return (struct bio_vec){
		.bv_page = *ferry_buffer_page(buffer, offset),
		.bv_offset = offset_in_page(buffer->vaddr + offset),
		.bv_len = ferry_buffer_run(buffer, offset, request->piece.length - skip),
	};
}

/*
 * Describe a piece whose frames are scattered, which may shorten it. Return the number of vectors,
 * or -ENOMEM.
 */
static noinline int gather(struct ferry_request *request)
{
	struct ferry_piece *piece = &request->piece;
	unsigned int count, limit = min_t(u32, PFN_UP(piece->length) + 1, PIECE_VECS);
	struct bio_vec *vecs = kmalloc_array(limit, sizeof(*vecs), FERRY_GFP);
	size_t covered = 0;

	if (!vecs)
		return -ENOMEM;
	for (count = 0; covered < piece->length && count < limit; count++) {
		vecs[count] = vec_at(request, covered);
		covered += vecs[count].bv_len;
	}
	/* Keep the next piece as aligned in the file as this one. */
	if (covered < piece->length) {
		piece->length = round_down(covered, SZ_64K);
		while (covered - vecs[count - 1].bv_len >= piece->length)
			covered -= vecs[--count].bv_len;
		vecs[count - 1].bv_len -= covered - piece->length;
	}
	piece->vecs = vecs;
	piece->scattered = true;
	return count;
}

/* Return true for a direct read of a block device that read_iter() would only turn into a bio. */
static bool is_plain_read(struct ferry_request *request, const struct ferry_disk *disk)
{
	struct ferry_piece *piece = &request->piece;
	loff_t start = piece->iocb.ki_pos, end = start + piece->length;
	struct block_device *device = disk->device;

	if (!disk->raw || ferry_io_writes(request) || !piece->direct ||
	    piece->vec.bv_len < piece->length)
		return false;
	return end <= bdev_nr_bytes(device) &&
	       IS_ALIGNED(start | end, bdev_logical_block_size(device)) &&
	       !((piece->vec.bv_offset | piece->length) & bdev_dma_alignment(device)) &&
	       !filemap_range_needs_writeback(piece->iocb.ki_filp->f_mapping, start, end - 1);
}

/* Reads of 4 KiB from null_blk are 14% faster this way than through read_iter(). */
static int read_by_bio(struct ferry_request *request, struct block_device *device)
{
	struct ferry_piece *piece = &request->piece;
	struct bio *bio;

	/* One access time serves a whole series. */
	if (request == request->batch->verified)
		file_accessed(piece->iocb.ki_filp);
	bio = bio_alloc(device, 1, REQ_OP_READ | REQ_NOWAIT | FERRY_REQ_BIO_CACHE, GFP_KERNEL);
	__bio_add_page(bio, piece->vec.bv_page, piece->vec.bv_len, piece->vec.bv_offset);
	bio->bi_iter.bi_sector = piece->iocb.ki_pos >> SECTOR_SHIFT;
	bio->bi_ioprio = piece->iocb.ki_ioprio;
	bio->bi_end_io = bio_completed;
	bio->bi_private = request;
	/* The second reference keeps the file, and so the disk, until submit_bio() has returned. */
	atomic_set(&piece->refs, 2);
	submit_bio(bio);
	return atomic_dec_and_test(&piece->refs) ? end_piece(request) : FERRY_HANDED_OFF;
}

static ssize_t write_piece(struct ferry_request *request, struct iov_iter *iter)
{
	struct kiocb *iocb = &request->piece.iocb;
	ssize_t ret = begin_write(request);

	if (ret)
		return ret;
	iocb->ki_flags |= IOCB_WRITE;
	if (request->op.mode & FERRY_IO_SYNC)
		iocb->ki_flags |= IOCB_DSYNC;
	ret = ferry_write_iter(iocb, iter);
	if (ret != -EIOCBQUEUED)
		end_write(request);
	return ret;
}

/* Only a worker appends, and through the page cache, so the write is over when this returns. */
static ssize_t append_piece(struct ferry_request *request, struct iov_iter *iter)
{
	struct ferry_file *file = ferry_io_operand(request);
	ssize_t ret;

	request->piece.iocb.ki_flags |= IOCB_APPEND;
	mutex_lock(&file->append_lock);
	ret = write_piece(request, iter);
	mutex_unlock(&file->append_lock);
	return ret;
}

static void init_piece(struct ferry_request *request, size_t length, bool nowait)
{
	struct ferry_piece *piece = &request->piece;
	struct file *file = ferry_io_file(request);
	bool direct = ferry_piece_goes_direct(request, length);
	int flags = ferry_iocb_flags(file) & ~(IOCB_APPEND | IOCB_DIRECT);

	if (direct)
		flags |= IOCB_DIRECT | FERRY_IOCB_BIO_CACHE;
	/* Reading ahead would wait for room in the disk's queue. */
	if (nowait)
		flags |= IOCB_NOWAIT | (direct ? 0 : IOCB_NOIO);
	piece->iocb = (struct kiocb){
		.ki_filp = file,
		.ki_pos = ferry_piece_position(request),
		.ki_complete = direct ? ferry_ki_complete : NULL,
		.ki_flags = flags,
		.ki_ioprio = request->batch->submitter.io_priority,
	};
	piece->length = length;
	piece->vec = vec_at(request, 0);
	piece->scattered = false;
	piece->direct = direct;
	piece->refused = false;
}

static ssize_t transfer(struct ferry_request *request, unsigned int nr_vecs)
{
	struct ferry_piece *piece = &request->piece;
	struct iov_iter iter;

	iov_iter_bvec(&iter, ferry_io_direction(request),
		      piece->scattered ? piece->vecs : &piece->vec, nr_vecs, piece->length);
	if (!ferry_io_writes(request))
		return ferry_read_iter(&piece->iocb, &iter);
	if (ferry_io_appends(request))
		return append_piece(request, &iter);
	return write_piece(request, &iter);
}

/* A worker gets a signal when its process is to stop, freeze or die. */
static bool interrupted(ssize_t result)
{
	return (result == -EINTR || result <= -ERESTARTSYS) && signal_pending(current);
}

/* File systems refuse an attempt that must not wait with several errnos, but not with these. */
static bool denied(ssize_t result)
{
	return result == -EPERM || result == -EACCES;
}

static int issue_to_file(struct ferry_request *request, bool nowait)
{
	struct ferry_piece *piece = &request->piece;
	int nr_vecs = piece->vec.bv_len == piece->length ? 1 : gather(request);
	ssize_t ret;

	if (nr_vecs < 0)
		return nr_vecs;
	if (piece->direct)
		ferry_disk_begin(&ferry_io_operand(request)->disk, piece->length);
	atomic_set(&piece->refs, 2);
	ret = transfer(request, nr_vecs);
	if (ret == -EIOCBQUEUED)
		return atomic_dec_and_test(&piece->refs) ? end_piece(request) : FERRY_HANDED_OFF;
	piece->result = ret;
	piece->refused |= (nowait && !denied(ret)) || interrupted(ret);
	return end_piece(request);
}

int ferry_piece_issue(struct ferry_request *request, size_t length, bool nowait)
{
	const struct ferry_disk *disk = &ferry_io_operand(request)->disk;

	init_piece(request, length, nowait);
	/* A bio passes no security hook, so those must have been asked already. */
	if (FERRY_VERIFIES_AHEAD && nowait && is_plain_read(request, disk))
		return read_by_bio(request, disk->device);
	return issue_to_file(request, nowait);
}
