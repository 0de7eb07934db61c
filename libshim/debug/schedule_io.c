// SPDX-License-Identifier: MIT
/*
 * What FERRY_SCHEDULE does to the records of file I/O. A transfer is known by its slot in the I/O
 * queue, which is its cookie's extra bits.
 */
#include <string.h>
#include <sys/param.h>
#include <ferry/file.h>

#include "core/base/clock.h"
#include "core/device/wait.h"
#include "debug/private.h"

/* A collect waits for all outstanding transfers for the hold, but at least this long. */
#define MIN_GATHER_NS (2 * NSEC_PER_SEC)

/* A submitter writes the atomic fields while a collector reads them. */
struct transfers {
	uint64_t taken;
	_Atomic uint64_t sequence[FERRY_IO_MAX_DEPTH]; /* This is the order of submission. */
	_Atomic int refusal[FERRY_IO_MAX_DEPTH];
	_Atomic uint64_t gather_deadline;

	pthread_mutex_t lock; /* It guards the records that are gathered and not yet handed out. */
	uint32_t count;
	struct ferry_record gathered[FERRY_IO_MAX_DEPTH];
};

int schedule_io_add_stream(struct shim_stream *stream)
{
	return aid_add_data(stream, AID_SCHEDULE_IO, sizeof(struct transfers));
}

void schedule_io_take(struct shim_stream *stream, const struct ferry_op *ops, uint32_t count)
{
	struct transfers *transfers = stream->aid_data[AID_SCHEDULE_IO];

	for (const struct ferry_op *op = ops; op < ops + count; op++) {
		if (op->flags & FERRY_OP_RECORD) {
			transfers->sequence[shim_cookie_extra(op->cookie)] = transfers->taken++;
			transfers->refusal[shim_cookie_extra(op->cookie)] = 0;
		}
	}
	transfers->gather_deadline = shim_now() + io_fault_last_delay(stream) +
				     MAX(schedule_settings.hold_ns, MIN_GATHER_NS);
}

void schedule_io_refuse(struct shim_stream *stream, const struct ferry_op *op, int err)
{
	struct transfers *transfers = stream->aid_data[AID_SCHEDULE_IO];

	if (op->flags & FERRY_OP_RECORD)
		transfers->refusal[shim_cookie_extra(op->cookie)] = err;
}

/* Adds to what is gathered, until that is @wanted, no more are to come or the deadline passes. */
static int gather(struct shim_stream *stream, uint32_t wanted, uint64_t deadline)
{
	struct transfers *transfers = stream->aid_data[AID_SCHEDULE_IO];
	struct ferry_queue_collect args = {
		.handle = stream->queue,
		.minimum = wanted - transfers->count,
		.records = (uintptr_t)(transfers->gathered + transfers->count),
		.deadline_ns = deadline,
		.capacity = stream->config.records - transfers->count,
	};
	int err = transfers->count < wanted ? shim_wait_records(stream, &args) : 0;

	transfers->count += args.out_count;
	return err;
}

static int by_sequence(const void *left, const void *right, void *context)
{
	const struct ferry_record *a = left, *b = right;
	struct transfers *transfers = context;
	uint64_t first = transfers->sequence[shim_cookie_extra(a->cookie)];
	uint64_t second = transfers->sequence[shim_cookie_extra(b->cookie)];

	return SHIM_COMPARE(first, second);
}

/*
 * Only the seed may decide the order and the number. So the disk's own order is hidden, by first
 * gathering all that is outstanding. Until that is done, a poll finds nothing.
 */
static int collect_at_random(struct shim_stream *stream, struct ferry_queue_collect *args)
{
	struct transfers *transfers = stream->aid_data[AID_SCHEDULE_IO];
	uint64_t patience = transfers->gather_deadline, deadline = args->deadline_ns;
	uint32_t most;
	int err;

	if (shim_stream_wait(stream, MIN(deadline, patience)) && !deadline && shim_now() < patience)
		return 0;
	err = gather(stream, stream->config.records, 0) ?: gather(stream, args->minimum, deadline);
	if (err || !transfers->count)
		return err;

	qsort_r(transfers->gathered, transfers->count, sizeof(*transfers->gathered), by_sequence,
		transfers);
	schedule_shuffle_records(transfers->gathered, transfers->count);
	most = MIN(transfers->count, args->capacity);
	args->out_count = schedule_pick(MIN(MAX(args->minimum, 1), most), most);
	transfers->count -= args->out_count;
	memcpy((void *)(uintptr_t)args->records, transfers->gathered + transfers->count,
	       args->out_count * sizeof(*transfers->gathered));
	return 0;
}

int schedule_io_collect(struct shim_stream *stream, struct ferry_queue_collect *args)
{
	struct transfers *transfers = stream->aid_data[AID_SCHEDULE_IO];
	struct ferry_record *records = (void *)(uintptr_t)args->records;
	struct timespec until = shim_timespec(args->deadline_ns);
	int err = 0;

	if (!schedule_settings.random || stream->config.records == 1) {
		err = shim_wait_records(stream, args);
	} else if (!pthread_mutex_clocklock(&transfers->lock, CLOCK_MONOTONIC, &until)) {
		err = collect_at_random(stream, args);
		pthread_mutex_unlock(&transfers->lock);
	}
	for (struct ferry_record *record = records; record < records + args->out_count; record++)
		record->result = transfers->refusal[shim_cookie_extra(record->cookie)] ?:
					 record->result;
	return err;
}
