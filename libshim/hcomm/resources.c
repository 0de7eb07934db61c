// SPDX-License-Identifier: MIT
/* A communicator's resources as a whole, its Threads, and the memory that it exposes. */
#include <hccl/hccl_res_expt.h>

#include "core/base/error.h"
#include "core/base/product.h"
#include "core/memory/alloc.h"
#include "hcomm/resources.h"

#define MAX_NOTIFIES 65535
#define STAGING_TAG "HcclBuffer"

int hcomm_alloc_device(struct hcomm_resources *resources, uint64_t size, void **memory)
{
	return shim_alloc(resources->domain.device, size, SHIM_REGION_GUARDED, resources, memory);
}

bool hcomm_owns_device(const struct hcomm_resources *resources, const void *memory)
{
	struct shim_region region;

	return shim_region_find(memory, &region) && region.owner == resources;
}

void hcomm_free_device(const struct hcomm_resources *resources, void *memory)
{
	if (hcomm_owns_device(resources, memory))
		shim_free_anyway(memory, SHIM_MEMORY_DEVICE);
	else
		shim_print("warning: " HCOMM_FREED_BY_PROGRAM, memory);
}

static void release_resources(void *object)
{
	struct hcomm_resources *resources = object;

	hcomm_domain_release(&resources->domain);
	if (resources->staging.addr)
		hcomm_free_device(resources, resources->staging.addr);
	pthread_cond_destroy(&resources->kernel_left);
	pthread_mutex_destroy(&resources->lock);
	free(resources->peers);
	hcomm_graph_release(&resources->graph);
	free(resources);
}

static const struct shim_object_type resources_type = { "communicator's resources",
							release_resources };

static void drop_thread(struct hcomm_thread *thread, uint64_t *deadline)
{
	hcomm_thread_destroy(thread, deadline);
	shim_object_put(thread);
}

static struct hcomm_thread *thread_on(const struct hcomm_resources *resources,
				      const struct shim_stream *stream)
{
	struct hcomm_thread *thread;

	TAILQ_FOREACH(thread, &resources->threads, link)
		if (thread->stream == stream)
			break;
	return thread;
}

/* Unlinks the Thread on @stream, or with NULL the oldest. The caller gets the list's reference. */
static struct hcomm_thread *take_thread(struct hcomm_resources *resources,
					const struct shim_stream *stream)
{
	SHIM_LOCKED(&resources->lock);
	struct hcomm_thread *thread = stream ? thread_on(resources, stream) :
					       TAILQ_FIRST(&resources->threads);

	if (thread)
		TAILQ_REMOVE(&resources->threads, thread, link);
	return thread;
}

/* A Thread that is a stream ends with it. */
static void stream_destroyed(struct shim_stream *stream)
{
	struct hcomm_resources *resources;
	uint64_t deadline = 0;
	uint32_t cursor = 0;

	/* These may be destroyed with the lock held. */
	if (stream->config.api == SHIM_API_HCOMM)
		return;
	while ((resources = shim_object_next(&resources_type, &cursor))) {
		struct hcomm_thread *thread = take_thread(resources, stream);

		if (thread)
			drop_thread(thread, &deadline);
		shim_object_put(resources);
	}
}

SHIM_CONSTRUCTOR(watch_streams)
{
	shim_observe(stream_destroyed, stream_destroyed);
}

static void destroy_resources(void *extension)
{
	SHIM_AUTO struct hcomm_resources *resources = shim_object_ref(extension);
	struct hcomm_thread *thread;
	uint64_t deadline = 0;

	while ((thread = take_thread(resources, NULL)))
		drop_thread(thread, &deadline);
	for (uint32_t rank = 0; rank < resources->comm->group.size; rank++)
		hcomm_destroy_peer_channels(&resources->peers[rank], &deadline);
	hcomm_destroy_contexts(resources);
	hcomm_domain_revoke(&resources->domain);
	shim_object_retire(resources);
}

static int create_resources(struct hccl_comm *comm)
{
	struct hcomm_resources *resources = calloc(1, sizeof(*resources));
	int err;

	if (!resources)
		return shim_no_memory();
	resources->comm = comm;
	pthread_mutex_init(&resources->lock, NULL);
	pthread_cond_init(&resources->kernel_left, NULL);
	TAILQ_INIT(&resources->threads);
	resources->peers = calloc(comm->group.size, sizeof(*resources->peers));

	err = hcomm_domain_init(&resources->domain, comm->group.device);
	if (!resources->peers)
		err = shim_no_memory();
	err = err ?: hcomm_graph_init(&resources->graph, comm);
	err = err ?: shim_object_publish(resources, &resources_type);
	if (err) {
		release_resources(resources);
		return err;
	}
	comm->extension = resources;
	comm->destroy_extension = destroy_resources;
	return 0;
}

int hcomm_resources_of(struct hccl_comm *comm, struct hcomm_resources **resources)
{
	SHIM_LOCKED(&comm->extension_lock);
	int err = comm->extension ? 0 : create_resources(comm);

	*resources = comm->extension;
	return err;
}

HcclResult hcomm_resources_get(const char *call, HcclComm handle,
			       struct hcomm_resources **resources)
{
	struct hccl_comm *comm;
	HcclResult result = hccl_result_as(call, hccl_comm_get(handle, &comm));

	if (result)
		return result;
	result = hcomm_result_for(call, hcomm_resources_of(comm, resources));
	if (result)
		hccl_comm_put(comm);
	return result;
}

static int add_thread(struct hcomm_resources *resources, CommEngine engine,
		      struct shim_stream *stream, struct hcomm_thread **thread)
{
	int err = hcomm_thread_create(resources, engine, resources->comm->group.device, stream,
				      thread);

	if (!err)
		TAILQ_INSERT_TAIL(&resources->threads, *thread, link);
	return err;
}

static int check_notify_count(uint32_t count)
{
	if (count > MAX_NOTIFIES)
		return shim_fail(-EINVAL, "%u notifies are asked for a Thread; the limit is %u",
				 count, MAX_NOTIFIES);
	return 0;
}

/* The first Thread from @thread on that an earlier HcclThreadAcquire() gave for this engine. */
static struct hcomm_thread *next_reusable(struct hcomm_thread *thread, CommEngine engine)
{
	while (thread && !(thread->owns_stream && thread->engine == engine))
		thread = TAILQ_NEXT(thread, link);
	return thread;
}

static int acquire_threads(struct hcomm_resources *resources, CommEngine engine, uint32_t count,
			   uint32_t notifies, ThreadHandle *handles)
{
	SHIM_LOCKED(&resources->lock);
	struct hcomm_thread *next = NULL, *first_new = NULL;
	uint64_t deadline = 0;
	int err = 0;

	if (!count)
		return shim_fail(-EINVAL, "threadNum is 0");
	if (shim_has(SHIM_FEATURE_THREAD_REUSE))
		next = TAILQ_FIRST(&resources->threads);
	for (uint32_t i = 0; !err && i < count; i++) {
		struct hcomm_thread *thread = next_reusable(next, engine);

		if (!thread) {
			err = add_thread(resources, engine, NULL, &thread);
			if (err)
				break;
			first_new = first_new ?: thread;
		}
		next = TAILQ_NEXT(thread, link);
		handles[i] = hcomm_thread_handle(thread);
		err = hcomm_thread_reserve_notifies(thread, notifies);
	}
	for (; err && first_new; first_new = next) {
		next = TAILQ_NEXT(first_new, link);
		TAILQ_REMOVE(&resources->threads, first_new, link);
		drop_thread(first_new, &deadline);
	}
	return err;
}

HcclResult HcclThreadAcquire(HcclComm comm, CommEngine engine, uint32_t threadNum,
			     uint32_t notifyNumPerThread, ThreadHandle *threads)
{
	HCOMM_ENTER(resources, comm);
	int err = shim_need(threads) ?: hcomm_check_engine(engine, HCOMM_THREAD_ENGINES);

	err = err ?: check_notify_count(notifyNumPerThread);
	return hcomm_result(
		err ?: acquire_threads(resources, engine, threadNum, notifyNumPerThread, threads));
}

static int acquire_stream(struct hcomm_resources *resources, CommEngine engine, aclrtStream handle,
			  uint32_t notifies, ThreadHandle *result)
{
	SHIM_LOCKED(&resources->lock);
	/* Under the lock, so that stream_destroyed() comes later and finds the Thread. */
	SHIM_AUTO struct shim_stream *stream = shim_stream_get(handle);
	struct hcomm_thread *thread;
	int err = 0;

	if (!stream)
		return -EINVAL;
	if (stream->config.device != resources->comm->group.device)
		return shim_fail(-EINVAL, "the stream is on device %d, but the communicator on %u",
				 (int)stream->config.device, resources->comm->group.device);
	thread = thread_on(resources, stream);
	if (!thread)
		err = add_thread(resources, engine, stream, &thread);
	err = err ?: hcomm_thread_reserve_notifies(thread, notifies);
	if (!err)
		*result = hcomm_thread_handle(thread);
	return err;
}

HcclResult HcclThreadAcquireWithStream(HcclComm comm, CommEngine engine, aclrtStream stream,
				       uint32_t notifyNum, ThreadHandle *thread)
{
	const uint32_t engines = HCOMM_ENGINE(CPU) | HCOMM_ENGINE(CPU_TS) | HCOMM_ENGINE(CCU);
	HCOMM_ENTER(resources, comm);
	int err = shim_need(stream) ?: shim_need(thread);

	err = err ?: hcomm_check_engine(engine, engines) ?: check_notify_count(notifyNum);
	return hcomm_result(err ?: acquire_stream(resources, engine, stream, notifyNum, thread));
}

static int check_own_thread(const struct hcomm_resources *resources, ThreadHandle handle)
{
	SHIM_AUTO struct hcomm_thread *thread = NULL;
	int err = hcomm_thread_get(handle, &thread);

	if (!err && thread->owner != resources)
		return shim_fail(-EINVAL, "the Thread does not belong to this communicator");
	return err;
}

/* Every engine here can signal every Thread, so a handle is its own export. */
HcclResult HcclThreadExportToCommEngine(HcclComm comm, uint32_t threadNum,
					const ThreadHandle *threads, CommEngine dstCommEngine,
					ThreadHandle *exportedThreads)
{
	HCOMM_ENTER(resources, comm);
	int err = shim_need(threads) ?: shim_need(exportedThreads);

	err = err ?: hcomm_check_engine(dstCommEngine, HCOMM_THREAD_ENGINES);
	if (!err && !threadNum)
		err = shim_fail(-EINVAL, "threadNum is 0");
	for (uint32_t i = 0; !err && i < threadNum; i++)
		err = check_own_thread(resources, threads[i]);
	if (!err)
		memmove(exportedThreads, threads, threadNum * sizeof(*threads));
	return hcomm_result(err);
}

int hcomm_need_staging(struct hcomm_resources *resources)
{
	SHIM_LOCKED(&resources->lock);
	CommMem staging = { COMM_MEM_TYPE_DEVICE, NULL, 2 * resources->comm->buffer_bytes };
	int err;

	if (resources->staging.addr)
		return 0;
	err = hcomm_alloc_device(resources, staging.size, &staging.addr);
	if (err)
		return shim_fail(err, "the staging buffer, which is twice HCCL_BUFFSIZE: %s",
				 shim_cause());
	err = hcomm_memory_register(&resources->domain, STAGING_TAG, &staging,
				    &resources->staging_handle);
	if (err)
		hcomm_free_device(resources, staging.addr);
	else
		resources->staging = staging;
	return err;
}

HcclResult HcclGetHcclBuffer(HcclComm comm, void **buffer, uint64_t *size)
{
	HCOMM_ENTER(resources, comm);
	int err = shim_need(buffer) ?: shim_need(size) ?: hcomm_need_staging(resources);

	if (err)
		return hcomm_result(err);
	*buffer = resources->staging.addr;
	*size = resources->staging.size;
	return HCCL_SUCCESS;
}

HcclResult HcclCommMemReg(HcclComm comm, const char *memTag, const CommMem *mem,
			  HcclMemHandle *memHandle)
{
	HCOMM_ENTER(resources, comm);
	SHIM_LOCKED(&resources->lock);
	int err = shim_require(SHIM_FEATURE_REGISTERED_MEMORY, "registered memory");

	err = err ?: shim_need(mem) ?: shim_need(memHandle) ?: hcomm_check_tag(memTag);
	if (!err &&
	    (!strcmp(memTag, STAGING_TAG) || hcomm_memory_has_tag(&resources->domain, memTag)))
		err = shim_fail(-EEXIST, "the tag \"%s\" is taken", memTag);
	return hcomm_result(
		err ?: hcomm_memory_register(&resources->domain, memTag, mem, memHandle));
}
