/* SPDX-License-Identifier: MIT */
/*
 * native/ is the ferry_* API of <ferry/ferry.h>. It is a front end like the vendors' folders, with
 * one file for each public header. Its codes are the core's own errnos, so it maps only SHIM_ENULL.
 *
 * It has no state and no lock of its own.
 */
#ifndef SHIM_NATIVE_PRIVATE_H
#define SHIM_NATIVE_PRIVATE_H

#include <ferry/ferry.h>

#include "core/base/cookie.h"
#include "core/base/error.h"

/* The calls that queue work, as cookies number them. */
enum native_call {
	NATIVE_STREAM_SUBMIT,
	NATIVE_STREAM_COPY,
	NATIVE_STREAM_FILL,
	NATIVE_STREAM_CALL,
	NATIVE_STREAM_WAIT_EVENT,
	NATIVE_EVENT_RECORD,
	NATIVE_GROUP_EXCHANGE,
	NATIVE_FILE_READ,
	NATIVE_FILE_WRITE,
	NATIVE_IO_SUBMIT,
};

/* Returns the cookie of a call that has no array of items. */
static inline uint64_t native_cookie(enum native_call call)
{
	return shim_cookie(SHIM_API_NATIVE, call, SHIM_NO_ITEM);
}

/* Refuses FERRY_LINK_NONE, and a number that is no link at all, with -EINVAL. */
static inline int native_check_link(enum ferry_link link)
{
	if (link == FERRY_LINK_NONE || (unsigned int)link >= FERRY_LINKS)
		return shim_fail(-EINVAL, "%d is not a link", link);
	return 0;
}

/* Reports a negative @result as a failure of @call. Returns what that call is to return. */
static inline int native_result_as(const char *call, int result)
{
	if (likely(result >= 0))
		return result;
	return shim_report(result == -SHIM_ENULL ? -EINVAL : result, "%s: %s", call, shim_cause());
}

#define native_result(result) native_result_as(__func__, result)

#endif
