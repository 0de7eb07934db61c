// SPDX-License-Identifier: MIT
/* The lists of a process's streams: those that live, and those of them that may have work. */
#include <string.h>

#include "core/base/array.h"
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/stream/private.h"

/* Each is in the order of the ids. A stream that has become idle leaves when it is next met. */
typedef SHIM_ARRAY(struct shim_stream *) stream_list;

static SHIM_PER_PROCESS pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS stream_list live, busy;

/* Returns the index of the first stream whose id is above @id. */
static size_t first_above(const stream_list *list, uint32_t id)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (list->at[middle]->id <= id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool has(const stream_list *list, const struct shim_stream *stream)
{
	size_t next = first_above(list, stream->id);

	return next && list->at[next - 1] == stream;
}

static void insert(stream_list *list, struct shim_stream *stream)
{
	size_t index = first_above(list, stream->id);

	memmove(list->at + index + 1, list->at + index, (list->count++ - index) * sizeof(void *));
	list->at[index] = stream;
}

static void take_out(stream_list *list, const struct shim_stream *stream)
{
	size_t next = first_above(list, stream->id);

	memmove(list->at + next - 1, list->at + next, (list->count-- - next) * sizeof(void *));
}

int shim_stream_publish(struct shim_stream *stream, const struct shim_object_type *type)
{
	SHIM_LOCKED(&streams_lock);
	int err;

	if (shim_array_reserve(&live, live.count + 1) || shim_array_reserve(&busy, live.count + 1))
		return shim_fail(-ENOMEM, "no memory for a stream");
	err = shim_object_publish(stream, type);
	if (!err)
		insert(&live, stream);
	return err;
}

void shim_stream_unlist(struct shim_stream *stream)
{
	SHIM_LOCKED(&streams_lock);

	take_out(&live, stream);
	if (has(&busy, stream))
		take_out(&busy, stream);
}

SHIM_RARE void shim_stream_list_as_busy(struct shim_stream *stream)
{
	SHIM_LOCKED(&streams_lock);

	if (has(&live, stream) && !has(&busy, stream))
		insert(&busy, stream);
	__atomic_store_n(&shim_state(stream)->listed_as_busy, true, __ATOMIC_RELAXED);
}

static bool is_idle(struct shim_stream *stream)
{
	return !stream->unawaited && !__atomic_load_n(&stream->flush, __ATOMIC_SEQ_CST) &&
	       shim_stream_reached(stream, shim_stream_last_position(stream));
}

/* Either the second look sees new work, or shim_stream_note_work() sees the flag cleared. */
static bool unlist_if_idle(struct shim_stream *stream)
{
	bool *listed = &shim_state(stream)->listed_as_busy;

	if (!is_idle(stream))
		return false;
	__atomic_store_n(listed, false, __ATOMIC_SEQ_CST);
	if (!is_idle(stream))
		return false;
	take_out(&busy, stream);
	return true;
}

struct shim_stream *shim_stream_above(uint32_t id, bool only_busy)
{
	SHIM_LOCKED(&streams_lock);
	const stream_list *list = only_busy ? &busy : &live;
	size_t index = first_above(list, id);

	while (only_busy && index < list->count && unlist_if_idle(list->at[index]))
		;
	return index < list->count ? shim_object_ref(list->at[index]) : NULL;
}

struct shim_stream *shim_stream_after(struct shim_stream *previous, bool only_busy)
{
	SHIM_AUTO struct shim_stream *dropped = previous;

	return shim_stream_above(dropped->id, only_busy);
}
