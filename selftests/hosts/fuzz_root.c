// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes what the root reads. Whatever has come before, an honest meeting must succeed. */
#include <poll.h>

#include "hosts/socket.h"

#include "fuzz.h"

#define FIRST_PORT 23500
#define HONEST 0

struct caller {
	struct line line;
	bool has_key;
	uint64_t host;
};

static uint32_t rosters;

static void say_hello(uint64_t *random, uint32_t odds, struct caller *caller, uint32_t rank,
		      uint32_t size)
{
	struct hello hello = { .host = caller->host, .rank = rank, .size = size };
	int fd = socket_connect(own_interface.ip, root_port);
	struct line *line = &caller->line;
	struct bytes body = { 0 };
	struct frame frame;

	MUST(fd >= 0);
	line_open(line, fd, AT_RANK);
	OK(await_frame(line, &frame));
	MUST(read_into(&frame.body, line->nonces[AT_ROOT], NONCE_BYTES));
	line->key = fuzz_key;
	line->key.bytes[0] ^= !caller->has_key;
	memcpy(hello.nonce, line->nonces[AT_RANK], NONCE_BYTES);
	append(&body, &hello, sizeof(hello));
	send_frame(random, odds, line, FRAME_HELLO, &body);
}

static void go_on(uint64_t *random, uint32_t odds, struct caller *caller)
{
	static const char trouble[] = "it has \033[2J no %s transport";
	enum frame_kind kind = FRAME_CARD;
	struct bytes body = { 0 };

	if (odds && one_in(random, 8))
		kind = one_in(random, 4) ? FRAME_LEAVE : FRAME_TROUBLE;
	if (kind == FRAME_CARD)
		append_card(&body, caller->host, 0);
	if (kind == FRAME_TROUBLE)
		append(&body, trouble, strlen(trouble));
	send_frame(random, odds, &caller->line, kind, &body);
}

/* The root passes on only what a rank can read. */
static void check_frame(struct caller *caller, struct frame *frame)
{
	struct reader body = frame->body;
	const void *address;
	struct card card;

	MUST(caller->has_key && line_check_proof(&caller->line, frame, &fuzz_key));
	if (frame->header.kind == FRAME_REFUSAL) {
		MUST(read_bytes(&body, sizeof(uint32_t)));
		MUST(!memchr(body.at, '\033', body.left));
	} else if (frame->header.kind == FRAME_ROSTER) {
		MUST(read_bytes(&body, NONCE_BYTES));
		while (body.left)
			MUST(read_card(&body, &card, &address));
		rosters++;
	}
}

/* Reads up to a frame of the kind @last. Without one, it reads until the root hangs up. */
static bool listen_to_root(struct caller *caller, enum frame_kind last)
{
	struct frame frame;

	while (!await_frame(&caller->line, &frame)) {
		check_frame(caller, &frame);
		if (frame.header.kind == last)
			return true;
	}
	return false;
}

/* The root answers no frame that is cut short, so this cannot wait for an answer to each. */
static void give_root_a_turn(const struct caller *caller)
{
	poll(&(struct pollfd){ .fd = caller->line.fd, .events = POLLIN }, 1, 20);
}

static void hold_meeting(uint64_t *random, uint32_t odds)
{
	const uint32_t size = 2 + below(random, MOST_RANKS - 1);
	struct caller callers[MOST_RANKS];

	for (uint32_t rank = 0; rank < size; rank++) {
		callers[rank].host = 2 + 2 * (rank < 2 ? rank : below(random, 3));
		callers[rank].has_key = !odds || !one_in(random, 16);
		say_hello(random, 2 * odds, &callers[rank], rank, size);
		give_root_a_turn(&callers[rank]);
	}
	for (uint32_t rank = 0; rank < size; rank++) {
		MUST(odds || listen_to_root(&callers[rank], FRAME_PROCEED));
		go_on(random, odds, &callers[rank]);
	}
	for (uint32_t rank = 0; rank < size; rank++)
		MUST(odds || listen_to_root(&callers[rank], FRAME_ROSTER));
	for (uint32_t rank = 0; rank < size; rank++)
		shutdown(callers[rank].line.fd, SHUT_WR);
	for (uint32_t rank = 0; rank < size; rank++) {
		listen_to_root(&callers[rank], 0);
		line_close(&callers[rank].line);
	}
}

void fuzz_root(uint64_t seed, uint32_t rounds)
{
	struct shim_root root = { .port = FIRST_PORT, .port_count = 16 };

	memcpy(root.ip, own_interface.ip, sizeof(root.ip));
	OK(root_listen(&root, FUZZ_SECRET, false));
	root_port = root.port;
	for (uint32_t round = 0; round < rounds; round++) {
		uint64_t random = seed << 32 | round;

		hold_meeting(&random, round % 16 == 15 ? HONEST : 3);
	}
	printf("# %u meetings, which sent %u rosters\n", rounds, rosters);
}
