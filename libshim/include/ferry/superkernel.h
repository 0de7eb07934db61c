/* SPDX-License-Identifier: MIT */
/* SuperKernels, which run several Ascend C launches as one task. */
#ifndef FERRY_SUPERKERNEL_H
#define FERRY_SUPERKERNEL_H

#ifdef __cplusplus
extern "C" {
#endif

/**
 * ferry_superkernel_begin() - Start to collect a stream's Ascend C launches into one task
 * @stream: an ``aclrtStream``, or NULL for the default stream
 *
 * Other work that is queued on @stream inside the scope, or a wait for @stream, splits the
 * SuperKernel there, so stream order always holds. Scopes do not nest.
 *
 * Return: 0, or an ``aclError`` rather than an errno. It is %ACL_ERROR_RT_PARAM_INVALID (107000) if
 * @stream is in a scope already.
 */
int ferry_superkernel_begin(void *stream);

/**
 * ferry_superkernel_end() - Queue the collected launches
 * @stream: the stream that ferry_superkernel_begin() was given
 *
 * If a member fails, the stream's next synchronise reports it.
 *
 * Return: 0, or an ``aclError`` rather than an errno. It is %ACL_ERROR_RT_PARAM_INVALID (107000) if
 * @stream is not in a scope.
 */
int ferry_superkernel_end(void *stream);

#ifdef __cplusplus
}
#endif

#endif
