/* SPDX-License-Identifier: MIT */
/*
 * debug/ holds the debugging aids. Nothing calls it: attach.c's constructor observes the reading of
 * the environment, and each aid that is on then attaches itself through the core's two seams,
 * core/base/observer.h and core/stream/sink.h. Only ferry_print_waits() is entered from outside.
 *
 *	checker.c                         FERRY_CHECK: loads the plug-in in check/
 *	stall.c, host_wait.c, wait_*.c    FERRY_STALL: who waits for whom, and deadlocks
 *	twins.c                           the processes that may yet join a communicator
 *	schedule*.c                       FERRY_SCHEDULE: work runs late, or in a random order
 *	fault.c, io_fault.c               FERRY_FAULT: allocations, links and file I/O fail
 *	trace*.c                          FERRY_TRACE: a timeline
 *	poison.c                          new device memory, under a schedule or for "unwritten"
 *	in_use.c, overlap.c, unreceived.c warnings, which are always on
 *	sanitizers.c                      annotations for a program's sanitizer, or Valgrind
 *
 * No aid may change what a call returns, unless that is its purpose.
 *
 * Locks nest in this order: a stream's gather lock (schedule_io.c), schedule_lock, trace_lock. A
 * stream's lock in in_use.c is taken alone.
 */
#ifndef SHIM_DEBUG_PRIVATE_H
#define SHIM_DEBUG_PRIVATE_H

#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/settings.h"
#include "core/io/file.h"
#include "core/stream/stream.h"

/*
 * All aids parse their variables before any attaches, so that a wrong variable leaves nothing
 * behind. Parsing may be repeated, after a failure or a fork, and so it resets the aid's settings.
 */
struct aid {
	int (*parse)(void); /* It may be NULL. */
	void (*attach)(void); /* It does nothing if the aid is off. */
};

extern const struct aid sanitizer_aid, checker_aid, stall_aid, schedule_aid, poison_aid, fault_aid,
	trace_aid, in_use_aid, overlap_aid, unreceived_aid;

/* The aids use this in place of shim_settings(), which would wait for them. */
extern const struct shim_settings *aid_settings;

/* Indexes of a stream's aid_data. */
enum aid_slot {
	AID_STALL,
	AID_SCHEDULE,
	AID_SCHEDULE_IO,
	AID_IO_FAULT,
	AID_TRACE,
	AID_IN_USE,
};

/* Gives a stream that is being created @bytes of zeros in a slot. Fails with -ENOMEM. */
static inline int aid_add_data(struct shim_stream *stream, enum aid_slot slot, size_t bytes)
{
	stream->aid_data[slot] = calloc(1, bytes);
	return stream->aid_data[slot] ? 0 : shim_fail(-ENOMEM, "no memory for a stream");
}

/* What FERRY_FAULT has in store for one file transfer. */
struct io_fault {
	enum shim_io_effect effect;
	int error; /* It is positive, and goes with SHIM_IO_ERROR. */
	uint64_t delay_ns;
};

/* Counts one file transfer of the program, and applies the rules to its number. */
struct io_fault fault_next_io(void);

/* Starts injecting faults into file I/O. */
void io_fault_attach(void);

/* Returns the delay of the latest batch on an I/O queue's stream, or zero. */
uint64_t io_fault_last_delay(const struct shim_stream *stream);

/* FERRY_SCHEDULE, parsed. */
struct schedule_settings {
	bool on;
	bool random;
	uint64_t seed;
	uint64_t hold_ns; /* Work that nobody waits for is deferred this long. */
};

extern struct schedule_settings schedule_settings;

/* Returns the next number of the random sequence in *state. */
uint64_t schedule_random(uint64_t *state);

/* Returns a number from @min to @max. Like the shuffles below, it repeats with the seed. */
uint32_t schedule_pick(uint32_t min, uint32_t max);
void schedule_shuffle_records(struct ferry_record *records, uint32_t count);

/* Shuffles each step that only moves data. Messages for one peer keep their order. */
void schedule_shuffle_steps(struct ferry_op *ops, uint32_t count);

/* Sets up what the three functions below keep, for a stream that has records. */
int schedule_io_add_stream(struct shim_stream *stream);

/* Remembers the order in which the program listed these transfers. */
void schedule_io_take(struct shim_stream *stream, const struct ferry_op *ops, uint32_t count);

/* Makes @err the result of a transfer that the driver has refused, and that runs as a NOP. */
void schedule_io_refuse(struct shim_stream *stream, const struct ferry_op *op, int err);

/* Collects as shim_wait_records() does. The random schedule picks the order and the number. */
int schedule_io_collect(struct shim_stream *stream, struct ferry_queue_collect *args);

/* One bar of the timeline. */
struct trace_slice {
	uint64_t track;
	const char *name;
	uint64_t start;
	uint64_t end;
	const char *tag; /* This and the next two may be NULL. */
	const struct ferry_op *op;
	const struct ferry_record *record;
	uint64_t remote_id; /* This is zero unless it has met a message of another host's. */
};

/* There is room to add a host's name and a pid. */
#define TRACE_PATH_BYTES (PATH_MAX + 128)

struct trace_claim {
	int fd;
	char path[TRACE_PATH_BYTES];
};

/*
 * Opens and empties @path, or a file beside it if that is another process's or another host's. It
 * calls @begin to write the first event, whose arguments must include trace_describe_host().
 */
int trace_claim_file(struct trace_claim *claim, const char *path, void (*begin)(void));

/* Returns an object that names this host and relates its clock to the wall's, or NULL. */
json_t *trace_describe_host(void);

/*
 * Creates the trace file, beside @path if that is in use. Callers of the next three hold
 * trace_lock.
 */
int trace_file_open(const char *path);
void trace_file_name_track(uint64_t track, const char *format, ...) SHIM_PRINTF(2, 3);
void trace_file_add(const struct trace_slice *slice);

/* Writes out what was added. The file is complete JSON after each call. */
void trace_file_flush(void);

#endif
