// SPDX-License-Identifier: MIT
/* ACL's codes for the core's errors, and the thread's last error. */
#include <stdarg.h>
#include <stdio.h>

#include "acl/private.h"
#include "core/base/clock.h"
#include "core/base/fork.h"

static __thread aclError last_error;
static __thread const char *quiet_message;

static const char *const call_names[ACL_CALLS] = {
	[ACL_CALL_MEMCPY] = "aclrtMemcpyAsync",
	[ACL_CALL_MEMCPY_2D] = "aclrtMemcpy2dAsync",
	[ACL_CALL_MEMCPY_BATCH] = "aclrtMemcpyBatchAsync",
	[ACL_CALL_MEMSET] = "aclrtMemsetAsync",
	[ACL_CALL_RECORD_EVENT] = "aclrtRecordEvent",
	[ACL_CALL_RESET_EVENT] = "aclrtResetEvent",
	[ACL_CALL_WAIT_EVENT] = "aclrtStreamWaitEvent",
	[ACL_CALL_RECORD_NOTIFY] = "aclrtRecordNotify",
	[ACL_CALL_WAIT_NOTIFY] = "aclrtWaitAndResetNotify",
	[ACL_CALL_VALUE_WRITE] = "aclrtValueWrite",
	[ACL_CALL_VALUE_WAIT] = "aclrtValueWait",
	[ACL_CALL_HOST_FUNCTION] = "aclrtLaunchHostFunc",
	[ACL_CALL_CALLBACK] = "aclrtLaunchCallback",
	[ACL_CALL_REDUCE] = "aclrtReduceAsync",
	[ACL_CALL_LAUNCH_KERNEL] = "aclrtLaunchKernelWithConfig",
};

SHIM_CONSTRUCTOR(register_acl)
{
	static const struct shim_api_info info = { .calls = call_names, .call_count = ACL_CALLS };

	shim_register_api(SHIM_API_ACL, &info);
}

SHIM_AFTER_FORK(forget_last_error)
{
	last_error = ACL_SUCCESS;
	quiet_message = NULL;
}

SHIM_RARE void acl_set_failure(const char *call, aclError code, const char *format, ...)
{
	char cause[SHIM_MESSAGE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	last_error = code;
	shim_set_message("%s: %s", call, cause);
}

aclError acl_fail_quietly(aclError code, const char *message)
{
	/* From here on, a message in the core is newer than this one. */
	shim_take_message();
	quiet_message = message;
	last_error = code;
	return code;
}

static aclError code_for(int error)
{
	switch (-error) {
	case EINVAL:
	case EFAULT:
	case ERANGE:
	case EOVERFLOW:
	case EROFS:
	case EACCES:
	case EMEDIUMTYPE:
	case EEXIST:
	case EBUSY:
		return ACL_ERROR_RT_PARAM_INVALID;
	case ENXIO:
		return ACL_ERROR_RT_INVALID_DEVICEID;
	case EBADF:
	case ENOENT:
		return ACL_ERROR_RT_INVALID_HANDLE;
	case EOPNOTSUPP:
		return ACL_ERROR_RT_FEATURE_NOT_SUPPORT;
	case ENOMEM:
	case EDQUOT:
	case EMFILE:
		return ACL_ERROR_RT_MEMORY_ALLOCATION;
	case ENODEV:
		return ACL_ERROR_RT_NO_DEVICE;
	case EPERM:
		return ACL_ERROR_RT_NO_PERMISSION;
	case ENOLINK:
		return ACL_ERROR_RT_SYS_DMA;
	case EKEYREVOKED:
		return ACL_ERROR_RT_DRV_INTERNAL_ERROR;
	default:
		return ACL_ERROR_RT_INTERNAL_ERROR;
	}
}

SHIM_RARE aclError acl_fail_core(const char *call, int error)
{
	return acl_fail(call, code_for(error), "%s", shim_cause());
}

aclError acl_share_result(const char *call, int error)
{
	switch (-error) {
	case 0:
	case EBADF:
	case EMFILE:
	case ENODEV:
	case ENOMEM:
		return acl_result(call, error);
	case EALREADY:
		return acl_fail(call, ACL_ERROR_RT_NO_PERMISSION, "%s", shim_cause());
	default:
		return acl_fail(call, ACL_ERROR_RT_DRV_INTERNAL_ERROR, "%s", shim_cause());
	}
}

aclError acl_failure_code(enum shim_failure_kind kind)
{
	switch (kind) {
	case SHIM_FAILURE_DEADLINE:
		return ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
	case SHIM_FAILURE_TIMEOUT:
		return ACL_ERROR_RT_TASK_TIMEOUT;
	case SHIM_FAILURE_ABORTED:
		return ACL_ERROR_RT_STREAM_ABORT;
	case SHIM_FAILURE_MEMORY:
	case SHIM_FAILURE_LINK:
		return ACL_ERROR_RT_SYS_DMA;
	case SHIM_FAILURE_KERNEL:
		return ACL_ERROR_RT_AICORE_EXCEPTION;
	case SHIM_FAILURE_CPU_KERNEL:
		return ACL_ERROR_RT_AICPU_EXCEPTION;
	case SHIM_FAILURE_CPU_KERNEL_TIMEOUT:
		return ACL_ERROR_RT_AICPU_TIMEOUT;
	default:
		return ACL_ERROR_RT_INTERNAL_ERROR;
	}
}

aclError acl_deadline(const char *call, int32_t timeout_ms, uint64_t *deadline)
{
	*deadline = shim_deadline_ms(timeout_ms);
	if (timeout_ms > 0 || timeout_ms == -1)
		return ACL_SUCCESS;
	return acl_fail(call, ACL_ERROR_RT_PARAM_INVALID,
			"the timeout is %d ms; it must be positive, or -1 for none", timeout_ms);
}

const char *aclGetRecentErrMsg(void)
{
	const char *message = shim_take_message();

	if (!message)
		message = quiet_message;
	quiet_message = NULL;
	return message;
}

aclError aclrtPeekAtLastError(aclrtLastErrLevel level)
{
	if (level != ACL_RT_THREAD_LEVEL)
		return shim_report(ACL_ERROR_INVALID_PARAM,
				   "the level of a last error must be ACL_RT_THREAD_LEVEL, not %d",
				   level);
	return last_error;
}

aclError aclrtGetLastError(aclrtLastErrLevel level)
{
	aclError code = aclrtPeekAtLastError(level);

	if (level == ACL_RT_THREAD_LEVEL)
		last_error = ACL_SUCCESS;
	return code;
}
