// SPDX-License-Identifier: MIT
/* Maps errors to HCCL's codes, and words failures with the card's diagnostic codes (EI0001...). */
#include <stdio.h>
#include <string.h>

#include "hccl/private.h"

#define PHRASE_BYTES 256

static const char *const call_names[HCCL_CALLS] = {
	[HCCL_CALL_SEND] = "HcclSend",
	[HCCL_CALL_RECV] = "HcclRecv",
	[HCCL_CALL_BATCH_SEND_RECV] = "HcclBatchSendRecv",
	[HCCL_CALL_GROUP_END] = "HcclGroupEnd",
	[HCCL_CALL_COLLECTIVE + SHIM_BARRIER] = "HcclBarrier",
	[HCCL_CALL_COLLECTIVE + SHIM_ALL_REDUCE] = "HcclAllReduce",
	[HCCL_CALL_COLLECTIVE + SHIM_BROADCAST] = "HcclBroadcast",
	[HCCL_CALL_COLLECTIVE + SHIM_REDUCE] = "HcclReduce",
	[HCCL_CALL_COLLECTIVE + SHIM_ALL_GATHER] = "HcclAllGather",
	[HCCL_CALL_COLLECTIVE + SHIM_REDUCE_SCATTER] = "HcclReduceScatter",
	[HCCL_CALL_COLLECTIVE + SHIM_SCATTER] = "HcclScatter",
	[HCCL_CALL_COLLECTIVE + SHIM_ALL_TO_ALL] = "HcclAlltoAll",
	[HCCL_CALL_COLLECTIVE + SHIM_ALL_GATHER_V] = "HcclAllGatherV",
	[HCCL_CALL_COLLECTIVE + SHIM_REDUCE_SCATTER_V] = "HcclReduceScatterV",
	[HCCL_CALL_COLLECTIVE + SHIM_ALL_TO_ALL_V] = "HcclAlltoAllV",
	[HCCL_CALL_COLLECTIVE + SHIM_ALL_TO_ALL_MATRIX] = "HcclAlltoAllVC",
};

const char *HcclGetErrorString(HcclResult code)
{
	static const char *const texts[] = {
		[HCCL_SUCCESS] = "success",
		[HCCL_E_PARA] = "invalid parameter",
		[HCCL_E_PTR] = "null pointer",
		[HCCL_E_MEMORY] = "memory error",
		[HCCL_E_INTERNAL] = "internal error",
		[HCCL_E_NOT_SUPPORT] = "not supported",
		[HCCL_E_NOT_FOUND] = "not found",
		[HCCL_E_UNAVAIL] = "resource unavailable",
		[HCCL_E_SYSCALL] = "system call failed",
		[HCCL_E_TIMEOUT] = "timeout",
		[HCCL_E_OPEN_FILE_FAILURE] = "cannot open file",
		[HCCL_E_TCP_CONNECT] = "TCP connection failed",
		[HCCL_E_ROCE_CONNECT] = "RoCE connection failed",
		[HCCL_E_TCP_TRANSFER] = "TCP transfer failed",
		[HCCL_E_ROCE_TRANSFER] = "RoCE transfer failed",
		[HCCL_E_RUNTIME] = "runtime call failed",
		[HCCL_E_DRV] = "driver call failed",
		[HCCL_E_PROFILING] = "profiling call failed",
		[HCCL_E_CCE] = "CCE call failed",
		[HCCL_E_NETWORK] = "network error",
		[HCCL_E_AGAIN] = "try again",
		[HCCL_E_REMOTE] = "remote rank or transport failed",
		[HCCL_E_SUSPENDING] = "communicator is suspended",
		[HCCL_E_OPRETRY_FAIL] = "retrying the operation failed",
		[HCCL_E_OOM] = "out of memory",
	};

	if (code == HCCL_E_IN_STATUS)
		return "the error is in the status";
	return (size_t)code < ARRAY_SIZE(texts) ? texts[code] : "unknown error";
}

static HcclResult code_for(int err)
{
	static const HcclResult codes[] = {
		[EINVAL] = HCCL_E_PARA,
		[ENOENT] = HCCL_E_PARA,
		[ERANGE] = HCCL_E_PARA,
		[EROFS] = HCCL_E_PARA,
		[EOPNOTSUPP] = HCCL_E_NOT_SUPPORT,
		[ENOMEM] = HCCL_E_MEMORY,
		[ENOSPC] = HCCL_E_UNAVAIL,
		[EMFILE] = HCCL_E_UNAVAIL,
		[ENODEV] = HCCL_E_DRV,
		[ELIBACC] = HCCL_E_UNAVAIL,
		[EHOSTUNREACH] = HCCL_E_TCP_CONNECT,
		[ECONNRESET] = HCCL_E_REMOTE,
		[ENETDOWN] = HCCL_E_NETWORK,
		[EPROTO] = HCCL_E_NETWORK,
	};
	unsigned int number = -err;

	if (number < ARRAY_SIZE(codes) && codes[number])
		return codes[number];
	if (number == SHIM_ENULL)
		return HCCL_E_PTR;
	if (number > SHIM_ENULL && err > HCCL_ERROR(HCCL_E_RESERVED))
		return number - SHIM_ENULL;
	/* What is left is another errno, or one of ACL's codes. */
	return number == ACL_ERROR_RT_TASK_TIMEOUT ? HCCL_E_TIMEOUT : HCCL_E_RUNTIME;
}

SHIM_RARE HcclResult hccl_report(const char *call, int err)
{
	HcclResult code = code_for(err);
	bool bad_argument = code == HCCL_E_PARA || code == HCCL_E_PTR || code == HCCL_E_NOT_SUPPORT;

	if (err < -HCCL_BLAME_ACL)
		acl_report(call, err + HCCL_BLAME_ACL);
	else
		shim_set_message("%s: %s%s", call,
				 bad_argument && !strstr(shim_cause(), "EI00") ? "EI0003: " : "",
				 shim_cause());
	return code;
}

/* Writes "32 bytes of fp32". The messages of a collective have no type of their own. */
static void word_size(char *text, const struct ferry_op *op, uint64_t bytes, uint64_t type)
{
	if (op->lane == SHIM_LANE_COLLECTIVE)
		snprintf(text, PHRASE_BYTES, "%" PRIu64 " bytes", bytes);
	else
		snprintf(text, PHRASE_BYTES, "%" PRIu64 " bytes of %s", bytes,
			 hccl_type_name(type));
}

/* Writes "rank 0 sends 32 bytes of fp32 to rank 1". */
static void word_action(char *text, const struct ferry_queue_error *error)
{
	const struct ferry_op *op = &error->out_op;
	bool sending = op->opcode == FERRY_OP_SEND;
	char size[PHRASE_BYTES];

	word_size(size, op, op->length, op->value);
	if (op->opcode == FERRY_OP_AGREE)
		snprintf(text, PHRASE_BYTES, "rank %u waits for rank %u", error->out_rank,
			 error->out_peer);
	else
		snprintf(text, PHRASE_BYTES, "rank %u %s %.64s %s rank %u", error->out_rank,
			 sending ? "sends" : "receives", size, sending ? "to" : "from",
			 error->out_peer);
}

/* Words the first field in which @descriptor differs from @other. */
static void word_difference(char *text, const union shim_descriptor *descriptor,
			    const union shim_descriptor *other)
{
	if (descriptor->call != other->call)
		snprintf(text, PHRASE_BYTES, "the operator %s",
			 descriptor->call < HCCL_CALLS ? call_names[descriptor->call] : "?");
	else if (descriptor->type != other->type)
		snprintf(text, PHRASE_BYTES, "the data type %s", hccl_type_name(descriptor->type));
	else if (descriptor->receive_type != other->receive_type)
		snprintf(text, PHRASE_BYTES, "the receive type %s",
			 hccl_type_name(descriptor->receive_type));
	else if (descriptor->reduction != other->reduction)
		snprintf(text, PHRASE_BYTES, "the reduction %s",
			 hccl_reduction_name(descriptor->reduction));
	else if (descriptor->root != other->root)
		snprintf(text, PHRASE_BYTES, "the root %u", descriptor->root);
	else if (descriptor->counts_hash == other->counts_hash)
		snprintf(text, PHRASE_BYTES, "the count %" PRIu64, descriptor->count);
	else
		snprintf(text, PHRASE_BYTES,
			 "counts with the sum %" PRIu64 " and the hash %" PRIx64, descriptor->count,
			 descriptor->counts_hash);
}

/* Sets the cause to the card's wording. Returns false if the core's sentence should stay. */
static bool explain(const struct ferry_queue_error *error, const struct hccl_comm *comm)
{
	const struct ferry_op *op = &error->out_op;
	double seconds = (double)op->timeout_ns / NSEC_PER_SEC;
	char action[PHRASE_BYTES], our_value[PHRASE_BYTES], their_value[PHRASE_BYTES];
	union shim_descriptor ours, theirs;
	uint32_t peer = error->out_peer;

	word_action(action, error);
	switch (error->out_error) {
	case EBADE:
		shim_read_disagreement(error, &ours, &theirs);
		word_difference(our_value, &ours, &theirs);
		word_difference(their_value, &theirs, &ours);
		shim_set_cause("EI0005: rank %u has %s, but rank %u has %s", error->out_rank,
			       our_value, peer, their_value);
		return true;
	case EMSGSIZE:
	case EPROTOTYPE:
		word_size(their_value, op, error->out_detail[0], error->out_detail[1]);
		shim_set_cause("EI0005: %s, which %s %s", action,
			       op->opcode == FERRY_OP_SEND ? "receives" : "sends", their_value);
		return true;
	case ETIMEDOUT:
		if (comm && shim_group_find(&comm->group, FERRY_RANK_ABSENT, peer) == peer)
			shim_set_cause("EI0006: %s, which did not join within %g s", action,
				       seconds);
		else
			shim_set_cause("EI0002: %s, which made no matching call within %g s "
				       "(HCCL_EXEC_TIMEOUT)",
				       action, seconds);
		return true;
	case EPIPE:
		shim_set_cause("%s, which has left the communicator or died", action);
		return true;
	case EREMOTEIO:
		if (error->out_detail[0] != ETIMEDOUT)
			return false;
		if (op->opcode == FERRY_OP_AGREE)
			shim_set_cause("EI0002: rank %u came when another had already timed out",
				       error->out_rank);
		else
			shim_set_cause("EI0002: %s, whose matching call has already timed out",
				       action);
		return true;
	default:
		return false;
	}
}

static void describe(const struct ferry_queue_error *error)
{
	uint64_t cookie = error->out_op.cookie;
	SHIM_AUTO struct hccl_comm *comm = hccl_comm_of_serial(shim_cookie_extra(cookie));
	char call[PHRASE_BYTES];

	if (error->out_peer != FERRY_NO_RANK && explain(error, comm)) {
		shim_name_call(call, sizeof(call), cookie);
		shim_set_cause("%s: %s", call, shim_cause());
	}
	if (!comm)
		return;
	if (error->out_error == EPIPE || error->out_error == EREMOTEIO ||
	    error->out_error == ETIMEDOUT)
		shim_group_add_loss(&comm->group, error->out_peer);
	shim_set_cause("%s; the communicator is %s", shim_cause(), comm->name);
	if (error->out_error != ECANCELED)
		__atomic_store_n(&comm->failed, true, __ATOMIC_RELAXED);
}

SHIM_CONSTRUCTOR(register_hccl)
{
	static const struct shim_api_info info = {
		.calls = call_names,
		.call_count = HCCL_CALLS,
		.describe = describe,
	};

	shim_register_api(SHIM_API_HCCL, &info);
}
