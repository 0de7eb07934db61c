// SPDX-License-Identifier: GPL-2.0-only
/* Memory and streams of one API, used in another. */
#include <acl/acl.h>
#include <hccl/hccl.h>
#include <harness.h>

#include "acl_waits.h"
#include "helpers.h"

#define SIZE (3 * BLOCK)
#define PART (2 * MIB)

/* Rank 0 reads the file into HIP's memory and sends it. Rank 1 writes it out of ACL's. */
static void run_rank(uint32_t rank, const HcclRootInfo *root, int fd)
{
	hipFileHandle_t file = register_file(fd);
	aclrtStream stream;
	HcclComm comm;
	void *memory;

	MUST(!aclrtCreateStream(&stream));
	MUST(!HcclCommInitRootInfo(2, root, rank, &comm));
	if (!rank) {
		memory = zeroed_device_memory(SIZE);
		MUST(hipFileRead(file, memory, SIZE, 0, 0) == SIZE);
		MUST(!HcclSend(memory, SIZE, HCCL_DATA_TYPE_UINT8, 1, comm, stream));
		MUST(!aclrtSynchronizeStream(stream));
	} else {
		MUST(!aclrtMalloc(&memory, SIZE, ACL_MEM_MALLOC_HUGE_FIRST));
		MUST(!hipFileBufRegister(memory, SIZE, 0).err);
		MUST(!HcclRecv(memory, SIZE, HCCL_DATA_TYPE_UINT8, 0, comm, stream));
		MUST(!aclrtSynchronizeStream(stream));
		MUST(transfer(IO_BATCH, hipFileBatchWrite, file, memory, SIZE, 0, 0) == SIZE);
	}
	MUST(!HcclCommDestroy(comm));
}

TEST(a_file_travels_through_hip_hccl_and_acl)
{
	int source = pattern_file(SIZE, O_RDONLY), copy = pattern_file(0, O_RDWR), status;
	HcclRootInfo root;

	ASSERT_EQ(ACL_SUCCESS, aclInit(NULL));
	ASSERT_EQ(ACL_SUCCESS, aclrtSetDevice(0));
	ASSERT_EQ(HCCL_SUCCESS, HcclGetRootInfo(&root));
	if (!fork()) {
		MUST(!aclInit(NULL) && !aclrtSetDevice(1));
		run_rank(1, &root, copy);
		_exit(0);
	}
	run_rank(0, &root, source);
	ASSERT_GT(wait(&status), 0);
	EXPECT_EQ(0, status);
	EXPECT_TRUE(file_has_pattern(copy, 0, SIZE, 0));
}

TEST(every_style_reads_into_acl_memory)
{
	hipFileHandle_t file = register_file(pattern_file(SIZE, O_RDONLY));
	char bytes[SIZE];
	void *memory;

	ASSERT_EQ(ACL_SUCCESS, aclInit(NULL));
	ASSERT_EQ(ACL_SUCCESS, aclrtSetDevice(0));
	ASSERT_EQ(ACL_SUCCESS, aclrtMalloc(&memory, SIZE, ACL_MEM_MALLOC_HUGE_FIRST));
	for (long style = IO_SYNC; style <= IO_STREAM; style++)
		EXPECT_EQ(BLOCK, transfer(style, hipFileBatchRead, file, memory, BLOCK,
					  style * BLOCK, style * BLOCK));
	ASSERT_EQ(ACL_SUCCESS, aclrtMemcpy(bytes, SIZE, memory, SIZE, ACL_MEMCPY_DEVICE_TO_HOST));
	EXPECT_TRUE(host_has_pattern(bytes, SIZE, 0));
	EXPECT_TRUE(device_has_pattern(memory, SIZE, 0));
	EXPECT_EQ(hipErrorInvalidDevicePointer, hipFree(memory));
	EXPECT_EQ(ACL_SUCCESS, aclrtFree(memory));
}

static void map_part(char *address, aclrtMemLocationType location)
{
	aclrtPhysicalMemProp properties = {
		.allocationType = ACL_MEM_ALLOCATION_TYPE_PINNED,
		.memAttr = location == ACL_MEM_LOCATION_TYPE_HOST ? ACL_DDR_MEM_HUGE :
								    ACL_HBM_MEM_HUGE,
		.location.type = location,
	};
	aclrtDrvMemHandle pages;

	MUST(!aclrtMallocPhysical(&pages, PART, &properties, 0));
	MUST(!aclrtMapMem(address, PART, 0, pages, 0));
}

/* A part of device memory, a part at @second, and then unmapped addresses. */
static char *map_two_parts(aclrtMemLocationType second)
{
	char *memory;

	MUST(!aclInit(NULL) && !aclrtSetDevice(0));
	MUST(!aclrtReserveMemAddress((void **)&memory, 3 * PART, 0, NULL, 1));
	map_part(memory, ACL_MEM_LOCATION_TYPE_DEVICE);
	map_part(memory + PART, second);
	return memory;
}

TEST(a_transfer_spans_adjacent_mappings)
{
	hipFileHandle_t file = register_file(pattern_file(SIZE, O_RDONLY));
	char *memory = map_two_parts(ACL_MEM_LOCATION_TYPE_DEVICE);

	EXPECT_EQ(SIZE, transfer(IO_BATCH, hipFileBatchRead, file, memory, SIZE, 0, PART - BLOCK));
	EXPECT_TRUE(device_has_pattern(memory + PART - BLOCK, SIZE, 0));
	EXPECT_EQ(-hipFileInvalidValue, hipFileRead(file, memory, SIZE, 0, 2 * PART - BLOCK));
}

TEST(a_buffer_ends_where_host_memory_is_mapped)
{
	hipFileHandle_t file = register_file(pattern_file(SIZE, O_RDONLY));
	char *memory = map_two_parts(ACL_MEM_LOCATION_TYPE_HOST);

	EXPECT_EQ(SIZE, hipFileRead(file, memory, SIZE, 0, PART - SIZE));
	EXPECT_EQ(-hipFileInvalidValue, hipFileRead(file, memory, SIZE, 0, PART - BLOCK));
	EXPECT_EQ(-hipFileInvalidValue, hipFileRead(file, memory, SIZE, 0, PART));
	EXPECT_CODE(hipFileHipMemoryTypeInvalid, hipFileBufRegister(memory, PART + 1, 0));
	EXPECT_CODE(hipFileSuccess, hipFileBufRegister(memory, PART, 0));
}

TEST(host_memory_mapped_into_a_registered_buffer_is_refused)
{
	hipFileHandle_t file = register_file(pattern_file(SIZE, O_RDONLY));
	char *memory = map_two_parts(ACL_MEM_LOCATION_TYPE_DEVICE);

	ASSERT_OK(hipFileBufRegister(memory, 2 * PART, 0));
	ASSERT_EQ(ACL_SUCCESS, aclrtUnmapMem(memory + PART));
	map_part(memory + PART, ACL_MEM_LOCATION_TYPE_HOST);
	EXPECT_EQ(-hipFileHipMemoryTypeInvalid, hipFileRead(file, memory, SIZE, 0, PART));
}

TEST(an_aborted_transfer_ends_before_the_synchronise)
{
	ssize_t running, queued;
	hipFileHandle_t file;
	size_t size = SIZE;
	aclrtStream stream;
	aclrtNotify never;
	hoff_t offset = 0;
	char *memory;

	setenv("FERRY_FAULT", "io=delay:1s", 1);
	file = register_file(pattern_file(SIZE, O_RDONLY));
	memory = zeroed_device_memory(SIZE);
	ASSERT_OK(hipFileBufRegister(memory, SIZE, 0));
	ASSERT_EQ(ACL_SUCCESS, aclInit(NULL) || aclrtSetDevice(0) || aclrtCreateStream(&stream));
	ASSERT_EQ(ACL_SUCCESS, aclrtCreateNotify(&never, 0));
	ASSERT_OK(hipFileReadAsync(file, memory, &size, &offset, &offset, &running, stream));
	ASSERT_EQ(ACL_SUCCESS, aclrtWaitAndResetNotify(never, stream, 0));
	ASSERT_OK(hipFileReadAsync(file, memory, &size, &offset, &offset, &queued, stream));

	/* The stream's thread then sleeps in the first transfer's delay. */
	ASSERT_TRUE(is_held(stream));
	ASSERT_EQ(ACL_SUCCESS, aclrtStreamAbort(stream));
	EXPECT_EQ(ACL_ERROR_RT_STREAM_ABORT, aclrtSynchronizeStream(stream));
	EXPECT_CODE(hipFileSuccess, hipFileBufDeregister(memory));
	EXPECT_EQ(SIZE, running);
	EXPECT_TRUE(device_has_pattern(memory, SIZE, 0));
	EXPECT_EQ(0, queued);
}

TEST_HARNESS_MAIN
