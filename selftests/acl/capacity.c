// SPDX-License-Identifier: GPL-2.0-only
/* The size of a device's memory, and what running out of it says. */
#include "acl_helpers.h"

#include <sys/stat.h>

#include <hip/hip_runtime_api.h>

#include "scratch_file.h"

#define GIB (1024 * MIB)
#define OUT_OF_MEMORY 207001
#define CGROUP "/sys/fs/cgroup/ferry-capacity"

static size_t free_bytes(void)
{
	size_t free, total;

	must(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total));
	return free;
}

static size_t total_bytes(void)
{
	size_t free, total;

	must(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total));
	return total;
}

static aclError try_malloc(size_t bytes)
{
	void *memory;

	return aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
}

TEST(by_default_a_device_has_the_products_size)
{
	struct ferry_info machine;
	hipDeviceProp_t properties;
	size_t free, total;
	int64_t attribute;

	ASSERT_ACL(aclrtSetDevice(0));
	ASSERT_ACL(aclrtGetDeviceInfo(0, ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE, &attribute));
	ASSERT_EQ(0, hipMemGetInfo(&free, &total) || hipGetDeviceProperties(&properties, 0));
	EXPECT_EQ(64 * GIB, total_bytes());
	EXPECT_EQ(64 * GIB, attribute);
	EXPECT_EQ(64 * GIB, total);
	EXPECT_EQ(64 * GIB, properties.totalGlobalMem);
	ASSERT_EQ(0, ferry_get_info(&machine));
	EXPECT_LT(free_bytes(), machine.out_memory_total);
}

TEST(every_query_agrees_with_the_variable)
{
	hipDeviceProp_t properties;
	size_t free, total;
	int64_t attribute;
	void *memory;

	setenv("FERRY_DEVICE_MEMORY", "32M", 1);
	ASSERT_ACL(aclrtSetDevice(0));
	ASSERT_ACL(try_malloc(4 * MIB));
	ASSERT_EQ(0, hipMalloc(&memory, 8 * MIB));
	new_host_memory(MIB, 0);
	ASSERT_ACL(aclrtGetDeviceInfo(0, ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE, &attribute));
	ASSERT_EQ(0, hipMemGetInfo(&free, &total) || hipGetDeviceProperties(&properties, 0));
	EXPECT_EQ(20 * MIB, free_bytes());
	EXPECT_EQ(20 * MIB, free);
	EXPECT_EQ(32 * MIB, total_bytes());
	EXPECT_EQ(32 * MIB, total);
	EXPECT_EQ(32 * MIB, attribute);
	EXPECT_EQ(32 * MIB, properties.totalGlobalMem);
	ASSERT_EQ(0, hipFree(memory));
	EXPECT_ACL(OUT_OF_MEMORY, try_malloc(28 * MIB + 1), "device 0 is full");
	EXPECT_EQ(0, try_malloc(28 * MIB));
}

TEST(two_ranks_each_take_most_of_their_own_device)
{
	struct peer peer;
	bool second;
	size_t share;

	setenv("FERRY_DEVICE_MEMORY", "64M", 1);
	second = peer_fork(&peer);
	ASSERT_ACL(aclrtSetDevice(second));
	share = free_bytes() / 10 * 6;
	peer_meet(&peer);
	ASSERT_LT(share, 64 * MIB);
	EXPECT_EQ(0, try_malloc(share));
	peer_meet(&peer);
	if (second)
		_exit(0);
	EXPECT_EQ(0, peer_end(&peer));
}

/* Returns once another process holds 12 of device 0's 16 MiB. */
static void start_holder(struct peer *peer)
{
	if (peer_fork(peer)) {
		setenv("FERRY_DEVICE_MEMORY", "16M", 1);
		must(aclrtSetDevice(0) || try_malloc(12 * MIB));
		peer_meet(peer);
		peer_meet(peer);
		_exit(0);
	}
	peer_meet(peer);
}

static int end_holder(struct peer *peer)
{
	peer_meet(peer);
	return peer_end(peer);
}

TEST(a_full_device_names_its_holders_and_empties_when_they_exit)
{
	char holders[96];
	struct peer peer;

	start_holder(&peer);
	setenv("FERRY_DEVICE_MEMORY", "16MiB", 1);
	ASSERT_ACL(aclrtSetDevice(0) || try_malloc(MIB));
	EXPECT_EQ(3 * MIB, free_bytes());
	snprintf(holders, sizeof(holders),
		 "pid %d holds 12.0 MiB, pid %d holds 1.0 MiB. FERRY_DEVICE_MEMORY", peer.pid,
		 getpid());
	EXPECT_ACL(OUT_OF_MEMORY, try_malloc(4 * MIB), holders);
	EXPECT_EQ(0, end_holder(&peer));
	EXPECT_EQ(0, try_malloc(15 * MIB));
}

TEST(two_sizes_for_one_device_are_refused)
{
	struct peer peer;

	start_holder(&peer);
	setenv("FERRY_DEVICE_MEMORY", "0.5G", 1);
	ASSERT_ACL(aclrtSetDevice(0));
	EXPECT_NE(0, try_malloc(MIB));
	EXPECT_CONTAINS(aclGetRecentErrMsg(), "512.0 MiB here, but another process has given");
	EXPECT_EQ(0, end_holder(&peer));
}

TEST(another_job_has_its_own_devices)
{
	struct peer peer;

	start_holder(&peer);
	setenv("FERRY_JOB", "other", 1);
	setenv("FERRY_DEVICE_MEMORY", "8m", 1);
	ASSERT_ACL(aclrtSetDevice(0));
	EXPECT_EQ(8 * MIB, free_bytes());
	EXPECT_EQ(0, end_holder(&peer));
}

TEST(without_the_variable_an_overrun_warns_once)
{
	struct capture capture;
	struct peer peer;

	start_holder(&peer);
	ASSERT_ACL(aclrtSetDevice(0));
	capture_begin(&capture);
	EXPECT_EQ(0, try_malloc(8 * MIB) || try_malloc(8 * MIB));
	EXPECT_EQ(1, count_occurrences(capture_end(&capture), "warning"));
	EXPECT_CONTAINS(capture.text, "device 0 now holds 20.0 MiB, but has only 16.0 MiB");
	EXPECT_EQ(0, end_holder(&peer));
}

TEST(strict_refuses_an_overrun)
{
	struct peer peer;

	start_holder(&peer);
	setenv("FERRY_STRICT", "1", 1);
	ASSERT_ACL(aclrtSetDevice(0));
	EXPECT_ACL(OUT_OF_MEMORY, try_malloc(8 * MIB), "device 0 is full");
	EXPECT_EQ(4 * MIB, free_bytes());
	ASSERT_ACL(aclrtSetDevice(1));
	EXPECT_ACL(OUT_OF_MEMORY, try_malloc(65 * GIB), "of its 65536.0 MiB are free");
	EXPECT_EQ(0, end_holder(&peer));
}

TEST(a_full_machine_is_told_from_a_full_device)
{
	struct ferry_info machine;
	char holder[64];

	setenv("FERRY_DEVICE_MEMORY", "512T", 1);
	ASSERT_ACL(aclrtSetDevice(0) || try_malloc(2 * MIB) || ferry_get_info(&machine));
	EXPECT_ACL(OUT_OF_MEMORY, try_malloc(machine.out_memory_total), "because the machine of");
	snprintf(holder, sizeof(holder), "pid %d holds 2.0 MiB", getpid());
	EXPECT_CONTAINS(ferry_last_error(), holder);
	EXPECT_CONTAINS(ferry_last_error(), "FERRY_DEVICE_MEMORY");
}

TEST(a_wrong_size_is_named)
{
	static const char *const wrong[] = { "512", "0", "-1G", "1X", "G", "1 G", "1G!", "9e99G" };

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		setenv("FERRY_DEVICE_MEMORY", wrong[i], 1);
		EXPECT_REFUSED(EINVAL, ferry_device_count(), "such as 512M or 32G");
	}
}

static void write_text(const char *path, const char *text)
{
	int file = open(path, O_WRONLY);

	must(write(file, text, strlen(text)) < 0);
	close(file);
}

static void read_240_mib(void)
{
	static char chunk[MIB];
	int file = open_scratch_file(getenv("FERRY_SCRATCH"), 0);

	must(ftruncate(file, 240 * MIB));
	while (read(file, chunk, sizeof(chunk)) > 0)
		continue;
}

FIXTURE(cgroup){};

FIXTURE_SETUP(cgroup)
{
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	ASSERT_EQ(0, mkdir(CGROUP, 0755));
	write_text(CGROUP "/memory.max", "256M");
	write_text(CGROUP "/cgroup.procs", "0");
}

FIXTURE_TEARDOWN_PARENT(cgroup)
{
	while (rmdir(CGROUP) && errno == EBUSY)
		usleep(1000);
}

TEST_F_TIMEOUT(cgroup, clean_cache_counts_as_free, 170)
{
	ASSERT_ACL(aclrtSetDevice(0));
	read_240_mib();
	EXPECT_GT(free_bytes(), 128 * MIB);
	EXPECT_EQ(0, try_malloc(64 * MIB));
	EXPECT_EQ(0, try_malloc(free_bytes()));
	EXPECT_ACL(OUT_OF_MEMORY, try_malloc(128 * MIB), "because the cgroup of 256.0 MiB is full");
}

static size_t resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[128];

	must(!fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(strchr(line, ' '), NULL, 10) * getpagesize();
}

/* The OOM killer goes by the resident size. */
TEST(memory_weighs_on_its_owner_once_whether_mapped_or_not)
{
	aclrtPhysicalMemProp prop = { .memAttr = ACL_HBM_MEM_HUGE,
				      .location.type = ACL_MEM_LOCATION_TYPE_DEVICE };
	aclrtDrvMemHandle physical;
	size_t before;
	void *address;

	ASSERT_ACL(aclrtSetDevice(0) || aclrtReserveMemAddress(&address, 64 * MIB, 0, NULL, 0));
	before = resident_bytes() - 32 * MIB;
	ASSERT_ACL(aclrtMallocPhysical(&physical, 64 * MIB, &prop, 0));
	EXPECT_EQ(1, (resident_bytes() - before) / (64 * MIB));
	ASSERT_ACL(aclrtMapMem(address, 64 * MIB, 0, physical, 0));
	EXPECT_EQ(1, (resident_bytes() - before) / (64 * MIB));
	ASSERT_ACL(aclrtUnmapMem(address) || try_malloc(64 * MIB));
	EXPECT_EQ(2, (resident_bytes() - before) / (64 * MIB));
	ASSERT_ACL(aclrtFreePhysical(physical));
	EXPECT_EQ(1, (resident_bytes() - before) / (64 * MIB));
}

TEST_HARNESS_MAIN
