// SPDX-License-Identifier: MIT
/*
 * Gives the command a session, as a shell would. The kernel ignores Ctrl-Z for a session's leader,
 * and for a child of init. So another process leads, and tells init when the command has stopped.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init.h"

/* What the command wrote as it stopped should reach the terminal before the shell's prompt. */
#define LAST_OUTPUT_US 50000

/* The leader writes the command's pid to it, and then again at each stop. */
static int news[2];

static void take_foreground(void)
{
	signal(SIGTTOU, SIG_IGN);
	tcsetpgrp(STDOUT_FILENO, getpid());
	signal(SIGTTOU, SIG_DFL);
}

/* It never reaps the command, so init inherits that and gets its status. */
static void __attribute__((noreturn)) lead(pid_t command)
{
	siginfo_t change;

	dup2(news[1], STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	while (write_all(STDIN_FILENO, &command, sizeof(command)) &&
	       !waitid(P_PID, command, &change, WEXITED | WSTOPPED | WNOWAIT) &&
	       change.si_code == CLD_STOPPED)
		waitid(P_PID, command, &change, WSTOPPED | WNOHANG);
	_exit(EXIT_SUCCESS);
}

static void *report_stops(void *unused)
{
	pid_t command;

	while (read(news[0], &command, sizeof(command)) > 0) {
		usleep(LAST_OUTPUT_US);
		channel_send(MSG_STOPPED, 0, NULL, 0);
	}
	return NULL;
}

/* This runs in the leader, and returns only in the command's process. */
static void open_session(const int streams[3])
{
	pid_t command;

	setsid();
	for (int number = 0; number < 3; number++)
		dup2(streams[number], number);
	if (isatty(STDOUT_FILENO))
		ioctl(STDOUT_FILENO, TIOCSCTTY, 0);
	command = fork();
	if (command < 0)
		_exit(EXIT_FAILURE);
	if (command)
		lead(command);
	closefrom(3);
	setpgid(0, 0);
	take_foreground();
}

pid_t session_fork(const int streams[3])
{
	pid_t leader = pipe(news) ? -1 : fork(), command;

	if (leader < 0)
		fail("cannot start the command: %m");
	if (!leader) {
		open_session(streams);
		return 0;
	}
	close(news[1]);
	if (read(news[0], &command, sizeof(command)) <= 0)
		fail("cannot start the command");
	start_thread(report_stops, NULL);
	return command;
}
