// SPDX-License-Identifier: MIT
/* Copies and fills. The synchronous calls use the NULL stream, and then synchronise it. */
#include "core/memory/direction.h"
#include "core/stream/copy.h"
#include "hip/private.h"

/* The addresses tell the direction, so any valid kind will do. */
static int check_kind(hipMemcpyKind kind)
{
	if ((unsigned int)kind > hipMemcpyDefault)
		return shim_fail(-HIP_EDIRECTION, "%d is not a hipMemcpyKind", kind);
	return 0;
}

/* Pinned and managed memory has one address for the host and the device. */
static enum shim_place place_of(const void *address)
{
	struct shim_region region;

	if (!shim_region_expect(address, &region))
		return SHIM_ON_HOST;
	return hip_is_device_memory(&region) ? SHIM_ON_DEVICE : SHIM_ON_EITHER;
}

static int check_direction(const void *dst, const void *src, hipMemcpyKind kind)
{
	return shim_check_direction(shim_direction_of_kind(kind),
				    (struct shim_direction){ place_of(dst), place_of(src) });
}

static int copy(enum hip_call call, void *dst, const void *src, size_t size, hipMemcpyKind kind,
		hipStream_t handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = hip_stream_get(handle, &stream);

	if (err || !size)
		return err;
	if (!dst || !src)
		return shim_need(dst) ?: shim_need(src);
	err = check_kind(kind);
	if (!err && call == HIP_CALL_MEMCPY_ASYNC)
		err = check_direction(dst, src, kind);
	err = err ?: shim_stream_copy(stream, hip_cookie(call), dst, src, size);
	if (!err && call == HIP_CALL_MEMCPY)
		err = shim_stream_sync(stream, FERRY_FOREVER, NULL);
	return err;
}

hipError_t hipMemcpy(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind)
{
	return hip_result(copy(HIP_CALL_MEMCPY, dst, src, sizeBytes, kind, NULL));
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
			  hipStream_t stream)
{
	return hip_result(copy(HIP_CALL_MEMCPY_ASYNC, dst, src, sizeBytes, kind, stream));
}

static int copy_rows(enum hip_call call, const struct shim_copy_rows *rows, hipMemcpyKind kind,
		     hipStream_t handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = check_kind(kind) ?: hip_stream_get(handle, &stream);

	if (err || !rows->width || !rows->height)
		return err;
	if (!rows->dst || !rows->src)
		return shim_fail(-EINVAL, "%s is NULL", rows->dst ? "src" : "dst");
	if (rows->width > rows->dst_pitch || rows->width > rows->src_pitch)
		return shim_fail(-HIP_EPITCH,
				 "width %zu is above a pitch: dpitch is %zu and spitch %zu",
				 rows->width, rows->dst_pitch, rows->src_pitch);
	if (call == HIP_CALL_MEMCPY_2D_ASYNC)
		err = check_direction(rows->dst, rows->src, kind);
	err = err ?: shim_copy_rows(stream, hip_cookie(call), rows);
	if (!err && call == HIP_CALL_MEMCPY_2D)
		err = shim_stream_sync(stream, FERRY_FOREVER, NULL);
	return err;
}

hipError_t hipMemcpy2D(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
		       size_t height, hipMemcpyKind kind)
{
	struct shim_copy_rows rows = { dst, dpitch, src, spitch, width, height };

	return hip_result(copy_rows(HIP_CALL_MEMCPY_2D, &rows, kind, NULL));
}

hipError_t hipMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
			    size_t height, hipMemcpyKind kind, hipStream_t stream)
{
	struct shim_copy_rows rows = { dst, dpitch, src, spitch, width, height };

	return hip_result(copy_rows(HIP_CALL_MEMCPY_2D_ASYNC, &rows, kind, stream));
}

static int fill(enum hip_call call, void *dst, int value, size_t size, hipStream_t handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = hip_stream_get(handle, &stream);
	struct shim_region region;

	if (err || !size)
		return err;
	if (!shim_region_expect(dst, &region))
		return shim_fail(-EINVAL, "%p is neither device memory nor pinned", dst);
	err = shim_stream_fill(stream, hip_cookie(call), dst, (uint8_t)value, size);
	if (!err && call == HIP_CALL_MEMSET)
		err = shim_stream_sync(stream, FERRY_FOREVER, NULL);
	return err;
}

hipError_t hipMemset(void *dst, int value, size_t sizeBytes)
{
	return hip_result(fill(HIP_CALL_MEMSET, dst, value, sizeBytes, NULL));
}

hipError_t hipMemsetAsync(void *dst, int value, size_t sizeBytes, hipStream_t stream)
{
	return hip_result(fill(HIP_CALL_MEMSET_ASYNC, dst, value, sizeBytes, stream));
}
