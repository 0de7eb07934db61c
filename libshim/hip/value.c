// SPDX-License-Identifier: MIT
/* Waits for a value in memory, and writes one, in stream order. */
#include "core/stream/word.h"
#include "hip/private.h"

static int submit(struct ferry_op *op, void *ptr, hipStream_t handle)
{
	SHIM_AUTO struct shim_stream *stream = NULL;
	int err = shim_need(ptr) ?: shim_check_word(op, ptr);

	if (!err)
		err = hip_stream_get(handle, &stream);
	return err ?: shim_stream_submit_word(stream, op, ptr);
}

static int wait_value(enum hip_call call, hipStream_t stream, void *ptr, uint64_t value,
		      unsigned int flags, uint64_t mask)
{
	static const uint8_t modes[] = {
		[hipStreamWaitValueGte] = FERRY_WAIT_GEQ,
		[hipStreamWaitValueEq] = FERRY_WAIT_EQ,
		[hipStreamWaitValueAnd] = FERRY_WAIT_AND,
		[hipStreamWaitValueNor] = FERRY_WAIT_NOR,
	};
	struct ferry_op op = {
		.opcode = FERRY_OP_WAIT,
		.element = call == HIP_CALL_WAIT_VALUE_32 ? FERRY_ELEMENT_U32 : FERRY_ELEMENT_U64,
		.cookie = hip_cookie(call),
		.dst_offset = mask,
		.value = value,
	};

	if (flags >= ARRAY_SIZE(modes))
		return shim_fail(-EINVAL, "flags %#x is not a hipStreamWaitValue mode", flags);
	op.mode = modes[flags];
	return submit(&op, ptr, stream);
}

hipError_t hipStreamWaitValue32(hipStream_t stream, void *ptr, uint32_t value, unsigned int flags,
				uint32_t mask)
{
	return hip_result(wait_value(HIP_CALL_WAIT_VALUE_32, stream, ptr, value, flags, mask));
}

hipError_t hipStreamWaitValue64(hipStream_t stream, void *ptr, uint64_t value, unsigned int flags,
				uint64_t mask)
{
	return hip_result(wait_value(HIP_CALL_WAIT_VALUE_64, stream, ptr, value, flags, mask));
}

/* A card ignores the flags of a write. */
hipError_t hipStreamWriteValue32(hipStream_t stream, void *ptr, uint32_t value,
				 unsigned int flags SHIM_UNUSED)
{
	struct ferry_op op = {
		.opcode = FERRY_OP_STORE,
		.element = FERRY_ELEMENT_U32,
		.cookie = hip_cookie(HIP_CALL_WRITE_VALUE_32),
		.value = value,
	};

	return hip_result(submit(&op, ptr, stream));
}

hipError_t hipStreamWriteValue64(hipStream_t stream, void *ptr, uint64_t value,
				 unsigned int flags SHIM_UNUSED)
{
	struct ferry_op op = {
		.opcode = FERRY_OP_STORE,
		.cookie = hip_cookie(HIP_CALL_WRITE_VALUE_64),
		.value = value,
	};

	return hip_result(submit(&op, ptr, stream));
}
