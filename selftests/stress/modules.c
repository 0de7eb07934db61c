// SPDX-License-Identifier: GPL-2.0-only
/* The driver beside other modules, a slow disk and a GPU driver, and its own unloading. */
#include "stress.h"

#include <libdrm/drm.h>
#include <linux/dma-buf.h>
#include <linux/fs.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#define DISK "/dev/ferry-disk"
#define DISK_SETTINGS "/sys/kernel/config/nullb/ferry-disk"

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
	write_text(DISK_SETTINGS "/size", "8");
	write_text(DISK_SETTINGS "/memory_backed", "1");
	write_text(DISK_SETTINGS "/irqmode", "2");
	write_text(DISK_SETTINGS "/completion_nsec", nanoseconds);
	write_text(DISK_SETTINGS "/power", "1");
}

static long long reads_in_flight(void)
{
	return read_number("/sys/block/ferry-disk/inflight", "");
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

static bool try_unload(void)
{
	return !syscall(SYS_delete_module, "ferry", O_NONBLOCK);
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

/* The driver does not list a write that a worker has taken up. */
static bool a_task_waits_for_a_thaw(void)
{
	return !system("grep -qs percpu_rwsem_wait /proc/[0-9]*/wchan");
}

static void use_frozen_file_system(void)
{
	int file = new_file_on_the_disk(), waited;
	struct queue queue = new_queue(dev);
	struct stat status;
	pid_t child;

	MUST(ioctl(file, FIFREEZE, 0));
	child = spawn();
	if (!child) {
		__u32 handle = register_file(dev, file), from = new_unmapped(dev, PAGE);

		SUBMIT(queue, WRITE(handle, from, PAGE),
		       WRITE(handle, from, PAGE, .dst_offset = PAGE, .mode = FERRY_IO_DIRECT));
		EVENTUALLY((UNFINISHED(queue), a_task_waits_for_a_thaw()));
		_exit(0);
	}
	/* Neither the submission nor the wait may hang, but the thaw must come whatever happens. */
	for (__u64 limit = now_ns() + PATIENCE; now_ns() < limit; usleep(1000))
		if ((waited = waitpid(child, NULL, WNOHANG)))
			break;
	fstat(file, &status);
	MUST(ioctl(file, FITHAW, 0));
	EXPECT_EQ(child, waited);
	EXPECT_EQ(0, status.st_size);
	FINISH(queue);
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

static int open_vgem(void)
{
	run_command("modprobe vgem");
	for (int minor = 128; minor < 192; minor++) {
		char path[32], name[8] = "";
		struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };
		int fd;

		snprintf(path, sizeof(path), "/dev/dri/renderD%d", minor);
		fd = open(path, O_RDWR);
		if (!ioctl(fd, DRM_IOCTL_VERSION, &version) && !strcmp(name, "vgem"))
			return fd;
		close(fd);
	}
	return -1;
}

/* The importer maps the pages for DMA, where the kernel warns of any device that is not ready. */
TEST_F_TIMEOUT(ferry, gpu_driver_imports_a_buffer, SLOW_TEST)
{
	int gpu = MUST(open_vgem()), fd;
	struct drm_prime_handle prime;

	become(USER);
	fd = open_device();
	prime.fd = CALL(fd, buffer_export, .handle = new_unmapped(fd, 2 * MIB + 1)).out_fd;
	MUST(ioctl(gpu, DRM_IOCTL_PRIME_FD_TO_HANDLE, &prime));
	MUST(ioctl(prime.fd, DMA_BUF_IOCTL_SYNC, &(__u64){ DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW }));
	MUST(ioctl(prime.fd, DMA_BUF_IOCTL_SYNC, &(__u64){ DMA_BUF_SYNC_END | DMA_BUF_SYNC_RW }));
	close(prime.fd);
	close(fd);
	EXPECT_EQ(self->before.out_objects + 1, CALL(dev, stats).out_objects);
}

/* Leave timers, workers, file I/O, waiters and a mapping behind, and say when all is under way. */
static void be_a_busy_client(atomic_bool *busy)
{
	struct ferry_share_create share;
	struct queue paced;
	struct rank rank;
	__u32 file;

	dev = open_device();
	become(USER);
	rank = new_rank(2, 0, 4 * MIB);
	paced = new_queue(rank.fd);
	file = register_file(rank.fd, new_scratch_file(MIB, 0));
	share = share_openly(rank.fd, rank.out.handle, PAGE, FERRY_SHARE_REVOCABLE);
	map_buffer(dev, IMPORT(dev, share, 0, 0).out_handle, PAGE)[0] = 1;
	CALL(rank.fd, buffer_export, .handle = rank.in.handle);
	CALL(rank.fd, link_config, .link = FERRY_LINK_SIO, .bytes_per_second = MIB);
	SUBMIT(paced, FILL(rank.in.handle, 0, MIB, .link = FERRY_LINK_SIO),
	       WAIT(rank.in.handle, UINT32_MAX, .mode = FERRY_WAIT_EQ),
	       SEND(rank.group, 1, 0, 0, .timeout_ns = below(50 * MILLISECOND)));
	for (;;) {
		SUBMIT(rank.queue, READ(rank.in.handle, file, MIB, .mode = FERRY_IO_DIRECT),
		       WRITE(file, rank.out.handle, MIB),
		       COPY(rank.in.handle, rank.out.handle, 4 * MIB));
		*busy = true;
		FINISH(rank.queue);
	}
}

TEST_F_TIMEOUT(ferry, unloading_races_with_dying_clients, SLOW_TEST)
{
	atomic_bool *busy = map_memory(sizeof(*busy), MAP_SHARED);
	const char *path = getenv("FERRY_MODULE");
	int module;

	if (!path)
		SKIP(return, "only a guest's driver is ours to unload");
	module = MUST(open(path, O_RDONLY));
	seed_from_environment();
	for (int round = 0; round < 3; round++) {
		__u64 limit = now_ns() + PATIENCE;
		pid_t child;

		*busy = false;
		child = spawn();
		if (!child)
			be_a_busy_client(busy);
		EVENTUALLY(*busy);
		close(dev);
		ASSERT_FALSE(try_unload());
		MUST(kill(child, SIGKILL));
		while (!try_unload()) {
			ASSERT_LT(now_ns(), limit);
		}
		EXPECT_EQ(SIGKILL, exit_status(child));
		MUST(syscall(SYS_finit_module, module, "", 0));
		dev = open_device();
	}
}

TEST_HARNESS_MAIN
