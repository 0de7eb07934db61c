/* SPDX-License-Identifier: MIT */
/* Host tasks: functions that run in stream order, on library threads. */
#ifndef SHIM_CORE_STREAM_TASK_H
#define SHIM_CORE_STREAM_TASK_H

#include "core/stream/stream.h"

/* What one of the library's own tasks does to the program's memory. */
struct shim_use {
	enum {
		SHIM_USE_READ,
		SHIM_USE_WRITE,
		SHIM_USE_FREE,
		SHIM_USE_ARGUMENT, /* It reads this in its turn, and may then use other bytes. */
		SHIM_USE_RESULT,
	} kind;
	const void *address;
	size_t length;
};

struct shim_task {
	uint64_t cookie;
	/*
	 * The stream's later work waits for this, as long as it takes. To fail the stream, it sets
	 * the cause and returns a kind other than SHIM_FAILURE_NONE.
	 */
	enum shim_failure_kind (*run)(void *argument);
	/* This is optional. It is called once, last, even if the task was skipped and never ran. */
	void (*release)(void *argument);
	void *argument;
	bool finite; /* It always ends, so it is waited for even after an abort. */
	bool kernel; /* It is finite, and may touch guarded memory. */
	uint64_t timeout_ns; /* If set, the stream fails after this and goes on without it. */

	/* The rest is for observers. */
	bool calls_program; /* It runs the program's code, which may do all that the host does. */
	const struct shim_use *uses; /* These are valid only while it is being queued. */
	uint32_t use_count;
};

/* Queues a copy of @task. If that fails, neither of its functions is called. */
int shim_stream_launch(struct shim_stream *stream, const struct shim_task *task);

/* Queues @run, which calls the program, with a copy of the @size bytes at @argument. */
int shim_stream_launch_copy(struct shim_stream *stream, uint64_t cookie,
			    enum shim_failure_kind (*run)(void *argument), const void *argument,
			    size_t size);

/* Queues a function of the program's. */
int shim_stream_call(struct shim_stream *stream, uint64_t cookie, void (*function)(void *argument),
		     void *argument);

/*
 * Wait until one stream, or every stream, has run the finite tasks that are running or ready to run
 * now. Those behind other unfinished work are not waited for, nor is the caller's own.
 */
void shim_wait_running_tasks(struct shim_stream *stream);
void shim_wait_all_running_tasks(void);

/* Returns the stream whose task this thread is running, or NULL. */
struct shim_stream *shim_current_task_stream(void);

#endif
