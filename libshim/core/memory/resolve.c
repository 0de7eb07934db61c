// SPDX-License-Identifier: MIT
/* Checks the program's ranges, and turns them into operands. */
#include "core/base/error.h"
#include "core/base/observer.h"
#include "core/base/product.h"
#include "core/memory/private.h"

static int resolve_in(const struct shim_region *region, const void *address, size_t length,
		      enum shim_access access, struct shim_span *span)
{
	*span = (struct shim_span){
		.handle = region->handle,
		.device = region->device,
		.offset = (const char *)address - (const char *)region->base,
		.kind = region->kind,
		.link = region->link,
		/* A mapping's access can change. */
		.limit = region->kind == SHIM_MEMORY_MAPPING ? 0 : region->length,
	};
	if (unlikely(length > region->length - span->offset)) {
		if (region->kind == SHIM_MEMORY_MAPPING)
			return shim_resolve_across(region, address, length, access, span);
		return shim_fail_past_end(region, address, length);
	}
	if (unlikely(region->flags & (SHIM_REGION_READ_ONLY | SHIM_REGION_NO_ACCESS)))
		return shim_check_access(region, access);
	return 0;
}

bool shim_region_expect(const void *address, struct shim_region *region)
{
	if (likely(shim_region_find(address, region)))
		return true;
	shim_ask(address_unknown, address);
	return false;
}

int shim_resolve(const void *address, size_t length, enum shim_access access,
		 struct shim_span *span)
{
	struct shim_region region;

	if (likely(shim_region_expect(address, &region)))
		return resolve_in(&region, address, length, access, span);
	return shim_fail(-EFAULT, "%p is not device memory or pinned host memory, or it was freed",
			 address);
}

enum ferry_link shim_transfer_link(const struct shim_span *dst, const struct shim_span *src)
{
	if (dst->link)
		return dst->link;
	return src->link ?: shim_link_between(dst->device, src->device);
}

enum ferry_link shim_import_link(uint32_t device, uint32_t exporter, enum ferry_link share_link)
{
	enum ferry_link link = shim_link_between(device, exporter);

	return link == FERRY_LINK_SIO && share_link ? share_link : link;
}

int shim_resolve_any(const void *address, size_t length, enum shim_access access,
		     struct shim_span *span)
{
	struct shim_region region;

	if (shim_region_find(address, &region))
		return resolve_in(&region, address, length, access, span);
	if (!address || length > UINTPTR_MAX - (uintptr_t)address)
		return shim_fail(-EFAULT, "%zu bytes at %p are not a valid range", length, address);
	*span = (struct shim_span){ .device = FERRY_DEVICE_HOST };
	return shim_ask(address_unknown, address);
}

void shim_op_set_spans(struct ferry_op *op, const struct shim_span *dst,
		       const struct shim_span *src, size_t length)
{
	op->dst = dst->handle;
	op->dst_offset = dst->offset;
	op->src = src->handle;
	op->src_offset = src->offset;
	op->length = length;
	op->link = shim_transfer_link(dst, src);
}

int shim_op_set_transfer(struct ferry_op *op, void *dst, const void *src, size_t length)
{
	struct shim_span to, from;
	int err = shim_resolve(dst, length, SHIM_WRITE, &to) ?:
			  shim_resolve(src, length, SHIM_READ, &from);

	if (!err)
		shim_op_set_spans(op, &to, &from, length);
	return err;
}
