// SPDX-License-Identifier: MIT
/* Reads the variables that name the interface and the ports for other hosts. */
#include <stdio.h>
#include <string.h>

#include "core/base/parse.h"
#include "hccl/private.h"

#define DEFAULT_BASE_PORT 60000
#define MIN_BASE_PORT 1024
#define PORT_COUNT 16

/*
 * HCCL_SOCKET_IFNAME lists prefixes. A leading ^ excludes them, and then = makes them whole names.
 */
struct name_rule {
	const char *list;
	bool excludes;
	bool exact;
	int family;
};

static bool follows_rule(const struct shim_interface *candidate, const void *context)
{
	const struct name_rule *rule = context;
	const char *list = rule->list, *item;
	bool listed = false;
	size_t length;

	while (!listed && shim_parse_item(&list, &item, &length))
		listed = !strncmp(candidate->name, item, length) &&
			 (!rule->exact || !candidate->name[length]);
	if (candidate->family != rule->family)
		return false;
	return rule->excludes ? !listed && !shim_is_loopback(candidate->ip) : listed;
}

static int find_by_name(const char *text, struct shim_interface *interface)
{
	const char *family = shim_env("HCCL_SOCKET_FAMILY") ?: "AF_INET";
	struct name_rule rule = { .list = text + strspn(text, " "), .family = AF_INET };

	rule.excludes = shim_parse_word(&rule.list, "^");
	rule.exact = shim_parse_word(&rule.list, "=");
	if (!strcmp(family, "AF_INET6"))
		rule.family = AF_INET6;
	else if (strcmp(family, "AF_INET") != 0)
		return shim_fail(-EINVAL,
				 "HCCL_SOCKET_FAMILY is \"%.64s\", not AF_INET or AF_INET6",
				 family);
	if (shim_find_interface(follows_rule, &rule, interface))
		return 0;
	return shim_fail(
		-EINVAL,
		"HCCL_SOCKET_IFNAME is \"%.64s\", which names no interface that is up and has an %s address",
		text, rule.family == AF_INET ? "IPv4" : "IPv6");
}

static int find_by_address(const char *text, struct shim_interface *interface)
{
	char ip[INET6_ADDRSTRLEN];

	if (!shim_parse_ip(text, ip))
		return shim_fail(-EINVAL, "HCCL_IF_IP is \"%.64s\", not an IP address", text);
	if (shim_interface_of(ip, interface))
		return 0;
	return shim_fail(-EINVAL, "HCCL_IF_IP is %s, which no interface of this host has", ip);
}

void hccl_warn_of_network(void)
{
	static __thread char last[SHIM_MESSAGE_BYTES];

	if (strcmp(last, shim_cause()) != 0)
		shim_print("warning: %s; ranks on other hosts may be unable to join", shim_cause());
	snprintf(last, sizeof(last), "%s", shim_cause());
}

bool hccl_named_interface(struct shim_interface *interface)
{
	const char *ip = shim_env("HCCL_IF_IP"), *name = shim_env("HCCL_SOCKET_IFNAME");
	int err;

	*interface = (struct shim_interface){ 0 };
	if (!ip && !name)
		return false;
	err = ip ? find_by_address(ip, interface) : find_by_name(name, interface);
	if (err)
		hccl_warn_of_network();
	return !err;
}

void hccl_root_at(const char *ip, struct shim_root *root)
{
	uint64_t port = DEFAULT_BASE_PORT;

	if (shim_env_number("HCCL_IF_BASE_PORT", MIN_BASE_PORT, UINT16_MAX + 1 - PORT_COUNT,
			    &port)) {
		hccl_warn_of_network();
		port = DEFAULT_BASE_PORT;
	}
	*root = (struct shim_root){ .port = port, .port_count = PORT_COUNT };
	snprintf(root->ip, sizeof(root->ip), "%s", ip);
}
