// SPDX-License-Identifier: MIT
/* Tells hosts apart by the kernel's boot id. Cloned machines share their names and machine ids. */
#include <fcntl.h>
#include <unistd.h>

#include "core/base/host.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static uint64_t host_id;

static void read_boot_id(void)
{
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	char text[64];
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text));

	if (length > 0)
		host_id = shim_hash(SHIM_HASH_START, text, length) | 1;
	if (fd >= 0)
		close(fd);
}

uint64_t shim_host_id(void)
{
	pthread_once(&once, read_boot_id);
	return host_id;
}
