// SPDX-License-Identifier: MIT
/*
 * Connects a ferry-on of one host to a new server on another. A call runs through the relay, so it
 * needs no port and outlasts a cut link. Init only carries bytes. The server that reads them has
 * become the caller of ferry-run, and only that user may call.
 */
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "cluster.h"
#include "init.h"

/* One end of a call. A host that calls itself has both. */
struct end {
	LIST_ENTRY(end) link;
	int call, fd;
	enum message_type sends;
};

static LIST_HEAD(, end) ends;
static pthread_mutex_t ends_lock = PTHREAD_MUTEX_INITIALIZER;
static int listener;
static bool stopped;

static void *carry(void *argument)
{
	struct end *end = argument;
	char bytes[MESSAGE_MAX];
	ssize_t length;

	pthread_detach(pthread_self());
	while ((length = read(end->fd, bytes, sizeof(bytes))) > 0)
		channel_send(end->sends, end->call, bytes, length);
	channel_send(end->sends, end->call, NULL, 0);

	pthread_mutex_lock(&ends_lock);
	LIST_REMOVE(end, link);
	pthread_mutex_unlock(&ends_lock);
	close(end->fd);
	free(end);
	return NULL;
}

static struct end *add_end(int call, int fd, enum message_type sends)
{
	struct end *end = malloc(sizeof(*end));

	if (!end)
		fail("out of memory");
	*end = (struct end){ .call = call, .fd = fd, .sends = sends };
	pthread_mutex_lock(&ends_lock);
	LIST_INSERT_HEAD(&ends, end, link);
	pthread_mutex_unlock(&ends_lock);
	return end;
}

static void *place_calls(void *unused)
{
	int host = (int)job_number("host");

	for (int serial = 0;; serial++) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		struct end *end;
		uint8_t callee;

		if (fd < 0)
			fail("cannot take a call of ferry-on: %m");
		if (read(fd, &callee, 1) != 1 || callee >= MAX_HOSTS) {
			close(fd);
			continue;
		}
		end = add_end(CALL(serial, host, callee), fd, MSG_TO_CALLEE);
		channel_send(MSG_CALL, end->call, NULL, 0);
		start_thread(carry, end);
	}
	return NULL;
}

void calls_start(void)
{
	const struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = CALL_SOCKET };

	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (listener < 0 || bind(listener, &address, sizeof(address)) || chmod(CALL_SOCKET, 0600) ||
	    chown(CALL_SOCKET, job_number("uid"), -1) || listen(listener, SOMAXCONN))
		fail("cannot listen on " CALL_SOCKET ": %m");
	start_thread(place_calls, NULL);
}

void calls_stop(void)
{
	stopped = true;
}

static void answer(int call)
{
	int pair[2];
	pid_t server;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		fail("cannot answer a call of ferry-on: %m");
	/* If there is no server, the caller finds that we have hung up. */
	server = stopped ? -1 : fork();
	if (!server) {
		setsid();
		dup2(pair[1], STDIN_FILENO);
		closefrom(3);
		execute_as_caller((char *[]){ FERRY_ON, "--serve", NULL });
	}
	close(pair[1]);
	start_thread(carry, add_end(call, pair[0], MSG_TO_CALLER));
}

/* The server awaits a receipt for each piece of output, so a write here never blocks for long. */
static void deliver(const struct message *message)
{
	struct end *end;

	pthread_mutex_lock(&ends_lock);
	LIST_FOREACH(end, &ends, link) {
		if (end->call != message->header.value || end->sends == message->header.type)
			continue;
		if (message->header.length)
			write_all(end->fd, message->bytes, message->header.length);
		else
			shutdown(end->fd, SHUT_RDWR);
	}
	pthread_mutex_unlock(&ends_lock);
}

void calls_handle(const struct message *message)
{
	if (message->header.type == MSG_CALL)
		answer(message->header.value);
	else
		deliver(message);
}
