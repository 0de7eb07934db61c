// SPDX-License-Identifier: MIT
/* Implements the functions of <ferry/group.h>. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/comm/messages.h"
#include "core/device/open.h"
#include "core/stream/batch.h"
#include "core/stream/stream.h"
#include "native/private.h"

struct group {
	struct shim_object object;
	struct shim_group member;
};

static void release_group(void *object)
{
	struct group *group = object;

	shim_group_leave(&group->member);
	free(group);
}

static const struct shim_object_type group_type = { "group", release_group };

static int join(struct shim_group *group, const char *name)
{
	/* The first byte keeps these tokens apart from those of the other APIs. */
	char token[FERRY_TOKEN_BYTES + 1];
	uint32_t found_size;
	int err;

	snprintf(token, sizeof(token), "N%s", name);
	err = shim_group_join(group, token, strlen(token), 0, &found_size);
	if (err == -EEXIST)
		return shim_fail(err, "rank %u of \"%s\" is taken", group->rank, name);
	if (err == -EBADE)
		return shim_fail(err, "\"%s\" has %u ranks, not %u", name, found_size, group->size);
	return err;
}

static int meet(const struct shim_group *group, const char *name, int64_t timeout_ms)
{
	struct ferry_rank *ranks;
	int err = shim_group_wait(group, shim_deadline_ms(timeout_ms), &ranks);

	for (uint32_t rank = 0; rank < group->size; rank++) {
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
	int err = shim_need(name) ?: shim_need(group);

	err = err ?: shim_open();
	err = err ?: check_membership(name, ranks, rank);
	if (err)
		return native_result(err);
	opened = calloc(1, sizeof(*opened));
	if (!opened)
		return native_result(shim_no_memory());
	opened->member = (struct shim_group){ .rank = rank, .size = ranks };
	err = join(&opened->member, name) ?: meet(&opened->member, name, timeout_ms);
	return native_result(shim_object_finish(opened, &group_type, err, group));
}

int ferry_group_close(ferry_group_t group)
{
	return native_result(shim_object_destroy(group, &group_type));
}

static int translate(const struct shim_group *group, const struct ferry_message *message,
		     struct ferry_op *op)
{
	bool sends = message->direction == FERRY_SEND;
	struct shim_span span = { 0 };
	int err = 0;

	if (!sends && message->direction != FERRY_RECEIVE)
		return shim_fail(-EINVAL, "%d is not a direction", message->direction);
	if (message->peer >= group->size)
		return shim_fail(-EINVAL, "there is no rank %u among %u", message->peer,
				 group->size);
	if (message->length)
		err = shim_resolve(message->address, message->length,
				   sends ? SHIM_READ : SHIM_WRITE, &span);
	op->opcode = sends ? FERRY_OP_SEND : FERRY_OP_RECEIVE;
	shim_group_set_message(group, op, SHIM_LANE_POINT_TO_POINT, message->peer,
			       (struct shim_block){ span.handle, span.link, span.offset,
						    message->length });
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
		int err = op ? translate(&found->member, &messages[i], op) : -ENOMEM;

		if (err)
			return native_result(shim_fail(err, "item %u: %s", i, shim_cause()));
	}
	return native_result(shim_check_messages(batch.ops, count) ?:
				     shim_submit_messages(&found->member, on, batch.ops, count));
}
