// SPDX-License-Identifier: MIT
/*
 * Reads a JSON file. ICU turns its bytes into UTF-8, and Jansson parses that. It also
 * makes JSON of text whose encoding is unknown.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unicode/ucnv.h>
#include <unicode/utf8.h>

#include "core/base/array.h"
#include "core/base/error.h"
#include "core/base/json.h"

/* ICU counts in 32 bits, and one byte of any encoding gives at most this many of UTF-8. */
#define MAX_GROWTH 4
#define MAX_ENCODED_BYTES (INT32_MAX / MAX_GROWTH - 1)

static int fail_too_large(size_t max_bytes)
{
	return shim_fail(-EFBIG, "it is over the limit of %.0f MiB", (double)max_bytes / (1 << 20));
}

static int read_file(const char *path, size_t max_bytes, struct shim_text *text)
{
	FILE *file = fopen(path, "re");
	SHIM_ARRAY(char) bytes = { 0 };
	int err = 0;

	if (!file)
		return shim_fail(-EIO, "%m");
	do {
		err = shim_array_reserve(&bytes, bytes.count + BUFSIZ + 1);
		if (err)
			break;
		bytes.count += fread(bytes.at + bytes.count, 1, BUFSIZ, file);
		bytes.at[bytes.count] = '\0';
		if (ferror(file))
			err = shim_fail(-EIO, "%m");
		else if (bytes.count > max_bytes)
			err = fail_too_large(max_bytes);
	} while (!err && !feof(file));
	fclose(file);
	*text = (struct shim_text){ bytes.at, bytes.count };
	return err;
}

static int decode(struct shim_text *text)
{
	UErrorCode status = U_ZERO_ERROR;
	int32_t length = MIN(text->length, MAX_ENCODED_BYTES), mark;
	const char *encoding = ucnv_detectUnicodeSignature(text->bytes, length, &mark, &status);
	UConverter *converter;
	char *utf8;

	if (!encoding)
		return 0;
	if (text->length > MAX_ENCODED_BYTES)
		return fail_too_large(MAX_ENCODED_BYTES);
	utf8 = malloc(MAX_GROWTH * length + 1);
	if (!utf8)
		return shim_no_memory();
	converter = ucnv_open(encoding, &status);
	/* By default ICU would replace a damaged character without a word. */
	ucnv_setToUCallBack(converter, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, &status);
	length = ucnv_toAlgorithmic(UCNV_UTF8, converter, utf8, MAX_GROWTH * length + 1,
				    text->bytes + mark, length - mark, &status);
	ucnv_close(converter);
	free(text->bytes);
	*text = (struct shim_text){ utf8, length };
	if (U_FAILURE(status))
		return shim_fail(-EILSEQ, "it begins as %s, but cannot be read as that", encoding);
	return 0;
}

int shim_read_text(const char *path, size_t max_bytes, struct shim_text *text)
{
	*text = (struct shim_text){ 0 };
	return read_file(path, max_bytes, text) ?: decode(text);
}

static int parse(const struct shim_text *text, size_t flags, json_t **root, json_error_t *error)
{
	bool optional = flags & SHIM_JSON_OPTIONAL;

	if (optional && !text->bytes[strspn(text->bytes, " \t\r\n")])
		*root = json_null();
	else
		*root = json_loadb(text->bytes, optional ? strlen(text->bytes) : text->length,
				   flags & ~SHIM_JSON_OPTIONAL, error);
	if (*root)
		return 0;
	return shim_fail(-EBADMSG, "line %d, column %d: %s", error->line, error->column,
			 error->text);
}

int shim_json_load(const char *path, size_t max_bytes, size_t flags, json_t **root,
		   json_error_t *error)
{
	struct shim_text text;
	int err = shim_read_text(path, max_bytes, &text) ?: parse(&text, flags, root, error);

	free(text.bytes);
	return err;
}

json_t *shim_json_text(const char *text, int32_t max_bytes)
{
	char utf8[2 * strnlen(text, max_bytes) + U8_MAX_LENGTH];
	int32_t in = 0, out = 0;

	while (text[in] && in < max_bytes) {
		int32_t start = in;
		UChar32 point;

		U8_NEXT(text, in, -1, point);
		if (point < 0) {
			point = (uint8_t)text[start];
			in = start + 1;
		}
		U8_APPEND_UNSAFE(utf8, out, point);
	}
	return json_stringn(utf8, out);
}
