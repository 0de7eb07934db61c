/* SPDX-License-Identifier: MIT */
/*
 * One rank's membership of a group of the driver's. Whoever builds a send, a receive or an
 * agreement does it through this module, which alone knows how such an operation names its group
 * and its peer.
 */
#ifndef SHIM_CORE_COMM_GROUP_H
#define SHIM_CORE_COMM_GROUP_H

#include <sys/queue.h>

#include "core/comm/block.h"

/* Messages on different lanes never pair. */
enum shim_lane {
	SHIM_LANE_POINT_TO_POINT,
	SHIM_LANE_COLLECTIVE,
	SHIM_LANE_SPARE, /* This one and all above it are the front end's. */
};

/* The owner fills in all but the handle and the link, and then joins. */
struct shim_group {
	uint32_t handle; /* This is the driver's. It is zero unless the rank is a member. */
	uint32_t rank;
	uint32_t size;
	uint32_t device; /* The other ranks can read this physical device. */
	const char *name; /* Reports give it, unless it is NULL. */
	LIST_ENTRY(shim_group) link;
	/* Unrelated jobs could give the same token, so only this job's ranks may meet. */
	bool job_scoped;
	/* These belong to mailbox.c, and start as zeros. Whoever sets the first owns the others. */
	bool mailboxes_taken;
	uint32_t short_calls;
	struct shim_mailboxes *mailboxes;
	/* Only peers.h and the collectives need the rest. */
	bool use_roce; /* RoCE takes the place of PCIe between the modules of a server. */
	struct shim_peer *peers; /* They are indexed by rank, and include this one. */
	/* These belong to hosts.c, and start as zeros. At most one is set. */
	struct shim_meeting *meeting; /* The rank may yet find that others are on other hosts. */
	struct shim_layout *layout; /* It has found that. */
};

/*
 * What all ranks of a collective must give alike. The first four fields are the front end's own
 * numbers. A field that the collective does not have is zero.
 */
union shim_descriptor {
	struct {
		uint8_t call;
		uint8_t type;
		uint8_t receive_type;
		uint8_t reduction;
		uint32_t root;
		uint64_t count; /* Where there is an array of counts, this is their sum. */
		uint64_t counts_hash;
	};
	uint64_t words[3];
};

/*
 * Joins the group of all who give the same @token, of at most FERRY_TOKEN_BYTES. It waits for
 * nobody, and operations may be queued at once. The other ranks can read @note.
 *
 * -EEXIST: the rank is taken. -EBADE: the group has another size, which *found_size then gives.
 */
int shim_group_join(struct shim_group *group, const void *token, size_t token_bytes, uint64_t note,
		    uint32_t *found_size);

/* Leaves the group, if the rank is a member. No call may be using it. The cause is left alone. */
void shim_group_leave(struct shim_group *group);

/*
 * Waits until all ranks have joined. A deadline of 0 polls. -ETIME: the deadline has passed.
 * -EPIPE: a rank has left, so the group will never be complete.
 *
 * Unless @ranks is NULL, it gets an array that the caller always frees. That has the state of every
 * rank after success and after those two failures.
 */
int shim_group_wait(const struct shim_group *group, uint64_t deadline, struct ferry_rank **ranks);

/* Gives such an array at once, and unseen by observers. Returns NULL if it cannot. */
struct ferry_rank *shim_group_ranks(const struct shim_group *group);

/* Writes "rank 2" or "ranks 2, 5" for those of @ranks in @state, and returns how many they are. */
uint32_t shim_group_name_ranks(const struct shim_group *group, const struct ferry_rank *ranks,
			       enum ferry_rank_state state, char *text, size_t size);

/* Calls @visit for each membership of this process, none of which can end meanwhile. */
void shim_for_each_group(void (*visit)(const struct shim_group *group, void *context),
			 void *context);

/* Returns a hint at why a rank that is running may never join, or NULL. */
const char *shim_group_advice(const struct shim_group *group);

/* Adds that hint to the cause, which says that a rank did not join. */
void shim_group_add_advice(const struct shim_group *group);

/* Polls for the lowest rank from @first on that is in @state. Returns it, or FERRY_NO_RANK. */
uint32_t shim_group_find(const struct shim_group *group, enum ferry_rank_state state,
			 uint32_t first);

/* Makes @op, whose opcode is SEND or RECEIVE, carry @block to or from @peer. It sets no link. */
static inline void shim_group_set_message(const struct shim_group *group, struct ferry_op *op,
					  uint8_t lane, uint32_t peer, struct shim_block block)
{
	if (op->opcode == FERRY_OP_SEND) {
		op->dst = group->handle;
		op->dst_offset = peer;
		op->src = block.handle;
		op->src_offset = block.offset;
	} else {
		op->src = group->handle;
		op->src_offset = peer;
		op->dst = block.handle;
		op->dst_offset = block.offset;
	}
	op->lane = lane;
	op->length = block.bytes;
}

/* Returns the peer of a send or a receive. */
static inline uint32_t shim_message_peer(const struct ferry_op *op)
{
	return op->opcode == FERRY_OP_SEND ? op->dst_offset : op->src_offset;
}

/* Turns a rank's send to itself into a NOP, and the receive of the same length into a copy. */
void shim_messages_to_copy(struct ferry_op *send, struct ferry_op *receive);

/* Makes @op, whose opcode is AGREE, meet all ranks and compare @descriptor with theirs. */
static inline void shim_group_set_agreement(const struct shim_group *group, struct ferry_op *op,
					    const union shim_descriptor *descriptor)
{
	op->dst = group->handle;
	op->src_offset = descriptor->words[0];
	op->length = descriptor->words[1];
	op->value = descriptor->words[2];
}

/* Gives the two descriptors of an agreement that has failed with EBADE. */
void shim_read_disagreement(const struct ferry_queue_error *error, union shim_descriptor *ours,
			    union shim_descriptor *theirs);

#endif
