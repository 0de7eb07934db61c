// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "channel.h"
#include "lan.h"

/* Those below are replaced when QEMU starts. */
#define FIRST_FREE_FD 5
/* Two for each netdev: the hub's own port, and a socket and a port for each wire. */
#define MAX_ADDED_ARGUMENTS (4 * MAX_HOSTS)

/* Wire n leads from the hub to host n, so the first is unused. */
static struct {
	int hub_end, host_end;
} wires[MAX_HOSTS];
static int wire_count;

static int move_up(int fd)
{
	int moved = fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FREE_FD);

	if (moved >= 0)
		close(fd);
	return moved;
}

static bool connect_wires(const struct sockaddr_un *address)
{
	int hub = socket(AF_UNIX, SOCK_STREAM, 0);

	if (hub < 0 || bind(hub, address, sizeof(*address)) || listen(hub, 1))
		return false;
	for (int n = 1; n < wire_count; n++) {
		wires[n].host_end = move_up(socket(AF_UNIX, SOCK_STREAM, 0));
		if (wires[n].host_end < 0 || connect(wires[n].host_end, address, sizeof(*address)))
			return false;
		wires[n].hub_end = move_up(accept(hub, NULL, NULL));
		if (wires[n].hub_end < 0)
			return false;
	}
	return !close(hub);
}

/* The folder goes as soon as the sockets are connected, so that a killed run leaves none behind. */
void lan_lay_wires(int hosts)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *parent = getenv("TMPDIR");
	char path[PATH_MAX];
	int folder, error;

	snprintf(path, sizeof(path), "%s/ferry-lan.XXXXXX", parent && *parent ? parent : "/tmp");
	if (!mkdtemp(path))
		err(STATUS_RUNNER_FAILED, "cannot create %s", path);
	/* The folder's own path may be too long for a socket's address. */
	folder = open(path, O_PATH);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/hub", folder);
	wire_count = hosts;
	error = folder >= 0 && connect_wires(&address) ? 0 : errno;
	unlink(address.sun_path);
	close(folder);
	rmdir(path);
	if (error)
		errx(STATUS_RUNNER_FAILED, "cannot make the LAN in %s: %s", path, strerror(error));
}

static char **__attribute__((format(printf, 2, 3))) add_netdev(char **end, const char *format, ...)
{
	va_list values;

	*end++ = "-netdev";
	va_start(values, format);
	if (vasprintf(end++, format, values) < 0)
		errx(STATUS_RUNNER_FAILED, "out of memory");
	va_end(values);
	return end;
}

static int inherited(int fd)
{
	fcntl(fd, F_SETFD, 0);
	return fd;
}

char **lan_connect(int host, char **arguments)
{
	size_t count = 0;
	char **all, **end;

	while (arguments[count])
		count++;
	all = calloc(count + MAX_ADDED_ARGUMENTS + 1, sizeof(*all));
	if (!all)
		errx(STATUS_RUNNER_FAILED, "out of memory");
	end = mempcpy(all, arguments, count * sizeof(*all));

	if (host) {
		add_netdev(end, "socket,id=lan,fd=%d", inherited(wires[host].host_end));
		return all;
	}
	end = add_netdev(end, "hubport,id=lan,hubid=0");
	for (int n = 1; n < wire_count; n++) {
		end = add_netdev(end, "socket,id=wire%d,fd=%d", n, inherited(wires[n].hub_end));
		end = add_netdev(end, "hubport,id=port%d,hubid=0,netdev=wire%d", n, n);
	}
	return all;
}

void lan_hand_over(int host)
{
	if (host) {
		close(wires[host].host_end);
		return;
	}
	for (int n = 1; n < wire_count; n++)
		close(wires[n].hub_end);
}
