// SPDX-License-Identifier: GPL-2.0-only
/* The two kinds of thread that compat_thread.h describes. */

#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/freezer.h>
#include <linux/kthread.h>
#include <linux/magic.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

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
	/* Until it has run, cgroup.procs refuses it. Parking lets it run without doing any work. */
	ret = kthread_park(thread->kthread) ?: ferry_thread_follow(thread);
	if (ret)
		kthread_stop(thread->kthread);
	else
		kthread_unpark(thread->kthread);
	return ret;
}

void ferry_thread_stop(struct ferry_thread *thread)
{
	kthread_stop(thread->kthread);
}

#ifdef CONFIG_CGROUPS

/*
 * In older kernels cgroup_attach_task_all() leaves out cgroup v2, and nothing else that is exported
 * moves a task there. A thread that stayed outside would escape its process's limits. So its pid is
 * written to cgroup.procs, by a kworker, as the caller's namespaces may hide the file and the pid.
 */
struct cgroup_move {
	struct work_struct work;
	struct task_struct *kthread;
	struct cgroup *cgroup;
	int error;
};

/* Where cgroup v2 is mounted when it is alone, and when it is beside v1. */
static const char *const cgroup_mounts[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

static bool is_procs_file(struct file *file, struct cgroup *cgroup)
{
	struct dentry *dentry = file->f_path.dentry;

	/* That file system renames nothing, so the parent is stable. */
	return dentry->d_sb->s_magic == CGROUP2_SUPER_MAGIC &&
	       d_inode(dentry->d_parent)->i_ino == cgroup_ino(cgroup);
}

static int move_below(const char *mount, struct cgroup_move *move, char *text)
{
	int length = strscpy(text, mount, PATH_MAX);
	struct file *file;
	loff_t position = 0;
	ssize_t ret = -ENOENT;

	cgroup_path(move->cgroup, text + length, PATH_MAX - length);
	if (strlcat(text, "/cgroup.procs", PATH_MAX) >= PATH_MAX)
		return -ENAMETOOLONG;
	file = filp_open(text, O_WRONLY | O_NOFOLLOW, 0);
	if (IS_ERR(file))
		return PTR_ERR(file);
	if (is_procs_file(file, move->cgroup)) {
		length = scnprintf(text, PATH_MAX, "%d", task_pid_nr(move->kthread));
		ret = kernel_write(file, text, length, &position);
	}
	filp_close(file, NULL);
	return min_t(ssize_t, ret, 0);
}

static void move_to_cgroup(struct work_struct *work)
{
	struct cgroup_move *move = container_of(work, struct cgroup_move, work);
	char *text = kmalloc(PATH_MAX, GFP_KERNEL);
	int i;

	move->error = text ? -ENOENT : -ENOMEM;
	for (i = 0; i < ARRAY_SIZE(cgroup_mounts) && move->error == -ENOENT; i++)
		move->error = move_below(cgroup_mounts[i], move, text);
	kfree(text);
}

static int join_unified_cgroup(struct task_struct *kthread)
{
	struct cgroup_move move = { .kthread = kthread };
	bool needed;

	rcu_read_lock();
	move.cgroup = task_dfl_cgroup(current);
	needed = move.cgroup != task_dfl_cgroup(kthread) && cgroup_tryget(move.cgroup);
	rcu_read_unlock();
	if (!needed)
		return 0;

	INIT_WORK_ONSTACK(&move.work, move_to_cgroup);
	queue_work(system_long_wq, &move.work);
	flush_work(&move.work);
	destroy_work_on_stack(&move.work);
	cgroup_put(move.cgroup);
	if (!move.error)
		return 0;
	pr_warn_ratelimited("ferry: no worker can join the cgroup of %s[%d] through %s: error %d\n",
			    current->comm, task_tgid_nr(current), cgroup_mounts[0], move.error);
	return -EAGAIN;
}

#else

static int join_unified_cgroup(struct task_struct *kthread)
{
	return 0;
}

#endif

/* Joining a cpuset takes the right to schedule the thread, which is root's. */
static int join_callers_cgroups(struct task_struct *kthread)
{
	const struct cred *cred = get_task_cred(kthread), *own = override_creds(cred);
	int ret = cgroup_attach_task_all(current, kthread);

	revert_creds(own);
	put_cred(cred);
	return ret ?: join_unified_cgroup(kthread);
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
