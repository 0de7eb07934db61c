// SPDX-License-Identifier: GPL-2.0-only
/* FERRY_CHECK in jobs that span hosts. Ranks 0 and 1 share a host, and rank 2 is on another. */
#include <limits.h>

#include "capture.h"
#include "hosts.h"

#define BYTES 4096
#define INT8 HCCL_DATA_TYPE_INT8
#define RACE "aclrtMemcpyAsync reads memory that aclrtMemsetAsync writes"
#define FAR 2

/* The job prints nothing. With @finding, it prints that once. */
static void expect(struct __test_metadata *_metadata, void (*run)(struct rank *rank),
		   const char *hosts, const char *finding)
{
	const bool cured = !finding;
	struct capture capture;
	bool passed;

	setenv("FERRY_CHECK", "1", 1);
	/* On a busy machine, joining can take long enough for a stall report. */
	setenv("FERRY_STALL", "100", 1);
	capture_begin(&capture);
	passed = RUN(run, .hosts = hosts, .argument = &cured, .argument_bytes = sizeof(cured));
	capture_end(&capture);
	if (cured) {
		EXPECT_TRUE(passed);
		EXPECT_STREQ("", capture.text);
	} else {
		EXPECT_EQ(1, count_occurrences(capture.text, "ferry: race: "));
		EXPECT_CONTAINS(capture.text, finding);
	}
}

static bool is_cured(const struct rank *rank)
{
	return *(const bool *)rank->argument;
}

static void use_everything(struct rank *rank)
{
	char *small = device_pattern(BYTES, 0), *all = device_pattern(rank->size * BYTES, 0);

	for (int round = 0; round < 2; round++) {
		OK(aclrtMemsetAsync(small, BYTES, 1, BYTES, rank->stream));
		OK(HcclAllReduce(small, small, BYTES, INT8, HCCL_REDUCE_SUM, rank->comm,
				 rank->stream));
		OK(HcclAllGather(small, all, BYTES, INT8, rank->comm, rank->stream));
		OK(HcclReduceScatter(all, small, BYTES, INT8, HCCL_REDUCE_SUM, rank->comm,
				     rank->stream));
		OK(HcclBroadcast(all, BYTES, INT8, 1, rank->comm, rank->stream));
		OK(HcclReduce(small, all, BYTES, INT8, HCCL_REDUCE_SUM, 3, rank->comm,
			      rank->stream));
		OK(HcclScatter(all, small, BYTES, INT8, 2, rank->comm, rank->stream));
		OK(HcclAlltoAll(small, 64, INT8, all, 64, INT8, rank->comm, rank->stream));
		OK(HcclBarrier(rank->comm, rank->stream));
	}
	check_ring(rank->comm, rank->stream);
	OK(aclrtFree(small) || aclrtFree(all));
}

TEST(a_correct_job_is_silent)
{
	expect(_metadata, use_everything, "0011", NULL);
}

/* Returns memory of rank 0's in ranks 0 and 1. */
static char *share_memory(struct rank *rank)
{
	char *memory = device_pattern(BYTES, 0), key[65];

	if (!rank->id)
		OK(aclrtIpcMemGetExportKey(memory, BYTES, key, sizeof(key), 1));
	share(rank, 0, key, sizeof(key));
	if (rank->id == 1)
		OK(aclrtIpcMemImportByKey((void **)&memory, key, 1));
	meet(rank);
	return memory;
}

/* Without its cure, the fill is on another stream, and so the message proves nothing about it. */
static void fill_and_tell(struct rank *rank, char *memory, char *note)
{
	aclrtStream stream = rank->stream;

	if (!is_cured(rank))
		OK(aclrtCreateStream(&stream));
	OK(aclrtMemsetAsync(memory, BYTES, 7, BYTES, stream));
	OK(HcclSend(note, 1, INT8, FAR, rank->comm, rank->stream));
}

/* Rank 0 waits for nothing until rank 1 has read, so that its fill stays in doubt. */
static void read_and_finish(struct rank *rank, char *memory, char *own)
{
	if (rank->id == 1) {
		int err = aclrtMemcpyAsync(own, BYTES, memory, BYTES, ACL_MEMCPY_DEFAULT,
					   rank->stream);

		MUST_EQ(is_cured(rank), !(aclrtSynchronizeStream(rank->stream) | err));
	}
	meet(rank);
	OK(aclrtSynchronizeStream(rank->stream));
	meet(rank);
}

static void relay_by_message(struct rank *rank)
{
	char *memory = share_memory(rank), *own = device_pattern(BYTES, 0);

	if (!rank->id)
		fill_and_tell(rank, memory, own);
	meet(rank);
	if (rank->id == FAR)
		OK(HcclRecv(own, 1, INT8, 0, rank->comm, rank->stream) ||
		   HcclSend(own, 1, INT8, 1, rank->comm, rank->stream));
	if (rank->id == 1)
		OK(HcclRecv(own, 1, INT8, FAR, rank->comm, rank->stream));
	read_and_finish(rank, memory, own);
}

TEST(a_message_relayed_by_another_host_orders_two_processes)
{
	expect(_metadata, relay_by_message, "001", NULL);
	expect(_metadata, relay_by_message, "001", RACE);
}

/* The far rank answers as an MPI program would, by means that the library cannot see. */
static void relay_unseen(struct rank *rank)
{
	char *memory = share_memory(rank), *own = device_pattern(BYTES, 0);

	if (!rank->id)
		fill_and_tell(rank, memory, own);
	if (rank->id == FAR)
		OK(HcclRecv(own, 1, INT8, 0, rank->comm, rank->stream) ||
		   aclrtSynchronizeStream(rank->stream));
	meet(rank);
	read_and_finish(rank, memory, own);
}

TEST(another_host_may_answer_by_other_means)
{
	expect(_metadata, relay_unseen, "001", NULL);
	expect(_metadata, relay_unseen, "001", RACE);
}

static void relay_barrier_unseen(struct rank *rank)
{
	char *memory = share_memory(rank), *own = device_pattern(BYTES, 0);
	uint32_t members[] = { 0, FAR };
	HcclCommConfig config;
	HcclComm pair = NULL;

	HcclCommConfigInit(&config);
	if (rank->id != 1)
		OK(HcclCreateSubCommConfig(&rank->comm, 2, members, 1, rank->id / FAR, &config,
					   &pair));
	if (!rank->id)
		OK(aclrtMemsetAsync(memory, BYTES, 7, BYTES, rank->stream));
	if (pair)
		OK(HcclBarrier(pair, rank->stream));
	if (rank->id == FAR)
		OK(aclrtSynchronizeStream(rank->stream));
	meet(rank);
	read_and_finish(rank, memory, own);
	if (pair)
		OK(HcclCommDestroy(pair));
}

TEST(a_barrier_tells_another_host_as_a_message_does)
{
	expect(_metadata, relay_barrier_unseen, "001", NULL);
}

static void read_before_arrival(struct rank *rank)
{
	char *memory = device_pattern(BYTES, 0), *copy = device_pattern(BYTES, 0);
	aclrtStream other;

	OK(aclrtCreateStream(&other));
	if (rank->id) {
		OK(HcclSend(memory, BYTES, INT8, 0, rank->comm, rank->stream));
	} else {
		OK(HcclRecv(memory, BYTES, INT8, 1, rank->comm, rank->stream));
		MUST_EQ(is_cured(rank),
			!aclrtMemcpyAsync(copy, BYTES, memory, BYTES, ACL_MEMCPY_DEFAULT,
					  is_cured(rank) ? rank->stream : other));
	}
	OK(aclrtSynchronizeStream(rank->stream) || aclrtDestroyStream(other));
	meet(rank);
}

TEST(a_race_with_a_remote_receive_is_found)
{
	expect(_metadata, read_before_arrival, "01", NULL);
	expect(_metadata, read_before_arrival, "01",
	       "aclrtMemcpyAsync reads memory that HcclRecv writes");
}

static void wait_for_a_slow_host(struct rank *rank)
{
	if (this_host())
		sleep(3);
	check_ring(rank->comm, rank->stream);
	if (!this_host())
		sleep(3);
	OK(HcclBarrier(rank->comm, rank->stream) || aclrtSynchronizeStream(rank->stream));
}

TEST(a_slow_host_is_no_deadlock)
{
	setenv("FERRY_CHECK", "1", 1);
	setenv("FERRY_STALL", "0.5", 1);
	EXPECT_TRUE(RUN(wait_for_a_slow_host, .hosts = "0011"));
}

static void race_everywhere(struct rank *rank)
{
	char *memory = device_pattern(BYTES, 0), *copy = device_pattern(BYTES, 0);
	aclrtStream other;

	OK(aclrtCreateStream(&other));
	OK(aclrtMemsetAsync(memory, BYTES, 7, BYTES, rank->stream));
	meet(rank);
	MUST(aclrtMemcpyAsync(copy, BYTES, memory, BYTES, ACL_MEMCPY_DEFAULT, other));
	meet(rank);
}

TEST(hosts_share_a_log)
{
	char name[] = "log.XXXXXX", path[PATH_MAX], text[16384] = "";
	struct capture capture;

	ASSERT_TRUE(!close(mkstemp(name)) && realpath(name, path));
	setenv("FERRY_CHECK", "races", 1);
	setenv("FERRY_CHECK_LOG", path, 1);
	capture_begin(&capture);
	RUN(race_everywhere, .hosts = "0101", .no_root_info = true);
	capture_end(&capture);
	EXPECT_LT(0, read(open(path, O_RDONLY), text, sizeof(text) - 1));
	EXPECT_EQ(2, count_occurrences(text, "\"host\": \"ferry-host0\""));
	EXPECT_EQ(2, count_occurrences(text, "\"host\": \"ferry-host1\""));
	unlink(path);
}

TEST_HARNESS_MAIN
