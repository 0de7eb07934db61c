/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Between ranks.c and a launcher, which is one_host.c or that of hosts/. A launcher defines
 * run_job(), meet(), await_death() and prepare_rank().
 */
#ifndef SELFTESTS_HCCL_LAUNCH_H
#define SELFTESTS_HCCL_LAUNCH_H

#include "ranks.h"

/* Runs @count ranks as threads of this process, and ends it. */
void __attribute__((noreturn)) run_process(struct rank *ranks, uint32_t count);

/* Sets the rank's root info. It is called in the rank's thread, once that has its device. */
void prepare_rank(struct rank *rank);

#endif
