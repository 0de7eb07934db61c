// SPDX-License-Identifier: GPL-2.0-only
/* A copy in a batch is refused as ever, although one just like it has gone before. */
#include <pthread.h>

#include "helpers.h"
#include "party.h"

#define BYTES 256
#define GRAIN (2 << 20)

static int copy(const struct party *rank, void *dst, const void *src)
{
	return HcommLocalCopyOnThread(rank->thread, dst, src, BYTES);
}

/* Ends a batch that uses something which is gone. A schedule leaves that to the synchronise. */
static void end_in_failure(const struct party *rank)
{
	MUST(HcommBatchModeEnd(NULL) || aclrtSynchronizeStream(rank->stream));
	SAID("freed or destroyed");
}

ONE_TEST(ranges_and_handles_are_checked_again, "a3", PROCESSES, 3)
{
	char *src = device_memory(BYTES, 7), *remote, *last;
	ThreadHandle thread = rank->thread;
	ChannelHandle channel;

	connect_ranks(rank);
	channel = rank->channels[(rank->id + 1) % 3];
	remote = rank->remote[(rank->id + 1) % 3];
	last = remote + STAGING_BYTES - BYTES;

#define AFTER_A_WRITE(call, result) \
	(OK(HcommWrite(thread, channel, last, src, BYTES)), GIVES(call, result))

	OK(HcommBatchModeStart(NULL));
	AFTER_A_WRITE(HcommWrite(thread, channel, last + 1, src, BYTES), HCCL_E_PARA);
	AFTER_A_WRITE(HcommWrite(thread, channel, remote - 1, src, BYTES), HCCL_E_PARA);
	AFTER_A_WRITE(HcommWrite(thread, channel, remote, src + 1, BYTES), HCCL_E_PARA);
	AFTER_A_WRITE(HcommWrite(thread, channel, remote + 1, src + 1, UINT64_MAX), HCCL_E_PARA);
	AFTER_A_WRITE(HcommWrite(thread, channel, NULL, src, BYTES), HCCL_E_PTR);
	AFTER_A_WRITE(HcommWrite(0, channel, remote, src, BYTES), HCCL_E_PTR);
	AFTER_A_WRITE(HcommWrite(thread, 0, remote, src, BYTES), HCCL_E_PTR);
	AFTER_A_WRITE(HcommWrite(thread, rank->channels[(rank->id + 2) % 3], remote, src, BYTES),
		      HCCL_E_PARA);
	AFTER_A_WRITE(HcommReadOnThread(thread, channel, remote, src, BYTES), HCCL_E_PARA);
	AFTER_A_WRITE(HcommLocalCopy(thread, remote, src, BYTES), HCCL_E_PARA);
	AFTER_A_WRITE(HcommWrite(thread, channel, remote, src, 0), HCCL_SUCCESS);
	OK(HcommWrite(thread, channel, last, src, BYTES));
	OK(HcommBatchModeEnd(NULL));
	GIVES(HcommWrite(thread, channel, last, src, BYTES), HCCL_E_NOT_SUPPORT);
	finish(rank);
	meet_all();
	MUST(holds(rank->staging, 0, STAGING_BYTES - BYTES));
	MUST(holds(rank->staging + STAGING_BYTES - BYTES, 7, BYTES));
}

SOLO_TEST(a_copy_goes_to_its_own_thread_after_a_call_on_another, "a3")
{
	char *src = device_memory(BYTES, 7);
	ThreadHandle other = new_thread(rank);

	BATCH(OK(copy(rank, rank->staging, src)),
	      OK(HcommThreadNotifyWaitOnThread(other, 0, PATIENCE)),
	      OK(copy(rank, rank->staging + BYTES, src)));
	finish(rank);
	MUST(holds(rank->staging, 7, 2 * BYTES));
	OK(HcommThreadNotifyRecordOnThread(rank->thread, other, 0));
}

static void *free_memory(void *memory)
{
	OK(aclrtFree(memory));
	return NULL;
}

SOLO_TEST(memory_that_another_thread_frees, "a3")
{
	char *src = device_memory(BYTES, 7);
	pthread_t thread;

	OK(HcommBatchModeStart(NULL));
	OK(copy(rank, rank->staging, src));
	OK(pthread_create(&thread, NULL, free_memory, src));
	OK(pthread_join(thread, NULL));
	FAILS(copy(rank, rank->staging, src), HCCL_E_PARA, "src:");
	end_in_failure(rank);
	MUST(holds(rank->staging, 0, BYTES));
}

SOLO_TEST(a_mapping_that_becomes_read_only, "a3")
{
	const aclrtPhysicalMemProp properties = {
		.memAttr = ACL_HBM_MEM_HUGE,
		.location = { 0, ACL_MEM_LOCATION_TYPE_DEVICE },
	};
	aclrtMemAccessDesc access = { ACL_RT_MEM_ACCESS_FLAGS_READ, properties.location, { 0 } };
	aclrtDrvMemHandle pages;
	void *range;

	OK(aclrtReserveMemAddress(&range, GRAIN, 0, NULL, 0));
	OK(aclrtMallocPhysical(&pages, GRAIN, &properties, 0));
	OK(aclrtMapMem(range, GRAIN, 0, pages, 0));
	BATCH(OK(copy(rank, range, rank->staging)), OK(aclrtMemSetAccess(range, GRAIN, &access, 1)),
	      FAILS(copy(rank, range, rank->staging), HCCL_E_PARA, "read-only"));
}

SOLO_TEST(a_thread_that_is_freed, "a3")
{
	char *src = device_memory(BYTES, 7);
	uint32_t notifies = 0;
	ThreadHandle gone;

	OK(HcommThreadAlloc(COMM_ENGINE_CPU_TS, 1, &notifies, &gone));
	OK(HcommBatchModeStart(NULL));
	OK(HcommLocalCopy(gone, rank->staging, src, BYTES));
	OK(HcommThreadFree(&gone, 1));
	FAILS(HcommLocalCopy(gone, rank->staging, src, BYTES), HCCL_E_PARA, "not a valid Thread");
	FAILS(HcommBatchModeEnd(NULL), HCCL_E_PARA, "none of the work");
}

ONE_TEST(a_communicator_that_is_destroyed, "a3", PROCESSES, 2)
{
	char *src = device_memory(BYTES, 7);
	const uint32_t peer = !rank->id;

	connect_ranks(rank);
	if (rank->id == 1) {
		/* The peer's batch is still open when this fails, so it keeps no channel alive. */
		OK(HcommChannelNotifyWaitOnThread(rank->thread, rank->channels[peer], 0, PATIENCE));
		SYNC_FAILS(rank, "the peer is gone");
		meet_all();
		return;
	}
	OK(HcommBatchModeStart(NULL));
	OK(HcommWrite(rank->thread, rank->channels[peer], rank->remote[peer], src, BYTES));
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
	FAILS(HcommWrite(rank->thread, rank->channels[peer], rank->remote[peer], src, BYTES),
	      HCCL_E_PARA, "not a valid channel");
	meet_all();
	end_in_failure(rank);
}

static int fail_task(void *unused)
{
	return 1;
}

SOLO_TEST(a_context_that_stops, "a3")
{
	char *src = device_memory(BYTES, 7);

	OK(aclrtSetStreamFailureMode(rank->stream, ACL_STOP_ON_FAILURE));
	OK(HcommBatchModeStart(NULL));
	OK(copy(rank, rank->staging, src));
	OK(ferry_stream_call(rank->stream, fail_task, NULL));
	MUST(aclrtSynchronizeStream(rank->stream));
	FAILS(copy(rank, rank->staging, src), HCCL_E_RUNTIME, "has stopped its context");
	OK(aclrtSetStreamFailureMode(rank->stream, ACL_CONTINUE_ON_FAILURE));
	OK(HcommBatchModeEnd(NULL));
}

TEST_HARNESS_MAIN
