// SPDX-License-Identifier: MIT
/* Chooses the link to each peer from the product's topology. */
#include "core/base/product.h"
#include "core/comm/peers.h"

enum ferry_link shim_group_link_between(const struct shim_group *group, uint32_t device,
					uint32_t peer)
{
	enum ferry_link link = shim_link_between(device, peer);
	bool between_modules = shim_product()->module_devices && link == FERRY_LINK_PCIE;

	return between_modules && group->use_roce ? FERRY_LINK_ROCE : link;
}

void shim_place_servers(struct shim_group *group, const uint32_t *servers)
{
	for (uint32_t rank = 0; rank < group->size; rank++) {
		group->peers[rank].server = servers[rank];
		if (servers[rank] != servers[group->rank])
			group->peers[rank].link = FERRY_LINK_ROCE;
	}
}

void shim_place_peer(struct shim_group *group, uint32_t rank, uint32_t device)
{
	struct shim_peer *peer = &group->peers[rank];

	peer->device = device;
	if (peer->link != FERRY_LINK_ROCE)
		peer->link = shim_group_link_between(group, group->device, device);
	if (peer->link != FERRY_LINK_ROCE)
		peer->unreachable = !shim_has_direct_path(group->device, device);
}
