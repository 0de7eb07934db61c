// SPDX-License-Identifier: MIT
/*
 * Records events. The driver writes a timed event's time into a word of host memory. Such words
 * come from a pool, to which one returns only when no queued operation can write it any more.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/device/ioctl.h"
#include "core/memory/alloc.h"
#include "core/stream/event.h"
#include "core/stream/private.h"

#define WORDS_PER_PAGE 512

/* A word of host memory for a TIMESTAMP. It is zero until the operation has run. */
struct shim_clock_word {
	struct shim_clock_word *next;
	uint64_t *value;
	uint32_t handle;
	uint32_t offset;
	/* While it is retired, these name the batch that may yet write it. The stream is an id. */
	uint32_t stream;
	uint64_t position;
};

static SHIM_PER_PROCESS pthread_mutex_t words_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS struct shim_clock_word *free_words, *retired_words;

static void push(struct shim_clock_word **list, struct shim_clock_word *word)
{
	word->next = *list;
	*list = word;
}

static bool is_idle(const struct shim_clock_word *word)
{
	SHIM_AUTO struct shim_stream *stream = shim_stream_above(word->stream - 1, false);

	return !stream || stream->id != word->stream || shim_stream_reached(stream, word->position);
}

/* Returns how many words became free. */
static unsigned int reclaim_words(void)
{
	struct shim_clock_word *word = retired_words, *next;
	unsigned int count = 0;

	for (retired_words = NULL; word; word = next) {
		bool idle = is_idle(word);

		next = word->next;
		push(idle ? &free_words : &retired_words, word);
		count += idle;
	}
	return count;
}

static int add_page(void)
{
	struct shim_clock_word *words = calloc(WORDS_PER_PAGE, sizeof(*words));
	const size_t length = WORDS_PER_PAGE * sizeof(uint64_t);
	uint32_t handle = 0;
	void *page = NULL;
	int err;

	if (!words)
		return shim_fail(-ENOMEM, "no memory for an event");
	err = shim_alloc_buffer(FERRY_DEVICE_HOST, length, &handle) ?:
		      shim_sys_map(handle, length, PROT_READ | PROT_WRITE, &page);
	if (err) {
		shim_sys_destroy(handle);
		free(words);
		return err;
	}
	for (uint32_t i = 0; i < WORDS_PER_PAGE; i++) {
		words[i].value = (uint64_t *)page + i;
		words[i].handle = handle;
		words[i].offset = i * sizeof(uint64_t);
		push(&free_words, &words[i]);
	}
	return 0;
}

static int take_word(struct shim_clock_word **word)
{
	SHIM_LOCKED(&words_lock);

	/* Growing when little was reclaimed keeps the walks over the retired words rare. */
	if (!free_words && reclaim_words() < WORDS_PER_PAGE / 2) {
		int err = add_page();

		if (!free_words)
			return err ?: -ENOMEM;
	}
	*word = free_words;
	free_words = (*word)->next;
	*(*word)->value = 0;
	return 0;
}

static void give_back(struct shim_clock_word *word, struct shim_mark mark)
{
	SHIM_LOCKED(&words_lock);

	word->stream = mark.stream->id;
	word->position = mark.position;
	push(shim_mark_reached(mark) ? &free_words : &retired_words, word);
}

void shim_event_init(struct shim_event *event, bool timed)
{
	*event = (struct shim_event){ .lock = PTHREAD_MUTEX_INITIALIZER, .timed = timed };
}

static void replace_record(struct shim_event *event, struct shim_mark mark,
			   struct shim_clock_word *word)
{
	SHIM_LOCKED(&event->lock);

	if (event->word)
		give_back(event->word, event->mark);
	shim_mark_store(&event->mark, mark);
	event->word = word;
}

void shim_event_reset(struct shim_event *event)
{
	replace_record(event, (struct shim_mark){ 0 }, NULL);
}

static int queue_timestamp(struct shim_stream *stream, uint64_t cookie, struct shim_mark *mark,
			   struct shim_clock_word **word)
{
	struct ferry_op op = { .opcode = FERRY_OP_TIMESTAMP, .cookie = cookie };
	int err = take_word(word);

	if (err)
		return err;
	op.dst = (*word)->handle;
	op.dst_offset = (*word)->offset;
	err = shim_stream_submit(stream, &op, 1, mark);
	if (err)
		give_back(*word, (struct shim_mark){ stream, 0 });
	return err;
}

int shim_event_record(struct shim_event *event, struct shim_stream *stream, uint64_t cookie)
{
	const struct shim_work untimed = { .kind = SHIM_WORK_MARK, .cookie = cookie };
	struct shim_clock_word *word = NULL;
	struct shim_mark mark;
	int err;

	if (event->timed)
		err = queue_timestamp(stream, cookie, &mark, &word);
	else
		err = shim_stream_prepare(stream) ?: shim_stream_enqueue(stream, &untimed, &mark);
	if (!err)
		replace_record(event, mark, word);
	return err;
}

/* Copies the event's mark, and returns its stream with a reference, or NULL if there is none. */
static struct shim_stream *latest_record(struct shim_event *event, struct shim_mark *mark)
{
	SHIM_LOCKED(&event->lock);

	*mark = event->mark;
	return mark->stream ? shim_object_ref(mark->stream) : NULL;
}

int shim_stream_wait_event(struct shim_stream *stream, uint64_t cookie, struct shim_event *event,
			   struct shim_mark *passed)
{
	struct shim_mark mark;
	SHIM_AUTO struct shim_stream *other = latest_record(event, &mark);

	return other ? shim_stream_wait_mark(stream, cookie, mark, passed) : 0;
}

int shim_event_wait(struct shim_event *event, uint64_t deadline)
{
	struct shim_mark mark;
	SHIM_AUTO struct shim_stream *stream = latest_record(event, &mark);

	return stream ? shim_mark_wait(mark, deadline) : 0;
}

bool shim_event_is_pending(struct shim_event *event)
{
	struct shim_mark mark;
	SHIM_AUTO struct shim_stream *stream = latest_record(event, &mark);

	return stream && shim_mark_wait_unseen(mark, 0) == -ETIME;
}

int shim_event_time(struct shim_event *event, uint64_t *nanoseconds)
{
	shim_event_wait(event, 0);

	SHIM_LOCKED(&event->lock);
	if (!event->timed)
		return shim_fail(-ENODATA, "the event was created without timing");
	if (!event->word)
		return shim_fail(-ENODATA, "the event has not been recorded");
	if (!shim_mark_reached(event->mark))
		return shim_fail(-EBUSY, "stream %u has not reached the event",
				 event->mark.stream->id);
	if (!*event->word->value)
		return shim_fail(-ENODATA, "the event's record was skipped or cancelled");
	*nanoseconds = *event->word->value;
	return 0;
}

struct shim_stream *shim_event_failed_stream(struct shim_event *event)
{
	struct ferry_queue_error error;
	struct shim_mark mark;
	SHIM_AUTO struct shim_stream *stream = latest_record(event, &mark);

	if (!stream || !shim_stream_peek_failure(stream, &error) ||
	    error.out_position > mark.position)
		return NULL;
	return shim_object_ref(stream);
}

int shim_event_object_create(const struct shim_object_type *type, bool timed, int device,
			     void **handle)
{
	struct shim_event_object *object = malloc(sizeof(*object));

	if (!object)
		return shim_fail(-ENOMEM, "no memory for an event");
	shim_event_init(&object->event, timed);
	object->device = device;
	return shim_object_finish(object, type, 0, handle);
}

void shim_event_object_release(void *object)
{
	shim_event_reset(&((struct shim_event_object *)object)->event);
	free(object);
}
