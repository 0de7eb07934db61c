// SPDX-License-Identifier: MIT
/* Says for each collective how its buffers are divided and may overlap, and what its steps are. */
#include <stdlib.h>
#include <sys/param.h>

#include "core/comm/private.h"

/* No collective needs more than an all-reduce, which has this many operations for each rank. */
#define MAX_OPS_PER_RANK 5
#define MAX_OPS_PER_RANK_ACROSS_HOSTS 16

static bool overlap(struct shim_block a, struct shim_block b)
{
	return a.handle == b.handle && a.offset < b.offset + b.bytes &&
	       b.offset < a.offset + a.bytes;
}

static struct shim_block own_block(const struct shim_collective *collective,
				   const struct shim_buffer *buffer)
{
	return shim_block_of(buffer, collective->group->rank);
}

/* Checks the first @count elements of a buffer, and makes them its whole. */
static int resolve(struct shim_collective *collective, struct shim_buffer *buffer, uint64_t count)
{
	enum shim_access access = buffer == &collective->send ? SHIM_READ : SHIM_WRITE;
	struct shim_region region = { 0 };
	int err = shim_resolve_block(buffer->address, count * buffer->element_bytes, access,
				     collective->group->device, buffer->name, &region,
				     &buffer->whole);

	if (!err && collective->element && buffer->whole.offset % buffer->element_bytes)
		return shim_fail(-EINVAL, "%s %p is not aligned to its %u-byte elements",
				 buffer->name, buffer->address, buffer->element_bytes);
	return err;
}

/* Resolves a buffer that has a block of its count for each rank. */
static int divide_evenly(struct shim_collective *collective, struct shim_buffer *buffer)
{
	buffer->stride = buffer->count * buffer->element_bytes;
	return resolve(collective, buffer, buffer->count * collective->group->size);
}

/* Resolves a buffer that is all the root's block. Every other rank's block is empty. */
static int give_to_root(struct shim_collective *collective, struct shim_buffer *buffer)
{
	buffer->first = collective->root;
	buffer->stride = buffer->count * buffer->element_bytes;
	return resolve(collective, buffer, buffer->count);
}

static int divide_by_arrays(struct shim_collective *collective, struct shim_buffer *buffer)
{
	uint64_t end = 0;

	if (shim_need_as(buffer->counts, "an array of counts") ||
	    shim_need_as(buffer->displacements, "an array of displacements"))
		return -SHIM_ENULL;
	for (uint32_t rank = 0; rank < collective->group->size; rank++) {
		uint64_t count = buffer->counts[rank], start = buffer->displacements[rank];

		if (shim_check_count(count))
			return shim_fail(-EINVAL, "entry %u: %s", rank, shim_cause());
		if (count && start > SHIM_MAX_COUNT * collective->group->size)
			return shim_fail(-EINVAL,
					 "entry %u: the displacement %" PRIu64 " is too large",
					 rank, start);
		if (count && start + count > end)
			end = start + count;
	}
	return resolve(collective, buffer, end);
}

static void agree_on_counts(union shim_descriptor *descriptor, const uint64_t *counts,
			    size_t length)
{
	descriptor->count = 0;
	for (size_t i = 0; i < length; i++)
		descriptor->count += counts[i];
	descriptor->counts_hash = shim_hash(SHIM_HASH_START, counts, length * sizeof(*counts));
}

static int check_in_place(const struct shim_collective *collective, struct shim_block a,
			  struct shim_block b)
{
	if (!overlap(a, b) || shim_blocks_coincide(a, b))
		return 0;
	return shim_fail(-EINVAL, "%s and %s overlap without being in place", collective->send.name,
			 collective->receive.name);
}

static int check_apart(const struct shim_collective *collective, struct shim_block block,
		       const struct shim_buffer *all)
{
	if (!overlap(block, all->whole))
		return 0;
	for (uint32_t rank = 0; rank < collective->group->size; rank++) {
		if (collective->send.address == collective->receive.address ||
		    overlap(block, shim_block_of(all, rank)))
			return shim_fail(-EINVAL, "%s and %s overlap; this call is never in place",
					 collective->send.name, collective->receive.name);
	}
	return 0;
}

/* Resolves @own, which is one block, and @all, which has such a block for each rank. */
static int pair_evenly(struct shim_collective *collective, struct shim_buffer *own,
		       struct shim_buffer *all)
{
	int err = resolve(collective, own, own->count) ?: divide_evenly(collective, all);

	return err ?: check_in_place(collective, own->whole, own_block(collective, all));
}

/* Resolves @all by its arrays, and @own, which must be as long as they say for this rank. */
static int pair_by_arrays(struct shim_collective *collective, struct shim_buffer *own,
			  struct shim_buffer *all)
{
	uint32_t rank = collective->group->rank;
	int err = divide_by_arrays(collective, all);

	if (err)
		return err;
	if (own->count != all->counts[rank])
		return shim_fail(-EINVAL,
				 "the count is %" PRIu64 ", but the array has %" PRIu64
				 " for rank %u",
				 own->count, all->counts[rank], rank);
	agree_on_counts(&collective->descriptor, all->counts, collective->group->size);
	return resolve(collective, own, own->count) ?: check_apart(collective, own->whole, all);
}

static SHIM_HOT int plan_all_reduce(struct shim_collective *collective)
{
	struct shim_buffer *input = &collective->send, *output = &collective->receive;
	uint64_t count = input->count, size = collective->group->size;
	uint64_t stride = (count + size - 1) / size * input->element_bytes;
	int err = resolve(collective, input, count) ?: resolve(collective, output, count);

	err = err ?: check_in_place(collective, input->whole, output->whole);
	if (err)
		return err;
	input->stride = output->stride = MAX(stride, SHIM_MIN_REDUCED_BLOCK_BYTES);
	err = shim_steps_reduce(collective, own_block(collective, output));
	if (!err)
		shim_steps_gather(collective, own_block(collective, output), output);
	return err;
}

/* The root's send buffer goes to the others' receive buffers. Its own is not written. */
static int plan_broadcast(struct shim_collective *collective)
{
	bool is_root = collective->group->rank == collective->root;
	struct shim_buffer *data = is_root ? &collective->send : &collective->receive;
	int err = give_to_root(collective, data);

	if (!err)
		shim_steps_gather(collective, own_block(collective, data), data);
	return err;
}

static int plan_reduce(struct shim_collective *collective)
{
	struct shim_buffer *input = &collective->send, *output = &collective->receive;
	bool is_root = collective->group->rank == collective->root;
	int err = give_to_root(collective, input);

	err = err ?: shim_need_as(output->address, output->name);
	err = err ?: resolve(collective, output, is_root ? output->count : 0);
	err = err ?: check_in_place(collective, input->whole, output->whole);
	return err ?: shim_steps_reduce(collective, output->whole);
}

static int plan_all_gather(struct shim_collective *collective)
{
	struct shim_buffer *input = &collective->send, *output = &collective->receive;
	int err = pair_evenly(collective, input, output);
	struct shim_block own = input->whole;

	if (err)
		return err;
	/* An input within the output must move to its place before another block lands on it. */
	if (overlap(own, output->whole))
		own = own_block(collective, output);
	shim_steps_copy(collective, own, input->whole);
	shim_steps_gather(collective, own, output);
	return 0;
}

static int plan_reduce_scatter(struct shim_collective *collective)
{
	struct shim_buffer *input = &collective->send, *output = &collective->receive;
	int err = pair_evenly(collective, output, input);
	struct shim_block sum = output->whole;

	if (err)
		return err;
	/* An output within the input may be written only when all of that has been sent. */
	if (overlap(sum, input->whole))
		sum = own_block(collective, input);
	err = shim_steps_reduce(collective, sum);
	if (!err)
		shim_steps_copy(collective, output->whole, sum);
	return err;
}

static int plan_scatter(struct shim_collective *collective)
{
	struct shim_buffer *output = &collective->receive;
	int err = collective->group->rank == collective->root ?
			  pair_evenly(collective, output, &collective->send) :
			  resolve(collective, output, output->count);

	if (!err)
		shim_steps_scatter(collective);
	return err;
}

static int plan_all_to_all(struct shim_collective *collective)
{
	struct shim_buffer *input = &collective->send, *output = &collective->receive;
	int err = divide_evenly(collective, input) ?: divide_evenly(collective, output);

	err = err ?: check_apart(collective, input->whole, output);
	if (!err)
		shim_steps_exchange(collective);
	return err;
}

static int plan_all_gather_v(struct shim_collective *collective)
{
	int err = pair_by_arrays(collective, &collective->send, &collective->receive);

	if (!err)
		shim_steps_gather(collective, collective->send.whole, &collective->receive);
	return err;
}

static int plan_reduce_scatter_v(struct shim_collective *collective)
{
	int err = pair_by_arrays(collective, &collective->receive, &collective->send);

	return err ?: shim_steps_reduce(collective, collective->receive.whole);
}

static int plan_all_to_all_v(struct shim_collective *collective)
{
	struct shim_buffer *input = &collective->send, *output = &collective->receive;
	int err = divide_by_arrays(collective, input) ?: divide_by_arrays(collective, output);
	uint64_t sent, received;

	for (uint32_t peer = 0; !err && peer < collective->group->size; peer++)
		err = check_apart(collective, shim_block_of(input, peer), output);
	if (err)
		return err;
	sent = own_block(collective, input).bytes;
	received = own_block(collective, output).bytes;
	if (sent != received)
		return shim_fail(-EINVAL,
				 "rank %u sends itself %" PRIu64 " bytes, but receives %" PRIu64,
				 collective->group->rank, sent, received);
	shim_steps_exchange(collective);
	return 0;
}

/* This rank sends its row of the matrix and receives its column. The blocks lie back to back. */
static int plan_all_to_all_matrix(struct shim_collective *collective)
{
	size_t rank = collective->group->rank, size = collective->group->size;
	const uint64_t *matrix = collective->send.counts;
	uint64_t *column = calloc(3 * size, sizeof(*column)), *send_starts, *receive_starts;
	int err;

	if (!column)
		return shim_no_memory();
	send_starts = column + size;
	receive_starts = send_starts + size;
	for (size_t peer = 0; peer < size; peer++)
		column[peer] = matrix[peer * size + rank];
	for (size_t peer = 1; peer < size; peer++) {
		send_starts[peer] = send_starts[peer - 1] + matrix[rank * size + peer - 1];
		receive_starts[peer] = receive_starts[peer - 1] + column[peer - 1];
	}
	collective->send.counts = matrix + rank * size;
	collective->send.displacements = send_starts;
	collective->receive.counts = column;
	collective->receive.displacements = receive_starts;
	err = plan_all_to_all_v(collective);
	if (!err)
		agree_on_counts(&collective->descriptor, matrix, size * size);
	free(column);
	return err;
}

/* A barrier is only the agreement, so it has no entry. */
static int (*const plans[SHIM_COLLECTIVE_KINDS])(struct shim_collective *collective) = {
	[SHIM_ALL_REDUCE] = plan_all_reduce,
	[SHIM_BROADCAST] = plan_broadcast,
	[SHIM_REDUCE] = plan_reduce,
	[SHIM_ALL_GATHER] = plan_all_gather,
	[SHIM_REDUCE_SCATTER] = plan_reduce_scatter,
	[SHIM_SCATTER] = plan_scatter,
	[SHIM_ALL_TO_ALL] = plan_all_to_all,
	[SHIM_ALL_GATHER_V] = plan_all_gather_v,
	[SHIM_REDUCE_SCATTER_V] = plan_reduce_scatter_v,
	[SHIM_ALL_TO_ALL_V] = plan_all_to_all_v,
	[SHIM_ALL_TO_ALL_MATRIX] = plan_all_to_all_matrix,
};

int shim_plan_collective(enum shim_collective_kind kind, struct shim_collective *collective)
{
	const struct shim_group *group = collective->group;
	size_t most = (size_t)group->size *
		      (group->layout ? MAX_OPS_PER_RANK_ACROSS_HOSTS : MAX_OPS_PER_RANK);
	struct shim_batch *batch = collective->batch;
	struct ferry_op *agreement;
	int err;

	if (most > SHIM_BATCH_INLINE && shim_batch_reserve(batch, most))
		return -ENOMEM;
	collective->descriptor = (union shim_descriptor){
		.call = shim_cookie_call(collective->cookie),
		.type = collective->send.type,
		.receive_type = collective->receive.type,
		.reduction = collective->reduction,
		.root = collective->root,
		.count = collective->send.count,
	};
	/* The agreement comes first, but a plan with arrays still adds to the descriptor. */
	agreement = shim_batch_add(batch, FERRY_OP_AGREE, FERRY_OP_STEP, collective->cookie);
	agreement->timeout_ns = collective->timeout_ns;
	err = plans[kind] ? plans[kind](collective) : 0;
	shim_group_set_agreement(group, agreement, &collective->descriptor);
	return err;
}
