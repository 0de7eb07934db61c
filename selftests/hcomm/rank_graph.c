// SPDX-License-Identifier: GPL-2.0-only
/* The layers and links of the rank graph. */
#include <limits.h>

#include "helpers.h"
#include "resources.h"

static void follow_the_graph(struct party *rank)
{
	bool unified_bus = !strcmp(getenv("FERRY_PRODUCT"), "350");
	HcclChannelDesc desc = channel_to(PEER);
	uint32_t *layers, *ranks, count;
	ChannelHandle channel;
	CommLink *links;

	OK(HcclRankGraphGetLayers(rank->comm, &layers, &count));
	MUST(count == 1 && layers[0] == 0);
	OK(HcclRankGraphGetRanksByLayer(rank->comm, 0, &ranks, &count));
	MUST(count == 2 && ranks[0] == 0 && ranks[1] == 1);
	OK(HcclRankGraphGetLinks(rank->comm, 0, 1, 1, &links, &count));
	GIVES(count, 0);
	OK(HcclRankGraphGetRankSizeByLayer(rank->comm, 0, &count));
	GIVES(count, 2);
	GIVES(HcclRankGraphGetRankSizeByLayer(rank->comm, 1, &count), HCCL_E_PARA);
	GIVES(HcclRankGraphGetLinks(rank->comm, 0, 0, 2, &links, &count), HCCL_E_PARA);

	OK(HcclRankGraphGetLinks(rank->comm, 0, rank->id, PEER, &links, &count));
	GIVES(count, 1);
	GIVES(links->linkAttr.linkProtocol,
	      unified_bus ? COMM_PROTOCOL_UB_CTP : COMM_PROTOCOL_HCCS);
	GIVES(links->dstEndpointDesc.loc.device.devPhyId, PEER);
	desc.channelProtocol = links->linkAttr.linkProtocol;
	desc.localEndpoint = links->srcEndpointDesc;
	desc.remoteEndpoint = links->dstEndpointDesc;
	OK(acquire(rank, desc, &channel));
	ping(rank, channel);
}

TEST(the_rank_graph_gives_links_that_connect)
{
	run_parties("a3", THREADS, 2, follow_the_graph);
	run_parties("350", PROCESSES, 2, follow_the_graph);
}

static void join_two_servers(struct party *rank)
{
	static const char table[] =
		"{\"version\":\"1.0\",\"status\":\"completed\",\"server_count\":\"2\",\"server_list\":["
		"{\"server_id\":\"a\",\"device\":[{\"device_id\":\"0\",\"rank_id\":\"0\"},"
		"{\"device_id\":\"2\",\"rank_id\":\"2\"}]},"
		"{\"server_id\":\"b\",\"device\":[{\"device_id\":\"1\",\"rank_id\":\"1\"}]}]}";
	char path[PATH_MAX];
	int fd;

	MUST(sprintf_s(path, sizeof(path), "%s/tableXXXXXX", getenv("FERRY_SCRATCH") ?: "/tmp") >
	     0);
	fd = mkstemp(path);
	GIVES(write(fd, table, strlen(table)), strlen(table));
	OK(close(fd));
	OK(HcclCommInitClusterInfo(path, rank->id, &rank->comm));
	OK(unlink(path));
}

/* COMM_PROTOCOL_RESERVED if there is no link. */
static CommProtocol link_protocol(HcclComm comm, uint32_t layer, uint32_t src, uint32_t dst)
{
	CommLink *links;
	uint32_t count;

	OK(HcclRankGraphGetLinks(comm, layer, src, dst, &links, &count));
	return count ? links->linkAttr.linkProtocol : COMM_PROTOCOL_RESERVED;
}

/* Ranks 0 and 2 are on one server, and rank 1 is on another. */
ONE_TEST(layer_0_ends_at_the_server, "a3", BARE, 3)
{
	uint32_t *layers, *ranks, count, neighbours[] = { 0, 2 };
	HcclChannelDesc desc = channel_to(PEER);
	ChannelHandle channel;
	HcclCommConfig config;
	HcclComm local;

	join_two_servers(rank);
	OK(HcclRankGraphGetLayers(rank->comm, &layers, &count));
	MUST(count == 2 && layers[0] == 0 && layers[1] == 1);
	OK(HcclRankGraphGetRanksByLayer(rank->comm, 0, &ranks, &count));
	if (rank->id == 1)
		MUST(count == 1 && ranks[0] == 1);
	else
		MUST(count == 2 && ranks[0] == 0 && ranks[1] == 2);
	OK(HcclRankGraphGetRankSizeByLayer(rank->comm, 1, &count));
	GIVES(count, 3);
	GIVES(HcclRankGraphGetRankSizeByLayer(rank->comm, 2, &count), HCCL_E_PARA);
	GIVES(link_protocol(rank->comm, 0, 0, 2), COMM_PROTOCOL_HCCS);
	GIVES(link_protocol(rank->comm, 0, 0, 1), COMM_PROTOCOL_RESERVED);
	GIVES(link_protocol(rank->comm, 1, 0, 1), COMM_PROTOCOL_ROCE);

	if (rank->id != 2) {
		desc.channelProtocol = COMM_PROTOCOL_ROCE;
		OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, rank->stream, 0,
					       &rank->thread));
		OK(acquire(rank, desc, &channel));
		ping(rank, channel);
	}
	if (rank->id != 1) {
		HcclCommConfigInit(&config);
		OK(HcclCreateSubCommConfig(&rank->comm, 2, neighbours, 1, rank->id / 2, &config,
					   &local));
		OK(HcclRankGraphGetLayers(local, &layers, &count));
		GIVES(count, 1);
		OK(HcclCommDestroy(local));
	}
}

ONE_TEST(the_box_has_no_link_between_some_devices, "a2-box16", BARE, 1)
{
	int32_t devices[] = { 0, 8, 9 };
	HcclChannelDesc desc = channel_to(2);
	ChannelHandle channel;
	HcclComm comms[3];
	CommLink *links;
	uint32_t count;

	OK(HcclCommInitAll(3, devices, comms));
	OK(HcclRankGraphGetLinks(comms[0], 0, 0, 1, &links, &count));
	MUST(count == 1 && links->linkAttr.linkProtocol == COMM_PROTOCOL_PCIE);
	OK(HcclRankGraphGetLinks(comms[0], 0, 0, 2, &links, &count));
	GIVES(count, 0);
	MUST(HcclChannelAcquire(comms[0], COMM_ENGINE_AICPU, &desc, 1, &channel));
	SAID("EI0010");
}

TEST_HARNESS_MAIN
