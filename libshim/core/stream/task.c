// SPDX-License-Identifier: MIT
/*
 * Runs host tasks. Each stream that has some gets a worker thread, which ends when it is idle.
 *
 * Task number n of a stream is a batch of two steps: set the counter "turn" to n, and wait until
 * "done" is n. The stream's worker thread waits for the turn, runs the task and sets "done".
 *
 * If the batch is skipped or cancelled, the turn comes with an error status, or is overtaken by
 * the next one, and the worker drops the task. One that has started runs on, though the driver
 * counts its batch as finished, so a wait for a position also looks at the tasks.
 */
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/thread.h"
#include "core/device/ioctl.h"
#include "core/device/wait.h"
#include "core/memory/guard.h"
#include "core/stream/private.h"
#include "core/stream/task.h"

#define WORKER_IDLE_MS 2000

struct shim_queued_task {
	STAILQ_ENTRY(shim_queued_task) link;
	struct shim_task task;
	uint64_t number;
	uint64_t position;
	bool started; /* The stream's lock guards this and the next. */
	bool ended;
};

static __thread struct shim_stream *current_stream;

struct shim_stream *shim_current_task_stream(void)
{
	return current_stream;
}

static struct shim_queued_task *first_task(const struct shim_stream_state *state)
{
	return STAILQ_FIRST(&state->tasks);
}

static enum shim_failure_kind run_task(struct shim_stream *stream, struct shim_queued_task *queued)
{
	const struct shim_task *task = &queued->task;
	bool allowed = task->kernel && shim_guard_allow(true);
	enum shim_failure_kind kind;

	current_stream = stream;
	kind = task->run(task->argument);
	current_stream = NULL;
	if (task->kernel)
		shim_guard_allow(allowed);
	if (kind) {
		shim_set_cause("%s: %s", shim_cookie_name(task->cookie), shim_cause());
		shim_stream_add_detail((struct shim_mark){ stream, queued->position }, 0, kind);
	}
	return kind;
}

/* A task whose batch has finished never starts. The lock lets a waiter rely on that. */
static bool start_task(struct shim_stream_state *state, struct shim_queued_task *queued)
{
	SHIM_LOCKED(&state->lock);

	queued->started = !shim_stream_reached(&state->stream, queued->position);
	return queued->started;
}

static void end_task(struct shim_stream_state *state, struct shim_queued_task *queued)
{
	SHIM_LOCKED(&state->lock);
	const struct shim_queued_task *next = STAILQ_NEXT(queued, link);

	queued->ended = true;
	__atomic_store_n(&state->open_task_position, next ? next->position : 0, __ATOMIC_RELEASE);
}

static void serve(struct shim_stream_state *state, struct shim_queued_task *queued)
{
	struct ferry_counter_wait turn = {
		.handle = state->task_turn,
		.mode = FERRY_WAIT_GEQ,
		.value = queued->number,
		.deadline_ns = FERRY_FOREVER,
	};
	uint32_t status = -shim_wait_counter(&turn);

	if (!status && !turn.out_status && turn.out_value == queued->number &&
	    start_task(state, queued) && run_task(&state->stream, queued))
		status = ECHILD;
	if (queued->task.release)
		queued->task.release(queued->task.argument);
	end_task(state, queued);
	shim_counter_signal(state->task_done, FERRY_SIGNAL_SET, queued->number, status);
}

/* Removes @finished, and waits for another task. NULL tells the worker to end. */
static struct shim_queued_task *next_task(struct shim_stream_state *state,
					  struct shim_queued_task *finished)
{
	SHIM_LOCKED(&state->lock);
	uint64_t deadline;

	if (finished) {
		STAILQ_REMOVE_HEAD(&state->tasks, link);
		free(finished);
		pthread_cond_broadcast(&state->tasks_changed);
	}
	if (first_task(state))
		return first_task(state);
	deadline = shim_deadline_ms(WORKER_IDLE_MS);
	while (!first_task(state) && (state->launching || !state->destroyed)) {
		if (shim_cond_wait(&state->tasks_changed, &state->lock,
				   state->launching ? FERRY_FOREVER : deadline) &&
		    !state->launching)
			break;
	}
	state->has_worker = first_task(state);
	return first_task(state);
}

static void *work(void *argument)
{
	SHIM_AUTO struct shim_stream *stream = argument;
	struct shim_queued_task *queued = NULL;

	while ((queued = next_task(shim_state(stream), queued)))
		serve(shim_state(stream), queued);
	return NULL;
}

static int need_counter(uint32_t *handle)
{
	return *handle ? 0 : shim_counter_create(handle);
}

/* Does all that can fail before the batch is submitted, and keeps the worker until end_launch(). */
static int begin_launch(struct shim_stream_state *state)
{
	SHIM_LOCKED(&state->lock);
	int err = need_counter(&state->task_turn) ?: need_counter(&state->task_done);

	if (!err && !state->has_worker) {
		err = shim_thread_start("ferry-task", work, shim_object_ref(state));
		if (err)
			shim_object_put(state);
		state->has_worker = !err;
	}
	state->launching = !err;
	return err;
}

static void end_launch(struct shim_stream_state *state, struct shim_queued_task *queued)
{
	SHIM_LOCKED(&state->lock);

	if (queued) {
		STAILQ_INSERT_TAIL(&state->tasks, queued, link);
		if (!state->open_task_position)
			__atomic_store_n(&state->open_task_position, queued->position,
					 __ATOMIC_RELEASE);
	}
	state->launching = false;
	pthread_cond_broadcast(&state->tasks_changed);
}

static int launch(struct shim_stream_state *state, struct shim_queued_task *queued)
{
	SHIM_LOCKED(&state->launch_lock);
	struct ferry_op ops[2] = {
		{ .opcode = FERRY_OP_SIGNAL, .mode = FERRY_SIGNAL_SET },
		{ .opcode = FERRY_OP_WAIT, .mode = FERRY_WAIT_GEQ },
	};
	struct shim_work work = { SHIM_WORK_TASK, queued->task.cookie, ops, ARRAY_SIZE(ops),
				  .task = &queued->task };
	struct shim_mark mark = { 0 };
	int err = begin_launch(state);

	if (err)
		return err;
	queued->number = ++state->tasks_queued;
	ops[0].dst = state->task_turn;
	ops[1].src = state->task_done;
	ops[1].timeout_ns = queued->task.timeout_ns;
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		ops[i].flags = FERRY_OP_STEP;
		ops[i].cookie = queued->task.cookie;
		ops[i].value = queued->number;
	}
	err = shim_stream_enqueue(&state->stream, &work, &mark);
	queued->position = mark.position;
	end_launch(state, err ? NULL : queued);
	return err;
}

int shim_stream_launch(struct shim_stream *stream, const struct shim_task *task)
{
	struct shim_queued_task *queued;
	int err = shim_stream_prepare(stream);

	if (err)
		return err;
	queued = calloc(1, sizeof(*queued));
	if (!queued)
		return shim_fail(-ENOMEM, "no memory for a host task");
	queued->task = *task;
	err = launch(shim_state(stream), queued);
	if (err)
		free(queued);
	return err;
}

int shim_stream_launch_copy(struct shim_stream *stream, uint64_t cookie,
			    enum shim_failure_kind (*run)(void *argument), const void *argument,
			    size_t size)
{
	struct shim_task task = { cookie, run, .release = free, .argument = malloc(size) };
	int err;

	if (!task.argument)
		return shim_fail(-ENOMEM, "no memory for a host task");
	memcpy(task.argument, argument, size);
	err = shim_stream_launch(stream, &task);
	if (err)
		free(task.argument);
	return err;
}

struct host_call {
	void (*function)(void *argument);
	void *argument;
};

static enum shim_failure_kind run_host_call(void *argument)
{
	const struct host_call *call = argument;

	call->function(call->argument);
	return SHIM_FAILURE_NONE;
}

int shim_stream_call(struct shim_stream *stream, uint64_t cookie, void (*function)(void *argument),
		     void *argument)
{
	struct host_call call = { function, argument };

	return shim_stream_launch_copy(stream, cookie, run_host_call, &call, sizeof(call));
}

static bool is_finite(const struct shim_task *task)
{
	return task->finite || task->kernel;
}

/* A callback may block for ever, and so may a kernel that has a timeout. */
static bool is_sure_to_end(const struct shim_queued_task *queued)
{
	return (is_finite(&queued->task) && !queued->task.timeout_ns) || queued->ended;
}

/* Tells whether a task up to @position, which is reached, has yet to end and is sure to. */
static bool has_late_task(const struct shim_stream_state *state, uint64_t position)
{
	const struct shim_queued_task *queued = first_task(state);

	if (queued && queued->ended)
		queued = STAILQ_NEXT(queued, link);
	return queued && queued->position <= position &&
	       (!queued->started || is_sure_to_end(queued));
}

static int wait_while_late(struct shim_stream_state *state, uint64_t position, uint64_t deadline)
{
	SHIM_LOCKED(&state->lock);

	while (has_late_task(state, position)) {
		if (!deadline || shim_cond_wait(&state->tasks_changed, &state->lock, deadline))
			return -ETIME;
	}
	return 0;
}

SHIM_RARE int shim_wait_late_tasks(struct shim_mark mark, uint64_t deadline)
{
	struct shim_wait wait = { .awaited = "a host task" };
	int err;

	if (mark.stream == current_stream)
		return 0;
	shim_tell(wait_beginning, &wait);
	err = wait_while_late(shim_state(mark.stream), mark.position, deadline);
	shim_tell(wait_ended, &wait, err);
	return err;
}

/*
 * Returns the position of the first task if that is finite, ready to run and not beyond @limit, and
 * otherwise zero. It waits here for a task that is sure to end. One with a timeout is left to the
 * caller, whose wait in the driver ends with that timeout.
 */
static uint64_t wait_for_first_task(struct shim_stream_state *state, uint64_t limit)
{
	SHIM_LOCKED(&state->lock);
	struct shim_queued_task *first = first_task(state);
	uint64_t position = first ? first->position : 0;

	if (!first || position > limit || !shim_stream_reached(&state->stream, position - 1))
		return 0;
	if (!is_finite(&first->task) && !first->ended)
		return 0;
	if (!is_sure_to_end(first))
		return shim_stream_reached(&state->stream, position) ? 0 : position;
	while (first_task(state) && first_task(state)->position == position)
		pthread_cond_wait(&state->tasks_changed, &state->lock);
	return position;
}

void shim_wait_running_tasks(struct shim_stream *stream)
{
	struct shim_mark limit = shim_stream_mark(stream), task = { stream, 0 };

	if (stream == current_stream)
		return;
	shim_stream_flush_sink(stream);
	/* Each poll lets the work before the next task advance. */
	shim_mark_wait(limit, 0);
	while ((task.position = wait_for_first_task(shim_state(stream), limit.position))) {
		shim_mark_wait(task, FERRY_FOREVER);
		shim_mark_wait(limit, 0);
	}
}

void shim_wait_all_running_tasks(void)
{
	shim_for_each_stream(stream)
		shim_wait_running_tasks(stream);
}

SHIM_AFTER_FORK(forget_tasks)
{
	current_stream = NULL;
}
