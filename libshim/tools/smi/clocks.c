// SPDX-License-Identifier: MIT
/*
 * Aligns the clocks of hosts by the messages between them.
 *
 * A send and its receive overlap, which bounds the offset between two hosts from both sides. So
 * each host first gets a shift. Clocks also drift, so no one shift may suit a whole trace. The
 * messages are therefore replayed, and a clock steps forward wherever one would arrive too early.
 */
#include <math.h>
#include <stdlib.h>

#include "clocks.h"
#include "core/base/error.h"

/* A message of which both ends are known. */
struct arrow {
	const struct message_end *send, *receive;
	bool sent, received;
	double sent_at; /* This is on the common clock. */
};

struct visit {
	const struct message_end *end;
	struct arrow *arrow;
};

struct solver {
	struct clocks *clocks;
	size_t hosts;
	struct arrow *arrows;
	size_t arrow_count;
	struct visit *visits; /* They are in the order of their hosts, and then of their times. */
	size_t *next; /* Each host's next visit is at this index. */
	double *least; /* See least_lead(). */
	bool *placed;
};

static int compare_ends(const void *left, const void *right)
{
	const struct message_end *a = left, *b = right;

	return SHIM_COMPARE(a->id, b->id) ?: SHIM_COMPARE(b->sends, a->sends);
}

/* An id with more than two ends is from traces of several runs, and proves nothing. */
static void pair_ends(struct solver *solver)
{
	struct message_end *ends = solver->clocks->ends.at;
	size_t count = solver->clocks->ends.count;

	if (count)
		qsort(ends, count, sizeof(*ends), compare_ends);
	for (size_t first = 0, past = 0; first < count; first = past) {
		const struct message_end *send = &ends[first], *receive = send + 1;

		while (past < count && ends[past].id == send->id)
			past++;
		if (past - first == 2 && send->sends && !receive->sends &&
		    send->host != receive->host)
			solver->arrows[solver->arrow_count++] =
				(struct arrow){ .send = send, .receive = receive };
	}
}

/* The shift of @host must exceed that of @other by at least this. */
static double *least_lead(const struct solver *solver, size_t host, size_t other)
{
	return &solver->least[host * solver->hosts + other];
}

static void raise_to(double *bound, double value)
{
	if (value > *bound)
		*bound = value;
}

static void find_bounds(struct solver *solver)
{
	for (size_t i = 0; i < solver->hosts * solver->hosts; i++)
		solver->least[i] = -INFINITY;
	for (size_t i = 0; i < solver->arrow_count; i++) {
		const struct message_end *send = solver->arrows[i].send;
		const struct message_end *receive = solver->arrows[i].receive;

		raise_to(least_lead(solver, receive->host, send->host), send->time - receive->time);
		raise_to(least_lead(solver, send->host, receive->host), receive->start - send->end);
	}
}

/* Returns a host that has messages with a placed one, or else any that is not placed. */
static size_t choose_host(const struct solver *solver)
{
	size_t chosen = 0;

	for (size_t host = solver->hosts; host--;) {
		if (solver->placed[host])
			continue;
		chosen = host;
		for (size_t other = 0; other < solver->hosts; other++)
			if (solver->placed[other] && *least_lead(solver, host, other) > -INFINITY)
				return host;
	}
	return chosen;
}

/* The wall clocks are believed as long as the messages do not contradict them. */
static void place(struct solver *solver, size_t host)
{
	struct host_clock *hosts = solver->clocks->hosts.at;
	double shift = hosts[host].wall - hosts[0].wall, low = -INFINITY, minus_high = -INFINITY;

	for (size_t other = 0; other < solver->hosts; other++) {
		if (!solver->placed[other])
			continue;
		raise_to(&low, hosts[other].shift + *least_lead(solver, host, other));
		raise_to(&minus_high, *least_lead(solver, other, host) - hosts[other].shift);
	}
	hosts[host].shift = shift < low || shift > -minus_high ? (low - minus_high) / 2 : shift;
	solver->placed[host] = true;
}

/* The host whose clock is furthest ahead keeps its times, so that no time becomes negative. */
static void choose_shifts(struct solver *solver)
{
	struct host_clock *hosts = solver->clocks->hosts.at;
	double lift = 0;

	for (size_t i = 0; i < solver->hosts; i++)
		place(solver, choose_host(solver));
	for (size_t i = 0; i < solver->hosts; i++)
		raise_to(&lift, -hosts[i].shift);
	for (size_t i = 0; i < solver->hosts; i++)
		hosts[i].shift += lift;
}

/* At one time the receives come first, because a step there also moves the sends. */
static int compare_visits(const void *left, const void *right)
{
	const struct message_end *a = ((const struct visit *)left)->end;
	const struct message_end *b = ((const struct visit *)right)->end;

	if (a->host != b->host)
		return SHIM_COMPARE(a->host, b->host);
	return SHIM_COMPARE(a->time, b->time) ?: a->sends - b->sends;
}

static void list_visits(struct solver *solver)
{
	for (size_t i = 0; i < solver->arrow_count; i++) {
		struct arrow *arrow = &solver->arrows[i];

		solver->visits[2 * i] = (struct visit){ arrow->send, arrow };
		solver->visits[2 * i + 1] = (struct visit){ arrow->receive, arrow };
	}
	qsort(solver->visits, 2 * solver->arrow_count, sizeof(struct visit), compare_visits);
	for (size_t i = 2 * solver->arrow_count; i--;)
		solver->next[solver->visits[i].end->host] = i;
}

static const struct visit *next_visit(const struct solver *solver, size_t host)
{
	const struct visit *visit = &solver->visits[solver->next[host]];

	return visit->end && visit->end->host == host ? visit : NULL;
}

static int make_visit(struct solver *solver, const struct visit *visit)
{
	struct host_clock *host = &solver->clocks->hosts.at[visit->end->host];
	double time = clocks_convert(host, visit->end->time);
	struct arrow *arrow = visit->arrow;
	struct clock_step *step;

	solver->next[visit->end->host]++;
	if (visit->end->sends) {
		const struct host_clock *peer = &solver->clocks->hosts.at[arrow->receive->host];

		arrow->sent = true;
		arrow->sent_at = time;
		solver->clocks->backwards += arrow->received &&
					     clocks_convert(peer, arrow->receive->time) < time;
		return 0;
	}
	arrow->received = true;
	if (!arrow->sent || time >= arrow->sent_at)
		return 0;
	step = shim_array_add(&host->steps);
	if (!step)
		return -ENOMEM;
	*step = (struct clock_step){ visit->end->time, arrow->sent_at };
	return 0;
}

/* A host goes on until it would receive what has not been sent. In a real job one always can. */
static int replay(struct solver *solver)
{
	size_t left = 2 * solver->arrow_count;
	bool stuck = false;

	while (left) {
		size_t before = left;

		for (size_t host = 0; host < solver->hosts; host++) {
			const struct visit *visit;

			while ((visit = next_visit(solver, host)) &&
			       (stuck || visit->end->sends || visit->arrow->sent)) {
				if (make_visit(solver, visit))
					return -ENOMEM;
				stuck = false;
				left--;
			}
		}
		stuck = left == before;
	}
	return 0;
}

int clocks_align(struct clocks *clocks)
{
	size_t hosts = clocks->hosts.count;
	/* The visits end with an empty one. */
	struct solver solver = {
		.clocks = clocks,
		.hosts = hosts,
		.arrows = calloc(clocks->ends.count / 2 + 1, sizeof(*solver.arrows)),
		.visits = calloc(clocks->ends.count + 1, sizeof(*solver.visits)),
		.next = calloc(hosts, sizeof(*solver.next)),
		.least = calloc(hosts * hosts, sizeof(*solver.least)),
		.placed = calloc(hosts, sizeof(*solver.placed)),
	};
	int err = -ENOMEM;

	if (solver.arrows && solver.visits && solver.next && solver.least && solver.placed) {
		pair_ends(&solver);
		find_bounds(&solver);
		choose_shifts(&solver);
		list_visits(&solver);
		err = replay(&solver);
	}
	free(solver.arrows);
	free(solver.visits);
	free(solver.next);
	free(solver.least);
	free(solver.placed);
	return err ? shim_no_memory() : 0;
}

double clocks_convert(const struct host_clock *host, double time)
{
	const struct clock_step *steps = host->steps.at;
	size_t low = 0, high = host->steps.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (steps[middle].from <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? steps[low - 1].to + (time - steps[low - 1].from) : time + host->shift;
}

void clocks_free(struct clocks *clocks)
{
	for (size_t i = 0; i < clocks->hosts.count; i++)
		free(clocks->hosts.at[i].steps.at);
	free(clocks->hosts.at);
	free(clocks->ends.at);
}
