// SPDX-License-Identifier: MIT
/* Reads the keys of a rank table, and names the one that is wrong. */
#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hccl/private.h"

void hccl_table_doubt(struct hccl_table_reader *reader, const char *format, ...)
{
	size_t index = reader->doubt_count++;
	va_list arguments;
	char *end;

	if (index >= HCCL_MAX_DOUBTS)
		return;
	end = stpcpy(reader->doubts[index], reader->where);
	va_start(arguments, format);
	vsnprintf(end, sizeof(*reader->doubts) - strlen(reader->where), format, arguments);
	va_end(arguments);
}

int hccl_table_bad_key(const struct hccl_table_reader *reader, const char *key, const json_t *value,
		       const char *expected)
{
	char *shown;

	if (!value)
		return shim_fail(-EINVAL, "%s%s is missing", reader->where, key);
	shown = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
	shim_set_cause("%s%s is %.80s, not %s", reader->where, key, shown ?: "wrong", expected);
	free(shown);
	return -EINVAL;
}

bool hccl_table_number(const json_t *value, double *number)
{
	const char *text = json_string_value(value);
	json_t *parsed = NULL;
	bool found;

	if (text) {
		text += strspn(text, " \t");
		while (text[0] == '0' && text[1] >= '0' && text[1] <= '9')
			text++;
		parsed = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
		value = parsed;
	}
	found = json_is_number(value);
	*number = json_number_value(value);
	json_decref(parsed);
	return found;
}

int hccl_table_integer(const struct hccl_table_reader *reader, const json_t *object,
		       const char *key, uint32_t *integer)
{
	const json_t *value = json_object_get(object, key);
	double number;

	if (!hccl_table_number(value, &number) || number < 0 || number > INT32_MAX ||
	    number != (double)(uint32_t)number)
		return hccl_table_bad_key(reader, key, value, "a whole number from 0 up");
	*integer = (uint32_t)number;
	return 0;
}

int hccl_table_list(const struct hccl_table_reader *reader, const json_t *object, const char *key,
		    const json_t **list)
{
	*list = json_object_get(object, key);
	return json_array_size(*list) ?
		       0 :
		       hccl_table_bad_key(reader, key, *list, "a list with entries");
}

int hccl_table_check_length(const struct hccl_table_reader *reader, const json_t *object,
			    const char *key, const char *list_key)
{
	size_t length = json_array_size(json_object_get(object, list_key));
	uint32_t count = 0;

	if (hccl_table_integer(reader, object, key, &count))
		return -EINVAL;
	if (count != length)
		return shim_fail(-EINVAL, "%s%s is %u, but %s has %zu entries", reader->where, key,
				 count, list_key, length);
	return 0;
}

void hccl_table_check_address(struct hccl_table_reader *reader, const json_t *object,
			      const char *key)
{
	const json_t *value = json_object_get(object, key);
	const char *text = json_string_value(value);
	struct in6_addr address;
	char *shown;

	if (!value || json_is_null(value))
		return;
	if (text && (!*text || inet_pton(AF_INET, text, &address) == 1 ||
		     inet_pton(AF_INET6, text, &address) == 1))
		return;
	shown = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
	hccl_table_doubt(reader, "%s is %.80s, not an IP address", key, shown ?: "wrong");
	free(shown);
}

uint64_t hccl_table_hash(uint64_t hash, const char *key, const json_t *value)
{
	double number;

	hash = shim_hash(hash, key, strlen(key));
	if (hccl_table_number(value, &number))
		return shim_hash(hash, &number, sizeof(number));
	return shim_hash(hash, json_string_value(value), json_string_length(value));
}
