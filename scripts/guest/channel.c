// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "channel.h"

struct channel channel = { .fd = -1, .send_lock = PTHREAD_MUTEX_INITIALIZER };

void occupy_standard_streams(void)
{
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			err(STATUS_RUNNER_FAILED, "cannot open /dev/null");
}

sigset_t block_signals(const int *numbers, size_t count)
{
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < count; i++) {
		struct sigaction action;

		if (!sigaction(numbers[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&signals, numbers[i]);
	}
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signals;
}

bool write_all(int fd, const void *data, size_t length)
{
	const char *next = data;

	while (length) {
		ssize_t written = write(fd, next, length);

		if (written >= 0) {
			next += written;
			length -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return false;
		}
	}
	return true;
}

static bool read_all(int fd, void *data, size_t length)
{
	char *next = data;

	while (length) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, next, length));

		if (got <= 0)
			return false;
		next += got;
		length -= got;
	}
	return true;
}

void message_send(struct channel *to, enum message_type type, int value, const void *data,
		  size_t length)
{
	struct message message;

	message.header = (struct message_header){ .type = type, .length = length, .value = value };
	if (length)
		memcpy(message.bytes, data, length);
	pthread_mutex_lock(&to->send_lock);
	write_all(to->fd, &message, sizeof(message.header) + length);
	pthread_mutex_unlock(&to->send_lock);
}

bool message_receive(const struct channel *from, struct message *message)
{
	return read_all(from->fd, &message->header, sizeof(message->header)) &&
	       message->header.length <= MESSAGE_MAX &&
	       read_all(from->fd, message->bytes, message->header.length);
}

void channel_send(enum message_type type, int value, const void *data, size_t length)
{
	message_send(&channel, type, value, data, length);
}

bool channel_receive(struct message *message)
{
	return message_receive(&channel, message);
}
