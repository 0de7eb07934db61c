/* SPDX-License-Identifier: MIT */
/*
 * hcomm/ has the one-sided calls from which custom operators are built.
 *
 * A *Thread*, with a capital, is the vendor's name for a stream with an array of notifies. A
 * *channel* has two ends, each with notifies of its own, and lets each end reach the memory that
 * the other exposes. An end lies in a *domain*, which is either an endpoint or one rank of a
 * communicator. A domain registers memory, for which it gets a *ticket*. With the ticket, a peer
 * opens a *window*, whose addresses stand for that memory in its calls.
 *
 * A data call looks up its *route*, makes operations, and submits them. Between
 * HcommBatchModeStart() and HcommBatchModeEnd() the operations are *deferred* instead. There a
 * copy leaves a *precedent*, which spares the next on the same route and memory its lookups.
 *
 * -SHIM_ENULL becomes HCCL_E_PTR, and an errno that is not in the table of diagnostics.c becomes
 * HCCL_E_PARA.
 *
 * The locks nest in this order. The two on a line are never held together.
 *
 *	a domain's lock, or a communicator's extension_lock
 *	a domain's memory_lock, or a Thread's lock
 *	the lock of tags.c, or batches_lock (batch_mode.c)
 *
 * The data calls take no lock of the first line, and nobody waits for a peer to connect under one.
 */
#ifndef SHIM_HCOMM_PRIVATE_H
#define SHIM_HCOMM_PRIVATE_H

#include <inttypes.h>
#include <sys/queue.h>

#include <ferry/tags.h>
#include <hccl/hccl_rank_graph.h>
#include <hccl/hccl_res.h>
#include <hcomm/hcomm_primitives.h>
#include <hcomm/hcomm_res.h>

#include "acl/runtime.h"
#include "core/base/clock.h"
#include "core/base/product.h"
#include "core/comm/peers.h"
#include "core/device/share.h"
#include "hccl/comm.h"

#define HCOMM_CHANNEL_NOTIFIES 64

/* These make sets of CommEngine values. */
#define HCOMM_ENGINES (COMM_ENGINE_CCU + 1)
#define HCOMM_ENGINE(name) (1U << COMM_ENGINE_##name)
#define HCOMM_ANY_ENGINE ((1U << HCOMM_ENGINES) - 1)
#define HCOMM_THREAD_ENGINES \
	(HCOMM_ENGINE(CPU) | HCOMM_ENGINE(CPU_TS) | HCOMM_ENGINE(AICPU) | HCOMM_ENGINE(AICPU_TS))

/* These calls queue work, so cookies name them. */
enum hcomm_call {
	HCOMM_CALL_LOCAL_COPY,
	HCOMM_CALL_LOCAL_REDUCE,
	HCOMM_CALL_WRITE,
	HCOMM_CALL_READ,
	HCOMM_CALL_WRITE_REDUCE,
	HCOMM_CALL_READ_REDUCE,
	HCOMM_CALL_WRITE_NOTIFY,
	HCOMM_CALL_WRITE_REDUCE_NOTIFY,
	HCOMM_CALL_BATCH_TRANSFER,
	HCOMM_CALL_WRITE_NBI,
	HCOMM_CALL_READ_NBI,
	HCOMM_CALL_WRITE_NOTIFY_NBI,
	HCOMM_CALL_THREAD_RECORD,
	HCOMM_CALL_THREAD_WAIT,
	HCOMM_CALL_CHANNEL_RECORD,
	HCOMM_CALL_CHANNEL_WAIT,
	HCOMM_CALL_HOST_RECORD,
	HCOMM_CALL_CHANNEL_ACQUIRE,
	HCOMM_CALL_CHANNEL_STATUS,
	HCOMM_CALLS,
};

#define hcomm_cookie(call) shim_cookie(SHIM_API_HCOMM, call, SHIM_NO_ITEM)

/* An endpoint and a communicator's resources each have this as their first member. */
struct hcomm_domain {
	struct shim_object object;
	uint64_t id; /* It is random, so that it names the domain in other processes too. */
	uint32_t device; /* or FERRY_DEVICE_HOST */
	struct hccl_comm *comm; /* An endpoint has none. */

	pthread_mutex_t lock; /* It guards the channels, and what the enclosing struct changes. */
	TAILQ_HEAD(, hcomm_channel) channels; /* oldest first */

	pthread_mutex_t memory_lock; /* It guards the rest. */
	LIST_HEAD(, hcomm_memory) memories;
	LIST_HEAD(, hcomm_window) windows;
};

/* A communicator has at most these two network layers. */
enum hcomm_layer {
	HCOMM_LAYER_SERVER,
	HCOMM_LAYER_CLUSTER, /* It exists if a rank table spreads the ranks over several servers. */
	HCOMM_LAYERS,
};

/* What a communicator owns on behalf of custom operators. */
struct hcomm_resources {
	struct hcomm_domain domain;
	TAILQ_HEAD(, hcomm_thread) threads; /* oldest first */
	LIST_HEAD(, hcomm_context) contexts;
	LIST_HEAD(, hcomm_channel) * peers; /* Each rank has its channels here, newest first. */
	CommMem staging; /* It is empty until it is needed. */
	void *staging_handle;
	bool acquired; /* A thread is between HcommAcquireComm() and HcommReleaseComm(). */
	pthread_cond_t released;

	/* The rest is the topology as this rank sees it. The program gets pointers into it. */
	CommLink link; /* This is the last answer of HcclRankGraphGetLinks(). */
	uint32_t layer_count;
	uint32_t layers[HCOMM_LAYERS];
	uint32_t layer_sizes[HCOMM_LAYERS];
	uint32_t layer_ranks[]; /* Each layer has room for all ranks of the communicator. */
};

/* All that a peer needs to reach some memory. These are the bytes of HcommMemExport(). */
struct hcomm_ticket {
	uint32_t magic;
	int32_t type; /* a CommMemType */
	uint64_t domain; /* the exporter's id */
	struct shim_key key;
	uint8_t misalignment; /* the exporter's address modulo 8, which a window does not show */
	struct shim_host_mark mark;
	char tag[HCCL_RES_TAG_MAX_LEN + 1];
};

#define HCOMM_TICKET_MAGIC 0x314d4846 /* "FHM1" */

/* Memory that a domain has registered. */
struct hcomm_memory {
	struct shim_object object;
	const struct hcomm_domain *domain;
	LIST_ENTRY(hcomm_memory) link;
	CommMem range;
	uint32_t pin; /* This buffer of the driver's exists if the range was pageable. */
	uint32_t share;
	struct hcomm_ticket ticket;
};

struct hcomm_thread {
	struct shim_object object;
	struct shim_stream *stream; /* referenced */
	bool owns_stream; /* The stream is from hcomm_queue_create(), and not the program's. */
	CommEngine engine;
	const struct hcomm_resources *owner; /* It is NULL after HcommThreadAlloc(). */
	TAILQ_ENTRY(hcomm_thread) link; /* The owner's lock guards it. */
	pthread_mutex_t lock; /* It guards the notifies. */
	SHIM_ARRAY(struct hcomm_notify) notifies;
};

/* What one end of a channel tells the other about itself. */
struct hcomm_terms {
	uint64_t domain;
	CommProtocol protocol;
	HcommSocketRole role;
	uint32_t notify_count;
	uint32_t ticket_count; /* It is set only in an offer. */
	uint32_t all_memory; /* It exposes all that its domain registers, and lists no tickets. */
	uint32_t reserved;
};

struct hcomm_end {
	struct hcomm_terms terms;
	/* The one after the last notify says that this end has imported all of the other's. */
	uint32_t counters[HCOMM_CHANNEL_NOTIFIES + 1];
	SHIM_ARRAY(struct hcomm_ticket) tickets;
};

/* endpoint_channel.c and peer_channel.c each extend this, as the first member of a struct. */
struct hcomm_channel {
	struct shim_object object;
	struct hcomm_domain *domain; /* referenced */
	TAILQ_ENTRY(hcomm_channel) in_domain;
	LIST_ENTRY(hcomm_channel) of_peer; /* Only a communicator's channel is on that list. */
	bool destroyed; /* The domain's lock guards it. */
	CommEngine engine;
	enum ferry_link link;
	struct shim_stream *stream; /* Only a CPU channel has one. It is referenced. */
	char peer_name[80]; /* "rank 1" */
	struct hcomm_end local;
	struct hcomm_connection *connection; /* It exists while the channel connects. */
	struct shim_group group; /* An endpoint's channel meets its peer in this. */

	/* Once this is set, with release ordering, the rest is constant. */
	bool ready;
	struct hcomm_end peer;
	/*
	 * A communicator's channel opens a window for each of the peer's tickets, and lists their
	 * ranges and tags for the program. With an endpoint, the program opens the windows.
	 */
	uint32_t window_count;
	struct hcomm_window **windows;
	CommMem *ranges;
	char **tags;
};

/* Gives the ThreadHandle of a Thread, or the ChannelHandle of a channel. */
#define hcomm_handle(pointer) ((uint64_t)(uintptr_t)(pointer)->object.handle)

/* Does shim_need() for two arguments. */
#define hcomm_need_both(first, second) (shim_need(first) ?: shim_need(second))

/* Tells whether @range has the byte at @address, and all @length bytes from there. */
static inline bool hcomm_range_has(const CommMem *range, const void *address, uint64_t length)
{
	uint64_t offset = (uintptr_t)address - (uintptr_t)range->addr;

	return offset < range->size && length <= range->size - offset;
}

/* Turns a timeout in seconds into a deadline. Zero means that there is none. */
static inline uint64_t hcomm_deadline(uint32_t seconds)
{
	return seconds ? shim_now() + seconds * NSEC_PER_SEC : FERRY_FOREVER;
}

/* diagnostics.c */

/* An error from which this has been subtracted is HCCL's, and gets HCCL's code and wording. */
#define HCOMM_BLAME_HCCL (1 << 28)

/* Reports the failure @err, and returns its code. The message names @call, and the batch @tag. */
HcclResult hcomm_report(const char *call, const char *tag, int err) __attribute__((cold));

/* Ends an exported function, under its own name and that of the thread's open batch. */
#define hcomm_result(err) hcomm_result_as(__func__, err)

/* Sets the cause if a wait for @notify explains the errno @error. @status is its counter's. */
bool hcomm_explain_notify(const char *notify, int error, uint64_t seconds, int status);

/* check.c */

/* Refuses an engine that is not among the HCOMM_ENGINE() bits in @accepted, with -EINVAL. */
int hcomm_check_engine(CommEngine engine, uint32_t accepted);

/* Refuses the tag of memory or of a context with -SHIM_ENULL, or with -EINVAL if it is too long. */
int hcomm_check_tag(const char *tag);

/* Refuses a descriptor that did not go through the initialiser @init, which stores @magic. */
int hcomm_check_header(const CommAbiHeader *header, uint32_t magic, const char *init);

/* tags.c */

/* The name of a batch. Only tags.c may use the members after the number. */
struct hcomm_tag {
	const char *name;
	uint32_t number; /* It goes into the extra bits of cookies, and is never zero. */
	uint32_t users;
	struct ferry_tag_stats stats;
	TAILQ_ENTRY(hcomm_tag) idle;
};

/* Finds or makes a tag, which is not forgotten until it is put. Returns NULL without memory. */
struct hcomm_tag *hcomm_tag_get(const char *name);

/* Puts a tag, and adds @done to its statistics. */
void hcomm_tag_put(struct hcomm_tag *tag, const struct ferry_tag_stats *done);

/* Returns the tag in a cookie, or NULL. The text is valid until the thread's next call. */
const char *hcomm_tag_of_cookie(uint64_t cookie);

/* batch_mode.c */

/* Returns the precedent of this thread's open batch, or NULL if none is open. */
struct hcomm_precedent *hcomm_batch_precedent(void);

/* Does hcomm_issue() for a copy that follows that precedent. */
int hcomm_defer_copy(struct hcomm_precedent *precedent, struct ferry_op op);

/* Returns the tag of this thread's open batch, "" if that has none, or NULL if none is open. */
const char *hcomm_batch_tag(void);

/* This serves hcomm_result(). */
static inline HcclResult hcomm_result_as(const char *call, int err)
{
	return likely(!err) ? HCCL_SUCCESS : hcomm_report(call, hcomm_batch_tag(), err);
}

/*
 * Defers the operations of one call if this thread has a batch open, and otherwise submits them.
 * Most products refuse to submit a @transfer, with -EOPNOTSUPP. -E2BIG: the batch is full.
 */
int hcomm_issue(struct shim_stream *stream, struct ferry_op *ops, uint32_t count, bool transfer);

/* Drops the open batch, and fails its signals. It returns -EINPROGRESS if there was one. */
int hcomm_batch_abandon(void);

/* Frees the batch of a thread that ends, and prints a line if it was open. */
void hcomm_batch_thread_ends(void);

/* kernel.c */

/* Arranges that this thread's batch and acquired communicators are given up when it ends. */
int hcomm_watch_thread(void);

/* queue.c */

/*
 * Makes a stream that the program cannot see, with a reference. It stops at a failure, so that a
 * notify in a later batch never announces data that did not arrive.
 */
int hcomm_queue_create(uint32_t device, struct shim_stream **stream);

/*
 * Takes a failure in the batches up to @position, so that it can be told as the cause of another,
 * or returns zero. The queue stays stopped until hcomm_queue_sync(), which does not tell it again.
 */
int hcomm_queue_take_cause(struct shim_stream *stream, uint64_t position);

/* Does shim_stream_sync(), and lets the queue go on after a failure. */
int hcomm_queue_sync(struct shim_stream *stream, uint64_t deadline);

/*
 * Lets the work finish as long as it makes progress, and cancels it when it stands still. Queues
 * that end together share one *deadline, which starts as zero. The caller keeps its reference.
 */
void hcomm_queue_destroy(struct shim_stream *stream, uint64_t *deadline);

/* thread.c */

/*
 * Makes a Thread without notifies. With a NULL @stream it gets a queue on @device. The caller gets
 * no reference, and may use the Thread until hcomm_thread_destroy().
 */
int hcomm_thread_create(const struct hcomm_resources *owner, CommEngine engine, uint32_t device,
			struct shim_stream *stream, struct hcomm_thread **thread);

/* Finds a Thread, with a reference. Fails with -SHIM_ENULL or -EINVAL. */
int hcomm_thread_get(ThreadHandle handle, struct hcomm_thread **thread);

/* Retires the handle, and destroys the Thread's queue as hcomm_queue_destroy() does. */
void hcomm_thread_destroy(struct hcomm_thread *thread, uint64_t *deadline);

/* Fails unless there is at least one handle, and each is a Thread of @owner, which may be NULL. */
int hcomm_check_threads(const ThreadHandle *handles, uint32_t count,
			const struct hcomm_resources *owner);

/* Raises the number of notifies to at least @count. */
int hcomm_thread_reserve_notifies(struct hcomm_thread *thread, uint32_t count);

/* Gives a notify's counter. @recorder is the Thread that is about to record it, or NULL. */
int hcomm_thread_notify(struct hcomm_thread *thread, uint32_t index,
			const struct hcomm_thread *recorder, uint32_t *counter);

/* Returns the Thread that has @counter as its notify *index, with a reference, or NULL. */
struct hcomm_thread *hcomm_thread_of_notify(uint32_t counter, uint32_t *index);

/* Extends the cause with the failure of the Thread that should have recorded this notify. */
void hcomm_thread_add_root_cause(struct hcomm_thread *waiter, uint32_t index);

/* memory.c */

/* Sets up a zeroed domain. It needs hcomm_domain_release() even if this fails. */
int hcomm_domain_init(struct hcomm_domain *domain, uint32_t device);

/* Unregisters all of a domain's memory, which revokes the peers' windows onto it. */
void hcomm_domain_revoke(struct hcomm_domain *domain);

/* Frees the domain's memory and windows, and then the struct that begins with it. */
void hcomm_domain_release(void *domain);

/* Finds memory that @domain has registered, with a reference. Fails with -SHIM_ENULL or -EINVAL. */
int hcomm_memory_get(const struct hcomm_domain *domain, void *handle, struct hcomm_memory **memory);

/* Allocates and registers the staging buffer, unless that is done. The domain must be locked. */
int hcomm_need_staging(struct hcomm_resources *resources);

/* Makes an operand of registered memory, which may be pageable. Fails with -ENOENT. */
int hcomm_resolve_registered(struct hcomm_domain *domain, const void *address, uint64_t length,
			     enum shim_access access, struct shim_span *span);

/* window.c */

/* Opens a window for each of the peer's tickets. -ENOKEY: the peer has withdrawn one. */
int hcomm_open_windows(struct hcomm_channel *channel);

/* These close the windows of a channel or a domain that is being freed, whatever uses them. */
void hcomm_close_windows(struct hcomm_channel *channel);
void hcomm_close_domain_windows(struct hcomm_domain *domain);

/* Tells whether an end of a channel exposes the memory of @ticket. */
bool hcomm_end_exposes(const struct hcomm_end *end, const struct hcomm_ticket *ticket);

/* Does shim_resolve() for work on @device, but refuses windows and other devices with -EINVAL. */
int hcomm_resolve_local(uint32_t device, const void *address, uint64_t length,
			enum shim_access access, struct shim_span *span);

/* Makes an operand in the peer's memory, whose address there must be a multiple of @alignment. */
int hcomm_resolve_remote(const struct hcomm_channel *channel, const void *address, uint64_t length,
			 uint32_t alignment, struct shim_span *span);

/* channel.c */

struct hcomm_channel_config {
	CommEngine engine;
	struct hcomm_terms terms;
	enum ferry_link topology; /* It joins the two ends, unless the protocol has a link. */
	char peer_name[80];
};

/* These refuse what no channel of this product can be, with -EINVAL or -EOPNOTSUPP. */
int hcomm_check_protocol(CommProtocol protocol);
int hcomm_check_channel_config(const struct hcomm_channel_config *config);

/*
 * Adds a channel to a locked domain, at the start of @size zeroed bytes. The caller gets no
 * reference. Whenever *channel has been set, even on failure, it needs hcomm_channel_destroy().
 */
int hcomm_channel_create(struct hcomm_domain *domain, const struct hcomm_channel_config *config,
			 size_t size, struct hcomm_channel **channel);

/* Finds a channel, with a reference. Fails with -SHIM_ENULL or -EINVAL. */
int hcomm_channel_get(ChannelHandle handle, struct hcomm_channel **channel);

/* Exposes registered memory on a channel that has not begun to connect. */
int hcomm_channel_expose(struct hcomm_channel *channel, void *const *handles, uint32_t count);

/* Destroys a channel of a locked domain, unless that is done. Its queue gets @deadline. */
void hcomm_channel_destroy(struct hcomm_channel *channel, uint64_t *deadline);

/* Locks a domain, and destroys all of its channels. */
void hcomm_destroy_channels(struct hcomm_domain *domain, uint64_t *deadline);

/* Gives the counter of a notify at either end. Fails with -EINVAL. */
int hcomm_channel_notify(const struct hcomm_channel *channel, const struct hcomm_end *end,
			 uint32_t index, uint32_t *counter);

/* Writes a name for messages if @counter is a notify of some channel, and otherwise nothing. */
void hcomm_channel_name_notify(uint32_t counter, char *name, size_t size);

/* connect.c */

/* Where the two ends of a channel meet. */
struct hcomm_meeting {
	const struct shim_group *group;
	uint32_t peer; /* It may be the group's own rank, and then the channel meets itself. */
	uint8_t lane;
	uint64_t timeout_ns;
	enum hcomm_call call;
};

/* Begins to connect. Only one channel at a time may connect to a peer on one lane. */
int hcomm_connect_start(struct hcomm_channel *channel, const struct hcomm_meeting *meeting);

/* Waits until @deadline. Returns -EINPROGRESS, or else the result, which ends the attempt. */
int hcomm_connect_advance(struct hcomm_channel *channel, uint64_t deadline);

/* Ends the attempt, if there is one. The cause is kept. */
void hcomm_connect_cancel(struct hcomm_channel *channel);

/* endpoint.c */

/* Finds an endpoint's domain, with a reference. Fails with -EOPNOTSUPP, -SHIM_ENULL or -EINVAL. */
int hcomm_endpoint_get(EndpointHandle handle, struct hcomm_domain **domain);

/* resources.c */

/* Gives the resources of a communicator that the caller is using. The first call makes them. */
int hcomm_resources_of(struct hccl_comm *comm, struct hcomm_resources **resources);

/* Begins a use of a communicator, and gives its resources with their domain locked. */
int hcomm_enter(HcclComm handle, struct hcomm_resources **resources);

/* Undoes hcomm_enter(), unless *resources is NULL. */
void hcomm_leave(struct hcomm_resources **resources);

/* Does that for a variable at the end of the block. */
#define HCOMM_AUTO __attribute__((cleanup(hcomm_leave)))

/* context.c */

/* Allocates device memory that the program gets a pointer to, and so might free by mistake. */
int hcomm_alloc_device(struct hcomm_resources *resources, uint64_t size, void **memory);

/* Frees such memory in a teardown. It may warn, but never refuses. */
void hcomm_free_device(const struct hcomm_resources *resources, void *memory);

/* Frees all engine contexts in that way. */
void hcomm_destroy_contexts(struct hcomm_resources *resources);

/* rank_graph.c */

/* Fills in the topology of new resources. */
void hcomm_list_layers(struct hcomm_resources *resources);

/* route.c */

/* The Thread and the channel of a data call, either of which it may lack. Both are referenced. */
struct hcomm_route {
	struct hcomm_thread *thread;
	struct hcomm_channel *channel;
	struct shim_stream *stream; /* It is the Thread's, or else the channel's. */
};

/* Drops the references of a route, which may be empty. */
static inline void hcomm_route_release(struct hcomm_route *route)
{
	if (route->thread)
		shim_object_put(route->thread);
	if (route->channel)
		shim_object_put(route->channel);
}

/* Declares an empty route that is released at the end of the block. */
#define HCOMM_ROUTE(name) \
	struct hcomm_route name __attribute__((cleanup(hcomm_route_release))) = { 0 }

/* Finds a Thread alone. -ECANCELED: ACL_STOP_ON_FAILURE has stopped its context. */
int hcomm_route_local(struct hcomm_route *route, ThreadHandle thread);

/* Finds a channel, and a Thread on its device. -ENOTCONN: the channel is not connected. */
int hcomm_route_remote(struct hcomm_route *route, ThreadHandle thread, ChannelHandle channel);

/* Finds a channel alone. -EOPNOTSUPP: it is not of COMM_ENGINE_CPU, and so has no queue. */
int hcomm_route_host(struct hcomm_route *route, ChannelHandle channel);

/* Does as hcomm_route_remote(), but a channel of COMM_ENGINE_CPU may also come with Thread 0. */
int hcomm_route_either(struct hcomm_route *route, ThreadHandle thread, ChannelHandle channel);

/* other_hosts.c */

#define HCOMM_NOT_BETWEEN_HOSTS "Ferry does not make HCOMM channels between hosts"

/* Fails with -EOPNOTSUPP, and says that @peer is on another host. */
int hcomm_refuse_remote(const char *peer);

/* Returns the COMM_ADDR_TYPE_ID address of a rank, as this rank sees it. */
uint32_t hcomm_address_id(const struct hccl_comm *comm, uint32_t rank);

/* Tells whether an address is known to be another host's. */
bool hcomm_is_remote_address(const CommAddr *address);

#endif
