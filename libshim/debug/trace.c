// SPDX-License-Identifier: MIT
/*
 * FERRY_TRACE: has each operation leave a record, and turns the records into a timeline.
 *
 * A record brings back only the cookie, so the operation is kept in a slot. The slot's number
 * travels as a key in the cookie's unused bits (core/base/cookie.h), and all its fields stay as
 * they were.
 */
#include <limits.h>
#include <sys/param.h>

#include "core/base/array.h"
#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/base/parse.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "debug/private.h"

/* The key has 12 bits in one place and 2 in another. */
#define MAX_SLOTS 16384U
#define LOW_KEYS 4096U
#define LOW_KEY_SHIFT 22
#define HIGH_KEY_SHIFT 58
/* Operations that overlap in time go on further tracks of their stream. AI cores follow. */
#define MAX_ROWS 512U
#define TRACKS_PER_STREAM (2 * MAX_ROWS)

/* A free slot has the number of the next, plus one. */
union slot {
	struct {
		struct ferry_op op;
		uint64_t remote_id;
	};
	uint32_t next_free;
};

struct stream_trace {
	uint64_t row_ends[MAX_ROWS];
	bool core_named[MAX_ROWS];
	bool overflowed;
	uint32_t max_slots; /* It is zero for file I/O, whose records the program collects. */
	uint32_t taken_slots;
	uint32_t first_free; /* index plus one */
	SHIM_ARRAY(union slot) slots;
};

static char path[PATH_MAX];
static SHIM_PER_PROCESS pthread_mutex_t trace_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS bool tracing;

static uint64_t key_of_slot(uint64_t slot)
{
	return slot % LOW_KEYS << LOW_KEY_SHIFT | slot / LOW_KEYS << HIGH_KEY_SHIFT;
}

static uint32_t slot_of_cookie(uint64_t cookie)
{
	return ((cookie >> LOW_KEY_SHIFT) % LOW_KEYS + (cookie >> HIGH_KEY_SHIFT) * LOW_KEYS) %
	       MAX_SLOTS;
}

static int add_trace(struct shim_stream *stream, uint32_t *records)
{
	uint32_t slots = *records ? 0 : MIN(shim_limits()->out_max_records, MAX_SLOTS);
	struct stream_trace *trace = calloc(1, sizeof(*trace));

	if (!trace)
		return shim_fail(-ENOMEM, "no memory to trace a stream");
	trace->max_slots = slots;
	stream->aid_data[AID_TRACE] = trace;
	*records += slots;
	return 0;
}

static void free_slots(struct shim_stream *stream)
{
	struct stream_trace *trace = stream->aid_data[AID_TRACE];

	if (trace)
		free(trace->slots.at);
}

static bool take_slot(struct stream_trace *trace, uint32_t *slot)
{
	if (trace->first_free) {
		*slot = trace->first_free - 1;
		trace->first_free = trace->slots.at[*slot].next_free;
	} else {
		*slot = trace->slots.count;
		if (*slot == trace->max_slots || shim_array_reserve(&trace->slots, *slot + 1))
			return false;
		trace->slots.count++;
	}
	trace->taken_slots++;
	return true;
}

static void give_slot(struct stream_trace *trace, uint32_t slot)
{
	trace->slots.at[slot].next_free = trace->first_free;
	trace->first_free = slot + 1;
	trace->taken_slots--;
}

static uint64_t choose_track(struct shim_stream *stream, uint64_t start, uint64_t end)
{
	struct stream_trace *trace = stream->aid_data[AID_TRACE];
	uint64_t first = (uint64_t)stream->id * TRACKS_PER_STREAM, *ends = trace->row_ends;
	uint32_t row = 0;

	while (row < MAX_ROWS - 1 && ends[row] > start)
		row++;
	if (!ends[row] && row)
		trace_file_name_track(first + row, "stream %u +%u", stream->id, row);
	else if (!ends[row])
		trace_file_name_track(first, "stream %u", stream->id);
	ends[row] = end;
	return first + row;
}

/* After any other failure the two ends may never have met, and would mislead about the clocks. */
static bool has_met_peer(const struct ferry_record *record)
{
	return record->result >= 0 || record->result == -EMSGSIZE;
}

static void add_record(struct shim_stream *stream, const struct ferry_record *record,
		       const union slot *slot)
{
	uint64_t start = record->start_ns ?: record->end_ns;

	trace_file_add(&(struct trace_slice){
		.track = choose_track(stream, start, record->end_ns),
		.name = shim_cookie_name(record->cookie),
		.start = start,
		.end = record->end_ns,
		.tag = slot ? shim_cookie_tag(record->cookie) : NULL,
		.op = slot ? &slot->op : NULL,
		.record = record,
		.remote_id = slot && has_met_peer(record) ? slot->remote_id : 0,
	});
}

/* The caller holds trace_lock. */
static void collect(struct shim_stream *stream)
{
	struct stream_trace *trace = stream->aid_data[AID_TRACE];
	struct ferry_record records[128];

	while (trace->max_slots && __atomic_load_n(&stream->status->records, __ATOMIC_ACQUIRE)) {
		struct ferry_queue_collect args = {
			.handle = stream->queue,
			.records = (uintptr_t)records,
			.capacity = ARRAY_SIZE(records),
		};

		if (shim_sys_queue_collect(&args) || !args.out_count)
			break;
		for (uint32_t i = 0; i < args.out_count; i++) {
			uint32_t slot = slot_of_cookie(records[i].cookie);

			add_record(stream, &records[i], &trace->slots.at[slot]);
			give_slot(trace, slot);
		}
	}
	trace_file_flush();
}

static void collect_after_wait(struct shim_mark mark, int err SHIM_UNUSED)
{
	SHIM_LOCKED(&trace_lock);

	collect(mark.stream);
}

static void ask_for_records(struct shim_stream *stream, struct ferry_op *ops, uint32_t count)
{
	struct stream_trace *trace = stream->aid_data[AID_TRACE];
	SHIM_LOCKED(&trace_lock);
	uint32_t traced, slot;

	if (trace->max_slots - trace->taken_slots < count)
		collect(stream);
	for (traced = 0; traced < count && take_slot(trace, &slot); traced++) {
		trace->slots.at[slot] = (union slot){ .op = ops[traced] };
		ops[traced].cookie |= key_of_slot(slot);
		ops[traced].flags |= FERRY_OP_RECORD;
	}
	if (traced < count && trace->max_slots && !trace->overflowed) {
		trace->overflowed = true;
		shim_print(
			"FERRY_TRACE leaves out what stream %u queues beyond %u unfinished operations",
			stream->id, trace->max_slots);
	}
}

/* The caller may submit the same array again, as it does when the queue was full. */
static void restore_ops(struct shim_stream *stream, struct ferry_op *ops, uint32_t count, int err)
{
	struct stream_trace *trace = stream->aid_data[AID_TRACE];
	SHIM_LOCKED(&trace_lock);

	for (uint32_t i = 0; trace->max_slots && i < count && (ops[i].flags & FERRY_OP_RECORD);
	     i++) {
		if (err)
			give_slot(trace, slot_of_cookie(ops[i].cookie));
		ops[i].cookie &= ~key_of_slot(MAX_SLOTS - 1);
		ops[i].flags &= ~FERRY_OP_RECORD;
	}
}

/* An operation that got no slot has no key, and so must not be taken for the one in slot zero. */
static void keep_remote_id(struct shim_stream *stream, uint64_t cookie, uint64_t id)
{
	struct stream_trace *trace = stream->aid_data[AID_TRACE];
	uint32_t number = slot_of_cookie(cookie);
	SHIM_LOCKED(&trace_lock);
	union slot *slot = number < trace->slots.count ? &trace->slots.at[number] : NULL;

	if (slot && !slot->remote_id && (slot->op.cookie | key_of_slot(number)) == cookie &&
	    (slot->op.opcode == FERRY_OP_SEND || slot->op.opcode == FERRY_OP_RECEIVE))
		slot->remote_id = id;
}

static void add_transfers(struct shim_stream *stream, const struct ferry_record *records,
			  uint32_t count)
{
	SHIM_LOCKED(&trace_lock);

	for (uint32_t i = 0; i < count; i++)
		add_record(stream, &records[i], NULL);
	trace_file_flush();
}

static void add_block(struct shim_stream *stream, uint32_t core, const char *kernel, uint64_t start)
{
	struct stream_trace *trace = stream->aid_data[AID_TRACE];
	uint64_t track = (uint64_t)stream->id * TRACKS_PER_STREAM + MAX_ROWS + core;
	struct trace_slice slice = {
		.track = track, .name = kernel, .start = start, .end = shim_now()
	};

	if (core >= MAX_ROWS)
		return;

	SHIM_LOCKED(&trace_lock);
	if (!trace->core_named[core])
		trace_file_name_track(track, "stream %u core %u", stream->id, core);
	trace->core_named[core] = true;
	trace_file_add(&slice);
}

/* This catches the streams that were never waited for. The library stays usable afterwards. */
static void __attribute__((destructor)) collect_at_exit(void)
{
	if (!tracing)
		return;
	shim_for_each_stream(stream)
		collect_after_wait((struct shim_mark){ stream, 0 }, 0);
}

static int open_file(int fd SHIM_UNUSED)
{
	return trace_file_open(path);
}

static int parse(void)
{
	return shim_env_path("FERRY_TRACE", path);
}

static void attach(void)
{
	tracing = path[0];
	if (!tracing)
		return;
	shim_forbid_shortcuts();
	shim_observe(device_opening, open_file);
	shim_observe(stream_creating, add_trace);
	shim_observe(stream_freeing, free_slots);
	shim_observe(batch_submitting, ask_for_records);
	shim_observe(batch_submitted, restore_ops);
	shim_observe(remote_message_started, keep_remote_id);
	shim_observe(mark_awaited, collect_after_wait);
	shim_observe(records_collected, add_transfers);
	shim_observe(block_ended, add_block);
}

const struct aid trace_aid = { parse, attach };
