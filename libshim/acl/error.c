// SPDX-License-Identifier: MIT
/* Maps errors to ACL's codes, reports them, and keeps the thread's last error. */
#include "acl/private.h"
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

aclError acl_fail_quietly(aclError code, const char *message)
{
	/* Discard the core's message, so that any found there later is newer than this one. */
	shim_take_message();
	quiet_message = message;
	last_error = code;
	return code;
}

static aclError code_for(int err)
{
	static const aclError codes[] = {
		[EINVAL] = ACL_ERROR_RT_PARAM_INVALID,
		[EFAULT] = ACL_ERROR_RT_PARAM_INVALID,
		[ERANGE] = ACL_ERROR_RT_PARAM_INVALID,
		[EOVERFLOW] = ACL_ERROR_RT_PARAM_INVALID,
		[EROFS] = ACL_ERROR_RT_PARAM_INVALID,
		[EACCES] = ACL_ERROR_RT_PARAM_INVALID,
		[EMEDIUMTYPE] = ACL_ERROR_RT_PARAM_INVALID,
		[EEXIST] = ACL_ERROR_RT_PARAM_INVALID,
		[EBUSY] = ACL_ERROR_RT_PARAM_INVALID,
		[ENXIO] = ACL_ERROR_RT_INVALID_DEVICEID,
		[EBADF] = ACL_ERROR_RT_INVALID_HANDLE,
		[ENOENT] = ACL_ERROR_RT_INVALID_HANDLE,
		[EOPNOTSUPP] = ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
		[ENOMEM] = ACL_ERROR_RT_MEMORY_ALLOCATION,
		[EDQUOT] = ACL_ERROR_RT_MEMORY_ALLOCATION,
		[EMFILE] = ACL_ERROR_RT_MEMORY_ALLOCATION,
		[ENODEV] = ACL_ERROR_RT_NO_DEVICE,
		[EPERM] = ACL_ERROR_RT_NO_PERMISSION,
		[ENOLINK] = ACL_ERROR_RT_SYS_DMA,
		[EKEYREVOKED] = ACL_ERROR_RT_DRV_INTERNAL_ERROR,
	};
	unsigned int number = -err;

	if (number > SHIM_ENULL)
		return number;
	if (number == SHIM_ENULL)
		return ACL_ERROR_INVALID_PARAM;
	if (number < ARRAY_SIZE(codes) && codes[number])
		return codes[number];
	return ACL_ERROR_RT_INTERNAL_ERROR;
}

SHIM_RARE aclError acl_report(const char *call, int err)
{
	last_error = code_for(err);
	return shim_report(last_error, "%s: %s", call, shim_cause());
}

int acl_share_error(int err)
{
	if (!err || err == -EBADF || err == -EMFILE || err == -ENODEV || err == -ENOMEM)
		return err;
	return err == -EALREADY ? -EPERM : -ACL_ERROR_RT_DRV_INTERNAL_ERROR;
}

int acl_failure_error(enum shim_failure_kind kind)
{
	static const aclError codes[SHIM_FAILURE_OTHER + 1] = {
		[SHIM_FAILURE_DEADLINE] = ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
		[SHIM_FAILURE_TIMEOUT] = ACL_ERROR_RT_TASK_TIMEOUT,
		[SHIM_FAILURE_ABORTED] = ACL_ERROR_RT_STREAM_ABORT,
		[SHIM_FAILURE_MEMORY] = ACL_ERROR_RT_SYS_DMA,
		[SHIM_FAILURE_LINK] = ACL_ERROR_RT_SYS_DMA,
		[SHIM_FAILURE_KERNEL] = ACL_ERROR_RT_AICORE_EXCEPTION,
		[SHIM_FAILURE_CPU_KERNEL] = ACL_ERROR_RT_AICPU_EXCEPTION,
		[SHIM_FAILURE_CPU_KERNEL_TIMEOUT] = ACL_ERROR_RT_AICPU_TIMEOUT,
	};

	return -(codes[kind] ?: ACL_ERROR_RT_INTERNAL_ERROR);
}

const char *aclGetRecentErrMsg(void)
{
	const char *message = shim_take_message();

	if (!message)
		message = quiet_message;
	quiet_message = NULL;
	return message;
}

/* A wrong level must leave the last error as it is, so this does not use acl_result(). */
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
