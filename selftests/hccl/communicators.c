// SPDX-License-Identifier: GPL-2.0-only
/* Making, asking about and destroying communicators. */
#include <signal.h>
#include <stddef.h>

#include <harness.h>

#include "ranks.h"

_Static_assert(sizeof(HcclRootInfo) == 4108, "programs ship it as bytes");
_Static_assert(sizeof(HcclSendRecvItem) == 32 && offsetof(HcclSendRecvItem, remoteRank) == 28,
	       "the card's layout");
_Static_assert(sizeof(HcclCommConfig) == 2248 && offsetof(HcclCommConfig, hcclExecTimeOut) == 316 &&
		       offsetof(HcclCommConfig, hcclQos) == 2228,
	       "the card's layout");

static HcclResult join(struct rank *rank, const HcclCommConfig *config)
{
	if (!config)
		return HcclCommInitRootInfo(rank->size, rank->root_info, rank->id, &rank->comm);
	return HcclCommInitRootInfoConfig(rank->size, rank->root_info, rank->id, config,
					  &rank->comm);
}

static void must_be_called(HcclComm comm, const char *expected)
{
	char name[COMM_NAME_MAX_LENGTH];

	OK(HcclGetCommName(comm, name));
	MUST_EQ(0, strcmp(name, expected));
}

TEST_RANKS(queries, .size = 3, .threads = true)
{
	static char names[3][COMM_NAME_MAX_LENGTH];
	uint32_t value;

	OK(HcclGetRankId(rank->comm, &value));
	MUST_EQ(rank->id, value);
	OK(HcclGetRankSize(rank->comm, &value));
	MUST_EQ(3, value);
	OK(HcclGetCommName(rank->comm, names[rank->id]));
	meet(rank);
	MUST(names[0][0]);
	must_be_called(rank->comm, names[0]);

	MUST_EQ(HCCL_E_PTR, HcclGetRankId(NULL, &value));
	MUST_EQ(HCCL_E_PTR, HcclGetRankId(rank->comm, NULL));
	MUST_EQ(HCCL_E_PTR, HcclGetRankSize(rank->comm, NULL));
	MUST_EQ(HCCL_E_PTR, HcclGetCommName(rank->comm, NULL));
	MUST_EQ(HCCL_E_PTR, HcclGetCommAsyncError(rank->comm, NULL));
}

TEST_RANKS(bad_arguments_to_init, .size = 1, .no_comm = true)
{
	const HcclRootInfo *info = rank->root_info;
	HcclRootInfo junk;
	HcclComm comm;

	MUST(memchr(info->internal, '\0', sizeof(info->internal)));
	MUST_EQ(HCCL_E_PTR, HcclGetRootInfo(NULL));
	MUST_EQ(HCCL_E_PTR, HcclCommInitRootInfo(1, NULL, 0, &comm));
	MUST_EQ(HCCL_E_PTR, HcclCommInitRootInfo(1, info, 0, NULL));
	MUST_EQ(HCCL_E_PTR, HcclCommInitRootInfoConfig(1, info, 0, NULL, &comm));
	MUST_EQ(HCCL_E_PARA, HcclCommInitRootInfo(0, info, 0, &comm));
	MUST_EQ(HCCL_E_PARA, HcclCommInitRootInfo(2, info, 2, &comm));
	MUST_EQ(HCCL_E_PARA, HcclCommInitRootInfo(UINT32_MAX, info, 0, &comm));
	for (int byte = 0; byte < 2; byte++) {
		memset(&junk, byte, sizeof(junk));
		MUST_EQ(HCCL_E_PARA, HcclCommInitRootInfo(1, &junk, 0, &comm));
		SAID("HcclGetRootInfo");
	}

	OK(aclrtDestroyStream(rank->stream));
	rank->stream = NULL;
	OK(aclrtResetDevice(0));
	MUST_EQ(HCCL_E_RUNTIME, HcclCommInitRootInfo(1, info, 0, &comm));
}

TEST_RANKS(destroy_needs_no_stream_and_ends_the_handle, .size = 2)
{
	HcclComm stale = rank->comm;
	uint32_t value;

	check_ring(rank->comm, rank->stream);
	OK(aclrtDestroyStream(rank->stream));
	OK(HcclCommDestroy(rank->comm));
	OK(HcclCommDestroy(NULL));

	OK(aclrtCreateStream(&rank->stream));
	OK(join(rank, NULL));
	MUST_EQ(HCCL_E_PARA, HcclGetRankId(stale, &value));
	MUST_EQ(HCCL_E_PARA, HcclCommDestroy(stale));
	check_ring(rank->comm, rank->stream);
}

TEST_RANKS(communicators_keep_their_messages_apart, .size = 2, .threads = true)
{
	static HcclRootInfo second_info;
	char *buffer = device_pattern(1000, rank->id == 0 ? 77 : 0);
	aclrtStream stream;
	HcclComm second;

	if (rank->id == 0)
		OK(HcclGetRootInfo(&second_info));
	meet(rank);
	OK(HcclCommInitRootInfo(2, &second_info, rank->id, &second));
	OK(aclrtCreateStream(&stream));
	if (rank->id == 0)
		OK(HcclSend(buffer, 1000, HCCL_DATA_TYPE_UINT8, 1, second, stream));
	check_ring(rank->comm, rank->stream);
	if (rank->id == 1)
		OK(HcclRecv(buffer, 1000, HCCL_DATA_TYPE_UINT8, 0, second, stream));
	OK(aclrtSynchronizeStream(stream));
	MUST(holds_pattern(buffer, 1000, 77));
	OK(HcclCommDestroy(second));
}

TEST_RANKS(a_rank_that_never_arrives_is_named, .size = 2, .no_comm = true)
{
	HcclComm comm = NULL;

	/* In a group, rank 2 joins without waiting, so it is there before rank 0's time runs. */
	if (rank->id == 1) {
		OK(HcclGroupStart());
		OK(HcclCommInitRootInfo(3, rank->root_info, 2, &comm));
		meet(rank);
		MUST_EQ(HCCL_E_TIMEOUT, HcclGroupEnd());
		SAID("EI0006", ": rank 1 ", "rank 0 gave up");
		return;
	}
	OK(setenv("HCCL_CONNECT_TIMEOUT", "1", 1));
	meet(rank);
	MUST_EQ(HCCL_E_TIMEOUT, HcclCommInitRootInfo(3, rank->root_info, 0, &comm));
	SAID("EI0006", ": rank 1 ", "within 1 s");
	MUST(!comm);
}

/* Whichever of the two comes second is refused, and then does it right. */
TEST_RANKS(a_rank_is_taken_once, .size = 2, .no_comm = true)
{
	if (HcclCommInitRootInfo(2, rank->root_info, 0, &rank->comm) != HCCL_SUCCESS) {
		SAID("already rank 0");
		MUST_EQ(HCCL_E_PARA, HcclCommInitRootInfo(3, rank->root_info, 1, &rank->comm));
		SAID("EI0005", "3 ranks", "gave it 2");
		OK(HcclCommInitRootInfo(2, rank->root_info, 1, &rank->comm));
	}
	check_ring(rank->comm, rank->stream);
}

TEST_RANKS(bad_environment, .size = 1, .no_comm = true)
{
	static const char *const cases[][2] = {
		{ "HCCL_CONNECT_TIMEOUT", "0" }, { "HCCL_CONNECT_TIMEOUT", "7201" },
		{ "HCCL_EXEC_TIMEOUT", "-1" },	 { "HCCL_EXEC_TIMEOUT", "soon" },
		{ "HCCL_BUFFSIZE", "0" },	 { "HCCL_BUFFSIZE", "1G" },
		{ "HCCL_DETERMINISTIC", "yes" }, { "HCCL_INTRA_ROCE_ENABLE", "2" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OK(setenv(cases[i][0], cases[i][1], 1));
		MUST_EQ(HCCL_E_PARA, join(rank, NULL));
		SAID("EI0001", cases[i][0], cases[i][1]);
		OK(unsetenv(cases[i][0]));
	}
	OK(setenv("HCCL_EXEC_TIMEOUT", "0", 1));
	OK(setenv("HCCL_DETERMINISTIC", "STRICT", 1));
	OK(join(rank, NULL));
}

TEST_RANKS(a_config_overrides_the_environment, .size = 2, .no_comm = true)
{
	HcclCommConfig config;

	OK(setenv("HCCL_EXEC_TIMEOUT", "1000", 1));
	OK(setenv("HCCL_BUFFSIZE", rank->id ? "7" : "8", 1));
	HcclCommConfigInit(&config);
	MUST_EQ(HCCL_E_PARA, join(rank, &config));
	SAID("EI0005", "buffer size", "8 on rank 0", "7 on rank 1");

	config.hcclBufferSize = 1;
	config.hcclExecTimeOut = 1;
	strcpy(config.hcclCommName, "pipeline");
	OK(join(rank, &config));
	must_be_called(rank->comm, "pipeline");
	if (rank->id == 0) {
		OK(HcclBarrier(rank->comm, rank->stream));
		MUST_EQ(ACL_ERROR_RT_TASK_TIMEOUT, aclrtSynchronizeStream(rank->stream));
		SAID("EI0002", "HcclBarrier", "rank 1", "pipeline");
	}
	meet(rank);
}

TEST_RANKS(bad_and_old_configs, .size = 1, .no_comm = true)
{
	const size_t old_size = offsetof(HcclCommConfig, hcclUdi);
	HcclCommConfig good, config = { 0 };
	HcclRootInfo other;
	HcclComm twin;

	HcclCommConfigInit(NULL);
	HcclCommConfigInit(&good);
	MUST_EQ(HCCL_E_PARA, join(rank, &config));
	SAID("HcclCommConfigInit");
	config = good;
	config.hcclBufferSize = 0;
	MUST_EQ(HCCL_E_PARA, join(rank, &config));
	config = good;
	config.hcclDeterministic = 3;
	MUST_EQ(HCCL_E_PARA, join(rank, &config));
	config = good;
	memset(config.hcclCommName, 'x', sizeof(config.hcclCommName));
	MUST_EQ(HCCL_E_PARA, join(rank, &config));

	/* What lies beyond an old struct's size is not read. */
	config = good;
	strcpy(config.hcclCommName, "old");
	config.hcclExecTimeOut = -2;
	MUST_EQ(HCCL_E_PARA, join(rank, &config));
	memcpy(config.reserved, &old_size, sizeof(old_size));
	OK(join(rank, &config));
	must_be_called(rank->comm, "old");

	OK(HcclGetRootInfo(&other));
	MUST_EQ(HCCL_E_PARA, HcclCommInitRootInfoConfig(1, &other, 0, &config, &twin));
	SAID("already", "old");
}

TEST_RANKS(init_all_makes_every_rank, .size = 1, .no_comm = true)
{
	int32_t devices[] = { 3, 1, 6 }, repeated[] = { 2, 2 }, missing[] = { 0, 99 };
	aclrtStream streams[3];
	char *buffers[3];
	HcclComm comms[3];
	uint32_t id;

	MUST_EQ(HCCL_E_PARA, HcclCommInitAll(0, devices, comms));
	MUST_EQ(HCCL_E_PARA, HcclCommInitAll(2, repeated, comms));
	MUST_EQ(HCCL_E_PARA, HcclCommInitAll(2, missing, comms));
	MUST_EQ(HCCL_E_PTR, HcclCommInitAll(2, NULL, comms));
	MUST_EQ(HCCL_E_PTR, HcclCommInitAll(2, devices, NULL));
	OK(HcclCommInitAll(3, devices, comms));
	for (uint32_t i = 0; i < 3; i++) {
		OK(HcclGetRankId(comms[i], &id));
		MUST_EQ(i, id);
		OK(aclrtSetDevice(devices[i]));
		OK(aclrtCreateStream(&streams[i]));
		buffers[i] = device_pattern(100, i + 1);
		OK(HcclBroadcast(buffers[i], 100, HCCL_DATA_TYPE_INT8, 2, comms[i], streams[i]));
	}
	for (uint32_t i = 0; i < 3; i++) {
		OK(aclrtSetDevice(devices[i]));
		OK(aclrtSynchronizeStream(streams[i]));
		MUST(holds_pattern(buffers[i], 100, 3));
		OK(HcclCommDestroy(comms[i]));
	}
	OK(aclrtSetDevice(0));
}

/* Ranks 2 and 0, and ranks 3 and 1, make two pairs under one id. Rank 4 is in neither. */
TEST_RANKS(sub_communicators, .size = 5)
{
	uint32_t members[] = { rank->id % 2 + 2, rank->id % 2 }, own = rank->id < 2, value;
	char name[2 * COMM_NAME_MAX_LENGTH];
	HcclComm sub = NULL, grandchild;
	HcclCommConfig config;

	HcclCommConfigInit(&config);
	OK(HcclGetCommName(rank->comm, name));
	strcat(name, "_sub_7");

	/* Ranks 0 and 1 are a generation ahead before their partners begin. */
	if (rank->id >= 2)
		meet(rank);
	if (rank->id == 4) {
		OK(HcclCreateSubCommConfig(&rank->comm, 0, NULL, 0xffffffff, 0, &config, &sub));
		MUST(!sub);
	} else {
		OK(HcclCreateSubCommConfig(&rank->comm, 2, members, 7, own, &config, &sub));
		OK(HcclCommDestroy(sub));
		OK(HcclCreateSubCommConfig(&rank->comm, 2, members, 7, own, &config, &sub));
	}
	if (rank->id < 2)
		meet(rank);
	if (sub) {
		OK(HcclGetRankId(sub, &value));
		MUST_EQ(own, value);
		must_be_called(sub, name);
		check_ring(sub, rank->stream);
		MUST_EQ(HCCL_E_NOT_SUPPORT,
			HcclCreateSubCommConfig(&sub, 1, &own, 8, 0, &config, &grandchild));
	}
	check_ring(rank->comm, rank->stream);
	OK(HcclCommDestroy(sub));
}

TEST_RANKS(bad_sub_communicators, .size = 2)
{
	uint32_t good[] = { 0, 1 }, twice[] = { 0, 0 }, outside[] = { 0, 2 };
	HcclComm *parent = &rank->comm, sub;
	HcclCommConfig config;

	if (rank->id == 1)
		return;
	HcclCommConfigInit(&config);
	MUST_EQ(HCCL_E_PARA, HcclCreateSubCommConfig(parent, 2, NULL, 1, 0, &config, &sub));
	MUST_EQ(HCCL_E_PARA, HcclCreateSubCommConfig(parent, 2, good, ~0U, 0, &config, &sub));
	MUST_EQ(HCCL_E_PARA, HcclCreateSubCommConfig(parent, 0, good, 1, 0, &config, &sub));
	MUST_EQ(HCCL_E_PARA, HcclCreateSubCommConfig(parent, 2, good, 1, 2, &config, &sub));
	MUST_EQ(HCCL_E_PARA, HcclCreateSubCommConfig(parent, 2, good, 1, 1, &config, &sub));
	MUST_EQ(HCCL_E_PARA, HcclCreateSubCommConfig(parent, 2, twice, 1, 0, &config, &sub));
	MUST_EQ(HCCL_E_PARA, HcclCreateSubCommConfig(parent, 2, outside, 1, 0, &config, &sub));
	MUST_EQ(HCCL_E_PTR, HcclCreateSubCommConfig(NULL, 2, good, 1, 0, &config, &sub));
	MUST_EQ(HCCL_E_PTR, HcclCreateSubCommConfig(parent, 2, good, 1, 0, NULL, &sub));

	/* Rank 1 never makes its half. */
	OK(setenv("HCCL_CONNECT_TIMEOUT", "1", 1));
	OK(HcclCreateSubCommConfig(parent, 2, good, 1, 0, &config, &sub));
	OK(HcclBarrier(sub, rank->stream));
	MUST_EQ(ACL_ERROR_RT_TASK_TIMEOUT, aclrtSynchronizeStream(rank->stream));
	SAID("EI0006", "rank 1", "_sub_1");
	OK(HcclCommDestroy(sub));
}

TEST_RANKS(a_death_is_an_asynchronous_error, .size = 2, .one_is_killed = true)
{
	HcclResult asynchronous = HCCL_SUCCESS;

	if (rank->id == 1)
		raise(SIGKILL);
	while (asynchronous == HCCL_SUCCESS)
		OK(HcclGetCommAsyncError(rank->comm, &asynchronous));
	MUST_EQ(HCCL_E_REMOTE, asynchronous);
}

TEST(error_strings_are_distinct)
{
	for (HcclResult code = HCCL_SUCCESS; code <= HCCL_E_OOM + 1; code++) {
		ASSERT_NE(NULL, HcclGetErrorString(code));
		for (HcclResult other = HCCL_SUCCESS; other < code; other++)
			EXPECT_STRNE(HcclGetErrorString(other), HcclGetErrorString(code));
	}
	EXPECT_STREQ("unknown error", HcclGetErrorString(-1));
}

TEST(determinism_switch)
{
	HcclConfigValue value;

	EXPECT_EQ(12, HcclGetCommConfigCapability());
	ASSERT_EQ(0, setenv("HCCL_DETERMINISTIC", "strict", 1));
	ASSERT_EQ(HCCL_SUCCESS, HcclGetConfig(HCCL_DETERMINISTIC, &value));
	EXPECT_EQ(2, value.value);
	ASSERT_EQ(HCCL_SUCCESS, HcclSetConfig(HCCL_DETERMINISTIC, (HcclConfigValue){ 1 }));
	EXPECT_EQ(HCCL_E_PARA, HcclSetConfig(HCCL_DETERMINISTIC, (HcclConfigValue){ 3 }));
	EXPECT_EQ(HCCL_E_PARA, HcclSetConfig(HCCL_CONFIG_RESERVED, value));
	EXPECT_EQ(HCCL_E_PTR, HcclGetConfig(HCCL_DETERMINISTIC, NULL));
	ASSERT_EQ(HCCL_SUCCESS, HcclGetConfig(HCCL_DETERMINISTIC, &value));
	EXPECT_EQ(1, value.value);
}

TEST_RANKS(link_only_calls_say_so, .size = 1)
{
	char *buffer = device_pattern(64, 0);
	HcclCommSymWindow window = NULL;

	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclCommSetMemoryRange(rank->comm, buffer, 64, 0, 0));
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclCommUnsetMemoryRange(rank->comm, buffer));
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclCommActivateCommMemory(rank->comm, buffer, 64, 0, NULL, 0));
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclCommDeactivateCommMemory(rank->comm, buffer));
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclCommSymWinRegister(rank->comm, buffer, 64, &window, 0));
	MUST_EQ(HCCL_E_NOT_SUPPORT, HcclCommSymWinDeregister(window));
	SAID("HcclCommSymWinDeregister", "does not support");
}

TEST_RANKS(root_info_needs_only_its_first_256_bytes, .size = 1, .no_comm = true)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	HcclRootInfo *info = (HcclRootInfo *)(pages + page - 256);

	OK(mprotect(pages, page, PROT_READ | PROT_WRITE));
	OK(HcclGetRootInfo(info));
	OK(HcclCommInitRootInfo(1, info, 0, &rank->comm));
}

TEST_HARNESS_MAIN
