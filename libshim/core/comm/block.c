// SPDX-License-Identifier: MIT
/* Resolves the blocks that do not lie plainly inside one region, and words the refusals. */
#include "core/comm/block.h"

int shim_resolve_block_slowly(const void *address, uint64_t bytes, enum shim_access access,
			      uint32_t device, const char *name, struct shim_block *block)
{
	struct shim_region region;
	struct shim_span span;
	int err;

	*block = (struct shim_block){ 0 };
	if (!bytes)
		return 0;
	if (!address)
		return shim_need_as(address, name);
	err = shim_resolve(address, bytes, access, &span);
	if (err == -EFAULT || (!err && span.kind == SHIM_MEMORY_HOST))
		return shim_fail(-EINVAL, "%s %p is not device memory, or has been freed", name,
				 address);
	if (!err && shim_region_find(address, &region))
		err = shim_check_peer_access(device, &region);
	if (err)
		return shim_fail(-EINVAL, "%s: %s", name, shim_cause());
	*block = (struct shim_block){ span.handle, span.link, span.offset, bytes };
	return 0;
}
