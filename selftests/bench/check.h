/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_CHECK_H
#define BENCH_CHECK_H

/* A benchmark that meets an error has no figure to give. */

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* Ends the program unless @condition holds. Use it for every call, and to verify data. */
#define BENCH_CHECK(condition) bench_check(condition, #condition, __FILE__, __LINE__)

static inline void bench_check(bool holds, const char *text, const char *file, int line)
{
	if (holds)
		return;
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
	exit(1);
}

#endif
