// SPDX-License-Identifier: MIT
/*
 * FERRY_SCHEDULE holds batches back until the program waits. Every batch of the process then comes
 * through here, so the position that each will get is known in advance.
 */
#include "core/internal.h"

#include <stdlib.h>
#include <string.h>

#include "core/hold.h"

struct held_batch {
	struct held_batch *next;
	struct shim_stream *stream; /* referenced */
	uint64_t position;
	uint32_t count;
	struct ferry_op ops[];
};

static pthread_mutex_t schedule_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t first_held = PTHREAD_COND_INITIALIZER;
static pthread_cond_t all_issued = PTHREAD_COND_INITIALIZER;
static struct held_batch *held, **held_tail = &held;
static uint64_t held_until;
static uint64_t draws; /* for the order between streams */
static unsigned int waiting_threads; /* of the program */
static bool has_timer;

/* The call has long returned, so a refusal becomes a failure of the batch, or of the record. */
static void issue(struct held_batch *batch)
{
	struct shim_note note = { .position = batch->position, .kind = SHIM_FAILURE_OTHER };
	bool has_records = batch->stream->config.records;
	uint64_t position;
	uint32_t index;

	while ((note.error = shim_stream_issue(batch->stream, batch->ops, batch->count, &position,
					       &index))) {
		struct ferry_op *op = &batch->ops[has_records && index < batch->count ? index : 0];

		if (!has_records || index >= batch->count) {
			shim_fail_signals(batch->ops, batch->count);
			batch->count = 1;
		}
		if (op->opcode == FERRY_OP_NOP && batch->count == 1 && note.cookie == op->cookie) {
			shim_print("FERRY_SCHEDULE lost a batch of stream %u: %s",
				   batch->stream->id, shim_cause());
			return;
		}
		note.cookie = op->cookie;
		note.kind = shim_errno_kind(-note.error);
		shim_stream_note(batch->stream, &note);
		*op = (struct ferry_op){ .flags = op->flags & (FERRY_OP_STEP | FERRY_OP_RECORD),
					 .cookie = op->cookie };
	}
}

/* Whether all that the batch must follow is submitted: its stream's past, and awaited positions. */
static bool is_ready(const struct held_batch *batch)
{
	if (__atomic_load_n(&batch->stream->status->submitted, __ATOMIC_ACQUIRE) + 1 <
	    batch->position)
		return false;
	for (uint32_t i = 0; i < batch->count; i++) {
		const struct ferry_op *op = &batch->ops[i];

		if (op->opcode != FERRY_OP_WAIT)
			continue;
		for (const struct held_batch *other = held; other != batch; other = other->next) {
			if (other->stream->queue == op->src && other->position <= op->value)
				return false;
		}
	}
	return true;
}

/* The oldest batch is always ready. Looking only so far ahead keeps a long list linear. */
static struct held_batch **choose(void)
{
	struct held_batch **chosen = &held, **link = &held->next;
	unsigned int ready = 1;

	if (!shim_schedule_is_random())
		return chosen;
	draws = draws ?: shim_settings()->seed + 1;
	for (int looked = 0; *link && looked < 64; link = &(*link)->next, looked++) {
		if (is_ready(*link) && shim_random(&draws) % ++ready == 0)
			chosen = link;
	}
	return chosen;
}

static void release_if_due(uint64_t now)
{
	struct held_batch *issued = NULL, *batch;

	pthread_mutex_lock(&schedule_lock);
	while (held && now >= held_until) {
		struct held_batch **link = choose();

		batch = *link;
		*link = batch->next;
		issue(batch);
		batch->next = issued;
		issued = batch;
	}
	if (!held)
		held_tail = &held;
	pthread_cond_broadcast(&all_issued);
	pthread_mutex_unlock(&schedule_lock);

	/* Outside the lock, because a stream's last reference destroys handles. */
	for (; (batch = issued); free(batch)) {
		issued = batch->next;
		shim_object_put(batch->stream);
	}
}

SHIM_RARE void shim_schedule_release_all(void)
{
	if (unlikely(shim_settings()->schedule))
		release_if_due(FERRY_FOREVER);
}

static void wait_until_due(void)
{
	SHIM_LOCKED(&schedule_lock);

	while (!held || shim_now() < held_until)
		shim_cond_wait(&first_held, &schedule_lock, held ? held_until : FERRY_FOREVER);
}

static void *run_timer(void *unused __attribute__((unused)))
{
	for (;;) {
		wait_until_due();
		/* The program may have released that work itself meanwhile, and queued more. */
		release_if_due(shim_now());
	}
	return NULL;
}

static int append(struct held_batch *batch, uint64_t *position)
{
	struct shim_stream_state *state = shim_state(batch->stream);
	SHIM_LOCKED(&schedule_lock);

	if (!has_timer && shim_thread_start("ferry-schedule", run_timer, NULL))
		return -EAGAIN;
	has_timer = true;
	if (!held) {
		held_until = shim_now() + shim_settings()->hold_ns;
		pthread_cond_signal(&first_held);
	}
	shim_object_hold(batch->stream);
	*position = batch->position = state->held_position + 1;
	__atomic_store_n(&state->held_position, batch->position, __ATOMIC_RELEASE);
	*held_tail = batch;
	held_tail = &batch->next;
	return 0;
}

SHIM_RARE int shim_schedule_hold(struct shim_stream *stream, const struct ferry_op *ops,
				 uint32_t count, uint64_t *position)
{
	struct held_batch *batch = malloc(sizeof(*batch) + count * sizeof(*ops));
	int err;

	if (!batch)
		return shim_fail(-ENOMEM, "no memory to hold a batch of %u operations", count);
	*batch = (struct held_batch){ .stream = stream, .count = count };
	memcpy(batch->ops, ops, count * sizeof(*ops));
	if (shim_schedule_is_random())
		shim_shuffle_steps(batch->ops, count);
	err = append(batch, position);
	if (err)
		free(batch);
	/* What a host task queues is part of the work that the program is waiting for. */
	else if (shim_on_library_thread() && __atomic_load_n(&waiting_threads, __ATOMIC_SEQ_CST))
		shim_schedule_release_all();
	return err;
}

static bool is_held(uint32_t handle)
{
	SHIM_LOCKED(&schedule_lock);

	for (const struct held_batch *batch = held; batch; batch = batch->next) {
		for (uint32_t i = 0; i < batch->count; i++) {
			if (batch->ops[i].dst == handle || batch->ops[i].src == handle)
				return true;
		}
	}
	return false;
}

void shim_schedule_release_handle(uint32_t handle)
{
	if (unlikely(shim_settings()->schedule) && is_held(handle))
		shim_schedule_release_all();
}

static bool counts_as_program(void)
{
	return unlikely(shim_settings()->schedule) && !shim_on_library_thread();
}

void shim_schedule_release(void)
{
	if (counts_as_program())
		shim_schedule_release_all();
}

void shim_schedule_begin_wait(void)
{
	if (!counts_as_program())
		return;
	__atomic_add_fetch(&waiting_threads, 1, __ATOMIC_SEQ_CST);
	shim_schedule_release_all();
}

void shim_schedule_end_wait(void)
{
	if (counts_as_program())
		__atomic_sub_fetch(&waiting_threads, 1, __ATOMIC_SEQ_CST);
}

bool shim_schedule_await_submit(const struct shim_stream *stream, uint64_t position,
				uint64_t deadline)
{
	if (likely(!shim_settings()->schedule) || !shim_on_library_thread())
		return true;

	SHIM_LOCKED(&schedule_lock);
	while (held && __atomic_load_n(&stream->status->submitted, __ATOMIC_ACQUIRE) < position) {
		if (shim_cond_wait(&all_issued, &schedule_lock, deadline))
			return false;
	}
	return true;
}

SHIM_AFTER_FORK(forget_schedule)
{
	pthread_mutex_init(&schedule_lock, NULL);
	pthread_cond_init(&first_held, NULL);
	pthread_cond_init(&all_issued, NULL);
	held = NULL;
	held_tail = &held;
	draws = 0;
	waiting_threads = 0;
	has_timer = false;
}
