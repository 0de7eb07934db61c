// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each step is two nodes of a graph: its call on the host, and its work. The edges are what the
 * APIs promise, and two accesses race if no path joins them. It shares nothing with the checker.
 */
#include <string.h>

#include "oracle.h"

#define CALL(step) (2 * (step))
#define WORK(step) (2 * (step) + 1)
#define NODES (2 * MAX_STEPS + 1)
#define WORDS (NODES / 64 + 1)

/* A node has a bit for each one that it leads to. */
static uint64_t paths[NODES][WORDS];

static void add_edge(int from, int to)
{
	paths[from][to / 64] |= 1ULL << to % 64;
}

static bool leads(int from, int to)
{
	return paths[from][to / 64] >> to % 64 & 1;
}

static bool is_queued(const struct program *program, const struct step *step)
{
	return step->verb < PLAIN_COPY || (step->verb == PLAIN_COPY && program->hip);
}

/* A queued file transfer on the NULL stream is waited for. */
static bool returns_at_once(const struct step *step)
{
	if (step->verb == QUEUED_FILE_IO)
		return step->stream;
	return step->verb < PLAIN_COPY || step->verb == SUBMIT_FILE_IO;
}

static bool is_blocking(const struct program *program, int stream)
{
	return program->hip && stream != STREAMS - 1;
}

/* Tells whether @later waits for the work that has been queued on @earlier. */
static bool follows(const struct program *program, int later, int earlier)
{
	return later == earlier || (is_blocking(program, later) && is_blocking(program, earlier) &&
				    (!later || !earlier));
}

static bool answers(const struct step *wait, const struct step *signal)
{
	static const enum verb signals[] = {
		[AWAIT_EVENT] = RECORD_EVENT, [SYNC_EVENT] = RECORD_EVENT,
		[POLL_EVENT] = RECORD_EVENT,  [AWAIT_NOTIFY] = RECORD_NOTIFY,
		[AWAIT_VALUE] = WRITE_VALUE,  [AWAIT_CALLBACK] = CALLBACK,
		[COLLECT] = SUBMIT_FILE_IO,   [FREE_DEVICE_MEMORY] = 0,
	};

	return signals[wait->verb] && signals[wait->verb] == signal->verb &&
	       wait->token == signal->token;
}

/* Tells whether the work of step @i waits for that of step @j. */
static bool waits_for(const struct program *program, int i, int j)
{
	const struct step *step = &program->steps[i], *other = &program->steps[j];

	if (answers(step, other))
		return true;
	if (j >= i || !is_queued(program, other))
		return false;
	if (is_queued(program, step))
		return follows(program, step->stream, other->stream);
	/* A wait for the NULL stream is one for all blocking streams, but not the other way round. */
	if (step->verb == SYNC_STREAM || step->verb == POLL_STREAM)
		return step->stream == other->stream ||
		       (!step->stream && follows(program, 0, other->stream));
	return step->verb == SYNC_DEVICE || (step->verb == FREE_DEVICE_MEMORY && program->hip);
}

void find_order(const struct program *program, bool before[MAX_STEPS][MAX_STEPS])
{
	int nodes = CALL(program->count) + 1;

	memset(paths, 0, sizeof(paths));
	for (int i = 0; i < program->count; i++) {
		add_edge(CALL(i), WORK(i));
		add_edge(returns_at_once(&program->steps[i]) ? CALL(i) : WORK(i), CALL(i + 1));
		for (int j = 0; j < program->count; j++) {
			if (waits_for(program, i, j))
				add_edge(WORK(j), WORK(i));
		}
	}
	for (int via = 0; via < nodes; via++) {
		for (int from = 0; from < nodes; from++) {
			for (int word = 0; word < WORDS && leads(from, via); word++)
				paths[from][word] |= paths[via][word];
		}
	}
	for (int i = 0; i < program->count; i++) {
		for (int j = 0; j < program->count; j++)
			before[i][j] = leads(WORK(i), WORK(j));
	}
}

static uint32_t slots_from(const struct step *step, int first)
{
	return first == NO_SLOT ? 0 : ((1U << step->slots) - 1) << first;
}

uint32_t conflicting_slots(const struct step *first, const struct step *second)
{
	uint32_t first_writes = slots_from(first, first->to);
	uint32_t second_writes = slots_from(second, second->to);

	return (first_writes & (second_writes | slots_from(second, second->from))) |
	       (second_writes & slots_from(first, first->from));
}

uint32_t racy_slots(const struct program *program)
{
	static bool before[MAX_STEPS][MAX_STEPS];
	uint32_t slots = 0;

	find_order(program, before);
	for (int i = 0; i < program->count; i++) {
		for (int j = 0; j < i; j++) {
			if (!before[i][j] && !before[j][i])
				slots |= conflicting_slots(&program->steps[i], &program->steps[j]);
		}
	}
	return slots;
}
