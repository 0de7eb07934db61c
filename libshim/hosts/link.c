// SPDX-License-Identifier: MIT
/* Packs the records for each rank into packets, and hands those that come in to their readers. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/host.h"
#include "hosts/private.h"

/* The transport may hold so many packets for one rank. */
#define WINDOW 2
/* A link sends so many before the thread looks at anything else. */
#define PACKETS_PER_ROUND 8

/* A session makes this many packets of the full size, and keeps them. Further ones are small. */
#define MAX_LARGE_PACKETS 32

struct packet {
	SLIST_ENTRY(packet) spare;
	struct link *link;
	size_t room;
	uint8_t bytes[];
};

static uint32_t lowest_on_host(const struct session *session, uint32_t rank)
{
	const struct link *links = session->links;
	uint32_t lowest = 0;

	if (rank && links[rank - 1].card.host == links[rank].card.host)
		return links[rank - 1].host;
	while (links[lowest].card.host != links[rank].card.host)
		lowest++;
	return lowest;
}

static int refuse_roster(void)
{
	return shim_fail(-EPROTO, "the root has sent a malformed list of ranks");
}

int links_create(struct session *session, struct reader roster)
{
	session->links = calloc(session->size, sizeof(*session->links));
	if (!session->links)
		return shim_no_memory();
	for (struct link *link = session->links; link < session->links + session->size; link++) {
		link->session = session;
		link->probe.fd = -1;
		TAILQ_INIT(&link->sending);
	}
	for (uint32_t rank = 0; rank < session->size; rank++) {
		struct link *link = &session->links[rank];
		const void *address;

		if (!read_card(&roster, &link->card, &address))
			return refuse_roster();
		link->address = malloc(link->card.address_bytes);
		if (!link->address)
			return shim_no_memory();
		memcpy(link->address, address, link->card.address_bytes);
		link->host = lowest_on_host(session, rank);
		link->pid = waits_pid_of(&link->card);
	}
	return roster.left || own_link(session)->card.host != shim_driver_id() ? refuse_roster() :
										 0;
}

void links_free(struct session *session)
{
	for (uint32_t rank = 0; session->links && rank < session->size; rank++)
		free(session->links[rank].address);
	free(session->links);
	for (struct packet *packet; (packet = SLIST_FIRST(&session->spare_packets)); free(packet))
		SLIST_REMOVE_HEAD(&session->spare_packets, spare);
}

static void set_busy(struct link *link, bool busy)
{
	if (busy && !link->is_busy)
		TAILQ_INSERT_TAIL(&link->session->busy_links, link, busy);
	if (!busy && link->is_busy)
		TAILQ_REMOVE(&link->session->busy_links, link, busy);
	link->is_busy = busy;
}

/* The next tick probes the rank, to find out why. */
void link_break(void *argument)
{
	struct link *link = argument;

	if (!link->broken)
		link->next_probe = 0;
	link->broken = true;
}

void link_disconnect(struct link *link)
{
	link->broken = true;
	if (link->endpoint)
		link->session->transport->disconnect(link->session->worker, link->endpoint);
	link->endpoint = NULL;
	free(link->outbox.at);
	memset(&link->outbox, 0, sizeof(link->outbox));
	link->outbox_start = 0;
	set_busy(link, false);
}

void link_post(struct link *link, const struct record *record, const void *payload)
{
	size_t end = link->outbox.count, bytes = sizeof(*record) + record->payload_bytes;

	if (link->broken)
		return;
	if (shim_array_reserve(&link->outbox, end + bytes)) {
		link_break(link);
		return;
	}
	memcpy(link->outbox.at + end, record, sizeof(*record));
	if (record->payload_bytes)
		memcpy(link->outbox.at + end + sizeof(*record), payload, record->payload_bytes);
	link->outbox.count += bytes;
	set_busy(link, true);
}

void link_begin_sending(struct transfer *transfer)
{
	TAILQ_INSERT_TAIL(&transfer->awaited->sending, transfer, turn);
	transfer->is_sending = true;
	set_busy(transfer->awaited, true);
}

void link_end_sending(struct transfer *transfer)
{
	if (transfer->is_sending)
		TAILQ_REMOVE(&transfer->awaited->sending, transfer, turn);
	transfer->is_sending = false;
}

static size_t take_from_outbox(struct link *link, uint8_t *to, size_t room)
{
	size_t taken = 0;

	while (link->outbox_start < link->outbox.count) {
		const uint8_t *next = link->outbox.at + link->outbox_start;
		struct record record;
		size_t bytes;

		memcpy(&record, next, sizeof(record));
		bytes = sizeof(record) + record.payload_bytes;
		if (bytes > room - taken)
			return taken;
		memcpy(to + taken, next, bytes);
		taken += bytes;
		link->outbox_start += bytes;
	}
	link->outbox_start = link->outbox.count = 0;
	return taken;
}

/* Other records go first, so that no message waits behind another's data. */
static size_t fill(struct link *link, uint8_t *bytes, size_t room)
{
	struct session *session = link->session;
	struct packet_header header = { .sender = session->rank,
					.receiver = link - session->links };
	size_t length = sizeof(header);

	memcpy(header.session, session->name, NONCE_BYTES);
	memcpy(bytes, &header, sizeof(header));
	length += take_from_outbox(link, bytes + length, room - length);
	while (!TAILQ_EMPTY(&link->sending) && room - length > sizeof(struct record))
		length += message_write_data(TAILQ_FIRST(&link->sending), bytes + length,
					     room - length);
	return length;
}

static struct packet *take_packet(struct link *link)
{
	struct session *session = link->session;
	struct packet *packet = SLIST_FIRST(&session->spare_packets);
	size_t room = session->large_packets < MAX_LARGE_PACKETS ? PACKET_BYTES :
								   SMALL_PACKET_BYTES;

	if (packet) {
		SLIST_REMOVE_HEAD(&session->spare_packets, spare);
	} else {
		packet = malloc(sizeof(*packet) + room);
		if (!packet)
			return NULL;
		packet->room = room;
		session->large_packets += room == PACKET_BYTES;
	}
	packet->link = link;
	link->packets_in_flight++;
	return packet;
}

void link_packet_sent(void *argument)
{
	struct packet *packet = argument;

	packet->link->packets_in_flight--;
	packet->link->session->packets_moved++;
	if (packet->room == PACKET_BYTES)
		SLIST_INSERT_HEAD(&packet->link->session->spare_packets, packet, spare);
	else
		free(packet);
}

static bool connect_link(struct link *link)
{
	struct session *session = link->session;
	uint8_t address[MAX_ADDRESS_BYTES] = { 0 };

	memcpy(address, link->address, link->card.address_bytes);
	link->endpoint = session->transport->connect(session->worker, address, link);
	return link->endpoint;
}

static bool send_packet(struct link *link)
{
	struct session *session = link->session;
	struct packet *packet;
	size_t length;

	if (link != own_link(session) && !link->endpoint && !connect_link(link))
		return false;
	packet = take_packet(link);
	if (!packet)
		return false;
	length = fill(link, packet->bytes, packet->room);
	if (link != own_link(session))
		return session->transport->send(link->endpoint, packet->bytes, length, packet);
	links_receive(session, packet->bytes, length);
	link_packet_sent(packet);
	return true;
}

static bool has_work(const struct link *link)
{
	return !link->broken && (link->outbox.count || !TAILQ_EMPTY(&link->sending));
}

static bool can_send(const struct link *link)
{
	return has_work(link) && link->packets_in_flight < WINDOW;
}

bool links_flush(struct session *session)
{
	struct link *link, *next;
	bool more = false;

	/*
	 * A packet to this rank itself may make more links busy, and they join the end of the list.
	 */
	TAILQ_FOREACH(link, &session->busy_links, busy) {
		for (int i = 0; i < PACKETS_PER_ROUND && can_send(link); i++) {
			if (!send_packet(link))
				link_break(link);
		}
	}
	for (link = TAILQ_FIRST(&session->busy_links); link; link = next) {
		next = TAILQ_NEXT(link, busy);
		more |= can_send(link);
		set_busy(link, has_work(link));
	}
	return more;
}

static bool hear(struct link *link, const struct record *record, const void *payload)
{
	switch (record->kind) {
	case RECORD_FAREWELL:
		link->farewells_due -= link->farewells_due > 0;
		return true;
	case RECORD_LOSS:
		return watch_hear(link, record);
	case RECORD_QUESTION:
	case RECORD_ANSWER:
		return waits_hear(link, record, payload);
	default:
		return parties_hear(link, record, payload);
	}
}

void links_receive(void *argument, const void *bytes, size_t length)
{
	struct reader reader = { bytes, length };
	struct session *session = argument;
	struct packet_header header;
	struct link *link;

	if (!session->links || session->stopping || !read_into(&reader, &header, sizeof(header)) ||
	    sodium_memcmp(header.session, session->name, NONCE_BYTES) ||
	    header.sender >= session->size || header.receiver != session->rank)
		return;
	link = &session->links[header.sender];
	link->was_heard = true;
	session->packets_moved++;
	while (reader.left && !link->lost && link->fate != FATE_BROKEN) {
		struct record record;
		const void *payload;

		if (!read_record(&reader, &record, &payload) || !hear(link, &record, payload)) {
			watch_condemn(link, FATE_BROKEN);
			return;
		}
	}
}
