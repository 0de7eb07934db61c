/* SPDX-License-Identifier: MIT */
/*
 * TCP sockets that never block, that notice a dead host, and that a forked child does not keep
 * open. Functions return a descriptor, or a negative errno with no cause.
 */
#ifndef HOSTS_SOCKET_H
#define HOSTS_SOCKET_H

#include "core/comm/interface.h"

/* A host that has answered nothing for so long is taken for lost. */
#define SILENT_SECONDS 6

/* With a port of zero, the kernel chooses one. */
int socket_listen(const char *ip, uint16_t port);
int socket_accept(int listener);

/* Begins to connect. */
int socket_connect(const char *ip, uint16_t port);

/* Returns zero once a socket has connected, -EINPROGRESS until then, or why it has failed. */
int socket_outcome(int fd);

/* These give the address of a socket's own end or of the other, and return its port. */
uint16_t socket_name(int fd, char ip[INET6_ADDRSTRLEN]);
uint16_t socket_peer(int fd, char ip[INET6_ADDRSTRLEN]);

/* Closes *fd unless it is negative, and sets it to -1. */
void socket_close(int *fd);

#endif
