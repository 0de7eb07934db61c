// SPDX-License-Identifier: MIT
/* The warning, at exit, for a send that was never received. */
#include <unistd.h>

#include "core/base/fork.h"
#include "core/comm/remote_op.h"
#include "core/device/ioctl.h"
#include "debug/private.h"

static SHIM_PER_PROCESS _Atomic bool has_aborted;

static bool is_programs_send(const struct ferry_op *op)
{
	return op->opcode == FERRY_OP_SEND && op->lane == SHIM_LANE_POINT_TO_POINT;
}

static void warn(const struct ferry_op *op, uint32_t rank)
{
	char call[128], action[128];

	shim_name_call(call, sizeof(call), op->cookie);
	shim_describe_op(action, sizeof(action), op, rank);
	shim_warn_late(
		"%s: %s, which never received them; synchronise the stream to wait for the receive",
		call, action);
}

static void check_waiting_sends(void)
{
	struct ferry_wait_entry *waits;
	pid_t pid = getpid();
	uint32_t count;

	if (shim_list(FERRY_LIST_WAITS, 0, sizeof(*waits), (void **)&waits, &count))
		return;
	for (struct ferry_wait_entry *wait = waits; wait < waits + count; wait++) {
		shim_restore_remote_wait(wait);
		if (wait->pid == pid && wait->target == FERRY_TARGET_RANK &&
		    is_programs_send(&wait->op)) {
			warn(&wait->op, wait->rank);
			break;
		}
	}
	free(waits);
}

static void note_abort(struct shim_stream *stream SHIM_UNUSED)
{
	has_aborted = true;
}

/* A send is cancelled when its own rank leaves the communicator, but also by a deliberate abort. */
static void check_failed_send(const struct ferry_queue_error *error)
{
	bool left = error->out_error == EPIPE || (error->out_error == ECANCELED && !has_aborted);

	if (left && is_programs_send(&error->out_op))
		warn(&error->out_op, error->out_rank);
}

static void check_at_exit(void)
{
	struct ferry_queue_error error;
	bool has_work = false;

	shim_for_each_stream(stream) {
		struct shim_mark mark = shim_stream_mark(stream);

		/* Work that is deferred must reach the driver, and run up to its send. */
		if (!shim_mark_reached(mark))
			has_work |= shim_mark_wait_unseen(mark, 0) != 0;
		if (shim_stream_peek_failure(stream, &error))
			check_failed_send(&error);
	}
	if (has_work)
		check_waiting_sends();
}

static void attach(void)
{
	shim_observe(stream_aborted, note_abort);
	shim_observe(failure_lost, check_failed_send);
	shim_observe(exiting, check_at_exit);
}

const struct aid unreceived_aid = { NULL, attach };
