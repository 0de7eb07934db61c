// SPDX-License-Identifier: MIT
/*
 * Who has joined a party, and who has gone. A child's ranks join when they like and connect only on
 * need, so a rank *greets* each rank that it deals with, and tells just those when it leaves.
 */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/fork.h"
#include "core/device/ioctl.h"
#include "hosts/private.h"

/* A stream can have this many operations, and each may send a record before its partner starts. */
#define MAX_KEPT_RECORDS (1 << 22)
#define READS_BEFORE_START 16

SHIM_PER_PROCESS pthread_mutex_t parties_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, party) parties;

struct party *party_of_group(const struct shim_group *group)
{
	struct party *party;

	LIST_FOREACH(party, &parties, in_process) {
		if (party->group == group)
			break;
	}
	return party;
}

struct party *party_of_handle(uint32_t handle)
{
	struct party *party;

	LIST_FOREACH(party, &parties, in_process) {
		if (party->handle == handle)
			break;
	}
	return party;
}

/* A receive must not take the data of a send whose failure has come too, and is still unread. */
static void answer_port(struct source *bell)
{
	struct party *party = container_of(bell, struct party, bell);
	const struct session *session = party->session;

	for (int i = 0; i < READS_BEFORE_START && session->transport->progress(session->worker);
	     i++)
		;
	transfers_take(party);
}

static int open_port(struct party *party)
{
	struct ferry_port_create args = { .eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	int err;

	party->bell = (struct source){ args.eventfd, answer_port };
	if (args.eventfd < 0)
		return shim_fail(-EMFILE, "eventfd: %m");
	err = shim_sys_port_create(&args);
	party->port = args.out_handle;
	return err ?: loop_watch(party->session, &party->bell, EPOLLIN | EPOLLET);
}

int party_create(struct session *session, const struct shim_group *group,
		 const struct party *parent, const uint32_t *members, uint64_t tag,
		 struct party **created)
{
	struct party *party = calloc(1, sizeof(*party) + group->size * sizeof(*party->peers));
	int err;

	if (!party)
		return shim_no_memory();
	party->session = session;
	party->group = group;
	party->handle = group->handle;
	party->tag = tag;
	party->rank = group->rank;
	party->size = group->size;
	party->first_gone = FERRY_NO_RANK;
	TAILQ_INIT(&party->running);
	for (uint32_t rank = 0; rank < party->size; rank++) {
		party->peers[rank].link = &session->links[parent ? members[rank] : rank];
		party->peers[rank].state = parent ? FERRY_RANK_ABSENT : FERRY_RANK_PRESENT;
	}
	err = open_port(party);
	if (err)
		party_free(party);
	else
		*created = party;
	return err;
}

void party_free(struct party *party)
{
	shim_sys_destroy(party->port);
	route_release_all(party);
	if (party->bell.fd >= 0) {
		loop_unwatch(party->session, &party->bell);
		close(party->bell.fd);
	}
	free(party);
}

void party_post(struct party *party, uint32_t rank, struct record record)
{
	record.tag = party->tag;
	record.rank = party->rank;
	link_post(party->peers[rank].link, &record, NULL);
}

void party_greet(struct party *party, uint32_t rank)
{
	if (!party->peers[rank].greeted)
		party_post(party, rank, (struct record){ .kind = RECORD_HELLO });
	party->peers[rank].greeted = true;
}

static void lose_peer(struct party *party, uint32_t rank, enum ferry_rank_state state)
{
	if (has_gone(&party->peers[rank]))
		return;
	party->peers[rank].state = state;
	if (party->first_gone == FERRY_NO_RANK)
		party->first_gone = rank;
	for (struct transfer *transfer = TAILQ_FIRST(&party->running), *next; transfer;
	     transfer = next) {
		next = TAILQ_NEXT(transfer, node);
		if (transfer != party->agreement && transfer->key.peer == rank)
			transfer_finish(transfer, EPIPE, rank, NULL);
	}
	agreement_lose(party, rank);
}

static void lose_link(struct party *party, const struct link *link)
{
	for (uint32_t rank = 0; rank < party->size; rank++) {
		if (party->peers[rank].link == link)
			lose_peer(party, rank,
				  link->fate == FATE_GONE ? FERRY_RANK_LEFT : FERRY_RANK_DIED);
	}
}

void parties_lose(struct link *link)
{
	struct party *party;

	LIST_FOREACH(party, &link->session->parties, in_session)
		lose_link(party, link);
}

static void hear_hello(struct party *party, uint32_t rank)
{
	struct peer *peer = &party->peers[rank];

	party_greet(party, rank);
	if (peer->has_greeted)
		return;
	peer->has_greeted = true;
	if (peer->state == FERRY_RANK_ABSENT)
		peer->state = FERRY_RANK_PRESENT;
	if (++party->joined < party->size || party->rank != CHAIR || party->tag == WORLD_TAG)
		return;
	for (rank = 0; rank < party->size; rank++)
		party_post(party, rank, (struct record){ .kind = RECORD_COMPLETE });
}

static void hear_complete(struct party *party)
{
	for (struct peer *peer = party->peers; peer < party->peers + party->size; peer++) {
		if (peer->state == FERRY_RANK_ABSENT)
			peer->state = FERRY_RANK_PRESENT;
	}
}

static bool hear(struct party *party, struct link *link, const struct record *record,
		 const void *payload)
{
	if (record->rank >= party->size || party->peers[record->rank].link != link)
		return false;
	if (record->kind == RECORD_LEFT)
		party->peers[record->rank].said_left = true;
	if (has_gone(&party->peers[record->rank]))
		return true;
	switch (record->kind) {
	case RECORD_HELLO:
		hear_hello(party, record->rank);
		return true;
	case RECORD_COMPLETE:
		hear_complete(party);
		return true;
	case RECORD_LEFT:
		lose_peer(party, record->rank, FERRY_RANK_LEFT);
		return true;
	case RECORD_VOTE:
	case RECORD_VERDICT:
		return agreement_hear(party, record);
	default:
		return message_hear(party, record, payload);
	}
}

static void say_left(struct link *link, uint64_t tag, uint32_t rank)
{
	link_post(link, &(struct record){ .kind = RECORD_LEFT, .tag = tag, .rank = rank }, NULL);
	link->farewells_due++;
}

bool count_kept_record(struct session *session)
{
	if (session->kept_records == MAX_KEPT_RECORDS)
		return false;
	session->kept_records++;
	return true;
}

/* No payload is sent to a rank until it is known to have joined. */
static bool hear_without_party(struct link *link, const struct record *record)
{
	struct session *session = link->session;
	struct early_record *early;

	for (size_t i = session->left.count; i--;) {
		if (session->left.at[i].tag != record->tag)
			continue;
		if (record->kind == RECORD_HELLO)
			say_left(link, record->tag, session->left.at[i].rank);
		return true;
	}
	/* The session is closing. */
	if (LIST_EMPTY(&session->parties))
		return true;
	if (record->payload_bytes || !count_kept_record(session))
		return false;
	early = shim_array_add(&session->early_records);
	if (early)
		*early = (struct early_record){ link, *record };
	return early;
}

bool parties_hear(struct link *link, const struct record *record, const void *payload)
{
	struct party *party;

	if (record->kind == RECORD_LEFT) {
		link_post(link, &(struct record){ .kind = RECORD_FAREWELL }, NULL);
		link->has_left |= record->tag == WORLD_TAG;
	}
	LIST_FOREACH(party, &link->session->parties, in_session) {
		if (party->tag == record->tag)
			return hear(party, link, record, payload);
	}
	return hear_without_party(link, record);
}

static void hear_early_records(struct party *party)
{
	struct session *session = party->session;
	size_t kept = 0;

	for (size_t i = 0; i < session->early_records.count; i++) {
		const struct early_record early = session->early_records.at[i];

		if (early.record.tag != party->tag) {
			session->early_records.at[kept++] = early;
			continue;
		}
		session->kept_records--;
		if (!hear(party, early.link, &early.record, NULL))
			watch_condemn(early.link, FATE_BROKEN);
	}
	session->early_records.count = kept;
}

void party_join(struct party *party)
{
	LIST_INSERT_HEAD(&party->session->parties, party, in_session);
	party->peers[party->rank].state = FERRY_RANK_PRESENT;
	party_greet(party, CHAIR);
	if (party->tag == WORLD_TAG)
		watch_begin(party);
	hear_early_records(party);
	for (uint32_t rank = 0; rank < party->size; rank++) {
		if (party->peers[rank].link->lost)
			lose_link(party, party->peers[rank].link);
	}

	SHIM_LOCKED(&parties_lock);
	LIST_INSERT_HEAD(&parties, party, in_process);
}

static void unlist(struct party *party)
{
	SHIM_LOCKED(&parties_lock);

	LIST_REMOVE(party, in_process);
	LIST_REMOVE(party, in_session);
}

/* A watcher that has left the world may still have a child of it, and would report a death. */
static bool must_be_told(const struct party *party, const struct peer *peer)
{
	if (party->tag == WORLD_TAG && peer->link->is_watcher)
		return !peer->link->fate;
	return peer->greeted && !has_gone(peer);
}

void party_leave(struct party *party, bool farewell)
{
	struct session *session = party->session;
	struct left_party *left;

	/* The partners of operations that have failed already are told why. */
	transfers_take(party);
	while (!TAILQ_EMPTY(&party->running))
		transfer_finish(TAILQ_FIRST(&party->running), ECANCELED, FERRY_NO_RANK, NULL);
	transfers_report(session);
	unlist(party);
	loop_unwatch(session, &party->bell);
	shim_sys_destroy(party->port);
	party->port = 0;
	early_forget_all(party);
	if (!farewell)
		return;
	left = shim_array_add(&session->left);
	if (left)
		*left = (struct left_party){ party->tag, party->rank };
	for (uint32_t rank = 0; rank < party->size; rank++) {
		if (must_be_told(party, &party->peers[rank]))
			say_left(party->peers[rank].link, party->tag, party->rank);
	}
}
