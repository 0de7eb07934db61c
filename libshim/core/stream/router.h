/* SPDX-License-Identifier: MIT */
/*
 * The router stands between all streams and the driver, once a group of this process spans hosts.
 * It replaces what concerns other hosts by HOST operations. Sinks and observers come before it, so
 * they see ordinary messages and agreements.
 */
#ifndef SHIM_CORE_STREAM_ROUTER_H
#define SHIM_CORE_STREAM_ROUTER_H

#include "core/stream/stream.h"

struct shim_router {
	/* Stands in for FERRY_IOCTL_QUEUE_SUBMIT, and leaves the caller's operations unchanged. */
	int (*submit)(struct shim_stream *stream, struct ferry_queue_submit *args);
	/* Makes a failure of such a HOST operation that of the operation which it replaced. */
	void (*restore)(struct ferry_queue_error *error);
};

extern const struct shim_router *_Atomic shim_router;

/* Does for a replaced message what the driver does if only one end has FERRY_OP_NOTICE. */
void shim_stream_leave_notice(struct shim_stream *stream, uint64_t cookie, uint32_t peer);

#endif
