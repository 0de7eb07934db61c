// SPDX-License-Identifier: MIT
/* The property calls. A program that depends on one must fail here as it does on an AMD device. */
#include "hipfile/private.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static hipFileError_t refuse(const char *call)
{
	shim_set_cause("hipFile 0.5 has no properties or parameters on AMD devices");
	return hipfile_result(call, hipFileInternalError);
}

hipFileError_t hipFileDriverGetProperties(hipFileDriverProps_t *props)
{
	return refuse(__func__);
}

hipFileError_t hipFileDriverSetPollMode(bool poll, size_t poll_threshold_size)
{
	return refuse(__func__);
}

hipFileError_t hipFileDriverSetMaxDirectIOSize(size_t max_direct_io_size)
{
	return refuse(__func__);
}

hipFileError_t hipFileDriverSetMaxCacheSize(size_t max_cache_size)
{
	return refuse(__func__);
}

hipFileError_t hipFileDriverSetMaxPinnedMemSize(size_t max_pinned_size)
{
	return refuse(__func__);
}

hipFileError_t hipFileGetParameterSizeT(hipFileSizeTConfigParameter_t param, size_t *value)
{
	return refuse(__func__);
}

hipFileError_t hipFileGetParameterBool(hipFileBoolConfigParameter_t param, bool *value)
{
	return refuse(__func__);
}

hipFileError_t hipFileGetParameterString(hipFileStringConfigParameter_t param, char *desc_str,
					 int len)
{
	return refuse(__func__);
}

hipFileError_t hipFileSetParameterSizeT(hipFileSizeTConfigParameter_t param, size_t value)
{
	return refuse(__func__);
}

hipFileError_t hipFileSetParameterBool(hipFileBoolConfigParameter_t param, bool value)
{
	return refuse(__func__);
}

hipFileError_t hipFileSetParameterString(hipFileStringConfigParameter_t param, const char *desc_str)
{
	return refuse(__func__);
}
