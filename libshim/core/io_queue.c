// SPDX-License-Identifier: MIT
/*
 * A transfer waits in a slot while the driver runs its operation, whose cookie has the slot's
 * number as its extra. One whose result is known beforehand runs as a NOP, so that the driver's
 * records alone decide when a wait ends.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/internal.h"
#include "core/io_queue.h"

/* The random schedule waits for all of a submit for its hold, but gives a disk at least this. */
#define MIN_GATHER_NS (2 * NSEC_PER_SEC)

struct slot {
	struct shim_io io;
	uint64_t sequence;
};

/* Lock order: submit_lock or gather_lock, then slot_lock. */
struct shim_io_queue {
	struct shim_object object;
	struct shim_io_queue_config config;
	struct shim_stream *stream;
	struct shim_io_queue *next_idle;

	pthread_mutex_t submit_lock;
	bool closed;
	_Atomic uint64_t submitted; /* its store publishes the slots to a collector */
	_Atomic uint64_t gather_deadline;
	struct shim_stream *timer; /* for FERRY_FAULT's delay, as is the counter */
	uint32_t silent_counter;

	pthread_mutex_t slot_lock;
	uint32_t free_count;
	uint8_t free_slots[FERRY_IO_MAX_DEPTH];

	pthread_mutex_t gather_lock;
	uint32_t gathered_count;
	uint8_t gathered[FERRY_IO_MAX_DEPTH];

	struct slot slots[];
};

/* Queues of one slot, for shim_io_run(). */
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static struct shim_io_queue *idle_queues;

SHIM_AFTER_FORK(forget_idle_queues)
{
	pthread_mutex_init(&idle_lock, NULL);
	idle_queues = NULL;
}

static void free_queue(void *object)
{
	struct shim_io_queue *queue = object;

	if (queue->timer)
		shim_stream_destroy(queue->timer, false);
	shim_sys_destroy(queue->silent_counter);
	shim_stream_destroy(queue->stream, false);
	free(queue);
}

static const struct shim_object_type queue_type = { "batch of file I/O", free_queue };

static int create_stream(const struct shim_io_queue *queue, struct shim_stream **stream)
{
	struct shim_stream_config config = {
		.api = shim_cookie_api(queue->config.cookie),
		.device = FERRY_DEVICE_HOST,
		.records = queue->config.depth,
	};

	return shim_stream_create(&config, stream);
}

static int alloc_queue(const struct shim_io_queue_config *config, struct shim_io_queue **result)
{
	struct shim_io_queue *queue;
	int err;

	queue = calloc(1, sizeof(*queue) + config->depth * sizeof(*queue->slots));
	if (!queue)
		return shim_fail(-ENOMEM, "out of memory");
	queue->config = *config;
	pthread_mutex_init(&queue->submit_lock, NULL);
	pthread_mutex_init(&queue->slot_lock, NULL);
	pthread_mutex_init(&queue->gather_lock, NULL);
	for (; queue->free_count < config->depth; queue->free_count++)
		queue->free_slots[queue->free_count] = queue->free_count;

	err = create_stream(queue, &queue->stream);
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
	if (err)
		return err;
	err = shim_object_publish(queue, &queue_type);
	if (err)
		free_queue(queue);
	else
		*handle = queue->object.handle;
	return err;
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

static void return_slots(struct shim_io_queue *queue, const uint8_t *slots, uint32_t count)
{
	SHIM_LOCKED(&queue->slot_lock);

	memcpy(queue->free_slots + queue->free_count, slots, count);
	queue->free_count += count;
}

/* Transfers that are submitted together are held together, for the longest of their delays. */
static void inject_fault(struct shim_io *io, uint64_t *delay_ns)
{
	struct shim_io_fault fault = shim_next_io_fault();

	*delay_ns = MAX(*delay_ns, fault.delay_ns);
	if (io->result)
		return;
	io->effect = fault.effect;
	switch (fault.effect) {
	case SHIM_IO_NORMAL:
		break;
	case SHIM_IO_ERROR:
		io->result = -fault.error;
		break;
	case SHIM_IO_SHORT:
		/* The half need not be aligned. */
		io->mode &= ~FERRY_IO_DIRECT;
		io->length /= 2;
		break;
	case SHIM_IO_TIMEOUT:
		io->result = -ETIMEDOUT;
		break;
	case SHIM_IO_INVALID:
		io->result = -EINVAL;
		break;
	}
}

/*
 * Holds back what is submitted next, in the driver, where it can be cancelled. The time is kept by
 * a wait that runs out on a stream of its own, so that the delays of several submits overlap.
 */
static int hold_back(struct shim_io_queue *queue, uint64_t delay_ns)
{
	struct ferry_op wait = {
		.opcode = FERRY_OP_WAIT,
		.cookie = queue->config.cookie,
		.timeout_ns = delay_ns,
		.value = 1,
	};
	struct ferry_counter_create counter = {};
	uint64_t position;
	int err = 0;

	if (!queue->silent_counter) {
		err = shim_sys_counter_create(&counter);
		queue->silent_counter = counter.out_handle;
	}
	if (!err && !queue->timer)
		err = create_stream(queue, &queue->timer);
	wait.src = queue->silent_counter;
	if (!err)
		err = shim_stream_submit(queue->timer, &wait, 1, &position);
	return err ? err :
		     shim_stream_wait_stream(queue->stream, wait.cookie, queue->timer, position);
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
	bool faults = shim_io_faults_enabled();
	struct ferry_op ops[FERRY_IO_MAX_DEPTH];
	uint8_t slots[FERRY_IO_MAX_DEPTH];
	uint64_t delay_ns = 0, first;
	int err;

	SHIM_LOCKED(&queue->submit_lock);

	if (queue->closed)
		return shim_fail(-ESHUTDOWN, "the batch is being destroyed");
	err = take_slots(queue, slots, count);
	if (err || !count)
		return err;

	first = queue->submitted;
	for (uint32_t i = 0; i < count; i++) {
		struct slot *slot = &queue->slots[slots[i]];

		slot->io = ios[i];
		slot->sequence = first + i;
		if (unlikely(faults))
			inject_fault(&slot->io, &delay_ns);
		ops[i] = make_op(&slot->io,
				 shim_cookie_with_extra(queue->config.cookie | i, slots[i]));
	}
	atomic_store_explicit(&queue->submitted, first + count, memory_order_release);
	if (unlikely(delay_ns)) {
		err = hold_back(queue, delay_ns);
		ops[0].flags |= FERRY_OP_STEP;
	}
	if (unlikely(shim_schedule_is_random()))
		queue->gather_deadline =
			shim_now() + delay_ns + MAX(shim_settings()->hold_ns, MIN_GATHER_NS);
	if (!err)
		err = shim_stream_submit(queue->stream, ops, count, NULL);
	if (err)
		return_slots(queue, slots, count);
	return err;
}

/* Takes records from the driver into their slots, and returns how many it listed in @slots. */
static int take_records(struct shim_io_queue *queue, uint8_t *slots, uint32_t minimum,
			uint32_t capacity, uint64_t deadline)
{
	struct ferry_record records[FERRY_IO_MAX_DEPTH];
	int count = shim_stream_collect(queue->stream, records, minimum, capacity, deadline);

	/* The driver orders this after the submit too, but a race detector cannot see that. */
	(void)atomic_load_explicit(&queue->submitted, memory_order_acquire);
	for (int i = 0; i < count; i++) {
		struct shim_io *io;

		slots[i] = shim_cookie_extra(records[i].cookie);
		io = &queue->slots[slots[i]].io;
		io->duration_ns = records[i].end_ns - records[i].start_ns;
		if (records[i].result < 0)
			io->effect = SHIM_IO_NORMAL;
		if (records[i].result)
			io->result = records[i].result;
	}
	return count;
}

/* Adds to what is gathered, until that is @wanted, no more are to come or the deadline passes. */
static int gather(struct shim_io_queue *queue, uint32_t wanted, uint64_t deadline)
{
	uint32_t have = queue->gathered_count;
	int count;

	if (have >= wanted)
		return 0;
	count = take_records(queue, queue->gathered + have, wanted - have,
			     queue->config.depth - have, deadline);
	if (count < 0)
		return count;
	queue->gathered_count += count;
	return 0;
}

static int by_sequence(const void *left, const void *right, void *slots)
{
	uint64_t a = ((struct slot *)slots)[*(const uint8_t *)left].sequence;
	uint64_t b = ((struct slot *)slots)[*(const uint8_t *)right].sequence;

	return (a > b) - (a < b);
}

/*
 * As take_records(), in an order and a number that only the seed decides. The disk's own order is
 * hidden by first gathering all that is outstanding; until then, a poll finds nothing.
 */
static int take_at_random(struct shim_io_queue *queue, uint8_t *slots, uint32_t minimum,
			  uint32_t capacity, uint64_t deadline)
{
	uint64_t position = shim_stream_position(queue->stream);
	uint64_t patience = queue->gather_deadline;
	uint32_t count;
	int err;

	if (shim_stream_wait(queue->stream, position, MIN(deadline, patience)) && !deadline &&
	    shim_now() < patience)
		return 0;
	err = gather(queue, queue->config.depth, 0);
	if (!err)
		err = gather(queue, minimum, deadline);
	if (err || !queue->gathered_count)
		return err;

	count = MIN(queue->gathered_count, capacity);
	qsort_r(queue->gathered, queue->gathered_count, 1, by_sequence, queue->slots);
	shim_schedule_shuffle(queue->gathered, queue->gathered_count, 1);
	count = shim_schedule_pick(MIN(MAX(minimum, 1), count), count);
	queue->gathered_count -= count;
	memcpy(slots, queue->gathered + queue->gathered_count, count);
	return (int)count;
}

static bool lock_until(pthread_mutex_t *mutex, uint64_t deadline)
{
	struct timespec time = { (time_t)(deadline / NSEC_PER_SEC),
				 (long)(deadline % NSEC_PER_SEC) };

	return !pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &time);
}

int shim_io_collect(struct shim_io_queue *queue, struct shim_io *ios, uint32_t minimum,
		    uint32_t capacity, uint64_t deadline)
{
	uint8_t slots[FERRY_IO_MAX_DEPTH];
	int count = 0;

	capacity = MIN(capacity, queue->config.depth);
	minimum = MIN(minimum, capacity);
	if (!minimum)
		deadline = 0;
	/* A host task's wait releases nothing by itself, and would find the queue idle. */
	shim_schedule_release_all();
	if (likely(!shim_schedule_is_random()) || queue->config.depth == 1) {
		count = take_records(queue, slots, minimum, capacity, deadline);
	} else if (lock_until(&queue->gather_lock, deadline)) {
		count = take_at_random(queue, slots, minimum, capacity, deadline);
		pthread_mutex_unlock(&queue->gather_lock);
	}
	if (count <= 0)
		return count;

	for (int i = 0; i < count; i++)
		ios[i] = queue->slots[slots[i]].io;
	return_slots(queue, slots, count);
	return count;
}

int shim_io_cancel(struct shim_io_queue *queue)
{
	SHIM_LOCKED(&queue->submit_lock);
	int err = shim_stream_abort(queue->stream);

	return err || !queue->timer ? err : shim_stream_abort(queue->timer);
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
	struct shim_io_queue *queue;
	uint32_t cursor = 0;

	while ((queue = shim_object_next(&queue_type, &cursor))) {
		if (shim_cookie_api(queue->config.cookie) == api)
			shim_io_queue_destroy(queue);
		shim_object_put(queue);
	}
}

static int borrow_queue(uint64_t cookie, struct shim_io_queue **queue)
{
	struct shim_io_queue_config config = { .depth = 1, .cookie = cookie };

	SHIM_LOCKED(&idle_lock);

	if (!idle_queues)
		return alloc_queue(&config, queue);
	*queue = idle_queues;
	idle_queues = idle_queues->next_idle;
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

	queue->next_idle = idle_queues;
	idle_queues = queue;
}
