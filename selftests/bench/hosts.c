// SPDX-License-Identifier: GPL-2.0-only
/* Two hosts: messages beside UCX's with one rank on each, and a sum beside Open MPI's with two. */
#include "transfer.h"

#define KIB ((size_t)1024)
#define CAPACITY (8192 * KIB)
#define SUM_COUNT (4096 * KIB / sizeof(float))

static const struct bench_side batch = { job_prepare_ferry, transfer_run_batch, job_verify_ferry };
static const struct bench_side separate = { job_prepare_ferry, transfer_run_separate,
					    job_verify_ferry };
static const struct bench_side ucx = { job_prepare_mpi, transfer_run_ucx, job_verify_mpi };

static const struct transfer_shape large = { .messages = 8, .bytes = 1024 * KIB };
static const struct transfer_shape small = { .messages = 64, .bytes = 4 * KIB };
static const struct transfer_shape confirmed = { .messages = 64,
						 .bytes = 4 * KIB,
						 .confirmed = true };
static const struct transfer_shape round_trip = { .messages = 1, .bytes = 8, .round_trip = true };

static const struct row {
	const char *work;
	const char *peer_name;
	const struct transfer_shape *shape;
	const struct bench_side *ferry;
	const struct bench_side *peer;
	long iterations;
	double must;
} rows[] = {
	{ "8 sends of 1 MiB", "UCX", &large, &separate, &ucx, 2, 0.8 },
	{ "batch of 64 x 4 KiB", "64 sends of UCX", &small, &batch, &ucx, 20, 1.5 },
	{ "batch of 64 x 4 KiB", "64 sends of UCX, answered", &confirmed, &batch, &ucx, 20, 0 },
	{ "batch of 64 x 4 KiB", "64 calls of HcclSend", &small, &batch, &separate, 8, 1.5 },
	{ "round trip of 8 B", "UCX", &round_trip, &separate, &ucx, 100, 0 },
};

static void compare_transfer(struct transfer *transfer, const struct row *row)
{
	const struct transfer_shape *shape = row->shape;
	const struct bench bench = {
		.work = row->work,
		.peer_name = row->peer_name,
		.ferry = *row->ferry,
		.peer = *row->peer,
		.context = transfer,
		.iterations = row->iterations,
		.bytes = shape->round_trip ? 0 : (double)(shape->messages * shape->bytes),
		.must = row->must,
		.silent = transfer->job.rank != 0,
		.counted = true,
		.remote = true,
	};

	transfer_set_up(transfer, *shape);
	bench_compare(&bench);
}

static void measure_messages(struct transfer *transfer)
{
	ucx_connect(&transfer->ucx, 1 - transfer->job.rank);
	for (size_t i = 0; i < sizeof(rows) / sizeof(rows[0]); i++)
		compare_transfer(transfer, &rows[i]);
	ucx_disconnect(&transfer->ucx);
}

static void sum_with_ferry(void *context, long iterations)
{
	const struct job *job = context;

	while (iterations--) {
		BENCH_CHECK(!HcclAllReduce(job->device_send, job->device_receive, SUM_COUNT,
					   HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, job->comm,
					   job->stream));
		BENCH_CHECK(!aclrtSynchronizeStream(job->stream));
	}
}

static void sum_with_mpi(void *context, long iterations)
{
	const struct job *job = context;

	while (iterations--)
		MPI_Allreduce(job->host_send, job->host_receive, SUM_COUNT, MPI_FLOAT, MPI_SUM,
			      MPI_COMM_WORLD);
}

static void measure_sum(struct job *job)
{
	struct bench bench = {
		.work = "all-reduce 4 MiB, 2 x 2 ranks",
		.peer_name = "Open MPI over TCP",
		.ferry.run = sum_with_ferry,
		.peer.run = sum_with_mpi,
		.iterations = 2,
		.must = 1,
		.remote = true,
	};

	job->tolerance = 1e-6F;
	job_set_sizes(job, SUM_COUNT * sizeof(float), SUM_COUNT * sizeof(float));
	for (size_t i = 0; i < SUM_COUNT; i++) {
		float sum = 0;

		for (int rank = 0; rank < job->size; rank++)
			sum += job_value(rank, i);
		((float *)job->expected)[i] = sum;
	}
	job_compare(job, &bench);
}

/* On one host, every figure would be that of shared memory or of loopback. */
static void check_placement(const struct job *job)
{
	MPI_Comm host;
	int ranks;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Comm_size(host, &ranks);
	MPI_Comm_free(&host);
	BENCH_CHECK(job->size == 2 * ranks && ranks <= 2);
}

int main(void)
{
	static struct transfer transfer;
	struct job *job = &transfer.job;

	job_start(job, CAPACITY);
	check_placement(job);
	if (job->size == 2)
		measure_messages(&transfer);
	else
		measure_sum(job);
	job_end(job);
	return 0;
}
