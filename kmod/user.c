// SPDX-License-Identifier: GPL-2.0-only
/* The state that all of one user's open files share, so that opening more evades no limit. */

#include <linux/cred.h>
#include <linux/mutex.h>

#include "private.h"

static DEFINE_MUTEX(users_lock);
static LIST_HEAD(users);

static void free_user(struct work_struct *work)
{
	struct ferry_user *user = container_of(work, struct ferry_user, free_work);

	mutex_lock(&users_lock);
	list_del(&user->node);
	mutex_unlock(&users_lock);
	if (user->workqueue)
		destroy_workqueue(user->workqueue);
	kfree(user);
}

struct ferry_user *ferry_user_get(void)
{
	struct ferry_user *user;

	mutex_lock(&users_lock);
	list_for_each_entry(user, &users, node)
		if (uid_eq(user->uid, current_euid()) && kref_get_unless_zero(&user->kref))
			goto unlock;
	user = kzalloc(sizeof(*user), GFP_KERNEL);
	if (user) {
		kref_init(&user->kref);
		INIT_WORK(&user->free_work, free_user);
		user->uid = current_euid();
		spin_lock_init(&user->machines_lock);
		INIT_LIST_HEAD(&user->machines);
		list_add(&user->node, &users);
	}
unlock:
	mutex_unlock(&users_lock);
	return user;
}

/* munmap() can drop the last reference, and no workqueue may be destroyed under the mmap lock. */
static void free_user_later(struct kref *kref)
{
	queue_work(ferry_workqueue, &container_of(kref, struct ferry_user, kref)->free_work);
}

void ferry_user_put(struct ferry_user *user)
{
	kref_put(&user->kref, free_user_later);
}

/* Each user has a workqueue, so that a worker which is slow to stop delays no other user. */
int ferry_user_prepare_workqueue(struct ferry_user *user)
{
	struct workqueue_struct *workqueue;

	if (READ_ONCE(user->workqueue))
		return 0;
	workqueue = alloc_workqueue("ferry-user", WQ_UNBOUND, 0);
	if (!workqueue)
		return -ENOMEM;
	if (cmpxchg(&user->workqueue, NULL, workqueue))
		destroy_workqueue(workqueue);
	return 0;
}
