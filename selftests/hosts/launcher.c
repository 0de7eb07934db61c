// SPDX-License-Identifier: GPL-2.0-only
/* The test's side of a job: it orders the processes, shows their output, and holds the meetings. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "control.h"

/* The places in the array of events. A process has the place of its first rank. */
enum {
	PROCESSES = 0,
	RANKS = MAX_JOB_RANKS,
	LISTENER = 2 * MAX_JOB_RANKS,
	EVENTS
};

struct launch {
	struct order order;
	struct pollfd events[EVENTS];
	uint32_t ranks_of_process[MAX_JOB_RANKS];
	uint32_t living, arrived; /* a bit for each rank */
	char *gathered;
	size_t bytes_each;
	bool kill_expected;
};

static void place_ranks(struct launch *launch)
{
	struct order *order = &launch->order;
	const char *digits = order->job.hosts;

	if (digits)
		order->job.size = strlen(digits);
	MUST(order->job.size <= MAX_JOB_RANKS);
	for (uint32_t id = 0; id < order->job.size; id++) {
		uint32_t first = 0;

		order->hosts[id] = (digits ? (uint32_t)(digits[id] - '0') : id) % host_count();
		while (order->hosts[first] != order->hosts[id])
			first++;
		launch->ranks_of_process[order->job.threads ? first : id] |= 1U << id;
		launch->living |= 1U << id;
	}
}

static void order_processes(struct launch *launch)
{
	struct order *order = &launch->order;
	char *environment;
	FILE *stream = open_memstream(&environment, &order->environment_bytes);

	MUST(stream);
	for (char **variable = environ; *variable; variable++)
		fwrite(*variable, 1, strlen(*variable) + 1, stream);
	OK(fclose(stream));
	for (uint32_t id = 0; id < order->job.size; id++) {
		int agent;

		order->ranks = launch->ranks_of_process[id];
		if (!order->ranks)
			continue;
		agent = call_host(order->hosts[id], agent_ports[order->hosts[id]]);
		MUST(send_all(agent, order, sizeof(*order)));
		MUST(send_all(agent, order->job.argument, order->job.argument_bytes));
		MUST(send_all(agent, environment, order->environment_bytes));
		launch->events[PROCESSES + id].fd = agent;
	}
	free(environment);
}

static void hang_up(struct pollfd *event)
{
	if (event->fd >= 0)
		close(event->fd);
	event->fd = -1;
}

/* Returns false if the process has failed. */
static bool hear_process(struct launch *launch, uint32_t first)
{
	struct pollfd *event = &launch->events[PROCESSES + first];
	char text[4096];
	ssize_t length = recv(event->fd, text, sizeof(text), MSG_PEEK);
	int status;

	MUST(length > 0);
	length = (ssize_t)strnlen(text, length);
	MUST(receive_all(event->fd, text, length ?: 1));
	if (length) {
		MUST_EQ(length, write(STDERR_FILENO, text, length));
		return true;
	}
	MUST(receive_all(event->fd, &status, sizeof(status)));
	hang_up(event);
	launch->living &= ~launch->ranks_of_process[first];
	if (launch->kill_expected && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
		launch->kill_expected = false;
	} else if (status != 0) {
		fprintf(stderr, "# rank %u, on host %u, ended with wait status %#x\n", first,
			launch->order.hosts[first], status);
		return false;
	}
	return true;
}

static void admit_rank(struct launch *launch)
{
	int fd = accept_caller(launch->events[LISTENER].fd);
	uint32_t id;

	MUST(receive_all(fd, &id, sizeof(id)) && id < launch->order.job.size);
	launch->events[RANKS + id].fd = fd;
}

/* A rank that hangs up still counts until its status is in, so that a failure releases nobody. */
static void hear_rank(struct launch *launch, uint32_t id)
{
	struct pollfd *event = &launch->events[RANKS + id];
	size_t bytes;

	if (!receive_all(event->fd, &bytes, sizeof(bytes))) {
		hang_up(event);
		return;
	}
	if (!launch->gathered) {
		launch->bytes_each = bytes;
		launch->gathered = calloc(launch->order.job.size, bytes + 1);
		MUST(launch->gathered);
	}
	MUST_EQ(launch->bytes_each, bytes);
	if (receive_all(event->fd, launch->gathered + id * bytes, bytes))
		launch->arrived |= 1U << id;
}

static void end_meeting(struct launch *launch)
{
	size_t bytes = launch->order.job.size * launch->bytes_each;

	for (uint32_t id = 0; id < launch->order.job.size; id++) {
		int fd = launch->events[RANKS + id].fd;

		if (launch->arrived >> id & 1 && send_all(fd, &bytes, sizeof(bytes)))
			send_all(fd, launch->gathered, bytes);
	}
	free(launch->gathered);
	launch->gathered = NULL;
	launch->arrived = 0;
}

static bool follow(struct launch *launch)
{
	while (launch->living) {
		MUST(poll(launch->events, EVENTS, -1) > 0);
		for (uint32_t id = 0; id < launch->order.job.size; id++) {
			if (launch->events[PROCESSES + id].revents && !hear_process(launch, id))
				return false;
			if (launch->events[RANKS + id].revents)
				hear_rank(launch, id);
		}
		if (launch->events[LISTENER].revents)
			admit_rank(launch);
		if (launch->arrived && !(launch->living & ~launch->arrived))
			end_meeting(launch);
	}
	return !launch->kill_expected;
}

bool run_job(const struct job *job)
{
	struct launch launch = { .order.job = *job, .kill_expected = job->one_is_killed };
	bool passed;

	MUST(!job->argument == !job->argument_bytes);
	launch.order.job.no_comm |= job->no_root_info;
	launch.order.run_offset = (char *)job->run - (char *)run_job;
	memcpy(launch.order.agent_ports, agent_ports, sizeof(agent_ports));
	for (size_t i = 0; i < EVENTS; i++)
		launch.events[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	launch.events[LISTENER].fd = listen_here(&launch.order.meeting_port);
	place_ranks(&launch);
	order_processes(&launch);
	passed = follow(&launch);
	for (size_t i = 0; i < EVENTS; i++)
		hang_up(&launch.events[i]);
	free(launch.gathered);
	return passed;
}
