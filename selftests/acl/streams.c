// SPDX-License-Identifier: GPL-2.0-only
/* Streams: order, waiting, failures, and waits on a word. */
#include "fixture.h"

static bool is_complete(aclrtStream stream)
{
	aclrtStreamStatus status;

	must(aclrtStreamQuery(stream, &status));
	return status == ACL_STREAM_STATUS_COMPLETE;
}

/* Queues a copy that fails when it runs, and not before, since its link is down. */
static void queue_failure(aclrtStream stream, char *local)
{
	void *remote;

	must(ferry_alloc(1, PAGE, &remote) || ferry_link_impair(FERRY_LINK_SIO, 1, 0));
	must(aclrtDeviceEnablePeerAccess(1, 0) || queue_copy(remote, local, PAGE, stream));
}

TEST_F(acl, ten_thousand_copies_queue_and_run_in_order)
{
	const size_t copies = 10000;

	ASSERT_EQ(0, gate_close(&self->gate, self->stream));
	for (size_t i = 0; i < copies; i++)
		ASSERT_ACL(queue_copy(self->device + i + 1, self->device + i, 1, self->stream));
	EXPECT_FALSE(is_complete(self->stream));
	EXPECT_TRUE(device_holds(self->device, BYTES, DEVICE_SEED));

	gate_open(&self->gate);
	ASSERT_ACL(aclrtSynchronizeStream(self->stream));
	EXPECT_TRUE(is_complete(self->stream));
	ASSERT_ACL(aclrtMemcpy(self->host, BYTES, self->device, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));
	for (size_t i = 0; i <= copies; i++)
		ASSERT_EQ(pattern_byte(0, DEVICE_SEED), (uint8_t)self->host[i]);
}

TEST_F(acl, the_default_stream_waits_for_no_other)
{
	ASSERT_EQ(0, gate_close(&self->gate, self->stream));
	ASSERT_ACL(queue_copy(self->device, self->host, BYTES, NULL));
	ASSERT_ACL(aclrtSynchronizeStream(NULL));
	EXPECT_TRUE(device_holds(self->device, BYTES, HOST_SEED));
}

TEST_F(acl, waits_can_time_out)
{
	ASSERT_EQ(0, gate_close(&self->gate, self->second));
	EXPECT_ACL(507046, aclrtSynchronizeStreamWithTimeout(self->second, 5), "timeout");
	EXPECT_ACL(507046, aclrtSynchronizeDeviceWithTimeout(5), "timeout");
	EXPECT_ACL(107000, aclrtSynchronizeStreamWithTimeout(self->second, 0), "0 ms");
	EXPECT_ACL(107000, aclrtSynchronizeStreamWithTimeout(self->second, -2), "-2 ms");
	EXPECT_ACL(107000, aclrtSynchronizeDeviceWithTimeout(-2), "-2 ms");

	ASSERT_ACL(queue_copy(self->host, self->device, BYTES, self->second));
	gate_open(&self->gate);
	ASSERT_ACL(aclrtSynchronizeDeviceWithTimeout(-1));
	EXPECT_TRUE(pattern_holds(self->host, BYTES, DEVICE_SEED));
}

TEST_F(acl, destroying_waits_unless_forced)
{
	aclrtStream default_stream;
	aclrtNotify never;

	ASSERT_ACL(queue_copy(self->host, self->device, BYTES, self->stream));
	ASSERT_ACL(aclrtDestroyStream(self->stream));
	EXPECT_TRUE(pattern_holds(self->host, BYTES, DEVICE_SEED));

	ASSERT_ACL(aclrtCreateNotify(&never, 0));
	ASSERT_ACL(aclrtWaitAndResetNotify(never, self->second, 0));
	ASSERT_ACL(queue_copy(self->host, self->other, BYTES, self->second));
	ASSERT_ACL(aclrtDestroyStreamForce(self->second));
	EXPECT_TRUE(pattern_holds(self->host, BYTES, DEVICE_SEED));

	EXPECT_ACL(107003, aclrtDestroyStream(self->stream), "stream");
	EXPECT_ACL(107003, aclrtSynchronizeStream(self), "stream");
	EXPECT_ACL(100000, aclrtDestroyStreamForce(NULL), "NULL");
	ASSERT_ACL(aclrtCtxGetCurrentDefaultStream(&default_stream));
	EXPECT_ACL(107000, aclrtDestroyStream(default_stream), "default stream");
}

TEST_F(acl, a_device_has_1984_streams)
{
	int32_t first_id, last_id;
	aclrtStream stream;

	/* The default stream and the fixture's two count. */
	for (int i = 3; i < 1984; i++)
		ASSERT_ACL(aclrtCreateStreamWithConfig(&stream, 99, ~0U));
	ASSERT_ACL(aclrtStreamGetId(self->stream, &first_id));
	ASSERT_ACL(aclrtStreamGetId(stream, &last_id));
	EXPECT_NE(first_id, last_id);
	EXPECT_ACL(207008, aclrtCreateStream(&stream), "1984");
	ASSERT_ACL(aclrtDestroyStream(self->stream));
	EXPECT_EQ(0, aclrtCreateStream(&stream));
}

TEST_F(acl, a_failure_is_reported_once_and_work_goes_on)
{
	queue_failure(self->stream, self->device);
	ASSERT_ACL(queue_copy(self->host, self->device, BYTES, self->stream));
	EXPECT_EQ(0, aclrtSynchronizeStream(self->second));
	EXPECT_ACL(507013, aclrtSynchronizeStream(self->stream), "aclrtMemcpyAsync");
	EXPECT_TRUE(pattern_holds(self->host, BYTES, DEVICE_SEED));
	EXPECT_EQ(0, aclrtSynchronizeStream(self->stream));

	queue_failure(self->stream, self->device);
	ASSERT_ACL(queue_copy(self->host, self->other, BYTES, self->second));
	EXPECT_ACL(507013, aclrtSynchronizeDevice(), "link is down");
	EXPECT_TRUE(pattern_holds(self->host, BYTES, OTHER_SEED));
}

TEST_F(acl, an_event_reports_a_failure_before_it)
{
	aclrtEvent before, after;

	ASSERT_ACL(aclrtCreateEvent(&before) || aclrtCreateEvent(&after));
	ASSERT_ACL(aclrtRecordEvent(before, self->stream));
	queue_failure(self->stream, self->device);
	ASSERT_ACL(aclrtRecordEvent(after, self->stream));
	EXPECT_EQ(0, aclrtSynchronizeEvent(before));
	EXPECT_ACL(507013, aclrtSynchronizeEvent(after), "link is down");
}

TEST_F(acl, stop_on_failure_stops_the_context)
{
	aclrtContext first, second;
	aclrtNotify never;

	EXPECT_ACL(107000, aclrtSetStreamFailureMode(self->stream, 2), "mode 2");
	ASSERT_ACL(aclrtSetStreamFailureMode(self->stream, ACL_STOP_ON_FAILURE));
	ASSERT_ACL(aclrtCreateNotify(&never, 0));
	ASSERT_ACL(aclrtWaitAndResetNotify(never, self->second, 0));
	ASSERT_EQ(0, gate_close(&self->gate, self->stream));
	queue_failure(self->stream, self->device);
	ASSERT_ACL(queue_copy(self->host, self->device, BYTES, self->stream));
	gate_open(&self->gate);

	EXPECT_ACL(507013, aclrtSynchronizeStream(self->stream), "link is down");
	EXPECT_TRUE(pattern_holds(self->host, BYTES, HOST_SEED));
	EXPECT_ACL(507013, aclrtSynchronizeStream(self->second), "ACL_STOP_ON_FAILURE");
	EXPECT_ACL(507013, queue_copy(self->host, self->device, 1, NULL), "stopped");

	ASSERT_ACL(aclrtGetCurrentContext(&first));
	ASSERT_ACL(aclrtCreateContext(&second, 0));
	EXPECT_EQ(0, aclrtMemsetAsync(self->other, 1, 0, 1, NULL));
	ASSERT_ACL(aclrtSetCurrentContext(first));

	ASSERT_ACL(aclrtSetStreamFailureMode(self->stream, ACL_CONTINUE_ON_FAILURE));
	ASSERT_ACL(queue_copy(self->host, self->device, BYTES, self->stream));
	EXPECT_EQ(0, aclrtSynchronizeStream(self->stream));
	EXPECT_TRUE(pattern_holds(self->host, BYTES, DEVICE_SEED));
}

TEST_F(acl, abort_drops_work_and_leaves_the_stream_usable)
{
	ASSERT_ACL(aclrtMemset(self->other, 8, 0, 8));
	ASSERT_ACL(aclrtValueWait(self->other, 1, ACL_STREAM_WAIT_VALUE_EQ, self->stream));
	ASSERT_ACL(queue_copy(self->host, self->device, BYTES, self->stream));
	ASSERT_ACL(aclrtStreamAbort(self->stream));
	EXPECT_ACL(107023, aclrtSynchronizeStream(self->stream), "aborted");
	EXPECT_TRUE(pattern_holds(self->host, BYTES, HOST_SEED));

	ASSERT_ACL(queue_copy(self->host, self->device, BYTES, self->stream));
	ASSERT_ACL(aclrtSynchronizeStream(self->stream));
	EXPECT_TRUE(pattern_holds(self->host, BYTES, DEVICE_SEED));
}

TEST_F(acl, a_word_releases_a_wait_in_each_mode)
{
	static const struct {
		uint32_t mode;
		uint64_t value, holds, releases;
	} cases[] = {
		{ ACL_STREAM_WAIT_VALUE_GEQ, 5, UINT64_MAX, 6 },
		{ ACL_STREAM_WAIT_VALUE_EQ, 5, 6, 5 },
		{ ACL_STREAM_WAIT_VALUE_AND, 6, 9, 2 },
		{ ACL_STREAM_WAIT_VALUE_NOR, ~3ULL, 3, 1 },
	};
	char *word = self->device + 8;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ASSERT_ACL(aclrtValueWrite(word, cases[i].holds, 0, self->stream));
		ASSERT_ACL(aclrtSynchronizeStream(self->stream));
		ASSERT_ACL(aclrtValueWait(word, cases[i].value, cases[i].mode, self->stream));
		EXPECT_TRUE(is_held(self->stream));
		ASSERT_ACL(aclrtValueWrite(word, cases[i].releases, 0, self->second));
		ASSERT_ACL(aclrtSynchronizeStream(self->stream));
		EXPECT_EQ(cases[i].releases, device_byte(word));
	}

	EXPECT_ACL(107000, aclrtValueWait(word, 0, 4, self->stream), "flag 4");
	EXPECT_ACL(107000, aclrtValueWrite(word, 0, 1, self->stream), "flag");
	EXPECT_ACL(107000, aclrtValueWrite(word + 4, 0, 0, self->stream), "aligned");
	EXPECT_ACL(107000, aclrtValueWrite(self, 0, 0, self->stream), "not device memory");
	EXPECT_ACL(100000, aclrtValueWait(NULL, 0, 0, self->stream), "NULL");
}

TEST_HARNESS_MAIN
