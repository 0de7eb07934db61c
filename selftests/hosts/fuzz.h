/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The parts of the fuzzer. It is linked with the sources of libshim/hosts, built with ASan and
 * UBSan, and plays all other hosts itself.
 */
#ifndef SELFTESTS_HOSTS_FUZZ_H
#define SELFTESTS_HOSTS_FUZZ_H

#include "hosts/meeting.h"
#include "hosts/private.h"

#include "../hccl/trials.h"

#define FUZZ_SECRET "ferry1:0123456789abcdef0123456789abcdef"
#define MOST_RANKS 4

/* fuzz_bytes.c */

/* Something to be sent, with room to grow. */
struct bytes {
	size_t count;
	uint8_t at[8192];
};

static inline uint32_t below(uint64_t *random, uint32_t limit)
{
	return next_random(random) % limit;
}

static inline bool one_in(uint64_t *random, uint32_t count)
{
	return !below(random, count);
}

void append(struct bytes *bytes, const void *data, size_t count);

/* Changes a number from @start on to one at or near a limit, or changes the length. */
void damage(uint64_t *random, struct bytes *bytes, size_t start);

/* fuzz_lines.c */

extern struct key fuzz_key;
extern struct shim_interface own_interface;

/* The fuzzer listens at these, as a root and for probes. */
extern int root_listener;
extern uint16_t root_port;

void open_fuzzer_ports(void);

/* Appends a card and its address for a rank of the imaginary host @host. */
void append_card(struct bytes *bytes, uint64_t host, uint64_t note);

/* Waits for the next frame, and returns what line_receive() does. */
int await_frame(struct line *line, struct frame *frame);

/* Sends a frame, of which one in @odds is damaged before it is proved, or afterwards. */
void send_frame(uint64_t *random, uint32_t odds, struct line *line, enum frame_kind kind,
		struct bytes *body);

/* fuzz_root.c */

/* Plays the ranks of @rounds meetings at the library's root. */
void fuzz_root(uint64_t seed, uint32_t rounds);

/* fuzz_rank.c */

/* Plays the root of @rounds meetings for one of the library's ranks. */
void fuzz_rank(uint64_t seed, uint32_t rounds);

/* Makes rank->comm, as the only rank on this host, at a root that makes no mistake. */
void join_imaginary_hosts(uint64_t *random, struct rank *rank);

/* fuzz_peers.c, which is the transport */

enum temper {
	QUIET, /* The peers only say farewell. */
	STALLING, /* They also answer questions. */
	WORKING, /* They do what the rank waits for. Most packets are damaged, but none is fatal. */
	DYING, /* They may leave, die, and be condemned for nonsense. */
};

extern struct peers {
	_Atomic enum temper temper;
	_Atomic uint64_t seed; /* for the next session */
	_Atomic uint64_t packets, refused, answers;
} peers;

/* fuzz_packets.c */

/* Runs @rounds communicators against those peers. */
void fuzz_packets(struct rank *rank, uint64_t seed, uint32_t rounds);

/* Has the stall reports of @rounds communicators made of their answers. */
void fuzz_reports(struct rank *rank, uint64_t seed, uint32_t rounds);

#endif
