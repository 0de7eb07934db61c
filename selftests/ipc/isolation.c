// SPDX-License-Identifier: GPL-2.0-only
/* Who may import, and what an import reaches. Direct access goes through the native API. */
#include "fixture.h"

#include <linux/sched.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* As fork(), for a caller that has not used the library: no fork handler runs. */
static pid_t fork_as(pid_t pid)
{
	struct clone_args args = { .exit_signal = SIGCHLD,
				   .set_tid = (uintptr_t)&pid,
				   .set_tid_size = 1 };

	return syscall(SYS_clone3, &args, sizeof(args));
}

TEST_F(ipc, an_allowed_pid_does_not_pass_to_the_next_process)
{
	struct peer first;

	if (peer_fork(&first)) {
		peer_meet(&first);
		import_on(0, self->listed_key);
		_exit(0);
	}
	ASSERT_ACL(aclrtIpcMemSetImportPid(self->listed_key, &first.pid, 1));
	peer_meet(&first);
	ASSERT_EQ(0, peer_end(&first));

	/* Nor does it help to allow the number again while nobody has it. */
	ASSERT_ACL(aclrtIpcMemSetImportPid(self->listed_key, &first.pid, 1));
	if (peer_fork(&self->peer)) {
		pid_t heir = fork_as(first.pid);

		ASSERT_LE(0, heir);
		if (heir)
			_exit(child_status(heir));
		ASSERT_ACL(aclrtSetDevice(0));
		EXPECT_EQ(first.pid, host_pid());
		EXPECT_ACL(507899, try_import(self->listed_key), "allow-list");
		_exit(0);
	}
	EXPECT_EQ(0, peer_end(&self->peer));
}

TEST_F(ipc, pids_are_those_of_the_initial_namespace)
{
	int32_t pid = 1;

	ASSERT_ACL(aclrtIpcMemSetImportPid(self->listed_key, &pid, 1));
	if (peer_fork(&self->peer)) {
		pid_t contained;

		ASSERT_EQ(0, unshare(CLONE_NEWPID));
		contained = fork();
		if (contained)
			_exit(child_status(contained));

		ASSERT_EQ(1, getpid());
		ASSERT_ACL(aclrtSetDevice(0));
		EXPECT_ACL(507899, try_import(self->listed_key), "allow-list");
		pid = host_pid();
		peer_send(&self->peer, &pid, sizeof(pid));
		peer_meet(&self->peer);
		EXPECT_TRUE(device_holds(import_on(0, self->listed_key), BYTES, SEED));
		_exit(0);
	}

	peer_receive(&self->peer, &pid, sizeof(pid));
	EXPECT_NE(1, pid);
	ASSERT_ACL(aclrtIpcMemSetImportPid(self->listed_key, &pid, 1));
	peer_meet(&self->peer);
	EXPECT_EQ(0, peer_end(&self->peer));
}

/* As a container has. */
static void use_own_device_node(void)
{
	struct stat node;

	must(stat("/dev/ferry", &node) || unshare(CLONE_NEWNS) ||
	     mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) ||
	     mount("none", "/dev", "tmpfs", 0, NULL) ||
	     mknod("/dev/ferry", S_IFCHR | 0600, node.st_rdev));
}

/* The import is of the second page. */
static void try_to_reach_neighbours(struct __test_metadata *_metadata, char *import)
{
	const size_t page = getpagesize();
	struct ferry_op fill = { .opcode = FERRY_OP_FILL, .dst_offset = page, .length = 1 };
	struct ferry_location where;
	ferry_stream_t stream;

	EXPECT_TRUE(pattern_holds(import, page, SEED + page));
	EXPECT_REFUSED(ERANGE, ferry_fill(import, 0, page + 1), "past the end");
	EXPECT_EQ(MAP_FAILED, mremap(import, page, 2 * page, MREMAP_MAYMOVE));

	/* Past the library's checks, the driver makes its own. */
	ASSERT_EQ(0, ferry_locate(import, page, &where) || ferry_stream_create(0, &stream));
	fill.dst = where.handle;
	EXPECT_EQ(-ERANGE,
		  ferry_stream_submit(stream, &fill, 1) ?: ferry_stream_synchronize(stream, -1));
	fill.dst_offset = -page;
	EXPECT_EQ(-ERANGE,
		  ferry_stream_submit(stream, &fill, 1) ?: ferry_stream_synchronize(stream, -1));
}

TEST_F(ipc, a_second_device_node_reaches_the_exported_pages_until_they_are_revoked)
{
	const size_t page = getpagesize();
	char key[KEY_BYTES];

	ASSERT_ACL(export_to_all(self->memory + page, page, key));
	if (peer_fork(&self->peer)) {
		void *import;

		use_own_device_node();
		ASSERT_EQ(0, ferry_import(key, 0, 0, &import, NULL));
		try_to_reach_neighbours(_metadata, import);
		peer_meet(&self->peer);
		peer_meet(&self->peer);
		*(volatile char *)import = 0;
		_exit(0);
	}

	peer_meet(&self->peer);
	ASSERT_ACL(aclrtIpcMemClose(key));
	peer_meet(&self->peer);
	EXPECT_EQ(128 + SIGBUS, peer_end(&self->peer));
	EXPECT_TRUE(device_holds(self->memory, BYTES, SEED));
}

TEST_HARNESS_MAIN
