// SPDX-License-Identifier: MIT
/* ferry-smi's command line: picks a command, and prints its result as tables or as JSON. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ferry/device.h>

#include "core/base/error.h"
#include "core/base/settings.h"
#include "core/device/open.h"
#include "smi.h"

#define EXIT_USAGE 2

static const char usage[] =
	"Usage: ferry-smi [--json]         devices, processes, shares, links and topology\n"
	"       ferry-smi topo [--json]    only the link between each two devices\n"
	"       ferry-smi waits            who waits for whom, now\n"
	"       ferry-smi trace merge [-o OUTPUT] FILE...\n"
	"                                  join the FERRY_TRACE files of several ranks\n";

static int show(json_t *value, bool as_json, void (*print)(const json_t *value))
{
	if (!value)
		return -EIO;
	if (as_json) {
		json_dumpf(value, stdout, JSON_INDENT(2));
		putchar('\n');
	} else {
		print(value);
	}
	json_decref(value);
	return 0;
}

static int show_waits(void)
{
	int count = shim_open();

	if (count)
		return count;
	count = ferry_print_waits(stdout);
	if (!count)
		puts("Nothing waits");
	/* The library has said why. */
	return count < 0 ? EXIT_FAILURE : 0;
}

static int misuse(const char *problem, const char *word)
{
	fprintf(stderr, "ferry-smi: %s%s\n%s", problem, word, usage);
	return EXIT_USAGE;
}

/* Returns 0, a negative errno with a cause, or an exit status. */
static int run(char **words, int count, bool as_json, const char *output)
{
	const char *command = count ? words[0] : "";

	if (!strcmp(command, "trace")) {
		if (count < 3 || strcmp(words[1], "merge") != 0 || as_json)
			return misuse("expected: trace merge FILE...", "");
		return smi_merge_traces(words + 2, count - 2, output);
	}
	if (output)
		return misuse("-o is only for trace merge", "");
	if (count > 1)
		return misuse("unexpected argument: ", words[1]);
	if (!count)
		return show(smi_snapshot(), as_json, smi_print_snapshot);
	if (!strcmp(command, "topo"))
		return shim_configure() ?: show(smi_topology(), as_json, smi_print_topology);
	if (!strcmp(command, "waits"))
		return as_json ? misuse("waits has no JSON form", "") : show_waits();
	return misuse("unknown command: ", command);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "json", no_argument, NULL, 'j' },
		{ "output", required_argument, NULL, 'o' },
		{ 0 },
	};
	const char *output = NULL;
	bool as_json = false;
	int option, result;

	while ((option = getopt_long(argc, argv, "ho:", options, NULL)) != -1) {
		if (option == 'j') {
			as_json = true;
		} else if (option == 'o') {
			output = optarg;
		} else {
			fputs(usage, option == 'h' ? stdout : stderr);
			return option == 'h' ? 0 : EXIT_USAGE;
		}
	}

	/* These are meant for the job that is being looked at, whose trace must stay. */
	unsetenv("FERRY_TRACE");
	unsetenv("FERRY_CHECK");
	result = run(argv + optind, argc - optind, as_json, output);
	if (!result && (fflush(stdout) || ferror(stdout)))
		result = shim_fail(-EIO, "cannot write the output: %s", strerror(errno));
	if (result < 0)
		fprintf(stderr, "ferry-smi: %s\n", shim_cause());
	return result < 0 ? EXIT_FAILURE : result;
}
