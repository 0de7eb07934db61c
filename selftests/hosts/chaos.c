// SPDX-License-Identifier: GPL-2.0-only
/*
 * Kills a random rank, or cuts a random host's link, at a random moment of mixed traffic. Every
 * survivor must fail by itself: none leaves before all have. FERRY_SEED picks another sequence.
 */
#include <signal.h>
#include <time.h>

#include <harness.h>

#include "../hccl/trials.h"
#include "calls.h"
#include "lan.h"

#define KILLS 80
#define CUTS 20
#define MOST_RANKS 5
#define MESSAGE_BYTES (256 << 10)
#define COLLECTIVE_BYTES MIB
#define LATEST_BLOW 0.5
#define HANG_SECONDS 40

struct blow {
	uint64_t seed;
	uint32_t victim;
	double delay;
	bool is_cut;
};

struct traffic {
	struct rank *rank;
	uint64_t random; /* the same on every rank */
	char *out, *in;
};

static size_t draw_bytes(uint64_t seed)
{
	static const size_t sizes[] = { 1, 100, 4096, 9000, 70001, MESSAGE_BYTES };

	return sizes[next_random(&seed) % COUNT_OF(sizes)];
}

/* A plain message between two ranks, and then a batch between all. */
static void queue_messages(struct traffic *traffic)
{
	struct rank *rank = traffic->rank;
	const uint64_t seed = next_random(&traffic->random);
	const uint32_t from = seed % rank->size;
	const uint32_t to = (from + 1 + (seed >> 8) % (rank->size - 1)) % rank->size;
	HcclSendRecvItem items[2 * MOST_RANKS];
	uint32_t count = 0;

	if (rank->id == from)
		OK(HcclSend(traffic->out, draw_bytes(seed), U8, to, ON(rank)));
	if (rank->id == to)
		OK(HcclRecv(traffic->in, draw_bytes(seed), U8, from, ON(rank)));
	for (size_t peer = 0; peer < rank->size; peer++) {
		items[count++] =
			send_item(traffic->out, draw_bytes(seed + rank->id + 8 * peer), peer);
		items[count++] = receive_item(traffic->in + peer * MESSAGE_BYTES,
					      draw_bytes(seed + peer + 8 * (size_t)rank->id), peer);
	}
	OK(HcclBatchSendRecv(items, count, ON(rank)));
}

static void queue_collective(struct traffic *traffic)
{
	const struct rank *rank = traffic->rank;
	const enum kind kind = next_random(&traffic->random) % KINDS;
	struct trial trial = draw_trial(&traffic->random, kind, rank->size);
	struct shape shape;

	trial.count *= 1 + next_random(&traffic->random) % 6;
	shape = shape_of(&trial, rank->id, rank->size);
	OK(queue_trial(rank, &trial, &shape, traffic->out, traffic->in));
}

static aclError run_round(struct traffic *traffic, bool with_messages)
{
	if (with_messages)
		queue_messages(traffic);
	queue_collective(traffic);
	return aclrtSynchronizeStream(traffic->rank->stream);
}

static void die_at(double time)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec when = { .it_value.tv_sec = (time_t)time };
	timer_t timer;

	when.it_value.tv_nsec = (long)((time - (double)when.it_value.tv_sec) * 1e9);
	OK(timer_create(CLOCK_REALTIME, &event, &timer));
	OK(timer_settime(timer, TIMER_ABSTIME, &when, NULL));
}

static void suffer(struct rank *rank)
{
	const struct blow *blow = rank->argument;
	struct traffic traffic = { rank, blow->seed, device_pattern(COLLECTIVE_BYTES, 0),
				   device_pattern((size_t)MOST_RANKS * MESSAGE_BYTES, 0) };
	/* In half the jobs, nothing but collectives can show that a rank is gone. */
	const bool with_messages = blow->seed & 1;
	const volatile double *cut = NULL;
	double struck = cluster_time() + blow->delay, failed;

	share(rank, blow->victim, &struck, sizeof(struck));
	alarm(HANG_SECONDS);
	if (rank->id == blow->victim && !blow->is_cut)
		die_at(struck);
	/* After a round, no rank still waits for the launcher, which a cut would hold up. */
	while (run_round(&traffic, with_messages) == ACL_SUCCESS) {
		if (rank->id == blow->victim && blow->is_cut && !cut)
			cut = cut_link(blow->delay);
	}
	failed = cluster_time();

	/* A rank that is a round ahead would be right to wait for these. */
	if (with_messages)
		queue_messages(&traffic);
	submit(rank->stream);
	if (blow->is_cut) {
		meet(rank);
		struck = cut ? *cut : 0;
		share(rank, blow->victim, &struck, sizeof(struck));
	}
	MUST(failed > struck - 1);
	MUST(failed < struck + CUT_NOTICED);
	meet(rank);
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
	aclrtSynchronizeStream(rank->stream);
}

static bool strike(uint32_t number, bool is_cut)
{
	static const char *const placements[] = { "01", "012", "0011", "0121", "1002", "00112" };
	uint64_t random = first_seed() * 1000 + number;
	const char *hosts = placements[next_random(&random) % COUNT_OF(placements)];
	struct blow blow = { .is_cut = is_cut };

	blow.seed = next_random(&random);
	blow.victim = next_random(&random) % strlen(hosts);
	blow.delay = LATEST_BLOW * (double)(next_random(&random) % 1000) / 1000;
	OK(setenv("FERRY_PRODUCT", "350", 1));
	OK(setenv("FERRY_STALL", "0", 1));
	if (RUN(suffer, .hosts = hosts, .one_is_killed = !is_cut, .argument = &blow,
		.argument_bytes = sizeof(blow)))
		return true;
	fprintf(stderr, "# blow %u: rank %u of the hosts %s, after %.3f s, %s messages\n", number,
		blow.victim, hosts, blow.delay, blow.seed & 1 ? "with" : "without");
	return false;
}

LONG_TEST(kills, slow, 900)
{
	for (uint32_t number = 0; number < KILLS; number++)
		ASSERT_TRUE(strike(number, false));
}

LONG_TEST(cuts, slow, 900)
{
	for (uint32_t number = KILLS; number < KILLS + CUTS; number++)
		ASSERT_TRUE(strike(number, true));
}

TEST(one_kill)
{
	EXPECT_TRUE(strike(KILLS + CUTS, false));
}

TEST_HARNESS_MAIN
