// SPDX-License-Identifier: MIT
/* Maps errors to HCCL's codes, and words the failures of queued work. */
#include "hcomm/private.h"

static const char *const call_names[HCOMM_CALLS] = {
	[HCOMM_CALL_LOCAL_COPY] = "HcommLocalCopyOnThread",
	[HCOMM_CALL_LOCAL_REDUCE] = "HcommLocalReduceOnThread",
	[HCOMM_CALL_WRITE] = "HcommWriteOnThread",
	[HCOMM_CALL_READ] = "HcommReadOnThread",
	[HCOMM_CALL_WRITE_REDUCE] = "HcommWriteReduceOnThread",
	[HCOMM_CALL_READ_REDUCE] = "HcommReadReduceOnThread",
	[HCOMM_CALL_WRITE_NOTIFY] = "HcommWriteWithNotifyOnThread",
	[HCOMM_CALL_WRITE_REDUCE_NOTIFY] = "HcommWriteReduceWithNotifyOnThread",
	[HCOMM_CALL_BATCH_TRANSFER] = "HcommBatchTransferOnThread",
	[HCOMM_CALL_WRITE_NBI] = "HcommWriteNbi",
	[HCOMM_CALL_READ_NBI] = "HcommReadNbi",
	[HCOMM_CALL_WRITE_NOTIFY_NBI] = "HcommWriteWithNotifyNbi",
	[HCOMM_CALL_THREAD_RECORD] = "HcommThreadNotifyRecordOnThread",
	[HCOMM_CALL_THREAD_WAIT] = "HcommThreadNotifyWaitOnThread",
	[HCOMM_CALL_CHANNEL_RECORD] = "HcommChannelNotifyRecordOnThread",
	[HCOMM_CALL_CHANNEL_WAIT] = "HcommChannelNotifyWaitOnThread",
	[HCOMM_CALL_HOST_RECORD] = "HcommChannelNotifyRecord",
	[HCOMM_CALL_CHANNEL_ACQUIRE] = "HcclChannelAcquire",
	[HCOMM_CALL_CHANNEL_STATUS] = "HcommChannelGetStatus",
};

static HcclResult code_for(int err)
{
	static const HcclResult codes[] = {
		[EOPNOTSUPP] = HCCL_E_NOT_SUPPORT,
		[ENOMEM] = HCCL_E_MEMORY,
		[EDQUOT] = HCCL_E_MEMORY,
		[EMFILE] = HCCL_E_UNAVAIL,
		[ENOSPC] = HCCL_E_UNAVAIL,
		[E2BIG] = HCCL_E_UNAVAIL,
		[ENOTCONN] = HCCL_E_UNAVAIL,
		[EAGAIN] = HCCL_E_AGAIN,
		[ETIME] = HCCL_E_TIMEOUT,
		[ETIMEDOUT] = HCCL_E_TIMEOUT,
		[ENOKEY] = HCCL_E_NOT_FOUND,
		[EPIPE] = HCCL_E_REMOTE,
		[EREMOTEIO] = HCCL_E_REMOTE,
		[EOWNERDEAD] = HCCL_E_REMOTE,
		[EKEYREVOKED] = HCCL_E_REMOTE,
		[ECONNREFUSED] = HCCL_E_REMOTE,
		[ENOBUFS] = HCCL_E_REMOTE,
		[ENOLINK] = HCCL_E_NETWORK,
		[ENODEV] = HCCL_E_DRV,
		[ECANCELED] = HCCL_E_RUNTIME,
		[ECONNABORTED] = HCCL_E_RUNTIME,
	};
	unsigned int number = -err;

	if (number < ARRAY_SIZE(codes) && codes[number])
		return codes[number];
	return number == SHIM_ENULL ? HCCL_E_PTR : HCCL_E_PARA;
}

SHIM_RARE HcclResult hcomm_report(const char *call, const char *tag, int err)
{
	if (err < -HCOMM_BLAME_HCCL)
		return hccl_report(call, err + HCOMM_BLAME_HCCL);
	if (tag && *tag)
		return shim_report(code_for(err), "%s in batch \"%s\": %s", call, tag,
				   shim_cause());
	return shim_report(code_for(err), "%s: %s", call, shim_cause());
}

bool hcomm_explain_notify(const char *notify, int error, uint64_t seconds, int status)
{
	if (error == ETIMEDOUT || error == ETIME)
		shim_set_cause("EI0002: %s was not recorded within %" PRIu64 " s", notify, seconds);
	else if (error == EOWNERDEAD)
		shim_set_cause("%s can never be recorded, as the peer is gone", notify);
	else if (error == EREMOTEIO && status == ECONNABORTED)
		shim_set_cause("the work before the record of %s failed", notify);
	else if (error == EREMOTEIO)
		shim_set_cause("the work before the record of %s failed or was dropped (%s)",
			       notify, strerror(status));
	else
		return false;
	return true;
}

/* The core knows only that some counter was involved, so this says which notify it is. */
static void describe_notify(const struct ferry_queue_error *error)
{
	const struct ferry_op *op = &error->out_op;
	uint32_t counter = op->opcode == FERRY_OP_WAIT ? op->src : op->dst, index = 0;
	SHIM_AUTO struct hcomm_thread *thread = hcomm_thread_of_notify(counter, &index);
	char call[80], notify[160] = "a notify that is now destroyed";

	if (thread)
		snprintf(notify, sizeof(notify), "notify %u of Thread %#" PRIx64, index,
			 hcomm_handle(thread));
	else
		hcomm_channel_name_notify(counter, notify, sizeof(notify));
	if (!hcomm_explain_notify(notify, (int)error->out_error, op->timeout_ns / NSEC_PER_SEC,
				  (int)error->out_detail[0]))
		return;
	shim_name_call(call, sizeof(call), op->cookie);
	shim_set_cause("%s: %s", call, shim_cause());
	if (error->out_error == EREMOTEIO && thread)
		hcomm_thread_add_root_cause(thread, index);
}

static void describe(const struct ferry_queue_error *error)
{
	const struct ferry_op *op = &error->out_op;
	const char *tag;

	if (op->opcode == FERRY_OP_WAIT || op->opcode == FERRY_OP_SIGNAL)
		describe_notify(error);
	tag = hcomm_tag_of_cookie(op->cookie);
	if (tag)
		shim_set_cause("batch \"%s\": %s", tag, shim_cause());
}

SHIM_CONSTRUCTOR(register_hcomm)
{
	static const struct shim_api_info info = {
		.calls = call_names,
		.call_count = HCOMM_CALLS,
		.describe = describe,
		.tag = hcomm_tag_of_cookie,
	};

	shim_register_api(SHIM_API_HCOMM, &info);
}
