// SPDX-License-Identifier: GPL-2.0-only
/* Creating, configuring, importing and ending shares, and peer access between devices. */

#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/pid_namespace.h>
#include <linux/random.h>
#include <linux/string.h>

#include "buffer.h"
#include "counter.h"

struct ferry_share {
	struct ferry_object object;
	u64 key[2];
	u64 id;
	u64 offset;
	u64 length;
	u64 note;
	u32 flags;
	u32 device;

	/* munmap() takes this lock, so no user memory is touched under it. */
	struct mutex lock; /* guards the rest */
	/* A share has ended once it has no target. */
	struct ferry_object *target;
	struct ferry_client *client;
	struct hlist_node table_node;
	struct list_head target_node;
	struct list_head imports;
	enum ferry_link link;
	/* A struct pid for each process number, so that a reused number admits nobody. */
	struct xarray allowed;
	unsigned int nr_allowed;
};

/* The shares that have not ended, by key. */
static DEFINE_SPINLOCK(table_lock);
static DEFINE_HASHTABLE(table, 10);
static atomic64_t last_id;

static struct ferry_share *to_share(struct ferry_object *object)
{
	return container_of(object, struct ferry_share, object);
}

static struct ferry_sharing *sharing_of(struct ferry_object *object)
{
	if (object->type == FERRY_BUFFER)
		return &to_buffer(object)->sharing;
	return &to_counter(object)->sharing;
}

static void revoke_import(struct ferry_sharing *import)
{
	struct ferry_client *client = import->client;

	if (!ferry_buffer_revoke(to_buffer(import->import)))
		return;
	/* The requests that wait with the pages in hand must fail, and let go of them. */
	ferry_client_get(client);
	if (!queue_work(ferry_workqueue, &client->revocation_work))
		ferry_client_put(client);
}

static void detach_import(struct ferry_share *share, struct ferry_sharing *import)
{
	lockdep_assert_held(&share->lock);
	list_del(&import->import_node);
	/* From here on the import may be released at any moment. */
	spin_lock(&import->lock);
	import->source = NULL;
	spin_unlock(&import->lock);
}

static void end_share(struct ferry_share *share)
{
	struct ferry_sharing *import, *next;

	lockdep_assert_held(&share->lock);
	if (!share->target)
		return;
	spin_lock(&table_lock);
	hash_del(&share->table_node);
	spin_unlock(&table_lock);

	list_for_each_entry_safe(import, next, &share->imports, import_node) {
		if (share->flags & FERRY_SHARE_REVOCABLE)
			revoke_import(import);
		detach_import(share, import);
		cond_resched();
	}

	/* This comes last, so that whoever closes the target waits for the revocations. */
	spin_lock(&sharing_of(share->target)->lock);
	list_del(&share->target_node);
	spin_unlock(&sharing_of(share->target)->lock);
	ferry_object_put_atomic(share->target);
	share->target = NULL;
}

/* Trade @spinlock, under which @share was found, for a reference and its lock. NULL stays NULL. */
static struct ferry_share *get_and_lock(struct ferry_share *share, spinlock_t *spinlock)
	__releases(spinlock)
{
	if (share)
		ferry_object_get(&share->object);
	spin_unlock(spinlock);
	if (share)
		mutex_lock(&share->lock);
	return share;
}

static void unlock_and_put(struct ferry_share *share)
{
	mutex_unlock(&share->lock);
	ferry_object_put(&share->object);
}

void ferry_sharing_init(struct ferry_sharing *sharing)
{
	spin_lock_init(&sharing->lock);
	INIT_LIST_HEAD(&sharing->shares);
}

void ferry_sharing_close(struct ferry_sharing *sharing)
{
	for (;;) {
		struct ferry_share *share;

		spin_lock(&sharing->lock);
		sharing->closed = true;
		share = list_first_entry_or_null(&sharing->shares, typeof(*share), target_node);
		if (!get_and_lock(share, &sharing->lock))
			return;
		end_share(share);
		unlock_and_put(share);
		cond_resched();
	}
}

void ferry_sharing_release(struct ferry_sharing *sharing)
{
	struct ferry_share *share;

	if (!sharing->import)
		return;
	spin_lock(&sharing->lock);
	share = get_and_lock(sharing->source, &sharing->lock);
	if (share) {
		if (share->target)
			detach_import(share, sharing);
		unlock_and_put(share);
	}
	ferry_client_put(sharing->client);
}

static void close_share(struct ferry_object *object)
{
	struct ferry_share *share = to_share(object);

	mutex_lock(&share->lock);
	end_share(share);
	mutex_unlock(&share->lock);
}

static void release_share(struct ferry_object *object)
{
	struct ferry_share *share = to_share(object);
	unsigned long number;
	struct pid *pid;

	xa_for_each(&share->allowed, number, pid)
		put_pid(pid);
	xa_destroy(&share->allowed);
}

static const struct ferry_object_ops share_ops = {
	.type = FERRY_SHARE,
	.close = close_share,
	.release = release_share,
};

/* Return the share that has this key and has not ended, for unlock_and_put(), or NULL. */
static struct ferry_share *find_and_lock(const u8 *bytes)
{
	struct ferry_share *share;
	u64 key[2];

	memcpy(key, bytes, sizeof(key));
	spin_lock(&table_lock);
	hash_for_each_possible(table, share, table_node, key[0])
		/* Compare in constant time, so that a wrong guess learns nothing. */
		if (!((share->key[0] ^ key[0]) | (share->key[1] ^ key[1])))
			break;
	if (!get_and_lock(share, &table_lock) || share->target)
		return share;
	unlock_and_put(share);
	return NULL;
}

static int publish_share(struct ferry_share *share, struct ferry_object *target)
{
	struct ferry_sharing *sharing = sharing_of(target);
	bool closed;

	mutex_lock(&share->lock);
	spin_lock(&sharing->lock);
	closed = sharing->closed;
	if (!closed)
		list_add(&share->target_node, &sharing->shares);
	spin_unlock(&sharing->lock);
	if (!closed) {
		ferry_object_get(target);
		share->target = target;
		spin_lock(&table_lock);
		hash_add(table, &share->table_node, share->key[0]);
		spin_unlock(&table_lock);
	}
	mutex_unlock(&share->lock);
	return closed ? -ENOENT : 0;
}

static int check_target(struct ferry_object *target, struct ferry_share_create *args)
{
	struct ferry_buffer *buffer;

	if (target->type == FERRY_COUNTER) {
		if (args->offset || args->length || (args->flags & FERRY_SHARE_REVOCABLE))
			return -EINVAL;
		return ferry_device_valid(args->device) ? 0 : -EINVAL;
	}
	buffer = to_buffer(target);
	if (args->device || !args->length)
		return -EINVAL;
	if (buffer->revocable)
		return -EPERM;
	return ferry_check_range(args->offset, args->length, buffer->length);
}

static int create_share(struct ferry_call *call, struct ferry_object *target)
{
	struct ferry_share_create *args = call->args;
	struct ferry_share *share;

	share = ferry_object_alloc(sizeof(*share), &share_ops);
	if (!share)
		return -ENOMEM;
	get_random_bytes(share->key, args->flags & FERRY_SHARE_SHORT_KEY ? sizeof(share->key[0]) :
									   sizeof(share->key));
	memcpy(args->out_key, share->key, sizeof(share->key));
	share->offset = args->offset;
	share->length = args->length;
	share->note = args->note;
	share->flags = args->flags;
	share->device = target->type == FERRY_BUFFER ? to_buffer(target)->device : args->device;
	share->client = call->client;
	share->link = FERRY_LINK_SIO;
	share->id = atomic64_inc_return(&last_id);
	mutex_init(&share->lock);
	INIT_LIST_HEAD(&share->imports);
	xa_init_flags(&share->allowed, XA_FLAGS_ACCOUNT);
	return ferry_call_add_handle(call, &share->object, &args->out_handle) ?:
	       publish_share(share, target);
}

int ferry_ioctl_share_create(struct ferry_call *call)
{
	struct ferry_share_create *args = call->args;
	struct ferry_object *target;
	int ret;

	if (args->reserved)
		return -EINVAL;
	target = ferry_object_lookup(call->client, args->handle, FERRY_BUFFER | FERRY_COUNTER);
	if (!target)
		return -ENOENT;
	ret = check_target(target, args);
	if (!ret)
		ret = wait_for_random_bytes();
	if (!ret)
		ret = create_share(call, target);
	ferry_object_put(target);
	return ret;
}

static struct pid *get_host_pid(s32 number)
{
	struct pid *pid;

	rcu_read_lock();
	pid = get_pid(find_pid_ns(number, &init_pid_ns));
	rcu_read_unlock();
	return pid;
}

/* Every slot is reserved before any process is admitted, so that a failure admits none. */
static int allow_pids(struct ferry_share *share, s32 *numbers, u32 count)
{
	unsigned int added = 0;
	int ret = 0;
	u32 i;

	lockdep_assert_held(&share->lock);
	for (i = 0; i < count && !ret; i++) {
		if (numbers[i] <= 0)
			continue;
		ret = xa_insert(&share->allowed, numbers[i], NULL, FERRY_GFP);
		if (ret == -EBUSY)
			ret = 0;
		else if (!ret && share->nr_allowed + ++added > FERRY_MAX_ALLOWED_PIDS)
			ret = -ENOSPC;
	}
	for (i = 0; i < count; i++) {
		struct pid *pid, *old;

		if (numbers[i] <= 0)
			continue;
		pid = ret ? NULL : get_host_pid(numbers[i]);
		if (!pid) {
			xa_release(&share->allowed, numbers[i]);
			continue;
		}
		old = xa_store(&share->allowed, numbers[i], pid, GFP_KERNEL | __GFP_NOFAIL);
		share->nr_allowed += !old;
		put_pid(old);
	}
	return ret;
}

static int configure_share(struct ferry_share *share, struct ferry_client *client,
			   struct ferry_share_config *args, s32 *numbers)
{
	int ret;

	if (share->client != client)
		return -EPERM;
	if (args->count && (share->flags & FERRY_SHARE_ANY_PROCESS))
		return -EALREADY;
	if ((args->flags & FERRY_SHARE_IF_UNUSED) && !list_empty(&share->imports))
		return -EBUSY;
	ret = allow_pids(share, numbers, args->count);
	if (!ret && args->link != FERRY_LINK_NONE)
		share->link = args->link;
	return ret;
}

int ferry_ioctl_share_config(struct ferry_call *call)
{
	struct ferry_share_config *args = call->args;
	struct ferry_share *share;
	int ret = -ENOKEY;
	s32 *numbers;

	if (args->link >= FERRY_LINKS)
		return -EINVAL;
	if (args->count > FERRY_MAX_ALLOWED_PIDS)
		return -ENOSPC;
	numbers = vmemdup_user(u64_to_user_ptr(args->pids), args->count * sizeof(*numbers));
	if (IS_ERR(numbers))
		return PTR_ERR(numbers);

	share = find_and_lock(args->key);
	if (share) {
		ret = configure_share(share, call->client, args, numbers);
		unlock_and_put(share);
	}
	kvfree(numbers);
	return ret;
}

static unsigned int peer_bit(u32 device, u32 peer)
{
	return device * FERRY_MAX_DEVICES + peer;
}

static bool are_peers(u32 device, u32 peer)
{
	return device != peer && device != FERRY_DEVICE_HOST && peer != FERRY_DEVICE_HOST;
}

static bool peers_enabled(struct ferry_share *share, struct ferry_client *client, u32 from, u32 to)
{
	return test_bit(peer_bit(from, to), client->peer_access) ||
	       test_bit(peer_bit(from, to), share->client->peer_access);
}

static int check_import(struct ferry_share *share, struct ferry_client *client,
			struct ferry_share_import *args)
{
	u32 here = args->device, there = share->device;

	if (share->target->type != (args->flags & FERRY_IMPORT_COUNTER ? FERRY_COUNTER :
									 FERRY_BUFFER))
		return -EMEDIUMTYPE;
	if (!(share->flags & FERRY_SHARE_ANY_PROCESS) &&
	    xa_load(&share->allowed, task_tgid_nr(current)) != task_tgid(current))
		return -EACCES;

	args->out_device = there;
	if (!are_peers(here, there) || !(share->flags & FERRY_SHARE_PEER_ACCESS) ||
	    (args->flags & FERRY_IMPORT_ENABLE_PEER))
		return 0;
	if (peers_enabled(share, client, here, there) && peers_enabled(share, client, there, here))
		return 0;
	return -EHOSTUNREACH;
}

static struct ferry_object *import_share(struct ferry_share *share, struct ferry_client *client,
					 struct ferry_share_import *args)
{
	struct ferry_sharing *sharing;
	struct ferry_object *import;
	int ret;

	lockdep_assert_held(&share->lock);
	ret = check_import(share, client, args);
	if (ret)
		return ERR_PTR(ret);

	if (share->target->type == FERRY_BUFFER)
		import = ERR_CAST(ferry_buffer_import(to_buffer(share->target), share->offset,
						      share->length,
						      share->flags & FERRY_SHARE_REVOCABLE));
	else
		import = ERR_CAST(ferry_counter_import(to_counter(share->target)));
	if (IS_ERR(import))
		return import;

	sharing = sharing_of(import);
	sharing->import = import;
	sharing->source = share;
	sharing->client = client;
	ferry_client_get(client);
	sharing->device = args->device;
	sharing->link = share->link;
	list_add_tail(&sharing->import_node, &share->imports);

	args->out_length = share->length;
	args->out_note = share->note;
	args->out_link = share->link;
	args->out_share_flags = share->flags;
	args->out_mappable = import->type == FERRY_BUFFER && to_buffer(import)->mappable;
	return import;
}

int ferry_ioctl_share_import(struct ferry_call *call)
{
	struct ferry_share_import *args = call->args;
	struct ferry_object *import;
	struct ferry_share *share;
	int ret;

	if (!ferry_device_valid(args->device))
		return -EINVAL;
	share = find_and_lock(args->key);
	if (!share)
		return -ENOKEY;
	import = import_share(share, call->client, args);
	unlock_and_put(share);
	if (IS_ERR(import))
		return PTR_ERR(import);
	ret = ferry_call_add_handle(call, import, &args->out_handle) ?: ferry_call_reply(call);
	if (ret)
		return ret;

	/* These steps cannot be undone, so they follow the reply. */
	if (import->type == FERRY_COUNTER)
		ferry_counter_confirm_import(to_counter(import));
	if ((args->flags & FERRY_IMPORT_ENABLE_PEER) && are_peers(args->device, args->out_device)) {
		set_bit(peer_bit(args->device, args->out_device), call->client->peer_access);
		set_bit(peer_bit(args->out_device, args->device), call->client->peer_access);
	}
	return 0;
}

int ferry_ioctl_peer_access(struct ferry_call *call)
{
	struct ferry_peer_access *args = call->args;
	unsigned long *bits = call->client->peer_access;
	unsigned int bit = peer_bit(args->device, args->peer);
	int ret;

	if (args->reserved || args->device >= FERRY_MAX_DEVICES ||
	    args->peer >= FERRY_MAX_DEVICES ||
	    args->flags == (FERRY_PEER_ENABLE | FERRY_PEER_DISABLE))
		return -EINVAL;
	args->out_enabled = test_bit(bit, bits);
	ret = ferry_call_reply(call);
	if (!ret && args->flags)
		assign_bit(bit, bits, args->flags & FERRY_PEER_ENABLE);
	return ret;
}

static void list_share(struct ferry_listing *listing, struct ferry_share *share, pid_t pid,
		       struct ferry_sharing *import)
{
	struct ferry_share_entry *entry = ferry_listing_add(listing);

	if (!entry)
		return;
	entry->id = share->id;
	entry->length = share->length;
	entry->pid = pid;
	entry->device = share->device;
	entry->flags = share->flags;
	entry->link = share->link;
	if (import) {
		entry->imported = 1;
		entry->importer_pid = ferry_visible_pid(import->client->pid,
							import->client->user->uid);
		entry->importer_device = import->device;
		entry->importer_link = import->link;
	}
}

void ferry_share_list(struct ferry_object *object, struct ferry_listing *listing, pid_t pid)
{
	struct ferry_share *share = to_share(object);
	struct ferry_sharing *import;

	mutex_lock(&share->lock);
	if (share->target && list_empty(&share->imports))
		list_share(listing, share, pid, NULL);
	list_for_each_entry(import, &share->imports, import_node) {
		list_share(listing, share, pid, import);
		cond_resched();
	}
	mutex_unlock(&share->lock);
}
