// SPDX-License-Identifier: GPL-2.0-only
/* What differs between the products, and the links on which transfers are counted. */
#include <harness.h>

#include "ranks.h"

#define U8 HCCL_DATA_TYPE_UINT8
#define LARGE_COMM_RANKS 512

struct product {
	const char *name;
	bool has_batch;
	bool is_950;
};

static HcclResult move_to_self(struct rank *rank, HcclDataType type, size_t element_bytes)
{
	char *from = device_pattern(48, 1), *to = device_pattern(48, 0);
	HcclSendRecvItem items[] = { { HCCL_SEND, from, 3, type, 0 },
				     { HCCL_RECV, to, 3, type, 0 } };
	HcclResult result = HcclBatchSendRecv(items, 2, rank->comm, rank->stream);

	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(to, 3 * element_bytes, result == HCCL_SUCCESS));
	return result;
}

static void expect(const struct product *product, bool supported, HcclResult result)
{
	MUST_EQ(supported ? HCCL_SUCCESS : HCCL_E_NOT_SUPPORT, result);
	if (!supported)
		SAID(product->name);
}

static void check_support(struct rank *rank)
{
	const struct product *product = rank->argument;
	char *input = device_pattern(8, 0), *output = device_pattern(8, 0);
	uint64_t one = 1, zero = 0;

	expect(product, product->has_batch, move_to_self(rank, HCCL_DATA_TYPE_FP32, 4));
	if (!product->has_batch)
		return;
	expect(product, !product->is_950, move_to_self(rank, HCCL_DATA_TYPE_INT128, 16));
	for (HcclDataType type = HCCL_DATA_TYPE_HIF8; type <= HCCL_DATA_TYPE_FP8E8M0; type++)
		expect(product, product->is_950, move_to_self(rank, type, 1));
	MUST_EQ(product->is_950 ? HCCL_SUCCESS : HCCL_E_PTR,
		HcclBatchSendRecv(NULL, 0, NULL, NULL));

	expect(product, product->is_950,
	       HcclAllReduce(input, output, 1, HCCL_DATA_TYPE_FP64, HCCL_REDUCE_SUM, rank->comm,
			     rank->stream));
	expect(product, product->is_950,
	       HcclReduceScatterV(input, &one, &zero, output, 1, HCCL_DATA_TYPE_INT32,
				  HCCL_REDUCE_PROD, rank->comm, rank->stream));
	OK(HcclGroupStart());
	expect(product, !product->is_950, HcclBarrier(rank->comm, rank->stream));
	OK(HcclGroupEnd());
}

TEST(support_table)
{
	static const struct product products[] = {
		{ "a3", true, false },	     { "a2", true, false },
		{ "a2-box16", true, false }, { "350", true, true },
		{ "200i-a2", false, false }, { "inference", false, false },
		{ "training", true, false },
	};

	for (size_t i = 0; i < COUNT_OF(products); i++) {
		ASSERT_EQ(0, setenv("FERRY_PRODUCT", products[i].name, 1));
		EXPECT_TRUE(RUN(check_support, .size = 1, .argument = &products[i]));
	}
}

struct route {
	const char *product;
	int32_t devices[2];
	const char *pcie; /* HCCL_INTRA_PCIE_ENABLE, or NULL */
	const char *roce;
	enum ferry_link link;
	bool unreachable;
};

static void set_or_unset(const char *name, const char *value)
{
	OK(value ? setenv(name, value, 1) : unsetenv(name));
}

static void travel(struct rank *rank)
{
	const struct route *route = rank->argument;
	HcclSendRecvItem item;
	uint64_t before;

	OK(aclrtDestroyStream(rank->stream));
	OK(aclrtSetDevice(route->devices[rank->id]));
	OK(aclrtCreateStream(&rank->stream));
	OK(HcclCommInitRootInfo(2, rank->root_info, rank->id, &rank->comm));
	item = send_item(device_pattern(500, rank->id + 1), 500, 1 - rank->id);
	before = link_bytes(route->link);
	meet(rank);
	if (route->unreachable) {
		MUST_EQ(HCCL_E_UNAVAIL, HcclBatchSendRecv(&item, 1, rank->comm, rank->stream));
		SAID("EI0010", "item 0", "HCCL_INTRA_ROCE_ENABLE=1", "HCCL_INTRA_PCIE_ENABLE=0");
		MUST_EQ(HCCL_E_UNAVAIL,
			HcclRecv(item.buf, 1, U8, item.remoteRank, rank->comm, rank->stream));
		SAID("EI0010");
	} else {
		check_ring(rank->comm, rank->stream);
	}
	/* The card's collectives relay where there is no direct path. */
	OK(HcclBroadcast(item.buf, 500, U8, 0, rank->comm, rank->stream));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(item.buf, 500, 1));
	meet(rank);
	MUST_EQ(500 + (route->unreachable ? 0 : 2 * RING_BYTES), link_bytes(route->link) - before);
}

TEST(transfers_are_counted_on_their_links)
{
	static const struct route routes[] = {
		{ "a3", { 2, 3 }, .link = FERRY_LINK_SIO },
		{ "a3", { 1, 2 }, .link = FERRY_LINK_HCCS },
		{ "a2", { 2, 3 }, .link = FERRY_LINK_HCCS },
		{ "a2-box16", { 8, 15 }, .link = FERRY_LINK_HCCS },
		{ "a2-box16", { 3, 11 }, .link = FERRY_LINK_PCIE },
		{ "a2-box16", { 7, 8 }, .link = FERRY_LINK_PCIE, .unreachable = true },
		{ "a2-box16", { 7, 8 }, "0", "0", FERRY_LINK_PCIE, true },
		{ "a2-box16", { 7, 8 }, "0", "1", FERRY_LINK_ROCE, false },
		{ "a2-box16", { 3, 11 }, NULL, "1", FERRY_LINK_ROCE, false },
		{ "a2-box16", { 0, 7 }, "0", "1", FERRY_LINK_HCCS, false },
	};

	for (size_t i = 0; i < COUNT_OF(routes); i++) {
		set_or_unset("FERRY_PRODUCT", routes[i].product);
		set_or_unset("HCCL_INTRA_PCIE_ENABLE", routes[i].pcie);
		set_or_unset("HCCL_INTRA_ROCE_ENABLE", routes[i].roce);
		EXPECT_TRUE(RUN(travel, .size = 2, .threads = true, .no_comm = true,
				.argument = &routes[i]));
	}
}

TEST_RANKS(every_combination_of_pcie_and_roce, .size = 1, .no_comm = true)
{
	static const char *const values[] = { NULL, "0", "1" };
	static const bool legal[3][3] = { { true, false, true },
					  { false, true, true },
					  { true, true, false } };

	for (int pcie = 0; pcie < 3; pcie++) {
		for (int roce = 0; roce < 3; roce++) {
			HcclComm comm = NULL;

			set_or_unset("HCCL_INTRA_PCIE_ENABLE", values[pcie]);
			set_or_unset("HCCL_INTRA_ROCE_ENABLE", values[roce]);
			MUST_EQ(legal[pcie][roce] ? HCCL_SUCCESS : HCCL_E_PARA,
				HcclCommInitRootInfo(1, rank->root_info, 0, &comm));
			if (!comm)
				SAID("EI0001", "HCCL_INTRA_PCIE_ENABLE", "HCCL_INTRA_ROCE_ENABLE");
			OK(HcclCommDestroy(comm));
		}
	}
}

/* Rank 0 sends to rank i + 1 on stream i, and nobody receives until it has tried a fourth. */
static void send_on_four_streams(struct rank *rank, HcclComm comm, bool limited)
{
	char *buffer = device_pattern(8, 9);
	HcclSendRecvItem items[4];
	aclrtStream streams[4];

	for (uint32_t i = 0; i < 4; i++) {
		items[i] = send_item(buffer, 8, i + 1);
		OK(aclrtCreateStream(&streams[i]));
		MUST_EQ(limited && i == 3 ? HCCL_E_UNAVAIL : HCCL_SUCCESS,
			HcclBatchSendRecv(&items[i], 1, comm, streams[i]));
	}
	if (limited)
		SAID("a2", "500 ranks", "3 batches");
	OK(HcclBatchSendRecv(&items[0], 1, comm, streams[0]));
	meet(rank);
	OK(aclrtSynchronizeStream(streams[1]));
	if (limited)
		OK(HcclBatchSendRecv(&items[3], 1, comm, streams[3]));
	for (uint32_t i = 0; i < 4; i++) {
		OK(aclrtSynchronizeStream(streams[i]));
		OK(aclrtDestroyStream(streams[i]));
	}
}

static void check_limit(struct rank *rank, HcclComm comm, bool limited)
{
	if (rank->id == 0) {
		send_on_four_streams(rank, comm, limited);
		return;
	}
	meet(rank);
	for (int left = rank->id == 1 ? 2 : rank->id <= 4; left > 0; left--) {
		HcclSendRecvItem item = receive_item(device_pattern(8, 0), 8, 0);

		OK(HcclBatchSendRecv(&item, 1, comm, rank->stream));
		OK(aclrtSynchronizeStream(rank->stream));
		MUST(holds_pattern(item.buf, 8, 9));
	}
}

static void large_communicator(struct rank *rank)
{
	uint32_t members[500];
	HcclCommConfig config;
	HcclComm sub = NULL;

	check_limit(rank, rank->comm, *(const bool *)rank->argument);
	check_ring(rank->comm, rank->stream);

	/* With exactly 500 ranks there is no limit. Only those that take part need to make it. */
	HcclCommConfigInit(&config);
	for (uint32_t i = 0; i < COUNT_OF(members); i++)
		members[i] = i;
	if (rank->id <= 4)
		OK(HcclCreateSubCommConfig(&rank->comm, COUNT_OF(members), members, 1, rank->id,
					   &config, &sub));
	check_limit(rank, sub, false);
	meet(rank);
	OK(HcclCommDestroy(sub));
}

SLOW_TEST(three_streams_above_500_ranks)
{
	const bool yes = true, no = false;

	/* On the debug kernel, 500 ranks that watch for a stall leave the last one no CPU to join. */
	ASSERT_EQ(0, setenv("FERRY_STALL", "0", 1));
	ASSERT_EQ(0, setenv("FERRY_PRODUCT", "a2", 1));
	EXPECT_TRUE(RUN(large_communicator, .size = LARGE_COMM_RANKS, .threads = true,
			.argument = &yes));
	ASSERT_EQ(0, setenv("FERRY_PRODUCT", "a3", 1));
	EXPECT_TRUE(RUN(large_communicator, .size = 501, .threads = true, .argument = &no));
}

TEST_HARNESS_MAIN
