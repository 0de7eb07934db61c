/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_TRANSFER_H
#define BENCH_TRANSFER_H

/*
 * Messages from rank 0 to rank 1, in three ways. An iteration posts them all, and then waits. A send
 * may end before its data arrives, so a run ends with a short answer from rank 1.
 */

#include "hccl_job.h"
#include "ucx_peer.h"

#define TRANSFER_MAX_MESSAGES 64
#define TRANSFER_ANSWER_BYTES 8

struct transfer_shape {
	size_t messages;
	size_t bytes; /* of one message */
	bool round_trip; /* Every iteration has an answer. */
	bool confirmed; /* Only UCX's have. Then they end, as Ferry's do, when all has arrived. */
};

struct transfer {
	struct job job;
	struct ucx_peer ucx;
	struct transfer_shape shape;
	HcclSendRecvItem items[TRANSFER_MAX_MESSAGES];
};

static inline size_t transfer_offset(const struct transfer_shape *shape, size_t message)
{
	return message * shape->bytes;
}

static inline void transfer_set_up(struct transfer *transfer, struct transfer_shape shape)
{
	struct job *job = &transfer->job;
	size_t total = shape.messages * shape.bytes;
	bool sends = job->rank == 0;
	char *buffer = sends ? job->device_send : job->device_receive;

	transfer->shape = shape;
	job_set_sizes(job, sends ? total : TRANSFER_ANSWER_BYTES,
		      sends ? TRANSFER_ANSWER_BYTES : total);
	for (size_t i = 0; i < job->receive_bytes / sizeof(float); i++)
		((float *)job->expected)[i] = job_value(1 - job->rank, i);
	for (size_t i = 0; i < shape.messages; i++)
		transfer->items[i] = (HcclSendRecvItem){ sends ? HCCL_SEND : HCCL_RECV,
							 buffer + transfer_offset(&shape, i),
							 shape.bytes, HCCL_DATA_TYPE_UINT8,
							 1 - job->rank };
}

static inline void transfer_queue(const struct job *job, bool sends, void *buffer, size_t bytes)
{
	BENCH_CHECK(!(sends ? HcclSend : HcclRecv)(buffer, bytes, HCCL_DATA_TYPE_UINT8,
						   1 - job->rank, job->comm, job->stream));
}

static inline void transfer_finish(const struct transfer *transfer, bool last)
{
	const struct job *job = &transfer->job;
	bool answers = job->rank == 1;

	if (last || transfer->shape.round_trip)
		transfer_queue(job, answers, answers ? job->device_send : job->device_receive,
			       TRANSFER_ANSWER_BYTES);
	BENCH_CHECK(!aclrtSynchronizeStream(job->stream));
}

static inline void transfer_run_batch(void *context, long iterations)
{
	struct transfer *transfer = context;
	const struct job *job = &transfer->job;

	while (iterations--) {
		BENCH_CHECK(!HcclBatchSendRecv(transfer->items, transfer->shape.messages, job->comm,
					       job->stream));
		transfer_finish(transfer, !iterations);
	}
}

static inline void transfer_run_separate(void *context, long iterations)
{
	const struct transfer *transfer = context;
	const struct job *job = &transfer->job;

	while (iterations--) {
		for (size_t i = 0; i < transfer->shape.messages; i++)
			transfer_queue(job, job->rank == 0, transfer->items[i].buf,
				       transfer->shape.bytes);
		transfer_finish(transfer, !iterations);
	}
}

static inline void transfer_run_ucx(void *context, long iterations)
{
	struct transfer *transfer = context;
	const struct transfer_shape *shape = &transfer->shape;
	const struct job *job = &transfer->job;
	struct ucx_peer *ucx = &transfer->ucx;

	while (iterations--) {
		bool answered = !iterations || shape->round_trip || shape->confirmed;

		if (job->rank == 0) {
			if (answered)
				ucx_receive(ucx, job->host_receive, TRANSFER_ANSWER_BYTES);
			for (size_t i = 0; i < shape->messages; i++)
				ucx_send(ucx, job->host_send + transfer_offset(shape, i),
					 shape->bytes);
		} else {
			for (size_t i = 0; i < shape->messages; i++)
				ucx_receive(ucx, job->host_receive + transfer_offset(shape, i),
					    shape->bytes);
			ucx_wait(ucx);
			if (answered)
				ucx_send(ucx, job->host_send, TRANSFER_ANSWER_BYTES);
		}
		ucx_wait(ucx);
	}
}

#endif
