/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_HCCL_JOB_H
#define BENCH_HCCL_JOB_H

/* A process that is the same rank to Open MPI and to HCCL, with buffers for each of them. */

#include <math.h>
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>

#include <hccl/hccl.h>

#include "bench.h"

#define JOB_PAGE ((size_t)4096)
#define JOB_HUGE_PAGE ((size_t)2 << 20)

struct job {
	int rank;
	int size;
	HcclComm comm;
	aclrtStream stream;
	char *device_send;
	char *device_receive;
	char *host_send;
	char *host_receive;
	char *expected; /* what a run must leave in the receive buffer */
	float tolerance; /* relative, for sums, whose rounding depends on their order */
	size_t send_bytes;
	size_t receive_bytes;
};

/*
 * Open MPI copies fastest on huge pages, which Ferry's memory has too. But QEMU's TLB is
 * direct-mapped, and a copy whose source and target share its entries is up to nine times slower.
 * So each buffer of a job begins at a different @page of its first huge page.
 */
static inline char *job_allocate(size_t bytes, int page)
{
	size_t offset = page * JOB_PAGE % JOB_HUGE_PAGE;
	size_t size = (offset + bytes + JOB_HUGE_PAGE - 1) & -JOB_HUGE_PAGE;
	char *memory = aligned_alloc(JOB_HUGE_PAGE, size);

	BENCH_CHECK(memory);
	madvise(memory, size, MADV_HUGEPAGE);
	return memory + offset;
}

static inline void job_free(char *buffer)
{
	free(buffer - (uintptr_t)buffer % JOB_HUGE_PAGE);
}

static inline double job_sum(double value)
{
	MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	return value;
}

static inline void job_start(struct job *job, size_t capacity)
{
	HcclRootInfo root_info;

	*job = (struct job){ 0 };
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &job->rank);
	MPI_Comm_size(MPI_COMM_WORLD, &job->size);
	bench_pin(job->rank);
	bench_sum_over_ranks = job_sum;

	BENCH_CHECK(!aclInit(NULL));
	BENCH_CHECK(!aclrtSetDevice(job->rank));
	BENCH_CHECK(!aclrtCreateStream(&job->stream));
	if (job->rank == 0)
		BENCH_CHECK(!HcclGetRootInfo(&root_info));
	MPI_Bcast(&root_info, sizeof(root_info), MPI_BYTE, 0, MPI_COMM_WORLD);
	BENCH_CHECK(!HcclCommInitRootInfo(job->size, &root_info, job->rank, &job->comm));

	BENCH_CHECK(!aclrtMalloc((void **)&job->device_send, capacity, ACL_MEM_MALLOC_HUGE_FIRST));
	BENCH_CHECK(
		!aclrtMalloc((void **)&job->device_receive, capacity, ACL_MEM_MALLOC_HUGE_FIRST));
	/* An odd distance stays odd when a collective moves a block to another place. */
	job->host_send = job_allocate(capacity, 2 * job->rank + 2);
	job->host_receive = job_allocate(capacity, 2 * job->rank + 1);
	job->expected = job_allocate(capacity, 0);
}

static inline void job_end(struct job *job)
{
	job_free(job->expected);
	job_free(job->host_receive);
	job_free(job->host_send);
	BENCH_CHECK(!aclrtFree(job->device_receive));
	BENCH_CHECK(!aclrtFree(job->device_send));
	BENCH_CHECK(!HcclCommDestroy(job->comm));
	BENCH_CHECK(!aclrtDestroyStream(job->stream));
	BENCH_CHECK(!aclrtResetDevice(job->rank));
	BENCH_CHECK(!aclFinalize());
	MPI_Finalize();
}

/* Element @index of what @rank sends. Sums of these round, as those of real data do. */
static inline float job_value(int rank, size_t index)
{
	return (float)(index % 4093 + 4096 * (size_t)rank + 1) / 7;
}

/* Fills both send buffers. The caller then fills job->expected. */
static inline void job_set_sizes(struct job *job, size_t send_bytes, size_t receive_bytes)
{
	job->send_bytes = send_bytes;
	job->receive_bytes = receive_bytes;
	for (size_t i = 0; i < send_bytes / sizeof(float); i++)
		((float *)job->host_send)[i] = job_value(job->rank, i);
	BENCH_CHECK(!aclrtMemcpy(job->device_send, send_bytes, job->host_send, send_bytes,
				 ACL_MEMCPY_HOST_TO_DEVICE));
}

/* These take any struct that begins with a struct job. */
static inline void job_prepare_ferry(void *context)
{
	struct job *job = context;

	BENCH_CHECK(!aclrtMemset(job->device_receive, job->receive_bytes, 0, job->receive_bytes));
	MPI_Barrier(MPI_COMM_WORLD);
}

static inline void job_prepare_mpi(void *context)
{
	struct job *job = context;

	memset(job->host_receive, 0, job->receive_bytes);
	MPI_Barrier(MPI_COMM_WORLD);
}

static inline bool job_received_expected(const struct job *job)
{
	const float *seen = (float *)job->host_receive, *expected = (float *)job->expected;

	if (job->tolerance == 0)
		return memcmp(job->host_receive, job->expected, job->receive_bytes) == 0;
	for (size_t i = 0; i < job->receive_bytes / sizeof(float); i++) {
		if (!(fabsf(seen[i] - expected[i]) <= job->tolerance * expected[i]))
			return false;
	}
	return true;
}

static inline void job_verify_mpi(void *context)
{
	struct job *job = context;

	/* A rank that verified at once would take the CPU from one that is still being timed. */
	MPI_Barrier(MPI_COMM_WORLD);
	BENCH_CHECK(job_received_expected(job));
}

static inline void job_verify_ferry(void *context)
{
	struct job *job = context;

	MPI_Barrier(MPI_COMM_WORLD);
	BENCH_CHECK(!aclrtMemcpy(job->host_receive, job->receive_bytes, job->device_receive,
				 job->receive_bytes, ACL_MEMCPY_DEVICE_TO_HOST));
	job_verify_mpi(job);
}

/* Completes @bench, whose two run() functions are set, and measures it. */
static inline void job_compare(struct job *job, struct bench *bench)
{
	if (!bench->peer_name)
		bench->peer_name = "Open MPI";
	bench->ferry.prepare = job_prepare_ferry;
	bench->ferry.verify = job_verify_ferry;
	bench->peer.prepare = job_prepare_mpi;
	bench->peer.verify = job_verify_mpi;
	bench->context = job;
	bench->silent = job->rank != 0;
	bench->counted = true;
	bench->payload = (double)job->receive_bytes;
	bench_compare(bench);
}

#endif
