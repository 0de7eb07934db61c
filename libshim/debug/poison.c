// SPDX-License-Identifier: MIT
/* Fills new device memory, so that a program which reads what nobody wrote does not find zeros. */
#include "core/memory/copy.h"
#include "debug/private.h"

static int poison(uint32_t handle, size_t length)
{
	return shim_fill_span(&(struct shim_span){ .handle = handle }, SHIM_POISON_BYTE, length);
}

static void attach(void)
{
	if (schedule_settings.on || aid_settings->checks & SHIM_CHECK_UNWRITTEN)
		shim_observe(device_allocated, poison);
}

const struct aid poison_aid = { NULL, attach };
