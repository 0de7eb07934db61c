// SPDX-License-Identifier: MIT
/*
 * Sends and receives between hosts. They pair as in the driver: the k-th of each, on one lane.
 *
 * The sender begins with as much DATA as its credit allows, which the other rank keeps until the
 * receive starts. Any more is sent once the receiver has said READY. The receiver says END when it
 * has all. So a send waits for its receive at every size. Whoever first sees both lengths and types
 * compares them, before anything is written. An end that fails says END with its error, which keeps
 * its place and fails its partner.
 */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/clock.h"
#include "core/device/ioctl.h"
#include "hosts/private.h"

/* The send of data that has been kept for longer may have timed out, or been aborted, just now. */
#define FRESH_NS (20 * NSEC_PER_MSEC)

static struct record record_of(const struct transfer *transfer, enum record_kind kind)
{
	const struct party *party = transfer->batch->party;

	return (struct record){
		.kind = kind,
		.lane = transfer->key.lane,
		.side = transfer->key.side,
		.notice = !!(transfer->op.flags & FERRY_OP_NOTICE),
		.tag = party->tag,
		.needs_data = !!transfer->unconfirmed,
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

static struct peer *peer_of(const struct transfer *transfer)
{
	return &transfer->batch->party->peers[transfer->key.peer];
}

static void return_credit(struct transfer *send)
{
	peer_of(send)->bytes_lent -= send->lent;
	send->lent = 0;
}

void message_unlist(struct transfer *transfer)
{
	early_free(transfer->unconfirmed);
	transfer->unconfirmed = NULL;
	return_credit(transfer);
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

/*
 * A send that is followed gets no END after READY, as that would leave the wire idle for a round
 * trip. Its receive has started, and the END of the next send will vouch for it.
 */
static void finish_if_followed(struct transfer *send)
{
	if (send->state == TRANSFER_MOVING && send->followed)
		transfer_finish(send, 0, send->key.peer, NULL);
}

size_t message_write_data(struct transfer *transfer, uint8_t *to, size_t room)
{
	uint64_t allowed = transfer->state == TRANSFER_MOVING ? transfer->op.length :
								transfer->lent;
	struct record record = record_of(transfer, RECORD_DATA);
	int err;

	record.words[2] = transfer->moved;
	record.needs_ready = allowed < transfer->op.length;
	record.followed = transfer->followed;
	record.payload_bytes = MIN(allowed - transfer->moved, room - sizeof(record));
	memcpy(to, &record, sizeof(record));
	link_end_sending(transfer);
	err = copy(transfer, to + sizeof(record), record.payload_bytes);
	if (err) {
		message_fail(transfer, -err);
		return 0;
	}
	if (transfer->moved < allowed)
		link_begin_sending(transfer);
	else
		finish_if_followed(transfer);
	return sizeof(record) + record.payload_bytes;
}

/* Returns false if the two ends differ, and have therefore failed. */
static bool meet_partner(struct transfer *transfer, const struct record *record)
{
	if (record->words[0] != transfer->op.length || record->words[1] != transfer->op.value) {
		end(transfer, record->words[0] != transfer->op.length ? EMSGSIZE : EPROTOTYPE,
		    record->words);
		return false;
	}
	transfer->state = TRANSFER_MOVING;
	if (!record->notice != !(transfer->op.flags & FERRY_OP_NOTICE))
		shim_stream_leave_notice(transfer->batch->stream, transfer->op.cookie,
					 transfer->key.peer);
	return true;
}

static void say_ready(struct transfer *receive)
{
	if (!receive->said_ready)
		party_post(receive->batch->party, receive->key.peer,
			   record_of(receive, RECORD_READY));
	receive->said_ready = true;
}

static bool hear_ready(struct transfer *send, const struct record *record)
{
	if (send->key.side != SENDER || send->state != TRANSFER_WAITING)
		return false;
	if (!meet_partner(send, record))
		return true;
	return_credit(send);
	if (send->is_sending)
		return true;
	if (send->moved < send->op.length || !send->op.length || record->needs_data)
		link_begin_sending(send);
	else
		finish_if_followed(send);
	return true;
}

static bool hear_data(struct transfer *receive, const struct record *record, const void *payload)
{
	int err;

	if (receive->key.side != RECEIVER)
		return false;
	if (receive->state == TRANSFER_WAITING && !meet_partner(receive, record))
		return true;
	if (record->words[2] != receive->moved ||
	    record->payload_bytes > receive->op.length - receive->moved)
		return false;
	err = copy(receive, payload, record->payload_bytes);
	if (!err && receive->moved < receive->op.length) {
		if (record->needs_ready || record->followed)
			say_ready(receive);
	} else if (!err && record->followed && receive->said_ready) {
		transfer_finish(receive, 0, receive->key.peer, NULL);
	} else {
		end(receive, -err, NULL);
	}
	return true;
}

/* Any further DATA shows that the send still stands. */
static bool confirm(struct transfer *receive)
{
	struct early_message *early = receive->unconfirmed;
	bool makes_sense;

	receive->unconfirmed = NULL;
	makes_sense = hear_data(receive, &early->record, early->payload);
	early_free(early);
	return makes_sense;
}

static bool hear_end(struct transfer *transfer, const struct record *record)
{
	const uint64_t cause[3] = { record->error };
	uint32_t peer = transfer->key.peer;

	if (record->error == EMSGSIZE || record->error == EPROTOTYPE)
		transfer_finish(transfer, record->error, peer, record->words);
	else if (record->error)
		transfer_finish(transfer, EREMOTEIO, peer, cause);
	else if (transfer->key.side != SENDER || transfer->moved < transfer->op.length)
		return false;
	else if (transfer->state == TRANSFER_MOVING || meet_partner(transfer, record))
		transfer_finish(transfer, 0, peer, NULL);
	return true;
}

static bool hear(struct transfer *transfer, const struct record *record, const void *payload)
{
	if (record->kind == RECORD_READY)
		return hear_ready(transfer, record);
	if (record->kind != RECORD_DATA)
		return hear_end(transfer, record);
	if (transfer->unconfirmed && !confirm(transfer))
		return false;
	return transfer->state == TRANSFER_FINISHED || hear_data(transfer, record, payload);
}

bool message_hear(struct party *party, const struct record *record, const void *payload)
{
	const struct message_key key = { record->number, record->rank, record->lane,
					 !record->side };
	struct transfer **running = tfind(&key, &party->messages, compare_keys);

	if (running)
		return hear(*running, record, payload);
	/* This end has finished, and needs to hear no more. */
	if (key.number < party->peers[key.peer].started[key.lane][key.side])
		return true;
	return early_keep(party, &key, record, payload);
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

/* A receive that credit could fill says nothing yet, which mostly saves a packet. */
static void speak_first(struct transfer *transfer)
{
	uint64_t credit = early_credit(transfer->batch->party);
	struct peer *peer = peer_of(transfer);

	if (transfer->key.side == RECEIVER) {
		if (transfer->op.length > credit)
			say_ready(transfer);
		return;
	}
	if (peer->state == FERRY_RANK_PRESENT)
		transfer->lent = MIN(transfer->op.length, credit - peer->bytes_lent);
	peer->bytes_lent += transfer->lent;
	link_begin_sending(transfer);
}

/* This takes over @early. */
static void hear_early(struct transfer *transfer, struct early_message *early)
{
	if (transfer->key.side == RECEIVER && early->record.kind == RECORD_DATA &&
	    shim_now() - early->came_at > FRESH_NS) {
		transfer->unconfirmed = early;
		say_ready(transfer);
		return;
	}
	if (!hear(transfer, &early->record, early->payload))
		watch_condemn(transfer->awaited, FATE_BROKEN);
	early_free(early);
}

/* Returns false if the message has failed instead. */
static bool begin_waiting(struct transfer *transfer, uint32_t error)
{
	struct party *party = transfer->batch->party;

	if (has_gone(peer_of(transfer))) {
		transfer_finish(transfer, EPIPE, transfer->key.peer, NULL);
		return false;
	}
	transfer_await(transfer, transfer->key.peer);
	if (!error && tsearch(transfer, &party->messages, compare_keys))
		return true;
	message_fail(transfer, error ?: ENOMEM);
	return false;
}

void message_start(struct transfer *transfer, uint32_t error)
{
	struct party *party = transfer->batch->party;
	struct message_key *key = &transfer->key;
	struct early_message *early;

	if (transfer->batch->disagreed) {
		transfer_finish(transfer, error, FERRY_NO_RANK, NULL);
		return;
	}
	*key = (struct message_key){ .peer = shim_message_peer(&transfer->op),
				     .lane = transfer->op.lane,
				     .side = transfer->op.opcode == FERRY_OP_RECEIVE };
	key->number = peer_of(transfer)->started[key->lane][key->side]++;
	if (!error && shim_observer_lists()->remote_message_started[0])
		transfer_announce(transfer, id_of(party, key));
	early = early_take(party, key);
	if (!begin_waiting(transfer, error))
		early_free(early);
	else if (early)
		hear_early(transfer, early);
	else
		speak_first(transfer);
}
