/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How a test starts and follows its ranks. Each host has an agent, which is the test's program
 * again, and which forks a process for each order. A program thus costs one exec() a host.
 */
#ifndef SELFTESTS_HOSTS_CONTROL_H
#define SELFTESTS_HOSTS_CONTROL_H

#include "hosts.h"

/*
 * The job's argument and the environment follow it. The answer is the process's output, a zero
 * byte, and its wait status. The process is killed if the test hangs up.
 */
struct order {
	struct job job;
	ptrdiff_t run_offset; /* from run_job(), since each host loads the program elsewhere */
	uint32_t ranks; /* a bit for each that the process is to run */
	uint8_t hosts[MAX_JOB_RANKS];
	uint16_t agent_ports[MAX_HOSTS];
	uint16_t meeting_port;
	size_t environment_bytes;
};

extern uint16_t agent_ports[MAX_HOSTS];

/* Runs the order's ranks, and ends the process. */
void __attribute__((noreturn)) run_order(const struct order *order);

/* Listens on this host's address, at a free port. */
int listen_here(uint16_t *port);
int accept_caller(int listener);

/* Returns -1 if nothing listens there. */
int call_host(uint32_t host, uint16_t port);

/* These return false if the other end has gone. */
bool send_all(int socket, const void *data, size_t bytes);
bool receive_all(int socket, void *data, size_t bytes);

#endif
