// SPDX-License-Identifier: GPL-2.0-only
#include "trials.h"

#define GUARD_BYTES 16
#define UNTOUCHED 0xa5

static bool sends_blocks(enum kind kind)
{
	return kind == REDUCE_SCATTER || kind == REDUCE_SCATTER_V || kind == SCATTER ||
	       kind == ALL_TO_ALL || kind >= ALL_TO_ALL_V;
}

static bool receives_blocks(enum kind kind)
{
	return kind == ALL_GATHER || kind >= ALL_TO_ALL;
}

static uint64_t count_between(const struct trial *trial, uint32_t size, uint32_t from, uint32_t to)
{
	if (trial->kind == ALL_GATHER_V)
		return trial->matrix[from];
	if (trial->kind == REDUCE_SCATTER_V)
		return trial->matrix[to];
	return trial->kind >= ALL_TO_ALL_V ? trial->matrix[from * size + to] : trial->count;
}

/* Returns the buffer's length. With a gap, the blocks are also in reverse order. */
static size_t lay_out(const uint64_t *counts, uint32_t size, uint64_t gap, uint64_t *starts)
{
	size_t end = 0;

	for (uint32_t i = 0; i < size; i++) {
		uint32_t rank = gap ? size - 1 - i : i;

		starts[rank] = end + gap;
		end = starts[rank] + counts[rank];
	}
	return end;
}

struct shape shape_of(const struct trial *trial, uint32_t id, uint32_t size)
{
	struct shape shape = { 0 };

	for (uint32_t peer = 0; peer < size; peer++) {
		shape.send_counts[peer] = count_between(trial, size, id, peer);
		shape.receive_counts[peer] = count_between(trial, size, peer, id);
	}
	shape.sent = sends_blocks(trial->kind) ?
			     lay_out(shape.send_counts, size, trial->gap, shape.send_starts) :
			     shape.send_counts[id];
	shape.received = receives_blocks(trial->kind) ? lay_out(shape.receive_counts, size,
								trial->gap, shape.receive_starts) :
							shape.receive_counts[id];
	return shape;
}

HcclResult queue_trial(const struct rank *rank, const struct trial *trial,
		       const struct shape *shape, char *send, char *receive)
{
	HcclReduceOp reduction = trial->input.reduction;
	HcclDataType type = trial->input.type;
	aclrtStream stream = rank->stream;
	uint64_t count = trial->count;
	HcclComm comm = rank->comm;

	switch (trial->kind) {
	case ALL_REDUCE:
		return HcclAllReduce(send, receive, count, type, reduction, comm, stream);
	case REDUCE:
		return HcclReduce(send, receive, count, type, reduction, trial->root, comm, stream);
	case REDUCE_SCATTER:
		return HcclReduceScatter(send, receive, count, type, reduction, comm, stream);
	case REDUCE_SCATTER_V:
		return HcclReduceScatterV(send, shape->send_counts, shape->send_starts,
					  shape->received ? receive : NULL, shape->received, type,
					  reduction, comm, stream);
	case BROADCAST:
		return HcclBroadcast(receive, count, type, trial->root, comm, stream);
	case ALL_GATHER:
		return HcclAllGather(send, receive, count, type, comm, stream);
	case SCATTER:
		return HcclScatter(rank->id == trial->root ? send : NULL, receive, count, type,
				   trial->root, comm, stream);
	case ALL_TO_ALL:
		return HcclAlltoAll(send, count, type, receive, count, type, comm, stream);
	case ALL_GATHER_V:
		return HcclAllGatherV(shape->sent ? send : NULL, shape->sent, receive,
				      shape->receive_counts, shape->receive_starts, type, comm,
				      stream);
	case ALL_TO_ALL_V:
		return HcclAlltoAllV(send, shape->send_counts, shape->send_starts, type, receive,
				     shape->receive_counts, shape->receive_starts, type, comm,
				     stream);
	default:
		return HcclAlltoAllVC(send, trial->matrix, type, receive, type, comm, stream);
	}
}

static void write_expected(const struct rank *rank, const struct trial *trial,
			   const struct shape *shape, char *to)
{
	const struct input *input = &trial->input;

	if (input->reduced) {
		if (trial->kind != REDUCE || rank->id == trial->root)
			write_reduction(input, rank->size, shape->send_starts[rank->id],
					shape->received, to);
		return;
	}
	for (uint32_t peer = 0; peer < rank->size; peer++) {
		if (receives_blocks(trial->kind) || peer == trial->root)
			write_input(input, peer,
				    shape_of(trial, peer, rank->size).send_starts[rank->id],
				    shape->receive_counts[peer],
				    to + shape->receive_starts[peer] * type_bytes(input->type));
	}
}

void run_trial(const struct rank *rank, const struct trial *trial)
{
	const struct shape shape = shape_of(trial, rank->id, rank->size);
	size_t unit = type_bytes(trial->input.type);
	size_t bytes = (shape.sent + shape.received) * unit + 3 * GUARD_BYTES;
	size_t send = GUARD_BYTES, receive = GUARD_BYTES;
	char *expected = malloc(bytes), *seen = malloc(bytes), *device;

	if (trial->placement == APART) {
		receive += shape.sent * unit + GUARD_BYTES;
	} else if (trial->placement == IN_OWN_BLOCK) {
		send += shape.receive_starts[rank->id] * unit;
		receive += shape.send_starts[rank->id] * unit;
	}
	MUST(expected && seen);
	memset(expected, UNTOUCHED, bytes);
	write_input(&trial->input, rank->id, 0, shape.sent, expected + send);
	OK(aclrtMalloc((void **)&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
	upload(device, expected, bytes);

	OK(queue_trial(rank, trial, &shape, device + send, device + receive));
	write_expected(rank, trial, &shape, expected + receive);
	/* This rank's block of the input is where such a call builds its result. */
	if (trial->kind == REDUCE_SCATTER && trial->placement == AT_START)
		write_expected(rank, trial, &shape,
			       expected + send + shape.send_starts[rank->id] * unit);
	OK(aclrtSynchronizeStream(rank->stream));

	download(seen, device, bytes);
	if (memcmp(expected, seen, bytes) != 0)
		fprintf(stderr, "# kind %d, type %d, reduction %d, placement %d, count %zu\n",
			trial->kind, trial->input.type, trial->input.reduction, trial->placement,
			(size_t)trial->count);
	MUST_EQ(0, memcmp(expected, seen, bytes));
	OK(aclrtFree(device));
	free(expected);
	free(seen);
}

bool is_supported(enum kind kind, HcclDataType type, HcclReduceOp reduction)
{
	if (type == HCCL_DATA_TYPE_INT128 || !type_bytes(type))
		return false;
	if (kind >= BROADCAST)
		return true;
	if (type == HCCL_DATA_TYPE_INT16 || type == HCCL_DATA_TYPE_BFP16)
		return reduction != HCCL_REDUCE_PROD;
	if (type == HCCL_DATA_TYPE_UINT64 || type == HCCL_DATA_TYPE_FP64)
		return kind != REDUCE_SCATTER_V;
	return type <= HCCL_DATA_TYPE_INT64;
}

struct trial draw_trial(uint64_t *random, enum kind kind, uint32_t size)
{
	static const uint64_t counts[] = { 1, 2, 3, 12, 63, 257, 1023, 1025, 4099 };
	struct trial trial = { .kind = kind, .input.reduced = kind < BROADCAST };

	trial.input.seed = next_random(random);
	do {
		trial.input.type = next_random(random) % (HCCL_DATA_TYPE_FP8E8M0 + 1);
		trial.input.reduction = next_random(random) % (HCCL_REDUCE_MIN + 1);
	} while (!is_supported(kind, trial.input.type, trial.input.reduction));
	trial.root = next_random(random) % size;
	trial.count = counts[next_random(random) % COUNT_OF(counts)];
	for (uint32_t i = 0; i < size * size; i++)
		trial.matrix[i] = next_random(random) % 4 ? next_random(random) % 700 : 0;
	if (kind == REDUCE_SCATTER_V || kind == ALL_GATHER_V || kind == ALL_TO_ALL_V)
		trial.gap = next_random(random) % 3;
	else if (kind == BROADCAST)
		trial.placement = AT_START;
	else if (kind < ALL_TO_ALL)
		trial.placement = next_random(random) % PLACEMENTS;
	return trial;
}

uint64_t first_seed(void)
{
	const char *text = getenv("FERRY_SEED") ?: getenv("HCCL_TEST_SEED");

	return text ? strtoull(text, NULL, 0) : 1;
}
