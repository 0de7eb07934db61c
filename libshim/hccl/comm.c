// SPDX-License-Identifier: MIT
/* A communicator's handle, from its publication to its end, and the calls that only ask. */
#include <stdlib.h>
#include <string.h>

#include "acl/runtime.h"
#include "core/base/fork.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/device/wait.h"
#include "core/stream/task.h"
#include "hccl/private.h"

#define DESTROYED (-1)

/* Makes the search for a twin and the publication one act. */
static SHIM_PER_PROCESS pthread_mutex_t publish_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t last_serial;

void hccl_comm_free(void *object)
{
	struct hccl_comm *comm = object;

	shim_object_put(comm->last_collective.stream);
	for (size_t i = 0; i < HCCL_LARGE_COMM_STREAMS; i++)
		shim_object_put(comm->running_batches[i].stream);
	shim_sys_destroy(comm->group);
	shim_sys_destroy(comm->scratch);
	free(comm->children);
	free(comm->peers);
	free(comm);
}

static const struct shim_object_type comm_type = { "communicator", hccl_comm_free };

/* The first communicator for which @matches holds, with a reference, or NULL. */
static struct hccl_comm *search(bool (*matches)(const struct hccl_comm *comm, const void *key),
				const void *key)
{
	struct hccl_comm *comm;
	uint32_t cursor = 0;

	while ((comm = shim_object_next(&comm_type, &cursor)) && !matches(comm, key))
		shim_object_put(comm);
	return comm;
}

/* Ranks of one communicator share its name, and may share a process and even a device. */
static bool is_twin(const struct hccl_comm *old, const void *key)
{
	const struct hccl_comm *comm = key;

	if (old->parent != comm->parent || strcmp(old->name, comm->name) != 0)
		return false;
	if (memcmp(&old->identity, &comm->identity, sizeof(comm->identity)) == 0)
		return old->rank == comm->rank;
	return old->device == comm->device;
}

static HcclResult join(struct hccl_comm *comm)
{
	struct ferry_group_join args = {
		.ranks = comm->size,
		.rank = comm->rank,
		.device = comm->device,
		.note = comm->note,
	};
	int err;

	_Static_assert(sizeof(comm->identity) == sizeof(args.token), "the identity is the token");
	memcpy(args.token, &comm->identity, sizeof(args.token));
	err = shim_sys_group_join(&args);
	if (err == -EEXIST)
		return shim_fail(HCCL_E_PARA, "another caller is already rank %u of %s", comm->rank,
				 comm->name);
	if (err == -EBADE)
		return shim_fail(
			HCCL_E_PARA,
			"EI0005: rank %u gives %s %u ranks, but an earlier rank gave it %u",
			comm->rank, comm->name, comm->size, args.out_ranks);
	if (!err)
		comm->group = args.out_handle;
	return hccl_from_errno(err);
}

HcclResult hccl_comm_publish(struct hccl_comm *comm)
{
	SHIM_LOCKED(&publish_lock);
	SHIM_AUTO struct hccl_comm *twin = search(is_twin, comm);
	HcclResult result;

	comm->serial = ++last_serial & SHIM_MAX_EXTRA;
	if (twin)
		result = shim_fail(HCCL_E_PARA, "this process already has a communicator called %s",
				   comm->name);
	else
		result = join(comm);
	if (!result)
		result = hccl_from_errno(shim_object_publish(comm, &comm_type));
	if (result)
		hccl_comm_free(comm);
	return result;
}

int hccl_comm_wait(const struct hccl_comm *comm, uint64_t deadline, struct ferry_rank **ranks)
{
	struct ferry_group_wait args = {
		.handle = comm->group,
		.capacity = comm->size,
		.deadline_ns = deadline,
	};

	*ranks = calloc(comm->size, sizeof(**ranks));
	if (!*ranks)
		return shim_fail(-ENOMEM, "out of memory");
	args.ranks = (uintptr_t)*ranks;
	return shim_wait_group(&args);
}

HcclResult hccl_comm_find_any(HcclComm handle, struct hccl_comm **found)
{
	struct hccl_comm *comm;
	int users = 0;

	if (unlikely(!handle))
		return hccl_need(handle, "comm");
	comm = shim_object_get(handle, &comm_type);
	if (unlikely(!comm))
		return HCCL_E_PARA;
	while (!__atomic_compare_exchange_n(&comm->users, &users, users + 1, false,
					    __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
		if (users == DESTROYED) {
			shim_object_put(comm);
			return shim_fail(HCCL_E_PARA, "the communicator is being destroyed");
		}
	}
	*found = comm;
	return HCCL_SUCCESS;
}

HcclResult hccl_comm_find(HcclComm handle, struct hccl_comm **found)
{
	struct hccl_comm *comm;
	HcclResult result = hccl_comm_find_any(handle, &comm);

	if (unlikely(result))
		return result;
	if (unlikely(!__atomic_load_n(&comm->ready, __ATOMIC_ACQUIRE))) {
		hccl_comm_put(comm);
		return shim_fail(HCCL_E_UNAVAIL, "the communicator is not made until HcclGroupEnd");
	}
	*found = comm;
	return HCCL_SUCCESS;
}

HcclResult hccl_comm_get(const char *call, HcclComm handle, struct hccl_comm **comm)
{
	return hccl_finish(call, hccl_comm_find(handle, comm));
}

void hccl_comm_put(struct hccl_comm *comm)
{
	__atomic_fetch_sub(&comm->users, 1, __ATOMIC_RELEASE);
	shim_object_put(comm);
}

struct name_key {
	const char *name;
	uint32_t device; /* FERRY_DEVICE_HOST matches any */
};

static bool has_name(const struct hccl_comm *comm, const void *key)
{
	const struct name_key *wanted = key;

	return strcmp(comm->name, wanted->name) == 0 &&
	       (wanted->device == FERRY_DEVICE_HOST || wanted->device == comm->device);
}

HcclResult hccl_comm_get_by_name(const char *call, const char *name, struct hccl_comm **comm)
{
	const struct shim_stream *task_stream = shim_current_task_stream();
	struct name_key key = { name, FERRY_DEVICE_HOST };
	SHIM_AUTO struct hccl_comm *found = NULL;

	if (!name)
		return hccl_finish(call, hccl_need(name, "the communicator's name"));
	if (task_stream)
		key.device = task_stream->config.device;
	else if (acl_has_context() && acl_result_as(call, acl_current_device(&key.device)))
		return HCCL_E_RUNTIME;
	found = search(has_name, &key);
	key.device = FERRY_DEVICE_HOST;
	if (!found)
		found = search(has_name, &key);
	if (!found)
		return shim_report(HCCL_E_NOT_FOUND, "%s: no communicator is called \"%.128s\"",
				   call, name);
	return hccl_comm_get(call, found->object.handle, comm);
}

static bool has_serial(const struct hccl_comm *comm, const void *serial)
{
	return comm->serial == *(const uint32_t *)serial;
}

struct hccl_comm *hccl_comm_of_cookie(uint64_t cookie)
{
	uint32_t serial = shim_cookie_extra(cookie);

	return search(has_serial, &serial);
}

SHIM_RARE HcclResult hccl_need_path(const struct hccl_comm *comm, uint32_t peer)
{
	if (likely(!comm->peers[peer].unreachable))
		return HCCL_SUCCESS;
	return shim_fail(HCCL_E_UNAVAIL,
			 "EI0010: on %s no link joins device %u (rank %u) and device %u (rank %u); "
			 "set HCCL_INTRA_ROCE_ENABLE=1 and HCCL_INTRA_PCIE_ENABLE=0 to use RoCE",
			 shim_product()->name, comm->device, comm->rank, comm->peers[peer].device,
			 peer);
}

HcclResult hccl_check_path(const char *call, const struct hccl_comm *comm, uint32_t peer)
{
	return hccl_finish(call, hccl_need_path(comm, peer));
}

HcclResult hccl_comm_destroy(HcclComm handle)
{
	SHIM_AUTO struct hccl_comm *comm = shim_object_get(handle, &comm_type);
	int users = 0;

	if (!comm)
		return HCCL_E_PARA;
	if (!__atomic_compare_exchange_n(&comm->users, &users, DESTROYED, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		return shim_fail(HCCL_E_AGAIN, "another call is using %s", comm->name);

	/* What a debugging schedule holds back still names the group and the scratch buffer. */
	shim_host_polls();
	if (comm->destroy_extension)
		comm->destroy_extension(comm->extension);
	/* Now, because another thread's search may put off the release. */
	shim_sys_destroy(__atomic_exchange_n(&comm->group, 0, __ATOMIC_RELAXED));
	shim_object_retire(comm);
	return HCCL_SUCCESS;
}

HcclResult HcclCommDestroy(HcclComm comm)
{
	if (!comm)
		return HCCL_SUCCESS;
	return hccl_finish(__func__,
			   hccl_in_group() ? hccl_hold_destroy(comm) : hccl_comm_destroy(comm));
}

static HcclResult begin_query(const char *call, HcclComm handle, const void *output,
			      struct hccl_comm **comm)
{
	HcclResult result = hccl_need(output, "the output pointer");

	return hccl_finish(call, result ? result : hccl_comm_find(handle, comm));
}

HcclResult HcclGetRankId(HcclComm handle, uint32_t *rank)
{
	HCCL_AUTO struct hccl_comm *comm = NULL;
	HcclResult result = begin_query(__func__, handle, rank, &comm);

	if (!result)
		*rank = comm->rank;
	return result;
}

HcclResult HcclGetRankSize(HcclComm handle, uint32_t *rankSize)
{
	HCCL_AUTO struct hccl_comm *comm = NULL;
	HcclResult result = begin_query(__func__, handle, rankSize, &comm);

	if (!result)
		*rankSize = comm->size;
	return result;
}

HcclResult HcclGetCommName(HcclComm handle, char *commName)
{
	HCCL_AUTO struct hccl_comm *comm = NULL;
	HcclResult result = begin_query(__func__, handle, commName, &comm);

	if (!result)
		memcpy(commName, comm->name, strlen(comm->name) + 1);
	return result;
}

/* Whether a stream holds a failure of @comm that no synchronise has taken yet. */
static bool has_pending_failure(const struct hccl_comm *comm)
{
	struct ferry_queue_error error;
	struct shim_stream *stream;
	uint32_t cursor = 0;
	bool found = false;

	while (!found && (stream = shim_stream_next(&cursor))) {
		found = shim_stream_peek_failure(stream, &error) &&
			shim_cookie_api(error.out_op.cookie) == SHIM_API_HCCL &&
			shim_cookie_extra(error.out_op.cookie) == comm->serial &&
			error.out_error != ECANCELED;
		shim_object_put(stream);
	}
	return found;
}

static bool has_dead_peer(const struct hccl_comm *comm)
{
	struct ferry_rank *ranks;
	bool found = false;

	hccl_comm_wait(comm, 0, &ranks);
	for (uint32_t rank = 0; ranks && rank < comm->size; rank++)
		found |= ranks[rank].state == FERRY_RANK_DIED;
	free(ranks);
	return found;
}

HcclResult HcclGetCommAsyncError(HcclComm handle, HcclResult *asyncError)
{
	HCCL_AUTO struct hccl_comm *comm = NULL;
	HcclResult result = begin_query(__func__, handle, asyncError, &comm);

	if (result)
		return result;
	shim_host_polls();
	if (has_pending_failure(comm) || has_dead_peer(comm))
		__atomic_store_n(&comm->failed, true, __ATOMIC_RELAXED);
	*asyncError = __atomic_load_n(&comm->failed, __ATOMIC_RELAXED) ? HCCL_E_REMOTE :
									 HCCL_SUCCESS;
	return HCCL_SUCCESS;
}
