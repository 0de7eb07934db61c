/* SPDX-License-Identifier: MIT */
/* This host's network interfaces, and IP addresses as text. */
#ifndef SHIM_CORE_COMM_INTERFACE_H
#define SHIM_CORE_COMM_INTERFACE_H

#include <net/if.h>
#include <netinet/in.h>

#include "core/base/util.h"

/* One address of an interface that is up. */
struct shim_interface {
	char name[IF_NAMESIZE];
	char ip[INET6_ADDRSTRLEN];
	int family;
};

/* Gives the first by name of those that @accepts. Returns false if there is none. */
bool shim_find_interface(bool (*accepts)(const struct shim_interface *candidate,
					 const void *context),
			 const void *context, struct shim_interface *found);

/* Does the same for the interface that has @ip, which is in the usual form. */
bool shim_interface_of(const char *ip, struct shim_interface *found);

/* Writes an IPv4 or IPv6 address in its usual form. Returns false if @text is neither. */
bool shim_parse_ip(const char *text, char ip[INET6_ADDRSTRLEN]);

/* Tells whether an address in the usual form leads only to the host that uses it. */
bool shim_is_loopback(const char *ip);

#endif
