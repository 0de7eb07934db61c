// SPDX-License-Identifier: GPL-2.0-only
/* The two kinds of thread that compat_thread.h describes. */

#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/freezer.h>
#include <linux/kthread.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "compat.h"
#include "compat_thread.h"

#if FERRY_OWN_THREADS

#include <linux/sched/vhost_task.h>

static bool call_work(void *data)
{
	struct ferry_thread *thread = data;

	return thread->work(thread);
}

static void call_killed(void *data)
{
	struct ferry_thread *thread = data;

	thread->killed(thread);
}

int ferry_thread_start(struct ferry_thread *thread)
{
	sigset_t blocked, saved;

	/* A pending signal fails a clone, so frequent ones could starve the caller. */
	siginitsetinv(&blocked, sigmask(SIGKILL) | sigmask(SIGSTOP));
	sigprocmask(SIG_BLOCK, &blocked, &saved);
	thread->vhost = vhost_task_create(call_work, call_killed, thread, "ferry-work");
	sigprocmask(SIG_SETMASK, &saved, NULL);
	if (IS_ERR_OR_NULL(thread->vhost))
		return PTR_ERR(thread->vhost) ?: -EAGAIN;
	vhost_task_start(thread->vhost);
	return 0;
}

void ferry_thread_stop(struct ferry_thread *thread)
{
	vhost_task_stop(thread->vhost);
}

int ferry_thread_follow(struct ferry_thread *thread)
{
	return 0;
}

#else

/* How often a thread looks whether its cgroup has thawed. */
#define THAW_POLL (HZ / 20)

/* A sleep that the freezer need not end is a state in newer kernels, and a call in older ones. */
#ifdef TASK_FREEZABLE
#define freezable_schedule schedule
#define freezable_schedule_timeout schedule_timeout
#else
#define TASK_FREEZABLE 0
#endif

/* The freezer of cgroup v2 passes kernel threads by. */
static bool cgroup_is_frozen(void)
{
	bool frozen = false;

#ifdef CONFIG_CGROUPS
	rcu_read_lock();
	frozen = test_bit(CGRP_FREEZE, &task_dfl_cgroup(current)->flags);
	rcu_read_unlock();
#endif
	return frozen;
}

static struct mem_cgroup *get_own_memcg(void)
{
#ifdef CONFIG_MEMCG
	if (!mem_cgroup_disabled())
		return mem_cgroup_from_css(task_get_css(current, memory_cgrp_id));
#endif
	return NULL;
}

/* What a kernel thread allocates is not charged to its cgroup, unless it asks for that. */
static bool work_and_pay(struct ferry_thread *thread)
{
	struct mem_cgroup *memcg = get_own_memcg();
	struct mem_cgroup *outer = set_active_memcg(memcg);
	bool worked = thread->work(thread);

	set_active_memcg(outer);
	mem_cgroup_put(memcg);
	return worked;
}

static int run_kthread(void *data)
{
	struct ferry_thread *thread = data;

	set_freezable();
	for (;;) {
		try_to_freeze();
		set_current_state(TASK_INTERRUPTIBLE | TASK_FREEZABLE);
		if (kthread_should_stop())
			break;
		if (cgroup_is_frozen() && !READ_ONCE(*thread->ending))
			freezable_schedule_timeout(THAW_POLL);
		else if (!work_and_pay(thread))
			freezable_schedule();
	}
	__set_current_state(TASK_RUNNING);
	return 0;
}

int ferry_thread_start(struct ferry_thread *thread)
{
	int ret;

	thread->kthread = kthread_create(run_kthread, thread, "ferry-work");
	if (IS_ERR(thread->kthread))
		return PTR_ERR(thread->kthread);
	ret = ferry_thread_follow(thread);
	if (ret)
		kthread_stop(thread->kthread);
	else
		wake_up_process(thread->kthread);
	return ret;
}

void ferry_thread_stop(struct ferry_thread *thread)
{
	kthread_stop(thread->kthread);
}

/* Joining a cpuset takes the right to schedule the thread, which is root's. */
static int join_callers_cgroups(struct task_struct *kthread)
{
	const struct cred *cred = get_task_cred(kthread), *own = override_creds(cred);
	int ret = cgroup_attach_task_all(current, kthread);

	revert_creds(own);
	put_cred(cred);
	return ret;
}

/* Only the caller's own cgroups are safe to join: another task's could be removed meanwhile. */
int ferry_thread_follow(struct ferry_thread *thread)
{
	int ret = 0;

	if (ferry_task_cgroups(thread->kthread) != ferry_task_cgroups(current))
		ret = join_callers_cgroups(thread->kthread);
	set_user_nice(thread->kthread, task_nice(current));
	return ret ?: set_cpus_allowed_ptr(thread->kthread, &current->cpus_mask);
}

#endif
