/* SPDX-License-Identifier: MIT */
/* The driver's operations and their failures, put into words and sorted into kinds. */
#ifndef SHIM_CORE_BASE_DESCRIBE_H
#define SHIM_CORE_BASE_DESCRIBE_H

#include "core/base/util.h"

/* Why a synchronise did not succeed. Each API maps these to its codes. */
enum shim_failure_kind {
	SHIM_FAILURE_NONE,
	SHIM_FAILURE_DEADLINE, /* The wait itself ran out (-ETIME), and no work has failed. */
	SHIM_FAILURE_TIMEOUT, /* An operation waited too long for a peer or a notify. */
	SHIM_FAILURE_ABORTED, /* The work was cancelled. */
	SHIM_FAILURE_MISMATCH, /* Two ranks disagree. */
	SHIM_FAILURE_PEER, /* The other side left or failed. */
	SHIM_FAILURE_MEMORY, /* An import was revoked, or a range was bad. */
	SHIM_FAILURE_LINK, /* The link is down. */
	SHIM_FAILURE_IO, /* A file operation failed. */
	SHIM_FAILURE_KERNEL, /* An Ascend C kernel faulted. */
	SHIM_FAILURE_CPU_KERNEL, /* An AI CPU kernel failed. */
	SHIM_FAILURE_CPU_KERNEL_TIMEOUT, /* A host task ran past its own timeout. */
	SHIM_FAILURE_OTHER,
};

/* Return what one of the driver's errnos, which is positive, means: in words, and as a kind. */
const char *shim_errno_text(int error);
enum shim_failure_kind shim_errno_kind(int error);

/* Writes what @rank's operation does, as in "rank 0 sends 64 bytes to rank 1". */
void shim_describe_op(char *text, size_t size, const struct ferry_op *op, uint32_t rank);

/* Sets the cause to a whole sentence on a queue's failure, and returns the failure's kind. */
enum shim_failure_kind shim_describe_failure(const struct ferry_queue_error *error);

#endif
