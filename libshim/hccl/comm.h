/* SPDX-License-Identifier: MIT */
#ifndef SHIM_HCCL_COMM_H
#define SHIM_HCCL_COMM_H

#include "core/stream/stream.h"

/* The communicator, as the hccl and hcomm folders see it. */

#include <hccl/hccl_types.h>

#define HCCL_LARGE_COMM_STREAMS 3

/* Lanes of the communicator's group. */
enum hccl_lane {
	HCCL_LANE_POINT_TO_POINT,
	HCCL_LANE_COLLECTIVE,
	HCCL_LANE_HCOMM, /* and all above it: one for each CommEngine */
};

struct hccl_peer {
	uint32_t device; /* as the driver numbers it */
	uint32_t server; /* its index in the rank table, or zero */
	uint8_t link; /* the enum ferry_link from this rank to the peer */
	bool unreachable; /* no path joins the two devices: see hccl_check_path() */
};

/* What the ranks of one communicator have in common. It is the token of its group. */
struct hccl_identity {
	char origin[40]; /* from the root info or the rank table */
	uint64_t sub_id; /* this and the next two tell sub-communicators apart */
	uint64_t sub_members;
	uint64_t sub_generation;
};

struct hccl_comm {
	/* Constant once hccl_comm_get() gives the communicator out. object.handle is the HcclComm. */
	struct shim_object object;
	uint32_t group; /* the driver's handle */
	uint32_t rank;
	uint32_t size;
	uint32_t device; /* as the driver numbers it */
	struct hccl_peer *peers; /* by rank, this one included */
	char name[COMM_NAME_MAX_LENGTH];
	uint64_t buffer_bytes; /* HCCL_BUFFSIZE, not doubled */
	uint64_t connect_timeout_ns;
	uint64_t exec_timeout_ns; /* zero for no limit */

	/*
	 * The hcomm folder's own. HcclCommDestroy() calls the destructor, if there is one, when no
	 * thread uses the communicator any more and before it leaves the group.
	 */
	pthread_mutex_t extension_lock;
	void *extension;
	void (*destroy_extension)(void *extension);

	/* The rest is the hccl folder's own. */
	struct hccl_identity identity;
	HcclComm parent; /* of a sub-communicator */
	uint32_t serial; /* names it in cookies */
	uint64_t note; /* the settings on which the ranks must agree */
	bool use_roce;

	/* Atomic. */
	int users; /* calls under way, or -1 once it is being destroyed */
	bool ready; /* its creation has ended */
	bool complete; /* every rank is known to have joined */
	bool failed; /* an operation has failed */

	pthread_mutex_t lock; /* for the remaining fields */
	struct shim_mark last_collective;
	struct shim_mark running_batches[HCCL_LARGE_COMM_STREAMS];
	uint32_t scratch; /* a driver buffer, made on first use */
	struct hccl_identity *children; /* the latest generation of each sub-communicator */
	size_t child_count;
};

/*
 * Turn a handle or a name into a communicator, which HcclCommDestroy() then refuses to destroy
 * until hccl_comm_put(). A failure is reported in the name of @call: HCCL_E_PTR for NULL,
 * HCCL_E_PARA for a stale handle, HCCL_E_NOT_FOUND for an unknown name. Where threads are ranks,
 * several share a name, and the one on the calling thread's device is preferred.
 */
HcclResult hccl_comm_get(const char *call, HcclComm handle, struct hccl_comm **comm);
HcclResult hccl_comm_get_by_name(const char *call, const char *name, struct hccl_comm **comm);
void hccl_comm_put(struct hccl_comm *comm);

/* Reports EI0010, with the remedy, if the product has no path from this rank to @peer. */
HcclResult hccl_check_path(const char *call, const struct hccl_comm *comm, uint32_t peer);

/* The link between two devices of one server, as this communicator is set up. */
enum ferry_link hccl_link_between(const struct hccl_comm *comm, uint32_t device, uint32_t peer);

/* HCCL_CONNECT_TIMEOUT, or its default. -EINVAL, with a cause. */
int hccl_connect_timeout(uint64_t *nanoseconds);

struct hccl_type {
	const char *name;
	uint8_t bytes;
	uint8_t element; /* an enum ferry_element; FERRY_ELEMENT_NONE if the driver has none */
};

#define HCCL_TYPES (HCCL_DATA_TYPE_FP8E8M0 + 1)

extern const struct hccl_type hccl_types[HCCL_TYPES];

/* NULL if @type is no HcclDataType. It does not ask whether the product has the type. */
static inline const struct hccl_type *hccl_type(uint32_t type)
{
	return type < HCCL_TYPES && hccl_types[type].name ? &hccl_types[type] : NULL;
}

#endif
