// SPDX-License-Identifier: MIT
/*
 * Host functions and report callbacks. Both are host tasks. A callback's task only posts a report
 * for the subscribed thread and, if it blocks, waits until that thread has run it.
 */
#include <stdlib.h>
#include <sys/queue.h>

#include "acl/private.h"
#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/device/wait.h"
#include "core/stream/task.h"

/* What a stream is used for, which is never both. */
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
};

struct report {
	TAILQ_ENTRY(report) link;
	struct callback call;
	uint64_t thread;
	bool *finished; /* of the task that waits for it, or NULL */
};

static SHIM_PER_PROCESS pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, subscription) subscriptions;
static SHIM_PER_PROCESS TAILQ_HEAD(, report) reports = TAILQ_HEAD_INITIALIZER(reports);

static struct subscription *find_subscription(uint32_t stream)
{
	struct subscription *entry;

	LIST_FOREACH(entry, &subscriptions, link)
		if (entry->stream == stream)
			break;
	return entry;
}

static aclError fail_mixed(const char *call, uint32_t stream)
{
	return acl_fail(call, ACL_ERROR_RT_STREAM_SUBSCRIBE,
			"stream %u cannot have both host functions and report callbacks", stream);
}

static aclError subscribe(const char *call, const struct subscription *wanted)
{
	struct subscription *entry;

	SHIM_LOCKED(&lock);
	entry = find_subscription(wanted->stream);
	if (entry && entry->host_functions != wanted->host_functions)
		return fail_mixed(call, wanted->stream);
	if (entry && !entry->host_functions)
		return acl_fail(call, ACL_ERROR_RT_STREAM_SUBSCRIBE,
				"stream %u has a subscribed thread already", wanted->stream);
	if (entry)
		return ACL_SUCCESS;

	entry = malloc(sizeof(*entry));
	if (!entry)
		return acl_fail(call, ACL_ERROR_RT_MEMORY_ALLOCATION, "out of memory");
	*entry = *wanted;
	LIST_INSERT_HEAD(&subscriptions, entry, link);
	return ACL_SUCCESS;
}

static void finish_report(struct report *report)
{
	if (report->finished) {
		*report->finished = true;
		pthread_cond_broadcast(&changed);
	}
	free(report);
}

void acl_drop_callbacks(struct shim_stream *stream, bool unsubscribe)
{
	struct subscription *entry;
	struct report *report, *next;

	SHIM_LOCKED(&lock);
	for (report = TAILQ_FIRST(&reports); report; report = next) {
		next = TAILQ_NEXT(report, link);
		if (report->call.stream == stream->id) {
			TAILQ_REMOVE(&reports, report, link);
			finish_report(report);
		}
	}
	entry = unsubscribe ? find_subscription(stream->id) : NULL;
	if (entry) {
		LIST_REMOVE(entry, link);
		free(entry);
		pthread_cond_broadcast(&changed);
	}
}

static enum shim_failure_kind post_report(void *argument)
{
	const struct callback *call = argument;
	const struct subscription *entry;
	bool finished = !call->blocks;
	struct report *report;

	SHIM_LOCKED(&lock);
	entry = find_subscription(call->stream);
	if (!entry || entry->host_functions)
		return shim_fail(SHIM_FAILURE_OTHER, "the callback's thread has unsubscribed");
	report = malloc(sizeof(*report));
	if (!report)
		return shim_fail(SHIM_FAILURE_OTHER, "out of memory");
	*report = (struct report){ .call = *call,
				   .thread = entry->thread,
				   .finished = call->blocks ? &finished : NULL };
	TAILQ_INSERT_TAIL(&reports, report, link);
	pthread_cond_broadcast(&changed);
	while (!finished)
		pthread_cond_wait(&changed, &lock);
	return SHIM_FAILURE_NONE;
}

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc fn, void *args)
{
	struct subscription wanted = { .host_functions = true };
	SHIM_AUTO struct shim_stream *found = NULL;
	aclError code;

	if (!fn)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID, "the function is NULL");
	code = acl_stream_for_work(__func__, stream, &found);
	if (code)
		return code;
	wanted.stream = found->id;
	code = subscribe(__func__, &wanted);
	if (code)
		return code;
	return acl_result(__func__,
			  shim_stream_call(found, acl_cookie(ACL_CALL_HOST_FUNCTION), fn, args));
}

aclError aclrtSubscribeReport(uint64_t threadId, aclrtStream stream)
{
	struct subscription wanted = { .thread = threadId };
	SHIM_AUTO struct shim_stream *found = NULL;
	aclError code = acl_own_stream(__func__, stream, &found);

	if (code)
		return code;
	wanted.stream = found->id;
	return subscribe(__func__, &wanted);
}

/* Gives the stream's subscribed thread. */
static aclError find_subscriber(const char *call, uint32_t stream, uint64_t *thread)
{
	const struct subscription *entry;

	SHIM_LOCKED(&lock);
	entry = find_subscription(stream);
	if (!entry)
		return acl_fail(call, ACL_ERROR_RT_STREAM_NO_CB_REG,
				"no thread is subscribed to stream %u; see aclrtSubscribeReport",
				stream);
	*thread = entry->thread;
	return entry->host_functions ? fail_mixed(call, stream) : ACL_SUCCESS;
}

aclError aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream)
{
	SHIM_AUTO struct shim_stream *found = NULL;
	aclError code = acl_own_stream(__func__, stream, &found);
	uint64_t thread = 0;

	if (!code)
		code = find_subscriber(__func__, found->id, &thread);
	if (code)
		return code;
	if (thread != threadId)
		return acl_fail(__func__, ACL_ERROR_RT_THREAD_SUBSCRIBE,
				"another thread is subscribed to stream %u", found->id);
	acl_drop_callbacks(found, true);
	return ACL_SUCCESS;
}

aclError aclrtLaunchCallback(aclrtCallback fn, void *userData, aclrtCallbackBlockType blockType,
			     aclrtStream stream)
{
	struct callback call = { .function = fn,
				 .argument = userData,
				 .blocks = blockType == ACL_CALLBACK_BLOCK };
	SHIM_AUTO struct shim_stream *found = NULL;
	uint64_t thread;
	aclError code;

	if (!fn)
		return acl_fail_null(__func__, "the function");
	if (!call.blocks && blockType != ACL_CALLBACK_NO_BLOCK)
		return acl_fail(__func__, ACL_ERROR_INVALID_PARAM, "unknown block type %d",
				blockType);
	code = acl_stream_for_work(__func__, stream, &found);
	if (!code)
		code = find_subscriber(__func__, found->id, &thread);
	if (code)
		return code;
	call.stream = found->id;
	return acl_result(__func__, shim_stream_launch_copy(found, acl_cookie(ACL_CALL_CALLBACK),
							    post_report, &call, sizeof(call)));
}

static bool is_subscribed(uint64_t thread)
{
	const struct subscription *entry;

	LIST_FOREACH(entry, &subscriptions, link)
		if (!entry->host_functions && entry->thread == thread)
			return true;
	return false;
}

/* Programs call this in a loop, also before they subscribe, so neither failure is printed. */
static aclError take_report(uint64_t deadline, struct report **taken)
{
	uint64_t self = (uint64_t)pthread_self();

	SHIM_LOCKED(&lock);
	do {
		TAILQ_FOREACH(*taken, &reports, link) {
			if ((*taken)->thread == self) {
				TAILQ_REMOVE(&reports, *taken, link);
				return ACL_SUCCESS;
			}
		}
		if (!is_subscribed(self))
			return acl_fail_quietly(
				ACL_ERROR_RT_THREAD_SUBSCRIBE,
				"aclrtProcessReport: this thread's pthread_t is subscribed to no stream");
	} while (!shim_cond_wait(&changed, &lock, deadline));
	return acl_fail_quietly(ACL_ERROR_RT_REPORT_TIMEOUT,
				"aclrtProcessReport: no callback came before the timeout");
}

aclError aclrtProcessReport(int32_t timeoutMs)
{
	struct report *report = NULL;
	aclError code;

	if (!timeoutMs || timeoutMs < -1)
		return acl_fail(__func__, ACL_ERROR_INVALID_PARAM,
				"the timeout is %d ms; it must be positive, or -1 for none",
				timeoutMs);
	shim_host_polls();
	code = take_report(shim_deadline_ms(timeoutMs), &report);
	if (code)
		return code;

	report->call.function(report->call.argument);

	SHIM_LOCKED(&lock);
	finish_report(report);
	return ACL_SUCCESS;
}
