// SPDX-License-Identifier: MIT
/* Opens the device once, and closes it in a forked child. */
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/observer.h"
#include "core/base/settings.h"
#include "core/device/open.h"
#include "core/device/private.h"

#define DEVICE_PATH "/dev/ferry"
#define NEEDED_FEATURES                                                                    \
	(FERRY_FEATURE_HOST | FERRY_FEATURE_PRIVATE_GROUPS | FERRY_FEATURE_DEVICE_MEMORY | \
	 FERRY_FEATURE_UNUSED_SHARES)

/* It is held across fork() too, so that a child never inherits an unknown descriptor. */
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static int device_fd = -1;
static struct ferry_info limits;

static int explain_open_failure(int error)
{
	if (error == ENOENT || error == ENODEV || error == ENXIO)
		return shim_fail(
			-ENODEV, DEVICE_PATH
			" is missing: load the module with \"sudo insmod ferry.ko\", or run the program in a guest with \"ferry-run -- PROGRAM\"");
	if (error == EACCES || error == EPERM)
		return shim_fail(
			-ENODEV,
			"access to " DEVICE_PATH
			" is forbidden: grant it with \"sudo setfacl -m u:%u:rw " DEVICE_PATH
			"\", or run the program in a guest with \"ferry-run -- PROGRAM\"",
			geteuid());
	return shim_fail(-ENODEV, "cannot open " DEVICE_PATH ": %s", strerror(error));
}

/* Every version of the driver answers FERRY_IOCTL_INFO, so whatever does not is something else. */
static int explain_impostor(int fd)
{
	struct stat node;

	if (fstat(fd, &node) || !(S_ISCHR(node.st_mode) || S_ISBLK(node.st_mode)))
		return shim_fail(
			-ENODEV, DEVICE_PATH
			" is not Ferry's device, but a file; remove it, and load the module");
	return shim_fail(
		-ENODEV,
		DEVICE_PATH
		" is not Ferry's device, but some other device (%u:%u); make the node with the numbers in /sys/class/misc/ferry/dev",
		major(node.st_rdev), minor(node.st_rdev));
}

#define REPLACE_DRIVER "Replace it with \"sudo rmmod ferry\" and \"sudo insmod ferry.ko\""

static int set_up(int fd)
{
	limits = (struct ferry_info){ .size = sizeof(limits) };
	if (ioctl(fd, FERRY_IOCTL_INFO, &limits) || !limits.out_abi_version)
		return explain_impostor(fd);
	if (limits.out_abi_version < FERRY_ABI_VERSION)
		return shim_fail(
			-ENODEV,
			"the driver behind " DEVICE_PATH
			" is too old: it has ABI version %u and this library needs %u. " REPLACE_DRIVER,
			limits.out_abi_version, FERRY_ABI_VERSION);
	if (NEEDED_FEATURES & ~limits.out_features)
		return shim_fail(-ENODEV,
				 "the driver behind " DEVICE_PATH
				 " is too old: it lacks the features %#x. " REPLACE_DRIVER,
				 NEEDED_FEATURES & ~limits.out_features);
	return shim_ask(device_opening, fd);
}

static int open_device(void)
{
	int fd = open(DEVICE_PATH, O_RDWR | O_CLOEXEC), moved, error;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd < 0 ? -errno : fd;
	/* A program that started without a standard stream may yet dup2() over this number. */
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	error = errno;
	close(fd);
	return moved < 0 ? -error : moved;
}

static SHIM_RARE int open_once(void)
{
	SHIM_LOCKED(&open_lock);
	int fd, err = shim_configure();

	if (err || device_fd >= 0)
		return err;
	fd = open_device();
	if (fd < 0)
		return explain_open_failure(-fd);
	err = set_up(fd);
	if (err)
		close(fd);
	else
		__atomic_store_n(&device_fd, fd, __ATOMIC_RELEASE);
	return err;
}

int shim_device_fd(void)
{
	return __atomic_load_n(&device_fd, __ATOMIC_ACQUIRE);
}

int shim_open(void)
{
	return likely(shim_device_fd() >= 0) ? 0 : open_once();
}

const struct ferry_info *shim_limits(void)
{
	return &limits;
}

static void before_fork(void)
{
	pthread_mutex_lock(&open_lock);
}

static void after_fork(void)
{
	pthread_mutex_unlock(&open_lock);
}

/* The descriptor would keep the parent's ranks and shares alive after the parent's death. */
static void after_fork_in_child(void)
{
	if (device_fd >= 0)
		close(device_fd);
	device_fd = -1;
	after_fork();
}

SHIM_CONSTRUCTOR(watch_forks)
{
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
