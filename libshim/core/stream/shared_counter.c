// SPDX-License-Identifier: MIT
/* Notifies and IPC events, on counters that are shared by key. */
#include "core/base/error.h"
#include "core/device/ioctl.h"
#include "core/device/wait.h"
#include "core/stream/private.h"
#include "core/stream/shared_counter.h"

#define ONE_QUEUED 1ULL
#define ONE_REACHED (1ULL << 32)

static void init(struct shim_shared_counter *counter, uint32_t handle, uint32_t device,
		 bool imported)
{
	*counter = (struct shim_shared_counter){ .handle = handle,
						 .device = device,
						 .imported = imported };
	pthread_mutex_init(&counter->lock, NULL);
}

int shim_shared_counter_create(struct shim_shared_counter *counter, uint32_t device)
{
	init(counter, 0, device, false);
	return shim_counter_create(&counter->handle);
}

int shim_shared_counter_import(struct shim_shared_counter *counter, const struct shim_key *key,
			       enum shim_counter_use use, uint32_t device, uint32_t flags)
{
	struct ferry_share_import args = { .flags = flags | FERRY_IMPORT_COUNTER,
					   .device = device };
	int err = shim_share_import(key, &args);

	if (err)
		return err;
	if (args.out_note != use) {
		shim_sys_destroy(args.out_handle);
		return shim_fail(-EMEDIUMTYPE, "the key does not name %s",
				 use == SHIM_COUNTER_NOTIFY ? "a notify" : "an event");
	}
	init(counter, args.out_handle, args.out_device, true);
	return 0;
}

void shim_shared_counter_destroy(struct shim_shared_counter *counter)
{
	shim_sys_destroy(counter->share);
	shim_sys_destroy(counter->handle);
}

int shim_shared_counter_export(struct shim_shared_counter *counter, enum shim_counter_use use,
			       uint32_t flags, struct shim_key *key)
{
	struct ferry_share_create args = {
		.flags = flags, .handle = counter->handle, .device = counter->device, .note = use
	};

	SHIM_LOCKED(&counter->lock);
	if (!counter->share) {
		int err = shim_share_create(&args, &counter->key);

		if (err)
			return err;
		counter->share = args.out_handle;
		counter->share_flags = flags;
	}
	if (flags != counter->share_flags)
		return shim_fail(-EINVAL, "it is exported already, with other flags");
	*key = counter->key;
	return 0;
}

int shim_shared_counter_allow(struct shim_shared_counter *counter, const int32_t *pids,
			      size_t count)
{
	SHIM_LOCKED(&counter->lock);
	if (!counter->share)
		return shim_fail(-EINVAL, "this process has not exported it");
	return shim_share_allow(&counter->key, pids, count);
}

int shim_notify_record(struct shim_shared_counter *counter, struct shim_stream *stream,
		       uint64_t cookie)
{
	struct ferry_op op = shim_notify_record_op(counter->handle, cookie);

	return shim_stream_submit(stream, &op, 1, NULL);
}

int shim_notify_wait(struct shim_shared_counter *counter, struct shim_stream *stream,
		     uint64_t cookie, uint64_t timeout_ns)
{
	struct ferry_op op = shim_notify_wait_op(counter->handle, cookie, timeout_ns);

	return shim_stream_submit(stream, &op, 1, NULL);
}

int shim_shared_event_record(struct shim_shared_counter *counter, struct shim_event *own,
			     struct shim_stream *stream, uint64_t cookie)
{
	struct ferry_op reached = {
		.opcode = FERRY_OP_SIGNAL,
		.mode = FERRY_SIGNAL_ADD,
		.cookie = cookie,
		.dst = counter->handle,
		.value = ONE_REACHED,
	};
	/* The submit comes first, so that a refused one leaves nothing to wait for. */
	int err = shim_stream_submit(stream, &reached, 1, NULL);

	if (!err)
		err = shim_counter_signal(counter->handle, FERRY_SIGNAL_ADD, ONE_QUEUED, 0);
	return err ? err : shim_event_record(own, stream, cookie);
}

/*
 * Sets up a wait for all records so far. While one of this process's own is on its way, the wait is
 * local: it must not fail because the other processes are gone.
 */
static int aim_at_latest_record(struct shim_shared_counter *counter, struct shim_event *own,
				struct ferry_counter_wait *wait)
{
	struct ferry_counter_wait poll = { .handle = counter->handle,
					   .flags = FERRY_COUNTER_LOCAL };
	bool local = shim_event_is_pending(own);
	int err = shim_wait_counter(&poll);

	wait->handle = counter->handle;
	wait->flags = local ? FERRY_COUNTER_LOCAL : 0;
	wait->mode = FERRY_WAIT_GEQ;
	wait->value = (uint32_t)poll.out_value * ONE_REACHED;
	return err == -ETIME ? 0 : err;
}

int shim_stream_wait_shared_event(struct shim_stream *stream, uint64_t cookie,
				  struct shim_shared_counter *counter, struct shim_event *own)
{
	struct ferry_counter_wait wait;
	int err = aim_at_latest_record(counter, own, &wait);
	struct ferry_op op = {
		.opcode = FERRY_OP_WAIT,
		.flags = wait.flags ? FERRY_OP_LOCAL : 0,
		.mode = wait.mode,
		.cookie = cookie,
		.src = wait.handle,
		.value = wait.value,
	};

	return err ?: shim_stream_submit(stream, &op, 1, NULL);
}

int shim_shared_event_wait(struct shim_shared_counter *counter, struct shim_event *own,
			   uint64_t deadline)
{
	struct ferry_counter_wait wait = { .deadline_ns = deadline };
	int err = aim_at_latest_record(counter, own, &wait) ?: shim_wait_counter(&wait);

	if (err == -EOWNERDEAD)
		return shim_fail(err, "the process that recorded the event is gone");
	if (!err && wait.out_status)
		return shim_fail(-ECANCELED, "a record of the event was aborted or skipped");
	return err;
}
