// SPDX-License-Identifier: MIT
/* Reads the rules of FERRY_CHECK_SUPPRESS, and tells which findings they cover. */
#include <fnmatch.h>
#include <string.h>

#include "check/private.h"
#include "core/base/array.h"
#include "core/base/parse.h"

struct suppression {
	uint32_t checks;
	char *function;
};

static SHIM_PER_PROCESS SHIM_ARRAY(struct suppression) suppressions;

int suppressions_parse(void)
{
	const char *text = shim_env("FERRY_CHECK_SUPPRESS") ?: "", *rule;
	size_t length;

	while (suppressions.count)
		free(suppressions.at[--suppressions.count].function);
	while (shim_parse_item(&text, &rule, &length)) {
		size_t kind = strcspn(rule, ":");
		uint32_t checks = kind == 1 && *rule == '*' ? UINT32_MAX :
							      shim_check_of_name(rule, kind);

		if (!checks || kind + 1 >= length)
			return shim_fail(
				-EINVAL,
				"FERRY_CHECK_SUPPRESS: \"%.*s\" is not a rule. The variable is a comma-separated list of KIND:FUNCTION, where KIND is races, memory, kernels, deadlocks, leaks, unwritten, strict or *",
				(int)MIN(length, 200), rule);
		*APPEND(&suppressions) = (struct suppression){
			checks, must_have(strndup(rule + kind + 1, length - kind - 1))
		};
	}
	return 0;
}

static bool matches(const char *pattern, const struct party *party)
{
	return !fnmatch(pattern, party->location.function, 0) ||
	       !fnmatch(pattern, party->location.symbol, 0) || !fnmatch(pattern, party->call, 0) ||
	       (party->kernel[0] && !fnmatch(pattern, party->kernel, 0));
}

bool is_suppressed(const struct finding *finding)
{
	for (const struct suppression *rule = suppressions.at;
	     rule < suppressions.at + suppressions.count; rule++) {
		for (unsigned int i = 0; rule->checks & finding->check && i < finding->party_count;
		     i++) {
			if (matches(rule->function, &finding->parties[i]))
				return true;
		}
	}
	return false;
}
