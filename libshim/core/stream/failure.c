// SPDX-License-Identifier: MIT
/*
 * A stream's failures and warnings, from the driver to the synchronise that reports them.
 *
 * The driver knows only that a host task failed, and nothing of a batch that a sink could not
 * submit. For these the library keeps a detail: the cause, by the position of the batch.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"
#include "core/device/ioctl.h"
#include "core/stream/private.h"
#include "core/stream/router.h"

/* A synchronise reports only the first failure, so the details of later ones may be dropped. */
#define MAX_DETAILS 16

struct shim_stored_detail {
	struct shim_stored_detail *next;
	uint64_t position;
	int error;
	enum shim_failure_kind kind;
	char text[];
};

void shim_stream_add_detail(struct shim_mark mark, int error, enum shim_failure_kind kind)
{
	struct shim_stream_state *state = shim_state(mark.stream);
	size_t size = strlen(shim_cause()) + 1;
	SHIM_LOCKED(&state->lock);
	struct shim_stored_detail **link = &state->details, *detail;
	unsigned int count = 0;

	for (; *link; link = &(*link)->next)
		count++;
	detail = count < MAX_DETAILS ? malloc(sizeof(*detail) + size) : NULL;
	if (!detail)
		return;
	*detail = (struct shim_stored_detail){ NULL, mark.position, error, kind };
	memcpy(detail->text, shim_cause(), size);
	__atomic_store_n(link, detail, __ATOMIC_RELEASE);
}

void shim_stream_drop_details(struct shim_stream *stream)
{
	struct shim_stream_state *state = shim_state(stream);

	for (struct shim_stored_detail *detail; (detail = state->details); free(detail))
		state->details = detail->next;
}

/*
 * Drops the details up to @completed. If one of them explains the driver's first failure, or is an
 * earlier failure that the driver does not know, this returns its errno and sets the cause.
 */
static int take_details(struct shim_stream *stream, const struct ferry_queue_error *error,
			uint64_t completed, enum shim_failure_kind *kind)
{
	struct shim_stream_state *state = shim_state(stream);
	SHIM_LOCKED(&state->lock);
	int err = 0;

	for (struct shim_stored_detail **link = &state->details, *detail; (detail = *link);) {
		bool explains = error->out_error == EREMOTEIO &&
				detail->position == error->out_position;
		bool earlier = !error->out_error || detail->position < error->out_position;

		if (detail->position > completed && !explains) {
			link = &detail->next;
			continue;
		}
		if (!err && (explains || (detail->error && earlier))) {
			err = shim_fail(detail->error ?: -EREMOTEIO, "%s", detail->text);
			*kind = detail->kind;
		}
		__atomic_store_n(link, detail->next, __ATOMIC_RELEASE);
		free(detail);
	}
	return err;
}

/* Copies the first failure that is not yet reported, if any. With @take, forgets it. */
static bool first_failure(struct shim_stream *stream, struct ferry_queue_error *error, bool take)
{
	struct shim_stream_state *state = shim_state(stream);
	SHIM_LOCKED(&state->lock);
	bool found = state->has_failure;

	*error = (struct ferry_queue_error){ .handle = stream->queue };
	if (__atomic_load_n(&stream->status->failed, __ATOMIC_ACQUIRE)) {
		__atomic_store_n(&state->has_ever_failed, true, __ATOMIC_SEQ_CST);
		/* The ioctl clears the driver's flag, and others must see one of the two. */
		__atomic_store_n(&state->has_failure, true, __ATOMIC_SEQ_CST);
		if (!shim_sys_queue_error(error) && error->out_error) {
			if (shim_router)
				shim_router->restore(error);
			if (found)
				state->failure.out_others += 1 + error->out_others;
			else
				state->failure = *error;
			found = true;
		}
	}
	if (found)
		*error = state->failure;
	__atomic_store_n(&state->has_failure, found && !take, __ATOMIC_RELEASE);
	return found;
}

static bool may_have_failed(struct shim_stream *stream)
{
	return __atomic_load_n(&stream->status->failed, __ATOMIC_ACQUIRE) ||
	       __atomic_load_n(&shim_state(stream)->has_failure, __ATOMIC_ACQUIRE);
}

bool shim_stream_may_be_stopped(struct shim_stream *stream)
{
	struct shim_stream_state *state = shim_state(stream);

	return __atomic_load_n(&state->stops_on_failure, __ATOMIC_RELAXED) &&
	       (may_have_failed(stream) ||
		__atomic_load_n(&state->has_ever_failed, __ATOMIC_SEQ_CST));
}

bool shim_stream_peek_failure(struct shim_stream *stream, struct ferry_queue_error *error)
{
	return may_have_failed(stream) && first_failure(stream, error, false);
}

static SHIM_RARE int take_failure(struct shim_stream *stream, enum shim_failure_kind *kind)
{
	uint64_t completed = __atomic_load_n(&stream->status->completed, __ATOMIC_ACQUIRE);
	struct ferry_queue_error error;
	bool failed = first_failure(stream, &error, true);
	struct ferry_op *op = &error.out_op;
	int err = take_details(stream, &error, completed, kind);

	if (err || !failed)
		return err;
	if (error.out_error == ETIMEDOUT && op->opcode == FERRY_OP_HOST) {
		*kind = SHIM_FAILURE_CPU_KERNEL_TIMEOUT;
		return shim_fail(-ETIMEDOUT, "%s: the task ran past its timeout of %g s",
				 shim_cookie_name(op->cookie),
				 (double)op->timeout_ns / NSEC_PER_SEC);
	}
	*kind = shim_describe_failure(&error);
	return -(int)error.out_error;
}

static int warn_of_unlike_pair(uint64_t cookie, uint32_t peer, enum shim_failure_kind *kind)
{
	char call[128];
	int err;

	shim_name_call(call, sizeof(call), cookie);
	err = shim_warn(
		"%s: a batch item is paired with a plain send or receive, between this rank and rank %u; on a card the two do not pair",
		call, peer);
	if (err)
		*kind = SHIM_FAILURE_MISMATCH;
	return err;
}

/* The driver counts notices and describes the last one, so several give a single warning. */
static SHIM_RARE int take_notices(struct shim_stream *stream, enum shim_failure_kind *kind)
{
	const struct ferry_queue_status *status = stream->status;
	uint64_t count = __atomic_load_n(&status->notices, __ATOMIC_ACQUIRE);
	char call[128];
	int err;

	if (__atomic_exchange_n(&shim_state(stream)->warnings_reported, count, __ATOMIC_RELAXED) ==
	    count)
		return 0;
	if (status->notice_opcode != FERRY_OP_SIGNAL)
		return warn_of_unlike_pair(status->notice_cookie, status->notice_peer, kind);
	shim_name_call(call, sizeof(call), status->notice_cookie);
	err = shim_warn(
		"%s: the notify was recorded twice before a wait, and a card counts that as once",
		call);
	if (err)
		*kind = SHIM_FAILURE_OTHER;
	return err;
}

void shim_stream_leave_notice(struct shim_stream *stream, uint64_t cookie, uint32_t peer)
{
	shim_state(stream)->routed_notice_peer = peer;
	shim_state(stream)->routed_notice_cookie = cookie;
}

static SHIM_RARE int take_routed_notice(struct shim_stream *stream, enum shim_failure_kind *kind)
{
	struct shim_stream_state *state = shim_state(stream);
	uint64_t cookie = atomic_exchange(&state->routed_notice_cookie, 0);

	return cookie ? warn_of_unlike_pair(cookie, state->routed_notice_peer, kind) : 0;
}

int shim_stream_take_failure(struct shim_stream *stream, enum shim_failure_kind *kind)
{
	struct shim_stream_state *state = shim_state(stream);
	enum shim_failure_kind unwanted;
	int err = 0;

	kind = kind ?: &unwanted;
	*kind = SHIM_FAILURE_NONE;
	if (unlikely(may_have_failed(stream) || __atomic_load_n(&state->details, __ATOMIC_ACQUIRE)))
		err = take_failure(stream, kind);
	if (unlikely(!err && __atomic_load_n(&stream->status->notices, __ATOMIC_RELAXED) !=
				     __atomic_load_n(&state->warnings_reported, __ATOMIC_RELAXED)))
		err = take_notices(stream, kind);
	if (unlikely(!err && state->routed_notice_cookie))
		err = take_routed_notice(stream, kind);
	return err;
}
