/* SPDX-License-Identifier: MIT */
/*
 * What merging must do for traces of several hosts. Each event is first shown to hosts_note(). If
 * there are several hosts, hosts_settle() follows, and then hosts_rewrite() for each event.
 */
#ifndef FERRY_SMI_HOSTS_H
#define FERRY_SMI_HOSTS_H

#include <jansson.h>

#include "clocks.h"

/* This is the host of a trace that names none. Its times and its arrows stay as they are. */
#define NO_HOST SIZE_MAX

/* It starts as zeros. Functions on it fail with -ENOMEM. */
struct hosts {
	struct clocks clocks;
	double slice_start, slice_end; /* An arrow's end follows its slice in the file. */
	json_t *pids; /* It has the new pid under "HOST:PID", and null under each new pid. */
	json_int_t spare_pids;
};

/* Learns from an event. *host is that of its file, and starts as NO_HOST. */
int hosts_note(struct hosts *hosts, const json_t *event, size_t *host);

static inline bool hosts_are_several(const struct hosts *hosts)
{
	return hosts->clocks.hosts.count > 1;
}

int hosts_settle(struct hosts *hosts);

/* Changes an event of @host into what the merged trace must have. */
int hosts_rewrite(struct hosts *hosts, json_t *event, size_t host);

void hosts_free(struct hosts *hosts);

#endif
