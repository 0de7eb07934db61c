// SPDX-License-Identifier: GPL-2.0-only
/* Damages bytes in the ways that find a missing check. */
#include <sys/param.h>

#include "fuzz.h"

void append(struct bytes *bytes, const void *data, size_t count)
{
	MUST(count <= sizeof(bytes->at) - bytes->count);
	memcpy(bytes->at + bytes->count, data, count);
	bytes->count += count;
}

static uint64_t draw_number(uint64_t *random, uint64_t old)
{
	static const uint64_t limits[] = { 64,	       256,	   MAX_ERRNO,  SHIM_MAX_RANKS,
					   4096,       65536,	   1ULL << 22, 1ULL << 31,
					   1ULL << 32, 1ULL << 63, 0 };

	switch (below(random, 4)) {
	case 0:
		return below(random, 16);
	case 1:
		return old + below(random, 9) - 4;
	case 2:
		return limits[below(random, COUNT_OF(limits))] - below(random, 2);
	default:
		return next_random(random) >> below(random, 64);
	}
}

static void change_number(uint64_t *random, uint8_t *bytes, size_t count)
{
	static const size_t widths[] = { 1, 4, 4, 8 };
	const size_t width = widths[below(random, COUNT_OF(widths))];
	/* The fields are at the start, and data or text follows them. */
	const size_t reach = one_in(random, 2) ? MIN(count, 64) : count;
	uint64_t number = 0;

	if (reach < width)
		return;
	bytes += below(random, reach / width) * width;
	memcpy(&number, bytes, width);
	number = draw_number(random, number);
	memcpy(bytes, &number, width);
}

void damage(uint64_t *random, struct bytes *bytes, size_t start)
{
	size_t length = bytes->count - start, more;

	switch (below(random, 12)) {
	case 0:
		bytes->count -= below(random, length + 1);
		break;
	case 1:
		more = 1 + below(random, one_in(random, 2) ? 8 : 1000);
		while (more-- && bytes->count < sizeof(bytes->at))
			bytes->at[bytes->count++] = next_random(random) | 1;
		break;
	case 2:
		/* This takes the end from a text. */
		start += below(random, length + 1);
		more = below(random, 128);
		memset(bytes->at + start, '%', MIN(more, bytes->count - start));
		break;
	default:
		do
			change_number(random, bytes->at + start, length);
		while (one_in(random, 4));
	}
}
