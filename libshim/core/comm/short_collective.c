// SPDX-License-Identifier: MIT
/*
 * Holds a collective's agreement in the group's mailbox. If the collective is short, each letter
 * also has its rank's whole input, and each rank works out its own result from them. Ranks that
 * differ leave everything to the driver, which says how they differ.
 */
#include <string.h>

#include "core/comm/arithmetic.h"
#include "core/comm/mailbox.h"
#include "core/comm/private.h"
#include "core/memory/alias.h"

struct letter {
	/* Its note is set if the input is enclosed. Unless all have that, they only agree. */
	struct shim_envelope envelope;
	union shim_descriptor descriptor;
	char input[];
};

static const struct letter *letter_of(const struct shim_mailbox *mailbox, uint32_t rank)
{
	return shim_mailbox_letter(mailbox, rank);
}

/*
 * Tells whether the inputs fit. It uses only what the ranks agree on, so all give one answer. Every
 * rank reduces all inputs, which pays only while the driver would not divide that work either.
 */
static bool is_short(enum shim_collective_kind kind, const struct shim_collective *collective)
{
	uint64_t bytes = collective->send.count * collective->send.element_bytes;
	size_t room = shim_letter_bytes(collective->group, FERRY_NO_RANK) - sizeof(struct letter);

	if (kind == SHIM_REDUCE_SCATTER || kind == SHIM_SCATTER || kind == SHIM_ALL_TO_ALL)
		bytes *= collective->group->size;
	return kind <= SHIM_ALL_TO_ALL &&
	       bytes <= (collective->element ? SHIM_MIN_REDUCED_BLOCK_BYTES : room);
}

/* Copies the input into the letter, and finds the output. Returns false if it cannot do both. */
static bool enclose(const struct shim_collective *collective, struct letter *letter, char **output)
{
	struct shim_block in = collective->send.whole, out = collective->receive.whole;
	const void *input = in.bytes ? shim_alias(in.handle, in.offset) : NULL;

	*output = out.bytes ? shim_alias(out.handle, out.offset) : NULL;
	if ((in.bytes && !input) || (out.bytes && !*output))
		return false;
	if (input)
		memcpy(letter->input, input, in.bytes);
	return !collective->element ||
	       shim_can_reduce(letter->input, in.bytes, collective->element);
}

/* Reduces the inputs at @offset in the order in which @owner would have; see steps.c. */
static void reduce_as(uint32_t owner, const struct shim_collective *collective,
		      const struct shim_mailbox *mailbox, uint64_t offset, char *output)
{
	uint64_t bytes = collective->receive.whole.bytes;
	uint32_t size = mailbox->parties;

	memcpy(output, letter_of(mailbox, owner)->input + offset, bytes);
	for (uint32_t turn = 1, rank = owner; turn < size; turn++) {
		rank = (rank ?: size) - 1;
		shim_reduce(output, letter_of(mailbox, rank)->input + offset, bytes,
			    collective->element, collective->mode);
	}
}

static void write_result(enum shim_collective_kind kind, const struct shim_collective *collective,
			 const struct shim_mailbox *mailbox, char *output)
{
	uint64_t block = collective->receive.count * collective->receive.element_bytes;
	uint64_t own_offset = mailbox->party * block;

	switch (kind) {
	case SHIM_ALL_REDUCE:
		reduce_as(0, collective, mailbox, 0, output);
		break;
	case SHIM_REDUCE:
		reduce_as(collective->root, collective, mailbox, 0, output);
		break;
	case SHIM_REDUCE_SCATTER:
		reduce_as(mailbox->party, collective, mailbox, own_offset, output);
		break;
	case SHIM_BROADCAST:
		memcpy(output, letter_of(mailbox, collective->root)->input, block);
		break;
	case SHIM_SCATTER:
		memcpy(output, letter_of(mailbox, collective->root)->input + own_offset, block);
		break;
	default:
		for (uint32_t rank = 0; rank < mailbox->parties; rank++)
			memcpy(output + rank * block,
			       letter_of(mailbox, rank)->input +
				       (kind == SHIM_ALL_TO_ALL ? own_offset : 0),
			       block);
	}
}

uint32_t shim_collective_meet(enum shim_collective_kind kind,
			      const struct shim_collective *collective)
{
	struct shim_mailbox *mailbox = NULL;
	const struct shim_batch *batch = collective->batch;
	bool agreed, complete = is_short(kind, collective);
	struct letter *draft;
	struct shim_patience patience = { 0 };
	char *output = NULL;

	/* In a crowd, the driver lets the last rank to agree do the work of those that sleep. */
	if (complete || !shim_mailboxes_crowded(collective->group))
		mailbox = shim_mailbox_ready(collective->group, FERRY_NO_RANK);
	if (!mailbox)
		return 0;
	draft = shim_mailbox_draft(mailbox);
	complete = complete && enclose(collective, draft, &output);
	draft->envelope.format = SHIM_LETTER_FORMAT;
	draft->descriptor = collective->descriptor;
	draft->envelope.note = complete;
	shim_mailbox_post(mailbox);

	agreed = shim_mailbox_meet(mailbox, &patience);
	for (uint32_t rank = 0; agreed && rank < mailbox->parties; rank++) {
		const struct letter *letter = letter_of(mailbox, rank);

		agreed = letter->envelope.format == SHIM_LETTER_FORMAT &&
			 !memcmp(letter->descriptor.words, collective->descriptor.words,
				 sizeof(letter->descriptor.words));
		complete &= letter->envelope.note != 0;
	}
	shim_mailbox_judge(mailbox, agreed, &patience);
	if (!agreed || !complete)
		return agreed;

	if (output)
		write_result(kind, collective, mailbox, output);
	for (const struct ferry_op *op = batch->ops; op < batch->ops + batch->count; op++) {
		if (op->opcode == FERRY_OP_SEND)
			shim_mailbox_count(mailbox, op->link, op->length, 1);
	}
	return batch->count;
}
