// SPDX-License-Identifier: GPL-2.0-only
/* A rank's side of a job: it meets the others through a connection to the test. */
#include "../hccl/launch.h"
#include "control.h"

#define RANK_PREFIX "RANK_%u_"

struct shared {
	const struct order *order;
	int test;
	HcclRootInfo root_info;
};

uint32_t host_of(const struct rank *rank, uint32_t id)
{
	return rank->shared->order->hosts[id];
}

bool is_first_on_host(const struct rank *rank)
{
	uint32_t first = 0;

	while (host_of(rank, first) != this_host())
		first++;
	return first == rank->id;
}

bool is_launcher_port(const struct rank *rank, uint16_t port)
{
	const struct order *order = rank->shared->order;

	for (uint32_t host = 0; host < host_count(); host++) {
		if (port == order->agent_ports[host])
			return true;
	}
	return port == order->meeting_port;
}

void gather(struct rank *rank, const void *own, size_t bytes, void *all)
{
	int test = rank->shared->test;

	MUST(send_all(test, &bytes, sizeof(bytes)) && send_all(test, own, bytes));
	MUST(receive_all(test, &bytes, sizeof(bytes)) && receive_all(test, all, bytes));
}

void meet(struct rank *rank)
{
	gather(rank, NULL, 0, NULL);
}

void await_death(struct rank *rank)
{
	meet(rank);
}

void share(struct rank *rank, uint32_t from, void *data, size_t bytes)
{
	char *all = calloc(rank->size, bytes);

	MUST(all);
	gather(rank, data, bytes, all);
	memcpy(data, all + from * bytes, bytes);
	free(all);
}

uint64_t sum_over_ranks(struct rank *rank, uint64_t value)
{
	uint64_t all[MAX_JOB_RANKS] = { 0 }, sum = 0;

	gather(rank, &value, sizeof(value), all);
	for (uint32_t id = 0; id < rank->size; id++)
		sum += all[id];
	return sum;
}

void share_root_info(struct rank *rank, uint32_t maker)
{
	if (rank->id == maker)
		OK(HcclGetRootInfo(&rank->shared->root_info));
	share(rank, maker, &rank->shared->root_info, sizeof(HcclRootInfo));
}

void prepare_rank(struct rank *rank)
{
	rank->shared->test = call_host(0, rank->shared->order->meeting_port);
	MUST(send_all(rank->shared->test, &rank->id, sizeof(rank->id)));
	rank->root_info = &rank->shared->root_info;
	if (!rank->job->no_root_info)
		share_root_info(rank, 0);
}

void setenv_for_rank(uint32_t id, const char *name, const char *value)
{
	char prefixed[100];

	snprintf(prefixed, sizeof(prefixed), RANK_PREFIX "%s", id, name);
	OK(setenv(prefixed, value, 1));
}

static void take_own_variables(uint32_t id)
{
	char prefix[32];
	int length = snprintf(prefix, sizeof(prefix), RANK_PREFIX, id);

	for (size_t i = 0; environ[i]; i++) {
		if (!strncmp(environ[i], prefix, length))
			OK(putenv(environ[i] + length));
	}
}

void run_order(const struct order *order)
{
	static struct shared shared[MAX_JOB_RANKS];
	static struct rank ranks[MAX_JOB_RANKS];
	uint32_t count = 0;

	for (uint32_t id = 0; id < order->job.size; id++) {
		if (!(order->ranks >> id & 1))
			continue;
		shared[id].order = order;
		ranks[count++] = (struct rank){ .id = id,
						.size = order->job.size,
						.argument = order->job.argument,
						.job = &order->job,
						.shared = &shared[id] };
	}
	take_own_variables(ranks[0].id);
	run_process(ranks, count);
}
