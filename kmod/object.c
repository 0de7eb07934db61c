// SPDX-License-Identifier: GPL-2.0-only
/* The life of an object, and the handles that name it. */

#include <linux/moduleparam.h>
#include <linux/sched.h>
#include <linux/wait.h>

#include "private.h"

unsigned int ferry_max_handles = SZ_1M;
module_param_named(max_handles, ferry_max_handles, uint, 0644);
MODULE_PARM_DESC(max_handles, "Handles that one open file may have");

static atomic_long_t nr_objects;
static DECLARE_WAIT_QUEUE_HEAD(no_objects);
static LLIST_HEAD(deferred_objects);

void *ferry_object_alloc(size_t size, const struct ferry_object_ops *ops)
{
	struct ferry_object *object = kzalloc(size, FERRY_GFP);

	if (!object)
		return NULL;
	refcount_set(&object->refs, 1);
	object->type = ops->type;
	object->ops = ops;
	atomic_long_inc(&nr_objects);
	return object;
}

void ferry_object_release(struct ferry_object *object)
{
	might_sleep();
	object->ops->release(object);
	kfree_rcu(object, rcu);
	if (atomic_long_dec_and_test(&nr_objects))
		wake_up(&no_objects);
}

static void release_deferred(struct work_struct *work)
{
	struct ferry_object *object, *next;

	llist_for_each_entry_safe(object, next, llist_del_all(&deferred_objects), deferred) {
		ferry_object_release(object);
		cond_resched();
	}
}

static DECLARE_WORK(release_work, release_deferred);

void ferry_object_release_later(struct ferry_object *object)
{
	/*
	 * Once the object is listed, it may be released and the module unloaded. Unloading waits
	 * for a grace period, so this keeps the rest of the function in memory.
	 */
	rcu_read_lock();
	llist_add(&object->deferred, &deferred_objects);
	/* Always queue it: whoever added first may not have yet, and a flush must find the work. */
	queue_work(ferry_workqueue, &release_work);
	rcu_read_unlock();
}

static struct ferry_object __rcu **shortcut(struct ferry_client *client, u32 handle)
{
	return &client->shortcuts[handle % ARRAY_SIZE(client->shortcuts)];
}

void *ferry_object_lookup(struct ferry_client *client, u32 handle, unsigned int types)
{
	struct ferry_object *object;

	/* In a preemptible kernel rcu_read_lock() is a function call, and this is not. */
	rcu_read_lock_sched();
	object = rcu_dereference_sched(*shortcut(client, handle));
	if (!object || object->handle != handle)
		object = xa_load(&client->handles, handle);
	if (object && !((object->type & types) && refcount_inc_not_zero(&object->refs)))
		object = NULL;
	rcu_read_unlock_sched();
	return object;
}

static void close_object(struct ferry_object *object)
{
	if (object->ops->close)
		object->ops->close(object);
	ferry_object_put(object);
}

int ferry_call_add_handle(struct ferry_call *call, struct ferry_object *object, u32 *handle)
{
	struct ferry_client *client = call->client;
	int ret = ferry_make_room(0, FERRY_FOR_BOOKKEEPING);

	if (atomic_inc_return(&client->nr_handles) > READ_ONCE(ferry_max_handles))
		ret = -EMFILE;
	if (!ret)
		ret = xa_alloc_cyclic(&client->handles, handle, NULL, XA_LIMIT(1, S32_MAX),
				      &client->next_handle, FERRY_GFP);
	if (ret < 0) {
		atomic_dec(&client->nr_handles);
		close_object(object);
		return ret;
	}
	object->handle = *handle;
	call->created = object;
	return 0;
}

void ferry_call_settle_handle(struct ferry_call *call, bool success)
{
	struct ferry_client *client = call->client;
	struct ferry_object *object = call->created;

	if (!success) {
		xa_release(&client->handles, object->handle);
		atomic_dec(&client->nr_handles);
		close_object(object);
		return;
	}
	xa_lock(&client->handles);
	/* The slot is reserved, so this needs no memory. */
	__xa_store(&client->handles, object->handle, object, GFP_NOWAIT);
	if (!rcu_access_pointer(*shortcut(client, object->handle)))
		rcu_assign_pointer(*shortcut(client, object->handle), object);
	xa_unlock(&client->handles);
}

static int destroy_handle(struct ferry_client *client, u32 handle)
{
	struct ferry_object *object;

	/* A slot that is only reserved reads as empty, and must stay reserved. */
	xa_lock(&client->handles);
	object = xa_load(&client->handles, handle);
	if (object)
		__xa_erase(&client->handles, handle);
	if (rcu_access_pointer(*shortcut(client, handle)) == object)
		RCU_INIT_POINTER(*shortcut(client, handle), NULL);
	xa_unlock(&client->handles);
	if (!object)
		return -ENOENT;
	atomic_dec(&client->nr_handles);
	close_object(object);
	return 0;
}

int ferry_ioctl_destroy(struct ferry_call *call)
{
	struct ferry_destroy *args = call->args;

	if (args->reserved)
		return -EINVAL;
	return destroy_handle(call->client, args->handle);
}

void ferry_visit_objects(struct ferry_client *client, enum ferry_type type,
			 void (*visit)(struct ferry_object *object, void *data), void *data)
{
	struct ferry_object *object;
	unsigned long handle;

	xa_for_each(&client->handles, handle, object) {
		object = ferry_object_lookup(client, handle, type);
		if (object) {
			visit(object, data);
			ferry_object_put_atomic(object);
		}
		cond_resched();
	}
}

static void destroy_handles(struct ferry_client *client, unsigned int types)
{
	struct ferry_object *object;
	unsigned long handle;

	xa_for_each(&client->handles, handle, object) {
		if (object->type & types)
			destroy_handle(client, handle);
		cond_resched();
	}
}

void ferry_destroy_all_handles(struct ferry_client *client)
{
	/* Members go first, so that peers hear of a lost rank and not of cancelled work. */
	destroy_handles(client, FERRY_MEMBER);
	destroy_handles(client, ~0U);
	xa_destroy(&client->handles);
}

void ferry_flush_releases(void)
{
	flush_work(&release_work);
}

unsigned long ferry_count_objects(void)
{
	ferry_flush_releases();
	return atomic_long_read(&nr_objects);
}

void ferry_wait_for_no_objects(void)
{
	wait_event(no_objects, !atomic_long_read(&nr_objects));
}
