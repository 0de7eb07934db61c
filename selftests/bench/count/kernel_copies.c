// SPDX-License-Identifier: GPL-2.0-only
/* Sums the bytes that pass the kprobes of probes.sh. A probe is armed only while it has a trigger. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "../check.h"
#include "count.h"

static bool available;

static FILE *open_event(const char *event, const char *file, const char *mode)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/kernel/tracing/events/ferry_bench/%s/%s", event, file);
	return fopen(path, mode);
}

/* A @prefix of "!" removes the trigger. */
static bool set_trigger(const char *event, const char *prefix, const char *filter)
{
	FILE *file = open_event(event, "trigger", "a");

	if (!file)
		return false;
	fprintf(file, "%shist:keys=common_type:vals=bytes if bytes > 0%s\n", prefix, filter);
	BENCH_CHECK(!fclose(file));
	return true;
}

static bool set_triggers(const char *prefix)
{
	char filter[256];

	/* Other programs use the kernel's routines too, but a worker may be acting for this one. */
	snprintf(filter, sizeof(filter),
		 " && (comm == \"%.15s\" || comm ~ \"ferry-*\" || comm ~ \"kworker/*\" || "
		 "comm ~ \"iou-*\")",
		 program_invocation_short_name);
	return set_trigger("driver", prefix, "") && set_trigger("kernel", prefix, filter);
}

static double read_sum(const char *event)
{
	static const char label[] = " bytes:";
	FILE *file = open_event(event, "hist", "r");
	char line[512];
	double bytes = 0;

	BENCH_CHECK(file);
	while (fgets(line, sizeof(line), file)) {
		const char *value = strstr(line, label);

		if (value)
			bytes += strtod(value + strlen(label), NULL);
	}
	fclose(file);
	return bytes;
}

void count_kernel_copies_start(void)
{
	available = set_triggers("");
}

double count_kernel_copies_so_far(void)
{
	return available ? read_sum("driver") + read_sum("kernel") : NAN;
}

void count_kernel_copies_stop(void)
{
	if (available)
		BENCH_CHECK(set_triggers("!"));
}
