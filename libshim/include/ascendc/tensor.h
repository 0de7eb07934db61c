/* SPDX-License-Identifier: MIT */
/* GlobalTensor and LocalTensor, which are checked views of global and of core-local memory. */
#ifndef FERRY_ASCENDC_TENSOR_H
#define FERRY_ASCENDC_TENSOR_H

#include <cstring>
#include <type_traits>

#include "core_abi.h"

namespace AscendC
{

/* A view of memory that all cores and the host share. It owns nothing. */
template <typename T>
class GlobalTensor
{
public:
	using PrimType = T;

	/* Accesses are checked against the allocation; @count is only what GetSize returns. */
	void SetGlobalBuffer(T *address, uint64_t count = 0)
	{
		base_ = address;
		address_ = address;
		count_ = count;
	}

	GlobalTensor operator[](uint64_t offset) const
	{
		GlobalTensor view = *this;

		view.address_ = GetPhyAddr(offset);
		view.count_ = offset < count_ ? count_ - offset : 0;
		return view;
	}

	T GetValue(uint64_t index) const
	{
		std::remove_const_t<T> value;

		ferry_ascendc_get_value(base_, GetPhyAddr(index), &value, sizeof(T));
		return value;
	}

	void SetValue(uint64_t index, T value) const
	{
		ferry_ascendc_set_value(base_, GetPhyAddr(index), &value, sizeof(T));
	}

	uint64_t GetSize() const
	{
		return count_;
	}

	T *GetPhyAddr(uint64_t offset = 0) const
	{
		return reinterpret_cast<T *>(reinterpret_cast<uintptr_t>(address_) +
					     offset * sizeof(T));
	}

	/* This is for copy.h. It describes the tensor as one side of a copy. */
	ferry_ascendc_side side(uint64_t gap) const
	{
		return { static_cast<uint8_t *>(
				 const_cast<void *>(static_cast<const void *>(address_))),
			 base_, 0, gap, true };
	}

private:
	const void *base_ = nullptr;
	T *address_ = nullptr;
	uint64_t count_ = 0;
};

/*
 * A view of a buffer in the core's local memory. It owns nothing. Accesses are checked against
 * the end of the buffer, not against GetSize(). Elements are moved with memcpy, because one
 * buffer may be viewed as several types.
 */
template <typename T>
class LocalTensor
{
public:
	using PrimType = T;

	LocalTensor() = default;

	explicit LocalTensor(ferry_ascendc_local view, size_t count = SIZE_MAX)
		: view_(view), count_(count < capacity() ? count : capacity())
	{
	}

	LocalTensor operator[](uint64_t offset) const
	{
		if (offset > capacity())
			outside("operator[]", offset);
		return LocalTensor({ view_.address + offset * sizeof(T),
				     view_.bytes - offset * sizeof(T) },
				   offset < count_ ? count_ - offset : 0);
	}

	T GetValue(uint64_t index) const
	{
		if (index >= capacity())
			outside("GetValue", index);
		return load(index);
	}

	void SetValue(uint64_t index, T value) const
	{
		if (index >= capacity())
			outside("SetValue", index);
		store(index, value);
	}

	uint32_t GetSize() const
	{
		return uint32_t(count_);
	}

	T *GetPhyAddr(uint64_t offset = 0) const
	{
		return reinterpret_cast<T *>(view_.address) + offset;
	}

	template <typename U>
	LocalTensor<U> ReinterpretCast() const
	{
		return LocalTensor<U>(view_, count_ * sizeof(T) / sizeof(U));
	}

	/* The remaining members are for Ferry's other headers. load() and store() check nothing. */
	void check(const char *call, const char *role, int64_t count) const
	{
		ferry_ascendc_check_operand(call, role, view_, count, sizeof(T));
	}

	T load(size_t index) const
	{
		T value;

		std::memcpy(static_cast<void *>(&value), view_.address + index * sizeof(T),
			    sizeof(T));
		return value;
	}

	void store(size_t index, T value) const
	{
		std::memcpy(view_.address + index * sizeof(T), &value, sizeof(T));
	}

	ferry_ascendc_side side(uint64_t gap) const
	{
		return { view_.address, nullptr, view_.bytes, gap, false };
	}

private:
	size_t capacity() const
	{
		return view_.bytes / sizeof(T);
	}

	[[noreturn]] void outside(const char *call, uint64_t index) const
	{
		ferry_ascendc_fail("%s: element %lld is outside a local buffer of %zu elements",
				   call, static_cast<long long>(index), capacity());
	}

	ferry_ascendc_local view_ = {};
	size_t count_ = 0;
};

}

#endif /* FERRY_ASCENDC_TENSOR_H */
