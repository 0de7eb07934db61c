/* SPDX-License-Identifier: MIT */
/* The two sides of a meeting. wire.h has its course. */
#ifndef HOSTS_MEETING_H
#define HOSTS_MEETING_H

#include "hosts/line.h"

/* A rank of a meeting that is under way, as the root knows it. */
struct visitor {
	LIST_ENTRY(visitor) link;
	struct line line;
	struct agenda *agenda; /* It is NULL for a stranger, and after the meeting. */
	bool dismissed; /* The line ends once all is written. */
	struct hello hello;
	struct reader card; /* This is a copy of the body of its CARD, once that has come. */
};

/* A secret that the root knows, and the meeting of those who prove it. */
struct agenda {
	LIST_ENTRY(agenda) link;
	struct key key;
	bool once;
	bool ended; /* It admits nobody any more. */
	bool has_spanned; /* A meeting has had two hosts. */

	/* These are zeros while nobody is here. */
	uint32_t size;
	struct visitor **visitors; /* by rank */
	uint32_t present;
	uint32_t cards;
	uint64_t first_host;
	bool spans;
	bool has_news; /* Not all visitors know who is present. */
};

/* agenda.c */

/* Gives a rank that has proved the key its place, or refuses it. */
void agenda_admit(struct agenda *agenda, struct visitor *visitor);

/* Acts on a visitor's proved frame. */
void agenda_hear(struct visitor *visitor, struct frame *frame);

/* Dismisses a visitor that has gone. If the meeting spans hosts, that ends it for all. */
void agenda_lose(struct visitor *visitor, enum ferry_rank_state state);

/* Tells all visitors who is present, if that has changed. */
void agenda_spread_news(struct agenda *agenda);

/* Ends the meeting, if there is one, with @error and the cause for all. */
void agenda_refuse_all(struct agenda *agenda, int error);

/* Ends it because rank 0 has given up. */
void agenda_cancel(struct agenda *agenda);

/* root.c */

int root_listen(struct shim_root *root, const char *secret, bool once);

/*
 * Drops this process's agenda with @key and @once, unless that is for many meetings and has had one
 * between hosts. With the last agenda, the port and the thread have gone when this returns.
 */
void root_forget(const struct key *key, bool once);

/* attendee.c has the functions of struct shim_hosts that concern a meeting. */

int attendee_create(struct shim_group *group, const struct shim_invitation *invitation,
		    uint64_t note);
int attendee_advance(const struct shim_group *group, char *trouble, size_t size);

/* Ends a rank's attendance, if it has one. With @complete, its group has all ranks. */
void attendee_destroy(const struct shim_group *group, bool complete);

/* Returns false unless the rank's meeting is under way, and else fills in what it has heard. */
bool attendee_add_ranks(const struct shim_group *group, struct ferry_rank *ranks);

#endif
