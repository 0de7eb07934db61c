// SPDX-License-Identifier: GPL-2.0-only
/* The host's own loads and stores on memory that queued work uses. */
#include "scene.h"

#define TOUCHES "the host touches memory that aclrtMemcpyAsync writes"
#define PEEK(address) ((void)*(volatile char *)(address))
#define POKE(address) ((void)++*(volatile char *)(address))

static void synchronise_if_cured(void)
{
	if (cured)
		OK(aclrtSynchronizeStream(one));
}

FINDS(read_of_a_download, TOUCHES, "byte 40 of a host allocation of 4096 bytes")
{
	char *host;

	set_up();
	host = pinned(PAGE);
	ACCEPTED(COPY(host, a, one));
	synchronise_if_cured();
	BLAMED(PEEK(host + 40));
	OWED(aclrtSynchronizeStream(one));
}

FINDS(read_of_a_small_download, TOUCHES)
{
	char *host;

	set_up();
	host = pinned(4);
	ACCEPTED(COPY_BYTES(host, a, 4, one));
	synchronise_if_cured();
	BLAMED(PEEK(host));
}

FINDS(read_in_the_c_library, TOUCHES)
{
	char *host;

	set_up();
	host = pinned(PAGE);
	ACCEPTED(COPY(host, a, one));
	synchronise_if_cured();
	MUST(BLAMED(strnlen(host, PAGE)) < PAGE);
}

FINDS(read_of_registered_memory, "the host touches memory that hipMemcpyAsync writes")
{
	size_t page = getpagesize();
	char *host = aligned_alloc(page, 3 * page), *device = hip_memory(2 * page);

	OK(hipHostRegister(host + 8, 2 * page, 0));
	ACCEPTED(hipMemcpyAsync(host + 8, device, 2 * page, hipMemcpyDeviceToHost, NULL));
	if (cured)
		OK(hipStreamSynchronize(NULL));
	BLAMED(PEEK(host + page));
}

FINDS(refill_of_a_staging_buffer, "the host changes memory that aclrtMemcpyAsync reads")
{
	char *host;

	set_up();
	host = pinned(PAGE);
	ACCEPTED(COPY(a, host, one));
	PEEK(host);
	synchronise_if_cured();
	BLAMED(POKE(host));
}

FINDS(refill_of_part_of_a_page, "the host has changed memory that aclrtMemcpyAsync reads",
      "bytes 110 to 120 of a host allocation")
{
	char *host;

	set_up();
	host = pinned(PAGE);
	ACCEPTED(COPY_BYTES(a, host + 100, 100, one));
	synchronise_if_cured();
	POKE(host + 110);
	POKE(host + 120);
	REFUSED(aclrtSynchronizeStream(one));
}

FINDS(refill_before_the_next_upload, "the host has changed memory that aclrtMemcpyAsync reads")
{
	char *host;

	set_up();
	host = pinned(PAGE);
	ACCEPTED(COPY_BYTES(a, host, 100, one));
	synchronise_if_cured();
	POKE(host);
	REFUSED(COPY_BYTES(b, host, 100, one));
}

ACCEPTS(bytes_beside_the_range)
{
	char *host, *device;

	set_up();
	host = pinned(6 * PAGE);
	device = device_pattern(4 * PAGE, 3);
	OK(COPY_BYTES(host + 100, device, 2 * PAGE, one));
	OK(COPY_BYTES(device + 2 * PAGE, host + 3 * PAGE + 100, 2 * PAGE, two));
	for (size_t start = 100; start < 6 * PAGE; start += 3 * PAGE) {
		POKE(host + start - 1);
		POKE(host + start + 2 * PAGE);
	}
	OK(aclrtSynchronizeDevice());
}

ACCEPTS(upload_of_what_a_download_brings)
{
	char *host;

	set_up();
	host = pinned(PAGE);
	OK(COPY_BYTES(host, a, 100, one));
	OK(COPY_BYTES(b, host, 100, one));
	OK(COPY_BYTES(host, a + 100, 100, one));
	OK(aclrtSynchronizeStream(one));
	MUST(holds_pattern(b, 100, 1));
}

ACCEPTS(pageable_memory_is_free_at_once)
{
	static char host[2 * PAGE];

	set_up();
	OK(COPY(a, host, one));
	memset(host, 1, sizeof(host));
	OK(aclrtSynchronizeStream(one));
	MUST(holds_pattern(a, PAGE, 0));
}

static void change(void *host)
{
	POKE(host);
}

ACCEPTS(callback_between_a_download_and_an_upload)
{
	char *host;

	set_up();
	host = pinned(PAGE);
	for (int round = 0; round < 3; round++) {
		OK(COPY(host, a, one));
		OK(aclrtLaunchHostFunc(one, change, host));
		OK(COPY(a, host, one));
	}
	OK(aclrtSynchronizeStream(one));
}

ACCEPTS(flag_that_the_host_polls)
{
	char *device = hip_memory(PAGE), *host;
	volatile uint64_t *flag;

	OK(hipHostMalloc((void **)&host, PAGE, 0));
	OK(hipHostMalloc((void **)&flag, 8, 0));
	*flag = 0;
	OK(hipMemcpyAsync(host, device, PAGE, hipMemcpyDeviceToHost, NULL));
	OK(hipStreamWriteValue64(NULL, (void *)flag, 1, 0));
	while (!*flag)
		sched_yield();
	PEEK(host);
}

static void leave(int number)
{
	_exit(1);
}

FINDS(program_with_a_handler_of_its_own, TOUCHES)
{
	char *host;

	set_up();
	host = pinned(PAGE);
	signal(SIGSEGV, leave);
	ACCEPTED(COPY(host, a, one));
	synchronise_if_cured();
	BLAMED(PEEK(host));
}

ACCEPTS(child_may_use_its_copy_of_registered_memory)
{
	char *host = aligned_alloc(PAGE, PAGE), *device = hip_memory(PAGE);

	OK(hipHostRegister(host, PAGE, 0));
	OK(hipMemcpyAsync(host, device, PAGE, hipMemcpyDeviceToHost, NULL));
	if (split())
		POKE(host);
}

/* Each protection cuts a mapping, of which a process has only so many. */
ACCEPTS(more_ranges_than_mappings)
{
	const size_t count = 5000;
	char *host;

	set_up();
	OK(aclrtMallocHost((void **)&host, 2 * count * PAGE));
	for (size_t i = 0; i < count; i++)
		OK(COPY(host + 2 * i * PAGE, a, one));
	OK(aclrtSynchronizeStream(one));
	for (size_t i = 0; i < count; i++)
		MUST(!memcmp(host + 2 * i * PAGE, host, 8));
}

TEST_HARNESS_MAIN
