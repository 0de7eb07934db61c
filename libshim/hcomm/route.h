/* SPDX-License-Identifier: MIT */
/* What every data-plane call begins and ends with. */
#ifndef SHIM_HCOMM_ROUTE_H
#define SHIM_HCOMM_ROUTE_H

#include "hcomm/channel.h"
#include "hcomm/thread.h"

/* The Thread and the channel of a call, either of which it may lack. Both are referenced. */
struct hcomm_route {
	struct hcomm_thread *thread;
	struct hcomm_channel *channel;
	struct shim_stream *stream; /* the Thread's, or else the channel's */
};

static inline void hcomm_route_release(struct hcomm_route *route)
{
	if (route->thread)
		shim_object_put(route->thread);
	if (route->channel)
		shim_object_put(route->channel);
}

#define HCOMM_ROUTE(name) \
	struct hcomm_route name __attribute__((cleanup(hcomm_route_release))) = { 0 }

int hcomm_route_local(struct hcomm_route *route, ThreadHandle thread);
int hcomm_route_remote(struct hcomm_route *route, ThreadHandle thread, ChannelHandle channel);

/* Through a channel of COMM_ENGINE_CPU, with no Thread. */
int hcomm_route_host(struct hcomm_route *route, ChannelHandle channel);

/* As hcomm_route_host() for Thread 0 on a CPU channel, and otherwise as hcomm_route_remote(). */
int hcomm_route_either(struct hcomm_route *route, ThreadHandle thread, ChannelHandle channel);

/* Holds the operations of one call if a batch is open, and otherwise submits them. */
int hcomm_issue(const struct hcomm_route *route, struct ferry_op *ops, uint32_t count);

/* The same for transfers, which most products run only in a batch. */
int hcomm_issue_transfers(const struct hcomm_route *route, struct ferry_op *ops, uint32_t count);

#endif
