// SPDX-License-Identifier: MIT
/* HIP's events, which are the core's with a handle. */
#include "core/base/fork.h"
#include "core/device/open.h"
#include "core/stream/event.h"
#include "hip/private.h"

#define RELEASE_FLAGS \
	(hipEventDisableSystemFence | hipEventReleaseToDevice | hipEventReleaseToSystem)
#define KNOWN_FLAGS \
	(hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess | RELEASE_FLAGS)

static const struct shim_object_type event_type = { "HIP event", shim_event_object_release };

static int create_event(hipEvent_t *event, unsigned int flags)
{
	int err = shim_open() ?: shim_need(event);

	if (err)
		return err;
	if (flags & ~KNOWN_FLAGS)
		return shim_fail(-EINVAL, "flags %#x has unknown bits", flags);
	if (__builtin_popcount(flags & RELEASE_FLAGS) > 1)
		return shim_fail(-EINVAL, "flags %#x has more than one scope of release", flags);
	if ((flags & hipEventInterprocess) && !(flags & hipEventDisableTiming))
		return shim_fail(-EINVAL, "hipEventInterprocess needs hipEventDisableTiming");
	return shim_event_object_create(&event_type, !(flags & hipEventDisableTiming),
					hip_current_id(), (void **)event);
}

hipError_t hipEventCreate(hipEvent_t *event)
{
	return hip_result(create_event(event, hipEventDefault));
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned int flags)
{
	return hip_result(create_event(event, flags));
}

hipError_t hipEventDestroy(hipEvent_t handle)
{
	return hip_result(shim_object_destroy(handle, &event_type));
}

static int check_device(const struct shim_event_object *event, const struct shim_stream *stream)
{
	static SHIM_PER_PROCESS _Atomic bool warned;
	uint32_t device = stream->config.device;

	if (device == FERRY_DEVICE_HOST || hip_device_id(device) == event->device)
		return 0;
	if (shim_warn_once(
		    &warned,
		    "an event of device %d is recorded on a stream of device %d; create it while the stream's device is current",
		    event->device, hip_device_id(device)))
		return -EBADF;
	return 0;
}

hipError_t hipEventRecord(hipEvent_t handle, hipStream_t stream_handle)
{
	SHIM_AUTO struct shim_event_object *event = shim_object_get(handle, &event_type);
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = event ? hip_stream_get(stream_handle, &stream) : -EBADF;

	if (!err)
		err = check_device(event, stream) ?:
						    shim_event_record(&event->event, stream,
								      hip_cookie(HIP_CALL_EVENT_RECORD));
	return hip_result(err);
}

hipError_t hipStreamWaitEvent(hipStream_t stream_handle, hipEvent_t handle, unsigned int flags)
{
	SHIM_AUTO struct shim_event_object *event = shim_object_get(handle, &event_type);
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = event ? hip_stream_get(stream_handle, &stream) : -EBADF;

	if (!err && flags)
		err = shim_fail(-EINVAL, "flags is %#x, and must be 0", flags);
	if (!err)
		err = shim_stream_wait_event(stream, hip_cookie(HIP_CALL_WAIT_EVENT), &event->event,
					     NULL);
	return hip_result(err);
}

static int wait_for_event(hipEvent_t handle, uint64_t deadline)
{
	SHIM_AUTO struct shim_event_object *event = shim_object_get(handle, &event_type);

	return event ? shim_event_wait(&event->event, deadline) : -EBADF;
}

hipError_t hipEventQuery(hipEvent_t event)
{
	int err = wait_for_event(event, 0);

	return err == -ETIME ? hipErrorNotReady : hip_result(err);
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
	return hip_result(wait_for_event(event, FERRY_FOREVER));
}

static int time_of(hipEvent_t handle, uint64_t *nanoseconds)
{
	SHIM_AUTO struct shim_event_object *event = shim_object_get(handle, &event_type);

	return event ? shim_event_time(&event->event, nanoseconds) : -EBADF;
}

hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop)
{
	uint64_t began, ended;
	int err = shim_need(ms) ?: time_of(stop, &ended);

	if (!err)
		err = time_of(start, &began);
	if (!err)
		*ms = (float)(int64_t)(ended - began) / NSEC_PER_MSEC;
	return err == -EBUSY ? hipErrorNotReady : hip_result(err);
}
