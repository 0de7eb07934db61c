// SPDX-License-Identifier: MIT
/*
 * Runs host tasks. Each stream that has some gets a worker thread, which ends when it is idle.
 *
 * A task is a HOST operation on the stream's port. The driver does not finish that while the worker
 * holds it, so nothing overlaps a kernel even after an abort. Only work that may block for ever is
 * abandoned: a callback at once, and a kernel when its timeout has passed.
 */
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/thread.h"
#include "core/device/ioctl.h"
#include "core/memory/guard.h"
#include "core/stream/private.h"
#include "core/stream/task.h"

#define WORKER_IDLE_MS 2000

struct shim_queued_task {
	STAILQ_ENTRY(shim_queued_task) link;
	struct shim_task task;
	uint64_t number;
	uint64_t position;
	bool ended; /* The stream's lock guards this. */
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
	shim_tell(task_starting, task, (struct shim_mark){ stream, queued->position });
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

/*
 * Takes entries until @entry is that of @queued or of a later task. If a sink could not submit the
 * task, it has no entry, and this ends once the stream has passed it.
 */
static void await_turn(struct shim_stream_state *state, const struct shim_queued_task *queued,
		       struct ferry_port_entry *entry)
{
	bool passed = false;

	while (entry->value < queued->number && !passed) {
		struct ferry_port_take take = {
			.handle = state->port,
			.capacity = 1,
			.entries = (uintptr_t)entry,
		};

		passed = shim_stream_reached(&state->stream, queued->position);
		take.deadline_ns = passed ? 0 : shim_deadline_ms(WORKER_IDLE_MS);
		if (!shim_sys_port_take(&take))
			passed = false;
	}
}

static void end_task(struct shim_stream_state *state, struct shim_queued_task *queued)
{
	if (queued->task.release)
		queued->task.release(queued->task.argument);
	shim_tell(task_ended, &queued->task,
		  (struct shim_mark){ &state->stream, queued->position });

	SHIM_LOCKED(&state->lock);
	queued->ended = true;
	__atomic_store_n(&state->task_ended, true, __ATOMIC_RELEASE);
}

static void serve(struct shim_stream_state *state, struct shim_queued_task *queued,
		  const struct ferry_port_entry *entry)
{
	struct ferry_port_finish finish = {
		.handle = state->port,
		.ticket = entry->ticket,
		.peer = FERRY_NO_RANK,
	};
	bool has_entry = entry->value == queued->number;

	if (has_entry && entry->kind == FERRY_PORT_START && run_task(&state->stream, queued))
		finish.error = EREMOTEIO;
	end_task(state, queued);
	if (has_entry)
		shim_sys_port_finish(&finish);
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
	struct ferry_port_entry entry = { 0 };

	while ((queued = next_task(shim_state(stream), queued))) {
		await_turn(shim_state(stream), queued, &entry);
		serve(shim_state(stream), queued, &entry);
	}
	return NULL;
}

static int create_port(uint32_t *handle)
{
	struct ferry_port_create args = { .eventfd = -1 };
	int err = shim_sys_port_create(&args);

	if (!err)
		__atomic_store_n(handle, args.out_handle, __ATOMIC_RELAXED);
	return err;
}

/* Does all that can fail before the batch is submitted, and keeps the worker until end_launch(). */
static int begin_launch(struct shim_stream_state *state)
{
	SHIM_LOCKED(&state->lock);
	int err = state->port ? 0 : create_port(&state->port);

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

	if (queued)
		STAILQ_INSERT_TAIL(&state->tasks, queued, link);
	state->launching = false;
	pthread_cond_broadcast(&state->tasks_changed);
}

static bool is_finite(const struct shim_task *task)
{
	return task->finite || task->kernel;
}

static int launch(struct shim_stream_state *state, struct shim_queued_task *queued)
{
	SHIM_LOCKED(&state->launch_lock);
	const struct shim_task *task = &queued->task;
	/* A task that is skipped is confirmed, so that a synchronise also waits for its release. */
	struct ferry_op op = {
		.opcode = FERRY_OP_HOST,
		.mode = FERRY_HOST_CONFIRM |
			(is_finite(task) ? FERRY_HOST_EXPIRES : FERRY_HOST_ABANDON),
		.cookie = task->cookie,
		.timeout_ns = task->timeout_ns,
	};
	struct shim_work work = { SHIM_WORK_TASK, task->cookie, &op, 1, .task = task };
	struct shim_mark mark = { 0 };
	int err = begin_launch(state);

	if (err)
		return err;
	op.dst = state->port;
	op.value = queued->number = ++state->tasks_queued;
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
	else
		shim_tell(task_launched, stream);
	return err;
}

int shim_stream_launch_copy(struct shim_stream *stream, uint64_t cookie,
			    enum shim_failure_kind (*run)(void *argument), const void *argument,
			    size_t size)
{
	struct shim_task task = { cookie, run, .release = free, .argument = malloc(size),
				  .calls_program = true };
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

/* Returns the position of the next task if that is sure to end, ready and not beyond @limit. */
static uint64_t next_finite_task(struct shim_stream_state *state, uint64_t limit)
{
	SHIM_LOCKED(&state->lock);
	const struct shim_queued_task *next = first_task(state);
	struct shim_stream *stream = &state->stream;

	if (next && next->ended && shim_stream_reached(stream, next->position))
		next = STAILQ_NEXT(next, link);
	if (!next || next->position > limit || !shim_stream_reached(stream, next->position - 1) ||
	    shim_stream_reached(stream, next->position))
		return 0;
	return is_finite(&next->task) || next->ended ? next->position : 0;
}

void shim_wait_running_tasks(struct shim_stream *stream)
{
	struct shim_mark limit = shim_stream_mark(stream), task = { stream, 0 };

	if (stream == current_stream)
		return;
	shim_stream_flush_sink(stream);
	/* Each poll lets the work before the next task advance. */
	shim_mark_wait_unseen(limit, 0);
	while ((task.position = next_finite_task(shim_state(stream), limit.position))) {
		shim_mark_wait_unseen(task, FERRY_FOREVER);
		shim_mark_wait_unseen(limit, 0);
	}
}

void shim_wait_all_running_tasks(void)
{
	shim_for_each_busy_stream(stream)
		shim_wait_running_tasks(stream);
}

SHIM_AFTER_FORK(forget_tasks)
{
	current_stream = NULL;
}
