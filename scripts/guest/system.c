// SPDX-License-Identifier: MIT
/* Turns the bare guest into a likeness of the host: its files, name and clock, and the driver. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/random.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "init.h"

#define NINEP_OPTIONS "trans=virtio,version=9p2000.L,msize=512000"
#define DEVICE_TRIES 6000
#define DEVICE_RETRY_US 10000

void make_folders(const char *path)
{
	char partial[PATH_MAX];

	for (size_t end = 1; end <= strlen(path); end++) {
		if (path[end] && path[end] != '/')
			continue;
		snprintf(partial, sizeof(partial), "%.*s", (int)end, path);
		if (access(partial, F_OK) && mkdir(partial, 0755))
			fail("cannot create %s: %m", partial);
	}
}

static void mount_at(const char *source, const char *target, const char *type, unsigned long flags,
		     const char *options)
{
	if (access(target, F_OK))
		make_folders(target);
	if (mount(source, target, type, flags, options))
		fail("cannot mount %s on %s: %m", source, target);
}

/* For file systems that a kernel of the user's own may lack. */
static void mount_if_present(const char *type, const char *target, const char *options)
{
	mkdir(target, 0755);
	if (mount(type, target, type, 0, options) && errno != ENODEV && errno != ENOENT)
		fail("cannot mount %s: %m", target);
}

void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0644);

	if (fd < 0 || !write_all(fd, text, strlen(text)))
		fail("cannot write %s: %m", path);
	close(fd);
}

static int load_module(const char *path)
{
	int fd = open(path, O_RDONLY);

	if (fd < 0 || syscall(SYS_finit_module, fd, "", 0))
		return -1;
	return close(fd);
}

static void mount_kernel_file_systems(void)
{
	static const char *const links[][2] = {
		{ "/proc/self/fd", "/dev/fd" },
		{ "/proc/self/fd/0", "/dev/stdin" },
		{ "/proc/self/fd/1", "/dev/stdout" },
		{ "/proc/self/fd/2", "/dev/stderr" },
	};

	mount_at("proc", "/proc", "proc", 0, NULL);
	mount_at("sysfs", "/sys", "sysfs", 0, NULL);
	mount_at("devtmpfs", "/dev", "devtmpfs", 0, NULL);
	mount_at("devpts", "/dev/pts", "devpts", 0, "gid=5,mode=620,ptmxmode=666");
	mount_at("tmpfs", "/dev/shm", "tmpfs", 0, "mode=1777");
	mount_if_present("cgroup2", "/sys/fs/cgroup", NULL);
	mount_if_present("debugfs", "/sys/kernel/debug", NULL);
	mount_if_present("tracefs", "/sys/kernel/tracing", NULL);
	mount_if_present("configfs", "/sys/kernel/config", NULL);
	mount_if_present("mqueue", "/dev/mqueue", NULL);
	mount_if_present("hugetlbfs", "/dev/hugepages", "mode=1777");
	for (size_t i = 0; i < sizeof(links) / sizeof(links[0]); i++)
		if (symlink(links[i][0], links[i][1]))
			fail("cannot create %s: %m", links[i][1]);
}

/* An emulated guest boots on one CPU; see machine.sh. */
static void start_other_cpus(void)
{
	glob_t switches;

	if (glob("/sys/devices/system/cpu/cpu[1-9]*/online", 0, NULL, &switches))
		return;
	for (char **path = switches.gl_pathv; *path; path++)
		write_file(*path, "1");
	globfree(&switches);
}

void system_boot(void)
{
	glob_t modules;

	/* Their names sort into the order of their dependencies. */
	if (!glob("/modules/*", 0, NULL, &modules)) {
		for (char **path = modules.gl_pathv; *path; path++)
			/* Some do not suit this CPU. */
			if (load_module(*path) && errno != ENODEV)
				fail("cannot load %s: %m", *path);
		globfree(&modules);
	}
	mount_kernel_file_systems();
	network_start();
	/* The caller's limit on open files may be as high as its kernel allows. */
	write_file("/proc/sys/fs/nr_open", "1073741816");
	write_file("/proc/sys/vm/max_map_count", "1048576");
	start_other_cpus();
}

/* A restored guest has the clock and the random state of the moment when it was saved. */
static void refresh_clock_and_randomness(const struct start *start)
{
	int fd = open("/dev/urandom", O_WRONLY);

	if (fd < 0 || !write_all(fd, start->seed, sizeof(start->seed)) ||
	    ioctl(fd, RNDADDTOENTCNT, &(int){ 8 * sizeof(start->seed) }) ||
	    ioctl(fd, RNDRESEEDCRNG))
		fail("cannot seed the random number generator: %m");
	close(fd);
	if (clock_settime(CLOCK_REALTIME, &start->now))
		fail("cannot set the clock: %m");
}

/* The host plugs the devices in while the job is on its way. */
static void find_devices(void)
{
	char last[PATH_MAX];

	snprintf(last, sizeof(last), "/sys/bus/pci/devices/%s", job_value("last_device"));
	for (int tries = 0; access(last, F_OK); tries++) {
		if (tries == DEVICE_TRIES)
			fail("QEMU did not add the guest's devices");
		if (tries)
			usleep(DEVICE_RETRY_US);
		write_file("/sys/bus/pci/rescan", "1");
	}
}

/* Kernels before 5.13 prefetch nothing, and do not know the option that turns it off. */
static int mount_ext4(const char *node, const char *target)
{
	if (!mount(node, target, "ext4", 0, "noinit_itable,no_prefetch_block_bitmaps"))
		return 0;
	return errno == EINVAL ? mount(node, target, "ext4", 0, "noinit_itable") : -1;
}

/* A guest that has no disks keeps their files in its memory. */
static void mount_disk(const char *pci_address, const char *target)
{
	char pattern[PATH_MAX], node[PATH_MAX];

	if (!*pci_address) {
		mount_at("tmpfs", target, "tmpfs", 0, NULL);
		return;
	}
	snprintf(pattern, sizeof(pattern), "/sys/bus/pci/devices/%s/nvme/*/nvme*n1", pci_address);
	make_folders(target);
	for (int tries = 0; tries < DEVICE_TRIES; tries++) {
		glob_t found;

		if (!glob(pattern, 0, NULL, &found)) {
			snprintf(node, sizeof(node), "/dev/%s", basename(found.gl_pathv[0]));
			globfree(&found);
			if (!mount_ext4(node, target))
				return;
			if (errno != ENOENT && errno != ENXIO)
				fail("cannot mount %s: %m", node);
		}
		usleep(DEVICE_RETRY_US);
	}
	fail("the disk at %s did not appear", pci_address);
}

/*
 * Shared mappings need the cache. Since Linux 6.4 it also holds back write(), and a stat() then
 * resets the file's size and drops that data, so reads and writes bypass it.
 */
static void mount_share(size_t index, const char *target)
{
	char tag[32];

	snprintf(tag, sizeof(tag), "share%zu", index);
	mount_at(tag, target, "9p", 0, NINEP_OPTIONS ",cache=mmap,directio");
}

static void enter_host_root(bool written_through)
{
	mount_at("root", "/host", "9p", MS_RDONLY, NINEP_OPTIONS ",cache=loose");
	mount_disk(job_value("overlay_disk"), "/disk");
	make_folders("/disk/upper");
	make_folders("/disk/work");
	mount_at("overlay", "/new", "overlay", 0,
		 "lowerdir=/host,upperdir=/disk/upper,workdir=/disk/work,redirect_dir=on,volatile");

	if (written_through) {
		/* The guest adds files of its own to these two, which must not reach the host. */
		mount_at("/new", "/overlay", NULL, MS_BIND, NULL);
		mount_share(0, "/new");
		mount_at("/overlay/run", "/new/run", NULL, MS_BIND, NULL);
		mount_at("/overlay/lib", "/new/lib", NULL, MS_BIND, NULL);
	}
	mount_at("/proc", "/new/proc", NULL, MS_MOVE, NULL);
	mount_at("/sys", "/new/sys", NULL, MS_MOVE, NULL);
	mount_at("/dev", "/new/dev", NULL, MS_MOVE, NULL);

	/* After a mere chroot, nobody could create a user namespace. */
	if (chdir("/new") || mount(".", "/", NULL, MS_MOVE, NULL) || chroot("."))
		fail("cannot enter the host's root: %m");
}

/* A guest of another architecture cannot run the host's programs. */
static void replace_programs(const char *usr)
{
	if (*usr)
		mount_at(usr, "/usr", NULL, MS_BIND, NULL);
}

static void mount_scratch(const char *path)
{
	mount_disk(job_value("scratch_disk"), path);
	if (chdir(path) || (rmdir("lost+found") && errno != ENOENT) || chmod(".", 01777) ||
	    chdir("/"))
		fail("cannot prepare %s: %m", path);
}

static void offer_modules(const char *driver)
{
	char source[PATH_MAX], target[PATH_MAX], rule[PATH_MAX + 64];
	struct utsname system;

	uname(&system);
	snprintf(source, sizeof(source), "%s/lib/modules/%s", job_value("kernel"), system.release);
	snprintf(target, sizeof(target), "/lib/modules/%s", system.release);
	/* A link keeps the relative "build" link inside good, but the host may have this release. */
	make_folders("/lib/modules");
	if (symlink(source, target))
		mount_at(source, target, NULL, MS_BIND, NULL);

	snprintf(rule, sizeof(rule), "install ferry /sbin/insmod '%s' $CMDLINE_OPTS\n", driver);
	make_folders("/run/modprobe.d");
	write_file("/run/modprobe.d/ferry.conf", rule);
}

void system_prepare(const struct start *start)
{
	const char *name = job_value("hostname"), *driver = job_value("module");
	/* Sorted, so a folder comes before those inside it. */
	char **shares = job_values("share");
	bool root_is_shared = !strcmp(shares[0], "/");

	refresh_clock_and_randomness(start);
	if (sethostname(name, strlen(name)))
		fail("cannot set the host name: %m");

	if (in_cluster())
		network_drop_dummy();
	find_devices();
	enter_host_root(root_is_shared);
	replace_programs(job_value("usr"));
	for (size_t i = root_is_shared; shares[i]; i++)
		mount_share(i, shares[i]);
	free(shares);
	mount_scratch(job_value("scratch"));
	network_take_name(name);

	offer_modules(driver);
	if (load_module(driver))
		fail("cannot load %s: %m", driver);
	if (chown("/dev/ferry", job_number("uid"), -1))
		fail("cannot grant access to /dev/ferry: %m");
}

void system_flush_shares(void)
{
	char **shares = job_values("share");

	for (char **path = shares; *path; path++) {
		int fd = open(*path, O_RDONLY | O_DIRECTORY);

		/* The command may have removed the folder. */
		if (fd < 0)
			continue;
		if (syncfs(fd))
			fail("cannot write %s back to the host: %m", *path);
		close(fd);
	}
	free(shares);
}
