// SPDX-License-Identifier: MIT
/*
 * Joins the trace files of several ranks. Those of one host share a clock, so their text is passed
 * on as it is. hosts.c rewrites the events of several hosts.
 *
 * Jansson reads one event at a time. So a long trace is never in memory as a tree, and the events
 * before a cut are not lost with it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"
#include "core/base/json.h"
#include "hosts.h"
#include "smi.h"

#define BLANKS " \t\r\n"
#define MAX_CHARACTER_BYTES 4

/* In the spool, this comes before the text of each event. */
struct spooled {
	size_t length;
	size_t host;
};

struct merge {
	FILE *spool;
	size_t events;
	struct hosts hosts;
};

/* Functions on a reader fail with -EBADMSG, or with -ENODATA if the text ends too early. */
struct reader {
	struct merge *merge;
	const char *at;
	const char *end;
	bool has_list;
	size_t host;
};

static bool accept(struct reader *reader, char mark)
{
	reader->at += strspn(reader->at, BLANKS);
	if (*reader->at != mark)
		return false;
	reader->at++;
	return true;
}

static int expect(struct reader *reader, char mark)
{
	if (accept(reader, mark))
		return 0;
	return shim_fail(reader->at >= reader->end ? -ENODATA : -EBADMSG, "'%c' expected", mark);
}

/* The caller releases the value. */
static int read_value(struct reader *reader, json_t **value)
{
	json_error_t error;

	*value = json_loadb(reader->at, reader->end - reader->at,
			    JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
	reader->at += error.position;
	if (!*value) {
		bool in_character = json_error_code(&error) == json_error_invalid_utf8;
		bool cut = reader->end - reader->at < (in_character ? MAX_CHARACTER_BYTES : 1);

		return shim_fail(cut ? -ENODATA : -EBADMSG, "%s", error.text);
	}
	return 0;
}

/* Passes one value. If it is a string, *is_list_key tells whether it names the list of events. */
static int pass_value(struct reader *reader, bool *is_list_key)
{
	json_t *value;
	int err = read_value(reader, &value);

	if (is_list_key)
		*is_list_key = !strcmp(json_string_value(value) ?: "", "traceEvents");
	json_decref(value);
	return err;
}

static int copy_event(struct reader *reader)
{
	const char *start = reader->at + strspn(reader->at, BLANKS);
	struct merge *merge = reader->merge;
	struct spooled head;
	json_t *event;
	int err = read_value(reader, &event);

	err = err ?: hosts_note(&merge->hosts, event, &reader->host);
	json_decref(event);
	if (err)
		return err;
	head = (struct spooled){ reader->at - start, reader->host };
	fwrite(&head, sizeof(head), 1, merge->spool);
	fwrite(start, 1, head.length, merge->spool);
	merge->events++;
	return 0;
}

static int copy_events(struct reader *reader)
{
	reader->has_list = true;
	if (accept(reader, ']'))
		return 0;
	do {
		int err = copy_event(reader);

		if (err)
			return err;
	} while (accept(reader, ','));
	return expect(reader, ']');
}

static int read_members(struct reader *reader)
{
	if (accept(reader, '}'))
		return 0;
	do {
		bool is_list = false;
		int err = pass_value(reader, &is_list) ?: expect(reader, ':');

		if (!err)
			err = is_list && accept(reader, '[') ? copy_events(reader) :
							       pass_value(reader, NULL);
		if (err)
			return err;
	} while (accept(reader, ','));
	return expect(reader, '}');
}

static int read_trace(struct reader *reader)
{
	int err = accept(reader, '[') ? copy_events(reader) :
					(expect(reader, '{') ?: read_members(reader));

	if (err)
		return err;
	reader->at += strspn(reader->at, BLANKS);
	return reader->at < reader->end ? shim_fail(-EBADMSG, "end of file expected") : 0;
}

static size_t line_of(const char *start, const char *at)
{
	size_t line = 1;

	while (start < at)
		line += *start++ == '\n';
	return line;
}

static int append_text(struct merge *merge, const char *path, struct shim_text text)
{
	struct reader reader = { merge, text.bytes, text.bytes + text.length, false, NO_HOST };
	size_t before = merge->events;
	int err;

	/* A crash can leave zeros where the end of a file should be. */
	while (reader.end > reader.at && !reader.end[-1])
		reader.end--;
	err = read_trace(&reader);
	if (err == -ENODATA && merge->events > before) {
		fprintf(stderr, "ferry-smi: %s is cut short; its %zu whole events are kept\n", path,
			merge->events - before);
		return 0;
	}
	if (err)
		return shim_fail(err, "%s, line %zu: %s", path, line_of(text.bytes, reader.at),
				 shim_cause());
	if (!reader.has_list)
		return shim_fail(-EINVAL, "%s is not a trace: it has no traceEvents array", path);
	return 0;
}

static int append_file(struct merge *merge, const char *path)
{
	struct shim_text text;
	int err = shim_read_text(path, SIZE_MAX, &text);

	if (err)
		shim_set_cause("cannot read %s: %s", path, shim_cause());
	else
		err = append_text(merge, path, text);
	free(text.bytes);
	return err;
}

static int rewrite_event(struct hosts *hosts, const char *text, struct spooled head, FILE *out)
{
	json_t *event = json_loadb(text, head.length, JSON_DECODE_ANY, NULL);
	int err = event ? hosts_rewrite(hosts, event, head.host) : shim_no_memory();

	if (!err && json_dumpf(event, out, JSON_COMPACT | JSON_ENCODE_ANY))
		err = shim_fail(-EIO, "cannot write a temporary file: %m");
	json_decref(event);
	return err;
}

static int unspool_event(struct merge *merge, FILE *out)
{
	struct spooled head;
	char *text = NULL;
	int err = 0;

	if (fread(&head, sizeof(head), 1, merge->spool) == 1)
		text = malloc(head.length);
	if (!text || fread(text, head.length, 1, merge->spool) != 1)
		err = shim_fail(-EIO, "cannot read a temporary file: %m");
	else if (hosts_are_several(&merge->hosts))
		err = rewrite_event(&merge->hosts, text, head, out);
	else
		fwrite(text, 1, head.length, out);
	free(text);
	return err;
}

static int rewind_temporary(FILE *file)
{
	if (ferror(file) || fseek(file, 0, SEEK_SET))
		return shim_fail(-EIO, "cannot write a temporary file: %m");
	return 0;
}

static int compose(struct merge *merge, FILE *out)
{
	int err = rewind_temporary(merge->spool);

	if (!err && hosts_are_several(&merge->hosts))
		err = hosts_settle(&merge->hosts);
	fputs("{\"traceEvents\":[", out);
	for (size_t i = 0; !err && i < merge->events; i++) {
		fputs(i ? ",\n" : "\n", out);
		err = unspool_event(merge, out);
	}
	fputs("\n],\"displayTimeUnit\":\"ns\"}\n", out);
	return err ?: rewind_temporary(out);
}

static int write_trace(FILE *spool, const char *path)
{
	FILE *file = path ? fopen(path, "we") : stdout;
	bool failed = !file;
	char chunk[1 << 16];

	for (size_t got; !failed && (got = fread(chunk, 1, sizeof(chunk), spool));)
		failed = fwrite(chunk, 1, got, file) != got;
	if ((file && (path ? fclose(file) : fflush(file))) || failed || ferror(spool))
		return shim_fail(-EIO, "cannot write %s: %m", path ? path : "the trace");
	return 0;
}

int smi_merge_traces(char *const *paths, int count, const char *output)
{
	/* All is read first, so that a bad input leaves the output as it was. */
	struct merge merge = { .spool = tmpfile() };
	FILE *whole = merge.spool ? tmpfile() : NULL;
	int err = whole ? 0 : shim_fail(-EIO, "cannot create a temporary file: %m");

	for (int i = 0; i < count && !err; i++)
		err = append_file(&merge, paths[i]);
	err = err ?: compose(&merge, whole);
	if (merge.spool)
		fclose(merge.spool);
	err = err ?: write_trace(whole, output);
	if (whole)
		fclose(whole);
	hosts_free(&merge.hosts);
	return err;
}
