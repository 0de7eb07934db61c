// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes all that the library reads from the wire. FERRY_SEED picks another sequence. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "fuzz.h"

/* This comes last, because it yields to the library's ARRAY_SIZE(). */
#include <harness.h>

/* The slow cases run so many times as long. */
#define LONGER 5
#define SHOWN_BYTES 8192

typedef void fuzzer(struct rank *rank, uint64_t seed, uint32_t rounds);

/* The library then finds both plug-ins in this program. */
void *dlopen(const char *path, int flags)
{
	void *(*real)(const char *path, int flags) = dlsym(RTLD_NEXT, "dlopen");

	if (path && (strstr(path, "/libferry-hosts.so") || strstr(path, "/libferry-ucx.so")))
		path = NULL;
	return real(path, flags);
}

static void __attribute__((noreturn)) run_fuzzer(fuzzer *fuzz, uint32_t rounds)
{
	struct rank rank = { 0 };

	OK(setenv("FERRY_PRODUCT", "350", 1));
	OK(setenv("FERRY_STRICT", "0", 1));
	OK(setenv("FERRY_STALL", "0.02", 1));
	OK(aclInit(NULL));
	OK(aclrtSetDevice(0));
	OK(aclrtCreateStream(&rank.stream));
	open_fuzzer_ports();
	fuzz(&rank, first_seed(), rounds);
	fflush(stdout);
	_exit(0);
}

/* The library prints thousands of errors, so only a failure shows the end of them. */
static bool survives(fuzzer *fuzz, uint32_t rounds)
{
	int log = memfd_create("errors", 0), status;
	char end[SHOWN_BYTES + 1] = "";
	pid_t child = fork();

	if (child == 0) {
		dup2(log, STDERR_FILENO);
		run_fuzzer(fuzz, rounds);
	}
	MUST_EQ(child, waitpid(child, &status, 0));
	if (status &&
	    pread(log, end, SHOWN_BYTES, MAX(lseek(log, 0, SEEK_END) - SHOWN_BYTES, 0)) > 0)
		fputs(end, stderr);
	return !status;
}

#define FUZZ_TEST(name, fuzz, rounds)                          \
	TEST(name)                                             \
	{                                                      \
		EXPECT_TRUE(survives(fuzz, rounds));           \
	}                                                      \
	SLOW_TEST(name##_at_length)                            \
	{                                                      \
		EXPECT_TRUE(survives(fuzz, LONGER *(rounds))); \
	}

FUZZ_TEST(what_the_root_reads, fuzz_root, 200)
FUZZ_TEST(what_a_rank_reads, fuzz_rank, 300)
FUZZ_TEST(packets_between_ranks, fuzz_packets, 12)
FUZZ_TEST(answers_for_stall_reports, fuzz_reports, 3)

TEST_HARNESS_MAIN
