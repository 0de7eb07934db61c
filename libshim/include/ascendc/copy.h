/* SPDX-License-Identifier: MIT */
/* DataCopy and DataCopyPad, which move blocks of data to and from a core's local memory. */
#ifndef FERRY_ASCENDC_COPY_H
#define FERRY_ASCENDC_COPY_H

#include <type_traits>

#include "tensor.h"

namespace AscendC
{

/*
 * DataCopy counts lengths and gaps in 32-byte units. DataCopyPad reads them as it does those of
 * DataCopyExtParams.
 */
struct DataCopyParams {
	DataCopyParams(uint16_t count = 1, uint16_t length = 0, uint16_t src_gap = 0,
		       uint16_t dst_gap = 0)
		: blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap)
	{
	}

	uint16_t blockCount;
	uint16_t blockLen;
	union {
		uint16_t srcStride;
		uint16_t srcGap;
	};
	union {
		uint16_t dstStride;
		uint16_t dstGap;
	};
};

/* The length and the global gap count bytes; the local gap counts 32-byte units. */
struct DataCopyExtParams {
	DataCopyExtParams(uint16_t count = 1, uint32_t length = 0, uint32_t src_gap = 0,
			  uint32_t dst_gap = 0, uint32_t reserved = 0)
		: blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap),
		  rsv(reserved)
	{
	}

	DataCopyExtParams(const DataCopyParams &params)
		: DataCopyExtParams(params.blockCount, params.blockLen, params.srcStride,
				    params.dstStride)
	{
	}

	uint16_t blockCount;
	uint32_t blockLen;
	uint32_t srcStride;
	uint32_t dstStride;
	uint32_t rsv;
};

template <typename T>
struct DataCopyPadExtParams {
	DataCopyPadExtParams(bool pad = false, uint8_t left = 0, uint8_t right = 0, T value = T())
		: isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value)
	{
	}

	bool isPad;
	uint8_t leftPadding;
	uint8_t rightPadding;
	T paddingValue;
};

}

namespace ferry_ascendc
{

inline constexpr uint64_t unit = FERRY_ASCENDC_UNIT_BYTES;

/* Describes a copy without padding, for ferry_ascendc_copy(). */
template <typename T>
ferry_ascendc_transfer transfer(const char *call, ferry_ascendc_side dst, ferry_ascendc_side src,
				uint16_t blocks, uint64_t block_bytes)
{
	return { call, dst, src, block_bytes, blocks, alignof(T), false, 0, 0, sizeof(T), nullptr };
}

/* Both forms of DataCopy end here. The length of a block and the gaps count 32-byte units. */
template <template <typename> class Dst, template <typename> class Src, typename T>
void data_copy(const Dst<T> &dst, const Src<T> &src, uint16_t blocks, uint64_t units,
	       uint64_t dst_gap, uint64_t src_gap)
{
	static_assert(std::is_same_v<Dst<T>, AscendC::LocalTensor<T>> ||
			      std::is_same_v<Src<T>, AscendC::LocalTensor<T>>,
		      "DataCopy cannot copy from global memory to global memory");

	const auto copy = transfer<T>("DataCopy", dst.side(dst_gap * unit),
				      src.side(src_gap * unit), blocks, units * unit);

	ferry_ascendc_copy(&copy);
}

}

namespace AscendC
{

/* As on the card, the length is rounded down to whole units. */
template <typename T, template <typename> class Dst, template <typename> class Src>
void DataCopy(const Dst<T> &dst, const Src<T> &src, uint32_t count)
{
	ferry_ascendc::data_copy(dst, src, 1, uint64_t(count) * sizeof(T) / ferry_ascendc::unit, 0,
				 0);
}

template <typename T, template <typename> class Dst, template <typename> class Src>
void DataCopy(const Dst<T> &dst, const Src<T> &src, const DataCopyParams &params)
{
	ferry_ascendc::data_copy(dst, src, params.blockCount, params.blockLen, params.dstStride,
				 params.srcStride);
}

template <typename T>
void DataCopyPad(const LocalTensor<T> &dst, const GlobalTensor<T> &src,
		 const DataCopyExtParams &params, const DataCopyPadExtParams<T> &pad = {})
{
	auto copy = ferry_ascendc::transfer<T>("DataCopyPad",
					       dst.side(params.dstStride * ferry_ascendc::unit),
					       src.side(params.srcStride), params.blockCount,
					       params.blockLen);

	copy.fill_padding = pad.isPad;
	copy.left_elements = pad.leftPadding;
	copy.right_elements = pad.rightPadding;
	copy.padding = &pad.paddingValue;
	ferry_ascendc_copy(&copy);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T> &dst, const LocalTensor<T> &src,
		 const DataCopyExtParams &params)
{
	const auto copy =
		ferry_ascendc::transfer<T>("DataCopyPad", dst.side(params.dstStride),
					   src.side(params.srcStride * ferry_ascendc::unit),
					   params.blockCount, params.blockLen);

	ferry_ascendc_copy(&copy);
}

}

#endif /* FERRY_ASCENDC_COPY_H */
