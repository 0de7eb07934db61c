/* SPDX-License-Identifier: MIT */
/* The whole of Ferry's native API. Link with -lshim. */
#ifndef FERRY_FERRY_H
#define FERRY_FERRY_H

/**
 * DOC: Conventions
 *
 * A call returns 0 or a negative errno, unless its description says otherwise. A call that fails
 * prints one line on stderr, and ferry_last_error() returns the same text.
 *
 * Timeouts are in milliseconds, and a negative one has no limit. Signals do not end a wait.
 *
 * Device ids are physical, so ``ASCEND_RT_VISIBLE_DEVICES`` does not apply to them. The id
 * %FERRY_DEVICE_HOST stands for the host.
 *
 * Any thread may make any call, also from a static destructor. A forked child starts afresh: it has
 * none of its parent's buffers or handles, and it reads the environment again.
 *
 * These errors mean the same in every call, so the descriptions do not repeat them:
 *
 * - %-ENODEV: ``/dev/ferry`` is missing, forbidden or too old. The message says which, and what to
 *   do. The first call that needs the driver opens it, and after a failure the next tries again.
 * - %-EINVAL: a required pointer is NULL, a flag is unknown, or an environment variable is wrong.
 * - %-EBADF: a handle is NULL, destroyed, of another kind or made up.
 * - %-ENXIO: there is no such device.
 * - %-EFAULT: the memory to transfer is NULL, or is pageable where the call needs allocated, pinned
 *   or imported memory.
 * - %-ERANGE: a range ends beyond the exact length that was allocated, pinned or imported.
 * - %-EROFS: the call would write to read-only memory.
 * - %-EKEYREVOKED: the memory is an import that its exporter has taken back.
 * - %-ENOLINK: the transfer's link is down.
 * - %-ENOMEM: the machine or the cgroup is out of memory.
 * - %-ETIME: the timeout passed.
 */

#include <ferry/device.h>
#include <ferry/dmabuf.h>
#include <ferry/file.h>
#include <ferry/group.h>
#include <ferry/memory.h>
#include <ferry/share.h>
#include <ferry/stream.h>
#include <ferry/superkernel.h>
#include <ferry/tags.h>

#endif
