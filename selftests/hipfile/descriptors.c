// SPDX-License-Identifier: GPL-2.0-only
/* Descriptors that AMD's library cannot work with. Each warns, or fails under FERRY_STRICT. */
#include <harness.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "capture.h"
#include "helpers.h"

#define NOBODY 65534

FIXTURE(rule)
{
	struct capture capture;
	struct target target;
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
	self->target = open_target(pattern_file(BLOCK, O_RDWR), BLOCK);
}

FIXTURE_TEARDOWN(rule)
{
}

static ssize_t read_block(const struct target *target, enum io_style style)
{
	return transfer(style, hipFileBatchRead, target->file, target->memory, BLOCK, 0, 0);
}

TEST_F(rule, an_open_descriptor_is_used_in_silence)
{
	capture_begin(&self->capture);
	for (enum io_style style = IO_SYNC; style <= IO_STREAM; style++)
		EXPECT_EQ(BLOCK, read_block(&self->target, style));
	EXPECT_STREQ("", capture_end(&self->capture));
}

TEST_F(rule, a_descriptor_that_is_closed_or_reused)
{
	static const ssize_t refusals[] = {
		[IO_SYNC] = -EBADF, [IO_BATCH] = -EBADF, [IO_STREAM] = -1
	};
	struct target targets[6];

	for (int i = 0; i < 6; i++)
		targets[i] = open_target(pattern_file(BLOCK, O_RDONLY), BLOCK);
	for (int i = 0; i < 6; i++) {
		enum io_style style = i / 2;
		const char *said;

		ASSERT_LE(0, i % 2 ? dup2(self->target.fd, targets[i].fd) : close(targets[i].fd));
		capture_begin(&self->capture);
		for (int again = 0; again < 2; again++)
			EXPECT_EQ(variant->strict ? refusals[style] : BLOCK,
				  read_block(&targets[i], style));
		said = capture_end(&self->capture);
		EXPECT_EQ(variant->strict ? 2 : 1, count_occurrences(said, "descriptor"));
		EXPECT_CONTAINS(said, variant->strict ? "has been closed" : "warning");
		EXPECT_EQ(variant->strict, device_is_zero(targets[i].memory, BLOCK));
	}
}

static const char *scratch_path(void)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/named.%d", scratch_folder(), getpid());
	return path;
}

TEST_F(rule, what_cannot_be_opened_again)
{
	const char *path = scratch_path();
	int unfollowed = open(path, O_CREAT | O_RDWR | O_NOFOLLOW, 0600);
	const struct {
		int fd;
		const char *reason;
	} cases[] = {
		{ socket(AF_UNIX, SOCK_STREAM, 0), "socket" },
		{ eventfd(0, 0), "no file behind it" },
		{ open(scratch_folder(), O_TMPFILE | O_RDWR, 0666), "O_TMPFILE" },
		{ unfollowed, "O_NOFOLLOW" },
		{ open(path, O_RDONLY), "permissions" },
		{ open("/proc/version", O_RDONLY), "pseudo file system" },
	};
	hipFileHandle_t handle;

	ASSERT_EQ(0, unlink(path));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ASSERT_EQ(0, seteuid(i == 4 ? NOBODY : 0));
		capture_begin(&self->capture);
		EXPECT_CODE(variant->strict ? 5030 : 0, try_register(cases[i].fd, &handle));
		EXPECT_CONTAINS(capture_end(&self->capture), cases[i].reason);
	}
}

TEST_F(rule, each_file_costs_a_second_descriptor)
{
	int second = dup(self->target.fd), third = dup(second), fourth = dup(second);
	struct rlimit limit = { 0 };
	hipFileHandle_t handle;

	capture_begin(&self->capture);
	limit.rlim_cur = limit.rlim_max = self->capture.saved + 3;
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));
	ASSERT_OK(try_register(second, &handle));
	hipFileHandleDeregister(handle);
	ASSERT_OK(try_register(third, &handle));
	EXPECT_STREQ("", capture_peek(&self->capture));
	EXPECT_CODE(variant->strict ? 5031 : 0, try_register(fourth, &handle));
	EXPECT_CONTAINS(capture_end(&self->capture), "RLIMIT_NOFILE");
}

TEST(the_driver_needs_a_descriptor_to_open)
{
	struct rlimit limit, none;

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &limit));
	none = (struct rlimit){ 0, limit.rlim_max };
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	EXPECT_CODE(5031, hipFileDriverOpen());
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));
	EXPECT_CODE(hipFileSuccess, hipFileDriverOpen());
}

TEST_HARNESS_MAIN
