// SPDX-License-Identifier: GPL-2.0-only
/* Writes random ACL and HIP programs. Each access gets the orderings that it needs, or nearly. */
#include <stdlib.h>

#include "oracle.h"

#define MAX_ACCESSES 14
/* One ordering in so many is forgotten, which makes about half of the programs race. */
#define FORGETFULNESS 5

static struct program *program;
static int tokens;

static int below(int limit)
{
	return (int)(random() % limit);
}

static void add(enum verb verb, int stream, int token)
{
	program->steps[program->count++] =
		(struct step){ verb, stream, NO_SLOT, NO_SLOT, 0, token };
}

static int device_slot(int slots)
{
	return below(DEVICE_SLOTS - slots + 1);
}

static int host_slot(int slots)
{
	return DEVICE_SLOTS + below(SLOTS - DEVICE_SLOTS - slots + 1);
}

static void choose_copy(struct step *step)
{
	int direction = below(4);

	do {
		step->from = direction == 0 ? host_slot(step->slots) : device_slot(step->slots);
		step->to = direction == 1 ? host_slot(step->slots) : device_slot(step->slots);
	} while (abs(step->from - step->to) < step->slots);
}

static struct step choose_access(void)
{
	static const enum verb verbs[] = {
		QUEUED_COPY,	QUEUED_COPY,   QUEUED_COPY,    QUEUED_COPY,
		QUEUED_FILL,	QUEUED_FILL,   PLAIN_COPY,     TOUCH,
		QUEUED_FILE_IO, PLAIN_FILE_IO, SUBMIT_FILE_IO,
	};
	struct step step = { verbs[below(program->hip ? 11 : 8)], below(STREAMS), NO_SLOT,
			     NO_SLOT };

	step.slots = step.verb == TOUCH ? 1 : 1 + below(2);
	step.token = tokens++;
	if (step.verb >= PLAIN_COPY)
		step.stream = 0;
	if (step.verb == QUEUED_COPY || step.verb == PLAIN_COPY)
		choose_copy(&step);
	else if (step.verb == QUEUED_FILL)
		step.to = device_slot(step.slots);
	else
		*(below(2) ? &step.from : &step.to) = step.verb == TOUCH ? host_slot(1) :
									   device_slot(step.slots);
	return step;
}

static void order_before_host(int stream)
{
	static const enum verb waits[] = { SYNC_STREAM, POLL_STREAM, SYNC_EVENT,
					   POLL_EVENT,	SYNC_DEVICE, AWAIT_CALLBACK };
	enum verb wait = waits[below(6)];
	int token = tokens++;

	if (wait == SYNC_EVENT || wait == POLL_EVENT)
		add(RECORD_EVENT, stream, token);
	if (wait == AWAIT_CALLBACK)
		add(CALLBACK, stream, token);
	add(wait, stream, token);
}

static enum verb choose_signal(void)
{
	static const enum verb signals[] = { RECORD_EVENT, WRITE_VALUE, RECORD_NOTIFY };

	return signals[below(program->hip ? 2 : 3)];
}

/* The verb of each wait follows that of its signal. */
static void order_streams(int earlier, int later)
{
	enum verb signal = choose_signal();

	add(signal, earlier, tokens);
	add(signal + 1, later, tokens++);
}

static void order(const struct step *earlier, const struct step *later)
{
	int via = below(STREAMS);

	if (earlier->verb == SUBMIT_FILE_IO) {
		add(COLLECT, 0, earlier->token);
	} else if (later->verb >= PLAIN_COPY || !below(4)) {
		order_before_host(earlier->stream);
	} else if (via != earlier->stream && via != later->stream && !below(2)) {
		order_streams(earlier->stream, via);
		order_streams(via, later->stream);
	} else {
		order_streams(earlier->stream, later->stream);
	}
}

/* Returns the latest step below @limit that @access, as the next step, would race with, or -1. */
static int find_rival(const struct step *access, int limit)
{
	static bool before[MAX_STEPS][MAX_STEPS];
	int next = program->count;

	program->steps[program->count++] = *access;
	find_order(program, before);
	program->count--;
	while (--limit >= 0 &&
	       (before[limit][next] || !conflicting_slots(&program->steps[limit], access)))
		;
	return limit;
}

/* Queues the wait and the access before the signal. The NULL stream's rules would hang that. */
static bool add_before_its_signal(const struct step *access, int rival)
{
	const struct step *earlier = &program->steps[rival];
	enum verb signal = choose_signal();

	if (program->hip || signal == RECORD_EVENT || access->verb >= PLAIN_COPY ||
	    find_rival(access, rival) >= 0)
		return false;
	add(signal + 1, access->stream, tokens);
	program->steps[program->count++] = *access;
	add(signal, earlier->stream, tokens++);
	return true;
}

static void add_access(const struct step *access)
{
	int rival = program->count;

	while (program->count < MAX_STEPS - 5 && (rival = find_rival(access, rival)) >= 0) {
		if (!below(FORGETFULNESS))
			continue;
		if (!below(2) && add_before_its_signal(access, rival))
			return;
		order(&program->steps[rival], access);
	}
	program->steps[program->count++] = *access;
}

void generate(struct program *result, unsigned int seed)
{
	srandom(seed);
	program = result;
	program->hip = below(2);
	program->count = tokens = 0;
	for (int left = MAX_ACCESSES / 2 + below(MAX_ACCESSES / 2);
	     left && program->count < MAX_STEPS / 2; left--) {
		struct step access = choose_access();

		add_access(&access);
	}
	if (below(2))
		add_access(&(struct step){ FREE_DEVICE_MEMORY, 0, NO_SLOT, 0, DEVICE_SLOTS });
}
