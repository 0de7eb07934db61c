// SPDX-License-Identifier: MIT
#include "core/base/error.h"
#include "core/base/product.h"
#include "hcomm/resources.h"

static bool share_layer(const struct hccl_comm *comm, uint32_t layer, uint32_t a, uint32_t b)
{
	return layer == HCOMM_LAYER_CLUSTER || comm->peers[a].server == comm->peers[b].server;
}

int hcomm_graph_init(struct hcomm_graph *graph, const struct hccl_comm *comm)
{
	for (uint32_t layer = 0; layer < HCOMM_LAYERS; layer++) {
		uint32_t *ranks = calloc(comm->group.size, sizeof(*ranks));

		if (!ranks)
			return shim_no_memory();
		graph->ranks[layer] = ranks;
		graph->layers[graph->layer_count++] = layer;
		for (uint32_t rank = 0; rank < comm->group.size; rank++)
			if (share_layer(comm, layer, comm->group.rank, rank))
				ranks[graph->sizes[layer]++] = rank;
		if (graph->sizes[layer] == comm->group.size)
			break;
	}
	return 0;
}

void hcomm_graph_release(struct hcomm_graph *graph)
{
	for (uint32_t layer = 0; layer < HCOMM_LAYERS; layer++)
		free(graph->ranks[layer]);
}

static int check_layer(const struct hcomm_resources *resources, uint32_t layer)
{
	if (layer >= resources->graph.layer_count)
		return shim_fail(-EINVAL, "netLayer is %u, but the communicator's highest is %u",
				 layer, resources->graph.layer_count - 1);
	return 0;
}

static int check_rank(const struct hccl_comm *comm, uint32_t rank)
{
	if (rank >= comm->group.size)
		return shim_fail(-EINVAL, "there is no rank %u; the communicator has %u", rank,
				 comm->group.size);
	return 0;
}

HcclResult HcclRankGraphGetLayers(HcclComm comm, uint32_t **netLayers, uint32_t *netLayerNum)
{
	HCOMM_ENTER(resources, comm);
	int err = shim_need(netLayers) ?: shim_need(netLayerNum);

	if (err)
		return hcomm_result(err);
	*netLayers = resources->graph.layers;
	*netLayerNum = resources->graph.layer_count;
	return HCCL_SUCCESS;
}

HcclResult HcclRankGraphGetRanksByLayer(HcclComm comm, uint32_t netLayer, uint32_t **ranks,
					uint32_t *rankNum)
{
	HCOMM_ENTER(resources, comm);
	int err = shim_need(ranks) ?: shim_need(rankNum) ?: check_layer(resources, netLayer);

	if (err)
		return hcomm_result(err);
	*ranks = resources->graph.ranks[netLayer];
	*rankNum = resources->graph.sizes[netLayer];
	return HCCL_SUCCESS;
}

HcclResult HcclRankGraphGetRankSizeByLayer(HcclComm comm, uint32_t netLayer, uint32_t *rankNum)
{
	HCOMM_ENTER(resources, comm);
	int err = shim_need(rankNum) ?: check_layer(resources, netLayer);

	if (!err)
		*rankNum = resources->graph.sizes[netLayer];
	return hcomm_result(err);
}

/* COMM_PROTOCOL_RESERVED if no link joins the two. */
static CommProtocol protocol_between(const struct hccl_comm *comm, uint32_t layer, uint32_t src,
				     uint32_t dst)
{
	uint32_t from = comm->peers[src].device, to = comm->peers[dst].device;
	enum ferry_link link = shim_group_link_between(&comm->group, from, to);

	if (src == dst || !share_layer(comm, layer, src, dst))
		return COMM_PROTOCOL_RESERVED;
	if (shim_has(SHIM_FEATURE_UB_PROTOCOL))
		return COMM_PROTOCOL_UB_CTP;
	if (layer == HCOMM_LAYER_CLUSTER || link == FERRY_LINK_ROCE)
		return COMM_PROTOCOL_ROCE;
	if (!shim_has_direct_path(from, to))
		return COMM_PROTOCOL_RESERVED;
	return link == FERRY_LINK_PCIE ? COMM_PROTOCOL_PCIE : COMM_PROTOCOL_HCCS;
}

static void describe_end(EndpointDesc *end, CommProtocol protocol, uint32_t device)
{
	end->protocol = protocol;
	end->commAddr = (CommAddr){ .type = COMM_ADDR_TYPE_ID, .id = device };
	end->loc =
		(EndpointLoc){ .locType = ENDPOINT_LOC_TYPE_DEVICE, .device = { device, device } };
}

HcclResult HcclRankGraphGetLinks(HcclComm handle, uint32_t netLayer, uint32_t srcRank,
				 uint32_t dstRank, CommLink **links, uint32_t *linkNum)
{
	HCOMM_ENTER(resources, handle);
	SHIM_LOCKED(&resources->lock);
	const struct hccl_comm *comm = resources->comm;
	int err = shim_need(links) ?: shim_need(linkNum) ?: check_layer(resources, netLayer);
	CommLink *link = &resources->graph.link;
	CommProtocol protocol;

	err = err ?: check_rank(comm, srcRank) ?: check_rank(comm, dstRank);
	if (err)
		return hcomm_result(err);
	protocol = protocol_between(comm, netLayer, srcRank, dstRank);
	CommLinkInit(link, 1);
	link->linkAttr.linkProtocol = protocol;
	describe_end(&link->srcEndpointDesc, protocol, comm->peers[srcRank].device);
	describe_end(&link->dstEndpointDesc, protocol, comm->peers[dstRank].device);
	*linkNum = protocol != COMM_PROTOCOL_RESERVED;
	*links = *linkNum ? link : NULL;
	return HCCL_SUCCESS;
}
