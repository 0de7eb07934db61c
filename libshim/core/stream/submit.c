// SPDX-License-Identifier: MIT
/*
 * The path of work from an API to a queue: the stream's hooks, then its sink or the driver, and
 * then the observers.
 */
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/stream/private.h"
#include "core/stream/router.h"

/* The streams whose hooks this thread is running. What a hook queues must not call it again. */
static __thread struct shim_stream *flushing, *preparing;
static SHIM_PER_PROCESS _Atomic bool shortcuts_forbidden;
SHIM_PER_PROCESS const struct shim_router *_Atomic shim_router;

static void flush(struct shim_stream *stream)
{
	void (*hook)(struct shim_stream *) = __atomic_load_n(&stream->flush, __ATOMIC_ACQUIRE);
	struct shim_stream *outer;

	if (likely(!hook) || flushing == stream)
		return;
	outer = flushing;
	flushing = stream;
	hook(stream);
	flushing = outer;
}

void shim_stream_set_flush(struct shim_stream *stream, void (*hook)(struct shim_stream *stream))
{
	__atomic_store_n(&stream->flush, hook, __ATOMIC_SEQ_CST);
	shim_stream_note_work(stream);
}

int shim_stream_prepare(struct shim_stream *stream)
{
	struct shim_stream *outer;
	int err;

	flush(stream);
	if (!stream->config.before_submit || preparing == stream)
		return 0;
	outer = preparing;
	preparing = stream;
	err = stream->config.before_submit(stream);
	preparing = outer;
	return err;
}

struct shim_mark shim_stream_mark(struct shim_stream *stream)
{
	flush(stream);
	return (struct shim_mark){ stream, shim_stream_last_position(stream) };
}

void shim_mark_store(struct shim_mark *stored, struct shim_mark mark)
{
	if (stored->stream != mark.stream) {
		if (mark.stream)
			shim_object_ref(mark.stream);
		shim_object_put(stored->stream);
	}
	*stored = mark;
}

static SHIM_RARE int explain_refusal(int err, const struct ferry_op *ops, uint32_t count,
				     uint32_t index)
{
	char call[128];

	if (err == -ENOSPC)
		return shim_fail(
			err,
			"%u more operations would put the stream over its limit of %u; synchronise it first",
			count, shim_limits()->out_max_queued_ops);
	if (err == -EBUSY)
		return shim_fail(err, "too few of the queue's record slots are free");
	if (err == -ENOMEM)
		return shim_fail(
			err,
			"the machine or the cgroup has no memory for %u more operations; synchronise the stream first",
			count);
	if (err == -EAGAIN)
		return shim_fail(
			err,
			"the driver cannot start a thread for this process; raise \"ulimit -u\", or the cgroup's pids.max");
	if (index >= count)
		return err;
	shim_name_call(call, sizeof(call), ops[index].cookie);
	if (err == -ENOLINK)
		return shim_fail(err, "%s is refused: the %s link is down", call,
				 shim_link_name(ops[index].link));
	return shim_fail(err, "%s is refused: %s", call, shim_errno_text(-err));
}

int shim_stream_issue(struct shim_stream *stream, struct ferry_op *ops, uint32_t count,
		      uint64_t *position, uint32_t *refused)
{
	struct ferry_queue_submit args = {
		.handle = stream->queue,
		.count = count,
		.ops = (uintptr_t)ops,
		.out_index = count,
	};
	int err;

	shim_tell(batch_submitting, stream, ops, count);
	err = unlikely(shim_router) ? shim_router->submit(stream, &args) :
				      shim_sys_queue_submit(&args);
	shim_tell(batch_submitted, stream, ops, count, err);
	*position = args.out_position;
	*refused = args.out_index;
	return unlikely(err) ? explain_refusal(err, ops, count, args.out_index) : 0;
}

static int issue_in_turn(struct shim_stream *stream, const struct shim_work *work,
			 uint64_t *position)
{
	struct shim_turnstile *lock = &shim_state(stream)->submit_lock;
	uint32_t refused;
	int err;

	shim_turnstile_share(lock);
	err = shim_stream_issue(stream, work->ops, work->count, position, &refused);
	shim_turnstile_unshare(lock);
	return err;
}

int shim_stream_enqueue(struct shim_stream *stream, const struct shim_work *work,
			struct shim_mark *mark)
{
	int err;

	mark->stream = stream;
	if (work->count && !stream->config.records)
		work->ops->flags |= FERRY_OP_STEP;
	err = shim_ask(work_offered, stream, work);
	if (unlikely(err))
		return err;
	if (unlikely(stream->sink))
		err = stream->sink->take(stream, work, &mark->position);
	else if (work->count)
		err = issue_in_turn(stream, work, &mark->position);
	else
		mark->position = shim_stream_last_position(stream);
	if (unlikely(err)) {
		shim_tell(work_refused, stream);
		return err;
	}
	shim_stream_note_work(stream);
	shim_tell(work_queued, work, *mark);
	return 0;
}

SHIM_HOT int shim_stream_submit(struct shim_stream *stream, struct ferry_op *ops, uint32_t count,
				struct shim_mark *mark)
{
	struct shim_work work = { .kind = SHIM_WORK_OPS, .ops = ops, .count = count };
	struct shim_mark unwanted;

	if (unlikely(!count)) {
		if (mark)
			*mark = shim_stream_mark(stream);
		return 0;
	}
	mark = mark ?: &unwanted;
	return shim_stream_prepare(stream) ?: shim_stream_enqueue(stream, &work, mark);
}

void shim_forbid_shortcuts(void)
{
	shortcuts_forbidden = true;
}

bool shim_stream_allows_shortcuts(const struct shim_stream *stream)
{
	return likely(!stream->sink && !shortcuts_forbidden);
}

static bool is_idle(struct shim_stream *stream)
{
	return shim_stream_reached(stream, shim_stream_last_position(stream));
}

bool shim_stream_seize(struct shim_stream *stream)
{
	struct shim_turnstile *lock = &shim_state(stream)->submit_lock;

	if (!shim_stream_allows_shortcuts(stream))
		return false;
	/* A hook that refuses the work does so again in the ordinary submit. */
	if (shim_stream_prepare(stream) || !is_idle(stream) || !shim_turnstile_try_own(lock))
		return false;
	if (unlikely(!is_idle(stream) || shim_stream_may_be_stopped(stream))) {
		shim_turnstile_disown(lock);
		return false;
	}
	shim_tell(stream_seized);
	return true;
}

static SHIM_HOT int issue_and_let_go(struct ferry_op *ops, uint32_t count, struct shim_mark *mark)
{
	struct shim_work work = { .kind = SHIM_WORK_OPS, .ops = ops, .count = count };
	uint32_t refused;
	int err;

	ops->flags |= FERRY_OP_STEP;
	err = shim_stream_issue(mark->stream, ops, count, &mark->position, &refused);
	shim_turnstile_disown(&shim_state(mark->stream)->submit_lock);
	if (unlikely(err))
		return err;
	shim_stream_note_work(mark->stream);
	shim_tell(work_queued, &work, *mark);
	return 0;
}

int shim_stream_submit_seized(struct shim_stream *stream, struct ferry_op *ops, uint32_t count,
			      struct shim_mark *mark)
{
	struct shim_mark queued = { stream, shim_stream_last_position(stream) };
	int err = 0;

	shim_tell(stream_let_go);
	if (unlikely(count))
		err = issue_and_let_go(ops, count, &queued);
	else
		shim_turnstile_disown(&shim_state(stream)->submit_lock);
	if (mark)
		*mark = queued;
	return err;
}

int shim_stream_wait_mark(struct shim_stream *stream, uint64_t cookie, struct shim_mark mark,
			  struct shim_mark *passed)
{
	struct ferry_op op = {
		.opcode = FERRY_OP_WAIT,
		.mode = FERRY_WAIT_GEQ,
		.cookie = cookie,
		.src = mark.stream->queue,
		.value = mark.position,
	};
	/* The driver may have nothing to do, but the seams must still see the ordering. */
	bool needed = stream != mark.stream &&
		      (!shim_mark_reached(mark) || shim_ask(wait_omitting, stream, mark));
	struct shim_work work = { SHIM_WORK_WAIT_MARK, cookie, &op, needed, .awaited = mark };
	struct shim_mark unwanted;
	int err = needed ? shim_stream_prepare(stream) : 0;

	passed = passed ?: &unwanted;
	return err ?: shim_stream_enqueue(stream, &work, passed);
}

void shim_fail_signals(const struct ferry_op *ops, uint32_t count)
{
	SHIM_KEEP_CAUSE;

	for (const struct ferry_op *op = ops; op < ops + count; op++) {
		if (op->opcode == FERRY_OP_SIGNAL)
			shim_counter_signal(op->dst, op->mode, op->value, ECANCELED);
	}
}
