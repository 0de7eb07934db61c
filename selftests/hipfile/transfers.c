// SPDX-License-Identifier: GPL-2.0-only
/* What one transfer moves and which path it takes, in each of the three styles of I/O. */
#include <harness.h>
#include <sys/stat.h>

#include "capture.h"
#include "helpers.h"

#define FILE_SIZE (4 * BLOCK + 100)

FIXTURE(io)
{
	struct target target;
};

FIXTURE_VARIANT(io)
{
	enum io_style style;
};

FIXTURE_VARIANT_ADD(io, sync){ IO_SYNC };
FIXTURE_VARIANT_ADD(io, batch){ IO_BATCH };
FIXTURE_VARIANT_ADD(io, stream){ IO_STREAM };

FIXTURE_SETUP(io)
{
	self->target = open_target(pattern_file(FILE_SIZE, O_RDWR | O_DIRECT), 8 * BLOCK);
}

FIXTURE_TEARDOWN(io)
{
	EXPECT_CODE(hipFileSuccess, hipFileDriverClose());
}

#define MOVE(opcode, ...) \
	transfer(variant->style, opcode, self->target.file, self->target.memory, __VA_ARGS__)
#define READ(...) MOVE(hipFileBatchRead, __VA_ARGS__)
#define WRITE(...) MOVE(hipFileBatchWrite, __VA_ARGS__)

/* The environment is read when the driver opens. */
static void restart_with(struct target *target, const char *name, const char *value)
{
	MUST(!hipFileDriverClose().err);
	setenv(name, value, 1);
	target->file = register_file(target->fd);
}

TEST_F(io, aligned_transfers_go_direct_however_the_file_was_opened)
{
	EXPECT_EQ(2 * BLOCK, READ(2 * BLOCK, BLOCK, 3 * BLOCK));
	EXPECT_TRUE(device_has_pattern(self->target.memory + 3 * BLOCK, 2 * BLOCK, BLOCK));
	self->target.file = register_file(reopen(self->target.fd, O_RDWR));
	EXPECT_EQ(2 * BLOCK, WRITE(2 * BLOCK, 0, 3 * BLOCK));
	EXPECT_TRUE(file_has_pattern(self->target.fd, 0, 2 * BLOCK, BLOCK));
	EXPECT_EQ(2, direct_transfers());
}

TEST_F(io, unaligned_transfers_touch_only_their_bytes)
{
	/* Size, file offset and buffer offset, each unaligned alone and then all together. */
	static const long cases[][3] = {
		{ 100, 0, 0 }, { BLOCK, 1, 0 }, { BLOCK, 0, 1 }, { 2 * BLOCK + 7, 4093, 11 }
	};
	char *memory = self->target.memory;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		long size = cases[i][0], at = cases[i][1], offset = cases[i][2];

		ASSERT_EQ(hipSuccess, hipMemset(memory, 0, 8 * BLOCK));
		EXPECT_EQ(size, READ(size, at, offset));
		EXPECT_TRUE(device_has_pattern(memory + offset, size, at));
		EXPECT_TRUE(device_is_zero(memory + offset + size, BLOCK));

		put_pattern_in_device(memory, 8 * BLOCK, GIB);
		EXPECT_EQ(size, WRITE(size, at, offset));
		EXPECT_TRUE(file_has_pattern(self->target.fd, 0, at, 0));
		EXPECT_TRUE(file_has_pattern(self->target.fd, at, size, GIB + offset));
		EXPECT_TRUE(file_has_pattern(self->target.fd, at + size, BLOCK, at + size));
		put_pattern_in_file(self->target.fd, at, size);
	}
	EXPECT_EQ(0, direct_transfers());
}

TEST_F(io, reads_stop_at_the_end_of_the_file)
{
	EXPECT_EQ(BLOCK + 100, READ(4 * BLOCK, 3 * BLOCK, 0));
	EXPECT_TRUE(device_has_pattern(self->target.memory, BLOCK + 100, 3 * BLOCK));
	EXPECT_EQ(7, READ(BLOCK, FILE_SIZE - 7, 0));
	EXPECT_EQ(0, READ(BLOCK, FILE_SIZE, 0));
	EXPECT_EQ(0, READ(BLOCK, 8 * BLOCK, 0));
}

TEST_F(io, empty_transfers_succeed)
{
	EXPECT_EQ(0, READ(0, 0, 8 * BLOCK - 1));
	EXPECT_EQ(0, WRITE(0, MIB, 0));
	EXPECT_EQ(FILE_SIZE, lseek(self->target.fd, 0, SEEK_END));
}

TEST_F(io, writes_extend_the_file_beyond_4_gib)
{
	put_pattern_in_device(self->target.memory, 2 * BLOCK, GIB);
	EXPECT_EQ(BLOCK, WRITE(BLOCK, 5 * GIB, 0));
	EXPECT_EQ(9, WRITE(9, 5 * GIB + BLOCK, BLOCK));
	EXPECT_EQ(5 * GIB + BLOCK + 9, lseek(self->target.fd, 0, SEEK_END));
	EXPECT_TRUE(file_has_pattern(self->target.fd, 5 * GIB, BLOCK + 9, GIB));
	EXPECT_EQ(BLOCK + 9, READ(2 * BLOCK, 5 * GIB, 4 * BLOCK));
	EXPECT_TRUE(device_has_pattern(self->target.memory + 4 * BLOCK, BLOCK + 9, GIB));
}

TEST_F(io, compat_mode_can_be_forbidden)
{
	restart_with(&self->target, "HIPFILE_ALLOW_COMPAT_MODE", "false");
	EXPECT_EQ(-hipFileInternalError, READ(100, 0, 0));
	EXPECT_TRUE(device_is_zero(self->target.memory, BLOCK));
	EXPECT_EQ(BLOCK, READ(BLOCK, 0, 0));
}

TEST_F(io, an_append_ignores_its_offset)
{
	put_pattern_in_device(self->target.memory, 2 * BLOCK, GIB);
	restart_with(&self->target, "HIPFILE_ALLOW_COMPAT_MODE", "false");
	self->target.file = register_file(reopen(self->target.fd, O_RDWR | O_APPEND | O_DIRECT));
	EXPECT_EQ(BLOCK, WRITE(BLOCK, 0, 0));
	restart_with(&self->target, "HIPFILE_ALLOW_COMPAT_MODE", "true");
	self->target.file = register_file(reopen(self->target.fd, O_RDWR | O_APPEND));
	EXPECT_EQ(9, WRITE(9, GIB, BLOCK));
	EXPECT_EQ(FILE_SIZE + BLOCK + 9, lseek(self->target.fd, 0, SEEK_END));
	EXPECT_TRUE(file_has_pattern(self->target.fd, FILE_SIZE, BLOCK + 9, GIB));
	EXPECT_EQ(2 * BLOCK, READ(2 * BLOCK, 0, 0));
	EXPECT_TRUE(device_has_pattern(self->target.memory, 2 * BLOCK, 0));
}

TEST_F(io, compat_mode_that_is_forced_and_forbidden_warns_and_works)
{
	struct capture capture;

	setenv("HIPFILE_ALLOW_COMPAT_MODE", "false", 1);
	capture_begin(&capture);
	restart_with(&self->target, "HIPFILE_FORCE_COMPAT_MODE", "true");
	EXPECT_CONTAINS(capture_end(&capture), "warning: HIPFILE_FORCE_COMPAT_MODE is true and");
	EXPECT_EQ(BLOCK, READ(BLOCK, 0, 0));
	EXPECT_EQ(1, buffered_transfers());
}

TEST_F(io, compat_mode_can_be_forced)
{
	restart_with(&self->target, "HIPFILE_FORCE_COMPAT_MODE", "TRUE");
	EXPECT_EQ(BLOCK, READ(BLOCK, 0, 0));
	EXPECT_TRUE(device_has_pattern(self->target.memory, BLOCK, 0));
	EXPECT_EQ(1, buffered_transfers());
}

TEST(synchronous_calls_refuse_bad_arguments)
{
	struct target target = open_target(pattern_file(2 * BLOCK, O_RDWR), BLOCK);
	hipFileHandle_t file = target.file;
	char *memory = target.memory;

	for (hipFileOpcode_t op = hipFileBatchRead; op <= hipFileBatchWrite; op++) {
		EXPECT_EQ(-EINVAL, transfer(IO_SYNC, op, file, memory, 1, -1, 0));
		EXPECT_EQ(-EINVAL, transfer(IO_SYNC, op, file, memory, 1, 0, -1));
		EXPECT_EQ(-EINVAL, transfer(IO_SYNC, op, file, memory, 2, INT64_MAX, 0));
		EXPECT_EQ(-5027, transfer(IO_SYNC, op, &target, memory, 1, 0, 0));
		EXPECT_EQ(-5022, transfer(IO_SYNC, op, file, NULL, 1, 0, 0));
		EXPECT_EQ(-5022, transfer(IO_SYNC, op, file, memory, 0, 0, BLOCK));
		EXPECT_EQ(-5022, transfer(IO_SYNC, op, file, memory, BLOCK, 0, 1));
		EXPECT_EQ(-5022, transfer(IO_SYNC, op, file, memory + 1, BLOCK, 0, 0));
		EXPECT_EQ(-5022, transfer(IO_SYNC, op, file, memory, SIZE_MAX, 0, 1));
	}
	EXPECT_TRUE(file_has_pattern(target.fd, 0, 2 * BLOCK, 0));
	ASSERT_OK(hipFileDriverClose());
	EXPECT_EQ(-1, hipFileRead(file, memory, 1, 0, 0));
	EXPECT_EQ(EINVAL, errno);
}

TEST(a_registration_bounds_only_its_own_base)
{
	struct target target = open_target(pattern_file(BLOCK, O_RDONLY), BLOCK);

	ASSERT_OK(hipFileBufRegister(target.memory, 100, 0));
	EXPECT_EQ(100, hipFileRead(target.file, target.memory, 100, 0, 0));
	EXPECT_EQ(-hipFileInvalidValue, hipFileRead(target.file, target.memory, 101, 0, 0));
	EXPECT_EQ(BLOCK - 1, hipFileRead(target.file, target.memory + 1, BLOCK - 1, 0, 0));
	ASSERT_EQ(hipSuccess, hipFree(target.memory));
	EXPECT_EQ(-hipFileHipMemoryTypeInvalid, hipFileRead(target.file, target.memory, 1, 0, 0));
}

TEST_HARNESS_MAIN
