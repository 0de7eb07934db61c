// SPDX-License-Identifier: MIT
/*
 * Merges a batch's messages for one peer, if each way they are alike and lie back to back. Such a
 * *run* is one message to the driver.
 *
 * Both ranks must merge alike, so they first compare their lists in letters.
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

/*
 * Tells whether @op has @first's kind, peer, buffer, length and type, and lies @distance after it.
 */
static bool continues(const struct ferry_op *op, const struct ferry_op *first, uint64_t distance)
{
	uint64_t source = op->opcode == FERRY_OP_SEND ? distance : 0;

	return op->opcode == first->opcode && op->src_offset == first->src_offset + source &&
	       op->dst_offset == first->dst_offset + distance - source && op->dst == first->dst &&
	       op->src == first->src && op->length == first->length && op->value == first->value;
}

/* Returns the run that @op belongs to or begins, or NULL if it can do neither. */
static struct run *find_run(struct runs *runs, struct shim_group *group, const struct ferry_op *op)
{
	struct correspondence *with = correspondence_of(&runs->mail, group, op);
	enum side side = op->opcode == FERRY_OP_SEND ? SENDS : RECEIVES;
	struct run *run;

	if (!with || !op->length || op->length > MAX_MERGED_BYTES)
		return NULL;
	run = &runs->of[with - runs->mail.with][side];
	if (with->bytes[side])
		return continues(op, &run->first, run->count * op->length) ? run : NULL;
	*run = (struct run){ .first = *op };
	list_message(with, side, op);
	return run;
}

static bool find_runs(struct runs *runs, struct shim_group *group, const struct ferry_op *ops,
		      uint32_t count)
{
	struct run *last[2] = { NULL, NULL };

	runs->mail.end = runs->mail.with;
	for (const struct ferry_op *op = ops; op < ops + count; op++) {
		struct run **run = &last[op->opcode == FERRY_OP_SEND];

		if (unlikely(!*run || !continues(op, &(*run)->first, (*run)->count * op->length)))
			*run = find_run(runs, group, op);
		if (unlikely(!*run))
			return false;
		(*run)->count++;
	}
	/* So far each digest has only the first message. */
	for (struct correspondence *with = runs->mail.with; with < runs->mail.end; with++) {
		for (enum side side = SENDS; side <= RECEIVES; side++) {
			if (with->bytes[side])
				with->digests[side] += runs->of[with - runs->mail.with][side].count;
		}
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
			ops[left++].length *= run->count;
			/* The driver will count the bytes, and one transfer. */
			if (side == SENDS)
				shim_mailbox_count(with->mailbox, run->first.link, 0,
						   run->count - 1);
		}
	}
	return left;
}
