/* SPDX-License-Identifier: MIT */
/* The FERRY_* variables, parsed. Private to the core. */
#ifndef SHIM_CORE_SETTINGS_H
#define SHIM_CORE_SETTINGS_H

#include <limits.h>

#include "core/debug.h"
#include "core/process.h"
#include "core/product.h"

#define SHIM_MAX_FAULT_RULES 32

enum shim_schedule {
	SHIM_SCHEDULE_EAGER,
	SHIM_SCHEDULE_LATE,
	SHIM_SCHEDULE_RANDOM,
};

/* Applies to the calls numbered @first to @last, counting from 1. */
struct shim_fault_rule {
	bool allocation; /* or else file I/O */
	uint64_t first;
	uint64_t last;
	struct shim_io_fault fault;
};

struct shim_faults {
	struct shim_fault_rule rules[SHIM_MAX_FAULT_RULES];
	unsigned int count;
	bool io;
	struct ferry_link_config links[FERRY_LINKS]; /* .link is zero where there is no rule */
};

struct shim_settings {
	const struct shim_product *product;
	uint64_t devices;
	uint64_t stall_ns;
	uint64_t strict;
	uint64_t host_access;
	enum shim_schedule schedule;
	uint64_t seed;
	uint64_t hold_ns; /* how long a schedule keeps work that nobody waits for */
	struct shim_faults faults;
	char trace_path[PATH_MAX];
};

extern const struct shim_settings *shim_parsed_settings;
const struct shim_settings *shim_settings_slow(void);

/* The defaults if a variable is wrong. */
static inline const struct shim_settings *shim_settings(void)
{
	const struct shim_settings *settings =
		__atomic_load_n(&shim_parsed_settings, __ATOMIC_ACQUIRE);

	return likely(settings) ? settings : shim_settings_slow();
}

/* The first is the default. */
extern const struct shim_product shim_products[];
int shim_parse_product(const char *name, const struct shim_product **product);
int shim_parse_faults(const char *text, struct shim_faults *faults);

/* Counts a device allocation, and fails it if a rule says so. */
int shim_next_alloc_fault(void);

/* Reads the decimal digits at *text, and moves past them. False: none, or too many. */
bool shim_parse_digits(const char **text, uint64_t *value);

/* The same for a number that may have a fraction, whatever the locale. */
bool shim_parse_decimal(const char **text, double *value);

/* Moves past @word, if *text begins with it. */
bool shim_parse_word(const char **text, const char *word);

/* A list of units ends with one that has no name, and a factor of zero. */
struct shim_unit {
	const char *name;
	double factor;
};

/* Reads a number and its unit. False unless their product is from 1 to 1e18. */
bool shim_parse_amount(const char **text, const struct shim_unit *units, uint64_t *amount);

/* The same with us, ms or s. */
bool shim_parse_time(const char **text, uint64_t *nanoseconds);

#endif
