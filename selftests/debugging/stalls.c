// SPDX-License-Identifier: GPL-2.0-only
/* Stall reports. */
#include "jobs.h"

#define REPORT "ferry: stall:"

/* Synchronises in short waits until stderr holds @part. */
static void await_report(struct capture *capture, aclrtStream stream, const char *part)
{
	while (!strstr(capture_peek(capture), part) &&
	       ferry_stream_synchronize(stream, 1000) == -ETIME)
		;
}

TEST(ring_of_sends_shows_its_cycle)
{
	struct capture capture;
	char expected[256];
	struct rank self;

	setenv("FERRY_STALL", "0.3", 1);
	ASSERT_EQ(0, start_ranks(&self, 3));
	/* Rank 0 sends last, so that its report finds the others waiting. */
	if (self.id) {
		HcclSend(self.memory, 100 + self.id, HCCL_DATA_TYPE_INT8, (self.id + 1) % 3,
			 self.comm, self.stream);
		ferry_stream_query(self.stream);
		pause();
	}
	for (FILE *sink = fopen("/dev/null", "w"); ferry_print_waits(sink) < 2;)
		sched_yield();
	ASSERT_EQ(0, HcclSend(self.memory, 100, HCCL_DATA_TYPE_INT8, 1, self.comm, self.stream));
	capture_begin(&capture);
	await_report(&capture, self.stream, "cycle");
	capture_end(&capture);

	snprintf(expected, sizeof(expected), "HcclSend: rank 2 sends 102 bytes to rank 0 (pid %d)",
		 getpid());
	EXPECT_CONTAINS(capture.text, expected);
	snprintf(
		expected, sizeof(expected),
		"cycle: rank 0 (pid %d) -> rank 1 (pid %d) -> rank 2 (pid %d) -> rank 0 (pid %d)\n",
		self.pids[0], self.pids[1], self.pids[2], self.pids[0]);
	EXPECT_CONTAINS(capture.text, expected);
	for (int id = 1; id < 3; id++) {
		kill(self.pids[id], SIGKILL);
		child_status(self.pids[id]);
	}
}

TEST(the_item_that_waits_is_named)
{
	HcclSendRecvItem items[2];
	struct capture capture;
	struct rank self;

	setenv("FERRY_STALL", "0.2", 1);
	ASSERT_EQ(0, start_ranks(&self, 2));
	items[0] = item(&self, self.id ? HCCL_RECV : HCCL_SEND, 0, 8, !self.id);
	items[1] = item(&self, HCCL_RECV, 8, 77, 1);
	if (self.id) {
		run_batch(&self, items, 1);
		pause();
	}
	ASSERT_EQ(0, HcclBatchSendRecv(items, 2, self.comm, self.stream));
	capture_begin(&capture);
	await_report(&capture, self.stream, "item 1");
	EXPECT_CONTAINS(capture_end(&capture), "item 1: rank 0 receives 77 bytes from rank 1");
	EXPECT_EQ(0, count_occurrences(capture.text, "cycle"));
	kill(self.pids[1], SIGKILL);
	child_status(self.pids[1]);
}

TEST(same_items_in_one_batch_finish)
{
	HcclSendRecvItem items[2];
	struct rank self;

	ASSERT_EQ(0, start_ranks(&self, 2));
	items[0] = item(&self, HCCL_SEND, 0, 100, !self.id);
	items[1] = item(&self, HCCL_RECV, 100, 100, !self.id);
	if (self.id)
		_exit(!!run_batch(&self, items, 2));
	EXPECT_EQ(0, run_batch(&self, items, 2));
	EXPECT_EQ(0, child_status(self.pids[1]));
}

TEST(swapped_tensors_fail_on_both_ranks_with_both_sizes)
{
	HcclSendRecvItem items[2];
	struct rank self;
	const char *message;
	bool told;

	ASSERT_EQ(0, start_ranks(&self, 2));
	items[self.id] = item(&self, self.id ? HCCL_RECV : HCCL_SEND, 0, 4096, !self.id);
	items[!self.id] = item(&self, self.id ? HCCL_RECV : HCCL_SEND, 4096, 512, !self.id);
	told = run_batch(&self, items, 2) == ACL_ERROR_RT_INTERNAL_ERROR &&
	       (message = aclGetRecentErrMsg()) && strstr(message, "4096") &&
	       strstr(message, "512");
	if (self.id)
		_exit(!told);
	EXPECT_TRUE(told);
	EXPECT_EQ(0, child_status(self.pids[1]));
}

TEST(stream_behind_an_event_is_followed_and_reported_once)
{
	ferry_stream_t first, second;
	struct capture capture;
	ferry_event_t event;
	struct gate gate;

	setenv("FERRY_STALL", "0.1", 1);
	ASSERT_EQ(0, ferry_stream_create(0, &first) || ferry_stream_create(0, &second) ||
			     ferry_event_create(&event) || gate_close(&gate, first) ||
			     ferry_event_record(event, first) ||
			     ferry_stream_wait_event(second, event));
	capture_begin(&capture);
	await_report(&capture, second, REPORT);
	ferry_stream_synchronize(second, 500);
	EXPECT_EQ(1, count_occurrences(capture_end(&capture), REPORT));
	EXPECT_CONTAINS(capture.text, "stream 2, ferry_stream_wait_event: it waits for stream 1");
	EXPECT_CONTAINS(capture.text, "stream 1, ferry_stream_call");
	EXPECT_EQ(0, count_occurrences(capture.text, "cycle"));
}

static int wait_half_a_second(void *stream)
{
	return ferry_stream_synchronize(stream, 500) != -ETIME;
}

static int signal_done(void *done)
{
	return sem_post(done);
}

TEST(library_threads_report_nothing)
{
	ferry_stream_t first, second;
	struct capture capture;
	struct gate gate;
	sem_t done;

	setenv("FERRY_STALL", "0.05", 1);
	sem_init(&done, 0, 0);
	capture_begin(&capture);
	if (!ferry_stream_create(0, &first) && !ferry_stream_create(0, &second) &&
	    !gate_close(&gate, first) && !ferry_stream_call(second, wait_half_a_second, first) &&
	    !ferry_stream_call(second, signal_done, &done))
		sem_wait(&done);
	EXPECT_CONTAINS(capture_end(&capture), "did not finish");
	EXPECT_EQ(0, count_occurrences(capture.text, REPORT));
}

/* The wait outlasts the default of 10 s, and a report that is due comes before a wait returns. */
TEST(zero_turns_reports_off)
{
	struct capture capture;
	ferry_stream_t stream;
	struct gate gate;

	setenv("FERRY_STALL", "0", 1);
	ASSERT_EQ(0, ferry_stream_create(0, &stream) || gate_close(&gate, stream));
	gate_await(&gate);
	capture_begin(&capture);
	ferry_stream_synchronize(stream, 10500);
	EXPECT_CONTAINS(capture_end(&capture), "did not finish");
	EXPECT_EQ(0, count_occurrences(capture.text, REPORT));
}

/* Returns the report of rank 0, for which all others wait too or, in a pipeline, none. */
static const char *report_of_twelve(struct capture *capture, struct rank *self, bool ring)
{
	uint32_t peer;

	setenv("FERRY_STALL", "0.2", 1);
	if (start_ranks(self, MAX_RANKS))
		return NULL;
	peer = (self->id + 1) % MAX_RANKS;
	if (self->id && (peer || ring))
		HcclRecv(self->memory, 8, HCCL_DATA_TYPE_INT8, peer, self->comm, self->stream);
	if (self->id) {
		ferry_stream_query(self->stream);
		pause();
	}
	for (FILE *sink = fopen("/dev/null", "w"); ferry_print_waits(sink) < MAX_RANKS - 2 + ring;)
		sched_yield();
	HcclRecv(self->memory, 8, HCCL_DATA_TYPE_INT8, peer, self->comm, self->stream);
	capture_begin(capture);
	await_report(capture, self->stream, "HcclRecv");
	for (int id = 1; id < MAX_RANKS; id++) {
		kill(self->pids[id], SIGKILL);
		child_status(self->pids[id]);
	}
	return strstr(capture_end(capture), REPORT);
}

TEST(long_pipeline_gives_a_few_lines_with_the_cause_first)
{
	struct capture capture;
	char expected[128];
	struct rank self;
	const char *report = report_of_twelve(&capture, &self, false);

	ASSERT_NE(NULL, report);
	snprintf(expected, sizeof(expected),
		 "no progress\n  cause: rank 11 (pid %d) has not made the call that rank 10",
		 self.pids[11]);
	EXPECT_CONTAINS(report, expected);
	EXPECT_EQ(4, count_occurrences(report, "HcclRecv"));
	EXPECT_CONTAINS(report, "and 7 more of other processes");
}

TEST(long_cycle_comes_first_and_is_shortened)
{
	struct capture capture;
	struct rank self;
	const char *report = report_of_twelve(&capture, &self, true);

	ASSERT_NE(NULL, report);
	EXPECT_CONTAINS(report, "no progress\n  cycle: rank 0");
	EXPECT_CONTAINS(report, " -> 4 more -> rank 0");
	EXPECT_EQ(3, count_occurrences(report, "HcclRecv"));
}

TEST_HARNESS_MAIN
