// SPDX-License-Identifier: GPL-2.0-only
/*
 * A transport with imaginary ranks behind it. It runs in the session's thread, and so can look at
 * what the rank waits for. It writes the right record for that, and then mostly damages it.
 */
#include <sys/eventfd.h>
#include <sys/param.h>

#include "fuzz.h"

#define PACKETS_PER_TURN 16
#define MOST_DATA_BYTES 4096
#define MOST_TOLD_WAITS 6

struct peers peers;

struct worker {
	const struct transport_events *events;
	struct session *session;
	uint64_t random;
	int descriptor;
	uint32_t asked; /* The latest question went to this rank. */
	uint64_t question;
};

/* One record from a rank of the session. */
struct draft {
	uint64_t *random;
	const struct link *sender;
	struct record record;
	struct bytes payload;
};

/* Otherwise a session would end with its first nonsense, and most packets would go unread. */
void real_condemn(struct link *link, enum fate fate) __asm__("__real_watch_condemn");
void lenient_condemn(struct link *link, enum fate fate) __asm__("__wrap_watch_condemn");

void lenient_condemn(struct link *link, enum fate fate)
{
	peers.refused++;
	if (peers.temper == DYING)
		real_condemn(link, fate);
}

static void begin_record(struct draft *draft, const struct party *party, uint32_t rank,
			 enum record_kind kind)
{
	draft->sender = party->peers[rank].link;
	draft->record = (struct record){ .kind = kind, .tag = party->tag, .rank = rank };
}

static uint32_t draw_peer(uint64_t *random, const struct party *party)
{
	return (party->rank + 1 + below(random, party->size - 1)) % party->size;
}

static void draft_message(struct draft *draft, const struct party *party,
			  const struct transfer *transfer)
{
	const uint64_t left = transfer->op.length - transfer->moved;
	struct record *record = &draft->record;

	begin_record(draft, party, transfer->key.peer,
		     transfer->state == TRANSFER_WAITING ? RECORD_READY : RECORD_END);
	record->lane = transfer->key.lane;
	record->side = !transfer->key.side;
	record->number = transfer->key.number;
	record->notice = !!(transfer->op.flags & FERRY_OP_NOTICE);
	record->words[0] = transfer->op.length;
	record->words[1] = transfer->op.value;
	if (transfer->key.side == SENDER)
		return;
	record->kind = RECORD_DATA;
	record->words[2] = transfer->moved;
	record->needs_ready = below(draft->random, 2);
	record->followed = below(draft->random, 2);
	/* Data for a receive that has not started is kept for it. */
	if (one_in(draft->random, 8)) {
		record->number += 1 + below(draft->random, 3);
		record->words[2] = 0;
	}
	/* Data that is too long is damage of its own, since two fields must agree on it. */
	draft->payload.count = one_in(draft->random, 2) ? left : below(draft->random, left + 9);
	draft->payload.count = MIN(draft->payload.count, MOST_DATA_BYTES);
	memset(draft->payload.at, 1, draft->payload.count);
}

static void draft_agreement(struct draft *draft, const struct party *party)
{
	const struct ferry_op *op = &party->agreement->op;
	struct record *record = &draft->record;

	if (party->rank != CHAIR) {
		begin_record(draft, party, CHAIR, RECORD_VERDICT);
		record->number = party->next_round - 1;
	} else {
		begin_record(draft, party, draw_peer(draft->random, party), RECORD_VOTE);
		record->number = party->peers[record->rank].next_round;
	}
	record->words[0] = op->src_offset;
	record->words[1] = op->length;
	record->words[2] = op->value;
}

/* The waits lead on to the session's other ranks, and back to this one. */
static void draft_answer(struct draft *draft, const struct worker *worker)
{
	const struct session *session = worker->session;

	draft->sender = &session->links[worker->asked];
	draft->record = (struct record){ .kind = RECORD_ANSWER, .number = worker->question };
	for (uint32_t count = 1 + below(draft->random, MOST_TOLD_WAITS); count; count--) {
		const uint32_t peer = below(draft->random, session->size);
		const size_t start = draft->payload.count;
		struct told_wait told = { .peer_host = session->links[peer].card.host };

		told.entry.op.opcode = below(draft->random, FERRY_OP_HOST + 1);
		told.entry.target = one_in(draft->random, 2) ?
					    FERRY_TARGET_RANK :
					    below(draft->random, FERRY_TARGET_HOST + 1);
		told.entry.rank = draft->sender - session->links;
		told.entry.peer = peer;
		told.entry.peer_pid = session->links[peer].card.pid;
		told.entry.waited_ns = UINT32_MAX;
		append(&draft->payload, &told, sizeof(told));
		if (one_in(draft->random, 2))
			damage(draft->random, &draft->payload, start);
	}
}

static void draft_anything(struct draft *draft, const struct party *party)
{
	static const uint32_t errors[] = { 0, FATE_DIED, FATE_SILENT, EMSGSIZE, EBADE, ETIMEDOUT };
	uint64_t *random = draft->random;

	begin_record(draft, party, draw_peer(random, party), 1 + below(random, RECORD_ANSWER));
	draft->record.peer = below(random, party->size + 1);
	draft->record.error = errors[below(random, COUNT_OF(errors))];
	draft->record.side = below(random, 2);
	draft->record.number = below(random, 8);
}

/* Returns false if the party waits for nothing. */
static bool draft_for_party(struct draft *draft, const struct party *party)
{
	const struct transfer *transfer = TAILQ_FIRST(&party->running);

	if (!transfer)
		return false;
	while (TAILQ_NEXT(transfer, node) && one_in(draft->random, 2))
		transfer = TAILQ_NEXT(transfer, node);
	if (one_in(draft->random, 4))
		draft_anything(draft, party);
	else if (transfer == party->agreement)
		draft_agreement(draft, party);
	else
		draft_message(draft, party, transfer);
	return true;
}

static bool draft_record(struct draft *draft, const struct worker *worker)
{
	const struct session *session = worker->session;
	const struct party *party;

	for (uint32_t rank = 0; rank < session->size; rank++) {
		draft->sender = &session->links[rank];
		draft->record = (struct record){ .kind = RECORD_FAREWELL };
		if (rank != session->rank && draft->sender->farewells_due && !draft->sender->fate)
			return true;
	}
	if (peers.temper >= STALLING && session->question && worker->question) {
		draft_answer(draft, worker);
		return true;
	}
	LIST_FOREACH(party, &session->parties, in_session) {
		if (peers.temper >= WORKING && draft_for_party(draft, party))
			return true;
	}
	return false;
}

static bool is_fatal(const struct bytes *packet, const struct session *session)
{
	struct reader reader = { packet->at, packet->count };
	struct record record;

	if (!read_bytes(&reader, sizeof(struct packet_header)) ||
	    !read_into(&reader, &record, sizeof(record)))
		return false;
	return record.kind == RECORD_LEFT ||
	       (record.kind == RECORD_LOSS && record.peer < session->size);
}

static void write_packet(struct draft *draft, const struct session *session, struct bytes *packet)
{
	struct packet_header header = { .sender = draft->sender - session->links,
					.receiver = session->rank };

	memcpy(header.session, session->name, NONCE_BYTES);
	draft->record.payload_bytes = draft->payload.count;
	append(packet, &header, sizeof(header));
	append(packet, &draft->record, sizeof(draft->record));
	append(packet, draft->payload.at, MIN(draft->payload.count, MOST_DATA_BYTES));
	if (peers.temper >= WORKING && !one_in(draft->random, 4))
		damage(draft->random, packet,
		       one_in(draft->random, 6) ? NONCE_BYTES : sizeof(header));
}

/* The packet has a block of its own, so that a read beyond it shows. */
static void deliver(struct worker *worker, const struct bytes *packet)
{
	void *copy = malloc(packet->count);

	MUST(copy);
	worker->events->received(worker->session, memcpy(copy, packet->at, packet->count),
				 packet->count);
	free(copy);
	peers.packets++;
}

static bool progress(struct worker *worker)
{
	struct draft draft;
	struct bytes packet;

	draft.random = &worker->random;
	for (int i = 0; i < PACKETS_PER_TURN; i++) {
		draft.payload.count = packet.count = 0;
		if (!draft_record(&draft, worker))
			return i > 0;
		peers.answers += draft.record.kind == RECORD_ANSWER;
		write_packet(&draft, worker->session, &packet);
		if (peers.temper == DYING || !is_fatal(&packet, worker->session))
			deliver(worker, &packet);
	}
	return true;
}

static int open_worker(const char *interface, const struct transport_events *events, void *owner,
		       struct worker **worker)
{
	*worker = malloc(sizeof(**worker));
	MUST(*worker);
	**worker = (struct worker){ events, owner, peers.seed, .descriptor = eventfd(0, 0) };
	return 0;
}

static void close_worker(struct worker *worker)
{
	close(worker->descriptor);
	free(worker);
}

static size_t give_address(struct worker *worker, const void **address)
{
	*address = "here";
	return sizeof("here");
}

static int give_descriptor(struct worker *worker)
{
	return worker->descriptor;
}

/* The rank may have come to wait for something since the last turn. */
static bool arm(struct worker *worker)
{
	struct draft draft;

	draft.random = &(uint64_t){ 0 };
	draft.payload.count = 0;
	return !draft_record(&draft, worker);
}

static struct endpoint *connect_worker(struct worker *worker, const void *address, void *link)
{
	return (struct endpoint *)worker;
}

/* Whatever it has heard, the rank writes only what another could read. */
static bool take_packet(struct endpoint *endpoint, const void *bytes, size_t length, void *packet)
{
	struct reader reader = { bytes, length };
	struct worker *worker = (struct worker *)endpoint;
	struct packet_header header;
	struct record record;
	const void *payload;

	MUST(length <= PACKET_BYTES && read_into(&reader, &header, sizeof(header)));
	while (reader.left) {
		MUST(read_record(&reader, &record, &payload));
		if (record.kind == RECORD_QUESTION) {
			worker->asked = header.receiver;
			worker->question = record.number;
		}
	}
	worker->events->sent(packet);
	return true;
}

static void disconnect(struct worker *worker, struct endpoint *endpoint)
{
}

const struct transport ferry_ucx = {
	.open = open_worker,
	.address = give_address,
	.descriptor = give_descriptor,
	.arm = arm,
	.progress = progress,
	.connect = connect_worker,
	.send = take_packet,
	.disconnect = disconnect,
	.close = close_worker,
};
