// SPDX-License-Identifier: MIT
/* Data types and reductions, and which of them a product has. */
#include "core/base/product.h"
#include "hccl/private.h"

const struct hccl_type hccl_types[HCCL_TYPES] = {
	[HCCL_DATA_TYPE_INT8] = { "int8", 1, FERRY_ELEMENT_S8 },
	[HCCL_DATA_TYPE_INT16] = { "int16", 2, FERRY_ELEMENT_S16 },
	[HCCL_DATA_TYPE_INT32] = { "int32", 4, FERRY_ELEMENT_S32 },
	[HCCL_DATA_TYPE_FP16] = { "fp16", 2, FERRY_ELEMENT_F16 },
	[HCCL_DATA_TYPE_FP32] = { "fp32", 4, FERRY_ELEMENT_F32 },
	[HCCL_DATA_TYPE_INT64] = { "int64", 8, FERRY_ELEMENT_S64 },
	[HCCL_DATA_TYPE_UINT64] = { "uint64", 8, FERRY_ELEMENT_U64 },
	[HCCL_DATA_TYPE_UINT8] = { "uint8", 1, FERRY_ELEMENT_U8 },
	[HCCL_DATA_TYPE_UINT16] = { "uint16", 2, FERRY_ELEMENT_U16 },
	[HCCL_DATA_TYPE_UINT32] = { "uint32", 4, FERRY_ELEMENT_U32 },
	[HCCL_DATA_TYPE_FP64] = { "fp64", 8, FERRY_ELEMENT_F64 },
	[HCCL_DATA_TYPE_BFP16] = { "bfp16", 2, FERRY_ELEMENT_BF16 },
	[HCCL_DATA_TYPE_INT128] = { "int128", 16, FERRY_ELEMENT_NONE },
	[HCCL_DATA_TYPE_HIF8] = { "hif8", 1, FERRY_ELEMENT_NONE },
	[HCCL_DATA_TYPE_FP8E4M3] = { "fp8e4m3", 1, FERRY_ELEMENT_NONE },
	[HCCL_DATA_TYPE_FP8E5M2] = { "fp8e5m2", 1, FERRY_ELEMENT_NONE },
	[HCCL_DATA_TYPE_FP8E8M0] = { "fp8e8m0", 1, FERRY_ELEMENT_NONE },
};

static const struct {
	const char *name;
	enum ferry_reduce_mode mode;
} reductions[] = {
	[HCCL_REDUCE_SUM] = { "sum", FERRY_REDUCE_SUM },
	[HCCL_REDUCE_PROD] = { "prod", FERRY_REDUCE_PROD },
	[HCCL_REDUCE_MAX] = { "max", FERRY_REDUCE_MAX },
	[HCCL_REDUCE_MIN] = { "min", FERRY_REDUCE_MIN },
};

const char *hccl_type_name(uint64_t type)
{
	return hccl_type(type) ? hccl_types[type].name : "an unknown type";
}

const char *hccl_reduction_name(uint32_t reduction)
{
	return reduction < ARRAY_SIZE(reductions) ? reductions[reduction].name : "an unknown one";
}

enum ferry_reduce_mode hccl_reduce_mode(uint32_t reduction)
{
	return reductions[reduction].mode;
}

static HcclResult require(enum shim_feature feature, const char *what)
{
	return shim_require(feature, what) ? HCCL_E_NOT_SUPPORT : HCCL_SUCCESS;
}

HcclResult hccl_check_rare_type(uint32_t type, bool collective)
{
	if (!hccl_type(type))
		return shim_fail(HCCL_E_NOT_SUPPORT, "there is no data type %u", type);
	if (type != HCCL_DATA_TYPE_INT128)
		return require(SHIM_FEATURE_FLOAT8, hccl_types[type].name);
	if (collective)
		return shim_fail(HCCL_E_NOT_SUPPORT, "collectives do not take int128");
	return require(SHIM_FEATURE_INT128, hccl_types[type].name);
}

static HcclResult check_reduced_type(enum hccl_call_id call, uint32_t type)
{
	switch (type) {
	case HCCL_DATA_TYPE_INT8:
	case HCCL_DATA_TYPE_INT16:
	case HCCL_DATA_TYPE_INT32:
	case HCCL_DATA_TYPE_INT64:
	case HCCL_DATA_TYPE_FP16:
	case HCCL_DATA_TYPE_FP32:
	case HCCL_DATA_TYPE_BFP16:
		return HCCL_SUCCESS;
	case HCCL_DATA_TYPE_UINT64:
	case HCCL_DATA_TYPE_FP64:
		if (call != HCCL_CALL_REDUCE_SCATTER_V)
			return require(SHIM_FEATURE_WIDE_REDUCE, "reducing uint64 or fp64");
		break;
	default:
		break;
	}
	return shim_fail(HCCL_E_NOT_SUPPORT, "this call cannot reduce %s", hccl_type_name(type));
}

HcclResult hccl_check_reduction(enum hccl_call_id call, uint32_t type, uint32_t reduction)
{
	HcclResult result = check_reduced_type(call, type);

	if (result)
		return result;
	if (reduction >= ARRAY_SIZE(reductions))
		return shim_fail(HCCL_E_NOT_SUPPORT, "there is no reduction %u", reduction);
	if (reduction != HCCL_REDUCE_PROD)
		return HCCL_SUCCESS;
	if (type == HCCL_DATA_TYPE_INT16 || type == HCCL_DATA_TYPE_BFP16)
		return shim_fail(HCCL_E_NOT_SUPPORT, "prod does not take %s", hccl_type_name(type));
	if (call == HCCL_CALL_REDUCE_SCATTER_V)
		return require(SHIM_FEATURE_WIDE_REDUCE, "prod in HcclReduceScatterV");
	return HCCL_SUCCESS;
}
