// SPDX-License-Identifier: MIT
/* Sorts the peers by their hosts, and chooses the link to each from the product's topology. */
#include <stdlib.h>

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

static int compare_by_host(const void *left, const void *right, void *peers)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct shim_peer *peer = peers;

	return (int)(peer[a].host - peer[b].host) ?: (int)(a - b);
}

int shim_place_hosts(struct shim_group *group)
{
	uint32_t size = group->size, rank = 0;
	struct shim_layout *layout;

	while (rank < size && !shim_is_remote(group, rank))
		rank++;
	if (rank == size)
		return 0;
	layout = calloc(1, sizeof(*layout) + (3 * size + 1) * sizeof(*layout->storage));
	if (!layout)
		return shim_no_memory();
	layout->ranks = layout->storage;
	layout->places = layout->ranks + size;
	layout->starts = layout->places + size;
	for (rank = 0; rank < size; rank++)
		layout->ranks[rank] = rank;
	qsort_r(layout->ranks, size, sizeof(*layout->ranks), compare_by_host, group->peers);

	for (uint32_t place = 0; place < size; place++) {
		struct shim_peer *peer = &group->peers[layout->ranks[place]];

		layout->places[layout->ranks[place]] = place;
		if (!place || peer->host != group->peers[layout->ranks[place - 1]].host)
			layout->starts[layout->hosts++] = place;
		if (shim_is_remote(group, layout->ranks[place]))
			peer->link = FERRY_LINK_ROCE;
		else
			layout->own_host = layout->hosts - 1;
	}
	layout->starts[layout->hosts] = size;
	group->layout = layout;
	return 0;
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
