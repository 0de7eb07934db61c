/* SPDX-License-Identifier: MIT */
/* Queues the program's sends and receives. */
#ifndef SHIM_CORE_COMM_MESSAGES_H
#define SHIM_CORE_COMM_MESSAGES_H

#include "core/comm/group.h"
#include "core/stream/stream.h"

/*
 * Does as shim_stream_submit() for one step of the group's messages, on the point-to-point lane.
 * Short ones may be exchanged through mailboxes before it returns. @ops changes.
 */
int shim_submit_messages(struct shim_group *group, struct shim_stream *stream, struct ferry_op *ops,
			 uint32_t count);

#endif
