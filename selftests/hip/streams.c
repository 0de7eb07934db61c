// SPDX-License-Identifier: GPL-2.0-only
/* The order of HIP streams, the NULL stream's above all, and events. */
#include <hip/hip_runtime.h>
#include <harness.h>

#include "gate.h"

FIXTURE(streams)
{
	hipStream_t blocking;
	hipStream_t non_blocking;
	hipEvent_t event;
	struct gate gate;
	void *byte;
};

FIXTURE_SETUP(streams)
{
	ASSERT_EQ(hipSuccess, hipStreamCreate(&self->blocking));
	ASSERT_EQ(hipSuccess, hipStreamCreateWithFlags(&self->non_blocking, hipStreamNonBlocking));
	ASSERT_EQ(hipSuccess, hipEventCreate(&self->event));
	ASSERT_EQ(hipSuccess, hipMalloc(&self->byte, 1));
	ASSERT_EQ(hipSuccess, hipMemset(self->byte, 0, 1));
}

FIXTURE_TEARDOWN(streams)
{
	EXPECT_EQ(hipSuccess, hipSetDevice(0));
	EXPECT_EQ(hipSuccess, hipFree(self->byte));
}

static int read_byte(const void *device)
{
	char value;

	return hipMemcpy(&value, device, 1, hipMemcpyDeviceToHost) ? -1 : value;
}

TEST_F(streams, a_copy_waits_for_blocking_streams)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->blocking));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, self->blocking));
	gate_open_once_blocked(&self->gate);
	EXPECT_EQ(1, read_byte(self->byte));
}

TEST_F(streams, a_fill_waits_for_blocking_streams)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->blocking));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, self->blocking));
	gate_open_once_blocked(&self->gate);
	ASSERT_EQ(hipSuccess, hipMemset(self->byte, 2, 1));
	EXPECT_TRUE(atomic_load(&self->gate.passed));
	EXPECT_EQ(2, read_byte(self->byte));
}

TEST_F(streams, the_null_stream_waits_for_blocking_streams)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->blocking));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, self->blocking));
	EXPECT_EQ(hipErrorNotReady, hipStreamQuery(NULL));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 2, 1, hipStreamLegacy));
	gate_open_once_blocked(&self->gate);
	ASSERT_EQ(hipSuccess, hipStreamSynchronize(NULL));
	EXPECT_TRUE(atomic_load(&self->gate.passed));
	EXPECT_EQ(2, read_byte(self->byte));
}

TEST_F(streams, blocking_streams_wait_for_the_null_stream)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, NULL));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, NULL));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 2, 1, self->blocking));
	EXPECT_EQ(hipErrorNotReady, hipStreamQuery(self->blocking));
	gate_open(&self->gate);
	EXPECT_EQ(2, read_byte(self->byte));
}

TEST_F(streams, nothing_waits_for_a_non_blocking_stream)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->non_blocking));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, self->non_blocking));
	ASSERT_EQ(hipSuccess, hipMemset(self->byte, 2, 1));
	EXPECT_EQ(2, read_byte(self->byte));
	EXPECT_EQ(hipSuccess, hipStreamSynchronize(NULL));
	EXPECT_EQ(hipErrorNotReady, hipStreamQuery(self->non_blocking));
	EXPECT_EQ(hipSuccess, hipGetLastError());

	gate_open_once_blocked(&self->gate);
	ASSERT_EQ(hipSuccess, hipDeviceSynchronize());
	EXPECT_EQ(1, read_byte(self->byte));
}

TEST_F(streams, a_non_blocking_stream_passes_the_null_stream)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, NULL));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, NULL));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 2, 1, self->non_blocking));
	ASSERT_EQ(hipSuccess, hipStreamSynchronize(self->non_blocking));
	gate_open(&self->gate);
	EXPECT_EQ(1, read_byte(self->byte));
}

TEST_F(streams, blocking_streams_and_devices_pass_each_other)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->blocking));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, hipStreamPerThread));
	ASSERT_EQ(hipSuccess, hipStreamSynchronize(hipStreamPerThread));
	ASSERT_EQ(hipSuccess, hipSetDevice(1));
	EXPECT_EQ(1, read_byte(self->byte));
	EXPECT_EQ(hipSuccess, hipDeviceSynchronize());
	gate_open(&self->gate);
}

TEST_F(streams, a_copy_from_pageable_memory_keeps_its_place_and_its_bytes)
{
	char value = 2;

	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->blocking));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, self->blocking));
	gate_open_once_blocked(&self->gate);
	ASSERT_EQ(hipSuccess,
		  hipMemcpyAsync(self->byte, &value, 1, hipMemcpyHostToDevice, self->blocking));
	value = 3;
	EXPECT_EQ(2, read_byte(self->byte));
}

static void *leave_work_behind(void *argument)
{
	FIXTURE_DATA(streams) *self = argument;

	if (gate_close(&self->gate, hipStreamPerThread) ||
	    hipMemsetAsync(self->byte, 1, 1, hipStreamPerThread))
		abort();
	gate_open_once_blocked(&self->gate);
	return NULL;
}

TEST_F(streams, a_thread_ends_only_after_the_work_of_its_stream)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, leave_work_behind, self));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_TRUE((bool)self->gate.passed);
	EXPECT_EQ(1, read_byte(self->byte));
}

TEST_F(streams, an_event_orders_two_streams)
{
	EXPECT_EQ(hipSuccess, hipEventQuery(self->event));
	EXPECT_EQ(hipSuccess, hipEventSynchronize(self->event));
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->blocking));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, self->blocking));
	ASSERT_EQ(hipSuccess, hipEventRecord(self->event, self->blocking));
	ASSERT_EQ(hipSuccess, hipStreamWaitEvent(self->non_blocking, self->event, 0));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 2, 1, self->non_blocking));
	EXPECT_EQ(hipErrorNotReady, hipEventQuery(self->event));
	EXPECT_EQ(hipErrorNotReady, hipStreamQuery(self->non_blocking));

	gate_open_once_blocked(&self->gate);
	ASSERT_EQ(hipSuccess, hipEventSynchronize(self->event));
	EXPECT_TRUE(atomic_load(&self->gate.passed));
	ASSERT_EQ(hipSuccess, hipStreamSynchronize(self->non_blocking));
	EXPECT_EQ(2, read_byte(self->byte));
}

static void pause_for_20_ms(void *unused)
{
	usleep(20000);
}

TEST_F(streams, events_time_the_work_between_them)
{
	hipEvent_t end, untimed;
	float ms;

	ASSERT_EQ(hipSuccess, hipEventCreateWithFlags(&end, hipEventBlockingSync));
	ASSERT_EQ(hipSuccess, hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
	ASSERT_EQ(hipSuccess, hipEventRecord(self->event, NULL));
	EXPECT_EQ(hipErrorInvalidHandle, hipEventElapsedTime(&ms, self->event, end));
	ASSERT_EQ(hipSuccess, hipLaunchHostFunc(NULL, pause_for_20_ms, NULL));
	ASSERT_EQ(hipSuccess, hipEventRecord(untimed, NULL));
	ASSERT_EQ(hipSuccess, hipEventRecord(end, NULL));
	ASSERT_EQ(hipSuccess, hipEventSynchronize(end));
	ASSERT_EQ(hipSuccess, hipEventElapsedTime(&ms, self->event, end));
	EXPECT_GE((int)ms, 20);
	EXPECT_EQ(hipErrorInvalidHandle, hipEventElapsedTime(&ms, self->event, untimed));
}

TEST_F(streams, a_destroyed_stream_finishes_its_work)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->blocking));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, self->blocking));
	ASSERT_EQ(hipSuccess, hipEventRecord(self->event, self->blocking));
	gate_open_once_blocked(&self->gate);
	ASSERT_EQ(hipSuccess, hipStreamDestroy(self->blocking));
	EXPECT_EQ(hipSuccess, hipEventSynchronize(self->event));
	EXPECT_EQ(1, read_byte(self->byte));
}

TEST_F(streams, bad_handles_and_flags_are_refused)
{
	hipStream_t stream;
	hipEvent_t event;

	EXPECT_EQ(hipErrorInvalidValue, hipStreamCreate(NULL));
	EXPECT_EQ(hipErrorInvalidValue, hipStreamCreateWithFlags(&stream, 2));
	EXPECT_EQ(hipErrorInvalidValue, hipEventCreate(NULL));
	EXPECT_EQ(hipErrorInvalidValue, hipEventCreateWithFlags(&event, 0x100));
	EXPECT_EQ(hipErrorInvalidValue, hipStreamWaitEvent(NULL, self->event, 1));
	EXPECT_EQ(hipErrorInvalidValue, hipLaunchHostFunc(NULL, NULL, NULL));
	EXPECT_EQ(hipErrorInvalidHandle, hipStreamDestroy(NULL));
	EXPECT_EQ(hipErrorInvalidHandle, hipStreamDestroy(hipStreamPerThread));
	EXPECT_EQ(hipErrorInvalidHandle, hipStreamSynchronize((hipStream_t)self->event));

	ASSERT_EQ(hipSuccess, hipStreamDestroy(self->blocking));
	EXPECT_EQ(hipErrorInvalidHandle, hipStreamDestroy(self->blocking));
	EXPECT_EQ(hipErrorInvalidHandle, hipMemsetAsync(self->byte, 0, 1, self->blocking));
	ASSERT_EQ(hipSuccess, hipEventDestroy(self->event));
	EXPECT_EQ(hipErrorInvalidHandle, hipEventDestroy(self->event));
	EXPECT_EQ(hipErrorInvalidHandle, hipEventRecord(self->event, NULL));
	EXPECT_EQ(hipErrorInvalidHandle, hipEventQuery(NULL));
}

static hipStream_t stream_of_static_object;

static void destroy_at_exit(void)
{
	_exit(hipStreamDestroy(stream_of_static_object) == hipSuccess ? KSFT_PASS : KSFT_FAIL);
}

TEST(a_stream_can_be_destroyed_while_the_program_exits)
{
	/* Registered before the library's first call, this runs after any handler of its own. */
	atexit(destroy_at_exit);
	ASSERT_EQ(hipSuccess, hipStreamCreate(&stream_of_static_object));
	exit(KSFT_FAIL);
}

TEST_F(streams, a_rectangle_for_pageable_memory_waits_for_blocking_streams)
{
	char seen = 0;

	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->blocking));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->byte, 1, 1, self->blocking));
	gate_open_once_blocked(&self->gate);
	ASSERT_EQ(hipSuccess, hipMemcpy2D(&seen, 1, self->byte, 1, 1, 1, hipMemcpyDeviceToHost));
	EXPECT_EQ(1, seen);
}

TEST(a_stream_keeps_its_device_and_its_priority)
{
	static const int priorities[][2] = { { -9, -1 }, { -1, -1 }, { 0, 0 }, { 1, 1 }, { 9, 1 } };
	int least, greatest, seen;
	hipStream_t stream;

	ASSERT_EQ(hipSuccess, hipDeviceGetStreamPriorityRange(&least, &greatest));
	EXPECT_TRUE(least == 1 && greatest == -1);
	ASSERT_EQ(hipSuccess, hipSetDevice(2));
	for (size_t i = 0; i < ARRAY_SIZE(priorities); i++) {
		ASSERT_EQ(hipSuccess, hipStreamCreateWithPriority(&stream, 1, priorities[i][0]));
		ASSERT_EQ(hipSuccess, hipStreamGetPriority(stream, &seen));
		EXPECT_EQ(priorities[i][1], seen);
	}
	ASSERT_EQ(hipSuccess, hipSetDevice(1));
	ASSERT_EQ(hipSuccess, hipStreamGetDevice(stream, &seen));
	EXPECT_EQ(2, seen);
	ASSERT_EQ(hipSuccess, hipStreamGetDevice(NULL, &seen));
	EXPECT_EQ(1, seen);
	EXPECT_EQ(hipErrorInvalidValue, hipStreamGetDevice(stream, NULL));
	EXPECT_EQ(hipErrorInvalidValue, hipStreamCreateWithPriority(&stream, 2, 0));
}

TEST(an_event_takes_one_scope_and_is_shared_only_without_timing)
{
	static const unsigned int valid[] = { 0x20000000, 0x40000001, 0x80000002, 0x6 };
	static const unsigned int invalid[] = { 0x60000000, 0xc0000000, 0x4, 0x8 };
	hipEvent_t event;

	for (size_t i = 0; i < ARRAY_SIZE(valid); i++) {
		ASSERT_EQ(hipSuccess, hipEventCreateWithFlags(&event, valid[i]));
		EXPECT_EQ(hipSuccess, hipEventRecord(event, NULL));
		EXPECT_EQ(hipSuccess, hipEventSynchronize(event));
		EXPECT_EQ(hipErrorInvalidValue, hipEventCreateWithFlags(&event, invalid[i]));
	}
}

TEST_HARNESS_MAIN
