/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Pools: the threads that work for one process while none of its own does.
 *
 * A process gets a pool with its first submit. The pool's workers are in the process's cgroups, so
 * what they do is charged to it and obeys its limits. They run jobs, and start more workers as
 * they need them.
 *
 * Some system calls refuse a process that has threads. So the first worker is started only for work
 * that can cost more than its submit did. Until then, jobs run on the driver's workqueue.
 *
 * A pool ends when its process exits, or when it has no users left. Its workers are then dismissed.
 * Jobs that are left or come later run on the driver's workqueue, where nobody pays for them, so
 * they may only wind things up.
 *
 * A pool's lock nests inside any other.
 */
#ifndef FERRY_POOL_H
#define FERRY_POOL_H

#include <linux/fs.h>
#include <linux/mutex.h>
#include <linux/sched/signal.h>

#include "compat_thread.h"
#include "private.h"

struct ferry_pool;

enum ferry_job_kind {
	/* It only needs a CPU, and for a short time. */
	FERRY_JOB_COMPUTES,
	/* It may sleep for as long as a file system likes. */
	FERRY_JOB_BLOCKS,
	FERRY_JOB_KINDS,
};

/* Something for a worker to do. The pool does not touch it once @run has been called. */
struct ferry_job {
	struct list_head node;
	enum ferry_job_kind kind;
	void (*run)(struct ferry_job *job, struct ferry_pool *pool);
};

/* Looks at the words that the process's WAITs watch, all in one go; see op_word.c. */
struct ferry_poller {
	struct hrtimer timer;
	struct ferry_job job;
	spinlock_t lock; /* guards the rest; a queue's lock nests inside it */
	struct list_head requests;
	unsigned int count;
	/* When the newest request came, and when @timer fires. KTIME_MAX means never. */
	ktime_t newest_at;
	ktime_t timer_at;
	bool job_posted;
	/* A request has come since @job last began. */
	bool grown;
};

struct ferry_pool {
	/* Open files, queues and requests are its users. */
	refcount_t users;
	/* Keeps the memory. The users have one between them, and each worker has one. */
	struct kref kref;
	struct hlist_node node;
	struct pid *process;
	struct ferry_user *user;
	/* The process's table of descriptors. It is only compared. */
	fl_owner_t files;
	unsigned long thread_limit;
	/* The process's writes that have been issued and have not landed. */
	atomic_t writes;
	struct ferry_poller poller;
	struct work_struct drain_work;
	struct rcu_work free_work;

	struct mutex workers_lock; /* guards @workers, and is held while one is started */
	struct list_head workers;
	/* The task of the first worker that ran, with a reference. It stands for them all. */
	struct task_struct *eldest;

	spinlock_t lock; /* guards the rest */
	bool ended;
	bool staffed;
	struct list_head jobs[FERRY_JOB_KINDS];
	unsigned int running[FERRY_JOB_KINDS];
	/* How many workers have no job, and those of them that are asleep. */
	unsigned int spare;
	struct list_head sleepers;
};

/* Return true if @pool has ended, so that no worker is left to run its jobs. Any context. */
static inline bool ferry_pool_ended(struct ferry_pool *pool)
{
	return READ_ONCE(pool->ended);
}

/* Return true if the workers of @pool are in the same cgroups as the caller. Any context. */
static inline bool ferry_pool_shares_cgroups(struct ferry_pool *pool)
{
	struct task_struct *eldest = READ_ONCE(pool->eldest);

	return eldest && ferry_task_cgroups(eldest) == ferry_task_cgroups(current);
}

/* Return true if the caller's process may have moved to other cgroups without @pool's workers. */
static inline bool ferry_pool_left_behind(struct ferry_pool *pool)
{
	struct task_struct *eldest = READ_ONCE(pool->eldest);

	return !FERRY_OWN_THREADS && READ_ONCE(pool->staffed) &&
	       (!eldest || ferry_thread_left_behind(ferry_task_cgroups(eldest)));
}

/* Return true if @pool, which may be NULL, is the caller's and is ready for its work. */
static inline bool ferry_pool_serves_caller(struct ferry_pool *pool)
{
	return pool && pool->process == task_tgid(current) && !ferry_pool_ended(pool) &&
	       !ferry_pool_left_behind(pool);
}

/*
 * Return the pool of the caller's process, as a new user of it, or an ERR_PTR(). The pool is made
 * if need be, and @client keeps it for the next call. May sleep.
 */
struct ferry_pool *ferry_pool_get(struct ferry_client *client);

/* This is the slow path of ferry_pool_staff(). */
int ferry_pool_start_first_worker(struct ferry_pool *pool);

/* Make sure that the caller's own @pool has a worker. Return zero or a negative errno. */
static inline int ferry_pool_staff(struct ferry_pool *pool)
{
	return likely(READ_ONCE(pool->staffed)) ? 0 : ferry_pool_start_first_worker(pool);
}

/* Stop using @pool, which may be NULL, in any context. */
void ferry_pool_put(struct ferry_pool *pool);

/* Have @job run once. The caller is a user of @pool, in any context. */
void ferry_pool_post(struct ferry_pool *pool, struct ferry_job *job);

/*
 * The caller is exiting, and closes the descriptor table @files. If its process is dying with it,
 * end the process's pools and wait for their writes.
 */
void ferry_pools_exit(fl_owner_t files);

/* Sleep until every pool is gone, for unloading. A stopped process holds that up. */
void ferry_wait_for_no_pools(void);

/* op_word.c */
void ferry_poller_init(struct ferry_poller *poller);

#endif /* FERRY_POOL_H */
