// SPDX-License-Identifier: MIT
/* Makes and destroys a communicator's resources, and gives out its Threads. */
#include <hccl/hccl_res_expt.h>

#include "hcomm/private.h"

#define MAX_NOTIFIES 65535

static void release_resources(void *object)
{
	struct hcomm_resources *resources = object;

	if (resources->staging.addr)
		hcomm_free_device(resources, resources->staging.addr);
	free(resources->peers);
	hcomm_domain_release(resources);
}

static const struct shim_object_type resources_type = { "communicator's resources",
							release_resources };

static struct hcomm_thread *thread_on(const struct hcomm_resources *resources,
				      const struct shim_stream *stream)
{
	struct hcomm_thread *thread;

	TAILQ_FOREACH(thread, &resources->threads, link)
		if (thread->stream == stream)
			break;
	return thread;
}

/* Unlinks and returns the Thread on @stream or, if that is NULL, the oldest. */
static struct hcomm_thread *take_thread(struct hcomm_resources *resources,
					const struct shim_stream *stream)
{
	SHIM_LOCKED(&resources->domain.lock);
	struct hcomm_thread *thread = stream ? thread_on(resources, stream) :
					       TAILQ_FIRST(&resources->threads);

	if (thread)
		TAILQ_REMOVE(&resources->threads, thread, link);
	return thread;
}

/* A Thread on a stream of the program's ends with that stream. */
static void stream_destroyed(struct shim_stream *stream)
{
	/* This folder may destroy its own streams while it holds a domain's lock. */
	if (stream->config.api == SHIM_API_HCOMM)
		return;
	shim_for_each_object(hcomm_resources, resources, &resources_type) {
		struct hcomm_thread *thread = take_thread(resources, stream);

		if (thread)
			hcomm_thread_destroy(thread, &(uint64_t){ 0 });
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
		hcomm_thread_destroy(thread, &deadline);
	hcomm_destroy_channels(&resources->domain, &deadline);
	hcomm_destroy_contexts(resources);
	hcomm_domain_revoke(&resources->domain);
	shim_object_retire(resources);
}

static int create_resources(struct hccl_comm *comm)
{
	size_t ranks_bytes = sizeof(uint32_t) * HCOMM_LAYERS * comm->group.size;
	struct hcomm_resources *resources = calloc(1, sizeof(*resources) + ranks_bytes);
	int err;

	if (!resources)
		return shim_no_memory();
	resources->domain.comm = comm;
	pthread_cond_init(&resources->released, NULL);
	TAILQ_INIT(&resources->threads);
	hcomm_list_layers(resources);
	err = hcomm_domain_init(&resources->domain, comm->group.device);
	resources->peers = calloc(comm->group.size, sizeof(*resources->peers));
	if (!resources->peers)
		err = shim_no_memory();
	err = shim_object_finish(resources, &resources_type, err, NULL);
	if (err)
		return err;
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

int hcomm_enter(HcclComm handle, struct hcomm_resources **resources)
{
	struct hccl_comm *comm;
	int err = hccl_comm_get(handle, &comm);

	if (err < 0)
		return err - HCOMM_BLAME_HCCL;
	err = hcomm_resources_of(comm, resources);
	if (err)
		hccl_comm_put(comm);
	else
		pthread_mutex_lock(&(*resources)->domain.lock);
	return err;
}

void hcomm_leave(struct hcomm_resources **resources)
{
	if (*resources) {
		pthread_mutex_unlock(&(*resources)->domain.lock);
		hccl_comm_put((*resources)->domain.comm);
	}
}

static int add_thread(struct hcomm_resources *resources, CommEngine engine,
		      struct shim_stream *stream, struct hcomm_thread **thread)
{
	int err = hcomm_thread_create(resources, engine, resources->domain.device, stream, thread);

	if (!err)
		TAILQ_INSERT_TAIL(&resources->threads, *thread, link);
	return err;
}

static int check_request(CommEngine engine, uint32_t accepted, uint32_t notifies)
{
	int err = hcomm_check_engine(engine, accepted);

	if (!err && notifies > MAX_NOTIFIES)
		return shim_fail(-EINVAL, "%u notifies are asked for a Thread; the limit is %u",
				 notifies, MAX_NOTIFIES);
	return err;
}

/* Returns the first Thread from @thread on that HcclThreadAcquire() has made for this engine. */
static struct hcomm_thread *next_reusable(struct hcomm_thread *thread, CommEngine engine)
{
	while (thread && !(thread->owns_stream && thread->engine == engine))
		thread = TAILQ_NEXT(thread, link);
	return thread;
}

static int acquire_threads(struct hcomm_resources *resources, CommEngine engine, uint32_t count,
			   uint32_t notifies, ThreadHandle *handles)
{
	struct hcomm_thread *next = NULL, *first_new = NULL;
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
		handles[i] = hcomm_handle(thread);
		err = hcomm_thread_reserve_notifies(thread, notifies);
	}
	for (; err && first_new; first_new = next) {
		next = TAILQ_NEXT(first_new, link);
		TAILQ_REMOVE(&resources->threads, first_new, link);
		hcomm_thread_destroy(first_new, &(uint64_t){ 0 });
	}
	return err;
}

HcclResult HcclThreadAcquire(HcclComm comm, CommEngine engine, uint32_t threadNum,
			     uint32_t notifyNumPerThread, ThreadHandle *threads)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: shim_need(threads);

	err = err ?: check_request(engine, HCOMM_THREAD_ENGINES, notifyNumPerThread);
	return hcomm_result(
		err ?: acquire_threads(resources, engine, threadNum, notifyNumPerThread, threads));
}

static int acquire_stream(struct hcomm_resources *resources, CommEngine engine, aclrtStream handle,
			  uint32_t notifies, ThreadHandle *result)
{
	/* The domain is locked, so if the stream is found, stream_destroyed() finds the Thread. */
	SHIM_AUTO struct shim_stream *stream = shim_stream_get(handle);
	struct hcomm_thread *thread;
	int err = 0;

	if (!stream)
		return -EINVAL;
	if (stream->config.device != resources->domain.device)
		return shim_fail(-EINVAL, "the stream is on device %d, but the communicator on %u",
				 (int)stream->config.device, resources->domain.device);
	thread = thread_on(resources, stream);
	if (!thread)
		err = add_thread(resources, engine, stream, &thread);
	err = err ?: hcomm_thread_reserve_notifies(thread, notifies);
	if (!err)
		*result = hcomm_handle(thread);
	return err;
}

HcclResult HcclThreadAcquireWithStream(HcclComm comm, CommEngine engine, aclrtStream stream,
				       uint32_t notifyNum, ThreadHandle *thread)
{
	const uint32_t engines = HCOMM_ENGINE(CPU) | HCOMM_ENGINE(CPU_TS) | HCOMM_ENGINE(CCU);
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: hcomm_need_both(stream, thread);

	err = err ?: check_request(engine, engines, notifyNum);
	return hcomm_result(err ?: acquire_stream(resources, engine, stream, notifyNum, thread));
}

/* Every engine here can signal every Thread, so a handle is its own export. */
HcclResult HcclThreadExportToCommEngine(HcclComm comm, uint32_t threadNum,
					const ThreadHandle *threads, CommEngine dstCommEngine,
					ThreadHandle *exportedThreads)
{
	HCOMM_AUTO struct hcomm_resources *resources = NULL;
	int err = hcomm_enter(comm, &resources) ?: hcomm_need_both(threads, exportedThreads);

	err = err ?: hcomm_check_engine(dstCommEngine, HCOMM_THREAD_ENGINES);
	err = err ?: hcomm_check_threads(threads, threadNum, resources);
	if (!err)
		memmove(exportedThreads, threads, threadNum * sizeof(*threads));
	return hcomm_result(err);
}
