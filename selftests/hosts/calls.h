/* SPDX-License-Identifier: GPL-2.0-only */
/* Calls of HCCL that many of these tests make. */
#ifndef SELFTESTS_HOSTS_CALLS_H
#define SELFTESTS_HOSTS_CALLS_H

#include <pthread.h>

#include "hosts.h"

#define U8 HCCL_DATA_TYPE_UINT8
#define MIB ((size_t)1 << 20)

/* The last two arguments of a transfer or a collective. */
#define ON(rank) (rank)->comm, (rank)->stream

/* Sends checked bytes from one rank to another. The other ranks do nothing. */
void transfer(struct rank *rank, uint32_t from, uint32_t to, size_t bytes);

/* Runs a barrier on a stream of its own. What the ranks have queued has then had time to cross. */
void cross_the_wire(struct rank *rank);

/* Hands the stream's work to the driver, also if FERRY_SCHEDULE would hold it. */
void submit(aclrtStream stream);

HcclResult async_error(const struct rank *rank);

/* Both make rank->comm. */
HcclResult join_by_root_info(struct rank *rank);
HcclResult join_by_table(struct rank *rank);

/* Joins by a table of @size ranks, in which rank i is on the server at @addresses[i]. */
HcclResult join_servers(struct rank *rank, uint32_t id, uint32_t size,
			const char *const *addresses);

/* A join in a thread of its own, so that the rank can meet the others meanwhile. */
struct joiner {
	struct rank *rank;
	HcclResult (*join)(struct rank *rank);
	int32_t device;
	pthread_t thread;
	HcclResult result;
};

struct joiner *begin_join(struct rank *rank, HcclResult (*join)(struct rank *rank));
HcclResult finish_join(struct joiner *joiner);

#endif
