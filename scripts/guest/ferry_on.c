// SPDX-License-Identifier: MIT
/* ferry-on runs a command on a host of the cluster, for mpirun and for scripts. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "cluster.h"
#include "ferry_on.h"

#define USAGE "Usage: ferry-on [--shell] HOST COMMAND..."

/* Each line of mpi_hosts begins with a host's name. Each address ends in the number plus one. */
static uint8_t find_host(const char *wanted)
{
	FILE *hosts = fopen(CLUSTER_FOLDER "/mpi_hosts", "r");
	char name[64], number[16], address[32];
	int host;

	if (!hosts)
		errx(STATUS_RUNNER_FAILED, "this works only under ferry-run --hosts");
	for (host = 0; fscanf(hosts, "%63s %*s", name) == 1; host++) {
		snprintf(number, sizeof(number), "%d", host);
		snprintf(address, sizeof(address), "10.77.0.%d", host + 1);
		if (!strcmp(wanted, number) || !strcmp(wanted, name) || !strcmp(wanted, address)) {
			fclose(hosts);
			return host;
		}
	}
	errx(STATUS_RUNNER_FAILED, "there is no host '%s'; they are numbered 0 to %d", wanted,
	     host - 1);
}

static void call(uint8_t host)
{
	const struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = CALL_SOCKET };

	channel.fd = socket(AF_UNIX, SOCK_STREAM, 0);
	if (channel.fd < 0 || connect(channel.fd, &address, sizeof(address)) ||
	    !write_all(channel.fd, &host, 1))
		err(STATUS_RUNNER_FAILED, "cannot call host %u", host);
}

static void describe_job(FILE *job, char **words, bool through_shell)
{
	char *directory = getcwd(NULL, 0);

	if (!directory)
		err(STATUS_RUNNER_FAILED, "cannot find the current directory");
	fprintf(job, "directory=%s%c", directory, '\0');
	free(directory);
	for (char **variable = environ; *variable; variable++)
		fprintf(job, "variable=%s%c", *variable, '\0');
	if (through_shell) {
		fprintf(job, "argument=/bin/sh%cargument=-c%cargument=", '\0', '\0');
		for (; *words; words++)
			fprintf(job, "%s%c", *words, words[1] ? ' ' : '\0');
	}
	for (; *words; words++)
		fprintf(job, "argument=%s%c", *words, '\0');
}

static void send_job(char **words, bool through_shell)
{
	size_t size;
	char *bytes;
	FILE *job = open_memstream(&bytes, &size);

	if (job)
		describe_job(job, words, through_shell);
	if (!job || fclose(job))
		errx(STATUS_RUNNER_FAILED, "out of memory");
	for (size_t sent = 0; sent < size; sent += MESSAGE_MAX)
		channel_send(MSG_JOB, 0, bytes + sent, MIN(size - sent, MESSAGE_MAX));
	channel_send(MSG_START, 0, NULL, 0);
	free(bytes);
}

static int catch_signals(void)
{
	static const int passed[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };
	sigset_t signals = block_signals(passed, sizeof(passed) / sizeof(passed[0]));
	int fd = signalfd(-1, &signals, 0);

	if (fd < 0)
		err(STATUS_RUNNER_FAILED, "cannot catch signals");
	return fd;
}

static int follow(int signals)
{
	struct pollfd events[] = { { channel.fd, POLLIN, 0 }, { signals, POLLIN, 0 } };
	static struct message message;
	struct signalfd_siginfo caught;

	while (TEMP_FAILURE_RETRY(poll(events, 2, -1)) > 0) {
		if (events[1].revents && read(signals, &caught, sizeof(caught)) > 0)
			channel_send(MSG_SIGNAL, (int)caught.ssi_signo, NULL, 0);
		if (!events[0].revents)
			continue;
		if (!channel_receive(&message))
			break;
		if (message.header.type == MSG_EXIT)
			return message.header.value;
		if (!write_all(message.header.value, message.bytes, message.header.length))
			err(STATUS_RUNNER_FAILED, "cannot write the command's output");
		channel_send(MSG_OUTPUT_TAKEN, 0, NULL, 0);
	}
	errx(STATUS_RUNNER_FAILED, "the other host hung up");
}

int main(int argc, char **argv)
{
	bool through_shell = argc > 1 && !strcmp(argv[1], "--shell");
	char **words = argv + 1 + through_shell;
	int signals, status;

	if (argc == 2 && !strcmp(argv[1], "--serve"))
		return serve();
	if (argc == 2 && !strcmp(argv[1], "--help"))
		return puts(USAGE) < 0;
	if (argc < 3 + through_shell)
		errx(STATUS_RUNNER_FAILED, "too few arguments\n" USAGE);

	occupy_standard_streams();
	call(find_host(words[0]));
	signals = catch_signals();
	send_job(words + 1, through_shell);
	status = follow(signals);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
