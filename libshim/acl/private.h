/* SPDX-License-Identifier: MIT */
/*
 * acl/ translates the ACL runtime's calls into the core's. Its one notion of its own is the
 * *context*, which stands for a device and owns streams. Each thread has a current context, and
 * most calls fail without one. The program names a device by an *id*, which
 * ASCEND_RT_VISIBLE_DEVICES maps to the *physical* device that the core takes.
 *
 * The card has two codes for a bad argument. -EINVAL becomes ACL_ERROR_RT_PARAM_INVALID, and
 * -SHIM_ENULL becomes ACL_ERROR_INVALID_PARAM. error.c has the whole table.
 *
 * Locks nest in these orders:
 *
 *	an event's lock, then ascendc's scopes_lock, which queueing work may take
 *	a context's lock, then callbacks_lock (callback.c)
 *	a binary's lock, then whatever the constructors of a kernel's library take
 *
 * A kernel's lock and visible_lock (visible.c) nest with no other lock of this folder. The core is
 * called under all of these, and under devices_lock (context.c). It is the other way round for
 * registrations_lock (register.c), which the core takes when it tells of a freed region.
 */
#ifndef SHIM_ACL_PRIVATE_H
#define SHIM_ACL_PRIVATE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "acl/runtime.h"
#include "core/base/array.h"
#include "core/device/share.h"
#include "core/memory/region.h"
#include "core/stream/shared_counter.h"

/* error.c */

/* These calls queue work, so cookies name them. */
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

#define acl_cookie(call) shim_cookie(SHIM_API_ACL, call, SHIM_NO_ITEM)

/* Fails with -SHIM_ENULL, where shim_need() would not give the name that the message uses. */
#define acl_null(name) shim_need_as(false, name)

/* Sets the last error and the recent message, but prints nothing. @message must last for ever. */
aclError acl_fail_quietly(aclError code, const char *message);

/* Translates the result of a call on a share, where the card has one code for most faults. */
int acl_share_error(int err);

/* Returns the error for a kind of failure that a stream has had. */
int acl_failure_error(enum shim_failure_kind kind);

/* check.c */

/*
 * Looks a handle up. @found is the address of a SHIM_AUTO pointer, which gets a reference. Fails
 * with -SHIM_ENULL or -EBADF.
 */
int acl_find(const void *handle, const struct shim_object_type *type, void *found);

/* Retires a handle. Fails as acl_find() does. */
int acl_destroy(const void *handle, const struct shim_object_type *type);

/* These refuse a value other than 0, and a size of 0, with -ACL_ERROR_INVALID_PARAM. */
int acl_check_zero(const char *name, uint64_t value);
int acl_check_size(size_t size);

/* Refuses flags other than 0 and 1 with @err. */
int acl_check_one_flag(uint64_t flags, int err);

/* Refuses a timeout with -EINVAL, unless it is positive or is -1, which means none. */
int acl_check_timeout(int32_t timeout_ms);

/* visible.c */

/* Returns the program's id for a physical device. A hidden device keeps its physical number. */
int32_t acl_device_id(uint32_t device);

/* context.c */

struct acl_context {
	struct shim_object object;
	uint32_t device;
	bool is_default; /* aclrtSetDevice() made it. */
	aclrtStream default_stream;

	pthread_mutex_t lock; /* It guards the rest, which belongs to failure.c. */
	/* These streams have ACL_STOP_ON_FAILURE. The count is also read without the lock. */
	SHIM_ARRAY(aclrtStream) stopping;
	aclrtStream stopped_by; /* This is NULL while the context runs. */
	int stop_error;
	char stop_cause[SHIM_MESSAGE_BYTES];
};

/* Gives the thread's context with a reference. Fails as acl_current_device() does. */
int acl_current_context(struct acl_context **context);

/* Only checks that the thread has a context, and fails in the same way. */
int acl_need_context(void);

/* Returns a stream's context with a reference. It is NULL for a stream of another API. */
struct acl_context *acl_context_of(const struct shim_stream *stream);

/* stream.c */

/* Makes a stream in @context, unless its device has as many as a card allows. */
int acl_stream_create(struct acl_context *context, bool is_default, aclrtStream *handle);

/* Finds a stream as acl_stream_for_work() does, but also in a context that has stopped. */
int acl_own_stream(aclrtStream handle, struct shim_stream **stream);

/* event.c and event_query.c */

enum acl_event_kind {
	EVENT_PLAIN,
	EVENT_SYNC,
	EVENT_EXTENDED,
	EVENT_IPC,
};

/* The vendor's reference rules these uses out for some events. */
enum acl_event_use {
	USE_WAIT = 1 << 0,
	USE_RESET = 1 << 1,
	USE_OLD_QUERY = 1 << 2,
	USE_WAIT_STATUS = 1 << 3,
};

struct acl_event {
	struct shim_object object;
	enum acl_event_kind kind;
	uint32_t device;
	bool lacks_sync; /* It was made with flags, and without ACL_EVENT_SYNC. */
	atomic_uint warned; /* These enum acl_event_use bits have had their warning. */
	struct shim_event record; /* the latest */
	struct shim_event reset; /* the latest */
	struct shim_shared_counter counter; /* of an IPC event */

	pthread_mutex_t lock; /* It guards the rest. */
	uint64_t records; /* made so far */
	uint64_t cleared; /* the number of the record that the latest reset clears */
	uint64_t awaited; /* the highest number that a wait has bound to before it was made */
	STAILQ_HEAD(, coming_record) coming; /* those after @records, up to @awaited */
	struct coming_record *last_coming;
	SHIM_ARRAY(struct shim_mark) waits; /* Each stream's last wait ends at one of these. */
};

/* A card limits the number of events, apart from those of aclrtCreateEventExWithFlag(). */
static inline bool acl_event_is_limited(enum acl_event_kind kind)
{
	return kind == EVENT_PLAIN || kind == EVENT_SYNC;
}

/*
 * Warns, once for each event, if a card rules out @use, which is that of @call. Under FERRY_STRICT
 * it fails with -EINVAL instead.
 */
int acl_event_check_use(struct acl_event *event, enum acl_event_use use, const char *call);

/* failure.c */

/* Takes a stream's failure, or the one that has stopped its context, without waiting. */
int acl_take_failure(struct shim_stream *stream);

/*
 * Returns the failure that has stopped a context, or 0. It first stops the context if that is due.
 */
int acl_check_stopped(struct acl_context *context);

/*
 * Takes ACL_STOP_ON_FAILURE from a stream. If it had stopped its context, the context runs again.
 */
void acl_forget_failure_mode(struct shim_stream *stream);

/* callback.c */

/* Drops the stream's callbacks that no thread has taken yet, so that none blocks the stream. */
void acl_drop_callbacks(struct shim_stream *stream, bool unsubscribe);

/* memory.c */

/* Its address is the owner of every region that ACL makes. */
extern char acl_memory_owner;

/* copy.c */

/* Finds the stream of an asynchronous call. With a NULL @queue, it only checks the context. */
int acl_copy_stream(const aclrtStream *queue, struct shim_stream **stream);

/* Returns the region of an address. Pageable memory gets one of no kind, on the host. */
struct shim_region acl_region_of(const void *address);

/* register.c */

/* Tells whether memory from aclrtMallocHost() has also been registered. */
bool acl_is_registered(const void *address);

/* ipc.c */

/* Checks that the program's buffer of @length bytes can take the text of a key. */
int acl_check_key_room(const char *key, size_t length);

/* Reads the text of a key. As on a card, a missing context is noticed before a bad key. */
int acl_parse_key(const char *text, struct shim_key *key);

/* binary.c and kernel.c */

/* No call frees an argument list, so a kernel keeps only its latest ones. */
#define ACL_LISTS_PER_KERNEL 1024

/* An AI CPU kernel, which is a C function in a shared object. */
struct acl_kernel {
	struct shim_object object;
	SLIST_ENTRY(acl_kernel) link; /* in its binary */
	void *library;
	unsigned int (*entry)(void *arguments);
	pthread_mutex_t lock; /* It guards the lists and their contents. */
	uint32_t next_list;
	aclrtArgsHandle lists[ACL_LISTS_PER_KERNEL];
	char name[];
};

/* Gives a kernel with a reference. Fails with -SHIM_ENULL or -EBADF. */
int acl_kernel_get(aclrtFuncHandle handle, struct acl_kernel **kernel);

/* Retires the kernel's argument lists, each of which has a reference to it. */
void acl_kernel_drop_lists(struct acl_kernel *kernel);

/* aclFinalize() counts the objects of these types that the program has leaked. */
extern const struct shim_object_type acl_event_type;
extern const struct shim_object_type acl_notify_type;

#endif
