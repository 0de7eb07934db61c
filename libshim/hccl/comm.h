/* SPDX-License-Identifier: MIT */
/*
 * What HCOMM uses of HCCL: the communicator and the data types.
 *
 * The functions follow core/base/error.h. Only hccl_result() knows the codes of their failures.
 */
#ifndef SHIM_HCCL_COMM_H
#define SHIM_HCCL_COMM_H

#include <hccl/hccl_types.h>

#include "core/base/array.h"
#include "core/comm/collective.h"

/* On some products, a large communicator runs batches on only this many streams at once. */
#define HCCL_LARGE_COMM_STREAMS 3

/* What the ranks of one communicator have in common. It is the token of their group. */
struct hccl_identity {
	char origin[40]; /* It comes from the root info or the rank table. */
	uint64_t sub_id; /* This and the next two tell sub-communicators apart. */
	uint64_t sub_members;
	uint64_t sub_generation;
};

struct hccl_comm {
	/* These are constant once hccl_comm_get() gives them out. object.handle is the HcclComm. */
	struct shim_object object;
	struct shim_group group;
	char name[COMM_NAME_MAX_LENGTH];
	uint64_t buffer_bytes; /* This is HCCL_BUFFSIZE. HCOMM's staging buffer has twice that. */
	uint64_t connect_timeout_ns;
	uint64_t exec_timeout_ns; /* Zero means no limit. */

	/*
	 * These belong to hcomm/. HcclCommDestroy() calls the destructor, if there is one, once no
	 * thread uses the communicator and before it leaves the group.
	 */
	pthread_mutex_t extension_lock;
	void *extension;
	void (*destroy_extension)(void *extension);

	/* The rest belongs to hccl/. */
	struct hccl_identity identity;
	HcclComm parent; /* Only a sub-communicator has one. */
	uint32_t serial; /* It names the communicator in cookies. */
	struct hccl_comm *namesake; /* This is the next of the same name, for index.c. */
	uint64_t settings_digest; /* It sums up the settings on which the ranks must agree. */
	struct shim_sequence collectives;

	/* These are atomic. */
	int users; /* This many calls are under way. It is -1 once destruction has begun. */
	bool ready; /* Its creation has ended. */
	bool complete; /* Every rank is known to have joined. */
	bool failed; /* An operation has failed, or a rank has died. */

	pthread_mutex_t lock; /* It guards the next two. */
	struct shim_mark running_batches[HCCL_LARGE_COMM_STREAMS];
	/* Each sub-communicator that was made has the identity here that it gets next time. */
	SHIM_ARRAY(struct hccl_identity) children;

	struct shim_peer peers[]; /* group.peers points here. */
};

/* Reports the failure @err under the name @call, and returns HCCL's code for it. */
HcclResult hccl_report(const char *call, int err) __attribute__((cold));

/* Does the same, but returns HCCL_SUCCESS for zero. */
static inline HcclResult hccl_result_as(const char *call, int err)
{
	return likely(!err) ? HCCL_SUCCESS : hccl_report(call, err);
}

/* Ends an exported function, under its own name. */
#define hccl_result(err) hccl_result_as(__func__, err)

/*
 * Finds a communicator that is ready. HcclCommDestroy() then refuses it until hccl_comm_put().
 * Fails with -SHIM_ENULL, with -EINVAL for a stale handle, or because HcclGroupEnd() has yet to
 * make it.
 */
int hccl_comm_get(HcclComm handle, struct hccl_comm **comm);

/*
 * Does the same by name. Where threads are ranks, several communicators share a name, and the one
 * on the calling thread's device is preferred.
 */
int hccl_comm_get_by_name(const char *name, struct hccl_comm **comm);

/* Ends a use that one of those two has begun. */
void hccl_comm_put(struct hccl_comm *comm);

/* Fails if no link joins this rank and @peer. The cause has EI0010 and the remedy. */
int hccl_check_path(const struct hccl_comm *comm, uint32_t peer);

/* Gives HCCL_CONNECT_TIMEOUT, or its default. Fails with -EINVAL. */
int hccl_connect_timeout(uint64_t *nanoseconds);

struct hccl_type {
	const char *name;
	uint8_t bytes;
	uint8_t element; /* This enum ferry_element is FERRY_ELEMENT_NONE if the driver has none. */
};

#define HCCL_TYPES (HCCL_DATA_TYPE_FP8E8M0 + 1)

extern const struct hccl_type hccl_types[HCCL_TYPES];

/* Returns NULL if @type is no HcclDataType. It does not ask whether the product has the type. */
static inline const struct hccl_type *hccl_type(uint32_t type)
{
	return type < HCCL_TYPES && hccl_types[type].name ? &hccl_types[type] : NULL;
}

#endif
