// SPDX-License-Identifier: MIT
/* Answers the program's questions about a communicator's topology. */
#include "hcomm/private.h"

static bool share_layer(const struct hccl_comm *comm, uint32_t layer, uint32_t a, uint32_t b)
{
	return layer == HCOMM_LAYER_CLUSTER || comm->peers[a].server == comm->peers[b].server;
}

static uint32_t *ranks_of(struct hcomm_resources *resources, size_t layer)
{
	return &resources->layer_ranks[layer * resources->domain.comm->group.size];
}

void hcomm_list_layers(struct hcomm_resources *resources)
{
	const struct hccl_comm *comm = resources->domain.comm;

	for (uint32_t layer = 0; layer < HCOMM_LAYERS; layer++) {
		resources->layers[resources->layer_count++] = layer;
		for (uint32_t rank = 0; rank < comm->group.size; rank++)
			if (share_layer(comm, layer, comm->group.rank, rank))
				ranks_of(resources, layer)[resources->layer_sizes[layer]++] = rank;
		if (resources->layer_sizes[layer] == comm->group.size)
			break;
	}
}

static int check_layer(const struct hcomm_resources *resources, uint32_t layer)
{
	if (layer >= resources->layer_count)
		return shim_fail(-EINVAL, "netLayer is %u, but the communicator's highest is %u",
				 layer, resources->layer_count - 1);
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
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: hcomm_need_both(netLayers, netLayerNum);

	if (err)
		return hcomm_result(err);
	*netLayers = resources->layers;
	*netLayerNum = resources->layer_count;
	return HCCL_SUCCESS;
}

HcclResult HcclRankGraphGetRanksByLayer(HcclComm comm, uint32_t netLayer, uint32_t **ranks,
					uint32_t *rankNum)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: hcomm_need_both(ranks, rankNum);

	err = err ?: check_layer(resources, netLayer);
	if (err)
		return hcomm_result(err);
	*ranks = ranks_of(resources, netLayer);
	*rankNum = resources->layer_sizes[netLayer];
	return HCCL_SUCCESS;
}

HcclResult HcclRankGraphGetRankSizeByLayer(HcclComm comm, uint32_t netLayer, uint32_t *rankNum)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: shim_need(rankNum);

	err = err ?: check_layer(resources, netLayer);
	if (!err)
		*rankNum = resources->layer_sizes[netLayer];
	return hcomm_result(err);
}

/* Returns COMM_PROTOCOL_RESERVED if no link joins the two. */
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

static void describe_end(EndpointDesc *end, CommProtocol protocol, const struct hccl_comm *comm,
			 uint32_t rank)
{
	uint32_t device = comm->peers[rank].device;

	end->protocol = protocol;
	end->commAddr = (CommAddr){ .type = COMM_ADDR_TYPE_ID, .id = hcomm_address_id(comm, rank) };
	end->loc = (EndpointLoc){ .locType = ENDPOINT_LOC_TYPE_DEVICE,
				  .device = { .devPhyId = device, .superDevId = device } };
}

static int describe_link(const struct hccl_comm *comm, uint32_t layer, uint32_t src, uint32_t dst,
			 CommLink *link)
{
	int err = check_rank(comm, src) ?: check_rank(comm, dst);
	CommProtocol protocol;

	if (err)
		return err;
	protocol = protocol_between(comm, layer, src, dst);
	CommLinkInit(link, 1);
	link->linkAttr.linkProtocol = protocol;
	describe_end(&link->srcEndpointDesc, protocol, comm, src);
	describe_end(&link->dstEndpointDesc, protocol, comm, dst);
	return 0;
}

HcclResult HcclRankGraphGetLinks(HcclComm comm, uint32_t netLayer, uint32_t srcRank,
				 uint32_t dstRank, CommLink **links, uint32_t *linkNum)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: hcomm_need_both(links, linkNum);

	err = err ?: check_layer(resources, netLayer);
	err = err   ?:
		      describe_link(resources->domain.comm, netLayer, srcRank, dstRank,
				    &resources->link);
	if (err)
		return hcomm_result(err);
	*linkNum = resources->link.linkAttr.linkProtocol != COMM_PROTOCOL_RESERVED;
	*links = *linkNum ? &resources->link : NULL;
	return HCCL_SUCCESS;
}
