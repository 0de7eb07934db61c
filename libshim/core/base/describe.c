// SPDX-License-Identifier: MIT
/* Turns the driver's failures into sentences. */
#include <stdio.h>
#include <string.h>

#include "core/base/cookie.h"
#include "core/base/describe.h"
#include "core/base/error.h"
#include "core/base/product.h"

static const struct {
	int error;
	enum shim_failure_kind kind;
	const char *text;
} meanings[] = {
	{ ECANCELED, SHIM_FAILURE_ABORTED, "the stream was aborted" },
	{ ECONNABORTED, SHIM_FAILURE_OTHER, "it was skipped after an earlier failure" },
	{ ETIMEDOUT, SHIM_FAILURE_TIMEOUT, "it timed out" },
	{ EMSGSIZE, SHIM_FAILURE_MISMATCH, "the two ends differ in length" },
	{ EPROTOTYPE, SHIM_FAILURE_MISMATCH, "the two ends differ in type" },
	{ EBADE, SHIM_FAILURE_MISMATCH, "the ranks disagree" },
	{ EPIPE, SHIM_FAILURE_PEER, "a rank has left the group" },
	{ EREMOTEIO, SHIM_FAILURE_PEER, "the other side failed" },
	{ EOWNERDEAD, SHIM_FAILURE_PEER, "every other process that could signal it is gone" },
	{ EKEYREVOKED, SHIM_FAILURE_MEMORY,
	  "the imported memory was revoked: its exporter closed the key, freed it or exited" },
	{ ENOLINK, SHIM_FAILURE_LINK, "the link is down" },
	{ EUSERS, SHIM_FAILURE_OTHER, "too many operations wait on the same object" },
	{ ERANGE, SHIM_FAILURE_MEMORY,
	  "a range ends outside its buffer, or a rank outside its group" },
	{ EROFS, SHIM_FAILURE_MEMORY, "the memory is read-only" },
	{ ENOENT, SHIM_FAILURE_MEMORY, "an object that it uses was freed or destroyed" },
	{ EMFILE, SHIM_FAILURE_OTHER, "the process holds too many of the driver's objects" },
};

static size_t find_meaning(int error)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(meanings) && meanings[i].error != error)
		i++;
	return i;
}

SHIM_RARE const char *shim_errno_text(int error)
{
	size_t i = find_meaning(error);

	return i < ARRAY_SIZE(meanings) ? meanings[i].text : strerror(error);
}

void shim_describe_op(char *text, size_t size, const struct ferry_op *op, uint32_t rank)
{
	static const char *const verbs[] = {
		[FERRY_OP_NOP] = "does nothing",
		[FERRY_OP_COPY] = "copies",
		[FERRY_OP_FILL] = "fills",
		[FERRY_OP_REDUCE] = "reduces",
		[FERRY_OP_READ] = "reads",
		[FERRY_OP_WRITE] = "writes",
		[FERRY_OP_SIGNAL] = "signals",
		[FERRY_OP_WAIT] = "waits",
		[FERRY_OP_STORE] = "stores a word",
		[FERRY_OP_TIMESTAMP] = "takes the time",
		[FERRY_OP_HOST] = "runs on the host",
	};
	const char *verb = op->opcode < ARRAY_SIZE(verbs) ? verbs[op->opcode] : "is unknown";

	if (op->opcode == FERRY_OP_SEND)
		snprintf(text, size, "rank %u sends %llu bytes to rank %llu", rank, op->length,
			 op->dst_offset);
	else if (op->opcode == FERRY_OP_RECEIVE)
		snprintf(text, size, "rank %u receives %llu bytes from rank %llu", rank, op->length,
			 op->src_offset);
	else if (op->opcode == FERRY_OP_AGREE)
		snprintf(text, size, "rank %u meets the other ranks", rank);
	else if (op->length)
		snprintf(text, size, "it %s %llu bytes", verb, op->length);
	else
		snprintf(text, size, "it %s", verb);
}

/* Sets the cause to the second half of the sentence, which follows shim_describe_op()'s. */
static void explain(const struct ferry_queue_error *error)
{
	const struct ferry_op *op = &error->out_op;
	const char *partner = op->opcode == FERRY_OP_SEND ? "receives" : "sends";
	double seconds = (double)op->timeout_ns / NSEC_PER_SEC;
	const __u64 *detail = error->out_detail;
	uint32_t peer = error->out_peer;
	int code = (int)error->out_error;

	if (code == EMSGSIZE)
		shim_set_cause(", which %s %llu bytes", partner, detail[0]);
	else if (code == EPROTOTYPE)
		shim_set_cause(" as type %llu, which %s %llu bytes as type %llu", op->value,
			       partner, detail[0], detail[1]);
	else if (code == EBADE)
		shim_set_cause(", but rank %u made another call", peer);
	else if (code == ETIMEDOUT && peer != FERRY_NO_RANK)
		shim_set_cause(", and timed out after waiting %g s for rank %u", seconds, peer);
	else if (code == ETIMEDOUT)
		shim_set_cause(", and timed out after %g s", seconds);
	else if (code == EPIPE && peer != FERRY_NO_RANK)
		shim_set_cause(", but rank %u has left the group or died", peer);
	else if (code == EREMOTEIO && detail[0])
		shim_set_cause(", but the other side failed: %s", shim_errno_text((int)detail[0]));
	else if (code == ENOLINK && op->link)
		shim_set_cause(", but the %s link is down", shim_link_name(op->link));
	else
		shim_set_cause(", but %s", shim_errno_text(code));
}

enum shim_failure_kind shim_errno_kind(int error)
{
	size_t i = find_meaning(error);

	return i < ARRAY_SIZE(meanings) ? meanings[i].kind : SHIM_FAILURE_OTHER;
}

static enum shim_failure_kind kind_of(const struct ferry_queue_error *error)
{
	enum shim_failure_kind kind = shim_errno_kind((int)error->out_error);
	bool on_file = error->out_op.opcode == FERRY_OP_READ ||
		       error->out_op.opcode == FERRY_OP_WRITE;

	return kind == SHIM_FAILURE_OTHER && on_file ? SHIM_FAILURE_IO : kind;
}

enum shim_failure_kind shim_describe_failure(const struct ferry_queue_error *error)
{
	const struct shim_api_info *info = shim_cookie_info(error->out_op.cookie);
	char call[128], action[128];

	shim_name_call(call, sizeof(call), error->out_op.cookie);
	shim_describe_op(action, sizeof(action), &error->out_op, error->out_rank);
	explain(error);
	shim_set_cause("%s: %s%s", call, action, shim_cause());
	if (info->describe)
		info->describe(error);
	if (error->out_others)
		shim_set_cause("%s (%u more failed or were skipped)", shim_cause(),
			       error->out_others);
	return kind_of(error);
}
