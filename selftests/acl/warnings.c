// SPDX-License-Identifier: GPL-2.0-only
/* What the vendor's reference rules out. Each warns, or fails under FERRY_STRICT. */
#include "acl_helpers.h"

FIXTURE(rule)
{
	struct capture capture;
};

FIXTURE_VARIANT(rule)
{
	bool strict;
};

FIXTURE_VARIANT_ADD(rule, lenient){ false };
FIXTURE_VARIANT_ADD(rule, strict){ true };

FIXTURE_SETUP(rule)
{
	setenv("FERRY_STRICT", variant->strict ? "1" : "0", 1);
	ASSERT_ACL(aclrtSetDevice(0));
}

FIXTURE_TEARDOWN(rule)
{
}

#define EXPECT_RULED_OUT(code, call, part)                                                   \
	do {                                                                                 \
		capture_begin(&self->capture);                                               \
		EXPECT_EQ(variant->strict ? (code) : 0, call);                               \
		EXPECT_CONTAINS(capture_end(&self->capture), part);                          \
		EXPECT_CONTAINS(self->capture.text, variant->strict ? "STRICT" : "warning"); \
	} while (0)

TEST_F(rule, an_event_without_sync_is_not_for_streams)
{
	aclrtEventWaitStatus status;
	aclrtEvent event;

	ASSERT_ACL(aclrtCreateEventWithFlag(&event, ACL_EVENT_TIME_LINE));
	ASSERT_ACL(aclrtRecordEvent(event, NULL));
	EXPECT_RULED_OUT(107000, aclrtStreamWaitEvent(NULL, event), "without ACL_EVENT_SYNC");
	EXPECT_RULED_OUT(107000, aclrtResetEvent(event, NULL), "aclrtResetEvent");
	EXPECT_RULED_OUT(107000, aclrtQueryEventWaitStatus(event, &status), "WaitStatus");

	capture_begin(&self->capture);
	EXPECT_EQ(variant->strict ? 107000 : 0, aclrtStreamWaitEvent(NULL, event));
	EXPECT_EQ(0, count_occurrences(capture_end(&self->capture), "warning"));
}

TEST_F(rule, an_extended_event_has_fewer_uses)
{
	aclrtEventStatus status;
	aclrtEvent event;

	ASSERT_ACL(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC));
	EXPECT_RULED_OUT(107000, aclrtResetEvent(event, NULL), "aclrtCreateEventExWithFlag");
	EXPECT_RULED_OUT(107000, aclrtQueryEvent(event, &status), "aclrtQueryEvent");
	ASSERT_ACL(aclrtCreateEventExWithFlag(&event, ACL_EVENT_TIME_LINE));
	EXPECT_RULED_OUT(107000, aclrtStreamWaitEvent(NULL, event), "without ACL_EVENT_SYNC");
}

TEST_F(rule, the_external_flag_stands_alone)
{
	const uint32_t flags = ACL_EVENT_EXTERNAL | ACL_EVENT_SYNC;
	aclrtEvent event;

	EXPECT_RULED_OUT(107000, aclrtCreateEventWithFlag(&event, flags), "ACL_EVENT_EXTERNAL");
	EXPECT_RULED_OUT(107000, aclrtCreateEventExWithFlag(&event, flags), "ACL_EVENT_EXTERNAL");
}

TEST_F(rule, the_permitted_uses_of_events_are_silent)
{
	aclrtEventWaitStatus status;
	aclrtEvent events[4];

	capture_begin(&self->capture);
	EXPECT_EQ(0, aclrtCreateEvent(&events[0]));
	EXPECT_EQ(0, aclrtCreateEventWithFlag(&events[1], ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE));
	EXPECT_EQ(0, aclrtCreateEventExWithFlag(&events[2], ACL_EVENT_SYNC));
	EXPECT_EQ(0, aclrtCreateEventExWithFlag(&events[3], ACL_EVENT_IPC));
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(0, aclrtRecordEvent(events[i], NULL) ?:
				     aclrtStreamWaitEvent(NULL, events[i]));
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, aclrtQueryEventWaitStatus(events[i], &status) ?:
				     aclrtResetEvent(events[i], NULL));
	EXPECT_EQ(0, aclrtCreateEventWithFlag(&events[0], ACL_EVENT_EXTERNAL));
	EXPECT_STREQ("", capture_end(&self->capture));
}

static aclError ask_granularity(aclrtPhysicalMemProp properties)
{
	size_t granularity;

	properties.memAttr = ACL_HBM_MEM_HUGE;
	properties.location.type = ACL_MEM_LOCATION_TYPE_DEVICE;
	return aclrtMemGetAllocationGranularity(&properties, 0, &granularity);
}

#define ASK_WITH(field) ask_granularity((aclrtPhysicalMemProp){ field })

TEST_F(rule, every_field_of_a_property_is_checked)
{
	EXPECT_EQ(0, ASK_WITH(.reserve = 0));
	EXPECT_RULED_OUT(100000, ASK_WITH(.handleType = 7), "prop->handleType is 7");
	EXPECT_RULED_OUT(100000, ASK_WITH(.allocationType = 7), "prop->allocationType is 7");
	EXPECT_RULED_OUT(100000, ASK_WITH(.reserve = 7), "prop->reserve is 7");
}

TEST_HARNESS_MAIN
