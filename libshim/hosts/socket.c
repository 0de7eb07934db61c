// SPDX-License-Identifier: MIT
/* Makes the sockets of meetings and of probes. */
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/fork.h"
#include "hosts/socket.h"

#define MAX_DESCRIPTORS (1 << 20)

/* A child that kept a socket would hide its parent's death. A bit is set for each that is open. */
static _Atomic uint64_t open_sockets[MAX_DESCRIPTORS / 64];

SHIM_AFTER_FORK(close_sockets)
{
	for (size_t word = 0; word < ARRAY_SIZE(open_sockets); word++) {
		while (open_sockets[word])
			socket_close(&(int){ 64 * word + __builtin_ctzll(open_sockets[word]) });
	}
}

void socket_close(int *fd)
{
	if (*fd >= 0) {
		open_sockets[*fd / 64] &= ~(1ULL << *fd % 64);
		close(*fd);
	}
	*fd = -1;
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/* The kernel answers a keepalive, so a process that is stopped in a debugger is not lost. */
static int adopt(int fd)
{
	if (fd < 0)
		return -errno;
	if (fd >= MAX_DESCRIPTORS) {
		close(fd);
		return -EMFILE;
	}
	open_sockets[fd / 64] |= 1ULL << fd % 64;
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, SILENT_SECONDS);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	return fd;
}

static int open_at(const char *ip, uint16_t port, int (*use)(int fd, const struct addrinfo *to))
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	char service[sizeof("65535")];
	struct addrinfo *address;
	int fd, err = 0;

	snprintf(service, sizeof(service), "%u", port);
	if (getaddrinfo(ip, service, &hints, &address))
		return -EADDRNOTAVAIL;
	fd = adopt(socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	if (fd >= 0 && use(fd, address) && errno != EINPROGRESS) {
		err = -errno;
		socket_close(&fd);
	}
	freeaddrinfo(address);
	return err ?: fd;
}

static int start_listening(int fd, const struct addrinfo *at)
{
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	return bind(fd, at->ai_addr, at->ai_addrlen) ?: listen(fd, SOMAXCONN);
}

static int start_connecting(int fd, const struct addrinfo *to)
{
	return connect(fd, to->ai_addr, to->ai_addrlen);
}

int socket_listen(const char *ip, uint16_t port)
{
	return open_at(ip, port, start_listening);
}

int socket_connect(const char *ip, uint16_t port)
{
	return open_at(ip, port, start_connecting);
}

int socket_accept(int listener)
{
	return adopt(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int socket_outcome(int fd)
{
	socklen_t length = sizeof(int);
	int error = 0;

	if (poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, 0) <= 0)
		return -EINPROGRESS;
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &length);
	return -error;
}

static uint16_t name_end(int fd, bool own, char ip[INET6_ADDRSTRLEN])
{
	char service[sizeof("65535")] = "0";
	struct sockaddr_storage storage;
	struct sockaddr *address = (struct sockaddr *)&storage;
	socklen_t length = sizeof(storage);

	ip[0] = '\0';
	if (!(own ? getsockname(fd, address, &length) : getpeername(fd, address, &length)))
		getnameinfo(address, length, ip, INET6_ADDRSTRLEN, service, sizeof(service),
			    NI_NUMERICHOST | NI_NUMERICSERV);
	return strtoul(service, NULL, 10);
}

uint16_t socket_name(int fd, char ip[INET6_ADDRSTRLEN])
{
	return name_end(fd, true, ip);
}

uint16_t socket_peer(int fd, char ip[INET6_ADDRSTRLEN])
{
	return name_end(fd, false, ip);
}
