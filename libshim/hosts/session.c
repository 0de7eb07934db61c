// SPDX-License-Identifier: MIT
/* Makes and ends sessions, and sends their threads on errands. */
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/base/host.h"
#include "core/base/plugin.h"
#include "core/base/thread.h"
#include "hosts/private.h"
#include "hosts/socket.h"

/* A session that closes waits for its last packets, until none has moved for so long. */
#define LINGER_MS 5000

/* It guards the list, which has the sessions whose threads run. */
static SHIM_PER_PROCESS pthread_mutex_t sessions_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, session) sessions;

static void stop_all(void);

static const struct transport_events events = {
	.received = links_receive,
	.sent = link_packet_sent,
	.broken = link_break,
	.unloading = stop_all,
};

/*
 * As UCX is loaded, it takes over several signals and patches the C library's mmap(). Only
 * variables prevent that. setenv() could free the environment under another thread, so a copy
 * stands in for it.
 */
static int load_transport(const void **transport)
{
	static const char *const restraints[] = { "UCX_HANDLE_ERRORS=none", "UCX_DEBUG_SIGNO=0",
						  "UCX_MEM_EVENTS=n", NULL };
	static char **copy; /* It is never freed, because another thread may still be reading it. */
	char **original = environ;
	size_t count = 0;
	int err;

	while (original && original[count])
		count++;
	copy = malloc(count * sizeof(*copy) + sizeof(restraints));
	if (!copy)
		return shim_no_memory();
	for (size_t i = 0; i < count; i++)
		copy[i] = original[i];
	memcpy(copy + count, restraints, sizeof(restraints));
	environ = copy;
	err = shim_load_plugin("ucx", transport);
	if (environ == copy)
		environ = original;
	if (err)
		return shim_fail(
			-ELIBACC,
			"Ferry's transport cannot be loaded (%s); install UCX (libucx0), and an SDK that was built with libucx-dev",
			shim_cause());
	return 0;
}

static int open_parts(struct session *session, const struct shim_interface *interface)
{
	static const void *transport; /* attendees_lock guards it. */
	int err = transport ? 0 : load_transport(&transport);

	if (err)
		return err;
	session->transport = transport;
	session->epoll = epoll_create1(EPOLL_CLOEXEC);
	session->bell.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (session->epoll < 0 || session->bell.fd < 0)
		return shim_fail(-EMFILE, "no descriptor for the network's thread: %m");
	err = loop_watch(session, &session->bell, EPOLLIN | EPOLLET) ?: watch_open(session);
	return err ?: session->transport->open(interface->name, &events, session, &session->worker);
}

int session_open(const struct shim_interface *interface, struct session **opened)
{
	struct session *session = calloc(1, sizeof(*session));
	int err;

	if (!session)
		return shim_no_memory();
	session->epoll = session->bell.fd = session->door.fd = -1;
	memcpy(session->ip, interface->ip, sizeof(session->ip));
	sem_init(&session->errand_done, 0, 0);
	TAILQ_INIT(&session->busy_links);
	TAILQ_INIT(&session->finished);
	err = open_parts(session, interface);
	if (err)
		session_free(session);
	else
		*opened = session;
	return err;
}

size_t session_write_card(const struct session *session, const struct shim_group *group,
			  uint64_t note, void *to)
{
	const void *address;
	struct card card = {
		.host = shim_driver_id(),
		.note = note,
		.device = group->device,
		.pid = getpid(),
		.address_bytes = session->transport->address(session->worker, &address),
	};

	gethostname(card.name, sizeof(card.name) - 1);
	card.door = socket_name(session->door.fd, card.ip);
	memcpy(mempcpy(to, &card, sizeof(card)), address, card.address_bytes);
	return sizeof(card) + card.address_bytes;
}

static void close_network(struct session *session)
{
	for (uint32_t rank = 0; session->links && rank < session->size; rank++) {
		link_disconnect(&session->links[rank]);
		socket_close(&session->links[rank].probe.fd);
	}
	if (session->worker)
		session->transport->close(session->worker);
	session->worker = NULL;
	socket_close(&session->door.fd);
}

void session_free(struct session *session)
{
	close_network(session);
	links_free(session);
	if (session->bell.fd >= 0)
		close(session->bell.fd);
	if (session->epoll >= 0)
		close(session->epoll);
	sem_destroy(&session->errand_done);
	free(session->left.at);
	free(session->early_records.at);
	free(session);
}

struct party_errand {
	struct errand errand;
	struct party *party;
	uint64_t packets_moved;
};

static bool join_party(struct session *session SHIM_UNUSED, struct errand *errand)
{
	party_join(container_of(errand, struct party_errand, errand)->party);
	return true;
}

int session_start(struct session *session, const struct shim_group *group,
		  const uint8_t name[NONCE_BYTES], struct reader roster)
{
	struct party *world;
	int err;

	memcpy(session->name, name, NONCE_BYTES);
	session->rank = group->rank;
	session->size = group->size;
	err = links_create(session, roster) ?:
		      party_create(session, group, NULL, NULL, WORLD_TAG, &world);
	if (err)
		return err;

	SHIM_LOCKED(&sessions_lock);
	party_join(world);
	err = shim_thread_start("ferry-net", loop_run, session);
	if (err) {
		party_leave(world, false);
		party_free(world);
		return err;
	}
	LIST_INSERT_HEAD(&sessions, session, node);
	return 0;
}

/* The caller holds sessions_lock, without which no party leaves. */
static struct party *find_party(const struct shim_group *group)
{
	SHIM_LOCKED(&parties_lock);

	return party_of_group(group);
}

int session_join(const struct shim_group *group, const struct shim_group *parent,
		 const uint32_t *members, uint64_t tag)
{
	SHIM_LOCKED(&sessions_lock);
	struct party_errand join = { .errand.step = join_party };
	const struct party *world = find_party(parent);
	int err;

	if (!world)
		return shim_fail(-ENETDOWN, "the process is exiting");
	err = party_create(world->session, group, world, members, tag == WORLD_TAG ? ~tag : tag,
			   &join.party);
	if (!err)
		loop_run_errand(world->session, &join.errand);
	return err;
}

static bool has_said_all(const struct session *session)
{
	for (const struct link *link = session->links; link < session->links + session->size;
	     link++) {
		if (!link->broken && !link->fate &&
		    (link->farewells_due || link->is_busy || link->packets_in_flight))
			return false;
	}
	return true;
}

/* To close a socket sooner could reset it, and so lose the end of the last message. */
static bool linger(struct session *session, struct party_errand *leave)
{
	if (!leave->errand.deadline || leave->packets_moved != session->packets_moved)
		leave->errand.deadline = shim_deadline_ms(LINGER_MS);
	leave->packets_moved = session->packets_moved;
	session->stopping = has_said_all(session) || shim_now() >= leave->errand.deadline;
	return session->stopping;
}

static bool leave_party(struct session *session, struct errand *errand)
{
	struct party_errand *leave = container_of(errand, struct party_errand, errand);

	if (!errand->deadline)
		party_leave(leave->party, true);
	if (LIST_EMPTY(&session->parties))
		return linger(session, leave);
	/* The program may exit next, so the others must be told first. */
	links_flush(session);
	return true;
}

void session_leave(const struct shim_group *group)
{
	SHIM_LOCKED(&sessions_lock);
	struct party_errand leave = { .errand.step = leave_party, .party = find_party(group) };
	struct session *session;

	if (!leave.party)
		return;
	session = leave.party->session;
	loop_run_errand(session, &leave.errand);
	party_free(leave.party);
	if (session->stopping) {
		LIST_REMOVE(session, node);
		session_free(session);
	}
}

static bool abandon_parties(struct session *session, struct errand *errand)
{
	while (!LIST_EMPTY(&session->parties))
		party_leave(LIST_FIRST(&session->parties), false);
	return linger(session, container_of(errand, struct party_errand, errand));
}

/* The ranks die with their process. Nothing is freed, because other threads may still submit. */
static void stop_all(void)
{
	static SHIM_PER_PROCESS LIST_HEAD(, session) stopped;
	SHIM_LOCKED(&sessions_lock);

	while (!LIST_EMPTY(&sessions)) {
		struct session *session = LIST_FIRST(&sessions);
		struct party_errand abandon = { .errand.step = abandon_parties };

		loop_run_errand(session, &abandon.errand);
		close_network(session);
		LIST_REMOVE(session, node);
		LIST_INSERT_HEAD(&stopped, session, node);
	}
}

struct link *session_link_to(const struct session *session, pid_t pid)
{
	for (struct link *link = session->links; link < session->links + session->size; link++) {
		if (link->pid == pid && !link->fate && !link->has_left)
			return link;
	}
	return NULL;
}

void session_run_for(pid_t pid, struct errand *errand)
{
	SHIM_LOCKED(&sessions_lock);
	struct session *session;

	LIST_FOREACH(session, &sessions, node) {
		if (session_link_to(session, pid)) {
			loop_run_errand(session, errand);
			return;
		}
	}
}
