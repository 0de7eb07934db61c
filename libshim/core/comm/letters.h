/* SPDX-License-Identifier: MIT */
/*
 * The letters with which two ranks compare their batches. Each has digests of what its batch sends
 * to the peer and receives from it. If the two do not mirror each other, both ranks leave those
 * messages to the driver, which pairs them one by one and reports any mismatch.
 *
 * Only messages.c and runs.c use this, and it is inline because every short message passes here.
 */
#ifndef SHIM_CORE_COMM_LETTERS_H
#define SHIM_CORE_COMM_LETTERS_H

#include "core/comm/mailbox.h"

enum side {
	SENDS,
	RECEIVES,
};

enum letter_kind {
	LETTER_OF_DATA,
	LETTER_OF_RUNS,
};

struct letter {
	struct shim_envelope envelope; /* Its note is an enum letter_kind. */
	uint64_t digests[2];
	char data[];
};

/*
 * What a batch has for one peer. Each peer is settled by itself, so one's rest spreads to no other.
 */
struct correspondence {
	uint32_t peer;
	struct shim_mailbox *mailbox;
	struct letter *draft; /* It is NULL if these messages are not to be posted. */
	uint64_t digests[2];
	uint64_t bytes[2];
	const char
		*unread; /* It is in the peer's letter, or NULL unless the two mirror each other. */
};

struct mail {
	struct correspondence *end; /* The entries of @with up to here are in use. */
	struct correspondence with[SHIM_MAILBOX_PEERS];
};

/* Returns NULL if @op is no message, or if the batch has too many peers. */
static inline struct correspondence *correspondence_of(struct mail *mail, struct shim_group *group,
						       const struct ferry_op *op)
{
	struct correspondence *with = mail->with;
	uint32_t peer = shim_message_peer(op);

	if (unlikely(op->opcode != FERRY_OP_SEND && op->opcode != FERRY_OP_RECEIVE))
		return NULL;
	for (; with < mail->end; with++) {
		if (likely(with->peer == peer))
			return with;
	}
	if (unlikely(with == mail->with + ARRAY_SIZE(mail->with)))
		return NULL;
	*with = (struct correspondence){ .peer = peer, .mailbox = shim_mailbox_ready(group, peer) };
	if (likely(with->mailbox))
		with->draft = shim_mailbox_draft(with->mailbox);
	mail->end++;
	return with;
}

/*
 * Adds all that the driver would compare to a digest. Each step can be undone, so lists that differ
 * in one message never have the same. The type is small, and the length is below 16 MiB.
 */
static inline void list_message(struct correspondence *with, enum side side,
				const struct ferry_op *op)
{
	uint64_t label = op->value << 32 | op->length << 8 | (op->flags & FERRY_OP_NOTICE) | 1;
	uint64_t sum = (with->digests[side] ^ label) * SHIM_GOLDEN_RATIO;

	with->digests[side] = sum ^ sum >> 29;
	with->bytes[side] += op->length;
}

static inline void read_answer(struct correspondence *with, enum letter_kind kind)
{
	const struct letter *theirs = shim_mailbox_letter(with->mailbox, !with->mailbox->party);

	if (likely(theirs->envelope.format == SHIM_LETTER_FORMAT && theirs->envelope.note == kind &&
		   theirs->digests[SENDS] == with->digests[RECEIVES] &&
		   theirs->digests[RECEIVES] == with->digests[SENDS]))
		with->unread = theirs->data;
}

/* Posts every draft before it waits for any answer. */
static inline void post_and_meet(struct mail *mail, enum letter_kind kind)
{
	struct shim_patience patience = { 0 };
	struct correspondence *with;

	for (with = mail->with; with < mail->end; with++) {
		if (unlikely(!with->draft))
			continue;
		with->draft->envelope.format = SHIM_LETTER_FORMAT;
		with->draft->envelope.note = kind;
		with->draft->digests[SENDS] = with->digests[SENDS];
		with->draft->digests[RECEIVES] = with->digests[RECEIVES];
		shim_mailbox_post(with->mailbox);
	}
	for (with = mail->with; with < mail->end; with++) {
		if (unlikely(!with->draft))
			continue;
		if (likely(shim_mailbox_meet(with->mailbox, &patience)))
			read_answer(with, kind);
		shim_mailbox_judge(with->mailbox, with->unread, &patience);
	}
}

#endif
