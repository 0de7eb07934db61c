// SPDX-License-Identifier: MIT
/*
 * Exchanges short messages through mailboxes. A letter has all that one batch sends to a peer, and
 * digests of what it sends to it and receives from it. If two letters mirror each other, both ranks
 * are done with those messages. If not, both leave them to the driver, which pairs them one by one
 * and reports any mismatch.
 */
#include <string.h>

#include "core/comm/mailbox.h"
#include "core/comm/messages.h"
#include "core/comm/private.h"
#include "core/memory/alias.h"

#define MAX_MESSAGES 128

enum side {
	SENDS,
	RECEIVES,
};

struct letter {
	struct shim_envelope envelope;
	uint64_t digests[2];
	char data[];
};

#define DATA_BYTES (SHIM_LETTER_BYTES - sizeof(struct letter))

/* What a batch has for one peer. Each peer is settled by itself, so one's rest spreads to no other. */
struct correspondence {
	uint32_t peer;
	struct shim_mailbox *mailbox;
	struct letter *draft; /* It is NULL if these messages are not to be posted. */
	uint64_t digests[2];
	uint64_t bytes[2];
	const char
		*unread; /* It is in the peer's letter, or NULL unless the two mirror each other. */
};

struct exchange {
	struct correspondence *end; /* The entries of @with up to here are in use. */
	struct correspondence with[SHIM_MAILBOX_PEERS];
	struct {
		struct correspondence *with;
		void *memory;
	} messages[MAX_MESSAGES];
};

/*
 * Adds all that the driver would compare. Each step can be undone, so lists that differ in one
 * message never have the same digest. The type is small, and the length has been checked.
 */
static uint64_t digest(uint64_t sum, const struct ferry_op *op)
{
	uint64_t label = op->value << 32 | op->length << 8 | (op->flags & FERRY_OP_NOTICE) | 1;

	sum = (sum ^ label) * 0x9e3779b97f4a7c15ULL;
	return sum ^ sum >> 29;
}

static struct correspondence *find_peer(struct exchange *exchange, struct shim_group *group,
					uint32_t peer)
{
	struct correspondence *with = exchange->with;

	for (; with < exchange->end; with++) {
		if (with->peer == peer)
			return with;
	}
	if (unlikely(with == exchange->with + ARRAY_SIZE(exchange->with)))
		return NULL;
	*with = (struct correspondence){ .peer = peer, .mailbox = shim_mailbox_ready(group, peer) };
	if (likely(with->mailbox))
		with->draft = shim_mailbox_draft(with->mailbox);
	exchange->end++;
	return with;
}

/* Adds a message to its letter, or gives that letter up. Returns the message's memory. */
static void *add_message(struct correspondence *with, enum side side, const struct ferry_op *op)
{
	void *memory = side == SENDS ? shim_alias(op->src, op->src_offset) :
				       shim_alias(op->dst, op->dst_offset);
	uint64_t offset = with->bytes[side];

	with->bytes[side] += op->length;
	with->digests[side] = digest(with->digests[side], op);
	if (unlikely(!memory || with->bytes[side] > DATA_BYTES))
		with->draft = NULL;
	if (side == SENDS && likely(with->draft))
		memcpy(with->draft->data + offset, memory, op->length);
	return memory;
}

/* Returns false if the batch has too many peers, or anything but messages. */
static bool write_letters(struct exchange *exchange, struct shim_group *group,
			  const struct ferry_op *ops, uint32_t count)
{
	exchange->end = exchange->with;
	for (uint32_t i = 0; i < count; i++) {
		const struct ferry_op *op = &ops[i];
		struct correspondence *with = NULL;

		if (likely(op->opcode == FERRY_OP_SEND || op->opcode == FERRY_OP_RECEIVE))
			with = find_peer(exchange, group, shim_message_peer(op));
		if (unlikely(!with))
			return false;
		exchange->messages[i].with = with;
		exchange->messages[i].memory = op->opcode == FERRY_OP_SEND ?
						       add_message(with, SENDS, op) :
						       add_message(with, RECEIVES, op);
	}
	return true;
}

static void post(const struct correspondence *with)
{
	with->draft->envelope.format = SHIM_LETTER_FORMAT;
	with->draft->digests[SENDS] = with->digests[SENDS];
	with->draft->digests[RECEIVES] = with->digests[RECEIVES];
	shim_mailbox_post(with->mailbox);
}

static void meet(struct correspondence *with, struct shim_patience *patience)
{
	struct shim_mailbox *mailbox = with->mailbox;

	if (likely(shim_mailbox_meet(mailbox, patience))) {
		const struct letter *theirs = shim_mailbox_letter(mailbox, !mailbox->party);

		if (likely(theirs->envelope.format == SHIM_LETTER_FORMAT &&
			   theirs->digests[SENDS] == with->digests[RECEIVES] &&
			   theirs->digests[RECEIVES] == with->digests[SENDS]))
			with->unread = theirs->data;
	}
	shim_mailbox_judge(mailbox, with->unread, patience);
}

/* Finishes the messages that meet, and moves the others to the front. Returns their number. */
static uint32_t post_and_deliver(struct exchange *exchange, struct ferry_op *ops, uint32_t count)
{
	struct correspondence *with;
	struct shim_patience patience = { 0 };
	uint32_t left = 0;

	for (with = exchange->with; with < exchange->end; with++) {
		if (likely(with->draft))
			post(with);
	}
	for (with = exchange->with; with < exchange->end; with++) {
		if (likely(with->draft))
			meet(with, &patience);
	}
	for (uint32_t i = 0; i < count; i++) {
		with = exchange->messages[i].with;
		if (unlikely(!with->unread)) {
			ops[left++] = ops[i];
		} else if (ops[i].opcode == FERRY_OP_RECEIVE) {
			memcpy(exchange->messages[i].memory, with->unread, ops[i].length);
			with->unread += ops[i].length;
		} else {
			shim_mailbox_count(with->mailbox, &ops[i]);
		}
	}
	return left;
}

/* Rules most long batches out before anything is copied. */
static bool may_fit(const struct shim_group *group, const struct ferry_op *ops, uint32_t count)
{
	uint64_t bytes = 0;

	if (unlikely(!count || count > MAX_MESSAGES))
		return false;
	for (const struct ferry_op *op = ops; op < ops + count; op++) {
		if (unlikely(op->length > DATA_BYTES))
			return false;
		bytes += op->length;
	}
	return bytes <= 2 * DATA_BYTES * (group->size - 1);
}

int shim_submit_messages(struct shim_group *group, struct shim_stream *stream, struct ferry_op *ops,
			 uint32_t count)
{
	struct exchange exchange;
	uint32_t left = count;

	if (unlikely(!may_fit(group, ops, count) || !shim_stream_seize(stream)))
		return shim_stream_submit(stream, ops, count, NULL);
	if (likely(shim_mailboxes_take(group))) {
		if (likely(write_letters(&exchange, group, ops, count)))
			left = post_and_deliver(&exchange, ops, count);
		shim_mailboxes_give_back(group);
	}
	return shim_finish_in_driver(group, stream, ops, left, count, NULL);
}
