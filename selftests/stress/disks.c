// SPDX-License-Identifier: GPL-2.0-only
/* The driver on a slow disk and on a frozen file system. */
#include "stress.h"

#include <linux/fs.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/syscall.h>

/* Older kernels name the disk by its index, and newer ones by its folder of settings. */
#define DISK_NAME "nullb0"
#define DISK "/dev/" DISK_NAME
#define DISK_BYTES (48 * MIB)
#define DISK_SETTINGS "/sys/kernel/config/nullb/" DISK_NAME

static void remove_disk(void)
{
	write_text(DISK_SETTINGS "/power", "0");
	MUST(rmdir(DISK_SETTINGS));
	/* So that the next test to load it can choose its parameters. */
	syscall(SYS_delete_module, "null_blk", O_NONBLOCK);
}

/* A disk in memory, each request to which takes that long. */
static void add_disk(const char *nanoseconds)
{
	run_command("modprobe null_blk nr_devices=0");
	MUST(mkdir(DISK_SETTINGS, 0755));
	write_text(DISK_SETTINGS "/size", "48");
	write_text(DISK_SETTINGS "/memory_backed", "1");
	write_text(DISK_SETTINGS "/irqmode", "2");
	write_text(DISK_SETTINGS "/hw_queue_depth", "8");
	write_text(DISK_SETTINGS "/completion_nsec", nanoseconds);
	write_text(DISK_SETTINGS "/power", "1");
	ASSERT_EQ(0, read_number(DISK_SETTINGS "/index", ""));
}

static long long reads_in_flight(void)
{
	return read_number("/sys/block/" DISK_NAME "/inflight", "");
}

/* The reads still have their pages after the process has gone, and nobody else gets those. */
static void kill_a_reader(int disk)
{
	pid_t child = spawn();
	__u8 *fresh;

	if (!child) {
		__u32 file, pinned;
		struct queue queue;

		become(USER);
		file = register_file(dev, disk);
		pinned = pin(dev, map_memory(MIB, MAP_PRIVATE), MIB).handle;
		queue = new_queue(dev);
		for (;;)
			RUN(queue, READ(pinned, file, MIB, .mode = FERRY_IO_DIRECT),
			    READ(new_unmapped(dev, MIB), file, MIB, .mode = FERRY_IO_DIRECT));
	}
	EVENTUALLY(reads_in_flight() >= 2);
	kill_and_reap(child);
	fresh = map_memory(4 * MIB, MAP_PRIVATE);
	memset(fresh, 0xa5, 4 * MIB);
	EVENTUALLY(!reads_in_flight());
	EXPECT_TRUE(is_filled(fresh, 4 * MIB, 0xa5));
}

/* Run @body with the disk, and remove that whatever becomes of the test. */
static void with_disk(const char *nanoseconds, void (*body)(void))
{
	int status;

	add_disk(nanoseconds);
	status = run_in_child(body);
	remove_disk();
	EXPECT_EQ(0, status);
}

static void use_slow_disk(void)
{
	int disk = MUST(open(DISK, O_RDWR));
	struct buffer from = new_pattern(dev, PAGE, 0), to = new_buffer(dev, PAGE);
	__u32 file = register_file(dev, disk);
	struct queue queue = new_queue(dev);

	RUN(queue, WRITE(file, from.handle, PAGE, .mode = FERRY_IO_DIRECT));
	SUBMIT(queue, READ(to.handle, file, PAGE, .mode = FERRY_IO_DIRECT));
	EVENTUALLY(reads_in_flight() || queue.status->completed == 2);
	/* I/O that has been issued finishes. */
	CONTROL(queue, CANCEL);
	FINISH(queue);
	EXPECT_TRUE(has_pattern(to.bytes, PAGE, 0));
	kill_a_reader(disk);
}

TEST_F_TIMEOUT(ferry, io_in_flight_outlasts_cancel_and_exit, SLOW_TEST)
{
	with_disk("200000000", use_slow_disk);
}

static int new_file_on_the_disk(void)
{
	run_command("mkfs.ext4 -q -O ^has_journal " DISK);
	MUST(unshare(CLONE_NEWNS));
	MUST(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mount(DISK, scratch_folder(), "ext4", 0, NULL));
	return new_scratch_file(0, 0);
}

static void use_frozen_file_system(void)
{
	int file = new_file_on_the_disk(), waited;
	__u32 handle = register_file(dev, file), from = new_unmapped(dev, PAGE);
	struct queue queue = new_queue(dev), orphan = new_queue(dev);
	struct stat status;
	pid_t child;

	MUST(ioctl(file, FIFREEZE, 0));
	SUBMIT(queue, WRITE(handle, from, PAGE),
	       WRITE(handle, from, PAGE, .dst_offset = PAGE, .mode = FERRY_IO_DIRECT));
	child = spawn();
	if (!child) {
		SUBMIT(orphan, WRITE(handle, from, PAGE, .dst_offset = 2 * PAGE));
		REFUSED(ETIME, dev, queue_wait, .handle = orphan.handle, .position = 1,
			.deadline_ns = now_ns() + 10 * MOMENT);
		_exit(0);
	}
	/* Neither the submit nor the exit may hang, but the thaw must come whatever happens. */
	for (__u64 limit = now_ns() + PATIENCE; now_ns() < limit; usleep(1000))
		if ((waited = waitpid(child, NULL, WNOHANG)))
			break;
	fstat(file, &status);
	MUST(ioctl(file, FITHAW, 0));
	EXPECT_EQ(child, waited);
	EXPECT_EQ(0, status.st_size);
	FINISH(queue);
	FINISH_FAILS(ECANCELED, orphan);
	EXPECT_EQ(2 * PAGE, lseek(file, 0, SEEK_END));
	/* This would hang had a write not given its protection back. */
	MUST(ioctl(file, FIFREEZE, 0));
	MUST(ioctl(file, FITHAW, 0));
}

TEST_F_TIMEOUT(ferry, write_waits_for_a_frozen_file_system, SLOW_TEST)
{
	with_disk("1000", use_frozen_file_system);
}

/* More writes than one workqueue runs at once. */
static void leave_blocked_writes(int file)
{
	struct ferry_op writes[8];
	__u32 handle;

	become(USER);
	handle = register_file(dev, file);
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++)
		writes[i] = WRITE(handle, new_unmapped(dev, 1), 1);
	for (int i = 0; i < 40; i++) {
		struct queue queue = new_queue(dev);

		SUBMIT_ARRAY(queue, writes, ARRAY_SIZE(writes));
		UNFINISHED(queue);
	}
}

static void write_to_memory(void)
{
	struct queue queue;

	become(OTHER_USER);
	queue = new_queue(dev);
	RUN(queue, WRITE(register_file(dev, MUST(memfd_create("memory", 0))), new_unmapped(dev, 1),
			 1, .mode = FERRY_IO_SYNC));
}

static void block_one_user(void)
{
	int file = new_file_on_the_disk(), other_status, stopped;
	pid_t child;

	MUST(ioctl(file, FIFREEZE, 0));
	child = spawn();
	if (!child) {
		leave_blocked_writes(file);
		raise(SIGSTOP);
	}
	waitpid(child, &stopped, WUNTRACED);
	other_status = run_in_child(write_to_memory);
	MUST(ioctl(file, FITHAW, 0));
	ASSERT_TRUE(WIFSTOPPED(stopped));
	kill_and_reap(child);
	ASSERT_EQ(0, other_status);
	/* The disk goes next. */
	EVENTUALLY(!CALL(dev, stats).out_objects);
}

TEST_F_TIMEOUT(ferry, one_users_blocked_io_holds_up_no_other_user, SLOW_TEST)
{
	with_disk("1000", block_one_user);
}

static long long writes_in_flight(void)
{
	FILE *file = fopen("/sys/block/" DISK_NAME "/inflight", "r");
	char line[64], *writes;

	ASSERT_NE(NULL, fgets(line, sizeof(line), file));
	fclose(file);
	strtoll(line, &writes, 10);
	return strtoll(writes, NULL, 10);
}

/* The write has several pieces, and far more requests than the disk takes at once. */
static void kill_a_writer(int target, bool shares_the_file)
{
	pid_t child = spawn();

	if (!child) {
		int fd = shares_the_file ? dev : open_device();
		struct queue queue = new_queue(fd);

		RUN(queue, WRITE(register_file(fd, target), new_unmapped(fd, 40 * MIB), 40 * MIB,
				 .mode = FERRY_IO_DIRECT));
		wait_to_be_killed();
	}
	EVENTUALLY(writes_in_flight());
	kill_and_reap(child);
	for (int look = 0; look < 100; look++, usleep(2000)) {
		ASSERT_EQ(0, writes_in_flight());
	}
}

static void kill_writers(void)
{
	int disk = MUST(open(DISK, O_RDWR));

	kill_a_writer(disk, false);
	kill_a_writer(disk, true);
}

TEST_F_TIMEOUT(ferry, no_write_lands_after_its_process_is_reaped, SLOW_TEST)
{
	with_disk("30000000", kill_writers);
}

#define READS 128

/* A submit that waited for room in the disk's queue would find most of its reads finished. */
static void read_much(int file)
{
	struct buffer to = new_buffer(dev, READS * PAGE);
	struct queue queue = new_queue(dev);
	__u32 handle = register_file(dev, file);
	struct ferry_op reads[READS];
	struct rusage before, after;

	/* The gaps keep the block layer from merging them. */
	for (int i = 0; i < READS; i++)
		reads[i] = READ(to.handle, handle, PAGE, .mode = FERRY_IO_DIRECT,
				.dst_offset = i * PAGE, .src_offset = 251 * PAGE * (i % 4));
	RUN(queue, FILL(to.handle, 0, 1));
	getrusage(RUSAGE_THREAD, &before);
	SUBMIT_ARRAY(queue, reads, READS);
	getrusage(RUSAGE_THREAD, &after);
	EXPECT_LT(after.ru_nvcsw - before.ru_nvcsw, 4);
	FINISH(queue);
	for (int i = 0; i < READS; i++) {
		ASSERT_TRUE(has_pattern(to.bytes + i * PAGE, PAGE, 0));
	}
}

static int with_pattern(int file)
{
	__u8 *page = map_memory(PAGE, MAP_PRIVATE);

	write_pattern(page, PAGE, 0);
	for (int i = 0; i < 4; i++)
		MUST(pwrite(file, page, PAGE, 251 * PAGE * i));
	MUST(fsync(file));
	return file;
}

static void read_much_twice(void)
{
	read_much(with_pattern(MUST(open(DISK, O_RDWR))));
	read_much(with_pattern(new_file_on_the_disk()));
}

TEST_F_TIMEOUT(ferry, submit_does_not_sleep_on_a_full_disk_queue, SLOW_TEST)
{
	with_disk("20000000", read_much_twice);
}

static void watch_a_write(void)
{
	__u32 file = register_file(dev, MUST(open(DISK, O_RDWR)));
	int watcher = MUST(inotify_init1(0));
	struct queue queue = new_queue(dev);
	struct inotify_event event;

	MUST(inotify_add_watch(watcher, DISK, IN_MODIFY));
	SUBMIT(queue, WRITE(file, new_unmapped(dev, PAGE), PAGE, .mode = FERRY_IO_DIRECT));
	ASSERT_EQ(sizeof(event), read(watcher, &event, sizeof(event)));
	EXPECT_EQ(0, writes_in_flight());
	FINISH(queue);
}

TEST_F_TIMEOUT(ferry, inotify_tells_of_a_write_after_it_has_landed, SLOW_TEST)
{
	with_disk("300000000", watch_a_write);
}

static __s64 read_direct(__u32 file, __u64 offset, __u32 to, __u64 to_offset, __u64 length)
{
	struct queue queue = new_queue(dev);

	SUBMIT(queue, READ(to, file, length, .src_offset = offset, .dst_offset = to_offset,
			   .mode = FERRY_IO_DIRECT, .flags = RECORD));
	return next_record(queue).result;
}

static void read_the_device(void)
{
	int disk = MUST(open(DISK, O_RDWR)), watcher = MUST(inotify_init1(IN_NONBLOCK));
	struct buffer from = new_pattern(dev, PAGE, 9), to = new_buffer(dev, 2 * PAGE);
	const __u64 last = DISK_BYTES - PAGE;
	__u32 file = register_file(dev, disk);
	struct inotify_event event;
	char bad_sectors[32];

	/* The data is only in the page cache at first. */
	ASSERT_EQ(PAGE, pwrite(disk, from.bytes, PAGE, last));
	EXPECT_EQ(PAGE, read_direct(file, last, to.handle, 0, PAGE));
	EXPECT_TRUE(has_pattern(to.bytes, PAGE, 9));
	EXPECT_EQ(512, read_direct(file, last + 1024, to.handle, PAGE + 512, 512));
	EXPECT_TRUE(is_filled(to.bytes + PAGE, 512, 0));
	EXPECT_TRUE(has_pattern(to.bytes + PAGE + 512, 512, 9 + 1024));
	EXPECT_TRUE(is_filled(to.bytes + PAGE + 1024, PAGE - 1024, 0));

	EXPECT_EQ(512, read_direct(file, DISK_BYTES - 512, to.handle, 0, PAGE));
	EXPECT_EQ(0, read_direct(file, DISK_BYTES, to.handle, 0, PAGE));
	EXPECT_EQ(-EINVAL, read_direct(file, 1, to.handle, 0, 512));
	EXPECT_EQ(-EINVAL, read_direct(file, 0, to.handle, 0, 100));
	EXPECT_EQ(-EINVAL, read_direct(file, 0, to.handle, 1, 512));

	snprintf(bad_sectors, sizeof(bad_sectors), "+%llu-%llu", PAGE / 512, 2 * PAGE / 512 - 1);
	write_text(DISK_SETTINGS "/badblocks", bad_sectors);
	EXPECT_EQ(-EIO, read_direct(file, PAGE, to.handle, 0, PAGE));

	MUST(inotify_add_watch(watcher, DISK, IN_ACCESS));
	EXPECT_EQ(PAGE, read_direct(file, 0, to.handle, 0, PAGE));
	EXPECT_EQ(sizeof(event), read(watcher, &event, sizeof(event)));
}

TEST_F_TIMEOUT(ferry, direct_read_of_a_block_device_acts_as_pread_does, SLOW_TEST)
{
	with_disk("1000", read_the_device);
}

TEST_HARNESS_MAIN
