// SPDX-License-Identifier: GPL-2.0-only
/* Collectives agree in a mailbox, and short ones end there, with the driver's very bits. */
#include <fenv.h>
#include <math.h>

#include "mailboxes.h"

#define CAPACITY 4096
#define ROOT 1
#define FP32 HCCL_DATA_TYPE_FP32
#define SUM HCCL_REDUCE_SUM

enum kind {
	ALL_REDUCE,
	REDUCE,
	REDUCE_SCATTER,
	BROADCAST,
	SCATTER,
	ALL_GATHER,
	ALL_TO_ALL,
	KINDS,
};

struct call {
	enum kind kind;
	HcclDataType type;
	HcclReduceOp op;
	uint64_t count;
	char *in, *out;
};

/* What a call has left in the output, and has added to the links of the whole machine. */
struct outcome {
	char output[CAPACITY];
	uint64_t link_bytes[FERRY_LINKS], link_ops[FERRY_LINKS];
};

static HcclResult make(struct rank *rank, const struct call *c)
{
	switch (c->kind) {
	case ALL_REDUCE:
		return HcclAllReduce(c->in, c->out, c->count, c->type, c->op, ON(rank));
	case REDUCE:
		return HcclReduce(c->in, c->out, c->count, c->type, c->op, ROOT, ON(rank));
	case REDUCE_SCATTER:
		return HcclReduceScatter(c->in, c->out, c->count, c->type, c->op, ON(rank));
	case BROADCAST:
		return HcclBroadcast(rank->id == ROOT ? c->in : c->out, c->count, c->type, ROOT,
				     ON(rank));
	case SCATTER:
		return HcclScatter(c->in, c->out, c->count, c->type, ROOT, ON(rank));
	case ALL_GATHER:
		return HcclAllGather(c->in, c->out, c->count, c->type, ON(rank));
	default:
		return HcclAlltoAll(c->in, c->count, c->type, c->out, c->count, c->type, ON(rank));
	}
}

static struct call warm_call(struct rank *rank)
{
	struct call call = { ALL_REDUCE, HCCL_DATA_TYPE_INT32,	      SUM,
			     2,		 device_pattern(CAPACITY, 0), device_pattern(CAPACITY, 0) };

	MUST_MEET(rank, make(rank, &call));
	return call;
}

/* Returns how many ioctls the call took. */
static unsigned int observe(struct rank *rank, const struct call *call, const void *input,
			    bool in_driver, struct outcome *outcome)
{
	struct ferry_stats before, after;
	unsigned int taken;
	sem_t gate;

	OK(aclrtMemset(call->out, CAPACITY, 0xee, CAPACITY));
	upload(call->in, input, CAPACITY);
	meet(rank);
	OK(ferry_get_stats(&before));
	meet(rank);
	if (in_driver)
		hold_stream(rank->stream, &gate);
	taken = IOCTLS_OF(rank, make(rank, call) || (in_driver && sem_post(&gate)));
	meet(rank);
	OK(ferry_get_stats(&after));
	download(outcome->output, call->out, CAPACITY);
	for (int link = 0; link < FERRY_LINKS; link++) {
		outcome->link_bytes[link] =
			after.out_link_bytes[link] - before.out_link_bytes[link];
		outcome->link_ops[link] = after.out_link_ops[link] - before.out_link_ops[link];
	}
	return taken;
}

/* Makes the call in both ways, which must end alike. Returns true if the second took no ioctl. */
static bool ends_in_mailbox(struct rank *rank, const struct call *call, const void *input)
{
	struct outcome expected, seen;
	unsigned int taken;

	MUST(observe(rank, call, input, true, &expected) > 0);
	taken = observe(rank, call, input, false, &seen);
	MUST_EQ(0, memcmp(&expected, &seen, sizeof(seen)));
	return !taken;
}

/* Sums of these depend on their order. Zeros of both signs, infinities and subnormals are among them. */
static double awkward(unsigned int *seed)
{
	static const double special[] = {
		0.0, -0.0, 0.0, -0.0, INFINITY, -INFINITY, 1e-42, 1e-320
	};
	int choice = rand_r(seed);

	return choice % 3 ? ldexp(rand_r(seed) - RAND_MAX / 2.0, choice % 19 - 30) / 7 :
			    special[choice / 3 % COUNT_OF(special)];
}

static const void *input_of(const struct rank *rank, HcclDataType type)
{
	static __thread union {
		float floats[CAPACITY / 4];
		double doubles[CAPACITY / 8];
		uint8_t bytes[CAPACITY];
	} input;
	unsigned int seed = rank->id + 1;

	for (size_t i = 0; i < CAPACITY; i++) {
		if (type == FP32)
			input.floats[i / 4] = (float)awkward(&seed);
		else if (type == HCCL_DATA_TYPE_FP64)
			input.doubles[i / 8] = awkward(&seed);
		else
			input.bytes[i] = rand_r(&seed) >> 8;
	}
	return &input;
}

static void every_kind(struct rank *rank)
{
	struct call call = warm_call(rank);

	call.type = FP32;
	for (call.kind = 0; call.kind < KINDS; call.kind++) {
		for (call.count = 1; call.count < 300; call.count += 202)
			MUST(ends_in_mailbox(rank, &call, input_of(rank, FP32)));
	}
	call.count = 5;
	call.out = call.in;
	for (call.kind = 0; call.kind < ALL_TO_ALL; call.kind++) {
		/* The driver would also leave the sum in the rank's own block of the input. */
		if (call.kind != REDUCE_SCATTER)
			MUST(ends_in_mailbox(rank, &call, input_of(rank, FP32)));
	}
	MUST_EQ(0, IOCTLS_OF(rank, HcclBarrier(ON(rank))));
}

TEST(every_kind_gives_what_the_driver_gives)
{
	make_meetings_certain();
	ASSERT_TRUE(RUN_TOGETHER(every_kind, .size = 2));
	ASSERT_TRUE(RUN_TOGETHER(every_kind, .size = 5));
	ASSERT_TRUE(RUN_TOGETHER(every_kind, .size = 3, .threads = true));
}

static void every_reduction(struct rank *rank)
{
	struct call call = warm_call(rank);
	unsigned int reductions = 0;

	call.count = 256;
	for (call.type = 0; call.type <= HCCL_DATA_TYPE_BFP16; call.type++) {
		bool is_half = call.type == HCCL_DATA_TYPE_FP16 ||
			       call.type == HCCL_DATA_TYPE_BFP16;

		for (call.op = 0; call.op <= HCCL_REDUCE_MIN; call.op++) {
			/* Products differ in what they reduce. */
			if (make(rank, &call) == HCCL_E_NOT_SUPPORT)
				continue;
			OK(aclrtSynchronizeStream(rank->stream));
			MUST_EQ(!is_half, ends_in_mailbox(rank, &call, input_of(rank, call.type)));
			reductions++;
		}
	}
	MUST(reductions >= 24);
}

TEST(every_reduction_gives_the_drivers_bits)
{
	make_meetings_certain();
	setenv("FERRY_PRODUCT", "350", 1);
	ASSERT_TRUE(RUN_TOGETHER(every_reduction, .size = 3));
}

MEETING_TEST(a_nan_or_another_rounding_is_left_to_the_driver, .size = 3)
{
	struct call call = warm_call(rank);
	float input[CAPACITY / 4];

	call.type = FP32;
	call.count = 256;
	memcpy(input, input_of(rank, FP32), CAPACITY);
	if (rank->id == 1)
		OK(fesetround(FE_UPWARD));
	MUST(!ends_in_mailbox(rank, &call, input));
	OK(fesetround(FE_TONEAREST));
	MUST(ends_in_mailbox(rank, &call, input));
	if (rank->id == 2)
		input[255] = NAN;
	MUST(!ends_in_mailbox(rank, &call, input));
}

MEETING_TEST(ranks_that_disagree_all_fail, .size = 3)
{
	struct call call = warm_call(rank);

	fill(call.in, CAPACITY, 1);
	call.count = rank->id == 1 ? 7 : 8;
	OK(make(rank, &call));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("EI0005", "rank 1", "7", "8");
	MUST(holds_pattern(call.out, CAPACITY, 0));
	call.count = 8;
	MUST_MEET(rank, make(rank, &call));
}

MEETING_TEST(a_collective_follows_that_of_another_stream, .size = 2)
{
	struct call call = warm_call(rank);
	aclrtStream other;
	sem_t gate;

	OK(aclrtCreateStream(&other));
	fill(call.in, 8, rank->id + 1);
	hold_stream(other, &gate);
	OK(HcclBroadcast(call.in, 8, U8, 0, rank->comm, other));
	OK(HcclAllGather(call.in, call.out, 8, U8, ON(rank)));
	OK(sem_post(&gate));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(call.out + 8, 8, 1));
}

PARTING_TEST(a_rank_that_has_left_fails_the_others, .size = 3)
{
	struct call call = warm_call(rank);

	if (rank->id == 2)
		return;
	OK(make(rank, &call));
	MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
	SAID("HcclAllReduce", "rank 2", "has left");
}

/* The ranks have agreed by then, so a second try would pair with the first's messages. */
MEETING_TEST(a_refusal_after_the_agreement_leaves_the_group, .size = 2)
{
	struct call call = warm_call(rank);

	call.type = HCCL_DATA_TYPE_FP16;
	if (rank->id == 0) {
		intercept_ioctl(FERRY_IOCTL_QUEUE_SUBMIT, ENOMEM);
		MUST(make(rank, &call) != HCCL_SUCCESS);
		SAID("no memory", "rank 0 has left");
		MUST(make(rank, &call) != HCCL_SUCCESS);
	} else {
		OK(make(rank, &call));
		MUST_EQ(ACL_ERROR_RT_INTERNAL_ERROR, aclrtSynchronizeStream(rank->stream));
		SAID("rank 0", "has left");
	}
}

TEST_HARNESS_MAIN
