// SPDX-License-Identifier: MIT
/* The router: replaces operations by HOST operations, and keeps their transfers until they end. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/fork.h"
#include "core/device/ioctl.h"
#include "hosts/private.h"

/*
 * What the report of an agreement that has failed with EBADE needs, and its HOST has no room for.
 */
struct disagreement {
	uint32_t serial;
	struct ferry_op op;
};

/* parties_lock guards these. The tree has every batch, by its range of serials. */
static SHIM_PER_PROCESS void *batches;
static SHIM_PER_PROCESS uint32_t next_serial;
static SHIM_PER_PROCESS SHIM_ARRAY(struct disagreement) disagreements;

/* Ranges that overlap count as equal. */
static int compare_serials(const void *left, const void *right)
{
	const struct routed_batch *a = left, *b = right;

	return (a->first_serial >= b->first_serial + b->count) -
	       (b->first_serial >= a->first_serial + a->count);
}

struct transfer *route_find(uint64_t value)
{
	const struct routed_batch key = {
		.first_serial = (union shim_remote_op){ .value = value }.serial, .count = 1
	};
	struct routed_batch **found = tfind(&key, &batches, compare_serials);

	return found ? &(*found)->transfers[key.first_serial - (*found)->first_serial] : NULL;
}

static uint32_t serial_of(const struct transfer *transfer)
{
	return transfer->batch->first_serial + (transfer - transfer->batch->transfers);
}

/* Serials wrap around, and skip those of batches that still wait. The caller holds parties_lock. */
static int list_batch(struct routed_batch *batch)
{
	for (int wraps = 0; wraps < 2;) {
		struct routed_batch **node;

		if (batch->count > SHIM_REMOTE_SERIALS - next_serial) {
			next_serial = 0;
			wraps++;
		}
		batch->first_serial = next_serial;
		node = tsearch(batch, &batches, compare_serials);
		if (!node)
			break;
		next_serial = (*node)->first_serial + (*node)->count;
		if (*node == batch) {
			LIST_INSERT_HEAD(&batch->party->batches, batch, node);
			return 0;
		}
	}
	return shim_no_memory();
}

void route_release_buffer(struct transfer *transfer)
{
	shim_handle_release(buffer_of(&transfer->op));
	*(transfer->op.opcode == FERRY_OP_RECEIVE ? &transfer->op.dst : &transfer->op.src) = 0;
}

static void free_batch(struct routed_batch *batch)
{
	for (uint32_t i = 0; i < batch->count; i++)
		route_release_buffer(&batch->transfers[i]);
	shim_object_put(batch->stream);
	free(batch);
}

static void end_batch(struct routed_batch *batch)
{
	pthread_mutex_lock(&parties_lock);
	tdelete(batch, &batches, compare_serials);
	LIST_REMOVE(batch, node);
	pthread_mutex_unlock(&parties_lock);
	free_batch(batch);
}

void route_release(struct transfer *transfer)
{
	if (!--transfer->batch->unfinished)
		end_batch(transfer->batch);
}

void route_release_all(struct party *party)
{
	while (!LIST_EMPTY(&party->batches))
		end_batch(LIST_FIRST(&party->batches));
}

/* Returns the handle of the group that @op names, or zero. */
static uint32_t group_of(const struct ferry_op *op)
{
	if (op->opcode == FERRY_OP_SEND || op->opcode == FERRY_OP_AGREE)
		return op->dst;
	return op->opcode == FERRY_OP_RECEIVE ? op->src : 0;
}

/* A batch names at most one group, and the caller keeps that from being left meanwhile. */
static struct party *party_of_batch(const struct ferry_op *ops, uint32_t count)
{
	for (const struct ferry_op *op = ops; op < ops + count; op++) {
		if (group_of(op)) {
			SHIM_LOCKED(&parties_lock);

			return party_of_handle(group_of(op));
		}
	}
	return NULL;
}

static bool is_routed(const struct party *party, const struct ferry_op *op)
{
	if (group_of(op) != party->handle)
		return false;
	return op->opcode == FERRY_OP_AGREE ||
	       (op->lane < SHIM_LANE_SPARE && shim_message_peer(op) < party->size &&
		is_remote(party->peers[shim_message_peer(op)].link));
}

static int fill_batch(struct routed_batch *batch, const struct ferry_op *ops, uint32_t count)
{
	for (const struct ferry_op *op = ops; op < ops + count; op++) {
		if (!is_routed(batch->party, op))
			continue;
		if (shim_handle_hold(buffer_of(op)))
			return -ENOMEM;
		batch->transfers[batch->count++] = (struct transfer){ .batch = batch, .op = *op };
	}
	batch->unfinished = batch->count;
	return 0;
}

static struct ferry_op replacement_of(const struct transfer *transfer)
{
	const struct party *party = transfer->batch->party;
	const struct ferry_op *op = &transfer->op;
	union shim_remote_op remote = { .serial = serial_of(transfer),
					.rank = party->rank,
					.opcode = op->opcode };
	struct ferry_op host = {
		.opcode = FERRY_OP_HOST,
		.flags = op->flags & (FERRY_OP_STEP | FERRY_OP_RECORD),
		.link = op->link,
		.cookie = op->cookie,
		.timeout_ns = op->timeout_ns,
		.dst = party->port,
	};

	if (op->opcode == FERRY_OP_AGREE) {
		host.mode = FERRY_HOST_AGREES;
	} else {
		remote.peer = shim_message_peer(op);
		remote.lane = op->lane;
		remote.type = op->value;
		host.src = buffer_of(op);
		host.src_offset = offset_of(op);
		host.length = op->length;
	}
	host.value = remote.value;
	return host;
}

/* Marks the party's last send as followed, if the one that has just been queued continues it. */
static void note_send(struct party *party, const struct shim_stream *stream, uint64_t position,
		      uint64_t value)
{
	SHIM_LOCKED(&parties_lock);
	const union shim_remote_op last = { .value = party->last_send.value };
	struct transfer *before = route_find(last.value);

	if (before && party->last_send.stream == stream &&
	    party->last_send.position + 1 == position &&
	    last.peer == (union shim_remote_op){ .value = value }.peer)
		before->followed = true;
	party->last_send = (typeof(party->last_send)){ stream, position, value };
}

/* The session's thread takes the lock too, before it first uses the batch. */
static int list_and_replace(struct routed_batch *batch, const struct ferry_op *ops, uint32_t count,
			    struct ferry_op *replaced)
{
	SHIM_LOCKED(&parties_lock);
	const struct transfer *next = batch->transfers;
	int err = list_batch(batch);

	for (uint32_t i = 0; !err && i < count; i++)
		replaced[i] = is_routed(batch->party, &ops[i]) ? replacement_of(next++) : ops[i];
	return err;
}

/* Once the driver has the batch, the session's thread may end it at any moment. */
static int submit_routed(struct party *party, struct shim_stream *stream,
			 struct ferry_queue_submit *args, size_t routed, struct ferry_op *replaced)
{
	const struct ferry_op *ops = (const struct ferry_op *)(uintptr_t)args->ops;
	struct routed_batch *batch = malloc(sizeof(*batch) + routed * sizeof(*batch->transfers));
	int err;

	if (!batch)
		return shim_no_memory();
	*batch = (struct routed_batch){ .party = party, .stream = shim_object_ref(stream) };
	err = fill_batch(batch, ops, args->count) ?:
		      list_and_replace(batch, ops, args->count, replaced);
	if (err) {
		free_batch(batch);
		return err;
	}
	args->ops = (uintptr_t)replaced;
	err = shim_sys_queue_submit(args);
	args->ops = (uintptr_t)ops;
	if (err)
		end_batch(batch);
	else if (args->count == 1 && ops->opcode == FERRY_OP_SEND)
		note_send(party, stream, args->out_position, replaced->value);
	return err;
}

int route_submit(struct shim_stream *stream, struct ferry_queue_submit *args)
{
	const struct ferry_op *ops = (const struct ferry_op *)(uintptr_t)args->ops;
	struct party *party = party_of_batch(ops, args->count);
	struct ferry_op *replaced;
	size_t routed = 0;
	int err;

	for (uint32_t i = 0; party && i < args->count; i++)
		routed += is_routed(party, &ops[i]);
	if (!routed)
		return shim_sys_queue_submit(args);
	replaced = reallocarray(NULL, args->count, sizeof(*ops));
	err = replaced ? submit_routed(party, stream, args, routed, replaced) : shim_no_memory();
	free(replaced);
	return err;
}

void route_keep_descriptor(const struct transfer *agreement)
{
	SHIM_LOCKED(&parties_lock);
	struct disagreement *kept = shim_array_add(&disagreements);

	if (kept)
		*kept = (struct disagreement){ serial_of(agreement), agreement->op };
}

static void take_descriptor(uint32_t serial, struct ferry_op *op)
{
	SHIM_LOCKED(&parties_lock);

	for (size_t i = disagreements.count; i--;) {
		if (disagreements.at[i].serial == serial) {
			*op = disagreements.at[i].op;
			disagreements.at[i] = disagreements.at[--disagreements.count];
			return;
		}
	}
}

void route_restore(struct ferry_queue_error *error)
{
	const union shim_remote_op remote = { .value = error->out_op.value };
	uint32_t peer;

	if (!shim_restore_remote_op(&error->out_op, &error->out_rank, &peer))
		return;
	if (peer != FERRY_NO_RANK)
		error->out_peer = peer;
	/* The port ends when its rank leaves the group. */
	if (error->out_error == EOWNERDEAD)
		error->out_error = ECANCELED;
	if (error->out_error == EBADE)
		take_descriptor(remote.serial, &error->out_op);
}
