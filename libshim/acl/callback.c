// SPDX-License-Identifier: MIT
/*
 * Implements host functions and callbacks, which are both host tasks. A callback runs on a thread
 * of the program's that has subscribed to the stream. Its task only posts it for that thread and,
 * if the callback blocks, waits until the thread has run it. ACL calls a posted callback a
 * "report".
 */
#include <stdlib.h>

#include "acl/private.h"
#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/device/wait.h"
#include "core/stream/task.h"

/*
 * A stream has either host functions or a thread that is subscribed to its callbacks, never both.
 */
struct subscription {
	LIST_ENTRY(subscription) link;
	uint32_t stream;
	bool host_functions;
	uint64_t thread;
};

struct callback {
	void (*function)(void *argument);
	void *argument;
	uint32_t stream;
	bool blocks;
	/* The rest are set when it is posted. */
	TAILQ_ENTRY(callback) link;
	uint64_t thread;
	bool *finished; /* The task waits for this flag, if the callback blocks. */
};

static SHIM_PER_PROCESS pthread_mutex_t callbacks_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, subscription) subscriptions;
static SHIM_PER_PROCESS TAILQ_HEAD(, callback) posted = TAILQ_HEAD_INITIALIZER(posted);

static struct subscription *find_subscription(uint32_t stream)
{
	struct subscription *entry;

	LIST_FOREACH(entry, &subscriptions, link)
		if (entry->stream == stream)
			break;
	return entry;
}

static int fail_mixed(uint32_t stream)
{
	return shim_fail(-ACL_ERROR_RT_STREAM_SUBSCRIBE,
			 "stream %u cannot have both host functions and report callbacks", stream);
}

static int subscribe(uint32_t stream, bool host_functions, uint64_t thread)
{
	struct subscription *entry;

	SHIM_LOCKED(&callbacks_lock);
	entry = find_subscription(stream);
	if (entry && entry->host_functions != host_functions)
		return fail_mixed(stream);
	if (entry && !entry->host_functions)
		return shim_fail(-ACL_ERROR_RT_STREAM_SUBSCRIBE,
				 "stream %u has a subscribed thread already", stream);
	if (entry)
		return 0;

	entry = malloc(sizeof(*entry));
	if (!entry)
		return shim_no_memory();
	*entry = (struct subscription){ .stream = stream,
					.host_functions = host_functions,
					.thread = thread };
	LIST_INSERT_HEAD(&subscriptions, entry, link);
	return 0;
}

static void finish_callback(struct callback *callback)
{
	if (callback->finished) {
		*callback->finished = true;
		pthread_cond_broadcast(&changed);
	}
	free(callback);
}

void acl_drop_callbacks(struct shim_stream *stream, bool unsubscribe)
{
	struct subscription *entry;
	struct callback *callback, *next;

	SHIM_LOCKED(&callbacks_lock);
	for (callback = TAILQ_FIRST(&posted); callback; callback = next) {
		next = TAILQ_NEXT(callback, link);
		if (callback->stream == stream->id) {
			TAILQ_REMOVE(&posted, callback, link);
			finish_callback(callback);
		}
	}
	entry = unsubscribe ? find_subscription(stream->id) : NULL;
	if (entry) {
		LIST_REMOVE(entry, link);
		free(entry);
		pthread_cond_broadcast(&changed);
	}
}

static enum shim_failure_kind post_callback(void *argument)
{
	const struct callback *call = argument;
	const struct subscription *entry;
	bool finished = !call->blocks;
	struct callback *callback;

	SHIM_LOCKED(&callbacks_lock);
	entry = find_subscription(call->stream);
	if (!entry || entry->host_functions)
		return shim_fail(SHIM_FAILURE_OTHER, "the callback's thread has unsubscribed");
	callback = malloc(sizeof(*callback));
	if (!callback)
		return shim_fail(SHIM_FAILURE_OTHER, "out of memory");
	*callback = *call;
	callback->thread = entry->thread;
	callback->finished = call->blocks ? &finished : NULL;
	TAILQ_INSERT_TAIL(&posted, callback, link);
	pthread_cond_broadcast(&changed);
	while (!finished)
		pthread_cond_wait(&changed, &callbacks_lock);
	return SHIM_FAILURE_NONE;
}

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc fn, void *args)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	int err;

	if (!fn)
		return acl_fail(-EINVAL, "the function is NULL");
	err = acl_stream_for_work(stream, &found) ?: subscribe(found->id, true, 0);
	if (!err)
		err = shim_stream_call(found, acl_cookie(ACL_CALL_HOST_FUNCTION), fn, args);
	return acl_result(err);
}

aclError aclrtSubscribeReport(uint64_t threadId, aclrtStream stream)
{
	SHIM_AUTO struct shim_stream *found = NULL;

	return acl_result(acl_own_stream(stream, &found) ?: subscribe(found->id, false, threadId));
}

/* Gives the stream's subscribed thread. */
static int find_subscriber(uint32_t stream, uint64_t *thread)
{
	const struct subscription *entry;

	SHIM_LOCKED(&callbacks_lock);
	entry = find_subscription(stream);
	if (!entry)
		return shim_fail(-ACL_ERROR_RT_STREAM_NO_CB_REG,
				 "no thread is subscribed to stream %u; see aclrtSubscribeReport",
				 stream);
	*thread = entry->thread;
	return entry->host_functions ? fail_mixed(stream) : 0;
}

aclError aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	uint64_t thread = 0;
	int err = acl_own_stream(stream, &found) ?: find_subscriber(found->id, &thread);

	if (!err && thread != threadId)
		err = shim_fail(-ACL_ERROR_RT_THREAD_SUBSCRIBE,
				"another thread is subscribed to stream %u", found->id);
	if (!err)
		acl_drop_callbacks(found, true);
	return acl_result(err);
}

aclError aclrtLaunchCallback(aclrtCallback fn, void *userData, aclrtCallbackBlockType blockType,
			     aclrtStream stream)
{
	struct callback call = { .function = fn,
				 .argument = userData,
				 .blocks = blockType == ACL_CALLBACK_BLOCK };
	SHIM_AUTO struct shim_stream *found = NULL;
	uint64_t thread;
	int err;

	if (!fn)
		return acl_result(acl_null("the function"));
	if (!call.blocks && blockType != ACL_CALLBACK_NO_BLOCK)
		return acl_fail(-ACL_ERROR_INVALID_PARAM, "unknown block type %d", blockType);
	err = acl_stream_for_work(stream, &found) ?: find_subscriber(found->id, &thread);
	if (err)
		return acl_result(err);
	call.stream = found->id;
	return acl_result(shim_stream_launch_copy(found, acl_cookie(ACL_CALL_CALLBACK),
						  post_callback, &call, sizeof(call)));
}

static bool is_subscribed(uint64_t thread)
{
	const struct subscription *entry;

	LIST_FOREACH(entry, &subscriptions, link)
		if (!entry->host_functions && entry->thread == thread)
			return true;
	return false;
}

/*
 * Takes this thread's next callback. -ESRCH: it is not subscribed. -ETIME: none came. Sets no
 * cause.
 */
static int take_callback(uint64_t deadline, struct callback **taken)
{
	uint64_t self = (uint64_t)pthread_self();

	SHIM_LOCKED(&callbacks_lock);
	do {
		TAILQ_FOREACH(*taken, &posted, link) {
			if ((*taken)->thread == self) {
				TAILQ_REMOVE(&posted, *taken, link);
				return 0;
			}
		}
		if (!is_subscribed(self))
			return -ESRCH;
	} while (!shim_cond_wait(&changed, &callbacks_lock, deadline));
	return -ETIME;
}

aclError aclrtProcessReport(int32_t timeoutMs)
{
	struct callback *callback = NULL;
	int err;

	if (acl_check_timeout(timeoutMs))
		return acl_result(-ACL_ERROR_INVALID_PARAM);
	shim_host_polls();
	err = take_callback(shim_deadline_ms(timeoutMs), &callback);
	/*
	 * Programs call this in a loop, also before they subscribe, so neither failure is printed.
	 */
	if (err == -ESRCH)
		return acl_fail_quietly(
			ACL_ERROR_RT_THREAD_SUBSCRIBE,
			"aclrtProcessReport: this thread's pthread_t is subscribed to no stream");
	if (err)
		return acl_fail_quietly(ACL_ERROR_RT_REPORT_TIMEOUT,
					"aclrtProcessReport: no callback came before the timeout");

	callback->function(callback->argument);

	SHIM_LOCKED(&callbacks_lock);
	finish_callback(callback);
	return ACL_SUCCESS;
}
