// SPDX-License-Identifier: MIT
/* A session's thread. It sleeps whenever it has nothing to do, and never spins. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "core/base/clock.h"
#include "hosts/private.h"

#define TICK_MS 125
#define EVENTS_PER_ROUND 16
/* A thread that stays busy looks at its descriptors once in so many rounds. */
#define BUSY_ROUNDS 4

int loop_watch(struct session *session, struct source *source, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = source };

	if (!epoll_ctl(session->epoll, EPOLL_CTL_ADD, source->fd, &event) ||
	    (errno == EEXIST && !epoll_ctl(session->epoll, EPOLL_CTL_MOD, source->fd, &event)))
		return 0;
	return shim_fail(-ENOMEM, "epoll_ctl: %m");
}

void loop_unwatch(struct session *session, struct source *source)
{
	epoll_ctl(session->epoll, EPOLL_CTL_DEL, source->fd, NULL);
}

void loop_run_errand(struct session *session, struct errand *errand)
{
	session->errand = errand;
	eventfd_write(session->bell.fd, 1);
	while (sem_wait(&session->errand_done))
		;
}

/* Returns false once the session has stopped, and may be gone. */
static bool step_errand(struct session *session)
{
	struct errand *errand = session->errand;
	bool goes_on;

	if (!errand || !errand->step(session, errand))
		return true;
	goes_on = !session->stopping;
	session->errand = NULL;
	sem_post(&session->errand_done);
	return goes_on;
}

/* The worker and the bell have no function, because every round looks at both. */
static void wait_for_events(struct session *session, int timeout_ms)
{
	struct epoll_event events[EVENTS_PER_ROUND];
	int count = epoll_wait(session->epoll, events, EVENTS_PER_ROUND, timeout_ms);

	for (int i = 0; i < count; i++) {
		struct source *source = events[i].data.ptr;

		if (source->ready)
			source->ready(source);
	}
}

static void tick(struct session *session, uint64_t now)
{
	struct party *party;

	/* A STOP that comes while its START is being taken rings no bell. */
	LIST_FOREACH(party, &session->parties, in_session) {
		if (!TAILQ_EMPTY(&party->running))
			transfers_take(party);
	}
	watch_tick(session, now);
}

void *loop_run(void *argument)
{
	struct session *session = argument;
	const struct transport *transport = session->transport;
	struct source worker = { .fd = transport->descriptor(session->worker) };
	uint64_t next_tick = 0;

	loop_watch(session, &worker, EPOLLIN);
	for (uint32_t round = 0;; round++) {
		bool busy = links_flush(session);
		uint64_t now;

		busy |= transport->progress(session->worker);
		now = shim_now();
		if (now >= next_tick) {
			tick(session, now);
			next_tick = now + TICK_MS * NSEC_PER_MSEC;
		}
		if (!step_errand(session))
			return NULL;
		busy |= links_flush(session);
		transfers_report(session);
		if (busy || !transport->arm(session->worker)) {
			if (round % BUSY_ROUNDS == 0)
				wait_for_events(session, 0);
		} else {
			wait_for_events(
				session,
				session->errand ? 1 : (int)((next_tick - now) / NSEC_PER_MSEC) + 1);
		}
	}
}
