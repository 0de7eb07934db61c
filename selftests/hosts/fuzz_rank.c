// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes what a rank reads at a meeting. */
#include <poll.h>

#include "hosts/socket.h"

#include "fuzz.h"

struct root {
	uint64_t *random;
	uint32_t odds;
	struct shim_group *group; /* If this is set, the root's thread advances the rank. */
	int stage;
	struct line line;
	struct hello hello;
};

static void advance_rank(struct root *root)
{
	char trouble[SHIM_MESSAGE_BYTES];

	root->stage = attendee_advance(root->group, trouble, sizeof(trouble));
	MUST(!strchr(root->stage < 0 ? shim_cause() : trouble, '\033'));
}

/* A rank that has not answered at once has not understood, or waits for the rest of a frame. */
static bool hear_rank(struct root *root, enum frame_kind kind, struct frame *frame)
{
	int err;

	if (root->group) {
		advance_rank(root);
		err = line_receive(&root->line, sizeof(struct bytes), frame);
	} else {
		err = await_frame(&root->line, frame);
	}
	return !err && frame->header.kind == kind;
}

static void say(struct root *root, enum frame_kind kind, const void *data, size_t count)
{
	struct bytes body = { 0 };

	append(&body, data, count);
	send_frame(root->random, root->odds, &root->line, kind, &body);
}

static bool admit_rank(struct root *root)
{
	uint8_t states[MOST_RANKS];
	struct frame frame;

	if (root->group)
		advance_rank(root);
	MUST_EQ(1, poll(&(struct pollfd){ .fd = root_listener, .events = POLLIN }, 1, -1));
	line_open(&root->line, socket_accept(root_listener), AT_ROOT);
	say(root, FRAME_CHALLENGE, root->line.nonces[AT_ROOT], NONCE_BYTES);
	if (!hear_rank(root, FRAME_HELLO, &frame))
		return false;
	MUST(read_hello(&frame.body, &root->hello));
	memcpy(root->line.nonces[AT_RANK], root->hello.nonce, NONCE_BYTES);
	root->line.key = fuzz_key;
	memset(states, FERRY_RANK_PRESENT, sizeof(states));
	say(root, FRAME_STATES, states, root->hello.size);
	return true;
}

static void refuse_rank(struct root *root)
{
	const struct {
		uint32_t error;
		char text[32];
	} refusal = { EINVAL, "there is \033[2J no %s room" };

	say(root, FRAME_REFUSAL, &refusal, sizeof(refusal));
}

/* The other ranks are on up to three hosts. Their numbers are even, unlike any real host's. */
static void send_roster(struct root *root, struct reader own_card)
{
	struct bytes roster = { .count = NONCE_BYTES };
	struct card card;

	memcpy(&card, own_card.at, sizeof(card));
	for (uint32_t rank = 0; rank < root->hello.size; rank++) {
		size_t start = roster.count;

		if (rank == root->hello.rank)
			append(&roster, own_card.at, own_card.left);
		else
			append_card(&roster, 2 + 2 * below(root->random, 3), card.note);
		if (root->odds && one_in(root->random, root->hello.size))
			damage(root->random, &roster, start);
	}
	say(root, FRAME_ROSTER, roster.at, roster.count);
}

static void *play_root(void *argument)
{
	struct root *root = argument;
	struct frame frame;

	if (admit_rank(root)) {
		if (root->odds && one_in(root->random, 6))
			refuse_rank(root);
		say(root, FRAME_PROCEED, "", 0);
		if (hear_rank(root, FRAME_CARD, &frame))
			send_roster(root, frame.body);
	}
	if (root->group)
		advance_rank(root);
	line_close(&root->line);
	return NULL;
}

/* The calls of HCCL would look at the meeting only now and then, which is too slow for this. */
static bool attend(uint64_t *random)
{
	struct shim_invitation invitation = { .root = { .port = root_port, .port_count = 1 },
					      .secret = FUZZ_SECRET,
					      .root_is_up = true };
	struct shim_group group = { .size = 2 + below(random, MOST_RANKS - 1) };
	struct root root = { .random = random, .odds = 6, .group = &group };
	struct ferry_rank *ranks = calloc(group.size, sizeof(*ranks));

	group.rank = below(random, group.size);
	memcpy(invitation.root.ip, own_interface.ip, sizeof(own_interface.ip));
	OK(attendee_create(&group, &invitation, 0));
	play_root(&root);
	attendee_add_ranks(&group, ranks);
	for (uint32_t rank = 0; rank < group.size; rank++)
		MUST(ranks[rank].state <= FERRY_RANK_DIED);
	attendee_destroy(&group, false);
	session_leave(&group);
	free(ranks);
	return root.stage == SHIM_MET;
}

void fuzz_rank(uint64_t seed, uint32_t rounds)
{
	uint32_t met = 0;

	for (uint32_t round = 0; round < rounds; round++) {
		uint64_t random = seed << 32 | round;

		met += attend(&random);
	}
	printf("# %u meetings, of which %u succeeded\n", rounds, met);
	MUST(met > 0 && met < rounds);
}

void join_imaginary_hosts(uint64_t *random, struct rank *rank)
{
	struct root root = { .random = random };
	HcclRootInfo root_info;
	pthread_t thread;

	rank->size = 2 + below(random, MOST_RANKS - 1);
	rank->id = one_in(random, 3) ? 0 : below(random, rank->size);
	peers.seed = next_random(random);
	sprintf(root_info.internal, FUZZ_SECRET "@%016x@%s@%u", 2, own_interface.ip, root_port);
	OK(pthread_create(&thread, NULL, play_root, &root));
	OK(HcclCommInitRootInfo(rank->size, &root_info, rank->id, &rank->comm));
	OK(pthread_join(thread, NULL));
}
