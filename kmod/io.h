/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * File I/O, straight into a buffer's pages.
 *
 * A READ or WRITE goes in pieces, usually one. op_io.c decides whether each piece is allowed and
 * who issues it, and io_piece.c issues it. Direct I/O is asynchronous, and finishes from its
 * completion, in any context.
 */
#ifndef FERRY_IO_H
#define FERRY_IO_H

#include <linux/fs.h>

#include "disk.h"
#include "queue.h"

/* A file that is registered for READ and WRITE operations. It owns a reference to @file. */
struct ferry_file {
	struct ferry_object object;
	struct file *file;
	struct ferry_disk disk;
	/* The same file with O_APPEND, or NULL if the caller's did not append. */
	struct file *appender;
	/* Some file systems, such as 9p, let appends that run together overwrite each other. */
	struct mutex append_lock;
};

static inline bool ferry_io_writes(struct ferry_request *request)
{
	return request->op.opcode == FERRY_OP_WRITE;
}

static inline int ferry_io_direction(struct ferry_request *request)
{
	return ferry_io_writes(request) ? WRITE : READ;
}

static inline struct ferry_file *ferry_io_operand(struct ferry_request *request)
{
	return container_of(ferry_io_writes(request) ? request->dst : request->src,
			    struct ferry_file, object);
}

static inline bool ferry_io_appends(struct ferry_request *request)
{
	return unlikely(request->op.mode & FERRY_IO_APPEND) && ferry_io_writes(request) &&
	       ferry_io_operand(request)->appender;
}

static inline struct file *ferry_io_file(struct ferry_request *request)
{
	struct ferry_file *operand = ferry_io_operand(request);

	return ferry_io_appends(request) ? operand->appender : operand->file;
}

/* Return where in its file the whole transfer begins. */
static inline u64 ferry_io_offset(struct ferry_request *request)
{
	return ferry_io_writes(request) ? request->op.dst_offset : request->op.src_offset;
}

/* Return true if the request's process has exited or its Ferry file is closed. Any context. */
static inline bool ferry_io_orphaned(struct ferry_request *request)
{
	struct ferry_pool *pool = request->batch->submitter.pool;

	/* A kernel thread misses the exit of a process that had closed a file which lives on. */
	return ferry_pool_ended(pool) || !pid_has_task(pool->process, PIDTYPE_TGID) ||
	       READ_ONCE(ferry_request_queue(request)->client->released);
}

/*
 * Return where in its file the next piece begins. For an append this is only a forecast: the file
 * system finds the end under the inode's lock.
 */
static inline loff_t ferry_piece_position(struct ferry_request *request)
{
	if (ferry_io_appends(request))
		return i_size_read(file_inode(ferry_io_file(request)));
	return ferry_io_offset(request) + request->done;
}

/*
 * Return true if a next piece of @length would bypass the page cache. One that was cut short by an
 * end of file or a limit may have lost its alignment, and that of an append is not known.
 */
static inline bool ferry_piece_goes_direct(struct ferry_request *request, size_t length)
{
	return (request->op.mode & FERRY_IO_DIRECT) && !ferry_io_appends(request) &&
	       ferry_can_go_direct(ferry_io_file(request)) && PAGE_ALIGNED(request->done) &&
	       (request->done + length == request->op.length || PAGE_ALIGNED(length));
}

/* file.c */
int ferry_ioctl_file_register(struct ferry_call *call);

/* op_io.c */

/* Set up the backlog and the I/O jobs of a new queue. */
void ferry_io_init_queue(struct ferry_queue *queue);

/* Give @request to a worker, for its next piece, in any context. Return FERRY_HANDED_OFF. */
int ferry_io_defer(struct ferry_request *request);

/* io_piece.c */

/*
 * Issue the next piece. The caller has the submitter's credentials, and has had
 * ferry_verify_area() allow the piece. With @nowait, what would sleep is left to a worker. Return
 * as an opcode's start() does, but never FERRY_READY.
 */
int ferry_piece_issue(struct ferry_request *request, size_t length, bool nowait);

/* Tell the file's watchers of the piece that made @request ready, and return as above. */
int ferry_piece_announce(struct ferry_request *request);

/*
 * Sleep until the @writes of a pool or a client have landed. The caller has made
 * ferry_io_orphaned() true of them. This gives up once none has landed for the time in the module
 * parameter write_grace.
 */
void ferry_await_writes(atomic_t *writes);

#endif /* FERRY_IO_H */
