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
#include <signal.h>

#include "core/base/kernel.h"

struct shim_io_batch;
struct shim_mark;
struct shim_object_type;
struct shim_region;
struct shim_settings;
struct shim_stream;
struct shim_task;
struct shim_wait;
struct shim_work;

#define SHIM_MAX_OBSERVERS 8
#define SHIM_EVENT(result, name, ...) result (*name[SHIM_MAX_OBSERVERS + 1])(__VA_ARGS__)

struct shim_observers {
	/* The environment is being read. An observer may not call shim_settings(), which waits. */
	SHIM_EVENT(int, configuring, const struct shim_settings *settings);
	/* The process is exiting, and the program's own handlers and destructors have run. */
	SHIM_EVENT(void, exiting, void);
	/* FERRY_STRICT is about to make an error of a warning. An observer returns 1 to drop it. */
	SHIM_EVENT(int, warning_failing, const char *text);
	/* The device is open as @fd, but not yet in use. Only shim_ioctl_on() works. */
	SHIM_EVENT(int, device_opening, int fd);
	/* A library thread has started, and this is that thread. */
	SHIM_EVENT(void, thread_started, void);
	/* An ioctl has succeeded, and @args has its results. */
	SHIM_EVENT(void, ioctl_done, unsigned long command, const void *args);
	/* A handle of the driver's is about to be given up. */
	SHIM_EVENT(void, handle_closing, uint32_t handle);

	/* The program has been given the handle of an object that it must destroy. */
	SHIM_EVENT(void, object_given, const void *handle, const struct shim_object_type *type);
	/* An object's handle has become invalid. */
	SHIM_EVENT(void, object_retired, const void *handle);
	/* This thread is about to drop a reference, or has dropped the last one. */
	SHIM_EVENT(void, object_dropping, void *object);
	SHIM_EVENT(void, object_releasing, void *object);

	/* Device memory is about to be allocated. */
	SHIM_EVENT(int, device_allocating, void);
	/* Device memory has been allocated as the driver's buffer @handle, and is still unused. */
	SHIM_EVENT(int, device_allocated, uint32_t handle, size_t length);
	/* A region has entered the address map. */
	SHIM_EVENT(void, region_added, const struct shim_region *region);
	/* A region is about to be freed. An observer may fail that only if @refusable is set. */
	SHIM_EVENT(int, region_freeing, const struct shim_region *region, bool refusable);
	/* It will be freed, and is about to leave the map. Threads that race to free it each say so. */
	SHIM_EVENT(void, region_removing, const struct shim_region *region);
	/* A region has left the address map, and its pages go next. */
	SHIM_EVENT(void, region_removed, const struct shim_region *region);
	/*
	 * Its addresses are about to be unmapped. An observer returns 1 if it has taken them over.
	 */
	SHIM_EVENT(int, region_unmapping, const struct shim_region *region);
	/* The program has passed an address as memory, and it lies in no region. */
	SHIM_EVENT(int, address_unknown, const void *address);
	/* A synchronous copy or fill is about to touch these bytes, which may be pageable. */
	SHIM_EVENT(int, host_accessing, const void *address, size_t length, bool write);
	/* An Ascend C kernel is about to touch these bytes. */
	SHIM_EVENT(void, kernel_accessing, const void *address, size_t length);
	/* This thread may now touch guarded memory, or no longer. */
	SHIM_EVENT(void, guard_switched, bool allowed);
	/* This thread is in the handler of SIGSEGV. It gives an enum shim_fault_verdict. */
	SHIM_EVENT(int, host_faulted, void *address);
	/* No observer has mended that fault, or a SIGBUS. An observer may leave the handler. */
	SHIM_EVENT(void, fault_stands, const siginfo_t *info, const sigset_t *blocked_before);

	/*
	 * These follow an Ascend C kernel, on the thread of the block. An observer that returns an
	 * error fails the launch.
	 */

	SHIM_EVENT(void, block_starting, struct shim_kernel_block *block);
	/* The block has returned, or its launch has failed. */
	SHIM_EVENT(void, block_leaving, struct shim_kernel_block *block);
	/* Its latest step is about to touch these bytes, which are within bounds. */
	SHIM_EVENT(int, block_touching, struct shim_kernel_block *block,
		   const struct shim_touch *touch);
	/* It has a pointer to these local bytes, through which it may write unseen. */
	SHIM_EVENT(void, local_exposed, struct shim_kernel_block *block, uintptr_t start,
		   uintptr_t end);
	/* The pipe of its latest step has taken a queue's buffer, or has given it up. */
	SHIM_EVENT(void, buffer_passed, struct shim_kernel_block *block, uintptr_t start,
		   uintptr_t end, enum shim_buffer_state state);
	/* Its TPipe is giving these local bytes back. */
	SHIM_EVENT(int, local_releasing, struct shim_kernel_block *block, uintptr_t start,
		   uintptr_t end);
	SHIM_EVENT(void, flag_set, struct shim_kernel_block *block, enum shim_pipe from,
		   enum shim_pipe to, uint32_t id);
	SHIM_EVENT(void, flag_awaited, struct shim_kernel_block *block, enum shim_pipe from,
		   enum shim_pipe to, uint32_t id);
	/* The later work of @pipe waits for its earlier work. */
	SHIM_EVENT(void, pipe_drained, struct shim_kernel_block *block, enum shim_pipe pipe);
	/*
	 * What a block did before it releases a key comes before what another does on acquiring it.
	 */
	SHIM_EVENT(void, block_releasing, struct shim_kernel_block *block, uint32_t key);
	SHIM_EVENT(void, block_acquired, struct shim_kernel_block *block, uint32_t key);
	/* It has written back the line of its scalar cache for @address, or all lines for NULL. */
	SHIM_EVENT(void, cache_cleaned, struct shim_kernel_block *block, const void *address);
	/* An observer that fails this adds to the cause where the mistake was made. */
	SHIM_EVENT(int, mistake_found, const struct shim_mistake *mistake);
	/*
	 * The launch's cores have ended. This is told for each of its kernels, on the launch's
	 * thread.
	 */
	SHIM_EVENT(int, kernel_ended, void *kernel_data, bool completed);

	/* A stream's queue is about to be made, with *records record slots, which may be raised. */
	SHIM_EVENT(int, stream_creating, struct shim_stream *stream, uint32_t *records);
	/* This thread is about to do work of an idle stream by itself, or has done with that. */
	SHIM_EVENT(void, stream_seized, void);
	SHIM_EVENT(void, stream_let_go, void);
	/* A stream's work has been cancelled. */
	SHIM_EVENT(void, stream_aborted, struct shim_stream *stream);
	/* A stream is being destroyed with a failure that no synchronise has reported. */
	SHIM_EVENT(void, failure_lost, const struct ferry_queue_error *error);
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
	/*
	 * A message or an agreement with another host has started, as the operation with @cookie.
	 * @id stands in for its record's match id, and is zero for an agreement. This is told on a
	 * library thread.
	 */
	SHIM_EVENT(void, remote_message_started, struct shim_stream *stream, uint64_t cookie,
		   uint64_t id);
	/* An AI core has just finished a block of @kernel, which it began at the time @start. */
	SHIM_EVENT(void, block_ended, struct shim_stream *stream, uint32_t core, const char *kernel,
		   uint64_t start);

	/*
	 * The rest show every ordering that the program asks for, even where the work has finished
	 * already, so that nothing is queued and nobody sleeps.
	 */

	/*
	 * This thread keeps back a call's work, whose cookies have @item. SHIM_NO_ITEM ends that.
	 */
	SHIM_EVENT(void, work_deferred, uint32_t item);
	/* A wait for a reached mark needs no operation. An observer returns 1 to get one anyway. */
	SHIM_EVENT(int, wait_omitting, struct shim_stream *stream, struct shim_mark mark);
	/*
	 * Work is about to be queued. Unless an observer fails this, one of the next two follows.
	 */
	SHIM_EVENT(int, work_offered, struct shim_stream *stream, const struct shim_work *work);
	/* The driver or the sink has refused that work. */
	SHIM_EVENT(void, work_refused, struct shim_stream *stream);
	/* A stream has accepted work, which has finished once the stream reaches @mark. */
	SHIM_EVENT(void, work_queued, const struct shim_work *work, struct shim_mark mark);
	/* This thread has queued a host task, and has released the stream's locks. */
	SHIM_EVENT(void, task_launched, struct shim_stream *stream);
	/* This thread is about to run the task at @mark, or has run or skipped it. */
	SHIM_EVENT(void, task_starting, const struct shim_task *task, struct shim_mark mark);
	SHIM_EVENT(void, task_ended, const struct shim_task *task, struct shim_mark mark);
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
	SHIM_EVENT(int, wait_idle, const struct shim_wait *wait);
	/* That wait is about to end, after one or more of those slices. */
	SHIM_EVENT(void, idling_ended, void);
	/* That wait has ended with @err. */
	SHIM_EVENT(void, wait_ended, const struct shim_wait *wait, int err);

	/*
	 * An observer returns the id of a stream that has yet to signal this counter, if it knows.
	 */
	SHIM_EVENT(int, signaller_sought, uint32_t counter);
	/* This thread's wait can never end. The lines of @graph say why. */
	SHIM_EVENT(int, deadlock_found, const char *graph);
};

extern struct shim_observers shim_observers;

/* Returns the same, for a plug-in. Exporting the variable would make each event cost more. */
struct shim_observers *shim_observer_lists(void);

#define shim_observer(event, index) __atomic_load_n(&shim_observers.event[index], __ATOMIC_ACQUIRE)

/*
 * Adds an observer. One that a constructor adds lasts for ever. One that is added while configuring
 * is dropped in a forked child, which configures itself again. There is no other time to add one.
 */
#define shim_observe(event, function)                                                  \
	do {                                                                           \
		typeof(&shim_observers.event[0]) list_ = shim_observer_lists()->event; \
		typeof(*list_) function_ = (function);                                 \
		int slot_ = 0;                                                         \
                                                                                       \
		while (list_[slot_])                                                   \
			slot_++;                                                       \
		assert(slot_ < SHIM_MAX_OBSERVERS);                                    \
		__atomic_store_n(&list_[slot_], function_, __ATOMIC_RELEASE);          \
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
