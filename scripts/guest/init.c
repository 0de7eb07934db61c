// SPDX-License-Identifier: MIT
/*
 * The guest's first process. Until the job arrives nothing in the guest depends on it, so the
 * host can save the machine at that point and start every later run from there.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "init.h"

static char *job;
static size_t job_size;
static atomic_bool has_job;

void fail(const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (channel.fd < 0) {
		fprintf(stderr, "init: %s\n", text);
		exit(EXIT_FAILURE);
	}
	channel_send(MSG_FAILED, 0, text, strlen(text));
	for (;;)
		pause();
}

void start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, function, argument);
	if (errno)
		fail("cannot start a thread: %m");
}

char **job_values(const char *key)
{
	size_t length = strlen(key), count = 0;
	/* An entry has at least its key, an equals sign and a zero byte. */
	char **values = calloc(job_size / (length + 2) + 1, sizeof(*values));

	if (!values)
		fail("out of memory");
	for (char *entry = job; entry < job + job_size; entry += strlen(entry) + 1)
		if (!strncmp(entry, key, length) && entry[length] == '=')
			values[count++] = entry + length + 1;
	return values;
}

const char *job_value(const char *key)
{
	char **values = job_values(key);
	const char *value = values[0];

	free(values);
	if (!value)
		fail("the job has no %s", key);
	return value;
}

unsigned long job_number(const char *key)
{
	return strtoul(job_value(key), NULL, 0);
}

static void job_append(const struct message *message)
{
	job = realloc(job, job_size + message->header.length);
	if (!job)
		fail("out of memory");
	memcpy(job + job_size, message->bytes, message->header.length);
	job_size += message->header.length;
	has_job = true;
}

/* The first beat tells the host that the guest is up; their end, that it hangs. */
static void *beat(void *unused)
{
	for (;;) {
		channel_send(MSG_ALIVE, 0, NULL, 0);
		usleep(has_job ? 2000000 : 20000);
	}
	return NULL;
}

static void open_channel(void)
{
	glob_t ports;

	while (glob("/dev/vport*", 0, NULL, &ports))
		usleep(10000);
	channel.fd = open(ports.gl_pathv[0], O_RDWR | O_CLOEXEC);
	if (channel.fd < 0)
		fail("cannot open %s: %m", ports.gl_pathv[0]);
	globfree(&ports);
}

static void handle(const struct message *message)
{
	switch (message->header.type) {
	case MSG_JOB:
		job_append(message);
		break;
	case MSG_START:
		system_prepare(&message->start);
		if (in_cluster())
			cluster_join();
		command_start(&message->start);
		break;
	case MSG_PROCEED:
		cluster_proceed(message->header.value);
		break;
	case MSG_CALL:
	case MSG_TO_CALLEE:
	case MSG_TO_CALLER:
		calls_handle(message);
		break;
	default:
		command_handle(message);
	}
}

int main(void)
{
	static struct message message;

	/* It loads modules, mounts over /dev and kills every process. */
	if (getpid() != 1)
		fail("this runs only as a guest's first process");
	system_boot();
	open_channel();
	start_thread(beat, NULL);

	for (;;) {
		/* The port reads as ended until the host's side is reported connected. */
		if (channel_receive(&message))
			handle(&message);
		else
			usleep(10000);
	}
}
