/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * RUN() and TEST_RANKS() of ranks.h, with the ranks on the hosts of "ferry-run --root --hosts N".
 * The test runs on host 0. Its ranks get its environment and write to its standard error, but they
 * are not its children, and so see nothing else that it has changed. In struct job:
 *
 *   .hosts = "0011"  Has a digit for each rank, which is its host, wrapping around. It also sets
 *                    the size. Without it, the ranks are dealt to the hosts in turn.
 *   .threads         Makes one process on each host.
 *   .argument        Points to .argument_bytes bytes, which are copied.
 *   .no_root_info    Keeps rank 0 from making the root info, and implies .no_comm.
 *
 * meet() and the calls below wait for all ranks whose process has not ended. They talk over eth0,
 * and so stand still while a link is cut.
 */
#ifndef SELFTESTS_HOSTS_HOSTS_H
#define SELFTESTS_HOSTS_HOSTS_H

#include "../hccl/ranks.h"

#define MAX_HOSTS 8
#define MAX_JOB_RANKS 32

uint32_t host_count(void);
uint32_t this_host(void);
const char *host_address(uint32_t host);
uint32_t host_of(const struct rank *rank, uint32_t id);

/* For the test: sets a variable for the process whose first rank is @id, in the jobs to come. */
void setenv_for_rank(uint32_t id, const char *name, const char *value);

/* Whether no rank before this one is on its host. */
bool is_first_on_host(const struct rank *rank);

/* Fills @all with each rank's @own bytes, in order. Those of a rank that has ended are zeros. */
void gather(struct rank *rank, const void *own, size_t bytes, void *all);

/* Gives every rank the bytes that rank @from has at @data. */
void share(struct rank *rank, uint32_t from, void *data, size_t bytes);

/* Returns the sum of every rank's @value. */
uint64_t sum_over_ranks(struct rank *rank, uint64_t value);

/* Makes the rank's root info anew, in the process of rank @maker. */
void share_root_info(struct rank *rank, uint32_t maker);

/* Whether a TCP port, on any host, is one by which the ranks talk to the test. */
bool is_launcher_port(const struct rank *rank, uint16_t port);

#endif
