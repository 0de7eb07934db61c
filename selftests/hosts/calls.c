// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>

#include "calls.h"

void transfer(struct rank *rank, uint32_t from, uint32_t to, size_t bytes)
{
	char *buffer;

	if (rank->id != from && rank->id != to)
		return;
	buffer = device_pattern(bytes, rank->id == from ? 77 : 0);
	OK(rank->id == from ? HcclSend(buffer, bytes, U8, to, ON(rank)) :
			      HcclRecv(buffer, bytes, U8, from, ON(rank)));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(buffer, bytes, 77));
	OK(aclrtFree(buffer));
}

void submit(aclrtStream stream)
{
	is_busy(stream);
}

void cross_the_wire(struct rank *rank)
{
	aclrtStream stream;

	submit(rank->stream);
	OK(aclrtCreateStream(&stream));
	OK(HcclBarrier(rank->comm, stream));
	OK(HcclBarrier(rank->comm, stream));
	OK(aclrtSynchronizeStream(stream));
	OK(aclrtDestroyStream(stream));
}

HcclResult async_error(const struct rank *rank)
{
	HcclResult error;

	OK(HcclGetCommAsyncError(rank->comm, &error));
	return error;
}

HcclResult join_by_root_info(struct rank *rank)
{
	return HcclCommInitRootInfo(rank->size, rank->root_info, rank->id, &rank->comm);
}

static void write_server(FILE *table, uint32_t first, uint32_t size, const char *const *addresses)
{
	fprintf(table, "{\"server_id\": \"server%u\", \"host_ip\": \"%s\", \"device\": [", first,
		addresses[first]);
	for (uint32_t id = first; id < size; id++) {
		if (!strcmp(addresses[id], addresses[first]))
			fprintf(table, "%s{\"device_id\": %u, \"rank_id\": %u}",
				id == first ? "" : ", ", id, id);
	}
	fputs("]}", table);
}

HcclResult join_servers(struct rank *rank, uint32_t id, uint32_t size, const char *const *addresses)
{
	uint32_t servers = 0;
	char path[PATH_MAX];
	HcclResult result;
	FILE *table;

	snprintf(path, sizeof(path), "%s/table-%d.json", getenv("FERRY_SCRATCH"), gettid());
	table = fopen(path, "w");
	MUST(table);
	fputs("{\"version\": \"1.0\", \"status\": \"completed\", \"server_list\": [", table);
	for (uint32_t i = 0; i < size; i++) {
		uint32_t first = 0;

		while (strcmp(addresses[first], addresses[i]) != 0)
			first++;
		if (first != i)
			continue;
		fputs(servers++ ? ", " : "", table);
		write_server(table, first, size, addresses);
	}
	fprintf(table, "], \"server_count\": %u}", servers);
	OK(fclose(table));
	result = HcclCommInitClusterInfo(path, id, &rank->comm);
	OK(unlink(path));
	return result;
}

HcclResult join_by_table(struct rank *rank)
{
	const char *addresses[MAX_JOB_RANKS];

	for (uint32_t id = 0; id < rank->size; id++)
		addresses[id] = host_address(host_of(rank, id));
	return join_servers(rank, rank->id, rank->size, addresses);
}

static void *run_joiner(void *argument)
{
	struct joiner *joiner = argument;

	OK(aclrtSetDevice(joiner->device));
	joiner->result = joiner->join(joiner->rank);
	return NULL;
}

struct joiner *begin_join(struct rank *rank, HcclResult (*join)(struct rank *rank))
{
	struct joiner *joiner = malloc(sizeof(*joiner));

	MUST(joiner);
	*joiner = (struct joiner){ .rank = rank, .join = join };
	OK(aclrtGetDevice(&joiner->device));
	OK(pthread_create(&joiner->thread, NULL, run_joiner, joiner));
	return joiner;
}

HcclResult finish_join(struct joiner *joiner)
{
	HcclResult result;

	OK(pthread_join(joiner->thread, NULL));
	result = joiner->result;
	free(joiner);
	return result;
}
