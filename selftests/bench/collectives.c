// SPDX-License-Identifier: GPL-2.0-only
/*
 * Collectives on FP32, each followed by a synchronise, beside Open MPI's. A size is that of the
 * receive buffer of one rank.
 */
#include "hccl_job.h"

#define KIB ((size_t)1024)
#define CAPACITY (4096 * KIB)

enum kind {
	ALL_REDUCE,
	ALL_GATHER,
	ALL_TO_ALL,
	BARRIER,
};

static const struct row {
	const char *name;
	enum kind kind;
	int ranks;
	size_t bytes;
	long iterations;
	double must;
	double aim;
} rows[] = {
	{ "barrier", BARRIER, 2, 0, 2000, 0.8, 1.5 },
	{ "all-reduce 8 B", ALL_REDUCE, 2, 8, 2000, 0.8, 1.5 },
	{ "all-reduce 64 KiB", ALL_REDUCE, 2, 64 * KIB, 150, 1, 2 },
	{ "all-reduce 4 MiB", ALL_REDUCE, 2, 4096 * KIB, 6, 1, 2 },
	{ "all-gather 64 KiB", ALL_GATHER, 2, 64 * KIB, 150, 1.2, 2 },
	{ "all-gather 4 MiB", ALL_GATHER, 2, 4096 * KIB, 6, 1, 2 },
	{ "all-to-all 64 KiB", ALL_TO_ALL, 2, 64 * KIB, 150, 1.2, 2 },
	{ "all-to-all 4 MiB", ALL_TO_ALL, 2, 4096 * KIB, 6, 1, 2 },
	{ "all-reduce 64 KiB", ALL_REDUCE, 4, 64 * KIB, 75, 1, 2 },
	{ "all-reduce 4 MiB", ALL_REDUCE, 4, 4096 * KIB, 3, 1, 2 },
	{ "all-gather 64 KiB", ALL_GATHER, 4, 64 * KIB, 75, 1, 2 },
	{ "all-gather 4 MiB", ALL_GATHER, 4, 4096 * KIB, 3, 1, 2 },
	{ "all-to-all 64 KiB", ALL_TO_ALL, 4, 64 * KIB, 75, 1.2, 2 },
	{ "all-to-all 4 MiB", ALL_TO_ALL, 4, 4096 * KIB, 3, 1, 2 },
};

struct collective {
	struct job job;
	enum kind kind;
	size_t count; /* elements of the receive buffer */
	size_t block; /* each rank's share of them */
};

static HcclResult call_ferry(const struct collective *collective)
{
	const HcclDataType type = HCCL_DATA_TYPE_FP32;
	const struct job *job = &collective->job;

	if (collective->kind == BARRIER)
		return HcclBarrier(job->comm, job->stream);
	if (collective->kind == ALL_REDUCE)
		return HcclAllReduce(job->device_send, job->device_receive, collective->count, type,
				     HCCL_REDUCE_SUM, job->comm, job->stream);
	if (collective->kind == ALL_GATHER)
		return HcclAllGather(job->device_send, job->device_receive, collective->block, type,
				     job->comm, job->stream);
	return HcclAlltoAll(job->device_send, collective->block, type, job->device_receive,
			    collective->block, type, job->comm, job->stream);
}

static void run_ferry(void *context, long iterations)
{
	const struct collective *collective = context;

	while (iterations--) {
		BENCH_CHECK(!call_ferry(collective));
		BENCH_CHECK(!aclrtSynchronizeStream(collective->job.stream));
	}
}

static void run_mpi(void *context, long iterations)
{
	const struct collective *collective = context;
	void *send = collective->job.host_send, *receive = collective->job.host_receive;
	int block = (int)collective->block;

	while (iterations--) {
		if (collective->kind == BARRIER)
			MPI_Barrier(MPI_COMM_WORLD);
		else if (collective->kind == ALL_REDUCE)
			MPI_Allreduce(send, receive, (int)collective->count, MPI_FLOAT, MPI_SUM,
				      MPI_COMM_WORLD);
		else if (collective->kind == ALL_GATHER)
			MPI_Allgather(send, block, MPI_FLOAT, receive, block, MPI_FLOAT,
				      MPI_COMM_WORLD);
		else
			MPI_Alltoall(send, block, MPI_FLOAT, receive, block, MPI_FLOAT,
				     MPI_COMM_WORLD);
	}
}

static float expected_value(const struct collective *collective, size_t index)
{
	size_t block = collective->block;
	float sum = 0;

	if (collective->kind == ALL_GATHER)
		return job_value((int)(index / block), index % block);
	if (collective->kind == ALL_TO_ALL)
		return job_value((int)(index / block),
				 collective->job.rank * block + index % block);
	for (int rank = 0; rank < collective->job.size; rank++)
		sum += job_value(rank, index);
	return sum;
}

static void compare(struct collective *collective, const struct row *row)
{
	struct job *job = &collective->job;
	char work[64];
	struct bench bench = {
		.work = work,
		.ferry.run = run_ferry,
		.peer.run = run_mpi,
		.iterations = row->iterations,
		.must = row->must,
		.aim = row->aim,
	};

	snprintf(work, sizeof(work), "%s, %d ranks", row->name, job->size);
	collective->kind = row->kind;
	collective->count = row->bytes / sizeof(float);
	collective->block = collective->count / job->size;
	job->tolerance = row->kind == ALL_REDUCE ? 1e-6F : 0;
	job_set_sizes(job, row->bytes, row->bytes);
	for (size_t i = 0; i < collective->count; i++)
		((float *)job->expected)[i] = expected_value(collective, i);
	job_compare(job, &bench);
}

int main(void)
{
	static struct collective collective;

	job_start(&collective.job, CAPACITY);
	for (size_t i = 0; i < sizeof(rows) / sizeof(rows[0]); i++) {
		if (rows[i].ranks == collective.job.size)
			compare(&collective, &rows[i]);
	}
	job_end(&collective.job);
	return 0;
}
