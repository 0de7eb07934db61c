/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_EXCHANGE_H
#define BENCH_EXCHANGE_H

/* HcclBatchSendRecv and a synchronise around a ring, beside MPI_Irecv, MPI_Isend and MPI_Waitall. */

#include "hccl_job.h"

#define EXCHANGE_MAX_ITEMS 10000

struct exchange {
	struct job job;
	int next;
	int previous;
	size_t messages; /* each way */
	size_t bytes; /* of one message */
	bool scattered; /* They are listed from the last to the first, so that none can be merged. */
	HcclSendRecvItem items[EXCHANGE_MAX_ITEMS];
	MPI_Request requests[EXCHANGE_MAX_ITEMS];
};

static inline void exchange_start(struct exchange *exchange, size_t capacity)
{
	struct job *job = &exchange->job;

	job_start(job, capacity);
	exchange->next = (job->rank + 1) % job->size;
	exchange->previous = (job->rank + job->size - 1) % job->size;
}

static inline size_t exchange_offset(const struct exchange *exchange, size_t message)
{
	return (exchange->scattered ? exchange->messages - 1 - message : message) * exchange->bytes;
}

static inline void exchange_set_up(struct exchange *exchange, size_t messages, size_t bytes)
{
	struct job *job = &exchange->job;

	exchange->messages = messages;
	exchange->bytes = bytes;
	job_set_sizes(job, messages * bytes, messages * bytes);
	for (size_t i = 0; i < messages * bytes / sizeof(float); i++)
		((float *)job->expected)[i] = job_value(exchange->previous, i);
	for (size_t i = 0; i < messages; i++) {
		exchange->items[2 * i] =
			(HcclSendRecvItem){ HCCL_SEND,
					    job->device_send + exchange_offset(exchange, i), bytes,
					    HCCL_DATA_TYPE_UINT8, exchange->next };
		exchange->items[2 * i + 1] =
			(HcclSendRecvItem){ HCCL_RECV,
					    job->device_receive + exchange_offset(exchange, i),
					    bytes, HCCL_DATA_TYPE_UINT8, exchange->previous };
	}
}

static inline void exchange_run_batch(struct exchange *exchange, size_t first, size_t items)
{
	struct job *job = &exchange->job;

	BENCH_CHECK(!HcclBatchSendRecv(exchange->items + first, items, job->comm, job->stream));
	BENCH_CHECK(!aclrtSynchronizeStream(job->stream));
}

static inline void exchange_run_ferry(void *context, long iterations)
{
	struct exchange *exchange = context;

	while (iterations--)
		exchange_run_batch(exchange, 0, 2 * exchange->messages);
}

static inline void exchange_run_mpi(void *context, long iterations)
{
	struct exchange *exchange = context;
	size_t messages = exchange->messages, bytes = exchange->bytes;

	while (iterations--) {
		for (size_t i = 0; i < messages; i++)
			MPI_Irecv(exchange->job.host_receive + exchange_offset(exchange, i),
				  (int)bytes, MPI_BYTE, exchange->previous, 0, MPI_COMM_WORLD,
				  &exchange->requests[i]);
		for (size_t i = 0; i < messages; i++)
			MPI_Isend(exchange->job.host_send + exchange_offset(exchange, i),
				  (int)bytes, MPI_BYTE, exchange->next, 0, MPI_COMM_WORLD,
				  &exchange->requests[messages + i]);
		MPI_Waitall((int)(2 * messages), exchange->requests, MPI_STATUSES_IGNORE);
	}
}

static inline void exchange_compare(struct exchange *exchange, size_t messages, size_t bytes,
				    struct bench bench)
{
	exchange_set_up(exchange, messages, bytes);
	bench.ferry.run = exchange_run_ferry;
	bench.peer.run = exchange_run_mpi;
	job_compare(&exchange->job, &bench);
}

#endif
