// SPDX-License-Identifier: GPL-2.0-only
/* Two processes write blocks into each other's memory, and each waits to be told of the other's. */
#include <hccl/hcomm_primitives.h>

#include "hccl_job.h"

#define BLOCKS 64
#define BLOCK_BYTES 4096
#define BYTES (BLOCKS * BLOCK_BYTES)
/* A rank waits for the peer's previous notify, so it can be two ahead of the peer's waits. */
#define NOTIFIES 4

struct writes {
	struct job job;
	ThreadHandle thread;
	ChannelHandle channel;
	char *remote;
	MPI_Win window;
	int targets[BLOCKS]; /* These are the offsets at which the blocks land. */
};

static void await_notify(const struct writes *writes, long iteration)
{
	BENCH_CHECK(!HcommChannelNotifyWaitOnThread(writes->thread, writes->channel,
						    iteration % NOTIFIES, 60));
}

static void run_ferry(void *context, long iterations)
{
	const struct writes *writes = context;
	ChannelHandle channel = writes->channel;
	ThreadHandle thread = writes->thread;

	for (long i = 0; i < iterations; i++) {
		BENCH_CHECK(!HcommBatchModeStart(NULL));
		for (size_t block = 0; block < BLOCKS; block++)
			BENCH_CHECK(!HcommWriteOnThread(
				thread, channel, writes->remote + writes->targets[block],
				writes->job.device_send + block * BLOCK_BYTES, BLOCK_BYTES));
		BENCH_CHECK(!HcommChannelNotifyRecordOnThread(thread, channel, i % NOTIFIES));
		if (i)
			await_notify(writes, i - 1);
		if (i == iterations - 1)
			await_notify(writes, i);
		BENCH_CHECK(!HcommBatchModeEnd(NULL));
		BENCH_CHECK(!aclrtSynchronizeStream(writes->job.stream));
	}
}

static void run_memcpy(void *context, long iterations)
{
	/* Through a pointer, so that the compiler neither merges the calls nor inlines them. */
	void *(*volatile copy)(void *, const void *, size_t) = memcpy;
	const struct writes *writes = context;

	while (iterations--)
		for (size_t block = 0; block < BLOCKS; block++)
			copy(writes->job.host_receive + writes->targets[block],
			     writes->job.host_send + block * BLOCK_BYTES, BLOCK_BYTES);
}

static void run_mpi(void *context, long iterations)
{
	const struct writes *writes = context;
	int peer = !writes->job.rank;

	while (iterations--) {
		for (size_t block = 0; block < BLOCKS; block++)
			MPI_Put(writes->job.host_send + block * BLOCK_BYTES, BLOCK_BYTES, MPI_BYTE,
				peer, writes->targets[block], BLOCK_BYTES, MPI_BYTE,
				writes->window);
		MPI_Win_flush(peer, writes->window);
	}
}

static void connect_to_peer(struct writes *writes)
{
	HcclComm comm = writes->job.comm;
	HcclChannelDesc desc;
	uint64_t size;

	HcclChannelDescInit(&desc, 1);
	desc.remoteRank = !writes->job.rank;
	desc.channelProtocol = COMM_PROTOCOL_HCCS;
	desc.notifyNum = NOTIFIES;
	BENCH_CHECK(!HcclThreadAcquireWithStream(comm, COMM_ENGINE_CPU_TS, writes->job.stream, 0,
						 &writes->thread));
	BENCH_CHECK(!HcclChannelAcquire(comm, COMM_ENGINE_CPU_TS, &desc, 1, &writes->channel));
	BENCH_CHECK(
		!HcclChannelGetHcclBuffer(comm, writes->channel, (void **)&writes->remote, &size));
	BENCH_CHECK(!HcclGetHcclBuffer(comm, (void **)&writes->job.device_receive, &size));
}

/* Reversing the bits of their numbers leaves no two blocks adjacent, and has no one stride. */
static size_t scatter(size_t block)
{
	size_t reversed = 0;

	for (size_t bit = 1; bit < BLOCKS; bit *= 2)
		reversed = 2 * reversed + !!(block & bit);
	return reversed;
}

static void place_blocks(struct writes *writes, bool scattered)
{
	for (size_t block = 0; block < BLOCKS; block++) {
		writes->targets[block] = (int)(scattered ? scatter(block) : block) * BLOCK_BYTES;
		memcpy(writes->job.expected + writes->targets[block],
		       writes->job.host_send + block * BLOCK_BYTES, BLOCK_BYTES);
	}
}

static void compare(struct writes *writes, bool scattered)
{
	struct job *job = &writes->job;
	struct bench bench = {
		.work = scattered ? "64 scattered writes of 4 KiB and a notify" :
				    "64 writes of 4 KiB and a notify",
		.peer_name = "memcpy",
		.ferry = { job_prepare_ferry, run_ferry, job_verify_ferry },
		.peer = { job_prepare_mpi, run_memcpy, job_verify_mpi },
		.context = writes,
		.iterations = 200,
		.bytes = BYTES,
		.must = scattered ? 0 : 0.8,
		.aim = scattered ? 0.8 : 1,
		.silent = job->rank != 0,
	};

	place_blocks(writes, scattered);
	bench_compare(&bench);
	bench.peer_name = "MPI_Put, flush";
	bench.peer.run = run_mpi;
	bench.must = scattered ? 0 : 1;
	bench.aim = scattered ? 1 : 1.3;
	bench_compare(&bench);
}

int main(void)
{
	struct writes writes;
	struct job job;

	job_start(&job, BYTES);
	job_set_sizes(&job, BYTES, BYTES);
	/* Both ranks send the same bytes, so a local copy leaves what the peer's writes do. */
	MPI_Bcast(job.host_send, BYTES, MPI_BYTE, 0, MPI_COMM_WORLD);
	BENCH_CHECK(!aclrtMemcpy(job.device_send, BYTES, job.host_send, BYTES,
				 ACL_MEMCPY_HOST_TO_DEVICE));

	/* This copy of the job receives into the staging buffer and the window. */
	writes.job = job;
	connect_to_peer(&writes);
	MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &writes.job.host_receive,
			 &writes.window);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, writes.window);
	compare(&writes, false);
	compare(&writes, true);
	MPI_Win_unlock_all(writes.window);
	MPI_Win_free(&writes.window);
	job_end(&job);
	return 0;
}
