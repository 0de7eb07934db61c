// SPDX-License-Identifier: GPL-2.0-only
/* Counters: signalling them, and the requests and tasks that wait on them. */

#include <linux/sched/signal.h>

#include "counter.h"
#include "queue.h"

static atomic64_t last_id;

/*
 * Try to end a wait, whose @flags are FERRY_OP_* bits. Return zero if it is satisfied, -EAGAIN
 * if it must go on, or -EOWNERDEAD. @status gets the counter's status.
 */
static int try_wait(struct ferry_counter_state *state, enum ferry_wait_mode mode, u64 value,
		    unsigned int flags, u32 *status)
{
	lockdep_assert_held(&state->waiters.lock);
	*status = state->status;
	if (!ferry_wait_satisfied(mode, state->value, value)) {
		bool orphaned = state->imported && state->holders == 1;

		return orphaned && !(flags & FERRY_OP_LOCAL) ? -EOWNERDEAD : -EAGAIN;
	}
	if (flags & FERRY_OP_CONSUME) {
		WRITE_ONCE(state->value, state->value - value);
		state->status = 0;
	}
	return 0;
}

static bool try_request(struct ferry_counter_state *state, struct ferry_request *request)
{
	struct ferry_op *op = &request->op;

	request->wait.error = try_wait(state, op->mode, op->value, op->flags,
				       &request->wait.status);
	return request->wait.error != -EAGAIN;
}

static void finish_request(struct ferry_request *request)
{
	struct ferry_detail detail = { FERRY_NO_RANK, { request->wait.status } };
	int error = request->wait.error;

	if (!error && request->wait.status)
		error = -EREMOTEIO;
	ferry_request_finish(request, error, &detail);
}

/* Drop the lock after any change to the counter, and end the waits that are over. */
static void unlock_and_wake(struct ferry_counter_state *state)
	__releases(&state->waiters.lock)
{
	struct ferry_request *request, *next;
	LIST_HEAD(over);
	u64 before;

	/* A wait that consumes changes the value, so the waits before it must be tried again. */
	do {
		before = state->value;
		list_for_each_entry_safe(request, next, &state->waiters.requests, node) {
			if (try_request(state, request)) {
				ferry_unpark(&state->waiters, request);
				list_add_tail(&request->node, &over);
			}
		}
	} while (state->value != before);

	/* No barrier is needed: a host waiter adds itself first, and then tests under the lock. */
	if (waitqueue_active(&state->host_waiters))
		wake_up_interruptible_all(&state->host_waiters);
	spin_unlock_irq(&state->waiters.lock);

	list_for_each_entry_safe(request, next, &over, node)
		finish_request(request);
}

u64 ferry_counter_signal(struct ferry_counter *counter, enum ferry_signal_mode mode, u64 value,
			 u32 status)
{
	struct ferry_counter_state *state = counter->state;
	u64 before;

	spin_lock_irq(&state->waiters.lock);
	before = state->value;
	WRITE_ONCE(state->value, mode == FERRY_SIGNAL_ADD ? before + value : value);
	if (mode == FERRY_SIGNAL_SET || !state->status)
		state->status = status;
	unlock_and_wake(state);
	return before;
}

void ferry_counter_await(struct ferry_counter *counter, struct ferry_request *request)
{
	struct ferry_counter_state *state = counter->state;

	spin_lock_irq(&state->waiters.lock);
	if (try_request(state, request)) {
		unlock_and_wake(state);
		finish_request(request);
	} else if (state->waiters.count < FERRY_MAX_WAITERS) {
		ferry_park(&state->waiters, request);
		spin_unlock_irq(&state->waiters.lock);
	} else {
		spin_unlock_irq(&state->waiters.lock);
		ferry_request_finish(request, -EUSERS, NULL);
	}
}

static void close_counter(struct ferry_object *object)
{
	ferry_sharing_close(&to_counter(object)->sharing);
}

static void release_counter(struct ferry_object *object)
{
	struct ferry_counter *counter = to_counter(object);
	struct ferry_counter_state *state = counter->state;
	bool last;

	ferry_sharing_release(&counter->sharing);
	spin_lock_irq(&state->waiters.lock);
	last = !--state->holders;
	unlock_and_wake(state);
	if (last)
		kfree_rcu(state, rcu);
}

static const struct ferry_object_ops counter_ops = {
	.type = FERRY_COUNTER,
	.close = close_counter,
	.release = release_counter,
};

static struct ferry_counter *add_holder(struct ferry_counter_state *state)
{
	struct ferry_counter *counter = ferry_object_alloc(sizeof(*counter), &counter_ops);

	if (!counter)
		return NULL;
	counter->state = state;
	ferry_sharing_init(&counter->sharing);

	spin_lock_irq(&state->waiters.lock);
	state->holders++;
	spin_unlock_irq(&state->waiters.lock);
	return counter;
}

struct ferry_counter *ferry_counter_import(struct ferry_counter *source)
{
	return add_holder(source->state) ?: ERR_PTR(-ENOMEM);
}

void ferry_counter_confirm_import(struct ferry_counter *import)
{
	struct ferry_counter_state *state = import->state;

	spin_lock_irq(&state->waiters.lock);
	state->imported = true;
	spin_unlock_irq(&state->waiters.lock);
}

int ferry_ioctl_counter_create(struct ferry_call *call)
{
	struct ferry_counter_create *args = call->args;
	struct ferry_counter_state *state;
	struct ferry_counter *counter;

	if (args->reserved)
		return -EINVAL;
	state = kzalloc(sizeof(*state), FERRY_GFP);
	if (!state)
		return -ENOMEM;
	ferry_waitlist_init(&state->waiters);
	init_waitqueue_head(&state->host_waiters);
	state->id = atomic64_inc_return(&last_id);
	state->value = args->value;

	counter = add_holder(state);
	if (!counter) {
		kfree(state);
		return -ENOMEM;
	}
	return ferry_call_add_handle(call, &counter->object, &args->out_handle);
}

int ferry_ioctl_counter_signal(struct ferry_call *call)
{
	struct ferry_counter_signal *args = call->args;
	struct ferry_counter *counter;

	if (args->reserved)
		return -EINVAL;
	if (args->mode > FERRY_SIGNAL_ADD)
		return -EOPNOTSUPP;
	counter = ferry_object_lookup(call->client, args->handle, FERRY_COUNTER);
	if (!counter)
		return -ENOENT;
	ferry_counter_signal(counter, args->mode, args->value, args->status);
	ferry_object_put(&counter->object);
	return 0;
}

static int try_host_wait(struct ferry_counter_state *state, struct ferry_counter_wait *args)
{
	unsigned int flags = (args->flags & FERRY_COUNTER_CONSUME ? FERRY_OP_CONSUME : 0) |
			     (args->flags & FERRY_COUNTER_LOCAL ? FERRY_OP_LOCAL : 0);
	int ret;

	spin_lock_irq(&state->waiters.lock);
	args->out_value = state->value;
	ret = try_wait(state, args->mode, args->value, flags, &args->out_status);
	if (state->value != args->out_value)
		unlock_and_wake(state);
	else
		spin_unlock_irq(&state->waiters.lock);
	return ret;
}

static int host_wait(struct ferry_counter_state *state, struct ferry_counter_wait *args)
{
	ktime_t since, deadline = ferry_host_deadline(args->deadline_ns);
	DEFINE_WAIT_FUNC(wait, default_wake_function);
	int ret = try_host_wait(state, args);
	bool expired = false;

	if (ret != -EAGAIN)
		return ret;
	since = ktime_get();
	if (since >= deadline)
		return -ETIME;
	while (ferry_keep_spinning(since, deadline)) {
		if (READ_ONCE(state->value) == args->out_value)
			continue;
		ret = try_host_wait(state, args);
		if (ret != -EAGAIN)
			return ret;
	}

	add_wait_queue(&state->host_waiters, &wait);
	for (;;) {
		set_current_state(TASK_INTERRUPTIBLE);
		ret = try_host_wait(state, args);
		if (ret != -EAGAIN || expired || signal_pending(current))
			break;
		expired = ferry_sleep_until(deadline);
	}
	__set_current_state(TASK_RUNNING);
	remove_wait_queue(&state->host_waiters, &wait);
	if (ret == -EAGAIN)
		ret = expired ? -ETIME : -ERESTARTSYS;
	return ret;
}

int ferry_ioctl_counter_wait(struct ferry_call *call)
{
	struct ferry_counter_wait *args = call->args;
	struct ferry_counter *counter;
	int ret;

	if (args->reserved)
		return -EINVAL;
	if (args->mode > FERRY_WAIT_NOR)
		return -EOPNOTSUPP;
	counter = ferry_object_lookup(call->client, args->handle, FERRY_COUNTER);
	if (!counter)
		return -ENOENT;
	ret = host_wait(counter->state, args);
	if (!ret) {
		ret = ferry_call_reply(call);
		/* The caller never learns that the wait ended, so give back what it consumed. */
		if (ret && (args->flags & FERRY_COUNTER_CONSUME))
			ferry_counter_signal(counter, FERRY_SIGNAL_ADD, args->value,
					     args->out_status);
	}
	ferry_object_put(&counter->object);
	return ret;
}
