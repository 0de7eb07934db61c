// SPDX-License-Identifier: GPL-2.0-only
/* The process, its devices and contexts, errors, and data types. */
#include "acl_helpers.h"

#include <math.h>

#include <acl/acl_prof.h>

_Static_assert(sizeof(aclrtServerPid) == 24 && sizeof(aclrtPtrAttributes) == 28 &&
		       sizeof(aclrtMemcpyBatchAttr) == 32 && sizeof(aclrtPhysicalMemProp) == 32 &&
		       sizeof(aclrtMemAccessDesc) == 24 && sizeof(aclrtMemFabricHandle) == 128 &&
		       sizeof(aclrtIpcEventHandle) == 64 && sizeof(aclrtMallocAttribute) == 12,
	       "a struct has another size than the vendor's");

TEST(init_and_finalize_alternate)
{
	ASSERT_ACL(aclFinalize());
	EXPECT_ACL(100037, aclFinalize(), "already");
	ASSERT_ACL(aclInit(NULL));
	EXPECT_ACL(100002, aclInit(NULL), "already");
	ASSERT_ACL(aclrtSetDevice(0));
	ASSERT_ACL(aclrtResetDevice(0));
	ASSERT_ACL(aclFinalize());
	ASSERT_ACL(aclInit(""));
}

static aclError init_with_bytes(const char *text, size_t length)
{
	int file = memfd_create("acl.json", 0);
	char path[32];

	must(write(file, text, length) < 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	return aclInit(path) ?: aclFinalize();
}

#define init_with(literal) init_with_bytes(literal, sizeof(literal) - 1)

TEST(the_configuration_must_be_json)
{
	EXPECT_ACL(100003, aclInit("/no/such/acl.json"), "/no/such/acl.json");
	EXPECT_ACL(100003, aclInit("/"), "directory");
	EXPECT_ACL(100006, init_with("{\n\"dump\": }"), "line 2");
	EXPECT_EQ(0, init_with("\xef\xbb\xbf{\"dump\": {}}\r\n"));
	EXPECT_EQ(0, init_with("\n"));
	EXPECT_EQ(0, init_with("{}\0"));
	EXPECT_EQ(0, init_with("\xff\xfe{\0}\0"));
	EXPECT_EQ(0, init_with("\xfe\xff\0{\0}"));
	EXPECT_ACL(100006, init_with("\xfe\xff\0{\0\n\0]"), "line 2");
	EXPECT_ACL(100006, init_with("\xff\xfe[\0\"\0\0\xd8\"\0]\0"), "UTF-16LE");
	EXPECT_ACL(100003, aclInit("/dev/zero"), "10 MiB");
}

TEST(finalize_names_what_was_leaked)
{
	struct capture capture;
	aclrtEvent event;

	ASSERT_ACL(aclrtSetDevice(0));
	capture_begin(&capture);
	EXPECT_EQ(0, aclFinalize());
	EXPECT_STREQ("", capture_end(&capture));

	ASSERT_ACL(aclInit(NULL));
	new_device_memory(100, 0);
	new_device_memory(23, 0);
	new_stream();
	ASSERT_ACL(aclrtCreateEvent(&event));
	capture_begin(&capture);
	EXPECT_EQ(0, aclFinalize());
	EXPECT_CONTAINS(capture_end(&capture),
			"2 device allocations (123 bytes), 1 stream, 1 event");
}

TEST(a_leak_is_an_error_when_strict)
{
	setenv("FERRY_STRICT", "1", 1);
	ASSERT_ACL(aclrtSetDevice(0));
	new_host_memory(8, 0);
	EXPECT_ACL(107000, aclFinalize(), "1 host allocation (8 bytes)");
}

TEST(the_default_product_is_described)
{
	aclrtRunMode mode = ACL_DEVICE;
	int32_t major, minor, patch;
	uint64_t topology;
	uint32_t count;
	int64_t value;

	EXPECT_STREQ("Ascend910_9391", aclrtGetSocName());
	ASSERT_ACL(aclrtGetDeviceCount(&count));
	EXPECT_EQ(8, count);
	ASSERT_ACL(aclrtGetRunMode(&mode));
	EXPECT_EQ(1, mode);
	ASSERT_ACL(aclrtGetVersion(&major, &minor, &patch));
	EXPECT_EQ(11700, major * 10000 + minor * 100 + patch);
	EXPECT_EQ(getpid(), host_pid());

	ASSERT_ACL(aclrtGetDeviceInfo(0, ACL_DEV_ATTR_VECTOR_CORE_NUM, &value));
	EXPECT_EQ(48, value);
	ASSERT_ACL(aclrtGetDeviceInfo(0, ACL_DEV_ATTR_CUBE_CORE_NUM, &value));
	EXPECT_EQ(24, value);
	ASSERT_ACL(aclrtGetDeviceInfo(5, ACL_DEV_ATTR_PHY_CHIP_ID, &value));
	EXPECT_EQ(2, value);
	EXPECT_ACL(107000, aclrtGetDeviceInfo(0, 9999, &value), "9999");
	EXPECT_ACL(107001, aclrtGetDeviceInfo(8, ACL_DEV_ATTR_PHY_CHIP_ID, &value), "device 8");

	ASSERT_ACL(aclrtGetDevicesTopo(2, 3, &topology));
	EXPECT_EQ(0x20, topology);
	ASSERT_ACL(aclrtGetDevicesTopo(1, 2, &topology));
	EXPECT_EQ(0x40, topology);
}

TEST(setting_a_device_is_counted)
{
	int32_t id;

	EXPECT_ACL(107002, aclrtGetDevice(&id), "aclrtSetDevice");
	EXPECT_ACL(107001, aclrtSetDevice(8), "0 to 7");
	EXPECT_ACL(107001, aclrtSetDevice(-1), "device -1");
	EXPECT_ACL(107001, aclrtResetDevice(8), "0 to 7");
	EXPECT_ACL(507007, aclrtResetDevice(3), "device 3");

	ASSERT_ACL(aclrtSetDevice(3));
	ASSERT_ACL(aclrtSetDevice(3));
	ASSERT_ACL(aclrtResetDevice(3));
	ASSERT_ACL(aclrtGetDevice(&id));
	EXPECT_EQ(3, id);
	ASSERT_ACL(aclrtResetDevice(3));
	EXPECT_ACL(107002, aclrtGetDevice(&id), "reset");

	ASSERT_ACL(aclrtSetDevice(3));
	ASSERT_ACL(aclrtSetDevice(3));
	ASSERT_ACL(aclrtResetDeviceForce(3));
	EXPECT_ACL(507007, aclrtResetDevice(3), "reset already");
}

TEST(reset_drains_and_destroys_the_streams)
{
	aclrtStream stream;
	char *host;

	ASSERT_ACL(aclrtSetDevice(0));
	stream = new_stream();
	host = new_host_memory(MIB, 1);
	ASSERT_ACL(queue_copy(host, new_device_memory(MIB, 2), MIB, stream));
	ASSERT_ACL(aclrtResetDevice(0));
	EXPECT_TRUE(pattern_holds(host, MIB, 2));
	EXPECT_EQ(0, aclrtFreeHost(host));

	ASSERT_ACL(aclrtSetDevice(0));
	EXPECT_ACL(107003, aclrtSynchronizeStream(stream), "destroyed");
}

struct thread_result {
	aclError before;
	aclrtContext context;
};

static void *set_device_in_thread(void *argument)
{
	struct thread_result *result = argument;

	result->before = aclrtGetCurrentContext(&result->context);
	must(aclrtSetDevice(1) || aclrtGetCurrentContext(&result->context));
	return NULL;
}

TEST(threads_inherit_nothing_and_share_the_default_context)
{
	struct thread_result result;
	aclrtContext context;
	pthread_t thread;

	ASSERT_ACL(aclrtSetDevice(1));
	ASSERT_ACL(aclrtGetCurrentContext(&context));
	pthread_create(&thread, NULL, set_device_in_thread, &result);
	pthread_join(thread, NULL);
	EXPECT_EQ(107002, result.before);
	EXPECT_EQ(context, result.context);

	/* The other thread's error is not this one's. */
	EXPECT_EQ(NULL, aclGetRecentErrMsg());
	EXPECT_EQ(0, aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL));
}

TEST(contexts_are_enforced)
{
	aclrtStream stream, default_stream, other_default;
	aclrtContext first, second;
	char *memory;

	EXPECT_ACL(107002, aclrtCreateStream(&stream), "no current context");
	ASSERT_ACL(aclrtSetDevice(0));
	ASSERT_ACL(aclrtGetCurrentContext(&first));
	ASSERT_ACL(aclrtCtxGetCurrentDefaultStream(&default_stream));
	stream = new_stream();
	memory = new_device_memory(PAGE, 0);

	ASSERT_ACL(aclrtCreateContext(&second, 0));
	ASSERT_ACL(aclrtCtxGetCurrentDefaultStream(&other_default));
	EXPECT_NE(default_stream, other_default);
	EXPECT_ACL(107003, aclrtMemsetAsync(memory, 1, 0, 1, stream), "another context");
	EXPECT_ACL(107003, aclrtDestroyStream(stream), "another context");
	EXPECT_EQ(0, aclrtSynchronizeStream(stream));

	EXPECT_ACL(107002, aclrtDestroyContext(first), "default context");
	ASSERT_ACL(aclrtDestroyContext(second));
	EXPECT_ACL(107002, aclrtDestroyContext(second), "context");
	EXPECT_ACL(107002, aclrtSetCurrentContext(second), "context");
	EXPECT_ACL(100000, aclrtSetCurrentContext(NULL), "NULL");
	EXPECT_ACL(107002, aclrtSynchronizeStream(stream), "destroyed");

	ASSERT_ACL(aclrtSetCurrentContext(first));
	EXPECT_EQ(0, aclrtDestroyStream(stream));
}

TEST(a_forked_child_has_no_context)
{
	aclrtStream stream;
	struct peer peer;

	ASSERT_ACL(aclrtSetDevice(0));
	stream = new_stream();
	if (peer_fork(&peer)) {
		EXPECT_ACL(107002, aclrtSynchronizeStream(stream), "no current context");
		ASSERT_ACL(aclrtSetDevice(0));
		EXPECT_EQ(107003, aclrtSynchronizeStream(stream));
		_exit(0);
	}
	EXPECT_EQ(0, peer_end(&peer));
}

TEST(visible_devices_are_renumbered)
{
	aclrtPtrAttributes attributes;
	struct ferry_location where;
	uint64_t topology;
	uint32_t count;
	char *memory;
	int32_t id;

	setenv("ASCEND_RT_VISIBLE_DEVICES", "1,x", 1);
	EXPECT_ACL(107000, aclrtSetDevice(0), "ASCEND_RT_VISIBLE_DEVICES=1,x");
	setenv("ASCEND_RT_VISIBLE_DEVICES", "1,1", 1);
	EXPECT_ACL(107000, aclrtSetDevice(0), "twice");
	setenv("ASCEND_RT_VISIBLE_DEVICES", "8", 1);
	EXPECT_ACL(207004, aclrtGetDeviceCount(&count), "0 to 7");

	setenv("ASCEND_RT_VISIBLE_DEVICES", "3, 4,5,99,6", 1);
	ASSERT_ACL(aclrtGetDeviceCount(&count));
	EXPECT_EQ(3, count);
	EXPECT_ACL(107001, aclrtSetDevice(3), "ASCEND_RT_VISIBLE_DEVICES");
	ASSERT_ACL(aclrtGetLogicDevIdByUserDevId(1, &id));
	ASSERT_ACL(aclrtGetPhyDevIdByLogicDevId(id, &id));
	EXPECT_EQ(4, id);
	ASSERT_ACL(aclrtGetDevicesTopo(1, 2, &topology));
	EXPECT_EQ(ACL_RT_DEVS_TOPOLOGY_SIO, topology);

	ASSERT_ACL(aclrtSetDevice(1));
	ASSERT_ACL(aclrtGetDevice(&id));
	EXPECT_EQ(1, id);
	memory = new_device_memory(1, 0);
	ASSERT_ACL(aclrtPointerGetAttributes(memory, &attributes));
	EXPECT_EQ(1, attributes.location.id);
	ASSERT_EQ(0, ferry_locate(memory, 1, &where));
	EXPECT_EQ(4, where.device);
}

static int peer_status(int32_t device, int32_t peer)
{
	int32_t status;

	return aclrtDevicePeerAccessStatus(device, peer, &status) ?: status;
}

TEST(peer_access_has_a_direction)
{
	int32_t can = 0;

	ASSERT_ACL(aclrtDeviceCanAccessPeer(&can, 0, 7));
	EXPECT_EQ(1, can);
	EXPECT_ACL(100000, aclrtDeviceCanAccessPeer(&can, 1, 1), "own peer");
	EXPECT_ACL(107000, aclrtDeviceCanAccessPeer(NULL, 0, 1), "NULL");
	EXPECT_EQ(107002, aclrtDeviceEnablePeerAccess(1, 0));

	ASSERT_ACL(aclrtSetDevice(0));
	EXPECT_ACL(200006, aclrtDeviceEnablePeerAccess(1, 1), "flags");
	EXPECT_ACL(100000, aclrtDeviceEnablePeerAccess(0, 0), "own peer");
	EXPECT_ACL(100000, aclrtDeviceDisablePeerAccess(0), "own peer");
	ASSERT_ACL(aclrtDeviceEnablePeerAccess(1, 0));
	EXPECT_EQ(1, peer_status(0, 1));
	EXPECT_EQ(0, peer_status(1, 0));
	ASSERT_ACL(aclrtDeviceDisablePeerAccess(1));
	EXPECT_EQ(0, peer_status(0, 1));
}

TEST(an_error_is_one_line_and_is_read_once)
{
	struct capture capture;

	capture_begin(&capture);
	EXPECT_EQ(100000, aclrtFree(NULL));
	EXPECT_STREQ("ferry: aclrtFree: devPtr is NULL\n", capture_end(&capture));
	ASSERT_ACL(aclrtSetDevice(0));
	EXPECT_CONTAINS(aclGetRecentErrMsg(), "aclrtFree");
	EXPECT_EQ(NULL, aclGetRecentErrMsg());
	EXPECT_EQ(100000, aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL));
	EXPECT_EQ(100000, aclrtGetLastError(ACL_RT_THREAD_LEVEL));
	EXPECT_EQ(0, aclrtGetLastError(ACL_RT_THREAD_LEVEL));
}

TEST(saturation_and_profiling_are_refused)
{
	aclrtFloatOverflowMode mode;
	uint32_t device = 0;

	ASSERT_ACL(aclrtSetDevice(0));
	EXPECT_EQ(0, aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_INFNAN));
	EXPECT_ACL(207000, aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_SATURATION), "Inf");
	ASSERT_ACL(aclrtGetDeviceSatMode(&mode));
	EXPECT_EQ(1, mode);

	EXPECT_ACL(200006, aclprofInit(".", 1), "FERRY_TRACE");
	EXPECT_EQ(NULL, aclprofCreateConfig(&device, 1, ACL_AICORE_NONE, NULL, ACL_PROF_ACL_API));
	EXPECT_EQ(200006, aclprofStart(NULL));
	EXPECT_EQ(200006, aclprofStop(NULL));
	EXPECT_EQ(200006, aclprofDestroyConfig(NULL));
	EXPECT_EQ(200006, aclprofFinalize());
}

TEST(data_types_have_their_sizes)
{
	static const int sizes[][2] = { { -1, 0 }, { 0, 4 },  { 1, 2 },	 { 2, 1 },   { 3, 4 },
					{ 7, 2 },  { 9, 8 },  { 13, 0 }, { 17, 16 }, { 27, 2 },
					{ 29, 1 }, { 33, 4 }, { 37, 1 }, { 40, 8 },  { 999, 8 } };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		EXPECT_EQ(sizes[i][1], aclDataTypeSize(sizes[i][0]));
}

static float half_value(int bits)
{
	int exponent = bits >> 10, mantissa = bits & 0x3ff;

	return exponent ? ldexpf(1024 + mantissa, exponent - 25) : ldexpf(mantissa, -24);
}

TEST(every_half_converts_and_rounds_to_even)
{
	for (int bits = 0; bits < 0x7c00; bits++) {
		float value = half_value(bits), tie = (value + half_value(bits + 1)) / 2;

		ASSERT_TRUE(aclFloat16ToFloat(bits) == value);
		ASSERT_TRUE(aclFloat16ToFloat(bits | 0x8000) == -value);
		ASSERT_EQ(bits, aclFloatToFloat16(value));
		ASSERT_EQ(bits | 0x8000, aclFloatToFloat16(-value));
		ASSERT_EQ(bits + (bits & 1), aclFloatToFloat16(tie));
		ASSERT_EQ(bits, aclFloatToFloat16(nextafterf(tie, 0)));
		ASSERT_EQ(bits + 1, aclFloatToFloat16(nextafterf(tie, INFINITY)));
	}
	EXPECT_EQ(0xfc00, aclFloatToFloat16(-1e30F));
	EXPECT_TRUE(aclFloat16ToFloat(0x7c00) == INFINITY);
	EXPECT_TRUE(isnan(aclFloat16ToFloat(aclFloatToFloat16(NAN))));
}

TEST_HARNESS_MAIN
