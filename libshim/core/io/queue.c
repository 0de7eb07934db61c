// SPDX-License-Identifier: MIT
/*
 * I/O queues. A transfer waits in a slot while the driver runs its operation, whose cookie has the
 * slot's number in its extra bits. A transfer whose result is known beforehand runs as a NOP, so
 * that the driver's records alone decide when a wait ends.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "core/base/fork.h"
#include "core/io/queue.h"

struct shim_io_queue {
	struct shim_object object;
	struct shim_io_queue_config config;
	struct shim_stream *stream;
	SLIST_ENTRY(shim_io_queue) idle_link;

	pthread_mutex_t submit_lock; /* It guards @closed, and keeps a cancel out of a submit. */
	bool closed;
	atomic_uint submits; /* Raising it publishes the slots to a collector. */

	pthread_mutex_t slot_lock; /* It guards the rest, but for the contents of the slots. */
	uint32_t collectors; /* This many threads are in shim_io_collect(). */
	/* shim_io_count_ended() has taken these slots' records. They are collected first. */
	uint32_t ended_count;
	uint8_t ended_slots[FERRY_IO_MAX_DEPTH];
	uint32_t free_count;
	uint8_t free_slots[FERRY_IO_MAX_DEPTH];

	struct shim_io slots[];
};

/* shim_io_run() borrows these queues, which have one slot and no handle, and are never freed. */
static SHIM_PER_PROCESS pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS SLIST_HEAD(, shim_io_queue) idle_queues;

static void free_queue(void *object)
{
	struct shim_io_queue *queue = object;

	shim_stream_destroy(queue->stream, false);
	free(queue);
}

static const struct shim_object_type queue_type = { "batch of file I/O", free_queue };

static int alloc_queue(const struct shim_io_queue_config *config, struct shim_io_queue **result)
{
	const struct shim_stream_config stream = {
		.api = shim_cookie_api(config->cookie),
		.device = FERRY_DEVICE_HOST,
		.records = config->depth,
	};
	struct shim_io_queue *queue;
	int err;

	queue = calloc(1, sizeof(*queue) + config->depth * sizeof(*queue->slots));
	if (!queue)
		return shim_no_memory();
	queue->config = *config;
	pthread_mutex_init(&queue->submit_lock, NULL);
	pthread_mutex_init(&queue->slot_lock, NULL);
	for (; queue->free_count < config->depth; queue->free_count++)
		queue->free_slots[queue->free_count] = queue->free_count;

	err = shim_stream_create(&stream, &queue->stream);
	if (err)
		free(queue);
	else
		*result = queue;
	return err;
}

int shim_io_queue_create(const struct shim_io_queue_config *config, void **handle)
{
	struct shim_io_queue *queue;
	int err;

	if (!config->depth || config->depth > FERRY_IO_MAX_DEPTH)
		return shim_fail(-EINVAL, "a batch has 1 to %d slots, not %u", FERRY_IO_MAX_DEPTH,
				 config->depth);
	err = alloc_queue(config, &queue);
	return err ?: shim_object_finish(queue, &queue_type, 0, handle);
}

struct shim_io_queue *shim_io_queue_get(const void *handle, enum shim_api api)
{
	struct shim_io_queue *queue = shim_object_get(handle, &queue_type);

	if (queue && shim_cookie_api(queue->config.cookie) != api) {
		shim_object_put(queue);
		return shim_fail(NULL, "%p is a batch of another API", handle);
	}
	return queue;
}

uint32_t shim_io_queue_depth(const struct shim_io_queue *queue)
{
	return queue->config.depth;
}

static int take_slots(struct shim_io_queue *queue, uint8_t *slots, uint32_t count)
{
	SHIM_LOCKED(&queue->slot_lock);

	if (count > queue->free_count)
		return shim_fail(
			-EBUSY,
			"%u entries do not fit in the %u free slots of %u; an entry holds its slot until it is collected",
			count, queue->free_count, queue->config.depth);
	queue->free_count -= count;
	memcpy(slots, queue->free_slots + queue->free_count, count);
	return 0;
}

/* The caller holds slot_lock. */
static void return_slots(struct shim_io_queue *queue, const uint8_t *slots, uint32_t count)
{
	memcpy(queue->free_slots + queue->free_count, slots, count);
	queue->free_count += count;
}

static struct ferry_op make_op(const struct shim_io *io, uint64_t cookie)
{
	struct ferry_op op = { .opcode = FERRY_OP_NOP, .flags = FERRY_OP_RECORD, .cookie = cookie };

	if (io->result || !io->length)
		return op;
	op.link = io->memory.link;
	op.mode = io->mode;
	op.length = io->length;
	if (io->write) {
		op.opcode = FERRY_OP_WRITE;
		op.dst = io->file->handle;
		op.dst_offset = io->offset;
		op.src = io->memory.handle;
		op.src_offset = io->memory.offset;
	} else {
		op.opcode = FERRY_OP_READ;
		op.dst = io->memory.handle;
		op.dst_offset = io->memory.offset;
		op.src = io->file->handle;
		op.src_offset = io->offset;
	}
	return op;
}

int shim_io_submit(struct shim_io_queue *queue, const struct shim_io *ios, uint32_t count)
{
	struct shim_io *queued[FERRY_IO_MAX_DEPTH];
	struct shim_io_batch batch = { queue->stream, queue->config.cookie, queued, count, false };
	struct ferry_op ops[FERRY_IO_MAX_DEPTH];
	uint8_t slots[FERRY_IO_MAX_DEPTH];
	int err;

	SHIM_LOCKED(&queue->submit_lock);

	if (queue->closed)
		return shim_fail(-ESHUTDOWN, "the batch is being destroyed");
	err = take_slots(queue, slots, count);
	if (err || !count)
		return err;

	for (uint32_t i = 0; i < count; i++) {
		queued[i] = &queue->slots[slots[i]];
		*queued[i] = ios[i];
	}
	err = shim_ask(io_starting, &batch);
	for (uint32_t i = 0; i < count; i++)
		ops[i] = make_op(queued[i], shim_cookie_with_extra(batch.cookie | i, slots[i]));
	if (unlikely(batch.is_step))
		ops[0].flags |= FERRY_OP_STEP;
	atomic_fetch_add_explicit(&queue->submits, 1, memory_order_release);
	if (!err)
		err = shim_stream_submit(queue->stream, ops, count, NULL);
	if (err) {
		SHIM_LOCKED(&queue->slot_lock);

		return_slots(queue, slots, count);
	}
	return err;
}

/* Takes records from the driver into their slots, and lists those. Returns a count or an errno. */
static int take_records(struct shim_io_queue *queue, uint8_t *slots, uint32_t minimum,
			uint32_t capacity, uint64_t deadline)
{
	struct ferry_record records[FERRY_IO_MAX_DEPTH];
	int count = shim_stream_collect(queue->stream, records, minimum, capacity,
					minimum ? deadline : 0);

	/* The driver orders this after the submit too, but ThreadSanitizer cannot see that. */
	(void)atomic_load_explicit(&queue->submits, memory_order_acquire);
	for (int i = 0; i < count; i++) {
		struct shim_io *io;

		slots[i] = shim_cookie_extra(records[i].cookie);
		io = &queue->slots[slots[i]];
		io->duration_ns = records[i].end_ns - records[i].start_ns;
		/* A failure in the driver, such as a cancel, overrides an injected fault. */
		if (records[i].result < 0)
			io->effect = SHIM_IO_NORMAL;
		if (records[i].result)
			io->result = records[i].result;
	}
	return count;
}

/* Lists up to @capacity of the slots that are known to have ended, and returns how many. */
static uint32_t begin_collect(struct shim_io_queue *queue, uint8_t *slots, uint32_t capacity)
{
	SHIM_LOCKED(&queue->slot_lock);
	uint32_t count = MIN(queue->ended_count, capacity);

	queue->collectors++;
	if (unlikely(count)) {
		memcpy(slots, queue->ended_slots, count);
		queue->ended_count -= count;
		memmove(queue->ended_slots, queue->ended_slots + count, queue->ended_count);
	}
	return count;
}

int shim_io_collect(struct shim_io_queue *queue, struct shim_io *ios, uint32_t minimum,
		    uint32_t capacity, uint64_t deadline)
{
	uint8_t slots[FERRY_IO_MAX_DEPTH];
	uint32_t count;
	int taken = 0;

	capacity = MIN(capacity, queue->config.depth);
	minimum = MIN(minimum, capacity);
	count = begin_collect(queue, slots, capacity);
	if (!count || count < capacity)
		taken = take_records(queue, slots + count, minimum - MIN(minimum, count),
				     capacity - count, deadline);
	count += MAX(taken, 0);
	for (uint32_t i = 0; i < count; i++)
		ios[i] = queue->slots[slots[i]];

	SHIM_LOCKED(&queue->slot_lock);

	queue->collectors--;
	return_slots(queue, slots, count);
	return count ? (int)count : taken;
}

static int count_ended(struct shim_io_queue *queue, const struct shim_registration *registration)
{
	SHIM_LOCKED(&queue->slot_lock);
	int count = 0;

	/* A collector may be waiting in the driver for these very records. */
	while (!queue->collectors && queue->ended_count < queue->config.depth) {
		int taken = take_records(queue, queue->ended_slots + queue->ended_count, 0,
					 queue->config.depth - queue->ended_count, 0);

		if (taken <= 0)
			break;
		queue->ended_count += taken;
	}
	for (uint32_t i = 0; i < queue->ended_count; i++) {
		const struct shim_io *io = &queue->slots[queue->ended_slots[i]];

		count += io->buffer == registration || &io->file->registration == registration;
	}
	return count;
}

int shim_io_count_ended(enum shim_api api, const struct shim_registration *registration)
{
	int count = 0;

	shim_for_each_object(shim_io_queue, queue, &queue_type) {
		if (shim_cookie_api(queue->config.cookie) == api)
			count += count_ended(queue, registration);
	}
	return count;
}

int shim_io_cancel(struct shim_io_queue *queue)
{
	SHIM_LOCKED(&queue->submit_lock);

	return shim_stream_abort(queue->stream);
}

void shim_io_queue_destroy(struct shim_io_queue *queue)
{
	struct shim_io ios[FERRY_IO_MAX_DEPTH];
	int count;

	shim_object_retire(queue);
	pthread_mutex_lock(&queue->submit_lock);
	queue->closed = true;
	pthread_mutex_unlock(&queue->submit_lock);

	shim_io_cancel(queue);
	while ((count = shim_io_collect(queue, ios, 1, ARRAY_SIZE(ios), FERRY_FOREVER)) > 0)
		queue->config.discard(ios, count);
}

void shim_io_queue_destroy_all(enum shim_api api)
{
	shim_for_each_object(shim_io_queue, queue, &queue_type) {
		if (shim_cookie_api(queue->config.cookie) == api)
			shim_io_queue_destroy(queue);
	}
}

static int borrow_queue(uint64_t cookie, struct shim_io_queue **queue)
{
	struct shim_io_queue_config config = { .depth = 1, .cookie = cookie };

	SHIM_LOCKED(&idle_lock);

	*queue = SLIST_FIRST(&idle_queues);
	if (!*queue)
		return alloc_queue(&config, queue);
	SLIST_REMOVE_HEAD(&idle_queues, idle_link);
	(*queue)->config = config;
	return 0;
}

void shim_io_run(struct shim_io *io, uint64_t cookie)
{
	struct shim_io_queue *queue;
	int err = borrow_queue(cookie, &queue);

	if (err) {
		io->result = err;
		return;
	}
	err = shim_io_submit(queue, io, 1);
	if (!err)
		err = shim_io_collect(queue, io, 1, 1, FERRY_FOREVER);
	if (err < 0)
		io->result = err;
	else if (io->result < 0)
		shim_io_set_cause(io, NULL);

	SHIM_LOCKED(&idle_lock);

	SLIST_INSERT_HEAD(&idle_queues, queue, idle_link);
}
