// SPDX-License-Identifier: GPL-2.0-only
/* hipMallocAsync() and hipFreeAsync(). Under FERRY_STRICT, a free of memory in use fails. */
#include <hip/hip_runtime.h>
#include <harness.h>

#include "gate.h"

#define SIZE 8192
#define ROUNDS 200

FIXTURE(ordered)
{
	hipStream_t stream;
	hipStream_t other;
	struct gate gate;
	unsigned char *host;
	void *memory;
};

FIXTURE_SETUP(ordered)
{
	setenv("FERRY_STRICT", "1", 1);
	ASSERT_EQ(hipSuccess, hipStreamCreateWithFlags(&self->stream, hipStreamNonBlocking));
	ASSERT_EQ(hipSuccess, hipStreamCreateWithFlags(&self->other, hipStreamNonBlocking));
	ASSERT_EQ(hipSuccess, hipHostMalloc((void **)&self->host, ROUNDS, 0));
	ASSERT_EQ(hipSuccess, hipMallocAsync(&self->memory, SIZE, self->stream));
}

FIXTURE_TEARDOWN(ordered)
{
}

static bool is_allocated(void *memory)
{
	hipPointerAttribute_t attributes;

	return !hipPointerGetAttributes(&attributes, memory) &&
	       attributes.type == hipMemoryTypeDevice;
}

/* Passes @round through new memory to the host, and returns that memory. */
static void *queue_round(FIXTURE_DATA(ordered) * self, int round, size_t size)
{
	void *memory;

	if (hipMallocAsync(&memory, size, self->stream) ||
	    hipMemsetAsync(memory, round, size, self->stream) ||
	    hipMemcpyAsync(self->host + round, memory, 1, hipMemcpyDeviceToHost, self->stream) ||
	    hipFreeAsync(memory, self->stream))
		abort();
	return memory;
}

TEST_F(ordered, a_free_waits_for_its_turn_and_holds_nobody_up)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->stream));
	ASSERT_EQ(hipSuccess, hipFreeAsync(self->memory, self->stream));
	EXPECT_TRUE(is_allocated(self->memory));
	EXPECT_EQ(hipErrorInvalidValue, hipFreeAsync(self->memory, self->other));
	gate_open(&self->gate);
	ASSERT_EQ(hipSuccess, hipStreamSynchronize(self->stream));
	EXPECT_FALSE(is_allocated(self->memory));
}

TEST_F(ordered, a_loop_ahead_of_its_stream_needs_one_block)
{
	void *first, *elsewhere;

	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->stream));
	first = queue_round(self, 0, SIZE);
	for (int round = 1; round < ROUNDS; round++)
		ASSERT_EQ(first, queue_round(self, round, SIZE));
	ASSERT_EQ(hipSuccess, hipMallocAsync(&elsewhere, SIZE, self->other));
	EXPECT_NE(first, elsewhere);
	gate_open(&self->gate);
	ASSERT_EQ(hipSuccess, hipStreamSynchronize(self->stream));
	for (int round = 0; round < ROUNDS; round++)
		ASSERT_EQ(round, self->host[round]);
	EXPECT_FALSE(is_allocated(first));
}

TEST_F(ordered, a_loop_that_races_with_its_stream)
{
	for (int round = 0; round < ROUNDS; round++)
		queue_round(self, round, SIZE + round % 3);
	ASSERT_EQ(hipSuccess, hipDeviceSynchronize());
	for (int round = 0; round < ROUNDS; round++)
		ASSERT_EQ(round, self->host[round]);
}

TEST_F(ordered, a_free_that_overtakes_another_streams_use_fails)
{
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->other));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(self->memory, 1, SIZE, self->other));
	ASSERT_EQ(hipSuccess, hipFreeAsync(self->memory, self->stream));
	EXPECT_NE(hipSuccess, hipStreamSynchronize(self->stream));
	gate_open(&self->gate);
	EXPECT_EQ(hipSuccess, hipFree(self->memory));
}

TEST_F(ordered, empty_and_bad_arguments)
{
	void *memory = &memory;

	EXPECT_EQ(hipSuccess, hipMallocAsync(&memory, 0, NULL));
	EXPECT_NULL(memory);
	EXPECT_EQ(hipSuccess, hipFreeAsync(NULL, NULL));
	EXPECT_EQ(hipErrorInvalidValue, hipMallocAsync(NULL, 1, NULL));
	EXPECT_EQ(hipErrorOutOfMemory, hipMallocAsync(&memory, SIZE_MAX, NULL));
	EXPECT_EQ(hipErrorInvalidHandle, hipMallocAsync(&memory, 1, (void *)&memory));
	EXPECT_EQ(hipErrorInvalidValue, hipFreeAsync(self->memory + 1, NULL));
	EXPECT_EQ(hipErrorInvalidValue, hipFreeAsync(self->host, NULL));
}

TEST_HARNESS_MAIN
