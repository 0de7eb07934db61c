/* SPDX-License-Identifier: MIT */
/*
 * Cookies. The driver hands back an operation's 64-bit cookie with its failure, its record and its
 * entry in the list of waits. The library puts into it all that it needs to name the operation:
 *
 *	63..60   the API
 *	57..52   the call, which indexes that API's table of names
 *	51..34   18 extra bits, which are the API's own: a communicator, a tag or an I/O slot
 *	21..0    the item, which is the index in the caller's array
 *
 * The 14 bits between these fields are FERRY_TRACE's key, and nothing else reads them. ferry-smi
 * names the calls of other processes, so the API, the call and the item must stay where they are.
 */
#ifndef SHIM_CORE_BASE_COOKIE_H
#define SHIM_CORE_BASE_COOKIE_H

#include "core/base/util.h"

enum shim_api {
	SHIM_API_NATIVE,
	SHIM_API_ACL,
	SHIM_API_HCCL,
	SHIM_API_HCOMM,
	SHIM_API_HIP,
	SHIM_API_HIPFILE,
	SHIM_API_ASCENDC,
	SHIM_APIS,
};

#define SHIM_MAX_CALLS 64
#define SHIM_MAX_EXTRA 0x3ffffU
/* The item of a call that has no array. A larger index also becomes this. */
#define SHIM_NO_ITEM 0x3fffffU

/* Returns @cookie with another item. */
static inline uint64_t shim_cookie_with_item(uint64_t cookie, size_t item)
{
	return (cookie & ~(uint64_t)SHIM_NO_ITEM) | (item < SHIM_NO_ITEM ? item : SHIM_NO_ITEM);
}

/* Returns a cookie whose extra bits are zero. */
static inline uint64_t shim_cookie(enum shim_api api, unsigned int call, uint32_t item)
{
	return shim_cookie_with_item((uint64_t)api << 60 | (uint64_t)call << 52, item);
}

/* Adds the extra bits to a cookie that has none. */
static inline uint64_t shim_cookie_with_extra(uint64_t cookie, uint32_t extra)
{
	return cookie | (uint64_t)(extra & SHIM_MAX_EXTRA) << 34;
}

/* These four read a cookie's fields. */
static inline enum shim_api shim_cookie_api(uint64_t cookie)
{
	return cookie >> 60;
}

static inline unsigned int shim_cookie_call(uint64_t cookie)
{
	return (cookie >> 52) % SHIM_MAX_CALLS;
}

static inline uint32_t shim_cookie_extra(uint64_t cookie)
{
	return cookie >> 34 & SHIM_MAX_EXTRA;
}

static inline uint32_t shim_cookie_item(uint64_t cookie)
{
	return cookie & SHIM_NO_ITEM;
}

/* What an API tells the core, so that the core can name its operations. */
struct shim_api_info {
	const char *const *calls; /* names such as "HcclBatchSendRecv", by the call in a cookie */
	unsigned int call_count;
	/*
	 * Optional. Runs when a synchronise takes the failure of one of this API's operations. The
	 * cause is already a full sentence ("HcclBatchSendRecv item 3: rank 0 receives 64 bytes
	 * from rank 1, which sends 32 bytes"); this may add to it or replace it, with
	 * shim_set_cause(). No lock is held.
	 */
	void (*describe)(const struct ferry_queue_error *error);
	/* Optional. Returns an operation's tag, for traces and stall reports, or NULL. */
	const char *(*tag)(uint64_t cookie);
};

/* Registers an API, from a constructor. @info must last. */
void shim_register_api(enum shim_api api, const struct shim_api_info *info);

/* Returns what the cookie's API has registered. For a foreign cookie all its fields are zero. */
const struct shim_api_info *shim_cookie_info(uint64_t cookie);

/* Returns the name of the cookie's call, or "an operation". */
const char *shim_cookie_name(uint64_t cookie);

/* Returns the tag of one of this process's operations, or NULL. The next call may overwrite it. */
const char *shim_cookie_tag(uint64_t cookie);

/* Writes the call and the item, as in "HcclBatchSendRecv item 3". */
void shim_name_call(char *text, size_t size, uint64_t cookie);

#endif
