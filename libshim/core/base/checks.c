// SPDX-License-Identifier: MIT
/* The names of the checks, and the grammar of FERRY_CHECK. */
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "core/base/checks.h"
#include "core/base/error.h"
#include "core/base/parse.h"

#define DEFAULT_CHECKS \
	(SHIM_CHECK_RACES | SHIM_CHECK_MEMORY | SHIM_CHECK_KERNELS | SHIM_CHECK_DEADLOCKS)

/* These are in the order of their bits. */
static const char *const names[] = {
	"races", "memory", "kernels", "deadlocks", "leaks", "unwritten", "strict",
};

const char *shim_check_name(enum shim_check check)
{
	return names[__builtin_ctz(check)];
}

uint32_t shim_check_of_name(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strlen(names[i]) == length && !strncasecmp(name, names[i], length))
			return 1U << i;
	}
	return 0;
}

int shim_parse_checks(uint32_t *checks)
{
	const char *text = shim_env("FERRY_CHECK"), *word;
	size_t length;

	*checks = 0;
	if (!text || !strcmp(text, "0"))
		return 0;
	while (shim_parse_item(&text, &word, &length)) {
		uint32_t named = shim_check_of_name(word, length) & ~SHIM_CHECK_STRICT;

		if (length == 1 && *word == '1')
			named = DEFAULT_CHECKS;
		if (!named)
			return shim_fail(
				-EINVAL,
				"FERRY_CHECK: \"%.*s\" is not a check. The variable is a comma-separated list of races, memory, kernels, deadlocks, leaks and unwritten, in which 1 stands for the first four",
				(int)MIN(length, 100), word);
		*checks |= named;
	}
	return 0;
}
