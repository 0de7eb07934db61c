// SPDX-License-Identifier: GPL-2.0-only
/* Keys and HCOMM channels between hosts are refused by name, and those within one host work. */
#include <arpa/inet.h>

#include <hccl/hccl_rank_graph.h>
#include <hccl/hccl_res.h>
#include <hcomm/hcomm_channel.h>
#include <hcomm/hcomm_primitives.h>
#include <hcomm/hcomm_res.h>

#include "capture.h"
#include "hosts.h"

#define BYTES 4096
#define NO_CHANNELS "is on another host, and Ferry does not make HCOMM channels between hosts"

/* Only this product has endpoints. */
#define TEST_HCOMM(name, ...)                               \
	static void name##_rank(struct rank *rank);         \
	TEST(name)                                          \
	{                                                   \
		setenv("FERRY_PRODUCT", "350", 1);          \
		setenv("HCCL_BUFFSIZE", "1", 1);            \
		ASSERT_TRUE(RUN(name##_rank, __VA_ARGS__)); \
	}                                                   \
	static void name##_rank(struct rank *rank)

TEST_RANKS(a_key_works_only_on_its_host, .hosts = "001", .no_root_info = true)
{
	char key[65];
	void *memory;

	if (!rank->id)
		OK(aclrtIpcMemGetExportKey(device_pattern(BYTES, 5), BYTES, key, sizeof(key), 1));
	share(rank, 0, key, sizeof(key));
	if (this_host()) {
		MUST_EQ(507899, aclrtIpcMemImportByKey(&memory, key, 1));
		SAID("exported on another host", "between hosts");
	} else {
		OK(aclrtIpcMemImportByKey(&memory, key, 1));
		MUST(holds_pattern(memory, BYTES, 5));
	}
	meet(rank);
}

static EndpointDesc describe_host(uint32_t host)
{
	EndpointDesc desc;

	OK(EndpointDescInit(&desc, 1));
	desc.protocol = COMM_PROTOCOL_ROCE;
	desc.commAddr.type = COMM_ADDR_TYPE_IP_V4;
	MUST(inet_pton(AF_INET, host_address(host), &desc.commAddr.addr));
	desc.loc.locType = ENDPOINT_LOC_TYPE_HOST;
	return desc;
}

static int create_channel(const EndpointDesc *local, EndpointDesc remote)
{
	EndpointHandle endpoint;
	HcommChannelDesc desc;
	ChannelHandle channel;

	OK(HcommEndpointCreate(local, &endpoint) || HcommChannelDescInit(&desc, 1));
	desc.remoteEndpoint = remote;
	desc.exchangeAllMems = true;
	return HcommChannelCreate(endpoint, COMM_ENGINE_CPU, &desc, 1, &channel);
}

TEST_HCOMM(endpoints_refuse_another_hosts_address, .hosts = "01", .no_root_info = true)
{
	const EndpointDesc own = describe_host(this_host());

	MUST_EQ(HCCL_E_NOT_SUPPORT, create_channel(&own, describe_host(!this_host())));
	SAID(host_address(!this_host()), NO_CHANNELS);
	OK(create_channel(&own, own));
}

TEST_HCOMM(registered_memory_works_only_on_its_host, .hosts = "001", .no_root_info = true)
{
	static char pages[BYTES], ticket[1024];
	const EndpointDesc own = describe_host(this_host());
	CommMem memory = { COMM_MEM_TYPE_HOST, pages, BYTES };
	EndpointHandle endpoint;
	HcommMemHandle handle;
	uint32_t length;
	void *bytes;

	OK(HcommEndpointCreate(&own, &endpoint));
	OK(HcommMemReg(endpoint, "cache", &memory, &handle));
	OK(HcommMemExport(endpoint, handle, &bytes, &length));
	memcpy(ticket, bytes, length);
	share(rank, 0, ticket, length);
	MUST_EQ(this_host() ? HCCL_E_NOT_SUPPORT : 0,
		HcommMemImport(endpoint, ticket, length, &memory));
	if (this_host())
		SAID("memory \"cache\" is on another host", "between hosts");
	meet(rank);
}

static HcclChannelDesc channel_to(uint32_t peer, CommProtocol protocol)
{
	HcclChannelDesc desc;

	OK(HcclChannelDescInit(&desc, 1));
	desc.remoteRank = peer;
	desc.channelProtocol = protocol;
	desc.notifyNum = 1;
	return desc;
}

TEST_HCOMM(channels_join_only_the_ranks_of_a_host, .hosts = "0101")
{
	const uint32_t near = rank->id ^ 2, far = rank->id ^ 1;
	const HcclChannelDesc descs[] = { channel_to(near, COMM_PROTOCOL_HCCS),
					  channel_to(far, COMM_PROTOCOL_ROCE) };
	ChannelHandle channels[2];
	void *staging, *theirs;
	ThreadHandle thread;
	uint64_t size;

	MUST_EQ(HCCL_E_NOT_SUPPORT,
		HcclChannelAcquire(rank->comm, COMM_ENGINE_CPU_TS, descs, 2, channels));
	SAID("descriptor 1: rank ", NO_CHANNELS);

	OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_CPU_TS, descs, 1, channels));
	OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, rank->stream, 0, &thread));
	OK(HcclGetHcclBuffer(rank->comm, &staging, &size));
	OK(HcclChannelGetHcclBuffer(rank->comm, channels[0], &theirs, &size));
	OK(HcommWriteOnThread(thread, channels[0], theirs, device_pattern(BYTES, 1 + rank->id),
			      BYTES));
	OK(HcommChannelNotifyRecordOnThread(thread, channels[0], 0));
	OK(HcommChannelNotifyWaitOnThread(thread, channels[0], 0, 60));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(staging, BYTES, 1 + near));
	check_ring(rank->comm, rank->stream);
	meet(rank);
}

/* The far rank's device has a namesake on this host, which a channel must not meet in its place. */
TEST_HCOMM(the_rank_graph_tells_the_hosts_apart, .hosts = "0101")
{
	uint32_t *ranks, count;
	CommLink *link;

	OK(HcclRankGraphGetRanksByLayer(rank->comm, 0, &ranks, &count));
	MUST(count == 2 && ranks[0] == this_host() && ranks[1] == this_host() + 2);
	OK(HcclRankGraphGetLinks(rank->comm, 1, rank->id, rank->id ^ 1, &link, &count));
	MUST_EQ(1, count);
	MUST_EQ(HCCL_E_NOT_SUPPORT, create_channel(&link->srcEndpointDesc, link->dstEndpointDesc));
	SAID(NO_CHANNELS);
	OK(HcclRankGraphGetLinks(rank->comm, 0, rank->id, rank->id ^ 2, &link, &count));
	OK(create_channel(&link->srcEndpointDesc, link->dstEndpointDesc));
}

TEST_HARNESS_MAIN
