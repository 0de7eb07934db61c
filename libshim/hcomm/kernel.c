// SPDX-License-Identifier: MIT
/* What an AI CPU kernel does with its communicator, which it knows only by name. */
#include <hccl/hccl_diag.h>
#include <hcomm/hcomm_primitives.h>

#include "acl/kernel.h"
#include "core/base/error.h"
#include "core/base/fork.h"
#include "hcomm/batch_mode.h"
#include "hcomm/resources.h"

#define MAX_ACQUIRED 8

/* The communicators that this thread has locked. Each counts as in use. */
static __thread struct hcomm_resources *acquired[MAX_ACQUIRED];
static pthread_key_t exit_key;

SHIM_AFTER_FORK(forget_acquired)
{
	memset(acquired, 0, sizeof(acquired));
}

/* The slot of the communicator with this name, or with NULL a free one. */
static struct hcomm_resources **find_slot(const char *name)
{
	for (size_t i = 0; i < MAX_ACQUIRED; i++)
		if (name ? acquired[i] && !strcmp(acquired[i]->comm->name, name) : !acquired[i])
			return &acquired[i];
	return NULL;
}

static int lock_comm(struct hccl_comm *comm)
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
	if (pthread_setspecific(exit_key, acquired))
		return shim_no_memory();

	SHIM_LOCKED(&resources->lock);
	while (resources->kernel_inside)
		if (shim_cond_wait(&resources->kernel_left, &resources->lock, deadline))
			return shim_fail(-ETIMEDOUT, "another thread does not release \"%s\"",
					 comm->name);
	resources->kernel_inside = true;
	*slot = resources;
	return 0;
}

static void unlock_comm(struct hcomm_resources **slot)
{
	struct hcomm_resources *resources = *slot;

	pthread_mutex_lock(&resources->lock);
	resources->kernel_inside = false;
	pthread_cond_broadcast(&resources->kernel_left);
	pthread_mutex_unlock(&resources->lock);
	hccl_comm_put(resources->comm);
	*slot = NULL;
}

int32_t HcommAcquireComm(const char *commId)
{
	struct hccl_comm *comm;
	int err;

	if (hccl_result(hccl_comm_get_by_name(commId, &comm)))
		return HCCL_E_PTR;
	err = lock_comm(comm);
	if (err)
		hccl_comm_put(comm);
	return hcomm_result(err);
}

int32_t HcommReleaseComm(const char *commId)
{
	struct hcomm_resources **slot = commId ? find_slot(commId) : NULL;
	int err = shim_need(commId);

	if (slot)
		unlock_comm(slot);
	else if (!err)
		err = shim_fail(-EINVAL, "this thread has not acquired \"%s\"", commId);
	return hcomm_result(err);
}

/* For a kernel that has returned, or with NULL for a thread that ends. */
static void release_forgotten(const char *kernel)
{
	for (size_t i = 0; i < MAX_ACQUIRED; i++) {
		if (!acquired[i])
			continue;
		if (kernel)
			shim_print("kernel %s returned without HcommReleaseComm(\"%s\")", kernel,
				   acquired[i]->comm->name);
		else
			shim_print("a thread ended without HcommReleaseComm(\"%s\")",
				   acquired[i]->comm->name);
		unlock_comm(&acquired[i]);
	}
}

static int on_kernel_return(const char *kernel)
{
	release_forgotten(kernel);
	return hcomm_batch_abandon();
}

static void on_thread_exit(void *unused)
{
	(void)unused;
	release_forgotten(NULL);
}

/* Both leave by error paths too, and the next one must not find the communicator locked. */
SHIM_CONSTRUCTOR(watch_kernels_and_threads)
{
	acl_on_kernel_return(on_kernel_return);
	pthread_key_create(&exit_key, on_thread_exit);
}

/* The description is for the vendor's profiler. FERRY_TRACE names work by its batch's tag. */
HcclResult HcclDfxRegOpInfoByCommId(char *commId, void *hcclDfxOpInfo)
{
	struct hccl_comm *comm;
	HcclResult result = hccl_result(hccl_comm_get_by_name(commId, &comm));

	if (result)
		return result;
	hccl_comm_put(comm);
	return hcomm_result(shim_need(hcclDfxOpInfo));
}
