// SPDX-License-Identifier: GPL-2.0-only
/* Transfers that the system fails, on the direct path and through the page cache. */
#include <harness.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "disks.h"
#include "helpers.h"

#define NOBODY 65534

FIXTURE(path)
{
	char *memory;
};

FIXTURE_VARIANT(path)
{
	const char *force_compat;
};

FIXTURE_VARIANT_ADD(path, direct){ "false" };
FIXTURE_VARIANT_ADD(path, buffered){ "true" };

FIXTURE_SETUP(path)
{
	setenv("HIPFILE_FORCE_COMPAT_MODE", variant->force_compat, 1);
	self->memory = zeroed_device_memory(MIB);
	put_pattern_in_device(self->memory, MIB, GIB);
}

FIXTURE_TEARDOWN(path)
{
	EXPECT_CODE(hipFileSuccess, hipFileDriverClose());
}

static bool fails_in_every_style(int error, hipFileOpcode_t opcode, hipFileHandle_t file,
				 void *memory, off_t offset)
{
	return transfer(IO_SYNC, opcode, file, memory, 2 * BLOCK, offset, 0) == -error &&
	       transfer(IO_BATCH, opcode, file, memory, 2 * BLOCK, offset, 0) == -error &&
	       transfer(IO_STREAM, opcode, file, memory, 2 * BLOCK, offset, 0) == -1;
}

#define READ_FAILS(error, file, offset) \
	fails_in_every_style(error, hipFileBatchRead, file, self->memory, offset)
#define WRITE_FAILS(error, file, offset) \
	fails_in_every_style(error, hipFileBatchWrite, file, self->memory, offset)

TEST_F(path, the_access_mode_holds)
{
	int fd = pattern_file(2 * BLOCK, O_RDONLY | O_DIRECT);

	EXPECT_TRUE(WRITE_FAILS(EBADF, register_file(fd), 0));
	EXPECT_TRUE(READ_FAILS(EBADF, register_file(reopen(fd, O_WRONLY)), 0));
	EXPECT_TRUE(file_has_pattern(fd, 0, 2 * BLOCK, 0));
}

TEST_F(path, an_append_stops_at_the_limit_on_file_size)
{
	hipFileHandle_t file = register_file(pattern_file(4 * BLOCK, O_RDWR | O_APPEND));
	struct rlimit limit = { 4 * BLOCK, RLIM_INFINITY };

	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &limit));
	EXPECT_TRUE(WRITE_FAILS(EFBIG, file, 0));
}

TEST_F(path, other_kinds_of_file_register_and_then_fail)
{
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	EXPECT_TRUE(WRITE_FAILS(ESPIPE, register_file(ends[1]), 0));
	EXPECT_TRUE(READ_FAILS(EISDIR, register_file(open(scratch_folder(), O_RDONLY)), 0));
}

TEST_F(path, a_failed_entry_leaves_the_others_alone)
{
	struct target good = open_target(pattern_file(3 * BLOCK, O_RDONLY), 3 * BLOCK);
	hipFileIOParams_t entries[] = {
		block_entry(&good, hipFileBatchWrite, 0),
		block_entry(&good, hipFileBatchRead, 1),
		block_entry(&good, hipFileBatchRead, 2),
	};
	hipFileBatchHandle_t batch = new_batch(3);
	hipFileIOEvents_t events[3];

	ASSERT_OK(hipFileBatchIOSubmit(batch, 3, entries, 0));
	ASSERT_EQ(3, wait_for_events(batch, 3, events));
	EXPECT_EQ(1, count_events(events, 3, hipFileFailed, -EBADF));
	EXPECT_EQ(2, count_events(events, 3, hipFileComplete, BLOCK));
	ASSERT_OK(submit_blocks(batch, &good, hipFileBatchRead, 0, 3));
	EXPECT_TRUE(blocks_complete(batch, 3));
	EXPECT_EQ(hipSuccess, hipDeviceSynchronize());
}

TEST_F(path, the_file_size_limit_holds)
{
	struct rlimit limit = { MIB, MIB };
	int fd = pattern_file(0, O_RDWR);
	hipFileHandle_t file = register_file(fd);

	signal(SIGXFSZ, SIG_IGN);
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &limit));
	EXPECT_TRUE(WRITE_FAILS(EFBIG, file, MIB));
	/* An error discards the count of what went before it. */
	EXPECT_TRUE(WRITE_FAILS(EFBIG, file, MIB - BLOCK));
	EXPECT_EQ(MIB, lseek(fd, 0, SEEK_END));
}

TEST_F(path, a_write_has_the_credentials_of_its_submitter)
{
	int fd = pattern_file(0, O_RDWR);
	struct stat status;

	ASSERT_EQ(0, fchmod(fd, 04777));
	ASSERT_EQ(0, setuid(NOBODY));
	EXPECT_EQ(BLOCK, hipFileWrite(register_file(fd), self->memory, BLOCK, 0, 0));
	ASSERT_EQ(0, fstat(fd, &status));
	EXPECT_EQ(0, status.st_mode & S_ISUID);
}

TEST_F(path, a_failing_disk)
{
	struct faulty_disk disk = faulty_disk(MIB, MIB);
	hipFileHandle_t file = register_file(disk.disk.fd);

	disk_break(&disk);
	EXPECT_TRUE(READ_FAILS(EIO, file, 0));
	EXPECT_TRUE(WRITE_FAILS(EIO, file, 4 * BLOCK));
	disk_heal(&disk);
	EXPECT_EQ(BLOCK, hipFileRead(file, self->memory, BLOCK, 16 * BLOCK, 0));
	EXPECT_TRUE(device_has_pattern(self->memory, BLOCK, 16 * BLOCK));
}

TEST_F(path, the_end_of_a_block_device)
{
	hipFileHandle_t file = register_file(loop_disk(MIB, 0, 512).fd);

	EXPECT_TRUE(WRITE_FAILS(ENOSPC, file, MIB));
	EXPECT_TRUE(WRITE_FAILS(ENOSPC, file, MIB - BLOCK));
	EXPECT_EQ(BLOCK, hipFileRead(file, self->memory, 2 * BLOCK, MIB - BLOCK, 0));
	EXPECT_EQ(0, hipFileRead(file, self->memory, BLOCK, MIB, 0));
}

TEST_F(path, a_full_disk_has_all_that_was_reported_written)
{
	enum {
		WRITES = 12
	};
	struct disk disk = loop_disk(12 * MIB, 0, 512);
	int fd = open(format_and_mount(&disk, "ext4", ""), O_TMPFILE | O_RDWR, 0600);
	struct target target = { fd, register_file(fd), self->memory };
	hipFileBatchHandle_t batch = new_batch(WRITES);
	hipFileIOEvents_t events[WRITES];
	unsigned int refused;

	for (long i = 0; i < WRITES; i++) {
		hipFileIOParams_t entry = block_entry(&target, hipFileBatchWrite, 0);

		entry.u.batch.size = MIB;
		entry.u.batch.file_offset = i * MIB;
		entry.cookie = (void *)i;
		ASSERT_OK(hipFileBatchIOSubmit(batch, 1, &entry, 0));
	}
	ASSERT_EQ(WRITES, wait_for_events(batch, WRITES, events));
	refused = count_events(events, WRITES, hipFileFailed, -ENOSPC);
	EXPECT_GT(refused, 0);
	EXPECT_EQ(WRITES - refused, count_events(events, WRITES, hipFileComplete, MIB));

	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	for (int i = 0; i < WRITES; i++)
		if (events[i].status == hipFileComplete)
			EXPECT_TRUE(file_has_pattern(fd, (long)events[i].cookie * MIB, MIB, GIB));
}

TEST_HARNESS_MAIN
