// SPDX-License-Identifier: MIT
/*
 * Finds ranks that have died and hosts that do not answer, which the transport may never notice.
 *
 * Every session has a *door*, which is a TCP port that only accepts and hangs up. A *probe*
 * connects to the door of a rank that is awaited and has been quiet for a second. The other kernel
 * refuses it if the process has ended, and accepts it even if the process is stopped.
 *
 * Each rank also has *wards* on the next host, which it probes all the time. It tells all ranks of
 * a ward's loss, so that those hear of it too that wait for nothing, or for somebody else.
 */
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "core/base/clock.h"
#include "hosts/private.h"
#include "hosts/socket.h"

#define PROBE_NS NSEC_PER_SEC
/* The news of a ward has further to go, so it is probed sooner. */
#define WARD_PROBE_NS (PROBE_NS / 2)
/* In this time a lost rank's last packets can still arrive, and the news can reach all ranks. */
#define GRACE_NS (250 * NSEC_PER_MSEC)
#define CALLERS_PER_ROUND 64

static bool is_given_up(const struct session *session, int caller)
{
	char ip[INET6_ADDRSTRLEN];

	socket_peer(caller, ip);
	for (const struct link *link = session->links; link < session->links + session->size;
	     link++) {
		if (link->fate == FATE_SILENT && !strcmp(link->card.ip, ip))
			return true;
	}
	return false;
}

/* A host that comes back after it was given up is told so by one byte, or it would wait in vain. */
static void answer_door(struct source *door)
{
	struct session *session = container_of(door, struct session, door);

	for (int i = 0; i < CALLERS_PER_ROUND; i++) {
		int fd = socket_accept(door->fd);

		if (fd < 0)
			return;
		if (is_given_up(session, fd))
			send(fd, "", 1, MSG_NOSIGNAL);
		socket_close(&fd);
	}
	/* More are waiting, so this asks to be called again in the next round. */
	loop_watch(session, door, EPOLLIN | EPOLLET);
}

int watch_open(struct session *session)
{
	session->door = (struct source){ socket_listen(session->ip, 0), answer_door };
	if (session->door.fd < 0)
		return shim_fail(-ENETDOWN, "no port of %s can be opened: %s", session->ip,
				 strerror(-session->door.fd));
	/*
	 * Without a free descriptor the door stays readable, so it must not wake the thread again.
	 */
	return loop_watch(session, &session->door, EPOLLIN | EPOLLET);
}

/* Gives the next or the previous host, in the order of their lowest ranks and wrapping around. */
static uint32_t adjacent_host(const struct session *session, bool next)
{
	uint32_t host = own_link(session)->host;

	do
		host = (host + (next ? 1 : session->size - 1)) % session->size;
	while (session->links[host].host != host);
	return host;
}

static uint32_t count_on_host(const struct session *session, uint32_t host, uint32_t end)
{
	uint32_t count = 0;

	for (uint32_t rank = host; rank < end; rank++)
		count += session->links[rank].host == host;
	return count;
}

/* Pairs the ranks of two hosts, such that each has at least one partner, and greets this rank's. */
static void greet_partners(struct party *world, bool wards)
{
	struct session *session = world->session;
	uint32_t own = own_link(session)->host, other = adjacent_host(session, wards), index = 0;
	uint32_t own_index = count_on_host(session, own, session->rank);
	uint32_t ours = count_on_host(session, own, session->size);
	uint32_t theirs = count_on_host(session, other, session->size);
	uint32_t fewer = ours < theirs ? ours : theirs;

	for (uint32_t rank = other; fewer && rank < session->size; rank++) {
		if (session->links[rank].host != other || index++ % fewer != own_index % fewer)
			continue;
		session->links[rank].is_ward |= wards;
		session->links[rank].is_watcher |= !wards;
		party_greet(world, rank);
	}
}

void watch_begin(struct party *world)
{
	greet_partners(world, true);
	greet_partners(world, false);
}

static void end_probe(struct link *link)
{
	if (link->probe.fd >= 0)
		loop_unwatch(link->session, &link->probe);
	socket_close(&link->probe.fd);
	link->probe_connected = false;
}

/* Returns true if that is news. */
static bool set_fate(struct link *link, enum fate fate)
{
	if (fate <= link->fate || link == own_link(link->session))
		return false;
	if (!link->fate)
		link->lost_at = shim_now() + GRACE_NS;
	link->fate = fate;
	return true;
}

static bool spread_fate(struct link *link, enum fate fate)
{
	struct session *session = link->session;
	bool is_news = set_fate(link, fate);

	for (uint32_t rank = 0; fate == FATE_SILENT && is_remote(link) && rank < session->size;
	     rank++) {
		if (session->links[rank].host == link->host && !session->links[rank].fate)
			set_fate(&session->links[rank], fate);
	}
	return is_news;
}

void watch_condemn(struct link *link, enum fate fate)
{
	struct session *session = link->session;
	const struct record news = { .kind = RECORD_LOSS,
				     .peer = link - session->links,
				     .error = fate };

	if (!spread_fate(link, fate) || fate == FATE_GONE)
		return;
	/* That rank lives, and would wait in vain for this one. */
	if (fate == FATE_BROKEN) {
		link_post(link, &news, NULL);
		return;
	}
	/* Ranks of this host may be about to fail because of this one, and should know why. */
	for (struct link *other = session->links; other < session->links + session->size; other++) {
		if (!other->fate && (link->is_ward || !is_remote(other)))
			link_post(other, &news, NULL);
	}
}

bool watch_hear(struct link *from, const struct record *record)
{
	struct session *session = from->session;

	if (record->peer == session->rank && record->error == FATE_BROKEN) {
		set_fate(from, FATE_BROKEN);
		return true;
	}
	if (record->peer >= session->size ||
	    (record->error != FATE_DIED && record->error != FATE_SILENT))
		return false;
	if (record->error == FATE_DIED || is_remote(&session->links[record->peer]))
		spread_fate(&session->links[record->peer], record->error);
	return true;
}

static void plan_probe(struct link *link, uint64_t now)
{
	link->next_probe = now + (link->is_ward ? WARD_PROBE_NS : PROBE_NS);
}

static void miss_probe(struct link *link)
{
	end_probe(link);
	if (++link->missed_probes >= SILENT_SECONDS)
		watch_condemn(link, FATE_SILENT);
}

/* Returns true once the probe has connected. It then stays open until the door hangs up. */
static bool has_connected(struct link *link)
{
	int err = socket_outcome(link->probe.fd);

	if (err == -ECONNREFUSED) {
		end_probe(link);
		watch_condemn(link, FATE_GONE);
	} else if (err == -ECONNRESET) {
		end_probe(link);
		link->next_probe = 0;
	} else if (!err) {
		link->missed_probes = 0;
		link->probe_connected = true;
		plan_probe(link, shim_now());
		loop_watch(link->session, &link->probe, EPOLLIN);
	} else if (err != -EINPROGRESS) {
		miss_probe(link);
	}
	return !err;
}

/* A door that closes resets the probes that wait at it, and refuses the next one. */
static void hear_probe(struct source *probe)
{
	struct link *link = container_of(probe, struct link, probe);
	ssize_t got;
	char byte;
	int error;

	if (probe->fd < 0 || (!link->probe_connected && !has_connected(link)))
		return;
	got = recv(probe->fd, &byte, 1, 0);
	error = got < 0 ? errno : 0;
	if (error == EAGAIN)
		return;
	end_probe(link);
	if (error == ECONNRESET)
		link->next_probe = 0;
	else if (error)
		watch_condemn(link, FATE_SILENT);
	else if (got || (link->broken && ++link->answers_since_break > 1))
		watch_condemn(link, FATE_BROKEN);
}

/* Probes are counted instead of seconds, because this process may itself have been stopped. */
static void probe(struct link *link, uint64_t now)
{
	int fd;

	hear_probe(&link->probe);
	if (link->probe_connected)
		return;
	if (link->probe.fd >= 0)
		miss_probe(link);
	if (link->fate)
		return;
	link->next_probe = now + PROBE_NS;
	fd = socket_connect(link->card.ip, link->card.door);
	link->probe = (struct source){ fd, hear_probe };
	if (fd == -ECONNREFUSED)
		watch_condemn(link, FATE_GONE);
	else if (fd == -ENETUNREACH || fd == -EHOSTUNREACH || fd == -ENETDOWN)
		miss_probe(link);
	else if (fd >= 0 && loop_watch(link->session, &link->probe, EPOLLOUT))
		end_probe(link);
}

/* Only now is it sure that a ward which has gone did not say so in its last packets. */
static void lose(struct link *link, uint64_t now)
{
	if (link->fate == FATE_GONE && link->is_ward && !link->has_left) {
		watch_condemn(link, FATE_DIED);
		link->lost_at = now + GRACE_NS / 2;
		return;
	}
	link->lost_at = 0;
	link->lost = true;
	end_probe(link);
	link_disconnect(link);
	parties_lose(link);
}

static void look_after(struct link *link, bool awaited, uint64_t now)
{
	if (link->was_heard && !link->broken) {
		link->missed_probes = 0;
		plan_probe(link, now);
		end_probe(link);
	}
	if (link->was_heard && link->lost_at && link->fate <= FATE_DIED)
		link->lost_at = now + GRACE_NS;
	link->was_heard = false;
	if (link->lost_at && now >= link->lost_at)
		lose(link, now);
	if (!link->fate && link != own_link(link->session) && now >= link->next_probe &&
	    (awaited || link->broken || link->missed_probes))
		probe(link, now);
}

/* If this host's own link is cut, all hosts should be found lost at once, not one after another. */
void watch_tick(struct session *session, uint64_t now)
{
	bool alarmed = false;
	struct party *party;

	LIST_FOREACH(party, &session->parties, in_session) {
		uint32_t missing = agreement_tick(party, now);

		if (missing != FERRY_NO_RANK) {
			party_greet(party, missing);
			look_after(party->peers[missing].link, true, now);
		}
	}
	for (uint32_t rank = 0; rank < session->size; rank++)
		alarmed |= session->links[rank].missed_probes && !session->links[rank].fate;
	for (uint32_t rank = 0; rank < session->size; rank++) {
		struct link *link = &session->links[rank];

		look_after(link,
			   link->waiters || link->is_ward || link->farewells_due ||
				   (alarmed && link->host == rank && is_remote(link)),
			   now);
	}
}

void watch_explain(const struct link *link, uint32_t rank)
{
	const struct card *card = &link->card;

	if (link->fate == FATE_SILENT)
		shim_set_cause(
			"%s; the host %s (%s), which has rank %u, has not answered for %d s: it is down, or the link to it is cut",
			shim_cause(), card->name, card->ip, rank, SILENT_SECONDS);
	else if (link->fate == FATE_BROKEN)
		shim_set_cause("%s; the connection to rank %u on the host %s (%s) has failed",
			       shim_cause(), rank, card->name, card->ip);
	else if (link->fate == FATE_DIED)
		shim_set_cause("%s; rank %u has died on the host %s (%s)", shim_cause(), rank,
			       card->name, card->ip);
	else
		shim_set_cause("%s; rank %u is on the host %s (%s)", shim_cause(), rank, card->name,
			       card->ip);
}
