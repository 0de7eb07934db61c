/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts, records and cuts the traffic of this host's eth0. */
#ifndef SELFTESTS_HOSTS_LAN_H
#define SELFTESTS_HOSTS_LAN_H

#include "hosts.h"

/* The library's promises, in seconds. */
#define DEATH_NOTICED 2
#define CUT_NOTICED 10

/* The time on a clock that all hosts share, to within milliseconds. */
double cluster_time(void);

uint64_t bytes_sent_on_lan(void);

/* The payloads of TCP segments in both directions, end to end. Other packets are kept whole. */
struct recording {
	size_t packets;
	size_t bytes;
	char *data;
};

/* Returns a descriptor for stop_recording(), which keeps the launcher's own traffic apart. */
int start_recording(void);
void stop_recording(const struct rank *rank, int recorder, struct recording *job,
		    struct recording *launcher);

/*
 * Takes eth0 down after @delay seconds, for longer than CUT_NOTICED. Another process does that,
 * so the link returns whatever becomes of this one. It stores the cluster's time at the cut.
 */
const volatile double *cut_link(double delay);

#endif
