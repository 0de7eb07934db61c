// SPDX-License-Identifier: MIT
/* Copies and fills: plain, two-dimensional and in batches. The addresses decide the direction. */
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "acl/private.h"
#include "core/memory/copy.h"
#include "core/stream/copy.h"

/* Where the work goes: a stream for the asynchronous calls, or nowhere. */
struct target {
	const char *call;
	bool queued;
	aclrtStream handle;
};

/* Leaves *stream NULL for a synchronous call. */
static aclError find_target(const struct target *target, struct shim_stream **stream)
{
	if (target->queued)
		return acl_stream_for_work(target->call, target->handle, stream);
	return acl_need_context(target->call);
}

static bool is_on_device(const void *address)
{
	struct shim_region region;

	return shim_region_find(address, &region) && region.device != FERRY_DEVICE_HOST;
}

/* Registered memory has one address for the host and the device, so there the kind must tell. */
static bool is_device_side(const void *address, bool said_to_be)
{
	struct shim_region region;

	if (!shim_region_find(address, &region))
		return false;
	if (region.device != FERRY_DEVICE_HOST)
		return true;
	return said_to_be && (region.kind != SHIM_MEMORY_HOST || acl_is_registered(address));
}

static bool is_readable(const void *address)
{
	char byte;
	struct iovec to = { &byte, 1 }, from = { (void *)address, 1 };

	return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}

/* Freed device memory passes for the host's, and a copy within the host would crash on it. */
static aclError check_host_copy(const char *call, const void *dst, const void *src,
				aclrtMemcpyKind kind)
{
	struct shim_region region;

	if (kind == ACL_MEMCPY_HOST_TO_HOST || shim_region_find(dst, &region) ||
	    shim_region_find(src, &region) || (is_readable(dst) && is_readable(src)))
		return ACL_SUCCESS;
	return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "%p is not memory, or was freed",
			is_readable(dst) ? src : dst);
}

static aclError check_queueable(const char *call, const void *dst, const void *src,
				aclrtMemcpyKind kind)
{
	bool both = kind == ACL_MEMCPY_DEVICE_TO_DEVICE;

	if (is_device_side(dst, both || kind == ACL_MEMCPY_HOST_TO_DEVICE) ||
	    is_device_side(src, both || kind == ACL_MEMCPY_DEVICE_TO_HOST))
		return ACL_SUCCESS;
	return acl_fail(
		call, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
		"a copy from host to host cannot be queued: neither %p nor %p is (still) device memory",
		dst, src);
}

static aclError check_sides(const struct target *target, const void *dst, const void *src,
			    aclrtMemcpyKind kind)
{
	return (target->queued ? check_queueable : check_host_copy)(target->call, dst, src, kind);
}

static aclError copy(const struct target *target, void *dst, size_t room, const void *src,
		     size_t count, aclrtMemcpyKind kind)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	const char *call = target->call;
	aclError code;

	if (!count)
		return ACL_SUCCESS;
	if (!dst || !src)
		return acl_fail_null(call, dst ? "src" : "dst");
	if ((unsigned int)kind > ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "kind %d is not one for this call",
				kind);
	if (count > room)
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "count %zu is above destMax %zu",
				count, room);
	code = find_target(target, &stream);
	if (code || dst == src)
		return code;
	code = check_sides(target, dst, src, kind);
	if (code)
		return code;
	if (!stream)
		return acl_result(call, shim_copy(dst, src, count));
	return acl_result(call,
			  shim_stream_copy(stream, acl_cookie(ACL_CALL_MEMCPY), dst, src, count));
}

aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count, aclrtMemcpyKind kind)
{
	return copy(&(struct target){ __func__, false, NULL }, dst, destMax, src, count, kind);
}

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
			  aclrtMemcpyKind kind, aclrtStream stream)
{
	return copy(&(struct target){ __func__, true, stream }, dst, destMax, src, count, kind);
}

static aclError fill(const struct target *target, void *dst, size_t room, uint8_t byte,
		     size_t count)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	const char *call = target->call;
	struct shim_span span;
	aclError code;
	int err;

	if (!count)
		return ACL_SUCCESS;
	if (!dst)
		return acl_fail_null(call, "devPtr");
	if (count > room)
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "count %zu is above maxCount %zu",
				count, room);
	code = find_target(target, &stream);
	if (code)
		return code;

	/* The core would also fill pageable memory, which a card does not. */
	err = shim_resolve(dst, count, SHIM_WRITE, &span);
	if (!err)
		err = stream ? shim_stream_fill(stream, acl_cookie(ACL_CALL_MEMSET), dst, byte,
						count) :
			       shim_fill(dst, byte, count);
	return acl_result(call, err);
}

aclError aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count)
{
	return fill(&(struct target){ __func__, false, NULL }, devPtr, maxCount, value, count);
}

aclError aclrtMemsetAsync(void *devPtr, size_t maxCount, int32_t value, size_t count,
			  aclrtStream stream)
{
	return fill(&(struct target){ __func__, true, stream }, devPtr, maxCount, value, count);
}

static aclError copy_rows(const struct target *target, const struct shim_copy_rows *rows,
			  aclrtMemcpyKind kind)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	const char *call = target->call;
	aclError code;

	if (rows->width > rows->dst_pitch || rows->width > rows->src_pitch)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM,
				"width %zu is above a pitch: dpitch is %zu and spitch %zu",
				rows->width, rows->dst_pitch, rows->src_pitch);
	if (kind < ACL_MEMCPY_HOST_TO_DEVICE || kind > ACL_MEMCPY_DEFAULT)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "kind %d is not one for this call",
				kind);
	if (!rows->width || !rows->height)
		return ACL_SUCCESS;
	if (!rows->dst || !rows->src)
		return acl_fail_null(call, rows->dst ? "src" : "dst");
	code = find_target(target, &stream);
	if (!code)
		code = check_sides(target, rows->dst, rows->src, kind);
	if (code)
		return code;
	return acl_result(call, shim_copy_rows(stream, acl_cookie(ACL_CALL_MEMCPY_2D), rows));
}

aclError aclrtMemcpy2d(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
		       size_t height, aclrtMemcpyKind kind)
{
	struct shim_copy_rows rows = { dst, dpitch, src, spitch, width, height };

	return copy_rows(&(struct target){ __func__, false, NULL }, &rows, kind);
}

aclError aclrtMemcpy2dAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
			    size_t height, aclrtMemcpyKind kind, aclrtStream stream)
{
	struct shim_copy_rows rows = { dst, dpitch, src, spitch, width, height };

	return copy_rows(&(struct target){ __func__, true, stream }, &rows, kind);
}

struct copy_batch {
	void **dsts;
	size_t *rooms;
	void **srcs;
	size_t *sizes;
	size_t count;
	aclrtMemcpyBatchAttr *attributes;
	size_t *first_copies; /* of each attribute */
	size_t attribute_count;
};

static struct shim_copy_item batch_item(const void *context, size_t index)
{
	const struct copy_batch *batch = context;

	return (struct shim_copy_item){ batch->dsts[index], batch->srcs[index],
					batch->sizes[index] };
}

static aclError check_batch_arrays(const char *call, const struct copy_batch *batch)
{
	static const aclrtMemcpyBatchAttr zeroes;

	if (!batch->dsts || !batch->rooms || !batch->srcs || !batch->sizes || !batch->attributes ||
	    !batch->first_copies)
		return acl_fail_null(call, "one of the arrays");
	if (!batch->count || !batch->attribute_count)
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "the number of %s is 0",
				batch->count ? "attributes" : "copies");

	for (size_t i = 0; i < batch->attribute_count; i++) {
		size_t first = batch->first_copies[i];

		if (first >= batch->count || (i ? first <= batch->first_copies[i - 1] : first != 0))
			return acl_fail(
				call, ACL_ERROR_INVALID_PARAM,
				"attrsIndexes[%zu] is %zu; they must start at 0, rise, and stay below %zu",
				i, first, batch->count);
		if (memcmp(batch->attributes[i].rsv, zeroes.rsv, sizeof(zeroes.rsv)) != 0)
			return acl_fail(call, ACL_ERROR_INVALID_PARAM, "attrs[%zu].rsv is not zero",
					i);
	}
	return ACL_SUCCESS;
}

/* *direction is that of the copies so far, and ACL_MEMCPY_DEFAULT before the first. */
static aclError check_batch_item(const char *call, const struct copy_batch *batch, size_t i,
				 aclrtMemcpyKind *direction)
{
	aclrtMemcpyKind kind;
	bool to_device;

	if (batch->sizes[i] > batch->rooms[i])
		return acl_fail(call, ACL_ERROR_INVALID_PARAM,
				"copy %zu: size %zu is above destMax %zu", i, batch->sizes[i],
				batch->rooms[i]);
	if (!batch->sizes[i])
		return ACL_SUCCESS;
	if (!batch->dsts[i] || !batch->srcs[i])
		return acl_fail(call, ACL_ERROR_INVALID_PARAM, "copy %zu: an address is NULL", i);

	to_device = is_on_device(batch->dsts[i]);
	if (to_device == is_on_device(batch->srcs[i]))
		return acl_fail(call, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
				"copy %zu: both sides are %s memory, and a batch needs one of each",
				i, to_device ? "device" : "host");
	kind = to_device ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST;
	if (*direction != ACL_MEMCPY_DEFAULT && *direction != kind)
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID,
				"copy %zu goes in the other direction than those before it", i);
	*direction = kind;
	return ACL_SUCCESS;
}

static aclError copy_batch(const struct target *target, const struct copy_batch *batch,
			   size_t *failed)
{
	struct shim_copy_list list = { batch->count, batch_item, batch };
	aclrtMemcpyKind direction = ACL_MEMCPY_DEFAULT;
	SHIM_AUTO struct shim_stream *stream = NULL;
	const char *call = target->call;
	aclError code;
	int err;

	if (!failed)
		return acl_fail_null(call, "failIndex");
	*failed = SIZE_MAX;
	code = check_batch_arrays(call, batch);
	if (!code)
		code = find_target(target, &stream);
	for (size_t i = 0; !code && i < batch->count; i++) {
		code = check_batch_item(call, batch, i, &direction);
		if (code)
			*failed = i;
	}
	if (code)
		return code;

	err = shim_copy_list(stream, acl_cookie(ACL_CALL_MEMCPY_BATCH), &list, failed);
	if (*failed != SIZE_MAX)
		shim_set_cause("copy %zu: %s", *failed, shim_cause());
	return acl_result(call, err);
}

aclError aclrtMemcpyBatch(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes, size_t count,
			  aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes, size_t numAttrs,
			  size_t *failIndex)
{
	struct copy_batch batch = { dsts,  destMaxs, srcs,	   sizes,
				    count, attrs,    attrsIndexes, numAttrs };

	return copy_batch(&(struct target){ __func__, false, NULL }, &batch, failIndex);
}

aclError aclrtMemcpyBatchAsync(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes,
			       size_t count, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
			       size_t numAttrs, size_t *failIndex, aclrtStream stream)
{
	struct copy_batch batch = { dsts,  destMaxs, srcs,	   sizes,
				    count, attrs,    attrsIndexes, numAttrs };

	return copy_batch(&(struct target){ __func__, true, stream }, &batch, failIndex);
}

aclError aclrtMemcpyBatchV2(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes, size_t count,
			    aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes, size_t numAttrs)
{
	struct copy_batch batch = { dsts,  destMaxs, srcs,	   sizes,
				    count, attrs,    attrsIndexes, numAttrs };
	size_t failed;

	return copy_batch(&(struct target){ __func__, false, NULL }, &batch, &failed);
}

aclError aclrtMemcpyBatchAsyncV2(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes,
				 size_t count, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
				 size_t numAttrs, aclrtStream stream)
{
	struct copy_batch batch = { dsts,  destMaxs, srcs,	   sizes,
				    count, attrs,    attrsIndexes, numAttrs };
	size_t failed;

	return copy_batch(&(struct target){ __func__, true, stream }, &batch, &failed);
}
