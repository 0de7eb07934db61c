// SPDX-License-Identifier: MIT
/* The far end of ferry-on. Init starts it with the identity and limits of ferry-run's caller. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "ferry_on.h"

/* The outputs have the places of their descriptors' numbers. */
enum {
	CALLER_EVENT,
	OUTPUT_EVENT,
	ERROR_EVENT,
	EXIT_EVENT,
	EVENTS
};

static struct message message;
static char *job;
static size_t job_size;

static void receive_job(void)
{
	while (channel_receive(&message)) {
		if (message.header.type == MSG_START)
			return;
		job = realloc(job, job_size + message.header.length + 1);
		if (!job)
			break;
		memcpy(job + job_size, message.bytes, message.header.length);
		job_size += message.header.length;
		job[job_size] = '\0';
	}
	exit(STATUS_RUNNER_FAILED);
}

static char *value_for(const char *key, char *entry)
{
	return strncmp(entry, key, strlen(key)) ? NULL : entry + strlen(key);
}

static void __attribute__((noreturn)) execute(void)
{
	char **arguments = calloc(job_size + 1, sizeof(*arguments)), **next = arguments;
	const char *host = getenv("FERRY_HOST");
	struct utsname system;

	if (!arguments || !host)
		errx(STATUS_RUNNER_FAILED, "cannot prepare the command");
	clearenv();
	for (char *entry = job; entry < job + job_size; entry += strlen(entry) + 1) {
		const char *directory = value_for("directory=", entry);
		char *variable = value_for("variable=", entry);
		char *argument = value_for("argument=", entry);

		if (directory && chdir(directory))
			err(STATUS_RUNNER_FAILED, "cannot enter %s on host %s", directory, host);
		if (variable)
			putenv(variable);
		if (argument)
			*next++ = argument;
	}
	setenv("FERRY_HOST", host, 1);
	if (getenv("HOSTNAME") && !uname(&system))
		setenv("HOSTNAME", system.nodename, 1);
	if (!arguments[0])
		errx(STATUS_RUNNER_FAILED, "no command given");
	execvp(arguments[0], arguments);
	err(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "%s", arguments[0]);
}

static pid_t start(struct pollfd events[EVENTS])
{
	int output[2], error[2];
	pid_t command = pipe(output) || pipe(error) ? -1 : fork();

	if (command < 0)
		exit(STATUS_RUNNER_FAILED);
	/* Both do this, so that the group is there whichever runs first. */
	setpgid(command, 0);
	if (!command) {
		dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		dup2(error[1], STDERR_FILENO);
		closefrom(3);
		execute();
	}
	close(output[1]);
	close(error[1]);
	events[CALLER_EVENT].fd = channel.fd;
	events[OUTPUT_EVENT].fd = output[0];
	events[ERROR_EVENT].fd = error[0];
	events[EXIT_EVENT].fd = (int)syscall(SYS_pidfd_open, command, 0);
	for (int i = 0; i < EVENTS; i++)
		events[i].events = POLLIN;
	return command;
}

/* Returns the type of the caller's next message. A command does not outlive its caller. */
static enum message_type hear_caller(pid_t command)
{
	if (!channel_receive(&message)) {
		killpg(command, SIGKILL);
		exit(STATUS_RUNNER_FAILED);
	}
	if (message.header.type == MSG_SIGNAL)
		killpg(command, message.header.value);
	return message.header.type;
}

static void pass_output(pid_t command, struct pollfd *event, int number)
{
	ssize_t length = read(event->fd, message.bytes, sizeof(message.bytes));

	if (length <= 0) {
		event->fd = -1;
		return;
	}
	channel_send(MSG_OUTPUT, number, message.bytes, length);
	while (hear_caller(command) != MSG_OUTPUT_TAKEN)
		continue;
}

int serve(void)
{
	struct pollfd events[EVENTS];
	pid_t command;
	int status;

	channel.fd = STDIN_FILENO;
	receive_job();
	command = start(events);
	signal(SIGPIPE, SIG_IGN);
	while (events[OUTPUT_EVENT].fd >= 0 || events[ERROR_EVENT].fd >= 0 ||
	       events[EXIT_EVENT].fd >= 0) {
		if (poll(events, EVENTS, -1) < 0)
			continue;
		if (events[CALLER_EVENT].revents)
			hear_caller(command);
		for (int number = OUTPUT_EVENT; number <= ERROR_EVENT; number++)
			if (events[number].revents)
				pass_output(command, &events[number], number);
		if (events[EXIT_EVENT].revents)
			events[EXIT_EVENT].fd = -1;
	}
	if (waitpid(command, &status, 0) != command)
		return STATUS_RUNNER_FAILED;
	channel_send(MSG_EXIT, status, NULL, 0);
	return EXIT_SUCCESS;
}
