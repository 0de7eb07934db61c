// SPDX-License-Identifier: GPL-2.0-only
/* The launcher itself, without which the other tests could pass on one host, or never fail. */
#include <signal.h>

#include "capture.h"
#include "hosts.h"

#define BOOT_ID_BYTES 36

static void compare_kernels(struct rank *rank)
{
	char own[BOOT_ID_BYTES], all[MAX_JOB_RANKS][BOOT_ID_BYTES];
	int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY);
	const char *digits = rank->argument;

	MUST_EQ(sizeof(own), read(file, own, sizeof(own)));
	MUST_EQ(digits[rank->id] - '0', this_host());
	gather(rank, own, sizeof(own), all);
	for (uint32_t id = 0; id < rank->size; id++)
		MUST_EQ(digits[id] == digits[rank->id], !memcmp(own, all[id], sizeof(own)));
}

TEST(ranks_run_where_they_are_placed)
{
	for (int threads = 0; threads < 2; threads++)
		EXPECT_TRUE(RUN(compare_kernels, .hosts = "1011", .threads = threads,
				.no_root_info = true, .argument = "1011", .argument_bytes = 4));
}

static void fail_on_second_host(struct rank *rank)
{
	MUST_EQ(0, this_host());
	meet(rank);
}

TEST(a_failure_on_another_host_fails_the_job)
{
	struct capture capture;
	bool passed;

	capture_begin(&capture);
	passed = RUN(fail_on_second_host, .hosts = "01", .no_root_info = true);
	capture_end(&capture);
	EXPECT_FALSE(passed);
	EXPECT_CONTAINS(capture.text, "rank 1: this_host() is 1, not 0");
}

TEST_RANKS(survivors_still_meet, .hosts = "011", .no_root_info = true, .one_is_killed = true)
{
	if (rank->id == 1)
		raise(SIGKILL);
	MUST_EQ(2, sum_over_ranks(rank, 1));
}

TEST_HARNESS_MAIN
