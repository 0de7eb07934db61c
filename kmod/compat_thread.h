/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A thread that runs the driver's code at a process's expense.
 *
 * Where the kernel has vhost tasks, it is a thread of that process. It then shares the process's
 * cgroups, limits and fate by construction. Elsewhere it is a kernel thread that is put into the
 * process's cgroups, and that must be told when the process moves or exits.
 */
#ifndef FERRY_COMPAT_THREAD_H
#define FERRY_COMPAT_THREAD_H

#include <linux/sched.h>

#if defined(CONFIG_VHOST_TASK) && defined(FERRY_HAVE_VHOST_KILL_HANDLER)
#define FERRY_OWN_THREADS 1
#else
#define FERRY_OWN_THREADS 0
#endif

struct ferry_thread {
	/*
	 * Called over and over, in TASK_INTERRUPTIBLE. After it returns false, the thread sleeps
	 * until it is woken. The thread is stopped or frozen only between two calls.
	 */
	bool (*work)(struct ferry_thread *thread);
	/* Called last if the thread dies with its process, which cannot be reaped meanwhile. */
	void (*killed)(struct ferry_thread *thread);
	/* Once this is true, @work has only to wind up, so a frozen cgroup need not hold it. */
	const bool *ending;

	struct vhost_task *vhost;
	struct task_struct *kthread;
};

/*
 * Start @thread, whose functions are set, for the caller's process. Another such thread may be the
 * caller. Return zero or a negative errno. May sleep.
 */
int ferry_thread_start(struct ferry_thread *thread);

/* End a thread that was started, and sleep until it runs none of the driver's code. */
void ferry_thread_stop(struct ferry_thread *thread);

/* Move @thread into the cgroups of the caller, a thread of its process. May sleep. */
int ferry_thread_follow(struct ferry_thread *thread);

/* Return what stands for all cgroups of @task together. It is only good for comparing. */
static inline const void *ferry_task_cgroups(struct task_struct *task)
{
#ifdef CONFIG_CGROUPS
	return rcu_access_pointer(task->cgroups);
#else
	return NULL;
#endif
}

/* Return true if the caller's process has left a kernel thread behind, which is in @cgroups. */
static inline bool ferry_thread_left_behind(const void *cgroups)
{
	return cgroups != ferry_task_cgroups(current) &&
	       cgroups != ferry_task_cgroups(current->group_leader);
}

#endif /* FERRY_COMPAT_THREAD_H */
