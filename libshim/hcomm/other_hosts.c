// SPDX-License-Identifier: MIT
/*
 * Refuses peers on other hosts. A channel works on the peer's own pages and counters, which only
 * the driver of its host has.
 */
#include "core/base/parse.h"
#include "hcomm/private.h"

/* Every host numbers its devices from zero, so the id of another host's device has these bits. */
#define REMOTE_ID 0xfe770000U
#define DEVICE_BITS 0xffU

int hcomm_refuse_remote(const char *peer)
{
	return shim_fail(-EOPNOTSUPP, "%s is on another host, and " HCOMM_NOT_BETWEEN_HOSTS, peer);
}

uint32_t hcomm_address_id(const struct hccl_comm *comm, uint32_t rank)
{
	return comm->peers[rank].device | (shim_is_remote(&comm->group, rank) ? REMOTE_ID : 0);
}

/* An endpoint's address is only a name, so this host's interfaces say nothing about it. */
static bool is_listed_as_another(int family, const void *address, size_t bytes)
{
	const char *list = shim_env("FERRY_HOSTS") ?: "", *own = shim_env("FERRY_HOST"), *item;
	uint64_t own_number;
	size_t length;

	if (!own || !shim_parse_digits(&own, &own_number))
		return false;
	for (uint64_t number = 0; shim_parse_item(&list, &item, &length); number++) {
		char text[INET6_ADDRSTRLEN];
		struct in6_addr listed;

		snprintf(text, sizeof(text), "%.*s", (int)length, item);
		if (inet_pton(family, text, &listed) == 1 && !memcmp(&listed, address, bytes))
			return number != own_number;
	}
	return false;
}

bool hcomm_is_remote_address(const CommAddr *address)
{
	switch (address->type) {
	case COMM_ADDR_TYPE_IP_V4:
		return is_listed_as_another(AF_INET, &address->addr, sizeof(address->addr));
	case COMM_ADDR_TYPE_IP_V6:
		return is_listed_as_another(AF_INET6, &address->addr6, sizeof(address->addr6));
	case COMM_ADDR_TYPE_ID:
		return (address->id & ~DEVICE_BITS) == REMOTE_ID;
	default:
		return false;
	}
}
