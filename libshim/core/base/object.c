// SPDX-License-Identifier: MIT
/*
 * The table behind the handles. Slots are never freed, so any handle can be checked against its
 * slot. A slot's state is one word, so that checking the generation and taking a reference are one
 * atomic step.
 */
#include <stdlib.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/object.h"
#include "core/base/observer.h"

#define INDEX_BITS 24
#define MAX_SLOTS (1U << INDEX_BITS)
#define CHUNK_SLOTS 1024U
/* Every handle has this top byte, which no address in a program has. */
#define HANDLE_TAG 0xfeULL

#define STATE_GENERATION_SHIFT 32
#define STATE_LIVE (1ULL << 31)
#define STATE_REFERENCES (STATE_LIVE - 1)

_Static_assert(sizeof(void *) == sizeof(uint64_t), "handles need 64-bit pointers");

struct slot {
	uint64_t state;
	const struct shim_object_type *type;
	void *object;
	uint32_t next_free; /* index plus one */
};

static SHIM_PER_PROCESS pthread_mutex_t slots_lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot *chunks[MAX_SLOTS / CHUNK_SLOTS];
static uint32_t slot_count;
static SHIM_PER_PROCESS uint32_t first_free; /* index plus one */
static uint32_t inherited_slots; /* The slots below this belong to the parent process. */

static struct slot *slot_at(uint32_t index)
{
	return &chunks[index / CHUNK_SLOTS][index % CHUNK_SLOTS];
}

static uint32_t index_of(const void *handle)
{
	return (uintptr_t)handle % MAX_SLOTS;
}

static struct slot *slot_of(void *object)
{
	return slot_at(index_of(((struct shim_object *)object)->handle));
}

static int take_slot(uint32_t *index)
{
	SHIM_LOCKED(&slots_lock);

	if (first_free) {
		*index = first_free - 1;
		first_free = slot_at(*index)->next_free;
		return 0;
	}
	if (slot_count == MAX_SLOTS)
		return -ENOMEM;
	if (slot_count % CHUNK_SLOTS == 0) {
		chunks[slot_count / CHUNK_SLOTS] = calloc(CHUNK_SLOTS, sizeof(struct slot));
		if (!chunks[slot_count / CHUNK_SLOTS])
			return -ENOMEM;
	}
	*index = slot_count;
	__atomic_store_n(&slot_count, slot_count + 1, __ATOMIC_RELEASE);
	return 0;
}

int shim_object_publish(void *object, const struct shim_object_type *type)
{
	uint32_t index, generation;
	struct slot *slot;

	if (take_slot(&index))
		return shim_fail(-ENOMEM, "no memory for another %s", type->name);
	slot = slot_at(index);
	generation = (slot->state >> STATE_GENERATION_SHIFT) + 1;
	__atomic_store_n(&slot->type, type, __ATOMIC_RELAXED);
	slot->object = object;
	((struct shim_object *)object)->handle =
		(void *)(HANDLE_TAG << 56 | (uint64_t)generation << INDEX_BITS | index);
	__atomic_store_n(&slot->state,
			 (uint64_t)generation << STATE_GENERATION_SHIFT | STATE_LIVE | 1,
			 __ATOMIC_RELEASE);
	return 0;
}

void *shim_object_give(void *object)
{
	void *handle = ((struct shim_object *)object)->handle;

	shim_tell(object_given, handle, slot_of(object)->type);
	return handle;
}

int shim_object_finish(void *object, const struct shim_object_type *type, int err, void **handle)
{
	if (!err)
		err = shim_object_publish(object, type);
	if (err)
		type->release(object);
	else if (handle)
		*handle = shim_object_give(object);
	return err;
}

/* The type is checked after the state is read; if it changes later, so has the generation. */
static bool holds(struct slot *slot, uint64_t state, uint32_t generation,
		  const struct shim_object_type *type)
{
	return state / STATE_LIVE == ((uint64_t)generation << 1 | 1) &&
	       __atomic_load_n(&slot->type, __ATOMIC_RELAXED) == type;
}

static void *try_ref(struct slot *slot, uint32_t generation, const struct shim_object_type *type)
{
	uint64_t state = __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE);

	do {
		if (unlikely(!holds(slot, state, generation, type)))
			return NULL;
	} while (!__atomic_compare_exchange_n(&slot->state, &state, state + 1, true,
					      __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE));
	return slot->object;
}

static bool names_a_slot(const void *handle)
{
	return (uintptr_t)handle >> 56 == HANDLE_TAG &&
	       index_of(handle) < __atomic_load_n(&slot_count, __ATOMIC_ACQUIRE);
}

bool shim_object_is_live(const void *handle, const struct shim_object_type *type)
{
	struct slot *slot;

	if (unlikely(!names_a_slot(handle) || index_of(handle) < inherited_slots))
		return false;
	slot = slot_at(index_of(handle));
	return holds(slot, __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE),
		     (uintptr_t)handle >> INDEX_BITS, type);
}

void *shim_object_get(const void *handle, const struct shim_object_type *type)
{
	const char *why = "it is destroyed, or is another kind of handle";
	uint32_t index = index_of(handle);

	if (unlikely(!names_a_slot(handle))) {
		why = "it was never created";
	} else if (unlikely(index < inherited_slots)) {
		why = "it belongs to the parent process, from before fork()";
	} else {
		void *object = try_ref(slot_at(index), (uintptr_t)handle >> INDEX_BITS, type);

		if (likely(object))
			return object;
	}
	if (!handle)
		return shim_fail(NULL, "the %s is NULL", type->name);
	return shim_fail(NULL, "%p is not a valid %s: %s", handle, type->name, why);
}

void *shim_object_ref(void *object)
{
	__atomic_add_fetch(&slot_of(object)->state, 1, __ATOMIC_RELAXED);
	return object;
}

static SHIM_RARE void release(void *object)
{
	uint32_t index = index_of(((struct shim_object *)object)->handle);
	struct slot *slot = slot_at(index);

	/* Its driver handles were the parent's, and their numbers may mean something else here. */
	if (index < inherited_slots)
		return;
	shim_tell(object_releasing, object);
	if (slot->type->release)
		slot->type->release(object);

	SHIM_LOCKED(&slots_lock);
	slot->next_free = first_free;
	first_free = index + 1;
}

void shim_object_put(void *object)
{
	if (!object)
		return;
	shim_tell(object_dropping, object);
	if (!(__atomic_sub_fetch(&slot_of(object)->state, 1, __ATOMIC_ACQ_REL) & STATE_REFERENCES))
		release(object);
}

bool shim_object_retire(void *object)
{
	if (!(__atomic_fetch_and(&slot_of(object)->state, ~STATE_LIVE, __ATOMIC_ACQ_REL) &
	      STATE_LIVE))
		return false;
	shim_tell(object_retired, ((struct shim_object *)object)->handle);
	shim_object_put(object);
	return true;
}

int shim_object_destroy(const void *handle, const struct shim_object_type *type)
{
	SHIM_AUTO void *object = shim_object_get(handle, type);

	if (!object)
		return -EBADF;
	shim_object_retire(object);
	return 0;
}

void *shim_object_after(void *previous, const struct shim_object_type *type)
{
	uint32_t index = inherited_slots;
	void *object = NULL;

	if (previous)
		index = index_of(((struct shim_object *)previous)->handle) + 1;
	shim_object_put(previous);
	for (; !object && index < __atomic_load_n(&slot_count, __ATOMIC_ACQUIRE); index++) {
		struct slot *slot = slot_at(index);
		uint64_t state = __atomic_load_n(&slot->state, __ATOMIC_RELAXED);

		object = try_ref(slot, state >> STATE_GENERATION_SHIFT, type);
	}
	return object;
}

/* A child keeps the table, so that it can tell the parent's handles from junk. */
SHIM_AFTER_FORK(forget_objects)
{
	inherited_slots = slot_count;
}
