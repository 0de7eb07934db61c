// SPDX-License-Identifier: MIT
/* Manages a core's local memory, and the queues of buffers in it. */
#include <string.h>

#include "ascendc/private.h"
#include "core/base/product.h"

#define MAX_LIVE_TENSORS 8

static const char *const position_names[FERRY_ASCENDC_POSITIONS] = { "VECIN", "VECOUT", "VECCALC" };

struct ferry_ascendc_local
ferry_ascendc_local_alloc(const char *call, struct ferry_ascendc_arena *arena, uint64_t bytes)
{
	const size_t limit = shim_product()->local_buffer_bytes;
	struct core *core = current_core();
	const size_t offset = core->local_top;

	bytes = round_up_to_unit(bytes);
	if (bytes > limit - offset)
		ferry_ascendc_fail(
			"%s: out of local memory: %llu bytes are asked for, and %zu of the core's %zu are in use",
			call, (unsigned long long)bytes, offset, limit);
	if (!core->local_used)
		memset(core->live_tensors, 0, sizeof(core->live_tensors));
	if (!arena->bytes)
		arena->offset = offset;
	arena->bytes += bytes;
	core->local_top += bytes;
	core->local_used += bytes;
	return (struct ferry_ascendc_local){ core->local + offset, bytes };
}

/*
 * Local memory is a stack. Bytes below another arena come back only once all arenas are released.
 */
void ferry_ascendc_local_release(struct ferry_ascendc_arena *arena)
{
	struct core *core;

	if (!arena->bytes || !inside_kernel())
		return;
	core = current_core();
	core->local_used -= arena->bytes;
	if (!core->local_used)
		core->local_top = 0;
	else if (core->local_top == arena->offset + arena->bytes)
		core->local_top = arena->offset;
	arena->bytes = 0;
}

void local_check(const char *call, const char *role, struct ferry_ascendc_local view,
		 uint64_t bytes)
{
	unsigned int misalignment = (uintptr_t)view.address % FERRY_ASCENDC_UNIT_BYTES;

	if (!view.address)
		ferry_ascendc_fail("%s: %s has no local buffer", call, role);
	if (misalignment)
		ferry_ascendc_fail(
			"%s: %s is not aligned: it starts %u bytes after a 32-byte boundary", call,
			role, misalignment);
	if (bytes > view.bytes)
		ferry_ascendc_fail("%s: %s needs %llu bytes, but its local buffer ends after %zu",
				   call, role, (unsigned long long)bytes, view.bytes);
}

void ferry_ascendc_check_operand(const char *call, const char *role,
				 struct ferry_ascendc_local operand, int64_t count,
				 size_t element_bytes)
{
	if (count < 0)
		ferry_ascendc_fail("%s: the count, %lld, is negative", call, (long long)count);
	local_check(call, role, operand, count * element_bytes);
}

void ferry_ascendc_queue_init(struct ferry_ascendc_queue *queue, struct ferry_ascendc_arena *arena,
			      unsigned int count, uint32_t bytes)
{
	/* Buffers are told apart by address, so even an empty one takes room. */
	const uint64_t buffer_bytes = round_up_to_unit(bytes ?: 1);

	if (count < 1 || count > FERRY_ASCENDC_QUEUE_BUFFERS)
		ferry_ascendc_fail("InitBuffer: %u buffers; a queue takes 1 to %u", count,
				   FERRY_ASCENDC_QUEUE_BUFFERS);
	*queue = (struct ferry_ascendc_queue){
		.buffers = ferry_ascendc_local_alloc("InitBuffer", arena, count * buffer_bytes)
				   .address,
		.buffer_bytes = buffer_bytes,
		.position = queue->position,
		.depth = queue->depth,
		.count = count,
	};
}

static struct ferry_ascendc_local buffer(const struct ferry_ascendc_queue *queue, unsigned int slot)
{
	return (struct ferry_ascendc_local){ queue->buffers + slot * queue->buffer_bytes,
					     queue->buffer_bytes };
}

static void check_initialised(const char *call, const struct ferry_ascendc_queue *queue)
{
	if (!queue->count)
		ferry_ascendc_fail("%s: InitBuffer was not called for the queue", call);
}

struct ferry_ascendc_local ferry_ascendc_queue_alloc(struct ferry_ascendc_queue *queue)
{
	uint8_t *live = &current_core()->live_tensors[queue->position];
	unsigned int slot = queue->next;

	check_initialised("AllocTensor", queue);
	if (__builtin_popcountll(queue->live) == queue->count)
		ferry_ascendc_fail(
			"AllocTensor: the queue has no free buffer among its %u; is a FreeTensor missing?",
			queue->count);
	if (*live == MAX_LIVE_TENSORS)
		ferry_ascendc_fail("AllocTensor: %u tensors are live at %s, which is the limit",
				   MAX_LIVE_TENSORS, position_names[queue->position]);

	while (queue->live >> slot & 1)
		slot = (slot + 1) % queue->count;
	queue->live |= 1ULL << slot;
	queue->next = (slot + 1) % queue->count;
	++*live;
	return buffer(queue, slot);
}

/* Returns the slot of the buffer at @address, which must be allocated and not in the queue. */
static unsigned int owned_slot(const char *call, const struct ferry_ascendc_queue *queue,
			       const void *address)
{
	size_t slot;

	check_initialised(call, queue);
	slot = ((uintptr_t)address - (uintptr_t)queue->buffers) / queue->buffer_bytes;
	if (slot >= queue->count)
		ferry_ascendc_fail("%s: the tensor is not from this queue", call);
	if (!(queue->live >> slot & 1))
		ferry_ascendc_fail("%s: the tensor has been freed", call);
	if (queue->queued >> slot & 1)
		ferry_ascendc_fail("%s: the tensor is in the queue; DeQue it first", call);
	return slot;
}

void ferry_ascendc_queue_free(struct ferry_ascendc_queue *queue, const void *address)
{
	uint8_t *live = &current_core()->live_tensors[queue->position];

	queue->live &= ~(1ULL << owned_slot("FreeTensor", queue, address));
	if (*live)
		--*live;
}

bool ferry_ascendc_queue_push(struct ferry_ascendc_queue *queue, const void *address)
{
	unsigned int slot;

	check_initialised("EnQue", queue);
	if (queue->length == queue->depth)
		return false;
	slot = owned_slot("EnQue", queue, address);
	queue->fifo[(queue->head + queue->length++) % queue->depth] = slot;
	queue->queued |= 1ULL << slot;
	return true;
}

struct ferry_ascendc_local ferry_ascendc_queue_pop(struct ferry_ascendc_queue *queue)
{
	unsigned int slot = queue->fifo[queue->head];

	if (!queue->length)
		ferry_ascendc_fail("DeQue: the queue is empty");
	queue->head = (queue->head + 1) % queue->depth;
	queue->length--;
	queue->queued &= ~(1ULL << slot);
	return buffer(queue, slot);
}
