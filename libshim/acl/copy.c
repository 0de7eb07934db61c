// SPDX-License-Identifier: MIT
/*
 * Implements copies and fills: plain, two-dimensional and in batches. The addresses, and not the
 * kind that the program gives, decide the direction. The asynchronous form of a call passes the
 * address of its stream's handle as @queue, and the synchronous form passes NULL.
 */
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/memory/copy.h"
#include "core/memory/direction.h"
#include "core/stream/copy.h"

#define MAX_BATCH_COPIES 4096

static SHIM_PER_PROCESS _Atomic bool warned_of_batch;

/* Finds the stream of an asynchronous call. A synchronous one needs only a context. */
static int find_target(const aclrtStream *queue, struct shim_stream **stream)
{
	if (queue)
		return acl_stream_for_work(*queue, stream);
	return acl_need_context() ?: acl_check_not_finalized();
}

/* Returns the region of an address. Pageable memory gets one of no kind, on the host. */
static struct shim_region region_of(const void *address)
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
	if (kind == ACL_MEMCPY_HOST_TO_HOST || region_of(dst).kind || region_of(src).kind ||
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
	const struct shim_region to = region_of(dst), from = region_of(src);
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
	err = find_target(queue, &stream);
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
	err = find_target(queue, &stream) ?: shim_resolve(dst, count, SHIM_WRITE, &span);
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
	err = find_target(queue, &stream) ?: check_sides(stream, rows->dst, rows->src, kind);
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

struct copy_batch {
	void **dsts;
	size_t *rooms;
	void **srcs;
	size_t *sizes;
	size_t count;
	aclrtMemcpyBatchAttr *attributes;
	size_t *first_copies; /* This gives the first copy to which each attribute applies. */
	size_t attribute_count;
};

static struct shim_copy_item batch_item(const void *context, size_t index)
{
	const struct copy_batch *batch = context;

	return (struct shim_copy_item){ batch->dsts[index], batch->srcs[index],
					batch->sizes[index] };
}

static int check_batch_arrays(const struct copy_batch *batch)
{
	static const aclrtMemcpyBatchAttr zeroes;

	if (!batch->dsts || !batch->rooms || !batch->srcs || !batch->sizes || !batch->attributes ||
	    !batch->first_copies)
		return acl_null("one of the arrays");
	if (!batch->count || !batch->attribute_count)
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "the number of %s is 0",
				 batch->count ? "attributes" : "copies");

	for (size_t i = 0; i < batch->attribute_count; i++) {
		size_t first = batch->first_copies[i];

		if (first >= batch->count || (i ? first <= batch->first_copies[i - 1] : first != 0))
			return shim_fail(
				-ACL_ERROR_INVALID_PARAM,
				"attrsIndexes[%zu] is %zu; they must start at 0, rise, and stay below %zu",
				i, first, batch->count);
		if (memcmp(batch->attributes[i].rsv, zeroes.rsv, sizeof(zeroes.rsv)) != 0)
			return shim_fail(-ACL_ERROR_INVALID_PARAM, "attrs[%zu].rsv is not zero", i);
	}
	if (batch->count > MAX_BATCH_COPIES)
		return shim_warn_once(
			&warned_of_batch,
			"a batch has %zu copies, and a card takes at most %d; split it",
			batch->count, MAX_BATCH_COPIES);
	return 0;
}

/*
 * Checks copy @i. *direction is that of the earlier copies, or ACL_MEMCPY_DEFAULT if none had one.
 */
static int check_batch_item(const struct shim_stream *stream, const struct copy_batch *batch,
			    size_t i, aclrtMemcpyKind *direction)
{
	struct shim_region to, from;
	aclrtMemcpyKind kind;
	bool to_device;

	if (batch->sizes[i] > batch->rooms[i])
		return shim_fail(-ACL_ERROR_INVALID_PARAM,
				 "copy %zu: size %zu is above destMax %zu", i, batch->sizes[i],
				 batch->rooms[i]);
	if (!batch->sizes[i])
		return 0;
	if (!batch->dsts[i] || !batch->srcs[i])
		return shim_fail(-ACL_ERROR_INVALID_PARAM, "copy %zu: an address is NULL", i);

	to = region_of(batch->dsts[i]);
	from = region_of(batch->srcs[i]);
	to_device = to.device != FERRY_DEVICE_HOST;
	if (to_device == (from.device != FERRY_DEVICE_HOST))
		return shim_fail(
			-EOPNOTSUPP,
			"copy %zu: both sides are %s memory, and a batch needs one of each", i,
			to_device ? "device" : "host");
	kind = to_device ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST;
	if (*direction != ACL_MEMCPY_DEFAULT && *direction != kind)
		return shim_fail(-EINVAL,
				 "copy %zu goes in the other direction than those before it", i);
	*direction = kind;
	return stream ? shim_check_peer_access(stream->config.device, to_device ? &to : &from) : 0;
}

static int copy_batch(const aclrtStream *queue, const struct copy_batch *batch, size_t *failed)
{
	struct shim_copy_list list = { batch->count, batch_item, batch };
	aclrtMemcpyKind direction = ACL_MEMCPY_DEFAULT;
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err;

	if (!failed)
		return acl_null("failIndex");
	*failed = SIZE_MAX;
	err = check_batch_arrays(batch) ?: find_target(queue, &stream);
	for (size_t i = 0; !err && i < batch->count; i++) {
		err = check_batch_item(stream, batch, i, &direction);
		if (err)
			*failed = i;
	}
	if (err)
		return err;

	err = shim_copy_list(stream, acl_cookie(ACL_CALL_MEMCPY_BATCH), &list, failed);
	if (*failed != SIZE_MAX)
		shim_set_cause("copy %zu: %s", *failed, shim_cause());
	return err;
}

aclError aclrtMemcpyBatch(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes, size_t count,
			  aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes, size_t numAttrs,
			  size_t *failIndex)
{
	struct copy_batch batch = { dsts,  destMaxs, srcs,	   sizes,
				    count, attrs,    attrsIndexes, numAttrs };

	return acl_result(copy_batch(NULL, &batch, failIndex));
}

aclError aclrtMemcpyBatchAsync(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes,
			       size_t count, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
			       size_t numAttrs, size_t *failIndex, aclrtStream stream)
{
	struct copy_batch batch = { dsts,  destMaxs, srcs,	   sizes,
				    count, attrs,    attrsIndexes, numAttrs };

	return acl_result(copy_batch(&stream, &batch, failIndex));
}

aclError aclrtMemcpyBatchV2(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes, size_t count,
			    aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes, size_t numAttrs)
{
	struct copy_batch batch = { dsts,  destMaxs, srcs,	   sizes,
				    count, attrs,    attrsIndexes, numAttrs };
	size_t failed;

	return acl_result(copy_batch(NULL, &batch, &failed));
}

aclError aclrtMemcpyBatchAsyncV2(void **dsts, size_t *destMaxs, void **srcs, size_t *sizes,
				 size_t count, aclrtMemcpyBatchAttr *attrs, size_t *attrsIndexes,
				 size_t numAttrs, aclrtStream stream)
{
	struct copy_batch batch = { dsts,  destMaxs, srcs,	   sizes,
				    count, attrs,    attrsIndexes, numAttrs };
	size_t failed;

	return acl_result(copy_batch(&stream, &batch, &failed));
}
