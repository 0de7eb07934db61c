// SPDX-License-Identifier: GPL-2.0-only
/* Virtual memory, and its shareable handles. */
#include "acl_helpers.h"

#define GRAIN (2 * MIB)
#define FABRIC ACL_MEM_SHARE_HANDLE_TYPE_FABRIC

static const aclrtPhysicalMemProp on_device = {
	.memAttr = ACL_HBM_MEM_HUGE,
	.location = { 0, ACL_MEM_LOCATION_TYPE_DEVICE },
};

static char *reserve(size_t length)
{
	void *address;

	must(aclrtReserveMemAddress(&address, length, 0, NULL, 0));
	return address;
}

static char *map_anywhere(aclrtDrvMemHandle handle)
{
	char *address = reserve(GRAIN);

	must(aclrtMapMem(address, GRAIN, 0, handle, 0));
	return address;
}

/* A reservation of four grains, whose first is mapped and begins with a page of pattern 1. */
FIXTURE(mapping)
{
	aclrtDrvMemHandle handle;
	char *range;
};

FIXTURE_SETUP(mapping)
{
	ASSERT_ACL(aclrtSetDevice(0));
	ASSERT_ACL(aclrtMallocPhysical(&self->handle, GRAIN, &on_device, 0));
	self->range = reserve(4 * GRAIN);
	ASSERT_ACL(aclrtMapMem(self->range, GRAIN, 0, self->handle, 0));
	device_put(self->range, PAGE, 1);
}

FIXTURE_TEARDOWN(mapping)
{
}

TEST_F(mapping, properties_are_checked)
{
	aclrtPhysicalMemProp prop = on_device;
	aclrtDrvMemHandle handle;
	size_t grain;

	ASSERT_ACL(aclrtMemGetAllocationGranularity(&prop, 0, &grain));
	EXPECT_EQ(GRAIN, grain);
	prop.memAttr = ACL_HBM_MEM_HUGE1G;
	ASSERT_ACL(aclrtMemGetAllocationGranularity(&prop, 1, &grain));
	EXPECT_EQ(1024 * MIB, grain);
	prop.memAttr = ACL_DDR_MEM_HUGE;
	EXPECT_ACL(100000, aclrtMemGetAllocationGranularity(&prop, 0, &grain), "DDR");
	prop.memAttr = ACL_HBM_MEM;
	EXPECT_ACL(100000, aclrtMemGetAllocationGranularity(&prop, 0, &grain), "memAttr 1");

	EXPECT_ACL(100000, aclrtMallocPhysical(&handle, GRAIN, &on_device, 1), "flags");
	EXPECT_ACL(207001, aclrtMallocPhysical(&handle, SIZE_MAX, &on_device, 0), "bytes");
	prop = on_device;
	prop.handleType = ACL_MEM_HANDLE_TYPE_POSIX;
	EXPECT_ACL(100000, aclrtMallocPhysical(&handle, GRAIN, &prop, 0), "handleType");
	prop.location.type = ACL_MEM_LOCATION_TYPE_MANAGED;
	EXPECT_ACL(100000, aclrtMallocPhysical(&handle, GRAIN, &prop, 0), "location");
}

TEST_F(mapping, one_copy_spans_adjacent_mappings)
{
	char *seam = self->range + GRAIN, *host = new_host_memory(2 * PAGE, 2);
	aclrtDrvMemHandle second;

	EXPECT_EQ(107000, queue_copy(seam - PAGE, host, 2 * PAGE, NULL));
	ASSERT_ACL(aclrtMallocPhysical(&second, GRAIN, &on_device, 0));
	ASSERT_ACL(aclrtMapMem(seam, GRAIN, 0, second, 0));
	ASSERT_ACL(queue_copy(seam - PAGE, host, 2 * PAGE, NULL));
	ASSERT_ACL(aclrtSynchronizeStream(NULL));
	EXPECT_TRUE(device_holds(seam - PAGE, 2 * PAGE, 2));
	EXPECT_TRUE(device_holds(map_anywhere(second), PAGE, 2 + PAGE));

	ASSERT_ACL(aclrtUnmapMem(seam));
	ASSERT_ACL(aclrtMapMem(seam, GRAIN, 0, self->handle, 0));
	ASSERT_ACL(aclrtMemcpy(host, 2 * PAGE, seam - PAGE, 2 * PAGE, ACL_MEMCPY_DEVICE_TO_HOST));
	EXPECT_TRUE(pattern_holds(host + PAGE, PAGE, 1));
}

TEST_F(mapping, bad_mappings_are_refused)
{
	char *free_part = self->range + GRAIN;
	void *address;

	EXPECT_ACL(107000, aclrtMapMem(self->range, GRAIN, 0, self->handle, 0), "overlap");
	EXPECT_ACL(107000, aclrtMapMem(free_part, 2 * GRAIN, 0, self->handle, 0), "size");
	EXPECT_ACL(107000,
		   aclrtMapMem(free_part + 2 * GRAIN + getpagesize(), GRAIN, 0, self->handle, 0),
		   "beyond");
	EXPECT_ACL(107000, aclrtMapMem(self, GRAIN, 0, self->handle, 0), "reservation");
	EXPECT_ACL(100000, aclrtMapMem(free_part, GRAIN, 0, self->handle, 1), "flags");
	EXPECT_ACL(100000, aclrtMapMem(free_part, GRAIN, PAGE, self->handle, 0), "offset");
	EXPECT_ACL(107017, aclrtMapMem(free_part, GRAIN, 0, self, 0), "handle");
	EXPECT_ACL(107000, aclrtUnmapMem(free_part), "mapped");
	EXPECT_ACL(107000, aclrtFree(self->range), "mapping");
	EXPECT_ACL(107000, aclrtReleaseMemAddress(self->range), "unmapped first");
	EXPECT_ACL(107000, aclrtReleaseMemAddress(free_part), "no reservation starts");
	EXPECT_ACL(100000, aclrtReserveMemAddress(&address, GRAIN, PAGE, NULL, 0), "alignment");
	EXPECT_ACL(100000, aclrtReserveMemAddress(&address, GRAIN, 0, NULL, 2), "flags");
	EXPECT_ACL(107000, aclrtReserveMemAddress(&address, GRAIN, 0, self->range, 0), "in use");
	EXPECT_TRUE(device_holds(self->range, PAGE, 1));

	ASSERT_ACL(aclrtUnmapMem(self->range));
	EXPECT_EQ(-1, device_byte(self->range));
	ASSERT_ACL(aclrtReleaseMemAddress(self->range));
	ASSERT_ACL(aclrtReserveMemAddress(&address, GRAIN, 0, self->range, 1));
	EXPECT_EQ(self->range, address);
}

static void map_new(char *address)
{
	aclrtDrvMemHandle handle;

	must(aclrtMallocPhysical(&handle, GRAIN, &on_device, 0));
	must(aclrtMapMem(address, GRAIN, 0, handle, 0));
}

TEST_F(mapping, a_copy_needs_access_to_every_mapping_that_it_spans)
{
	aclrtMemAccessDesc access = { ACL_RT_MEM_ACCESS_FLAGS_READ, on_device.location, { 0 } };
	char *seam = self->range + GRAIN;

	map_new(seam);
	device_put(seam - PAGE, 2 * PAGE, 2);
	ASSERT_ACL(aclrtMemSetAccess(seam, GRAIN, &access, 1));
	EXPECT_ACL(107000, aclrtMemset(seam - PAGE, 2 * PAGE, 0, 2 * PAGE), "read-only");
	EXPECT_TRUE(device_holds(seam - PAGE, 2 * PAGE, 2));
}

TEST_F(mapping, an_unmapping_ends_only_the_spans_that_include_it)
{
	char *first_seam = self->range + GRAIN, *last_seam = self->range + 3 * GRAIN;

	for (size_t i = 1; i < 4; i++)
		map_new(self->range + i * GRAIN);
	device_put(first_seam - PAGE, 2 * PAGE, 2);
	device_put(last_seam - PAGE, 2 * PAGE, 3);
	ASSERT_ACL(aclrtUnmapMem(first_seam));
	ASSERT_ACL(aclrtMapMem(first_seam, GRAIN, 0, self->handle, 0));
	EXPECT_TRUE(device_holds(last_seam - PAGE, 2 * PAGE, 3));
	device_put(first_seam - PAGE, 2 * PAGE, 4);
	EXPECT_TRUE(device_holds(self->range, PAGE, 4 + PAGE));
}

TEST_F(mapping, bad_addresses_are_refused)
{
	char *free_part = self->range + GRAIN;
	aclrtDrvMemHandle handle;
	void *address;

	EXPECT_ACL(107000, aclrtMapMem(free_part + 1, GRAIN, 0, self->handle, 0), "begin a page");
	EXPECT_ACL(107000, aclrtMemRetainAllocationHandle(free_part, &handle), "mapped");
	EXPECT_ACL(107000, aclrtReserveMemAddress(&address, GRAIN, 0, free_part + MIB, 0), "2 MiB");
	EXPECT_ACL(207001, aclrtReserveMemAddress(&address, SIZE_MAX, 0, NULL, 0), "address space");
	EXPECT_ACL(207001, aclrtReserveMemAddress(&address, SIZE_MAX / 4, 0, NULL, 0), "reserve");
}

TEST_F(mapping, access_can_be_narrowed)
{
	aclrtMemAccessDesc access = { ACL_RT_MEM_ACCESS_FLAGS_READ, on_device.location, { 0 } };

	EXPECT_ACL(107000, aclrtMemSetAccess(self->range + PAGE, GRAIN, &access, 1), "part");
	EXPECT_ACL(107000, aclrtMemSetAccess(self->range, 2 * GRAIN, &access, 1), "mapped");
	ASSERT_ACL(aclrtMemSetAccess(self->range, GRAIN, &access, 1));
	EXPECT_ACL(107000, aclrtMemset(self->range, 1, 0, 1), "read-only");
	EXPECT_TRUE(device_holds(self->range, PAGE, 1));
	access.flags = ACL_RT_MEM_ACCESS_FLAGS_NONE;
	ASSERT_ACL(aclrtMemSetAccess(self->range, GRAIN, &access, 1));
	EXPECT_ACL(-1, device_byte(self->range), "no access");
	access.flags = ACL_RT_MEM_ACCESS_FLAGS_READWRITE;
	ASSERT_ACL(aclrtMemSetAccess(self->range, GRAIN, &access, 1));

	access = (aclrtMemAccessDesc){ .location = { 1, ACL_MEM_LOCATION_TYPE_DEVICE } };
	ASSERT_ACL(aclrtMemSetAccess(self->range, GRAIN, &access, 1));
	EXPECT_EQ(0, aclrtMemset(self->range, 1, 0, 1));
}

TEST_F(mapping, pages_outlive_their_handle_while_mapped)
{
	aclrtDrvMemHandle retained;

	ASSERT_ACL(aclrtFreePhysical(self->handle));
	EXPECT_ACL(107017, aclrtFreePhysical(self->handle), "freed");
	EXPECT_TRUE(device_holds(self->range, PAGE, 1));

	ASSERT_ACL(aclrtMemRetainAllocationHandle(self->range + 5, &retained));
	EXPECT_EQ(self->handle, retained);
	ASSERT_ACL(aclrtUnmapMem(self->range));
	EXPECT_TRUE(device_holds(map_anywhere(retained), PAGE, 1));
	EXPECT_EQ(0, aclrtFreePhysical(retained));
}

/* What is free also depends on the rest of the machine, so this asks what the process holds. */
static uint64_t bytes_held(void)
{
	struct ferry_memory_entry entries[64];
	struct ferry_list list = { .size = sizeof(list),
				   .kind = FERRY_LIST_MEMORY,
				   .entry_size = sizeof(*entries),
				   .entries = (uintptr_t)entries,
				   .capacity = ARRAY_SIZE(entries) };
	int device = open("/dev/ferry", O_RDWR);
	uint64_t bytes = 0;

	must(ioctl(device, FERRY_IOCTL_LIST, &list) || list.out_count > list.capacity);
	close(device);
	for (uint32_t i = 0; i < list.out_count; i++) {
		if (entries[i].pid == getpid() && entries[i].device != FERRY_DEVICE_HOST)
			bytes += entries[i].bytes;
	}
	return bytes;
}

TEST_F(mapping, the_last_unmapping_of_a_freed_handle_returns_its_pages)
{
	uint64_t before = bytes_held(), token;
	aclrtDrvMemHandle handle;
	char *first, *second;

	ASSERT_ACL(aclrtMallocPhysical(&handle, GRAIN, &on_device, 0));
	first = map_anywhere(handle);
	second = map_anywhere(handle);
	ASSERT_ACL(aclrtFreePhysical(handle));
	EXPECT_ACL(107017, aclrtMemExportToShareableHandle(handle, 0, 0, &token), "freed");
	ASSERT_ACL(aclrtUnmapMem(first));
	EXPECT_EQ(before + GRAIN, bytes_held());
	ASSERT_ACL(aclrtUnmapMem(second));
	EXPECT_EQ(before, bytes_held());
}

TEST_F(mapping, one_free_releases_memory_that_was_retained_twice)
{
	struct capture capture;

	for (int i = 0; i < 2; i++)
		ASSERT_ACL(aclrtMemRetainAllocationHandle(self->range, &self->handle));
	ASSERT_ACL(aclrtUnmapMem(self->range));
	capture_begin(&capture);
	EXPECT_EQ(0, aclFinalize() || aclInit(NULL));
	EXPECT_CONTAINS(capture_end(&capture), "1 physical allocation");

	ASSERT_ACL(aclrtFreePhysical(self->handle));
	capture_begin(&capture);
	EXPECT_EQ(0, aclFinalize());
	EXPECT_STREQ("", capture_end(&capture));
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, aclrtFreePhysical(self->handle));
	EXPECT_EQ(107017, aclrtFreePhysical(self->handle));
}

TEST_F(mapping, host_memory_is_the_hosts_to_touch)
{
	aclrtPhysicalMemProp prop = { .memAttr = ACL_DDR_MEM_P2P_HUGE,
				      .location = { 6, ACL_MEM_LOCATION_TYPE_HOST_NUMA } };
	aclrtDrvMemHandle handle;
	char *host;

	ASSERT_ACL(aclrtMallocPhysical(&handle, GRAIN, &prop, 0));
	host = map_anywhere(handle);
	ASSERT_ACL(queue_copy(host, self->range, PAGE, NULL));
	ASSERT_ACL(aclrtSynchronizeStream(NULL));
	EXPECT_TRUE(pattern_holds(host, PAGE, 1));
}

TEST_F(mapping, a_shareable_handle_keeps_its_pages_for_the_importer)
{
	aclrtDrvMemHandle imported;
	uint64_t token, again;
	struct peer peer;

	EXPECT_ACL(100000, aclrtMemExportToShareableHandle(self->handle, 2, 0, &token), "Type");
	ASSERT_ACL(aclrtMemExportToShareableHandle(self->handle, 0, 0, &token));
	EXPECT_ACL(507899, aclrtMemExportToShareableHandle(self->handle, 0, 0, &again), "once");
	EXPECT_ACL(507899, aclrtMemImportFromShareableHandle(token, 0, &imported), "only another");

	if (peer_fork(&peer)) {
		int32_t pid = host_pid();
		char *range;

		ASSERT_ACL(aclrtSetDevice(1));
		EXPECT_ACL(507899, aclrtMemImportFromShareableHandle(token, 1, &imported),
			   "allow-list");
		EXPECT_ACL(507899, aclrtMemSetPidToShareableHandle(token, &pid, 1), "exporter");
		peer_meet(&peer);
		peer_meet(&peer);
		ASSERT_ACL(aclrtMemImportFromShareableHandle(token, 1, &imported));
		range = map_anywhere(imported);
		device_put(range + PAGE, PAGE, 1 + PAGE);
		peer_meet(&peer);
		peer_meet(&peer);
		EXPECT_TRUE(device_holds(range, 2 * PAGE, 1));
		EXPECT_EQ(0, aclrtUnmapMem(range) || aclrtFreePhysical(imported));
		EXPECT_ACL(507899, aclrtMemImportFromShareableHandle(token, 1, &imported), "freed");
		_exit(0);
	}

	peer_meet(&peer);
	EXPECT_ACL(100000, aclrtMemSetPidToShareableHandle(token, &peer.pid, 0), "no pids");
	ASSERT_ACL(aclrtMemSetPidToShareableHandle(token, &peer.pid, 1));
	peer_meet(&peer);
	peer_meet(&peer);
	EXPECT_TRUE(device_holds(self->range, 2 * PAGE, 1));
	ASSERT_ACL(aclrtUnmapMem(self->range) || aclrtFreePhysical(self->handle));
	peer_meet(&peer);
	EXPECT_EQ(0, peer_end(&peer));
}

TEST_F(mapping, the_second_version_takes_an_integer_token)
{
	aclrtDrvMemHandle imported;
	uint64_t token[2] = { 0, 42 };
	struct peer peer;

	EXPECT_ACL(100000, aclrtMemExportToShareableHandleV2(self->handle, 1, 0, token), "type");
	ASSERT_ACL(aclrtMemExportToShareableHandleV2(self->handle, 1, 1, token));
	EXPECT_EQ(42, token[1]);
	if (peer_fork(&peer)) {
		ASSERT_ACL(aclrtSetDevice(0));
		ASSERT_ACL(aclrtMemImportFromShareableHandleV2(token, 1, 0, &imported));
		EXPECT_TRUE(device_holds(map_anywhere(imported), PAGE, 1));
		EXPECT_ACL(507899, aclrtMemExportToShareableHandleV2(imported, 1, 1, token),
			   "only its owner");
		_exit(0);
	}
	EXPECT_EQ(0, peer_end(&peer));
}

TEST_F(mapping, a_fabric_handle_is_imported_on_another_device_of_its_process)
{
	aclrtDrvMemHandle imported;
	aclrtMemFabricHandle token;
	int32_t pid = host_pid();
	uint64_t before;

	ASSERT_ACL(aclrtMemExportToShareableHandleV2(self->handle, 0, FABRIC, &token));
	ASSERT_ACL(aclrtMemSetPidToShareableHandleV2(&token, FABRIC, &pid, 1));
	ASSERT_ACL(aclrtSetDevice(2));
	ASSERT_ACL(aclrtMemImportFromShareableHandleV2(&token, FABRIC, 0, &imported));
	before = driver_stats().out_link_bytes[FERRY_LINK_HCCS];
	EXPECT_TRUE(device_holds(map_anywhere(imported), PAGE, 1));
	EXPECT_EQ(before + PAGE, driver_stats().out_link_bytes[FERRY_LINK_HCCS]);

	token.data[12] ^= 1;
	EXPECT_ACL(507899, aclrtMemImportFromShareableHandleV2(&token, FABRIC, 0, &imported),
		   "unknown");
}

TEST_HARNESS_MAIN
