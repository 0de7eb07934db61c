// SPDX-License-Identifier: GPL-2.0-only
/* Streams that wait for a value in memory, and write one. */
#include <hip/hip_runtime.h>
#include <harness.h>

FIXTURE(value)
{
	hipStream_t waiter;
	uint64_t *word;
};

FIXTURE_SETUP(value)
{
	ASSERT_EQ(hipSuccess, hipStreamCreateWithFlags(&self->waiter, hipStreamNonBlocking));
	ASSERT_EQ(hipSuccess,
		  hipExtMallocWithFlags((void **)&self->word, 8, hipMallocSignalMemory));
}

FIXTURE_TEARDOWN(value)
{
}

static hipError_t set(uint64_t *word, uint64_t value)
{
	return hipMemcpy(word, &value, sizeof(value), hipMemcpyHostToDevice);
}

/* A query does the stream's work, so one that could go on would have. */
static bool is_held(hipStream_t stream)
{
	usleep(30000);
	return hipStreamQuery(stream) == hipErrorNotReady;
}

TEST_F(value, each_mode_with_a_mask)
{
	static const struct {
		unsigned int mode;
		uint64_t value, mask, too_early, enough;
	} cases[] = {
		{ hipStreamWaitValueGte, UINT64_MAX, UINT64_MAX, 0, UINT64_MAX },
		{ hipStreamWaitValueGte, 5, 0x0f, 0xf4, 0x06 },
		{ hipStreamWaitValueEq, 1, UINT64_MAX, 2, 1 },
		{ hipStreamWaitValueEq, 0x30, 0xf0, 0x43, 0x3f },
		{ hipStreamWaitValueAnd, 0x11, 0x0f, 0xf0, 0x01 },
		{ hipStreamWaitValueNor, 0x03, 0x0f, 0x0c, 0x08 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ASSERT_EQ(hipSuccess, set(self->word, cases[i].too_early));
		ASSERT_EQ(hipSuccess, hipStreamWaitValue64(self->waiter, self->word, cases[i].value,
							   cases[i].mode, cases[i].mask));
		EXPECT_TRUE(is_held(self->waiter));
		ASSERT_EQ(hipSuccess, set(self->word, cases[i].enough));
		ASSERT_EQ(hipSuccess, hipStreamSynchronize(self->waiter));
	}
}

TEST_F(value, one_stream_releases_another_by_half_a_word)
{
	uint32_t *upper = (uint32_t *)self->word + 1, seen[2];

	ASSERT_EQ(hipSuccess, hipStreamWriteValue64(self->waiter, self->word, 0x700000009, 0));
	ASSERT_EQ(hipSuccess,
		  hipStreamWaitValue32(self->waiter, upper, 9, hipStreamWaitValueEq, UINT32_MAX));
	ASSERT_EQ(hipSuccess, hipStreamWriteValue32(self->waiter, self->word, 1, 0));
	EXPECT_TRUE(is_held(self->waiter));
	ASSERT_EQ(hipSuccess, hipStreamWriteValue32(NULL, upper, 9, 0));
	ASSERT_EQ(hipSuccess, hipStreamSynchronize(self->waiter));
	ASSERT_EQ(hipSuccess, hipMemcpy(seen, self->word, sizeof(seen), hipMemcpyDeviceToHost));
	EXPECT_TRUE(seen[0] == 1 && seen[1] == 9);
}

TEST_F(value, bad_arguments_are_refused)
{
	uint64_t pageable;

	EXPECT_EQ(hipErrorInvalidValue, hipStreamWaitValue64(NULL, self->word, 0, 4, 1));
	EXPECT_EQ(hipErrorInvalidValue, hipStreamWaitValue64(NULL, NULL, 0, 0, 1));
	EXPECT_EQ(hipErrorInvalidValue, hipStreamWaitValue64(NULL, &pageable, 0, 0, 1));
	EXPECT_EQ(hipErrorInvalidValue, hipStreamWriteValue64(NULL, (char *)self->word + 4, 0, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipStreamWriteValue32(NULL, (char *)self->word + 2, 0, 0));
	EXPECT_EQ(hipErrorInvalidHandle,
		  hipStreamWriteValue64((void *)&pageable, self->word, 0, 0));
}

TEST_HARNESS_MAIN
