// SPDX-License-Identifier: GPL-2.0-only
/* Groups: ranks finding each other by a token, and leaving again. */

#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/rcupdate.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "group.h"
#include "mailbox.h"

/* The groups that can still be joined. */
static DEFINE_MUTEX(forming_lock);
static DEFINE_HASHTABLE(forming, 8);
static atomic64_t last_id;
/* Unlike other waitlists, a FIFO is locked with interrupts on, so it needs its own class. */
static struct lock_class_key fifo_class;

static void free_group(struct kref *kref)
{
	struct ferry_group *group = container_of(kref, struct ferry_group, kref);
	struct ferry_fifo *fifo;
	unsigned long index;
	u32 rank;

	ferry_mailboxes_free(group);
	xa_for_each(&group->fifos, index, fifo) {
		kfree_rcu(fifo, rcu);
		cond_resched();
	}
	xa_destroy(&group->fifos);
	for (rank = 0; rank < group->size; rank++)
		put_pid(group->ranks[rank].pid);
	kvfree_rcu(group, rcu);
}

static struct ferry_fifo *create_fifo(struct ferry_group *group, unsigned long index, u32 from,
				      u32 to, u32 lane)
{
	struct ferry_fifo *fifo;

	lockdep_assert_held(&group->lock);
	fifo = ferry_make_room(0, FERRY_FOR_BOOKKEEPING) ? NULL : kzalloc(sizeof(*fifo), FERRY_GFP);
	if (!fifo)
		return NULL;
	ferry_waitlist_init(&fifo->unmatched);
	lockdep_set_class(&fifo->unmatched.lock, &fifo_class);
	fifo->ranks[FERRY_SENDER] = from;
	fifo->ranks[FERRY_RECEIVER] = to;
	fifo->lane = lane;
	fifo->id = atomic64_inc_return(&last_id);
	if (xa_insert(&group->fifos, index, fifo, FERRY_GFP)) {
		kfree(fifo);
		return NULL;
	}
	list_add(&fifo->rank_node[FERRY_SENDER], &group->ranks[from].fifos[FERRY_SENDER]);
	list_add(&fifo->rank_node[FERRY_RECEIVER], &group->ranks[to].fifos[FERRY_RECEIVER]);
	return fifo;
}

struct ferry_fifo *ferry_member_find_fifo(struct ferry_member *member, enum ferry_side side,
					  u32 peer, u32 lane)
{
	u32 from = side == FERRY_SENDER ? member->rank : peer;
	u32 to = side == FERRY_SENDER ? peer : member->rank;
	struct ferry_group *group = member->group;
	unsigned long index = ((unsigned long)lane * group->size + from) * group->size + to;
	struct ferry_fifo *fifo = xa_load(&group->fifos, index);

	if (!fifo) {
		mutex_lock(&group->lock);
		fifo = xa_load(&group->fifos, index) ?: create_fifo(group, index, from, to, lane);
		mutex_unlock(&group->lock);
	}
	/* Pairs with the dependent load in ferry_member_fifo(). */
	smp_store_release(&member->last_fifo[side], fifo);
	return fifo;
}

static void fail_messages_of(struct ferry_group_rank *rank)
{
	struct ferry_fifo *fifo;

	list_for_each_entry(fifo, &rank->fifos[FERRY_SENDER], rank_node[FERRY_SENDER]) {
		ferry_mailbox_close(fifo->mailbox);
		ferry_fifo_fail_stranded(fifo);
	}
	list_for_each_entry(fifo, &rank->fifos[FERRY_RECEIVER], rank_node[FERRY_RECEIVER])
		ferry_fifo_fail_stranded(fifo);
}

static void leave_group(struct ferry_object *object)
{
	struct ferry_member *member = to_member(object);
	struct ferry_group *group = member->group;
	bool first;
	u32 rank;

	if (!group)
		return;
	mutex_lock(&forming_lock);
	hash_del(&group->node);
	mutex_unlock(&forming_lock);

	mutex_lock(&group->lock);
	WRITE_ONCE(group->ranks[member->rank].state,
		   member->client->released ? FERRY_RANK_DIED : FERRY_RANK_LEFT);
	first = group->first_to_leave == FERRY_NO_RANK;
	if (first)
		WRITE_ONCE(group->first_to_leave, member->rank);

	ferry_mailbox_close(group->mailbox);
	fail_messages_of(&group->ranks[member->rank]);
	for (rank = 0; first && rank < group->size; rank++)
		if (group->ranks[rank].state == FERRY_RANK_ABSENT)
			fail_messages_of(&group->ranks[rank]);
	ferry_agree_fail_stranded(group);
	mutex_unlock(&group->lock);
	wake_up_interruptible_all(&group->formed);
}

static void release_member(struct ferry_object *object)
{
	struct ferry_group *group = to_member(object)->group;

	if (group)
		kref_put(&group->kref, free_group);
}

static const struct ferry_object_ops member_ops = {
	.type = FERRY_MEMBER,
	.close = leave_group,
	.release = release_member,
};

static bool admits(struct ferry_group *group, struct ferry_group_join *args)
{
	if (!uid_eq(group->uid, current_euid()) ||
	    memcmp(group->token, args->token, FERRY_TOKEN_BYTES))
		return false;
	return group->network == ferry_current_network() ||
	       !(group->private || (args->flags & FERRY_GROUP_PRIVATE));
}

/*
 * Return a reference to the group, or NULL if memory is short. A group in the table always has a
 * member, whose reference makes it safe to take another.
 */
static struct ferry_group *find_or_create_group(struct ferry_group_join *args)
{
	u32 rank, hash = jhash(args->token, FERRY_TOKEN_BYTES, __kuid_val(current_euid()));
	struct ferry_group *group;

	lockdep_assert_held(&forming_lock);
	hash_for_each_possible(forming, group, node, hash) {
		if (admits(group, args)) {
			kref_get(&group->kref);
			return group;
		}
	}

	group = kvzalloc(struct_size(group, ranks, args->ranks), FERRY_GFP);
	if (!group)
		return NULL;
	kref_init(&group->kref);
	group->id = atomic64_inc_return(&last_id);
	group->size = args->ranks;
	group->uid = current_euid();
	group->network = ferry_current_network();
	memcpy(group->token, args->token, FERRY_TOKEN_BYTES);
	mutex_init(&group->lock);
	xa_init_flags(&group->fifos, XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&group->mailboxes);
	group->first_to_leave = FERRY_NO_RANK;
	init_waitqueue_head(&group->formed);
	ferry_waitlist_init(&group->agreeing);
	for (rank = 0; rank < group->size; rank++) {
		INIT_LIST_HEAD(&group->ranks[rank].fifos[FERRY_SENDER]);
		INIT_LIST_HEAD(&group->ranks[rank].fifos[FERRY_RECEIVER]);
	}
	hash_add(forming, &group->node, hash);
	return group;
}

static int take_rank(struct ferry_group *group, struct ferry_group_join *args)
{
	struct ferry_group_rank *rank;

	lockdep_assert_held(&forming_lock);
	args->out_ranks = group->size;
	if (group->size != args->ranks)
		return -EBADE;
	rank = &group->ranks[args->rank];
	if (rank->state != FERRY_RANK_ABSENT)
		return -EEXIST;
	group->private |= args->flags & FERRY_GROUP_PRIVATE;
	if (group->network != ferry_current_network())
		group->network = 0;

	mutex_lock(&group->lock);
	rank->device = args->device;
	rank->note = args->note;
	WRITE_ONCE(rank->pid, get_pid(task_tgid(current)));
	WRITE_ONCE(rank->state, FERRY_RANK_PRESENT);
	WRITE_ONCE(group->joined, group->joined + 1);
	mutex_unlock(&group->lock);

	if (group->joined == group->size) {
		hash_del(&group->node);
		wake_up_interruptible_all(&group->formed);
	}
	return 0;
}

int ferry_ioctl_group_join(struct ferry_call *call)
{
	struct ferry_group_join *args = call->args;
	struct ferry_member *member;
	struct ferry_group *group;
	int ret;

	if (args->reserved || !args->ranks || args->ranks > FERRY_MAX_RANKS ||
	    !ferry_device_valid(args->device))
		return -EINVAL;
	if (args->rank >= args->ranks)
		return -ERANGE;
	member = ferry_object_alloc(sizeof(*member), &member_ops);
	if (!member)
		return -ENOMEM;
	member->client = call->client;
	member->rank = args->rank;

	/* Undoing a join would break the group for the others, so it comes last. */
	args->out_ranks = args->ranks;
	ret = ferry_call_add_handle(call, &member->object, &args->out_handle) ?:
	      ferry_call_reply(call);
	if (ret)
		return ret;

	mutex_lock(&forming_lock);
	group = find_or_create_group(args);
	ret = group ? take_rank(group, args) : -ENOMEM;
	if (!ret)
		member->group = group;
	else if (group)
		kref_put(&group->kref, free_group);
	mutex_unlock(&forming_lock);
	return ret;
}

static int wait_until_formed(struct ferry_group *group, ktime_t deadline)
{
	bool expired = ktime_get() >= deadline;
	DEFINE_WAIT(wait);
	int ret = 0;

	for (;;) {
		bool left;

		prepare_to_wait(&group->formed, &wait, TASK_INTERRUPTIBLE);
		left = READ_ONCE(group->first_to_leave) != FERRY_NO_RANK;
		/* A rank may leave just after the last has joined; the mutex orders the stores. */
		smp_rmb();
		if (READ_ONCE(group->joined) == group->size)
			break;
		if (left)
			ret = -EPIPE;
		else if (expired)
			ret = -ETIME;
		else if (signal_pending(current))
			ret = -ERESTARTSYS;
		if (ret)
			break;
		expired = ferry_sleep_until(deadline);
	}
	finish_wait(&group->formed, &wait);
	return ret;
}

static int report_ranks(struct ferry_group *group, struct ferry_rank __user *entries, u32 count)
{
	u32 i;

	for (i = 0; i < count; i++) {
		struct ferry_group_rank *rank = &group->ranks[i];
		struct ferry_rank entry = {};

		mutex_lock(&group->lock);
		entry.state = rank->state;
		entry.device = rank->device;
		entry.pid = pid_vnr(rank->pid);
		entry.note = rank->note;
		mutex_unlock(&group->lock);
		if (copy_to_user(entries + i, &entry, sizeof(entry)))
			return -EFAULT;
	}
	return 0;
}

int ferry_ioctl_group_wait(struct ferry_call *call)
{
	struct ferry_group_wait *args = call->args;
	struct ferry_member *member;
	int ret;

	member = ferry_object_lookup(call->client, args->handle, FERRY_MEMBER);
	if (!member)
		return -ENOENT;
	ret = wait_until_formed(member->group, ferry_host_deadline(args->deadline_ns));
	if (ret != -ERESTARTSYS)
		ret = report_ranks(member->group, u64_to_user_ptr(args->ranks),
				   min(args->capacity, member->group->size)) ?: ret;
	ferry_object_put(&member->object);
	return ret;
}
