// SPDX-License-Identifier: GPL-2.0-only
/* Which ports a job opens, and what strangers can do to them. */
#include <arpa/inet.h>

#include <harness.h>

#include "../hccl/trials.h"
#include "calls.h"
#include "control.h"
#include "process.h"

#define DEFAULT_PORT 60000
#define CHOSEN_PORT 23450
#define PORT_RANGE 16
#define SILENT_CALLERS 100
#define BABBLERS 24

static void must_be_on_the_lan(const struct ports *ports)
{
	for (uint32_t i = 0; i < ports->count; i++)
		MUST_EQ(inet_addr(host_address(this_host())), ports->list[i].address);
}

static void must_listen_at(uint16_t base, struct ports ports)
{
	MUST_EQ(1, ports.count);
	must_be_on_the_lan(&ports);
	MUST(ports.list[0].number >= base && ports.list[0].number < base + PORT_RANGE);
}

static void listen_as_named(struct rank *rank)
{
	struct ports ports;

	if (rank->id == 0)
		must_listen_at(getenv("HCCL_IF_BASE_PORT") ? CHOSEN_PORT : DEFAULT_PORT,
			       open_ports());
	meet(rank);
	OK(join_by_root_info(rank));
	check_ring(ON(rank));
	ports = open_ports();
	must_be_on_the_lan(&ports);
}

TEST(every_port_is_on_the_named_interface)
{
	EXPECT_TRUE(RUN(listen_as_named, .hosts = "10", .no_comm = true));
}

static void choose_port(void)
{
	char text[8];

	snprintf(text, sizeof(text), "%d", CHOSEN_PORT);
	OK(setenv("HCCL_IF_BASE_PORT", text, 1));
}

/* The address wins over the name. */
TEST(every_port_is_on_the_named_address)
{
	choose_port();
	ASSERT_EQ(0, setenv("HCCL_SOCKET_IFNAME", "lo", 1));
	for (uint32_t id = 0; id < 2; id++)
		setenv_for_rank(id, "HCCL_IF_IP", host_address(id));
	EXPECT_TRUE(RUN(listen_as_named, .hosts = "01", .no_comm = true));
}

TEST_RANKS(the_root_of_a_table_follows_the_base_port, .hosts = "01", .no_root_info = true)
{
	struct joiner *root = NULL;
	bool found = false;

	choose_port();
	if (rank->id == 0)
		root = begin_join(rank, join_by_table);
	while (root && !found) {
		struct ports ports = await_open_ports();

		must_be_on_the_lan(&ports);
		for (uint32_t i = 0; i < ports.count; i++)
			found |= ports.list[i].number == CHOSEN_PORT;
	}
	meet(rank);
	OK(root ? finish_join(root) : join_by_table(rank));
	check_ring(ON(rank));
}

TEST_RANKS(a_port_that_is_taken_is_passed_over, .hosts = "001", .no_root_info = true)
{
	choose_port();
	share_root_info(rank, 0);
	share_root_info(rank, 1);
	if (rank->id < 2)
		MUST_EQ(CHOSEN_PORT + rank->id, open_ports().list[0].number);
	meet(rank);
	OK(join_by_root_info(rank));
	check_ring(ON(rank));
}

/* Every second one hangs up, and the others stay for as long as this process does. */
static void babble(uint32_t host, uint16_t port, uint32_t number)
{
	static const size_t sizes[] = { 1, 7, 64, 5000 };
	uint64_t random = first_seed() + number;
	int fd = call_host(host, port);
	uint8_t bytes[5000];

	MUST(fd >= 0);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = number % 3 ? next_random(&random) : -(number / 3 % 2);
	send_all(fd, bytes, sizes[number / 2 % COUNT_OF(sizes)]);
	if (number % 2)
		close(fd);
}

/* Each rank pesters the ports of the next. Returns how many ports all ranks have. */
static uint64_t pester(struct rank *rank)
{
	const uint32_t next = (rank->id + 1) % rank->size;
	struct ports own = open_ports(), all[MAX_JOB_RANKS];

	must_be_on_the_lan(&own);
	gather(rank, &own, sizeof(own), all);
	for (uint32_t i = 0; i < all[next].count; i++) {
		for (uint32_t number = 0; number < SILENT_CALLERS; number++)
			MUST(call_host(host_of(rank, next), all[next].list[i].number) >= 0);
		for (uint32_t number = 0; number < BABBLERS; number++)
			babble(host_of(rank, next), all[next].list[i].number, number);
	}
	return sum_over_ranks(rank, own.count);
}

/* If each silent caller cost the root two seconds, the test would run out of time. */
TEST_RANKS(strangers_do_not_hold_up_the_root, .hosts = "01", .no_comm = true)
{
	MUST_EQ(1, pester(rank));
	OK(join_by_root_info(rank));
	check_ring(ON(rank));
}

TEST_RANKS(strangers_do_not_hold_up_a_rank_that_waits, .hosts = "01", .no_root_info = true)
{
	struct joiner *root = rank->id == 0 ? begin_join(rank, join_by_table) : NULL;

	if (root)
		await_open_ports();
	MUST(pester(rank) > 0);
	OK(root ? finish_join(root) : join_by_table(rank));
	check_ring(ON(rank));
}

/* Every version begins a frame with these fields, so that the others can tell. */
struct frame_start {
	uint32_t magic;
	uint16_t version;
	uint16_t kind;
	uint8_t rest[100];
};

static struct frame_start frame_of_next_version(uint16_t root_port, int *fd)
{
	struct frame_start frame = { 0 };

	*fd = call_host(0, root_port);
	MUST(receive_all(*fd, &frame, offsetof(struct frame_start, rest)));
	frame.version++;
	return frame;
}

static uint16_t share_root_port(struct rank *rank)
{
	struct ports ports = open_ports();

	share(rank, 0, &ports, sizeof(ports));
	return ports.list[0].number;
}

TEST_RANKS(a_hello_of_another_version_is_turned_away, .hosts = "01", .no_comm = true)
{
	int fd;
	struct frame_start frame = frame_of_next_version(share_root_port(rank), &fd);

	frame.kind++;
	MUST(send_all(fd, &frame, sizeof(frame)));
	MUST(!receive_all(fd, &frame, sizeof(frame)));
	OK(join_by_root_info(rank));
	check_ring(ON(rank));
}

/* Rank 0 plays that root itself, at a port of its own. */
TEST_RANKS(a_root_of_another_version_is_named, .hosts = "01", .no_comm = true)
{
	HcclRootInfo root_info = *rank->root_info;
	uint16_t port = share_root_port(rank);
	int fd;
	const struct frame_start frame = frame_of_next_version(port, &fd);
	int listener = listen_here(&port);

	share(rank, 0, &port, sizeof(port));
	sprintf(strrchr(root_info.internal, '@'), "@%u", port);
	if (rank->id == 0) {
		MUST(send_all(accept_caller(listener), &frame, sizeof(frame)));
	} else {
		HcclResult result = HcclCommInitRootInfo(2, &root_info, 1, &rank->comm);

		MUST(result != HCCL_SUCCESS && result != HCCL_E_TIMEOUT);
		SAID("version", host_address(0));
	}
	meet(rank);
}

/* They come before the first message, and while one is under way. */
TEST_RANKS(strangers_do_not_harm_a_running_job, .hosts = "01")
{
	char *buffer = device_pattern(4 * MIB, rank->id ? 0 : 9);

	MUST(pester(rank) > 0);
	OK(HcclBroadcast(buffer, 4 * MIB, U8, 0, ON(rank)));
	submit(rank->stream);
	pester(rank);
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(buffer, 4 * MIB, 9));
	check_ring(ON(rank));
	MUST_EQ(HCCL_SUCCESS, async_error(rank));
	meet(rank);
}

TEST_HARNESS_MAIN
