// SPDX-License-Identifier: MIT
/*
 * The profiler reads a card's counters, which do not exist here. Its calls only let programs link.
 */
#include <acl/acl_prof.h>

#include "acl/runtime.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int refuse(void)
{
	return shim_fail(-ACL_ERROR_FEATURE_UNSUPPORTED,
			 "profiling is not supported; set FERRY_TRACE=file.json for a timeline");
}

aclError aclprofInit(const char *resultPath, size_t length)
{
	return acl_result(refuse());
}

aclError aclprofFinalize(void)
{
	return acl_result(refuse());
}

aclprofConfig *aclprofCreateConfig(uint32_t *devices, uint32_t deviceCount,
				   aclprofAicoreMetrics metrics, const aclprofAicoreEvents *events,
				   uint64_t dataTypes)
{
	acl_report(__func__, refuse());
	return NULL;
}

aclError aclprofDestroyConfig(const aclprofConfig *config)
{
	return acl_result(refuse());
}

aclError aclprofStart(const aclprofConfig *config)
{
	return acl_result(refuse());
}

aclError aclprofStop(const aclprofConfig *config)
{
	return acl_result(refuse());
}
