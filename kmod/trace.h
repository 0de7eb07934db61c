/* SPDX-License-Identifier: GPL-2.0-only */
/* The driver's tracepoints. They name a queue by the label that it was created with. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ferry

#if !defined(FERRY_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define FERRY_TRACE_H

#include <linux/tracepoint.h>

#include "ops.h"

/* A batch has been queued, and none of its requests has started yet. */
TRACE_EVENT(ferry_submit,
	    TP_PROTO(struct ferry_batch *batch),
	    TP_ARGS(batch),
	    TP_STRUCT__entry(__field(u64, queue)
			     __field(u64, position)
			     __field(u32, count)),
	    TP_fast_assign(__entry->queue = batch->queue->label;
			   __entry->position = batch->position;
			   __entry->count = batch->count;),
	    TP_printk("queue=%llu position=%llu count=%u",
		      __entry->queue, __entry->position, __entry->count)
);

/* A SEND has met its RECEIVE. Their lengths and types have not been compared yet. */
TRACE_EVENT(ferry_match,
	    TP_PROTO(struct ferry_request *send, struct ferry_request *receive),
	    TP_ARGS(send, receive),
	    TP_STRUCT__entry(__field(u64, id)
			     __field(u64, length)
			     __field(u32, from)
			     __field(u32, to)
			     __field(u8, lane)),
	    TP_fast_assign(__entry->id = ferry_message_id(send);
			   __entry->length = send->op.length;
			   __entry->from = receive->op.src_offset;
			   __entry->to = send->op.dst_offset;
			   __entry->lane = send->op.lane;),
	    TP_printk("id=%#llx from=%u to=%u lane=%u length=%llu",
		      __entry->id, __entry->from, __entry->to, __entry->lane, __entry->length)
);

/* A request has finished, with zero or a negative errno. */
TRACE_EVENT(ferry_complete,
	    TP_PROTO(struct ferry_request *request, int error),
	    TP_ARGS(request, error),
	    TP_STRUCT__entry(__field(u64, queue)
			     __field(u64, position)
			     __field(u64, cookie)
			     __field(u32, index)
			     __field(int, error)
			     __field(u8, opcode)),
	    TP_fast_assign(__entry->queue = ferry_request_queue(request)->label;
			   __entry->position = request->batch->position;
			   __entry->cookie = request->op.cookie;
			   __entry->index = ferry_request_index(request);
			   __entry->error = error;
			   __entry->opcode = request->op.opcode;),
	    TP_printk("queue=%llu position=%llu index=%u opcode=%u cookie=%#llx error=%d",
		      __entry->queue, __entry->position, __entry->index, __entry->opcode,
		      __entry->cookie, __entry->error)
);

#endif /* FERRY_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
