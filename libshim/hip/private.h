/* SPDX-License-Identifier: MIT */
/*
 * hip/ is the part of AMD's HIP runtime that storage programs need. Its streams, events and
 * memory are the core's, so they work with the other APIs too. It adds a current device and a last
 * error for each thread, and HIP's implicit streams: a NULL stream for each device, and a stream
 * for each thread and device. stream.c keeps the order that the NULL stream imposes. The program
 * names a device by an *id*, which visible.c maps to the *physical* device that the core takes.
 *
 * Its locks are null_streams_lock (stream.c) and visible_lock (visible.c). They do not nest, and
 * both come before the core's locks.
 */
#ifndef SHIM_HIP_PRIVATE_H
#define SHIM_HIP_PRIVATE_H

#include "core/base/error.h"
#include "core/base/settings.h"
#include "hip/runtime.h"

/* HIP has codes for these faults, and no errno tells them apart from an invalid argument. */
enum {
	HIP_EPOINTER = SHIM_ENULL + 1, /* The memory is not HIP's to free. */
	HIP_EDIRECTION, /* The value is not a hipMemcpyKind. */
	HIP_EPITCH, /* A row is wider than its pitch. */
	HIP_ECONTEXT, /* A process opens its own IPC handle. */
	HIP_ENOTFOUND, /* The address is in no allocation. */
	HIP_ENOTREGISTERED, /* The pointer is not from hipHostRegister(). */
};

/* The calls that queue work, as cookies number them. */
enum hip_call {
	HIP_CALL_MEMCPY,
	HIP_CALL_MEMCPY_ASYNC,
	HIP_CALL_MEMSET,
	HIP_CALL_MEMSET_ASYNC,
	HIP_CALL_EVENT_RECORD,
	HIP_CALL_WAIT_EVENT,
	HIP_CALL_HOST_FUNC,
	HIP_CALL_NULL_STREAM_ORDER,
	HIP_CALL_MEMCPY_2D,
	HIP_CALL_MEMCPY_2D_ASYNC,
	HIP_CALL_WAIT_VALUE_32,
	HIP_CALL_WAIT_VALUE_64,
	HIP_CALL_WRITE_VALUE_32,
	HIP_CALL_WRITE_VALUE_64,
	HIP_CALL_FREE_ASYNC,
};

/* Returns the cookie of a call that has no array of items. */
static inline uint64_t hip_cookie(enum hip_call call)
{
	return shim_cookie(SHIM_API_HIP, call, SHIM_NO_ITEM);
}

/*
 * Returns the code for @err. A failure is reported as @call's, and becomes the thread's last error.
 */
hipError_t hip_result_as(const char *call, int err);

/* Only an exported function uses these. The second sets the cause first. */
#define hip_result(err) hip_result_as(__func__, err)
#define hip_fail(err, ...) hip_result(shim_fail(err, __VA_ARGS__))

/*
 * Opens the driver, and gives the physical device for an id. Fails with -ENXIO if there is none. An
 * id beyond the visible devices warns, and under FERRY_STRICT fails with -ENXIO or -ENODEV.
 */
int hip_physical_device(int id, uint32_t *device);

/* Returns the thread's id, which is 0 until hipSetDevice() changes it. */
int hip_current_id(void);

/* Gives the physical device for the thread's id. */
static inline int hip_current_device(uint32_t *device)
{
	return hip_physical_device(hip_current_id(), device);
}

/* Returns the region flag of plain device memory. Only the checker keeps the host out of that. */
static inline uint32_t hip_guard_flag(void)
{
	return shim_settings()->checks & SHIM_CHECK_MEMORY ? SHIM_REGION_GUARDED : 0;
}

/* Destroys the streams that the program has made on a device. */
void hip_destroy_streams(uint32_t device);

/* Frees all that HIP has allocated on a device. */
void hip_free_all(uint32_t device);

/*
 * Waits for HIP's streams on a device, or with FERRY_DEVICE_HOST on all devices. Failures stay with
 * the streams. Fails with -EDEADLK if the caller is a host function of one of them.
 */
int hip_wait_for_device(uint32_t device);

/* Does the same at no cost for each idle stream. */
int hip_wait_for_busy_streams(uint32_t device);

#endif
