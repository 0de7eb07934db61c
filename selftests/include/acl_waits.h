/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_ACL_WAITS_H
#define SELFTESTS_ACL_WAITS_H

#include <acl/acl.h>

#include "waits.h"

static inline bool is_busy(aclrtStream stream)
{
	aclrtStreamStatus status;

	if (aclrtStreamQuery(stream, &status))
		abort();
	return status == ACL_STREAM_STATUS_NOT_READY;
}

/* Lets the stream run until it is idle, or until it waits and no thread is about to release it. */
static inline bool is_held(aclrtStream stream)
{
	int device = open("/dev/ferry", O_RDWR);
	bool held = false;
	int32_t id;

	if (aclrtStreamGetId(stream, &id))
		abort();
	for (; !held && is_busy(stream); usleep(1000))
		held = others_sleep() && listed_waits(device, id);
	close(device);
	return held;
}

#endif
