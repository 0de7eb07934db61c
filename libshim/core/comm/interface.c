// SPDX-License-Identifier: MIT
/* Searches this host's addresses. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "core/comm/interface.h"

/* A link-local address of IPv6 is left out, because it means nothing without its interface. */
static bool read_entry(const struct ifaddrs *entry, struct shim_interface *interface)
{
	if (!entry->ifa_addr || !(entry->ifa_flags & IFF_UP))
		return false;
	interface->family = entry->ifa_addr->sa_family;
	/* An alias such as "eth0:1" belongs to eth0. */
	snprintf(interface->name, sizeof(interface->name), "%.*s",
		 (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
	return (interface->family == AF_INET || interface->family == AF_INET6) &&
	       !getnameinfo(entry->ifa_addr, sizeof(struct sockaddr_in6), interface->ip,
			    sizeof(interface->ip), NULL, 0, NI_NUMERICHOST) &&
	       !strchr(interface->ip, '%');
}

bool shim_find_interface(bool (*accepts)(const struct shim_interface *candidate,
					 const void *context),
			 const void *context, struct shim_interface *found)
{
	struct shim_interface candidate;
	struct ifaddrs *list;
	bool any = false;

	if (getifaddrs(&list))
		return false;
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		if (!read_entry(entry, &candidate) || !accepts(&candidate, context))
			continue;
		if (!any || strcmp(candidate.name, found->name) < 0)
			*found = candidate;
		any = true;
	}
	freeifaddrs(list);
	return any;
}

static bool has_ip(const struct shim_interface *candidate, const void *ip)
{
	return !strcmp(candidate->ip, ip);
}

bool shim_interface_of(const char *ip, struct shim_interface *found)
{
	return shim_find_interface(has_ip, ip, found);
}

bool shim_parse_ip(const char *text, char ip[INET6_ADDRSTRLEN])
{
	int family = strchr(text, ':') ? AF_INET6 : AF_INET;
	struct in6_addr address;

	return inet_pton(family, text, &address) == 1 &&
	       inet_ntop(family, &address, ip, INET6_ADDRSTRLEN);
}

bool shim_is_loopback(const char *ip)
{
	return !strncmp(ip, "127.", strlen("127.")) || !strcmp(ip, "::1");
}
