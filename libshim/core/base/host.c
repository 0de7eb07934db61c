// SPDX-License-Identifier: MIT
/* Tells hosts apart by random numbers of their kernels. Cloned machines share their names. */
#include <fcntl.h>
#include <unistd.h>

#include "core/base/fork.h"
#include "core/base/host.h"

static uint64_t hash_of_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[64];
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text));

	if (fd >= 0)
		close(fd);
	return length > 0 ? shim_hash(SHIM_HASH_START, text, length) | 1 : 0;
}

uint64_t shim_host_id(void)
{
	static SHIM_PER_PROCESS _Atomic uint64_t id;

	if (!id)
		id = hash_of_file("/proc/sys/kernel/random/boot_id");
	return id;
}

uint64_t shim_driver_id(void)
{
	static SHIM_PER_PROCESS _Atomic uint64_t id;

	if (!id)
		id = hash_of_file("/sys/class/misc/ferry/instance");
	return id;
}
