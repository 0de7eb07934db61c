// SPDX-License-Identifier: MIT
/* Queues stores to a word of memory, and waits for one. */
#include "acl/private.h"
#include "core/stream/word.h"

static int submit_on_word(struct ferry_op *op, void *address, aclrtStream handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err;

	if (!address)
		return acl_null("devAddr");
	err = shim_check_word(op, address) ?: acl_stream_for_work(handle, &stream);
	return err ?: shim_stream_submit_word(stream, op, address);
}

aclError aclrtValueWrite(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream)
{
	struct ferry_op op = { .opcode = FERRY_OP_STORE,
			       .cookie = acl_cookie(ACL_CALL_VALUE_WRITE),
			       .value = value };

	if (flag)
		return acl_fail(-EINVAL, "flag must be 0, not %u", flag);
	return acl_result(submit_on_word(&op, devAddr, stream));
}

aclError aclrtValueWait(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream)
{
	static const uint8_t modes[] = {
		[ACL_STREAM_WAIT_VALUE_GEQ] = FERRY_WAIT_GEQ,
		[ACL_STREAM_WAIT_VALUE_EQ] = FERRY_WAIT_EQ,
		[ACL_STREAM_WAIT_VALUE_AND] = FERRY_WAIT_AND,
		[ACL_STREAM_WAIT_VALUE_NOR] = FERRY_WAIT_NOR,
	};
	struct ferry_op op = { .opcode = FERRY_OP_WAIT,
			       .cookie = acl_cookie(ACL_CALL_VALUE_WAIT),
			       .value = value };

	if (flag >= ARRAY_SIZE(modes))
		return acl_fail(-EINVAL, "flag %u is not an ACL_STREAM_WAIT_VALUE mode", flag);
	op.mode = modes[flag];
	return acl_result(submit_on_word(&op, devAddr, stream));
}
