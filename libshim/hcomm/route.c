// SPDX-License-Identifier: MIT
/* Finds the Thread and the channel with which each data call begins. */
#include "hcomm/private.h"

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

	if (!err && device != route->stream->config.device && device != FERRY_DEVICE_HOST)
		return shim_fail(
			-EINVAL,
			"the Thread is on device %u, but the channel to %s starts on device %u",
			route->stream->config.device, route->channel->peer_name, device);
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
