// SPDX-License-Identifier: GPL-2.0-only
/* Errors, devices, allocation and copies in the HIP runtime. */
#include <hip/hip_runtime.h>
#include <harness.h>
#include <sys/mman.h>

#include "gate.h"

#define SIZE 8192

static hipPointerAttribute_t attributes_of(const void *pointer)
{
	hipPointerAttribute_t attributes = { .type = hipMemoryTypeArray };

	hipPointerGetAttributes(&attributes, pointer);
	return attributes;
}

TEST(errors_have_names_and_texts)
{
	EXPECT_STREQ("hipSuccess", hipGetErrorName(hipSuccess));
	EXPECT_STREQ("hipErrorOutOfMemory", hipGetErrorName(hipErrorMemoryAllocation));
	EXPECT_STREQ("hipErrorInvalidHandle", hipGetErrorName(400));
	EXPECT_STREQ("hipErrorNotReady", hipGetErrorName(600));
	EXPECT_STREQ("hipErrorUnknown", hipGetErrorName(12345));
	EXPECT_STRNE(hipGetErrorString(hipErrorUnknown), hipGetErrorString(hipErrorInvalidValue));
	EXPECT_STREQ(hipGetErrorString(hipErrorUnknown), hipGetErrorString(12345));
}

static void *is_fresh_thread(void *unused)
{
	int device = -1;

	return (void *)(uintptr_t)(!hipPeekAtLastError() && !hipGetDevice(&device) && !device);
}

TEST(the_device_and_the_last_error_belong_to_the_thread)
{
	pthread_t thread;
	int device, count;
	void *fresh;

	ASSERT_EQ(hipSuccess, hipGetDeviceCount(&count));
	ASSERT_EQ(hipSuccess, hipSetDevice(count - 1));
	EXPECT_EQ(hipErrorInvalidDevice, hipSetDevice(count));
	EXPECT_EQ(hipErrorInvalidDevice, hipSetDevice(-1));
	ASSERT_EQ(hipSuccess, hipGetDevice(&device));
	EXPECT_EQ(count - 1, device);

	pthread_create(&thread, NULL, is_fresh_thread, NULL);
	pthread_join(thread, &fresh);
	EXPECT_TRUE(fresh);
	EXPECT_EQ(hipErrorInvalidDevice, hipPeekAtLastError());
	EXPECT_EQ(hipErrorInvalidDevice, hipGetLastError());
	EXPECT_EQ(hipSuccess, hipGetLastError());
}

TEST(bad_arguments_are_refused)
{
	void *memory;

	EXPECT_EQ(hipSuccess, hipInit(0));
	EXPECT_EQ(hipErrorInvalidValue, hipInit(1));
	EXPECT_EQ(hipErrorInvalidValue, hipGetDevice(NULL));
	EXPECT_EQ(hipErrorInvalidValue, hipGetDeviceCount(NULL));
	EXPECT_EQ(hipErrorInvalidValue, hipMalloc(NULL, 1));
	EXPECT_EQ(hipErrorInvalidValue, hipMallocManaged(&memory, 1, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipHostMalloc(&memory, 1, 0x100));
	EXPECT_EQ(hipErrorInvalidValue, hipPointerGetAttributes(NULL, &memory));
}

TEST(empty_and_impossible_allocations)
{
	size_t available, total;
	void *memory = &memory;

	EXPECT_EQ(hipSuccess, hipMalloc(&memory, 0));
	EXPECT_NULL(memory);
	EXPECT_EQ(hipSuccess, hipFree(NULL));
	EXPECT_EQ(hipSuccess, hipHostFree(NULL));

	ASSERT_EQ(hipSuccess, hipMemGetInfo(&available, &total));
	EXPECT_GT(available, 0);
	EXPECT_LE(available, total);
	EXPECT_EQ(hipErrorOutOfMemory, hipMalloc(&memory, 2 * total));
	EXPECT_EQ(hipErrorOutOfMemory, hipMalloc(&memory, SIZE_MAX));
	EXPECT_NULL(memory);
}

TEST(only_a_live_base_can_be_freed)
{
	char *memory, on_stack;

	ASSERT_EQ(hipSuccess, hipMalloc((void **)&memory, SIZE));
	EXPECT_EQ(hipErrorInvalidValue, hipFree(&on_stack));
	EXPECT_EQ(hipErrorInvalidValue, hipFree(memory + 1));
	EXPECT_EQ(hipErrorInvalidValue, hipHostFree(memory));
	EXPECT_EQ(hipSuccess, hipFree(memory));
	EXPECT_EQ(hipErrorInvalidValue, hipFree(memory));
}

TEST(free_waits_for_the_device)
{
	hipStream_t stream;
	struct gate gate;
	void *memory;

	ASSERT_EQ(hipSuccess, hipMalloc(&memory, SIZE));
	ASSERT_EQ(hipSuccess, hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
	ASSERT_EQ(hipSuccess, gate_close(&gate, stream));
	gate_open_once_blocked(&gate);
	EXPECT_EQ(hipSuccess, hipFree(memory));
	EXPECT_TRUE(atomic_load(&gate.passed));
}

TEST(pointers_resolve_to_their_allocation)
{
	char *device, *host, *managed, plain;
	size_t size;
	void *base;

	ASSERT_EQ(hipSuccess, hipSetDevice(3));
	ASSERT_EQ(hipSuccess, hipMalloc((void **)&device, 1000));
	ASSERT_EQ(hipSuccess, hipHostMalloc((void **)&host, SIZE, hipHostMallocMapped));
	ASSERT_EQ(hipSuccess, hipMallocManaged((void **)&managed, SIZE, hipMemAttachGlobal));

	EXPECT_EQ(hipMemoryTypeDevice, attributes_of(device + 999).type);
	EXPECT_EQ(3, attributes_of(device + 999).device);
	EXPECT_EQ(device + 999, attributes_of(device + 999).devicePointer);
	EXPECT_NULL(attributes_of(device).hostPointer);
	EXPECT_EQ(hipMemoryTypeHost, attributes_of(host + 1).type);
	EXPECT_EQ(host + 1, attributes_of(host + 1).hostPointer);
	EXPECT_EQ(hipHostMallocMapped, attributes_of(host).allocationFlags);
	EXPECT_EQ(hipMemoryTypeManaged, attributes_of(managed).type);
	EXPECT_EQ(1, attributes_of(managed).isManaged);
	EXPECT_EQ(hipMemoryTypeUnregistered, attributes_of(&plain).type);
	EXPECT_EQ(-2, attributes_of(&plain).device);

	ASSERT_EQ(hipSuccess, hipMemGetAddressRange(&base, &size, device + 5));
	EXPECT_EQ(device, base);
	EXPECT_EQ(1000, size);
	EXPECT_EQ(hipErrorNotFound, hipMemGetAddressRange(&base, &size, &plain));

	EXPECT_EQ(hipSuccess, hipHostFree(host));
	EXPECT_EQ(hipSuccess, hipFree(managed));
	EXPECT_EQ(hipMemoryTypeUnregistered, attributes_of(managed).type);
}

TEST(bytes_pass_through_every_kind_of_memory)
{
	char sent[SIZE], middle[SIZE], received[SIZE] = {};
	char *first, *second, *host, *managed;

	for (int i = 0; i < SIZE; i++)
		sent[i] = (char)(i * 7 + i / 256);
	ASSERT_EQ(hipSuccess, hipMalloc((void **)&first, SIZE + 3));
	ASSERT_EQ(hipSuccess, hipHostMalloc((void **)&host, SIZE, 0));
	ASSERT_EQ(hipSuccess, hipMallocManaged((void **)&managed, SIZE, hipMemAttachGlobal));
	ASSERT_EQ(hipSuccess, hipSetDevice(1));
	ASSERT_EQ(hipSuccess, hipMalloc((void **)&second, SIZE));

	ASSERT_EQ(hipSuccess, hipMemcpy(middle, sent, SIZE, hipMemcpyHostToHost));
	ASSERT_EQ(hipSuccess, hipMemcpy(first + 3, middle, SIZE, hipMemcpyHostToDevice));
	ASSERT_EQ(hipSuccess, hipMemcpy(second, first + 3, SIZE, hipMemcpyDeviceToDevice));
	ASSERT_EQ(hipSuccess, hipMemcpy(host, second, SIZE, hipMemcpyDeviceToHost));
	ASSERT_EQ(hipSuccess, hipMemcpy(managed, host, SIZE, hipMemcpyDefault));
	EXPECT_EQ(0, memcmp(sent, managed, SIZE));

	ASSERT_EQ(hipSuccess, hipMemset(managed + 1, 0x1ab, 2));
	memset(sent + 1, 0xab, 2);
	ASSERT_EQ(hipSuccess, hipMemcpy(received, managed, SIZE, hipMemcpyDefault));
	EXPECT_EQ(0, memcmp(sent, received, SIZE));
}

TEST(bad_copies_and_fills_change_nothing)
{
	char *device, host[SIZE + 1] = { 1 };

	ASSERT_EQ(hipSuccess, hipMalloc((void **)&device, SIZE));
	ASSERT_EQ(hipSuccess, hipMemset(device, 9, SIZE));
	EXPECT_EQ(hipErrorInvalidValue, hipMemcpy(device, host, SIZE + 1, hipMemcpyHostToDevice));
	EXPECT_EQ(hipErrorInvalidValue, hipMemcpy(host, device + 1, SIZE, hipMemcpyDeviceToHost));
	EXPECT_EQ(hipErrorInvalidValue, hipMemcpy(NULL, host, 1, hipMemcpyDefault));
	EXPECT_EQ(hipErrorInvalidValue, hipMemcpy(device, NULL, 1, hipMemcpyDefault));
	EXPECT_EQ(hipErrorInvalidMemcpyDirection, hipMemcpy(device, host, 1, 5));
	EXPECT_EQ(hipErrorInvalidValue, hipMemset(device, 0, SIZE + 1));
	EXPECT_EQ(hipErrorInvalidValue, hipMemset(host, 0, 1));
	EXPECT_EQ(hipSuccess, hipMemcpy(NULL, NULL, 0, hipMemcpyDefault));
	EXPECT_EQ(hipSuccess, hipMemset(NULL, 0, 0));

	EXPECT_EQ(1, host[0]);
	ASSERT_EQ(hipSuccess, hipMemcpy(host, device, 1, hipMemcpyDeviceToHost));
	EXPECT_EQ(9, host[0]);
}

TEST(registered_host_memory_is_copied_in_stream_order)
{
	static char host[SIZE];
	struct gate gate;
	void *device;

	ASSERT_EQ(hipSuccess, hipMalloc(&device, SIZE));
	EXPECT_EQ(hipErrorHostMemoryNotRegistered, hipHostUnregister(host));
	EXPECT_EQ(hipErrorInvalidValue, hipHostRegister(NULL, SIZE, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipHostRegister(host, 0, 0));
	ASSERT_EQ(hipSuccess, hipHostRegister(host, SIZE, hipHostRegisterDefault));
	EXPECT_EQ(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(host + 1, 1, 0));
	EXPECT_EQ(hipMemoryTypeHost, attributes_of(host).type);

	ASSERT_EQ(hipSuccess, gate_close(&gate, NULL));
	ASSERT_EQ(hipSuccess, hipMemsetAsync(device, 5, SIZE, NULL));
	ASSERT_EQ(hipSuccess, hipMemcpyAsync(host, device, SIZE, hipMemcpyDeviceToHost, NULL));
	EXPECT_EQ(0, host[SIZE - 1]);
	gate_open(&gate);
	EXPECT_EQ(hipSuccess, hipHostUnregister(host));
	EXPECT_EQ(5, host[SIZE - 1]);
	EXPECT_EQ(hipMemoryTypeUnregistered, attributes_of(host).type);
}

TEST(host_memory_keeps_its_flags)
{
	static const unsigned int valid[] = { 0x4, 0x20000000, 0x40000002, 0x80000001, 0xa0000007 };
	void *memory, *on_device;

	for (size_t i = 0; i < ARRAY_SIZE(valid); i++) {
		ASSERT_EQ(hipSuccess, hipHostMalloc(&memory, SIZE, valid[i]));
		EXPECT_EQ(hipMemoryTypeHost, attributes_of(memory).type);
		EXPECT_EQ(valid[i], attributes_of(memory).allocationFlags);
	}
	ASSERT_EQ(hipSuccess, hipHostGetDevicePointer(&on_device, memory + 1, 0));
	EXPECT_EQ(memory + 1, on_device);
	EXPECT_EQ(hipErrorInvalidValue, hipHostGetDevicePointer(&on_device, memory, 1));
	EXPECT_EQ(hipErrorInvalidValue, hipHostGetDevicePointer(NULL, memory, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipHostGetDevicePointer(&on_device, &memory, 0));
	EXPECT_EQ(hipErrorInvalidValue, hipHostMalloc(&memory, SIZE, 0xc0000000));
}

TEST(memory_that_is_registered_read_only_is_only_read)
{
	char *host = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *device, seen;

	host[0] = 7;
	ASSERT_EQ(0, mprotect(host, SIZE, PROT_READ));
	ASSERT_EQ(hipSuccess, hipMalloc((void **)&device, SIZE));
	EXPECT_EQ(hipErrorInvalidValue, hipHostRegister(host, SIZE, 16));
	ASSERT_EQ(hipSuccess, hipHostRegister(host, SIZE, 15));
	EXPECT_EQ(hipErrorInvalidValue, hipMemcpy(host, device, 1, hipMemcpyDeviceToHost));
	ASSERT_EQ(hipSuccess, hipMemcpy(device, host, 1, hipMemcpyHostToDevice));
	ASSERT_EQ(hipSuccess, hipMemcpy(&seen, device, 1, hipMemcpyDeviceToHost));
	EXPECT_EQ(7, seen);
}

TEST(device_memory_keeps_its_flags)
{
	void *memory;

	for (unsigned int flags = 0; flags <= 4; flags++) {
		ASSERT_EQ(hipSuccess, hipExtMallocWithFlags(&memory, 8, flags));
		EXPECT_EQ(hipMemoryTypeDevice, attributes_of(memory).type);
		EXPECT_EQ(flags, attributes_of(memory).allocationFlags);
		EXPECT_EQ(hipSuccess, hipFree(memory));
	}
	EXPECT_EQ(hipErrorInvalidValue, hipExtMallocWithFlags(&memory, 8, 5));
	EXPECT_EQ(hipErrorInvalidValue, hipExtMallocWithFlags(&memory, 16, hipMallocSignalMemory));
}

TEST(a_rectangle_is_copied_row_by_row)
{
	char sent[] = "abc.def.ghi", seen[12] = "-----------", *first, *second;
	hipStream_t stream;

	ASSERT_EQ(hipSuccess, hipStreamCreate(&stream));
	ASSERT_EQ(hipSuccess, hipMalloc((void **)&first, 13));
	ASSERT_EQ(hipSuccess, hipMalloc((void **)&second, 9));
	ASSERT_EQ(hipSuccess, hipMemcpy2D(first, 5, sent, 4, 3, 3, hipMemcpyHostToDevice));
	ASSERT_EQ(hipSuccess,
		  hipMemcpy2DAsync(second, 3, first, 5, 3, 3, hipMemcpyDefault, stream));
	ASSERT_EQ(hipSuccess, hipMemcpy2D(seen, 4, second + 1, 3, 2, 3, hipMemcpyDeviceToHost));
	EXPECT_STREQ("bc--ef--hi-", seen);

	EXPECT_EQ(12, hipMemcpy2D(first, 2, sent, 4, 3, 3, hipMemcpyDefault));
	EXPECT_EQ(12, hipMemcpy2DAsync(first, 5, sent, 2, 3, 3, hipMemcpyDefault, stream));
	EXPECT_EQ(hipErrorInvalidValue, hipMemcpy2D(first, 6, sent, 4, 3, 3, hipMemcpyDefault));
	EXPECT_EQ(hipErrorInvalidValue, hipMemcpy2D(NULL, 5, sent, 4, 3, 3, hipMemcpyDefault));
	EXPECT_EQ(hipErrorInvalidMemcpyDirection, hipMemcpy2D(first, 5, sent, 4, 3, 3, 5));
	EXPECT_EQ(hipSuccess, hipMemcpy2D(NULL, 0, NULL, 0, 0, 3, hipMemcpyDefault));
}

TEST_HARNESS_MAIN
