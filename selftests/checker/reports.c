// SPDX-License-Identifier: GPL-2.0-only
/* The checker's variables, its log, and the exit status. */
#include "scene.h"

#include <dlfcn.h>
#include <glob.h>
#include <jansson.h>
#include <link.h>

static __attribute__((noinline)) void race_and_ignore_it(void)
{
	OK(aclrtSynchronizeDevice());
	BLAMED((void)FILL(a, one));
	BLAMED((void)COPY_BYTES(b, a + 8, 16, two));
}

static void race(void)
{
	set_up();
	race_and_ignore_it();
}

FINDS(one_report_for_each_pair_of_lines, "ferry: race: ")
{
	set_up();
	for (int i = 0; i < 20 && !cured; i++)
		race_and_ignore_it();
}

FINDS(status_that_is_bad_already, "ferry: race: ", .status = 3)
{
	if (!cured) {
		race();
		exit(3);
	}
}

static void race_and_print(void)
{
	race();
	setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
	fputs("the last words", stderr);
}

TEST(output_is_flushed)
{
	struct capture capture;

	EXPECT_EQ(SPOILT, play(&(struct scene){ race_and_print }, &capture));
	EXPECT_CONTAINS(capture.text, "the last words");
}

static void race_and_fork(void)
{
	pid_t child;

	race();
	child = fork();
	if (child)
		OK(child_status(child));
}

TEST(child_starts_with_no_finding)
{
	struct capture capture;

	EXPECT_EQ(SPOILT, play(&(struct scene){ race_and_fork }, &capture));
}

TEST(list_chooses_the_checks)
{
	static const char *const with[] = { "races", " Races , memory,", "unwritten,1\r" };
	static const char *const without[] = { "0", "", "memory,kernels,deadlocks" };
	struct capture capture;

	for (size_t i = 0; i < COUNT_OF(with); i++) {
		EXPECT_EQ(SPOILT, play(&(struct scene){ race, .checks = with[i] }, &capture));
		expect_silence(_metadata, &(struct scene){ race, .checks = without[i] });
	}
}

static void fail_to_start(void)
{
	MUST(aclrtSetDevice(0));
}

TEST(bad_variables_are_errors)
{
	struct capture capture;

	EXPECT_EQ(0, play(&(struct scene){ fail_to_start, .checks = "1,rases" }, &capture));
	EXPECT_CONTAINS(capture.text, "\"rases\" is not a check");
	EXPECT_CONTAINS(capture.text, "races, memory, kernels, deadlocks, leaks and unwritten");
	setenv("FERRY_CHECK_LOG", "/no/such/folder/log", 1);
	EXPECT_EQ(0, play(&(struct scene){ fail_to_start }, &capture));
	EXPECT_CONTAINS(capture.text, "FERRY_CHECK_LOG: cannot write /no/such/folder/log");
	setenv("FERRY_CHECK_SUPPRESS", "races:main,race:main", 1);
	EXPECT_EQ(0, play(&(struct scene){ fail_to_start }, &capture));
	EXPECT_CONTAINS(capture.text, "\"race:main\" is not a rule");
}

TEST(suppression_needs_the_kind_and_the_function)
{
	static const char *const hits[] = { "races:race_and_ignore_it", "leaks:*, *:race_and_*",
					    "races:aclrtMemsetAsync" };
	const struct scene scene = { race, "ferry: race: " };

	for (size_t i = 0; i < COUNT_OF(hits); i++) {
		setenv("FERRY_CHECK_SUPPRESS", hits[i], 1);
		expect_silence(_metadata, &scene);
	}
	setenv("FERRY_CHECK_SUPPRESS", "memory:race_and_ignore_it,races:race_and", 1);
	expect_finding(_metadata, &scene);
}

TEST(log_has_a_line_of_json_for_each_finding)
{
	const char *kind, *calls[2], *file, *function;
	int pid, offset, length, lines[2], stream;
	char path[PATH_MAX], pid_text[32];
	struct capture capture;
	json_error_t error;
	json_t *entry;
	glob_t logs;

	snprintf(path, sizeof(path), "%s/log-%d-%%p", getenv("FERRY_SCRATCH") ?: "/tmp", getpid());
	setenv("FERRY_CHECK_LOG", path, 1);
	ASSERT_EQ(SPOILT, play(&(struct scene){ race }, &capture));
	memcpy(strrchr(path, '%'), "*", 2);
	ASSERT_EQ(0, glob(path, 0, NULL, &logs));
	ASSERT_EQ(1, logs.gl_pathc);
	entry = json_load_file(logs.gl_pathv[0], 0, &error);
	unlink(logs.gl_pathv[0]);
	ASSERT_EQ(0, json_unpack_ex(entry, &error, 0, "{ss si s{si si} s[{ss si ss ss}{ss si si}]}",
				    "kind", &kind, "pid", &pid, "memory", "offset", &offset,
				    "length", &length, "calls", "call", &calls[0], "line",
				    &lines[0], "file", &file, "function", &function, "call",
				    &calls[1], "line", &lines[1], "stream", &stream))
	TH_LOG("%s", error.text);
	snprintf(pid_text, sizeof(pid_text), "-%d", pid);
	EXPECT_STREQ(pid_text, strrchr(logs.gl_pathv[0], '-'));
	EXPECT_STREQ("races", kind);
	EXPECT_EQ(8, offset);
	EXPECT_EQ(16, length);
	EXPECT_STREQ("aclrtMemsetAsync", calls[0]);
	EXPECT_STREQ("aclrtMemcpyAsync", calls[1]);
	EXPECT_STREQ("reports.c", file);
	EXPECT_STREQ("race_and_ignore_it", function);
	EXPECT_EQ(stage->lines[0], lines[0]);
	EXPECT_EQ(stage->lines[1], lines[1]);
	EXPECT_EQ(3, stream);
}

static void use_another_device(void)
{
	char *elsewhere;

	set_up_on(1);
	elsewhere = a;
	set_up_on(0);
	REFUSED(COPY(b, cured ? a : elsewhere, one));
}

FINDS(warning_is_a_finding, "ferry: misuse: work on device 0 uses memory")
{
	use_another_device();
}

static void warn_only(void)
{
	char *elsewhere;

	set_up_on(1);
	elsewhere = a;
	set_up_on(0);
	OK(COPY(b, elsewhere, one));
}

TEST(warnings_can_stay_warnings)
{
	struct capture capture;

	setenv("FERRY_STRICT", "0", 1);
	EXPECT_EQ(0, play(&(struct scene){ warn_only }, &capture));
	EXPECT_CONTAINS(capture.text, "ferry: warning: work on device 0");
}

static int is_checker(struct dl_phdr_info *object, size_t size, void *unused)
{
	return strstr(object->dlpi_name, "libferry-check") || strstr(object->dlpi_name, "libdw");
}

static void look_for_the_checker(void)
{
	set_up();
	MUST_EQ(getenv("FERRY_CHECK")[0] == '1', dl_iterate_phdr(is_checker, NULL));
}

TEST(checker_is_loaded_only_when_asked)
{
	expect_silence(_metadata, &(struct scene){ look_for_the_checker, .checks = "0" });
	expect_silence(_metadata, &(struct scene){ look_for_the_checker });
}

TEST_HARNESS_MAIN
