/* SPDX-License-Identifier: MIT */
/* The ways in which a kernel gets local memory: queues, scratch buffers and the allocator. */
#ifndef FERRY_ASCENDC_PIPE_H
#define FERRY_ASCENDC_PIPE_H

#include "tensor.h"

namespace ferry_ascendc
{

/*
 * EnQue returns this in place of a bool. If the queue was full and the kernel never looks at the
 * result, the launch fails, because the tensor would otherwise be lost without a word.
 */
class enqueue_result
{
public:
	enqueue_result(bool accepted, int depth) : accepted_(accepted), depth_(depth)
	{
	}

	enqueue_result(const enqueue_result &) = delete;

	~enqueue_result()
	{
		if (!accepted_ && !seen_)
			ferry_ascendc_fail("EnQue: the queue is full; its depth is %d", depth_);
	}

	operator bool() const
	{
		seen_ = true;
		return accepted_;
	}

private:
	bool accepted_;
	mutable bool seen_ = false;
	int depth_;
};

/* Owns the local memory of a TPipe or LocalMemAllocator, and gives it back when destroyed. */
class arena
{
public:
	arena() = default;
	arena(const arena &) = delete;
	arena &operator=(const arena &) = delete;

	~arena()
	{
		ferry_ascendc_local_release(&held_);
	}

protected:
	ferry_ascendc_arena held_ = {};
};

}

namespace AscendC
{

enum class TPosition : uint8_t {
	VECIN,
	VECOUT,
	VECCALC
};
using QuePosition = TPosition;

enum class Hardware : uint8_t {
	UB
};

/*
 * A set of buffers that go round through AllocTensor, EnQue, DeQue and FreeTensor. Nothing here
 * waits, since a core runs in program order. A call that would wait for ever fails the launch.
 */
template <TPosition Position, int32_t Depth>
class TQue
{
	static_assert(Depth >= 1 && Depth <= FERRY_ASCENDC_QUEUE_BUFFERS,
		      "a queue's depth is from 1 to 64");

public:
	template <typename T>
	LocalTensor<T> AllocTensor()
	{
		return LocalTensor<T>(ferry_ascendc_queue_alloc(&state_));
	}

	template <typename T>
	void FreeTensor(const LocalTensor<T> &tensor)
	{
		ferry_ascendc_queue_free(&state_, tensor.GetPhyAddr());
	}

	template <typename T>
	ferry_ascendc::enqueue_result EnQue(const LocalTensor<T> &tensor)
	{
		return { ferry_ascendc_queue_push(&state_, tensor.GetPhyAddr()), Depth };
	}

	template <typename T>
	LocalTensor<T> DeQue()
	{
		return LocalTensor<T>(ferry_ascendc_queue_pop(&state_));
	}

	bool VacantInQue() const
	{
		return state_.length < Depth;
	}

	bool HasTensorInQue() const
	{
		return state_.length > 0;
	}

private:
	friend class TPipe;

	ferry_ascendc_queue state_ = {};
};

/* One scratch buffer. Every Get() returns a view from its first byte. */
template <TPosition Position = TPosition::VECCALC>
class TBuf
{
public:
	template <typename T>
	LocalTensor<T> Get() const
	{
		return Get<T>(uint32_t(buffer_.bytes / sizeof(T)));
	}

	template <typename T>
	LocalTensor<T> Get(uint32_t count) const
	{
		ferry_ascendc_check_operand("TBuf::Get", "the tensor", buffer_, count, sizeof(T));
		return LocalTensor<T>(buffer_, count);
	}

private:
	friend class TPipe;

	ferry_ascendc_local buffer_ = {};
};

/* Gives queues and scratch buffers their memory, which lasts until it is reset or destroyed. */
class TPipe : ferry_ascendc::arena
{
public:
	template <TPosition Position, int32_t Depth>
	bool InitBuffer(TQue<Position, Depth> &queue, uint8_t count, uint32_t bytes)
	{
		queue.state_.position = uint8_t(Position);
		queue.state_.depth = uint8_t(Depth);
		ferry_ascendc_queue_init(&queue.state_, &held_, count, bytes);
		return true;
	}

	template <TPosition Position>
	bool InitBuffer(TBuf<Position> &scratch, uint32_t bytes)
	{
		scratch.buffer_ = ferry_ascendc_local_alloc("InitBuffer", &held_, bytes);
		return true;
	}

	void Reset()
	{
		ferry_ascendc_local_release(&held_);
	}

	void Destroy()
	{
		Reset();
	}
};

/* Hands out local tensors directly. They all last until the allocator is destroyed. */
template <Hardware Memory = Hardware::UB>
class LocalMemAllocator : ferry_ascendc::arena
{
public:
	template <typename T>
	LocalTensor<T> Alloc(uint32_t count)
	{
		return LocalTensor<T>(ferry_ascendc_local_alloc("Alloc", &held_,
								uint64_t(count) * sizeof(T)),
				      count);
	}

	template <typename T, uint32_t Count>
	LocalTensor<T> Alloc()
	{
		return Alloc<T>(Count);
	}
};

}

#endif /* FERRY_ASCENDC_PIPE_H */
