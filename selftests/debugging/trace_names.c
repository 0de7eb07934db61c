// SPDX-License-Identifier: GPL-2.0-only
/* Which file FERRY_TRACE takes when other hosts are given the same name. */
#include "helpers.h"
#include "other_host.h"

#include <dirent.h>
#include <sys/stat.h>
#include <utime.h>

#include <ferry/ferry.h>
#include <jansson.h>

FIXTURE(folder)
{
	char path[4096];
};

FIXTURE_SETUP(folder)
{
	snprintf(self->path, sizeof(self->path), "%s/names.XXXXXX", getenv("FERRY_SCRATCH"));
	ASSERT_TRUE(mkdtemp(self->path) && !chdir(self->path));
	setenv("FERRY_TRACE", "t.json", 1);
}

FIXTURE_TEARDOWN(folder)
{
}

/* Returns the pid of a process that has traced and ended. */
static pid_t trace_on(const char *name, const char *boot_id)
{
	pid_t child = fork();
	void *memory;
	int status;

	if (!child) {
		pose_as_host(name, boot_id);
		_exit(!!ferry_alloc(0, 64, &memory));
	}
	return waitpid(child, &status, 0) == child && !status ? child : -1;
}

static json_t *first_event(const char *path)
{
	return json_array_get(json_object_get(json_load_file(path, 0, NULL), "traceEvents"), 0);
}

static pid_t writer_of(const char *path)
{
	return (pid_t)json_integer_value(json_object_get(first_event(path), "pid"));
}

static int count_files(void)
{
	struct dirent **names;

	return scandir(".", &names, NULL, NULL) - 2;
}

TEST_F(folder, a_trace_names_its_host_and_its_clock)
{
	struct timespec uptime;
	const char *host, *id;
	double offset;

	ASSERT_LT(0, trace_on("a", "1"));
	ASSERT_EQ(0, json_unpack(first_event("t.json"), "{s{ss ss sF}}", "args", "host", &host,
				 "host_id", &id, "wall_clock_us", &offset));
	EXPECT_STREQ("a", host);
	clock_gettime(CLOCK_MONOTONIC, &uptime);
	EXPECT_GT(30, labs(time(NULL) - uptime.tv_sec - (long)(offset / 1e6)));
}

TEST_F(folder, hosts_keep_their_files_from_run_to_run)
{
	for (int run = 0; run < 2; run++) {
		pid_t a = trace_on("a", "1"), b = trace_on("b", "2");

		EXPECT_EQ(a, writer_of("t.json"));
		EXPECT_EQ(b, writer_of("t.b.json"));
		EXPECT_EQ(2, count_files());
	}
}

TEST_F(folder, one_host_overwrites_after_a_restart_or_under_another_name)
{
	pid_t last;

	ASSERT_LT(0, trace_on("a", "1"));
	ASSERT_LT(0, trace_on("a", "2"));
	last = trace_on("container", "2");
	EXPECT_EQ(last, writer_of("t.json"));
	EXPECT_EQ(1, count_files());
}

TEST_F(folder, a_file_from_before_the_boot_is_overwritten)
{
	pid_t last;

	ASSERT_LT(0, trace_on("a", "1"));
	ASSERT_EQ(0, utime("t.json", &(struct utimbuf){ 1000, 1000 }));
	last = trace_on("b", "2");
	EXPECT_EQ(last, writer_of("t.json"));
	EXPECT_EQ(1, count_files());
}

TEST_F(folder, clones_on_a_network_keep_their_files)
{
	pid_t first, second, third;
	char path[64];

	setenv("HCCL_SOCKET_IFNAME", "lo", 1);
	first = trace_on("a", "1");
	second = trace_on("a", "2");
	third = trace_on("a", "3");
	snprintf(path, sizeof(path), "t.a.%d.json", third);
	EXPECT_EQ(first, writer_of("t.json"));
	EXPECT_EQ(second, writer_of("t.a.json"));
	EXPECT_EQ(third, writer_of(path));
}

TEST_F(folder, the_turn_of_a_killed_process_runs_out)
{
	pid_t pid;

	ASSERT_EQ(0, mkdir("t.json.turn", 0777));
	pid = trace_on("a", "1");
	EXPECT_EQ(pid, writer_of("t.json"));
	EXPECT_EQ(1, count_files());
}

TEST_HARNESS_MAIN
