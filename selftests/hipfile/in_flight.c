// SPDX-License-Identifier: GPL-2.0-only
/* What may happen while a disk, through dm-delay, holds a batch's I/O. */
#include <harness.h>
#include <pthread.h>
#include <stdatomic.h>

#include "disks.h"
#include "helpers.h"
#include "waits.h"

#define ENTRIES 4
#define SIZE (MAX_BATCH * BLOCK)

FIXTURE(stalled)
{
	struct faulty_disk disk;
	struct target target;
	hipFileBatchHandle_t batch;
	hipFileIOEvents_t events[MAX_BATCH];
	int interruptions; /* of the main thread, before the disk is healed */
	_Atomic bool healed;
};

FIXTURE_SETUP(stalled)
{
	/* Some cases read or free memory under stalled I/O. A refusal would leave it stalled. */
	setenv("FERRY_CHECK_SUPPRESS", "races:*", 1);
	self->disk = faulty_disk(MIB, SIZE);
	self->target = open_target(reopen(self->disk.disk.fd, O_RDWR | O_DIRECT), SIZE);
	self->batch = new_batch(MAX_BATCH);
	disk_stall(&self->disk);
}

FIXTURE_TEARDOWN(stalled)
{
	disk_heal(&self->disk);
	hipFileBatchIODestroy(self->batch);
}

static void start(FIXTURE_DATA(stalled) * self, hipFileOpcode_t opcode)
{
	MUST(!submit_blocks(self->batch, &self->target, opcode, 0, ENTRIES).err);
	disk_wait_for_requests(&self->disk, ENTRIES);
}

static void *heal_after_others(void *fixture)
{
	FIXTURE_DATA(stalled) *self = fixture;

	await_others_asleep();
	for (; self->interruptions; self->interruptions--) {
		MUST(!tgkill(getpid(), getpid(), SIGALRM));
		await_others_asleep();
	}
	self->healed = true;
	disk_heal(&self->disk);
	return NULL;
}

/* For a call that must wait. One that does not finds the disk still stalled. */
static pthread_t heal_once_blocked(void *fixture)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, heal_after_others, fixture));
	return thread;
}

TEST_F(stalled, a_whole_batch_is_in_the_disk_at_once)
{
	ASSERT_OK(submit_blocks(self->batch, &self->target, hipFileBatchRead, 0, MAX_BATCH));
	disk_wait_for_requests(&self->disk, MAX_BATCH);
	EXPECT_CODE(hipFileBatchFull,
		    submit_blocks(self->batch, &self->target, hipFileBatchRead, 0, 1));
	disk_heal(&self->disk);
	EXPECT_TRUE(blocks_complete(self->batch, MAX_BATCH));
	EXPECT_TRUE(device_has_pattern(self->target.memory, SIZE, 0));
}

TEST_F(stalled, no_stream_waits_for_a_batch)
{
	start(self, hipFileBatchRead);
	EXPECT_EQ(hipSuccess, hipDeviceSynchronize());
	EXPECT_TRUE(device_is_zero(self->target.memory, ENTRIES * BLOCK));
	EXPECT_EQ(0, poll_events(self->batch, self->events));
}

TEST_F(stalled, a_timeout_succeeds_with_no_events)
{
	struct timespec zero = {}, brief = { .tv_nsec = 30000000 }, hour = { .tv_sec = 3600 };
	unsigned int count = ENTRIES;
	int64_t began;

	start(self, hipFileBatchRead);
	ASSERT_OK(hipFileBatchIOGetStatus(self->batch, 1, &count, self->events, &zero));
	EXPECT_EQ(0, count);

	count = ENTRIES;
	began = nanoseconds_now();
	ASSERT_OK(hipFileBatchIOGetStatus(self->batch, 1, &count, self->events, &brief));
	EXPECT_EQ(0, count);
	EXPECT_GE(nanoseconds_now() - began, 30000000);
	EXPECT_EQ(30000000, brief.tv_nsec);

	/* With no minimum, no timeout is waited for. */
	count = ENTRIES;
	ASSERT_OK(hipFileBatchIOGetStatus(self->batch, 0, &count, self->events, &hour));
	EXPECT_EQ(0, count);
	EXPECT_EQ(0, poll_events(self->batch, self->events));

	disk_heal(&self->disk);
	EXPECT_TRUE(blocks_complete(self->batch, ENTRIES));
}

TEST_F(stalled, the_longest_timeout_waits)
{
	struct timespec longest = { .tv_sec = INT64_MAX, .tv_nsec = 999999999 };
	unsigned int count = ENTRIES;
	pthread_t healer;

	start(self, hipFileBatchRead);
	healer = heal_once_blocked(self);
	ASSERT_OK(hipFileBatchIOGetStatus(self->batch, ENTRIES, &count, self->events, &longest));
	EXPECT_EQ(ENTRIES, count);
	pthread_join(healer, NULL);
}

static void ignore_signal(int number)
{
}

TEST_F(stalled, a_signal_does_not_end_the_wait)
{
	pthread_t healer;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore_signal }, NULL);
	start(self, hipFileBatchRead);
	self->interruptions = 3;
	healer = heal_once_blocked(self);
	EXPECT_TRUE(blocks_complete(self->batch, ENTRIES));
	pthread_join(healer, NULL);
}

TEST_F(stalled, later_entries_pass_those_that_wait)
{
	struct target quick = open_target(pattern_file(SIZE, O_RDONLY), SIZE);
	struct timespec brief = { .tv_nsec = 30000000 };
	unsigned int count = MAX_BATCH;

	start(self, hipFileBatchRead);
	ASSERT_OK(submit_blocks(self->batch, &quick, hipFileBatchRead, ENTRIES, 1));
	ASSERT_OK(hipFileBatchIOGetStatus(self->batch, 1, &count, self->events, NULL));
	ASSERT_EQ(1, count);
	EXPECT_EQ((void *)ENTRIES, self->events[0].cookie);

	/* When the timeout passes, fewer than the minimum come. */
	ASSERT_OK(submit_blocks(self->batch, &quick, hipFileBatchRead, ENTRIES + 1, 1));
	do {
		count = MAX_BATCH;
		ASSERT_OK(hipFileBatchIOGetStatus(self->batch, 2, &count, self->events, &brief));
	} while (!count);
	EXPECT_EQ(1, count);
	EXPECT_EQ((void *)ENTRIES + 1, self->events[0].cookie);
}

TEST_F(stalled, cancel_neither_waits_for_running_entries_nor_ends_them)
{
	start(self, hipFileBatchRead);
	ASSERT_OK(hipFileBatchIOCancel(self->batch));
	EXPECT_EQ(0, poll_events(self->batch, self->events));
	disk_heal(&self->disk);
	EXPECT_TRUE(blocks_complete(self->batch, ENTRIES));
	EXPECT_TRUE(device_has_pattern(self->target.memory, ENTRIES * BLOCK, 0));
}

TEST_F(stalled, cancel_ends_the_entries_that_have_not_started)
{
	hipFileIOParams_t entries[MAX_BATCH];
	unsigned int canceled;

	/* Unaligned writes wait for a worker, and the disk holds all the workers up. */
	for (int i = 0; i < MAX_BATCH; i++) {
		entries[i] = block_entry(&self->target, hipFileBatchWrite, i);
		entries[i].u.batch.size = 1;
	}
	ASSERT_OK(hipFileBatchIOSubmit(self->batch, MAX_BATCH, entries, 0));
	disk_wait_for_requests(&self->disk, 1);
	ASSERT_OK(hipFileBatchIOCancel(self->batch));
	disk_heal(&self->disk);

	ASSERT_EQ(MAX_BATCH, wait_for_events(self->batch, MAX_BATCH, self->events));
	EXPECT_TRUE(one_event_each(self->events, MAX_BATCH));
	canceled = count_events(self->events, MAX_BATCH, hipFileCanceled, 0);
	EXPECT_GT(canceled, 0);
	EXPECT_EQ(MAX_BATCH - canceled, count_events(self->events, MAX_BATCH, hipFileComplete, 1));

	ASSERT_OK(submit_blocks(self->batch, &self->target, hipFileBatchRead, 0, MAX_BATCH));
	EXPECT_TRUE(blocks_complete(self->batch, MAX_BATCH));
	for (int i = 0; i < MAX_BATCH; i++) {
		long at = (long)self->events[i].cookie * BLOCK;

		EXPECT_TRUE(self->events[i].status == hipFileCanceled ?
				    device_has_pattern(self->target.memory + at, 1, at) :
				    device_is_zero(self->target.memory + at, 1));
	}
}

static void *wait_for_all(void *fixture)
{
	FIXTURE_DATA(stalled) *self = fixture;
	unsigned int count = ENTRIES;

	return (void *)(long)hipFileBatchIOGetStatus(self->batch, count, &count, self->events, NULL)
		.err;
}

TEST_F(stalled, destroy_waits_for_running_entries_and_wakes_waiters)
{
	pthread_t healer, waiter;

	start(self, hipFileBatchRead);
	ASSERT_EQ(0, pthread_create(&waiter, NULL, wait_for_all, self));
	await_others_asleep();
	healer = heal_once_blocked(self);
	hipFileBatchIODestroy(self->batch);
	EXPECT_TRUE(atomic_load(&self->healed));
	EXPECT_TRUE(device_has_pattern(self->target.memory, ENTRIES * BLOCK, 0));
	pthread_join(waiter, NULL);
	pthread_join(healer, NULL);
}

TEST_F(stalled, the_last_close_waits_for_running_entries)
{
	pthread_t healer;

	start(self, hipFileBatchRead);
	healer = heal_once_blocked(self);
	ASSERT_OK(hipFileDriverClose());
	EXPECT_TRUE(atomic_load(&self->healed));
	EXPECT_TRUE(device_has_pattern(self->target.memory, ENTRIES * BLOCK, 0));
	pthread_join(healer, NULL);
}

TEST_F(stalled, closing_deregistering_and_freeing_lose_no_write)
{
	int impostor = pattern_file(0, O_RDWR);

	put_pattern_in_device(self->target.memory, SIZE, GIB);
	ASSERT_OK(hipFileBufRegister(self->target.memory, SIZE, 0));
	start(self, hipFileBatchWrite);
	ASSERT_EQ(self->target.fd, dup2(impostor, self->target.fd));
	hipFileHandleDeregister(self->target.file);
	EXPECT_CODE(hipFileInternalError, hipFileBufDeregister(self->target.memory));
	ASSERT_EQ(hipSuccess, hipFree(self->target.memory));
	/* Were the pages free, these might be the same ones. */
	self->target.memory = zeroed_device_memory(SIZE);

	disk_heal(&self->disk);
	EXPECT_TRUE(blocks_complete(self->batch, ENTRIES));
	EXPECT_TRUE(file_has_pattern(self->disk.disk.fd, 0, ENTRIES * BLOCK, GIB));
	EXPECT_EQ(BLOCK, hipFileWrite(self->target.file, self->target.memory, BLOCK, 0, 0));
	EXPECT_EQ(0, lseek(impostor, 0, SEEK_END));
}

TEST_F(stalled, the_last_entry_to_end_lets_go_of_a_buffer)
{
	struct target quick = { pattern_file(SIZE, O_RDONLY), .memory = self->target.memory };
	hipFileBatchHandle_t other = new_batch(1);

	quick.file = register_file(quick.fd);
	ASSERT_OK(hipFileBufRegister(self->target.memory, SIZE, 0));
	start(self, hipFileBatchRead);
	ASSERT_OK(submit_blocks(other, &quick, hipFileBatchRead, ENTRIES, 1));
	do {
		usleep(20000);
		hipFileHandleDeregister(quick.file);
	} while (try_register(quick.fd, &(hipFileHandle_t){ 0 }).err);
	EXPECT_CODE(hipFileInternalError, hipFileBufDeregister(self->target.memory));
	disk_heal(&self->disk);
	EXPECT_TRUE(blocks_complete(self->batch, ENTRIES));
	EXPECT_CODE(hipFileSuccess, hipFileBufDeregister(self->target.memory));
}

TEST_F(stalled, a_read_into_freed_memory_reaches_no_other)
{
	char *successor;

	start(self, hipFileBatchRead);
	ASSERT_EQ(hipSuccess, hipFree(self->target.memory));
	successor = zeroed_device_memory(SIZE);
	disk_heal(&self->disk);
	EXPECT_TRUE(blocks_complete(self->batch, ENTRIES));
	EXPECT_TRUE(device_is_zero(successor, SIZE));
}

/* Returns a process that has been sent SIGKILL while the disk holds its writes. */
static pid_t kill_a_writer(FIXTURE_DATA(stalled) * self)
{
	pid_t child = fork();

	MUST(child >= 0);
	if (!child) {
		self->target = open_target(self->target.fd, SIZE);
		self->batch = new_batch(ENTRIES);
		put_pattern_in_device(self->target.memory, SIZE, GIB);
		start(self, hipFileBatchWrite);
		_exit(!blocks_complete(self->batch, ENTRIES));
	}
	disk_wait_for_requests(&self->disk, ENTRIES);
	kill(child, SIGKILL);
	return child;
}

TEST_F(stalled, a_killed_process_is_reaped_only_after_its_writes)
{
	pid_t child = kill_a_writer(self);

	for (int look = 0; look < 100; look++, usleep(3000)) {
		ASSERT_EQ(0, waitpid(child, NULL, WNOHANG));
	}
	zeroed_device_memory(SIZE);
	disk_heal(&self->disk);
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	EXPECT_TRUE(file_has_pattern(self->disk.disk.fd, 0, ENTRIES * BLOCK, GIB));
}

TEST_F(stalled, a_hung_disk_holds_a_killed_process_only_for_the_grace)
{
	int grace = open("/sys/module/ferry/parameters/write_grace", O_RDWR);
	char usual[16];
	ssize_t length = read(grace, usual, sizeof(usual));
	pid_t child;

	ASSERT_EQ(1, pwrite(grace, "1", 1, 0));
	child = kill_a_writer(self);
	EXPECT_EQ(child, waitpid(child, NULL, 0));
	ASSERT_EQ(length, pwrite(grace, usual, length, 0));
	disk_wait_for_requests(&self->disk, ENTRIES);
}

TEST(the_random_schedule_waits_for_a_disk_as_long_as_its_hold)
{
	/* Longer than the schedule waits by default. */
	struct timespec beyond_default = { .tv_sec = 2, .tv_nsec = 100000000 };
	struct faulty_disk disk = faulty_disk(MIB, SIZE);
	hipFileIOEvents_t events[MAX_BATCH];
	hipFileBatchHandle_t batch;
	struct target slow, quick;

	setenv("FERRY_SCHEDULE", "random:1,hold=3600s", 1);
	slow = open_target(reopen(disk.disk.fd, O_RDWR | O_DIRECT), SIZE);
	quick = open_target(pattern_file(SIZE, O_RDONLY), SIZE);
	batch = new_batch(MAX_BATCH);
	disk_stall(&disk);
	EXPECT_CODE(hipFileSuccess, submit_blocks(batch, &slow, hipFileBatchRead, 0, 1));
	EXPECT_CODE(hipFileSuccess, submit_blocks(batch, &quick, hipFileBatchRead, 1, 1));
	EXPECT_EQ(0, poll_events(batch, events));
	nanosleep(&beyond_default, NULL);
	EXPECT_EQ(0, poll_events(batch, events));
	disk_heal(&disk);
	EXPECT_TRUE(blocks_complete(batch, 2));
}

TEST_HARNESS_MAIN
