/* SPDX-License-Identifier: MIT */
/* Held batches: an OS thread gathers operations for any streams, and submits them together. */
#ifndef SHIM_CORE_HOLD_H
#define SHIM_CORE_HOLD_H

#include "core/stream/stream.h"

/* NULL and "" open a temporary batch. -EALREADY: this thread has one open. -ENOMEM. */
int hcomm_batch_begin(const char *tag);

/* The tag of this thread's open batch, "" if that is temporary, or NULL if there is none. */
const char *hcomm_batch_tag(void);

/*
 * Adds the operations of one call to the open batch, all or none. Their cookies get the tag, and
 * the call's index as the item. -E2BIG: the stream's queue could never take so many. -ENOMEM.
 */
int hcomm_batch_add(struct shim_stream *stream, const struct ferry_op *ops, uint32_t count);

/*
 * Submits one batch to each stream, and closes the held batch.
 *
 * After these it stays open, with all that was not submitted. -EINVAL: another tag is open, or
 * none. -EAGAIN: a queue is full.
 *
 * Any other refusal drops that stream's share, whose signals then deliver the error.
 */
int hcomm_batch_end(const char *tag);

/* Drops the open batch likewise. -EINPROGRESS, with the batch in the cause, if there was one. */
int hcomm_batch_abandon(void);

#endif
