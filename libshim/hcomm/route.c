// SPDX-License-Identifier: MIT
#include <hcomm/hcomm_primitives.h>

#include "acl/runtime.h"
#include "core/base/error.h"
#include "core/base/settings.h"
#include "hcomm/batch_mode.h"
#include "hcomm/route.h"

int hcomm_route_local(struct hcomm_route *route, ThreadHandle thread)
{
	int err = hcomm_thread_get(thread, &route->thread);

	if (err)
		return err;
	route->stream = route->thread->stream;
	return acl_check_stream(route->stream) ? -ECANCELED : 0;
}

static int get_channel(struct hcomm_route *route, ChannelHandle channel)
{
	int err = hcomm_channel_get(channel, &route->channel);

	if (!err && !__atomic_load_n(&route->channel->ready, __ATOMIC_ACQUIRE))
		return shim_fail(-ENOTCONN,
				 "the channel to %s is not connected; poll HcommChannelGetStatus "
				 "until it gives 0",
				 route->channel->peer_name);
	return err;
}

static int add_thread(struct hcomm_route *route, ThreadHandle thread)
{
	uint32_t device = route->channel->domain->device;
	int err = hcomm_route_local(route, thread);

	if (!err && device != hcomm_thread_device(route->thread) && device != FERRY_DEVICE_HOST)
		return shim_fail(
			-EINVAL,
			"the Thread is on device %u, but the channel to %s starts on device %u",
			hcomm_thread_device(route->thread), route->channel->peer_name, device);
	return err;
}

int hcomm_route_remote(struct hcomm_route *route, ThreadHandle thread, ChannelHandle channel)
{
	return get_channel(route, channel) ?: add_thread(route, thread);
}

int hcomm_route_host(struct hcomm_route *route, ChannelHandle channel)
{
	int err = shim_require(SHIM_FEATURE_ENDPOINTS, "a channel of COMM_ENGINE_CPU") ?:
			  get_channel(route, channel);

	if (err)
		return err;
	route->stream = route->channel->stream;
	if (!route->stream)
		return shim_fail(
			-EOPNOTSUPP,
			"the channel to %s is not of COMM_ENGINE_CPU, so it needs a Thread",
			route->channel->peer_name);
	return 0;
}

int hcomm_route_either(struct hcomm_route *route, ThreadHandle thread, ChannelHandle channel)
{
	int err = get_channel(route, channel);

	if (err)
		return err;
	route->stream = route->channel->stream;
	return route->stream && !thread ? 0 : add_thread(route, thread);
}

int hcomm_issue(const struct hcomm_route *route, struct ferry_op *ops, uint32_t count)
{
	if (hcomm_batch_tag())
		return hcomm_batch_add(route->stream, ops, count);
	return shim_stream_submit(route->stream, ops, count, NULL);
}

int hcomm_issue_transfers(const struct hcomm_route *route, struct ferry_op *ops, uint32_t count)
{
	if (hcomm_batch_tag())
		return hcomm_batch_add(route->stream, ops, count);
	if (shim_require(SHIM_FEATURE_BATCH_MODE, "an HCOMM transfer"))
		return -EOPNOTSUPP;
	if (shim_require(SHIM_FEATURE_IMMEDIATE_MODE, "a transfer outside a batch"))
		return shim_fail(-EOPNOTSUPP,
				 "%s; call it between HcommBatchModeStart and HcommBatchModeEnd",
				 shim_cause());
	return shim_stream_submit(route->stream, ops, count, NULL);
}

/* The messages of these two name the tags themselves. */
static HcclResult batch_result(const char *call, int err)
{
	return err ? shim_report(hcomm_code(err), "%s: %s", call, shim_cause()) : HCCL_SUCCESS;
}

static int require_batch_mode(void)
{
	return shim_configure() ?: shim_require(SHIM_FEATURE_BATCH_MODE, "batch mode");
}

int32_t HcommBatchModeStart(const char *batchTag)
{
	return batch_result(__func__, require_batch_mode() ?: hcomm_batch_begin(batchTag));
}

int32_t HcommBatchModeEnd(const char *batchTag)
{
	return batch_result(__func__, require_batch_mode() ?: hcomm_batch_end(batchTag));
}
