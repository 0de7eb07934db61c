// SPDX-License-Identifier: MIT
/*
 * Makes and ends aliases. Each handle has one place in a small table, which bounds the mappings
 * that aliases take from the program. A tree knows the length of every allocation.
 */
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/turnstile.h"
#include "core/device/ioctl.h"
#include "core/memory/alias.h"
#include "core/memory/private.h"

#define PLACES 256
/* A mapping costs as much as many messages, so a buffer must first show that it is used again. */
#define MISSES_TO_FILL 2
#define MISSES_TO_EVICT 256

struct allocation {
	uint32_t handle;
	size_t length;
};

/* Holders read @handle with acquire ordering, and then @address. Zero marks an empty place. */
struct place {
	uint32_t handle;
	uint32_t misses;
	char *address;
	size_t length;
};

/* Holders of the aliases share it, and whoever unmaps one owns it. */
static SHIM_PER_PROCESS struct shim_turnstile mapped_lock;
/* It guards the tree and all changes of a place, and nests inside mapped_lock. */
static SHIM_PER_PROCESS pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS void *allocations;
static SHIM_PER_PROCESS struct place places[PLACES];
/* This thread wants to empty that place, which it can do only once it lets go of the aliases. */
static __thread struct place *coveted;
static SHIM_PER_PROCESS unsigned int coveters;

static int compare_handles(const void *left, const void *right)
{
	const struct allocation *a = left, *b = right;

	return SHIM_COMPARE(a->handle, b->handle);
}

static struct allocation *find_allocation(uint32_t handle)
{
	void **node = tfind(&(struct allocation){ handle, 0 }, &allocations, compare_handles);

	return node ? *node : NULL;
}

static void unmap(struct place *place)
{
	SHIM_LOCKED(&allocations_lock);

	if (place->handle)
		shim_sys_unmap(place->address, place->length);
	place->handle = 0;
}

static void empty(struct place *place)
{
	shim_turnstile_own(&mapped_lock);
	unmap(place);
	shim_turnstile_disown(&mapped_lock);
}

static SHIM_RARE char *miss(struct place *place, uint32_t handle)
{
	SHIM_LOCKED(&allocations_lock);
	const struct allocation *allocation = find_allocation(handle);
	void *address;

	if (place->handle == handle)
		return place->address;
	if (!allocation || ++place->misses < (place->handle ? MISSES_TO_EVICT : MISSES_TO_FILL))
		return NULL;
	place->misses = 0;
	if (place->handle) {
		__atomic_add_fetch(&coveters, !coveted, __ATOMIC_RELAXED);
		coveted = place;
		return NULL;
	}

	SHIM_KEEP_CAUSE;
	if (shim_sys_map_lazily(handle, allocation->length, &address))
		return NULL;
	place->address = address;
	place->length = allocation->length;
	__atomic_store_n(&place->handle, handle, __ATOMIC_RELEASE);
	return address;
}

void *shim_alias(uint32_t handle, uint64_t offset)
{
	struct place *place = &places[handle % PLACES];
	char *address;

	if (likely(handle && __atomic_load_n(&place->handle, __ATOMIC_ACQUIRE) == handle))
		return place->address + offset;
	address = handle ? miss(place, handle) : NULL;
	return address ? address + offset : NULL;
}

bool shim_aliases_hold(void)
{
	return shim_turnstile_try_share(&mapped_lock);
}

static SHIM_RARE void evict(void)
{
	if (!coveted)
		return;
	empty(coveted);
	coveted = NULL;
	__atomic_sub_fetch(&coveters, 1, __ATOMIC_RELAXED);
}

void shim_aliases_release(void)
{
	shim_turnstile_unshare(&mapped_lock);
	/* This is cheaper to read than the thread's own variable. */
	if (unlikely(__atomic_load_n(&coveters, __ATOMIC_RELAXED)))
		evict();
}

/* Without memory the allocation only goes without an alias. */
void shim_alias_allow(const struct shim_region *region)
{
	struct allocation *allocation = malloc(sizeof(*allocation));
	SHIM_LOCKED(&allocations_lock);

	if (!allocation)
		return;
	*allocation = (struct allocation){ region->handle, region->length };
	if (!tsearch(allocation, &allocations, compare_handles))
		free(allocation);
}

/* Returns true if the allocation has an alias. It can get none afterwards. */
static bool forget_allocation(uint32_t handle)
{
	SHIM_LOCKED(&allocations_lock);
	struct allocation *allocation = find_allocation(handle);

	if (!allocation)
		return false;
	tdelete(allocation, &allocations, compare_handles);
	free(allocation);
	return places[handle % PLACES].handle == handle;
}

void shim_alias_end(const struct shim_region *region)
{
	if (forget_allocation(region->handle))
		empty(&places[region->handle % PLACES]);
}
