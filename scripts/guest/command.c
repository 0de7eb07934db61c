// SPDX-License-Identifier: MIT
/* Runs the caller's command in the guest, and carries its streams, signals and status. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <pty.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init.h"

/* 0 once it has ended, and on a host that only serves the others. */
static _Atomic pid_t command;
static int terminal = -1;
/* Our ends of the command's three streams; -1 where one travels with another. */
static int streams[3] = { -1, -1, -1 };
static atomic_bool unread[3];
static struct message input;
static sem_t input_arrived, output_ended;
/* Its writing end is closed once no process is left. */
static int all_gone[2];

static void *feed_input(void *unused)
{
	for (;;) {
		sem_wait(&input_arrived);
		if (!input.header.length ||
		    !write_all(streams[0], input.bytes, input.header.length))
			break;
		channel_send(MSG_INPUT_TAKEN, 0, NULL, 0);
	}
	if (streams[0] != terminal)
		close(streams[0]);
	return NULL;
}

static void *drain_output(void *stream)
{
	int *fd = stream, number = (int)(fd - streams);
	struct pollfd events[] = { { *fd, POLLIN, 0 }, { all_gone[0], POLLIN, 0 } };
	char bytes[MESSAGE_MAX];

	while (poll(events, 2, -1) > 0 && events[0].revents && !unread[number]) {
		ssize_t length = read(*fd, bytes, sizeof(bytes));

		if (length <= 0)
			break;
		channel_send(MSG_OUTPUT, number, bytes, length);
	}
	if (*fd != terminal)
		close(*fd);
	sem_post(&output_ended);
	return NULL;
}

/* The hosts end together, since one may still use what runs on another. */
static void serve_other_hosts(void)
{
	/* Meanwhile the kernel reaps the orphans. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_flags = SA_NOCLDWAIT }, NULL);
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	cluster_meet(STAGE_EXITED);
	signal(SIGCHLD, SIG_DFL);
}

static void *await_exit(void *unused)
{
	int status = 0;

	while (command && wait(&status) != command)
		continue;
	command = 0;
	if (in_cluster())
		serve_other_hosts();

	/* Closing their files may be what makes the kernel complain, so wait for the stragglers. */
	do
		kill(-1, SIGKILL);
	while (wait(NULL) > 0);

	close(all_gone[1]);
	for (int number = 1; number <= 2; number++)
		if (streams[number] >= 0)
			sem_wait(&output_ended);
	system_flush_shares();
	channel_send(MSG_EXIT, status, NULL, 0);
	return NULL;
}

/* The guest keeps writes to a mapped file for half a minute, and somebody may be following it. */
static void *flush_often(void *unused)
{
	for (;;) {
		sleep(1);
		system_flush_shares();
	}
	return NULL;
}

static int open_terminal(const struct start *start)
{
	struct termios modes = start->modes;
	int device;

	/* Unless the host's terminal is put in raw mode, it processes the output itself. */
	if (!start->is_terminal[0])
		modes.c_oflag &= ~OPOST;
	if (openpty(&terminal, &device, NULL, &modes, &start->window))
		fail("cannot open a terminal: %m");
	return device;
}

static void open_streams(const struct start *start, int theirs[3])
{
	int device = start->is_terminal[1] ? open_terminal(start) : -1;

	for (int number = 0; number < 3; number++) {
		int ends[2];

		if (number == 2 && start->outputs_are_one_file) {
			theirs[2] = theirs[1];
			continue;
		}
		if (start->is_terminal[number]) {
			streams[number] = terminal;
			theirs[number] = device;
		} else {
			if (pipe(ends))
				fail("cannot open a pipe: %m");
			streams[number] = ends[number == 0];
			theirs[number] = ends[number != 0];
		}
		/* Only the owner can open it again as /dev/stdout. */
		if (fchown(theirs[number], job_number("uid"), -1))
			fail("cannot hand over a stream: %m");
	}
}

static void take_environment(void)
{
	char **variables = job_values("variable");

	clearenv();
	for (char **variable = variables; *variable; variable++)
		putenv(*variable);
	free(variables);
}

static rlim_t read_limit(char **text)
{
	const char *word = strsep(text, " ");

	return strcmp(word, "unlimited") != 0 ? strtoull(word, NULL, 10) : RLIM_INFINITY;
}

/* The job lists the limits, each as "SOFT HARD", in the order of their numbers. */
static int take_limits(char **limits)
{
	for (int resource = 0; limits[resource] && resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

		if (resource != RLIMIT_MEMLOCK) {
			limit.rlim_cur = read_limit(&limits[resource]);
			limit.rlim_max = read_limit(&limits[resource]);
		}
		if (setrlimit(resource, &limit))
			return -1;
	}
	return 0;
}

/* All that needs memory comes before the limits, and all that needs root before the user. */
static int become_caller(const char *directory)
{
	static gid_t groups[NGROUPS_MAX];
	char **names = job_values("group"), **limits = job_values("limit");
	uid_t user = job_number("uid");
	size_t count;
	int failed;

	for (count = 0; names[count]; count++)
		groups[count] = strtoul(names[count], NULL, 10);
	umask(job_number("umask"));
	take_environment();
	failed = setgroups(count, groups) || setgid(job_number("gid")) || take_limits(limits) ||
		 setuid(user) || chdir(directory);
	free(names);
	free(limits);
	return failed;
}

void execute_as_caller(char **arguments)
{
	const char *directory = job_value("directory");
	int status;

	signal(SIGPIPE, SIG_DFL);
	if (become_caller(directory)) {
		fprintf(stderr, "ferry-run: cannot take the caller's place in %s: %m\n", directory);
		_exit(STATUS_RUNNER_FAILED);
	}
	execvp(arguments[0], arguments);
	status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	fprintf(stderr, "ferry-run: %s: %m\n", arguments[0]);
	_exit(status);
}

static void run(const struct start *start, char **arguments)
{
	int theirs[3];

	open_streams(start, theirs);
	command = session_fork(theirs);
	if (!command)
		execute_as_caller(arguments);

	for (int number = 0; number < 3; number++)
		if (streams[number] >= 0 && streams[number] != terminal)
			close(theirs[number]);
	channel_send(MSG_STARTED, 0, NULL, 0);
	start_thread(feed_input, NULL);
	for (int number = 1; number <= 2; number++)
		if (streams[number] >= 0)
			start_thread(drain_output, &streams[number]);
}

void command_start(const struct start *start)
{
	char **arguments = job_values("argument");

	signal(SIGPIPE, SIG_IGN);
	sem_init(&input_arrived, 0, 0);
	sem_init(&output_ended, 0, 0);
	if (pipe(all_gone))
		fail("cannot open a pipe: %m");
	if (*arguments)
		run(start, arguments);
	free(arguments);
	start_thread(flush_often, NULL);
	start_thread(await_exit, NULL);
}

static void signal_command(int number)
{
	pid_t target = command;

	/* It may be too young to have its process group. */
	if (target && killpg(target, number))
		kill(target, number);
}

/* Show who waits for whom, while the processes are still there. */
static void report_waits(void)
{
	char *arguments[] = { (char *)job_value("ferry_smi"), "waits", NULL };
	char bytes[MESSAGE_MAX];
	ssize_t length, heading = 0;
	int ends[2];

	if (pipe(ends))
		return;
	if (!fork()) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		closefrom(3);
		alarm(REPORT_SECONDS);
		take_environment();
		execv(arguments[0], arguments);
		_exit(STATUS_NOT_FOUND);
	}
	close(ends[1]);
	if (in_cluster())
		heading = snprintf(bytes, sizeof(bytes), "On host %lu:\n", job_number("host"));
	while ((length = read(ends[0], bytes + heading, sizeof(bytes) - heading)) > 0) {
		channel_send(MSG_OUTPUT, STDERR_FILENO, bytes, heading + length);
		heading = 0;
	}
	close(ends[0]);
}

static void *end_command(void *unused)
{
	report_waits();
	/* The end of one host's processes would change what the others have to report. */
	if (in_cluster())
		cluster_meet(STAGE_REPORTED);
	signal_command(SIGTERM);
	sleep(TERMINATE_SECONDS);
	signal_command(SIGKILL);
	return NULL;
}

void command_handle(const struct message *message)
{
	switch (message->header.type) {
	case MSG_INPUT:
		input = *message;
		sem_post(&input_arrived);
		break;
	case MSG_SIGNAL:
		signal_command(message->header.value);
		break;
	case MSG_TIMEOUT:
		start_thread(end_command, NULL);
		break;
	case MSG_RESIZE:
		ioctl(terminal, TIOCSWINSZ, &message->window);
		break;
	case MSG_OUTPUT_CLOSED:
		unread[message->header.value] = true;
		break;
	default:
		fail("unknown message %u", message->header.type);
	}
}
