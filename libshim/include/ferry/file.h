/* SPDX-License-Identifier: MIT */
/* Transfers between files and memory, one at a time or through a queue. */
#ifndef FERRY_FILE_H
#define FERRY_FILE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: File transfers
 *
 * The memory of a transfer is allocated, pinned or imported, on a device or on the host. A transfer
 * bypasses the page cache, however the file was opened, if the file system reports an alignment for
 * direct I/O and the transfer meets it. Writes are not synced.
 */

/**
 * DOC: ferry_file_t
 *
 * This handle stands for a file that is registered for transfers.
 */
typedef void *ferry_file_t;

/**
 * DOC: ferry_io_queue_t
 *
 * This handle stands for a queue of transfers that run in no particular order.
 */
typedef void *ferry_io_queue_t;

/**
 * define FERRY_IO_MAX_DEPTH - The most slots that a queue can have
 */
#define FERRY_IO_MAX_DEPTH 128

/**
 * ferry_file_register() - Register a file for transfers
 * @fd: a regular file or a block device; the descriptor may be closed afterwards
 * @file: receives the handle
 *
 * Return: 0, %-EBADF if @fd is not open, or %-EMEDIUMTYPE if it is another kind of file.
 */
int ferry_file_register(int fd, ferry_file_t *file);

/**
 * ferry_file_unregister() - End a registration
 * @file: the handle
 *
 * Transfers that were submitted still finish.
 *
 * Return: 0 or a negative errno.
 */
int ferry_file_unregister(ferry_file_t file);

/**
 * ferry_file_read() - Read from a file, and wait for the result
 * @file: the file
 * @memory: where to put the bytes
 * @length: how many to read
 * @offset: where they start in the file
 *
 * Return: The number of bytes read, which is less than @length only at the end of the file, or a
 * negative errno. That is the file system's own, or %-EBADF if the file is not open for reading.
 */
ssize_t ferry_file_read(ferry_file_t file, void *memory, size_t length, uint64_t offset);

/**
 * ferry_file_write() - Write to a file, and wait for the result
 * @file: the file
 * @memory: the bytes
 * @length: how many to write
 * @offset: where they start in the file; %O_APPEND is ignored
 *
 * Return: The number of bytes written, or a negative errno. That is the file system's own, or
 * %-EBADF if the file is not open for writing.
 */
ssize_t ferry_file_write(ferry_file_t file, const void *memory, size_t length, uint64_t offset);

/**
 * struct ferry_io_request - One transfer for ferry_io_submit()
 * @file: the file
 * @memory: where the bytes are, or where they go
 * @length: how many there are
 * @offset: where they start in the file
 * @write: 0 to read from the file, and any other value to write to it
 * @cookie: any value, which comes back in the result
 */
struct ferry_io_request {
	ferry_file_t file;
	void *memory;
	size_t length;
	uint64_t offset;
	int write;
	void *cookie;
};

/**
 * struct ferry_io_result - The outcome of one request
 * @cookie: the request's cookie
 * @result: what ferry_file_read() or ferry_file_write() would return, or %-ECANCELED if the
 *	request was cancelled before it started
 */
struct ferry_io_result {
	void *cookie;
	ssize_t result;
};

/**
 * ferry_io_queue_create() - Make a queue for transfers
 * @depth: its number of slots, from 1 to %FERRY_IO_MAX_DEPTH
 * @queue: receives the queue
 *
 * A request occupies a slot from its submission until its result is collected.
 *
 * Return: 0, or %-EINVAL if @depth is out of range.
 */
int ferry_io_queue_create(uint32_t depth, ferry_io_queue_t *queue);

/**
 * ferry_io_queue_destroy() - Destroy a queue
 * @queue: the queue
 *
 * The call cancels the requests that have not started, waits for the others, and drops all results.
 *
 * Return: 0 or a negative errno.
 */
int ferry_io_queue_destroy(ferry_io_queue_t queue);

/**
 * ferry_io_submit() - Start all of some requests, or none of them
 * @queue: the queue
 * @requests: the requests, which are copied
 * @count: how many there are
 *
 * The requests have no order among themselves or with any stream.
 *
 * Return: 0, or %-EBUSY if too few slots are free.
 */
int ferry_io_submit(ferry_io_queue_t queue, const struct ferry_io_request *requests,
		    uint32_t count);

/**
 * ferry_io_collect() - Take the results that are ready, and free their slots
 * @queue: the queue
 * @results: receives them
 * @minimum: wait until this many are ready, or until no more can come; 0 never waits
 * @capacity: the length of @results, at least 1 and at least @minimum
 * @timeout_ms: how long to wait; it is not an error if this passes
 *
 * Return: The number of results, which may be less than @minimum, or a negative errno.
 */
int ferry_io_collect(ferry_io_queue_t queue, struct ferry_io_result *results, uint32_t minimum,
		     uint32_t capacity, int64_t timeout_ms);

/**
 * ferry_io_cancel() - Cancel the requests that have not started, without waiting
 * @queue: the queue, which stays usable
 *
 * Every request still gives a result, which must be collected.
 *
 * Return: 0 or a negative errno.
 */
int ferry_io_cancel(ferry_io_queue_t queue);

#ifdef __cplusplus
}
#endif

#endif
