// SPDX-License-Identifier: GPL-2.0-only
/* The use count, registrations, statistics and the calls that move no data. */
#include <harness.h>
#include <pthread.h>

#include "helpers.h"

#define RACERS 64

TEST(opens_and_closes_are_counted)
{
	EXPECT_EQ(0, hipFileUseCount());
	EXPECT_CODE(hipFileDriverNotInitialized, hipFileDriverClose());
	ASSERT_OK(hipFileDriverOpen());
	ASSERT_OK(hipFileDriverOpen());
	EXPECT_EQ(2, hipFileUseCount());
	ASSERT_OK(hipFileDriverClose());
	ASSERT_OK(hipFileDriverClose());
	EXPECT_EQ(0, hipFileUseCount());
}

TEST(the_last_close_drops_files_buffers_and_batches)
{
	struct target target = open_target(pattern_file(BLOCK, O_RDONLY), BLOCK);
	hipFileBatchHandle_t batch = new_batch(1);
	hipFileIOEvents_t event;
	unsigned int count = 1;

	ASSERT_OK(hipFileBufRegister(target.memory, BLOCK, 0));
	ASSERT_OK(hipFileDriverOpen());
	ASSERT_OK(hipFileDriverClose());
	ASSERT_OK(submit_blocks(batch, &target, hipFileBatchRead, 0, 1));
	ASSERT_OK(hipFileDriverClose());
	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOCancel(batch));
	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOGetStatus(batch, 1, &count, &event, NULL));

	ASSERT_OK(hipFileDriverOpen());
	EXPECT_CODE(hipFileInvalidValue, submit_blocks(batch, &target, hipFileBatchRead, 0, 1));
	EXPECT_CODE(hipFileMemoryNotRegistered, hipFileBufDeregister(target.memory));
	EXPECT_CODE(hipFileSuccess, try_register(target.fd, &(hipFileHandle_t){ 0 }));
	EXPECT_EQ(-hipFileHandleNotRegistered, hipFileRead(target.file, target.memory, 1, 0, 0));
}

static void *register_racer(void *fd)
{
	return register_file(dup(*(int *)fd));
}

TEST(racing_registrations_open_the_driver_once)
{
	int fd = pattern_file(0, O_RDONLY);
	pthread_t threads[RACERS];

	for (int i = 0; i < RACERS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, register_racer, &fd));
	for (int i = 0; i < RACERS; i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(1, hipFileUseCount());
}

TEST(handle_registration)
{
	hipFileDescr_t foreign = { .type = hipFileHandleTypeUserspaceFS };
	int fd = pattern_file(0, O_RDONLY);
	hipFileHandle_t handle, other = NULL;

	hipFileHandleDeregister(NULL);
	EXPECT_CODE(hipFileInvalidValue, try_register(fd, NULL));
	EXPECT_CODE(hipFileInvalidValue, hipFileHandleRegister(&handle, NULL));
	EXPECT_EQ(0, hipFileUseCount());
	EXPECT_CODE(hipFileIONotSupported, hipFileHandleRegister(&handle, &foreign));
	EXPECT_CODE(hipFileInternalError, try_register(-1, &handle));
	EXPECT_EQ(0, hipFileUseCount());

	ASSERT_OK(try_register(fd, &handle));
	hipFileHandleDeregister(&fd);
	EXPECT_CODE(hipFileHandleAlreadyRegistered, try_register(fd, &other));
	EXPECT_NULL(other);
	hipFileHandleDeregister(handle);
	hipFileHandleDeregister(handle);
	EXPECT_CODE(hipFileSuccess, try_register(fd, &other));
	EXPECT_EQ(1, hipFileUseCount());
}

TEST(buffer_registration)
{
	char *memory = zeroed_device_memory(BLOCK);

	EXPECT_CODE(hipFileDriverClosing, hipFileBufDeregister(memory));
	EXPECT_CODE(hipFileInvalidValue, hipFileBufRegister(NULL, 1, 0));
	EXPECT_EQ(1, hipFileUseCount());
	EXPECT_CODE(hipFileHipPointerRangeError, hipFileBufRegister(memory, BLOCK + 1, 0));
	EXPECT_CODE(hipFileHipPointerRangeError, hipFileBufRegister(memory + 1, SIZE_MAX, 0));
	EXPECT_CODE(hipFileMemoryNotRegistered, hipFileBufDeregister(memory));

	ASSERT_OK(hipFileBufRegister(memory, BLOCK, ~0));
	EXPECT_CODE(hipFileMemoryAlreadyRegistered, hipFileBufRegister(memory, 1, 0));
	ASSERT_OK(hipFileBufRegister(memory + 1, BLOCK - 1, 0));
	ASSERT_OK(hipFileBufRegister(memory + 2, 0, 0));
	EXPECT_CODE(hipFileSuccess, hipFileBufDeregister(memory + 1));
	EXPECT_CODE(hipFileMemoryNotRegistered, hipFileBufDeregister(memory + 1));
	EXPECT_EQ(hipSuccess, hipFree(memory));
	EXPECT_CODE(hipFileSuccess, hipFileBufDeregister(memory));
}

TEST(only_device_memory_is_accepted)
{
	hipFileHandle_t file = register_file(pattern_file(BLOCK, O_RDONLY));
	char plain[BLOCK];
	void *kinds[3] = { plain };

	ASSERT_EQ(hipSuccess, hipHostMalloc(&kinds[1], BLOCK, 0));
	ASSERT_EQ(hipSuccess, hipMallocManaged(&kinds[2], BLOCK, hipMemAttachGlobal));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		EXPECT_CODE(hipFileHipMemoryTypeInvalid, hipFileBufRegister(kinds[i], BLOCK, 0));
		EXPECT_EQ(-hipFileHipMemoryTypeInvalid, hipFileRead(file, kinds[i], BLOCK, 0, 0));
	}
}

TEST(the_version_is_that_of_the_header)
{
	unsigned int major = 9, minor = 9, patch = 9;

	ASSERT_OK(hipFileGetVersion(NULL, NULL, NULL));
	ASSERT_OK(hipFileGetVersion(&major, &minor, &patch));
	EXPECT_EQ(HIPFILE_VERSION_MAJOR, major);
	EXPECT_EQ(HIPFILE_VERSION_MINOR, minor);
	EXPECT_EQ(6, minor);
	EXPECT_EQ(HIPFILE_VERSION_PATCH, patch);
}

TEST(every_error_has_a_text_of_its_own)
{
	const char *unknown = hipFileGetOpErrorString(1);

	EXPECT_STRNE(unknown, hipFileGetOpErrorString(hipFileSuccess));
	for (int code = HIPFILE_BASE_ERR + 1; code <= hipFileIOMaxError + 1; code++) {
		bool assigned = code != 5021 && code != 5032 && code <= hipFileIOMaxError;

		EXPECT_TRUE(IS_HIPFILE_ERR(-code));
		EXPECT_EQ(assigned, strcmp(unknown, HIPFILE_ERRSTR(-code)) != 0);
		for (int other = HIPFILE_BASE_ERR + 1; assigned && other < code; other++)
			EXPECT_STRNE(HIPFILE_ERRSTR(other), HIPFILE_ERRSTR(code));
	}
	EXPECT_FALSE(IS_HIPFILE_ERR(-EIO));
}

TEST(the_property_calls_fail_as_on_amd)
{
	char text[8];
	const hipFileError_t results[] = {
		hipFileDriverGetProperties(&(hipFileDriverProps_t){}),
		hipFileDriverSetPollMode(true, 4),
		hipFileDriverSetMaxDirectIOSize(4),
		hipFileDriverSetMaxCacheSize(4),
		hipFileDriverSetMaxPinnedMemSize(4),
		hipFileGetParameterSizeT(hipFileParamProfileStats, &(size_t){ 0 }),
		hipFileGetParameterBool(hipFileParamForceCompatMode, &(bool){ 0 }),
		hipFileGetParameterString(hipFileParamLogDir, text, sizeof(text)),
		hipFileSetParameterSizeT(hipFileParamProfileStats, 1),
		hipFileSetParameterBool(hipFileParamForceCompatMode, true),
		hipFileSetParameterString(hipFileParamLogDir, "."),
	};

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		EXPECT_CODE(hipFileInternalError, results[i]);
		EXPECT_EQ(hipSuccess, HIP_DRV_ERR(results[i]));
	}
	EXPECT_EQ(0, hipFileUseCount());
}

TEST(statistics_count_what_was_done)
{
	const hipFileStatsLevel1_t *totals;
	const hipFilePerGpuStats_t *device;
	hipFileStatsLevel1_t level1;
	hipFileStatsLevel2_t level2;
	hipFileStatsLevel3_t level3;
	struct target target;
	hipUUID uuid;

	setenv("HIP_VISIBLE_DEVICES", "7,6,5", 1);
	ASSERT_EQ(hipSuccess, hipSetDevice(2));
	ASSERT_EQ(hipSuccess, hipDeviceGetUuid(&uuid, 2));
	target = open_target(pattern_file(BLOCK, O_RDONLY), BLOCK);
	ASSERT_OK(hipFileBufRegister(target.memory, BLOCK, 0));
	EXPECT_CODE(hipFileMemoryAlreadyRegistered, hipFileBufRegister(target.memory, BLOCK, 0));
	EXPECT_EQ(BLOCK, run_entry(block_entry(&target, hipFileBatchRead, 0)).ret);
	EXPECT_EQ(10, hipFileRead(target.file, target.memory, 10, 0, 0));
	EXPECT_EQ(-1, hipFileWrite(target.file, target.memory, BLOCK, 0, 0));

	ASSERT_OK(hipFileGetStatsL3(&level3));
	totals = &level3.detailed.basic;
	EXPECT_EQ(2, totals->read_ops.ok);
	EXPECT_EQ(BLOCK + 10, totals->read_bytes);
	EXPECT_GT(totals->read_lat_sum_us, 0);
	EXPECT_EQ(totals->read_lat_sum_us / 2, totals->read_lat_avg_us);
	EXPECT_GT(totals->read_bw_bytes_per_sec, 0);
	EXPECT_EQ(1, totals->write_ops.err);
	EXPECT_EQ(0, totals->write_bytes);
	EXPECT_EQ(1, totals->hdl_register_ops.ok);
	EXPECT_EQ(1, totals->buf_register_ops.ok);
	EXPECT_EQ(1, totals->buf_register_ops.err);

	device = &level3.per_gpu_stats[2];
	EXPECT_EQ(1, level3.num_gpus);
	EXPECT_EQ(0, memcmp(uuid.bytes, device->uuid, sizeof(uuid)));
	EXPECT_EQ(2, device->n_total_reads);
	EXPECT_EQ(1, device->n_nvfs_reads);
	EXPECT_EQ(1, device->n_posix_reads);
	EXPECT_EQ(1, device->n_unaligned_reads);
	EXPECT_EQ(1, device->n_writes_err);

	ASSERT_OK(hipFileGetStatsL1(&level1));
	ASSERT_OK(hipFileGetStatsL2(&level2));
	EXPECT_EQ(0, memcmp(&level1, totals, sizeof(level1)));
	EXPECT_EQ(0, memcmp(&level2, &level3.detailed, sizeof(level2)));
	EXPECT_CODE(hipFileInvalidValue, hipFileGetStatsL1(NULL));
	EXPECT_CODE(hipFileInvalidValue, hipFileGetStatsL2(NULL));
	EXPECT_CODE(hipFileInvalidValue, hipFileGetStatsL3(NULL));
}

TEST(statistics_can_be_turned_off)
{
	struct target target;

	setenv("HIPFILE_STATS_LEVEL", "0", 1);
	target = open_target(pattern_file(BLOCK, O_RDONLY), BLOCK);
	EXPECT_EQ(BLOCK, hipFileRead(target.file, target.memory, BLOCK, 0, 0));
	EXPECT_EQ(0, direct_transfers());
}

TEST(a_forked_child_starts_afresh)
{
	struct target target = open_target(pattern_file(BLOCK, O_RDONLY), BLOCK);
	hipFileBatchHandle_t batch = new_batch(1);
	int status;

	ASSERT_OK(submit_blocks(batch, &target, hipFileBatchRead, 0, 1));
	if (!fork()) {
		MUST(!hipFileUseCount() && hipFileBatchIOCancel(batch).err == hipFileInvalidValue);
		target = open_target(target.fd, BLOCK);
		MUST(hipFileRead(target.file, target.memory, BLOCK, 0, 0) == BLOCK);
		_exit(!device_has_pattern(target.memory, BLOCK, 0));
	}
	ASSERT_GT(wait(&status), 0);
	EXPECT_EQ(0, status);
	EXPECT_TRUE(blocks_complete(batch, 1));
}

TEST_HARNESS_MAIN
