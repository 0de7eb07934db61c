// SPDX-License-Identifier: MIT
/*
 * Writes the trace file, in the Trace Event Format. It has one event a line, between a first and a
 * last line of brackets. Each flush overwrites the last line.
 */
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "core/base/fork.h"
#include "core/base/json.h"
#include "core/base/product.h"
#include "core/comm/group.h"
#include "debug/private.h"

#define HEADER "{\"traceEvents\":[\n"
#define TRAILER "\n]}\n"
#define MAX_STRING_BYTES 256
/* No event is longer, even with every byte of its strings escaped. */
#define MAX_EVENT_BYTES 8192

/* A FILE would not do, because a forked child would write out its buffer again. */
static char buffer[16 * MAX_EVENT_BYTES];
static SHIM_PER_PROCESS size_t used;
static SHIM_PER_PROCESS off_t written;
static struct trace_claim file = { .fd = -1 };
static pid_t pid;

static void close_file(void)
{
	if (file.fd >= 0)
		close(file.fd);
	file.fd = -1;
}

static void put(const char *text)
{
	used = stpcpy(buffer + used, text) - buffer;
}

void trace_file_flush(void)
{
	size_t length = used;

	if (file.fd >= 0 && used) {
		put(TRAILER);
		if (pwrite(file.fd, buffer, used, written) != (ssize_t)used) {
			shim_print("FERRY_TRACE: the trace ends early: %s cannot be written",
				   file.path);
			close_file();
		}
		written += (off_t)length;
	}
	used = 0;
}

/* Takes over @event, which is NULL if there was no memory for it. */
static void put_event(const char *separator, json_t *event)
{
	char line[MAX_EVENT_BYTES];
	size_t length = event ? json_dumpb(event, line, sizeof(line) - 1, JSON_COMPACT) : 0;

	json_decref(event);
	if (!length || length >= sizeof(line))
		return;
	line[length] = '\0';
	if (sizeof(buffer) - used < 2 * MAX_EVENT_BYTES)
		trace_file_flush();
	put(separator);
	put(line);
}

static json_t *name_to_json(const char *name)
{
	return shim_json_text(name, MAX_STRING_BYTES);
}

static double microseconds(uint64_t nanoseconds)
{
	return (double)nanoseconds / 1000;
}

static void begin_file(void)
{
	json_t *args = trace_describe_host();

	json_object_set_new(args, "name", name_to_json(program_invocation_short_name));
	put_event(HEADER, json_pack("{ss si ss so}", "ph", "M", "pid", pid, "name", "process_name",
				    "args", args));
	trace_file_flush();
}

int trace_file_open(const char *path)
{
	pid = getpid();
	return trace_claim_file(&file, path, begin_file);
}

void trace_file_name_track(uint64_t track, const char *format, ...)
{
	va_list arguments;
	json_t *name;

	va_start(arguments, format);
	name = json_vsprintf(format, arguments);
	va_end(arguments);
	put_event(",\n", json_pack("{ss si sI ss s{so}}", "ph", "M", "pid", pid, "tid",
				   (json_int_t)track, "name", "thread_name", "args", "name", name));
}

static void describe_op(json_t *args, const struct ferry_op *op)
{
	static const char *const names[] = {
		"nop",	"copy",	 "fill",   "reduce", "send",  "receive",   "agree",
		"read", "write", "signal", "wait",   "store", "timestamp", "host",
	};
	const char *name = op->opcode < ARRAY_SIZE(names) ? names[op->opcode] : "unknown";

	json_object_set_new(args, "op", json_string(name));
	if (op->opcode == FERRY_OP_SEND || op->opcode == FERRY_OP_RECEIVE)
		json_object_set_new(args, "peer", json_integer(shim_message_peer(op)));
	if (op->link)
		json_object_set_new(args, "link", json_string(shim_link_name(op->link)));
	if (shim_cookie_item(op->cookie) != SHIM_NO_ITEM)
		json_object_set_new(args, "item", json_integer(shim_cookie_item(op->cookie)));
}

static json_t *describe_record(const struct trace_slice *slice)
{
	json_int_t result = slice->record->result;
	json_t *args = result < 0 ?
			       json_pack("{so}", "error", name_to_json(shim_errno_text(-result))) :
			       json_pack("{sI}", "bytes", result);

	if (slice->op)
		describe_op(args, slice->op);
	if (slice->tag)
		json_object_set_new(args, "tag", name_to_json(slice->tag));
	return args;
}

/*
 * An arrow runs from the start of a send to just inside the end of its receive. ferry-smi aligns
 * the hosts' clocks by the "remote" ones, and expects each end right after its slice.
 */
static void add_arrow_end(const struct trace_slice *slice)
{
	bool sends = slice->op->opcode == FERRY_OP_SEND;
	uint64_t time = sends || slice->end == slice->start ? slice->start : slice->end - 1;

	put_event(",\n",
		  json_pack("{ss si sI sf ss ss ss so}", "ph", sends ? "s" : "f", "pid", pid, "tid",
			    (json_int_t)slice->track, "ts", microseconds(time), "name", "message",
			    "cat", slice->remote_id ? "remote" : "message", "bp", "e", "id",
			    json_sprintf("0x%llx", slice->remote_id ?: slice->record->match_id)));
}

void trace_file_add(const struct trace_slice *slice)
{
	put_event(",\n", json_pack("{ss si sI sf sf so so*}", "ph", "X", "pid", pid, "tid",
				   (json_int_t)slice->track, "ts", microseconds(slice->start),
				   "dur", microseconds(slice->end - slice->start), "name",
				   name_to_json(slice->name), "args",
				   slice->record ? describe_record(slice) : NULL));
	if (slice->record && (slice->record->match_id || slice->remote_id) && slice->op)
		add_arrow_end(slice);
}

SHIM_AFTER_FORK(close_trace_file)
{
	close_file();
}
