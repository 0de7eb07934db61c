// SPDX-License-Identifier: GPL-2.0-only
/* Events and notifies within one process. */
#include "fixture.h"

static aclrtEvent new_event(uint32_t flags)
{
	aclrtEvent event;

	must(aclrtCreateEventWithFlag(&event, flags));
	return event;
}

static bool is_complete(aclrtEvent event)
{
	aclrtEventRecordedStatus status;

	must(aclrtQueryEventStatus(event, &status));
	return status == 1;
}

TEST_F(acl, an_event_with_no_record_holds_nobody)
{
	aclrtEvent plain, extended;
	aclrtEventStatus status;
	float ms;

	ASSERT_ACL(aclrtCreateEvent(&plain));
	ASSERT_ACL(aclrtCreateEventExWithFlag(&extended, ACL_EVENT_SYNC));
	EXPECT_FALSE(is_complete(plain));
	EXPECT_TRUE(is_complete(extended));
	ASSERT_ACL(aclrtQueryEvent(plain, &status));
	EXPECT_EQ(1, status);
	EXPECT_EQ(0, aclrtSynchronizeEvent(plain));
	EXPECT_ACL(507000, aclrtEventElapsedTime(&ms, plain, plain), "not been recorded");

	ASSERT_ACL(aclrtStreamWaitEvent(self->stream, plain));
	ASSERT_ACL(aclrtStreamWaitEvent(self->stream, extended));
	EXPECT_EQ(0, aclrtSynchronizeStream(self->stream));
}

TEST_F(acl, a_wait_binds_to_the_latest_record)
{
	aclrtEvent event = new_event(ACL_EVENT_TIME_LINE);

	ASSERT_EQ(0, gate_close(&self->gate, self->stream));
	ASSERT_ACL(queue_copy(self->other, self->device, BYTES, self->stream));
	ASSERT_ACL(aclrtRecordEvent(event, self->stream));
	ASSERT_ACL(aclrtStreamWaitEvent(self->second, event));
	ASSERT_ACL(queue_copy(self->host, self->other, BYTES, self->second));
	EXPECT_FALSE(is_complete(event));
	EXPECT_ACL(507047, aclrtSynchronizeEventWithTimeout(event, 5), "timeout");
	EXPECT_ACL(107000, aclrtSynchronizeEventWithTimeout(event, 0), "0 ms");

	/* Neither a later record nor the event's end moves the wait. */
	ASSERT_ACL(aclrtRecordEvent(event, NULL));
	ASSERT_ACL(aclrtSynchronizeEvent(event));
	EXPECT_TRUE(is_complete(event));
	ASSERT_ACL(aclrtDestroyEvent(event));
	EXPECT_TRUE(is_held(self->second));

	gate_open(&self->gate);
	ASSERT_ACL(aclrtSynchronizeStream(self->second));
	EXPECT_TRUE(pattern_holds(self->host, BYTES, DEVICE_SEED));
}

TEST_F(acl, times_are_those_of_the_stream)
{
	aclrtEvent start = new_event(ACL_EVENT_TIME_LINE), end = new_event(ACL_EVENT_TIME_LINE);
	uint64_t from, to;
	float ms;

	ASSERT_ACL(aclrtRecordEvent(start, self->stream));
	ASSERT_ACL(aclrtSynchronizeEvent(start));
	ASSERT_EQ(0, gate_close(&self->gate, self->stream));
	ASSERT_ACL(aclrtRecordEvent(end, self->stream));
	EXPECT_ACL(107006, aclrtEventElapsedTime(&ms, start, end), "not reached");
	usleep(30000);
	gate_open(&self->gate);

	ASSERT_ACL(aclrtSynchronizeEvent(end));
	ASSERT_ACL(aclrtEventElapsedTime(&ms, start, end));
	EXPECT_LE(30, (int)ms);
	ASSERT_ACL(aclrtEventGetTimestamp(start, &from) || aclrtEventGetTimestamp(end, &to));
	EXPECT_GE(2, labs((long)(to - from) - (long)(ms * 1000)));
}

TEST_F(acl, a_reset_is_queued)
{
	aclrtEvent event = new_event(ACL_EVENT_SYNC);

	ASSERT_ACL(aclrtRecordEvent(event, self->stream));
	ASSERT_ACL(aclrtSynchronizeEvent(event));
	ASSERT_EQ(0, gate_close(&self->gate, self->second));
	ASSERT_ACL(aclrtResetEvent(event, self->second));
	EXPECT_TRUE(is_complete(event));
	gate_open(&self->gate);
	ASSERT_ACL(aclrtSynchronizeStream(self->second));
	EXPECT_FALSE(is_complete(event));
}

TEST_F(acl, a_sync_event_is_waited_for_before_its_record)
{
	aclrtEvent event = new_event(ACL_EVENT_SYNC);

	for (int round = 1; round <= 4; round++) {
		ASSERT_ACL(aclrtStreamWaitEvent(self->stream, event));
		ASSERT_ACL(aclrtResetEvent(event, self->stream));
		ASSERT_ACL(queue_copy(self->host + round, self->device + round, 1, self->stream));
		if (round % 2)
			EXPECT_TRUE(is_held(self->stream));
		ASSERT_ACL(aclrtMemsetAsync(self->device + round, 1, round, 1, self->second));
		ASSERT_ACL(aclrtRecordEvent(event, self->second));
	}
	ASSERT_ACL(aclrtSynchronizeStream(self->stream));
	EXPECT_EQ(0, memcmp(self->host + 1, "\1\2\3\4", 4));
}

TEST_F(acl, waits_for_a_sync_event_queue_ahead)
{
	aclrtEvent event = new_event(ACL_EVENT_SYNC);

	for (int round = 0; round < 3; round++) {
		ASSERT_ACL(aclrtStreamWaitEvent(self->stream, event));
		ASSERT_ACL(aclrtResetEvent(event, self->stream));
	}
	for (int round = 0; round < 3; round++) {
		EXPECT_TRUE(is_held(self->stream));
		ASSERT_ACL(aclrtRecordEvent(event, self->second));
		ASSERT_ACL(aclrtSynchronizeStream(self->second));
	}
	EXPECT_EQ(0, aclrtSynchronizeStream(self->stream));

	ASSERT_ACL(aclrtStreamWaitEvent(self->stream, event));
	ASSERT_ACL(aclrtDestroyEvent(event));
	EXPECT_ACL(507000, aclrtSynchronizeStream(self->stream), "aclrtStreamWaitEvent");
}

TEST_F(acl, an_early_wait_is_released_only_by_its_own_record)
{
	aclrtEvent event = new_event(ACL_EVENT_SYNC);
	aclrtStream waiters[] = { new_stream(), new_stream(), new_stream() };

	/* The first two wait for the first record, and the third for the second. */
	ASSERT_ACL(aclrtStreamWaitEvent(waiters[0], event));
	for (int i = 1; i < 3; i++) {
		ASSERT_ACL(aclrtStreamWaitEvent(waiters[i], event));
		ASSERT_ACL(aclrtResetEvent(event, waiters[i]));
	}
	ASSERT_EQ(0, gate_close(&self->gate, self->stream));
	ASSERT_ACL(aclrtRecordEvent(event, self->stream));
	ASSERT_ACL(aclrtRecordEvent(event, self->second));
	ASSERT_ACL(aclrtSynchronizeStream(self->second));
	ASSERT_TRUE(is_held(waiters[0]));
	ASSERT_TRUE(is_held(waiters[1]));
	EXPECT_EQ(0, aclrtSynchronizeStream(waiters[2]));

	/* Its record is queued, so the event's end does not fail a wait. */
	ASSERT_ACL(aclrtDestroyEvent(event));
	gate_open(&self->gate);
	EXPECT_EQ(0, aclrtSynchronizeDevice());
}

TEST_F(acl, bad_events_are_refused)
{
	aclrtEvent event = new_event(0);
	aclrtIpcEventHandle handle;

	EXPECT_ACL(107000, aclrtIpcGetEventHandle(event, &handle), "ACL_EVENT_IPC");
	ASSERT_ACL(aclrtDestroyEvent(event));
	EXPECT_ACL(107017, aclrtDestroyEvent(event), "event");
	EXPECT_ACL(107017, aclrtRecordEvent(self->stream, self->stream), "event");
	EXPECT_ACL(100000, aclrtRecordEvent(NULL, self->stream), "NULL");
	EXPECT_ACL(107000, aclrtCreateEventWithFlag(&event, 4), "0x4");
	EXPECT_ACL(107000, aclrtCreateEventWithFlag(&event, ACL_EVENT_IPC), "ExWithFlag");
	EXPECT_ACL(107000, aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC | 1), "no other flag");
}

TEST_F(acl, a_device_has_65536_events)
{
	aclrtEvent last, more;

	for (int i = 0; i < 65536; i++)
		ASSERT_ACL(aclrtCreateEvent(&last));
	EXPECT_ACL(207007, aclrtCreateEvent(&more), "65536");
	ASSERT_ACL(aclrtDestroyEvent(last));
	EXPECT_EQ(0, aclrtCreateEvent(&more));
}

TEST_F(acl, a_notify_holds_the_stream_and_is_cleared)
{
	aclrtNotify notify;

	ASSERT_ACL(aclrtCreateNotify(&notify, ACL_NOTIFY_DEFAULT));
	ASSERT_ACL(aclrtWaitAndResetNotify(notify, self->stream, 0));
	ASSERT_ACL(queue_copy(self->host, self->other, BYTES, self->stream));
	EXPECT_TRUE(is_held(self->stream));
	ASSERT_ACL(queue_copy(self->other, self->device, BYTES, self->second));
	ASSERT_ACL(aclrtRecordNotify(notify, self->second));
	ASSERT_ACL(aclrtSynchronizeStream(self->stream));
	EXPECT_TRUE(pattern_holds(self->host, BYTES, DEVICE_SEED));

	ASSERT_ACL(aclrtWaitAndResetNotify(notify, self->stream, 1));
	EXPECT_ACL(107020, aclrtSynchronizeStream(self->stream), "timed out after 1 s");
	ASSERT_ACL(aclrtDestroyNotify(notify));
	EXPECT_ACL(107017, aclrtRecordNotify(notify, self->stream), "notify");
	EXPECT_ACL(107000, aclrtCreateNotify(&notify, 2), "flags");
}

TEST_F(acl, two_records_of_a_notify_count_once)
{
	struct capture capture;
	aclrtNotify notify;

	ASSERT_ACL(aclrtCreateNotify(&notify, ACL_NOTIFY_DEFAULT));
	ASSERT_ACL(aclrtRecordNotify(notify, self->stream));
	ASSERT_ACL(aclrtRecordNotify(notify, self->stream));
	ASSERT_ACL(aclrtWaitAndResetNotify(notify, self->stream, 0));
	capture_begin(&capture);
	EXPECT_EQ(0, aclrtSynchronizeStream(self->stream));
	EXPECT_CONTAINS(capture_end(&capture), "recorded twice");
	ASSERT_ACL(aclrtWaitAndResetNotify(notify, self->stream, 0));
	EXPECT_TRUE(is_held(self->stream));
}

static int wait_status(aclrtEvent event)
{
	aclrtEventWaitStatus status;

	must(aclrtQueryEventWaitStatus(event, &status));
	return status;
}

TEST_F(acl, the_wait_status_is_that_of_all_waits_and_not_of_the_record)
{
	aclrtEvent event = new_event(ACL_EVENT_SYNC);
	aclrtStream slow = new_stream();
	struct gate behind;

	EXPECT_EQ(0, wait_status(event));
	ASSERT_EQ(0, gate_close(&self->gate, self->stream));
	ASSERT_ACL(aclrtRecordEvent(event, self->stream));
	EXPECT_EQ(0, wait_status(event));
	ASSERT_EQ(0, gate_close(&behind, slow));
	ASSERT_ACL(aclrtStreamWaitEvent(slow, event));
	ASSERT_ACL(aclrtStreamWaitEvent(self->second, event));
	EXPECT_EQ(1, wait_status(event));
	gate_open(&self->gate);
	ASSERT_ACL(aclrtSynchronizeStream(self->second));
	EXPECT_EQ(1, wait_status(event));
	gate_open(&behind);
	ASSERT_ACL(aclrtDestroyStream(slow));
	EXPECT_EQ(0, wait_status(event));
}

TEST_F(acl, the_wait_status_covers_an_early_wait_and_no_later_work)
{
	aclrtEvent event = new_event(ACL_EVENT_SYNC);

	ASSERT_ACL(aclrtStreamWaitEvent(self->second, event));
	ASSERT_EQ(0, gate_close(&self->gate, self->second));
	EXPECT_EQ(1, wait_status(event));
	ASSERT_ACL(aclrtRecordEvent(event, self->stream));
	ASSERT_ACL(aclrtSynchronizeStream(self->stream));
	gate_await(&self->gate);
	EXPECT_EQ(0, wait_status(event));
	gate_open(&self->gate);

	EXPECT_ACL(100000, aclrtQueryEventWaitStatus(event, NULL), "status");
	ASSERT_ACL(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC));
	EXPECT_ACL(207000, aclrtQueryEventWaitStatus(event, &(aclrtEventWaitStatus){ 0 }),
		   "ExWithFlag");
}

TEST_HARNESS_MAIN
