// SPDX-License-Identifier: GPL-2.0-only
/* Opening the device, the environment, messages, handles and fork. */
#include "helpers.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>

/* Gives this process an empty /dev, and returns the number of the real device. */
static dev_t hide_device(void)
{
	struct stat node;

	if (stat("/dev/ferry", &node) || unshare(CLONE_NEWNS) ||
	    mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", "/dev", "tmpfs", 0, NULL))
		return 0;
	return node.st_rdev;
}

TEST(missing_device_is_explained_and_tried_again)
{
	dev_t number = hide_device();

	ASSERT_NE(0, number);
	EXPECT_REFUSED(ENODEV, ferry_device_count(), "/dev/ferry is missing");
	EXPECT_CONTAINS(ferry_last_error(), "insmod");
	ASSERT_EQ(0, mknod("/dev/ferry", S_IFCHR | 0600, number));
	EXPECT_EQ(8, ferry_device_count());
}

TEST(forbidden_device_is_explained)
{
	dev_t number = hide_device();

	ASSERT_NE(0, number);
	ASSERT_EQ(0, mknod("/dev/ferry", S_IFCHR | 0600, number));
	ASSERT_EQ(0, setuid(1234));
	EXPECT_REFUSED(ENODEV, ferry_device_count(), "is forbidden");
	EXPECT_CONTAINS(ferry_last_error(), "setfacl -m u:1234:rw");
}

TEST(an_impostor_of_the_device_is_called_that)
{
	ASSERT_NE(0, hide_device());
	ASSERT_LE(0, creat("/dev/ferry", 0600));
	EXPECT_REFUSED(ENODEV, ferry_device_count(), "not Ferry's device, but a file");
	ASSERT_EQ(0, unlink("/dev/ferry"));
	ASSERT_EQ(0, mknod("/dev/ferry", S_IFCHR | 0600, makedev(1, 3)));
	EXPECT_REFUSED(ENODEV, ferry_device_count(), "some other device (1:3)");
}

TEST(products_set_the_number_of_devices)
{
	static const struct {
		const char *given, *name, *devices;
		int count;
	} cases[] = {
		{ "", "a3", "", 8 },
		{ "A2", "a2", "", 8 },
		{ "a2-BOX16", "a2-box16", "", 16 },
		{ "350", "350", "2", 2 },
		{ "200I-A2", "200i-a2", "1", 1 },
		{ "inference", "inference", "64", 64 },
		{ "Training", "training", "", 8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		pid_t child = fork();

		if (!child) {
			setenv("FERRY_PRODUCT", cases[i].given, 1);
			setenv("FERRY_DEVICES", cases[i].devices, 1);
			_exit(strcmp(ferry_product_name(), cases[i].name) ? 0 :
									    ferry_device_count());
		}
		EXPECT_EQ(cases[i].count, child_status(child));
	}
}

TEST(wrong_variables_are_named)
{
	static const char *const cases[][3] = {
		{ "FERRY_PRODUCT", "a4", "a3, a2, a2-box16, 350, 200i-a2, inference, training" },
		{ "FERRY_DEVICES", "0", "FERRY_DEVICES=0 is not a whole number from 1 to 64" },
		{ "FERRY_DEVICES", "65", "from 1 to 64" },
		{ "FERRY_DEVICES", "-1", "from 1 to 64" },
		{ "FERRY_DEVICES", "8x", "from 1 to 64" },
		{ "FERRY_DEVICES", "18446744073709551617", "from 1 to 64" },
		{ "FERRY_STALL", "soon", "FERRY_STALL=soon is not a number of seconds" },
		{ "FERRY_STRICT", "yes", "from 0 to 1" },
		{ "FERRY_SCHEDULE", "random", "random:SEED" },
		{ "FERRY_SCHEDULE", "random:1x", "random:SEED" },
		{ "FERRY_SCHEDULE", "lately", "neither late" },
		{ "FERRY_SCHEDULE", "hold=1s", "neither late" },
		{ "FERRY_SCHEDULE", "late,", "only hold=TIME" },
		{ "FERRY_SCHEDULE", "late,hold=60", "such as 60s" },
		{ "FERRY_SCHEDULE", "late,hold=0s", "above zero" },
		{ "FERRY_SCHEDULE", "late,hold=99999999999s", "hold=TIME" },
		{ "FERRY_SCHEDULE", "random:1,hold=1s,hold=2s", "only hold=TIME" },
		{ "FERRY_TRACE", "/nowhere/t.json", "cannot create /nowhere/t.json" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		setenv(cases[i][0], cases[i][1], 1);
		EXPECT_REFUSED(EINVAL, ferry_device_count(), cases[i][2]);
		unsetenv(cases[i][0]);
	}
}

static void *last_error_is_empty(void *result)
{
	*(bool *)result = !*ferry_last_error();
	return NULL;
}

TEST(failure_is_one_line_and_belongs_to_its_thread)
{
	struct capture capture;
	bool empty = false;
	pthread_t thread;
	void *memory;

	capture_begin(&capture);
	ferry_alloc(8, 1, &memory);
	EXPECT_STREQ(
		"ferry: ferry_alloc: there is no device 8; ids run from 0 to 7 (see FERRY_DEVICES)\n",
		capture_end(&capture));
	ASSERT_EQ(0, pthread_create(&thread, NULL, last_error_is_empty, &empty));
	pthread_join(thread, NULL);
	EXPECT_TRUE(empty);
}

TEST(bad_handles_are_detected)
{
	ferry_stream_t stale, stream;
	ferry_event_t event;

	ASSERT_EQ(0, ferry_stream_create(0, &stale));
	ASSERT_EQ(0, ferry_stream_destroy(stale));
	ASSERT_EQ(0, ferry_stream_create(0, &stream));
	ASSERT_EQ(0, ferry_event_create(&event));
	EXPECT_REFUSED(EBADF, ferry_stream_query(stale), "destroyed");
	EXPECT_REFUSED(EBADF, ferry_stream_destroy(stale), "destroyed");
	EXPECT_REFUSED(EBADF, ferry_stream_query(event), "another kind");
	EXPECT_REFUSED(EBADF, ferry_stream_query(NULL), "the stream is NULL");
	EXPECT_REFUSED(EBADF, ferry_stream_query(&event), "never created");
	EXPECT_REFUSED(EBADF, ferry_stream_query((char *)stream + 4096), "never created");
	EXPECT_EQ(1, ferry_stream_query(stream));
}

static int count_call(void *count)
{
	++*(int *)count;
	return 0;
}

static bool can_work(void)
{
	ferry_stream_t stream;
	uint8_t *memory;
	int calls = 0;

	return !ferry_stream_create(0, &stream) && !ferry_alloc(0, 1, (void **)&memory) &&
	       !ferry_stream_fill(stream, memory, 7, 1) &&
	       !ferry_stream_call(stream, count_call, &calls) && !ferry_stream_destroy(stream) &&
	       *memory == 7 && calls == 1 && !ferry_free(memory);
}

TEST(child_starts_afresh)
{
	ferry_stream_t stream;
	struct gate gate;
	void *memory;
	pid_t child;

	ASSERT_EQ(0, ferry_stream_create(0, &stream));
	ASSERT_EQ(0, ferry_alloc(0, 64, &memory));
	ASSERT_EQ(0, gate_close(&gate, stream));
	/* A thread that is still starting may hold a lock of ASan's, which a child would inherit. */
	gate_await(&gate);
	child = fork();
	if (!child)
		_exit(ferry_free(memory) != -EFAULT || !can_work() ||
		      ferry_stream_query(stream) != -EBADF || !strstr(ferry_last_error(), "fork"));
	EXPECT_EQ(0, child_status(child));
	gate_open(&gate);
	EXPECT_EQ(0, ferry_stream_synchronize(stream, -1));
	EXPECT_EQ(0, ferry_free(memory));
}

static bool work_at_exit;

static void __attribute__((destructor)) work_in_destructor(void)
{
	if (work_at_exit)
		_exit(can_work() ? 42 : 1);
}

TEST(works_from_a_destructor)
{
	pid_t child = fork();

	if (!child) {
		work_at_exit = can_work();
		exit(0);
	}
	EXPECT_EQ(42, child_status(child));
}

static struct gate interrupted_gate;

static void open_on_fifth_signal(int number)
{
	static int signals;

	if (++signals == 5)
		gate_open(&interrupted_gate);
}

TEST(waits_go_on_after_signals)
{
	struct sigaction action = { .sa_handler = open_on_fifth_signal };
	struct itimerval timer = { { 0, 20000 }, { 0, 20000 } };
	ferry_stream_t stream;

	ASSERT_EQ(0, ferry_stream_create(0, &stream));
	ASSERT_EQ(0, gate_close(&interrupted_gate, stream));
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &timer, NULL);
	EXPECT_EQ(0, ferry_stream_synchronize(stream, -1));
}

TEST(child_that_touches_its_parents_pinned_memory_is_told_why_it_dies)
{
	struct capture capture;
	char *pinned;
	pid_t child;

	ASSERT_EQ(0, ferry_alloc(FERRY_DEVICE_HOST, 100, (void **)&pinned));
	capture_begin(&capture);
	child = fork();
	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		/* These would fill the hole that the allocation leaves. */
		for (int i = 0; i < 100; i++)
			(void)mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		_exit(((volatile char *)pinned)[40]);
	}
	EXPECT_NE(0, child_status(child));
	EXPECT_CONTAINS(
		capture_end(&capture),
		"child touched its parent's memory: byte 40 of a host allocation of 100 bytes");
}

TEST_HARNESS_MAIN
