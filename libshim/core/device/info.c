// SPDX-License-Identifier: MIT
/* Reads how much memory can be had. The driver cannot tell what a cgroup's page cache holds. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "core/base/parse.h"
#include "core/device/ioctl.h"

SHIM_WRAPPER(info, INFO)

bool shim_limited_by_cgroup(const struct ferry_info *info)
{
	return info->out_memory_total < (uint64_t)get_phys_pages() * getpagesize();
}

/* Finds the memory.stat of the caller's cgroup. A memory hierarchy of version 1 comes first. */
static bool find_statistics(char path[PATH_MAX])
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX - 64];
	bool found = false;

	if (!file)
		return false;
	while (!found && fgets(line, sizeof(line), file)) {
		const char *name = strchr(line, ':') ?: "";
		bool is_old = shim_parse_word(&name, ":memory:");

		line[strcspn(line, "\n")] = '\0';
		found = is_old || shim_parse_word(&name, "::");
		snprintf(path, PATH_MAX, "/sys/fs/cgroup%s%s/memory.stat", is_old ? "/memory" : "",
			 name);
	}
	fclose(file);
	return found;
}

static uint64_t number_or_zero(const char *path, const char *key)
{
	uint64_t value;

	return shim_number_in_file(path, key, &value) ? value : 0;
}

static uint64_t clean_cache(void)
{
	char path[PATH_MAX];
	uint64_t cache, dirty;

	if (!find_statistics(path))
		return 0;
	cache = number_or_zero(path, "active_file") + number_or_zero(path, "inactive_file");
	dirty = number_or_zero(path, "file_dirty") + number_or_zero(path, "dirty");
	return cache - MIN(cache, dirty);
}

int shim_read_info(struct ferry_info *info)
{
	uint64_t margin, cache, machine;
	int err;

	*info = (struct ferry_info){ 0 };
	err = shim_sys_info(info);
	if (err || !shim_limited_by_cgroup(info))
		return err;
	/* Some of the cache is the program's own code, and the driver keeps some room free. */
	margin = info->out_memory_total / 8;
	cache = clean_cache();
	machine = number_or_zero("/proc/meminfo", "MemAvailable:") * 1024 / 8 * 7;
	if (cache > margin && machine > info->out_memory_available)
		info->out_memory_available =
			MIN(info->out_memory_available + cache - margin, machine);
	return 0;
}
