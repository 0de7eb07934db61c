// SPDX-License-Identifier: MIT
/* Publishes, finds and destroys communicators, and answers the program's questions about them. */
#include <stdlib.h>
#include <string.h>

#include "core/base/fork.h"
#include "core/base/product.h"
#include "core/device/wait.h"
#include "core/stream/task.h"
#include "hccl/private.h"

#define DESTROYED (-1)

/* It keeps two threads from publishing twins, or from taking the same serial. */
static SHIM_PER_PROCESS pthread_mutex_t publish_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t last_serial;

static void release_comm(void *object)
{
	struct hccl_comm *comm = object;

	for (size_t i = 0; i < HCCL_LARGE_COMM_STREAMS; i++)
		shim_object_put(comm->running_batches[i].stream);
	shim_group_leave(&comm->group);
	shim_sequence_release(&comm->collectives);
	free(comm->children.at);
	free(comm);
}

static const struct shim_object_type comm_type = { "communicator", release_comm };

/*
 * A twin has the same name and parent, and is either the same rank of the same communicator, or
 * belongs to another communicator on the same device. Different ranks may share even a device.
 */
static bool is_twin(const struct hccl_comm *old, const void *key)
{
	const struct hccl_comm *comm = key;

	if (old->parent != comm->parent)
		return false;
	if (memcmp(&old->identity, &comm->identity, sizeof(comm->identity)) == 0)
		return old->group.rank == comm->group.rank;
	return old->group.device == comm->group.device;
}

/* Serials wrap around, so one that a live communicator still has is skipped. */
static int take_serial(struct hccl_comm *comm)
{
	for (uint32_t tries = 0; tries <= SHIM_MAX_EXTRA; tries++) {
		SHIM_AUTO struct hccl_comm *owner = NULL;

		comm->serial = ++last_serial & SHIM_MAX_EXTRA;
		owner = hccl_comm_of_serial(comm->serial);
		if (!owner)
			return 0;
	}
	return shim_fail(-EMFILE, "this process has too many communicators");
}

static int join(struct hccl_comm *comm)
{
	SHIM_AUTO struct hccl_comm *twin = hccl_comm_of_name(comm->name, is_twin, comm);
	struct shim_group *group = &comm->group;
	uint32_t found_size;
	int err;

	_Static_assert(sizeof(comm->identity) == FERRY_TOKEN_BYTES, "the identity is the token");
	if (twin)
		return shim_fail(-EINVAL, "this process already has a communicator called %s",
				 comm->name);
	err = shim_group_join(group, &comm->identity, sizeof(comm->identity), comm->settings_digest,
			      &found_size);
	if (err == -EEXIST)
		return shim_fail(-EINVAL, "another caller is already rank %u of %s", group->rank,
				 comm->name);
	if (err == -EBADE)
		return shim_fail(
			-EINVAL,
			"EI0005: rank %u gives %s %u ranks, but an earlier rank gave it %u",
			group->rank, comm->name, group->size, found_size);
	return err;
}

int hccl_comm_publish(struct hccl_comm *comm)
{
	SHIM_LOCKED(&publish_lock);
	int err = shim_object_finish(comm, &comm_type, take_serial(comm) ?: join(comm), NULL);

	if (err)
		return err;
	err = hccl_index_add(comm);
	if (err)
		shim_object_destroy(comm->object.handle, &comm_type);
	return err;
}

int hccl_comm_get_any(HcclComm handle, struct hccl_comm **found)
{
	struct hccl_comm *comm;
	int users = 0;

	if (unlikely(!handle))
		return shim_need_as(handle, "comm");
	comm = shim_object_get(handle, &comm_type);
	if (unlikely(!comm))
		return -EINVAL;
	while (!__atomic_compare_exchange_n(&comm->users, &users, users + 1, false,
					    __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
		if (users == DESTROYED) {
			shim_object_put(comm);
			return shim_fail(-EINVAL, "the communicator is being destroyed");
		}
	}
	*found = comm;
	return 0;
}

int hccl_comm_get(HcclComm handle, struct hccl_comm **found)
{
	struct hccl_comm *comm;
	int err = hccl_comm_get_any(handle, &comm);

	if (unlikely(err))
		return err;
	if (unlikely(!__atomic_load_n(&comm->ready, __ATOMIC_ACQUIRE))) {
		hccl_comm_put(comm);
		return shim_fail(HCCL_ERROR(HCCL_E_UNAVAIL),
				 "the communicator is not made until HcclGroupEnd");
	}
	*found = comm;
	return 0;
}

void hccl_comm_put(struct hccl_comm *comm)
{
	__atomic_fetch_sub(&comm->users, 1, __ATOMIC_RELEASE);
	shim_object_put(comm);
}

static bool is_on_device(const struct hccl_comm *comm, const void *device)
{
	return comm->group.device == *(const uint32_t *)device;
}

int hccl_comm_get_by_name(const char *name, struct hccl_comm **comm)
{
	const struct shim_stream *task_stream = shim_current_task_stream();
	SHIM_AUTO struct hccl_comm *found = NULL;
	uint32_t device = FERRY_DEVICE_HOST;
	int err = shim_need_as(name, "the communicator's name");

	if (task_stream)
		device = task_stream->config.device;
	else if (!err && acl_has_context())
		err = hccl_current_device(&device);
	if (err)
		return err;
	found = hccl_comm_of_name(name, is_on_device, &device) ?:
								 hccl_comm_of_name(name, NULL, NULL);
	if (!found)
		return shim_fail(HCCL_ERROR(HCCL_E_NOT_FOUND),
				 "no communicator is called \"%.128s\"", name);
	return hccl_comm_get(found->object.handle, comm);
}

/* Making a sub-communicator waits for nobody, so its first operations may find ranks missing. */
static uint64_t timeout_of(struct hccl_comm *comm)
{
	if (likely(__atomic_load_n(&comm->complete, __ATOMIC_RELAXED)))
		return comm->exec_timeout_ns;
	if (shim_group_wait(&comm->group, 0, NULL) == 0)
		__atomic_store_n(&comm->complete, true, __ATOMIC_RELAXED);
	else if (!comm->exec_timeout_ns || comm->connect_timeout_ns < comm->exec_timeout_ns)
		return comm->connect_timeout_ns;
	return comm->exec_timeout_ns;
}

int hccl_call_begin(struct hccl_call *call, HcclComm comm, aclrtStream stream)
{
	int err = hccl_comm_get(comm, &call->comm);

	if (unlikely(err))
		return err;
	if (unlikely(!stream))
		return shim_fail(-SHIM_ENULL, "stream is NULL; HCCL has no default stream");
	call->stream = shim_stream_get(stream);
	if (unlikely(!call->stream))
		return -EINVAL;
	if (unlikely(call->stream->config.device != call->comm->group.device))
		return shim_fail(-EINVAL,
				 "the stream is on device %d, and the communicator on device %u",
				 (int)call->stream->config.device, call->comm->group.device);
	call->timeout_ns = timeout_of(call->comm);
	return acl_check_stream(call->stream) ?: acl_check_not_finalized();
}

void hccl_call_end(struct hccl_call *call)
{
	shim_object_put(call->stream);
	hccl_comm_put_variable(&call->comm);
}

SHIM_RARE int hccl_check_path(const struct hccl_comm *comm, uint32_t peer)
{
	if (likely(!comm->peers[peer].unreachable))
		return 0;
	return shim_fail(HCCL_ERROR(HCCL_E_UNAVAIL),
			 "EI0010: on %s no link joins device %u (rank %u) and device %u (rank %u); "
			 "set HCCL_INTRA_ROCE_ENABLE=1 and HCCL_INTRA_PCIE_ENABLE=0 to use RoCE",
			 shim_product()->name, comm->group.device, comm->group.rank,
			 comm->peers[peer].device, peer);
}

int hccl_comm_destroy(HcclComm handle)
{
	SHIM_AUTO struct hccl_comm *comm = shim_object_get(handle, &comm_type);
	int users = 0;

	if (!comm)
		return -EINVAL;
	if (!__atomic_compare_exchange_n(&comm->users, &users, DESTROYED, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		return shim_fail(HCCL_ERROR(HCCL_E_AGAIN), "another call is using %s", comm->name);

	/* Work that FERRY_SCHEDULE defers still names the group and the scratch buffer. */
	shim_host_polls();
	if (comm->destroy_extension)
		comm->destroy_extension(comm->extension);
	/* Leave here, because a reference from another thread's search may delay the release. */
	shim_group_leave(&comm->group);
	hccl_index_remove(comm);
	shim_object_retire(comm);
	return 0;
}

HcclResult HcclCommDestroy(HcclComm comm)
{
	HCCL_AUTO struct hccl_comm *found = NULL;

	if (!comm)
		return HCCL_SUCCESS;
	if (!hccl_in_group())
		return hccl_result(hccl_comm_destroy(comm));
	return hccl_result(hccl_comm_get_any(comm, &found) ?:
				   hccl_defer_action(hccl_comm_destroy, comm));
}

static int begin_query(HcclComm handle, const void *output, struct hccl_comm **comm)
{
	return shim_need_as(output, "the output pointer") ?: hccl_comm_get(handle, comm);
}

HcclResult HcclGetRankId(HcclComm handle, uint32_t *rank)
{
	HCCL_AUTO struct hccl_comm *comm = NULL;
	int err = begin_query(handle, rank, &comm);

	if (!err)
		*rank = comm->group.rank;
	return hccl_result(err);
}

HcclResult HcclGetRankSize(HcclComm handle, uint32_t *rankSize)
{
	HCCL_AUTO struct hccl_comm *comm = NULL;
	int err = begin_query(handle, rankSize, &comm);

	if (!err)
		*rankSize = comm->group.size;
	return hccl_result(err);
}

HcclResult HcclGetCommName(HcclComm handle, char *commName)
{
	HCCL_AUTO struct hccl_comm *comm = NULL;
	int err = begin_query(handle, commName, &comm);

	if (!err)
		memcpy(commName, comm->name, strlen(comm->name) + 1);
	return hccl_result(err);
}

/* Tells whether a stream has a failure of @comm that no synchronise has taken yet. */
static bool has_pending_failure(const struct hccl_comm *comm)
{
	struct ferry_queue_error error;

	shim_for_each_stream(stream) {
		if (shim_stream_peek_failure(stream, &error) &&
		    shim_cookie_api(error.out_op.cookie) == SHIM_API_HCCL &&
		    shim_cookie_extra(error.out_op.cookie) == comm->serial &&
		    error.out_error != ECANCELED)
			return true;
	}
	return false;
}

HcclResult HcclGetCommAsyncError(HcclComm handle, HcclResult *asyncError)
{
	HCCL_AUTO struct hccl_comm *comm = NULL;
	int err = begin_query(handle, asyncError, &comm);

	if (err)
		return hccl_result(err);
	shim_host_polls();
	if (has_pending_failure(comm) ||
	    shim_group_find(&comm->group, FERRY_RANK_DIED, 0) != FERRY_NO_RANK)
		__atomic_store_n(&comm->failed, true, __ATOMIC_RELAXED);
	*asyncError = __atomic_load_n(&comm->failed, __ATOMIC_RELAXED) ? HCCL_E_REMOTE :
									 HCCL_SUCCESS;
	return HCCL_SUCCESS;
}
