// SPDX-License-Identifier: GPL-2.0-only
/* The turns at a shared file, on a file system that answers as 9p does when hosts collide. */
#include <fcntl.h>
#include <sys/stat.h>

#include <harness.h>

#include "core/base/file_turn.h"

static int next_error, attempts;

int mkdir(const char *path, mode_t mode)
{
	attempts++;
	if (!next_error)
		return mkdirat(AT_FDCWD, path, mode);
	errno = next_error;
	next_error = 0;
	return -1;
}

TEST(a_turn_that_has_just_ended_is_waited_for)
{
	static const int errors[] = { EEXIST, ENOENT, ESTALE };
	struct shim_file_turn turn;
	int fd;

	ASSERT_EQ(0, chdir(getenv("FERRY_SCRATCH")));
	fd = creat("shared", 0600);
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		next_error = errors[i];
		shim_begin_file_turn(&turn, "shared");
		EXPECT_EQ(0, access("shared.turn", F_OK));
		shim_end_file_turn(&turn, fd);
		EXPECT_EQ(-1, access("shared.turn", F_OK));
	}
	unlink("shared");
}

TEST(no_turn_is_waited_for_in_a_folder_that_is_gone)
{
	struct shim_file_turn turn;

	shim_begin_file_turn(&turn, "/gone/shared");
	EXPECT_EQ(1, attempts);
}

TEST_HARNESS_MAIN
