// SPDX-License-Identifier: GPL-2.0-only
/* The data plane between the ranks of a communicator. */
#include <math.h>
#include <signal.h>

#include "helpers.h"
#include "party.h"

#define BYTES 4096
#define PEER (!rank->id)
#define CHANNEL (rank->channels[PEER])
#define REMOTE (rank->remote[PEER])

static void record(const struct party *rank, uint32_t index)
{
	OK(HcommChannelNotifyRecordOnThread(rank->thread, CHANNEL, index));
}

static void await(const struct party *rank, uint32_t index)
{
	OK(HcommChannelNotifyWaitOnThread(rank->thread, CHANNEL, index, PATIENCE));
}

RANKS_TEST(a_held_write_reaches_the_peer_only_after_end, "a3", 2)
{
	char *src = device_memory(BYTES, 1 + rank->id);

	connect_ranks(rank);
	OK(HcommBatchModeStart("exchange"));
	OK(HcommWrite(rank->thread, CHANNEL, REMOTE + 1, src, BYTES));
	record(rank, 0);
	await(rank, 0);
	finish(rank);
	meet_all();
	MUST(holds(rank->staging, 0, BYTES + 2));
	meet_all();
	OK(HcommBatchModeEnd("exchange"));
	finish(rank);
	MUST(holds(rank->staging + 1, 1 + PEER, BYTES));
	MUST(holds(rank->staging, 0, 1) && holds(rank->staging + 1 + BYTES, 0, 1));
}

RANKS_TEST(reads, "a2", 2)
{
	char *dst = device_memory(BYTES, 0);

	connect_ranks(rank);
	fill(rank->staging + STAGING_BYTES - BYTES, 1 + rank->id, BYTES);
	BATCH(record(rank, 3), await(rank, 3),
	      OK(HcommReadOnThread(rank->thread, CHANNEL, dst, REMOTE + STAGING_BYTES - BYTES,
				   BYTES)));
	finish(rank);
	MUST(holds(dst, 1 + PEER, BYTES));
}

/* The reader takes the last bytes first, as soon as it is told, while both ranks run ahead. */
RANKS_TEST(data_lands_before_its_notify, "a3", 2)
{
	const size_t size = 1 << 20;
	const int rounds = 8;
	char *data = device_memory(size, 0), *seen = device_memory(rounds * BYTES, 0);

	connect_ranks(rank);
	for (int round = 0; round < rounds; round++) {
		OK(HcommBatchModeStart(NULL));
		if (rank->id == 0) {
			OK(aclrtMemsetAsync(data, size, 1 + round, size, rank->stream));
			OK(HcommWriteOnThread(rank->thread, CHANNEL, REMOTE, data, size));
			record(rank, 0);
			await(rank, 1);
		} else {
			await(rank, 0);
			OK(HcommLocalCopyOnThread(rank->thread, seen + round * BYTES,
						  rank->staging + size - BYTES, BYTES));
			record(rank, 1);
		}
		OK(HcommBatchModeEnd(NULL));
	}
	finish(rank);
	for (int round = 0; rank->id == 1 && round < rounds; round++)
		MUST(holds(seen + round * BYTES, 1 + round, BYTES));
}

RANKS_TEST(the_forms_with_a_notify_and_fences, "350", 2)
{
	char *src = device_memory(BYTES, 1 + rank->id);

	connect_ranks(rank);
	OK(HcommWriteWithNotifyOnThread(rank->thread, CHANNEL, REMOTE, src, BYTES, 1));
	OK(HcommChannelFenceOnThread(rank->thread, CHANNEL));
	OK(HcommWriteReduceWithNotifyOnThread(rank->thread, CHANNEL, REMOTE, src, BYTES,
					      HCOMM_DATA_TYPE_UINT8, HCOMM_REDUCE_SUM, 2));
	OK(HcommWriteWithNotifyOnThread(rank->thread, CHANNEL, REMOTE, src, 0, 3));
	await(rank, 1);
	OK(HcommChannelNotifyWaitOnThreadWithDefaultTimeout(rank->thread, CHANNEL, 2));
	await(rank, 3);
	finish(rank);
	MUST(holds(rank->staging, 2 * (1 + PEER), BYTES));
	meet_all();
	FAILS(HcommWriteWithNotifyOnThread(rank->thread, CHANNEL, REMOTE + BYTES, src, BYTES,
					   NOTIFIES),
	      HCCL_E_PARA, "no remote notify 4");
	finish(rank);
	meet_all();
	MUST(holds(rank->staging + BYTES, 0, BYTES));
}

static HcommBatchTransferDesc moving(HcommTransferType type, void *dst, void *src)
{
	return (HcommBatchTransferDesc){ .transType = type,
					 .transferInfo.write = { BYTES, dst, src } };
}

static HcommBatchTransferDesc summing(HcommTransferType type, void *dst, void *src, uint32_t notify)
{
	return (HcommBatchTransferDesc){
		.transType = type,
		.transferInfo.writeReduceWithNotify = { BYTES / 2, dst, src, HCOMM_REDUCE_SUM,
							HCOMM_DATA_TYPE_INT16, notify },
	};
}

RANKS_TEST(batch_transfer_runs_every_type_in_order, "350", 2)
{
	char *src = device_memory(BYTES, 1 + rank->id), *back = device_memory(BYTES, 0);
	HcommBatchTransferDesc descs[7];

	connect_ranks(rank);
	descs[0] = moving(HCOMM_TRANSFER_TYPE_WRITE, REMOTE, src);
	descs[1] = summing(HCOMM_TRANSFER_TYPE_WRITE_REDUCE, REMOTE, src, 99);
	descs[2] = moving(HCOMM_TRANSFER_TYPE_READ, back, REMOTE);
	descs[3] = summing(HCOMM_TRANSFER_TYPE_READ_REDUCE, back, REMOTE, 99);
	descs[4] = moving(HCOMM_TRANSFER_TYPE_WRITE_WITH_NOTIFY, REMOTE + BYTES, back);
	descs[4].transferInfo.writeWithNotify.notifyIdx = 1;
	descs[5] = summing(HCOMM_TRANSFER_TYPE_WRITE_REDUCE_WITH_NOTIFY, REMOTE + BYTES, src, 2);
	descs[6] = (HcommBatchTransferDesc){ .transType = HCOMM_TRANSFER_TYPE_NOTIFY_RECORD,
					     .transferInfo.notifyRecord.notifyIdx = 3 };
	OK(HcommBatchTransferOnThread(rank->thread, CHANNEL, descs, 7));
	for (uint32_t index = 1; index <= 3; index++)
		await(rank, index);
	finish(rank);
	MUST(holds(rank->staging, 2 * (1 + PEER), BYTES));
	MUST(holds(rank->staging + BYTES, 5 * (1 + PEER), BYTES));
}

/* The n-th call leaves ones in the n-th block: the peer's for a write, and else the caller's. */
static void call_every_transfer(const struct party *rank, char *local, char *ones)
{
	const HcommDataType type = HCOMM_DATA_TYPE_INT8;
	const HcommReduceOp sum = HCOMM_REDUCE_SUM;
	HcommBatchTransferDesc desc = moving(HCOMM_TRANSFER_TYPE_WRITE, REMOTE + 4 * BYTES, ones);
	char *remote_ones = REMOTE + 5 * BYTES;
	ThreadHandle thread = rank->thread;

	OK(HcommLocalCopyOnThread(thread, local, ones, BYTES));
	OK(HcommLocalReduceOnThread(thread, local + BYTES, ones, BYTES, type, sum));
	OK(HcommReadOnThread(thread, CHANNEL, local + 2 * BYTES, remote_ones, BYTES));
	OK(HcommReadReduceOnThread(thread, CHANNEL, local + 3 * BYTES, remote_ones, BYTES, type,
				   sum));

	OK(HcommWriteOnThread(thread, CHANNEL, REMOTE, ones, BYTES));
	OK(HcommWriteReduceOnThread(thread, CHANNEL, REMOTE + BYTES, ones, BYTES, type, sum));
	OK(HcommWriteWithNotifyOnThread(thread, CHANNEL, REMOTE + 2 * BYTES, ones, BYTES, 0));
	OK(HcommWriteReduceWithNotifyOnThread(thread, CHANNEL, REMOTE + 3 * BYTES, ones, BYTES,
					      type, sum, 1));
	OK(HcommBatchTransferOnThread(thread, CHANNEL, &desc, 1));
}

ONE_TEST(a_batch_holds_every_kind_of_call, "350", PROCESSES, 2)
{
	char *local = device_memory(4 * BYTES, 0), *ones = rank->staging + 5 * BYTES;

	connect_ranks(rank);
	fill(ones, 1, BYTES);
	OK(HcommBatchModeStart("everything"));
	record(rank, 2);
	call_every_transfer(rank, local, ones);
	OK(HcommChannelFenceOnThread(rank->thread, CHANNEL));
	record(rank, 3);
	for (uint32_t index = 0; index < NOTIFIES; index++)
		await(rank, index);
	finish(rank);
	meet_all();
	MUST(holds(local, 0, 4 * BYTES) && holds(rank->staging, 0, 5 * BYTES));
	meet_all();
	OK(HcommBatchModeEnd("everything"));
	finish(rank);
	MUST(holds(local, 1, 4 * BYTES) && holds(rank->staging, 1, 5 * BYTES));
}

ONE_TEST(a_held_record_does_not_reach_the_peer, "a3", PROCESSES, 2)
{
	connect_ranks(rank);
	if (rank->id == 0) {
		OK(HcommBatchModeStart(NULL));
		record(rank, 0);
		finish(rank);
	}
	meet_all();
	if (rank->id == 1) {
		await(rank, 0);
		MUST(is_held(rank->stream));
	}
	meet_all();
	if (rank->id == 0)
		OK(HcommBatchModeEnd(NULL));
}

ONE_TEST(channel_notifies_need_no_batch_mode, "training", THREADS, 2)
{
	connect_ranks(rank);
	record(rank, 0);
	await(rank, 0);
	finish(rank);
	FAILS(HcommWriteOnThread(rank->thread, CHANNEL, REMOTE, rank->staging, BYTES),
	      HCCL_E_NOT_SUPPORT, "an HCOMM transfer is not supported");
}

ONE_TEST(what_only_the_350_has_is_refused_elsewhere, "a3", THREADS, 2)
{
	char *src = device_memory(BYTES, 5), *back = device_memory(BYTES, 0);
	HcommBatchTransferDesc descs[3];

	connect_ranks(rank);
	descs[0] = moving(HCOMM_TRANSFER_TYPE_WRITE, REMOTE, src);
	descs[1] = moving(HCOMM_TRANSFER_TYPE_READ, back, REMOTE);
	descs[2] = summing(HCOMM_TRANSFER_TYPE_WRITE_REDUCE, REMOTE, src, 0);
	FAILS(HcommWriteOnThread(rank->thread, CHANNEL, REMOTE, src, BYTES), HCCL_E_NOT_SUPPORT,
	      "HcommBatchModeStart");
	GIVES(HcommBatchTransferOnThread(rank->thread, CHANNEL, descs, 2), HCCL_E_NOT_SUPPORT);

	OK(HcommBatchModeStart(NULL));
	FAILS(HcommBatchTransferOnThread(rank->thread, CHANNEL, descs, 3), HCCL_E_NOT_SUPPORT,
	      "descriptor 2");
	FAILS(HcommWriteWithNotifyOnThread(rank->thread, CHANNEL, REMOTE, src, BYTES, 0),
	      HCCL_E_NOT_SUPPORT, "350");
	GIVES(HcommWriteReduceWithNotifyOnThread(rank->thread, CHANNEL, REMOTE, src, 1,
						 HCOMM_DATA_TYPE_INT8, HCOMM_REDUCE_SUM, 0),
	      HCCL_E_NOT_SUPPORT);
	GIVES(HcommChannelFenceOnThread(rank->thread, CHANNEL), HCCL_E_NOT_SUPPORT);
	GIVES(HcommWriteNbi(CHANNEL, REMOTE, src, BYTES), HCCL_E_NOT_SUPPORT);
	GIVES(HcommThreadJoin(rank->thread, 1), HCCL_E_NOT_SUPPORT);
	GIVES(HcommWriteReduceOnThread(rank->thread, CHANNEL, REMOTE, src, 1, HCOMM_DATA_TYPE_UINT8,
				       HCOMM_REDUCE_SUM),
	      HCCL_E_PARA);
	OK(HcommBatchModeEnd(NULL));
	finish(rank);
	MUST(holds(back, 0, BYTES));

	BATCH(OK(HcommBatchTransferOnThread(rank->thread, CHANNEL, descs, 2)));
	finish(rank);
	MUST(holds(back, 5, BYTES));
}

static void refuse_bad_ranges(const struct party *rank, char *src)
{
	ThreadHandle thread = rank->thread;
	ChannelHandle channel = rank->channels[1];
	char *remote = rank->remote[1], pageable[8] = "";

	FAILS(HcommWriteOnThread(thread, channel, remote + STAGING_BYTES - 1, src, 2), HCCL_E_PARA,
	      "run past the end");
	GIVES(HcommWriteOnThread(thread, channel, remote + 8, src, UINT64_MAX), HCCL_E_PARA);
	GIVES(HcommWriteOnThread(thread, channel, remote + STAGING_BYTES, src, 1), HCCL_E_PARA);
	GIVES(HcommWriteOnThread(thread, channel, remote - 1, src, 2), HCCL_E_PARA);
	GIVES(HcommWriteOnThread(thread, channel, remote, src, BYTES + 1), HCCL_E_PARA);
	FAILS(HcommWriteOnThread(thread, channel, rank->remote[2], src, 1), HCCL_E_PARA,
	      "not in memory that rank 1 exposes");
	GIVES(HcommWriteOnThread(thread, channel, rank->staging, src, 1), HCCL_E_PARA);
	GIVES(HcommReadOnThread(thread, channel, remote, src, 1), HCCL_E_PARA);
	FAILS(HcommLocalCopyOnThread(thread, remote, src, 1), HCCL_E_PARA, "a peer's memory");
	FAILS(HcommWriteOnThread(thread, channel, remote, pageable, 1), HCCL_E_PARA, "src:");
	GIVES(HcommWriteOnThread(thread, channel, NULL, src, 1), HCCL_E_PTR);
	GIVES(HcommReadOnThread(thread, channel, src, NULL, 1), HCCL_E_PTR);
	FAILS(HcommWriteReduceOnThread(thread, channel, remote + 2, src, 1, HCOMM_DATA_TYPE_FP32,
				       HCOMM_REDUCE_SUM),
	      HCCL_E_PARA, "not aligned");
	OK(HcommWriteOnThread(thread, channel, remote, src, 0));
}

static void refuse_bad_handles(const struct party *rank, char *src)
{
	ThreadHandle thread = rank->thread;
	ChannelHandle channel = rank->channels[1];
	HcommBatchTransferDesc descs[] = { moving(HCOMM_TRANSFER_TYPE_WRITE, rank->remote[1], src),
					   moving(HCOMM_TRANSFER_TYPE_INVALID, src, src) };

	GIVES(HcommWriteOnThread(0, channel, rank->remote[1], src, 1), HCCL_E_PTR);
	GIVES(HcommWriteOnThread(thread, 0, rank->remote[1], src, 1), HCCL_E_PTR);
	GIVES(HcommWriteOnThread(channel, thread, rank->remote[1], src, 1), HCCL_E_PARA);
	GIVES(HcommWriteOnThread(12345, channel, rank->remote[1], src, 1), HCCL_E_PARA);
	GIVES(HcommChannelNotifyRecordOnThread(0, channel, 0), HCCL_E_PTR);
	GIVES(HcommChannelNotifyRecordOnThread(thread, channel, NOTIFIES), HCCL_E_PARA);
	GIVES(HcommChannelNotifyWaitOnThread(thread, channel, UINT32_MAX, 1), HCCL_E_PARA);
	GIVES(HcommThreadNotifyRecordOnThread(thread, thread, NOTIFIES), HCCL_E_PTR);
	FAILS(HcommWriteNbi(channel, rank->remote[1], src, 1), HCCL_E_NOT_SUPPORT,
	      "needs a Thread");
	FAILS(HcommBatchTransferOnThread(thread, channel, descs, 2), HCCL_E_PARA, "descriptor 1");
	GIVES(HcommBatchTransferOnThread(thread, channel, descs, 0), HCCL_E_PARA);
	GIVES(HcommBatchTransferOnThread(thread, channel, NULL, 1), HCCL_E_PTR);
}

RANKS_TEST(bad_input_writes_nothing, "350", 3)
{
	char *src = device_memory(BYTES, 9);

	connect_ranks(rank);
	if (rank->id == 0) {
		refuse_bad_ranges(rank, src);
		refuse_bad_handles(rank, src);
		finish(rank);
	}
	meet_all();
	MUST(holds(rank->staging, 0, STAGING_BYTES) && holds(src, 9, BYTES));
}

ONE_TEST(another_ranks_handles_and_memory_are_refused, "350", THREADS, 2)
{
	const struct party *other = noticeboard(PEER);

	connect_ranks(rank);
	*(struct party *)noticeboard(rank->id) = *rank;
	meet_all();
	FAILS(HcommLocalCopyOnThread(rank->thread, other->staging, rank->staging, 1), HCCL_E_PARA,
	      "not on the local device");
	GIVES(HcommWriteOnThread(rank->thread, CHANNEL, other->staging, rank->staging, 1),
	      HCCL_E_PARA);
	FAILS(HcommChannelNotifyRecordOnThread(other->thread, CHANNEL, 0), HCCL_E_PARA, "device");
	FAILS(HcommThreadNotifyRecordOnThread(rank->thread, other->thread, 0), HCCL_E_PARA,
	      "use a channel");
}

RANKS_TEST(a_peer_that_leaves_fails_what_needs_it, "350", 2)
{
	connect_ranks(rank);
	if (rank->id == 1) {
		record(rank, 0);
		finish(rank);
		OK(HcclCommDestroy(rank->comm));
		rank->comm = NULL;
		FAILS(HcommThreadNotifyWaitOnThread(rank->thread, 0, 1), HCCL_E_PARA, "Thread");
		FAILS(HcommChannelNotifyRecordOnThread(rank->thread, CHANNEL, 0), HCCL_E_PARA,
		      "channel");
		meet_all();
		return;
	}
	meet_all();
	await(rank, 0);
	finish(rank);
	await(rank, 1);
	SYNC_FAILS(rank, "local notify 1 of the channel to rank 1 can never be recorded");
	MUST(HcommWriteOnThread(rank->thread, CHANNEL, REMOTE, rank->staging, BYTES) ||
	     aclrtSynchronizeStream(rank->stream));
	SAID("revoked");
}

static void outlive_the_peer(struct rank *rank)
{
	HcclChannelDesc desc = channel_to(PEER);
	ChannelHandle channel;
	ThreadHandle thread;

	OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, rank->stream, 0, &thread));
	OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_CPU_TS, &desc, 1, &channel));
	BATCH(OK(HcommChannelNotifyWaitOnThread(thread, channel, 0, 0)));
	meet(rank);
	if (rank->id == 1)
		raise(SIGKILL);
	SYNC_FAILS(rank, "the peer is gone");
}

TEST(a_killed_peer_ends_a_wait_with_no_timeout)
{
	setenv("HCCL_BUFFSIZE", "1", 1);
	ASSERT_TRUE(RUN(outlive_the_peer, .size = 2, .one_is_killed = true));
}

/* The write and the record are batches of their own, on a Thread that no stream shows. */
ONE_TEST(a_notify_never_announces_data_that_failed, "350", PROCESSES, 2)
{
	ThreadHandle thread = new_thread(rank);

	connect_ranks(rank);
	if (rank->id == 1) {
		await(rank, 0);
		SYNC_FAILS(rank, "the work before the record of local notify 0");
		meet_all();
		await(rank, 0);
		return;
	}
	OK(HcommThreadNotifyWaitOnThread(thread, 0, PATIENCE));
	OK(HcommWriteOnThread(thread, CHANNEL, REMOTE, rank->staging, BYTES));
	OK(HcommChannelNotifyRecordOnThread(thread, CHANNEL, 0));
	OK(HcommThreadNotifyRecordOnThread(thread, rank->thread, 0));
	for (int link = FERRY_LINK_SIO; link < FERRY_LINKS; link++)
		OK(ferry_link_impair(link, 1, 0));
	OK(HcommThreadNotifyRecordOnThread(rank->thread, thread, 0));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
	SYNC_FAILS(rank, "HcommWriteOnThread", "link is down");
	meet_all();
	/* A join lets the Thread go on. */
	OK(HcommThreadJoin(thread, PATIENCE));
	OK(HcommChannelNotifyRecordOnThread(thread, CHANNEL, 0));
	OK(HcommThreadJoin(thread, PATIENCE));
}

/* The backlog is long, so that the failure is told while the Thread still skips it. */
SOLO_TEST(a_join_reports_only_what_was_queued_after_the_failure_was_told, "350")
{
	ThreadHandle thread = new_thread(rank);

	for (int later = 0; later <= 1; later++) {
		OK(HcommBatchModeStart(NULL));
		OK(HcommThreadNotifyWaitOnThread(thread, 0, 1));
		OK(HcommThreadNotifyRecordOnThread(thread, rank->thread, 0));
		for (int i = 0; i < 20000; i++)
			OK(HcommThreadNotifyWaitOnThread(thread, 1, PATIENCE));
		OK(HcommBatchModeEnd(NULL));
		OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
		SYNC_FAILS(rank, "the record of notify 0", "EI0002: notify 0");
		if (later) {
			OK(HcommThreadNotifyWaitOnThread(thread, 1, PATIENCE));
			FAILS(HcommThreadJoin(thread, PATIENCE), HCCL_E_RUNTIME, "skipped");
		}
		OK(HcommThreadJoin(thread, PATIENCE));
	}
}

SOLO_TEST(a_thread_that_is_a_stream_stops_with_its_context, "350")
{
	OK(aclrtSetStreamFailureMode(rank->stream, ACL_STOP_ON_FAILURE));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, 1));
	GIVES(HcommThreadJoin(rank->thread, PATIENCE), HCCL_E_TIMEOUT);
	FAILS(HcommThreadNotifyRecordOnThread(rank->thread, rank->thread, 0), HCCL_E_RUNTIME,
	      "has stopped its context", "EI0002");
	GIVES(HcommThreadJoin(rank->thread, PATIENCE), HCCL_E_RUNTIME);
	GIVES(aclrtSynchronizeStream(NULL), ACL_ERROR_RT_TASK_TIMEOUT);
	OK(aclrtSetStreamFailureMode(rank->stream, ACL_CONTINUE_ON_FAILURE));
	OK(HcommThreadNotifyRecordOnThread(rank->thread, rank->thread, 0));
}

/* The bystander fails first, and has even recorded the same notify, but before it failed. */
SOLO_TEST(a_failed_wait_takes_only_the_failure_of_its_recorder, "350")
{
	ThreadHandle threads[2], bystander, recorder;

	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_CPU_TS, 2, NOTIFIES, threads));
	bystander = threads[0];
	recorder = threads[1];
	OK(HcommThreadNotifyRecordOnThread(bystander, rank->thread, 0));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
	finish(rank);
	OK(HcommThreadNotifyWaitOnThread(bystander, 1, 1));
	BATCH(OK(HcommThreadNotifyWaitOnThread(recorder, 2, 2)),
	      OK(HcommThreadNotifyRecordOnThread(recorder, rank->thread, 0)));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
	SYNC_FAILS(rank, "the record of notify 0", "EI0002: notify 2");
	FAILS(HcommThreadJoin(bystander, PATIENCE), HCCL_E_TIMEOUT, "EI0002: notify 1");
	OK(HcommThreadJoin(recorder, PATIENCE));
}

/* Both ranks wait, each with its own kind of timeout, so that the seconds overlap. */
ONE_TEST(waits_time_out, "350", THREADS, 2)
{
	ThreadHandle thread = new_thread(rank);

	connect_ranks(rank);
	GIVES(HcommSetNotifyWaitTimeOut(-1), HCCL_E_PARA);
	GIVES(HcommSetNotifyWaitTimeOut(NAN), HCCL_E_PARA);
	if (rank->id == 0)
		OK(HcommSetNotifyWaitTimeOut(1.9f));
	meet_all();
	OK(HcommThreadNotifyWaitOnThreadWithDefaultTimeout(thread, 0));
	if (rank->id == 0) {
		OK(HcommChannelNotifyWaitOnThreadWithDefaultTimeout(rank->thread, CHANNEL, 1));
		SYNC_FAILS(rank, "EI0002: local notify 1 of the channel to rank 1");
		FAILS(HcommThreadJoin(thread, 0), HCCL_E_TIMEOUT, "not recorded within 1 s");
	} else {
		FAILS(HcommThreadJoin(thread, 1), HCCL_E_TIMEOUT, "did not finish");
		meet_all();
		OK(HcommThreadNotifyRecordOnThread(rank->thread, thread, 0));
		OK(HcommThreadJoin(thread, PATIENCE));
		return;
	}
	meet_all();
}

static void record_twice(const struct party *rank)
{
	BATCH(OK(HcommThreadNotifyRecordOnThread(rank->thread, rank->thread, 0)),
	      OK(HcommThreadNotifyRecordOnThread(rank->thread, rank->thread, 0)),
	      OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE)));
}

SOLO_TEST(a_notify_is_one_bit, "a3")
{
	struct capture capture;

	capture_begin(&capture);
	record_twice(rank);
	finish(rank);
	MUST(strstr(capture_end(&capture), "recorded twice before a wait"));

	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
	MUST(is_held(rank->stream));
	/* On this product it returns at once. */
	OK(HcommThreadSynchronize(rank->thread));
	OK(HcommThreadNotifyRecordOnThread(new_thread(rank), rank->thread, 0));
}

static void strict_record_twice(struct party *rank)
{
	record_twice(rank);
	SYNC_FAILS(rank, "recorded twice before a wait");
}

TEST(recording_twice_is_an_error_when_strict)
{
	setenv("FERRY_STRICT", "1", 1);
	run_on_product("a3", strict_record_twice);
}

ONE_TEST(the_protocol_picks_the_link, "a3", THREADS, 2)
{
	static const struct {
		CommProtocol protocol;
		enum ferry_link link;
	} cases[] = {
		{ COMM_PROTOCOL_HCCS, FERRY_LINK_SIO },
		{ COMM_PROTOCOL_HCCS_ONLY, FERRY_LINK_HCCS },
		{ COMM_PROTOCOL_ROCE, FERRY_LINK_ROCE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		HcclChannelDesc desc = channel_to(PEER);
		uint64_t size, before = link_bytes(cases[i].link);
		ChannelHandle channel;
		void *remote;

		desc.channelProtocol = cases[i].protocol;
		OK(HcclChannelAcquire(rank->comm, COMM_ENGINE_CPU_TS, &desc, 1, &channel));
		OK(HcclChannelGetHcclBuffer(rank->comm, channel, &remote, &size));
		BATCH(OK(HcommWriteOnThread(rank->thread, channel, remote, rank->staging + BYTES,
					    BYTES)));
		finish(rank);
		meet_all();
		GIVES(link_bytes(cases[i].link) - before, 2 * BYTES);
	}
}

TEST_HARNESS_MAIN
