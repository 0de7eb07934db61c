/* SPDX-License-Identifier: MIT */
/* What hipFile needs of the HIP runtime. */
#ifndef SHIM_HIP_RUNTIME_H
#define SHIM_HIP_RUNTIME_H

#include <hip/hip_runtime_api.h>

#include "core/memory/region.h"
#include "core/stream/stream.h"

/* Tells whether the handle stands for one of the streams that a program does not create. */
static inline bool hip_stream_is_implicit(hipStream_t handle)
{
	return !handle || handle == hipStreamLegacy || handle == hipStreamPerThread;
}

/*
 * Gives the stream behind a hipStream_t, with a reference. An implicit stream is that of the
 * thread's device, and is made on first use. Fails with -EBADF if the handle is not valid.
 */
int hip_stream_get(void *handle, struct shim_stream **stream);

/* Returns the program's id for a physical device. Hidden devices come after the visible ones. */
int hip_device_id(uint32_t device);

/* Returns a physical device's UUID, which is 16 hexadecimal digits, as on a card. */
hipUUID hip_device_uuid(uint32_t device);

/* Tells whether a region, which any API may have made, is neither host nor managed memory. */
bool hip_is_device_memory(const struct shim_region *region);

#endif
