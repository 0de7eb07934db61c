/* SPDX-License-Identifier: GPL-2.0-only */
/* For fuzzing the parsers of text. FERRY_SEED varies a run, and FERRY_FUZZ_ROUNDS lengthens it. */
#ifndef SELFTESTS_FUZZ_TEXT_H
#define SELFTESTS_FUZZ_TEXT_H

#include "helpers.h"

#define FUZZ_TEXT_BYTES 4096
#define PICK(array) ((array)[random() % ARRAY_SIZE(array)])

/* Seeds random(), hides the library's messages, and returns how many rounds to run. */
static inline long fuzz_begin(long rounds)
{
	const char *given_seed = getenv("FERRY_SEED"), *given_rounds = getenv("FERRY_FUZZ_ROUNDS");
	unsigned int seed = given_seed ? strtol(given_seed, NULL, 10) : 1;
	FILE *log = fdopen(dup(STDERR_FILENO), "w");

	setvbuf(log, NULL, _IONBF, 0);
	fprintf(log, "# FERRY_SEED=%u\n", seed);
	srandom(seed);
	/* The harness writes to the stream, and the library to the descriptor. */
	if (!freopen("/dev/null", "w", stderr))
		abort();
	stderr = log;
	return given_rounds ? strtol(given_rounds, NULL, 10) : rounds;
}

/* Replaces, inserts, drops or repeats bytes, or cuts the text short. It grows by 8 at most. */
static inline void fuzz_damage(char *text, const char *alphabet)
{
	size_t length = strlen(text), at = random() % (length + 1), run = 1 + random() % 8;
	char byte = (char)(random() % 4 ? alphabet[random() % strlen(alphabet)] : random());

	run = run < length - at ? run : length - at;
	switch (random() % 5) {
	case 0:
		if (run)
			text[at] = byte;
		break;
	case 1:
		memmove(text + at + 1, text + at, length - at + 1);
		text[at] = byte;
		break;
	case 2:
		memmove(text + at, text + at + run, length - at - run + 1);
		break;
	case 3:
		memmove(text + at + run, text + at, length - at + 1);
		break;
	default:
		text[at] = '\0';
	}
}

/* A copy that ends where memory does, so that a parser which reads on crashes. One at a time. */
static inline char *fuzz_at_edge(const void *bytes, size_t length)
{
	static char *edge;

	if (!edge) {
		size_t room = (size_t)getpagesize() + FUZZ_TEXT_BYTES;
		char *start;

		room -= room % getpagesize();
		start = mmap(NULL, 2 * room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (start == MAP_FAILED || mprotect(start, room, PROT_READ | PROT_WRITE))
			abort();
		edge = start + room;
	}
	return memcpy(edge - length, bytes, length);
}

#endif
