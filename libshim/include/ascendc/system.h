/* SPDX-License-Identifier: MIT */
/* The calls with which a core learns its block, synchronises with other cores, and prints. */
#ifndef FERRY_ASCENDC_SYSTEM_H
#define FERRY_ASCENDC_SYSTEM_H

#include <cstdio>

#include "builtin.h"
#include "core_abi.h"
#include "float16.h"

/* These are variables and not macros, because kernels also give these names to their own. */
extern __thread int64_t block_idx __asm__("ferry_ascendc_block_idx");
extern __thread int64_t block_num __asm__("ferry_ascendc_block_num");

enum pipe_t {
	PIPE_S,
	PIPE_V,
	PIPE_M,
	PIPE_MTE1,
	PIPE_MTE2,
	PIPE_MTE3,
	PIPE_ALL,
	PIPE_FIX
};

enum event_t {
	EVENT_ID0,
	EVENT_ID1,
	EVENT_ID2,
	EVENT_ID3,
	EVENT_ID4,
	EVENT_ID5,
	EVENT_ID6,
	EVENT_ID7,
};

#define TILING_KEY_IS(key) (ferry_ascendc_tiling_key() == static_cast<uint64_t>(key))

#ifndef ASSERT
#define ASSERT(condition) \
	((condition) ?    \
		 void() : \
		 ferry_ascendc_fail("ASSERT(%s) failed at %s:%d", #condition, __FILE__, __LINE__))
#endif

namespace AscendC
{

/* Each names the pipeline that sets the flag, and then the one that waits for it. */
enum class HardEvent : uint8_t {
	/* clang-format off */
	S_V, S_MTE2, S_MTE3,
	V_S, V_V, V_M, V_MTE1, V_MTE2, V_MTE3,
	M_S, M_V, M_MTE1, M_MTE2, M_FIX,
	MTE1_V, MTE1_M, MTE1_MTE2, MTE1_MTE3, MTE1_FIX,
	MTE2_S, MTE2_V, MTE2_M, MTE2_MTE1, MTE2_MTE3, MTE2_FIX,
	MTE3_S, MTE3_V, MTE3_MTE1, MTE3_MTE2, MTE3_FIX,
	FIX_S, FIX_M, FIX_MTE1, FIX_MTE2, FIX_MTE3, FIX_FIX,
	/* clang-format on */
};

inline int64_t GetBlockIdx()
{
	return block_idx;
}

inline int64_t GetBlockNum()
{
	return block_num;
}

/* A core's operations run in program order, so this and the next three have nothing to do. */
inline void InitSocState()
{
}

template <pipe_t Pipe>
void PipeBarrier()
{
}

template <HardEvent Event>
void SetFlag(int32_t)
{
}

template <HardEvent Event>
void WaitFlag(int32_t)
{
}

template <bool VectorCoresOnly = true>
void SyncAll()
{
	ferry_ascendc_sync_all();
}

template <bool Force = false>
void WaitPreTaskEnd()
{
	ferry_ascendc_wait_pre_task_end();
}

template <pipe_t VectorPipe = PIPE_MTE3, pipe_t CubePipe = PIPE_FIX, bool Force = false>
void SetNextTaskStart()
{
	ferry_ascendc_set_next_task_start();
}

template <typename... Args>
void printf(const char *format, Args... args)
{
	ferry_ascendc_printf(format, ferry_ascendc::widened<Args>(args)...);
}

template <typename... Args>
void PRINTF(const char *format, Args... args)
{
	AscendC::printf(format, args...);
}

/* Returns this block's part of an array in which each block has @count elements. */
template <typename T>
GM_ADDR ParamOffset(GM_ADDR base, uint64_t count)
{
	return base + uint64_t(block_idx) * count * sizeof(T);
}

}

/* Kernels in the dialect of 2023 use these names. */
namespace tik2 = AscendC;
using AscendC::ParamOffset;

#endif /* FERRY_ASCENDC_SYSTEM_H */
