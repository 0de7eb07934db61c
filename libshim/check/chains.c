// SPDX-License-Identifier: MIT
/*
 * Tells whether one post comes before another, through any chain of releases and acquires. All the
 * hosts count as one, because they may order each other in ways that Ferry does not see.
 */
#include "check/board.h"

/* This is a copy of all boards' releases and acquires. */
static SHIM_PER_PROCESS SHIM_ARRAY(struct post) syncs;
/* The search has reached these, and has still to go on from some. */
static SHIM_PER_PROCESS SHIM_ARRAY(bool) reached;
static SHIM_PER_PROCESS SHIM_ARRAY(const struct post *) to_follow;
static SHIM_PER_PROCESS bool some_behind;

void chains_refresh(void)
{
	syncs.count = 0;
	some_behind = false;
	for (uint32_t number = 0; number < board_count(); number++) {
		const struct board *board = board_at(number);
		uint64_t count;

		some_behind |= board != own_board && board->behind && board_is_alive(number);
		count = board->counts[RING_SYNCS];
		for (uint64_t post = count; post && count - post < RING_POSTS; post--) {
			if (!board_read(number, RING_SYNCS, post, APPEND(&syncs), NULL))
				syncs.count--;
		}
	}
}

static bool is_directly_before(const struct post *first, const struct post *second)
{
	if (first->seen && first->seen < second->queued)
		return true;
	if (first->owner != second->owner || first->queued > second->queued)
		return false;
	for (uint32_t i = 0; i < MIN(second->width, POST_TIMELINES); i++) {
		if (second->clock[i].timeline == first->clock[0].timeline &&
		    second->clock[i].tick >= first->clock[0].tick)
			return first->clock[0].timeline;
	}
	return second->width > POST_TIMELINES;
}

/* Each process counts only its own signals, so the counts mean nothing if several signal. */
static uint64_t awaited_ordinal(const struct post *acquire)
{
	uint64_t signaller = 0;

	for (const struct post *post = syncs.at; acquire->ordinal && post < syncs.at + syncs.count;
	     post++) {
		if (post->kind != ACTION_RELEASE || post->name != acquire->name)
			continue;
		if (signaller && signaller != post->owner)
			return 0;
		signaller = post->owner;
	}
	return acquire->ordinal;
}

static void reach(const struct post *post)
{
	reached.at[post - syncs.at] = true;
	*APPEND(&to_follow) = post;
}

/* Reaches the releases that may have ended an acquire, and tells what is known without them. */
static enum verdict follow_acquire(const struct post *acquire)
{
	uint64_t ordinal = awaited_ordinal(acquire);
	bool has_cause = false;

	for (const struct post *post = syncs.at; post < syncs.at + syncs.count; post++) {
		if (post->kind != ACTION_RELEASE || post->name != acquire->name ||
		    (ordinal && post->ordinal != ordinal) ||
		    (acquire->seen && post->queued > acquire->seen))
			continue;
		has_cause |= post->owner != acquire->owner;
		if (!reached.at[post - syncs.at])
			reach(post);
	}
	if (ordinal && has_cause)
		return UNORDERED;
	if (!acquire->seen || some_behind)
		return UNDECIDED;
	/* A process that is not checked may have passed anything on. */
	return has_cause ? UNORDERED : ORDERED;
}

static bool has_lost_since(uint32_t board, uint64_t time)
{
	return board_at(board)->lost_unseen || board_at(board)->lost_until > time;
}

static bool is_released(const struct post *access)
{
	for (const struct post *post = syncs.at; post < syncs.at + syncs.count; post++) {
		if (post->kind == ACTION_RELEASE && is_directly_before(access, post))
			return true;
	}
	return false;
}

uint64_t chains_latest_remote_message(void)
{
	uint64_t latest = 0;

	for (uint32_t number = 0; number < board_count(); number++) {
		uint64_t time = board_at(number)->remote_message;

		latest = MAX(latest, time);
	}
	return latest;
}

enum verdict chains_judge(const struct post *first, const struct post *second,
			  uint64_t remote_message)
{
	bool released = is_released(first);
	enum verdict verdict = UNORDERED;

	/* Another machine has no board here, and may have passed a release on by any means. */
	if (released && remote_message > first->queued)
		return ORDERED;
	if (has_lost_since(first->board, first->queued) ||
	    (released && has_lost_since(second->board, first->queued)))
		return ORDERED;
	for (reached.count = 0; reached.count < syncs.count;)
		*APPEND(&reached) = false;
	to_follow.count = 0;
	*APPEND(&to_follow) = second;
	for (size_t next = 0; next < to_follow.count && verdict != ORDERED; next++) {
		const struct post *later = to_follow.at[next];

		if (is_directly_before(first, later))
			return ORDERED;
		for (const struct post *post = syncs.at; post < syncs.at + syncs.count; post++) {
			enum verdict found;

			/* What had ended before @first was queued cannot have waited for it. */
			if (post->kind != ACTION_ACQUIRE || reached.at[post - syncs.at] ||
			    (post->seen && post->seen < first->queued) ||
			    !is_directly_before(post, later))
				continue;
			reached.at[post - syncs.at] = true;
			found = follow_acquire(post);
			if (found == ORDERED && !released && !first->seen)
				found = UNORDERED;
			verdict = MAX(verdict, found);
		}
	}
	return verdict;
}
