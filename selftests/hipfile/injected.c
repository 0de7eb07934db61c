// SPDX-License-Identifier: GPL-2.0-only
/* FERRY_FAULT's io= rules, and the order of events under FERRY_SCHEDULE=random. */
#include <harness.h>
#include <sys/mman.h>

#include "helpers.h"

#define ENTRIES 16
#define SIZE (ENTRIES * BLOCK)

static struct target start_with(const char *variable, const char *value)
{
	setenv(variable, value, 1);
	return open_target(pattern_file(SIZE, O_RDWR | O_DIRECT), SIZE);
}

static ssize_t read_block(const struct target *target, long index)
{
	return transfer(IO_SYNC, hipFileBatchRead, target->file, target->memory, BLOCK,
			index * BLOCK, index * BLOCK);
}

FIXTURE(third){};

FIXTURE_VARIANT(third)
{
	const char *rule;
	hipFileStatus_t status;
	ssize_t result;
};

FIXTURE_VARIANT_ADD(third, error){ "io=ENOSPC@3", hipFileFailed, -ENOSPC };
FIXTURE_VARIANT_ADD(third, cut_short){ "io=short@3", hipFileComplete, BLOCK / 2 };
FIXTURE_VARIANT_ADD(third, timeout){ "io=timeout@3", hipFileTimeout, -ETIMEDOUT };
FIXTURE_VARIANT_ADD(third, invalid){ "io=invalid@3", hipFileInvalid, -EINVAL };

FIXTURE_SETUP(third)
{
}

FIXTURE_TEARDOWN(third)
{
}

TEST_F(third, entry_of_a_batch)
{
	struct target target = start_with("FERRY_FAULT", variant->rule);
	long moved = variant->result > 0 ? variant->result : 0;
	hipFileBatchHandle_t batch = new_batch(4);
	hipFileIOEvents_t events[4];

	/* A refused submit is no file operation. */
	EXPECT_CODE(hipFileBatchFull, submit_blocks(batch, &target, hipFileBatchRead, 0, 5));
	ASSERT_OK(submit_blocks(batch, &target, hipFileBatchRead, 0, 4));
	ASSERT_EQ(4, wait_for_events(batch, 4, events));
	for (int i = 0; i < 4; i++) {
		bool third = events[i].cookie == (void *)2;

		EXPECT_EQ(third ? variant->status : hipFileComplete, events[i].status);
		EXPECT_EQ(third ? variant->result : BLOCK, (ssize_t)events[i].ret);
	}
	EXPECT_TRUE(device_has_pattern(target.memory, 2 * BLOCK + moved, 0));
	EXPECT_TRUE(device_is_zero(target.memory + 2 * BLOCK + moved, BLOCK - moved));
}

TEST_F(third, synchronous_call)
{
	struct target target = start_with("FERRY_FAULT", variant->rule);

	for (int i = 0; i < 4; i++)
		EXPECT_EQ(i == 2 ? variant->result : BLOCK, read_block(&target, i));
}

TEST(every_operation_from_the_second_on)
{
	struct target target = start_with("FERRY_FAULT", "io=EIO@2+");

	EXPECT_EQ(BLOCK, read_block(&target, 0));
	EXPECT_EQ(-EIO, read_block(&target, 1));
	EXPECT_EQ(-1, transfer(IO_STREAM, hipFileBatchWrite, target.file, target.memory, BLOCK, 0,
			       BLOCK));
	EXPECT_TRUE(file_has_pattern(target.fd, 0, BLOCK, 0));
}

TEST(delayed_entries_run_late)
{
	struct target target = start_with("FERRY_FAULT", "io=delay:50ms");
	hipFileBatchHandle_t batch = new_batch(ENTRIES);
	struct timespec began, ended;

	clock_gettime(CLOCK_MONOTONIC, &began);
	for (int i = 0; i < ENTRIES; i += 2)
		ASSERT_OK(submit_blocks(batch, &target, hipFileBatchRead, i, 2));
	EXPECT_TRUE(blocks_complete(batch, ENTRIES));
	clock_gettime(CLOCK_MONOTONIC, &ended);
	EXPECT_GE((ended.tv_sec - began.tv_sec) * 1000000000 + ended.tv_nsec - began.tv_nsec,
		  50000000);
	EXPECT_TRUE(device_has_pattern(target.memory, SIZE, 0));
	EXPECT_EQ(BLOCK, read_block(&target, 0));
}

TEST(delayed_entries_can_be_cancelled)
{
	struct target target = start_with("FERRY_FAULT", "io=delay:60000ms");
	hipFileBatchHandle_t batch = new_batch(ENTRIES);
	hipFileIOEvents_t events[MAX_BATCH];

	for (int i = 0; i < ENTRIES; i += 2)
		ASSERT_OK(submit_blocks(batch, &target, hipFileBatchRead, i, 2));
	EXPECT_EQ(0, poll_events(batch, events));
	ASSERT_OK(hipFileBatchIOCancel(batch));
	ASSERT_EQ(ENTRIES, wait_for_events(batch, ENTRIES, events));
	EXPECT_TRUE(one_event_each(events, ENTRIES));
	EXPECT_EQ(ENTRIES, count_events(events, ENTRIES, hipFileCanceled, 0));

	ASSERT_OK(submit_blocks(batch, &target, hipFileBatchRead, 0, ENTRIES));
	hipFileBatchIODestroy(batch);
	EXPECT_TRUE(device_is_zero(target.memory, SIZE));
}

/* The cookies as they came, and how many each call gave. */
struct history {
	hipFileIOEvents_t events[ENTRIES];
	unsigned int groups[ENTRIES];
};

static void record_history(const char *schedule, unsigned int minimum, struct history *history)
{
	struct target target;
	hipFileBatchHandle_t batch;
	int status;

	if (fork()) {
		MUST(wait(&status) > 0 && !status);
		return;
	}
	target = start_with("FERRY_SCHEDULE", schedule);
	batch = new_batch(ENTRIES);
	MUST(!submit_blocks(batch, &target, hipFileBatchRead, 0, ENTRIES).err);
	for (unsigned int done = 0, group = 0; done < ENTRIES;) {
		unsigned int count = ENTRIES - done < 4 ? ENTRIES - done : 4;

		MUST(!hipFileBatchIOGetStatus(batch, minimum, &count, history->events + done, NULL)
			      .err);
		MUST(count >= minimum);
		if (count)
			history->groups[group++] = count;
		done += count;
	}
	_exit(!one_event_each(history->events, ENTRIES));
}

static bool same_order(const struct history *one, const struct history *other)
{
	for (int i = 0; i < ENTRIES; i++)
		if (one->events[i].cookie != other->events[i].cookie)
			return false;
	return true;
}

TEST(a_seed_decides_the_order_and_the_grouping_of_events)
{
	struct history *runs = mmap(NULL, 4 * sizeof(*runs), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, runs);
	record_history("random:1,hold=3600s", 1, &runs[0]);
	record_history("random:1,hold=3600s", 1, &runs[1]);
	record_history("random:1,hold=3600s", 0, &runs[2]);
	record_history("random:2,hold=3600s", 1, &runs[3]);
	for (int i = 1; i < 4; i++) {
		EXPECT_EQ(i < 3, same_order(&runs[0], &runs[i]));
		EXPECT_EQ(i < 3, !memcmp(runs[0].groups, runs[i].groups, sizeof(runs->groups)));
	}
}

TEST_HARNESS_MAIN
