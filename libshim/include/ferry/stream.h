/* SPDX-License-Identifier: MIT */
/* Streams, which run queued work in order, and events, which mark points in them. */
#ifndef FERRY_STREAM_H
#define FERRY_STREAM_H

#include <stddef.h>
#include <stdint.h>
#include <ferry/uapi.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: ferry_stream_t
 *
 * A stream runs its work in order.
 * The same value is valid as an ``aclrtStream`` and as a ``hipStream_t``.
 */
typedef void *ferry_stream_t;

/**
 * DOC: ferry_event_t
 *
 * An event is a point in a stream, which the host and other streams can wait for.
 * It stays valid when its stream is destroyed.
 */
typedef void *ferry_event_t;

/**
 * ferry_stream_create() - Make a stream
 * @device: a device, or %FERRY_DEVICE_HOST
 * @stream: receives the stream
 *
 * Return: 0 or a negative errno.
 */
int ferry_stream_create(uint32_t device, ferry_stream_t *stream);

/**
 * ferry_stream_destroy() - Wait for a stream's work, and destroy the stream
 * @stream: the stream
 *
 * To drop the work instead, call ferry_stream_abort() first. A failure that no synchronise has
 * reported is printed, and is not returned.
 *
 * Return: 0, or %-EPERM if another API made the stream.
 */
int ferry_stream_destroy(ferry_stream_t stream);

/**
 * ferry_stream_abort() - Cancel all queued work, without waiting
 * @stream: the stream, which stays usable
 *
 * Cancelled work fails with %-ECANCELED at the next ferry_stream_synchronize().
 *
 * Return: 0 or a negative errno.
 */
int ferry_stream_abort(ferry_stream_t stream);

/**
 * ferry_stream_synchronize() - Wait for the work that is queued, and report its first failure
 * @stream: the stream
 * @timeout_ms: how long to wait
 *
 * A failure is reported only once, and does not stop the work that later calls queued.
 *
 * Return: 0, or the errno of the first failure since the last synchronise. It is %-EDEADLK if the
 * caller is a function that runs on @stream.
 */
int ferry_stream_synchronize(ferry_stream_t stream, int64_t timeout_ms);

/**
 * ferry_stream_query() - Ask whether a stream's work has finished
 * @stream: the stream
 *
 * Work that failed has finished too. Only ferry_stream_synchronize() reports the failure.
 *
 * Return: 1 if all work has finished, 0 if not, or a negative errno.
 */
int ferry_stream_query(ferry_stream_t stream);

/**
 * ferry_stream_copy() - Queue a copy
 * @stream: the stream
 * @dst: where to write
 * @src: where to read
 * @length: the size in bytes
 *
 * If either range is pageable memory, the call waits for the stream and copies before it returns.
 *
 * Return: 0 or a negative errno.
 */
int ferry_stream_copy(ferry_stream_t stream, void *dst, const void *src, size_t length);

/**
 * ferry_stream_fill() - Queue a fill
 * @stream: the stream
 * @dst: where to write
 * @byte: the value of every byte
 * @length: the size in bytes
 *
 * If the range is pageable memory, the call waits for the stream and fills before it returns.
 *
 * Return: 0 or a negative errno.
 */
int ferry_stream_fill(ferry_stream_t stream, void *dst, uint8_t byte, size_t length);

/**
 * ferry_stream_call() - Queue a function, which runs on a thread of the library
 * @stream: the stream, whose later work waits for the function; other streams do not
 * @function: returns 0, or any other value to fail the next synchronise with %-EREMOTEIO
 * @argument: is passed to @function
 *
 * Return: 0 or a negative errno.
 */
int ferry_stream_call(ferry_stream_t stream, int (*function)(void *argument), void *argument);

/**
 * ferry_stream_submit() - Queue one batch of the driver's own operations
 * @stream: the stream
 * @ops: the operations, which are copied; ferry_locate() gives their handles and offsets
 * @count: how many there are
 *
 * Either all of the batch is queued or none of it. It starts when the stream's earlier work has
 * finished. The library replaces the operations' cookies with its own.
 *
 * Return: 0, %-EINVAL if an operation has %FERRY_OP_RECORD, or the errno with which the driver
 * refuses the batch; see &struct ferry_queue_submit.
 */
int ferry_stream_submit(ferry_stream_t stream, const struct ferry_op *ops, uint32_t count);

/**
 * ferry_stream_wait_event() - Make a stream's later work wait for an event
 * @stream: the stream
 * @event: the event; if it has never been recorded, the call does nothing
 *
 * The stream waits for the record that is the latest now. Recording again does not move the wait.
 *
 * Return: 0 or a negative errno.
 */
int ferry_stream_wait_event(ferry_stream_t stream, ferry_event_t event);

/**
 * ferry_event_create() - Make an event
 * @event: receives the event
 *
 * Return: 0 or a negative errno.
 */
int ferry_event_create(ferry_event_t *event);

/**
 * ferry_event_destroy() - Destroy an event, which its stream need not have reached
 * @event: the event
 *
 * Return: 0 or a negative errno.
 */
int ferry_event_destroy(ferry_event_t event);

/**
 * ferry_event_record() - Set an event to the end of the work that a stream has now
 * @event: the event, whose earlier record is replaced
 * @stream: the stream
 *
 * Return: 0 or a negative errno.
 */
int ferry_event_record(ferry_event_t event, ferry_stream_t stream);

/**
 * ferry_event_synchronize() - Wait until the stream has reached an event's latest record
 * @event: the event; if it has never been recorded, the call returns at once
 * @timeout_ms: how long to wait
 *
 * The call does not report failures of the stream's work.
 *
 * Return: 0 or a negative errno.
 */
int ferry_event_synchronize(ferry_event_t event, int64_t timeout_ms);

/**
 * ferry_event_time() - Get the time at which the stream reached an event
 * @event: the event
 * @nanoseconds: receives the time, on %CLOCK_MONOTONIC
 *
 * Return: 0, %-EBUSY if the stream has not reached the event, or %-ENODATA if the event was never
 * recorded or its record was skipped or cancelled.
 */
int ferry_event_time(ferry_event_t event, uint64_t *nanoseconds);

#ifdef __cplusplus
}
#endif

#endif
