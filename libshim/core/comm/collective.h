/* SPDX-License-Identifier: MIT */
/* Collectives. A front end describes one, has it planned as a batch, and submits that batch. */
#ifndef SHIM_CORE_COMM_COLLECTIVE_H
#define SHIM_CORE_COMM_COLLECTIVE_H

#include "core/base/array.h"
#include "core/comm/peers.h"
#include "core/stream/batch.h"
#include "core/stream/stream.h"

/* A front end may number the calls in its cookies by these, so a new kind goes last. */
enum shim_collective_kind {
	SHIM_BARRIER,
	SHIM_ALL_REDUCE,
	SHIM_BROADCAST,
	SHIM_REDUCE,
	SHIM_ALL_GATHER,
	SHIM_REDUCE_SCATTER,
	SHIM_SCATTER,
	SHIM_ALL_TO_ALL,
	SHIM_ALL_GATHER_V, /* The receive buffer has arrays. */
	SHIM_REDUCE_SCATTER_V, /* The send buffer has arrays. */
	SHIM_ALL_TO_ALL_V, /* Both buffers have arrays. */
	SHIM_ALL_TO_ALL_MATRIX, /* send.counts has a row of counts for each sending rank. */
	SHIM_COLLECTIVE_KINDS,
};

/* One side of a collective. It has either a count, or arrays with an entry for each rank. */
struct shim_buffer {
	const void *address;
	uint64_t count; /* If the buffer has a block for each rank, this counts one block. */
	const uint64_t *counts;
	const uint64_t *displacements;
	uint32_t type; /* This is the front end's number, which the ranks compare. */
	uint32_t element_bytes;
	const char *name; /* Causes call the buffer so. */

	/* The plan sets the rest. Without arrays, ranks from @first on get @stride bytes each. */
	struct shim_block whole;
	uint64_t stride;
	uint32_t first;
};

/* What one rank's collectives share. It starts as zeros with an initialised lock. */
struct shim_sequence {
	pthread_mutex_t lock; /* It guards the rest. */
	struct shim_mark last; /* The latest collective ends there. It has a reference. */
	uint32_t scratch; /* This driver buffer is made on first use. */
	/* These hold partial sums between hosts. Each has twice the size of the last, or more. */
	SHIM_ARRAY(struct shim_block) sums;
};

/* A field that the kind does not have is zero. */
struct shim_collective {
	struct shim_buffer send;
	struct shim_buffer receive;
	uint32_t reduction; /* This is the front end's number, which the ranks compare. */
	uint32_t root;
	enum ferry_reduce_mode mode;
	enum ferry_element element;

	struct shim_group *group;
	struct shim_sequence *sequence;
	uint64_t cookie; /* Every operation gets it, and the ranks compare its call. */
	uint64_t timeout_ns;
	struct shim_batch *batch; /* It starts empty, and gets the operations. */

	/* The plan sets the rest. */
	union shim_descriptor descriptor;
	bool new_step; /* The next operation begins a step. */
};

/*
 * Checks the buffers and the arrays, and fills the batch. The caller has checked the two counts,
 * the types, the root, and that there is a matrix. Fails with -SHIM_ENULL, -EINVAL or -ENOMEM.
 */
int shim_plan_collective(enum shim_collective_kind kind, struct shim_collective *collective);

/*
 * Queues a planned batch behind the sequence's earlier collectives, whichever streams they are on.
 * It takes the sequence's lock, and fails as shim_stream_submit() does.
 */
int shim_sequence_submit(struct shim_sequence *sequence, struct shim_stream *stream,
			 struct ferry_op *ops, uint32_t count);

/* Does the same for a collective that has just been planned, which may then use a mailbox. */
int shim_submit_collective(enum shim_collective_kind kind, const struct shim_collective *collective,
			   struct shim_stream *stream);

/* Gives up what a sequence has. Collectives that the driver has taken still finish. */
void shim_sequence_release(struct shim_sequence *sequence);

#endif
