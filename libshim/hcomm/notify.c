// SPDX-License-Identifier: MIT
/* Records notifies and waits for them, between Threads and across channels. */
#include "core/base/fork.h"
#include "core/device/wait.h"
#include "core/stream/shared_counter.h"
#include "hcomm/private.h"

#define DEFAULT_TIMEOUT_SECONDS 1836

static __thread uint32_t default_timeout = DEFAULT_TIMEOUT_SECONDS;

SHIM_AFTER_FORK(forget_default_timeout)
{
	default_timeout = DEFAULT_TIMEOUT_SECONDS;
}

int32_t HcommSetNotifyWaitTimeOut(float timeOut)
{
	if (!(timeOut >= 0))
		return hcomm_result(shim_fail(-EINVAL, "timeOut is %g, not 0 or more", timeOut));
	default_timeout = timeOut < (float)UINT32_MAX ? (uint32_t)timeOut : UINT32_MAX;
	return HCCL_SUCCESS;
}

static int issue_record(const struct hcomm_route *route, enum hcomm_call call, uint32_t counter)
{
	struct ferry_op op = shim_notify_record_op(counter, hcomm_cookie(call));

	return hcomm_issue(route->stream, &op, 1, false);
}

static int issue_wait(const struct hcomm_route *route, enum hcomm_call call, uint32_t counter,
		      uint32_t seconds)
{
	struct ferry_op op =
		shim_notify_wait_op(counter, hcomm_cookie(call), seconds * NSEC_PER_SEC);

	return hcomm_issue(route->stream, &op, 1, false);
}

int32_t HcommThreadNotifyRecordOnThread(ThreadHandle thread, ThreadHandle dstThread,
					uint32_t dstNotifyIdx)
{
	SHIM_AUTO struct hcomm_thread *target = NULL;
	uint32_t counter = 0;
	HCOMM_ROUTE(route);
	int err = hcomm_route_local(&route, thread) ?: hcomm_thread_get(dstThread, &target);

	if (!err && target->stream->config.device != route.stream->config.device)
		err = shim_fail(-EINVAL, "the Threads are on devices %u and %u; use a channel",
				route.stream->config.device, target->stream->config.device);
	err = err ?: hcomm_thread_notify(target, dstNotifyIdx, route.thread, &counter);
	return hcomm_result(err ?: issue_record(&route, HCOMM_CALL_THREAD_RECORD, counter));
}

static int thread_wait(ThreadHandle thread, uint32_t index, uint32_t seconds)
{
	uint32_t counter = 0;
	HCOMM_ROUTE(route);
	int err = hcomm_route_local(&route, thread) ?:
			  hcomm_thread_notify(route.thread, index, NULL, &counter);

	return err ?: issue_wait(&route, HCOMM_CALL_THREAD_WAIT, counter, seconds);
}

int32_t HcommThreadNotifyWaitOnThread(ThreadHandle thread, uint32_t notifyIdx, uint32_t timeOut)
{
	return hcomm_result(thread_wait(thread, notifyIdx, timeOut));
}

int32_t HcommThreadNotifyWaitOnThreadWithDefaultTimeout(ThreadHandle thread, uint32_t notifyIdx)
{
	return hcomm_result(thread_wait(thread, notifyIdx, default_timeout));
}

static int channel_record(const struct hcomm_route *route, uint32_t index)
{
	enum hcomm_call call = route->thread ? HCOMM_CALL_CHANNEL_RECORD : HCOMM_CALL_HOST_RECORD;
	uint32_t counter = 0;
	int err = hcomm_channel_notify(route->channel, &route->channel->peer, index, &counter);

	return err ?: issue_record(route, call, counter);
}

/* Without a Thread, the caller itself waits. */
static int host_wait(const struct hcomm_channel *channel, uint32_t index, uint32_t counter,
		     uint32_t seconds)
{
	struct ferry_counter_wait wait = {
		.flags = FERRY_COUNTER_CONSUME,
		.handle = counter,
		.mode = FERRY_WAIT_GEQ,
		.value = 1,
		.deadline_ns = hcomm_deadline(seconds),
	};
	char name[160];
	int err;

	if (!seconds)
		return shim_fail(-EINVAL, "timeOut is 0, but a wait on the host needs a limit");
	err = shim_wait_counter(&wait);
	if (!err && wait.out_status)
		err = -EREMOTEIO;
	if (!err)
		return 0;
	snprintf(name, sizeof(name), "local notify %u of the channel to %s", index,
		 channel->peer_name);
	hcomm_explain_notify(name, -err, seconds, wait.out_status);
	if (err == -ETIME && hcomm_batch_tag())
		shim_set_cause(
			"%s; the calls that this thread holds run only after HcommBatchModeEnd",
			shim_cause());
	return err;
}

static int channel_wait(const struct hcomm_route *route, uint32_t index, uint32_t seconds)
{
	uint32_t counter;
	int err = hcomm_channel_notify(route->channel, &route->channel->local, index, &counter);

	if (err)
		return err;
	if (!route->thread)
		return host_wait(route->channel, index, counter, seconds);
	return issue_wait(route, HCOMM_CALL_CHANNEL_WAIT, counter, seconds);
}

int32_t HcommChannelNotifyRecordOnThread(ThreadHandle thread, ChannelHandle channel,
					 uint32_t remoteNotifyIdx)
{
	HCOMM_ROUTE(route);
	int err = hcomm_route_either(&route, thread, channel);

	return hcomm_result(err ?: channel_record(&route, remoteNotifyIdx));
}

int32_t HcommChannelNotifyWaitOnThread(ThreadHandle thread, ChannelHandle channel,
				       uint32_t localNotifyIdx, uint32_t timeOut)
{
	HCOMM_ROUTE(route);
	int err = hcomm_route_either(&route, thread, channel);

	return hcomm_result(err ?: channel_wait(&route, localNotifyIdx, timeOut));
}

int32_t HcommChannelNotifyWaitOnThreadWithDefaultTimeout(ThreadHandle thread, ChannelHandle channel,
							 uint32_t localNotifyIdx)
{
	return HcommChannelNotifyWaitOnThread(thread, channel, localNotifyIdx, default_timeout);
}

int32_t HcommChannelNotifyRecord(ChannelHandle channel, uint32_t remoteNotifyIdx)
{
	HCOMM_ROUTE(route);
	int err = hcomm_route_host(&route, channel);

	return hcomm_result(err ?: channel_record(&route, remoteNotifyIdx));
}

int32_t HcommChannelNotifyWait(ChannelHandle channel, uint32_t localNotifyIdx, uint32_t timeOut)
{
	HCOMM_ROUTE(route);
	int err = hcomm_route_host(&route, channel);

	return hcomm_result(err ?: channel_wait(&route, localNotifyIdx, timeOut));
}
