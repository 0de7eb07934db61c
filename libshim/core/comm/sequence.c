// SPDX-License-Identifier: MIT
/* Queues a rank's collectives, and keeps them in order. */
#include <stdlib.h>

#include "core/comm/mailbox.h"
#include "core/comm/private.h"
#include "core/device/ioctl.h"

/* The driver pairs agreements in the order in which they start. */
static int follow_last(struct shim_sequence *sequence, struct shim_stream *stream, uint64_t cookie)
{
	if (!sequence->last.stream || sequence->last.stream == stream)
		return 0;
	return shim_stream_wait_mark(stream, cookie, sequence->last, NULL);
}

int shim_sequence_submit(struct shim_sequence *sequence, struct shim_stream *stream,
			 struct ferry_op *ops, uint32_t count)
{
	SHIM_LOCKED(&sequence->lock);
	struct shim_mark queued;
	int err = follow_last(sequence, stream, ops[0].cookie);

	err = err ?: shim_stream_submit(stream, ops, count, &queued);
	if (!err)
		shim_mark_store(&sequence->last, queued);
	return err;
}

int shim_submit_collective(enum shim_collective_kind kind, const struct shim_collective *collective,
			   struct shim_stream *stream)
{
	struct shim_sequence *sequence = collective->sequence;
	struct shim_group *group = collective->group;
	struct ferry_op *ops = collective->batch->ops;
	uint32_t count = collective->batch->count, done = 0;
	SHIM_LOCKED(&sequence->lock);
	struct shim_mark queued;
	int err = follow_last(sequence, stream, collective->cookie);

	if (unlikely(err))
		return err;
	if (group->size <= FERRY_MAILBOX_MAX_PARTIES && shim_stream_seize(stream)) {
		if (shim_mailboxes_take(group)) {
			done = shim_collective_meet(kind, collective);
			shim_mailboxes_give_back(group);
		}
		err = shim_finish_in_driver(group, stream, ops + done, count - done, count,
					    &queued);
	} else {
		err = shim_stream_submit(stream, ops, count, &queued);
	}
	if (!err)
		shim_mark_store(&sequence->last, queued);
	return err;
}

void shim_sequence_release(struct shim_sequence *sequence)
{
	shim_object_put(sequence->last.stream);
	shim_sys_destroy(sequence->scratch);
	for (size_t i = 0; i < sequence->sums.count; i++)
		shim_sys_destroy(sequence->sums.at[i].handle);
	free(sequence->sums.at);
}
