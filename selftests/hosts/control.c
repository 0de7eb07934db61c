// SPDX-License-Identifier: GPL-2.0-only
/* The cluster's addresses, and connections between its hosts. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>

#include "control.h"

static char addresses[MAX_HOSTS][INET_ADDRSTRLEN];
static uint32_t count, own;

/* It comes before the agents, and so before any test can change the environment. */
static void __attribute__((constructor(101))) find_hosts(void)
{
	const char *list = getenv("FERRY_HOSTS"), *number = getenv("FERRY_HOST");
	int length;

	while (list && count < MAX_HOSTS &&
	       sscanf(list, "%15[0-9.]%n", addresses[count], &length) == 1) {
		list += length + (list[length] == ',');
		count++;
	}
	if (!number || count < 2)
		errx(1, "this test needs ferry-run --root --hosts N, with two hosts or more");
	own = strtoul(number, NULL, 10);
}

uint32_t host_count(void)
{
	return count;
}

uint32_t this_host(void)
{
	return own;
}

const char *host_address(uint32_t host)
{
	MUST(host < count);
	return addresses[host];
}

static struct sockaddr_in address_of(uint32_t host, uint16_t port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr.s_addr = inet_addr(host_address(host)) };
}

/* The connections that a listener accepts inherit the option. */
static int new_socket(void)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;

	OK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	return fd;
}

int listen_here(uint16_t *port)
{
	struct sockaddr_in address = address_of(own, 0);
	socklen_t length = sizeof(address);
	int fd = new_socket();

	OK(bind(fd, (struct sockaddr *)&address, length));
	OK(listen(fd, MAX_JOB_RANKS));
	OK(getsockname(fd, (struct sockaddr *)&address, &length));
	*port = ntohs(address.sin_port);
	return fd;
}

int accept_caller(int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	MUST(fd >= 0);
	return fd;
}

int call_host(uint32_t host, uint16_t port)
{
	const struct sockaddr_in address = address_of(host, port);
	int fd = new_socket();

	if (!connect(fd, (const struct sockaddr *)&address, sizeof(address)))
		return fd;
	MUST(errno == ECONNREFUSED || errno == ECONNRESET);
	close(fd);
	return -1;
}

bool send_all(int socket, const void *data, size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		ssize_t length = TEMP_FAILURE_RETRY(
			send(socket, (const char *)data + done, bytes - done, MSG_NOSIGNAL));

		if (length <= 0)
			return false;
		done += length;
	}
	return true;
}

bool receive_all(int socket, void *data, size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		ssize_t length =
			TEMP_FAILURE_RETRY(recv(socket, (char *)data + done, bytes - done, 0));

		if (length <= 0)
			return false;
		done += length;
	}
	return true;
}
