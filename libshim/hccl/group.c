// SPDX-License-Identifier: MIT
/* Defers a thread's calls from HcclGroupStart to HcclGroupEnd. They are checked at once. */
#include <stdlib.h>
#include <string.h>

#include "core/base/fork.h"
#include "core/base/product.h"
#include "hccl/private.h"

enum group_kind {
	GROUP_COMMUNICATORS,
	GROUP_MESSAGES,
	GROUP_COLLECTIVES,
};

static const char *const kind_names[] = {
	[GROUP_COMMUNICATORS] = "making and destroying communicators",
	[GROUP_MESSAGES] = "sends and receives",
	[GROUP_COLLECTIVES] = "collectives",
};

/* It has handles and no references, so a group that never ends keeps nothing alive. */
struct deferred_call {
	HcclComm comm; /* It is NULL once a message has been submitted with an earlier one. */
	aclrtStream stream;
	int (*action)(HcclComm handle);
	HcclSendRecvItem item;
	struct {
		enum hccl_call_id id;
		uint64_t bytes;
		size_t index; /* It keeps collectives of one size in the program's order. */
		struct ferry_op *ops;
		uint32_t count;
	} collective;
};

SHIM_PER_PROCESS unsigned int hccl_open_groups;
__thread unsigned int hccl_group_depth;
static __thread enum group_kind group_kind;
static __thread SHIM_ARRAY(struct deferred_call) deferred;
static pthread_key_t exit_key;

static void close_group(void)
{
	for (size_t i = 0; i < deferred.count; i++)
		free(deferred.at[i].collective.ops);
	free(deferred.at);
	memset(&deferred, 0, sizeof(deferred));
	__atomic_fetch_sub(&hccl_open_groups, 1, __ATOMIC_RELAXED);
}

static void on_thread_exit(void *unused SHIM_UNUSED)
{
	if (!hccl_group_depth)
		return;
	shim_print("a thread ended without HcclGroupEnd, so %zu calls were never made",
		   deferred.count);
	hccl_group_depth = 0;
	close_group();
}

SHIM_CONSTRUCTOR(create_exit_key)
{
	pthread_key_create(&exit_key, on_thread_exit);
}

SHIM_AFTER_FORK(forget_group)
{
	memset(&deferred, 0, sizeof(deferred));
	hccl_group_depth = 0;
}

static int defer(enum group_kind kind, const struct deferred_call *call)
{
	if (deferred.count && group_kind != kind)
		return shim_fail(-EOPNOTSUPP, "a group of %s cannot also hold %s",
				 kind_names[group_kind], kind_names[kind]);
	if (shim_array_reserve(&deferred, deferred.count + 1))
		return -ENOMEM;
	group_kind = kind;
	deferred.at[deferred.count++] = *call;
	return 0;
}

int hccl_defer_action(int (*action)(HcclComm handle), HcclComm handle)
{
	return defer(GROUP_COMMUNICATORS,
		     &(struct deferred_call){ .comm = handle, .action = action });
}

int hccl_defer_item(const struct hccl_call *call, const HcclSendRecvItem *item)
{
	const struct deferred_call message = {
		.comm = call->comm->object.handle,
		.stream = call->stream->object.handle,
		.item = *item,
	};

	return defer(GROUP_MESSAGES, &message);
}

int hccl_defer_collective(const struct hccl_call *call, const struct shim_batch *batch,
			  uint64_t bytes)
{
	struct deferred_call copy = {
		.comm = call->comm->object.handle,
		.stream = call->stream->object.handle,
		.collective = { call->id, bytes, deferred.count, NULL, batch->count },
	};
	int err = shim_require(SHIM_FEATURE_GROUPED_COLLECTIVES, "a collective in a group");

	if (err)
		return err;
	copy.collective.ops = reallocarray(NULL, batch->count, sizeof(*batch->ops));
	if (!copy.collective.ops)
		return shim_no_memory();
	memcpy(copy.collective.ops, batch->ops, batch->count * sizeof(*batch->ops));
	err = defer(GROUP_COLLECTIVES, &copy);
	if (err)
		free(copy.collective.ops);
	return err;
}

/* Submits all messages of @leader's communicator as a batch on its stream, and crosses them out. */
static int submit_messages(struct deferred_call *leader)
{
	HcclSendRecvItem *items = reallocarray(NULL, deferred.count, sizeof(*items));
	HCCL_CALL(call, HCCL_CALL_GROUP_END);
	HcclComm comm = leader->comm;
	uint32_t count = 0;
	int err = items ? hccl_call_begin(&call, comm, leader->stream) : shim_no_memory();

	for (struct deferred_call *next = leader; next < deferred.at + deferred.count; next++) {
		if (next->comm != comm)
			continue;
		next->comm = NULL;
		if (items)
			items[count++] = next->item;
	}
	err = err ?: hccl_submit_items(&call, items, count);
	free(items);
	return err;
}

static int make_call(struct deferred_call *next)
{
	HCCL_CALL(call, next->collective.id);

	if (group_kind == GROUP_COMMUNICATORS)
		return next->action(next->comm);
	if (group_kind == GROUP_MESSAGES)
		return next->comm ? submit_messages(next) : 0;
	return hccl_call_begin(&call, next->comm, next->stream) ?:
		       shim_sequence_submit(&call.comm->collectives, call.stream,
					    next->collective.ops, next->collective.count);
}

static int compare_collectives(const void *left, const void *right)
{
	const struct deferred_call *a = left, *b = right;

	if (a->collective.bytes != b->collective.bytes)
		return SHIM_COMPARE(b->collective.bytes, a->collective.bytes);
	return SHIM_COMPARE(a->collective.index, b->collective.index);
}

static int synchronize(aclrtStream handle)
{
	SHIM_AUTO struct shim_stream *stream = shim_stream_get(handle);

	return stream ? acl_synchronize(stream, FERRY_FOREVER, NULL) : 0;
}

HcclResult HcclGroupStart(void)
{
	if (hccl_group_depth++ == 0) {
		__atomic_fetch_add(&hccl_open_groups, 1, __ATOMIC_RELAXED);
		pthread_setspecific(exit_key, &deferred);
	}
	return HCCL_SUCCESS;
}

/* One call's failure does not stop the others. Each is reported, and the first is returned. */
HcclResult HcclGroupEnd(void)
{
	bool has_collectives = deferred.count && group_kind == GROUP_COLLECTIVES;
	HcclResult first = HCCL_SUCCESS, code;

	if (!hccl_group_depth)
		return shim_report(HCCL_E_NOT_SUPPORT, "%s: this thread has not started a group",
				   __func__);
	if (--hccl_group_depth > 0)
		return HCCL_SUCCESS;
	if (has_collectives)
		qsort(deferred.at, deferred.count, sizeof(*deferred.at), compare_collectives);
	for (size_t i = 0; i < deferred.count; i++) {
		code = hccl_result(make_call(&deferred.at[i]));
		first = first ?: code;
	}
	for (size_t i = 0; has_collectives && i < deferred.count; i++) {
		code = hccl_result(synchronize(deferred.at[i].stream));
		first = first ?: code;
	}
	close_group();
	return first;
}
