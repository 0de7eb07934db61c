/* SPDX-License-Identifier: MIT */
/*
 * Mailboxes, in which ranks that call at about the same time meet with no system call.
 *
 * Each party writes a *letter* and posts it. If all have posted in time, the *meeting* takes place
 * and each reads the others' letters. Otherwise it takes place for none of them, and they submit
 * their work to the driver as usual. All of this ends before the call returns, so that nothing is
 * left in a mailbox which a wait, an abort or a free would have to know of.
 */
#ifndef SHIM_CORE_COMM_MAILBOX_H
#define SHIM_CORE_COMM_MAILBOX_H

#include "core/comm/group.h"

/* Two copies through a letter beat the driver's one up to about here; see performance.rst. */
#define SHIM_LETTER_BYTES (17 << 10)
/* Where ranks outnumber CPUs, a collective's letter also saves every rank a sleep. */
#define SHIM_CROWDED_LETTER_BYTES (65 << 10)
#define SHIM_MAILBOX_PEERS 16

/* It numbers the layouts of all letters, so that ranks of different versions use the driver. */
#define SHIM_LETTER_FORMAT 1

/* Every letter begins with this, so that a short one takes a single cache line. */
struct shim_envelope {
	uint64_t stamp; /* The post sets this, and the writer the rest. */
	uint32_t format;
	uint32_t note;
};

/* How long one call has waited for its meetings. It starts as zeros. */
struct shim_patience {
	uint64_t began;
	uint64_t last_look;
	uint64_t spent; /* This leaves out most of the time in which other tasks had the CPU. */
};

struct shim_mailbox {
	uint32_t peer; /* It is FERRY_NO_RANK if all ranks are parties. */
	uint32_t handle; /* It is zero if the mailbox could not be opened. */
	uint32_t parties;
	uint32_t party; /* This is the rank's own index among them. */
	bool crowded;
	size_t box_bytes;
	const struct ferry_mailbox_state *state;
	const char *boxes;
	char *own;
	struct ferry_mailbox_counts *counts;

	uint64_t stamp; /* This is that of the last post. The box's own copy is not trusted. */
	size_t draft_offset; /* The half for the next post starts here. */
	size_t letter_offset; /* That of the last meeting starts here. */
	unsigned int misses; /* It rises with each useless post, and falls with each other. */
	uint64_t rest_until; /* It posts again once the driver has started so many operations. */
};

/*
 * Takes the group's mailboxes for this thread, and holds the aliases. Returns false if another
 * thread has them, if they are turned off, or if the group has not been used enough to pay for
 * them.
 */
bool shim_mailboxes_take(struct shim_group *group);
void shim_mailboxes_give_back(struct shim_group *group);

/* Unmaps a group's mailboxes, which nobody has taken. */
void shim_mailboxes_free(struct shim_group *group);

/* Tells whether the ranks of a group, whose mailboxes the caller has, outnumber the CPUs. */
bool shim_mailboxes_crowded(const struct shim_group *group);

/* Returns the size of a letter in the mailbox that the next function finds. */
size_t shim_letter_bytes(const struct shim_group *group, uint32_t peer);

/*
 * Returns the mailbox for messages to and from @peer, or with FERRY_NO_RANK that for agreements.
 * Returns NULL if there is none, or if a post would be wrong or in vain now.
 */
struct shim_mailbox *shim_mailbox_ready(struct shim_group *group, uint32_t peer);

/* Returns the letter to write for the next post. */
void *shim_mailbox_draft(const struct shim_mailbox *mailbox);

/* Posts that letter. shim_mailbox_meet() must follow. */
void shim_mailbox_post(struct shim_mailbox *mailbox);

/* Waits briefly for the other parties, and returns true if their letters can be read. */
bool shim_mailbox_meet(struct shim_mailbox *mailbox, struct shim_patience *patience);

/* Returns a party's letter of the last meeting. It lasts until the next post, and is untrusted. */
const void *shim_mailbox_letter(const struct shim_mailbox *mailbox, uint32_t party);

/*
 * Says whether the last post has spared the driver work. If not, or if it was slow, a rest follows.
 */
void shim_mailbox_judge(struct shim_mailbox *mailbox, bool useful,
			const struct shim_patience *patience);

/* Counts transfers on a link, as the driver would have. */
void shim_mailbox_count(const struct shim_mailbox *mailbox, enum ferry_link link, uint64_t bytes,
			uint64_t transfers);

#endif
