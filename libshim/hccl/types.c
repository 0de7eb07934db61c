// SPDX-License-Identifier: MIT
/* Lists HCCL's data types and reductions, and checks which of them the product has. */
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
	return type < HCCL_TYPES && hccl_type(type) ? hccl_types[type].name : "an unknown type";
}

const char *hccl_reduction_name(uint32_t reduction)
{
	return reduction < ARRAY_SIZE(reductions) ? reductions[reduction].name : "an unknown one";
}

int hccl_check_rare_type(uint32_t type, bool collective)
{
	if (!hccl_type(type))
		return shim_fail(-EOPNOTSUPP, "there is no data type %u", type);
	if (type != HCCL_DATA_TYPE_INT128)
		return shim_require(SHIM_FEATURE_FLOAT8, hccl_types[type].name);
	if (collective)
		return shim_fail(-EOPNOTSUPP, "collectives do not take int128");
	return shim_require(SHIM_FEATURE_INT128, hccl_types[type].name);
}

static int check_reduced_type(enum shim_collective_kind kind, uint32_t type)
{
	bool is_wide = type == HCCL_DATA_TYPE_UINT64 || type == HCCL_DATA_TYPE_FP64;

	if (is_wide && kind != SHIM_REDUCE_SCATTER_V)
		return shim_require(SHIM_FEATURE_WIDE_REDUCE, "reducing uint64 or fp64");
	/* The types up to int64 are the signed integers, fp16 and fp32. */
	if (type <= HCCL_DATA_TYPE_INT64 || type == HCCL_DATA_TYPE_BFP16)
		return 0;
	return shim_fail(-EOPNOTSUPP, "this call cannot reduce %s", hccl_type_name(type));
}

int hccl_set_reduction(enum shim_collective_kind kind, struct shim_collective *collective)
{
	uint32_t type = collective->send.type, reduction = collective->reduction;
	int err = check_reduced_type(kind, type);

	if (err)
		return err;
	if (reduction >= ARRAY_SIZE(reductions))
		return shim_fail(-EOPNOTSUPP, "there is no reduction %u", reduction);
	collective->mode = reductions[reduction].mode;
	collective->element = hccl_types[type].element;
	if (reduction != HCCL_REDUCE_PROD)
		return 0;
	if (type == HCCL_DATA_TYPE_INT16 || type == HCCL_DATA_TYPE_BFP16)
		return shim_fail(-EOPNOTSUPP, "prod does not take %s", hccl_type_name(type));
	if (kind == SHIM_REDUCE_SCATTER_V)
		return shim_require(SHIM_FEATURE_WIDE_REDUCE, "prod in HcclReduceScatterV");
	return 0;
}
