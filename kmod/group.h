/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Groups: the ranks that exchange messages and agree with each other.
 *
 * A process joins a group as one rank, and gets a handle to a member. Each member has a
 * reference to the group. Messages meet in FIFOs (op_message.c), and AGREE operations meet in
 * the group's open round (op_agree.c). Ranks can also meet without the driver (mailbox.c).
 *
 * Locks nest as forming_lock (in group.c), then group->lock, then one waitlist: a FIFO's or the
 * group's. Starting a message or an agreement takes only the waitlist's lock.
 */
#ifndef FERRY_GROUP_H
#define FERRY_GROUP_H

#include <linux/mutex.h>
#include <linux/wait.h>

#include "private.h"
#include "waitlist.h"

enum ferry_side {
	FERRY_SENDER,
	FERRY_RECEIVER,
	FERRY_SIDES,
};

/*
 * The messages from one rank to another on one lane. Each side numbers its requests as they
 * start, and requests with equal numbers pair. One that fails has used up its number, so it
 * keeps its place without staying on the list. A FIFO lasts as long as its group.
 */
struct ferry_fifo {
	/* The requests whose partners have not started. All are from the side that is ahead. */
	struct ferry_waitlist unmatched;
	/* Forms the upper half of its messages' match ids. */
	u64 id;
	u32 ranks[FERRY_SIDES];
	u32 lane;
	/* Links the FIFO into the list of the rank on each side. */
	struct list_head rank_node[FERRY_SIDES];
	struct rcu_head rcu;

	/* unmatched.lock guards the rest. @started is the number of a side's next request. */
	u64 started[FERRY_SIDES];
	/*
	 * A side's latest error, and the number of the first request that failed with it. A
	 * partner that starts later learns the cause from here. Earlier errors are forgotten.
	 */
	u64 failed_from[FERRY_SIDES];
	int error[FERRY_SIDES];
	/* The mailbox that shows @started to the two ranks, or NULL. Set under group->lock too. */
	struct ferry_mailbox *mailbox;
};

/* What the group knows of one rank, whether or not it has joined. */
struct ferry_group_rank {
	enum ferry_rank_state state;
	u32 device;
	/* The value that the rank gave when it joined, for the others to read. */
	u64 note;
	struct pid *pid;
	/* The FIFOs in which it is the sender, and those in which it is the receiver. */
	struct list_head fifos[FERRY_SIDES];
	/* How many mailboxes it has made. */
	u32 mailboxes;
	/* The round that its next AGREE belongs to. The group's agreeing.lock guards it. */
	u64 next_round;
};

struct ferry_group {
	struct kref kref;
	/* Names the group in a list of waits. */
	u64 id;
	u32 size;
	struct rcu_head rcu;

	/* These find the group while it can still be joined. forming_lock guards them. */
	struct hlist_node node;
	kuid_t uid;
	/* The network namespace that all its ranks joined from, or zero if they differ. */
	u64 network;
	/* Some rank joined with FERRY_GROUP_PRIVATE, so ranks from elsewhere are kept out. */
	bool private;
	u8 token[FERRY_TOKEN_BYTES];

	/* Guards changes to the next four fields and to ranks[]. Most readers do without it. */
	struct mutex lock;
	/* The FIFOs by lane, sender and receiver. Each is made when it is first needed. */
	struct xarray fifos;
	struct list_head mailboxes;
	/* How many ranks have joined, including those that have left since. */
	u32 joined;
	/* FERRY_NO_RANK until a rank leaves. */
	u32 first_to_leave;
	/* Woken when the last rank joins, and when any rank leaves. */
	wait_queue_head_t formed;

	/* The AGREEs that wait in the open round. Its lock guards the next five fields. */
	struct ferry_waitlist agreeing;
	/* The number of the open round. */
	u64 round;
	/* How many ranks have come to it, including any whose AGREE is being aborted. */
	u32 arrived;
	/* Which rank made the last failed round fail, and with what error. */
	u32 failed_rank;
	int failed_error;
	/* The mailbox that shows each rank's next round, or NULL. Set under @lock too. */
	struct ferry_mailbox *mailbox;

	struct ferry_group_rank ranks[];
};

/* One rank's place in a group, which is what a handle names. Closing it leaves the group. */
struct ferry_member {
	struct ferry_object object;
	/* NULL only if joining failed, and then no handle names the member. */
	struct ferry_group *group;
	/* The member has no reference to it, so it is valid only until the member is closed. */
	struct ferry_client *client;
	u32 rank;
	/*
	 * The FIFO that each side used last, which is usually the next one needed. An exchange of
	 * 64 scattered messages gains 11% from this.
	 */
	struct ferry_fifo *last_fifo[FERRY_SIDES];
};

static inline struct ferry_member *to_member(struct ferry_object *object)
{
	return container_of(object, struct ferry_member, object);
}

/*
 * Return true if @rank has left or can never come. Nobody can join a group that a rank has left,
 * so its absent ranks are gone too. This needs no lock.
 */
static inline bool ferry_rank_gone(struct ferry_group *group, u32 rank)
{
	return READ_ONCE(group->first_to_leave) != FERRY_NO_RANK &&
	       READ_ONCE(group->ranks[rank].state) != FERRY_RANK_PRESENT;
}

/* group.c */

/* This is the slow path of ferry_member_fifo(). */
struct ferry_fifo *ferry_member_find_fifo(struct ferry_member *member, enum ferry_side side,
					  u32 peer, u32 lane);

int ferry_ioctl_group_join(struct ferry_call *call);
int ferry_ioctl_group_wait(struct ferry_call *call);

/*
 * Return the FIFO in which @member is on @side and @peer on the other, or NULL if memory is
 * short. The caller has checked @peer and @lane. Making a FIFO takes group->lock and may sleep.
 */
static inline struct ferry_fifo *ferry_member_fifo(struct ferry_member *member,
						   enum ferry_side side, u32 peer, u32 lane)
{
	struct ferry_fifo *fifo = READ_ONCE(member->last_fifo[side]);

	if (fifo && fifo->ranks[!side] == peer && fifo->lane == lane)
		return fifo;
	return ferry_member_find_fifo(member, side, peer, lane);
}

/* op_message.c */

/*
 * After a rank has left, fail the requests in @fifo that can never be matched: with ECANCELED if
 * their own rank is gone, or else with EPIPE. The caller holds group->lock. May sleep.
 */
void ferry_fifo_fail_stranded(struct ferry_fifo *fifo);

/* op_agree.c */

/* After a rank has left, fail the open round with EPIPE. The caller holds group->lock. */
void ferry_agree_fail_stranded(struct ferry_group *group);

/*
 * Return the first rank that has not come to the open round, or FERRY_NO_RANK. The caller holds
 * agreeing.lock.
 */
u32 ferry_agree_missing_rank(struct ferry_group *group);

#endif /* FERRY_GROUP_H */
