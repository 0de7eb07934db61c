// SPDX-License-Identifier: MIT
/* Reads a JSON file. ICU turns its bytes into UTF-8, and Jansson parses that. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unicode/ucnv.h>

#include "core/base/error.h"
#include "core/base/json.h"

/* ICU counts in 32 bits, and one byte of any encoding gives at most this many of UTF-8. */
#define MAX_GROWTH 4
#define MAX_ENCODED_BYTES (INT32_MAX / MAX_GROWTH - 1)

/* A NUL always follows the bytes. */
struct text {
	char *bytes;
	size_t length;
};

static int fail_too_large(size_t max_bytes)
{
	return shim_fail(-EFBIG, "it is over the limit of %.0f MiB", (double)max_bytes / (1 << 20));
}

static int read_file(const char *path, size_t max_bytes, struct text *text)
{
	FILE *file = fopen(path, "re"), *copy;
	size_t got, total = 0;
	char chunk[BUFSIZ];
	int err = 0;

	if (!file)
		return shim_fail(-EIO, "%m");
	copy = open_memstream(&text->bytes, &text->length);
	while (!err && (got = fread(chunk, 1, sizeof(chunk), file))) {
		total += got;
		if (total > max_bytes)
			err = fail_too_large(max_bytes);
		else if (!copy || fwrite(chunk, 1, got, copy) != got)
			err = shim_no_memory();
	}
	if (ferror(file))
		err = shim_fail(-EIO, "%m");
	fclose(file);
	return !copy || fclose(copy) ? shim_no_memory() : err;
}

static int decode(struct text *text)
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
	*text = (struct text){ utf8, length };
	if (U_FAILURE(status))
		return shim_fail(-EILSEQ, "it begins as %s, but cannot be read as that", encoding);
	return 0;
}

static int parse(const struct text *text, size_t flags, json_t **root, json_error_t *error)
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
	struct text text = { 0 };
	int err = read_file(path, max_bytes, &text);

	if (!err)
		err = decode(&text);
	if (!err)
		err = parse(&text, flags, root, error);
	free(text.bytes);
	return err;
}
