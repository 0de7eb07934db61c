/* SPDX-License-Identifier: MIT */
/* Allocations as dma-bufs and GEM objects, for other drivers to use. */
#ifndef FERRY_DMABUF_H
#define FERRY_DMABUF_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: Buffers for other drivers
 *
 * These calls hand a whole allocation, of any API, to another driver. The pages are shared, not
 * copied, and live for as long as either side uses them. The dma-buf carries no fences, so wait for
 * the work that writes the memory before the other driver reads it.
 */

/**
 * ferry_dmabuf_export() - Make a dma-buf of an allocation
 * @base: the allocation's first byte
 * @dmabuf_fd: receives a read-write, close-on-exec descriptor, which the caller closes
 *
 * Return: 0, %-EINVAL if @base is not the first byte, or %-EPERM if the memory is pinned or
 * imported.
 */
int ferry_dmabuf_export(const void *base, int *dmabuf_fd);

/**
 * ferry_dmabuf_to_gem() - Make an allocation a GEM object of a DRM device
 * @base: the allocation's first byte
 * @drm_fd: an open DRM device; in a guest, ``modprobe vgem`` provides one
 * @gem_handle: receives the handle, which the caller closes with drmCloseBufferHandle()
 *
 * Return: 0, an error of ferry_dmabuf_export(), or the errno with which the device refuses it.
 */
int ferry_dmabuf_to_gem(const void *base, int drm_fd, uint32_t *gem_handle);

#ifdef __cplusplus
}
#endif

#endif
