// SPDX-License-Identifier: GPL-2.0-only
/* "ferry-smi trace merge", with made-up traces of several hosts whose true times are known. */
#include <math.h>

#include "capture.h"
#include "trace_events.h"

#define PID 100
#define HOUR 3.6e9
#define EPOCH 1.8e15

/* All times are in microseconds. */
struct host {
	double uptime; /* Its clock reads this at the true time zero. */
	double drift;
	double wall_error;
	FILE *file;
};

static int next_id = 1;

FIXTURE(merge)
{
	char path[4096];
	struct capture said;
};

FIXTURE_SETUP(merge)
{
	snprintf(self->path, sizeof(self->path), "%s/merge.XXXXXX", getenv("FERRY_SCRATCH"));
	ASSERT_TRUE(mkdtemp(self->path) && !chdir(self->path));
}

FIXTURE_TEARDOWN(merge)
{
}

static void put_slice(const struct host *host, const char *name, double start, double end)
{
	fprintf(host->file,
		",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":1,\"name\":\"%s\",\"ts\":%.3f,\"dur\":%.3f}",
		PID, name, host->uptime + start * (1 + host->drift),
		(end - start) * (1 + host->drift));
}

/* The file is named after @name, which is one letter. Each host has a slice of that name at 0. */
static void begin(struct host *host, const char *name)
{
	char path[16];

	snprintf(path, sizeof(path), "%s.json", name);
	host->file = fopen(path, "w");
	fprintf(host->file,
		"{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":"
		"{\"name\":\"job\",\"host\":\"%s\",\"host_id\":\"0x%x000001\",\"wall_clock_us\":%.0f}}",
		PID, name, name[0], EPOCH - host->uptime + host->wall_error);
	put_slice(host, name, 0, 1);
}

static void end(struct host *host)
{
	fputs("\n]}\n", host->file);
	fclose(host->file);
}

static void put_end(const struct host *host, bool remote, bool sends, int id, double start,
		    double finish)
{
	put_slice(host, "message", start, finish);
	fprintf(host->file,
		",\n{\"ph\":\"%s\",\"pid\":%d,\"tid\":1,\"cat\":\"%s\",\"id\":\"0x%x\",\"ts\":%.3f}",
		sends ? "s" : "f", PID, remote ? "remote" : "message", id,
		host->uptime + (sends ? start : finish - 0.01) * (1 + host->drift));
}

/* The send takes from @time to 100 later, and the receive from 20 to 80. */
static void put_message(const struct host *from, const struct host *to, double time)
{
	put_end(from, true, true, next_id, time, time + 100);
	put_end(to, true, false, next_id++, time + 20, time + 80);
}

static void put_local_message(const struct host *host, double time)
{
	put_end(host, false, true, 0x1000, time, time + 5);
	put_end(host, false, false, 0x1000, time, time + 5);
}

static json_t *merge(FIXTURE_DATA(merge) * self, const char *files)
{
	char command[128];
	int status;

	snprintf(command, sizeof(command), "\"$FERRY_SDK\"/bin/ferry-smi trace merge -o all %s",
		 files);
	capture_begin(&self->said);
	status = system(command);
	capture_end(&self->said);
	return status ? NULL : json_object_get(json_load_file("all", 0, NULL), "traceEvents");
}

static double time_of(json_t *events, const char *name)
{
	return event_number(find_event(events, "name", name), "ts");
}

static int pid_of(json_t *events, const char *name)
{
	return (int)event_number(find_event(events, "name", name), "pid");
}

TEST_F(merge, processes_and_local_arrows_stay_apart)
{
	struct host a = { .uptime = 5e6 }, b = { .uptime = HOUR };
	json_t *events;

	begin(&a, "a");
	begin(&b, "b");
	put_local_message(&a, 10);
	put_local_message(&b, 10);
	end(&a);
	end(&b);
	events = merge(self, "a.json b.json");
	EXPECT_EQ(PID, pid_of(events, "a"));
	EXPECT_NE(PID, pid_of(events, "b"));
	EXPECT_EQ(pid_of(events, "a"), pid_of(events, "job on a, pid 100"));
	EXPECT_EQ(pid_of(events, "b"), pid_of(events, "job on b, pid 100"));
	EXPECT_EQ(2, count_sound_arrows(events, "message"));
	/* Without messages there are only the wall clocks to go by. */
	EXPECT_TRUE(time_of(events, "a") == HOUR && time_of(events, "b") == HOUR);
}

TEST_F(merge, wall_clocks_count_until_messages_contradict_them)
{
	static const double errors[] = { 30, -30, 500, -500, 24 * HOUR, -EPOCH };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		struct host a = { .uptime = 5e6 }, b = { .uptime = HOUR, .wall_error = errors[i] };
		json_t *events;

		begin(&a, "a");
		begin(&b, "b");
		put_message(&a, &b, 1000);
		end(&a);
		end(&b);
		events = merge(self, "a.json b.json");
		EXPECT_EQ(1, count_sound_arrows(events, "remote"));
		EXPECT_TRUE(fabs(time_of(events, "b") - time_of(events, "a") -
				 (i < 2 ? errors[i] : 0)) < 1);
	}
}

/* Over this trace the clocks drift by a thousand times as much as a message takes. */
TEST_F(merge, no_arrow_runs_backwards_between_drifting_clocks)
{
	struct host hosts[] = { { .uptime = 5e6, .wall_error = HOUR },
				{ .uptime = HOUR, .drift = 1e-3 },
				{ .uptime = 0, .drift = -1e-3, .wall_error = -HOUR } };
	json_t *events;

	begin(&hosts[0], "a");
	begin(&hosts[1], "b");
	begin(&hosts[2], "c");
	for (int i = 0; i < 90; i++)
		put_message(&hosts[i % 3], &hosts[(i + 1 + i / 3 % 2) % 3], 1e6 * (i + 1));
	for (int i = 0; i < 3; i++) {
		put_local_message(&hosts[i], 50e6 + 77);
		end(&hosts[i]);
	}
	events = merge(self, "c.json a.json b.json");
	EXPECT_STREQ("", self->said.text);
	EXPECT_EQ(90, count_sound_arrows(events, "remote"));
	EXPECT_EQ(3, count_sound_arrows(events, "message"));
}

TEST_F(merge, a_host_is_aligned_through_another_and_a_result_merges_again)
{
	struct host a = { .uptime = 5e6, .wall_error = HOUR }, b = { .uptime = HOUR },
		    c = { .uptime = 7e6, .wall_error = -HOUR };
	json_t *events[2];

	begin(&a, "a");
	begin(&b, "b");
	begin(&c, "c");
	put_message(&a, &c, 1000);
	put_message(&b, &c, 2000);
	end(&a);
	end(&b);
	end(&c);
	events[0] = merge(self, "a.json b.json c.json");
	ASSERT_NE(NULL, merge(self, "a.json c.json"));
	events[1] = merge(self, "b.json all");
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(2, count_sound_arrows(events[i], "remote"));
		EXPECT_TRUE(fabs(time_of(events[i], "a") - time_of(events[i], "b")) < 1);
		EXPECT_EQ(pid_of(events[i], "c"), pid_of(events[i], "job on c, pid 100"));
		EXPECT_NE(pid_of(events[i], "a"), pid_of(events[i], "b"));
	}
}

/* Each host receives before it sends what the other receives. */
TEST_F(merge, impossible_arrows_are_reported)
{
	struct host a = { .uptime = 0 }, b = { .uptime = 0 };

	begin(&a, "a");
	begin(&b, "b");
	put_end(&a, true, false, 1, 10, 20);
	put_end(&a, true, true, 2, 30, 40);
	put_end(&b, true, false, 2, 10, 20);
	put_end(&b, true, true, 1, 30, 40);
	end(&a);
	end(&b);
	EXPECT_EQ(12, json_array_size(merge(self, "a.json b.json")));
	EXPECT_CONTAINS(self->said.text, "1 arrows between hosts run backwards");
}

/* The last release's traces name no host. */
TEST_F(merge, one_host_and_old_traces_stay_as_they_are)
{
	json_t *old =
		json_pack("[{ss si ss sf} i]", "ph", "X", "pid", 7, "name", "old", "ts", 1.5, 3);
	struct host a = { .uptime = 5e6 }, b = { .uptime = HOUR };
	json_t *expected, *events;

	begin(&a, "a");
	begin(&b, "b");
	put_local_message(&a, 10);
	put_message(&a, &b, 1000);
	end(&a);
	end(&b);
	ASSERT_EQ(0, json_dump_file(old, "old.json", 0));
	expected = json_object_get(json_load_file("a.json", 0, NULL), "traceEvents");
	json_array_extend(expected, old);
	EXPECT_TRUE(json_equal(expected, merge(self, "a.json old.json")));

	events = merge(self, "old.json a.json b.json");
	EXPECT_EQ(json_array_size(expected) + 4, json_array_size(events));
	EXPECT_TRUE(json_equal(json_array_get(old, 0), json_array_get(events, 0)));
}

TEST_HARNESS_MAIN
