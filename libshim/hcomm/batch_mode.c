// SPDX-License-Identifier: MIT
/*
 * Batch mode. An OS thread defers operations for any number of streams, and submits them together
 * when it ends the batch.
 */
#include <sys/param.h>
#include <unistd.h>

#include "core/base/fork.h"
#include "core/base/settings.h"
#include "core/device/open.h"
#include "core/stream/batch.h"
#include "hcomm/precedent.h"

/* What a batch defers for one stream. */
struct part {
	struct shim_stream *stream; /* referenced */
	uint32_t operations; /* Merging shortens the batch, but not this. */
	uint32_t room; /* This many more fit both the array and the limit. */
	uint64_t bytes;
	TAILQ_ENTRY(part) link;
	struct shim_batch batch;
};

/* An OS thread's batch. It is kept after its end, so that small batches allocate nothing. */
struct thread_batch {
	TAILQ_HEAD(, part) parts, spare;
	struct part *latest; /* The last call was added to this part. */
	struct hcomm_precedent precedent;
	uint32_t calls;
	struct ferry_tag_stats done;
	pid_t thread;
	/* Other threads read the rest, so it is written under batches_lock. */
	bool open;
	struct hcomm_tag *tag; /* It is NULL for a temporary batch, which is one without a name. */
	LIST_ENTRY(thread_batch) link;
};

static SHIM_PER_PROCESS pthread_mutex_t batches_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, thread_batch) batches;
static __thread struct thread_batch *self;

static const char *tag_name(const struct thread_batch *batch)
{
	return batch->tag ? batch->tag->name : "";
}

static void set_open(bool open, struct hcomm_tag *tag)
{
	SHIM_LOCKED(&batches_lock);

	self->open = open;
	self->tag = tag;
}

static void close_batch(void)
{
	struct hcomm_tag *tag = self->tag;

	set_open(false, NULL);
	shim_tell(work_deferred, SHIM_NO_ITEM);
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
	self->precedent.stream = NULL;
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
		shim_warn_late("thread %d exits while %s", self->thread, shim_cause());
}

void hcomm_batch_thread_ends(void)
{
	struct part *part;

	if (!self)
		return;
	report_open_batch();
	while ((part = TAILQ_FIRST(&self->spare))) {
		TAILQ_REMOVE(&self->spare, part, link);
		free(part);
	}
	SHIM_LOCKED(&batches_lock);
	LIST_REMOVE(self, link);
	free(self);
	self = NULL;
}

/* Neither the thread that calls exit() nor any other runs its key destructors. */
static void report_all_open_batches(void)
{
	const struct thread_batch *batch;

	report_open_batch();

	SHIM_LOCKED(&batches_lock);
	LIST_FOREACH(batch, &batches, link)
		if (batch->open)
			shim_warn_late(
				"the process exits while batch \"%s\" is still open on thread %d, so its held calls never run",
				tag_name(batch), batch->thread);
}

SHIM_CONSTRUCTOR(watch_exit)
{
	shim_observe(exiting, report_all_open_batches);
}

SHIM_AFTER_FORK(forget_batch)
{
	self = NULL;
}

static int create_batch(void)
{
	self = hcomm_watch_thread() ? NULL : calloc(1, sizeof(*self));
	if (!self)
		return shim_no_memory();
	TAILQ_INIT(&self->parts);
	TAILQ_INIT(&self->spare);
	self->thread = gettid();
	SHIM_LOCKED(&batches_lock);
	LIST_INSERT_HEAD(&batches, self, link);
	return 0;
}

static int begin_batch(const char *name)
{
	struct hcomm_tag *tag;

	if (!self && create_batch())
		return -ENOMEM;
	if (self->open)
		return shim_fail(
			-EALREADY,
			"batch \"%s\" cannot start inside batch \"%s\"; end that one first", name,
			tag_name(self));
	tag = *name ? hcomm_tag_get(name) : NULL;
	if (*name && !tag)
		return shim_no_memory();
	self->calls = 0;
	self->done = (struct ferry_tag_stats){ 0 };
	set_open(true, tag);
	return 0;
}

const char *hcomm_batch_tag(void)
{
	return self && self->open ? tag_name(self) : NULL;
}

struct hcomm_precedent *hcomm_batch_precedent(void)
{
	return self && self->open ? &self->precedent : NULL;
}

static SHIM_RARE struct part *part_for(struct shim_stream *stream)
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
	part->operations = 0;
	part->room = SHIM_BATCH_INLINE;
	part->bytes = 0;
	shim_batch_init(&part->batch);
	TAILQ_INSERT_TAIL(&self->parts, part, link);
	return part;
}

static SHIM_RARE int make_room(struct part *part, uint32_t count)
{
	uint32_t limit = shim_limits()->out_max_queued_ops;
	int err;

	if (count > limit - part->operations)
		return shim_fail(-E2BIG, "a batch holds at most %u operations for one queue",
				 limit);
	err = shim_batch_reserve(&part->batch, count);
	part->room = MIN(part->batch.capacity - part->batch.count, limit - part->operations);
	return err;
}

/* Makes the stream's part the latest, with room for the @count operations of a call. */
static int begin_call(struct thread_batch *batch, struct shim_stream *stream, uint32_t count)
{
	if (unlikely(!batch->latest || batch->latest->stream != stream)) {
		batch->latest = part_for(stream);
		if (!batch->latest)
			return shim_no_memory();
	}
	return likely(count <= batch->latest->room) ? 0 : make_room(batch->latest, count);
}

/* The cookie gets the tag, and the call's index. */
static void add_op(struct thread_batch *batch, struct ferry_op op)
{
	struct part *part = batch->latest;

	op.cookie = shim_cookie_with_extra(shim_cookie_with_item(op.cookie, batch->calls),
					   batch->tag ? batch->tag->number : 0);
	part->operations++;
	part->room--;
	part->bytes += op.length;
	part->batch.ops[part->batch.count++] = op;
}

static void end_call(struct thread_batch *batch)
{
	uint32_t index = batch->calls++;

	shim_tell(work_deferred, index);
}

/* Adds all operations of a call, or none. */
static int defer(struct thread_batch *batch, struct shim_stream *stream, const struct ferry_op *ops,
		 uint32_t count)
{
	int err = begin_call(batch, stream, count);

	if (err)
		return err;
	for (uint32_t i = 0; i < count; i++)
		add_op(batch, ops[i]);
	end_call(batch);
	return 0;
}

int hcomm_defer_copy(struct hcomm_precedent *precedent, struct ferry_op op)
{
	return defer(container_of(precedent, struct thread_batch, precedent), precedent->stream,
		     &op, 1);
}

int hcomm_issue(struct shim_stream *stream, struct ferry_op *ops, uint32_t count, bool transfer)
{
	if (hcomm_batch_tag())
		return defer(self, stream, ops, count);
	if (transfer && shim_require(SHIM_FEATURE_BATCH_MODE, "an HCOMM transfer"))
		return -EOPNOTSUPP;
	if (transfer && shim_require(SHIM_FEATURE_IMMEDIATE_MODE, "a transfer outside a batch"))
		return shim_fail(-EOPNOTSUPP,
				 "%s; call it between HcommBatchModeStart and HcommBatchModeEnd",
				 shim_cause());
	return shim_stream_submit(stream, ops, count, NULL);
}

/* The caller may mean a batch that another thread has open, so the cause names one. */
static int fail_without_start(const char *name)
{
	SHIM_LOCKED(&batches_lock);
	const struct thread_batch *batch, *other = NULL;

	LIST_FOREACH(batch, &batches, link)
		if (batch->open && (!other || !strcmp(tag_name(batch), name)))
			other = batch;
	if (!other)
		return shim_fail(-EINVAL, "batch \"%s\" cannot end, as no batch was started", name);
	return shim_fail(-EINVAL,
			 "batch \"%s\" cannot end, as this thread started no batch; "
			 "batch \"%s\" is open on thread %d, which must end it",
			 name, tag_name(other), other->thread);
}

/* After -EAGAIN the part is still deferred. Any other error drops it, and fails its signals. */
static int submit_part(struct part *part)
{
	uint32_t count = part->operations;
	SHIM_AUTO struct shim_stream *alive = shim_stream_get(part->stream->object.handle);
	int err;

	shim_batch_merge_copies(&part->batch, part->stream);
	err = alive ? shim_stream_submit(alive, part->batch.ops, part->batch.count, NULL) : -ENOENT;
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

/* Submits one batch to each stream. After -EINVAL and -EAGAIN, the batch stays open. */
static int end_batch(const char *name)
{
	const char *open = hcomm_batch_tag();
	struct part *part, *next;
	int result = 0;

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

static int require_batch_mode(void)
{
	return shim_configure() ?: shim_require(SHIM_FEATURE_BATCH_MODE, "batch mode");
}

/* The causes of these two calls name the tags themselves, so the report names none. */
int32_t HcommBatchModeStart(const char *batchTag)
{
	int err = require_batch_mode() ?: begin_batch(batchTag ?: "");

	return err ? hcomm_report(__func__, NULL, err) : HCCL_SUCCESS;
}

int32_t HcommBatchModeEnd(const char *batchTag)
{
	int err = require_batch_mode() ?: end_batch(batchTag ?: "");

	return err ? hcomm_report(__func__, NULL, err) : HCCL_SUCCESS;
}
