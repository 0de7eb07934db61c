// SPDX-License-Identifier: MIT
/* Implements many copies between the host and devices in one call. @queue is as in copy.c. */
#include <string.h>

#include "acl/private.h"
#include "core/base/fork.h"
#include "core/stream/copy.h"

#define MAX_BATCH_COPIES 4096

static SHIM_PER_PROCESS _Atomic bool warned_of_batch;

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

	to = acl_region_of(batch->dsts[i]);
	from = acl_region_of(batch->srcs[i]);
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
	err = check_batch_arrays(batch) ?: acl_copy_stream(queue, &stream);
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
