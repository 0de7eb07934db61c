// SPDX-License-Identifier: MIT
/*
 * Joins the trace files of several ranks. They share one clock, so no time is changed.
 *
 * Jansson checks one event at a time, and its text is passed on as it is. So a long trace is never
 * in memory as a tree, and the events before a cut are not lost with it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"
#include "core/base/json.h"
#include "smi.h"

#define BLANKS " \t\r\n"
#define MAX_CHARACTER_BYTES 4

struct merge {
	FILE *spool;
	size_t events;
};

/* Functions on a reader fail with -EBADMSG, or with -ENODATA if the text ends too early. */
struct reader {
	struct merge *merge;
	const char *at;
	const char *end;
	bool has_list;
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

/* Passes one value. If it is a string, *is_list_key tells whether it names the list of events. */
static int pass_value(struct reader *reader, bool *is_list_key)
{
	json_error_t error;
	json_t *value = json_loadb(reader->at, reader->end - reader->at,
				   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);

	reader->at += error.position;
	if (!value) {
		bool in_character = json_error_code(&error) == json_error_invalid_utf8;
		bool cut = reader->end - reader->at < (in_character ? MAX_CHARACTER_BYTES : 1);

		return shim_fail(cut ? -ENODATA : -EBADMSG, "%s", error.text);
	}
	if (is_list_key)
		*is_list_key = !strcmp(json_string_value(value) ?: "", "traceEvents");
	json_decref(value);
	return 0;
}

static int copy_events(struct reader *reader)
{
	reader->has_list = true;
	if (accept(reader, ']'))
		return 0;
	do {
		const char *start = reader->at + strspn(reader->at, BLANKS);
		int err = pass_value(reader, NULL);

		if (err)
			return err;
		fputs(reader->merge->events++ ? ",\n" : "\n", reader->merge->spool);
		fwrite(start, 1, reader->at - start, reader->merge->spool);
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
	struct reader reader = { merge, text.bytes, text.bytes + text.length, false };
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
	int err = 0;

	if (!merge.spool)
		return shim_fail(-EIO, "cannot create a temporary file: %m");
	fputs("{\"traceEvents\":[", merge.spool);
	for (int i = 0; i < count && !err; i++)
		err = append_file(&merge, paths[i]);
	fputs("\n],\"displayTimeUnit\":\"ns\"}\n", merge.spool);
	if (!err && (ferror(merge.spool) || fseek(merge.spool, 0, SEEK_SET)))
		err = shim_fail(-EIO, "cannot write a temporary file: %m");
	err = err ?: write_trace(merge.spool, output);
	fclose(merge.spool);
	return err;
}
