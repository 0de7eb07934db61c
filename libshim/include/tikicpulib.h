/* SPDX-License-Identifier: MIT */
/* Runs Ascend C kernels from plain C++, with no stream. */
#ifndef FERRY_TIKICPULIB_H
#define FERRY_TIKICPULIB_H

#include "kernel_operator.h"

/* Every core can run any kernel, so the mode changes nothing. */
enum class KernelMode {
	MIX_MODE,
	AIC_MODE,
	AIV_MODE,
	MIX_AIC_1_1
};

namespace AscendC
{

using ::KernelMode;

inline void SetKernelMode(KernelMode)
{
}

/* Returns global memory that the host may also read and write, or NULL. GmFree() frees it. */
inline void *GmAlloc(size_t bytes)
{
	return ferry_ascendc_gm_alloc(bytes);
}

inline void GmFree(void *address)
{
	ferry_ascendc_gm_free(address);
}

}

namespace ferry_ascendc
{

/* Takes the number of blocks from the front of ICPU_RUN_KF's arguments, and launches. */
template <typename Launcher, typename... Args>
int run_with(Launcher launcher, long long blocks, Args &&...args)
{
	launcher.config.blocks = blocks;
	return launcher(static_cast<Args &&>(args)...);
}

}

/*
 * ICPU_RUN_KF(kernel, blocks, arguments...) runs the kernel and waits until it has finished. Its
 * value is 0 or an aclError.
 */
#define ICPU_RUN_KF(kernel, ...)                                                                  \
	::ferry_ascendc::run_with(::ferry_ascendc::resolve(                                       \
					  [&](auto ferry_pick) -> decltype(ferry_pick(kernel)) {  \
						  return ferry_pick(kernel);                      \
					  },                                                      \
					  [&](auto &...ferry_args) { kernel(ferry_args...); },    \
					  { #kernel, 0, nullptr, FERRY_ASCENDC_SYNCHRONOUS }, 0), \
				  __VA_ARGS__)

#endif /* FERRY_TIKICPULIB_H */
