// SPDX-License-Identifier: GPL-2.0-only
/* A job on one host pays nothing for the others, and one on several keeps its signal handlers. */
#include <signal.h>

#include "calls.h"
#include "capture.h"
#include "lan.h"
#include "process.h"

#define PATIENCE_SECONDS 30

struct costs {
	uint32_t sockets, threads;
};

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

/* ACL's own needs are met after this. ThreadSanitizer starts a thread along with the first other. */
static struct costs costs_before(struct rank *rank)
{
	pthread_t thread;

	OK(pthread_create(&thread, NULL, sleep_for_ever, NULL));
	OK(aclrtMemsetAsync(device_pattern(8, 0), 8, 0, 8, rank->stream));
	OK(aclrtSynchronizeStream(rank->stream));
	return (struct costs){ count_sockets(), count_threads() };
}

static void must_cost(struct costs costs)
{
	MUST_EQ(0, open_ports().count);
	MUST_EQ(costs.sockets, count_sockets());
	MUST_EQ(costs.threads, count_threads());
	MUST(!find_mapping("libucp"));
	MUST(!find_mapping("libferry-ucx"));
}

static void work(struct rank *rank)
{
	check_ring(ON(rank));
	cross_the_wire(rank);
}

static void pay_nothing(struct rank *rank)
{
	const struct costs costs = costs_before(rank);

	share_root_info(rank, 0);
	must_cost(costs);
	OK(join_by_root_info(rank));
	work(rank);
	must_cost(costs);
}

TEST(without_an_interface_nothing_is_paid)
{
	ASSERT_EQ(0, unsetenv("HCCL_SOCKET_IFNAME"));
	EXPECT_TRUE(RUN(pay_nothing, .hosts = "11", .no_root_info = true));
}

/* The root may still be saying goodbye when a rank's call returns. */
TEST_RANKS(with_an_interface_nothing_is_left, .hosts = "11", .no_root_info = true)
{
	const struct costs costs = costs_before(rank);
	double start;

	share_root_info(rank, 0);
	MUST_EQ(rank->id == 0, open_ports().count);
	OK(join_by_root_info(rank));
	work(rank);
	for (start = seconds(); seconds() - start < PATIENCE_SECONDS; usleep(10000)) {
		if (count_sockets() == costs.sockets && count_threads() == costs.threads)
			break;
	}
	must_cost(costs);
}

TEST_RANKS(a_table_of_this_host_alone_costs_nothing, .hosts = "11", .no_root_info = true)
{
	const struct costs costs = costs_before(rank);

	OK(join_by_table(rank));
	work(rank);
	must_cost(costs);
}

/* The first address is another guest's. The second is on the guests' LAN, and is nobody's. */
TEST_RANKS(a_table_of_other_hosts_sends_no_packet, .hosts = "00", .no_root_info = true)
{
	const char *const addresses[] = { host_address(1), "10.77.0.99" };
	const struct costs costs = costs_before(rank);
	struct recording job, launcher;
	int recorder = start_recording();

	meet(rank);
	OK(join_servers(rank, rank->id, 2, addresses));
	work(rank);
	meet(rank);
	stop_recording(rank, recorder, &job, &launcher);
	MUST_EQ(0, job.packets);
	must_cost(costs);
}

static void be_warned(struct rank *rank)
{
	struct capture capture;
	HcclRootInfo unused;
	HcclResult result;

	if (rank->id == 0) {
		capture_begin(&capture);
		result = HcclGetRootInfo(&unused);
		fputs(capture_end(&capture), stderr);
		OK(result);
		MUST(strstr(capture.text, "warning") && strstr(capture.text, rank->argument));
	}
	pay_nothing(rank);
}

TEST(an_unusable_name_or_address_only_warns)
{
	static const char *const settings[][2] = {
		{ "HCCL_IF_IP", "nonsense" },
		{ "HCCL_IF_IP", "10.77.0.99" },
		{ "HCCL_SOCKET_IFNAME", "nosuch0" },
	};

	ASSERT_EQ(0, setenv("FERRY_STRICT", "0", 1));
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		ASSERT_EQ(0, unsetenv("HCCL_IF_IP") || unsetenv("HCCL_SOCKET_IFNAME"));
		ASSERT_EQ(0, setenv(settings[i][0], settings[i][1], 1));
		EXPECT_TRUE(RUN(be_warned, .hosts = "00", .no_root_info = true,
				.argument = settings[i][0],
				.argument_bytes = strlen(settings[i][0]) + 1));
	}
}

static void ignore(int number)
{
}

/* Rank 0 has handlers of its own for the signals that UCX likes to take, and rank 1 has none. */
TEST_RANKS(ucx_takes_no_signal_handler, .hosts = "01", .no_root_info = true)
{
	static const int liked[] = { SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV, SIGPIPE };
	struct sigaction before[NSIG] = { 0 }, after;

	for (size_t i = 0; rank->id == 0 && i < COUNT_OF(liked); i++)
		MUST(signal(liked[i], ignore) != SIG_ERR);
	/* Ferry's own guard on device memory takes SIGSEGV at the first allocation. */
	costs_before(rank);
	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &before[number]);
	share_root_info(rank, 0);
	OK(join_by_root_info(rank));
	work(rank);
	MUST(find_mapping("libucp"));
	for (int number = 1; number < NSIG; number++) {
		if (sigaction(number, NULL, &after))
			continue;
		MUST_EQ(number, after.sa_handler == before[number].sa_handler ? number : 0);
	}
}

TEST_HARNESS_MAIN
