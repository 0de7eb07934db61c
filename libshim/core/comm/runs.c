// SPDX-License-Identifier: MIT
/*
 * Merges a batch's messages for one peer, if each way they lie back to back. Such a *run* is one
 * message to the driver. Both ranks must merge alike, so they first compare their lists in letters.
 * Runs have a lane of their own, where no other stream's message can come between them.
 */
#include "core/comm/letters.h"
#include "core/comm/private.h"

/* A longer message would gain nothing, so it keeps its own name in a failure. */
#define MAX_MERGED_BYTES 65536

struct run {
	struct ferry_op first;
	uint32_t count;
};

struct runs {
	struct mail mail;
	struct run of[SHIM_MAILBOX_PEERS][2]; /* These are indexed as mail.with is. */
};

/* Adds a message to its run, and returns false if it does not continue that. */
static bool extend(struct runs *runs, struct correspondence *with, enum side side,
		   const struct ferry_op *op)
{
	struct run *run = &runs->of[with - runs->mail.with][side];
	uint64_t distance = with->bytes[side];

	if (unlikely(!distance))
		*run = (struct run){ .first = *op };
	run->count++;
	list_message(with, side, op);
	if (side == SENDS)
		return op->src == run->first.src && op->src_offset == run->first.src_offset + distance;
	return op->dst == run->first.dst && op->dst_offset == run->first.dst_offset + distance;
}

static bool find_runs(struct runs *runs, struct shim_group *group, const struct ferry_op *ops,
		      uint32_t count)
{
	runs->mail.end = runs->mail.with;
	for (const struct ferry_op *op = ops; op < ops + count; op++) {
		struct correspondence *with = correspondence_of(&runs->mail, group, op);

		if (unlikely(!with || op->length - 1 >= MAX_MERGED_BYTES))
			return false;
		if (unlikely(op->opcode == FERRY_OP_SEND ? !extend(runs, with, SENDS, op) :
							   !extend(runs, with, RECEIVES, op)))
			return false;
	}
	return true;
}

/* Moves the messages whose peers have not answered to the front, and returns their number. */
static uint32_t keep_unanswered(struct mail *mail, struct shim_group *group, struct ferry_op *ops,
				uint32_t count)
{
	const struct correspondence *with = mail->with;
	uint32_t kept = 0;

	while (with < mail->end && with->unread)
		with++;
	for (uint32_t i = 0; with < mail->end && i < count; i++) {
		if (!correspondence_of(mail, group, &ops[i])->unread)
			ops[kept++] = ops[i];
	}
	return kept;
}

SHIM_HOT uint32_t shim_merge_runs(struct shim_group *group, struct ferry_op *ops, uint32_t count)
{
	struct runs runs;
	uint32_t left;

	if (!find_runs(&runs, group, ops, count))
		return count;
	post_and_meet(&runs.mail, LETTER_OF_RUNS);
	left = keep_unanswered(&runs.mail, group, ops, count);
	for (const struct correspondence *with = runs.mail.with; with < runs.mail.end; with++) {
		for (enum side side = SENDS; with->unread && side <= RECEIVES; side++) {
			const struct run *run = &runs.of[with - runs.mail.with][side];

			if (!with->bytes[side])
				continue;
			ops[left] = run->first;
			ops[left].lane = FERRY_MAILBOX_LANE;
			ops[left++].length = with->bytes[side];
			/* The driver will count the bytes, and one transfer. */
			if (side == SENDS)
				shim_mailbox_count(with->mailbox, run->first.link, 0, run->count - 1);
		}
	}
	return left;
}
