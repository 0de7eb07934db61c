// SPDX-License-Identifier: GPL-2.0-only
/* The ranks of the manual's ring.c, dealt to the hosts. */
#include <harness.h>

#include "hosts.h"

#define main ring_on_one_host
#include "../../Documentation/examples/ring.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

/* The example begins with aclInit(), which needs a process that has not called it. */
TEST_RANKS(the_example_passes, .size = RANKS, .no_comm = true)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		exit(run_rank(rank->id, rank->root_info));
	MUST_EQ(child, waitpid(child, &status, 0));
	MUST_EQ(0, status);
}

TEST_HARNESS_MAIN
