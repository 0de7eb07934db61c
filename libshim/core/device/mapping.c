// SPDX-License-Identifier: MIT
/*
 * Maps the driver's objects, and stops short of vm.max_map_count. A process that has reached that
 * limit cannot even grow its heap. Counting its mappings is slow, so each count gives an allowance.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/parse.h"
#include "core/device/ioctl.h"
#include "core/device/private.h"

#define FIRST_ALLOWANCE 64
#define MAX_MARGIN 1024

static SHIM_PER_PROCESS pthread_mutex_t allowance_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS int64_t allowance = FIRST_ALLOWANCE;
static SHIM_PER_PROCESS uint64_t limit;
/* A count that has found no room stands until then, so that refusals are quick. */
static SHIM_PER_PROCESS uint64_t next_count;

static int64_t count_mappings(void)
{
	FILE *file = fopen("/proc/self/maps", "re");
	int64_t count = 0;

	if (!file)
		return 0;
	for (int byte; (byte = getc_unlocked(file)) != EOF;)
		count += byte == '\n';
	fclose(file);
	return count;
}

static void renew_allowance(void)
{
	int64_t margin, room;

	if (!shim_number_in_file("/proc/sys/vm/max_map_count", "", &limit))
		limit = INT32_MAX;
	margin = MIN((int64_t)limit / 16, MAX_MARGIN);
	room = (int64_t)limit - margin - count_mappings();
	/* The program maps too, so a large room is looked at again before it is used up. */
	allowance = room > margin ? room - room / 8 : room;
	next_count = room < 2 ? shim_now() + NSEC_PER_SEC : 0;
}

static int take_allowance(int64_t mappings)
{
	SHIM_LOCKED(&allowance_lock);

	if (allowance < mappings && shim_now() >= next_count)
		renew_allowance();
	if (allowance < mappings)
		return shim_fail(
			-ENOMEM,
			"the process is near its limit of %" PRIu64
			" mappings, and each allocation needs one; raise it with \"sysctl vm.max_map_count=%" PRIu64
			"\"",
			limit, MAX(2 * limit, 1048576));
	allowance -= mappings;
	return 0;
}

static int map(uint32_t handle, size_t length, int protection, int flags, void **address)
{
	/* A fixed mapping may cut a reservation in two. */
	int err = take_allowance(*address ? 2 : 1);
	void *mapped;

	if (err)
		return err;
	mapped = mmap(*address, length, protection, MAP_SHARED | flags | (*address ? MAP_FIXED : 0),
		      shim_device_fd(), (off_t)FERRY_MMAP_OFFSET(handle));
	if (mapped == MAP_FAILED)
		return shim_fail(-errno, "cannot map %zu bytes: %m%s", length,
				 errno == ENOMEM ? " (see vm.max_map_count and ulimit -v)" : "");
	*address = mapped;
	return 0;
}

int shim_sys_map(uint32_t handle, size_t length, int protection, void **address)
{
	return map(handle, length, protection, 0, address);
}

int shim_sys_map_lazily(uint32_t handle, size_t length, void **address)
{
	*address = NULL;
	return map(handle, length, PROT_READ | PROT_WRITE, MAP_NORESERVE, address);
}

void shim_sys_unmap(void *address, size_t length)
{
	munmap(address, length);

	SHIM_LOCKED(&allowance_lock);
	allowance++;
	next_count = 0;
}
