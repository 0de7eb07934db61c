/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Open files, their handles, and the ioctl in progress.
 *
 * References point one way: a request holds its operands, an import its pages,
 * a busy queue itself, and nothing holds a Ferry file. Destroying a handle
 * "closes" the object, which ends whatever could keep it waiting; the last
 * reference releases it.
 *
 * Mutexes nest as: shares or group table, then one group or one import's
 * map_lock. The spinlocks of waitlists, a queue's among them, are innermost and
 * never nest. No lock that a page fault takes is held over a user copy.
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

#define FERRY_MAX_QUEUED_OPS	4194304U
#define FERRY_MAX_RECORDS	4194304U
#define FERRY_MAX_RANKS		4096U
#define FERRY_MAX_WAITERS	2048U
#define FERRY_MAX_ALLOWED_PIDS	32768U
#define FERRY_MAX_JOIN_PARTS	65536U
#define FERRY_MAX_LIST_ENTRIES	65536U
#define FERRY_BUFFER_SHIFT	40
#define FERRY_MAX_BUFFER_BYTES	BIT_ULL(FERRY_BUFFER_SHIFT)

/* The most that is copied between two looks at signals, cancellation and the scheduler. */
#define FERRY_CHUNK		SZ_256K

/* For sizes that the caller chooses: fail instead of waking the OOM killer. */
#define FERRY_GFP		(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* Bits, so that a lookup can accept several types. */
enum ferry_type {
	FERRY_BUFFER = BIT(0),
	FERRY_COUNTER = BIT(1),
	FERRY_SHARE = BIT(2),
	FERRY_QUEUE = BIT(3),
	FERRY_MEMBER = BIT(4),
	FERRY_FILE = BIT(5),
};

struct ferry_object;

struct ferry_object_ops {
	enum ferry_type type;
	/* Optional: the handle is gone. */
	void (*close)(struct ferry_object *object);
	/* The last reference is gone. May sleep; the core frees the struct itself. */
	void (*release)(struct ferry_object *object);
};

/* The first member of every object. The memory is freed after an RCU grace period. */
struct ferry_object {
	refcount_t refs;
	enum ferry_type type;
	u32 handle;
	const struct ferry_object_ops *ops;
	union {
		struct llist_node deferred;
		struct rcu_head rcu;
	};
};

struct ferry_link_state {
	bool down;
	u64 bytes_per_second;
	ktime_t busy_until;
	/* Booked by synchronous copies that were interrupted, and kept for their repeats. */
	u64 prepaid_bytes;
	ktime_t prepaid_until;
};

struct ferry_user {
	struct kref kref;
	struct list_head node;
	struct work_struct free_work;
	kuid_t uid;
	atomic_long_t joined_pages;
	/* Set once the user has registered a file. */
	struct workqueue_struct *io_workqueue;
};

/* An open file. Queues keep it beyond its release, until their I/O is done. */
struct ferry_client {
	struct kref kref;
	struct list_head node;
	struct pid *pid;
	struct ferry_user *user;
	bool released;

	struct xarray handles;
	/* Also under its lock: the first object to fall on each slot, found without a walk. */
	struct ferry_object __rcu *shortcuts[64];
	u32 next_handle;
	atomic_t nr_handles;

	DECLARE_BITMAP(peer_access, FERRY_MAX_DEVICES * FERRY_MAX_DEVICES);

	spinlock_t links_lock; /* the bookings in links[] */
	struct ferry_link_state links[FERRY_LINKS];
};

/* One ioctl. Handlers work on @args, the kernel's copy of the caller's struct. */
struct ferry_call {
	struct ferry_client *client;
	void *args;
	void __user *user_args;
	size_t reply_size;
	bool replied;

	/* Published under its reserved handle if the call succeeds, else destroyed. */
	struct ferry_object *created;
};

/* Deadlines beyond the range of ktime_t never come. */
static inline ktime_t ferry_deadline(u64 ns)
{
	return min_t(u64, ns, KTIME_MAX);
}

/* A deadline on the caller's clock, which a time namespace may have moved, on the kernel's. */
static inline ktime_t ferry_host_deadline(u64 ns)
{
	struct timespec64 offset = {};

	if (!ns || ns >= KTIME_MAX / 2)
		return ferry_deadline(ns);
	timens_add_monotonic(&offset);
	return max_t(s64, ns - timespec64_to_ns(&offset), 0);
}

/* Sleep in the task state that the caller has set. Return true if @deadline came. */
static inline bool ferry_sleep_until(ktime_t deadline)
{
	return !schedule_hrtimeout_range(deadline == KTIME_MAX ? NULL : &deadline,
					 current->timer_slack_ns, HRTIMER_MODE_ABS);
}

static inline bool ferry_device_valid(u32 device)
{
	return device < FERRY_MAX_DEVICES || device == FERRY_DEVICE_HOST;
}

static inline int ferry_check_range(u64 offset, u64 length, u64 size)
{
	u64 end;

	if (check_add_overflow(offset, length, &end))
		return -EOVERFLOW;
	return end > size ? -ERANGE : 0;
}

/* main.c */
extern struct workqueue_struct *ferry_workqueue;
int ferry_call_reply(struct ferry_call *call);
void ferry_client_put(struct ferry_client *client);
void ferry_visit_clients(void (*visit)(struct ferry_client *client, void *data), void *data);

/* user.c */
struct ferry_user *ferry_user_get(void);
void ferry_user_put(struct ferry_user *user);
int ferry_user_prepare_io(struct ferry_user *user);

/* object.c */
extern unsigned int ferry_max_handles;
void *ferry_object_alloc(size_t size, const struct ferry_object_ops *ops);
void *ferry_object_lookup(struct ferry_client *client, u32 handle, unsigned int types);
void ferry_object_release(struct ferry_object *object);
void ferry_object_release_later(struct ferry_object *object);
int ferry_call_add_handle(struct ferry_call *call, struct ferry_object *object, u32 *handle);
void ferry_call_settle_handle(struct ferry_call *call, bool success);
void ferry_destroy_all_handles(struct ferry_client *client);
void ferry_flush_releases(void);
unsigned long ferry_count_objects(void);
void ferry_wait_for_no_objects(void);
int ferry_ioctl_destroy(struct ferry_call *call);

static inline void ferry_object_get(struct ferry_object *object)
{
	refcount_inc(&object->refs);
}

static inline void ferry_object_put(struct ferry_object *object)
{
	if (refcount_dec_and_test(&object->refs))
		ferry_object_release(object);
}

static inline void ferry_object_put_atomic(struct ferry_object *object)
{
	if (refcount_dec_and_test(&object->refs))
		ferry_object_release_later(object);
}

/* info.c */
unsigned long ferry_available_pages(unsigned long *total);
int ferry_ioctl_info(struct ferry_call *call);
int ferry_ioctl_stats(struct ferry_call *call);

/* link.c */
struct ferry_link_counts {
	u64 bytes[FERRY_LINKS];
	u64 ops[FERRY_LINKS];
};

DECLARE_PER_CPU(struct ferry_link_counts, ferry_link_counts);

ktime_t ferry_link_reserve(struct ferry_client *client, enum ferry_link link, u64 bytes);
int ferry_link_wait(struct ferry_client *client, enum ferry_link link, u64 bytes);
void ferry_link_totals(struct ferry_stats *stats);
int ferry_ioctl_link_config(struct ferry_call *call);

static inline void ferry_link_count(enum ferry_link link, u64 bytes)
{
	if (link == FERRY_LINK_NONE)
		return;
	this_cpu_add(ferry_link_counts.bytes[link], bytes);
	this_cpu_inc(ferry_link_counts.ops[link]);
}

static inline bool ferry_link_down(struct ferry_client *client, enum ferry_link link)
{
	return READ_ONCE(client->links[link].down);
}

static inline bool ferry_link_unimpaired(struct ferry_client *client, enum ferry_link link)
{
	return !ferry_link_down(client, link) && !READ_ONCE(client->links[link].bytes_per_second);
}

/* list.c */
struct ferry_listing;
void *ferry_listing_add(struct ferry_listing *listing);
pid_t ferry_visible_pid(struct pid *pid, kuid_t uid);
int ferry_ioctl_list(struct ferry_call *call);

/* file.c */
struct ferry_file {
	struct ferry_object object;
	struct file *file;
};

int ferry_ioctl_file_register(struct ferry_call *call);

#endif /* FERRY_PRIVATE_H */
