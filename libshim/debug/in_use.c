// SPDX-License-Identifier: MIT
/*
 * The warning for memory that is freed while queued work uses it.
 *
 * Each stream has a hash table from the driver's handles to the position that must be reached
 * before the handle is idle. An entry goes only once that position is reached, so no use is ever
 * forgotten, and the table's size follows the stream's backlog.
 */
#include <sys/param.h>

#include "core/stream/sink.h"
#include "debug/private.h"

#define MIN_CAPACITY 64

struct use {
	uint32_t handle; /* Zero marks an empty entry. */
	uint64_t position;
};

struct uses {
	pthread_mutex_t lock;
	struct use *entries;
	size_t capacity; /* It is a power of two. */
	size_t count;
};

/* Returns the entry of @handle, or the empty one where it belongs. */
static struct use *find(const struct uses *uses, uint32_t handle)
{
	size_t index = handle * SHIM_GOLDEN_RATIO >> 32;

	for (;; index++) {
		struct use *use = &uses->entries[index & (uses->capacity - 1)];

		if (!use->handle || use->handle == handle)
			return use;
	}
}

static bool is_pending(struct shim_stream *stream, const struct use *use)
{
	return use->handle && !shim_mark_reached((struct shim_mark){ stream, use->position });
}

/* Moves the pending uses to a table that they fill to a quarter at most. */
static SHIM_RARE bool rebuild(struct shim_stream *stream, struct uses *uses)
{
	struct uses old = { .entries = uses->entries, .capacity = uses->capacity };
	size_t pending = 0, capacity = MIN_CAPACITY;
	struct use *entries;

	for (size_t i = 0; i < old.capacity; i++)
		pending += is_pending(stream, &old.entries[i]);
	while (capacity < 4 * pending)
		capacity *= 2;
	entries = calloc(capacity, sizeof(*entries));
	if (!entries)
		return false;
	uses->entries = entries;
	uses->capacity = capacity;
	uses->count = pending;
	for (size_t i = 0; i < old.capacity; i++) {
		if (is_pending(stream, &old.entries[i]))
			*find(uses, old.entries[i].handle) = old.entries[i];
	}
	free(old.entries);
	return true;
}

static void remember_last_use(struct uses *uses, uint32_t handle, struct shim_mark mark)
{
	struct use *use;

	/* The work is queued already, so a lack of memory can only cost the warning. */
	if (!handle || (uses->count >= uses->capacity / 2 && !rebuild(mark.stream, uses)))
		return;
	use = find(uses, handle);
	uses->count += !use->handle;
	*use = (struct use){ handle, MAX(use->position, mark.position) };
}

static void remember_operands(const struct shim_work *work, struct shim_mark mark)
{
	struct uses *uses = mark.stream->aid_data[AID_IN_USE];
	uint64_t before = mark.position - 1;
	uint32_t last_dst = 0, last_src = 0;

	/* File transfers finish in any order, so a position does not tell which of them have. */
	if (work->kind != SHIM_WORK_OPS || mark.stream->config.records || shim_mark_reached(mark))
		return;

	SHIM_LOCKED(&uses->lock);
	for (const struct ferry_op *op = work->ops + work->count; op-- > work->ops;) {
		/*
		 * A signal may tell the program that the work before it is done, while the batch
		 * goes on. So that work is known to be pending only until the batch starts.
		 */
		if (op->opcode == FERRY_OP_SIGNAL)
			mark.position = before;
		if (op->dst != last_dst)
			remember_last_use(uses, last_dst = op->dst, mark);
		if (op->src != last_src)
			remember_last_use(uses, last_src = op->src, mark);
	}
}

/* Returns the id of a stream whose pending work uses @handle, or zero. */
static uint32_t find_user(uint32_t handle)
{
	shim_for_each_busy_stream(stream) {
		struct uses *uses = stream->aid_data[AID_IN_USE];
		SHIM_LOCKED(&uses->lock);

		if (is_pending(stream, find(uses, handle)))
			return stream->id;
	}
	return 0;
}

static int check_free(const struct shim_region *region, bool refusable)
{
	char text[SHIM_MESSAGE_BYTES];
	uint32_t id = find_user(region->handle);

	if (!id)
		return 0;
	snprintf(
		text, sizeof(text),
		"%s of %zu bytes at %p is freed while queued work on stream %u uses it; synchronise the stream first",
		shim_region_noun(region), region->length, region->base, id);
	if (refusable)
		return shim_warn("%s", text);
	shim_print("warning: %s", text);
	return 0;
}

/* The table is made with the stream, so that a submit allocates only when the backlog needs it. */
static int add_table(struct shim_stream *stream, uint32_t *records SHIM_UNUSED)
{
	int err = aid_add_data(stream, AID_IN_USE, sizeof(struct uses));

	if (!err && !rebuild(stream, stream->aid_data[AID_IN_USE]))
		return shim_fail(-ENOMEM, "no memory for a stream");
	return err;
}

static void free_table(struct shim_stream *stream)
{
	struct uses *uses = stream->aid_data[AID_IN_USE];

	if (uses)
		free(uses->entries);
}

/* The check "races" finds all of these, and more. */
static void attach(void)
{
	if (aid_settings->checks & SHIM_CHECK_RACES)
		return;
	shim_observe(stream_creating, add_table);
	shim_observe(stream_freeing, free_table);
	shim_observe(work_queued, remember_operands);
	shim_observe(region_freeing, check_free);
}

const struct aid in_use_aid = { NULL, attach };
