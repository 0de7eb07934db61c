/* SPDX-License-Identifier: MIT */
/* Queues: the streams that this folder makes for itself. */
#ifndef SHIM_HCOMM_QUEUE_H
#define SHIM_HCOMM_QUEUE_H

#include "core/base/clock.h"
#include "core/stream/stream.h"

/*
 * A stream that the program cannot see, for a Thread or a CPU channel. It stops at a failure, so
 * that a notify in a later batch never announces data that did not arrive.
 */
int hcomm_queue_create(uint32_t device, struct shim_stream **stream);

/*
 * Takes a failure in the batches up to @position, to be told as the cause of another's, or returns
 * zero. The queue stays stopped until hcomm_queue_sync(), which does not tell it again.
 */
int hcomm_queue_take_cause(struct shim_stream *stream, uint64_t position);

/* Waits, takes a failure, and lets such a stream go on after it. */
int hcomm_queue_sync(struct shim_stream *stream, uint64_t deadline);

/*
 * Lets the work finish as long as it makes progress, and cancels it when it stands still. Queues
 * that end together share one *deadline, which starts as zero.
 */
void hcomm_queue_destroy(struct shim_stream *stream, uint64_t *deadline);

/* A timeout in seconds, where zero means none. */
static inline uint64_t hcomm_deadline(uint32_t seconds)
{
	return seconds ? shim_now() + seconds * NSEC_PER_SEC : FERRY_FOREVER;
}

#endif
