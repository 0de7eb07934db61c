// SPDX-License-Identifier: GPL-2.0-only
/* HcommAcquireComm and HcommReleaseComm. */
#include <pthread.h>

#include <hccl/hccl_diag.h>

#include "helpers.h"
#include "party.h"

/* Both ranks are in one process and have the same name, yet each holds its own lock. */
ONE_TEST(a_communicator_is_locked_per_device, "a3", THREADS, 2)
{
	char name[COMM_NAME_MAX_LENGTH];

	OK(HcclGetCommName(rank->comm, name));
	GIVES(HcommAcquireComm(NULL), HCCL_E_PTR);
	GIVES(HcommAcquireComm("no such name"), HCCL_E_PTR);
	GIVES(HcommReleaseComm(NULL), HCCL_E_PTR);
	GIVES(HcommReleaseComm(name), HCCL_E_PARA);
	OK(HcommAcquireComm(name));
	meet_all();
	FAILS(HcommAcquireComm(name), HCCL_E_PARA, "already");
	GIVES(HcclCommDestroy(rank->comm), HCCL_E_AGAIN);
	OK(HcclDfxRegOpInfoByCommId(name, name));
	GIVES(HcclDfxRegOpInfoByCommId(name, NULL), HCCL_E_PTR);
	OK(HcommReleaseComm(name));
}

static void *acquire_and_exit(void *name)
{
	OK(HcommAcquireComm(name));
	return NULL;
}

SOLO_TEST(a_thread_that_exits_releases_its_communicator, "a3")
{
	char name[COMM_NAME_MAX_LENGTH];
	struct capture capture;
	pthread_t thread;

	OK(HcclGetCommName(rank->comm, name));
	capture_begin(&capture);
	OK(pthread_create(&thread, NULL, acquire_and_exit, name));
	OK(pthread_join(thread, NULL));
	MUST(strstr(capture_end(&capture), "a thread ended without HcommReleaseComm"));
	OK(HcommAcquireComm(name));
	OK(HcommReleaseComm(name));
}

TEST_HARNESS_MAIN
