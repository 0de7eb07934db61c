// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include <hcomm/hcomm_primitives_expt.h>
#include <hcomm/hcomm_res.h>

#include "acl/runtime.h"
#include "core/base/error.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "hcomm/thread.h"

#define MAX_ALLOC_THREADS 200
#define MAX_ALLOC_NOTIFIES 64

/* A Thread with a queue of its own that has recorded a notify. */
struct recorder {
	ThreadHandle thread;
	uint64_t position; /* its latest record is in this batch, or in a later one */
};

struct hcomm_notify {
	uint32_t counter; /* made on first use */
	uint32_t recorder_count;
	struct recorder *recorders;
};

static void release_thread(void *object)
{
	struct hcomm_thread *thread = object;

	for (uint32_t i = 0; i < thread->notify_count; i++) {
		shim_sys_destroy(thread->notifies[i].counter);
		free(thread->notifies[i].recorders);
	}
	shim_object_put(thread->stream);
	pthread_mutex_destroy(&thread->lock);
	free(thread->notifies);
	free(thread);
}

static const struct shim_object_type thread_type = { "Thread", release_thread };

int hcomm_thread_create(const void *owner, CommEngine engine, uint32_t device,
			struct shim_stream *stream, struct hcomm_thread **result)
{
	struct hcomm_thread *thread = calloc(1, sizeof(*thread));
	int err;

	if (!thread)
		return shim_no_memory();
	pthread_mutex_init(&thread->lock, NULL);
	thread->owner = owner;
	thread->engine = engine;
	thread->owns_stream = !stream;

	err = stream ? 0 : hcomm_queue_create(device, &stream);
	if (!err) {
		thread->stream = shim_object_ref(stream);
		err = shim_object_publish(thread, &thread_type);
	}
	if (err) {
		if (thread->owns_stream && thread->stream)
			shim_stream_destroy(stream, true);
		release_thread(thread);
		return err;
	}
	*result = shim_object_ref(thread);
	return 0;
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
	SHIM_AUTO struct hcomm_thread *held = shim_object_ref(thread);

	if (shim_object_retire(held) && held->owns_stream)
		hcomm_queue_destroy(held->stream, deadline);
}

int hcomm_thread_reserve_notifies(struct hcomm_thread *thread, uint32_t count)
{
	SHIM_LOCKED(&thread->lock);
	struct hcomm_notify *notifies;

	if (count <= thread->notify_count)
		return 0;
	notifies = reallocarray(thread->notifies, count, sizeof(*notifies));
	if (!notifies)
		return shim_no_memory();
	while (thread->notify_count < count)
		notifies[thread->notify_count++] = (struct hcomm_notify){ 0 };
	thread->notifies = notifies;
	return 0;
}

/* The entry of @thread, or else one that a destroyed Thread has left, or a new one, or NULL. */
static struct recorder *place_recorder(struct hcomm_notify *notify, ThreadHandle thread)
{
	struct recorder *grown;

	for (uint32_t i = 0; i < notify->recorder_count; i++)
		if (notify->recorders[i].thread == thread)
			return &notify->recorders[i];
	for (uint32_t i = 0; i < notify->recorder_count; i++) {
		SHIM_AUTO struct hcomm_thread *earlier = NULL;

		if (hcomm_thread_get(notify->recorders[i].thread, &earlier))
			return &notify->recorders[i];
	}
	grown = reallocarray(notify->recorders, notify->recorder_count + 1, sizeof(*grown));
	if (!grown)
		return NULL;
	notify->recorders = grown;
	return &grown[notify->recorder_count++];
}

static int note_recorder(struct hcomm_notify *notify, const struct hcomm_thread *thread)
{
	struct recorder *entry = place_recorder(notify, hcomm_thread_handle(thread));

	if (!entry)
		return shim_no_memory();
	entry->thread = hcomm_thread_handle(thread);
	entry->position = shim_stream_mark(thread->stream).position + 1;
	return 0;
}

int hcomm_thread_notify(struct hcomm_thread *thread, uint32_t index,
			const struct hcomm_thread *recorder, uint32_t *counter)
{
	SHIM_LOCKED(&thread->lock);
	struct hcomm_notify *notify;

	/* The card finds no object at such an index, and says so with HCCL_E_PTR. */
	if (index >= thread->notify_count)
		return shim_fail(-SHIM_ENULL, "Thread %#" PRIx64 " has no notify %u; it has %u",
				 hcomm_thread_handle(thread), index, thread->notify_count);
	notify = &thread->notifies[index];
	if (!notify->counter) {
		int err = shim_counter_create(&notify->counter);

		if (err)
			return err;
	}
	*counter = notify->counter;
	return recorder && recorder->owns_stream ? note_recorder(notify, recorder) : 0;
}

static bool has_notify(struct hcomm_thread *thread, uint32_t counter, uint32_t *index)
{
	SHIM_LOCKED(&thread->lock);

	for (*index = 0; *index < thread->notify_count; ++*index)
		if (thread->notifies[*index].counter == counter)
			return true;
	return false;
}

static struct hcomm_thread *find_notify(uint32_t counter, uint32_t *index)
{
	struct hcomm_thread *thread;
	uint32_t cursor = 0;

	while ((thread = shim_object_next(&thread_type, &cursor))) {
		if (has_notify(thread, counter, index))
			break;
		shim_object_put(thread);
	}
	return thread;
}

bool hcomm_thread_name_notify(uint32_t counter, char *name, size_t size)
{
	uint32_t index;
	SHIM_AUTO struct hcomm_thread *thread = find_notify(counter, &index);

	if (thread)
		snprintf(name, size, "notify %u of Thread %#" PRIx64, index,
			 hcomm_thread_handle(thread));
	return thread;
}

/* A copy, because wording a failure takes the locks of Threads. False after the last. */
static bool get_recorder(struct hcomm_thread *thread, uint32_t index, uint32_t number,
			 struct recorder *recorder)
{
	SHIM_LOCKED(&thread->lock);
	const struct hcomm_notify *notify = &thread->notifies[index];

	if (number >= notify->recorder_count)
		return false;
	*recorder = notify->recorders[number];
	return true;
}

/* A program can wait only for its streams, so no other call would tell of such a failure. */
void hcomm_thread_add_root_cause(uint32_t counter)
{
	uint32_t index = 0;
	SHIM_AUTO struct hcomm_thread *waiter = find_notify(counter, &index);
	char cause[SHIM_MESSAGE_BYTES];
	struct recorder recorder;

	snprintf(cause, sizeof(cause), "%s", shim_cause());
	for (uint32_t i = 0; waiter && get_recorder(waiter, index, i, &recorder); i++) {
		SHIM_AUTO struct hcomm_thread *thread = NULL;

		if (!hcomm_thread_get(recorder.thread, &thread) && thread != waiter &&
		    hcomm_queue_take_cause(thread->stream, recorder.position)) {
			shim_set_cause("%s; on Thread %#" PRIx64 ", %s", cause, recorder.thread,
				       shim_cause());
			return;
		}
	}
	shim_set_cause("%s", cause);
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
		SHIM_AUTO struct hcomm_thread *thread = NULL;

		err = hcomm_thread_create(NULL, engine, device, NULL, &thread);
		if (err)
			break;
		handles[made++] = hcomm_thread_handle(thread);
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

	if (shim_need(notifyNumPerThread) || shim_need(threads))
		return hcomm_result(-SHIM_ENULL);
	if (acl_result(acl_current_device(&device)))
		return HCCL_E_RUNTIME;
	return hcomm_result(alloc_threads(engine, device, threadNum, *notifyNumPerThread, threads));
}

static int check_allocated(ThreadHandle handle)
{
	SHIM_AUTO struct hcomm_thread *thread = NULL;
	int err = hcomm_thread_get(handle, &thread);

	if (!err && thread->owner)
		return shim_fail(-EINVAL, "Thread %#" PRIx64 " belongs to a communicator", handle);
	return err;
}

HcommResult HcommThreadFree(const ThreadHandle *threads, uint32_t threadNum)
{
	int err = shim_need(threads);

	if (!err && !threadNum)
		err = shim_fail(-EINVAL, "threadNum is 0");
	for (uint32_t i = 0; !err && i < threadNum; i++)
		err = check_allocated(threads[i]);
	if (!err)
		free_threads(threads, threadNum);
	return hcomm_result(err);
}

static int join(const struct hcomm_thread *thread, uint64_t deadline)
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
	return hcomm_result(err ?: join(thread, hcomm_deadline(timeout)));
}

int32_t HcommThreadSynchronize(ThreadHandle handle)
{
	SHIM_AUTO struct hcomm_thread *thread = NULL;
	int err = hcomm_thread_get(handle, &thread);

	/* The other cards return at once, and a program that relies on the wait must notice. */
	if (!err && shim_has(SHIM_FEATURE_THREAD_JOIN))
		err = join(thread, FERRY_FOREVER);
	return hcomm_result(err);
}
