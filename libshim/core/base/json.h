/* SPDX-License-Identifier: MIT */
/* The one reader of JSON files: rank tables, aclInit's settings, kernel descriptions and traces. */
#ifndef SHIM_CORE_BASE_JSON_H
#define SHIM_CORE_BASE_JSON_H

#include <jansson.h>

#include "core/base/util.h"

/* Beside Jansson's flags: the text ends at the first NUL, and a blank one reads as JSON's null. */
#define SHIM_JSON_OPTIONAL ((size_t)1 << 31)

/*
 * Reads a file, which may be a pipe, and gives a value that the caller releases. The file is UTF-8,
 * or any Unicode encoding with a byte order mark. @flags are those of json_loadb().
 *
 * -EBADMSG: it is not JSON, and *error says where. -EILSEQ: it is not in the encoding that its mark
 * names. -EFBIG: it has more than @max_bytes. -EIO: it cannot be read. The cause never names the
 * file.
 */
int shim_json_load(const char *path, size_t max_bytes, size_t flags, json_t **root,
		   json_error_t *error);

/*
 * Makes a string of about the first @max_bytes of @text, which may hold any bytes. Each that is not
 * UTF-8 stands for the code point of its value. Returns NULL without memory.
 */
json_t *shim_json_text(const char *text, int32_t max_bytes);

/* A NUL always follows the bytes. */
struct shim_text {
	char *bytes;
	size_t length;
};

/* Does the same, but gives the file as UTF-8 without parsing it. The caller always frees that. */
int shim_read_text(const char *path, size_t max_bytes, struct shim_text *text);

#endif
