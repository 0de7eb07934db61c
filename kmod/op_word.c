// SPDX-License-Identifier: GPL-2.0-only
/*
 * The words of buffers: STORE, TIMESTAMP, and waiting for a word.
 *
 * A WAIT is parked on its buffer, where a STORE finds it. Other writes wake nobody, so the WAIT is
 * also listed in its pool's poller. One timer looks at all of those, ever more slowly, and has a
 * queue swept when a word has changed. It must be off that list before it finishes.
 */

#include "counter.h"
#include "ops.h"

#define POLL_MIN_NS	(100 * NSEC_PER_USEC)
#define POLL_MAX_NS	(16 * NSEC_PER_MSEC)
/* The timer looks at this many words. More are a worker's job, which the process pays for. */
#define TIMER_WORDS	256U

int ferry_check_word_type(struct ferry_request *request)
{
	u8 element = request->op.element;

	if (element && element != FERRY_ELEMENT_U32 && element != FERRY_ELEMENT_U64)
		return -EINVAL;
	return 0;
}

static u64 load_word(struct ferry_request *request)
{
	if (request->op.element == FERRY_ELEMENT_U32)
		/* Pairs with the store in store_word(), or with one in user space. */
		return smp_load_acquire((u32 *)ferry_src_address(request));
	/* This pairs with them too. */
	return smp_load_acquire((u64 *)ferry_src_address(request));
}

static bool word_satisfies(struct ferry_request *request)
{
	const struct ferry_op *op = &request->op;
	u64 word = load_word(request), mask = op->dst_offset;

	if (!op->element)
		return ferry_wait_satisfied(op->mode, word, op->value);
	if (op->element == FERRY_ELEMENT_U32)
		mask &= U32_MAX;
	if (op->mode == FERRY_WAIT_GEQ)
		return (word & mask) >= op->value;
	if (op->mode == FERRY_WAIT_NOR)
		return ~(word | op->value) & mask;
	return ferry_wait_satisfied(op->mode, word & mask, op->value);
}

static void arm_poller(struct ferry_poller *poller)
{
	ktime_t now = ktime_get();
	ktime_t when = now + clamp_t(ktime_t, (now - poller->newest_at) / 4, POLL_MIN_NS,
				     POLL_MAX_NS);

	lockdep_assert_held(&poller->lock);
	if (!poller->count || poller->job_posted || when >= poller->timer_at)
		return;
	poller->timer_at = when;
	hrtimer_start(&poller->timer, when, HRTIMER_MODE_ABS);
}

/* Those that were looked at go to the back, so the next call goes on with the others. */
static void poll_some(struct ferry_poller *poller, bool resume_all)
{
	unsigned int left = min(poller->count, TIMER_WORDS);
	struct ferry_request *request;

	lockdep_assert_held(&poller->lock);
	list_for_each_entry(request, &poller->requests, word.node) {
		if (!left--) {
			list_rotate_to_front(&request->word.node, &poller->requests);
			break;
		}
		if (resume_all || word_satisfies(request)) {
			/* Zero means never, so this is the earliest time that is due. */
			WRITE_ONCE(request->resume_at, 1);
			ferry_queue_sweep_soon(ferry_request_queue(request));
		}
	}
}

/* Nobody pays for a pool that has ended. Whoever next works on a queue will poll its words. */
static void poll_all(struct ferry_job *job, struct ferry_pool *pool)
{
	struct ferry_poller *poller = &pool->poller;
	bool ended = ferry_pool_ended(pool);
	unsigned int rounds;

	spin_lock_irq(&poller->lock);
	poller->grown = false;
	for (rounds = DIV_ROUND_UP(poller->count, TIMER_WORDS); rounds; rounds--) {
		poll_some(poller, ended);
		spin_unlock_irq(&poller->lock);
		cond_resched();
		spin_lock_irq(&poller->lock);
	}
	poller->job_posted = false;
	if (!ended || poller->grown)
		arm_poller(poller);
	spin_unlock_irq(&poller->lock);
}

static enum hrtimer_restart poller_fired(struct hrtimer *timer)
{
	struct ferry_pool *pool = container_of(timer, struct ferry_pool, poller.timer);
	struct ferry_poller *poller = &pool->poller;
	unsigned long flags;

	spin_lock_irqsave(&poller->lock, flags);
	poller->timer_at = KTIME_MAX;
	if (poller->count <= (ferry_pool_ended(pool) ? 0 : TIMER_WORDS)) {
		poll_some(poller, false);
		arm_poller(poller);
	} else if (!poller->job_posted) {
		poller->job_posted = true;
		ferry_pool_post(pool, &poller->job);
	}
	spin_unlock_irqrestore(&poller->lock, flags);
	return HRTIMER_NORESTART;
}

void ferry_poller_init(struct ferry_poller *poller)
{
	hrtimer_setup(&poller->timer, poller_fired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	poller->job.kind = FERRY_JOB_COMPUTES;
	poller->job.run = poll_all;
	spin_lock_init(&poller->lock);
	INIT_LIST_HEAD(&poller->requests);
	poller->timer_at = KTIME_MAX;
}

static void start_polling(struct ferry_request *request)
{
	struct ferry_queue *queue = ferry_request_queue(request);
	struct ferry_poller *poller;

	spin_lock_irq(&queue->watchers.lock);
	request->word.pool = ferry_queue_pool(queue);
	refcount_inc(&request->word.pool->users);
	spin_unlock_irq(&queue->watchers.lock);

	request->resume_at = 0;
	poller = &request->word.pool->poller;
	spin_lock_irq(&poller->lock);
	list_add_tail(&request->word.node, &poller->requests);
	poller->count++;
	poller->grown = true;
	poller->newest_at = max(poller->newest_at, request->started);
	arm_poller(poller);
	spin_unlock_irq(&poller->lock);
}

void ferry_word_stop_polling(struct ferry_request *request)
{
	struct ferry_pool *pool = request->word.pool;

	if (!pool)
		return;
	spin_lock_irq(&pool->poller.lock);
	list_del(&request->word.node);
	pool->poller.count--;
	spin_unlock_irq(&pool->poller.lock);
	request->word.pool = NULL;
	ferry_pool_put(pool);
}

int ferry_word_await(struct ferry_request *request, struct ferry_pass *pass)
{
	int outcome;

	ferry_word_stop_polling(request);
	if (word_satisfies(request))
		return 0;
	/* The sweep that the poller asks for cannot begin before this has returned. */
	start_polling(request);
	outcome = ferry_park_unless(&ferry_buffer_root(to_buffer(request->src))->watchers, request,
				    word_satisfies);
	if (outcome != FERRY_HANDED_OFF)
		ferry_word_stop_polling(request);
	return outcome;
}

static int store_word(struct ferry_request *request, u64 value)
{
	struct ferry_waitlist *watchers = &ferry_buffer_root(to_buffer(request->dst))->watchers;
	struct ferry_request *watcher, *next;
	LIST_HEAD(over);

	spin_lock_irq(&watchers->lock);
	if (request->op.element == FERRY_ELEMENT_U32)
		/* Whoever sees the word also sees what the earlier steps wrote. */
		smp_store_release((u32 *)ferry_dst_address(request), value);
	else
		/* The same holds for a word of 8 bytes. */
		smp_store_release((u64 *)ferry_dst_address(request), value);
	list_for_each_entry_safe(watcher, next, &watchers->requests, node) {
		if (!ferry_request_revoked(watcher) && word_satisfies(watcher)) {
			ferry_unpark(watchers, watcher);
			list_add_tail(&watcher->node, &over);
		}
	}
	spin_unlock_irq(&watchers->lock);

	list_for_each_entry_safe(watcher, next, &over, node) {
		ferry_word_stop_polling(watcher);
		ferry_request_finish(watcher, 0, NULL);
	}
	return 0;
}

static int start_store(struct ferry_request *request, struct ferry_pass *pass)
{
	return store_word(request, request->op.value);
}

static int start_timestamp(struct ferry_request *request, struct ferry_pass *pass)
{
	return store_word(request, ktime_get_ns());
}

const struct ferry_op_type ferry_store = {
	.fields = FERRY_USES_DST_OFFSET | FERRY_USES_VALUE | FERRY_USES_ELEMENT,
	.dst_types = FERRY_BUFFER,
	.check = ferry_check_word_type,
	.start = start_store,
};

const struct ferry_op_type ferry_timestamp = {
	.fields = FERRY_USES_DST_OFFSET,
	.dst_types = FERRY_BUFFER,
	.start = start_timestamp,
};
