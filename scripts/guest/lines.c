// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <string.h>

#include "channel.h"
#include "lines.h"

/* A longer line is written in pieces. */
#define LONGEST_LINE (1 << 20)

struct held {
	size_t length;
	char bytes[LONGEST_LINE];
};

static struct held held_back[MAX_HOSTS][2];

static struct output {
	pthread_mutex_t lock;
	int last_host;
	bool in_line;
} outputs[2] = { { .lock = PTHREAD_MUTEX_INITIALIZER }, { .lock = PTHREAD_MUTEX_INITIALIZER } };

static bool write_locked(int host, int fd, const char *bytes, size_t length)
{
	struct output *output = &outputs[fd - 1];

	if (!length)
		return true;
	if (output->in_line && output->last_host != host && !write_all(fd, "\n", 1))
		return false;
	output->last_host = host;
	output->in_line = bytes[length - 1] != '\n';
	return write_all(fd, bytes, length);
}

bool lines_write(int host, int fd, const char *bytes, size_t length)
{
	struct held *held = &held_back[host][fd - 1];
	bool written;

	pthread_mutex_lock(&outputs[fd - 1].lock);
	written = write_locked(host, fd, held->bytes, held->length) &&
		  write_locked(host, fd, bytes, length);
	pthread_mutex_unlock(&outputs[fd - 1].lock);
	held->length = 0;
	return written;
}

bool lines_write_whole(int host, int fd, const char *bytes, size_t length)
{
	struct held *held = &held_back[host][fd - 1];
	const char *last = memrchr(bytes, '\n', length);
	size_t whole = last ? last + 1 - bytes : 0;

	if (!last && held->length + length > LONGEST_LINE)
		whole = length;
	if (whole && !lines_write(host, fd, bytes, whole))
		return false;
	memcpy(held->bytes + held->length, bytes + whole, length - whole);
	held->length += length - whole;
	return true;
}
