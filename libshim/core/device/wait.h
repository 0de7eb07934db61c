/* SPDX-License-Identifier: MIT */
/* Waits in the driver that observers hear of. They return as the ioctls do. */
#ifndef SHIM_CORE_DEVICE_WAIT_H
#define SHIM_CORE_DEVICE_WAIT_H

#include "core/base/observer.h"

struct shim_group;

/* A wait that is under way, as observers see it. */
struct shim_wait {
	const char *awaited; /* What it waits for, in words. It is NULL for a stream's progress. */
	const struct shim_group *group; /* It waits for the ranks of this group to join, if set. */
	struct shim_stream *stream; /* It waits for this stream's progress or records, if set. */
	const struct ferry_counter_wait *counter; /* This is NULL unless it waits for a counter. */
	uint64_t slice_ns; /* If this is set, the wait wakes so often and tells "wait_idle". */
	uint64_t slice_start; /* The latest slice began then, give or take a few milliseconds. */
	uint32_t collected; /* The slices so far have collected this many records. */
};

/* Waits until a counter has a value. */
int shim_wait_counter(struct ferry_counter_wait *args);

/* Does as FERRY_IOCTL_GROUP_WAIT, for a group of which the driver sees only a part. */
typedef int shim_group_waiter(const struct shim_group *group, struct ferry_group_wait *args);

/* Waits until all ranks have joined a group. @waiter may be NULL. */
int shim_wait_group(struct ferry_group_wait *args, const struct shim_group *group,
		    shim_group_waiter *waiter);

/* Waits until the queue of @stream has reached a position. Only core/stream calls it. */
int shim_wait_queue(struct shim_stream *stream, struct ferry_queue_wait *args);

/* Waits for records of the queue of @stream, and takes them. Only core/stream and sinks call it. */
int shim_wait_records(struct shim_stream *stream, struct ferry_queue_collect *args);

/* Tells observers that the program looks for finished work by other means, such as a flag. */
void shim_host_polls(void);

#endif
