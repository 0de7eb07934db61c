// SPDX-License-Identifier: MIT
/* A treap in the order of the starts. Each node knows the extreme ends and ranks below it. */
#include <sys/param.h>

#include "check/ranges.h"
#include "core/base/util.h"

static uint64_t priority(const struct range *range)
{
	return shim_scramble((uintptr_t)range);
}

static bool follows(const struct range *a, const struct range *b)
{
	if (a->start != b->start)
		return a->start > b->start;
	return a->rank != b->rank ? a->rank > b->rank : a > b;
}

static struct range *update(struct range *node)
{
	node->max_end = node->end;
	node->max_rank = node->min_rank = node->rank;
	for (int side = 0; side < 2; side++) {
		if (node->child[side]) {
			node->max_end = MAX(node->max_end, node->child[side]->max_end);
			node->max_rank = MAX(node->max_rank, node->child[side]->max_rank);
			node->min_rank = MIN(node->min_rank, node->child[side]->min_rank);
		}
	}
	return node;
}

/* The recursions are as deep as the tree, which is logarithmic. */
/* NOLINTBEGIN(misc-no-recursion) */
void range_insert(struct range **tree, struct range *range)
{
	struct range *node = *tree;
	int side;

	if (!node) {
		range->child[0] = range->child[1] = NULL;
		*tree = update(range);
		return;
	}
	side = follows(range, node);
	range_insert(&node->child[side], range);
	if (node->child[side] == range && priority(range) > priority(node)) {
		node->child[side] = range->child[!side];
		range->child[!side] = update(node);
		node = range;
	}
	*tree = update(node);
}

static struct range *merge(struct range *low, struct range *high)
{
	if (!low || !high)
		return low ?: high;
	if (priority(low) > priority(high)) {
		low->child[1] = merge(low->child[1], high);
		return update(low);
	}
	high->child[0] = merge(low, high->child[0]);
	return update(high);
}

void range_remove(struct range **tree, struct range *range)
{
	struct range *node = *tree;

	if (node == range) {
		*tree = merge(range->child[0], range->child[1]);
		return;
	}
	range_remove(&node->child[follows(range, node)], range);
	update(node);
}

struct range *range_highest(struct range *tree, uint64_t start, uint64_t end, uint64_t floor,
			    uint64_t ceiling)
{
	struct range *best = NULL;

	if (!tree || tree->max_end <= start || tree->max_rank <= floor || tree->min_rank > ceiling)
		return NULL;
	if (tree->start < end) {
		best = range_highest(tree->child[1], start, end, floor, ceiling);
		if (tree->end > start && tree->rank > (best ? best->rank : floor) &&
		    tree->rank <= ceiling)
			best = tree;
	}
	return range_highest(tree->child[0], start, end, best ? best->rank : floor, ceiling) ?:
											       best;
}

struct range *range_next(struct range *tree, uint64_t start, uint64_t end,
			 const struct range *after)
{
	if (!tree || tree->max_end <= start)
		return NULL;
	if (!after || follows(tree, after)) {
		struct range *found = range_next(tree->child[0], start, end, after);

		if (found)
			return found;
		if (tree->start < end && tree->end > start)
			return tree;
	}
	return tree->start < end ? range_next(tree->child[1], start, end, after) : NULL;
}
/* NOLINTEND(misc-no-recursion) */
