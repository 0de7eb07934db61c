// SPDX-License-Identifier: GPL-2.0-only
/* The driver beside a GPU driver, and its own unloading. */
#include "stress.h"

#include <libdrm/drm.h>
#include <linux/dma-buf.h>
#include <sys/syscall.h>

static bool try_unload(void)
{
	return !syscall(SYS_delete_module, "ferry", O_NONBLOCK);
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
