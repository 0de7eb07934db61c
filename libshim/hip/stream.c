// SPDX-License-Identifier: MIT
/* Streams, and the order that the NULL stream imposes on the blocking ones of its device. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/fork.h"
#include "core/device/open.h"
#include "core/stream/task.h"
#include "hip/private.h"

/* A stream's flags have these bits beside hipStreamNonBlocking. */
#define STREAM_NULL 0x100
#define STREAM_PER_THREAD 0x200
/* A priority is only remembered. A lower number is a higher one. */
#define STREAM_HIGH_PRIORITY 0x400
#define STREAM_LOW_PRIORITY 0x800
#define HIGH_PRIORITY (-1)
#define LOW_PRIORITY 1

static SHIM_PER_PROCESS pthread_mutex_t null_streams_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS struct shim_stream *_Atomic null_streams[FERRY_MAX_DEVICES];

/* Its value is an array of the thread's streams, by device. */
static pthread_key_t thread_streams_key;

static void destroy_thread_streams(void *array)
{
	struct shim_stream **streams = array;

	for (int device = 0; device < FERRY_MAX_DEVICES; device++)
		if (streams[device])
			shim_stream_destroy(streams[device], false);
	free(array);
}

SHIM_CONSTRUCTOR(create_thread_streams_key)
{
	pthread_key_create(&thread_streams_key, destroy_thread_streams);
}

SHIM_AFTER_FORK(forget_streams)
{
	pthread_setspecific(thread_streams_key, NULL);
}

static bool has_flag(const struct shim_stream *stream, uint32_t flag)
{
	return stream->config.api == SHIM_API_HIP && (stream->config.flags & flag);
}

static bool is_on_device(const struct shim_stream *stream, uint32_t device)
{
	return stream->config.api == SHIM_API_HIP &&
	       (device == FERRY_DEVICE_HOST || device == stream->config.device);
}

/* Calls @action, until it fails, for each HIP stream of @device that has none of @unless. */
static int for_each_stream(uint32_t device, uint32_t unless,
			   int (*action)(struct shim_stream *stream, void *argument),
			   void *argument)
{
	int err = 0;

	shim_for_each_stream(stream) {
		if (is_on_device(stream, device) && !has_flag(stream, unless))
			err = action(stream, argument);
		if (err)
			break;
	}
	return err;
}

/* If @stream is a NULL stream, this calls @action for the other blocking streams of its device. */
static int for_each_blocking_stream(struct shim_stream *stream,
				    int (*action)(struct shim_stream *other, void *stream))
{
	if (!has_flag(stream, STREAM_NULL))
		return 0;
	return for_each_stream(stream->config.device, hipStreamNonBlocking | STREAM_NULL, action,
			       stream);
}

static int put_before(struct shim_stream *earlier, void *later)
{
	return shim_stream_wait_mark(later, hip_cookie(HIP_CALL_NULL_STREAM_ORDER),
				     shim_stream_mark(earlier), NULL);
}

/*
 * Runs before any API queues work on a blocking stream. A NULL stream waits for the other blocking
 * streams of its device, and each of those waits for the NULL stream.
 */
static int keep_null_stream_order(struct shim_stream *stream)
{
	struct shim_stream *null_stream = null_streams[stream->config.device];

	if (stream == null_stream)
		return for_each_blocking_stream(stream, put_before);
	return null_stream ? put_before(null_stream, stream) : 0;
}

static int create_stream(uint32_t device, uint32_t flags, struct shim_stream **stream)
{
	struct shim_stream_config config = {
		.api = SHIM_API_HIP,
		.device = device,
		.flags = flags,
		.before_submit = flags & hipStreamNonBlocking ? NULL : keep_null_stream_order,
	};

	return shim_stream_create(&config, stream);
}

static int find_null_stream(uint32_t device, struct shim_stream **stream)
{
	int err = 0;

	SHIM_LOCKED(&null_streams_lock);

	if (!null_streams[device]) {
		err = create_stream(device, STREAM_NULL, stream);
		if (!err)
			null_streams[device] = *stream;
	}
	*stream = null_streams[device];
	return err;
}

static int find_thread_stream(uint32_t device, struct shim_stream **stream)
{
	struct shim_stream **streams = pthread_getspecific(thread_streams_key);
	int err = 0;

	if (!streams) {
		streams = calloc(FERRY_MAX_DEVICES, sizeof(struct shim_stream *));
		if (!streams || pthread_setspecific(thread_streams_key, streams)) {
			free(streams);
			return shim_no_memory();
		}
	}
	if (!streams[device])
		err = create_stream(device, STREAM_PER_THREAD, &streams[device]);
	*stream = streams[device];
	return err;
}

int hip_stream_get(void *handle, struct shim_stream **stream)
{
	uint32_t device;
	int err;

	if (!hip_stream_is_implicit(handle)) {
		*stream = shim_stream_get(handle);
		return *stream ? 0 : -EBADF;
	}
	err = hip_current_device(&device);
	if (!err)
		err = handle == hipStreamPerThread ? find_thread_stream(device, stream) :
						     find_null_stream(device, stream);
	*stream = err ? NULL : shim_object_ref(*stream);
	return err;
}

static int wait_for(struct shim_stream *stream, void *unused SHIM_UNUSED)
{
	if (stream == shim_current_task_stream())
		return shim_fail(-EDEADLK, "a host function would wait for its own stream");
	return shim_stream_wait(stream, FERRY_FOREVER);
}

static int take_failure(struct shim_stream *stream, void *unused SHIM_UNUSED)
{
	return shim_stream_take_failure(stream, NULL);
}

static int is_busy(struct shim_stream *stream, void *unused SHIM_UNUSED)
{
	return shim_stream_wait(stream, 0) != 0;
}

int hip_wait_for_device(uint32_t device)
{
	return for_each_stream(device, 0, wait_for, NULL);
}

int hip_wait_for_busy_streams(uint32_t device)
{
	shim_for_each_busy_stream(stream) {
		int err = is_on_device(stream, device) ? wait_for(stream, NULL) : 0;

		if (err)
			return err;
	}
	return 0;
}

static int destroy(struct shim_stream *stream, void *unused SHIM_UNUSED)
{
	shim_stream_destroy(stream, false);
	return 0;
}

void hip_destroy_streams(uint32_t device)
{
	for_each_stream(device, STREAM_NULL | STREAM_PER_THREAD, destroy, NULL);
}

hipError_t hipDeviceSynchronize(void)
{
	uint32_t device;
	int err = hip_current_device(&device) ?: hip_wait_for_device(device);

	return hip_result(err ?: for_each_stream(device, 0, take_failure, NULL));
}

static int create_for_program(hipStream_t *handle, unsigned int flags, int priority)
{
	struct shim_stream *stream;
	uint32_t device;
	int err;

	if (!handle)
		return shim_fail(-EINVAL, "stream is NULL");
	if (flags & ~hipStreamNonBlocking)
		return shim_fail(-EINVAL, "flags %#x has unknown bits", flags);
	if (priority)
		flags |= priority < 0 ? STREAM_HIGH_PRIORITY : STREAM_LOW_PRIORITY;
	err = hip_current_device(&device) ?: create_stream(device, flags, &stream);
	if (!err)
		*handle = shim_object_give(stream);
	return err;
}

hipError_t hipStreamCreate(hipStream_t *stream)
{
	return hip_result(create_for_program(stream, hipStreamDefault, 0));
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned int flags)
{
	return hip_result(create_for_program(stream, flags, 0));
}

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned int flags, int priority)
{
	return hip_result(create_for_program(stream, flags, priority));
}

hipError_t hipDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
	if (leastPriority)
		*leastPriority = LOW_PRIORITY;
	if (greatestPriority)
		*greatestPriority = HIGH_PRIORITY;
	return hip_result(shim_open());
}

hipError_t hipStreamGetPriority(hipStream_t handle, int *priority)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = shim_need(priority) ?: hip_stream_get(handle, &stream);

	if (err)
		return hip_result(err);
	if (has_flag(stream, STREAM_HIGH_PRIORITY))
		*priority = HIGH_PRIORITY;
	else
		*priority = has_flag(stream, STREAM_LOW_PRIORITY) ? LOW_PRIORITY : 0;
	return hipSuccess;
}

hipError_t hipStreamGetDevice(hipStream_t handle, hipDevice_t *device)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = shim_need(device) ?: hip_stream_get(handle, &stream);

	if (!err)
		*device = hip_device_id(stream->config.device);
	return hip_result(err);
}

hipError_t hipStreamDestroy(hipStream_t handle)
{
	SHIM_AUTO struct shim_stream *stream = shim_stream_get(handle);
	int err;

	if (hip_stream_is_implicit(handle))
		return hip_fail(-EBADF, "a default stream cannot be destroyed");
	if (!stream)
		return hip_result(-EBADF);
	if (stream->config.api != SHIM_API_HIP)
		return hip_fail(-EBADF, "another API made stream %u", stream->id);
	err = wait_for(stream, NULL);
	if (!err)
		shim_stream_destroy(stream, false);
	return hip_result(err);
}

hipError_t hipStreamQuery(hipStream_t handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = hip_stream_get(handle, &stream);

	if (err)
		return hip_result(err);
	if (is_busy(stream, NULL) || for_each_blocking_stream(stream, is_busy))
		return hipErrorNotReady;
	return hip_result(take_failure(stream, NULL));
}

hipError_t hipStreamSynchronize(hipStream_t handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = hip_stream_get(handle, &stream);

	if (!err)
		err = for_each_blocking_stream(stream, wait_for);
	if (!err)
		err = shim_stream_sync(stream, FERRY_FOREVER, NULL);
	return hip_result(err);
}

hipError_t hipLaunchHostFunc(hipStream_t handle, hipHostFn_t fn, void *userData)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = hip_stream_get(handle, &stream);

	if (!err)
		err = shim_need(fn);
	if (!err)
		err = shim_stream_call(stream, hip_cookie(HIP_CALL_HOST_FUNC), fn, userData);
	return hip_result(err);
}
