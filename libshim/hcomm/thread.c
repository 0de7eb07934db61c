// SPDX-License-Identifier: MIT
/* Threads and their notifies, and the Threads that belong to no communicator. */
#include <hcomm/hcomm_primitives_expt.h>

#include "core/device/ioctl.h"
#include "hcomm/private.h"

#define MAX_ALLOC_THREADS 200
#define MAX_ALLOC_NOTIFIES 64

/* A Thread with a queue of its own that has recorded a notify. */
struct recorder {
	ThreadHandle thread;
	uint64_t position; /* Its latest record is in this batch, or in a later one. */
};

struct hcomm_notify {
	uint32_t counter; /* It is made on first use. */
	SHIM_ARRAY(struct recorder) recorders;
};

static void release_thread(void *object)
{
	struct hcomm_thread *thread = object;

	for (size_t i = 0; i < thread->notifies.count; i++) {
		shim_sys_destroy(thread->notifies.at[i].counter);
		free(thread->notifies.at[i].recorders.at);
	}
	shim_object_put(thread->stream);
	free(thread->notifies.at);
	free(thread);
}

static const struct shim_object_type thread_type = { "Thread", release_thread };

int hcomm_thread_create(const struct hcomm_resources *owner, CommEngine engine, uint32_t device,
			struct shim_stream *stream, struct hcomm_thread **result)
{
	struct hcomm_thread *thread = calloc(1, sizeof(*thread));
	int err = 0;

	if (!thread)
		return shim_no_memory();
	pthread_mutex_init(&thread->lock, NULL);
	thread->owner = owner;
	thread->engine = engine;
	thread->owns_stream = !stream;
	if (shim_object_finish(thread, &thread_type, 0, NULL))
		return -ENOMEM;

	if (stream)
		thread->stream = shim_object_ref(stream);
	else
		err = hcomm_queue_create(device, &thread->stream);
	if (err)
		shim_object_destroy(thread->object.handle, &thread_type);
	else
		*result = thread;
	return err;
}

int hcomm_thread_get(ThreadHandle handle, struct hcomm_thread **thread)
{
	*thread = shim_object_get((void *)(uintptr_t)handle, &thread_type);
	if (likely(*thread))
		return 0;
	return handle ? -EINVAL : shim_fail(-SHIM_ENULL, "the Thread handle is 0");
}

void hcomm_thread_destroy(struct hcomm_thread *thread, uint64_t *deadline)
{
	shim_object_ref(thread);
	if (shim_object_retire(thread) && thread->owns_stream)
		hcomm_queue_destroy(thread->stream, deadline);
	shim_object_put(thread);
}

int hcomm_check_threads(const ThreadHandle *handles, uint32_t count,
			const struct hcomm_resources *owner)
{
	for (uint32_t i = 0; i < count; i++) {
		SHIM_AUTO struct hcomm_thread *thread = NULL;
		int err = hcomm_thread_get(handles[i], &thread);

		if (err)
			return err;
		if (owner && thread->owner != owner)
			return shim_fail(-EINVAL,
					 "the Thread does not belong to this communicator");
		if (!owner && thread->owner)
			return shim_fail(-EINVAL, "Thread %#" PRIx64 " belongs to a communicator",
					 handles[i]);
	}
	return count ? 0 : shim_fail(-EINVAL, "threadNum is 0");
}

int hcomm_thread_reserve_notifies(struct hcomm_thread *thread, uint32_t count)
{
	SHIM_LOCKED(&thread->lock);
	int err = shim_array_reserve(&thread->notifies, count);

	while (!err && thread->notifies.count < count)
		thread->notifies.at[thread->notifies.count++] = (struct hcomm_notify){ 0 };
	return err;
}

/* Returns the entry of @thread, or else one that a destroyed Thread has left, or a new one. */
static struct recorder *place_recorder(struct hcomm_notify *notify, ThreadHandle thread)
{
	for (size_t i = 0; i < notify->recorders.count; i++)
		if (notify->recorders.at[i].thread == thread)
			return &notify->recorders.at[i];
	for (size_t i = 0; i < notify->recorders.count; i++) {
		SHIM_AUTO struct hcomm_thread *earlier = NULL;

		if (hcomm_thread_get(notify->recorders.at[i].thread, &earlier))
			return &notify->recorders.at[i];
	}
	return shim_array_add(&notify->recorders);
}

static int remember_recorder(struct hcomm_notify *notify, const struct hcomm_thread *thread)
{
	struct recorder *entry = place_recorder(notify, hcomm_handle(thread));

	if (!entry)
		return -ENOMEM;
	entry->thread = hcomm_handle(thread);
	entry->position = shim_stream_mark(thread->stream).position + 1;
	return 0;
}

int hcomm_thread_notify(struct hcomm_thread *thread, uint32_t index,
			const struct hcomm_thread *recorder, uint32_t *counter)
{
	SHIM_LOCKED(&thread->lock);
	struct hcomm_notify *notify;

	/* The card finds no object at such an index, and says so with HCCL_E_PTR. */
	if (index >= thread->notifies.count)
		return shim_fail(-SHIM_ENULL, "Thread %#" PRIx64 " has no notify %u; it has %zu",
				 hcomm_handle(thread), index, thread->notifies.count);
	notify = &thread->notifies.at[index];
	if (!notify->counter) {
		int err = shim_counter_create(&notify->counter);

		if (err)
			return err;
	}
	*counter = notify->counter;
	return recorder && recorder->owns_stream ? remember_recorder(notify, recorder) : 0;
}

struct hcomm_thread *hcomm_thread_of_notify(uint32_t counter, uint32_t *index)
{
	shim_for_each_object(hcomm_thread, thread, &thread_type) {
		SHIM_LOCKED(&thread->lock);

		for (*index = 0; *index < thread->notifies.count; ++*index)
			if (thread->notifies.at[*index].counter == counter)
				return shim_object_ref(thread);
	}
	return NULL;
}

/* Gives a copy, because wording a failure takes Threads' locks. Returns false after the last. */
static bool get_recorder(struct hcomm_thread *thread, uint32_t index, uint32_t number,
			 struct recorder *recorder)
{
	SHIM_LOCKED(&thread->lock);
	const struct hcomm_notify *notify = &thread->notifies.at[index];

	if (number >= notify->recorders.count)
		return false;
	*recorder = notify->recorders.at[number];
	return true;
}

/* A program can wait only for its streams, so no other call would tell of such a failure. */
void hcomm_thread_add_root_cause(struct hcomm_thread *waiter, uint32_t index)
{
	const struct shim_saved_cause cause = shim_save_cause();
	struct recorder recorder;

	for (uint32_t i = 0; get_recorder(waiter, index, i, &recorder); i++) {
		SHIM_AUTO struct hcomm_thread *thread = NULL;

		if (!hcomm_thread_get(recorder.thread, &thread) && thread != waiter &&
		    hcomm_queue_take_cause(thread->stream, recorder.position)) {
			shim_set_cause("%s; on Thread %#" PRIx64 ", %s", cause.text,
				       recorder.thread, shim_cause());
			return;
		}
	}
	shim_restore_cause(&cause);
}

static void free_threads(const ThreadHandle *handles, uint32_t count)
{
	uint64_t deadline = 0;

	for (uint32_t i = 0; i < count; i++) {
		SHIM_AUTO struct hcomm_thread *thread = NULL;

		if (!hcomm_thread_get(handles[i], &thread))
			hcomm_thread_destroy(thread, &deadline);
	}
}

static int alloc_threads(CommEngine engine, uint32_t device, uint32_t count, uint32_t notifies,
			 ThreadHandle *handles)
{
	int err = hcomm_check_engine(engine, HCOMM_THREAD_ENGINES);
	uint32_t made = 0;

	if (!count || count > MAX_ALLOC_THREADS)
		return shim_fail(-EINVAL, "threadNum is %u, not 1 to %u", count, MAX_ALLOC_THREADS);
	if (notifies > MAX_ALLOC_NOTIFIES)
		return shim_fail(-EINVAL, "%u notifies are asked for each Thread; the limit is %u",
				 notifies, MAX_ALLOC_NOTIFIES);
	while (!err && made < count) {
		struct hcomm_thread *thread;

		err = hcomm_thread_create(NULL, engine, device, NULL, &thread);
		if (err)
			break;
		handles[made++] = hcomm_handle(thread);
		err = hcomm_thread_reserve_notifies(thread, notifies);
	}
	if (err)
		free_threads(handles, made);
	return err;
}

HcommResult HcommThreadAlloc(CommEngine engine, uint32_t threadNum,
			     const uint32_t *notifyNumPerThread, ThreadHandle *threads)
{
	uint32_t device;

	if (hcomm_need_both(notifyNumPerThread, threads))
		return hcomm_result(-SHIM_ENULL);
	if (acl_result(acl_current_device(&device)))
		return HCCL_E_RUNTIME;
	return hcomm_result(alloc_threads(engine, device, threadNum, *notifyNumPerThread, threads));
}

HcommResult HcommThreadFree(const ThreadHandle *threads, uint32_t threadNum)
{
	int err = shim_need(threads) ?: hcomm_check_threads(threads, threadNum, NULL);

	if (!err)
		free_threads(threads, threadNum);
	return hcomm_result(err);
}

static int synchronize(const struct hcomm_thread *thread, uint64_t deadline)
{
	int err;

	if (thread->owns_stream)
		return hcomm_queue_sync(thread->stream, deadline);
	if (acl_synchronize(thread->stream, deadline, &err))
		return err ?: -ECANCELED;
	return 0;
}

int32_t HcommThreadJoin(ThreadHandle handle, uint32_t timeout)
{
	SHIM_AUTO struct hcomm_thread *thread = NULL;
	int err = shim_require(SHIM_FEATURE_THREAD_JOIN, "joining a Thread");

	err = err ?: hcomm_thread_get(handle, &thread);
	return hcomm_result(err ?: synchronize(thread, hcomm_deadline(timeout)));
}

int32_t HcommThreadSynchronize(ThreadHandle handle)
{
	SHIM_AUTO struct hcomm_thread *thread = NULL;
	int err = hcomm_thread_get(handle, &thread);

	/* The other cards return at once, and a program that relies on the wait must notice. */
	if (!err && shim_has(SHIM_FEATURE_THREAD_JOIN))
		err = synchronize(thread, FERRY_FOREVER);
	return hcomm_result(err);
}
