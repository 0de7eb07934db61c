// SPDX-License-Identifier: GPL-2.0-only
/* Exchanges of messages: between two ranks, in large batches, and in a crowded ring. */
#include "exchange.h"

#define KIB ((size_t)1024)
#define CAPACITY (4096 * KIB)
#define LARGE_BATCH EXCHANGE_MAX_ITEMS
#define SMALL_BATCH 1000

static void run_small_batches(void *context, long iterations)
{
	while (iterations--) {
		for (size_t first = 0; first < LARGE_BATCH; first += SMALL_BATCH)
			exchange_run_batch(context, first, SMALL_BATCH);
	}
}

/* Both sides move the same items, so the ratio is that of the times per item. */
static void compare_batch_sizes(struct exchange *exchange)
{
	const struct bench bench = {
		.work = "10,000 items of 64 B in one batch",
		.peer_name = "in batches of 1,000",
		.ferry = { job_prepare_ferry, exchange_run_ferry, job_verify_ferry },
		.peer = { job_prepare_ferry, run_small_batches, job_verify_ferry },
		.context = exchange,
		.iterations = 4,
		.must = 1.5,
		.cost = true,
		.silent = exchange->job.rank != 0,
	};

	exchange_set_up(exchange, LARGE_BATCH / 2, 64);
	bench_compare(&bench);
}

/* Rank 0 waits for rank 1, which comes two seconds late. */
static void measure_blocked_rank(struct exchange *exchange)
{
	struct bench_row row = { .work = "CPU time of a blocked rank",
				 .peer_name = "one CPU",
				 .unit = "%",
				 .peer = 100,
				 .must = 0.01,
				 .cost = true };
	double wall, cpu;

	exchange_set_up(exchange, 1, 8);
	job_prepare_ferry(exchange);
	wall = bench_seconds();
	cpu = bench_clock(CLOCK_PROCESS_CPUTIME_ID);
	if (exchange->job.rank != 0)
		sleep(2);
	exchange_run_ferry(exchange, 1);
	row.ratio = (bench_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (bench_seconds() - wall);
	row.ferry = 100 * row.ratio;
	job_verify_ferry(exchange);
	if (exchange->job.rank == 0)
		bench_print(&row);
}

static void measure_pair(struct exchange *exchange)
{
	exchange_compare(
		exchange, 64, 4 * KIB,
		(struct bench){
			.work = "exchange 64 x 4 KiB", .iterations = 60, .must = 3.5, .aim = 6 });
	exchange->scattered = true;
	exchange_compare(exchange, 64, 4 * KIB,
			 (struct bench){ .work = "exchange 64 x 4 KiB, scattered",
					 .iterations = 60,
					 .aim = 2 });
	exchange_compare(
		exchange, 1, 4096 * KIB,
		(struct bench){
			.work = "exchange 1 x 4 MiB", .iterations = 15, .must = 1.6, .aim = 2.5 });
	exchange_compare(
		exchange, 1, 8,
		(struct bench){
			.work = "exchange 1 x 8 B", .iterations = 4000, .must = 1, .aim = 2 });
	compare_batch_sizes(exchange);
	measure_blocked_rank(exchange);
}

/* Ranks that spun instead of sleeping would take a time slice for each exchange. */
static void measure_crowd(struct exchange *exchange)
{
	char work[64];

	snprintf(work, sizeof(work), "ring of %d ranks on %ld CPUs, 1 x 4 KiB", exchange->job.size,
		 sysconf(_SC_NPROCESSORS_ONLN));
	exchange_compare(exchange, 1, 4 * KIB, (struct bench){ .work = work, .iterations = 100 });
}

int main(void)
{
	static struct exchange exchange;
	struct job *job = &exchange.job;

	exchange_start(&exchange, CAPACITY);
	if (job->size == 2)
		measure_pair(&exchange);
	else
		measure_crowd(&exchange);
	job_end(job);
	return 0;
}
