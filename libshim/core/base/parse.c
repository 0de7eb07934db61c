// SPDX-License-Identifier: MIT
/* Parses numbers, words and units in environment variables. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/parse.h"

const char *shim_env(const char *name)
{
	const char *text = getenv(name);

	return text && *text ? text : NULL;
}

bool shim_parse_digits(const char **text, uint64_t *value)
{
	const char *start = *text;

	for (*value = 0; isdigit((unsigned char)**text); ++*text) {
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, **text - '0', value))
			return false;
	}
	return *text != start;
}

static bool parse_decimal(const char **text, double *value)
{
	double scale = 1;
	uint64_t whole;

	if (!shim_parse_digits(text, &whole))
		return false;
	*value = (double)whole;
	if (**text != '.')
		return true;
	for (++*text; isdigit((unsigned char)**text); ++*text) {
		*value = *value * 10 + (**text - '0');
		scale *= 10;
	}
	*value /= scale;
	return true;
}

bool shim_parse_word(const char **text, const char *word)
{
	if (strncmp(*text, word, strlen(word)) != 0)
		return false;
	*text += strlen(word);
	return true;
}

bool shim_parse_item(const char **text, const char **item, size_t *length)
{
	*item = *text + strspn(*text, ", \t\r\n");
	*length = strcspn(*item, ",");
	*text = *item + *length;
	while (*length && isspace((unsigned char)(*item)[*length - 1]))
		--*length;
	return *length;
}

bool shim_parse_amount(const char **text, const struct shim_unit *unit, uint64_t *amount)
{
	double number;

	if (!parse_decimal(text, &number))
		return false;
	while (unit->name && !shim_parse_word(text, unit->name))
		unit++;
	number *= unit->factor;
	if (!(number >= 1 && number <= 1e18))
		return false;
	*amount = (uint64_t)number;
	return true;
}

bool shim_parse_time(const char **text, uint64_t *nanoseconds)
{
	static const struct shim_unit units[] = {
		{ "us", 1e3 }, { "ms", 1e6 }, { "s", 1e9 }, { NULL, 0 }
	};

	return shim_parse_amount(text, units, nanoseconds);
}

int shim_env_number(const char *name, uint64_t min, uint64_t max, uint64_t *value)
{
	const char *text = shim_env(name), *end = text;
	uint64_t number;

	if (!text)
		return 0;
	if (!shim_parse_digits(&end, &number) || *end || number < min || number > max)
		return shim_fail(-EINVAL,
				 "%s=%s is not a whole number from %" PRIu64 " to %" PRIu64, name,
				 text, min, max);
	*value = number;
	return 0;
}

int shim_env_seconds(const char *name, double min, double max, uint64_t *nanoseconds)
{
	const char *text = shim_env(name), *end = text;
	double seconds;

	if (!text)
		return 0;
	if (!parse_decimal(&end, &seconds) || *end || !(seconds >= min && seconds <= max))
		return shim_fail(-EINVAL, "%s=%s is not a number of seconds from %.10g to %.10g",
				 name, text, min, max);
	*nanoseconds = (uint64_t)(seconds * NSEC_PER_SEC);
	return 0;
}

int shim_env_size(const char *name, uint64_t *bytes)
{
	static const struct shim_unit units[] = {
		{ "K", 0x1p10 }, { "M", 0x1p20 }, { "G", 0x1p30 }, { "T", 0x1p40 }, { "k", 0x1p10 },
		{ "m", 0x1p20 }, { "g", 0x1p30 }, { "t", 0x1p40 }, { "", 1 },	    { NULL, 0 },
	};
	const char *text = shim_env(name), *end = text;
	uint64_t size;

	if (!text)
		return 0;
	if (!shim_parse_amount(&end, units, &size) || size < 1 << 20 ||
	    (*end && strcasecmp(end, "iB") != 0 && strcasecmp(end, "B") != 0))
		return shim_fail(-EINVAL, "%s=%s is not a size of at least 1M, such as 512M or 32G",
				 name, text);
	*bytes = size;
	return 0;
}

bool shim_number_in_file(const char *path, const char *key, uint64_t *value)
{
	FILE *file = fopen(path, "re");
	bool found = false;
	char line[128];

	if (!file)
		return false;
	while (!found && fgets(line, sizeof(line), file)) {
		const char *text = line;

		if (shim_parse_word(&text, key)) {
			text += strspn(text, " \t");
			found = shim_parse_digits(&text, value);
		}
	}
	fclose(file);
	return found;
}

int shim_env_path(const char *name, char *path)
{
	size_t length = 0;

	for (const char *text = shim_env(name); text && *text; text++) {
		if (length + sizeof("2147483647") >= PATH_MAX)
			return shim_fail(-EINVAL, "%s is too long for a path", name);
		if (text[0] == '%' && text[1] == 'p') {
			length += snprintf(path + length, PATH_MAX - length, "%d", getpid());
			text++;
		} else {
			path[length++] = *text;
		}
	}
	path[length] = '\0';
	return 0;
}
