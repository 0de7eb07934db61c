/* SPDX-License-Identifier: MIT */
/* Counters that several processes may share. They serve as notifies, and as IPC events. */
#ifndef SHIM_CORE_STREAM_SHARED_COUNTER_H
#define SHIM_CORE_STREAM_SHARED_COUNTER_H

#include "core/device/share.h"
#include "core/stream/event.h"

/* An API embeds this in its own object. Any thread may use it. */
struct shim_shared_counter {
	uint32_t handle;
	uint32_t device; /* its creator's */
	bool imported;
	pthread_mutex_t lock; /* It guards the rest. */
	uint32_t share; /* zero until it is exported */
	uint32_t share_flags;
	struct shim_key key;
};

/* What a counter stands for. An import of one as the other fails with -EMEDIUMTYPE. */
enum shim_counter_use {
	SHIM_COUNTER_NOTIFY = 1,
	SHIM_COUNTER_EVENT,
};

/* Makes a counter whose value is zero. */
int shim_shared_counter_create(struct shim_shared_counter *counter, uint32_t device);

/* Imports one, with enum ferry_import_flags bits. Fails as shim_share_import() does. */
int shim_shared_counter_import(struct shim_shared_counter *counter, const struct shim_key *key,
			       enum shim_counter_use use, uint32_t device, uint32_t flags);

/* Ends the key and gives the counter up. Queued operations and other processes keep it alive. */
void shim_shared_counter_destroy(struct shim_shared_counter *counter);

/*
 * Exports the counter, with enum ferry_share_flags bits. A counter has one key, so a repeat gives
 * the same. -EINVAL: the flags differ from the first call's.
 */
int shim_shared_counter_export(struct shim_shared_counter *counter, enum shim_counter_use use,
			       uint32_t flags, struct shim_key *key);

/* Does shim_share_allow() for its key. Fails with -EINVAL if this process has not exported it. */
int shim_shared_counter_allow(struct shim_shared_counter *counter, const int32_t *pids,
			      size_t count);

/* Returns the operation that records a notify. A notify is a flag, so it sets and does not add. */
static inline struct ferry_op shim_notify_record_op(uint32_t handle, uint64_t cookie)
{
	return (struct ferry_op){
		.opcode = FERRY_OP_SIGNAL,
		.flags = FERRY_OP_STEP | FERRY_OP_NOTICE,
		.mode = FERRY_SIGNAL_SET,
		.cookie = cookie,
		.dst = handle,
		.value = 1,
	};
}

/* Returns the operation that waits for the flag and clears it. A timeout of zero is none. */
static inline struct ferry_op shim_notify_wait_op(uint32_t handle, uint64_t cookie,
						  uint64_t timeout_ns)
{
	return (struct ferry_op){
		.opcode = FERRY_OP_WAIT,
		.flags = FERRY_OP_STEP | FERRY_OP_CONSUME,
		.mode = FERRY_WAIT_GEQ,
		.cookie = cookie,
		.timeout_ns = timeout_ns,
		.src = handle,
		.value = 1,
	};
}

/* These queue one such operation. */
int shim_notify_record(struct shim_shared_counter *counter, struct shim_stream *stream,
		       uint64_t cookie);
int shim_notify_wait(struct shim_shared_counter *counter, struct shim_stream *stream,
		     uint64_t cookie, uint64_t timeout_ns);

/*
 * Record a shared event, and make a stream wait for one. Its counter counts the records that all
 * processes have queued, and those that streams have reached. A wait lasts until as many are
 * reached as were queued when it was called. @own keeps this process's latest record.
 */
int shim_shared_event_record(struct shim_shared_counter *counter, struct shim_event *own,
			     struct shim_stream *stream, uint64_t cookie);
int shim_stream_wait_shared_event(struct shim_stream *stream, uint64_t cookie,
				  struct shim_shared_counter *counter, struct shim_event *own);

/* Waits on the host. -ETIME: not yet. -EOWNERDEAD or -ECANCELED: a record will never be reached. */
int shim_shared_event_wait(struct shim_shared_counter *counter, struct shim_event *own,
			   uint64_t deadline);

#endif
