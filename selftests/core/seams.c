// SPDX-License-Identifier: GPL-2.0-only
/* What an observer and a sink see. This program has the library without debug/ linked into it. */
#include "core/memory/region.h"
#include "core/stream/sink.h"
#include "helpers.h"

#include <acl/acl.h>
#include <hip/hip_runtime_api.h>

#define MAX_SEEN 32

struct seen {
	enum shim_work_kind kind;
	uint32_t count;
	struct shim_mark mark;
	struct shim_mark awaited;
};

static struct seen works[MAX_SEEN];
static int work_count;
static struct shim_mark last_reached;

static void see_work(const struct shim_work *work, struct shim_mark mark)
{
	if (work_count < MAX_SEEN)
		works[work_count++] = (struct seen){ work->kind, work->count, mark, work->awaited };
}

static void see_wait(struct shim_mark mark, int err)
{
	if (!err)
		last_reached = mark;
}

static bool is_at(struct shim_mark mark, void *stream, uint64_t position)
{
	return mark.stream && mark.stream->object.handle == stream && mark.position == position;
}

/* Tells whether @later was told to wait for @earlier's @position, though it needed no operation. */
static bool saw_finished_ordering(void *later, void *earlier, uint64_t position)
{
	for (const struct seen *work = works; work < works + work_count; work++) {
		if (work->kind == SHIM_WORK_WAIT_MARK && !work->count &&
		    work->mark.stream->object.handle == later &&
		    is_at(work->awaited, earlier, position))
			return true;
	}
	return false;
}

FIXTURE(seams)
{
	void *memory;
};

FIXTURE_SETUP(seams)
{
	shim_observe(work_queued, see_work);
	shim_observe(mark_awaited, see_wait);
	ASSERT_EQ(0, aclrtSetDevice(0) || ferry_alloc(0, 64, &self->memory));
}

FIXTURE_TEARDOWN(seams)
{
}

TEST_F(seams, a_wait_for_finished_work_is_seen)
{
	for (int timed = 0; timed < 2; timed++) {
		hipStream_t first, second;
		hipEvent_t event;

		work_count = 0;
		ASSERT_EQ(0, hipStreamCreate(&first) || hipStreamCreate(&second) ||
				     hipEventCreateWithFlags(&event,
							     timed ? 0 : hipEventDisableTiming));
		ASSERT_EQ(0, hipMemsetAsync(self->memory, 0, 64, first) ||
				     hipEventRecord(event, first) || hipStreamSynchronize(first) ||
				     hipStreamWaitEvent(second, event, 0));
		EXPECT_EQ(timed ? SHIM_WORK_OPS : SHIM_WORK_MARK, works[1].kind);
		EXPECT_TRUE(is_at(works[1].mark, first, 1 + timed));
		EXPECT_TRUE(saw_finished_ordering(second, first, 1 + timed));
	}
}

TEST_F(seams, the_null_streams_order_is_seen)
{
	hipStream_t stream;
	void *null_stream;

	ASSERT_EQ(0, hipMemsetAsync(self->memory, 0, 64, NULL) || hipStreamSynchronize(NULL));
	null_stream = works[0].mark.stream->object.handle;
	ASSERT_EQ(0, hipStreamCreate(&stream) || hipMemsetAsync(self->memory, 0, 64, stream) ||
			     hipStreamSynchronize(stream) ||
			     hipMemsetAsync(self->memory, 0, 64, NULL));
	EXPECT_TRUE(saw_finished_ordering(stream, null_stream, 1));
	EXPECT_TRUE(saw_finished_ordering(null_stream, stream, 1));
}

TEST_F(seams, the_hosts_waits_for_finished_work_are_seen)
{
	aclrtEventRecordedStatus event_status;
	aclrtStreamStatus status;
	aclrtStream stream;
	aclrtEvent event;

	ASSERT_EQ(0, aclrtCreateStream(&stream) ||
			     aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC) ||
			     aclrtMemsetAsync(self->memory, 64, 0, 64, stream) ||
			     aclrtRecordEvent(event, stream) || aclrtSynchronizeStream(stream));
	for (int way = 0; way < 4; way++) {
		last_reached.stream = NULL;
		if (way == 0)
			ASSERT_EQ(0, aclrtSynchronizeStream(stream));
		if (way == 1)
			ASSERT_EQ(0, aclrtStreamQuery(stream, &status));
		if (way == 2)
			ASSERT_EQ(0, aclrtSynchronizeEvent(event));
		if (way == 3)
			ASSERT_EQ(0, aclrtQueryEventStatus(event, &event_status));
		EXPECT_TRUE(is_at(last_reached, stream, 2));
	}
}

TEST_F(seams, a_host_task_is_seen_as_one)
{
	ferry_stream_t stream;
	struct gate gate;

	ASSERT_EQ(0, ferry_stream_create(0, &stream) || gate_close(&gate, stream));
	EXPECT_EQ(1, work_count);
	EXPECT_EQ(SHIM_WORK_TASK, works[0].kind);
	EXPECT_EQ(0, ferry_stream_query(stream));
	EXPECT_EQ(NULL, last_reached.stream);
}

static int kinds_taken;

static int take_and_drop(struct shim_stream *stream, const struct shim_work *work,
			 uint64_t *position)
{
	kinds_taken |= 1 << work->kind;
	*position = 0;
	return 0;
}

static int add_sink(struct shim_stream *stream, uint32_t *records)
{
	static const struct shim_sink sink = { .take = take_and_drop };

	stream->sink = &sink;
	return 0;
}

TEST_F(seams, a_sink_takes_work_in_place_of_the_driver)
{
	hipStream_t stream;
	hipEvent_t event;
	char byte = 1;

	shim_observe(stream_creating, add_sink);
	ASSERT_EQ(0, hipStreamCreate(&stream) ||
			     hipEventCreateWithFlags(&event, hipEventDisableTiming) ||
			     hipMemsetAsync(self->memory, 7, 64, stream) ||
			     hipEventRecord(event, stream) || hipStreamWaitEvent(stream, event, 0));
	EXPECT_EQ(1 << SHIM_WORK_OPS | 1 << SHIM_WORK_MARK | 1 << SHIM_WORK_WAIT_MARK, kinds_taken);
	EXPECT_EQ(0, works[0].mark.stream->status->submitted);
	ASSERT_EQ(0, ferry_copy(&byte, self->memory, 1));
	EXPECT_EQ(0, byte);
}

static void *found_while_removing;

static void look_up(const struct shim_region *region)
{
	struct ferry_location where;

	if (!ferry_locate(region->base, 1, &where))
		found_while_removing = region->base;
}

/* Otherwise another thread's use of the address could fall between the map and the observer. */
TEST_F(seams, a_free_is_seen_before_the_address_is_forgotten)
{
	shim_observe(region_removing, look_up);
	ASSERT_EQ(0, ferry_free(self->memory));
	EXPECT_EQ(self->memory, found_while_removing);
}

TEST_HARNESS_MAIN
