// SPDX-License-Identifier: MIT
/* Exchanges short messages in letters, each of which has all that a batch sends to one peer. */
#include <string.h>

#include "core/comm/letters.h"
#include "core/comm/messages.h"
#include "core/comm/private.h"
#include "core/memory/alias.h"

#define MAX_MESSAGES 128
/* With fewer, the meeting would cost what the merging saves. */
#define MIN_MERGED_MESSAGES 8

#define DATA_BYTES (SHIM_LETTER_BYTES - sizeof(struct letter))

struct exchange {
	struct mail mail;
	struct {
		struct correspondence *with;
		void *memory;
	} messages[MAX_MESSAGES];
};

/* Adds a message to its letter, or gives that letter up. Returns the message's memory. */
static void *add_message(struct correspondence *with, enum side side, const struct ferry_op *op)
{
	void *memory = side == SENDS ? shim_alias(op->src, op->src_offset) :
				       shim_alias(op->dst, op->dst_offset);
	uint64_t offset = with->bytes[side];

	list_message(with, side, op);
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
	exchange->mail.end = exchange->mail.with;
	for (uint32_t i = 0; i < count; i++) {
		const struct ferry_op *op = &ops[i];
		struct correspondence *with = correspondence_of(&exchange->mail, group, op);

		if (unlikely(!with))
			return false;
		exchange->messages[i].with = with;
		exchange->messages[i].memory = op->opcode == FERRY_OP_SEND ?
						       add_message(with, SENDS, op) :
						       add_message(with, RECEIVES, op);
	}
	return true;
}

/* Finishes the messages that meet, and moves the others to the front. Returns their number. */
static uint32_t deliver(struct exchange *exchange, struct ferry_op *ops, uint32_t count)
{
	uint32_t left = 0;

	post_and_meet(&exchange->mail, LETTER_OF_DATA);
	for (uint32_t i = 0; i < count; i++) {
		struct correspondence *with = exchange->messages[i].with;

		if (unlikely(!with->unread)) {
			ops[left++] = ops[i];
		} else if (ops[i].opcode == FERRY_OP_RECEIVE) {
			memcpy(exchange->messages[i].memory, with->unread, ops[i].length);
			with->unread += ops[i].length;
		} else {
			shim_mailbox_count(with->mailbox, ops[i].link, ops[i].length, 1);
		}
	}
	return left;
}

/* Rules most long batches out before anything is copied. */
static bool may_fit(const struct shim_group *group, const struct ferry_op *ops, uint32_t count)
{
	uint64_t room = 2 * DATA_BYTES * (group->size - 1), bytes = 0;

	if (unlikely(!count || count > MAX_MESSAGES))
		return false;
	for (const struct ferry_op *op = ops; op < ops + count; op++) {
		bytes += op->length;
		if (unlikely(op->length > DATA_BYTES || bytes > room))
			return false;
	}
	return true;
}

int shim_submit_messages(struct shim_group *group, struct shim_stream *stream, struct ferry_op *ops,
			 uint32_t count)
{
	bool is_short = may_fit(group, ops, count);
	struct exchange exchange;
	uint32_t left = count;
	int err;

	if (unlikely((!is_short && count < MIN_MERGED_MESSAGES) || !shim_stream_seize(stream)))
		return shim_stream_submit(stream, ops, count, NULL);
	if (unlikely(!shim_mailboxes_take(group)))
		return shim_stream_submit_seized(stream, ops, count, NULL);
	if (likely(is_short && write_letters(&exchange, group, ops, count)))
		left = deliver(&exchange, ops, count);
	if (unlikely(left == count && count >= MIN_MERGED_MESSAGES))
		left = shim_merge_runs(group, ops, count);
	/* The mailboxes are kept until here, so that runs start in the order of their meetings. */
	err = shim_finish_in_driver(group, stream, ops, left, count, NULL);
	shim_mailboxes_give_back(group);
	return err;
}
