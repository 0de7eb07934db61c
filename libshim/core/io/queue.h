/* SPDX-License-Identifier: MIT */
/* I/O queues, whose transfers run in no order and are collected one by one. */
#ifndef SHIM_CORE_IO_QUEUE_H
#define SHIM_CORE_IO_QUEUE_H

#include <ferry/file.h>

#include "core/io/file.h"
#include "core/stream/stream.h"

/* A queue is an object (object.h) that any thread may use. Every transfer goes through one. */
struct shim_io_queue;

struct shim_io_queue_config {
	uint32_t depth; /* It has this many slots, from 1 to FERRY_IO_MAX_DEPTH. */
	uint64_t cookie; /* It names item 0 of the submitting call, whose API owns the queue. */
	/* Takes the transfers that have not been collected when the queue is destroyed. */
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

/* Makes a queue and gives its handle. Fails with -EINVAL if the depth is out of range. */
int shim_io_queue_create(const struct shim_io_queue_config *config, void **handle);

/* Returns one of @api's queues with a reference, or NULL with a cause. */
struct shim_io_queue *shim_io_queue_get(const void *handle, enum shim_api api);

/* Returns the number of slots. */
uint32_t shim_io_queue_depth(const struct shim_io_queue *queue);

/* Retires the handle, cancels the transfers that have not started, and waits for the others. */
void shim_io_queue_destroy(struct shim_io_queue *queue);

/* Destroys all of @api's queues in that way. */
void shim_io_queue_destroy_all(enum shim_api api);

/*
 * Copies and starts all of @ios, or none. Each keeps a slot until it is collected. If too few slots
 * are free, this fails with -EBUSY before it reads @ios. It fails with -ESHUTDOWN if the queue is
 * being destroyed.
 */
int shim_io_submit(struct shim_io_queue *queue, const struct shim_io *ios, uint32_t count);

/*
 * Waits until @minimum transfers have finished, no more are to come, or the deadline passes. @ios
 * has room for @capacity or FERRY_IO_MAX_DEPTH, whichever is less. Returns how many it wrote, or a
 * negative errno. It sets no cause for a transfer that failed.
 */
int shim_io_collect(struct shim_io_queue *queue, struct shim_io *ios, uint32_t minimum,
		    uint32_t capacity, uint64_t deadline);

/*
 * Counts the transfers of a file or a buffer that have ended in @api's queues, and are yet to be
 * collected. It may miss those of a queue from which another thread is collecting just then.
 */
int shim_io_count_ended(enum shim_api api, const struct shim_registration *registration);

/* Ends the transfers that have not started with -ECANCELED. They must still be collected. */
int shim_io_cancel(struct shim_io_queue *queue);

/*
 * Runs one transfer to its end. If anything fails, its result is the errno, and the cause is set.
 */
void shim_io_run(struct shim_io *io, uint64_t cookie);

#endif
