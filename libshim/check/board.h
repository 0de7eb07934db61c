/* SPDX-License-Identifier: MIT */
/*
 * Boards, on which the checked processes of a user tell each other what they queue. A process gets
 * one when it first shares memory or a counter. It *posts* there its accesses to shared memory, its
 * releases and its acquires, and later the time at which its host has seen each.
 *
 * Only its owner writes a board, and no lock is held, so a process that stops holds up nobody.
 */
#ifndef SHIM_CHECK_BOARD_H
#define SHIM_CHECK_BOARD_H

#include "check/order.h"

#define MAX_BOARDS 256
#define RING_POSTS 256
#define POST_TIMELINES 12
/* Messages and shared words have one name each. Those of shares are odd. */
#define ALL_MESSAGES 0
#define ALL_WORDS 2

enum ring {
	RING_ACCESSES,
	RING_SYNCS,
	RINGS
};

struct post {
	uint64_t number; /* It counts from 1 in its ring, and is zero while the post is written. */
	uint64_t owner; /* This is the time at which the process got its board. */
	uint64_t queued, seen; /* These are times. Zero means not yet. */
	uint32_t board;
	uint32_t kind; /* an enum action_kind */
	uint64_t name; /* of the share */
	uint64_t ordinal; /* of a signal or a wait; zero matches any */
	uint64_t start, end;
	uint32_t mode;
	uint32_t width; /* Above POST_TIMELINES, the clock covers all that was posted before. */
	struct {
		uint32_t timeline;
		uint64_t tick;
	} clock[POST_TIMELINES]; /* The first entry is its own place. */
};

struct board {
	_Atomic uint64_t owner;
	_Atomic bool behind; /* The driver may have run releases that are not posted yet. */
	/* Of the releases and acquires that are not on the ring, so many are unseen. */
	_Atomic uint64_t lost_unseen;
	_Atomic uint64_t lost_until; /* The others were seen by then. */
	_Atomic uint64_t counts[RINGS];
	_Atomic uint64_t unseen_accesses;
	_Atomic uint64_t remote_message; /* The latest message with another host started then. */
	struct post rings[RINGS][RING_POSTS];
	struct party parties[RING_POSTS]; /* of the accesses */
};

/* This is NULL until board_claim() has succeeded. */
extern struct board *own_board;

/* Gets a board, unless that has been tried. @has_acquired tells whether acquires have been seen. */
void board_claim(bool has_acquired);

/* Returns the board with a number below board_count(). */
uint32_t board_count(void);
const struct board *board_at(uint32_t number);

/* Tells whether its process still runs. It takes a system call. */
bool board_is_alive(uint32_t number);

/* Returns a time that is later than any that a process has been given. */
uint64_t board_time(void);

/* Fills in a post's number, owner and board, and posts it. An access comes with its @party. */
void board_post(struct post *post, const struct party *party);

/* Notes that the host has seen one of its posts. */
void board_see(enum ring ring, uint64_t number);

/* Copies a post, and with @party its words. Returns false if it is no longer there. */
bool board_read(uint32_t board, enum ring ring, uint64_t number, struct post *post,
		struct party *party);

/* chains.c. A later value outweighs an earlier one. */
enum verdict {
	UNORDERED,
	UNDECIDED,
	ORDERED, /* This includes that it cannot be told. */
};

/* Reads the releases and the acquires of all boards. */
void chains_refresh(void);

/* Returns the time at which any process last started a message with another host, or zero. */
uint64_t chains_latest_remote_message(void);

/*
 * Tells by those whether the access @first comes before @second. @remote_message is what the
 * function above gave when @second was posted.
 */
enum verdict chains_judge(const struct post *first, const struct post *second,
			  uint64_t remote_message);

#endif
