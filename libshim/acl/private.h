/* SPDX-License-Identifier: MIT */
/* What the files of the ACL runtime share. The rule for errors is that of runtime.h. */
#ifndef SHIM_ACL_PRIVATE_H
#define SHIM_ACL_PRIVATE_H

#include "acl/runtime.h"
#include "core/base/error.h"
#include "core/device/share.h"

/* error.c */

/* The calls that queue work, which cookies name. */
enum acl_call {
	ACL_CALL_MEMCPY,
	ACL_CALL_MEMCPY_2D,
	ACL_CALL_MEMCPY_BATCH,
	ACL_CALL_MEMSET,
	ACL_CALL_RECORD_EVENT,
	ACL_CALL_RESET_EVENT,
	ACL_CALL_WAIT_EVENT,
	ACL_CALL_RECORD_NOTIFY,
	ACL_CALL_WAIT_NOTIFY,
	ACL_CALL_VALUE_WRITE,
	ACL_CALL_VALUE_WAIT,
	ACL_CALL_HOST_FUNCTION,
	ACL_CALL_CALLBACK,
	ACL_CALL_REDUCE,
	ACL_CALL_LAUNCH_KERNEL,
	ACL_CALLS,
};

static inline uint64_t acl_cookie(enum acl_call call)
{
	return shim_cookie(SHIM_API_ACL, call, SHIM_NO_ITEM);
}

/* For what the core returned, which may be success. */
static inline aclError acl_result(const char *call, int error)
{
	return likely(!error) ? ACL_SUCCESS : acl_fail_core(call, error);
}

/* The same for a call about a share, where the card has one code for nearly every cause. */
aclError acl_share_result(const char *call, int error);

/* For a NULL where @name must be given. */
static inline aclError acl_fail_null(const char *call, const char *name)
{
	return acl_fail(call, ACL_ERROR_INVALID_PARAM, "%s is NULL", name);
}

/* Prints nothing, for what a correct program meets again and again. @message is a constant. */
aclError acl_fail_quietly(aclError code, const char *message);

/* The code for what a wait has just met. */
aclError acl_failure_code(enum shim_failure_kind kind);

/* A timeout in milliseconds is positive, or -1 for none. */
aclError acl_deadline(const char *call, int32_t timeout_ms, uint64_t *deadline);

/* device.c */

/* The id by which the program knows a physical device; the physical one if it is hidden. */
int32_t acl_device_id(uint32_t device);

/* context.c */

struct acl_context {
	struct shim_object object;
	uint32_t device;
	bool is_default;
	aclrtStream default_stream;

	pthread_mutex_t lock; /* guards the rest, which is failure.c's */
	aclrtStream *stopping; /* the streams that have ACL_STOP_ON_FAILURE */
	size_t stopping_count; /* also read without the lock */
	aclrtStream stopped_by;
	aclError stop_code;
	char stop_cause[SHIM_MESSAGE_BYTES];
};

/* These give a reference. The second is NULL for a stream of another API. */
aclError acl_current_context(const char *call, struct acl_context **context);
struct acl_context *acl_context_of(const struct shim_stream *stream);

aclError acl_need_context(const char *call);

/* The context's next stream, as shim_stream_next() gives it. */
struct shim_stream *acl_next_stream(const struct acl_context *context, uint32_t *cursor);

/* stream.c */

aclError acl_stream_create(const char *call, struct acl_context *context, aclrtStream *handle);
void acl_stream_destroy(struct shim_stream *stream, bool force);

/* As acl_stream_for_work(), but a stopped context passes. */
aclError acl_own_stream(const char *call, aclrtStream handle, struct shim_stream **stream);

/* Also a stream of another context passes. */
aclError acl_any_stream(const char *call, aclrtStream handle, struct shim_stream **stream);

/* failure.c. The first two return a code with a cause, and leave the report to the caller. */

/* Takes a stream's failure, or that which has stopped its context. */
aclError acl_take_failure(struct shim_stream *stream);

/* The failure that has stopped a context. */
aclError acl_check_stopped(struct acl_context *context);

void acl_forget_failure_mode(struct shim_stream *stream);

/* callback.c */

/* Drops the callbacks that wait to be processed, so that none holds up the stream. */
void acl_drop_callbacks(struct shim_stream *stream, bool unsubscribe);

/* memory.c */

/* The owner of the regions that ACL makes. */
extern char acl_memory_owner;

/* register.c */

/* Whether memory from aclrtMallocHost() has also been registered. */
bool acl_is_registered(const void *address);

/* ipc.c */

/* Checks the room for a key, or reads one. */
aclError acl_check_key_room(const char *call, const char *key, size_t length);
aclError acl_parse_key(const char *call, const char *text, struct shim_key *key);

/* The types whose leftovers aclFinalize() counts. */
extern const struct shim_object_type acl_event_type;
extern const struct shim_object_type acl_notify_type;

#endif
