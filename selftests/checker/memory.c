// SPDX-License-Identifier: GPL-2.0-only
/* The checks "memory", "unwritten" and "leaks". */
#include "scene.h"

#define PEEK(address) ((void)*(volatile char *)(address))
#define DOWNLOAD(host, device, bytes) \
	aclrtMemcpy(host, bytes, device, bytes, ACL_MEMCPY_DEVICE_TO_HOST)

static char host[PAGE];

FINDS(stale_pointer_after_many_allocations,
      "aclrtMemcpy is given memory that aclrtFree has freed already")
{
	set_up();
	if (!cured)
		ACCEPTED(aclrtFree(a));
	for (int i = 0; i < 200; i++) {
		MUST(b != a);
		OK(aclrtFree(b));
		b = device_pattern(PAGE, 0);
	}
	REFUSED(DOWNLOAD(host, a, PAGE));
}

FINDS(stale_pointer_in_a_queued_copy, "use after free: hipMemcpyAsync is given memory that hipFree")
{
	char *memory = hip_memory(PAGE);

	if (!cured)
		ACCEPTED(hipFree(memory));
	REFUSED(hipMemcpyAsync(hip_memory(PAGE), memory + 8, 8, hipMemcpyDefault, NULL));
}

FINDS(second_free, "hipFree is given memory that hipFree has freed already", "made: hipMalloc")
{
	void *first, *second;

	ACCEPTED(hipMalloc(&first, PAGE));
	ACCEPTED(hipFree(first));
	OK(hipMalloc(&second, PAGE));
	REFUSED(hipFree(cured ? second : first));
}

FINDS(use_after_a_free_in_stream_order, "use after free: hipMemsetAsync ")
{
	hipStream_t stream = hip_stream(hipStreamDefault);
	void *first, *second;

	OK(hipMallocAsync(&first, PAGE, stream));
	ACCEPTED(hipFreeAsync(first, stream));
	OK(hipMallocAsync(&second, PAGE, stream));
	REFUSED(hipMemsetAsync(cured ? second : first, 0, PAGE, stream));
	OK(hipStreamSynchronize(stream));
}

FINDS(host_reads_freed_pinned_memory, "the host touches memory that aclrtFreeHost has freed",
      .status = KILLED)
{
	char *memory;

	set_up();
	memory = pinned(PAGE);
	if (!cured)
		ACCEPTED(aclrtFreeHost(memory));
	pinned(PAGE);
	BLAMED(PEEK(memory));
}

static void touch_hip_memory(void)
{
	char *memory;

	OK(cured ? hipMallocManaged((void **)&memory, PAGE, hipMemAttachGlobal) :
		   hipMalloc((void **)&memory, PAGE));
	OK(hipMemcpy(host, memory, PAGE, hipMemcpyDefault));
	BLAMED(PEEK(memory + 40));
}

FINDS(host_touches_hip_memory, "the host touched device memory", "byte 40 of a device allocation",
      .status = KILLED)
{
	touch_hip_memory();
}

/* With every key taken, the library is where it would be on a CPU that has none. */
static void take_all_keys(void)
{
	while (pkey_alloc(0, 0) >= 0)
		;
}

FINDS(guard_without_protection_keys, "the host touched device memory", .status = KILLED)
{
	take_all_keys();
	touch_hip_memory();
}

ACCEPTS(copies_without_protection_keys)
{
	take_all_keys();
	set_up();
	OK(COPY(b, a, one) || aclrtSynchronizeStream(one));
	MUST(holds_pattern(b, PAGE, 1));
}

ACCEPTS(host_access_that_is_allowed)
{
	setenv("FERRY_HOST_ACCESS", "1", 1);
	PEEK(hip_memory(PAGE));
}

FINDS(download_past_a_heap_block, "overrun: hipMemcpy writes ", "a block from malloc()")
{
	char *block = malloc(cured ? PAGE : PAGE - 64), *device = hip_memory(PAGE);

	REFUSED(hipMemcpy(block, device, PAGE, hipMemcpyDeviceToHost));
	free(block);
}

ACCEPTS(data_that_looks_like_a_heap_block)
{
	size_t *block = calloc(1, 2 * PAGE);

	block[1] = 33;
	OK(hipMemcpy(hip_memory(PAGE), block + 2, PAGE, hipMemcpyHostToDevice));
	free(block);
}

static char *unwritten_page(void)
{
	void *memory;

	OK(aclrtMalloc(&memory, PAGE, ACL_MEM_MALLOC_NORMAL_ONLY));
	return memory;
}

FINDS(download_of_a_gap, "aclrtMemcpy reads device bytes that nothing has written",
      "bytes 100 to 103 of", "1,unwritten")
{
	char *memory;

	set_up();
	memory = unwritten_page();
	OK(aclrtMemset(memory, 100, 0, 100));
	OK(COPY_BYTES(memory + 104, a, PAGE - 104, one));
	if (cured)
		OK(aclrtMemsetAsync(memory + 100, 4, 0x7b, 4, one));
	OK(aclrtSynchronizeStream(one));
	REFUSED(DOWNLOAD(host, memory, PAGE));
}

FINDS(send_of_unwritten_bytes, "HcclSend reads device bytes that nothing has written",
      .checks = "unwritten")
{
	HcclComm comm;

	if (split_into_ranks(&comm)) {
		char *memory = unwritten_page();

		OK(HcclRecv(memory, PAGE, HCCL_DATA_TYPE_INT8, 0, comm, one));
		OK(aclrtSynchronizeStream(one) || DOWNLOAD(host, memory, PAGE));
		return;
	}
	ACCEPTED(HcclSend(cured ? a : unwritten_page(), PAGE, HCCL_DATA_TYPE_INT8, 1, comm, one));
	OWED(aclrtSynchronizeStream(one));
}

FINDS(bytes_that_an_importer_left_out, "nothing has written", "bytes 2048 to 4095 of",
      "1,unwritten")
{
	bool imports = split();

	set_up();
	if (!imports)
		OK(aclrtIpcMemGetExportKey(a = unwritten_page(), PAGE, stage->props, 65, 1));
	meet_other();
	if (imports) {
		OK(aclrtIpcMemImportByKey((void **)&a, stage->props, 0));
		OK(aclrtMemset(a, PAGE, 1, cured ? PAGE : PAGE / 2));
	}
	meet_other();
	if (!imports)
		REFUSED(DOWNLOAD(host, a, PAGE));
}

ACCEPTS(leaks_and_unwritten_bytes_unless_named)
{
	set_up();
	OK(DOWNLOAD(host, unwritten_page(), PAGE));
}

FINDS(leak_of_hip_memory, "still alive at exit: device allocation (3, 300 bytes)",
      .checks = "leaks")
{
	void *memory;

	for (int i = 0; i < 3; i++) {
		ACCEPTED(hipMalloc(&memory, 100));
		OK(hipMemset(memory, 0, 100));
		if (cured)
			OK(hipFree(memory));
	}
}

FINDS(leak_of_a_stream, "still alive at exit: stream (1)", .checks = "leaks")
{
	OK(aclrtSetDevice(0));
	ACCEPTED(aclrtCreateStream(&one));
	if (cured)
		OK(aclrtDestroyStream(one));
}

FINDS(leak_of_a_hip_event, "still alive at exit: HIP event (1)", .checks = "leaks")
{
	hipEvent_t event;

	ACCEPTED(hipEventCreate(&event));
	if (cured)
		OK(hipEventDestroy(event));
}

static void free_at_exit(void)
{
	OK(hipFree(a));
}

ACCEPTS(memory_that_an_exit_handler_frees, .checks = "leaks")
{
	atexit(free_at_exit);
	a = hip_memory(PAGE);
}

ACCEPTS(all_of_a_communicator_goes_with_it, .checks = "1,leaks,unwritten")
{
	HcclComm comm;

	split_into_ranks(&comm);
	OK(HcclAllReduce(a, b, PAGE, HCCL_DATA_TYPE_INT8, HCCL_REDUCE_SUM, comm, one));
	OK(aclrtSynchronizeStream(one) || HcclCommDestroy(comm));
	OK(aclrtDestroyStream(one) || aclrtDestroyStream(two) || aclrtFree(a) || aclrtFree(b));
}

static size_t mapped_bytes(void)
{
	FILE *statm = fopen("/proc/self/statm", "r");
	char text[128];

	MUST(statm && fgets(text, sizeof(text), statm));
	fclose(statm);
	return strtoul(text, NULL, 10) * getpagesize();
}

/* If every freed address stayed reserved, the loop would run out of them halfway. */
FINDS(freed_addresses_give_way_under_a_limit, "use after free: aclrtMemsetAsync ")
{
	const size_t bytes = 2 << 20;
	struct rlimit limit;
	void *memory = NULL;
	size_t room;

	set_up();
	OK(FILL(a, one) || aclrtSynchronizeStream(one) || aclrtFree(b));
	room = mapped_bytes() / 8 + 8 * bytes;
	limit.rlim_cur = limit.rlim_max = mapped_bytes() + room;
	OK(setrlimit(RLIMIT_AS, &limit));
	for (size_t freed = 0; freed < 2 * room; freed += bytes) {
		OK(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_NORMAL_ONLY));
		OK(aclrtFree(memory));
	}
	REFUSED(FILL(cured ? a : memory, one));
}

TEST_HARNESS_MAIN
