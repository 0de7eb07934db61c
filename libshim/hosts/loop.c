// SPDX-License-Identifier: MIT
/* A session's thread. It sleeps whenever it has nothing to do, and never spins. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "core/base/clock.h"
#include "hosts/private.h"

#define TICK_MS 125
#define EVENTS_PER_ROUND 16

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

/* The worker's descriptor has no function, because every round looks at the worker. */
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

void *loop_run(void *argument)
{
	struct session *session = argument;
	const struct transport *transport = session->transport;
	struct source worker = { .fd = transport->descriptor(session->worker) };
	uint64_t next_tick = 0;

	loop_watch(session, &worker, EPOLLIN);
	for (;;) {
		bool busy = transport->progress(session->worker);
		uint64_t now = shim_now();

		if (now >= next_tick) {
			watch_tick(session, now);
			next_tick = now + TICK_MS * NSEC_PER_MSEC;
		}
		if (!step_errand(session))
			return NULL;
		busy |= links_flush(session);
		transfers_report(session);
		if (busy || !transport->arm(session->worker))
			wait_for_events(session, 0);
		else if (session->errand)
			wait_for_events(session, 1);
		else
			wait_for_events(session, (int)((next_tick - now) / NSEC_PER_MSEC) + 1);
	}
}
