/* SPDX-License-Identifier: MIT */
/* Queues of file transfers that run in no order and are collected one by one. */
#ifndef SHIM_CORE_IO_QUEUE_H
#define SHIM_CORE_IO_QUEUE_H

#include <ferry/file.h>

#include "core/io/file.h"
#include "core/stream/stream.h"

/* An object (object.h) that any thread may use. Every file transfer goes through one. */
struct shim_io_queue;

struct shim_io_queue_config {
	uint32_t depth; /* 1 to FERRY_IO_MAX_DEPTH */
	uint64_t cookie; /* of the submitting call's first item; its API owns the queue */
	/* Takes the transfers that are never collected. */
	void (*discard)(const struct shim_io *ios, unsigned int count);
};

/* What observers of "io_starting" see of a submit. They run under the queue's submit_lock. */
struct shim_io_batch {
	struct shim_stream *stream;
	uint64_t cookie;
	struct shim_io *const *ios;
	uint32_t count;
	bool is_step; /* An observer sets this to make the transfers wait for what it has queued. */
};

/* Makes a queue. Fails with -EINVAL if the depth is out of range. */
int shim_io_queue_create(const struct shim_io_queue_config *config, void **handle);

/* One of @api's queues, with a reference, or NULL with a cause. */
struct shim_io_queue *shim_io_queue_get(const void *handle, enum shim_api api);
uint32_t shim_io_queue_depth(const struct shim_io_queue *queue);

/* Retires the handle, cancels, and waits for running transfers. */
void shim_io_queue_destroy(struct shim_io_queue *queue);
void shim_io_queue_destroy_all(enum shim_api api);

/*
 * Copies and starts all of @ios, or none. -EBUSY: too few slots are free, which is checked before
 * @ios is read. -ESHUTDOWN: the queue is being destroyed.
 */
int shim_io_submit(struct shim_io_queue *queue, const struct shim_io *ios, uint32_t count);

/*
 * Waits until @minimum are ready, no more are to come, or the deadline passes. @ios has room for
 * @capacity or FERRY_IO_MAX_DEPTH, whichever is less. Returns how many it wrote.
 */
int shim_io_collect(struct shim_io_queue *queue, struct shim_io *ios, uint32_t minimum,
		    uint32_t capacity, uint64_t deadline);

/* Transfers that have not started end with -ECANCELED. */
int shim_io_cancel(struct shim_io_queue *queue);

/* Runs one transfer to its end. Whatever fails, the code is in its result, and the cause is set. */
void shim_io_run(struct shim_io *io, uint64_t cookie);

#endif
