// SPDX-License-Identifier: MIT
/* Implements a kernel's accesses to global memory: DataCopy, DataCopyPad, GetValue and SetValue. */
#include <string.h>

#include "ascendc/private.h"
#include "core/memory/copy.h"

static const char *role(enum shim_access access)
{
	return access == SHIM_WRITE ? "the destination" : "the source";
}

/*
 * Checks a range, and keeps its memory from being freed until end_access(). Returns true for an
 * import, which goes through the driver: that counts it on its link, and turns a revocation into
 * an error where the mapping would raise SIGBUS.
 */
static bool begin_access(struct core *core, const char *call, const void *base, const void *address,
			 uint64_t bytes, enum shim_access access)
{
	const struct shim_stream *stream = core->launch->stream;
	struct shim_region region;
	struct shim_span span;
	size_t offset;
	bool inside;

	core_check_failure(core);
	core->transfers++;
	if (!base)
		ferry_ascendc_fail("%s: %s is NULL; was SetGlobalBuffer called?", call,
				   role(access));
	/* The base decides, so that an overrun is caught even if it lands in another allocation. */
	if (!shim_region_find(base, &region) && !shim_region_expect(address, &region))
		ferry_ascendc_fail(
			"%s: %s, %p, is outside every allocation: it is freed or pageable memory, or past an end",
			call, role(access), address);

	offset = (uintptr_t)address - (uintptr_t)region.base;
	inside = offset <= region.length && bytes <= region.length - offset;
	if (!inside && region.kind != SHIM_MEMORY_MAPPING)
		ferry_ascendc_fail(
			"%s: %s, %llu bytes at offset %zd, is outside its allocation of %zu bytes",
			call, role(access), (unsigned long long)bytes, (ssize_t)offset,
			region.length);
	if ((!inside || region.flags & (SHIM_REGION_READ_ONLY | SHIM_REGION_NO_ACCESS)) &&
	    shim_resolve(address, bytes, access, &span))
		ferry_ascendc_fail("%s: %s: %s", call, role(access), shim_cause());
	if (stream && shim_check_peer_access(stream->config.device, &region))
		ferry_ascendc_fail("%s: %s: %s", call, role(access), shim_cause());
	shim_tell(kernel_accessing, address, bytes);
	return region.kind == SHIM_MEMORY_IMPORT || region.flags & SHIM_REGION_UNMAPPED;
}

static void end_access(struct core *core)
{
	core->transfers++;
}

static void move(const char *call, void *dst, const void *src, size_t bytes, bool through_driver)
{
	if (!through_driver)
		memmove(dst, src, bytes);
	else if (shim_copy(dst, src, bytes))
		ferry_ascendc_fail("%s: %s", call, shim_cause());
}

static void move_value(const char *call, const void *base, void *dst, const void *src, size_t bytes,
		       enum shim_access access)
{
	const void *global = access == SHIM_WRITE ? dst : src;
	struct core *core = current_core();

	move(call, dst, src, bytes, begin_access(core, call, base, global, bytes, access));
	end_access(core);
	hazard_record(core, global, bytes, access == SHIM_WRITE);
}

void ferry_ascendc_get_value(const void *base, const void *address, void *value, size_t bytes)
{
	move_value("GetValue", base, value, address, bytes, SHIM_READ);
}

void ferry_ascendc_set_value(const void *base, void *address, const void *value, size_t bytes)
{
	move_value("SetValue", base, address, value, bytes, SHIM_WRITE);
}

/*
 * Returns the bytes that one block takes up. In local memory it is padded, and fills whole units.
 */
static uint64_t footprint(const struct ferry_ascendc_transfer *copy,
			  const struct ferry_ascendc_side *side)
{
	size_t padding = (copy->left_elements + copy->right_elements) * copy->element_bytes;

	return side->global ? copy->block_bytes : round_up_to_unit(copy->block_bytes + padding);
}

static bool begin_side(struct core *core, const struct ferry_ascendc_transfer *copy,
		       const struct ferry_ascendc_side *side, enum shim_access access)
{
	const struct ferry_ascendc_local view = { side->address, side->local_bytes };
	uint64_t bytes = copy->blocks * (footprint(copy, side) + side->gap) - side->gap;

	if (!side->global) {
		local_check(copy->call, role(access), view, bytes);
		return false;
	}
	if ((uintptr_t)side->address % copy->element_alignment)
		ferry_ascendc_fail("%s: %s, %p, is not aligned to its %zu-byte elements",
				   copy->call, role(access), side->address,
				   copy->element_alignment);
	return begin_access(core, copy->call, side->global_base, side->address, bytes, access);
}

static void fill(uint8_t *from, const uint8_t *to, const void *element, size_t element_bytes)
{
	for (; from + element_bytes <= to; from += element_bytes)
		memmove(from, element, element_bytes);
}

/* With no padding asked for, the card rounds a block up with copies of its first element. */
static void pad_block(const struct ferry_ascendc_transfer *copy, uint8_t *block)
{
	uint8_t *data = block + copy->left_elements * copy->element_bytes;
	const bool asked = copy->left_elements || copy->right_elements;

	if (asked && !copy->fill_padding)
		return;
	fill(block, data, copy->padding, copy->element_bytes);
	fill(data + copy->block_bytes, block + footprint(copy, &copy->dst),
	     asked ? copy->padding : data, copy->element_bytes);
}

void ferry_ascendc_copy(const struct ferry_ascendc_transfer *copy)
{
	const size_t left = copy->left_elements * copy->element_bytes;
	const size_t right = copy->right_elements * copy->element_bytes;
	const struct ferry_ascendc_side *dst = &copy->dst, *src = &copy->src;
	struct core *core = current_core();
	bool through_driver;

	if (left > FERRY_ASCENDC_UNIT_BYTES || right > FERRY_ASCENDC_UNIT_BYTES)
		ferry_ascendc_fail("%s: padding of %zu and %zu bytes; a side takes at most 32",
				   copy->call, left, right);
	if (!copy->blocks || !copy->block_bytes)
		return;

	through_driver = begin_side(core, copy, dst, SHIM_WRITE);
	through_driver |= begin_side(core, copy, src, SHIM_READ);
	for (uint64_t i = 0; i < copy->blocks; i++) {
		uint8_t *to = dst->address + i * (footprint(copy, dst) + dst->gap);
		const uint8_t *from = src->address + i * (footprint(copy, src) + src->gap);

		move(copy->call, to + left, from, copy->block_bytes, through_driver);
		if (copy->padding)
			pad_block(copy, to);
		if (dst->global || src->global)
			hazard_record(core, dst->global ? to : from, copy->block_bytes,
				      dst->global);
	}
	if (dst->global || src->global)
		end_access(core);
}
