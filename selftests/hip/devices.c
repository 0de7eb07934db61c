// SPDX-License-Identifier: GPL-2.0-only
/* What HIP says of its devices, and which of them it shows. */
#include "helpers.h"

#include <hip/hip_runtime.h>

_Static_assert(sizeof(hipDeviceProp_t) == 1472 &&
		       offsetof(hipDeviceProp_t, totalGlobalMem) == 288 &&
		       offsetof(hipDeviceProp_t, pciBusID) == 584 &&
		       offsetof(hipDeviceProp_t, gcnArchName) == 1160,
	       "programs that were built against ROCm depend on this layout");

static int attribute(int number, int id)
{
	int value;

	return hipDeviceGetAttribute(&value, number, id) ? -1 : value;
}

/* Returns the physical devices that a child sees, as digits. */
static const char *seen_with(const char *rocr, const char *hip, const char *cuda)
{
	char *seen = mmap(NULL, 64, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();
	int count;

	if (child)
		return child_status(child) ? "failed" : seen;
	setenv("ROCR_VISIBLE_DEVICES", rocr, 1);
	setenv("HIP_VISIBLE_DEVICES", hip, 1);
	setenv("CUDA_VISIBLE_DEVICES", cuda, 1);
	if (hipGetDeviceCount(&count))
		_exit(1);
	for (int id = 0; id < count; id++)
		seen[id] = (char)('0' + attribute(hipDeviceAttributePciBusId, id) - 0x80);
	_exit(0);
}

TEST(versions)
{
	int driver, runtime;

	ASSERT_EQ(hipSuccess, hipDriverGetVersion(&driver));
	ASSERT_EQ(hipSuccess, hipRuntimeGetVersion(&runtime));
	EXPECT_TRUE(driver == 70000000 && runtime == driver);
	EXPECT_EQ(hipErrorInvalidValue, hipDriverGetVersion(NULL));
	EXPECT_EQ(hipErrorInvalidValue, hipRuntimeGetVersion(NULL));
}

TEST(attributes_by_their_numbers)
{
	static const int values[][2] = {
		{ 3, 1 },  { 16, 0 }, { 24, 1 }, { 56, 1024 }, { 67, 0x83 }, { 68, 0 },
		{ 69, 0 }, { 78, 1 }, { 85, 1 }, { 10011, 1 }, { 10013, 1 },
	};
	int value;

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		EXPECT_EQ(values[i][1], attribute(values[i][0], 3));
	EXPECT_EQ(hipErrorInvalidValue, hipDeviceGetAttribute(&value, 9998, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipDeviceGetAttribute(NULL, 3, 0));
	EXPECT_EQ(hipErrorInvalidDevice, hipDeviceGetAttribute(&value, 3, 8));
}

TEST(the_calls_agree_with_the_properties)
{
	hipDeviceProp_t properties;
	hipUUID uuid, other;
	char text[256];
	size_t total;

	ASSERT_EQ(hipSuccess, hipGetDeviceProperties(&properties, 5));
	ASSERT_EQ(hipSuccess, hipMemGetInfo(NULL, &total));
	EXPECT_EQ(total, properties.totalGlobalMem);
	ASSERT_EQ(hipSuccess, hipDeviceGetName(text, sizeof(text), 5));
	EXPECT_STREQ(properties.name, text);
	ASSERT_EQ(hipSuccess, hipDeviceGetName(text, 6, 5));
	EXPECT_STREQ("Ferry", text);
	ASSERT_EQ(hipSuccess, hipDeviceGetPCIBusId(text, 13, 5));
	EXPECT_STREQ("0000:85:00.0", text);
	ASSERT_EQ(hipSuccess, hipDeviceGetUuid(&uuid, 5));
	ASSERT_EQ(hipSuccess, hipDeviceGetUuid(&other, 4));
	EXPECT_EQ(0, memcmp(&uuid, &properties.uuid, sizeof(uuid)));
	EXPECT_NE(0, memcmp(&uuid, &other, sizeof(uuid)));

	EXPECT_EQ(hipErrorInvalidValue, hipGetDeviceProperties(NULL, 0));
	EXPECT_EQ(hipErrorInvalidDevice, hipGetDeviceProperties(&properties, -1));
	EXPECT_EQ(hipErrorInvalidValue, hipDeviceGetName(text, 0, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipDeviceGetUuid(NULL, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipDeviceGetPCIBusId(text, 12, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipDeviceGetPCIBusId(NULL, 13, 0));
	EXPECT_EQ(hipErrorInvalidDevice, hipDeviceGetPCIBusId(text, 13, 8));
}

TEST(the_variables_limit_and_renumber)
{
	EXPECT_STREQ("01234567", seen_with("", "", ""));
	EXPECT_STREQ("52", seen_with("", "5,2,5,", "7"));
	EXPECT_STREQ("7", seen_with("", "", "7"));
	EXPECT_STREQ("46", seen_with("6,5,4", "2,0", ""));
	EXPECT_STREQ("5", seen_with("6,5,4", "1,3,0", ""));
	EXPECT_STREQ("31", seen_with("", "GPU-fe44100000000003,1", ""));
	EXPECT_STREQ("", seen_with("", "-1", ""));
}

TEST(an_entry_that_ends_the_list_is_named)
{
	struct capture capture;

	capture_begin(&capture);
	EXPECT_STREQ("0", seen_with("", "0, 1", ""));
	EXPECT_CONTAINS(capture_end(&capture), "HIP_VISIBLE_DEVICES=0, 1: \" 1\" names no device");
}

TEST(a_device_outside_the_list_warns_once_and_works)
{
	hipPointerAttribute_t attributes;
	struct capture capture;
	void *memory;
	int seen;

	setenv("HIP_VISIBLE_DEVICES", "2,3", 1);
	capture_begin(&capture);
	for (int id = 0; id < 3; id++) {
		ASSERT_EQ(hipSuccess, hipSetDevice(id));
		ASSERT_EQ(hipSuccess, hipMalloc(&memory, 1));
		ASSERT_EQ(hipSuccess, hipPointerGetAttributes(&attributes, memory));
		ASSERT_EQ(hipSuccess, hipStreamGetDevice(NULL, &seen));
		EXPECT_TRUE(attributes.device == id && seen == id);
	}
	EXPECT_STREQ(
		"ferry: warning: device 2 is outside the list of HIP_VISIBLE_DEVICES, which leaves 2 visible\n",
		capture_end(&capture));
}

TEST(a_device_outside_the_list_fails_if_strict)
{
	setenv("HIP_VISIBLE_DEVICES", "2,3", 1);
	setenv("FERRY_STRICT", "1", 1);
	EXPECT_EQ(hipSuccess, hipSetDevice(1));
	EXPECT_EQ(hipErrorInvalidDevice, hipSetDevice(2));
	EXPECT_EQ(hipErrorInvalidDevice, hipSetDevice(2));
}

TEST(no_visible_device_fails_if_strict)
{
	void *memory;
	int count;

	setenv("HIP_VISIBLE_DEVICES", "-1", 1);
	setenv("FERRY_STRICT", "1", 1);
	EXPECT_EQ(hipErrorNoDevice, hipGetDeviceCount(&count));
	EXPECT_EQ(0, count);
	EXPECT_EQ(hipErrorNoDevice, hipMalloc(&memory, 1));
}

TEST(a_reset_ends_the_memory_and_the_streams_of_one_device)
{
	hipStream_t streams[2];
	void *memory[2], *host;

	ASSERT_EQ(hipSuccess, hipHostMalloc(&host, 1, 0));
	for (int id = 0; id < 2; id++) {
		ASSERT_EQ(hipSuccess, hipSetDevice(id));
		ASSERT_EQ(hipSuccess, hipMalloc(&memory[id], 1));
		ASSERT_EQ(hipSuccess, hipStreamCreate(&streams[id]));
	}
	ASSERT_EQ(hipSuccess, hipDeviceReset());
	EXPECT_EQ(hipErrorInvalidValue, hipFree(memory[1]));
	EXPECT_EQ(hipErrorInvalidHandle, hipStreamQuery(streams[1]));
	EXPECT_EQ(hipSuccess, hipMemset(memory[0], 0, 1));
	EXPECT_EQ(hipSuccess, hipStreamDestroy(streams[0]));
	EXPECT_EQ(hipSuccess, hipHostFree(host));
}

TEST_HARNESS_MAIN
