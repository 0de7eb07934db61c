/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Mailboxes: pages in which the ranks of a group, its parties, meet with no system call.
 *
 * The driver knows nothing of what they exchange. It shows them whether an ordinary message or
 * AGREE is unmatched, and decides each meeting that one of them gives up on.
 */
#ifndef FERRY_MAILBOX_H
#define FERRY_MAILBOX_H

#include <linux/mm_types.h>

#include "group.h"

/* What the driver's totals include of one party's link counts, and since when. */
struct ferry_mailbox_tally {
	struct ferry_link_counts counts;
	ktime_t since[FERRY_LINKS];
};

/* It lasts as long as its group. */
struct ferry_mailbox {
	struct list_head group_node;
	u32 parties;
	u32 box_pages;
	/* The first page is @state, and the boxes follow. */
	struct page **pages;
	struct ferry_mailbox_state *state;

	spinlock_t lock; /* guards the next two */
	/* The meetings from @void_from up to @decided never took place, and the one before did. */
	u64 void_from;
	u64 decided;

	/* Its index among all mailboxes. The lock of that array guards @tallies. */
	u32 id;
	struct ferry_mailbox_tally tallies[];
};

/* Show how many requests @side has started. The caller holds the FIFO's lock. */
static inline void ferry_mailbox_show_side(struct ferry_fifo *fifo, enum ferry_side side)
{
	u32 party = fifo->ranks[side] > fifo->ranks[!side];

	if (fifo->mailbox)
		WRITE_ONCE(fifo->mailbox->state->started[party][side], fifo->started[side]);
}

/* Show how many rounds @rank has come to. The caller holds agreeing.lock. */
static inline void ferry_mailbox_show_round(struct ferry_group *group, u32 rank)
{
	u64 rounds = group->ranks[rank].next_round;

	if (!group->mailbox)
		return;
	WRITE_ONCE(group->mailbox->state->started[rank][FERRY_SENDER], rounds);
	WRITE_ONCE(group->mailbox->state->started[rank][FERRY_RECEIVER], rounds);
}

/* Allow no more meetings, because a party has left. @mailbox may be NULL. */
void ferry_mailbox_close(struct ferry_mailbox *mailbox);

/* Free the mailboxes of a group that has no member left. A mapping keeps its pages. May sleep. */
void ferry_mailboxes_free(struct ferry_group *group);

/* Bring the driver's link totals up to date with what parties have counted. May sleep. */
void ferry_mailboxes_count_links(void);

/* Serve mmap() of a FERRY_MAILBOX object. Return -ERANGE if @vma is too long. */
int ferry_mailbox_mmap(struct ferry_object *object, struct vm_area_struct *vma);

int ferry_ioctl_mailbox_open(struct ferry_call *call);
int ferry_ioctl_mailbox_withdraw(struct ferry_call *call);

#endif /* FERRY_MAILBOX_H */
