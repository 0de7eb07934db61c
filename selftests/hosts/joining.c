// SPDX-License-Identifier: GPL-2.0-only
/* The ways to make a communicator that spans hosts. */
#include <harness.h>

#include "calls.h"
#include "lan.h"

static void check_comm(HcclComm comm, aclrtStream stream, uint32_t id, uint32_t size)
{
	char *buffer = device_pattern(sizeof(id), 0);
	uint32_t value;

	OK(HcclGetRankId(comm, &value));
	MUST_EQ(id, value);
	OK(HcclGetRankSize(comm, &value));
	MUST_EQ(size, value);
	check_ring(comm, stream);
	upload(buffer, &id, sizeof(id));
	OK(HcclAllReduce(buffer, buffer, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM, comm, stream));
	OK(aclrtSynchronizeStream(stream));
	download(&value, buffer, sizeof(value));
	MUST_EQ(size * (size - 1) / 2, value);
}

static void check_world(struct rank *rank)
{
	check_comm(rank->comm, rank->stream, rank->id, rank->size);
}

TEST_RANKS(from_root_info, .hosts = "0012")
{
	char own[COMM_NAME_MAX_LENGTH] = "", first[COMM_NAME_MAX_LENGTH] = "";

	check_world(rank);
	OK(HcclGetCommName(rank->comm, own));
	OK(HcclGetCommName(rank->comm, first));
	share(rank, 0, first, sizeof(first));
	MUST_EQ(0, strcmp(own, first));
}

TEST_RANKS(the_last_rank_makes_the_root_info, .hosts = "01", .no_root_info = true)
{
	share_root_info(rank, 1);
	OK(join_by_root_info(rank));
	check_world(rank);
}

/* The maker has ended before the others use their communicator. */
static void join_without_the_maker(struct rank *rank)
{
	const uint32_t maker = rank->size - 1;

	share_root_info(rank, maker);
	if (rank->id != maker)
		OK(HcclCommInitRootInfo(maker, rank->root_info, rank->id, &rank->comm));
	meet(rank);
	if (rank->id == maker)
		return;
	meet(rank);
	check_comm(rank->comm, rank->stream, rank->id, maker);
}

TEST(the_maker_of_the_root_info_is_no_rank)
{
	EXPECT_TRUE(RUN(join_without_the_maker, .hosts = "012", .no_root_info = true));
}

TEST(the_maker_is_the_only_one_on_its_host)
{
	EXPECT_TRUE(RUN(join_without_the_maker, .hosts = "110", .no_root_info = true));
}

/* Each process is two ranks, whose numbers lie apart. */
TEST_RANKS(one_thread_joins_as_several_ranks, .hosts = "01", .no_comm = true)
{
	aclrtStream streams[2];
	HcclComm comms[2];
	char *buffers[2];

	OK(HcclGroupStart());
	for (uint32_t i = 0; i < 2; i++) {
		OK(aclrtSetDevice((int32_t)i));
		OK(aclrtCreateStream(&streams[i]));
		buffers[i] = device_pattern(100, 2 * i + rank->id + 1);
		OK(HcclCommInitRootInfo(4, rank->root_info, 2 * i + rank->id, &comms[i]));
	}
	OK(HcclGroupEnd());
	for (uint32_t i = 0; i < 2; i++)
		OK(HcclBroadcast(buffers[i], 100, U8, 3, comms[i], streams[i]));
	for (uint32_t i = 0; i < 2; i++)
		submit(streams[i]);
	for (uint32_t i = 0; i < 2; i++) {
		OK(aclrtSynchronizeStream(streams[i]));
		MUST(holds_pattern(buffers[i], 100, 4));
	}
	for (uint32_t i = 0; i < 2; i++)
		OK(HcclCommDestroy(comms[i]));
	OK(aclrtSetDevice((int32_t)rank->id));
}

TEST_RANKS(from_a_table_and_again, .hosts = "1021", .no_root_info = true)
{
	OK(join_by_table(rank));
	check_world(rank);
	OK(HcclCommDestroy(rank->comm));
	OK(join_by_table(rank));
	check_world(rank);
}

TEST_RANKS(the_root_of_a_table_may_come_last, .hosts = "01", .no_root_info = true)
{
	const uint64_t before = failed_connections();
	struct joiner *joiner = rank->id ? begin_join(rank, join_by_table) : NULL;

	while (joiner && failed_connections() == before)
		usleep(10000);
	meet(rank);
	OK(joiner ? finish_join(joiner) : join_by_table(rank));
	check_world(rank);
}

static void join_whole_cluster(struct rank *rank)
{
	OK(HcclCommInitClusterInfo(getenv("FERRY_RANK_TABLE"), rank->id, &rank->comm));
	check_world(rank);
}

SLOW_TEST(from_the_table_of_the_runner)
{
	char hosts[MAX_JOB_RANKS + 1] = "";

	ASSERT_LE(8 * host_count(), MAX_JOB_RANKS);
	for (uint32_t id = 0; id < 8 * host_count(); id++)
		hosts[id] = (char)('0' + id / 8);
	EXPECT_TRUE(RUN(join_whole_cluster, .hosts = hosts, .threads = true, .no_root_info = true));
}

/* Both messages wait at once, and are received in the other order. */
TEST_RANKS(communicators_keep_their_messages_apart, .hosts = "01")
{
	HcclComm comms[2] = { rank->comm };
	aclrtStream streams[2];
	char *buffers[2];

	share_root_info(rank, 0);
	OK(HcclCommInitRootInfo(2, rank->root_info, rank->id, &comms[1]));
	for (uint32_t turn = 0; turn < 2; turn++) {
		uint32_t i = turn ^ rank->id;

		buffers[i] = device_pattern(100, rank->id ? 0 : i + 1);
		OK(aclrtCreateStream(&streams[i]));
		OK(rank->id ? HcclRecv(buffers[i], 100, U8, 0, comms[i], streams[i]) :
			      HcclSend(buffers[i], 100, U8, 1, comms[i], streams[i]));
	}
	for (uint32_t i = 0; i < 2; i++) {
		OK(aclrtSynchronizeStream(streams[i]));
		MUST(holds_pattern(buffers[i], 100, i + 1));
	}
	OK(HcclCommDestroy(comms[1]));
	check_world(rank);
}

/* The transport is then still connecting. */
TEST_RANKS(a_communicator_is_destroyed_at_once, .hosts = "0101", .no_root_info = true)
{
	for (uint32_t round = 0; round < 5; round++) {
		share_root_info(rank, round % rank->size);
		OK(join_by_root_info(rank));
		OK(HcclCommDestroy(rank->comm));
		rank->comm = NULL;
	}
}

TEST_RANKS(a_rank_that_never_arrives_is_named, .hosts = "01", .no_comm = true)
{
	OK(setenv("HCCL_CONNECT_TIMEOUT", "3", 1));
	MUST_EQ(HCCL_E_TIMEOUT,
		HcclCommInitRootInfo(3, rank->root_info, 2 * rank->id, &rank->comm));
	SAID("EI0006", "rank 1 ");
	meet(rank);
}

TEST_RANKS(ranks_must_agree_on_their_settings, .hosts = "01", .no_comm = true)
{
	HcclResult result;

	OK(setenv("HCCL_CONNECT_TIMEOUT", "5", 1));
	OK(setenv("HCCL_BUFFSIZE", rank->id ? "123" : "45", 1));
	result = join_by_root_info(rank);
	MUST(result != HCCL_SUCCESS);
	if (result == HCCL_E_PARA)
		SAID("EI0005", "123", "45");
	MUST(sum_over_ranks(rank, result == HCCL_E_PARA));
}

/* Returns NULL for a rank that is not among the two @members. */
static HcclComm make_pair(struct rank *rank, uint32_t *members, uint64_t number)
{
	HcclCommConfig config;
	HcclComm pair;

	if (rank->id != members[0] && rank->id != members[1])
		return NULL;
	HcclCommConfigInit(&config);
	OK(HcclCreateSubCommConfig(&rank->comm, 2, members, number, rank->id == members[1], &config,
				   &pair));
	return pair;
}

/* The first two span the hosts, and the others do not. Each is made twice. */
TEST_RANKS(sub_communicators, .hosts = "0011")
{
	uint32_t members[][2] = { { 2, 0 }, { 1, 3 }, { 0, 1 }, { 3, 2 } };

	for (uint32_t turn = 0; turn < 2 * COUNT_OF(members); turn++) {
		uint32_t i = turn % COUNT_OF(members);
		HcclComm pair = make_pair(rank, members[i], i / 2);

		if (!pair)
			continue;
		check_comm(pair, rank->stream, rank->id == members[i][1], 2);
		OK(HcclCommDestroy(pair));
	}
	check_world(rank);
}

TEST_RANKS(a_sub_communicator_with_two_levels_outlives_its_parent, .hosts = "00112")
{
	uint32_t members[] = { 4, 3, 2, 1 };
	HcclCommConfig config;
	HcclComm sub = NULL;

	HcclCommConfigInit(&config);
	if (rank->id)
		OK(HcclCreateSubCommConfig(&rank->comm, 4, members, 1, 4 - rank->id, &config,
					   &sub));
	meet(rank);
	OK(HcclCommDestroy(rank->comm));
	rank->comm = sub;
	if (!sub)
		return;
	meet(rank);
	check_comm(sub, rank->stream, 4 - rank->id, 4);
}

/* Rank 0 is a generation ahead, and has sent, before rank 1 makes its first. */
/* Ranks 0 and 2 watch rank 1, and leave the parent before it does. */
TEST_RANKS(a_rank_that_leaves_last_is_not_taken_for_dead, .hosts = "010")
{
	uint32_t members[] = { 0, 1, 2 };
	HcclCommConfig config;
	HcclComm child;

	HcclCommConfigInit(&config);
	OK(HcclCreateSubCommConfig(&rank->comm, 3, members, 1, rank->id, &config, &child));
	if (rank->id == 1)
		meet(rank);
	else
		OK(HcclCommDestroy(rank->comm));
	if (rank->id != 1)
		meet(rank);
	OK(HcclBarrier(child, rank->stream));
	OK(aclrtSynchronizeStream(rank->stream));
	if (rank->id == 1) {
		OK(HcclCommDestroy(rank->comm));
		OK(HcclCommDestroy(child));
	}
	rank->comm = rank->id == 1 ? NULL : child;
	meet(rank);
	/* A death would be known by then. */
	sleep(2);
	if (rank->comm)
		MUST_EQ(HCCL_SUCCESS, async_error(rank));
}

TEST_RANKS(a_sub_communicator_is_made_late, .hosts = "01")
{
	char *buffer = device_pattern(100, rank->id ? 0 : 5);
	uint32_t members[] = { 0, 1 };
	HcclComm pair;

	if (rank->id == 1)
		cross_the_wire(rank);
	OK(HcclCommDestroy(make_pair(rank, members, 7)));
	pair = make_pair(rank, members, 7);
	OK(rank->id ? HcclRecv(buffer, 100, U8, 0, pair, rank->stream) :
		      HcclSend(buffer, 100, U8, 1, pair, rank->stream));
	if (rank->id == 0)
		cross_the_wire(rank);
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(buffer, 100, 5));
	OK(HcclCommDestroy(pair));
}

TEST_RANKS(a_sub_communicator_is_never_made, .hosts = "01")
{
	uint32_t members[] = { 0, 1 };

	if (rank->id == 0) {
		HcclComm pair;

		OK(setenv("HCCL_CONNECT_TIMEOUT", "1", 1));
		pair = make_pair(rank, members, 1);
		OK(HcclBarrier(pair, rank->stream));
		MUST_EQ(ACL_ERROR_RT_TASK_TIMEOUT, aclrtSynchronizeStream(rank->stream));
		SAID("EI0006", "rank 1", "_sub_1");
		OK(HcclCommDestroy(pair));
	}
	check_world(rank);
}

TEST_HARNESS_MAIN
