// SPDX-License-Identifier: MIT
/*
 * Implements copies, plain and two-dimensional, and fills. The addresses, and not the kind that the
 * program gives, decide the direction. The asynchronous form of a call passes the address of its
 * stream's handle as @queue, and the synchronous form passes NULL.
 */
#include <sys/uio.h>
#include <unistd.h>

#include "acl/private.h"
#include "core/memory/copy.h"
#include "core/memory/direction.h"
#include "core/stream/copy.h"

int acl_copy_stream(const aclrtStream *queue, struct shim_stream **stream)
{
	if (queue)
		return acl_stream_for_work(*queue, stream);
	return acl_need_context() ?: acl_check_not_finalized();
}

struct shim_region acl_region_of(const void *address)
{
	struct shim_region region;

	if (shim_region_expect(address, &region))
		return region;
	return (struct shim_region){ .device = FERRY_DEVICE_HOST };
}

/* Registered memory has one address for the host and the device, so there the kind must tell. */
static enum shim_place place_of(const void *address, const struct shim_region *region)
{
	if (region->device != FERRY_DEVICE_HOST)
		return SHIM_ON_DEVICE;
	if (!region->kind || (region->kind == SHIM_MEMORY_HOST && !acl_is_registered(address)))
		return SHIM_ON_HOST;
	return SHIM_ON_EITHER;
}

static bool is_readable(const void *address)
{
	char byte;
	struct iovec to = { &byte, 1 }, from = { (void *)address, 1 };

	return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}

/* Freed device memory looks like pageable memory, and copying it on the host would crash. */
static int check_host_copy(const void *dst, const void *src, aclrtMemcpyKind kind)
{
	if (kind == ACL_MEMCPY_HOST_TO_HOST || acl_region_of(dst).kind || acl_region_of(src).kind ||
	    (is_readable(dst) && is_readable(src)))
		return 0;
	return shim_fail(-EINVAL, "%p is not memory, or was freed", is_readable(dst) ? src : dst);
}

static bool is_device_side(enum shim_place found, enum shim_place said)
{
	return found == SHIM_ON_DEVICE || (found == SHIM_ON_EITHER && said == SHIM_ON_DEVICE);
}

static int check_queueable(const struct shim_stream *stream, const void *dst, const void *src,
			   aclrtMemcpyKind kind)
{
	const struct shim_region to = acl_region_of(dst), from = acl_region_of(src);
	struct shim_direction found = { place_of(dst, &to), place_of(src, &from) };
	struct shim_direction said = shim_direction_of_kind(kind);
	int err;

	if (!is_device_side(found.to, said.to) && !is_device_side(found.from, said.from))
		return shim_fail(
			-EOPNOTSUPP,
			"a copy from host to host cannot be queued: neither %p nor %p is (still) device memory",
			dst, src);
	err = shim_check_direction(said, found) ?:
						  shim_check_peer_access(stream->config.device, &to);
	return err ?: shim_check_peer_access(stream->config.device, &from);
}

static int check_sides(const struct shim_stream *stream, const void *dst, const void *src,
		       aclrtMemcpyKind kind)
{
	return stream ? check_queueable(stream, dst, src, kind) : check_host_copy(dst, src, kind);
}

static SHIM_HOT int copy(const aclrtStream *queue, void *dst, size_t room, const void *src,
			 size_t count, aclrtMemcpyKind kind)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err;

	if (!count)
		return 0;
	if (shim_need(dst) || shim_need(src))
		return -SHIM_ENULL;
	if ((unsigned int)kind > ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE)
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "kind %d is not one for this call",
				 kind);
	if (count > room)
		return shim_fail(-EINVAL, "count %zu is above destMax %zu", count, room);
	err = acl_copy_stream(queue, &stream);
	if (err || dst == src)
		return err;
	err = check_sides(stream, dst, src, kind);
	if (err)
		return err;
	if (!stream)
		return shim_copy(dst, src, count);
	return shim_stream_copy(stream, acl_cookie(ACL_CALL_MEMCPY), dst, src, count);
}

aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count, aclrtMemcpyKind kind)
{
	return acl_result(copy(NULL, dst, destMax, src, count, kind));
}

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
			  aclrtMemcpyKind kind, aclrtStream stream)
{
	return acl_result(copy(&stream, dst, destMax, src, count, kind));
}

static int fill(const aclrtStream *queue, void *dst, size_t room, uint8_t byte, size_t count)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	struct shim_span span;
	int err;

	if (!count)
		return 0;
	if (!dst)
		return acl_null("devPtr");
	if (count > room)
		return shim_fail(-EINVAL, "count %zu is above maxCount %zu", count, room);
	/*
	 * The range is resolved here because the core would fill pageable memory, and a card does
	 * not.
	 */
	err = acl_copy_stream(queue, &stream) ?: shim_resolve(dst, count, SHIM_WRITE, &span);
	if (err)
		return err;
	if (!stream)
		return shim_fill(dst, byte, count);
	return shim_stream_fill(stream, acl_cookie(ACL_CALL_MEMSET), dst, byte, count);
}

aclError aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count)
{
	return acl_result(fill(NULL, devPtr, maxCount, value, count));
}

aclError aclrtMemsetAsync(void *devPtr, size_t maxCount, int32_t value, size_t count,
			  aclrtStream stream)
{
	return acl_result(fill(&stream, devPtr, maxCount, value, count));
}

static int copy_rows(const aclrtStream *queue, const struct shim_copy_rows *rows,
		     aclrtMemcpyKind kind)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err;

	if (rows->width > rows->dst_pitch || rows->width > rows->src_pitch)
		return shim_fail(-ACL_ERROR_INVALID_PARAM,
				 "width %zu is above a pitch: dpitch is %zu and spitch %zu",
				 rows->width, rows->dst_pitch, rows->src_pitch);
	if (kind < ACL_MEMCPY_HOST_TO_DEVICE || kind > ACL_MEMCPY_DEFAULT)
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "kind %d is not one for this call",
				 kind);
	if (!rows->width || !rows->height)
		return 0;
	if (!rows->dst || !rows->src)
		return acl_null(rows->dst ? "src" : "dst");
	err = acl_copy_stream(queue, &stream) ?: check_sides(stream, rows->dst, rows->src, kind);
	return err ?: shim_copy_rows(stream, acl_cookie(ACL_CALL_MEMCPY_2D), rows);
}

aclError aclrtMemcpy2d(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
		       size_t height, aclrtMemcpyKind kind)
{
	struct shim_copy_rows rows = { dst, dpitch, src, spitch, width, height };

	return acl_result(copy_rows(NULL, &rows, kind));
}

aclError aclrtMemcpy2dAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
			    size_t height, aclrtMemcpyKind kind, aclrtStream stream)
{
	struct shim_copy_rows rows = { dst, dpitch, src, spitch, width, height };

	return acl_result(copy_rows(&stream, &rows, kind));
}
