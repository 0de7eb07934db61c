// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "acl/private.h"
#include "core/memory/region.h"

static enum ferry_element element_of(aclDataType type)
{
	switch (type) {
	case ACL_INT8:
		return FERRY_ELEMENT_S8;
	case ACL_INT16:
		return FERRY_ELEMENT_S16;
	case ACL_INT32:
		return FERRY_ELEMENT_S32;
	case ACL_FLOAT16:
		return FERRY_ELEMENT_F16;
	case ACL_BF16:
		return FERRY_ELEMENT_BF16;
	case ACL_FLOAT:
		return FERRY_ELEMENT_F32;
	default:
		return FERRY_ELEMENT_NONE;
	}
}

static aclError set_arithmetic(const char *call, struct ferry_op *op, aclrtReduceKind kind,
			       aclDataType type)
{
	op->element = element_of(type);
	if (!op->element)
		return acl_fail(call, ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
				"type %d is not INT8, INT16, INT32, FLOAT16, FLOAT or BF16", type);
	switch (kind) {
	case ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM:
		op->mode = FERRY_REDUCE_SUM;
		break;
	case ACL_RT_MEMCPY_SDMA_AUTOMATIC_MAX:
		op->mode = FERRY_REDUCE_MAX;
		break;
	case ACL_RT_MEMCPY_SDMA_AUTOMATIC_MIN:
		op->mode = FERRY_REDUCE_MIN;
		break;
	case ACL_RT_MEMCPY_SDMA_AUTOMATIC_EQUAL:
		op->opcode = FERRY_OP_COPY;
		op->element = FERRY_ELEMENT_NONE;
		break;
	default:
		return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID, "kind %d is no aclrtReduceKind",
				kind);
	}
	return ACL_SUCCESS;
}

static int check_device(const struct shim_stream *stream, const char *name, const void *address)
{
	struct shim_region region;

	if (shim_region_find(address, &region) &&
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
	aclError code;
	int err;

	if (!dst || !src)
		return acl_fail_null(__func__, dst ? "src" : "dst");
	if (reserve)
		return acl_fail(__func__, ACL_ERROR_INVALID_PARAM, "reserve must be NULL");
	code = set_arithmetic(__func__, &op, kind, type);
	if (code)
		return code;
	if (!count || count % size)
		return acl_fail(__func__, ACL_ERROR_RT_PARAM_INVALID,
				"count is %" PRIu64 " bytes, not one or more elements of %zu",
				count, size);
	if (((uintptr_t)dst | (uintptr_t)src) % size)
		return acl_fail(__func__, ACL_ERROR_RT_ADDR_UNALIGNED,
				"dst (%p) and src (%p) must be aligned to %zu bytes", dst, src,
				size);
	code = acl_stream_for_work(__func__, stream, &found);
	if (code)
		return code;

	err = check_device(found, "dst", dst) ?: check_device(found, "src", src);
	err = err ?: shim_op_set_transfer(&op, dst, src, count);
	return acl_result(__func__, err ?: shim_stream_submit(found, &op, 1, NULL));
}
