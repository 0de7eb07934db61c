/* SPDX-License-Identifier: MIT */
/*
 * The calls that queue work, and how errors leave this folder.
 *
 * Functions here follow the core's rule: they return a negative errno, and have set the cause.
 * An entry point turns that into its result and its one message with hcomm_result().
 */
#ifndef SHIM_HCOMM_CALLS_H
#define SHIM_HCOMM_CALLS_H

#include <hcomm/hcomm_res_defs.h>

#include "core/base/cookie.h"

enum hcomm_call {
	HCOMM_CALL_LOCAL_COPY,
	HCOMM_CALL_LOCAL_REDUCE,
	HCOMM_CALL_WRITE,
	HCOMM_CALL_READ,
	HCOMM_CALL_WRITE_REDUCE,
	HCOMM_CALL_READ_REDUCE,
	HCOMM_CALL_WRITE_NOTIFY,
	HCOMM_CALL_WRITE_REDUCE_NOTIFY,
	HCOMM_CALL_BATCH_TRANSFER,
	HCOMM_CALL_WRITE_NBI,
	HCOMM_CALL_READ_NBI,
	HCOMM_CALL_WRITE_NOTIFY_NBI,
	HCOMM_CALL_THREAD_RECORD,
	HCOMM_CALL_THREAD_WAIT,
	HCOMM_CALL_CHANNEL_RECORD,
	HCOMM_CALL_CHANNEL_WAIT,
	HCOMM_CALL_HOST_RECORD,
	HCOMM_CALL_CHANNEL_ACQUIRE,
	HCOMM_CALL_CHANNEL_STATUS,
	HCOMM_CALLS,
};

static inline uint64_t hcomm_cookie(enum hcomm_call call)
{
	return shim_cookie(SHIM_API_HCOMM, call, SHIM_NO_ITEM);
}

HcclResult hcomm_code(int err);
HcclResult hcomm_report(const char *call, int err) __attribute__((cold));

static inline HcclResult hcomm_result_for(const char *call, int err)
{
	return likely(!err) ? HCCL_SUCCESS : hcomm_report(call, err);
}

#define hcomm_result(err) hcomm_result_for(__func__, err)

#define HCOMM_ENGINES (COMM_ENGINE_CCU + 1)
#define HCOMM_ENGINE(name) (1U << COMM_ENGINE_##name)
#define HCOMM_ANY_ENGINE ((1U << HCOMM_ENGINES) - 1)

/* @accepted has HCOMM_ENGINE() bits. */
int hcomm_check_engine(CommEngine engine, uint32_t accepted);

/* That a descriptor went through the initialiser @init, which stores @magic. */
int hcomm_check_header(const CommAbiHeader *header, uint32_t magic, const char *init);

int hcomm_check_tag(const char *tag);

#define HCOMM_NOTIFY_NAME_BYTES 160

/* Sets the cause if the errno @error is one that a notify explains. @status is its counter's. */
bool hcomm_explain_notify(const char *notify, int error, uint64_t seconds, int status);

#endif
