// SPDX-License-Identifier: MIT
/* Reads rank tables of versions 1.0, 1.2 and 2.0. Addresses in them are only ever hashed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "core/base/json.h"
#include "hccl/private.h"

#define MAX_TABLE_BYTES (16 << 20)
#define MAX_SERVER_ID_LENGTH 64
#define UNLISTED UINT32_MAX

struct parser {
	struct hccl_rank_table *table;
	char where[64]; /* It names the object being read: "server_list[0].device[1]." */
};

static int bad_key(const struct parser *parser, const char *key, const json_t *value,
		   const char *expected)
{
	char *shown;

	if (!value)
		return shim_fail(-EINVAL, "%s%s is missing", parser->where, key);
	shown = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
	shim_set_cause("%s%s is %.80s, not %s", parser->where, key, shown ?: "wrong", expected);
	free(shown);
	return -EINVAL;
}

/* Reads a number, or a string that spells one in decimal, whatever the locale. */
static bool as_number(const json_t *value, double *number)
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

static int get_integer(const struct parser *parser, const json_t *object, const char *key,
		       uint32_t *integer)
{
	const json_t *value = json_object_get(object, key);
	double number;

	if (!as_number(value, &number) || number < 0 || number > INT32_MAX ||
	    number != (double)(uint32_t)number)
		return bad_key(parser, key, value, "a whole number from 0 up");
	*integer = (uint32_t)number;
	return 0;
}

static int get_list(const struct parser *parser, const json_t *object, const char *key,
		    const json_t **list)
{
	*list = json_object_get(object, key);
	return json_array_size(*list) ? 0 : bad_key(parser, key, *list, "a list with entries");
}

static int check_length(const struct parser *parser, const json_t *root, const char *key,
			const char *list_key)
{
	size_t length = json_array_size(json_object_get(root, list_key));
	uint32_t count = 0;

	if (get_integer(parser, root, key, &count))
		return -EINVAL;
	if (count != length)
		return shim_fail(-EINVAL, "%s is %u, but %s has %zu entries", key, count, list_key,
				 length);
	return 0;
}

/* A value hashes alike as a number and as a string, and an empty one as a missing one. */
static uint64_t hash_key(uint64_t hash, const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	double number;

	hash = shim_hash(hash, key, strlen(key));
	if (as_number(value, &number))
		return shim_hash(hash, &number, sizeof(number));
	return shim_hash(hash, json_string_value(value), json_string_length(value));
}

static int expect_ranks(struct parser *parser, size_t count)
{
	struct hccl_rank_table *table = parser->table;

	table->size = count;
	table->servers = reallocarray(NULL, count, sizeof(*table->servers));
	if (!table->servers)
		return shim_no_memory();
	for (size_t rank = 0; rank < count; rank++)
		table->servers[rank] = UNLISTED;
	return 0;
}

static int add_rank(struct parser *parser, const json_t *entry, uint32_t server, uint64_t hash)
{
	static const char *const keys[] = { "device_id", "device_ip", "device_port", "host_port",
					    "rank_id" };
	struct hccl_rank_table *table = parser->table;
	uint32_t rank = 0, device;

	if (get_integer(parser, entry, "rank_id", &rank) ||
	    get_integer(parser, entry, "device_id", &device))
		return -EINVAL;
	if (rank >= table->size)
		return shim_fail(-EINVAL, "%srank_id is %u, but %u ranks are numbered 0 to %u",
				 parser->where, rank, table->size, table->size - 1);
	if (table->servers[rank] != UNLISTED)
		return shim_fail(-EINVAL, "%srank_id is %u, which an earlier entry has too",
				 parser->where, rank);
	table->servers[rank] = server;

	/*
	 * The digest is a sum, so the order of the entries does not matter. Each term is hashed
	 * once more, so that changes in two entries do not cancel out.
	 */
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		hash = hash_key(hash, entry, keys[i]);
	table->digest += shim_hash(SHIM_HASH_START, &hash, sizeof(hash));
	return 0;
}

static int check_server(struct parser *parser, const json_t *server, size_t index, size_t *ranks)
{
	const json_t *id = json_object_get(server, "server_id"), *devices;
	size_t length = json_string_length(id);

	snprintf(parser->where, sizeof(parser->where), "server_list[%zu].", index);
	if (!json_is_number(id) && (length == 0 || length > MAX_SERVER_ID_LENGTH))
		return bad_key(parser, "server_id", id, "a name of 1 to 64 characters");
	if (get_list(parser, server, "device", &devices))
		return -EINVAL;
	*ranks += json_array_size(devices);
	return 0;
}

static int read_server_list(struct parser *parser, const json_t *root, bool count_is_optional)
{
	const json_t *servers;
	size_t ranks = 0;
	int err = get_list(parser, root, "server_list", &servers);

	if (!count_is_optional || json_object_get(root, "server_count"))
		err = err ?: check_length(parser, root, "server_count", "server_list");
	for (size_t i = 0; !err && i < json_array_size(servers); i++)
		err = check_server(parser, json_array_get(servers, i), i, &ranks);
	err = err ?: expect_ranks(parser, ranks);

	for (size_t i = 0; !err && i < json_array_size(servers); i++) {
		const json_t *server = json_array_get(servers, i);
		const json_t *devices = json_object_get(server, "device");
		uint64_t hash = hash_key(SHIM_HASH_START, server, "server_id");

		for (size_t j = 0; !err && j < json_array_size(devices); j++) {
			snprintf(parser->where, sizeof(parser->where),
				 "server_list[%zu].device[%zu].", i, j);
			err = add_rank(parser, json_array_get(devices, j), i, hash);
		}
	}
	return err;
}

static int read_rank_list(struct parser *parser, const json_t *root)
{
	const json_t *ranks;
	int err = get_list(parser, root, "rank_list", &ranks);

	err = err ?: check_length(parser, root, "rank_count", "rank_list");
	err = err ?: expect_ranks(parser, json_array_size(ranks));
	for (size_t i = 0; !err && i < json_array_size(ranks); i++) {
		snprintf(parser->where, sizeof(parser->where), "rank_list[%zu].", i);
		err = add_rank(parser, json_array_get(ranks, i), 0, SHIM_HASH_START);
	}
	return err;
}

static int read_contents(struct parser *parser, const json_t *root)
{
	const json_t *status = json_object_get(root, "status");
	const json_t *version = json_object_get(root, "version");
	double number;

	if (!json_is_object(root))
		return shim_fail(-EINVAL, "the table is a list, not an object with a version");
	if (!json_is_string(status) || strcasecmp(json_string_value(status), "completed") != 0)
		return bad_key(parser, "status", status, "\"completed\"");
	if (!as_number(version, &number) || (number != 1.0 && number != 1.2 && number != 2.0))
		return bad_key(parser, "version", version, "1.0, 1.2 or 2.0");
	if (number == 2.0)
		return read_rank_list(parser, root);
	return read_server_list(parser, root, number == 1.2);
}

int hccl_read_rank_table(const char *path, struct hccl_rank_table *table)
{
	struct parser parser = { .table = table };
	json_error_t error;
	struct stat status;
	json_t *root;
	int err;

	*table = (struct hccl_rank_table){ 0 };
	/* Every rank reads the table, which a pipe could give to only one of them. */
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return shim_fail(-EINVAL, "EI0004: rank table %.512s: not a regular file", path);
	if (shim_json_load(path, MAX_TABLE_BYTES, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL,
			   &root, &error))
		return shim_fail(-EINVAL, "EI0004: rank table %.512s: %s", path, shim_cause());
	err = read_contents(&parser, root);
	json_decref(root);
	if (!err)
		return 0;
	free(table->servers);
	return shim_fail(-EINVAL, "EI0014: rank table %.512s: %s", path, shim_cause());
}
