/* SPDX-License-Identifier: MIT */
/* Memory that queued work can use, and synchronous copies and fills. */
#ifndef FERRY_MEMORY_H
#define FERRY_MEMORY_H

#include <stddef.h>
#include <stdint.h>
#include <ferry/uapi.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * struct ferry_location - Where an address lies, in the terms of a &struct ferry_op
 * @handle: the driver's handle of the buffer
 * @device: the buffer's device, or %FERRY_DEVICE_HOST
 * @offset: how far into the buffer the address lies
 */
struct ferry_location {
	uint32_t handle;
	uint32_t device;
	uint64_t offset;
};

/**
 * ferry_alloc() - Allocate page-aligned memory
 * @device: a device, or %FERRY_DEVICE_HOST
 * @length: the size in bytes
 * @address: receives the first byte
 *
 * The host may read and write the memory, whichever device it is on. It is charged to the cgroup.
 *
 * Return: 0, or %-EINVAL if @length is 0.
 */
int ferry_alloc(uint32_t device, size_t length, void **address);

/**
 * ferry_free() - Free an allocation of any API
 * @address: its first byte, or NULL to do nothing
 *
 * The call revokes the memory's exports. It waits for nothing, and queued work keeps the pages that
 * it uses. If a stream still has an operation queued on the memory, the call prints a warning.
 *
 * Return: 0, %-EFAULT if no memory starts at @address, or %-EMEDIUMTYPE if the memory is pinned,
 * imported or virtual. Under ``FERRY_STRICT=1`` the warning is %-EINVAL, and the memory stays.
 */
int ferry_free(void *address);

/**
 * ferry_pin() - Let queued work use the caller's own memory
 * @address: the first byte, with any alignment
 * @length: the size in bytes, at least 1
 * @flags: 0, or %FERRY_PIN_READ_ONLY if the work will only read it
 *
 * Return: 0, %-EEXIST if the range overlaps memory that is allocated, pinned or imported, or
 * %-EDQUOT if the user's pins would exceed %RLIMIT_MEMLOCK. It is %-EFAULT if the range has a hole,
 * lacks the access, or is to be written and is a shared mapping of a file on a disk.
 */
int ferry_pin(void *address, size_t length, uint32_t flags);

/**
 * ferry_unpin() - End a pin
 * @address: the address that ferry_pin() was given
 *
 * The memory stays the caller's. Queued work is treated as by ferry_free().
 *
 * Return: 0, %-EFAULT if no memory starts at @address, or %-EMEDIUMTYPE if the memory is not a pin.
 */
int ferry_unpin(void *address);

/**
 * ferry_locate() - Translate an address for ferry_stream_submit()
 * @address: a byte of allocated, pinned or imported memory
 * @length: how many bytes from there must lie in the same buffer
 * @location: receives the result
 *
 * Return: 0 or a negative errno.
 */
int ferry_locate(const void *address, size_t length, struct ferry_location *location);

/**
 * ferry_copy() - Copy between any two kinds of memory, pageable memory included
 * @dst: where to write
 * @src: where to read
 * @length: the size in bytes
 *
 * The copy has finished when the call returns, and is ordered with no stream.
 *
 * Return: 0 or a negative errno.
 */
int ferry_copy(void *dst, const void *src, size_t length);

/**
 * ferry_fill() - Fill any kind of memory, pageable memory included
 * @dst: where to write
 * @byte: the value of every byte
 * @length: the size in bytes
 *
 * The fill has finished when the call returns, and is ordered with no stream.
 *
 * Return: 0 or a negative errno.
 */
int ferry_fill(void *dst, uint8_t byte, size_t length);

#ifdef __cplusplus
}
#endif

#endif
