/* SPDX-License-Identifier: MIT */
/*
 * hccl/ translates HCCL's calls into those of core/comm. A *communicator* is one rank of a group,
 * with a name and settings. It joins its group when it is made, and is *ready* once it has met the
 * other ranks. A call that queues work makes one batch, whose cookies name the call and the
 * communicator. Between HcclGroupStart() and HcclGroupEnd(), which have nothing to do with the
 * driver's groups, a thread's calls are *deferred*.
 *
 * -EINVAL becomes HCCL_E_PARA, -SHIM_ENULL becomes HCCL_E_PTR, and -EOPNOTSUPP becomes
 * HCCL_E_NOT_SUPPORT. diagnostics.c has the whole table.
 *
 * A communicator's lock comes before publish_lock (comm.c), while a sub-communicator is made. The
 * core is called under both, and work is queued under the first. Neither is held together with the
 * lock of a communicator's sequence. extension_lock belongs to hcomm/, and is never taken here.
 * Nothing is taken under index_lock (index.c).
 */
#ifndef SHIM_HCCL_PRIVATE_H
#define SHIM_HCCL_PRIVATE_H

#include <hccl/hccl.h>

#include "acl/runtime.h"
#include "core/base/json.h"
#include "core/comm/hosts.h"
#include "hccl/comm.h"

/* Makes an error that becomes @code. It is for the codes that no errno of the core's may become. */
#define HCCL_ERROR(code) (-(SHIM_ENULL + (code)))

/* An error from which this has been subtracted is reported by ACL, and becomes HCCL_E_RUNTIME. */
#define HCCL_BLAME_ACL (1 << 24)

/* Does as acl_current_device(), whose failure must also become the thread's last ACL error. */
static inline int hccl_current_device(uint32_t *device)
{
	int err = acl_current_device(device);

	return err ? err - HCCL_BLAME_ACL : 0;
}

/* Ends an exported function that has found a fault itself. The arguments are shim_fail()'s. */
#define hccl_fail(err, ...) hccl_report(__func__, shim_fail(err, __VA_ARGS__))

/* These calls queue work, so cookies name them. */
enum hccl_call_id {
	HCCL_CALL_SEND,
	HCCL_CALL_RECV,
	HCCL_CALL_BATCH_SEND_RECV,
	HCCL_CALL_GROUP_END,
	HCCL_CALL_COLLECTIVE, /* Each collective is this plus its enum shim_collective_kind. */
	HCCL_CALLS = HCCL_CALL_COLLECTIVE + SHIM_COLLECTIVE_KINDS,
};

/* One such call while it is under way. */
struct hccl_call {
	enum hccl_call_id id;
	struct hccl_comm *comm;
	struct shim_stream *stream;
	uint64_t timeout_ns; /* Each of its operations may wait this long for a peer. */
};

/* index.c */

/* Enter a communicator that has its handle, and take it out before that is retired. -ENOMEM. */
int hccl_index_add(struct hccl_comm *comm);
void hccl_index_remove(struct hccl_comm *comm);

/* Returns the live communicator with this serial, with a reference for SHIM_AUTO, or NULL. */
struct hccl_comm *hccl_comm_of_serial(uint32_t serial);

/* Returns in that way the oldest with @name that @matches accepts. NULL accepts any. */
struct hccl_comm *hccl_comm_of_name(const char *name,
				    bool (*matches)(const struct hccl_comm *comm, const void *key),
				    const void *key);

/* comm.c */

/*
 * Joins the group of a communicator from malloc(), and gives it a handle. It takes publish_lock,
 * and frees the communicator if it fails.
 */
int hccl_comm_publish(struct hccl_comm *comm);

/* Does as hccl_comm_get(), but also finds a communicator that is not ready. */
int hccl_comm_get_any(HcclComm handle, struct hccl_comm **comm);

/* Destroys a communicator at once. It fails if the handle is stale, or if a call is using it. */
int hccl_comm_destroy(HcclComm handle);

/* This serves only HCCL_AUTO. */
static inline void hccl_comm_put_variable(struct hccl_comm **comm)
{
	if (*comm)
		hccl_comm_put(*comm);
}

/* Puts the variable's communicator, if it has one, at the end of the block. */
#define HCCL_AUTO __attribute__((cleanup(hccl_comm_put_variable)))

/* Finds and checks a call's communicator and stream. It also fails as acl_check_stream() does. */
int hccl_call_begin(struct hccl_call *call, HcclComm comm, aclrtStream stream);

/* Puts what hccl_call_begin() has found, even if that failed or never ran. */
void hccl_call_end(struct hccl_call *call);

/* Declares a call that ends with the block. */
#define HCCL_CALL(name, call_id) \
	struct hccl_call name __attribute__((cleanup(hccl_call_end))) = { .id = (call_id) }

/* Returns the cookie for an operation of a call that has begun. */
static inline uint64_t hccl_cookie(const struct hccl_call *call, uint32_t item)
{
	return shim_cookie_with_extra(shim_cookie(SHIM_API_HCCL, call->id, item),
				      call->comm->serial);
}

/* Refuses a rank outside the communicator with -EINVAL. The cause calls it the @role. */
static inline int hccl_check_rank(const struct hccl_comm *comm, uint32_t rank, const char *role)
{
	if (likely(rank < comm->group.size))
		return 0;
	return shim_fail(-EINVAL, "the %s is rank %u, but the communicator has ranks 0 to %u", role,
			 rank, comm->group.size - 1);
}

/* types.c */

/* Return names for messages. They take any number. */
const char *hccl_type_name(uint64_t type);
const char *hccl_reduction_name(uint32_t reduction);

/* This serves only hccl_check_type(). */
int hccl_check_rare_type(uint32_t type, bool collective);

/* Refuses a type that the product cannot move with -EOPNOTSUPP. All move those below int128. */
static inline int hccl_check_type(uint32_t type, bool collective)
{
	return likely(type < HCCL_DATA_TYPE_INT128) ? 0 : hccl_check_rare_type(type, collective);
}

/* Sets a collective's mode and element from its checked type. Fails with -EOPNOTSUPP. */
int hccl_set_reduction(enum shim_collective_kind kind, struct shim_collective *collective);

/* settings.c */

/*
 * Applies the environment, and then @config unless it is NULL. The name changes only if the config
 * has one. Fails with -EINVAL.
 */
int hccl_read_settings(struct hccl_comm *comm, const HcclCommConfig *config);

/* Fails with -EINVAL if the settings digest of rank @peer differs from this rank's. */
int hccl_compare_settings(const struct hccl_comm *comm, uint32_t peer, uint64_t digest);

/* table_keys.c */

#define HCCL_MAX_DOUBTS 8

/*
 * The place in a rank table that is being read, and the *doubts* so far: what a card would refuse.
 */
struct hccl_table_reader {
	char where[128]; /* It names the object being read: "server_list[0].device[1]." */
	size_t doubt_count; /* It may exceed HCCL_MAX_DOUBTS. */
	char doubts[HCCL_MAX_DOUBTS][256];
};

/* Remembers a doubt about a key of the present object. The text begins with that key. */
void hccl_table_doubt(struct hccl_table_reader *reader, const char *format, ...) SHIM_PRINTF(2, 3);

/* Fails with -EINVAL, because @key is missing or its @value is not what is @expected. */
int hccl_table_bad_key(const struct hccl_table_reader *reader, const char *key, const json_t *value,
		       const char *expected);

/* Reads a number, or a string that spells one in decimal, whatever the locale. */
bool hccl_table_number(const json_t *value, double *number);

/* These read a key of @object, or fail with -EINVAL and name it. A list must have entries. */
int hccl_table_integer(const struct hccl_table_reader *reader, const json_t *object,
		       const char *key, uint32_t *integer);
int hccl_table_list(const struct hccl_table_reader *reader, const json_t *object, const char *key,
		    const json_t **list);

/* Fails with -EINVAL unless @key gives the length of the list at @list_key. */
int hccl_table_check_length(const struct hccl_table_reader *reader, const json_t *object,
			    const char *key, const char *list_key);

/* Remembers a doubt if @key has a value, and that is no IP address. */
void hccl_table_check_address(struct hccl_table_reader *reader, const json_t *object,
			      const char *key);

/* Adds a key to a hash. A number hashes as its string does, and an empty value as a missing one. */
uint64_t hccl_table_hash(uint64_t hash, const char *key, const json_t *value);

/* rank_table.c */

struct hccl_rank_table {
	uint32_t size;
	uint32_t *servers; /* It has the index of each rank's server. */
	uint64_t digest; /* It depends on what the table says, and not on how it was written. */
	json_t *addresses; /* Its keys are the addresses of the servers that have one. */
	/* These are those of rank 0's server and of the caller's. They may be empty. */
	char root_ip[INET6_ADDRSTRLEN];
	char own_ip[INET6_ADDRSTRLEN];
};

/*
 * Reads a rank table for @rank, which runs on the physical @device, and warns of what a card would
 * refuse. Unless it fails, the caller frees the table.
 */
int hccl_read_rank_table(const char *path, uint32_t rank, uint32_t device,
			 struct hccl_rank_table *table);
void hccl_free_rank_table(struct hccl_rank_table *table);

/* network.c */

/* Gives the interface that the environment names. Returns false without one, or after a warning. */
bool hccl_named_interface(struct shim_interface *interface);

/* Gives the ports at which a root with the address @ip may listen. */
void hccl_root_at(const char *ip, struct shim_root *root);

/* Prints the cause as a warning. It is never an error, because the job may have only one host. */
void hccl_warn_of_network(void);

/* root_info.c */

struct hccl_root_info {
	char token[sizeof((struct hccl_identity){ 0 }.origin)];
	uint64_t host; /* It was made there. */
	struct shim_root root;
};

/* Makes root info that no other host can use. */
int hccl_make_token(struct hccl_root_info *info);

/* Fails with -EINVAL unless @text is from HcclGetRootInfo(). */
int hccl_read_root_info(const HcclRootInfo *text, struct hccl_root_info *info);

/* Writes the name that a communicator gets by default. */
void hccl_name_after_token(const struct hccl_root_info *info, char name[COMM_NAME_MAX_LENGTH]);

/* invitation.c */

/* These let a rank that has joined meet those of other hosts, or fail if it needs to and cannot. */
int hccl_invite_by_root_info(struct shim_group *group, const struct hccl_root_info *info);
int hccl_invite_by_table(struct shim_group *group, const struct hccl_rank_table *table,
			 const char *origin);

/* point_to_point.c */

/* Checks all items, and queues them as one step. A cause names the item at fault. */
int hccl_submit_items(const struct hccl_call *call, const HcclSendRecvItem *items, uint32_t count);

/* group.c */

/* These serve only hccl_in_group(). The second is cheaper to read, and is usually zero. */
extern __thread unsigned int hccl_group_depth;
extern unsigned int hccl_open_groups;

/* Tells whether this thread is between HcclGroupStart() and HcclGroupEnd(). */
static inline bool hccl_in_group(void)
{
	return unlikely(__atomic_load_n(&hccl_open_groups, __ATOMIC_RELAXED)) && hccl_group_depth;
}

/*
 * These defer a checked call until HcclGroupEnd(). They fail with -ENOMEM, or with -EOPNOTSUPP if
 * the group has calls of another of the three kinds.
 */

/* Defers @action, which connects a new communicator or is hccl_comm_destroy(). */
int hccl_defer_action(int (*action)(HcclComm handle), HcclComm handle);

/* Defers a send or a receive. */
int hccl_defer_item(const struct hccl_call *call, const HcclSendRecvItem *item);

/* Defers a copy of a planned batch, if the product allows it. Those with more @bytes run first. */
int hccl_defer_collective(const struct hccl_call *call, const struct shim_batch *batch,
			  uint64_t bytes);

#endif
