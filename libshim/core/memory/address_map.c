// SPDX-License-Identifier: MIT
/*
 * The map from addresses to regions: a sorted array that readers search under a sequence count, so
 * they write nothing. A reader may be looking at an old array or a removed node, so neither is ever
 * freed: arrays double, and nodes are used again.
 *
 * The array runs from high addresses to low, because that is the order in which mmap() hands them
 * out, and so a new region usually goes at the end.
 */
#include <stdlib.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/memory/private.h"

#define load(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

struct node {
	struct shim_region region;
	struct node *next_free;
};

struct table {
	struct table *previous;
	size_t capacity;
	size_t count;
	struct {
		uintptr_t base;
		struct node *node;
	} entries[];
};

static SHIM_PER_PROCESS pthread_mutex_t map_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS unsigned long sequence; /* It is odd during a change. */
static struct table empty_table;
static SHIM_PER_PROCESS struct table *current = &empty_table;
static SHIM_PER_PROCESS struct node *free_nodes;

/* Returns the first entry whose base is at or below @address, or @count if there is none. */
static size_t search(struct table *table, size_t count, uintptr_t address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (load(table->entries[middle].base) > address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* This may read a region while it changes. The sequence count then makes the caller try again. */
static __attribute__((no_sanitize("thread"))) bool find(uintptr_t address,
							struct shim_region *region)
{
	struct table *table = load(current);
	size_t count = load(table->count), index = search(table, count, address);

	if (index == count)
		return false;
	*region = load(table->entries[index].node)->region;
	return address - (uintptr_t)region->base < region->length;
}

bool shim_region_find(const void *address, struct shim_region *region)
{
	unsigned long before = load(sequence);
	bool found = find((uintptr_t)address, region);

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (likely(before % 2 == 0 && load(sequence) == before))
		return found;

	/* Sleep rather than spin: the writer may need this CPU. */
	SHIM_LOCKED(&map_lock);
	return find((uintptr_t)address, region);
}

bool shim_region_next(const void *address, struct shim_region *region)
{
	SHIM_LOCKED(&map_lock);
	size_t index = search(current, current->count, (uintptr_t)address);

	if (index)
		*region = current->entries[index - 1].node->region;
	return index;
}

static void begin_change(void)
{
	store(sequence, sequence + 1);
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

static void end_change(void)
{
	store(sequence, sequence + 1);
}

static void set_entry(struct table *table, size_t index, uintptr_t base, struct node *node)
{
	store(table->entries[index].base, base);
	store(table->entries[index].node, node);
}

static void move_entry(size_t to, size_t from)
{
	set_entry(current, to, current->entries[from].base, current->entries[from].node);
}

static bool make_room(void)
{
	size_t capacity = current->capacity ? 2 * current->capacity : 64;
	struct table *table;

	if (!free_nodes)
		free_nodes = calloc(1, sizeof(*free_nodes));
	if (!free_nodes || current->count < current->capacity)
		return free_nodes;
	table = malloc(sizeof(*table) + capacity * sizeof(table->entries[0]));
	if (!table)
		return false;
	*table = (struct table){ current, capacity, current->count };
	for (size_t i = 0; i < table->count; i++)
		table->entries[i] = current->entries[i];
	store(current, table);
	return true;
}

int shim_map_insert(const struct shim_region *region)
{
	SHIM_LOCKED(&map_lock);
	uintptr_t base = (uintptr_t)region->base;
	size_t index = search(current, current->count, base + region->length - 1);
	struct node *node;

	if (index < current->count) {
		const struct shim_region *other = &current->entries[index].node->region;

		if ((uintptr_t)other->base + other->length > base)
			return shim_fail(-EEXIST,
					 "the %zu bytes at %p overlap %s of %zu bytes at %p",
					 region->length, region->base, shim_region_noun(other),
					 other->length, other->base);
	}
	if (!make_room())
		return shim_fail(-ENOMEM, "no memory for the address map");

	begin_change();
	node = free_nodes;
	free_nodes = node->next_free;
	*node = (struct node){ .region = *region };
	for (size_t i = current->count; i > index; i--)
		move_entry(i, i - 1);
	set_entry(current, index, base, node);
	store(current->count, current->count + 1);
	end_change();
	return 0;
}

static struct node *node_at(void *base, size_t *index)
{
	*index = search(current, current->count, (uintptr_t)base);
	if (*index == current->count || current->entries[*index].base != (uintptr_t)base)
		return NULL;
	return current->entries[*index].node;
}

bool shim_map_remove(void *base, struct shim_region *region)
{
	SHIM_LOCKED(&map_lock);
	size_t index;
	struct node *node = node_at(base, &index);

	if (!node)
		return false;
	*region = node->region;

	begin_change();
	for (size_t i = index + 1; i < current->count; i++)
		move_entry(i - 1, i);
	store(current->count, current->count - 1);
	node->next_free = free_nodes;
	free_nodes = node;
	end_change();
	return true;
}

int shim_region_set_access(void *base, uint32_t flags)
{
	const uint32_t mask = SHIM_REGION_READ_ONLY | SHIM_REGION_NO_ACCESS;
	SHIM_LOCKED(&map_lock);
	size_t index;
	struct node *node = node_at(base, &index);

	if (!node)
		return shim_fail(-EFAULT, "no memory starts at %p", base);
	store(node->region.flags, (node->region.flags & ~mask) | (flags & mask));
	return 0;
}
