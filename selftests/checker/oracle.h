/* SPDX-License-Identifier: GPL-2.0-only */
/* Random programs, and an oracle that finds their races by brute force. */
#ifndef SELFTESTS_CHECKER_ORACLE_H
#define SELFTESTS_CHECKER_ORACLE_H

#include <stdbool.h>
#include <stdint.h>

#define STREAMS 4
#define MAX_STEPS 160
/* Memory comes in slots. Those from DEVICE_SLOTS on are pinned host memory. */
#define DEVICE_SLOTS 6
#define SLOTS 9
#define NO_SLOT (-1)

enum verb {
	/* These are queued on the step's stream. */
	QUEUED_COPY,
	QUEUED_FILL,
	QUEUED_FILE_IO,
	RECORD_EVENT,
	AWAIT_EVENT,
	RECORD_NOTIFY,
	AWAIT_NOTIFY,
	WRITE_VALUE,
	AWAIT_VALUE,
	CALLBACK,
	/* This is queued on HIP's NULL stream, and then waited for. It is ACL's plain copy too. */
	PLAIN_COPY,
	/* The host does the rest. */
	PLAIN_FILE_IO,
	SUBMIT_FILE_IO,
	COLLECT,
	TOUCH,
	SYNC_STREAM,
	POLL_STREAM,
	SYNC_EVENT,
	POLL_EVENT,
	SYNC_DEVICE,
	AWAIT_CALLBACK,
	FREE_DEVICE_MEMORY,
};

struct step {
	enum verb verb;
	int stream;
	int from, to; /* The step reads and writes these slots. */
	int slots; /* It uses so many in a row. */
	int token; /* This names its event, notify, word, semaphore or batch. */
};

/* With HIP, stream 0 is the NULL stream, 1 and 2 are blocking, and 3 is not. */
struct program {
	bool hip;
	int count;
	struct step steps[MAX_STEPS];
};

/* Writes a program that orders all its accesses, but for some that it forgets at random. */
void generate(struct program *program, unsigned int seed);

/* Returns a bit for each slot that both steps use, and that at least one of them writes. */
uint32_t conflicting_slots(const struct step *first, const struct step *second);

/* Fills in, for each two steps, whether the work of the first ends before the second's begins. */
void find_order(const struct program *program, bool before[MAX_STEPS][MAX_STEPS]);

/* Returns a bit for each slot on which the program has a race. */
uint32_t racy_slots(const struct program *program);

#endif
