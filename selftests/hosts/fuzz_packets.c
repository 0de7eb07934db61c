// SPDX-License-Identifier: GPL-2.0-only
/* A program among the ranks of fuzz_peers.c. Its calls may fail, but must end and stay in bounds. */
#include "fuzz.h"

#define U8 HCCL_DATA_TYPE_UINT8
#define BUFFER_BYTES (192 << 10)
#define SLOT_BYTES 8192
#define GUARD_BYTES 16
#define ITEMS 6
#define CALLS 12

struct program {
	struct rank *rank;
	uint64_t random;
	char *out, *in;
	uint32_t calls, successes;
};

static uint32_t draw_peer(struct program *program)
{
	const struct rank *rank = program->rank;

	return (rank->id + 1 + below(&program->random, rank->size - 1)) % rank->size;
}

static void synchronise(struct program *program)
{
	program->calls++;
	program->successes += aclrtSynchronizeStream(program->rank->stream) == ACL_SUCCESS;
}

static void exchange(struct program *program)
{
	const struct rank *rank = program->rank;
	HcclSendRecvItem items[ITEMS];

	OK(aclrtMemset(program->in, BUFFER_BYTES, 0, (size_t)ITEMS * SLOT_BYTES));
	for (size_t i = 0; i < ITEMS; i++) {
		size_t bytes = 1 + below(&program->random, SLOT_BYTES - GUARD_BYTES);

		items[i] = i % 2 ? send_item(program->out, bytes, draw_peer(program)) :
				   receive_item(program->in + i * SLOT_BYTES, bytes,
						draw_peer(program));
	}
	OK(HcclBatchSendRecv(items, ITEMS, rank->comm, rank->stream));
	synchronise(program);
	for (size_t i = 0; i < ITEMS; i += 2)
		MUST(holds_pattern((char *)items[i].buf + items[i].count, GUARD_BYTES, 0));
}

static void run_collective(struct program *program)
{
	const struct rank *rank = program->rank;
	const enum kind kind = below(&program->random, KINDS);
	const struct trial trial = draw_trial(&program->random, kind, rank->size);
	const struct shape shape = shape_of(&trial, rank->id, rank->size);

	OK(queue_trial(rank, &trial, &shape, program->out, program->in));
	synchronise(program);
}

/* Its ranks are the parent's in reverse, and may never have said that they have joined. */
static void use_child(struct program *program)
{
	struct rank *rank = program->rank, child = *rank;
	uint32_t members[MOST_RANKS];
	HcclCommConfig config;

	for (uint32_t i = 0; i < rank->size; i++)
		members[i] = rank->size - 1 - i;
	child.id = members[rank->id];
	HcclCommConfigInit(&config);
	OK(HcclCreateSubCommConfig(&rank->comm, rank->size, members, 1, child.id, &config,
				   &child.comm));
	program->rank = &child;
	exchange(program);
	run_collective(program);
	program->rank = rank;
	OK(HcclCommDestroy(child.comm));
}

static void leave(struct rank *rank)
{
	peers.temper = QUIET;
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
}

void fuzz_packets(struct rank *rank, uint64_t seed, uint32_t rounds)
{
	struct program program = { .rank = rank,
				   .out = device_pattern(BUFFER_BYTES, 1),
				   .in = device_pattern(BUFFER_BYTES, 0) };

	for (uint32_t round = 0; round < rounds; round++) {
		program.random = seed << 32 | round;
		join_imaginary_hosts(&program.random, rank);
		peers.temper = WORKING;
		for (uint32_t call = 0; call < CALLS; call++) {
			exchange(&program);
			run_collective(&program);
		}
		use_child(&program);
		/* A death takes the library a moment, so only some rounds have one. */
		if (round % 4 == 0)
			peers.temper = DYING;
		run_collective(&program);
		exchange(&program);
		leave(rank);
	}
	printf("# %" PRIu64 " packets, of which %" PRIu64
	       " were refused; %u of %u calls succeeded\n",
	       peers.packets, peers.refused, program.successes, program.calls);
	MUST(peers.refused > 0 && program.successes > 0);
}

static void stall(struct program *program)
{
	const struct rank *rank = program->rank;
	const uint64_t answers = peers.answers;

	OK(HcclRecv(program->in, 1, U8, draw_peer(program), rank->comm, rank->stream));
	while (peers.answers == answers)
		MUST(aclrtSynchronizeStreamWithTimeout(rank->stream, 50) != ACL_SUCCESS);
	OK(aclrtStreamAbort(rank->stream));
	aclrtSynchronizeStream(rank->stream);
}

void fuzz_reports(struct rank *rank, uint64_t seed, uint32_t rounds)
{
	struct program program = { .rank = rank, .in = device_pattern(1, 0) };

	for (uint32_t round = 0; round < rounds; round++) {
		program.random = seed << 32 | round;
		join_imaginary_hosts(&program.random, rank);
		peers.temper = STALLING;
		for (uint32_t call = 0; call < CALLS; call++)
			stall(&program);
		leave(rank);
	}
	printf("# %" PRIu64 " answers\n", peers.answers);
}
