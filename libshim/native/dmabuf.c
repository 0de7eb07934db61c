// SPDX-License-Identifier: MIT
/*
 * The functions of <ferry/dmabuf.h>: allocations as dma-bufs, and as GEM objects of a DRM device.
 */
#include <unistd.h>
#include <xf86drm.h>

#include "core/device/ioctl.h"
#include "core/memory/region.h"
#include "native/private.h"

static int export_allocation(const void *base, int *fd)
{
	struct ferry_buffer_export args = {};
	struct shim_region region;
	int err;

	if (!shim_region_find(base, &region))
		return shim_fail(-EFAULT, "%p is not in any allocation", base);
	if (region.base != base)
		return shim_fail(-EINVAL, "%p is inside the allocation at %p; export all of it",
				 base, region.base);

	args.handle = region.handle;
	err = shim_sys_buffer_export(&args);
	if (err == -EPERM)
		return shim_fail(err, "%p is pinned or imported, not allocated by this process",
				 base);
	if (!err)
		*fd = args.out_fd;
	return err;
}

int ferry_dmabuf_export(const void *base, int *dmabuf_fd)
{
	return native_result(shim_need(dmabuf_fd) ?: export_allocation(base, dmabuf_fd));
}

int ferry_dmabuf_to_gem(const void *base, int drm_fd, uint32_t *gem_handle)
{
	int fd, err = shim_need(gem_handle) ?: export_allocation(base, &fd);

	if (err)
		return native_result(err);
	if (drmPrimeFDToHandle(drm_fd, fd, gem_handle))
		err = shim_fail(-errno, "descriptor %d does not import dma-bufs: %m", drm_fd);
	close(fd);
	return native_result(err);
}
