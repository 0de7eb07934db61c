// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes all that the library reads from the wire. FERRY_SEED picks another sequence. */
#include <dlfcn.h>
#include <sanitizer/common_interface_defs.h>

#include "fuzz.h"

/* This comes last, because it yields to the library's ARRAY_SIZE(). */
#include <harness.h>

/* The slow cases run so many times as long. */
#define LONGER 10

/* The library then finds both plug-ins in this program. */
void *dlopen(const char *path, int flags)
{
	void *(*real)(const char *path, int flags) = dlsym(RTLD_NEXT, "dlopen");

	if (path && (strstr(path, "/libferry-hosts.so") || strstr(path, "/libferry-ucx.so")))
		path = NULL;
	return real(path, flags);
}

/* It prints thousands of errors, and would drown a sanitizer's report, which takes another way. */
static void silence_library(void)
{
	int log = dup(STDERR_FILENO);

	stderr = fdopen(log, "w");
	setvbuf(stderr, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IONBF, 0);
	__sanitizer_set_report_fd((void *)(intptr_t)log);
	MUST(dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0);
}

static struct rank begin(void)
{
	struct rank rank = { 0 };

	silence_library();
	OK(setenv("FERRY_PRODUCT", "350", 1) || setenv("FERRY_STRICT", "0", 1));
	OK(setenv("FERRY_STALL", "0.02", 1));
	OK(aclInit(NULL) || aclrtSetDevice(0) || aclrtCreateStream(&rank.stream));
	open_fuzzer_ports();
	return rank;
}

#define FUZZ_TEST(name, call)                                       \
	static void fuzz_##name(uint32_t times)                     \
	{                                                           \
		struct rank rank __attribute__((unused)) = begin(); \
                                                                    \
		call;                                               \
	}                                                           \
	TEST(name)                                                  \
	{                                                           \
		fuzz_##name(1);                                     \
	}                                                           \
	SLOW_TEST(name##_at_length)                                 \
	{                                                           \
		fuzz_##name(LONGER);                                \
	}

FUZZ_TEST(what_the_root_reads, fuzz_root(first_seed(), 200 * times))
FUZZ_TEST(what_a_rank_reads, fuzz_rank(first_seed(), 300 * times))
FUZZ_TEST(packets_between_ranks, fuzz_packets(&rank, first_seed(), 12 * times))
FUZZ_TEST(answers_for_stall_reports, fuzz_reports(&rank, first_seed(), 3 * times))

TEST_HARNESS_MAIN
