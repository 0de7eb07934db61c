// SPDX-License-Identifier: GPL-2.0-only
/* Streams, host tasks and events. */
#include "helpers.h"

#include <pthread.h>

#include <hip/hip_runtime_api.h>

#define LENGTH 16384

FIXTURE(streams)
{
	ferry_stream_t first, second;
	ferry_event_t event;
	uint8_t *src, *dst;
	struct gate gate;
};

FIXTURE_SETUP(streams)
{
	ASSERT_EQ(0, ferry_stream_create(0, &self->first));
	ASSERT_EQ(0, ferry_stream_create(1, &self->second));
	ASSERT_EQ(0, ferry_event_create(&self->event));
	ASSERT_EQ(0, ferry_alloc(0, LENGTH, (void **)&self->src));
	ASSERT_EQ(0, ferry_alloc(1, LENGTH, (void **)&self->dst));
	pattern_fill(self->src, LENGTH, 1);
	memset(self->dst, 0, LENGTH);
}

FIXTURE_TEARDOWN(streams)
{
}

static int count_call(void *count)
{
	__atomic_add_fetch((int *)count, 1, __ATOMIC_RELAXED);
	return 0;
}

static int fail_with(void *result)
{
	return (int)(intptr_t)result;
}

TEST_F(streams, ten_thousand_copies_wait_their_turn)
{
	ASSERT_EQ(0, gate_close(&self->gate, self->first));
	for (size_t i = 0; i < 10000; i++)
		ASSERT_EQ(0, ferry_stream_copy(self->first, self->dst + i, self->src + i, 1));
	EXPECT_EQ(0, ferry_stream_query(self->first));
	EXPECT_REFUSED(ETIME, ferry_stream_synchronize(self->first, 10), "stream 1 did not finish");
	EXPECT_FALSE(pattern_holds(self->dst, 1, 1));
	gate_open(&self->gate);
	ASSERT_EQ(0, ferry_stream_synchronize(self->first, -1));
	EXPECT_TRUE(pattern_holds(self->dst, 10000, 1));
}

TEST_F(streams, polling_alone_finishes_the_work)
{
	ASSERT_EQ(0, ferry_stream_copy(self->first, self->dst, self->src, LENGTH));
	while (!ferry_stream_query(self->first))
		;
	EXPECT_TRUE(pattern_holds(self->dst, LENGTH, 1));
}

TEST_F(streams, pageable_copy_follows_the_stream)
{
	uint8_t bytes[4] = { 0 };

	ASSERT_EQ(0, ferry_stream_call(self->first, fail_with, NULL));
	ASSERT_EQ(0, ferry_stream_fill(self->first, self->dst, 9, LENGTH));
	ASSERT_EQ(0, ferry_stream_copy(self->first, bytes, self->dst, 2));
	ASSERT_EQ(0, ferry_stream_fill(self->first, bytes + 2, 8, 1));
	EXPECT_EQ(0, memcmp(bytes, "\x09\x09\x08", 4));
}

TEST_F(streams, blocked_task_holds_only_its_own_stream)
{
	int calls = 0;

	ASSERT_EQ(0, gate_close(&self->gate, self->first));
	for (int i = 0; i < 100; i++)
		ASSERT_EQ(0, ferry_stream_call(self->second, count_call, &calls));
	EXPECT_EQ(0, ferry_stream_synchronize(self->second, -1));
	EXPECT_EQ(100, calls);
	EXPECT_EQ(0, ferry_stream_query(self->first));
}

TEST_F(streams, first_failure_is_reported_once_and_later_work_runs)
{
	int calls = 0;

	for (intptr_t result = 7; result < 40; result++)
		ASSERT_EQ(0, ferry_stream_call(self->first, fail_with, (void *)result));
	ASSERT_EQ(0, ferry_stream_call(self->first, count_call, &calls));
	EXPECT_REFUSED(EREMOTEIO, ferry_stream_synchronize(self->first, -1),
		       "ferry_stream_call: the function returned 7");
	EXPECT_EQ(1, calls);
	EXPECT_EQ(0, ferry_stream_synchronize(self->first, -1));
	ASSERT_EQ(0, ferry_stream_call(self->first, fail_with, (void *)99));
	EXPECT_REFUSED(EREMOTEIO, ferry_stream_synchronize(self->first, -1), "returned 99");
}

TEST_F(streams, abort_drops_queued_work_and_leaves_the_stream_usable)
{
	int dropped = 0, later = 0;

	ASSERT_EQ(0, gate_close(&self->gate, self->first));
	ASSERT_EQ(0, ferry_stream_call(self->first, count_call, &dropped));
	ASSERT_EQ(0, ferry_stream_copy(self->first, self->dst, self->src, LENGTH));
	ASSERT_EQ(0, ferry_stream_call(self->first, count_call, &dropped));
	gate_await(&self->gate);
	ASSERT_EQ(0, ferry_stream_abort(self->first));
	EXPECT_REFUSED(ECANCELED, ferry_stream_synchronize(self->first, -1), "aborted");
	ASSERT_EQ(0, ferry_stream_call(self->first, count_call, &later));
	gate_open(&self->gate);
	EXPECT_EQ(0, ferry_stream_synchronize(self->first, -1));
	EXPECT_EQ(0, dropped);
	EXPECT_EQ(1, later);
	EXPECT_FALSE(pattern_holds(self->dst, 1, 1));
}

static int synchronize_own_stream(void *stream)
{
	return ferry_stream_synchronize(stream, -1) != -EDEADLK;
}

TEST_F(streams, task_cannot_wait_for_its_own_stream)
{
	ASSERT_EQ(0, ferry_stream_call(self->first, synchronize_own_stream, self->first));
	EXPECT_EQ(0, ferry_stream_synchronize(self->first, -1));
}

TEST_F(streams, destroy_drains_and_prints_an_untold_failure)
{
	struct capture capture;

	ASSERT_EQ(0, ferry_stream_call(self->first, fail_with, (void *)3));
	ASSERT_EQ(0, ferry_stream_copy(self->first, self->dst, self->src, LENGTH));
	capture_begin(&capture);
	ferry_stream_destroy(self->first);
	EXPECT_CONTAINS(capture_end(&capture), "the function returned 3");
	EXPECT_TRUE(pattern_holds(self->dst, LENGTH, 1));
}

TEST_F(streams, raw_batch_is_queued_whole_or_not_at_all)
{
	struct ferry_op ops[300];
	struct ferry_location dst;

	ASSERT_EQ(0, ferry_locate(self->dst, LENGTH, &dst));
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		ops[i] = (struct ferry_op){ .opcode = FERRY_OP_FILL,
					    .dst = dst.handle,
					    .dst_offset = i,
					    .length = 1,
					    .value = pattern_byte(i, 2) };
	ops[299].length = LENGTH;
	/* Under a schedule the refusal comes late. */
	EXPECT_REFUSED(ERANGE,
		       ferry_stream_submit(self->first, ops, 300) ?:
			       ferry_stream_synchronize(self->first, -1),
		       "item 299 is refused");
	EXPECT_EQ(0, ferry_stream_synchronize(self->first, -1));
	EXPECT_FALSE(pattern_holds(self->dst, 1, 2));
	ops[299].length = 1;
	ASSERT_EQ(0, ferry_stream_submit(self->first, ops, 300));
	EXPECT_EQ(0, ferry_stream_synchronize(self->first, -1));
	EXPECT_TRUE(pattern_holds(self->dst, 300, 2));
}

TEST_F(streams, wait_binds_to_the_latest_record)
{
	struct gate later;

	ASSERT_EQ(0, gate_close(&self->gate, self->first));
	ASSERT_EQ(0, ferry_stream_fill(self->first, self->src, 4, LENGTH));
	ASSERT_EQ(0, ferry_event_record(self->event, self->first));
	ASSERT_EQ(0, ferry_stream_wait_event(self->second, self->event));
	ASSERT_EQ(0, ferry_stream_copy(self->second, self->dst, self->src, LENGTH));
	ASSERT_EQ(0, gate_close(&later, self->first));
	ASSERT_EQ(0, ferry_event_record(self->event, self->first));
	EXPECT_EQ(0, ferry_stream_query(self->second));
	gate_open(&self->gate);
	ASSERT_EQ(0, ferry_stream_synchronize(self->second, -1));
	EXPECT_EQ(4, self->dst[LENGTH - 1]);
	EXPECT_EQ(-ETIME, ferry_event_synchronize(self->event, 1));
	gate_open(&later);
	EXPECT_EQ(0, ferry_event_synchronize(self->event, -1));
}

TEST_F(streams, wait_outlives_its_event)
{
	uint64_t time;

	ASSERT_EQ(0, gate_close(&self->gate, self->first));
	ASSERT_EQ(0, ferry_stream_fill(self->first, self->src, 4, LENGTH));
	ASSERT_EQ(0, ferry_event_record(self->event, self->first));
	ASSERT_EQ(0, ferry_stream_wait_event(self->second, self->event));
	ASSERT_EQ(0, ferry_stream_copy(self->second, self->dst, self->src, LENGTH));
	ASSERT_EQ(0, ferry_event_destroy(self->event));
	EXPECT_EQ(0, ferry_stream_query(self->second));
	gate_open(&self->gate);
	ASSERT_EQ(0, ferry_stream_synchronize(self->second, -1));
	EXPECT_EQ(4, self->dst[LENGTH - 1]);

	EXPECT_EQ(-EBADF, ferry_event_destroy(self->event));
	EXPECT_EQ(-EBADF, ferry_event_record(self->event, self->first));
	EXPECT_EQ(-EBADF, ferry_event_time(self->event, &time));
}

TEST_F(streams, bad_handles_and_arguments_are_refused)
{
	const struct ferry_op ops[] = { { .opcode = FERRY_OP_NOP },
					{ .opcode = FERRY_OP_NOP, .flags = FERRY_OP_RECORD } };

	EXPECT_EQ(-EBADF, ferry_event_destroy(self->first));
	EXPECT_EQ(-EBADF, ferry_stream_call(self->event, fail_with, NULL));
	EXPECT_EQ(-EBADF, ferry_stream_submit(self->event, ops, 1));
	EXPECT_REFUSED(EINVAL, ferry_stream_call(self->first, NULL, NULL), "function");
	EXPECT_REFUSED(EINVAL, ferry_stream_submit(self->first, NULL, 1), "ops");
	EXPECT_REFUSED(EINVAL, ferry_stream_submit(self->first, ops, 2), "item 1");
	EXPECT_REFUSED(EINVAL, ferry_event_time(self->event, NULL), "nanoseconds");
	EXPECT_EQ(1, ferry_stream_query(self->first));
}

TEST_F(streams, only_its_own_api_destroys_a_stream)
{
	hipStream_t stream;

	ASSERT_EQ(hipSuccess, hipStreamCreate(&stream));
	EXPECT_REFUSED(EPERM, ferry_stream_destroy(stream), "the API that made it");
	EXPECT_EQ(hipErrorInvalidHandle, hipStreamDestroy(self->first));
	EXPECT_EQ(hipSuccess, hipStreamDestroy(stream));
	EXPECT_EQ(0, ferry_stream_destroy(self->first));
}

TEST_F(streams, event_keeps_its_time_after_its_stream)
{
	struct timespec opened;
	uint64_t time;

	EXPECT_REFUSED(ENODATA, ferry_event_time(self->event, &time), "not been recorded");
	EXPECT_EQ(0, ferry_event_synchronize(self->event, -1));
	ASSERT_EQ(0, gate_close(&self->gate, self->first));
	ASSERT_EQ(0, ferry_event_record(self->event, self->first));
	EXPECT_REFUSED(EBUSY, ferry_event_time(self->event, &time), "has not reached");
	clock_gettime(CLOCK_MONOTONIC, &opened);
	gate_open(&self->gate);
	ASSERT_EQ(0, ferry_stream_destroy(self->first));
	ASSERT_EQ(0, ferry_event_time(self->event, &time));
	EXPECT_GE(time, opened.tv_sec * 1000000000ULL + opened.tv_nsec);
	EXPECT_EQ(0, ferry_stream_wait_event(self->second, self->event));
}

TEST_F(streams, replaced_record_does_not_change_the_time)
{
	uint64_t before, after;

	ASSERT_EQ(0, gate_close(&self->gate, self->first));
	for (int i = 0; i < 1500; i++)
		ASSERT_EQ(0, ferry_event_record(self->event, self->first));
	ASSERT_EQ(0, ferry_event_record(self->event, self->second));
	ASSERT_EQ(0, ferry_event_synchronize(self->event, -1));
	ASSERT_EQ(0, ferry_event_time(self->event, &before));
	gate_open(&self->gate);
	ASSERT_EQ(0, ferry_stream_synchronize(self->first, -1));
	ASSERT_EQ(0, ferry_event_time(self->event, &after));
	EXPECT_EQ(before, after);
}

struct shared {
	ferry_stream_t stream;
	int calls;
};

static void *queue_calls(void *argument)
{
	struct shared *shared = argument;

	for (int i = 0; i < 100; i++) {
		if (ferry_stream_call(shared->stream, count_call, &shared->calls) ||
		    (i % 10 == 9 && ferry_stream_synchronize(shared->stream, -1)))
			break;
	}
	return NULL;
}

TEST_F(streams, threads_share_a_stream)
{
	struct shared shared = { .stream = self->first };
	pthread_t threads[4];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, queue_calls, &shared));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(400, shared.calls);
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "ferry");
	fclose(maps);
	return count;
}

TEST_F(streams, destroyed_streams_leave_nothing)
{
	int before = count_mappings(), calls = 0;

	for (int i = 0; i < 20; i++) {
		ferry_stream_t stream;

		ASSERT_EQ(0, ferry_stream_create(0, &stream));
		ASSERT_LT(before, count_mappings());
		ASSERT_EQ(0, ferry_stream_call(stream, count_call, &calls));
		ASSERT_EQ(0, ferry_stream_destroy(stream));
		/* The worker thread may hold the last reference for a moment. */
		while (count_mappings() != before)
			sched_yield();
	}
	EXPECT_EQ(20, calls);
}

TEST_HARNESS_MAIN
