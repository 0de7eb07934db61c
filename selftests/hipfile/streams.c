// SPDX-License-Identifier: GPL-2.0-only
/* Transfers in stream order. */
#include <harness.h>

#include "../hip/gate.h"
#include "helpers.h"

#define SIZE (4 * BLOCK)

FIXTURE(stream)
{
	struct target target;
	hipStream_t stream;
	struct gate gate;
	size_t size;
	hoff_t file_offset;
	hoff_t buffer_offset;
	ssize_t result;
};

FIXTURE_SETUP(stream)
{
	self->target = open_target(pattern_file(SIZE, O_RDWR | O_DIRECT), SIZE);
	ASSERT_EQ(hipSuccess, hipStreamCreateWithFlags(&self->stream, hipStreamNonBlocking));
	self->size = BLOCK;
	self->result = -99;
}

FIXTURE_TEARDOWN(stream)
{
	EXPECT_EQ(hipSuccess, hipStreamDestroy(self->stream));
}

static hipFileError_t read_on(FIXTURE_DATA(stream) * self, hipStream_t stream)
{
	return hipFileReadAsync(self->target.file, self->target.memory, &self->size,
				&self->file_offset, &self->buffer_offset, &self->result, stream);
}

static void queue_held_read(FIXTURE_DATA(stream) * self)
{
	MUST(!gate_close(&self->gate, self->stream) && !read_on(self, self->stream).err);
}

static ssize_t let_it_run(FIXTURE_DATA(stream) * self)
{
	gate_open(&self->gate);
	MUST(!hipStreamSynchronize(self->stream));
	return self->result;
}

TEST_F(stream, transfers_keep_their_place_among_other_work)
{
	char *memory = self->target.memory;
	hoff_t second_block = BLOCK;
	ssize_t written;

	ASSERT_EQ(hipSuccess, gate_close(&self->gate, self->stream));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(memory, 1, SIZE, self->stream));
	ASSERT_OK(read_on(self, self->stream));
	ASSERT_EQ(hipSuccess,
		  hipMemcpyAsync(memory + BLOCK, memory, BLOCK, hipMemcpyDefault, self->stream));
	ASSERT_OK(hipFileWriteAsync(self->target.file, memory, &self->size, &second_block,
				    &second_block, &written, self->stream));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(memory, 0, SIZE, self->stream));
	EXPECT_EQ(0, self->result);

	EXPECT_EQ(BLOCK, let_it_run(self));
	EXPECT_EQ(BLOCK, written);
	EXPECT_TRUE(file_has_pattern(self->target.fd, BLOCK, BLOCK, 0));
	EXPECT_TRUE(device_is_zero(memory, SIZE));
}

TEST_F(stream, arguments_are_read_when_the_transfer_runs)
{
	queue_held_read(self);
	self->size = 100;
	self->file_offset = 7;
	self->buffer_offset = BLOCK;
	EXPECT_EQ(100, let_it_run(self));
	EXPECT_TRUE(device_is_zero(self->target.memory, BLOCK));
	EXPECT_TRUE(device_has_pattern(self->target.memory + BLOCK, 100, 7));
}

TEST_F(stream, each_fixed_flag_keeps_its_argument)
{
	for (unsigned int flag = 1; flag <= HIPFILE_STREAM_PAGE_ALIGNED_INPUTS; flag <<= 1) {
		long size = flag == HIPFILE_STREAM_FIXED_FILE_SIZE ? 2 * BLOCK : BLOCK;
		long from = flag == HIPFILE_STREAM_FIXED_FILE_OFFSET ? 0 : BLOCK;
		long to = flag == HIPFILE_STREAM_FIXED_BUF_OFFSET ? 0 : 2 * BLOCK;

		ASSERT_EQ(hipSuccess, hipMemset(self->target.memory, 0, SIZE));
		ASSERT_OK(hipFileStreamRegister(self->stream, flag));
		self->size = 2 * BLOCK;
		self->file_offset = 0;
		self->buffer_offset = 0;
		queue_held_read(self);
		self->size = BLOCK;
		self->file_offset = BLOCK;
		self->buffer_offset = 2 * BLOCK;
		EXPECT_EQ(size, let_it_run(self));
		EXPECT_TRUE(device_has_pattern(self->target.memory + to, size, from));
		ASSERT_OK(hipFileStreamDeregister(self->stream));
	}
}

TEST_F(stream, arguments_that_go_bad_fail_the_transfer)
{
	queue_held_read(self);
	self->size++;
	EXPECT_EQ(-hipFileInvalidValue, let_it_run(self));
	queue_held_read(self);
	self->buffer_offset = SIZE - 1;
	EXPECT_EQ(-hipFileInvalidValue, let_it_run(self));
	self->buffer_offset = 0;
	queue_held_read(self);
	self->file_offset = -1;
	EXPECT_EQ(-hipFileInvalidValue, let_it_run(self));
	EXPECT_TRUE(device_is_zero(self->target.memory, SIZE));
}

TEST_F(stream, bad_arguments_are_refused_at_the_call)
{
	hipFileHandle_t file = self->target.file;
	hipFileError_t error;
	hipStream_t elsewhere;

	for (int i = 0; i < 5; i++) {
		void *given[] = { self->target.memory, &self->size, &self->file_offset,
				  &self->buffer_offset, &self->result };

		given[i] = NULL;
		EXPECT_CODE(hipFileInvalidValue,
			    hipFileWriteAsync(file, given[0], given[1], given[2], given[3],
					      given[4], self->stream));
	}
	self->size = SIZE + 1;
	EXPECT_CODE(hipFileInvalidValue, read_on(self, self->stream));
	self->size = 1;
	self->file_offset = -1;
	EXPECT_CODE(hipFileInvalidValue, read_on(self, self->stream));
	self->file_offset = 0;

	ASSERT_EQ(hipSuccess, hipSetDevice(1));
	ASSERT_EQ(hipSuccess, hipStreamCreate(&elsewhere));
	EXPECT_CODE(hipFileInvalidValue, read_on(self, elsewhere));
	ASSERT_EQ(hipSuccess, hipStreamDestroy(elsewhere));
	error = read_on(self, elsewhere);
	EXPECT_TRUE(IS_HIP_DRV_ERR(error));
	EXPECT_EQ(hipErrorInvalidHandle, HIP_DRV_ERR(error));

	hipFileHandleDeregister(file);
	EXPECT_CODE(hipFileHandleNotRegistered, read_on(self, self->stream));
	ASSERT_OK(hipFileDriverClose());
	EXPECT_CODE(hipFileInvalidValue, read_on(self, self->stream));
	EXPECT_EQ(1, hipFileUseCount());
}

TEST_F(stream, on_the_null_stream_the_call_is_synchronous)
{
	hipStream_t blocking;

	ASSERT_EQ(hipSuccess, hipStreamCreate(&blocking));
	ASSERT_EQ(hipSuccess, gate_close(&self->gate, blocking));
	gate_open_once_blocked(&self->gate);
	ASSERT_OK(read_on(self, NULL));
	EXPECT_TRUE(atomic_load(&self->gate.passed));
	EXPECT_EQ(BLOCK, self->result);
}

TEST_F(stream, a_queued_transfer_holds_its_buffer_and_outlives_the_driver)
{
	ASSERT_OK(hipFileBufRegister(self->target.memory, SIZE, 0));
	queue_held_read(self);
	EXPECT_CODE(hipFileInternalError, hipFileBufDeregister(self->target.memory));
	EXPECT_EQ(BLOCK, let_it_run(self));
	EXPECT_CODE(hipFileSuccess, hipFileBufDeregister(self->target.memory));

	self->file_offset = BLOCK;
	queue_held_read(self);
	close(self->target.fd);
	ASSERT_OK(hipFileDriverClose());
	EXPECT_EQ(BLOCK, let_it_run(self));
	EXPECT_TRUE(device_has_pattern(self->target.memory, BLOCK, BLOCK));
}

TEST(registration)
{
	hipStream_t stream;

	ASSERT_EQ(hipSuccess, hipStreamCreate(&stream));
	EXPECT_CODE(hipFileInvalidValue, hipFileStreamDeregister(stream));
	EXPECT_CODE(hipFileInvalidValue, hipFileStreamRegister(stream, 0x10));
	EXPECT_CODE(hipFileSuccess, hipFileStreamRegister(stream, HIPFILE_STREAM_FLAGS_MASK));
	EXPECT_CODE(hipFileInvalidValue, hipFileStreamRegister(stream, 0));
	EXPECT_CODE(hipFileSuccess, hipFileStreamRegister(NULL, 0));
	EXPECT_EQ(0, hipFileUseCount());
	EXPECT_CODE(hipFileSuccess, hipFileStreamDeregister(NULL));
	EXPECT_CODE(hipFileSuccess, hipFileStreamDeregister(stream));
	EXPECT_CODE(hipFileInvalidValue, hipFileStreamDeregister(stream));
}

TEST_HARNESS_MAIN
