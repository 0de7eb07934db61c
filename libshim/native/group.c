// SPDX-License-Identifier: MIT
/* The functions of <ferry/group.h>. */
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/device/ioctl.h"
#include "core/device/open.h"
#include "core/device/wait.h"
#include "core/memory/region.h"
#include "core/stream/batch.h"
#include "core/stream/stream.h"
#include "native/private.h"

struct group {
	struct shim_object object;
	uint32_t handle;
	uint32_t ranks;
};

static void release_group(void *object)
{
	struct group *group = object;

	shim_sys_destroy(group->handle);
	free(group);
}

static const struct shim_object_type group_type = { "group", release_group };

static int join(struct group *group, const char *name, uint32_t rank)
{
	struct ferry_group_join args = { .token = "N", .ranks = group->ranks, .rank = rank };
	int err;

	/* The first byte keeps these tokens apart from those of the other APIs. */
	memcpy(args.token + 1, name, strlen(name));
	err = shim_sys_group_join(&args);
	group->handle = err ? 0 : args.out_handle;
	if (err == -EEXIST)
		return shim_fail(err, "rank %u of \"%s\" is taken", rank, name);
	if (err == -EBADE)
		return shim_fail(err, "\"%s\" has %u ranks, not %u", name, args.out_ranks,
				 group->ranks);
	return err;
}

static int meet(struct group *group, const char *name, int64_t timeout_ms)
{
	struct ferry_rank *ranks = calloc(group->ranks, sizeof(*ranks));
	struct ferry_group_wait args = {
		.handle = group->handle,
		.capacity = ranks ? group->ranks : 0,
		.ranks = (uintptr_t)ranks,
		.deadline_ns = shim_deadline_ms(timeout_ms),
	};
	int err = shim_wait_group(&args);

	for (uint32_t rank = 0; ranks && rank < group->ranks; rank++) {
		if ((err == -ETIME && ranks[rank].state == FERRY_RANK_ABSENT) ||
		    (err == -EPIPE && ranks[rank].state >= FERRY_RANK_LEFT)) {
			shim_set_cause("rank %u of \"%s\" %s", rank, name,
				       err == -ETIME ? "did not come in time" : "has left");
			break;
		}
	}
	free(ranks);
	return err;
}

static int check_membership(const char *name, uint32_t ranks, uint32_t rank)
{
	if (strlen(name) >= FERRY_TOKEN_BYTES)
		return shim_fail(-EINVAL, "the name is longer than %d bytes",
				 FERRY_TOKEN_BYTES - 1);
	if (rank >= ranks)
		return shim_fail(-EINVAL, "there is no rank %u among %u", rank, ranks);
	if (ranks > shim_limits()->out_max_ranks)
		return shim_fail(-EINVAL, "a group has at most %u ranks, not %u",
				 shim_limits()->out_max_ranks, ranks);
	return 0;
}

int ferry_group_open(const char *name, uint32_t ranks, uint32_t rank, int64_t timeout_ms,
		     ferry_group_t *group)
{
	struct group *opened;
	int err;

	if (!name)
		return native_result(shim_need(name));
	if (!group)
		return native_result(shim_need(group));
	err = shim_open() ?: check_membership(name, ranks, rank);
	if (err)
		return native_result(err);
	opened = calloc(1, sizeof(*opened));
	if (!opened)
		return native_result(shim_fail(-ENOMEM, "out of memory"));
	opened->ranks = ranks;
	err = join(opened, name, rank) ?: meet(opened, name, timeout_ms);
	if (!err)
		err = shim_object_publish(opened, &group_type);
	if (err)
		release_group(opened);
	else
		*group = opened->object.handle;
	return native_result(err);
}

int ferry_group_close(ferry_group_t group)
{
	SHIM_AUTO struct group *found = shim_object_get(group, &group_type);

	if (!found)
		return native_result(-EBADF);
	shim_object_retire(found);
	return 0;
}

static int translate(const struct group *group, const struct ferry_message *message,
		     struct ferry_op *op)
{
	bool sends = message->direction == FERRY_SEND;
	struct shim_span span = { 0 };
	int err = 0;

	if (!sends && message->direction != FERRY_RECEIVE)
		return shim_fail(-EINVAL, "%d is not a direction", message->direction);
	if (message->peer >= group->ranks)
		return shim_fail(-EINVAL, "there is no rank %u among %u", message->peer,
				 group->ranks);
	if (message->length)
		err = shim_resolve(message->address, message->length,
				   sends ? SHIM_READ : SHIM_WRITE, &span);
	op->opcode = sends ? FERRY_OP_SEND : FERRY_OP_RECEIVE;
	op->dst = sends ? group->handle : span.handle;
	op->dst_offset = sends ? message->peer : span.offset;
	op->src = sends ? span.handle : group->handle;
	op->src_offset = sends ? span.offset : message->peer;
	op->length = message->length;
	return err;
}

int ferry_group_exchange(ferry_group_t group, const struct ferry_message *messages, uint32_t count,
			 ferry_stream_t stream)
{
	SHIM_AUTO struct group *found = shim_object_get(group, &group_type);
	SHIM_AUTO struct shim_stream *on = shim_stream_get(stream);
	SHIM_BATCH(batch);

	if (!found || !on)
		return native_result(-EBADF);
	if (count && !messages)
		return native_result(shim_need(messages));
	for (uint32_t i = 0; i < count; i++) {
		struct ferry_op *op =
			shim_batch_add(&batch, FERRY_OP_NOP, 0,
				       shim_cookie(SHIM_API_NATIVE, NATIVE_GROUP_EXCHANGE, i));
		int err = op ? translate(found, &messages[i], op) : -ENOMEM;

		if (err)
			return native_result(shim_fail(err, "item %u: %s", i, shim_cause()));
	}
	return native_result(shim_check_messages(batch.ops, count) ?:
				     shim_stream_submit(on, batch.ops, count, NULL));
}
