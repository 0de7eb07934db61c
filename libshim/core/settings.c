// SPDX-License-Identifier: MIT
#include "core/internal.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_STALL_NS (10 * NSEC_PER_SEC)
#define DEFAULT_HOLD_NS (200 * NSEC_PER_MSEC)

const struct shim_settings *shim_parsed_settings;
static pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER;

static const char *variable(const char *name)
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

bool shim_parse_decimal(const char **text, double *value)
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

bool shim_parse_amount(const char **text, const struct shim_unit *unit, uint64_t *amount)
{
	double number;

	if (!shim_parse_decimal(text, &number))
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
	const char *text = variable(name), *end = text;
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
	const char *text = variable(name), *end = text;
	double seconds;

	if (!text)
		return 0;
	if (!shim_parse_decimal(&end, &seconds) || *end || !(seconds >= min && seconds <= max))
		return shim_fail(-EINVAL, "%s=%s is not a number of seconds from %.10g to %.10g",
				 name, text, min, max);
	*nanoseconds = (uint64_t)(seconds * NSEC_PER_SEC);
	return 0;
}

static bool parse_schedule_kind(const char **text, struct shim_settings *settings)
{
	if (shim_parse_word(text, "late"))
		settings->schedule = SHIM_SCHEDULE_LATE;
	else if (shim_parse_word(text, "random:") && shim_parse_digits(text, &settings->seed))
		settings->schedule = SHIM_SCHEDULE_RANDOM;
	return settings->schedule != SHIM_SCHEDULE_EAGER;
}

static int parse_schedule(const char *text, struct shim_settings *settings)
{
	const char *rest = text;

	if (!text)
		return 0;
	if (!parse_schedule_kind(&rest, settings) || (*rest && *rest != ','))
		return shim_fail(
			-EINVAL,
			"FERRY_SCHEDULE=%s is neither late nor random:SEED, with a whole number",
			text);
	if (!shim_parse_word(&rest, ","))
		return 0;
	rest += strspn(rest, " ");
	if (shim_parse_word(&rest, "hold=") && shim_parse_time(&rest, &settings->hold_ns) && !*rest)
		return 0;
	return shim_fail(
		-EINVAL,
		"FERRY_SCHEDULE=%s: only hold=TIME may follow the comma, with a TIME above zero such as 60s (us, ms, s)",
		text);
}

static int parse_trace_path(const char *text, char *path)
{
	size_t length = 0;

	for (; text && *text; text++) {
		if (length + sizeof("2147483647") >= PATH_MAX)
			return shim_fail(-EINVAL, "FERRY_TRACE is too long for a path");
		if (text[0] == '%' && text[1] == 'p') {
			length += snprintf(path + length, PATH_MAX - length, "%d", getpid());
			text++;
		} else {
			path[length++] = *text;
		}
	}
	return 0;
}

static int parse(struct shim_settings *settings)
{
	*settings =
		(struct shim_settings){ .stall_ns = DEFAULT_STALL_NS, .hold_ns = DEFAULT_HOLD_NS };
	if (shim_parse_product(variable("FERRY_PRODUCT"), &settings->product))
		return -EINVAL;
	settings->devices = settings->product->default_devices;
	if (shim_env_number("FERRY_DEVICES", 1, FERRY_MAX_DEVICES, &settings->devices) ||
	    shim_env_seconds("FERRY_STALL", 0, INT32_MAX, &settings->stall_ns) ||
	    shim_env_number("FERRY_STRICT", 0, 1, &settings->strict) ||
	    shim_env_number("FERRY_HOST_ACCESS", 0, 1, &settings->host_access) ||
	    parse_schedule(variable("FERRY_SCHEDULE"), settings) ||
	    shim_parse_faults(variable("FERRY_FAULT"), &settings->faults))
		return -EINVAL;
	return parse_trace_path(variable("FERRY_TRACE"), settings->trace_path);
}

static SHIM_RARE int configure_once(void)
{
	static struct shim_settings settings;
	SHIM_LOCKED(&settings_lock);
	int err;

	if (shim_parsed_settings)
		return 0;
	err = parse(&settings);
	if (!err)
		__atomic_store_n(&shim_parsed_settings, &settings, __ATOMIC_RELEASE);
	return err;
}

int shim_configure(void)
{
	return __atomic_load_n(&shim_parsed_settings, __ATOMIC_ACQUIRE) ? 0 : configure_once();
}

SHIM_RARE const struct shim_settings *shim_settings_slow(void)
{
	static const struct shim_settings defaults = { .product = shim_products, .devices = 8 };

	return shim_configure() ? &defaults : shim_parsed_settings;
}

bool shim_strict(void)
{
	return shim_settings()->strict;
}

SHIM_AFTER_FORK(forget_settings)
{
	pthread_mutex_init(&settings_lock, NULL);
	shim_parsed_settings = NULL;
}
