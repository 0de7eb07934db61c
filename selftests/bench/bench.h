/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_H
#define BENCH_H

/*
 * The method of every benchmark. An emulated machine's speed drifts by a factor of two within a
 * minute, so Ferry and its peer take turns in short runs, on pinned CPUs, and the result is the
 * median of the ratios of neighbouring runs. Further runs, which are not timed, count system calls
 * and copies. Rows go to stdout, and run.sh makes the table.
 */

#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "check.h"
#include "count/count.h"

#define BENCH_PAIRS 11

/* Only run() is timed. The other two may be NULL, and surround every run. */
struct bench_side {
	void (*prepare)(void *context);
	void (*run)(void *context, long iterations);
	void (*verify)(void *context);
};

struct bench {
	const char *work;
	const char *peer_name;
	struct bench_side ferry;
	struct bench_side peer;
	void *context;
	long iterations; /* of one run, which should take 20 to 100 ms */
	double bytes; /* of one iteration, to show MB/s; zero shows its time */
	double must; /* zero for none */
	double aim; /* zero for none */
	bool cost; /* the ratio is of times and is bounded above, not of speeds and bounded below */
	bool silent; /* print no row: for all ranks but one */
	bool counted; /* count system calls and copies, as a row that has bytes always does */
	bool remote; /* count no copies, since those of TCP and of other hosts have no probes */
	double payload; /* the bytes that one iteration brings a rank, for a row that shows time */
};

/* One line of the table, for a result that bench_compare() does not fit. */
struct bench_row {
	const char *work;
	const char *peer_name;
	const char *unit;
	double ferry;
	double peer;
	double ratio;
	double must;
	double aim;
	bool cost;
};

/* The system calls of Ferry and of the peer, and then their copies, as far as a row has them. */
struct bench_counts {
	double values[4];
	int size;
};

/* A job of several ranks sets this. It waits for all, and returns the sum of their values. */
static double (*bench_sum_over_ranks)(double value);

static inline double bench_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double bench_seconds(void)
{
	return bench_clock(CLOCK_MONOTONIC);
}

/* Pins the calling thread, and those that it starts later. @index wraps around the CPUs. */
static inline void bench_pin(int index)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(index % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
	BENCH_CHECK(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

static inline int bench_order(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static inline double bench_median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), bench_order);
	return values[count / 2];
}

static inline void bench_print_counted(const struct bench_row *row,
				       const struct bench_counts *counts)
{
	printf("row\t%s\t%s\t%g\t%s\t%g\t%g\t%s\t%g\t%g", row->work, row->unit, row->ferry,
	       row->peer_name, row->peer, row->ratio, row->cost ? "<=" : ">=", row->must, row->aim);
	for (int i = 0; counts && i < counts->size; i++) {
		if (isnan(counts->values[i]))
			printf("\t?");
		else
			printf("\t%g", counts->values[i]);
	}
	putchar('\n');
	fflush(stdout);
}

static inline void bench_print(const struct bench_row *row)
{
	bench_print_counted(row, NULL);
}

/* The seconds that one iteration of @side takes. */
static inline double bench_time(const struct bench *bench, const struct bench_side *side)
{
	double start, elapsed;

	if (side->prepare)
		side->prepare(bench->context);
	start = bench_seconds();
	side->run(bench->context, bench->iterations);
	elapsed = bench_seconds() - start;
	if (side->verify)
		side->verify(bench->context);
	return elapsed / (double)bench->iterations;
}

static inline double bench_sum(double value)
{
	return bench_sum_over_ranks ? bench_sum_over_ranks(value) : value;
}

/* The system calls of one rank in one iteration of @side. */
static inline double bench_count_syscalls(const struct bench *bench, const struct bench_side *side)
{
	double ranks, calls;

	if (side->prepare)
		side->prepare(bench->context);
	count_syscalls_open();
	ranks = bench_sum(1);
	count_syscalls_start();
	side->run(bench->context, bench->iterations);
	calls = bench_sum(count_syscalls_stop());
	if (side->verify)
		side->verify(bench->context);
	return calls / ranks / (double)bench->iterations;
}

/* The rank that prints counts the kernel's copies for all. */
static inline double bench_kernel_copies(const struct bench *bench)
{
	return bench->silent ? 0 : count_kernel_copies_so_far();
}

/* The bytes that all ranks and the kernel copy for @side, for each byte of @payload. */
static inline double bench_count_copies(const struct bench *bench, const struct bench_side *side,
					double payload)
{
	double before, delivered, copied;

	if (side->prepare)
		side->prepare(bench->context);
	before = bench_kernel_copies(bench);
	delivered = bench_sum(payload) * (double)bench->iterations;
	count_user_copies_start();
	side->run(bench->context, bench->iterations);
	copied = bench_sum(count_user_copies_stop());
	copied += bench_sum(bench_kernel_copies(bench) - before);
	if (side->verify)
		side->verify(bench->context);
	return copied / delivered;
}

/* Each count has a run of its own, because a probe slows a rank, and its peer may then sleep. */
static inline void bench_count(const struct bench *bench, struct bench_counts *counts)
{
	double payload = bench->bytes > 0 ? bench->bytes : bench->payload;

	counts->values[counts->size++] = bench_count_syscalls(bench, &bench->ferry);
	counts->values[counts->size++] = bench_count_syscalls(bench, &bench->peer);
	if (payload == 0 || bench->remote)
		return;
	if (!bench->silent)
		count_kernel_copies_start();
	counts->values[counts->size++] = bench_count_copies(bench, &bench->ferry, payload);
	counts->values[counts->size++] = bench_count_copies(bench, &bench->peer, payload);
	if (!bench->silent)
		count_kernel_copies_stop();
}

static inline double bench_figure(const struct bench *bench, double *times)
{
	double seconds = bench_median(times, BENCH_PAIRS);

	return bench->bytes > 0 ? bench->bytes / seconds / 1e6 : seconds * 1e6;
}

/* Measures both sides and prints the row. With several ranks, all call it alike. */
static inline void bench_compare(const struct bench *bench)
{
	double ferry[BENCH_PAIRS], peer[BENCH_PAIRS], ratios[BENCH_PAIRS];
	struct bench_counts counts = { { 0 }, 0 };
	struct bench_row row;

	/* The first runs fault pages in, and have the emulator translate the code. */
	bench_time(bench, &bench->ferry);
	bench_time(bench, &bench->peer);
	for (int pair = 0; pair < BENCH_PAIRS; pair++) {
		ferry[pair] = bench_time(bench, &bench->ferry);
		peer[pair] = bench_time(bench, &bench->peer);
		ratios[pair] = bench->cost ? ferry[pair] / peer[pair] : peer[pair] / ferry[pair];
	}

	if (bench->counted || bench->bytes > 0)
		bench_count(bench, &counts);

	row.work = bench->work;
	row.peer_name = bench->peer_name;
	row.unit = bench->bytes > 0 ? "MB/s" : "us";
	row.ferry = bench_figure(bench, ferry);
	row.peer = bench_figure(bench, peer);
	row.ratio = bench_median(ratios, BENCH_PAIRS);
	row.must = bench->must;
	row.aim = bench->aim;
	row.cost = bench->cost;
	if (!bench->silent)
		bench_print_counted(&row, &counts);
}

#endif
