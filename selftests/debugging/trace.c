// SPDX-License-Identifier: GPL-2.0-only
/* FERRY_TRACE, read back with a strict JSON parser. */
#include "jobs.h"

#include <limits.h>

#include <hcomm/hcomm_primitives.h>
#include <jansson.h>

static const char *scratch(void)
{
	return getenv("FERRY_SCRATCH") ?: "/tmp";
}

static void start_tracing(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/trace-%%p.json", scratch());
	setenv("FERRY_TRACE", path, 1);
}

static json_t *load_events(pid_t pid)
{
	char path[PATH_MAX];
	json_t *trace;

	snprintf(path, sizeof(path), "%s/trace-%d.json", scratch(), pid);
	trace = json_load_file(path, JSON_REJECT_DUPLICATES, NULL);
	unlink(path);
	return json_object_get(trace, "traceEvents");
}

/* A member of an event, or else of its arguments. */
static json_t *field(json_t *event, const char *key)
{
	return json_object_get(json_object_get(event, "args"), key) ?: json_object_get(event, key);
}

static double number(json_t *event, const char *key)
{
	return json_number_value(field(event, key));
}

static const char *text(json_t *event, const char *key)
{
	return json_string_value(field(event, key)) ?: "";
}

/* Returns the last event whose @key is @value, and counts them. */
static json_t *find(json_t *events, const char *key, const char *value, int *count)
{
	json_t *event, *found = NULL;
	size_t index;

	json_array_foreach(events, index, event) {
		if (strcmp(text(event, key), value) != 0)
			continue;
		found = event;
		if (count)
			++*count;
	}
	return found;
}

TEST(arrows_join_sends_to_receives)
{
	json_t *sender, *receiver, *send, *receive, *tail, *head;
	HcclSendRecvItem message;
	struct rank self;

	start_tracing();
	ASSERT_EQ(0, start_ranks(&self, 2));
	message = item(&self, self.id ? HCCL_RECV : HCCL_SEND, 0, 1234, !self.id);
	if (self.id)
		_exit(!!run_batch(&self, &message, 1));
	ASSERT_EQ(0, run_batch(&self, &message, 1));
	ASSERT_EQ(0, child_status(self.pids[1]));
	sender = load_events(self.pids[0]);
	receiver = load_events(self.pids[1]);

	send = find(sender, "op", "send", NULL);
	receive = find(receiver, "op", "receive", NULL);
	EXPECT_STREQ("HcclBatchSendRecv", text(send, "name"));
	EXPECT_STREQ("sio", text(send, "link"));
	EXPECT_EQ(1, (int)number(send, "peer"));
	EXPECT_EQ(1234, (int)number(receive, "bytes"));
	EXPECT_EQ(self.pids[1], (int)number(receive, "pid"));

	tail = find(sender, "ph", "s", NULL);
	head = find(receiver, "ph", "f", NULL);
	ASSERT_TRUE(tail && head);
	EXPECT_STREQ(text(tail, "id"), text(head, "id"));
	EXPECT_TRUE(number(tail, "ts") <= number(head, "ts"));
	EXPECT_TRUE(number(head, "tid") == number(receive, "tid"));
	EXPECT_TRUE(number(head, "ts") >= number(receive, "ts"));
}

TEST(each_stream_has_a_track_and_no_operation_is_lost)
{
	ferry_stream_t first, second;
	json_t *events;
	int fills = 0;
	char *memory;
	pid_t child;

	start_tracing();
	child = fork();
	if (!child) {
		/* The second stream is never waited for, so it is left to the exit. */
		ferry_stream_create(0, &first);
		ferry_stream_create(0, &second);
		ferry_alloc(0, 64, (void **)&memory);
		ferry_stream_copy(second, memory, memory + 32, 32);
		for (int i = 0; i < 1000; i++)
			ferry_stream_fill(first, memory, 1, 7);
		exit(!!ferry_stream_synchronize(first, -1));
	}
	ASSERT_EQ(0, child_status(child));
	events = load_events(child);
	EXPECT_TRUE(number(find(events, "name", "ferry_stream_fill", &fills), "tid") ==
		    number(find(events, "name", "stream 1", NULL), "tid"));
	EXPECT_EQ(1000, fills);
	EXPECT_EQ(32, (int)number(find(events, "name", "ferry_stream_copy", NULL), "bytes"));
	EXPECT_NE(NULL, find(events, "name", "stream 2", NULL));
}

TEST(failures_keep_their_words)
{
	HcclSendRecvItem items[2];
	struct rank self;

	start_tracing();
	ASSERT_EQ(0, start_ranks(&self, 2));
	items[0] = item(&self, self.id ? HCCL_RECV : HCCL_SEND, 0, 8, !self.id);
	items[1] = item(&self, self.id ? HCCL_RECV : HCCL_SEND, 8, 8 + self.id, !self.id);
	if (self.id)
		_exit(!run_batch(&self, items, 2));
	EXPECT_NE(0, run_batch(&self, items, 2));
	EXPECT_CONTAINS(ferry_last_error(), "HcclBatchSendRecv item 1");
	EXPECT_EQ(0, child_status(self.pids[1]));
	EXPECT_NE(NULL,
		  find(load_events(self.pids[0]), "error", "the two ends differ in length", NULL));
	EXPECT_NE(NULL,
		  find(load_events(self.pids[1]), "error", "the two ends differ in length", NULL));
}

TEST(file_entries_are_traced)
{
	struct load load;
	json_t *slice;
	int count = 0;

	start_tracing();
	ASSERT_EQ(0, start_load(&load) || finish_load(&load));
	slice = find(load_events(getpid()), "name", "hipFileBatchIOSubmit", &count);
	EXPECT_EQ(LOAD_ENTRIES, count);
	EXPECT_EQ(LOAD_BYTES, (int)number(slice, "bytes"));
}

TEST(tags_are_escaped)
{
	static const char tag[] = "a\"b\\c\n\xc3\xa9\xff\xed\xa0\x80";
	ThreadHandle thread;
	struct rank self;

	start_tracing();
	ASSERT_EQ(0, start_ranks(&self, 1));
	ASSERT_EQ(0, HcclThreadAcquireWithStream(self.comm, COMM_ENGINE_CPU_TS, self.stream, 0,
						 &thread));
	ASSERT_EQ(0, HcommBatchModeStart(tag) ||
			     HcommLocalCopyOnThread(thread, self.memory, self.memory + 8, 8) ||
			     HcommBatchModeEnd(tag) || aclrtSynchronizeStream(self.stream));
	/* Bytes that are not UTF-8 come out as the code points of their values. */
	EXPECT_STREQ("a\"b\\c\n\u00e9\u00ff\u00ed\u00a0\xc2\x80",
		     text(find(load_events(getpid()), "op", "copy", NULL), "tag"));
}

TEST(async_errors_stay_with_their_communicator)
{
	int32_t devices[2][2] = { { 0, 1 }, { 2, 3 } };
	aclrtStream streams[2];
	HcclComm comms[4];
	HcclResult error;
	void *memory[2];

	start_tracing();
	ASSERT_EQ(0, HcclCommInitAll(2, devices[0], comms) ||
			     HcclCommInitAll(2, devices[1], comms + 2));
	for (int rank = 0; rank < 2; rank++) {
		ASSERT_EQ(0, aclrtSetDevice(rank) || aclrtCreateStream(&streams[rank]) ||
				     ferry_alloc(rank, 64, &memory[rank]));
		/* The message then gets the trace's slot 3, which is an idle communicator's number. */
		for (int i = 0; i < 3; i++)
			ASSERT_EQ(0, ferry_stream_fill(streams[rank], memory[rank], 0, 64));
	}
	ASSERT_EQ(0, HcclSend(memory[0], 64, HCCL_DATA_TYPE_INT8, 1, comms[0], streams[0]) ||
			     HcclRecv(memory[1], 32, HCCL_DATA_TYPE_INT8, 0, comms[1], streams[1]));
	while (!ferry_stream_query(streams[0]) || !ferry_stream_query(streams[1]))
		sched_yield();
	for (int i = 0; i < 4; i++) {
		ASSERT_EQ(0, HcclGetCommAsyncError(comms[i], &error));
		EXPECT_EQ(i < 2 ? HCCL_E_REMOTE : HCCL_SUCCESS, error);
	}
	EXPECT_NE(NULL, find(load_events(getpid()), "op", "send", NULL));
}

TEST(reports_of_waits_keep_their_tags)
{
	ThreadHandle thread;
	struct rank self;
	char *report = NULL;
	size_t length;
	FILE *out = open_memstream(&report, &length);

	start_tracing();
	ASSERT_EQ(0, start_ranks(&self, 1));
	ASSERT_EQ(0, HcclThreadAcquireWithStream(self.comm, COMM_ENGINE_CPU_TS, self.stream, 1,
						 &thread));
	ASSERT_EQ(0, HcommBatchModeStart("layer 7") ||
			     HcommThreadNotifyWaitOnThread(thread, 0, 600) ||
			     HcommBatchModeEnd("layer 7"));
	while (!ferry_stream_query(self.stream) && !ferry_print_waits(out))
		sched_yield();
	fclose(out);
	EXPECT_CONTAINS(report, "item 0 in \"layer 7\"");
	EXPECT_NE(NULL, load_events(getpid()));
}

/* The high slots use bits of the cookie that lie next to its call and its item. */
TEST(every_slot_keeps_its_operation)
{
	enum {
		SLOTS = 16384
	};
	static struct ferry_op ops[SLOTS];
	struct ferry_location place;
	ferry_stream_t stream;
	json_t *events, *event;
	size_t index;
	void *memory;
	int right = 0;

	start_tracing();
	ASSERT_EQ(0, ferry_stream_create(0, &stream) || ferry_alloc(0, 64, &memory) ||
			     ferry_locate(memory, 64, &place));
	for (int i = 0; i < SLOTS; i++)
		ops[i] = (struct ferry_op){ .opcode = FERRY_OP_FILL,
					    .dst = place.handle,
					    .length = 1 + i % 61 };
	ASSERT_EQ(0,
		  ferry_stream_submit(stream, ops, SLOTS) || ferry_stream_synchronize(stream, -1));
	events = load_events(getpid());
	json_array_foreach(events, index, event)
		right += !strcmp(text(event, "name"), "ferry_stream_submit") &&
			 (int)number(event, "bytes") == 1 + (int)number(event, "item") % 61;
	EXPECT_EQ(SLOTS, right);
}

TEST(ranks_that_share_a_name_get_a_file_each)
{
	char shared[PATH_MAX], own[PATH_MAX];
	HcclSendRecvItem message;
	struct capture capture;
	struct rank self;

	snprintf(shared, sizeof(shared), "%s/shared.json", scratch());
	setenv("FERRY_TRACE", shared, 1);
	capture_begin(&capture);
	ASSERT_EQ(0, start_ranks(&self, 2));
	message = item(&self, self.id ? HCCL_RECV : HCCL_SEND, 0, 1234, !self.id);
	if (self.id)
		_exit(!!run_batch(&self, &message, 1));
	ASSERT_EQ(0, run_batch(&self, &message, 1) || child_status(self.pids[1]));
	snprintf(own, sizeof(own), "%s/shared.%d.json", scratch(), self.pids[1]);
	EXPECT_CONTAINS(capture_end(&capture), own);
	EXPECT_NE(NULL, find(json_object_get(json_load_file(shared, 0, NULL), "traceEvents"), "op",
			     "send", NULL));
	EXPECT_NE(NULL, find(json_object_get(json_load_file(own, 0, NULL), "traceEvents"), "op",
			     "receive", NULL));
	unlink(shared);
	unlink(own);
}

TEST_HARNESS_MAIN
