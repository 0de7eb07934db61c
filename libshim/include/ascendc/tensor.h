/* SPDX-License-Identifier: MIT */
/* GlobalTensor and LocalTensor, which are checked views of global and of core-local memory. */
#ifndef FERRY_ASCENDC_TENSOR_H
#define FERRY_ASCENDC_TENSOR_H

#include <cstring>

#include "site.h"
#include "types.h"

namespace ferry_ascendc
{

/* operators.h has this. */
template <typename T>
struct expression;

}

namespace AscendC
{

/* Hints for the card's L2 cache, which have no effect here. */
enum class CacheMode : uint8_t {
	CACHE_MODE_DISABLE,
	CACHE_MODE_NORMAL,
};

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
		open_window();
	}

	void SetL2CacheHint(CacheMode)
	{
	}

	GlobalTensor operator[](uint64_t offset) const
	{
		GlobalTensor view = *this;

		view.address_ = GetPhyAddr(offset);
		view.count_ = offset < count_ ? count_ - offset : 0;
		return view;
	}

	T GetValue(uint64_t index, FERRY_SITE) const
	{
		static_assert(!ferry_ascendc::is_int4<T>, "read int4b_t through a local tensor");
		const T *address = GetPhyAddr(index);
		std::remove_const_t<T> value;

		if (__builtin_expect(is_open(address), true)) {
			std::memcpy(static_cast<void *>(&value), address, sizeof(T));
			return value;
		}
		refresh_window();
		return get_value(base_, address, at);
	}

	void SetValue(uint64_t index, T value, FERRY_SITE) const
	{
		static_assert(!ferry_ascendc::is_int4<T>, "write int4b_t through a local tensor");
		T *address = GetPhyAddr(index);

		if (__builtin_expect(is_open(address), true)) {
			std::memcpy(static_cast<void *>(address), &value, sizeof(T));
			return;
		}
		refresh_window();
		set_value(base_, address, value, at);
	}

	T &operator()(uint64_t index, FERRY_SITE) const
	{
		T *address = GetPhyAddr(index);

		if (!is_open(address)) {
			at.begin("operator()");
			ferry_ascendc_refer_to_value(base_, address, sizeof(T));
		}
		return *address;
	}

	uint64_t GetSize() const
	{
		return count_;
	}

	T *GetPhyAddr(uint64_t offset = 0) const
	{
		return reinterpret_cast<T *>(reinterpret_cast<uintptr_t>(address_) +
					     ferry_ascendc::bytes_of<T>(offset));
	}

	/* This is for copy.h. It describes the tensor as one side of a copy. */
	ferry_ascendc_side side(uint64_t gap) const
	{
		return { static_cast<uint8_t *>(
				 const_cast<void *>(static_cast<const void *>(address_))),
			 base_, 0, gap, true };
	}

private:
	void open_window() const
	{
		const ferry_ascendc_window window = ferry_ascendc_open_window(base_);

		start_ = window.start;
		starts_ = window.bytes < sizeof(T) ? 0 : window.bytes - sizeof(T) + 1;
		epoch_ = window.epoch;
	}

	/* The acquire also makes a loop that polls a value load it each time. */
	bool is_current() const
	{
		return epoch_ == __atomic_load_n(&ferry_ascendc_epoch, __ATOMIC_ACQUIRE);
	}

	bool is_open(const T *address) const
	{
		return reinterpret_cast<uintptr_t>(address) - start_ < starts_ && is_current();
	}

	void refresh_window() const
	{
		if (!is_current())
			open_window();
	}

	/* These take no address of the caller's, so that its tensor and value stay in registers. */
	[[gnu::noinline]] static T get_value(const void *base, const T *address,
					     ferry_ascendc::site at)
	{
		std::remove_const_t<T> value;

		at.begin("GetValue");
		ferry_ascendc_get_value(base, address, &value, sizeof(T));
		return value;
	}

	[[gnu::noinline]] static void set_value(const void *base, T *address, T value,
						ferry_ascendc::site at)
	{
		at.begin("SetValue");
		ferry_ascendc_set_value(base, address, &value, sizeof(T));
	}

	const void *base_ = nullptr;
	T *address_ = nullptr;
	uint64_t count_ = 0;
	/*
	 * An element may begin at any of @starts_ bytes from @start_ on, with no call of the
	 * library.
	 */
	mutable uintptr_t start_ = 0;
	mutable size_t starts_ = 0;
	mutable uint64_t epoch_ = 0;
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
		const uint64_t bytes = ferry_ascendc::bytes_of<T>(offset);

		if (offset > capacity())
			ferry_ascendc_fail(
				"operator[]: element %lld is outside a local buffer of %zu elements",
				static_cast<long long>(offset), capacity());
		return LocalTensor({ view_.address + bytes, view_.bytes - bytes },
				   offset < count_ ? count_ - offset : 0);
	}

	T GetValue(uint64_t index, FERRY_SITE) const
	{
		T value = load("GetValue", index, at);

		if constexpr (ferry_ascendc::is_int4<T>)
			return value.value >> index % 2 * 4;
		else
			return value;
	}

	void SetValue(uint64_t index, T value, FERRY_SITE) const
	{
		T *address = find("SetValue", index, at);

		if constexpr (ferry_ascendc::is_int4<T>) {
			const int shift = index % 2 * 4;

			value.value = (address->value & 0xf0 >> shift) | (value & 0xf) << shift;
		}
		if (ferry_ascendc_watched)
			set_watched(address, value, at);
		else
			std::memcpy(static_cast<void *>(address), &value, sizeof(T));
	}

	T &operator()(uint64_t index, FERRY_SITE) const
	{
		T *address = find("operator()", index, at);

		if (ferry_ascendc_watched) {
			ferry_ascendc_expose_local(address, sizeof(T));
			get_watched("operator()", address, at);
		}
		return *address;
	}

	uint32_t GetSize() const
	{
		return uint32_t(count_);
	}

	void SetSize(uint32_t count)
	{
		count_ = count;
	}

	T *GetPhyAddr(uint64_t offset = 0) const
	{
		if (ferry_ascendc_watched)
			ferry_ascendc_expose_local(view_.address, view_.bytes);
		return reinterpret_cast<T *>(view_.address + ferry_ascendc::bytes_of<T>(offset));
	}

	template <typename U>
	LocalTensor<U> ReinterpretCast() const
	{
		return LocalTensor<U>(
			view_, ferry_ascendc::count_in<U>(ferry_ascendc::bytes_of<T>(count_)));
	}

	/* This is "dst = a + b", which works on GetSize() elements. */
	template <typename U>
	void operator=(const ferry_ascendc::expression<U> &source) const
	{
		source.store(*this);
	}

	/* The remaining members are for Ferry's other headers. */
	ferry_ascendc_local view() const
	{
		return view_;
	}

	ferry_ascendc_side side(uint64_t gap) const
	{
		return { view_.address, nullptr, view_.bytes, gap, false };
	}

private:
	size_t capacity() const
	{
		return ferry_ascendc::count_in<T>(view_.bytes);
	}

	T *find(const char *call, uint64_t index, ferry_ascendc::site at) const
	{
		if (index >= capacity())
			ferry_ascendc_fail(
				"%s: element %lld is outside a local buffer of %zu elements (at %s:%u)",
				call, static_cast<long long>(index), capacity(), at.place.file,
				at.place.line);
		return reinterpret_cast<T *>(view_.address + ferry_ascendc::bytes_of<T>(index));
	}

	T load(const char *call, uint64_t index, ferry_ascendc::site at) const
	{
		const T *address = find(call, index, at);
		T value;

		if (ferry_ascendc_watched)
			return get_watched(call, address, at);
		std::memcpy(static_cast<void *>(&value), address, sizeof(T));
		return value;
	}

	[[gnu::noinline]] static T get_watched(const char *call, const T *address,
					       ferry_ascendc::site at)
	{
		T value;

		at.begin(call);
		ferry_ascendc_get_local(address, &value, sizeof(T));
		return value;
	}

	[[gnu::noinline]] static void set_watched(T *address, T value, ferry_ascendc::site at)
	{
		at.begin("SetValue");
		ferry_ascendc_set_local(address, &value, sizeof(T));
	}

	ferry_ascendc_local view_ = {};
	size_t count_ = 0;
};

}

#endif /* FERRY_ASCENDC_TENSOR_H */
