// SPDX-License-Identifier: GPL-2.0-only
/* Stall reports that follow waits through other hosts. */
#include "calls.h"
#include "capture.h"

static void *synchronise(void *stream)
{
	OK(aclrtSetDevice(0));
	aclrtSynchronizeStream(stream);
	return NULL;
}

/* Returns the line of this rank's report that begins with @start, once all ranks have one. */
static const char *await_report(struct rank *rank, bool waits, const char *start)
{
	static struct capture capture;
	pthread_t waiter;
	char *line;

	submit(rank->stream);
	meet(rank);
	capture_begin(&capture);
	OK(pthread_create(&waiter, NULL, synchronise, rank->stream));
	while (waits && !strstr(capture_peek(&capture), "communicator"))
		usleep(10000);
	meet(rank);
	OK(aclrtStreamAbort(rank->stream));
	OK(pthread_join(waiter, NULL));
	line = strstr(capture_end(&capture), start);
	if (!waits)
		return NULL;
	if (!line || rank->id == 0)
		fprintf(stderr, "# rank %u reports: %s", rank->id, capture.text);
	MUST(line);
	return strsep(&line, "\n");
}

static void must_name(const struct rank *rank, const char *line, uint32_t id)
{
	char name[16];

	snprintf(name, sizeof(name), "rank %u ", id);
	MUST(strstr(line, name));
	snprintf(name, sizeof(name), "ferry-host%u", host_of(rank, id));
	MUST_EQ(host_of(rank, id) != this_host(), !!strstr(line, name));
}

static void all_send_first(struct rank *rank)
{
	const char *cycle;

	OK(HcclSend(device_pattern(8, 1), 8, U8, (rank->id + 1) % rank->size, ON(rank)));
	cycle = await_report(rank, true, "cycle: ");
	for (uint32_t id = 0; id < rank->size; id++)
		must_name(rank, cycle, id);
}

TEST(a_cycle_leads_through_other_hosts)
{
	ASSERT_EQ(0, setenv("FERRY_STALL", "1", 1));
	EXPECT_TRUE(RUN(all_send_first, .hosts = "0112"));
}

/* The last rank makes no call. */
static void wait_in_a_chain(struct rank *rank)
{
	const uint32_t last = rank->size - 1;
	const char *cause;

	if (rank->id != last)
		OK(HcclRecv(device_pattern(8, 0), 8, U8, rank->id + 1, ON(rank)));
	cause = await_report(rank, rank->id != last, "cause: ");
	if (cause)
		must_name(rank, cause, last);
}

TEST(a_chain_is_no_cycle)
{
	ASSERT_EQ(0, setenv("FERRY_STALL", "1", 1));
	EXPECT_TRUE(RUN(wait_in_a_chain, .hosts = "012"));
}

TEST_HARNESS_MAIN
