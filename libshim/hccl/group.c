// SPDX-License-Identifier: MIT
/* HcclGroupStart and HcclGroupEnd. A thread's calls are checked at once and made at the end. */
#include <stdlib.h>
#include <string.h>

#include "acl/runtime.h"
#include "core/base/fork.h"
#include "core/base/product.h"
#include "hccl/schedule.h"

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
struct held_call {
	HcclComm comm;
	aclrtStream stream;
	bool destroys; /* instead of connecting */
	HcclSendRecvItem item;
	struct {
		enum hccl_call_id id;
		uint64_t bytes;
		size_t index;
		struct ferry_op *ops;
		uint32_t count;
	} collective;
};

struct group {
	enum group_kind kind;
	struct held_call *calls;
	size_t count;
	size_t capacity;
};

SHIM_PER_PROCESS unsigned int hccl_open_groups;
__thread unsigned int hccl_group_depth;
static __thread struct group open_group;
static pthread_key_t exit_key;

static void release(struct group *group)
{
	for (size_t i = 0; i < group->count; i++)
		free(group->calls[i].collective.ops);
	free(group->calls);
	*group = (struct group){ 0 };
	__atomic_fetch_sub(&hccl_open_groups, 1, __ATOMIC_RELAXED);
}

static void on_thread_exit(void *group)
{
	if (!hccl_group_depth)
		return;
	shim_print("a thread ended without HcclGroupEnd, so %zu calls were never made",
		   open_group.count);
	hccl_group_depth = 0;
	release(group);
}

SHIM_CONSTRUCTOR(create_exit_key)
{
	pthread_key_create(&exit_key, on_thread_exit);
}

SHIM_AFTER_FORK(forget_group)
{
	open_group = (struct group){ 0 };
	hccl_group_depth = 0;
}

static HcclResult hold(enum group_kind kind, const struct held_call *call)
{
	struct group *group = &open_group;

	if (group->count && group->kind != kind)
		return shim_fail(HCCL_E_NOT_SUPPORT, "a group of %s cannot also hold %s",
				 kind_names[group->kind], kind_names[kind]);
	if (group->count == group->capacity) {
		size_t capacity = 2 * group->capacity + 8;
		struct held_call *calls = reallocarray(group->calls, capacity, sizeof(*calls));

		if (!calls)
			return shim_fail(HCCL_E_MEMORY, "out of memory");
		group->calls = calls;
		group->capacity = capacity;
	}
	group->kind = kind;
	group->calls[group->count++] = *call;
	return HCCL_SUCCESS;
}

HcclResult hccl_hold_connect(HcclComm comm)
{
	return hold(GROUP_COMMUNICATORS, &(struct held_call){ .comm = comm });
}

HcclResult hccl_hold_destroy(HcclComm handle)
{
	HCCL_AUTO struct hccl_comm *comm = NULL;
	const struct held_call held = { .comm = handle, .destroys = true };

	return hccl_comm_find_any(handle, &comm) ?: hold(GROUP_COMMUNICATORS, &held);
}

HcclResult hccl_hold_item(const struct hccl_call *call, const HcclSendRecvItem *item)
{
	const struct held_call held = {
		.comm = call->comm->object.handle,
		.stream = call->stream->object.handle,
		.item = *item,
	};

	return hold(GROUP_MESSAGES, &held);
}

HcclResult hccl_hold_collective(const struct hccl_call *call, const struct shim_batch *batch,
				uint64_t bytes)
{
	struct held_call held = {
		.comm = call->comm->object.handle,
		.stream = call->stream->object.handle,
		.collective = { call->id, bytes, open_group.count, NULL, batch->count },
	};
	HcclResult result;

	if (shim_require(SHIM_FEATURE_GROUPED_COLLECTIVES, "a collective in a group"))
		return HCCL_E_NOT_SUPPORT;
	held.collective.ops = reallocarray(NULL, batch->count, sizeof(*batch->ops));
	if (!held.collective.ops)
		return shim_fail(HCCL_E_MEMORY, "out of memory");
	memcpy(held.collective.ops, batch->ops, batch->count * sizeof(*batch->ops));
	result = hold(GROUP_COLLECTIVES, &held);
	if (result)
		free(held.collective.ops);
	return result;
}

/* One call's failure does not hold up the others. Each is reported, and the first is returned. */
static void note_result(HcclResult *first, HcclResult result)
{
	hccl_finish("HcclGroupEnd", result);
	*first = *first ?: result;
}

static void end_communicators(struct group *group, HcclResult *first)
{
	for (size_t i = 0; i < group->count; i++) {
		const struct held_call *held = &group->calls[i];

		note_result(first, held->destroys ? hccl_comm_destroy(held->comm) :
						    hccl_comm_connect(held->comm));
	}
}

/* Makes one batch of the calls from @start on that have its communicator, and crosses them out. */
static HcclResult submit_messages(struct group *group, size_t start, HcclSendRecvItem *items)
{
	const struct held_call leader = group->calls[start];
	HCCL_CALL(call, HCCL_CALL_GROUP_END);
	uint32_t count = 0;

	for (size_t i = start; i < group->count; i++) {
		if (group->calls[i].comm == leader.comm) {
			items[count++] = group->calls[i].item;
			group->calls[i].comm = NULL;
		}
	}
	return hccl_call_begin(&call, leader.comm, leader.stream) ?:
		       hccl_submit_items(&call, items, count);
}

static void end_messages(struct group *group, HcclResult *first)
{
	HcclSendRecvItem *items = reallocarray(NULL, group->count, sizeof(*items));

	if (!items) {
		note_result(first, shim_fail(HCCL_E_MEMORY, "out of memory"));
		return;
	}
	for (size_t i = 0; i < group->count; i++) {
		if (group->calls[i].comm)
			note_result(first, submit_messages(group, i, items));
	}
	free(items);
}

/* The card runs the largest first, and those with arrays of counts last. */
static int compare_collectives(const void *left, const void *right)
{
	const struct held_call *a = left, *b = right;
	uint64_t a_bytes = hccl_has_fixed_count(a->collective.id) ? a->collective.bytes : 0;
	uint64_t b_bytes = hccl_has_fixed_count(b->collective.id) ? b->collective.bytes : 0;

	if (a_bytes != b_bytes)
		return a_bytes > b_bytes ? -1 : 1;
	return a->collective.index < b->collective.index ? -1 : 1;
}

static HcclResult submit_collective(const struct held_call *held)
{
	HCCL_CALL(call, held->collective.id);

	return hccl_call_begin(&call, held->comm, held->stream) ?:
		       hccl_submit_collective(&call, held->collective.ops, held->collective.count);
}

static HcclResult synchronize(aclrtStream handle)
{
	SHIM_AUTO struct shim_stream *stream = shim_stream_get(handle);

	return stream ? hccl_from_acl(acl_synchronize(stream, FERRY_FOREVER, NULL)) : HCCL_SUCCESS;
}

static void end_collectives(struct group *group, HcclResult *first)
{
	qsort(group->calls, group->count, sizeof(*group->calls), compare_collectives);
	for (size_t i = 0; i < group->count; i++)
		note_result(first, submit_collective(&group->calls[i]));
	for (size_t i = 0; i < group->count; i++)
		note_result(first, synchronize(group->calls[i].stream));
}

HcclResult HcclGroupStart(void)
{
	if (hccl_group_depth++ == 0) {
		__atomic_fetch_add(&hccl_open_groups, 1, __ATOMIC_RELAXED);
		pthread_setspecific(exit_key, &open_group);
	}
	return HCCL_SUCCESS;
}

HcclResult HcclGroupEnd(void)
{
	struct group *group = &open_group;
	HcclResult result = HCCL_SUCCESS;

	if (!hccl_group_depth)
		return shim_report(HCCL_E_NOT_SUPPORT, "%s: this thread has not started a group",
				   __func__);
	if (--hccl_group_depth > 0)
		return HCCL_SUCCESS;
	if (group->kind == GROUP_COMMUNICATORS)
		end_communicators(group, &result);
	else if (group->kind == GROUP_MESSAGES)
		end_messages(group, &result);
	else
		end_collectives(group, &result);
	release(group);
	return result;
}
