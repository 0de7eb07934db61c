// SPDX-License-Identifier: MIT
/* Words for a region, and for the ways in which a range can be wrong for it. */
#include "core/base/error.h"
#include "core/memory/private.h"

const char *shim_region_noun(const struct shim_region *region)
{
	switch (region->kind) {
	case SHIM_MEMORY_DEVICE:
		return "a device allocation";
	case SHIM_MEMORY_HOST:
		return "a host allocation";
	case SHIM_MEMORY_PINNED:
		return "a pinned range";
	case SHIM_MEMORY_IMPORT:
		return "an import";
	default:
		return "a mapping";
	}
}

SHIM_RARE int shim_check_access(const struct shim_region *region, enum shim_access access)
{
	if (unlikely(region->flags & SHIM_REGION_NO_ACCESS))
		return shim_fail(-EACCES, "%s of %zu bytes at %p allows no access",
				 shim_region_noun(region), region->length, region->base);
	if (unlikely((region->flags & SHIM_REGION_READ_ONLY) && access == SHIM_WRITE))
		return shim_fail(-EROFS, "%s of %zu bytes at %p is read-only",
				 shim_region_noun(region), region->length, region->base);
	return 0;
}

SHIM_RARE int shim_fail_past_end(const struct shim_region *region, const void *address,
				 size_t length)
{
	size_t room = (const char *)region->base + region->length - (const char *)address;

	return shim_fail(-ERANGE,
			 "the %zu bytes at %p run %zu bytes past the end of %s of %zu bytes at %p",
			 length, address, length - room, shim_region_noun(region), region->length,
			 region->base);
}
