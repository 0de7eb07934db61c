// SPDX-License-Identifier: GPL-2.0-only
/* Two ranks exchange one message, of each power of two from 8 B to 16 MiB. */
#include "exchange.h"

#define SMALLEST ((size_t)8)
#define LARGEST ((size_t)16 << 20)

static void compare(struct exchange *exchange, size_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB" };
	int unit = __builtin_ctzl(bytes) / 10;
	char work[64];
	struct bench bench = {
		.work = work,
		/* A call costs about as much as copying 8 KiB, so all runs take about as long. */
		.iterations = (long)(LARGEST / (bytes + 8192)) + 1,
		.bytes = (double)bytes,
		.aim = 1,
	};

	snprintf(work, sizeof(work), "one message of %zu %s", bytes >> 10 * unit, units[unit]);
	exchange_compare(exchange, 1, bytes, bench);
}

int main(void)
{
	static struct exchange exchange;

	exchange_start(&exchange, LARGEST);
	for (size_t bytes = SMALLEST; bytes <= LARGEST; bytes *= 2)
		compare(&exchange, bytes);
	job_end(&exchange.job);
	return 0;
}
