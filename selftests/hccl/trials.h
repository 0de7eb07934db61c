/* SPDX-License-Identifier: GPL-2.0-only */
/* A *trial* is one collective with its arguments, which every rank derives from the same seed. */
#ifndef SELFTESTS_HCCL_TRIALS_H
#define SELFTESTS_HCCL_TRIALS_H

#include "ranks.h"
#include "reference.h"

#define MAX_RANKS 13

enum kind {
	ALL_REDUCE,
	REDUCE,
	REDUCE_SCATTER,
	REDUCE_SCATTER_V,
	BROADCAST,
	ALL_GATHER,
	SCATTER,
	ALL_TO_ALL,
	ALL_GATHER_V,
	ALL_TO_ALL_V,
	ALL_TO_ALL_VC,
	KINDS,
};

enum placement {
	APART,
	IN_OWN_BLOCK, /* the smaller buffer is this rank's block of the larger one */
	AT_START, /* both have one address */
	PLACEMENTS,
};

struct trial {
	enum kind kind;
	struct input input;
	enum placement placement;
	uint32_t root;
	uint64_t count;
	uint64_t
		matrix[MAX_RANKS * MAX_RANKS]; /* for the V calls; those with one array use row 0 */
	uint64_t gap; /* between the blocks of the V calls */
};

/* One rank's view of a trial, in elements. */
struct shape {
	uint64_t send_counts[MAX_RANKS];
	uint64_t send_starts[MAX_RANKS];
	uint64_t receive_counts[MAX_RANKS];
	uint64_t receive_starts[MAX_RANKS];
	size_t sent;
	size_t received;
};

/* FERRY_SEED, or 1. */
uint64_t first_seed(void);

/* On the product 350, which has the most. */
bool is_supported(enum kind kind, HcclDataType type, HcclReduceOp reduction);

/* A random trial that the product 350 supports. */
struct trial draw_trial(uint64_t *random, enum kind kind, uint32_t size);

struct shape shape_of(const struct trial *trial, uint32_t id, uint32_t size);
HcclResult queue_trial(const struct rank *rank, const struct trial *trial,
		       const struct shape *shape, char *send, char *receive);

/* Both buffers lie in one allocation, all of which is compared, so a stray write shows too. */
void run_trial(const struct rank *rank, const struct trial *trial);

#endif
