// SPDX-License-Identifier: GPL-2.0-only
/* NOP, COPY, FILL and REDUCE, and the moving of bytes that messages share with them. */

#include <linux/hash.h>

#include "buffer.h"
#include "ops.h"
#include "reduce.h"

/* An operation up to this long is done as it starts, which saves a trip over the ready list. */
#define INLINE_BYTES	SZ_4K
/* The most bytes that are reduced in one stretch with preemption off. */
#define FPU_SLICE	SZ_64K
/* What a piece takes from a pass's budget, besides its bytes. */
#define PIECE_COST	(FERRY_CHUNK / INLINE_BYTES)
#define PAGE_LOCK_BITS	8

/* Reductions lock the target's page frame, which is the same through every import or pin. */
static struct {
	raw_spinlock_t lock; /* guards reductions into the frames that hash here */
} ____cacheline_aligned_in_smp page_locks[1 << PAGE_LOCK_BITS] = {
	[0 ... (1 << PAGE_LOCK_BITS) - 1].lock = __RAW_SPIN_LOCK_UNLOCKED(page_locks.lock),
};

static const u8 element_sizes[] = {
	[FERRY_ELEMENT_S8] = 1,	 [FERRY_ELEMENT_U8] = 1,
	[FERRY_ELEMENT_S16] = 2, [FERRY_ELEMENT_U16] = 2,
	[FERRY_ELEMENT_S32] = 4, [FERRY_ELEMENT_U32] = 4,
	[FERRY_ELEMENT_S64] = 8, [FERRY_ELEMENT_U64] = 8,
	[FERRY_ELEMENT_F16] = 2, [FERRY_ELEMENT_BF16] = 2,
	[FERRY_ELEMENT_F32] = 4, [FERRY_ELEMENT_F64] = 8,
};

bool ferry_source_aligned(struct ferry_request *target, struct ferry_request *source)
{
	return !source->src ||
	       IS_ALIGNED((unsigned long)ferry_src_address(source),
			  element_sizes[target->op.element]);
}

int ferry_check_reduction(struct ferry_request *request)
{
	struct ferry_op *op = &request->op;
	unsigned long address = request->dst ? (unsigned long)ferry_dst_address(request) : 0;

	if (op->mode > FERRY_REDUCE_MIN || op->element >= ARRAY_SIZE(element_sizes))
		return -EOPNOTSUPP;
	if (!op->mode || !op->element)
		return -EINVAL;
	return IS_ALIGNED(address | op->length, element_sizes[op->element]) ? 0 : -EINVAL;
}

static void reduce_slice(struct ferry_request *target, u64 offset, const void *src, size_t length)
{
	struct page **page = ferry_buffer_page(to_buffer(target->dst),
					       target->op.dst_offset + offset);
	void *dst = ferry_dst_address(target) + offset;

	ferry_fpu_begin();
	while (length) {
		size_t part = min_t(size_t, length, PAGE_SIZE - offset_in_page(dst));
		unsigned int slot = hash_ptr(*page++, PAGE_LOCK_BITS);

		raw_spin_lock(&page_locks[slot].lock);
		ferry_reduce_elements(dst, src, part, target->op.element, target->op.mode);
		raw_spin_unlock(&page_locks[slot].lock);
		dst += part;
		src += part;
		length -= part;
	}
	kernel_fpu_end();
}

/* The benchmarks count copies by probing this and copy_pieces(), so neither may be inlined. */
noinline void ferry_move(struct ferry_request *target, struct ferry_request *source, u64 offset,
			 size_t length)
{
	const void *src = ferry_src_address(source) + offset;
	size_t done;

	if (!target->op.element) {
		memcpy(ferry_dst_address(target) + offset, src, length);
		return;
	}
	for (done = 0; done < length; done += FPU_SLICE)
		reduce_slice(target, offset + done, src + done,
			     min_t(size_t, length - done, FPU_SLICE));
}

/* Copy the next @length bytes of a COPY that has pieces. */
static noinline void copy_pieces(struct ferry_request *request, size_t length)
{
	const void *src = ferry_src_address(request) + request->done;
	void *dst = ferry_dst_address(request) + request->done;
	const struct ferry_op *op = &request->op;
	u64 piece = op->value, part = piece - request->done % piece;
	size_t done;

	for (done = 0; done < length; done += part, part = piece) {
		part = min_t(u64, part, length - done);
		/* A peer may take what this piece writes as a sign that the last one is done. */
		smp_rmb();
		smp_wmb(); /* pairs with that peer's acquire load */
		memcpy(dst + done, src + done, part);
	}
	/* The request itself counts as one transfer when it is retired. */
	if (length && request->done + length == op->length && op->link != FERRY_LINK_NONE)
		this_cpu_add(ferry_link_counts.ops[op->link], (op->length - 1) / piece);
}

static int run_memory(struct ferry_request *request, struct ferry_pass *pass)
{
	size_t length = min_t(u64, request->op.length - request->done, FERRY_CHUNK);
	u64 piece = request->op.value;

	if (request->op.opcode == FERRY_OP_FILL) {
		memset(ferry_dst_address(request) + request->done, request->op.value, length);
	} else if (piece) {
		if (piece < PIECE_COST)
			length = min_t(size_t, length, piece * INLINE_BYTES);
		copy_pieces(request, length);
		pass->spent += length / piece * PIECE_COST;
	} else {
		ferry_move(request, request, request->done, length);
	}
	pass->spent += length;
	request->done += length;
	return request->done < request->op.length ? FERRY_READY : 0;
}

static int start_memory(struct ferry_request *request, struct ferry_pass *pass)
{
	ktime_t until = ferry_request_reserve_link(request);

	if (until)
		return ferry_request_pace(request, until, pass);
	if (request->op.length <= INLINE_BYTES && pass->spent < FERRY_PASS_BUDGET)
		return run_memory(request, pass);
	return FERRY_READY;
}

static int start_nop(struct ferry_request *request, struct ferry_pass *pass)
{
	return 0;
}

static int check_fill(struct ferry_request *request)
{
	return request->op.value > U8_MAX ? -EINVAL : 0;
}

static int check_reduce(struct ferry_request *request)
{
	int ret = ferry_check_reduction(request);

	if (ret)
		return ret;
	return ferry_source_aligned(request, request) ? 0 : -EINVAL;
}

const struct ferry_op_type ferry_nop = {
	.start = start_nop,
};

const struct ferry_op_type ferry_copy = {
	.fields = FERRY_USES_TRANSFER | FERRY_USES_VALUE,
	.dst_types = FERRY_BUFFER,
	.src_types = FERRY_BUFFER,
	.short_bytes = INLINE_BYTES,
	.start = start_memory,
	.run = run_memory,
};

const struct ferry_op_type ferry_fill = {
	.fields = FERRY_USES_LINK | FERRY_USES_DST_OFFSET | FERRY_USES_LENGTH | FERRY_USES_VALUE,
	.dst_types = FERRY_BUFFER,
	.check = check_fill,
	.short_bytes = INLINE_BYTES,
	.start = start_memory,
	.run = run_memory,
};

const struct ferry_op_type ferry_reduce = {
	.fields = FERRY_USES_TRANSFER | FERRY_USES_MODE | FERRY_USES_ELEMENT,
	.dst_types = FERRY_BUFFER,
	.src_types = FERRY_BUFFER,
	.check = check_reduce,
	.short_bytes = INLINE_BYTES,
	.start = start_memory,
	.run = run_memory,
};
