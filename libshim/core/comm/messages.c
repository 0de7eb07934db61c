// SPDX-License-Identifier: MIT
/*
 * Exchanges short messages through mailboxes. A letter has all that one batch sends to a peer, and
 * labels for all that it sends to it and receives from it. If two letters mirror each other, both
 * ranks are done with those messages. If not, both leave them to the driver, which pairs them one
 * by one and reports any mismatch.
 */
#include <string.h>
#include <sys/param.h>

#include "core/comm/mailbox.h"
#include "core/comm/messages.h"
#include "core/comm/private.h"
#include "core/memory/alias.h"

#define MAX_MESSAGES 128

enum side {
	SENDS,
	RECEIVES,
};

/* The labels of the sends come first, then those of the receives, and then the data. */
struct letter {
	struct shim_envelope envelope;
	uint32_t counts[2];
	uint64_t labels[];
};

/* What a batch has for one peer. */
struct correspondence {
	struct shim_mailbox *mailbox;
	uint32_t counts[2];
	uint64_t bytes[2];
	uint64_t *next_label[2];
	char *next_out;
	const char *next_in; /* It is NULL unless the letters mirror each other. */
};

struct exchange {
	uint32_t peers;
	struct correspondence with[SHIM_MAILBOX_PEERS];
	/* These are indexed as the operations are. */
	struct correspondence *of[MAX_MESSAGES];
	void *addresses[MAX_MESSAGES];
};

static enum side side_of(const struct ferry_op *op)
{
	return op->opcode == FERRY_OP_SEND ? SENDS : RECEIVES;
}

/* Returns what the driver would compare. The type is small, and the length has been checked. */
static uint64_t label_of(const struct ferry_op *op)
{
	return op->value << 32 | op->length << 1 | !!(op->flags & FERRY_OP_NOTICE);
}

static size_t data_offset(const struct correspondence *with)
{
	return sizeof(struct letter) + (with->counts[SENDS] + with->counts[RECEIVES]) * sizeof(uint64_t);
}

static struct correspondence *find_peer(struct exchange *exchange, struct shim_group *group,
					uint32_t peer)
{
	struct correspondence *with = exchange->with;
	struct shim_mailbox *mailbox;

	for (; with < exchange->with + exchange->peers; with++) {
		if (with->mailbox->peer == peer)
			return with;
	}
	mailbox = shim_mailbox_ready(group, peer);
	if (!mailbox)
		return NULL;
	*with = (struct correspondence){ .mailbox = mailbox };
	exchange->peers++;
	return with;
}

/* Sorts the messages by peer. Returns false unless every one of them can be posted. */
static bool sort(struct exchange *exchange, struct shim_group *group, const struct ferry_op *ops,
		 uint32_t count)
{
	bool mapped = true;

	exchange->peers = 0;
	for (uint32_t i = 0; i < count; i++) {
		const struct ferry_op *op = &ops[i];
		struct correspondence *with = find_peer(exchange, group, shim_message_peer(op));
		enum side side = side_of(op);

		if (!with)
			return false;
		with->counts[side]++;
		with->bytes[side] += op->length;
		exchange->of[i] = with;
		exchange->addresses[i] = side == SENDS ? shim_alias(op->src, op->src_offset) :
							 shim_alias(op->dst, op->dst_offset);
		mapped &= exchange->addresses[i] != NULL;
		if (data_offset(with) + MAX(with->bytes[SENDS], with->bytes[RECEIVES]) >
		    SHIM_LETTER_BYTES)
			return false;
	}
	return mapped;
}

static void post(struct exchange *exchange, const struct ferry_op *ops, uint32_t count)
{
	for (uint32_t i = 0; i < exchange->peers; i++) {
		struct correspondence *with = &exchange->with[i];
		struct letter *letter = shim_mailbox_draft(with->mailbox);

		memcpy(letter->counts, with->counts, sizeof(letter->counts));
		with->next_label[SENDS] = letter->labels;
		with->next_label[RECEIVES] = letter->labels + with->counts[SENDS];
		with->next_out = (char *)letter + data_offset(with);
	}
	for (uint32_t i = 0; i < count; i++) {
		struct correspondence *with = exchange->of[i];

		*with->next_label[side_of(&ops[i])]++ = label_of(&ops[i]);
		if (side_of(&ops[i]) == SENDS)
			with->next_out = mempcpy(with->next_out, exchange->addresses[i], ops[i].length);
	}
	for (uint32_t i = 0; i < exchange->peers; i++)
		shim_mailbox_post(exchange->with[i].mailbox);
}

/* Returns the peer's data if its letter mirrors this rank's, or else NULL. */
static const char *read_letter(const struct correspondence *with)
{
	const struct shim_mailbox *mailbox = with->mailbox;
	const struct letter *ours = shim_mailbox_letter(mailbox, mailbox->party);
	const struct letter *theirs = shim_mailbox_letter(mailbox, !mailbox->party);
	uint32_t sends = with->counts[SENDS], receives = with->counts[RECEIVES];
	bool mirrors = theirs->counts[SENDS] == receives && theirs->counts[RECEIVES] == sends;

	for (uint32_t i = 0; i < sends; i++)
		mirrors &= ours->labels[i] == theirs->labels[receives + i];
	for (uint32_t i = 0; i < receives; i++)
		mirrors &= ours->labels[sends + i] == theirs->labels[i];
	return mirrors ? (const char *)theirs + data_offset(with) : NULL;
}

/* Finishes the messages that have met, and moves the others to the front. Returns their number. */
static uint32_t deliver(struct exchange *exchange, struct ferry_op *ops, uint32_t count)
{
	uint64_t deadline = 0;
	uint32_t left = 0;

	for (uint32_t i = 0; i < exchange->peers; i++) {
		struct correspondence *with = &exchange->with[i];

		if (shim_mailbox_meet(with->mailbox, &deadline))
			with->next_in = read_letter(with);
		shim_mailbox_judge(with->mailbox, with->next_in);
	}
	for (uint32_t i = 0; i < count; i++) {
		struct correspondence *with = exchange->of[i];

		if (unlikely(!with->next_in)) {
			ops[left++] = ops[i];
		} else if (side_of(&ops[i]) == SENDS) {
			shim_mailbox_count(with->mailbox, &ops[i]);
		} else {
			memcpy(exchange->addresses[i], with->next_in, ops[i].length);
			with->next_in += ops[i].length;
		}
	}
	return left;
}

static bool are_short(const struct shim_group *group, const struct ferry_op *ops, uint32_t count)
{
	uint64_t bytes = 0;

	if (!count || count > MAX_MESSAGES)
		return false;
	for (const struct ferry_op *op = ops; op < ops + count; op++) {
		if ((op->opcode != FERRY_OP_SEND && op->opcode != FERRY_OP_RECEIVE) ||
		    op->length >= SHIM_LETTER_BYTES || shim_message_peer(op) == group->rank)
			return false;
		bytes += op->length;
	}
	return bytes < 2ULL * SHIM_LETTER_BYTES * MIN(group->size - 1, SHIM_MAILBOX_PEERS);
}

int shim_submit_messages(struct shim_group *group, struct shim_stream *stream, struct ferry_op *ops,
			 uint32_t count)
{
	struct exchange exchange;
	uint32_t left = count;

	if (!are_short(group, ops, count) || !shim_stream_seize(stream))
		return shim_stream_submit(stream, ops, count, NULL);
	if (shim_mailboxes_take(group)) {
		if (sort(&exchange, group, ops, count)) {
			post(&exchange, ops, count);
			left = deliver(&exchange, ops, count);
		}
		shim_mailboxes_give_back(group);
	}
	return shim_finish_in_driver(group, stream, ops, left, count, NULL);
}
