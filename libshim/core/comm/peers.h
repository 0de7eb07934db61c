/* SPDX-License-Identifier: MIT */
/* Where the ranks of a group are, and which link leads to each. The group must have its peers. */
#ifndef SHIM_CORE_COMM_PEERS_H
#define SHIM_CORE_COMM_PEERS_H

#include "core/comm/group.h"

/* This is the most that the driver allows, and that the wire has room for. */
#define SHIM_MAX_RANKS 4096

/* It starts as zeros, and does not change once the group is in use. */
struct shim_peer {
	uint32_t device; /* the physical one */
	uint32_t server; /* This is zero unless shim_place_servers() has set it. */
	uint32_t host; /* This is zero unless the ranks are on several hosts. */
	uint8_t link; /* the enum ferry_link from this rank to the peer */
	bool unreachable; /* No link joins the two devices. */
};

/* The ranks of a group that spans hosts, listed host by host. */
struct shim_layout {
	uint32_t hosts;
	uint32_t own_host;
	uint32_t *ranks;
	uint32_t *starts; /* Host h has ranks[starts[h]] up to before ranks[starts[h + 1]]. */
	uint32_t *places; /* It gives each rank's index in @ranks. */
	uint32_t storage[];
};

/* Tells whether @rank is on another host than this rank. */
static inline bool shim_is_remote(const struct shim_group *group, uint32_t rank)
{
	return group->peers[rank].host != group->peers[group->rank].host;
}

/* Gives each rank its entry of @servers. Those on other servers are reached by RoCE. */
void shim_place_servers(struct shim_group *group, const uint32_t *servers);

/*
 * Gives the group its layout, if its peers are on several hosts, whose numbers are below
 * SHIM_MAX_RANKS. Those on other hosts are reached by RoCE. Fails with -ENOMEM.
 */
int shim_place_hosts(struct shim_group *group);

/* Gives a rank its device, and chooses the link to it. Any servers must be placed first. */
void shim_place_peer(struct shim_group *group, uint32_t rank, uint32_t device);

/* Returns the link that the group uses between two devices of one server. */
enum ferry_link shim_group_link_between(const struct shim_group *group, uint32_t device,
					uint32_t peer);

/* Returns a message's link. An import keeps its own, unless the message leaves by the network. */
static inline enum ferry_link shim_message_link(const struct shim_group *group, uint32_t peer,
						struct shim_block block)
{
	enum ferry_link link = group->peers[peer].link;

	return block.link && link != FERRY_LINK_ROCE ? block.link : link;
}

#endif
