// SPDX-License-Identifier: GPL-2.0-only
/* Starts an agent on each host before the first test, and is that agent. */
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "control.h"

#define AGENT_FLAG "--agent"

uint16_t agent_ports[MAX_HOSTS];

static void *receive_block(int test, size_t bytes)
{
	void *block = calloc(bytes + 1, 1);

	MUST(block && receive_all(test, block, bytes));
	return block;
}

static void take_environment(char *variables, size_t bytes)
{
	char host[16];

	OK(clearenv());
	for (char *next = variables; next < variables + bytes; next += strlen(next) + 1)
		OK(putenv(next));
	snprintf(host, sizeof(host), "%u", this_host());
	OK(setenv("FERRY_HOST", host, 1));
}

static void __attribute__((noreturn)) carry_out_order(int test)
{
	struct order *order = receive_block(test, sizeof(*order));
	struct pollfd events[] = { { .fd = test, .events = POLLIN }, { .events = POLLIN } };
	pid_t child;
	int status;

	order->job.run = (void (*)(struct rank *))((char *)run_job + order->run_offset);
	order->job.argument = receive_block(test, order->job.argument_bytes);
	take_environment(receive_block(test, order->environment_bytes), order->environment_bytes);
	signal(SIGCHLD, SIG_DFL);
	child = fork();
	MUST(child >= 0);
	if (child == 0) {
		dup2(test, STDOUT_FILENO);
		dup2(test, STDERR_FILENO);
		close(test);
		run_order(order);
	}
	events[1].fd = pidfd_open(child, 0);
	MUST(poll(events, COUNT_OF(events), -1) > 0);
	if (!events[1].revents)
		kill(child, SIGKILL);
	MUST_EQ(child, waitpid(child, &status, 0));
	send_all(test, "", 1);
	send_all(test, &status, sizeof(status));
	_exit(0);
}

/* It tells its port on the standard output. */
static void __attribute__((noreturn)) serve(void)
{
	uint16_t port;
	int listener = listen_here(&port);

	signal(SIGCHLD, SIG_IGN);
	dprintf(STDOUT_FILENO, "%05u\n", port);
	for (;;) {
		int test = accept_caller(listener);
		pid_t child = fork();

		MUST(child >= 0);
		if (child == 0) {
			close(listener);
			carry_out_order(test);
		}
		close(test);
	}
}

/* Returns the agent's output. What ferry-on runs ends with it, and it ends with this process. */
static FILE *start_agent(uint32_t host, const char *program)
{
	int ends[2];
	pid_t child;

	OK(pipe2(ends, O_CLOEXEC));
	child = fork();
	MUST(child >= 0);
	if (child == 0) {
		OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
		dup2(ends[1], STDOUT_FILENO);
		if (host == this_host())
			serve();
		execlp("ferry-on", "ferry-on", host_address(host), program, AGENT_FLAG, NULL);
		err(1, "ferry-on");
	}
	close(ends[1]);
	return fdopen(ends[0], "r");
}

/* This is a constructor so that the programs of hccl/ need no other main(). */
static void __attribute__((constructor(102))) start_agents(int argc, char **argv)
{
	const uint32_t hosts = host_count();
	FILE *outputs[MAX_HOSTS];
	char *program, line[16];

	if (argc == 2 && !strcmp(argv[1], AGENT_FLAG))
		serve();
	program = realpath("/proc/self/exe", NULL);
	MUST(program);
	for (uint32_t host = 0; host < hosts; host++)
		outputs[host] = start_agent(host, program);
	for (uint32_t host = 0; host < hosts; host++) {
		if (!fgets(line, sizeof(line), outputs[host]))
			errx(1, "no agent has started on host %u", host);
		agent_ports[host] = strtoul(line, NULL, 10);
		fclose(outputs[host]);
	}
	free(program);
}
