// SPDX-License-Identifier: GPL-2.0-only
/* The Threads of a communicator. */
#include "helpers.h"
#include "resources.h"

SOLO_TEST(threads_are_new_each_time, "a3")
{
	ThreadHandle first[2], second[2], exported[2];

	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 2, 65535, first));
	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 2, 0, second));
	MUST(first[0] != first[1] && first[0] != second[0] && first[1] != second[1]);
	OK(HcclThreadExportToCommEngine(rank->comm, 2, first, COMM_ENGINE_CPU_TS, exported));
	OK(HcommThreadNotifyRecordOnThread(rank->thread, exported[1], 65534));
	OK(HcommThreadNotifyWaitOnThread(first[1], 65534, PATIENCE));
	OK(HcommThreadNotifyRecordOnThread(first[1], rank->thread, 0));
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));

	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 1, 65536, first), HCCL_E_PARA);
	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 0, 1, first), HCCL_E_PARA);
	FAILS(HcclThreadAcquire(rank->comm, COMM_ENGINE_AIV, 1, 1, first), HCCL_E_PARA, "AIV");
	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_CCU, 1, 1, first), HCCL_E_PARA);
	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_RESERVED, 1, 1, first), HCCL_E_PARA);
	GIVES(HcclThreadAcquire(rank->comm, COMM_ENGINE_CPU_TS, 1, 1, NULL), HCCL_E_PTR);
	GIVES(HcclThreadAcquire(NULL, COMM_ENGINE_CPU_TS, 1, 1, first), HCCL_E_PTR);
	FAILS(HcommThreadFree(first, 1), HCCL_E_PARA, "belongs to a communicator");
}

SOLO_TEST(the_350_gives_the_same_threads_again, "350")
{
	ThreadHandle first[2], second[3], other;

	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 2, 1, first));
	GIVES(HcommThreadNotifyRecordOnThread(rank->thread, first[0], 1), HCCL_E_PTR);
	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_CPU_TS, 1, 1, &other));
	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 3, 2, second));
	MUST(second[0] == first[0] && second[1] == first[1]);
	MUST(second[2] != other && other != first[0] && other != rank->thread);
	OK(HcommThreadNotifyRecordOnThread(rank->thread, first[0], 1));
}

SOLO_TEST(a_thread_is_its_stream_and_ends_with_it, "a3")
{
	ThreadHandle again, other;
	aclrtStream stream;

	OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, rank->stream, 9, &again));
	MUST(again == rank->thread);
	OK(HcommThreadNotifyRecordOnThread(again, again, 8));
	OK(aclrtCreateStream(&stream));
	GIVES(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_AICPU_TS, stream, 1, &other),
	      HCCL_E_PARA);
	GIVES(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU, NULL, 1, &other),
	      HCCL_E_PTR);
	OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU, stream, 1, &other));

	OK(HcommBatchModeStart("late"));
	OK(HcommThreadNotifyWaitOnThread(other, 0, 1));
	OK(aclrtDestroyStream(stream));
	GIVES(HcommThreadNotifyWaitOnThread(other, 0, 1), HCCL_E_PARA);
	FAILS(HcommBatchModeEnd("late"), HCCL_E_PARA, "batch \"late\"");
	GIVES(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU, stream, 1, &other),
	      HCCL_E_PARA);
}

SOLO_TEST(a_destroyed_stream_takes_its_thread_along, "a3")
{
	size_t mappings = count_mappings();
	ThreadHandle thread;
	aclrtStream stream;

	for (int i = 0; i < 10; i++) {
		OK(aclrtCreateStream(&stream));
		OK(HcclThreadAcquireWithStream(rank->comm, COMM_ENGINE_CPU_TS, stream, 1, &thread));
		OK(HcommThreadNotifyRecordOnThread(thread, thread, 0));
		OK(aclrtDestroyStream(stream));
	}
	GIVES(count_mappings(), mappings);
}

TEST_HARNESS_MAIN
