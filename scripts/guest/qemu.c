// SPDX-License-Identifier: MIT
#include <err.h>
#include <fcntl.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "qemu.h"

/* How the kernel begins a report. A message of a program that crashed is not one. */
#define KERNEL_REPORT                                                                     \
	"\\] (BUG:|WARNING:|Oops|Kernel panic|kernel BUG|UBSAN:|general protection fault" \
	"|INFO: (task .* blocked|trying to register)|rcu: INFO:|watchdog: BUG:"           \
	"|BUG [^ ]+ \\(|pagealloc: |kmemleak: .* suspected|-+\\[ cut here)"

static void __attribute__((noreturn)) execute(char **arguments, pid_t parent, int fds[5])
{
	sigset_t none;

	/* Ctrl-C is for the command, not for the machine. */
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	for (int i = 0; i < 5; i++)
		fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, 5);
	for (int i = 0; i < 5; i++)
		dup2(fds[i], i);
	execvp(arguments[0], arguments);
	warn("%s", arguments[0]);
	_exit(EXIT_FAILURE);
}

int qemu_start(struct qemu *qemu, char **arguments)
{
	pid_t self = getpid(), pid;
	int port[2], commands[2], own_log, monitor_log, kernel_log;

	own_log = memfd_create("qemu", MFD_CLOEXEC);
	monitor_log = memfd_create("monitor", MFD_CLOEXEC);
	kernel_log = memfd_create("console", MFD_CLOEXEC);
	if (own_log < 0 || monitor_log < 0 || kernel_log < 0 || pipe2(commands, O_CLOEXEC) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, port))
		err(STATUS_RUNNER_FAILED, "cannot prepare for QEMU");

	pid = fork();
	if (pid < 0)
		err(STATUS_RUNNER_FAILED, "cannot start QEMU");
	if (!pid)
		execute(arguments, self,
			(int[]){ commands[0], monitor_log, own_log, port[1], kernel_log });
	close(commands[0]);
	close(port[1]);
	*qemu = (struct qemu){ .pid = pid,
			       .monitor = commands[1],
			       .own_log = own_log,
			       .monitor_log = monitor_log,
			       .kernel_log = kernel_log };
	return port[0];
}

void qemu_booted(const struct qemu *qemu, const char *commands)
{
	if (ftruncate(qemu->kernel_log, 0) || !write_all(qemu->monitor, commands, strlen(commands)))
		warn("cannot instruct QEMU");
}

bool qemu_wait(const struct qemu *qemu)
{
	int status;

	return waitpid(qemu->pid, &status, 0) == qemu->pid && !status;
}

static FILE *read_log(int log)
{
	char path[32];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", log);
	file = fopen(path, "r");
	if (!file)
		err(STATUS_RUNNER_FAILED, "cannot read the guest's log");
	return file;
}

bool qemu_kernel_complained(const struct qemu *qemu)
{
	FILE *log = read_log(qemu->kernel_log);
	bool found = false;
	char line[1024];
	regex_t report;

	if (regcomp(&report, KERNEL_REPORT, REG_EXTENDED | REG_NOSUB))
		errx(STATUS_RUNNER_FAILED, "cannot compile the pattern for kernel reports");
	while (!found && fgets(line, sizeof(line), log))
		found = !regexec(&report, line, 0, NULL, 0);
	regfree(&report);
	fclose(log);
	return found;
}

static void show(int fd, const char *except)
{
	FILE *log = read_log(fd);
	size_t size = 0;
	char *line = NULL;

	while (getline(&line, &size, log) > 0)
		if (!except || !strstr(line, except))
			fprintf(stderr, "%.*s\n", (int)strcspn(line, "\r\n"), line);
	free(line);
	fclose(log);
}

void qemu_show_kernel_log(const struct qemu *qemu)
{
	/* The kernel says this of every device that is plugged in, and none needs that interrupt. */
	show(qemu->kernel_log, "probably buggy MP table");
}

void qemu_show_own_log(const struct qemu *qemu)
{
	/* The monitor echoes its input after a prompt. */
	show(qemu->monitor_log, "(qemu)");
	show(qemu->own_log, NULL);
}
