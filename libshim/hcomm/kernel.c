// SPDX-License-Identifier: MIT
/*
 * What an AI CPU kernel does with its communicator, which it knows only by name, and the clean-up
 * after a kernel or a thread that has ended.
 */
#include <hccl/hccl_diag.h>

#include "acl/kernel.h"
#include "core/base/fork.h"
#include "hcomm/private.h"

#define MAX_ACQUIRED 8

/* This thread has acquired these communicators, and so is using each. */
static __thread struct hcomm_resources *acquired[MAX_ACQUIRED];
static pthread_key_t exit_key;

SHIM_AFTER_FORK(forget_acquired)
{
	memset(acquired, 0, sizeof(acquired));
}

int hcomm_watch_thread(void)
{
	return pthread_setspecific(exit_key, acquired) ? shim_no_memory() : 0;
}

/* Returns the slot of the communicator with this name, or a free one if @name is NULL. */
static struct hcomm_resources **find_slot(const char *name)
{
	for (size_t i = 0; i < MAX_ACQUIRED; i++)
		if (name ? acquired[i] && !strcmp(acquired[i]->domain.comm->name, name) :
			   !acquired[i])
			return &acquired[i];
	return NULL;
}

static int acquire(struct hccl_comm *comm)
{
	uint64_t deadline = comm->exec_timeout_ns ? shim_now() + comm->exec_timeout_ns :
						    FERRY_FOREVER;
	struct hcomm_resources **slot = find_slot(NULL), *resources;
	int err = hcomm_resources_of(comm, &resources);

	if (err)
		return err;
	if (find_slot(comm->name))
		return shim_fail(-EDEADLK, "this thread has acquired \"%s\" already", comm->name);
	if (!slot)
		return shim_fail(-E2BIG, "a thread can hold %d communicators", MAX_ACQUIRED);
	if (hcomm_watch_thread())
		return -ENOMEM;

	SHIM_LOCKED(&resources->domain.lock);
	while (resources->acquired)
		if (shim_cond_wait(&resources->released, &resources->domain.lock, deadline))
			return shim_fail(-ETIMEDOUT, "another thread does not release \"%s\"",
					 comm->name);
	resources->acquired = true;
	*slot = resources;
	return 0;
}

static void release(struct hcomm_resources **slot)
{
	struct hcomm_resources *resources = *slot;

	pthread_mutex_lock(&resources->domain.lock);
	resources->acquired = false;
	pthread_cond_broadcast(&resources->released);
	hcomm_leave(&resources);
	*slot = NULL;
}

int32_t HcommAcquireComm(const char *commId)
{
	struct hccl_comm *comm;
	int err;

	/* This call has one code for all that can be wrong with the name. */
	if (hccl_result(hccl_comm_get_by_name(commId, &comm)))
		return HCCL_E_PTR;
	err = acquire(comm);
	if (err)
		hccl_comm_put(comm);
	return hcomm_result(err);
}

int32_t HcommReleaseComm(const char *commId)
{
	struct hcomm_resources **slot = commId ? find_slot(commId) : NULL;
	int err = shim_need(commId);

	if (slot)
		release(slot);
	else if (!err)
		err = shim_fail(-EINVAL, "this thread has not acquired \"%s\"", commId);
	return hcomm_result(err);
}

/* Cleans up after a @kernel that has returned or, if that is NULL, after a thread that ends. */
static void release_forgotten(const char *kernel)
{
	for (size_t i = 0; i < MAX_ACQUIRED; i++) {
		if (!acquired[i])
			continue;
		if (kernel)
			shim_print("kernel %s returned without HcommReleaseComm(\"%s\")", kernel,
				   acquired[i]->domain.comm->name);
		else
			shim_print("a thread ended without HcommReleaseComm(\"%s\")",
				   acquired[i]->domain.comm->name);
		release(&acquired[i]);
	}
}

static int on_kernel_return(const char *kernel)
{
	release_forgotten(kernel);
	return hcomm_batch_abandon();
}

static void on_thread_exit(SHIM_UNUSED void *value)
{
	release_forgotten(NULL);
	hcomm_batch_thread_ends();
}

/* A kernel or a thread may end on an error path, and the next must still get the communicator. */
SHIM_CONSTRUCTOR(watch_kernels_and_threads)
{
	acl_on_kernel_return(on_kernel_return);
	pthread_key_create(&exit_key, on_thread_exit);
}

/* The description is for the vendor's profiler. FERRY_TRACE names work by its batch's tag. */
HcclResult HcclDfxRegOpInfoByCommId(char *commId, void *hcclDfxOpInfo)
{
	struct hccl_comm *comm;
	int err = hccl_comm_get_by_name(commId, &comm);

	if (err)
		return hccl_result(err);
	hccl_comm_put(comm);
	return hcomm_result(shim_need(hcclDfxOpInfo));
}
