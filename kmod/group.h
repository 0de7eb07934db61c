/* SPDX-License-Identifier: GPL-2.0-only */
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
 * The messages from one rank to another on one lane. Each side numbers its
 * requests as they start, and equal numbers pair. A request that fails keeps its
 * place simply by using up its number, so only live ones are listed.
 */
struct ferry_fifo {
	struct ferry_waitlist unmatched;
	u64 id;
	u32 ranks[FERRY_SIDES];
	u32 lane;
	struct list_head rank_node[FERRY_SIDES];
	struct rcu_head rcu;

	/* Under unmatched.lock. Failures from number @failed_from on had @error. */
	u64 started[FERRY_SIDES];
	u64 failed_from[FERRY_SIDES];
	int error[FERRY_SIDES];
};

struct ferry_group_rank {
	enum ferry_rank_state state;
	u32 device;
	u64 note;
	struct pid *pid;
	struct list_head fifos[FERRY_SIDES];
	/* Rounds that it has come to; under the group's agreeing.lock. */
	u64 next_round;
};

struct ferry_group {
	struct kref kref;
	u64 id;
	u32 size;
	struct rcu_head rcu;

	/* Under the group table's mutex. */
	struct hlist_node node;
	kuid_t uid;
	u8 token[FERRY_TOKEN_BYTES];

	struct mutex lock; /* these, and ranks[]; FIFOs and states are also read without it */
	struct xarray fifos;
	u32 joined;
	u32 first_to_leave;
	wait_queue_head_t formed;

	/* The open round of agreement, and how the last failed one ended. */
	struct ferry_waitlist agreeing;
	u64 round;
	u32 arrived;
	u32 failed_rank;
	int failed_error;

	struct ferry_group_rank ranks[];
};

/* What a handle names: one rank's place in a group. */
struct ferry_member {
	struct ferry_object object;
	struct ferry_group *group;
	/* Valid until the member is closed. */
	struct ferry_client *client;
	u32 rank;
	struct ferry_fifo *last_fifo[FERRY_SIDES];
};

static inline struct ferry_member *to_member(struct ferry_object *object)
{
	return container_of(object, struct ferry_member, object);
}

/* Nobody can join a group that a rank has left, so its absent ranks are gone too. */
static inline bool ferry_rank_gone(struct ferry_group *group, u32 rank)
{
	return READ_ONCE(group->first_to_leave) != FERRY_NO_RANK &&
	       READ_ONCE(group->ranks[rank].state) != FERRY_RANK_PRESENT;
}

/* group.c */
struct ferry_fifo *ferry_member_find_fifo(struct ferry_member *member, enum ferry_side side,
					  u32 peer, u32 lane);
int ferry_ioctl_group_join(struct ferry_call *call);
int ferry_ioctl_group_wait(struct ferry_call *call);

/* It is usually the one that this side used last. */
static inline struct ferry_fifo *ferry_member_fifo(struct ferry_member *member,
						   enum ferry_side side, u32 peer, u32 lane)
{
	struct ferry_fifo *fifo = READ_ONCE(member->last_fifo[side]);

	if (fifo && fifo->ranks[!side] == peer && fifo->lane == lane)
		return fifo;
	return ferry_member_find_fifo(member, side, peer, lane);
}

/* op_message.c */
void ferry_fifo_fail_stranded(struct ferry_fifo *fifo);

/* op_agree.c */
void ferry_agree_fail_stranded(struct ferry_group *group);
u32 ferry_agree_missing_rank(struct ferry_group *group);

#endif /* FERRY_GROUP_H */
