// SPDX-License-Identifier: MIT
/* Joins the trace files of several ranks. They share one clock, so no time is changed. */
#include <stdio.h>
#include <string.h>

#include "core/base/error.h"
#include "core/base/json.h"
#include "smi.h"

static int append_events(json_t *events, const char *path)
{
	json_t *trace, *list;
	json_error_t error;
	int err = shim_json_load(path, SIZE_MAX, 0, &trace, &error);

	if (err == -EBADMSG)
		return shim_fail(err, "%s, line %d: %s", path, error.line, error.text);
	if (err)
		return shim_fail(err, "cannot read %s: %s", path, shim_cause());
	list = json_is_array(trace) ? trace : json_object_get(trace, "traceEvents");
	if (!json_is_array(list))
		err = shim_fail(-EINVAL, "%s is not a trace: it has no traceEvents array", path);
	else if (json_array_extend(events, list))
		err = shim_fail(-ENOMEM, "out of memory");
	json_decref(trace);
	return err;
}

static int write_trace(const json_t *trace, const char *path)
{
	FILE *file = path ? fopen(path, "we") : stdout;
	bool failed = !file || json_dumpf(trace, file, JSON_COMPACT) || fputc('\n', file) == EOF;

	if ((file && (path ? fclose(file) : fflush(file))) || failed)
		return shim_fail(-EIO, "cannot write %s: %s", path ? path : "the trace",
				 strerror(errno));
	return 0;
}

int smi_merge_traces(char *const *paths, int count, const char *output)
{
	json_t *events = json_array();
	json_t *trace = json_pack("{so ss}", "traceEvents", events, "displayTimeUnit", "ns");
	int err = trace ? 0 : shim_fail(-ENOMEM, "out of memory");

	/* All is read first, so that a bad input leaves the output as it was. */
	for (int i = 0; i < count && !err; i++)
		err = append_events(events, paths[i]);
	if (!err)
		err = write_trace(trace, output);
	json_decref(trace);
	return err;
}
