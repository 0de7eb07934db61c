/* SPDX-License-Identifier: MIT */
/*
 * The shape of a vector call: a count, or a mask with repeats and strides. Both forms of a call
 * only describe their shape and their operands, and then go to the same function of the library.
 */
#ifndef FERRY_ASCENDC_SHAPE_H
#define FERRY_ASCENDC_SHAPE_H

#include "tensor.h"

namespace AscendC
{

/* All strides count 32-byte blocks, from one start to the next. */
struct UnaryRepeatParams {
	constexpr UnaryRepeatParams() = default;

	constexpr UnaryRepeatParams(uint16_t dst_block, uint16_t src_block, uint8_t dst_repeat,
				    uint8_t src_repeat)
		: dstBlkStride(dst_block), srcBlkStride(src_block), dstRepStride(dst_repeat),
		  srcRepStride(src_repeat)
	{
	}

	uint16_t dstBlkStride = 1, srcBlkStride = 1;
	uint8_t dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
	constexpr BinaryRepeatParams() = default;

	constexpr BinaryRepeatParams(uint8_t dst_block, uint8_t src0_block, uint8_t src1_block,
				     uint8_t dst_repeat, uint8_t src0_repeat, uint8_t src1_repeat)
		: dstBlkStride(dst_block), src0BlkStride(src0_block), src1BlkStride(src1_block),
		  dstRepStride(dst_repeat), src0RepStride(src0_repeat), src1RepStride(src1_repeat)
	{
	}

	uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
	uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

/* A call with isSetMask = false takes one of these, and uses the mask that the core has. */
inline constexpr uint64_t MASK_PLACEHOLDER = 0;
inline constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {};

enum class MaskMode : uint8_t {
	NORMAL,
	COUNTER
};

inline void SetMaskCount()
{
	ferry_ascendc_get_registers()->counting = true;
}

inline void SetMaskNorm()
{
	ferry_ascendc_get_registers()->counting = false;
}

template <typename T, MaskMode Mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low)
{
	ferry_ascendc_registers *core = ferry_ascendc_get_registers();

	core->masked[0] = ~low;
	core->masked[1] = ~high;
	core->mask_count = low;
}

template <typename T, MaskMode Mode = MaskMode::NORMAL>
void SetVectorMask(int32_t count)
{
	const auto first = [](int32_t lanes) {
		return lanes < 64 ? (uint64_t(1) << (lanes > 0 ? lanes : 0)) - 1 : UINT64_MAX;
	};

	if (Mode == MaskMode::COUNTER)
		SetVectorMask<T>(0, uint32_t(count));
	else
		SetVectorMask<T>(first(count - 64), first(count));
}

inline void ResetMask()
{
	SetVectorMask<half>(UINT64_MAX, UINT64_MAX);
}

}

namespace ferry_ascendc
{

inline ferry_ascendc_shape elements(int64_t count)
{
	return { ferry_ascendc_shape::FERRY_ASCENDC_FIRST_ELEMENTS, 0, count, nullptr };
}

/* A call's mask, which is a number of lanes or an array of bits. */
class mask
{
public:
	mask(uint64_t lanes)
		: shape_{ ferry_ascendc_shape::FERRY_ASCENDC_FIRST_LANES, 0, int64_t(lanes),
			  nullptr }
	{
	}

	/* It is a template, so that a literal 0 is not taken for a pointer. */
	template <typename Word, typename = std::enable_if_t<sizeof(Word) == sizeof(uint64_t)>>
	mask(const Word *bits)
		: shape_{ ferry_ascendc_shape::FERRY_ASCENDC_CHOSEN_LANES, 0, 0,
			  reinterpret_cast<const uint64_t *>(bits) }
	{
	}

	ferry_ascendc_shape repeated(int32_t repeats, bool is_set = true) const
	{
		return { is_set ? shape_.form : ferry_ascendc_shape::FERRY_ASCENDC_SAME_LANES,
			 repeats, shape_.count, shape_.bits };
	}

private:
	ferry_ascendc_shape shape_;
};

template <typename T>
ferry_ascendc_operand cast_operand(const AscendC::LocalTensor<T> &tensor, uint16_t block_stride = 1,
				   uint32_t repeat_stride = 8)
{
	static_assert(type_of<T>() != FERRY_ASCENDC_NO_TYPE, "no vector call takes this type");
	return { tensor.view(), type_of<T>(), false, block_stride, repeat_stride };
}

template <typename T>
ferry_ascendc_operand operand(const AscendC::LocalTensor<T> &tensor, uint16_t block_stride = 1,
			      uint32_t repeat_stride = 8)
{
	static_assert(!is_int4<T>, "of the vector calls, only Cast takes int4b_t");
	return cast_operand(tensor, block_stride, repeat_stride);
}

/* It refers to @value, and has no use for strides. */
template <typename T>
ferry_ascendc_operand scalar(const T &value)
{
	return { { reinterpret_cast<uint8_t *>(const_cast<T *>(&value)), sizeof(T) },
		 type_of<T>(),
		 true,
		 0,
		 0 };
}

/* A tensor of any type may hold one bit for each element of another. */
template <typename T>
ferry_ascendc_operand bits(const AscendC::LocalTensor<T> &tensor, uint32_t repeat_stride = 1)
{
	return { tensor.view(), FERRY_ASCENDC_BIT, false, 1, repeat_stride };
}

}

#endif /* FERRY_ASCENDC_SHAPE_H */
