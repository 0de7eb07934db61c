// SPDX-License-Identifier: MIT
/* The warning for receives of one step that write the same bytes. */
#include "debug/private.h"

#define INLINE_RECEIVES 256

static bool writes(const struct ferry_op *op)
{
	return op->opcode == FERRY_OP_RECEIVE && op->length;
}

static bool ends_before(const struct ferry_op *a, const struct ferry_op *b)
{
	return a->dst != b->dst ? a->dst < b->dst : a->dst_offset + a->length <= b->dst_offset;
}

static int compare_starts(const void *left, const void *right)
{
	const struct ferry_op *a = *(const struct ferry_op *const *)left;
	const struct ferry_op *b = *(const struct ferry_op *const *)right;

	if (a->dst != b->dst)
		return SHIM_COMPARE(a->dst, b->dst);
	if (a->dst_offset != b->dst_offset)
		return SHIM_COMPARE(a->dst_offset, b->dst_offset);
	return SHIM_COMPARE(a, b);
}

static int check_sorted(const struct ferry_op **receives, uint32_t count)
{
	for (uint32_t i = 1; i < count; i++) {
		const struct ferry_op *a = receives[i - 1], *b = receives[i];

		if (!ends_before(a, b))
			return shim_warn(
				"%s: items %u and %u receive into overlapping memory, so what it will hold is undefined",
				shim_cookie_name(a->cookie),
				shim_cookie_item((a < b ? a : b)->cookie),
				shim_cookie_item((a < b ? b : a)->cookie));
	}
	return 0;
}

static int sort_and_check(const struct ferry_op *ops, uint32_t count)
{
	const struct ferry_op *few[INLINE_RECEIVES];
	const struct ferry_op **receives = count <= INLINE_RECEIVES ? few :
								      calloc(count, sizeof(void *));
	uint32_t found = 0;
	int err;

	if (!receives)
		return 0;
	for (uint32_t i = 0; i < count; i++) {
		if (writes(&ops[i]))
			receives[found++] = &ops[i];
	}
	qsort(receives, found, sizeof(void *), compare_starts);
	err = check_sorted(receives, found);
	if (receives != few)
		free(receives);
	return err;
}

static int check_receives(const struct ferry_op *ops, uint32_t count)
{
	const struct ferry_op *last = NULL;

	/* Programs mostly list their buffers in order, which needs no sorting. */
	for (uint32_t i = 0; i < count; i++) {
		if (!writes(&ops[i]))
			continue;
		if (last && !ends_before(last, &ops[i]))
			return sort_and_check(ops, count);
		last = &ops[i];
	}
	return 0;
}

static void attach(void)
{
	shim_observe(messages_listed, check_receives);
}

const struct aid overlap_aid = { NULL, attach };
