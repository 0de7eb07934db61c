// SPDX-License-Identifier: GPL-2.0-only
/* Allocation, host registration, and questions about pointers. */
#include "fixture.h"

#include <sys/resource.h>

static aclrtPtrAttributes attributes_of(const void *pointer)
{
	aclrtPtrAttributes attributes;

	must(aclrtPointerGetAttributes(pointer, &attributes));
	return attributes;
}

static char *map_anonymous(size_t length)
{
	return mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

TEST(allocating_needs_a_context_and_freeing_does_not)
{
	void *device, *host;

	EXPECT_ACL(107002, aclrtMalloc(&device, 1, ACL_MEM_MALLOC_HUGE_FIRST), "context");
	EXPECT_ACL(107002, aclrtMallocHost(&host, 1), "context");
	ASSERT_ACL(aclrtSetDevice(0));
	device = new_device_memory(1, 0);
	host = new_host_memory(1, 0);
	ASSERT_ACL(aclrtResetDevice(0));
	EXPECT_EQ(ACL_MEM_LOCATION_TYPE_DEVICE, attributes_of(device).location.type);
	EXPECT_EQ(0, aclrtFree(device));
	EXPECT_EQ(0, aclrtFreeHost(host));
}

TEST_F(acl, every_allocator_and_policy_gives_exact_aligned_memory)
{
	static aclError (*const allocators[])(void **, size_t, aclrtMemMallocPolicy) = {
		aclrtMalloc, aclrtMallocAlign32, aclrtMallocCached
	};
	static const int policies[] = { 0, 1, 2, 3, 4, 5, 6, 7, 0x55, 0x1001 };

	for (size_t i = 0; i < ARRAY_SIZE(policies); i++) {
		void *memory, *base;
		size_t size;

		ASSERT_ACL(allocators[i % ARRAY_SIZE(allocators)](&memory, 33, policies[i]));
		EXPECT_EQ(0, (uintptr_t)memory % 64);
		device_put(memory, 33, i);
		EXPECT_TRUE(device_holds(memory, 33, i));
		ASSERT_ACL(aclrtMemGetAddressRange((char *)memory + 32, &base, &size));
		EXPECT_EQ(memory, base);
		EXPECT_EQ(33, size);
		EXPECT_ACL(107000, aclrtMemset(memory, 64, 0, 34), "1 bytes past the end");
		ASSERT_ACL(aclrtFree(memory));
	}
}

TEST_F(acl, a_configuration_can_name_the_device)
{
	aclrtMallocAttribute attributes[] = { { ACL_RT_MEM_ATTR_MODULE_ID, { .moduleId = 33 } },
					      { ACL_RT_MEM_ATTR_DEVICE_ID, { .deviceId = 5 } } };
	aclrtMallocConfig config = { attributes, 2 };
	void *memory;

	ASSERT_ACL(aclrtMallocWithCfg(&memory, 1, ACL_MEM_MALLOC_HUGE_ONLY, &config));
	EXPECT_EQ(5, attributes_of(memory).location.id);
	EXPECT_EQ(2 * MIB, attributes_of(memory).pageSize);
	attributes[0].attr = 9;
	EXPECT_ACL(107000, aclrtMallocWithCfg(&memory, 1, 0, &config), "attribute 0");
}

TEST_F(acl, bad_allocations_and_frees_are_refused)
{
	size_t available, total;
	void *memory;

	EXPECT_ACL(100000, aclrtMalloc(&memory, 0, 0), "size is 0");
	EXPECT_ACL(100000, aclrtMalloc(NULL, 1, 0), "NULL");
	EXPECT_ACL(100000, aclrtMallocHost(&memory, 0), "size is 0");
	ASSERT_ACL(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
	EXPECT_LT(0, available);
	EXPECT_LT(available, total);
	EXPECT_ACL(207001, aclrtMalloc(&memory, total + 1, 0), "available");
	EXPECT_ACL(207001, aclrtMalloc(&memory, SIZE_MAX, 0), "out of memory");

	EXPECT_ACL(100000, aclrtFreeHost(NULL), "NULL");
	EXPECT_ACL(107000, aclrtFreeHost(self->device), "device allocation");
	EXPECT_ACL(107000, aclrtFree(self->host), "host allocation");
	EXPECT_ACL(107000, aclrtFree(self->device + 1), "not the start");
	EXPECT_TRUE(device_holds(self->device, BYTES, DEVICE_SEED));
	ASSERT_ACL(aclrtFree(self->device));
	EXPECT_ACL(107000, aclrtFree(self->device), "freed already");
}

TEST_F(acl, pointers_tell_their_location)
{
	void *base;

	EXPECT_EQ(1, attributes_of(self->device + BYTES - 1).location.type);
	EXPECT_EQ(getpagesize(), attributes_of(self->device).pageSize);
	EXPECT_EQ(0, attributes_of(self->host + 1).location.type);
	EXPECT_EQ(2, attributes_of(self).location.type);
	EXPECT_ACL(107000, aclrtMemGetAddressRange(self, &base, NULL), "no allocation");
}

TEST_F(acl, registered_memory_is_copied_asynchronously)
{
	char *memory = map_anonymous(BYTES);
	void *mapped, *inside;

	ASSERT_ACL(aclrtHostRegister(memory, BYTES, ACL_HOST_REGISTER_MAPPED, &mapped));
	ASSERT_ACL(aclrtHostGetDevicePointer(memory + 5, &inside, 0));
	EXPECT_EQ((char *)mapped + 5, inside);
	EXPECT_EQ(ACL_MEM_LOCATION_TYPE_HOST, attributes_of(memory).location.type);

	ASSERT_EQ(0, gate_close(&self->gate, self->stream));
	ASSERT_ACL(queue_copy(memory, self->device, BYTES, self->stream));
	ASSERT_ACL(aclrtMemcpyAsync(self->host, BYTES, mapped, BYTES, ACL_MEMCPY_DEVICE_TO_HOST,
				    self->stream));
	gate_open(&self->gate);
	ASSERT_ACL(aclrtSynchronizeStream(self->stream));
	EXPECT_TRUE(pattern_holds(self->host, BYTES, DEVICE_SEED));

	EXPECT_ACL(507910, aclrtHostRegisterV2(memory + PAGE, PAGE, 2), "already");
	ASSERT_ACL(aclrtHostUnregister(memory));
	EXPECT_ACL(507911, aclrtHostUnregister(memory), "no registration");
	EXPECT_ACL(507911, aclrtHostGetDevicePointer(memory, &inside, 0), "not registered");
	EXPECT_TRUE(pattern_holds(memory, BYTES, DEVICE_SEED));
}

TEST_F(acl, allocated_host_memory_can_be_registered_too)
{
	void *mapped;

	EXPECT_EQ(507911, aclrtHostUnregister(self->host));
	ASSERT_ACL(aclrtHostRegister(self->host, BYTES, ACL_HOST_REGISTER_MAPPED, &mapped));
	EXPECT_ACL(507910, aclrtHostRegisterV2(self->host, 1, ACL_HOST_REG_MAPPED), "already");
	ASSERT_ACL(aclrtMemcpyAsync(mapped, BYTES, new_host_memory(BYTES, 5), BYTES,
				    ACL_MEMCPY_HOST_TO_DEVICE, NULL));
	ASSERT_ACL(aclrtSynchronizeStream(NULL));
	ASSERT_ACL(aclrtHostUnregister(self->host));
	EXPECT_TRUE(pattern_holds(self->host, BYTES, 5));
	EXPECT_EQ(0, aclrtFreeHost(self->host));
}

TEST_F(acl, bad_registrations_are_refused)
{
	char *memory = map_anonymous(BYTES);
	void *mapped;

	EXPECT_ACL(107000, aclrtHostRegisterV2(memory + 64, PAGE, 2), "4 KiB");
	EXPECT_ACL(207000, aclrtHostRegister(memory, PAGE, 0x10, &mapped), "0x10");
	EXPECT_ACL(107000, aclrtHostRegisterV2(self->device, PAGE, 2), "device memory");
	EXPECT_ACL(100000, aclrtHostRegisterV2(memory, 0, 2), "size is 0");
	EXPECT_ACL(100000, aclrtHostGetDevicePointer(self->host, &mapped, 1), "flag");

	ASSERT_ACL(aclrtHostRegister(memory, PAGE, ACL_HOST_REGISTER_READONLY, &mapped));
	EXPECT_ACL(107000, queue_copy(memory, self->device, PAGE, NULL), "read-only");
	EXPECT_EQ(0, queue_copy(self->device, memory, PAGE, NULL));
}

TEST_F(acl, a_refused_registration_names_the_memlock_limit)
{
	struct rlimit limit = { 64 << 10, 64 << 10 };
	char *memory = map_anonymous(MIB);

	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &limit));
	ASSERT_EQ(0, setuid(4321));
	EXPECT_ACL(207001, aclrtHostRegisterV2(memory, MIB, 2), "RLIMIT_MEMLOCK) of 64 KiB");
	EXPECT_ACL(207001, aclrtHostRegisterV2(memory, MIB, 2), "ulimit -l");
	EXPECT_EQ(0, aclrtHostRegisterV2(memory, PAGE, ACL_HOST_REG_PINNED));
	EXPECT_EQ(0, aclrtFreeHost(new_host_memory(MIB, 0)));
}

TEST_HARNESS_MAIN
