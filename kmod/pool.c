// SPDX-License-Identifier: GPL-2.0-only
/* Finding a process's pool, running its jobs, and starting and dismissing its workers. */

#include <linux/hashtable.h>
#include <linux/wait_bit.h>

#include "io.h"
#include "pool.h"

/* How many file operations of one process may be blocked in workers at once. */
#define MAX_BLOCKED_WORKERS 64U

struct ferry_worker {
	struct ferry_thread thread;
	struct ferry_pool *pool;
	struct list_head node;
	/* Links it into the pool's sleepers. */
	struct list_head sleep_node;
	struct task_struct *task;
	struct work_struct dismissal;
	bool dismissed;
};

/* The pools that have not ended, by process. */
static DEFINE_SPINLOCK(pools_lock);
static DEFINE_HASHTABLE(pools, 8);
static atomic_t nr_pools;

static void free_pool(struct work_struct *work)
{
	struct ferry_pool *pool = container_of(to_rcu_work(work), struct ferry_pool, free_work);

	hrtimer_cancel(&pool->poller.timer);
	if (pool->eldest)
		put_task_struct(pool->eldest);
	put_pid(pool->process);
	ferry_user_put(pool->user);
	kfree(pool);
	if (atomic_dec_and_test(&nr_pools))
		wake_up_var(&nr_pools);
}

/* A submit looks at the pool, and at its eldest worker, under RCU alone. */
static void free_pool_later(struct kref *kref)
{
	struct ferry_pool *pool = container_of(kref, struct ferry_pool, kref);

	queue_rcu_work(ferry_workqueue, &pool->free_work);
}

void ferry_wait_for_no_pools(void)
{
	wait_var_event(&nr_pools, !atomic_read(&nr_pools));
}

static struct ferry_job *first_job(struct ferry_pool *pool, enum ferry_job_kind kind)
{
	lockdep_assert_held(&pool->lock);
	return list_first_entry_or_null(&pool->jobs[kind], struct ferry_job, node);
}

static bool has_workers(struct ferry_pool *pool)
{
	lockdep_assert_held(&pool->lock);
	return pool->staffed && !pool->ended;
}

static void drain(struct work_struct *work)
{
	struct ferry_pool *pool = container_of(work, struct ferry_pool, drain_work);
	struct ferry_job *job, *next;
	LIST_HEAD(jobs);

	spin_lock_irq(&pool->lock);
	if (!has_workers(pool)) {
		list_splice_init(&pool->jobs[FERRY_JOB_COMPUTES], &jobs);
		list_splice_init(&pool->jobs[FERRY_JOB_BLOCKS], &jobs);
	}
	spin_unlock_irq(&pool->lock);
	list_for_each_entry_safe(job, next, &jobs, node) {
		job->run(job, pool);
		cond_resched();
	}
	kref_put(&pool->kref, free_pool_later);
}

static void drain_later(struct ferry_pool *pool)
{
	/* The work takes the lock first, so it cannot drop the reference before this takes it. */
	lockdep_assert_held(&pool->lock);
	if (queue_work(ferry_workqueue, &pool->drain_work))
		kref_get(&pool->kref);
}

static bool wake_worker(struct ferry_pool *pool)
{
	struct ferry_worker *worker;

	lockdep_assert_held(&pool->lock);
	worker = list_first_entry_or_null(&pool->sleepers, struct ferry_worker, sleep_node);
	if (worker) {
		list_del_init(&worker->sleep_node);
		wake_up_process(worker->task);
	}
	return worker;
}

void ferry_pool_post(struct ferry_pool *pool, struct ferry_job *job)
{
	unsigned long flags;

	spin_lock_irqsave(&pool->lock, flags);
	list_add_tail(&job->node, &pool->jobs[job->kind]);
	if (has_workers(pool))
		wake_worker(pool);
	else
		drain_later(pool);
	spin_unlock_irqrestore(&pool->lock, flags);
}

/* Return true for the one caller that ends @pool. Any context. */
static bool end_pool(struct ferry_pool *pool)
{
	unsigned long flags;
	bool first;

	spin_lock_irqsave(&pools_lock, flags);
	hash_del(&pool->node);
	spin_lock(&pool->lock);
	first = !pool->ended;
	WRITE_ONCE(pool->ended, true);
	while (wake_worker(pool))
		;
	if (first_job(pool, FERRY_JOB_COMPUTES) || first_job(pool, FERRY_JOB_BLOCKS))
		drain_later(pool);
	spin_unlock(&pool->lock);
	spin_unlock_irqrestore(&pools_lock, flags);
	return first;
}

void ferry_pool_put(struct ferry_pool *pool)
{
	if (pool && refcount_dec_and_test(&pool->users)) {
		end_pool(pool);
		kref_put(&pool->kref, free_pool_later);
	}
}

/* The caller is a thread of the dying process, so its parent cannot reap that before this ends. */
static void end_with_process(struct ferry_pool *pool)
{
	if (end_pool(pool))
		ferry_await_writes(&pool->writes);
}

static void free_worker(struct ferry_worker *worker)
{
	atomic_long_dec(&worker->pool->user->workers);
	kref_put(&worker->pool->kref, free_pool_later);
	kfree(worker);
}

static void stop_worker(struct work_struct *work)
{
	struct ferry_worker *worker = container_of(work, struct ferry_worker, dismissal);

	mutex_lock(&worker->pool->workers_lock);
	list_del(&worker->node);
	mutex_unlock(&worker->pool->workers_lock);
	ferry_thread_stop(&worker->thread);
	free_worker(worker);
}

/* A thread cannot stop itself. It asks when it is ready to, so that stopping it is quick. */
static void ask_for_dismissal(struct ferry_worker *worker)
{
	if (!worker->dismissed)
		queue_work(worker->pool->user->workqueue, &worker->dismissal);
	worker->dismissed = true;
}

static void worker_killed(struct ferry_thread *thread)
{
	struct ferry_worker *worker = container_of(thread, struct ferry_worker, thread);

	end_with_process(worker->pool);
	ask_for_dismissal(worker);
}

static struct ferry_job *runnable_job(struct ferry_pool *pool)
{
	struct ferry_job *job = NULL;

	if (pool->running[FERRY_JOB_COMPUTES] < current->nr_cpus_allowed)
		job = first_job(pool, FERRY_JOB_COMPUTES);
	if (!job && pool->running[FERRY_JOB_BLOCKS] < MAX_BLOCKED_WORKERS)
		job = first_job(pool, FERRY_JOB_BLOCKS);
	return job;
}

static int start_worker(struct ferry_pool *pool);

static void run_job(struct ferry_pool *pool, struct ferry_job *job)
	__must_hold(&pool->lock)
{
	enum ferry_job_kind kind = job->kind;
	bool short_handed;

	list_del(&job->node);
	pool->running[kind]++;
	pool->spare--;
	short_handed = kind == FERRY_JOB_BLOCKS;
	if (runnable_job(pool) && !wake_worker(pool))
		short_handed = true;
	short_handed &= !pool->spare;
	spin_unlock_irq(&pool->lock);

	/* If the process may have no more threads, its jobs take turns on those that it has. */
	if (short_handed)
		start_worker(pool);
	job->run(job, pool);
	ferry_heed_task_work();
	cond_resched();

	spin_lock_irq(&pool->lock);
	pool->running[kind]--;
	pool->spare++;
}

static bool work(struct ferry_thread *thread)
{
	struct ferry_worker *worker = container_of(thread, struct ferry_worker, thread);
	struct ferry_pool *pool = worker->pool;
	struct ferry_job *job = NULL;

	spin_lock_irq(&pool->lock);
	worker->task = current;
	if (!pool->eldest)
		WRITE_ONCE(pool->eldest, get_task_struct(current));
	list_del_init(&worker->sleep_node);
	if (pool->ended) {
		ask_for_dismissal(worker);
	} else {
		job = runnable_job(pool);
		if (job) {
			__set_current_state(TASK_RUNNING);
			run_job(pool, job);
		} else {
			list_add(&worker->sleep_node, &pool->sleepers);
		}
	}
	spin_unlock_irq(&pool->lock);
	return job;
}

static void count_spare(struct ferry_pool *pool, int change)
{
	spin_lock_irq(&pool->lock);
	pool->spare += change;
	spin_unlock_irq(&pool->lock);
}

static int start_worker(struct ferry_pool *pool)
{
	struct ferry_worker *worker = kzalloc(sizeof(*worker), FERRY_GFP);
	int ret = -EAGAIN;

	if (!worker)
		return -ENOMEM;
	worker->thread.work = work;
	worker->thread.killed = worker_killed;
	worker->thread.ending = &pool->ended;
	worker->pool = pool;
	kref_get(&pool->kref);
	INIT_LIST_HEAD(&worker->sleep_node);
	INIT_WORK(&worker->dismissal, stop_worker);

	count_spare(pool, 1);
	mutex_lock(&pool->workers_lock);
	/* The kernel does not hold kernel threads against RLIMIT_NPROC. */
	if (atomic_long_inc_return(&pool->user->workers) <= pool->thread_limit)
		ret = ferry_thread_start(&worker->thread);
	if (!ret)
		list_add_tail(&worker->node, &pool->workers);
	mutex_unlock(&pool->workers_lock);
	if (ret) {
		count_spare(pool, -1);
		free_worker(worker);
	}
	return ret;
}

int ferry_pool_start_first_worker(struct ferry_pool *pool)
{
	int ret;

	pool->thread_limit = uid_eq(pool->user->uid, GLOBAL_ROOT_UID) ? ULONG_MAX :
									rlimit(RLIMIT_NPROC);
	ret = ferry_user_prepare_workqueue(pool->user) ?: start_worker(pool);
	if (ret)
		return ret;
	spin_lock_irq(&pool->lock);
	WRITE_ONCE(pool->staffed, true);
	wake_worker(pool);
	spin_unlock_irq(&pool->lock);
	return 0;
}

static struct ferry_pool *create_pool(struct ferry_user *user)
{
	struct ferry_pool *pool = kzalloc(sizeof(*pool), FERRY_GFP);

	if (!pool)
		return ERR_PTR(-ENOMEM);
	atomic_inc(&nr_pools);
	refcount_set(&pool->users, 1);
	kref_init(&pool->kref);
	pool->process = get_pid(task_tgid(current));
	pool->user = user;
	kref_get(&user->kref);
	pool->files = READ_ONCE(current->group_leader->files) ?: current->files;
	ferry_poller_init(&pool->poller);
	INIT_WORK(&pool->drain_work, drain);
	INIT_RCU_WORK(&pool->free_work, free_pool);
	mutex_init(&pool->workers_lock);
	INIT_LIST_HEAD(&pool->workers);
	spin_lock_init(&pool->lock);
	INIT_LIST_HEAD(&pool->jobs[FERRY_JOB_COMPUTES]);
	INIT_LIST_HEAD(&pool->jobs[FERRY_JOB_BLOCKS]);
	INIT_LIST_HEAD(&pool->sleepers);

	spin_lock_irq(&pools_lock);
	hash_add(pools, &pool->node, (unsigned long)pool->process);
	spin_unlock_irq(&pools_lock);
	return pool;
}

/* Return one of the caller's pools, as a new user of it. A NULL @user matches any. */
static struct ferry_pool *find_pool(struct ferry_user *user)
{
	struct pid *process = task_tgid(current);
	struct ferry_pool *pool;

	spin_lock_irq(&pools_lock);
	hash_for_each_possible(pools, pool, node, (unsigned long)process)
		if (pool->process == process && (!user || pool->user == user) &&
		    refcount_inc_not_zero(&pool->users))
			break;
	spin_unlock_irq(&pools_lock);
	return pool;
}

static int follow_caller(struct ferry_pool *pool)
{
	struct ferry_worker *worker;
	int ret = 0;

	if (mutex_lock_killable(&pool->workers_lock))
		return -EINTR;
	/* The eldest goes last, so that after a failure the next call tries again. */
	list_for_each_entry_reverse(worker, &pool->workers, node)
		ret = ret ?: ferry_thread_follow(&worker->thread);
	mutex_unlock(&pool->workers_lock);
	return ret;
}

struct ferry_pool *ferry_pool_get(struct ferry_client *client)
{
	struct ferry_pool *pool;
	int ret;

	rcu_read_lock();
	pool = rcu_dereference(client->pool);
	if (!ferry_pool_serves_caller(pool) || !refcount_inc_not_zero(&pool->users))
		pool = NULL;
	rcu_read_unlock();
	if (pool)
		return pool;

	pool = find_pool(client->user) ?: create_pool(client->user);
	if (IS_ERR(pool))
		return pool;
	ret = ferry_pool_left_behind(pool) ? follow_caller(pool) : 0;
	if (ret) {
		ferry_pool_put(pool);
		return ERR_PTR(ret);
	}
	refcount_inc(&pool->users);
	ferry_pool_put(unrcu_pointer(xchg(&client->pool, RCU_INITIALIZER(pool))));
	return pool;
}

void ferry_pools_exit(fl_owner_t files)
{
	bool dying = READ_ONCE(current->signal->flags) & SIGNAL_GROUP_EXIT;
	struct ferry_pool *pool;
	bool more = true;

	while (more && (pool = find_pool(NULL))) {
		/* If the process's threads exit one by one, only its workers outlive its files. */
		more = dying || pool->files == files;
		if (more)
			end_with_process(pool);
		ferry_pool_put(pool);
	}
}
