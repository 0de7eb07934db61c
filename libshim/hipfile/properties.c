// SPDX-License-Identifier: MIT
/* The property calls. A program that depends on one must fail here as it does on an AMD device. */
#include "hipfile/private.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define REFUSAL "hipFile 0.6 has no properties or parameters on AMD devices"

/* Defines a call that always fails. */
#define REFUSED(call, ...)                                           \
	hipFileError_t call(__VA_ARGS__)                             \
	{                                                            \
		return hipfile_fail(-hipFileInternalError, REFUSAL); \
	}

REFUSED(hipFileDriverGetProperties, hipFileDriverProps_t *props)
REFUSED(hipFileDriverSetPollMode, bool poll, size_t poll_threshold_size)
REFUSED(hipFileDriverSetMaxDirectIOSize, size_t max_direct_io_size)
REFUSED(hipFileDriverSetMaxCacheSize, size_t max_cache_size)
REFUSED(hipFileDriverSetMaxPinnedMemSize, size_t max_pinned_size)
REFUSED(hipFileGetParameterSizeT, hipFileSizeTConfigParameter_t param, size_t *value)
REFUSED(hipFileGetParameterBool, hipFileBoolConfigParameter_t param, bool *value)
REFUSED(hipFileGetParameterString, hipFileStringConfigParameter_t param, char *desc_str, int len)
REFUSED(hipFileSetParameterSizeT, hipFileSizeTConfigParameter_t param, size_t value)
REFUSED(hipFileSetParameterBool, hipFileBoolConfigParameter_t param, bool value)
REFUSED(hipFileSetParameterString, hipFileStringConfigParameter_t param, const char *desc_str)
