/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_COUNT_H
#define BENCH_COUNT_H

/*
 * Counters that cost nothing while they are stopped. A count is of what happened since the start,
 * or NAN if that cannot be counted here.
 */

#ifdef __cplusplus
extern "C" {
#endif

/* The system calls of all threads of this process. This needs root, and only opening is slow. */
void count_syscalls_open(void);
void count_syscalls_start(void);
double count_syscalls_stop(void);

/* The bytes that this process and its libraries pass to memcpy() and memmove(). */
void count_user_copies_start(void);
double count_user_copies_stop(void);

/*
 * The bytes that the driver and the kernel copy for all processes of the benchmark, so only one of
 * them may count. This needs root, and the probes of probes.sh. Starting and stopping are slow.
 */
void count_kernel_copies_start(void);
double count_kernel_copies_so_far(void);
void count_kernel_copies_stop(void);

#ifdef __cplusplus
}
#endif

#endif
