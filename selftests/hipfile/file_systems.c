// SPDX-License-Identifier: GPL-2.0-only
/* The same transfers on each kind of storage, and on large buffers. */
#include <harness.h>
#include <limits.h>
#include <mntent.h>
#include <sys/stat.h>

#include "disks.h"
#include "helpers.h"

#define BLOCKS 16
#define SIZE (BLOCKS * BLOCK)

static int file_in(const char *folder, char *path)
{
	snprintf(path, PATH_MAX, "%s/hipfile-XXXXXX", folder);
	return mkstemp(path);
}

static int on_ext4(char *path)
{
	return file_in(scratch_folder(), path);
}

static int on_new_disk(const char *type, size_t size, const char *options, char *path)
{
	struct disk disk = loop_disk(size, 0, 512);

	return file_in(format_and_mount(&disk, type, options), path);
}

static int on_writeback_ext4(char *path)
{
	return on_new_disk("ext4", 16 * MIB, "data=writeback", path);
}

static int on_xfs(char *path)
{
	return on_new_disk("xfs", 300 * MIB, "", path);
}

static int on_tmpfs(char *path)
{
	return file_in(mount_privately("tmpfs", "none", ""), path);
}

static int on_overlayfs(char *path)
{
	MUST(!chdir(scratch_folder()));
	MUST(mkdtemp(strcpy(path, "hipfile-XXXXXX")) && !chdir(path));
	MUST(!mkdir("lower", 0700) && !mkdir("upper", 0700) && !mkdir("work", 0700));
	return file_in(mount_privately("overlay", "none",
				       "lowerdir=lower,upperdir=upper,workdir=work"),
		       path);
}

/* A guest writes through to its working folder by 9p. No other machine has such a mount. */
static int on_9p(char *path)
{
	FILE *mounts = setmntent("/proc/self/mounts", "r");
	struct mntent *mount;

	MUST(mounts);
	while ((mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "9p") && hasmntopt(mount, MNTOPT_RW))
			return file_in(mount->mnt_dir, path);
	errno = ENODEV;
	return -1;
}

static int on_disk_of_small_sectors(char *path)
{
	return loop_disk(SIZE, 0, 512).fd;
}

static int on_disk_of_large_sectors(char *path)
{
	return loop_disk(SIZE, 0, 4096).fd;
}

FIXTURE(storage)
{
	char path[PATH_MAX];
	int fd;
};

FIXTURE_VARIANT(storage)
{
	int (*create)(char *path);
	bool direct;
};

FIXTURE_VARIANT_ADD(storage, ext4){ on_ext4, true };
FIXTURE_VARIANT_ADD(storage, writeback_ext4){ on_writeback_ext4, false };
FIXTURE_VARIANT_ADD(storage, xfs){ on_xfs, true };
FIXTURE_VARIANT_ADD(storage, tmpfs){ on_tmpfs, false };
FIXTURE_VARIANT_ADD(storage, overlayfs){ on_overlayfs, false };
FIXTURE_VARIANT_ADD(storage, v9fs){ on_9p, false };
FIXTURE_VARIANT_ADD(storage, small_sectors){ on_disk_of_small_sectors, true };
FIXTURE_VARIANT_ADD(storage, large_sectors){ on_disk_of_large_sectors, true };

FIXTURE_SETUP(storage)
{
	self->fd = variant->create(self->path);
	if (self->fd < 0 && errno == ENODEV)
		SKIP(return, "nothing writable is mounted by 9p");
	ASSERT_GE(self->fd, 0);
}

FIXTURE_TEARDOWN(storage)
{
	if (self->path[0])
		unlink(self->path);
}

/* Writes @fd in one batch, patches it unaligned, and reads it back both ways and past its end. */
static void exercise(struct __test_metadata *_metadata, int fd, off_t from)
{
	struct target target = open_target(fd, 2 * SIZE);
	hipFileBatchHandle_t batch = new_batch(BLOCKS);
	char *memory = target.memory;

	put_pattern_in_device(memory, SIZE, from);
	ASSERT_OK(submit_blocks(batch, &target, hipFileBatchWrite, 0, BLOCKS));
	EXPECT_TRUE(blocks_complete(batch, BLOCKS));
	EXPECT_TRUE(file_has_pattern(fd, 0, SIZE, from));

	EXPECT_EQ(5000, transfer(IO_BATCH, hipFileBatchWrite, target.file, memory, 5000, 100, 7));
	EXPECT_EQ(512, hipFileWrite(target.file, memory, 512, 3 * BLOCK + 512, 0));
	EXPECT_EQ(SIZE, hipFileRead(target.file, memory, 2 * SIZE, 0, 0));
	EXPECT_TRUE(device_has_pattern(memory, 100, from));
	EXPECT_TRUE(device_has_pattern(memory + 100, 5000, from + 7));
	EXPECT_TRUE(device_has_pattern(memory + 5100, BLOCK, from + 5100));
	EXPECT_TRUE(device_has_pattern(memory + 3 * BLOCK + 512, 512, from));

	EXPECT_EQ(99,
		  transfer(IO_BATCH, hipFileBatchRead, target.file, memory, 1000, SIZE - 99, 1));
	EXPECT_TRUE(device_has_pattern(memory + 1, 99, from + SIZE - 99));
}

TEST_F(storage, with_and_without_o_direct)
{
	int direct = reopen(self->fd, O_RDWR);

	exercise(_metadata, reopen(self->fd, O_RDWR), GIB);
	/* Older kernels have no O_DIRECT on tmpfs. */
	if (!fcntl(direct, F_SETFL, O_DIRECT))
		direct = reopen(direct, O_RDWR | O_DIRECT);
	exercise(_metadata, direct, 2 * GIB);
	EXPECT_EQ(variant->direct, direct_transfers() > 0);

	ASSERT_OK(hipFileDriverClose());
	setenv("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", "true", 1);
	exercise(_metadata, direct, 3 * GIB);
	EXPECT_GT(direct_transfers(), 0);
}

TEST_F(storage, appends_that_run_together_stay_whole)
{
	struct target target = open_target(reopen(self->fd, O_RDWR | O_APPEND), SIZE);
	hipFileBatchHandle_t batch = new_batch(BLOCKS);
	off_t size = lseek(target.fd, 0, SEEK_END);
	int plain = reopen(self->fd, O_RDONLY);

	put_pattern_in_device(target.memory, SIZE, GIB);
	ASSERT_OK(submit_blocks(batch, &target, hipFileBatchWrite, 0, BLOCKS));
	EXPECT_TRUE(blocks_complete(batch, BLOCKS));
	/* A block device has no end to append to, so there the offsets count. */
	EXPECT_EQ(size ?: SIZE, lseek(plain, 0, SEEK_END));
	for (long block = 0; block < BLOCKS; block++) {
		int copies = 0;

		for (long at = 0; at < SIZE; at += BLOCK)
			copies += file_has_pattern(plain, at, BLOCK, GIB + block * BLOCK);
		EXPECT_EQ(1, copies);
	}
	EXPECT_EQ(7, hipFileWrite(target.file, target.memory, 7, 0, 0));
	EXPECT_TRUE(file_has_pattern(plain, size ? 0 : SIZE, 7, GIB));
}

TEST(one_transfer_of_many_pieces)
{
	const ssize_t size = 17 * MIB + BLOCK;
	struct target target = open_target(pattern_file(0, O_RDWR), size + BLOCK);

	put_pattern_in_device(target.memory + 512, size, 0);
	EXPECT_EQ(size, hipFileWrite(target.file, target.memory, size, 0, 512));
	EXPECT_EQ(size - 1, hipFileRead(target.file, target.memory, size, 1, 0));
	EXPECT_TRUE(device_has_pattern(target.memory, size - 1, 1));
}

TEST_HARNESS_MAIN
