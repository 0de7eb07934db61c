/* SPDX-License-Identifier: MIT */
/* What the libraries that stand on ACL (HCCL, HCOMM, Ascend C) use of its runtime. */
#ifndef SHIM_ACL_RUNTIME_H
#define SHIM_ACL_RUNTIME_H

#include <acl/acl.h>

#include "core/stream/stream.h"

/*
 * Each function here that fails has left its message, which begins with @call, and has set the
 * thread's last ACL error. The caller only returns a code.
 */

/* Returns @code. */
#define acl_fail(call, code, ...)                             \
	({                                                    \
		aclError failure_ = (code);                   \
		acl_set_failure(call, failure_, __VA_ARGS__); \
		failure_;                                     \
	})
void acl_set_failure(const char *call, aclError code, const char *format, ...) SHIM_PRINTF(3, 4);

/* For a negative errno from the core, which has worded the cause: returns ACL's code for it. */
aclError acl_fail_core(const char *call, int error);

/*
 * The physical device of the thread's context, which is what the core and the driver take:
 * ASCEND_RT_VISIBLE_DEVICES is already applied. ACL_ERROR_RT_CONTEXT_NULL without a context.
 */
aclError acl_current_device(const char *call, uint32_t *device);

/* Whether the thread has a context. This leaves no message. */
bool acl_has_context(void);

/* The physical device behind an id that a program gave, or ACL_ERROR_RT_INVALID_DEVICEID. */
aclError acl_physical_device(const char *call, int32_t id, uint32_t *device);

/*
 * The core stream on which to queue work for @handle; NULL is the context's default stream.
 * ACL_ERROR_RT_CONTEXT_NULL without a context, ACL_ERROR_RT_STREAM_CONTEXT for a stream that is
 * another context's or is destroyed, and the first failure's code once a stream has stopped the
 * context. The result has a reference: declare it SHIM_AUTO and NULL.
 */
aclError acl_stream_for_work(const char *call, aclrtStream handle, struct shim_stream **stream);

/*
 * ACL_STOP_ON_FAILURE, for the libraries that find streams by themselves. A stream of any API may be
 * given. Unlike the above, these only set the cause. Call them with no lock held.
 */

/* How many streams of the process have that mode. It is usually zero. */
extern unsigned int acl_stopping_streams;

aclError acl_check_stream_slowly(const struct shim_stream *stream);

/* Before work is queued on @stream: the failure that has stopped its context. */
static inline aclError acl_check_stream(const struct shim_stream *stream)
{
	if (likely(!__atomic_load_n(&acl_stopping_streams, __ATOMIC_RELAXED)))
		return ACL_SUCCESS;
	return acl_check_stream_slowly(stream);
}

/* Waits for a stream, and takes its failure or that which has stopped its context. */
aclError acl_synchronize(struct shim_stream *stream, uint64_t deadline);

/* The same. *error gets what shim_stream_sync() gave, which is zero if only the context failed. */
aclError acl_synchronize_with_errno(struct shim_stream *stream, uint64_t deadline, int *error);

#endif
