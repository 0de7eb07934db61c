/* SPDX-License-Identifier: MIT */
/*
 * The first seam: observers are told of events. It is how the debugging aids see what a program
 * does, although nothing calls debug/. Upper folders also use it to hear of the end of an object.
 * The other seam is core/stream/sink.h.
 *
 * Each event has a list of functions, so an event that nobody observes costs one test of a pointer.
 * Observers run on the thread that caused the event, in the order in which they were added.
 *
 * An observer of an event that returns int may fail the call, with a negative errno and a cause, if
 * that is the aid's purpose. Otherwise no observer may change what any call returns.
 */
#ifndef SHIM_CORE_BASE_OBSERVER_H
#define SHIM_CORE_BASE_OBSERVER_H

#include <assert.h>

#include "core/base/util.h"

struct shim_io_batch;
struct shim_mark;
struct shim_region;
struct shim_stream;
struct shim_wait;
struct shim_work;

#define SHIM_MAX_OBSERVERS 7
#define SHIM_EVENT(result, name, ...) result (*name[SHIM_MAX_OBSERVERS + 1])(__VA_ARGS__)

struct shim_observers {
	/* The environment is being read. An observer may not call shim_settings(), which waits. */
	SHIM_EVENT(int, configuring, void);
	/* The device is open as @fd, but not yet in use. Only shim_ioctl_on() works. */
	SHIM_EVENT(int, device_opening, int fd);
	/* A library thread has started, and this is that thread. */
	SHIM_EVENT(void, thread_started, void);
	/* A handle of the driver's is about to be given up. */
	SHIM_EVENT(void, handle_closing, uint32_t handle);

	/* Device memory is about to be allocated. */
	SHIM_EVENT(int, device_allocating, void);
	/* Device memory has been allocated as the driver's buffer @handle, and is still unused. */
	SHIM_EVENT(int, device_allocated, uint32_t handle, size_t length);
	/* A region is about to be freed. An observer may fail that only if @refusable is set. */
	SHIM_EVENT(int, region_freeing, const struct shim_region *region, bool refusable);
	/* A region has left the address map, and its pages go next. */
	SHIM_EVENT(void, region_removed, const struct shim_region *region);

	/* A stream's queue is about to be made, with *records record slots, which may be raised. */
	SHIM_EVENT(int, stream_creating, struct shim_stream *stream, uint32_t *records);
	/* A stream's work has been cancelled. */
	SHIM_EVENT(void, stream_aborted, struct shim_stream *stream);
	/* A stream has been destroyed, and its work has ended. Others may still have references. */
	SHIM_EVENT(void, stream_destroyed, struct shim_stream *stream);
	/* A stream's memory is about to be freed. This also follows a creation that failed. */
	SHIM_EVENT(void, stream_freeing, struct shim_stream *stream);

	/* The program has listed these sends and receives, which are about to run as one step. */
	SHIM_EVENT(int, messages_listed, const struct ferry_op *ops, uint32_t count);
	/* A batch of file transfers is about to be queued. An observer may change the transfers. */
	SHIM_EVENT(int, io_starting, struct shim_io_batch *batch);
	/* A batch is about to go to the driver. An observer may add FERRY_OP_RECORD and a key. */
	SHIM_EVENT(void, batch_submitting, struct shim_stream *stream, struct ferry_op *ops,
		   uint32_t count);
	/* The driver has taken that batch, or refused it with @err. Observers undo changes. */
	SHIM_EVENT(void, batch_submitted, struct shim_stream *stream, struct ferry_op *ops,
		   uint32_t count, int err);
	/* An AI core has just finished a block of @kernel, which it began at the time @start. */
	SHIM_EVENT(void, block_ended, struct shim_stream *stream, uint32_t core, const char *kernel,
		   uint64_t start);

	/*
	 * The rest show every ordering that the program asks for, even where the work has finished
	 * already, so that nothing is queued and nobody sleeps.
	 */

	/* A stream has accepted work, which has finished once the stream reaches @mark. */
	SHIM_EVENT(void, work_queued, const struct shim_work *work, struct shim_mark mark);
	/* This thread has waited or polled for @mark, and has seen it reached if @err is zero. */
	SHIM_EVENT(void, mark_awaited, struct shim_mark mark, int err);
	/* This thread has been given these records of finished file transfers. */
	SHIM_EVENT(void, records_collected, struct shim_stream *stream,
		   const struct ferry_record *records, uint32_t count);
	/* This thread, and not a stream, is about to signal a counter. */
	SHIM_EVENT(void, counter_signalling, const struct ferry_counter_signal *signal);
	/* This thread looks for the effects of queued work, other than through the wait below. */
	SHIM_EVENT(void, host_polling, void);
	/* This thread is about to wait. An observer may set wait->slice_ns. */
	SHIM_EVENT(void, wait_beginning, struct shim_wait *wait);
	/* A slice of that wait has run out, and the wait is still unsatisfied. */
	SHIM_EVENT(void, wait_idle, const struct shim_wait *wait);
	/* That wait has ended with @err. */
	SHIM_EVENT(void, wait_ended, const struct shim_wait *wait, int err);
};

extern struct shim_observers shim_observers;

#define shim_observer(event, index) __atomic_load_n(&shim_observers.event[index], __ATOMIC_ACQUIRE)

/*
 * Adds an observer. One that a constructor adds lasts for ever. One that is added while configuring
 * is dropped in a forked child, which configures itself again. There is no other time to add one.
 */
#define shim_observe(event, function)                                                        \
	do {                                                                                 \
		int slot_ = 0;                                                               \
		typeof(&*shim_observers.event[0]) function_ = (function);                    \
                                                                                             \
		while (shim_observer(event, slot_))                                          \
			slot_++;                                                             \
		assert(slot_ < SHIM_MAX_OBSERVERS);                                          \
		__atomic_store_n(&shim_observers.event[slot_], function_, __ATOMIC_RELEASE); \
	} while (0)

/* Tells whether an event has an observer, for a caller that must prepare its arguments early. */
#define shim_is_observed(event) unlikely(shim_observer(event, 0))

/* Tells all observers of an event that returns nothing. */
#define shim_tell(event, ...)                                      \
	for (int i_ = 0; unlikely(shim_observer(event, i_)); i_++) \
	shim_observers.event[i_](__VA_ARGS__)

/* Tells the observers of an event that returns int, until one fails. Gives its errno, or zero. */
#define shim_ask(event, ...)                                                        \
	({                                                                          \
		int err_ = 0;                                                       \
		for (int i_ = 0; !err_ && unlikely(shim_observer(event, i_)); i_++) \
			err_ = shim_observers.event[i_](__VA_ARGS__);               \
		err_;                                                               \
	})

#endif
