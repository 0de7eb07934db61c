// SPDX-License-Identifier: MIT
/*
 * Turns the work that the program queues into actions. A batch that only moves this process's bytes
 * is evaluated before the driver gets it, so that a finding can refuse it. Any other is queued in
 * spite of a finding, because a peer or another stream would wait for it in vain.
 */
#include "check/order.h"
#include "core/stream/sink.h"
#include "core/stream/task.h"
#include "core/stream/word.h"

/* What is being added to a timeline. */
struct batch {
	struct timeline *timeline;
	struct call call;
	uint32_t operation;
	bool only_accesses;
};

static void add_access(struct batch *batch, uint32_t handle, uint64_t offset, uint64_t length,
		       enum mode mode)
{
	uint64_t left = length;
	struct piece piece;

	for (uint32_t i = 0; left && find_piece(handle, offset, length, i, &piece); i++) {
		struct action *action;

		left -= piece.end - piece.start;
		if (!piece.memory->origin.base)
			continue;
		action = timeline_add(batch->timeline, ACTION_ACCESS, batch->call);
		action->access.handle = handle;
		action->access.operation = batch->operation;
		access_init(action, piece, mode);
	}
	if (unlikely(left) && !find_memory(handle))
		quarantine_check_operand(handle, offset, batch->call);
}

/* Any other action has a tick of its own. */
static struct action *add_action(struct batch *batch, enum action_kind kind)
{
	struct action *action;

	batch->only_accesses = false;
	batch->timeline->tick++;
	action = timeline_add(batch->timeline, kind, batch->call);
	batch->timeline->tick++;
	return action;
}

static void add_signal(struct batch *batch, const struct ferry_op *op)
{
	const struct counter *counter = find_counter(op->dst);

	signal_init(add_action(batch, ACTION_SIGNAL), op);
	if (counter && counter->name)
		signal_init(add_action(batch, ACTION_RELEASE), op);
}

static void add_store(struct batch *batch, const struct ferry_op *op)
{
	const struct memory *memory = find_memory(op->dst);

	add_access(batch, op->dst, op->dst_offset, shim_word_bytes(op), MODE_STORE);
	signal_init(add_action(batch, ACTION_STORE), op);
	if (memory && !LIST_EMPTY(&memory->shares))
		signal_init(add_action(batch, ACTION_RELEASE), op);
}

static void add_wait(struct batch *batch, const struct ferry_op *op)
{
	bool on_counter = find_counter(op->src);

	signal_init(add_action(batch, on_counter ? ACTION_AWAIT_COUNTER : ACTION_AWAIT_WORD), op);
	if (!on_counter)
		add_access(batch, op->src, op->src_offset, 1, MODE_USE);
}

static void add_operation(struct batch *batch, const struct ferry_op *op)
{
	bool reduces = op->opcode == FERRY_OP_REDUCE ||
		       (op->opcode == FERRY_OP_RECEIVE && op->mode);
	const uint32_t reading = 1U << FERRY_OP_COPY | 1U << FERRY_OP_REDUCE | 1U << FERRY_OP_SEND |
				 1U << FERRY_OP_WRITE;
	const uint32_t writing = 1U << FERRY_OP_COPY | 1U << FERRY_OP_REDUCE | 1U << FERRY_OP_FILL |
				 1U << FERRY_OP_RECEIVE | 1U << FERRY_OP_READ;
	uint32_t opcode = op->opcode <= FERRY_OP_HOST ? 1U << op->opcode : 0;

	if (opcode & reading)
		add_access(batch, op->src, op->src_offset, op->length, MODE_READ);
	if (opcode & writing)
		add_access(batch, op->dst, op->dst_offset, op->length,
			   reduces ? MODE_REDUCE : MODE_WRITE);
	if (op->opcode == FERRY_OP_TIMESTAMP)
		add_access(batch, op->dst, op->dst_offset, sizeof(uint64_t), MODE_STORE);
	else if (op->opcode == FERRY_OP_STORE)
		add_store(batch, op);
	else if (op->opcode == FERRY_OP_SIGNAL)
		add_signal(batch, op);
	else if (op->opcode == FERRY_OP_WAIT)
		add_wait(batch, op);
}

static bool has_messages(const struct shim_work *work)
{
	for (const struct ferry_op *op = work->ops; op < work->ops + work->count; op++) {
		if (op->opcode == FERRY_OP_SEND || op->opcode == FERRY_OP_RECEIVE ||
		    op->opcode == FERRY_OP_AGREE)
			return true;
	}
	return false;
}

/* A card promises only that a message or a collective ends after its peers have begun theirs. */
static void add_operations(struct batch *batch, const struct shim_work *work)
{
	const struct call current = batch->call;
	bool meets_peers = has_messages(work);

	if (meets_peers)
		add_action(batch, ACTION_RELEASE);
	for (const struct ferry_op *op = work->ops; op < work->ops + work->count; op++) {
		batch->timeline->tick += op->flags & FERRY_OP_STEP;
		batch->call = call_of_cookie(current, op->cookie);
		batch->operation++;
		add_operation(batch, op);
	}
	if (meets_peers)
		add_action(batch, ACTION_ACQUIRE);
}

/* A task whose arguments may rightly change before its turn may use any bytes. */
static bool may_change(const struct batch *batch, const struct shim_task *task)
{
	for (const struct shim_use *use = task->uses; use < task->uses + task->use_count; use++) {
		if (use->kind == SHIM_USE_ARGUMENT &&
		    (batch->timeline->next || watch_is_written(use->address, use->length)))
			return true;
	}
	return false;
}

static void add_use(struct batch *batch, const struct shim_use *use, bool uncertain)
{
	static const enum mode modes[] = { [SHIM_USE_READ] = MODE_READ,
					   [SHIM_USE_WRITE] = MODE_WRITE,
					   [SHIM_USE_FREE] = MODE_FREE };
	const char *address = use->address, *end = address + use->length;
	struct piece piece;

	if (use->kind == SHIM_USE_ARGUMENT || use->kind == SHIM_USE_RESULT) {
		watch_create(timeline_add(batch->timeline, ACTION_ARGUMENT, batch->call), address,
			     use->length, use->kind == SHIM_USE_RESULT);
		return;
	}
	for (; address < end && find_piece_at(address, end - address, &piece);
	     address += piece.end - piece.start) {
		access_init(timeline_add(batch->timeline, ACTION_ACCESS, batch->call), piece,
			    uncertain ? MODE_USE : modes[use->kind]);
		if (uncertain && use->kind == SHIM_USE_WRITE)
			unwritten_forget(piece.memory);
	}
}

static void add_task(struct batch *batch, const struct shim_task *task)
{
	bool uncertain = may_change(batch, task);

	batch->call.cookie = task->cookie;
	if (task->kernel)
		add_action(batch, ACTION_KERNEL);
	if (task->calls_program)
		add_action(batch, ACTION_CALLBACK);
	for (uint32_t i = 0; i < task->use_count; i++)
		add_use(batch, &task->uses[i], uncertain);
}

static struct moment moment_of(struct shim_mark mark)
{
	struct timeline *timeline = timeline_of(mark.stream);

	return (struct moment){ timeline, tick_of(timeline, mark.position), NULL };
}

static void add_work(struct batch *batch, const struct shim_work *work)
{
	if (work->kind == SHIM_WORK_TASK)
		add_task(batch, work->task);
	else if (work->kind == SHIM_WORK_OPS)
		add_operations(batch, work);
	else if (!timeline_of(work->awaited.stream)->unordered && !batch->timeline->unordered)
		add_action(batch, ACTION_AWAIT_MARK)->awaited = moment_of(work->awaited);
}

/* Returns the first action of the batch that is being queued, or NULL. */
static struct action *first_offered(struct timeline *timeline)
{
	struct action *action, *first = NULL;

	TAILQ_FOREACH_REVERSE(action, &timeline->actions, actions, link) {
		if (action->at.tick <= tick_of(timeline, timeline->position))
			break;
		first = action;
	}
	return first;
}

static void end_submit(void)
{
	across_set_behind(!LIST_EMPTY(&blocked_timelines));
	pthread_mutex_unlock(&check_lock);
}

static void withdraw(struct shim_stream *stream)
{
	struct timeline *timeline = timeline_of(stream);

	for (struct action *action = first_offered(timeline), *next; action; action = next) {
		next = TAILQ_NEXT(action, link);
		if (action->kind == ACTION_ACCESS && action->access.mode == MODE_FREE)
			action->access.memory->freed.caller = NULL;
		action_drop(action);
	}
	end_submit();
}

/* The lock stays held until the work is accepted or refused, so that no wait can see it first. */
static int offer(struct shim_stream *stream, const struct shim_work *work)
{
	struct batch batch = { timeline_of(stream), current_call(), 0, true };
	uint64_t before;
	int err;

	pthread_mutex_lock(&check_lock);
	if (!work->count || in_declared_task())
		return 0;
	before = finding_count;
	across_set_behind(true);
	if (batch.timeline->unordered)
		see_polled_stores(NULL);
	batch.timeline->tick = tick_of(batch.timeline, batch.timeline->position) + 1;
	add_work(&batch, work);
	if (!batch.only_accesses || batch.timeline->blocked)
		return 0;
	timeline_advance(batch.timeline);
	across_judge();
	err = fail_if_found(before);
	if (err)
		withdraw(stream);
	return err;
}

static void compare_from_now(struct timeline *timeline)
{
	for (struct action *action = first_offered(timeline); action;
	     action = TAILQ_NEXT(action, link)) {
		if (action->kind == ACTION_ACCESS && action->access.watch)
			watch_after_run(action);
	}
}

static void accept(const struct shim_work *work, struct shim_mark mark)
{
	struct timeline *timeline = timeline_of(mark.stream);

	if (work->count) {
		timeline_advance(timeline);
		if (watches_exist() && shim_mark_reached(mark))
			compare_from_now(timeline);
		timeline->position = mark.position;
		across_judge();
	}
	end_submit();
}

/* A wait that became no batch would share its position with the work before it. */
static int keep_wait(struct shim_stream *stream, struct shim_mark mark)
{
	CHECK_LOCKED;
	struct timeline *timeline = timeline_of(stream), *other = timeline_of(mark.stream);
	const struct action *oldest = TAILQ_FIRST(&other->actions);

	return oldest && oldest->at.tick <= moment_of(mark).tick && !timeline->unordered &&
	       !precedes(moment_of(mark), timeline_now(timeline));
}

static int add_timeline(struct shim_stream *stream, uint32_t *records SHIM_UNUSED)
{
	CHECK_LOCKED;

	stream->checker_data = timeline_create(stream);
	return 0;
}

/* Cancelled transfers are still collected one by one. */
static void cancel(struct shim_stream *stream)
{
	CHECK_LOCKED;

	if (!timeline_of(stream)->unordered)
		timeline_cancel(timeline_of(stream));
}

static void remove_timeline(struct shim_stream *stream)
{
	CHECK_LOCKED;

	if (timeline_of(stream))
		timeline_destroy(timeline_of(stream));
}

static int find_signaller(uint32_t handle)
{
	CHECK_LOCKED;
	struct action wait = { .counter = find_counter(handle) };
	const struct action *signal = wait.counter && !wait.counter->name ? find_supplier(&wait) :
									    NULL;

	return signal ? (int)signal->at.timeline->stream_id : 0;
}

static void note_remote_message(struct shim_stream *stream SHIM_UNUSED, uint64_t cookie SHIM_UNUSED,
				uint64_t id SHIM_UNUSED)
{
	across_note_remote_message();
}

void work_attach(void)
{
	shim_observe(stream_creating, add_timeline);
	shim_observe(stream_aborted, cancel);
	shim_observe(stream_freeing, remove_timeline);
	shim_observe(wait_omitting, keep_wait);
	shim_observe(work_offered, offer);
	shim_observe(work_refused, withdraw);
	shim_observe(work_queued, accept);
	shim_observe(remote_message_started, note_remote_message);
	shim_observe(signaller_sought, find_signaller);
}
