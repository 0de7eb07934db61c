// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>

#include "hosts.h"
#include "process.h"

#define STATE_LISTENING "0A"

/* Counts the descriptors whose link begins with @prefix. */
static uint32_t count_descriptors(const char *prefix)
{
	DIR *folder = opendir("/proc/self/fd");
	const struct dirent *entry;
	uint32_t count = 0;

	MUST(folder);
	while ((entry = readdir(folder))) {
		char link[PATH_MAX] = "";

		count += readlinkat(dirfd(folder), entry->d_name, link, sizeof(link) - 1) > 0 &&
			 !strncmp(link, prefix, strlen(prefix));
	}
	closedir(folder);
	return count;
}

uint32_t count_sockets(void)
{
	return count_descriptors("socket:");
}

static void add_ports(struct ports *ports, const char *path)
{
	char line[256], address[33], port[5], state[3], inode[21], link[32];
	FILE *table = fopen(path, "r");

	MUST(table);
	while (fgets(line, sizeof(line), table)) {
		if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s %*s %*s %*s %*s %*s %20s", address,
			   port, state, inode) != 4)
			continue;
		snprintf(link, sizeof(link), "socket:[%s]", inode);
		if (strcmp(state, STATE_LISTENING) != 0 || !count_descriptors(link))
			continue;
		MUST(ports->count < MAX_PORTS);
		ports->list[ports->count].address =
			strlen(address) == 8 ? strtoul(address, NULL, 16) : INADDR_ANY;
		ports->list[ports->count++].number = strtoul(port, NULL, 16);
	}
	fclose(table);
}

struct ports open_ports(void)
{
	struct ports ports = { 0 };

	add_ports(&ports, "/proc/net/tcp");
	add_ports(&ports, "/proc/net/tcp6");
	return ports;
}

struct ports await_open_ports(void)
{
	struct ports ports;

	for (ports = open_ports(); !ports.count; ports = open_ports())
		usleep(10000);
	return ports;
}

uint32_t count_threads(void)
{
	DIR *folder = opendir("/proc/self/task");
	const struct dirent *entry;
	uint32_t count = 0;

	MUST(folder);
	while ((entry = readdir(folder)))
		count += entry->d_name[0] != '.';
	closedir(folder);
	return count;
}

char *find_mapping(const char *part)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[2 * PATH_MAX], *path = NULL;

	MUST(maps);
	while (!path && fgets(line, sizeof(line), maps)) {
		const char *start = strchr(line, '/');

		if (start && strstr(start, part))
			path = strndup(start, strcspn(start, "\n"));
	}
	fclose(maps);
	return path;
}
