/* SPDX-License-Identifier: MIT */
/* Regions, which are the memory that the driver knows, and how an address leads to one. */
#ifndef SHIM_CORE_MEMORY_REGION_H
#define SHIM_CORE_MEMORY_REGION_H

#include "core/base/util.h"

#define SHIM_HUGE_PAGE_BYTES ((size_t)2 << 20)

enum shim_memory_kind {
	SHIM_MEMORY_DEVICE = 1 << 0, /* shim_alloc() on a device */
	SHIM_MEMORY_HOST = 1 << 1, /* shim_alloc() on FERRY_DEVICE_HOST */
	SHIM_MEMORY_PINNED = 1 << 2, /* shim_pin() */
	SHIM_MEMORY_IMPORT = 1 << 3, /* shim_memory_import() */
	SHIM_MEMORY_MAPPING = 1 << 4, /* shim_virtual_map(); a range may cross adjacent ones */
};

enum shim_region_flags {
	SHIM_REGION_READ_ONLY = 1 << 0, /* Operations may not write it. */
	SHIM_REGION_NO_ACCESS = 1 << 1, /* Operations may not read it either. */
	SHIM_REGION_GUARDED = 1 << 2, /* The host's access to it faults (guard.h). */
	SHIM_REGION_UNMAPPED = 1 << 3, /* It has addresses, but the CPU cannot reach its pages. */
	SHIM_REGION_HUGE = 1 << 4, /* It is aligned to a huge page. */
	/* A kernel may read on to a multiple of 32 bytes, or with the second flag 32 more. */
	SHIM_REGION_ROUNDED = 1 << 5,
	SHIM_REGION_PADDED = 1 << 6,
	SHIM_REGION_FENCED = 1 << 7, /* A read-only page of its own follows it. */
};

/* Regions never overlap. They are handed out by value, so there is nothing to release. */
struct shim_region {
	void *base;
	size_t length; /* as asked for, and not rounded to pages */
	uint32_t handle; /* a driver buffer, whose first byte is at @base */
	uint32_t device; /* where the pages are, or FERRY_DEVICE_HOST */
	enum shim_memory_kind kind;
	enum ferry_link link; /* of an import: the path to its pages. Otherwise FERRY_LINK_NONE */
	uint32_t flags; /* enum shim_region_flags bits */
	void *owner; /* Whoever made the region may store anything here. */
};

/* A checked range, ready to be an operand. */
struct shim_span {
	uint32_t handle;
	uint32_t device;
	uint64_t offset;
	enum shim_memory_kind kind;
	enum ferry_link link;
	/* Until the region is freed, any range below this offset is as good. It may be zero. */
	uint64_t limit;
};

enum shim_access {
	SHIM_READ,
	SHIM_WRITE,
};

/* Returns the region's kind for a message, as in "a device allocation". */
const char *shim_region_noun(const struct shim_region *region);

/* Finds the region that holds @address, if there is one. It sets no cause. */
bool shim_region_find(const void *address, struct shim_region *region);

/* Finds the highest region whose base is not above @address, even if it ends before. */
bool shim_region_nearest(const void *address, struct shim_region *region);

/* Does as shim_region_find() for an address that must be in one. Observers hear if it is not. */
bool shim_region_expect(const void *address, struct shim_region *region);

/* Finds the lowest region whose base is above @address. A walk over all starts with NULL. */
bool shim_region_next(const void *address, struct shim_region *region);

/*
 * Checks a range, and gives it as a span. -EFAULT: it starts in no region. -ERANGE: it runs past
 * the end. -EROFS: it is read-only. -EACCES: it allows no access. The cause gives the numbers.
 */
int shim_resolve(const void *address, size_t length, enum shim_access access,
		 struct shim_span *span);

/* Does the same, but accepts pageable memory, for which the span has no handle. */
int shim_resolve_any(const void *address, size_t length, enum shim_access access,
		     struct shim_span *span);

/* Sets the operands, the length and the link of a COPY or a REDUCE. */
void shim_op_set_spans(struct ferry_op *op, const struct shim_span *dst,
		       const struct shim_span *src, size_t length);

/* Does the same from addresses. Fails as shim_resolve() does. */
int shim_op_set_transfer(struct ferry_op *op, void *dst, const void *src, size_t length);

/*
 * Warns if work on @device uses a region that another device has allocated, and has no peer access
 * to it. Under FERRY_STRICT it fails with -EINVAL instead.
 */
int shim_check_peer_access(uint32_t device, const struct shim_region *region);

/* Returns the link of a transfer between two spans: an import's own, or else the topology's. */
enum ferry_link shim_transfer_link(const struct shim_span *dst, const struct shim_span *src);

/* Returns the link of an import. The share's link counts only between the dies of one package. */
enum ferry_link shim_import_link(uint32_t device, uint32_t exporter, enum ferry_link share_link);

#endif
