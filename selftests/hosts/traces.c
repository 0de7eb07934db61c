// SPDX-License-Identifier: GPL-2.0-only
/* FERRY_TRACE in the folder that the hosts share, and the merging of what they write there. */
#include <glob.h>

#include "capture.h"
#include "hosts.h"
#include "trace_events.h"

#define BYTES 4096
#define FOLDER_BYTES 4200
#define DAY 86400

FIXTURE(traces)
{
	char folder[FOLDER_BYTES];
};

FIXTURE_SETUP(traces)
{
	char name[] = "traces.XXXXXX", path[FOLDER_BYTES + 16];

	ASSERT_TRUE(mkdtemp(name) && realpath(name, self->folder));
	snprintf(path, sizeof(path), "%s/t.json", self->folder);
	setenv("FERRY_TRACE", path, 1);
	setenv("FOLDER", self->folder, 1);
}

FIXTURE_TEARDOWN(traces)
{
	EXPECT_EQ(0, system("rm -r \"$FOLDER\""));
}

static json_t *merge(void)
{
	FILE *pipe = popen("\"$FERRY_SDK\"/bin/ferry-smi trace merge \"$FOLDER\"/*", "r");
	json_t *trace = json_loadf(pipe, 0, NULL);

	return pclose(pipe) ? NULL : json_object_get(trace, "traceEvents");
}

/* Counts the processes that have a pid of their own, and whose name has @words. */
static size_t count_processes(json_t *events, const char *words)
{
	json_t *pids = json_object(), *event;
	size_t index;

	json_array_foreach(events, index, event) {
		if (event_field(event, "host") && strstr(event_text(event, "name"), words))
			json_object_set(pids,
					json_dumps(event_field(event, "pid"), JSON_ENCODE_ANY),
					json_null());
	}
	return json_object_size(pids);
}

static int count_events(json_t *events, const char *key, const char *text)
{
	json_t *event;
	size_t index;
	int count = 0;

	json_array_foreach(events, index, event)
		count += event_has(event, key, text);
	return count;
}

static void fill(struct rank *rank)
{
	OK(aclrtMemsetAsync(device_pattern(BYTES, 0), BYTES, 1, BYTES, rank->stream));
	OK(aclrtSynchronizeStream(rank->stream));
	meet(rank);
}

TEST_F(traces, hosts_that_start_together_keep_their_files)
{
	json_t *events;

	ASSERT_TRUE(RUN(fill, .hosts = "010101", .no_root_info = true));
	events = merge();
	EXPECT_EQ(3, count_processes(events, " on ferry-host0,"));
	EXPECT_EQ(3, count_processes(events, " on ferry-host1,"));
	EXPECT_EQ(6, count_events(events, "name", "aclrtMemsetAsync"));
}

/* Makes the traces of host 1 claim a wall clock that is a day ahead. Others use the real one. */
static void spoil_wall_clocks(const char *folder)
{
	char pattern[FOLDER_BYTES + 16];
	glob_t files;

	snprintf(pattern, sizeof(pattern), "%s/*", folder);
	OK(glob(pattern, 0, NULL, &files));
	for (size_t i = 0; i < files.gl_pathc; i++) {
		json_t *trace = json_load_file(files.gl_pathv[i], 0, NULL);
		json_t *first = json_array_get(json_object_get(trace, "traceEvents"), 0);
		json_t *wall = event_field(first, "wall_clock_us");

		if (event_has(first, "host", "ferry-host1"))
			OK(json_integer_set(wall, json_integer_value(wall) + DAY * 1000000LL));
		OK(json_dump_file(trace, files.gl_pathv[i], 0));
	}
}

static void pass_around(struct rank *rank)
{
	for (int round = 0; round < 3; round++)
		check_ring(rank->comm, rank->stream);
}

TEST_F(traces, arrows_cross_hosts_and_run_forwards)
{
	ASSERT_TRUE(RUN(pass_around, .hosts = "0011"));
	for (int spoilt = 0; spoilt < 2; spoilt++) {
		json_t *events = merge();

		EXPECT_EQ(4, count_processes(events, " on "));
		EXPECT_EQ(6, count_sound_arrows(events, "remote"));
		EXPECT_EQ(6, count_sound_arrows(events, "message"));
		spoil_wall_clocks(self->folder);
	}
}

static void reduce(struct rank *rank)
{
	char *memory = device_pattern(BYTES, 0);

	for (int round = 0; round < 2; round++)
		OK(HcclAllReduce(memory, memory, BYTES, HCCL_DATA_TYPE_INT8, HCCL_REDUCE_SUM,
				 rank->comm, rank->stream));
	OK(aclrtSynchronizeStream(rank->stream));
}

TEST_F(traces, each_message_of_a_collective_has_its_arrow)
{
	json_t *events;
	int remote;

	ASSERT_TRUE(RUN(reduce, .hosts = "0011"));
	events = merge();
	remote = count_sound_arrows(events, "remote");
	EXPECT_LT(0, remote);
	EXPECT_EQ(count_events(events, "op", "send"),
		  remote + count_sound_arrows(events, "message"));
}

TEST_HARNESS_MAIN
