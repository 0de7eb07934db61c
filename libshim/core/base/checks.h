/* SPDX-License-Identifier: MIT */
/* What FERRY_CHECK can turn on, and how the library starts the checker, which is a plug-in. */
#ifndef SHIM_CORE_BASE_CHECKS_H
#define SHIM_CORE_BASE_CHECKS_H

#include "core/base/util.h"

struct shim_settings;

enum shim_check {
	SHIM_CHECK_RACES = 1 << 0,
	SHIM_CHECK_MEMORY = 1 << 1,
	SHIM_CHECK_KERNELS = 1 << 2,
	SHIM_CHECK_DEADLOCKS = 1 << 3,
	SHIM_CHECK_LEAKS = 1 << 4,
	SHIM_CHECK_UNWRITTEN = 1 << 5,
	SHIM_CHECK_STRICT = 1 << 6, /* No list names it. Warnings are findings of this kind. */
};

/*
 * The aids fill new device memory with this. It makes a large finite number in the floating-point
 * types of 16 bits and more, whereas a NaN would pass a test of the form "error > tolerance".
 */
#define SHIM_POISON_BYTE 0x7b

/* Reads FERRY_CHECK as bits. On -EINVAL the cause lists the names. */
int shim_parse_checks(uint32_t *checks);

/* Returns the name of a check, or the check with a name of @length bytes, which may be none. */
const char *shim_check_name(enum shim_check check);
uint32_t shim_check_of_name(const char *name, size_t length);

/* The checker exports one of these. The functions are used as those of debug/'s struct aid. */
struct shim_checker {
	int (*parse)(const struct shim_settings *settings);
	void (*attach)(void);
};

#endif
