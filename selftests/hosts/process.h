/* SPDX-License-Identifier: GPL-2.0-only */
/* What /proc tells about the calling process. */
#ifndef SELFTESTS_HOSTS_PROCESS_H
#define SELFTESTS_HOSTS_PROCESS_H

#include <netinet/in.h>
#include <stdbool.h>

#define MAX_PORTS 16

/* Listening TCP sockets. One for IPv6 has the address INADDR_ANY here. */
struct ports {
	uint32_t count;
	struct {
		in_addr_t address;
		uint16_t number;
	} list[MAX_PORTS];
};

struct ports open_ports(void);

/* Waits until there is one. */
struct ports await_open_ports(void);

uint32_t count_sockets(void);
uint32_t count_threads(void);

/* Returns the path of a mapped file that has @part in it, or NULL. The caller may free it. */
char *find_mapping(const char *part);

#endif
