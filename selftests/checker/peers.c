// SPDX-License-Identifier: GPL-2.0-only
/* Races that involve messages, collectives, one-sided transfers or another process. */
#include "scene.h"

#include "../hcomm/party.h"

#define INT8 HCCL_DATA_TYPE_INT8
#define ALL_REDUCE(to, from, stream) \
	HcclAllReduce(from, to, PAGE, INT8, HCCL_REDUCE_SUM, comm, stream)

static HcclComm comm;

/* Only rank 0 is faulty. Its collective still runs, so that the peer does not wait in vain. */
FINDS(collective_reads_a_queued_fill, "HcclAllReduce reads memory that aclrtMemsetAsync writes")
{
	cured |= split_into_ranks(&comm);
	ACCEPTED(FILL(a, one));
	if (cured)
		order(one, two);
	ACCEPTED(ALL_REDUCE(b, a, two));
	OWED(aclrtSynchronizeStream(two));
}

FINDS(copy_reads_a_queued_collective, "aclrtMemcpyAsync reads memory that HcclAllReduce")
{
	cured |= split_into_ranks(&comm);
	ACCEPTED(ALL_REDUCE(b, a, one));
	if (cured)
		order(one, two);
	REFUSED(COPY(device_pattern(PAGE, 0), b, two));
	OK(aclrtSynchronizeDevice());
}

FINDS(fill_over_a_queued_send, "aclrtMemsetAsync writes memory that HcclSend reads")
{
	if (split_into_ranks(&comm)) {
		OK(HcclRecv(a, PAGE, INT8, 0, comm, one));
	} else {
		ACCEPTED(HcclSend(a, PAGE, INT8, 1, comm, one));
		REFUSED(FILL(a, cured ? one : two));
	}
	OK(aclrtSynchronizeDevice());
}

FINDS(batch_receives_into_what_it_sends, "the items of a batch run in no order")
{
	uint32_t rank = split_into_ranks(&comm);
	HcclSendRecvItem items[2];

	cured |= rank;
	items[0] = send_item(a, PAGE, !rank);
	items[1] = receive_item(cured ? b : a, PAGE, !rank);
	ACCEPTED(HcclBatchSendRecv(items, 2, comm, one));
	OWED(aclrtSynchronizeStream(one));
}

ACCEPTS(collective_in_place)
{
	split_into_ranks(&comm);
	for (int round = 0; round < 3; round++)
		OK(ALL_REDUCE(a, a, one));
	OK(aclrtSynchronizeStream(one));
}

/* The peer answers only once it has the message, so the answer proves that the fill has ended. */
FINDS(order_through_a_peer, "aclrtMemcpyAsync reads memory that aclrtMemsetAsync writes")
{
	if (split_into_ranks(&comm)) {
		OK(HcclRecv(a, 1, INT8, 0, comm, one) || HcclSend(a, 1, INT8, 0, comm, one));
		OK(aclrtSynchronizeStream(one));
		return;
	}
	if (cured)
		OK(FILL(a, one));
	OK(HcclSend(b, 1, INT8, 1, comm, one));
	if (!cured)
		ACCEPTED(FILL(a, one));
	OK(HcclRecv(b + 1, 1, INT8, 1, comm, two));
	ACCEPTED(COPY_BYTES(b + 2, a, 8, two));
	OWED(aclrtSynchronizeDevice());
}

static struct party set_up_party(void)
{
	struct party self = { .count = 2 };
	uint64_t size;

	setenv("HCCL_BUFFSIZE", "1", 1);
	setenv("FERRY_PRODUCT", "350", 1);
	self.id = split_into_ranks(&self.comm);
	self.stream = one;
	OK(HcclThreadAcquireWithStream(self.comm, COMM_ENGINE_CPU_TS, one, NOTIFIES, &self.thread));
	OK(HcclGetHcclBuffer(self.comm, (void **)&self.staging, &size));
	connect_ranks(&self);
	return self;
}

/* A held call is named by its own line, and not by the end of its batch. */
FINDS(two_threads_of_one_batch, "HcommLocalCopyOnThread reads memory that HcommLocalCopyOnThread")
{
	struct party self = set_up_party();
	ThreadHandle helper;

	cured |= self.id;
	OK(HcclThreadAcquireWithStream(self.comm, COMM_ENGINE_CPU_TS, two, NOTIFIES, &helper));
	OK(HcommBatchModeStart("copies"));
	ACCEPTED(HcommLocalCopyOnThread(self.thread, b, a, 100));
	if (cured) {
		OK(HcommThreadNotifyRecordOnThread(self.thread, helper, 0));
		OK(HcommThreadNotifyWaitOnThread(helper, 0, PATIENCE));
	}
	ACCEPTED(HcommLocalCopyOnThread(helper, b + 100, b, 100));
	OWED(HcommBatchModeEnd("copies") ?: aclrtSynchronizeDevice());
	meet_other();
}

FINDS(fill_over_a_one_sided_write, "aclrtMemsetAsync writes memory that HcommWriteOnThread reads")
{
	struct party self = set_up_party();

	if (!self.id) {
		ACCEPTED(
			HcommWriteOnThread(self.thread, self.channels[1], self.remote[1], a, PAGE));
		REFUSED(FILL(a, cured ? one : two));
		OK(aclrtSynchronizeDevice());
	}
	meet_other();
}

FINDS(peer_reads_before_the_notify,
      "HcommLocalCopyOnThread reads memory that HcommWriteOnThread writes", " of pid ")
{
	struct party self = set_up_party();
	ChannelHandle channel = self.channels[!self.id];

	if (!self.id) {
		ACCEPTED(HcommWriteOnThread(self.thread, channel, self.remote[1], a, PAGE));
		OK(HcommChannelNotifyRecordOnThread(self.thread, channel, 0));
	}
	meet_other();
	if (self.id && cured)
		OK(HcommChannelNotifyWaitOnThread(self.thread, channel, 0, PATIENCE));
	if (self.id) {
		REFUSED(HcommLocalCopyOnThread(self.thread, a, self.staging, PAGE));
		OK(aclrtSynchronizeStream(one));
	}
	meet_other();
	OK(aclrtSynchronizeStream(one));
	/* The write needs the memory of rank 1, which goes when that rank exits. */
	meet_other();
}

/* Returns true in the importer. In both processes, "a" is then the exporter's memory. */
static bool split_and_share(void)
{
	bool imports = split();

	set_up();
	if (!imports)
		OK(aclrtIpcMemGetExportKey(a, PAGE, stage->props, 65, 1));
	meet_other();
	if (imports)
		OK(aclrtIpcMemImportByKey((void **)&a, stage->props, 0));
	meet_other();
	return imports;
}

#define IMPORTER_READS "aclrtMemcpyAsync reads memory that aclrtMemsetAsync writes"

FINDS(importer_reads_what_is_only_queued, IMPORTER_READS, "synchronise before it tells")
{
	bool imports = split_and_share();

	if (!imports)
		ACCEPTED(FILL(a, one));
	if (!imports && cured)
		OK(aclrtSynchronizeStream(one));
	meet_other();
	if (imports) {
		REFUSED(COPY(b, a, one));
		OK(aclrtSynchronizeStream(one));
	}
	meet_other();
}

FINDS(work_queued_before_the_export, "hipMemcpy reads memory that hipMemsetAsync writes")
{
	hipIpcMemHandle_t *handle = (void *)stage->props;
	char *memory, byte;

	if (split()) {
		meet_other();
		OK(hipIpcOpenMemHandle((void **)&memory, *handle, hipIpcMemLazyEnablePeerAccess));
		REFUSED(hipMemcpy(&byte, memory, 1, hipMemcpyDeviceToHost));
	} else {
		memory = hip_memory(PAGE);
		ACCEPTED(hipMemsetAsync(memory, 1, PAGE, hip_stream(hipStreamDefault)));
		if (cured)
			OK(hipDeviceSynchronize());
		OK(hipIpcGetMemHandle(handle, memory));
		meet_other();
	}
	meet_other();
}

static void read_after_ipc_event(bool export_first)
{
	aclrtIpcEventHandle *handle = (void *)(stage->props + 128);
	aclrtEvent event;

	if (split_and_share()) {
		meet_other();
		OK(aclrtIpcOpenEventHandle(*handle, &event));
		OK(aclrtStreamWaitEvent(one, event));
		OWED(BLAMED(COPY(b, a, one)) ?: aclrtSynchronizeStream(one));
	} else {
		OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC));
		if (export_first)
			OK(aclrtIpcGetEventHandle(event, handle));
		FILL_AND_RECORD(event);
		if (!export_first)
			OK(aclrtIpcGetEventHandle(event, handle));
		meet_other();
	}
	meet_other();
}

FINDS(ipc_event_recorded_too_early, IMPORTER_READS)
{
	read_after_ipc_event(true);
}

FINDS(ipc_event_recorded_before_its_export, IMPORTER_READS)
{
	read_after_ipc_event(false);
}

/* The checker keeps 256 accesses of a process for the others to see, and as many records. */
#define MORE_THAN_KEPT 300

FINDS(race_with_the_last_of_many_accesses, IMPORTER_READS)
{
	bool imports = split_and_share();

	for (int i = 0; !imports && i < MORE_THAN_KEPT; i++)
		ACCEPTED(aclrtMemsetAsync(a + i, 1, 7, 1, one));
	if (!imports && cured)
		OK(aclrtSynchronizeStream(one));
	meet_other();
	if (imports) {
		REFUSED(COPY_BYTES(b, a + MORE_THAN_KEPT - 1, 1, one));
		OK(aclrtSynchronizeStream(one));
	}
	meet_other();
}

static void record_many_times(aclrtStream stream)
{
	aclrtIpcEventHandle handle;
	aclrtEvent event;

	OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC));
	OK(aclrtIpcGetEventHandle(event, &handle));
	for (int i = 0; i < MORE_THAN_KEPT; i++)
		OK(aclrtRecordEvent(event, stream));
}

/* Records that are no longer kept leave the checker in doubt only until they have ended. */
FINDS(race_after_many_records, IMPORTER_READS)
{
	bool imports = split_and_share();

	for (int round = 0; !imports && round < 2; round++) {
		record_many_times(one);
		OK(aclrtSynchronizeStream(one));
	}
	if (!imports)
		ACCEPTED(FILL(a, one));
	if (!imports && cured)
		OK(aclrtSynchronizeStream(one));
	meet_other();
	if (imports) {
		REFUSED(COPY(b, a, one));
		OK(aclrtSynchronizeStream(one));
	}
	meet_other();
}

ACCEPTS(order_by_a_record_that_is_no_longer_kept)
{
	aclrtIpcEventHandle *handle = (void *)(stage->props + 128);
	aclrtEvent event;

	if (split_and_share()) {
		meet_other();
		OK(aclrtIpcOpenEventHandle(*handle, &event));
		OK(aclrtStreamWaitEvent(one, event));
		OK(COPY(b, a, one));
		OK(aclrtSynchronizeStream(one));
	} else {
		OK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC));
		OK(aclrtIpcGetEventHandle(event, handle));
		OK(FILL(a, one));
		OK(aclrtRecordEvent(event, one));
		record_many_times(two);
		meet_other();
	}
	meet_other();
}

ACCEPTS(importer_uses_other_bytes)
{
	size_t offset = split_and_share() * PAGE / 2;

	OK(COPY_BYTES(a + offset, b, PAGE / 2, one));
	meet_other();
	OK(aclrtSynchronizeStream(one));
	meet_other();
}

TEST_HARNESS_MAIN
