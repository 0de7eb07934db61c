/* SPDX-License-Identifier: MIT */
/*
 * Parsing of environment variables, whatever the locale. A variable that is empty counts as unset.
 *
 * Each function that takes a const char ** reads at *text and moves it past what it has read. It
 * returns false, without setting a cause, if the text does not match.
 */
#ifndef SHIM_CORE_BASE_PARSE_H
#define SHIM_CORE_BASE_PARSE_H

#include "core/base/util.h"

/* Returns a variable's value, or NULL if it is unset. */
const char *shim_env(const char *name);

/*
 * Read a variable as a whole number, or as seconds that may have a fraction. One that is unset
 * leaves the result alone. On -EINVAL the cause names the variable, its value and the range.
 */
int shim_env_number(const char *name, uint64_t min, uint64_t max, uint64_t *value);
int shim_env_seconds(const char *name, double min, double max, uint64_t *nanoseconds);

/* Reads a variable in that way as a size of at least 1M. K, M, G and T are powers of 1024. */
int shim_env_size(const char *name, uint64_t *bytes);

/* Reads a variable as a path of up to PATH_MAX, in which %p stands for the pid. Unset gives "". */
int shim_env_path(const char *name, char *path);

/* Reads the number after @key, on the first line of a file that has that. It sets no cause. */
bool shim_number_in_file(const char *path, const char *key, uint64_t *value);

/* Reads decimal digits. It fails if there are none, or if the number overflows. */
bool shim_parse_digits(const char **text, uint64_t *value);

/* Reads exactly @word. On failure *text stays where it was. */
bool shim_parse_word(const char **text, const char *word);

/* Reads the next item of a comma-separated list, without its blanks. It skips empty ones. */
bool shim_parse_item(const char **text, const char **item, size_t *length);

/* A list of units ends with one that has no name, and a factor of zero. */
struct shim_unit {
	const char *name;
	double factor;
};

/* Reads a number, which may have a fraction, and its unit. Their product must be 1 to 1e18. */
bool shim_parse_amount(const char **text, const struct shim_unit *units, uint64_t *amount);

/* Reads a time in us, ms or s. */
bool shim_parse_time(const char **text, uint64_t *nanoseconds);

#endif
