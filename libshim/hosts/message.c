// SPDX-License-Identifier: MIT
/*
 * Sends and receives between hosts. They pair as in the driver: the k-th of each, on one lane.
 *
 * The receiver says READY, the sender compares and sends DATA, and the receiver says END. So a send
 * waits for its receive at every size, and a mismatch writes nothing. An end that fails says END
 * with its error, which keeps its place and fails its partner.
 */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/device/ioctl.h"
#include "hosts/private.h"

/* What the partner has last said of a message that has not started here. */
struct early_message {
	struct message_key key;
	struct record record;
};

static int compare_keys(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct message_key));
}

static void *find(void *const *tree, const struct message_key *key)
{
	void **node = tfind(key, tree, compare_keys);

	return node ? *node : NULL;
}

static struct record record_of(const struct transfer *transfer, enum record_kind kind)
{
	const struct party *party = transfer->batch->party;

	return (struct record){
		.kind = kind,
		.lane = transfer->key.lane,
		.side = transfer->key.side,
		.notice = !!(transfer->op.flags & FERRY_OP_NOTICE),
		.tag = party->tag,
		.rank = party->rank,
		.number = transfer->key.number,
		.words = { transfer->op.length, transfer->op.value },
	};
}

static void end(struct transfer *transfer, uint32_t error, const uint64_t *detail)
{
	struct record record = record_of(transfer, RECORD_END);

	record.error = error;
	party_post(transfer->batch->party, transfer->key.peer, record);
	transfer_finish(transfer, error, transfer->key.peer, detail);
}

void message_fail(struct transfer *transfer, uint32_t error)
{
	end(transfer, error, NULL);
}

void message_unlist(struct transfer *transfer)
{
	link_end_sending(transfer);
	tdelete(transfer, &transfer->batch->party->messages, compare_keys);
}

/* Copies the message's next bytes. The HOST operation has counted them on the link already. */
static int copy(struct transfer *transfer, const void *address, size_t bytes)
{
	struct ferry_buffer_copy args = {
		.flags = transfer->key.side == RECEIVER ? FERRY_COPY_TO_BUFFER : 0,
		.handle = buffer_of(&transfer->op),
		.offset = offset_of(&transfer->op) + transfer->moved,
		.address = (uintptr_t)address,
		.length = bytes,
	};

	transfer->moved += bytes;
	return bytes ? shim_sys_buffer_copy(&args) : 0;
}

size_t message_write_data(struct transfer *transfer, uint8_t *to, size_t room)
{
	struct record record = record_of(transfer, RECORD_DATA);
	int err;

	record.words[0] = transfer->moved;
	record.payload_bytes = MIN(transfer->op.length - transfer->moved, room - sizeof(record));
	memcpy(to, &record, sizeof(record));
	link_end_sending(transfer);
	err = copy(transfer, to + sizeof(record), record.payload_bytes);
	if (err) {
		message_fail(transfer, -err);
		return 0;
	}
	if (transfer->moved < transfer->op.length)
		link_begin_sending(transfer);
	return sizeof(record) + record.payload_bytes;
}

static void meet_partner(struct transfer *transfer, const struct record *record)
{
	transfer->state = TRANSFER_MOVING;
	if (!record->notice != !(transfer->op.flags & FERRY_OP_NOTICE))
		shim_stream_leave_notice(transfer->batch->stream, transfer->op.cookie,
					 transfer->key.peer);
}

static bool hear_ready(struct transfer *send, const struct record *record)
{
	if (send->key.side != SENDER || send->state != TRANSFER_WAITING)
		return false;
	if (record->words[0] != send->op.length) {
		end(send, EMSGSIZE, record->words);
	} else if (record->words[1] != send->op.value) {
		end(send, EPROTOTYPE, record->words);
	} else {
		meet_partner(send, record);
		link_begin_sending(send);
	}
	return true;
}

static bool hear_data(struct transfer *receive, const struct record *record, const void *payload)
{
	int err;

	if (receive->key.side != RECEIVER || record->words[0] != receive->moved ||
	    record->payload_bytes > receive->op.length - receive->moved)
		return false;
	if (receive->state == TRANSFER_WAITING)
		meet_partner(receive, record);
	err = copy(receive, payload, record->payload_bytes);
	if (err || receive->moved == receive->op.length)
		end(receive, -err, NULL);
	return true;
}

static bool hear_end(struct transfer *transfer, const struct record *record)
{
	const uint64_t cause[3] = { record->error };
	uint32_t peer = transfer->key.peer;

	if (record->error == EMSGSIZE || record->error == EPROTOTYPE)
		transfer_finish(transfer, record->error, peer, record->words);
	else if (record->error)
		transfer_finish(transfer, EREMOTEIO, peer, cause);
	else if (transfer->key.side == SENDER && transfer->state == TRANSFER_MOVING &&
		 !transfer->is_sending)
		transfer_finish(transfer, 0, peer, NULL);
	else
		return false;
	return true;
}

static bool hear(struct transfer *transfer, const struct record *record, const void *payload)
{
	if (record->kind == RECORD_READY)
		return hear_ready(transfer, record);
	if (record->kind == RECORD_DATA)
		return hear_data(transfer, record, payload);
	return hear_end(transfer, record);
}

static bool keep_early(struct party *party, const struct message_key *key,
		       const struct record *record)
{
	struct early_message *early = find(&party->early_messages, key);

	if (early) {
		early->record = *record;
		return true;
	}
	early = malloc(sizeof(*early));
	if (early)
		*early = (struct early_message){ *key, *record };
	if (early && keep_record(party->session) &&
	    tsearch(early, &party->early_messages, compare_keys))
		return true;
	free(early);
	return false;
}

bool message_hear(struct party *party, const struct record *record, const void *payload)
{
	const struct message_key key = { record->number, record->rank, record->lane,
					 !record->side };
	struct transfer *transfer = find(&party->messages, &key);

	if (transfer)
		return hear(transfer, record, payload);
	/* This end has failed, and the partner is about to hear of that. */
	if (key.number < party->peers[key.peer].started[key.lane][key.side])
		return true;
	return record->kind != RECORD_DATA && keep_early(party, &key, record);
}

static bool take_early(struct party *party, const struct message_key *key, struct record *record)
{
	struct early_message *early = find(&party->early_messages, key);

	if (!early)
		return false;
	*record = early->record;
	tdelete(early, &party->early_messages, compare_keys);
	free(early);
	party->session->kept_records--;
	return true;
}

static uint64_t id_of(const struct party *party, const struct message_key *key)
{
	bool sends = key->side == SENDER;
	const uint64_t words[] = { party->tag, key->lane, key->number,
				   sends ? party->rank : key->peer,
				   sends ? key->peer : party->rank };

	return shim_hash(shim_hash(SHIM_HASH_START, party->session->name, NONCE_BYTES), words,
			 sizeof(words));
}

void message_start(struct transfer *transfer, uint32_t error)
{
	struct party *party = transfer->batch->party;
	struct message_key *key = &transfer->key;
	struct record early;
	bool has_early;

	if (transfer->batch->disagreed) {
		transfer_finish(transfer, error, FERRY_NO_RANK, NULL);
		return;
	}
	*key = (struct message_key){ .peer = shim_message_peer(&transfer->op),
				     .lane = transfer->op.lane,
				     .side = transfer->op.opcode == FERRY_OP_RECEIVE };
	key->number = party->peers[key->peer].started[key->lane][key->side]++;
	has_early = take_early(party, key, &early);
	if (!error)
		transfer_announce(transfer, id_of(party, key));
	if (has_gone(&party->peers[key->peer])) {
		transfer_finish(transfer, EPIPE, key->peer, NULL);
		return;
	}
	transfer_await(transfer, key->peer);
	if (error || !tsearch(transfer, &party->messages, compare_keys))
		message_fail(transfer, error ?: ENOMEM);
	else if (has_early && !hear(transfer, &early, NULL))
		watch_condemn(transfer->awaited, FATE_BROKEN);
	else if (!has_early && key->side == RECEIVER)
		party_post(party, key->peer, record_of(transfer, RECORD_READY));
}

void messages_forget(struct party *party)
{
	struct record unwanted;

	while (party->early_messages)
		take_early(party, *(const struct message_key **)party->early_messages, &unwanted);
}
