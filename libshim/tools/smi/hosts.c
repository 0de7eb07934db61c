// SPDX-License-Identifier: MIT
/*
 * Keeps the processes and the arrows of several hosts apart in one trace. The result reads as the
 * trace of one host, so it can be merged again. debug/trace_file.c writes what this reads.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"
#include "hosts.h"

/* No pid of Linux's is this high. */
#define FIRST_SPARE_PID 10000000

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static bool has(const json_t *object, const char *key, const char *text)
{
	return !strcmp(text_of(object, key), text);
}

static double number_of(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static uint64_t id_of(const json_t *object, const char *key)
{
	return strtoull(text_of(object, key), NULL, 16);
}

static int set(json_t *object, const char *key, json_t *value)
{
	return json_object_set_new(object, key, value) ? shim_no_memory() : 0;
}

static int set_id(json_t *object, const char *key, uint64_t id)
{
	return set(object, key, json_sprintf("0x%" PRIx64, id));
}

/* Returns the arguments of an event that names a process and its host, or else NULL. */
static json_t *process_of(const json_t *event)
{
	json_t *args = json_object_get(event, "args");

	return has(event, "name", "process_name") && id_of(args, "host_id") ? args : NULL;
}

static bool is_arrow_end(const json_t *event, const char *category)
{
	return (has(event, "ph", "s") || has(event, "ph", "f")) && has(event, "cat", category);
}

static int note_host(struct clocks *clocks, const json_t *process, size_t *host)
{
	const struct host_clock found = { .id = id_of(process, "host_id"),
					  .wall = number_of(process, "wall_clock_us") };

	for (*host = 0; *host < clocks->hosts.count; ++*host)
		if (clocks->hosts.at[*host].id == found.id)
			return 0;
	if (shim_array_reserve(&clocks->hosts, *host + 1))
		return -ENOMEM;
	clocks->hosts.at[clocks->hosts.count++] = found;
	return 0;
}

static int note_message_end(struct hosts *hosts, const json_t *event, size_t host)
{
	struct message_end *end = shim_array_add(&hosts->clocks.ends);

	if (!end)
		return -ENOMEM;
	*end = (struct message_end){
		.id = id_of(event, "id"),
		.host = host,
		.sends = has(event, "ph", "s"),
		.time = number_of(event, "ts"),
		.start = hosts->slice_start,
		.end = hosts->slice_end,
	};
	return 0;
}

int hosts_note(struct hosts *hosts, const json_t *event, size_t *host)
{
	if (*host == NO_HOST)
		return process_of(event) ? note_host(&hosts->clocks, process_of(event), host) : 0;
	if (has(event, "ph", "X")) {
		hosts->slice_start = number_of(event, "ts");
		hosts->slice_end = hosts->slice_start + number_of(event, "dur");
	}
	return is_arrow_end(event, "remote") ? note_message_end(hosts, event, *host) : 0;
}

int hosts_settle(struct hosts *hosts)
{
	int err;

	hosts->pids = json_object();
	err = hosts->pids ? clocks_align(&hosts->clocks) : shim_no_memory();
	if (!err && hosts->clocks.backwards)
		fprintf(stderr,
			"ferry-smi: %zu arrows between hosts run backwards; are the traces of one run?\n",
			hosts->clocks.backwards);
	return err;
}

static int take_pid(struct hosts *hosts, json_int_t pid)
{
	char key[32];

	snprintf(key, sizeof(key), "%" JSON_INTEGER_FORMAT, pid);
	return json_object_get(hosts->pids, key) ? -EEXIST : set(hosts->pids, key, json_null());
}

/* A process keeps its pid, unless one of another host has that already. */
static int rewrite_pid(struct hosts *hosts, json_t *event, size_t host)
{
	json_int_t pid = json_integer_value(json_object_get(event, "pid"));
	char key[64];
	int err;

	if (!json_is_integer(json_object_get(event, "pid")))
		return 0;
	snprintf(key, sizeof(key), "%zu:%" JSON_INTEGER_FORMAT, host, pid);
	if (!json_object_get(hosts->pids, key)) {
		while ((err = take_pid(hosts, pid)) == -EEXIST)
			pid = FIRST_SPARE_PID + hosts->spare_pids++;
		err = err ?: set(hosts->pids, key, json_integer(pid));
		if (err)
			return err;
	}
	return set(event, "pid", json_incref(json_object_get(hosts->pids, key)));
}

static int rewrite_process(const struct clocks *clocks, json_t *process, json_int_t pid)
{
	const struct host_clock *first = clocks->hosts.at;
	uint64_t id = SHIM_HASH_START;
	int err = 0;

	/* An earlier merge may have named it. */
	if (!json_object_get(process, "host_pid"))
		err = set(process, "host_pid", json_integer(pid)) ?:
								    set(process, "name",
									json_sprintf("%s on %s, pid %" JSON_INTEGER_FORMAT,
										     text_of(process, "name"), text_of(process, "host"),
										     pid));
	for (size_t i = 0; i < clocks->hosts.count; i++)
		id = shim_hash(id, &first[i].id, sizeof(first[i].id));
	err = err ?: set_id(process, "host_id", id | 1);
	return err ?: set(process, "wall_clock_us", json_real(first->wall - first->shift));
}

static int set_time(json_t *event, const char *key, double time)
{
	if (json_object_set_new(event, key, json_real(time)))
		return shim_fail(-ERANGE, "a trace has a time that is out of range");
	return 0;
}

static int rewrite_times(const struct host_clock *host, json_t *event)
{
	double start = number_of(event, "ts"), end = start + number_of(event, "dur");
	double new_start = clocks_convert(host, start);
	int err;

	if (!json_is_number(json_object_get(event, "ts")))
		return 0;
	err = set_time(event, "ts", new_start);
	if (err || !host->steps.count || !json_is_number(json_object_get(event, "dur")))
		return err;
	return set_time(event, "dur", clocks_convert(host, end) - new_start);
}

int hosts_rewrite(struct hosts *hosts, json_t *event, size_t host)
{
	const struct host_clock *clock;
	int err;

	if (host == NO_HOST)
		return rewrite_pid(hosts, event, host);
	clock = &hosts->clocks.hosts.at[host];
	err = rewrite_times(clock, event);
	if (!err && process_of(event))
		err = rewrite_process(&hosts->clocks, process_of(event),
				      json_integer_value(json_object_get(event, "pid")));
	/* Every driver counts its messages from the same start. */
	if (!err && is_arrow_end(event, "message"))
		err = set_id(event, "id", id_of(event, "id") ^ clock->id);
	return err ?: rewrite_pid(hosts, event, host);
}

void hosts_free(struct hosts *hosts)
{
	clocks_free(&hosts->clocks);
	json_decref(hosts->pids);
}
