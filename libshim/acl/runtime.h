/* SPDX-License-Identifier: MIT */
/*
 * What HCCL, HCOMM and Ascend C use of the ACL runtime.
 *
 * The functions follow core/base/error.h. Where no errno tells a fault apart as the card does, they
 * return ACL's own code, negated.
 */
#ifndef SHIM_ACL_RUNTIME_H
#define SHIM_ACL_RUNTIME_H

#include <acl/acl.h>

#include "core/base/error.h"
#include "core/stream/stream.h"

/*
 * Reports the failure @err under the name @call, and returns ACL's code for it. That code also
 * becomes the thread's last ACL error.
 */
aclError acl_report(const char *call, int err);

/* Does the same, but returns ACL_SUCCESS for zero. */
static inline aclError acl_result_as(const char *call, int err)
{
	return likely(!err) ? ACL_SUCCESS : acl_report(call, err);
}

/* Ends an exported function, under its own name. */
#define acl_result(err) acl_result_as(__func__, err)

/* Ends one that has found a fault itself. The arguments are those of shim_fail(). */
#define acl_fail(err, ...) acl_report(__func__, shim_fail(err, __VA_ARGS__))

/*
 * Gives the device of the thread's context. It is the physical one, which the core and the driver
 * take. Fails with -ACL_ERROR_RT_CONTEXT_NULL if the thread has no context, or as
 * shim_open() does.
 */
int acl_current_device(uint32_t *device);

/* These two serve only acl_check_not_finalized(). */
extern _Atomic bool acl_finalized;
int acl_warn_of_finalized(void);

/* Warns of work that comes after aclFinalize(). Under FERRY_STRICT it fails with -EINVAL. */
static inline int acl_check_not_finalized(void)
{
	return likely(!acl_finalized) ? 0 : acl_warn_of_finalized();
}

/* Tells whether the thread has a context. */
bool acl_has_context(void);

/* Applies ASCEND_RT_VISIBLE_DEVICES to an id of the program's. -ENXIO: there is no such device. */
int acl_physical_device(int32_t id, uint32_t *device);

/*
 * Finds the stream on which to queue work. A NULL @handle means the context's default stream.
 * *stream may get a reference even on failure, so declare it SHIM_AUTO and NULL.
 *
 * Fails as acl_current_device() and acl_check_stream() do, or with -ACL_ERROR_RT_STREAM_CONTEXT if
 * the stream is destroyed or belongs to another context.
 */
int acl_stream_for_work(aclrtStream handle, struct shim_stream **stream);

/*
 * The rest honour ACL_STOP_ON_FAILURE for a caller that has found a stream, of any API, itself.
 * They may abort other streams, so call them with no lock held.
 */

/* These two serve only acl_check_stream(). The first counts the streams that have that mode. */
extern unsigned int acl_stopping_streams;
int acl_check_stream_slowly(const struct shim_stream *stream);

/* Returns the failure that has stopped the stream's context, or 0. Call it before queueing work. */
static inline int acl_check_stream(const struct shim_stream *stream)
{
	if (likely(!__atomic_load_n(&acl_stopping_streams, __ATOMIC_RELAXED)))
		return 0;
	return acl_check_stream_slowly(stream);
}

/*
 * Waits for a stream, and takes its failure or the one that has stopped its context. A failure is
 * always one of ACL's codes, negated. Unless @stream_err is NULL, it gets the errno of
 * shim_stream_sync(), which is zero if only the context has failed.
 */
int acl_synchronize(struct shim_stream *stream, uint64_t deadline, int *stream_err);

#endif
