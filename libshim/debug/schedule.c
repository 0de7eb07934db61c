// SPDX-License-Identifier: MIT
/*
 * FERRY_SCHEDULE: a sink that defers every batch until the program waits or polls, or until the
 * hold runs out. That exposes a missing synchronise.
 *
 * Every batch of every stream comes through here, so the position that each will get from the
 * driver is known in advance.
 */
#include <string.h>
#include <sys/queue.h>

#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/base/parse.h"
#include "core/base/thread.h"
#include "core/device/wait.h"
#include "core/stream/sink.h"
#include "debug/private.h"

#define DEFAULT_HOLD_NS (200 * NSEC_PER_MSEC)
/* The random schedule chooses among this many batches, which keeps a long list's cost linear. */
#define LOOKAHEAD 64

struct batch {
	TAILQ_ENTRY(batch) link;
	struct shim_mark mark; /* It has a reference. */
	uint32_t count;
	struct ferry_op ops[];
};

struct schedule_settings schedule_settings;

static SHIM_PER_PROCESS pthread_mutex_t schedule_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS pthread_cond_t first_deferred = PTHREAD_COND_INITIALIZER;
static SHIM_PER_PROCESS pthread_cond_t all_issued = PTHREAD_COND_INITIALIZER;
static SHIM_PER_PROCESS TAILQ_HEAD(batches, batch) deferred = TAILQ_HEAD_INITIALIZER(deferred);
static SHIM_PER_PROCESS uint64_t hold_ends;
static SHIM_PER_PROCESS uint64_t draws; /* These decide the order between streams. */
static SHIM_PER_PROCESS _Atomic unsigned int waiting_program_threads;
static SHIM_PER_PROCESS bool has_timer;

static bool is_submitted(struct shim_stream *stream, uint64_t position)
{
	return __atomic_load_n(&stream->status->submitted, __ATOMIC_ACQUIRE) >= position;
}

/*
 * The call that queued the batch has long returned, so a refusal must become a failure. The batch
 * still needs its position, so a NOP goes in its place. In a batch of file transfers, only the one
 * that is refused is replaced.
 */
static void issue(struct batch *batch)
{
	struct shim_stream *stream = batch->mark.stream;
	bool replaced = false;
	uint64_t position;
	uint32_t index;
	int err;

	while ((err = shim_stream_issue(stream, batch->ops, batch->count, &position, &index))) {
		struct ferry_op *op;

		if (replaced) {
			shim_print("FERRY_SCHEDULE lost a batch of stream %u: %s", stream->id,
				   shim_cause());
			return;
		}
		if (!stream->config.records || index >= batch->count) {
			shim_fail_signals(batch->ops, batch->count);
			batch->count = 1;
			index = 0;
		}
		op = &batch->ops[index];
		replaced = batch->count == 1;
		if (stream->config.records)
			schedule_io_refuse(stream, op, err);
		else
			shim_stream_add_detail(batch->mark, err, shim_errno_kind(-err));
		*op = (struct ferry_op){ .flags = op->flags & (FERRY_OP_STEP | FERRY_OP_RECORD),
					 .cookie = op->cookie };
	}
}

/* Tells whether the driver has the stream's earlier batches, and all that this one waits for. */
static bool is_ready(const struct batch *batch)
{
	if (!is_submitted(batch->mark.stream, batch->mark.position - 1))
		return false;
	for (const struct ferry_op *op = batch->ops; op < batch->ops + batch->count; op++) {
		const struct batch *other = TAILQ_FIRST(&deferred);

		for (; op->opcode == FERRY_OP_WAIT && other != batch;
		     other = TAILQ_NEXT(other, link)) {
			if (other->mark.stream->queue == op->src &&
			    other->mark.position <= op->value)
				return false;
		}
	}
	return true;
}

/* Returns the oldest batch, which is always ready, or under the random schedule any that is. */
static struct batch *choose(void)
{
	struct batch *chosen = TAILQ_FIRST(&deferred), *batch = chosen;
	unsigned int ready = 1;

	if (!schedule_settings.random)
		return chosen;
	draws = draws ?: schedule_settings.seed + 1;
	for (int looked = 0; looked < LOOKAHEAD && (batch = TAILQ_NEXT(batch, link)); looked++) {
		if (is_ready(batch) && schedule_random(&draws) % ++ready == 0)
			chosen = batch;
	}
	return chosen;
}

static void flush_if_due(uint64_t now)
{
	struct batches issued = TAILQ_HEAD_INITIALIZER(issued);
	struct batch *batch, *next;

	pthread_mutex_lock(&schedule_lock);
	while (!TAILQ_EMPTY(&deferred) && now >= hold_ends) {
		batch = choose();
		TAILQ_REMOVE(&deferred, batch, link);
		issue(batch);
		TAILQ_INSERT_HEAD(&issued, batch, link);
	}
	pthread_cond_broadcast(&all_issued);
	pthread_mutex_unlock(&schedule_lock);

	/* A stream's last reference closes handles, and observing that takes the lock again. */
	for (batch = TAILQ_FIRST(&issued); batch; batch = next) {
		next = TAILQ_NEXT(batch, link);
		shim_object_put(batch->mark.stream);
		free(batch);
	}
}

static void flush(void)
{
	flush_if_due(FERRY_FOREVER);
}

static void wait_until_due(void)
{
	SHIM_LOCKED(&schedule_lock);

	while (TAILQ_EMPTY(&deferred) || shim_now() < hold_ends)
		shim_cond_wait(&first_deferred, &schedule_lock,
			       TAILQ_EMPTY(&deferred) ? FERRY_FOREVER : hold_ends);
}

static void *run_timer(void *unused SHIM_UNUSED)
{
	for (;;) {
		wait_until_due();
		/* The program may have flushed that work itself meanwhile, and queued more. */
		flush_if_due(shim_now());
	}
	return NULL;
}

static uint64_t last_position(struct shim_stream *stream)
{
	return *(_Atomic uint64_t *)stream->aid_data[AID_SCHEDULE];
}

static int defer(struct shim_stream *stream, struct batch *batch, uint64_t *position)
{
	SHIM_LOCKED(&schedule_lock);

	if (!has_timer && shim_thread_start("ferry-schedule", run_timer, NULL))
		return -EAGAIN;
	has_timer = true;
	if (TAILQ_EMPTY(&deferred)) {
		hold_ends = shim_now() + schedule_settings.hold_ns;
		pthread_cond_signal(&first_deferred);
	}
	*position = ++*(_Atomic uint64_t *)stream->aid_data[AID_SCHEDULE];
	batch->mark = (struct shim_mark){ shim_object_ref(stream), *position };
	TAILQ_INSERT_TAIL(&deferred, batch, link);
	return 0;
}

static int take(struct shim_stream *stream, const struct shim_work *work, uint64_t *position)
{
	struct batch *batch;
	int err;

	*position = last_position(stream);
	if (!work->count)
		return 0;
	batch = malloc(sizeof(*batch) + work->count * sizeof(*work->ops));
	if (!batch)
		return shim_fail(-ENOMEM, "no memory to hold a batch of %u operations",
				 work->count);
	batch->count = work->count;
	memcpy(batch->ops, work->ops, work->count * sizeof(*work->ops));
	if (stream->config.records)
		schedule_io_take(stream, batch->ops, batch->count);
	if (schedule_settings.random)
		schedule_shuffle_steps(batch->ops, batch->count);
	err = defer(stream, batch, position);
	if (err)
		free(batch);
	/* What a host task queues is part of the work that the program is waiting for. */
	else if (shim_on_library_thread() && waiting_program_threads)
		flush();
	return err;
}

/*
 * The driver refuses a wait for a batch that it does not have. A program's thread flushes as its
 * wait begins, but a library thread must not, so it blocks here until the batch is submitted.
 */
static bool await_submit(struct shim_mark mark, uint64_t deadline)
{
	if (!shim_on_library_thread())
		return true;

	SHIM_LOCKED(&schedule_lock);
	while (!TAILQ_EMPTY(&deferred) && !is_submitted(mark.stream, mark.position)) {
		if (shim_cond_wait(&all_issued, &schedule_lock, deadline))
			return false;
	}
	return true;
}

/* Even a library thread must flush here, or it would find the queue idle and return at once. */
static int collect(struct shim_stream *stream, struct ferry_queue_collect *args)
{
	flush();
	return schedule_io_collect(stream, args);
}

static int add_sink(struct shim_stream *stream, uint32_t *records SHIM_UNUSED)
{
	static const struct shim_sink sink = { take, last_position, flush, await_submit, collect };

	stream->sink = &sink;
	if (stream->config.records && schedule_io_add_stream(stream))
		return -ENOMEM;
	return aid_add_data(stream, AID_SCHEDULE, sizeof(_Atomic uint64_t));
}

static bool is_named_by_deferred_work(uint32_t handle)
{
	SHIM_LOCKED(&schedule_lock);
	const struct batch *batch;

	TAILQ_FOREACH(batch, &deferred, link) {
		for (uint32_t i = 0; i < batch->count; i++) {
			if (batch->ops[i].dst == handle || batch->ops[i].src == handle)
				return true;
		}
	}
	return false;
}

/* The driver keeps what submitted work uses, but it would refuse a handle that is closed. */
static void flush_before_close(uint32_t handle)
{
	if (is_named_by_deferred_work(handle))
		flush();
}

static void flush_for_poll(void)
{
	if (!shim_on_library_thread())
		flush();
}

static void begin_wait(struct shim_wait *wait SHIM_UNUSED)
{
	waiting_program_threads += !shim_on_library_thread();
	flush_for_poll();
}

static void end_wait(const struct shim_wait *wait SHIM_UNUSED, int err SHIM_UNUSED)
{
	waiting_program_threads -= !shim_on_library_thread();
}

static int parse(void)
{
	struct schedule_settings *settings = &schedule_settings;
	const char *text = shim_env("FERRY_SCHEDULE"), *rest = text;

	*settings = (struct schedule_settings){ .hold_ns = DEFAULT_HOLD_NS };
	if (!text)
		return 0;
	settings->random = shim_parse_word(&rest, "random:");
	settings->on = settings->random ? shim_parse_digits(&rest, &settings->seed) :
					  shim_parse_word(&rest, "late");
	if (!settings->on || (*rest && *rest != ','))
		return shim_fail(
			-EINVAL,
			"FERRY_SCHEDULE=%s is neither late nor random:SEED, with a whole number",
			text);
	if (!shim_parse_word(&rest, ","))
		return 0;
	rest += strspn(rest, " ");
	if (shim_parse_word(&rest, "hold=") && shim_parse_time(&rest, &settings->hold_ns) && !*rest)
		return 0;
	return shim_fail(
		-EINVAL,
		"FERRY_SCHEDULE=%s: only hold=TIME may follow the comma, with a TIME above zero such as 60s (us, ms, s)",
		text);
}

static void attach(void)
{
	if (!schedule_settings.on)
		return;
	shim_observe(stream_creating, add_sink);
	shim_observe(handle_closing, flush_before_close);
	shim_observe(host_polling, flush_for_poll);
	shim_observe(wait_beginning, begin_wait);
	shim_observe(wait_ended, end_wait);
}

const struct aid schedule_aid = { parse, attach };
