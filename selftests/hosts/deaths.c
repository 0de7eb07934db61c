// SPDX-License-Identifier: GPL-2.0-only
/* Ranks that are killed, cut off, or only stopped. The execution timeout is half an hour. */
#include <signal.h>
#include <sys/wait.h>

#include <harness.h>

#include "calls.h"
#include "lan.h"

#define STOP_SECONDS 12

/* The three survivors wait in a receive, in a send, and not at all. */
static void outlive(struct rank *rank)
{
	const uint32_t victim = *(const uint32_t *)rank->argument;
	const uint32_t role = (rank->id + rank->size - victim) % rank->size;
	char *buffer = device_pattern(MIB, 0), name[16];
	double death;

	MUST_EQ(HCCL_SUCCESS, async_error(rank));
	if (role == 1)
		OK(HcclRecv(buffer, MIB, U8, victim, ON(rank)));
	if (role == 2)
		OK(HcclSend(buffer, MIB, U8, victim, ON(rank)));
	submit(rank->stream);
	meet(rank);
	death = cluster_time();
	share(rank, victim, &death, sizeof(death));
	if (rank->id == victim)
		raise(SIGKILL);
	if (role < 3)
		MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	while (async_error(rank) != HCCL_E_REMOTE && cluster_time() - death < DEATH_NOTICED)
		usleep(10000);
	MUST(cluster_time() - death < DEATH_NOTICED);

	snprintf(name, sizeof(name), "rank %u", victim);
	if (role < 3)
		SAID(name, "has left");
	OK(HcclBarrier(ON(rank)));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID(name);

	/* Those that are left can still talk. */
	transfer(rank, (victim + 1) % rank->size, (victim + 3) % rank->size, 100);
	meet(rank);
}

static bool kill_rank(const char *hosts, uint32_t victim)
{
	return RUN(outlive, .hosts = hosts, .one_is_killed = true, .argument = &victim,
		   .argument_bytes = sizeof(victim));
}

/* Rank 3 has never exchanged a message with the ranks of the other host. */
TEST(a_killed_rank_fails_its_peers)
{
	EXPECT_TRUE(kill_rank("0011", 3));
}

TEST(so_does_the_root)
{
	EXPECT_TRUE(kill_rank("0011", 0));
}

TEST(so_does_the_only_rank_of_a_host)
{
	EXPECT_TRUE(kill_rank("0120", 1));
}

/* The child has copies of its parent's sockets, unless the library closes them. */
TEST_RANKS(a_child_does_not_hide_the_death_of_its_parent, .hosts = "01", .one_is_killed = true)
{
	double death;
	pid_t child = 0;

	check_ring(ON(rank));
	if (rank->id == 1) {
		child = fork();
		MUST(child >= 0);
		if (child == 0) {
			sleep(2 * DEATH_NOTICED);
			_exit(0);
		}
	}
	death = cluster_time();
	share(rank, 1, &death, sizeof(death));
	if (rank->id == 1)
		raise(SIGKILL);
	OK(HcclRecv(device_pattern(8, 0), 8, U8, 1, ON(rank)));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	MUST(cluster_time() - death < DEATH_NOTICED);
}

/* Host 1 is cut off while each rank waits for one on the other side, and nothing is under way. */
static void wait_across_cut(struct rank *rank)
{
	const uint32_t cutter = 2, peer = this_host() == 1 ? rank->id - 2 : 2 + rank->id % 2;
	const volatile double *when = NULL;
	double cut, failure;

	OK(HcclRecv(device_pattern(8, 0), 8, U8, peer, ON(rank)));
	cross_the_wire(rank);
	if (rank->id == cutter)
		when = cut_link(2);
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	failure = cluster_time();
	SAID(host_address(host_of(rank, peer)));
	MUST_EQ(HCCL_E_REMOTE, async_error(rank));
	cut = when ? *when : 0;
	share(rank, cutter, &cut, sizeof(cut));
	fprintf(stderr, "# rank %u failed %.1f s after the cut\n", rank->id, failure - cut);
	MUST(failure > cut - 1 && failure < cut + CUT_NOTICED);
}

SLOW_TEST(a_cut_link_fails_both_sides_and_names_the_other)
{
	EXPECT_TRUE(RUN(wait_across_cut, .hosts = "00112"));
}

static void stop_for_a_while(void)
{
	pid_t parent = getpid(), child = fork();

	MUST(child >= 0);
	if (child == 0) {
		kill(parent, SIGSTOP);
		sleep(STOP_SECONDS);
		_exit(kill(parent, SIGCONT));
	}
	MUST_EQ(child, waitpid(child, NULL, 0));
}

/* A debugger stops ranks 0 and 3, while more comes in for them than their sockets hold. */
static void wait_for_stopped_rank(struct rank *rank)
{
	const bool stops = rank->id == 0 || rank->id == 3;
	const uint32_t peer = rank->id ^ 2;
	char *buffer = device_pattern(16 * MIB, stops ? 0 : 9);
	double start = seconds();

	if (stops)
		OK(HcclRecv(buffer, 16 * MIB, U8, peer, ON(rank)));
	cross_the_wire(rank);
	if (stops)
		stop_for_a_while();
	else
		OK(HcclSend(buffer, 16 * MIB, U8, peer, ON(rank)));
	OK(HcclBarrier(ON(rank)));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(seconds() - start > CUT_NOTICED);
	MUST(holds_pattern(buffer, 16 * MIB, 9));
	MUST_EQ(HCCL_SUCCESS, async_error(rank));
	meet(rank);
}

SLOW_TEST(a_stopped_rank_is_not_taken_for_dead)
{
	ASSERT_EQ(0, setenv("FERRY_STALL", "0", 1));
	EXPECT_TRUE(RUN(wait_for_stopped_rank, .hosts = "0011"));
}

TEST_HARNESS_MAIN
