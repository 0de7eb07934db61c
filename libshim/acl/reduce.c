// SPDX-License-Identifier: MIT
/* Implements aclrtReduceAsync(), which combines one range of device memory into another. */
#include <inttypes.h>

#include "acl/private.h"
#include "core/memory/region.h"

static int set_arithmetic(struct ferry_op *op, aclrtReduceKind kind, aclDataType type)
{
	static const uint8_t elements[] = {
		[ACL_INT8] = FERRY_ELEMENT_S8,	 [ACL_INT16] = FERRY_ELEMENT_S16,
		[ACL_INT32] = FERRY_ELEMENT_S32, [ACL_FLOAT16] = FERRY_ELEMENT_F16,
		[ACL_BF16] = FERRY_ELEMENT_BF16, [ACL_FLOAT] = FERRY_ELEMENT_F32,
	};
	static const uint8_t modes[] = {
		[ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM] = FERRY_REDUCE_SUM,
		[ACL_RT_MEMCPY_SDMA_AUTOMATIC_MAX] = FERRY_REDUCE_MAX,
		[ACL_RT_MEMCPY_SDMA_AUTOMATIC_MIN] = FERRY_REDUCE_MIN,
	};

	if ((unsigned int)type >= ARRAY_SIZE(elements) || !elements[type])
		return shim_fail(-EOPNOTSUPP,
				 "type %d is not INT8, INT16, INT32, FLOAT16, FLOAT or BF16", type);
	if (kind < ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM || kind > ACL_RT_MEMCPY_SDMA_AUTOMATIC_EQUAL)
		return shim_fail(-EINVAL, "kind %d is no aclrtReduceKind", kind);
	if (kind == ACL_RT_MEMCPY_SDMA_AUTOMATIC_EQUAL) {
		op->opcode = FERRY_OP_COPY;
	} else {
		op->element = elements[type];
		op->mode = modes[kind];
	}
	return 0;
}

static int check_device(const struct shim_stream *stream, const char *name, const void *address)
{
	struct shim_region region;

	if (shim_region_expect(address, &region) &&
	    (region.device == stream->config.device || region.kind == SHIM_MEMORY_IMPORT))
		return 0;
	return shim_fail(-EINVAL, "%s (%p) is not memory of the stream's device", name, address);
}

aclError aclrtReduceAsync(void *dst, const void *src, uint64_t count, aclrtReduceKind kind,
			  aclDataType type, aclrtStream stream, void *reserve)
{
	struct ferry_op op = { .opcode = FERRY_OP_REDUCE, .cookie = acl_cookie(ACL_CALL_REDUCE) };
	SHIM_AUTO struct shim_stream *found = NULL;
	size_t size = aclDataTypeSize(type);
	int err;

	if (shim_need(dst) || shim_need(src))
		return acl_result(-SHIM_ENULL);
	if (reserve)
		return acl_fail(-ACL_ERROR_INVALID_PARAM, "reserve must be NULL");
	err = set_arithmetic(&op, kind, type);
	if (err)
		return acl_result(err);
	if (!count || count % size)
		return acl_fail(-EINVAL,
				"count is %" PRIu64 " bytes, not one or more elements of %zu",
				count, size);
	if (((uintptr_t)dst | (uintptr_t)src) % size)
		return acl_fail(-ACL_ERROR_RT_ADDR_UNALIGNED,
				"dst (%p) and src (%p) must be aligned to %zu bytes", dst, src,
				size);
	err = acl_stream_for_work(stream, &found);
	if (!err)
		err = check_device(found, "dst", dst) ?: check_device(found, "src", src);
	if (!err)
		err = shim_op_set_transfer(&op, dst, src, count);
	return acl_result(err ?: shim_stream_submit(found, &op, 1, NULL));
}
