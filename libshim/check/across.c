// SPDX-License-Identifier: MIT
/*
 * Finds races with other processes. An access to shared memory that conflicts with an unseen one on
 * another board is a *dispute*, which stays open until the chains between the two are known.
 */
#include "check/board.h"

#define MAX_DISPUTES 64

struct dispute {
	struct post posts[2]; /* The other process's is first. */
	struct party parties[2];
	struct origin memory;
	uint64_t offset; /* of the share in that memory */
	uint64_t remote_message; /* See chains_judge(). */
};

static SHIM_PER_PROCESS SHIM_ARRAY(struct dispute) disputes;
static SHIM_PER_PROCESS bool has_acquired;

/* An action of the host's has been seen as soon as it is posted. */
static struct post post_of(const struct action *action)
{
	const struct clock *clock = action->at.clock;
	struct post post = { .queued = board_time(), .kind = action->kind, .width = 1 };

	if (!action->at.timeline) {
		post.seen = action->kind == ACTION_ACQUIRE ? post.queued : board_time();
		return post;
	}
	/* No clock ever covers a transfer. */
	post.clock[0].timeline = action->at.timeline->unordered ? 0 : action->at.timeline->number;
	post.clock[0].tick = action->at.tick;
	for (uint32_t i = 0; clock && i < clock->count && post.width++ < POST_TIMELINES; i++) {
		post.clock[i + 1].timeline = clock->entries[i].timeline->number;
		post.clock[i + 1].tick = clock->entries[i].tick;
	}
	return post;
}

static void post_sync(struct action *action)
{
	const struct counter *counter = action->counter;
	struct post post = post_of(action);

	if (counter) {
		post.name = counter->name;
		post.ordinal = action->kind == ACTION_RELEASE ? counter->signals : action->ordinal;
		/* An importer's count of waits may have begun later than the count of signals. */
		if (action->kind == ACTION_ACQUIRE && counter->imported)
			post.ordinal = 0;
	} else {
		post.name = action->word ? ALL_WORDS : ALL_MESSAGES;
	}
	board_post(&post, NULL);
	action->post = post.number;
}

static bool conflict(const struct post *theirs, const struct post *ours)
{
	return theirs->name == ours->name && theirs->start < ours->end &&
	       ours->start < theirs->end && modes_conflict(theirs->mode, ours->mode);
}

static void search_board(uint32_t number, const struct action *action, const struct share *share,
			 const struct post *ours)
{
	const struct board *board = board_at(number);
	uint64_t unseen = board->unseen_accesses, count = board->counts[RING_ACCESSES];
	struct post theirs;

	for (uint64_t post = count;
	     unseen && post && count - post < RING_POSTS && disputes.count < MAX_DISPUTES; post--) {
		struct dispute *dispute;

		if (!board_read(number, RING_ACCESSES, post, &theirs, NULL) || theirs.seen)
			continue;
		unseen--;
		if (!conflict(&theirs, ours))
			continue;
		if (!board_is_alive(number))
			return;
		dispute = APPEND(&disputes);
		*dispute = (struct dispute){ .posts[1] = *ours,
					     .parties[1] = party_of(action),
					     .memory = share->memory->origin,
					     .offset = share->start,
					     .remote_message = chains_latest_remote_message() };
		if (!board_read(number, RING_ACCESSES, post, &dispute->posts[0],
				&dispute->parties[0]))
			disputes.count--;
	}
}

/* It posts before it looks, so of two accesses at the same time, at least one finds the other. */
static void post_access(struct action *action, const struct share *share)
{
	const struct access *access = &action->access;
	struct party party;
	struct post post;

	if (access->range.end <= share->start || share->end <= access->range.start)
		return;
	post = post_of(action);
	post.name = share->name;
	post.mode = access->mode;
	post.start = MAX(access->range.start, share->start) - share->start;
	post.end = MIN(access->range.end, share->end) - share->start;
	party = party_of(action);
	board_post(&post, &party);
	/* An action's posts have consecutive numbers. */
	if (action->at.timeline) {
		action->post = post.number;
		action->access.post_count++;
	}
	for (uint32_t number = 0; number < board_count(); number++) {
		if (board_at(number) != own_board)
			search_board(number, action, share, &post);
	}
}

static void post_to_all_shares(struct action *action)
{
	const struct share *share;

	if (action->post)
		across_drop(action);
	action->post = action->access.post_count = 0;
	LIST_FOREACH(share, &action->access.memory->shares, link)
		post_access(action, share);
}

void across_evaluate(struct action *action)
{
	has_acquired |= action->kind == ACTION_ACQUIRE;
	if (!own_board)
		return;
	if (action->kind == ACTION_ACCESS)
		post_to_all_shares(action);
	else
		post_sync(action);
}

void across_drop(const struct action *action)
{
	if (action->kind != ACTION_ACCESS)
		board_see(RING_SYNCS, action->post);
	for (uint32_t i = 0; action->kind == ACTION_ACCESS && i < action->access.post_count; i++)
		board_see(RING_ACCESSES, action->post - i);
}

/* Work may be queued before its memory or its counter is shared. */
static void post_earlier(struct action *action, const struct share *share)
{
	bool is_sync = action->kind == ACTION_RELEASE || action->kind == ACTION_ACQUIRE;

	/* Kernels of two processes keep order by polling, which cannot be seen. */
	if (action->kind == ACTION_ACCESS && action->access.memory == share->memory &&
	    !action->call.step)
		post_to_all_shares(action);
	else if (is_sync && !action->post)
		post_sync(action);
}

static void post_earlier_signal(const struct action *signal)
{
	struct post post = post_of(signal);

	post.kind = ACTION_RELEASE;
	post.name = signal->counter->name;
	post.ordinal = signal->ordinal;
	post.seen = board_time();
	board_post(&post, NULL);
}

void across_begin_sharing(const struct share *share)
{
	bool is_first = !own_board;
	const struct timeline *timeline;

	unwritten_note_share(share->memory);
	if (is_on(SHIM_CHECK_RACES))
		board_claim(has_acquired);
	if (!own_board || (!is_first && share->memory && LIST_EMPTY(&share->memory->footprints)))
		return;
	LIST_FOREACH(timeline, &active_timelines, among_active) {
		for (struct action *action = TAILQ_FIRST(&timeline->actions);
		     action != timeline->next; action = TAILQ_NEXT(action, link)) {
			if (action->kind == ACTION_SIGNAL && share->counter &&
			    action->counter == share->counter)
				post_earlier_signal(action);
			else
				post_earlier(action, share);
		}
	}
}

void across_set_behind(bool behind)
{
	if (own_board)
		own_board->behind = behind;
}

void across_note_remote_message(void)
{
	struct board *board = __atomic_load_n(&own_board, __ATOMIC_ACQUIRE);

	if (board)
		board->remote_message = board_time();
}

/* Returns false if the post has left its ring, so that it is not known when it was seen. */
static bool refresh(struct post *post)
{
	struct post now;

	if (post->seen)
		return board_at(post->board)->owner == post->owner;
	if (!board_read(post->board, RING_ACCESSES, post->number, &now, NULL) ||
	    now.owner != post->owner)
		return false;
	post->seen = now.seen;
	return true;
}

static void report_dispute(const struct dispute *dispute)
{
	const struct post *theirs = &dispute->posts[0], *ours = &dispute->posts[1];
	struct finding finding = {
		.memory = &dispute->memory,
		.start = dispute->offset + MAX(theirs->start, ours->start),
		.end = dispute->offset + MIN(theirs->end, ours->end),
		.parties = { dispute->parties[0], dispute->parties[1] },
	};

	race_describe(&finding, theirs->mode, ours->mode);
	SET_TEXT(
		finding.cure,
		"let pid %d synchronise before it tells this process, or wait here for an IPC event or a notify that it records after the %s",
		finding.parties[0].pid, finding.parties[0].role);
	report(&finding);
}

static enum verdict judge(struct dispute *dispute)
{
	struct post *theirs = &dispute->posts[0], *ours = &dispute->posts[1];
	enum verdict forwards, backwards;

	if (!refresh(theirs) || !refresh(ours))
		return ORDERED;
	forwards = chains_judge(theirs, ours, dispute->remote_message);
	backwards = forwards == ORDERED ? ORDERED : chains_judge(ours, theirs, 0);
	return MAX(forwards, backwards);
}

void across_judge(void)
{
	size_t kept = 0;

	if (likely(!disputes.count))
		return;
	chains_refresh();
	for (size_t i = 0; i < disputes.count; i++) {
		enum verdict verdict = judge(&disputes.at[i]);

		if (verdict == UNORDERED)
			report_dispute(&disputes.at[i]);
		else if (verdict == UNDECIDED)
			disputes.at[kept++] = disputes.at[i];
	}
	disputes.count = kept;
}
