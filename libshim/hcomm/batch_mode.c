// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/device/open.h"
#include "core/stream/batch.h"
#include "hcomm/batch_mode.h"
#include "hcomm/tags.h"

/* What a batch holds for one stream. */
struct part {
	struct shim_stream *stream; /* referenced */
	uint64_t bytes;
	TAILQ_ENTRY(part) link;
	struct shim_batch batch;
};

TAILQ_HEAD(part_list, part);

/* An OS thread's state. It is kept between batches, so that small ones allocate nothing. */
struct holder {
	struct part_list parts;
	struct part_list spare;
	struct part *latest; /* that was added to */
	uint32_t calls;
	struct ferry_tag_stats done;
	pid_t thread;
	/* Other threads read these, so they are written under holders_lock. */
	bool open;
	struct hcomm_tag *tag; /* NULL for a temporary batch */
	LIST_ENTRY(holder) link;
};

static SHIM_PER_PROCESS pthread_mutex_t holders_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, holder) holders;
static pthread_key_t exit_key;
static __thread struct holder *self;

static const char *tag_name(const struct holder *holder)
{
	return holder->tag ? holder->tag->name : "";
}

static void set_open(bool open, struct hcomm_tag *tag)
{
	SHIM_LOCKED(&holders_lock);

	self->open = open;
	self->tag = tag;
}

static void close_batch(void)
{
	struct hcomm_tag *tag = self->tag;

	set_open(false, NULL);
	if (tag)
		hcomm_tag_put(tag, &self->done);
}

static void retire_part(struct part *part)
{
	shim_object_put(part->stream);
	shim_batch_release(&part->batch);
	TAILQ_REMOVE(&self->parts, part, link);
	TAILQ_INSERT_HEAD(&self->spare, part, link);
	self->latest = NULL;
}

int hcomm_batch_abandon(void)
{
	struct part *part;

	if (!hcomm_batch_tag())
		return 0;
	while ((part = TAILQ_FIRST(&self->parts))) {
		shim_fail_signals(part->batch.ops, part->batch.count);
		retire_part(part);
	}
	shim_set_cause("batch \"%s\" is still open, so its %u held call(s) never run",
		       tag_name(self), self->calls);
	close_batch();
	return -EINPROGRESS;
}

static void report_open_batch(void)
{
	if (hcomm_batch_abandon())
		shim_print("thread %d exits while %s", self->thread, shim_cause());
}

static void thread_exits(void *holder)
{
	struct part *part;

	report_open_batch();
	pthread_mutex_lock(&holders_lock);
	LIST_REMOVE(self, link);
	pthread_mutex_unlock(&holders_lock);
	while ((part = TAILQ_FIRST(&self->spare))) {
		TAILQ_REMOVE(&self->spare, part, link);
		free(part);
	}
	free(holder);
	self = NULL;
}

SHIM_CONSTRUCTOR(watch_exits)
{
	pthread_key_create(&exit_key, thread_exits);
	/* The thread that calls exit() runs no key destructors. */
	atexit(report_open_batch);
}

SHIM_AFTER_FORK(forget_holders)
{
	pthread_setspecific(exit_key, NULL);
	self = NULL;
}

static int create_holder(void)
{
	struct holder *holder = calloc(1, sizeof(*holder));
	SHIM_LOCKED(&holders_lock);

	if (!holder || pthread_setspecific(exit_key, holder)) {
		free(holder);
		return shim_fail(-ENOMEM, "out of memory");
	}
	TAILQ_INIT(&holder->parts);
	TAILQ_INIT(&holder->spare);
	holder->thread = gettid();
	LIST_INSERT_HEAD(&holders, holder, link);
	self = holder;
	return 0;
}

int hcomm_batch_begin(const char *name)
{
	struct hcomm_tag *tag = NULL;

	name = name ?: "";
	if (!self && create_holder())
		return -ENOMEM;
	if (self->open)
		return shim_fail(
			-EALREADY,
			"batch \"%s\" cannot start inside batch \"%s\"; end that one first", name,
			tag_name(self));
	if (*name) {
		tag = hcomm_tag_get(name);
		if (!tag)
			return shim_fail(-ENOMEM, "out of memory");
	}
	self->calls = 0;
	self->done = (struct ferry_tag_stats){ 0 };
	set_open(true, tag);
	return 0;
}

const char *hcomm_batch_tag(void)
{
	return self && self->open ? tag_name(self) : NULL;
}

static struct part *part_for(struct shim_stream *stream)
{
	struct part *part;

	TAILQ_FOREACH(part, &self->parts, link)
		if (part->stream == stream)
			return part;

	part = TAILQ_FIRST(&self->spare);
	if (part)
		TAILQ_REMOVE(&self->spare, part, link);
	else
		part = malloc(sizeof(*part));
	if (!part)
		return NULL;
	part->stream = shim_object_ref(stream);
	part->bytes = 0;
	shim_batch_init(&part->batch);
	TAILQ_INSERT_TAIL(&self->parts, part, link);
	return part;
}

static int make_room(struct part *part, uint32_t count)
{
	uint32_t limit = shim_limits()->out_max_queued_ops;

	if (count > limit - part->batch.count)
		return shim_fail(-E2BIG, "a batch holds at most %u operations for one queue",
				 limit);
	return shim_batch_reserve(&part->batch, count);
}

int hcomm_batch_add(struct shim_stream *stream, const struct ferry_op *ops, uint32_t count)
{
	struct holder *holder = self;
	struct part *part = holder->latest;
	uint32_t tag = holder->tag ? holder->tag->number : 0;
	int err;

	if (!part || part->stream != stream) {
		part = part_for(stream);
		if (!part)
			return shim_fail(-ENOMEM, "out of memory");
		holder->latest = part;
	}
	if (count > SHIM_BATCH_INLINE || part->batch.count > SHIM_BATCH_INLINE - count) {
		err = make_room(part, count);
		if (err)
			return err;
	}
	for (uint32_t i = 0; i < count; i++) {
		struct ferry_op *op = &part->batch.ops[part->batch.count++];

		*op = ops[i];
		op->cookie = shim_cookie_with_extra(
			shim_cookie_with_item(op->cookie, holder->calls), tag);
		part->bytes += op->length;
	}
	holder->calls++;
	return 0;
}

/* Say where the batch that the caller means may be: it is one that another thread has open. */
static int fail_without_start(const char *name)
{
	SHIM_LOCKED(&holders_lock);
	const struct holder *holder, *other = NULL;

	LIST_FOREACH(holder, &holders, link)
		if (holder->open && (!other || !strcmp(tag_name(holder), name)))
			other = holder;
	if (!other)
		return shim_fail(-EINVAL, "batch \"%s\" cannot end, as no batch was started", name);
	return shim_fail(-EINVAL,
			 "batch \"%s\" cannot end, as this thread started no batch; "
			 "batch \"%s\" is open on thread %d, which must end it",
			 name, tag_name(other), other->thread);
}

/* Returns 0, -EAGAIN if the part is still held, or the error for which it was dropped. */
static int submit_part(struct part *part)
{
	uint32_t count = part->batch.count;
	SHIM_AUTO struct shim_stream *alive = shim_stream_get(part->stream->object.handle);
	int err = alive ? shim_stream_submit(alive, part->batch.ops, count, NULL) : -ENOENT;

	if (err == -ENOSPC)
		return shim_fail(-EAGAIN,
				 "batch \"%s\" stays open, as stream %u has no room for %u more "
				 "operations; wait for the stream, and end the batch again",
				 tag_name(self), part->stream->id, count);
	if (err) {
		shim_fail_signals(part->batch.ops, part->batch.count);
		shim_set_cause("none of the work of batch \"%s\" on stream %u runs: %s",
			       tag_name(self), part->stream->id, shim_cause());
	} else {
		self->done.operations += count;
		self->done.bytes += part->bytes;
	}
	retire_part(part);
	return err;
}

int hcomm_batch_end(const char *name)
{
	const char *open = hcomm_batch_tag();
	struct part *part, *next;
	int result = 0;

	name = name ?: "";
	if (!open)
		return fail_without_start(name);
	if (strcmp(open, name))
		return shim_fail(-EINVAL,
				 "batch \"%s\" cannot end, as the open batch is \"%s\", "
				 "whose work stays held",
				 name, open);

	for (part = TAILQ_FIRST(&self->parts); part; part = next) {
		next = TAILQ_NEXT(part, link);
		result = submit_part(part) ?: result;
	}
	if (!TAILQ_EMPTY(&self->parts))
		return -EAGAIN;
	self->done.runs = 1;
	close_batch();
	return result;
}
