// SPDX-License-Identifier: MIT
/*
 * The map from addresses to regions. It is a treap: a search tree that stays shallow because each
 * node lies above those whose addresses hash lower.
 *
 * Readers search it under a sequence count, so they write nothing. A reader may be looking at a
 * removed node, so nodes are used again and never freed.
 */
#include <stdlib.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/memory/private.h"

#define load(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* No sound tree is this deep, but one that is being changed may seem to have a loop. */
#define MAX_DEPTH 256

enum side {
	BELOW,
	ABOVE
};

struct node {
	struct shim_region region;
	struct node *child[2];
	struct node *next_free;
};

static SHIM_PER_PROCESS pthread_mutex_t map_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS unsigned long sequence; /* It is odd during a change. */
static SHIM_PER_PROCESS struct node *free_nodes;
static struct node *root;
static struct node *parents_root; /* This is the map as it was before fork(). */

static uintptr_t base_of(const struct node *node)
{
	return (uintptr_t)load(node->region.base);
}

static uint64_t priority(const struct node *node)
{
	return shim_scramble(base_of(node));
}

static enum side side_of(const struct node *node, uintptr_t address)
{
	return base_of(node) > address ? ABOVE : BELOW;
}

/* Returns the node nearest to @address on one side. One that starts at @address is below it. */
static struct node *nearest(struct node *node, uintptr_t address, enum side side)
{
	struct node *found = NULL;

	for (int depth = 0; node && depth < MAX_DEPTH; depth++) {
		enum side lies = side_of(node, address);

		if (lies == side)
			found = node;
		node = load(node->child[!lies]);
	}
	return found;
}

/* This may read a region while it changes. The sequence count then makes the caller try again. */
static __attribute__((no_sanitize("thread"))) bool find(struct node *tree, uintptr_t address,
							struct shim_region *region)
{
	const struct node *node = nearest(tree, address, BELOW);

	if (!node) {
		region->base = NULL;
		return false;
	}
	*region = node->region;
	return address - (uintptr_t)region->base < region->length;
}

static bool find_next(struct node *tree, uintptr_t address, struct shim_region *region)
{
	const struct node *node = nearest(tree, address, ABOVE);

	if (node)
		*region = node->region;
	return node;
}

bool shim_region_find(const void *address, struct shim_region *region)
{
	unsigned long before = load(sequence);
	bool found = find(load(root), (uintptr_t)address, region);

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (likely(before % 2 == 0 && load(sequence) == before))
		return found;

	/* Sleep rather than spin: the writer may need this CPU. */
	SHIM_LOCKED(&map_lock);
	return find(root, (uintptr_t)address, region);
}

bool shim_region_nearest(const void *address, struct shim_region *region)
{
	return shim_region_find(address, region) || region->base;
}

bool shim_region_next(const void *address, struct shim_region *region)
{
	SHIM_LOCKED(&map_lock);

	return find_next(root, (uintptr_t)address, region);
}

void shim_map_leave_to_parent(void)
{
	parents_root = root ?: parents_root;
	root = NULL;
}

bool shim_parents_region_find(const void *address, struct shim_region *region)
{
	return find(parents_root, (uintptr_t)address, region);
}

bool shim_parents_region_next(const void *address, struct shim_region *region)
{
	return find_next(parents_root, (uintptr_t)address, region);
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

static struct node **link_towards(struct node *node, uintptr_t address)
{
	return &node->child[!side_of(node, address)];
}

/* The subtree whose place @node takes is split into its two children. */
static void link_node(struct node *node)
{
	struct node **ends[] = { &node->child[BELOW], &node->child[ABOVE] }, **link = &root;
	uintptr_t base = base_of(node);

	while (*link && priority(*link) > priority(node))
		link = link_towards(*link, base);
	for (struct node *rest = *link; rest;) {
		enum side side = side_of(rest, base);

		store(*ends[side], rest);
		ends[side] = &rest->child[!side];
		rest = *ends[side];
	}
	store(*ends[BELOW], NULL);
	store(*ends[ABOVE], NULL);
	store(*link, node);
}

/* The node's two children are merged into its place. */
static void unlink_node(struct node **link)
{
	struct node *rest[] = { (*link)->child[BELOW], (*link)->child[ABOVE] };

	while (rest[BELOW] && rest[ABOVE]) {
		enum side side = priority(rest[ABOVE]) > priority(rest[BELOW]) ? ABOVE : BELOW;

		store(*link, rest[side]);
		link = &rest[side]->child[!side];
		rest[side] = *link;
	}
	store(*link, rest[BELOW] ?: rest[ABOVE]);
}

static __attribute__((no_sanitize("thread"))) void set_region(struct node *node,
							      const struct shim_region *region)
{
	node->region = *region;
}

int shim_map_insert(const struct shim_region *region)
{
	SHIM_LOCKED(&map_lock);
	uintptr_t base = (uintptr_t)region->base;
	struct node *node = nearest(root, base + region->length - 1, BELOW);

	if (node && base_of(node) + node->region.length > base)
		return shim_fail(-EEXIST, "the %zu bytes at %p overlap %s of %zu bytes at %p",
				 region->length, region->base, shim_region_noun(&node->region),
				 node->region.length, node->region.base);
	node = free_nodes ?: calloc(1, sizeof(*node));
	if (!node)
		return shim_fail(-ENOMEM, "no memory for the address map");
	free_nodes = node->next_free;

	begin_change();
	set_region(node, region);
	link_node(node);
	end_change();
	return 0;
}

static struct node **link_to(void *base)
{
	struct node **link = &root;

	while (*link && (*link)->region.base != base)
		link = link_towards(*link, (uintptr_t)base);
	return link;
}

bool shim_map_remove(void *base, struct shim_region *region)
{
	SHIM_LOCKED(&map_lock);
	struct node **link = link_to(base), *node = *link;

	if (!node)
		return false;
	*region = node->region;

	begin_change();
	unlink_node(link);
	end_change();
	node->next_free = free_nodes;
	free_nodes = node;
	return true;
}

int shim_region_set_access(void *base, uint32_t flags)
{
	const uint32_t mask = SHIM_REGION_READ_ONLY | SHIM_REGION_NO_ACCESS;
	SHIM_LOCKED(&map_lock);
	struct node *node = *link_to(base);

	if (!node)
		return shim_fail(-EFAULT, "no memory starts at %p", base);
	store(node->region.flags, (node->region.flags & ~mask) | (flags & mask));
	return 0;
}
