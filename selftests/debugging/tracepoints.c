// SPDX-License-Identifier: GPL-2.0-only
/* The driver's tracepoints, in a tracefs instance that leaves the machine's own tracing alone. */
#include "jobs.h"

#include <fcntl.h>
#include <sys/stat.h>

#define INSTANCE "/sys/kernel/tracing/instances/ferry-selftest"

FIXTURE(tracefs)
{
	char text[16384];
};

FIXTURE_SETUP(tracefs)
{
	int file;

	if (access("/sys/kernel/tracing/instances", F_OK))
		SKIP(return, "the kernel has no tracefs");
	ASSERT_TRUE(!mkdir(INSTANCE, 0700) || errno == EEXIST);
	file = open(INSTANCE "/events/ferry/enable", O_WRONLY);
	ASSERT_EQ(1, write(file, "1", 1));
	close(file);
}

FIXTURE_TEARDOWN(tracefs)
{
	EXPECT_EQ(0, rmdir(INSTANCE));
}

TEST_F(tracefs, a_message_is_submitted_matched_and_completed)
{
	HcclSendRecvItem message;
	struct rank rank;
	FILE *trace;

	ASSERT_EQ(0, start_ranks(&rank, 2));
	message = item(&rank, rank.id ? HCCL_SEND : HCCL_RECV, 0, 1234, !rank.id);
	if (rank.id)
		_exit(!!run_batch(&rank, &message, 1));
	ASSERT_EQ(0, run_batch(&rank, &message, 1));
	ASSERT_EQ(0, child_status(rank.pids[1]));

	trace = fopen(INSTANCE "/trace", "r");
	ASSERT_NE(NULL, trace);
	self->text[fread(self->text, 1, sizeof(self->text) - 1, trace)] = '\0';
	fclose(trace);
	EXPECT_EQ(2, count_occurrences(self->text, "ferry_submit: "));
	EXPECT_EQ(1, count_occurrences(self->text, "ferry_match: "));
	EXPECT_CONTAINS(self->text, "from=1 to=0 ");
	EXPECT_CONTAINS(self->text, "length=1234\n");
	EXPECT_EQ(2, count_occurrences(self->text, "ferry_complete: "));
	EXPECT_EQ(2, count_occurrences(self->text, "error=0\n"));
}

TEST_HARNESS_MAIN
