/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the whole driver shares: open files, the objects that their handles name, and the ioctl
 * in progress.
 *
 * An open /dev/ferry is a client. Each of its handles owns one reference to an object.
 * Destroying the handle closes the object, which ends whatever could keep it waiting. Dropping
 * the last reference releases it.
 *
 * References point one way, so closing a file leaves no cycle. A request has references to its
 * operands, and an import to the buffer behind it. A queue has one to itself until its last
 * batch finishes. No object has one to an open Ferry file.
 *
 * Locks nest in these orders, outermost first:
 *
 *   queue->collect_lock or port->take_lock, mmap lock, one share's lock, one import's map_lock
 *   forming_lock, one group->lock
 *   one file's append_lock, the locks of its file system
 *
 * A waitlist's spinlock, which includes a queue's lock, may be taken under any of those, but
 * never under another waitlist's. A pool's lock may be taken under a waitlist's. No lock that a
 * page fault takes is held over a user copy.
 *
 * Throughout the driver's headers, a function that takes a lock or allocates needs process
 * context, unless its comment says "any context". Each ferry_ioctl_*() handler is called with no
 * lock held, may sleep, and promises what uapi/ferry.h says of its ioctl.
 */
#ifndef FERRY_PRIVATE_H
#define FERRY_PRIVATE_H

#include <linux/hrtimer.h>
#include <linux/kref.h>
#include <linux/ktime.h>
#include <linux/llist.h>
#include <linux/percpu.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/time_namespace.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "../uapi/ferry.h"
#include "compat.h"

/* uapi/ferry.h explains these limits, most of them at struct ferry_info. */
#define FERRY_MAX_QUEUED_OPS	4194304U
#define FERRY_MAX_RECORDS	4194304U
#define FERRY_MAX_RANKS		4096U
#define FERRY_MAX_WAITERS	2048U
#define FERRY_MAX_ALLOWED_PIDS	32768U
#define FERRY_MAX_JOIN_PARTS	65536U
#define FERRY_MAX_LIST_ENTRIES	65536U
#define FERRY_BUFFER_SHIFT	40
#define FERRY_MAX_BUFFER_BYTES	BIT_ULL(FERRY_BUFFER_SHIFT)

/* The most bytes that are copied between two checks for signals, cancellation and rescheduling. */
#define FERRY_CHUNK		SZ_256K

/* User space chooses these allocations, so they are charged to it and never wake the OOM killer. */
#define FERRY_GFP		(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
/* Pages that user space maps come from the nodes of its cpuset, as its own do. */
#define FERRY_PAGE_GFP		(FERRY_GFP | __GFP_HARDWALL)

/* Each type is one bit, so that a lookup can accept several. */
enum ferry_type {
	FERRY_BUFFER = BIT(0),
	FERRY_COUNTER = BIT(1),
	FERRY_SHARE = BIT(2),
	FERRY_QUEUE = BIT(3),
	FERRY_MEMBER = BIT(4),
	FERRY_FILE = BIT(5),
	FERRY_PORT = BIT(6),
	FERRY_MAILBOX = BIT(7),
};

struct ferry_object;

struct ferry_object_ops {
	enum ferry_type type;
	/* Optional. Called when the handle is destroyed, or could not be given out. May sleep. */
	void (*close)(struct ferry_object *object);
	/* Called after the last reference. Frees what the object owns, not itself. May sleep. */
	void (*release)(struct ferry_object *object);
};

/* Every object begins with this. Lookups take no lock, so it is freed after an RCU grace period. */
struct ferry_object {
	refcount_t refs;
	enum ferry_type type;
	u32 handle;
	const struct ferry_object_ops *ops;
	union {
		/* Links the objects that ferry_object_release_later() has left to a worker. */
		struct llist_node deferred;
		struct rcu_head rcu;
	};
};

/* How one client has impaired one link. A slowed link carries its transfers one after another. */
struct ferry_link_state {
	bool down;
	/* Zero means full speed. */
	u64 bytes_per_second;
	/* When the last transfer that was reserved will have crossed. */
	ktime_t busy_until;
	/*
	 * A signal interrupted synchronous copies that had reserved this much, until this time.
	 * The repeated calls take it over; otherwise frequent signals would starve them.
	 */
	u64 prepaid_bytes;
	ktime_t prepaid_until;
};

/* What all clients of one effective user share. */
struct ferry_user {
	struct kref kref;
	struct list_head node;
	struct work_struct free_work;
	kuid_t uid;
	/* The pages of all the user's joined buffers, which may not exceed the machine's memory. */
	atomic_long_t joined_pages;
	/* The workers of all the user's pools, and what stops them. That is NULL until needed. */
	atomic_long_t workers;
	struct workqueue_struct *workqueue;

	spinlock_t machines_lock; /* guards the list, and all that its machines count */
	struct list_head machines;
};

/* One open file. Some of its objects have references to it, so it may outlive the file. */
struct ferry_client {
	struct kref kref;
	struct list_head node;
	/* The process that opened the file. */
	struct pid *pid;
	struct ferry_user *user;
	/* The file is closed, and its handles are being destroyed or are gone. */
	bool released;
	/* The pool that it used last, which it keeps from ending between two queues. */
	struct ferry_pool __rcu *pool;
	/* Its writes that have been issued and have not landed. */
	atomic_t writes;
	/* Has its queues look for requests on a revoked import. */
	struct work_struct revocation_work;
	/* Counts its allocations, or is NULL. A bit marks each device whose capacity it has set. */
	struct ferry_machine *machine;
	DECLARE_BITMAP(limited_devices, FERRY_MAX_DEVICES);

	struct xarray handles;
	/*
	 * Caches @handles, so that most lookups need no walk. A new object takes the slot of its
	 * handle modulo 64 if that is empty. Written under the xarray's lock. An exchange of 32 KiB
	 * gains 5% from this, and a copy of 64 bytes 13%.
	 */
	struct ferry_object __rcu *shortcuts[64];
	u32 next_handle;
	/* Includes the handles that are only reserved. */
	atomic_t nr_handles;

	/* Has a bit for each ordered pair of devices. */
	DECLARE_BITMAP(peer_access, FERRY_MAX_DEVICES * FERRY_MAX_DEVICES);

	spinlock_t links_lock; /* guards links[]; the settings are also read without it */
	struct ferry_link_state links[FERRY_LINKS];
};

/* One ioctl in progress. Its handler works on @args, the kernel's copy of the caller's struct. */
struct ferry_call {
	struct ferry_client *client;
	void *args;
	void __user *user_args;
	size_t reply_size;
	bool replied;

	/* The object that the call made. Success publishes it, and failure closes it. */
	struct ferry_object *created;
};

/* Convert nanoseconds to a ktime_t. A value beyond its range becomes KTIME_MAX, meaning never. */
static inline ktime_t ferry_deadline(u64 ns)
{
	return min_t(u64, ns, KTIME_MAX);
}

/* Convert a deadline from the caller's clock, which a time namespace may shift, to the kernel's. */
static inline ktime_t ferry_host_deadline(u64 ns)
{
	struct timespec64 offset = {};

	if (!ns || ns >= KTIME_MAX / 2)
		return ferry_deadline(ns);
	timens_add_monotonic(&offset);
	return max_t(s64, ns - timespec64_to_ns(&offset), 0);
}

/* Sleep in the task state that the caller has set. Return true if @deadline passed. */
static inline bool ferry_sleep_until(ktime_t deadline)
{
	return !schedule_hrtimeout_range(deadline == KTIME_MAX ? NULL : &deadline,
					 current->timer_slack_ns, HRTIMER_MODE_ABS);
}

/* Return true for a device's id, and for FERRY_DEVICE_HOST. */
static inline bool ferry_device_valid(u32 device)
{
	return device < FERRY_MAX_DEVICES || device == FERRY_DEVICE_HOST;
}

/* Return -EOVERFLOW if the range wraps, -ERANGE if it ends beyond @size, and otherwise zero. */
static inline int ferry_check_range(u64 offset, u64 length, u64 size)
{
	u64 end;

	if (check_add_overflow(offset, length, &end))
		return -EOVERFLOW;
	return end > size ? -ERANGE : 0;
}

/* main.c */

/* Winds up what no process is left to pay for, and does what was put off. All users share it. */
extern struct workqueue_struct *ferry_workqueue;

/*
 * Copy the call's struct back to user space, and return zero or -EFAULT. The dispatcher does
 * this after the handler. A handler whose effect cannot be undone calls it first, so that a bad
 * pointer fails the call before the effect.
 */
int ferry_call_reply(struct ferry_call *call);

/* Take another reference to a client that the caller keeps alive. Any context. */
static inline void ferry_client_get(struct ferry_client *client)
{
	kref_get(&client->kref);
}

/* Drop a reference to @client. This does not sleep. */
void ferry_client_put(struct ferry_client *client);

/*
 * Call @visit for each open file, until the caller gets a fatal signal. No lock is held
 * meanwhile, so @visit may sleep, and a slow one delays nobody's open or exit.
 */
void ferry_visit_clients(void (*visit)(struct ferry_client *client, void *data), void *data);

/* user.c */

/* Return a reference to the state of the caller's effective user, or NULL if memory is short. */
struct ferry_user *ferry_user_get(void);

/* Drop a reference to @user, in any context. */
void ferry_user_put(struct ferry_user *user);

/* Make sure that @user has its workqueue. Return zero or -ENOMEM. May sleep. */
int ferry_user_prepare_workqueue(struct ferry_user *user);

/* object.c */

/* The module parameter max_handles, which can change at any time. */
extern unsigned int ferry_max_handles;

/*
 * Return a zeroed object of @size bytes with one reference, or NULL. Dropping the reference
 * calls @ops->release(), which must cope with however little the caller has set up by then.
 */
void *ferry_object_alloc(size_t size, const struct ferry_object_ops *ops);

/* Return a new reference to @handle's object, or NULL if it is missing or not one of @types. */
void *ferry_object_lookup(struct ferry_client *client, u32 handle, unsigned int types);

/*
 * These release an object whose last reference is gone, for the two put functions below. The
 * first may sleep. The second leaves the work to a worker, and serves any context.
 */
void ferry_object_release(struct ferry_object *object);
void ferry_object_release_later(struct ferry_object *object);

/*
 * Reserve a handle for @object, the one object that @call creates. Lookups do not find it until
 * the whole ioctl has succeeded. This takes over the caller's reference, even when it fails with
 * -EMFILE or -ENOMEM; it then closes the object. May sleep.
 */
int ferry_call_add_handle(struct ferry_call *call, struct ferry_object *object, u32 *handle);

/* After the handler, publish the reserved handle, or free it and close its object. May sleep. */
void ferry_call_settle_handle(struct ferry_call *call, bool success);

/* Call @visit for each of @client's objects of @type, with no lock held. May sleep. */
void ferry_visit_objects(struct ferry_client *client, enum ferry_type type,
			 void (*visit)(struct ferry_object *object, void *data), void *data);

/* Destroy every handle of a client whose file is closed. May sleep, but never waits for a peer. */
void ferry_destroy_all_handles(struct ferry_client *client);

/*
 * Wait for the releases that were left to a worker, which may free memory that the caller needs.
 * Releases take shares' locks, so the caller must hold none.
 */
void ferry_flush_releases(void);

/* Return how many objects are alive in the whole driver, after ferry_flush_releases(). */
unsigned long ferry_count_objects(void);

/* Sleep until every object is released. Unloading the module needs this. */
void ferry_wait_for_no_objects(void);

int ferry_ioctl_destroy(struct ferry_call *call);

/* Take another reference to an object that the caller keeps alive. Any context. */
static inline void ferry_object_get(struct ferry_object *object)
{
	refcount_inc(&object->refs);
}

/* Drop a reference. The last one releases the object at once, so this may sleep. */
static inline void ferry_object_put(struct ferry_object *object)
{
	if (refcount_dec_and_test(&object->refs))
		ferry_object_release(object);
}

/* Drop a reference in any context and under any lock. A worker does the release. */
static inline void ferry_object_put_atomic(struct ferry_object *object)
{
	if (refcount_dec_and_test(&object->refs))
		ferry_object_release_later(object);
}

/* info.c */
extern const struct attribute_group *ferry_device_groups[];

int ferry_ioctl_info(struct ferry_call *call);
int ferry_ioctl_stats(struct ferry_call *call);

/* room.c */

/* What memory is wanted for. Buffers leave more of it free, so that they can still be used. */
enum ferry_use {
	FERRY_FOR_BUFFERS,
	FERRY_FOR_BOOKKEEPING,
};

/*
 * Return how many pages of buffers the caller could allocate with nothing reclaimed from its
 * cgroups. Set @total to the pages of the machine, or to the cgroups' lowest limit if that is less.
 */
unsigned long ferry_available_pages(unsigned long *total);

/* Return false if no reclaim could make room for @pages of buffers. */
bool ferry_could_fit(unsigned long pages);

/*
 * Make sure that the caller can allocate @pages and leave a margin free, by reclaim if need be.
 * Return zero or -ENOMEM. May sleep.
 */
int ferry_make_room(unsigned long pages, enum ferry_use use);

/* machine.c */

/*
 * Count @pages on @device of @client's machine. Return a reference to that machine, or NULL if
 * nothing is counted, or ERR_PTR(-ENOSPC). ferry_machine_refund() takes the first two.
 */
struct ferry_machine *ferry_machine_charge(struct ferry_client *client, u32 device,
					   unsigned long pages);
void ferry_machine_refund(struct ferry_machine *machine, u32 device, unsigned long pages);

/* Take a client whose file is closed off its machine, with the capacities that only it had set. */
void ferry_machine_leave(struct ferry_client *client);

int ferry_ioctl_device_config(struct ferry_call *call);

/* link.c */

/* What has crossed each link since the module was loaded, as counted by one CPU. */
struct ferry_link_counts {
	u64 bytes[FERRY_LINKS];
	u64 ops[FERRY_LINKS];
};

DECLARE_PER_CPU(struct ferry_link_counts, ferry_link_counts);

/*
 * Reserve the time that @bytes take on a slowed link, after all earlier reservations. Return
 * when they will have crossed, or zero if the link runs at full speed. Takes links_lock.
 */
ktime_t ferry_link_reserve(struct ferry_client *client, enum ferry_link link, u64 bytes);

/*
 * Reserve the link for a synchronous copy, and sleep until @bytes have crossed. Return zero,
 * -ENOLINK if the link is down, or -ERESTARTSYS, after which a repeat keeps the reservation.
 */
int ferry_link_wait(struct ferry_client *client, enum ferry_link link, u64 bytes);

/* Fill in the link totals of @stats with the sums over all CPUs. */
void ferry_link_totals(struct ferry_stats *stats);

int ferry_ioctl_link_config(struct ferry_call *call);

/* Add one finished transfer to the driver's totals, in any context. */
static inline void ferry_link_count(enum ferry_link link, u64 bytes)
{
	if (link == FERRY_LINK_NONE)
		return;
	this_cpu_add(ferry_link_counts.bytes[link], bytes);
	this_cpu_inc(ferry_link_counts.ops[link]);
}

/* Return true if @client has taken @link down for its own transfers. */
static inline bool ferry_link_down(struct ferry_client *client, enum ferry_link link)
{
	return READ_ONCE(client->links[link].down);
}

/* Return true if @client has neither taken @link down nor slowed it. */
static inline bool ferry_link_unimpaired(struct ferry_client *client, enum ferry_link link)
{
	return !ferry_link_down(client, link) && !READ_ONCE(client->links[link].bytes_per_second);
}

/* list.c */
struct ferry_listing;

/* Count one more entry. Return it zeroed, to be filled in, or NULL if the listing is full. */
void *ferry_listing_add(struct ferry_listing *listing);

/*
 * Return @pid's number in the caller's pid namespace. Return zero if it has none there, or if
 * @uid is another user and the caller lacks CAP_SYS_PTRACE.
 */
pid_t ferry_visible_pid(struct pid *pid, kuid_t uid);

int ferry_ioctl_list(struct ferry_call *call);

#endif /* FERRY_PRIVATE_H */
