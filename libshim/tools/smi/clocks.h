/* SPDX-License-Identifier: MIT */
/* Puts the times of several hosts on one clock. All times are in microseconds, as in a trace. */
#ifndef FERRY_SMI_CLOCKS_H
#define FERRY_SMI_CLOCKS_H

#include "core/base/array.h"

/* From the host's time @from on, the common clock reads @to and runs at the host's rate. */
struct clock_step {
	double from, to;
};

struct host_clock {
	uint64_t id;
	double wall; /* This is the time on the host's wall clock when its own clock read zero. */
	double shift; /* It holds before the first step. */
	SHIM_ARRAY(struct clock_step) steps;
};

/* One end of a message between hosts, by the clock of its own host. */
struct message_end {
	uint64_t id;
	size_t host;
	bool sends;
	double time; /* The arrow touches the operation here. */
	double start, end; /* These are the operation's. */
};

/* The user starts with zeros, and lists the hosts and the ends. */
struct clocks {
	SHIM_ARRAY(struct host_clock) hosts;
	SHIM_ARRAY(struct message_end) ends;
	size_t backwards; /* So many arrows contradict the others, and cannot run forwards. */
};

/* Works out each host's shift and steps. Fails with -ENOMEM. */
int clocks_align(struct clocks *clocks);

/* Returns a host's @time on the common clock. A later time never gives an earlier one. */
double clocks_convert(const struct host_clock *host, double time);

void clocks_free(struct clocks *clocks);

#endif
