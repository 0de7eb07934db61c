// SPDX-License-Identifier: GPL-2.0-only
/* A rank that cannot reach the others fails at once, and is told what to install or set. */
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <sys/mount.h>

#include <harness.h>

#include "calls.h"
#include "process.h"

/* Only a refusal can end the wait within the test's time. Rank 0 may wait on, and so just ends. */
static void be_refused(struct rank *rank, HcclResult (*join)(struct rank *rank))
{
	HcclResult result;

	OK(setenv("HCCL_CONNECT_TIMEOUT", "7200", 1));
	if (rank->id == 0) {
		begin_join(rank, join);
		meet(rank);
		_exit(0);
	}
	result = join(rank);
	MUST(result != HCCL_SUCCESS && result != HCCL_E_TIMEOUT);
	meet(rank);
}

static void join_silent_root(struct rank *rank)
{
	be_refused(rank, join_by_root_info);
	SAID("HCCL_IF_IP", "HCCL_SOCKET_IFNAME");
}

TEST(the_root_named_no_interface)
{
	ASSERT_EQ(0, unsetenv("HCCL_SOCKET_IFNAME"));
	setenv_for_rank(1, "HCCL_SOCKET_IFNAME", "eth0");
	EXPECT_TRUE(RUN(join_silent_root, .hosts = "01", .no_comm = true));
}

TEST(the_root_named_its_loopback)
{
	setenv_for_rank(0, "HCCL_SOCKET_IFNAME", "lo");
	EXPECT_TRUE(RUN(join_silent_root, .hosts = "01", .no_comm = true));
}

static void join_without_secret(struct rank *rank)
{
	be_refused(rank, join_by_table);
	SAID("FERRY_JOB");
}

TEST(a_table_needs_the_name_of_a_job)
{
	ASSERT_EQ(0, unsetenv("FERRY_JOB"));
	EXPECT_TRUE(RUN(join_without_secret, .hosts = "01", .no_root_info = true));
}

static void take_own_mounts(void)
{
	OK(unshare(CLONE_NEWNS));
	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
}

/* Puts a folder in the place of the plug-ins', with links to all of them but one. */
static void hide_plugin(const char *name)
{
	char *library = find_mapping("libshim.so"), folder[PATH_MAX];
	char target[PATH_MAX], link[2 * PATH_MAX];
	const struct dirent *entry;
	DIR *plugins;

	MUST(library);
	take_own_mounts();
	snprintf(folder, sizeof(folder), "%s/ferry", dirname(library));
	plugins = opendir(folder);
	MUST(plugins);
	OK(faccessat(dirfd(plugins), name, R_OK, 0));
	OK(mount("tmpfs", folder, "tmpfs", 0, NULL));
	while ((entry = readdir(plugins))) {
		if (entry->d_name[0] == '.' || !strcmp(entry->d_name, name))
			continue;
		snprintf(target, sizeof(target), "/proc/self/fd/%d/%s", dirfd(plugins),
			 entry->d_name);
		snprintf(link, sizeof(link), "%s/%s", folder, entry->d_name);
		OK(symlink(target, link));
	}
	free(library);
}

static void join_without_plugin(struct rank *rank)
{
	if (rank->id == 1)
		hide_plugin(rank->argument);
	be_refused(rank, join_by_root_info);
	SAID(rank->argument, "nstall");
}

TEST(a_plugin_is_missing)
{
	static const char *const names[] = { "libferry-ucx.so", "libferry-hosts.so" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		EXPECT_TRUE(RUN(join_without_plugin, .hosts = "01", .no_comm = true,
				.argument = names[i], .argument_bytes = strlen(names[i]) + 1));
}

TEST_RANKS(ucx_cannot_be_loaded, .hosts = "01", .no_comm = true)
{
	if (rank->id == 1) {
		glob_t found;

		take_own_mounts();
		OK(glob("/usr/lib/*-linux-gnu/libucp.so.0", 0, NULL, &found));
		for (char **path = found.gl_pathv; *path; path++)
			OK(mount("/dev/null", *path, NULL, MS_BIND, NULL));
		globfree(&found);
	}
	be_refused(rank, join_by_root_info);
	SAID("libucp", "nstall");
}

TEST_HARNESS_MAIN
