/* SPDX-License-Identifier: MIT */
#ifndef SHIM_HCCL_PRIVATE_H
#define SHIM_HCCL_PRIVATE_H

#include "core/base/error.h"
#include "core/memory/region.h"
#include "core/stream/batch.h"
#include "hccl/comm.h"

/*
 * What the files of this folder share. A function here that returns an HcclResult has only set the
 * cause of a failure; the entry point reports it, through hccl_finish().
 */

#include <inttypes.h>

#include <hccl/hccl.h>

#define HCCL_MAX_COUNT 0x7ffffffffULL

/* The calls that queue work, as cookies number them. */
enum hccl_call_id {
	HCCL_CALL_SEND,
	HCCL_CALL_RECV,
	HCCL_CALL_BATCH_SEND_RECV,
	HCCL_CALL_GROUP_END,
	HCCL_CALL_BARRIER,
	HCCL_CALL_ALL_REDUCE,
	HCCL_CALL_BROADCAST,
	HCCL_CALL_REDUCE,
	HCCL_CALL_ALL_GATHER,
	HCCL_CALL_REDUCE_SCATTER,
	HCCL_CALL_SCATTER,
	HCCL_CALL_ALL_TO_ALL,
	HCCL_CALL_ALL_GATHER_V,
	HCCL_CALL_REDUCE_SCATTER_V,
	HCCL_CALL_ALL_TO_ALL_V,
	HCCL_CALL_ALL_TO_ALL_VC,
	HCCL_CALLS,
};

static inline bool hccl_has_fixed_count(enum hccl_call_id id)
{
	return id >= HCCL_CALL_ALL_REDUCE && id <= HCCL_CALL_ALL_TO_ALL;
}

/* One such call while it is under way. */
struct hccl_call {
	enum hccl_call_id id;
	struct hccl_comm *comm;
	struct shim_stream *stream;
	uint64_t timeout_ns;
};

/* What all ranks of a collective must give alike. Fields that a call does not have are zero. */
union hccl_descriptor {
	struct {
		uint8_t call; /* an enum hccl_call_id */
		uint8_t type;
		uint8_t receive_type;
		uint8_t reduction;
		uint32_t root;
		uint64_t count; /* the sum, where there is an array of counts */
		uint64_t counts_hash;
	};
	uint64_t words[3];
};

static inline HcclResult hccl_need(const void *pointer, const char *name)
{
	return likely(pointer) ? HCCL_SUCCESS : shim_fail(HCCL_E_PTR, "%s is NULL", name);
}

/* diagnostics.c */

extern const char *const hccl_call_names[HCCL_CALLS];

HcclResult hccl_report(const char *call, HcclResult result) __attribute__((cold));

static inline HcclResult hccl_finish(const char *call, HcclResult result)
{
	if (unlikely(result != HCCL_SUCCESS))
		hccl_report(call, result);
	return result;
}

/* The code for a negative errno of the core. */
HcclResult hccl_code_of(int error);

static inline HcclResult hccl_from_errno(int error)
{
	return likely(!error) ? HCCL_SUCCESS : hccl_code_of(error);
}

/* For a stream's failure, as ACL numbers it. */
static inline HcclResult hccl_from_acl(int err)
{
	if (likely(!err))
		return HCCL_SUCCESS;
	return err == -ACL_ERROR_RT_TASK_TIMEOUT ? HCCL_E_TIMEOUT : HCCL_E_RUNTIME;
}

/* comm.c */

/* Lets a finished communicator be found. It is freed if that fails. */
HcclResult hccl_comm_publish(struct hccl_comm *comm);
/* Frees one that has not been published. */
void hccl_comm_free(void *comm);
/* As hccl_comm_get(), but without a report; the second also finds one that is not yet ready. */
HcclResult hccl_comm_find(HcclComm handle, struct hccl_comm **comm);
HcclResult hccl_comm_find_any(HcclComm handle, struct hccl_comm **comm);
/* With a reference for shim_object_put(), or NULL. */
struct hccl_comm *hccl_comm_of_cookie(uint64_t cookie);
HcclResult hccl_comm_destroy(HcclComm handle);
HcclResult hccl_need_path(const struct hccl_comm *comm, uint32_t peer);

/* Waits for all ranks as FERRY_IOCTL_GROUP_WAIT does. The caller frees *ranks. */
int hccl_comm_wait(const struct hccl_comm *comm, uint64_t deadline, struct ferry_rank **ranks);

static inline void hccl_comm_put_variable(struct hccl_comm **comm)
{
	if (*comm)
		hccl_comm_put(*comm);
}

/* Puts the variable's communicator, if it has one, at the end of the block. */
#define HCCL_AUTO __attribute__((cleanup(hccl_comm_put_variable)))

/* call.c */

HcclResult hccl_call_begin(struct hccl_call *call, HcclComm comm, aclrtStream stream);
void hccl_call_end(struct hccl_call *call);

/* Declares a call that ends with the block. */
#define HCCL_CALL(name, call_id) \
	struct hccl_call name __attribute__((cleanup(hccl_call_end))) = { .id = (call_id) }

static inline uint64_t hccl_cookie(const struct hccl_call *call, uint32_t item)
{
	return shim_cookie_with_extra(shim_cookie(SHIM_API_HCCL, call->id, item),
				      call->comm->serial);
}

static inline HcclResult hccl_check_count(uint64_t count)
{
	if (likely(count <= HCCL_MAX_COUNT))
		return HCCL_SUCCESS;
	return shim_fail(HCCL_E_PARA, "the count %" PRIu64 " is above the limit of %llu", count,
			 HCCL_MAX_COUNT);
}

static inline HcclResult hccl_check_rank(const struct hccl_comm *comm, uint32_t rank,
					 const char *role)
{
	if (likely(rank < comm->size))
		return HCCL_SUCCESS;
	return shim_fail(HCCL_E_PARA, "the %s is rank %u, but the communicator has ranks 0 to %u",
			 role, rank, comm->size - 1);
}

HcclResult hccl_resolve_slowly(const void *address, uint64_t bytes, enum shim_access access,
			       const char *name, struct shim_span *span);

/*
 * Checks that @bytes at @address are device memory. Zero bytes pass, and give an empty span. @last
 * begins with a length of zero, and saves the search while ranges lie in one region.
 */
static inline HcclResult hccl_resolve(const void *address, uint64_t bytes, enum shim_access access,
				      const char *name, struct shim_region *last,
				      struct shim_span *span)
{
	uint64_t offset = (uintptr_t)address - (uintptr_t)last->base;

	if (offset >= last->length) {
		if (!shim_region_find(address, last) || last->kind == SHIM_MEMORY_HOST ||
		    (last->flags & (SHIM_REGION_READ_ONLY | SHIM_REGION_NO_ACCESS)))
			last->length = 0;
		offset = (uintptr_t)address - (uintptr_t)last->base;
	}
	if (unlikely(!bytes || offset >= last->length || bytes > last->length - offset))
		return hccl_resolve_slowly(address, bytes, access, name, span);
	span->handle = last->handle;
	span->offset = offset;
	span->link = last->link;
	return HCCL_SUCCESS;
}

/* Makes @op, which is a SEND or a RECEIVE, one for @bytes at @span to or from @peer. */
static inline void hccl_set_message(struct ferry_op *op, const struct hccl_call *call,
				    uint32_t peer, const struct shim_span *span, uint64_t bytes)
{
	if (op->opcode == FERRY_OP_SEND) {
		op->dst = call->comm->group;
		op->dst_offset = peer;
		op->src = span->handle;
		op->src_offset = span->offset;
	} else {
		op->src = call->comm->group;
		op->src_offset = peer;
		op->dst = span->handle;
		op->dst_offset = span->offset;
	}
	op->length = bytes;
	/* An import keeps the link that its key had, unless the message leaves by the network. */
	op->link = call->comm->peers[peer].link;
	if (span->link && op->link != FERRY_LINK_ROCE)
		op->link = span->link;
	op->timeout_ns = call->timeout_ns;
}

static inline bool hccl_mark_is_pending(const struct shim_mark *mark)
{
	return mark->stream && !shim_mark_reached(*mark);
}

/* types.c */

const char *hccl_type_name(uint64_t type);
const char *hccl_reduction_name(uint32_t reduction);
HcclResult hccl_check_rare_type(uint32_t type, bool collective);
HcclResult hccl_check_reduction(enum hccl_call_id call, uint32_t type, uint32_t reduction);
enum ferry_reduce_mode hccl_reduce_mode(uint32_t reduction);

/* Every call on every product moves the types below int128. */
static inline HcclResult hccl_check_type(uint32_t type, bool collective)
{
	return likely(type < HCCL_DATA_TYPE_INT128) ? HCCL_SUCCESS :
						      hccl_check_rare_type(type, collective);
}

/* settings.c */

/* Applies the environment and then @config, which may be NULL. The name changes only if it is set. */
HcclResult hccl_read_settings(struct hccl_comm *comm, const HcclCommConfig *config);
/* Compares the note of rank @peer with this rank's. */
HcclResult hccl_compare_settings(const struct hccl_comm *comm, uint32_t peer, uint64_t note);

/* rank_table.c */

struct hccl_rank_table {
	uint32_t size;
	uint32_t *servers; /* by rank, the index of its server; the caller frees it */
	uint64_t digest; /* of what the table says, however it was saved */
};

HcclResult hccl_read_rank_table(const char *path, struct hccl_rank_table *table);

/* create.c */

/* Waits for the other ranks, and makes the communicator ready or destroys it. */
HcclResult hccl_comm_connect(HcclComm handle);

/* point_to_point.c */

HcclResult hccl_submit_items(const struct hccl_call *call, const HcclSendRecvItem *items,
			     uint32_t count);

/* group.c. Between HcclGroupStart() and HcclGroupEnd(), calls are held instead of made. */

extern __thread unsigned int hccl_group_depth;
/* Of all threads. It is usually zero, and cheaper to read than a thread's own variable. */
extern unsigned int hccl_open_groups;

static inline bool hccl_in_group(void)
{
	return unlikely(__atomic_load_n(&hccl_open_groups, __ATOMIC_RELAXED)) && hccl_group_depth;
}

HcclResult hccl_hold_connect(HcclComm comm);
HcclResult hccl_hold_destroy(HcclComm comm);
HcclResult hccl_hold_item(const struct hccl_call *call, const HcclSendRecvItem *item);
HcclResult hccl_hold_collective(const struct hccl_call *call, const struct shim_batch *batch,
				uint64_t bytes);

#endif
