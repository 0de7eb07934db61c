// SPDX-License-Identifier: GPL-2.0-only
/* FERRY_SCHEDULE */
#include "jobs.h"
#include "waits.h"

#include <ferry/file.h>

#define SEEDS 6
/* It outlasts the harness's limit for a case, so only the program's own waits release work. */
#define LONG_HOLD ",hold=3600s"

TEST(late_shows_a_missing_synchronise)
{
	aclrtStream stream;
	char *device, *host, other;

	setenv("FERRY_SCHEDULE", "late" LONG_HOLD, 1);
	ASSERT_EQ(0, aclrtSetDevice(0) || aclrtCreateStream(&stream) ||
			     aclrtMalloc((void **)&device, 1, ACL_MEM_MALLOC_NORMAL_ONLY) ||
			     aclrtMallocHost((void **)&host, 1) || aclrtMemset(device, 1, 7, 1));
	ASSERT_EQ(0, aclrtMemcpyAsync(host, 1, device, 1, ACL_MEMCPY_DEVICE_TO_HOST, stream));
	ASSERT_EQ(0, aclrtMemcpy(&other, 1, device, 1, ACL_MEMCPY_DEVICE_TO_HOST));
	EXPECT_EQ(0, *host);
	ASSERT_EQ(0, aclrtSynchronizeStream(stream));
	EXPECT_EQ(7, *host);
}

TEST(deferred_work_keeps_memory_that_is_freed)
{
	ferry_stream_t stream;
	char *src, *dst;

	setenv("FERRY_SCHEDULE", "late" LONG_HOLD, 1);
	ASSERT_EQ(0, ferry_stream_create(0, &stream) || ferry_alloc(0, 100, (void **)&src) ||
			     ferry_alloc(0, 100, (void **)&dst));
	pattern_fill(src, 100, 1);
	ASSERT_EQ(0, ferry_stream_copy(stream, dst, src, 100));
	ASSERT_EQ(0, ferry_free(src));
	EXPECT_EQ(0, ferry_stream_synchronize(stream, -1));
	EXPECT_TRUE(pattern_holds(dst, 100, 1));
}

struct waiter {
	struct gate gate;
	ferry_stream_t awaited;
	sem_t timed_out;
	int first_result;
};

static int wait_twice(void *argument)
{
	struct waiter *waiter = argument;

	waiter->first_result = ferry_stream_synchronize(waiter->awaited, 10);
	sem_post(&waiter->timed_out);
	return ferry_stream_synchronize(waiter->awaited, -1);
}

TEST(a_host_task_waits_for_deferred_work_and_does_not_release_it)
{
	struct waiter waiter;
	ferry_stream_t stream;
	char *byte;

	setenv("FERRY_SCHEDULE", "late" LONG_HOLD, 1);
	sem_init(&waiter.timed_out, 0, 0);
	ASSERT_EQ(0, ferry_stream_create(0, &stream) || ferry_stream_create(0, &waiter.awaited) ||
			     ferry_alloc(FERRY_DEVICE_HOST, 1, (void **)&byte));
	ASSERT_EQ(0, gate_close(&waiter.gate, stream));
	ASSERT_EQ(0, ferry_stream_call(stream, wait_twice, &waiter));
	ASSERT_EQ(0, ferry_stream_query(stream));
	ASSERT_EQ(0, ferry_stream_fill(waiter.awaited, byte, 7, 1));
	gate_open(&waiter.gate);
	sem_wait(&waiter.timed_out);
	EXPECT_EQ(-ETIME, waiter.first_result);
	await_others_asleep();
	EXPECT_EQ(0, *byte);
	EXPECT_EQ(0, ferry_stream_synchronize(stream, -1));
	EXPECT_EQ(7, *byte);
}

/* The import is revoked while the batch is deferred, so the driver refuses the second read. */
TEST(a_transfer_that_is_refused_late_fails_alone)
{
	int fd = open_scratch_file(getenv("FERRY_SCRATCH") ?: "/tmp", 0);
	char contents[100], key[65], *own, *exported, *import;
	struct ferry_io_request requests[2];
	struct ferry_io_result results[2];
	ferry_io_queue_t queue;
	ferry_file_t file;

	setenv("FERRY_SCHEDULE", "late" LONG_HOLD, 1);
	pattern_fill(contents, 100, 1);
	ASSERT_EQ(100, write(fd, contents, 100));
	ASSERT_EQ(0, aclrtSetDevice(0) || ferry_alloc(0, 100, (void **)&own) ||
			     aclrtMalloc((void **)&exported, 100, ACL_MEM_MALLOC_NORMAL_ONLY));
	ASSERT_EQ(0, aclrtIpcMemGetExportKey(exported, 100, key, sizeof(key), 1) ||
			     aclrtIpcMemImportByKey((void **)&import, key, 0));
	ASSERT_EQ(0, ferry_file_register(fd, &file) || ferry_io_queue_create(2, &queue));
	requests[0] = (struct ferry_io_request){ file, own, 100, 0, false, own };
	requests[1] = (struct ferry_io_request){ file, import, 100, 0, false, import };
	ASSERT_EQ(0, ferry_io_submit(queue, requests, 2));
	ASSERT_EQ(0, ferry_free(exported));
	ASSERT_EQ(2, ferry_io_collect(queue, results, 2, 2, -1));
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(results[i].cookie == own ? 100 : -EKEYREVOKED, results[i].result);
	EXPECT_TRUE(pattern_holds(own, 100, 1));
}

FIXTURE(hold){};

FIXTURE_VARIANT(hold)
{
	const char *schedule;
	int milliseconds;
};

FIXTURE_VARIANT_ADD(hold, by_default){ "late", 200 };
FIXTURE_VARIANT_ADD(hold, late){ "late,hold=600ms", 600 };
FIXTURE_VARIANT_ADD(hold, random){ "random:3, hold=0.6s", 600 };

FIXTURE_SETUP(hold)
{
	setenv("FERRY_SCHEDULE", variant->schedule, 1);
}

FIXTURE_TEARDOWN(hold)
{
}

TEST_F(hold, work_runs_by_itself_in_the_end)
{
	ferry_stream_t stream;
	struct gate gate;
	int64_t start;

	ASSERT_EQ(0, ferry_stream_create(0, &stream));
	start = now_ms();
	ASSERT_EQ(0, gate_close(&gate, stream));
	gate_await(&gate);
	EXPECT_GE(now_ms() - start, variant->milliseconds);
}

TEST(new_device_memory_is_poisoned)
{
	uint8_t *device, *host;

	setenv("FERRY_SCHEDULE", "random:1", 1);
	ASSERT_EQ(0, ferry_alloc(0, 5000, (void **)&device));
	ASSERT_EQ(0, ferry_alloc(FERRY_DEVICE_HOST, 1, (void **)&host));
	EXPECT_EQ(0x7b, device[0]);
	EXPECT_EQ(0x7b, device[4999]);
	EXPECT_EQ(0, host[0]);
}

TEST(late_poisons_the_device_memory_of_every_api)
{
	void *memory[4];

	setenv("FERRY_SCHEDULE", "late", 1);
	ASSERT_EQ(0, aclrtSetDevice(0) || map_physical(&memory[0]) || hipMalloc(&memory[1], 8) ||
			     aclrtMalloc(&memory[2], 8, ACL_MEM_MALLOC_HUGE_FIRST) ||
			     aclrtMalloc(&memory[3], 8, ACL_MEM_ACCESS_USER_SPACE_READONLY));
	for (size_t i = 0; i < ARRAY_SIZE(memory); i++) {
		uint64_t word = 0;

		EXPECT_EQ(0, ferry_copy(&word, memory[i], sizeof(word)));
		EXPECT_EQ(0x7b7b7b7b7b7b7b7bULL, word)
		TH_LOG("allocation %zu", i);
	}
}

/* Runs @probe in a new process under a seed, and returns its result. */
static int under_seed(int seed, int (*probe)(void))
{
	pid_t child = fork();
	char schedule[32];

	if (child)
		return child_status(child);
	snprintf(schedule, sizeof(schedule), "random:%d" LONG_HOLD, seed);
	setenv("FERRY_SCHEDULE", schedule, 1);
	_exit(probe());
}

/* Each probe returns something below 100, which differs between seeds and repeats for one. */
static void expect_variety(struct __test_metadata *_metadata, int (*probe)(void))
{
	int first = under_seed(0, probe);
	bool varies = false;

	EXPECT_LT(first, 100);
	EXPECT_EQ(first, under_seed(0, probe));
	for (int seed = 1; seed < SEEDS; seed++) {
		int result = under_seed(seed, probe);

		EXPECT_LT(result, 100);
		varies |= result != first;
	}
	EXPECT_TRUE(varies);
}

/* Which of four racing streams writes last. A fifth waits for them all, and must see that. */
static int race_of_streams(void)
{
	ferry_stream_t streams[5];
	ferry_event_t event;
	uint8_t *bytes;

	for (int i = 0; i < 5; i++)
		ferry_stream_create(0, &streams[i]);
	if (ferry_alloc(0, 2, (void **)&bytes) || ferry_event_create(&event))
		return 100;
	for (int i = 0; i < 4; i++) {
		ferry_stream_fill(streams[i], bytes, i, 1);
		ferry_event_record(event, streams[i]);
		ferry_stream_wait_event(streams[4], event);
	}
	ferry_stream_copy(streams[4], bytes + 1, bytes, 1);
	return ferry_stream_synchronize(streams[4], -1) || bytes[0] != bytes[1] ? 100 : bytes[0];
}

TEST(random_varies_the_order_between_streams)
{
	expect_variety(_metadata, race_of_streams);
}

/* Which of eight copies of one step writes last. */
static int race_of_items(void)
{
	struct ferry_location at;
	struct ferry_op ops[8];
	ferry_stream_t stream;
	uint8_t *bytes;

	if (ferry_stream_create(0, &stream) || ferry_alloc(0, 9, (void **)&bytes) ||
	    ferry_locate(bytes, 9, &at))
		return 100;
	for (int i = 0; i < 8; i++) {
		bytes[i] = i;
		ops[i] = (struct ferry_op){ .opcode = FERRY_OP_COPY,
					    .dst = at.handle,
					    .dst_offset = 8,
					    .src = at.handle,
					    .src_offset = i,
					    .length = 1 };
	}
	return ferry_stream_submit(stream, ops, 8) || ferry_stream_synchronize(stream, -1) ?
		       100 :
		       bytes[8];
}

TEST(random_varies_the_order_of_items)
{
	expect_variety(_metadata, race_of_items);
}

TEST(random_keeps_the_order_for_one_peer)
{
	static char bytes[RANK_BYTES];
	HcclSendRecvItem items[80];
	struct rank self;
	bool right;

	setenv("FERRY_SCHEDULE", "random:5", 1);
	ASSERT_EQ(0, start_ranks(&self, 3));
	pattern_fill(bytes, 200, self.id);
	ASSERT_EQ(0, ferry_copy(self.memory, bytes, 200));
	for (size_t i = 0; i < 20; i++) {
		for (uint32_t hop = 1; hop <= 2; hop++) {
			uint32_t peer = (self.id + hop) % 3;

			items[4 * i + hop - 1] = item(&self, HCCL_SEND, 10 * i, 10, peer);
			items[4 * i + hop + 1] =
				item(&self, HCCL_RECV, 200 * (size_t)hop + 10 * i, 10, peer);
		}
	}
	right = !run_batch(&self, items, 80) && !ferry_copy(bytes, self.memory, 600) &&
		pattern_holds(bytes + 200, 200, (self.id + 1) % 3) &&
		pattern_holds(bytes + 400, 200, (self.id + 2) % 3);
	if (self.id)
		_exit(!right);
	EXPECT_TRUE(right);
	EXPECT_EQ(0, child_status(self.pids[1]));
	EXPECT_EQ(0, child_status(self.pids[2]));
}

/* A digest of the order of a load's events. */
static int order_of_events(void)
{
	unsigned int digest = 0, seen = 0;
	struct load load;

	if (start_load(&load) || finish_load(&load) ||
	    !pattern_holds(load.memory, (size_t)LOAD_ENTRIES * LOAD_BYTES, 1))
		return 100;
	for (int i = 0; i < LOAD_ENTRIES; i++) {
		digest = digest * LOAD_ENTRIES + (uintptr_t)load.events[i].cookie;
		seen |= 1U << (uintptr_t)load.events[i].cookie;
	}
	return seen == (1U << LOAD_ENTRIES) - 1 ? (int)(digest % 97) : 100;
}

TEST(random_varies_the_order_of_file_events)
{
	expect_variety(_metadata, order_of_events);
}

/* A digest of how many events each call gives, when any number from one would do. */
static int grouping_of_events(void)
{
	unsigned int digest = 0, count;
	struct load load;

	if (start_load(&load))
		return 100;
	for (unsigned int left = LOAD_ENTRIES; left; left -= count) {
		count = left;
		if (hipFileBatchIOGetStatus(load.batch, 1, &count, load.events, NULL).err || !count)
			return 100;
		digest = digest * LOAD_ENTRIES + count;
	}
	return (int)(digest % 97);
}

TEST(random_varies_the_grouping_of_file_events)
{
	expect_variety(_metadata, grouping_of_events);
}

TEST_HARNESS_MAIN
