// SPDX-License-Identifier: MIT
/*
 * Reads rank tables of versions 1.0, 1.2 and 2.0, and the older form that has a group_list. A
 * server's address is its host_ip, or else its server_id.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "hccl/private.h"

#define MAX_TABLE_BYTES (16 << 20)
#define MAX_SERVER_ID_LENGTH 64
#define UNLISTED UINT32_MAX

struct parser {
	struct hccl_table_reader reader;
	struct hccl_rank_table *table;
	json_t *servers,
		*devices; /* These number the servers and the devices that have been met. */
	uint32_t ranks_added;
	uint32_t own_rank;
	uint32_t own_device;
	char other_device[200]; /* If the table gives the caller another device, this says so. */
};

struct server {
	uint32_t index;
	uint64_t hash; /* of its id */
	char ip[INET6_ADDRSTRLEN];
};

#define move_to(parser, ...) \
	snprintf((parser)->reader.where, sizeof((parser)->reader.where), __VA_ARGS__)

/* Numbers the things in @met in the order of their first mention. Returns whether it is new. */
static bool meet(json_t *met, uint64_t hash, uint32_t *number)
{
	char key[sizeof("0123456789abcdef")];
	const json_t *known;

	snprintf(key, sizeof(key), "%016" PRIx64, hash);
	known = json_object_get(met, key);
	*number = known ? (size_t)json_integer_value(known) : json_object_size(met);
	/* Without memory for the entry, a repeat only passes for new. */
	if (!known)
		json_object_set_new(met, key, json_integer(*number));
	return !known;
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

static int read_rank(struct parser *parser, const json_t *object, uint32_t *rank)
{
	const struct hccl_rank_table *table = parser->table;

	if (hccl_table_integer(&parser->reader, object, "rank_id", rank))
		return -EINVAL;
	if (*rank >= table->size)
		return shim_fail(-EINVAL, "%srank_id is %u, but %u ranks are numbered 0 to %u",
				 parser->reader.where, *rank, table->size, table->size - 1);
	if (table->servers[*rank] != UNLISTED)
		return shim_fail(-EINVAL, "%srank_id is %u, which an earlier entry has too",
				 parser->reader.where, *rank);
	return 0;
}

/*
 * The digest is a sum, so the order of the entries does not matter. Each term is hashed once more,
 * so that changes in two entries do not cancel out.
 */
static uint64_t digest_of(const json_t *entry, uint32_t rank, uint64_t hash)
{
	static const char *const keys[] = { "device_id", "device_ip", "device_port", "host_port" };
	json_auto_t *rank_id = json_integer(rank);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		hash = hccl_table_hash(hash, keys[i], json_object_get(entry, keys[i]));
	hash = hccl_table_hash(hash, "rank_id", rank_id);
	return shim_hash(SHIM_HASH_START, &hash, sizeof(hash));
}

/* @server is NULL in a table that does not tell its servers apart. */
static int add_rank(struct parser *parser, const json_t *entry, uint32_t rank,
		    const struct server *server)
{
	struct hccl_table_reader *reader = &parser->reader;
	uint32_t device = 0, number;

	if (hccl_table_integer(reader, entry, "device_id", &device))
		return -EINVAL;
	if (server &&
	    !meet(parser->devices, shim_hash(server->hash, &device, sizeof(device)), &number))
		hccl_table_doubt(reader,
				 "device_id is %u, which an earlier rank of that server has too",
				 device);
	hccl_table_check_address(reader, entry, "device_ip");
	hccl_table_check_address(reader, entry, "backup_device_ip");
	if (rank == parser->own_rank && device != parser->own_device)
		snprintf(parser->other_device, sizeof(parser->other_device),
			 "%sdevice_id is %u, but rank %u is on device %u", reader->where, device,
			 rank, parser->own_device);

	if (server && rank == 0)
		memcpy(parser->table->root_ip, server->ip, sizeof(server->ip));
	if (server && rank == parser->own_rank)
		memcpy(parser->table->own_ip, server->ip, sizeof(server->ip));
	parser->table->servers[rank] = server ? server->index : 0;
	parser->table->digest += digest_of(entry, rank, server ? server->hash : SHIM_HASH_START);
	parser->ranks_added++;
	return 0;
}

static int add_numbered_rank(struct parser *parser, const json_t *entry,
			     const struct server *server)
{
	uint32_t rank = 0;

	return read_rank(parser, entry, &rank) ?: add_rank(parser, entry, rank, server);
}

/* Checks an object that has a server_id and a list of devices, and adds their number to *ranks. */
static int count_ranks(struct parser *parser, const json_t *object, const char *key, size_t *ranks)
{
	const json_t *id = json_object_get(object, "server_id"), *devices;
	size_t length = json_string_length(id);

	if (!json_is_number(id) && (length == 0 || length > MAX_SERVER_ID_LENGTH))
		return hccl_table_bad_key(&parser->reader, "server_id", id,
					  "a name of 1 to 64 characters");
	if (hccl_table_list(&parser->reader, object, key, &devices))
		return -EINVAL;
	*ranks += json_array_size(devices);
	return 0;
}

static bool read_ip(const json_t *object, const char *key, char ip[INET6_ADDRSTRLEN])
{
	return shim_parse_ip(json_string_value(json_object_get(object, key)) ?: "", ip);
}

/* Reads the server of such an object, and returns whether it is new. */
static bool read_server(struct parser *parser, const json_t *object, struct server *server)
{
	hccl_table_check_address(&parser->reader, object, "host_ip");
	if (read_ip(object, "host_ip", server->ip) || read_ip(object, "server_id", server->ip))
		json_object_set_new(parser->table->addresses, server->ip, json_true());
	else
		server->ip[0] = '\0';
	server->hash =
		hccl_table_hash(SHIM_HASH_START, "server_id", json_object_get(object, "server_id"));
	return meet(parser->servers, server->hash, &server->index);
}

static int add_server(struct parser *parser, const json_t *object, size_t index)
{
	const json_t *devices = json_object_get(object, "device");
	struct server server;
	int err = 0;

	move_to(parser, "server_list[%zu].", index);
	if (!read_server(parser, object, &server))
		hccl_table_doubt(&parser->reader, "server_id is that of an earlier server");
	server.index = index;
	for (size_t i = 0; !err && i < json_array_size(devices); i++) {
		move_to(parser, "server_list[%zu].device[%zu].", index, i);
		err = add_numbered_rank(parser, json_array_get(devices, i), &server);
	}
	return err;
}

/* Gives a list, after checking it against its count, which may be missing unless it is @needed. */
static int get_counted(struct parser *parser, const json_t *object, const char *key,
		       const char *count_key, bool needed, const json_t **list)
{
	int err = hccl_table_list(&parser->reader, object, key, list);

	if (err || (!needed && !json_object_get(object, count_key)))
		return err;
	return hccl_table_check_length(&parser->reader, object, count_key, key);
}

static int read_server_list(struct parser *parser, const json_t *root, bool needs_count)
{
	const json_t *servers;
	size_t ranks = 0;
	int err = get_counted(parser, root, "server_list", "server_count", needs_count, &servers);

	for (size_t i = 0; !err && i < json_array_size(servers); i++) {
		move_to(parser, "server_list[%zu].", i);
		err = count_ranks(parser, json_array_get(servers, i), "device", &ranks);
	}
	err = err ?: expect_ranks(parser, ranks);
	for (size_t i = 0; !err && i < json_array_size(servers); i++)
		err = add_server(parser, json_array_get(servers, i), i);
	return err;
}

static int read_rank_list(struct parser *parser, const json_t *root)
{
	const json_t *ranks;
	int err = get_counted(parser, root, "rank_list", "rank_count", true, &ranks);

	err = err ?: expect_ranks(parser, json_array_size(ranks));
	for (size_t i = 0; !err && i < json_array_size(ranks); i++) {
		move_to(parser, "rank_list[%zu].", i);
		err = add_numbered_rank(parser, json_array_get(ranks, i), NULL);
	}
	return err;
}

/* In a table whose instances have no rank_id, the ranks are in the order of the devices. */
static int add_instance(struct parser *parser, const json_t *instance, size_t group, size_t index,
			bool numbered)
{
	const json_t *devices = json_object_get(instance, "devices");
	uint32_t rank = parser->ranks_added;
	struct server server;
	int err = 0;

	move_to(parser, "group_list[%zu].instance_list[%zu].", group, index);
	read_server(parser, instance, &server);
	if (numbered && json_array_size(devices) > 1)
		return shim_fail(-EINVAL,
				 "%sdevices has %zu entries, but one rank_id names only one",
				 parser->reader.where, json_array_size(devices));
	if (numbered)
		err = read_rank(parser, instance, &rank);
	for (size_t i = 0; !err && i < json_array_size(devices); i++) {
		move_to(parser, "group_list[%zu].instance_list[%zu].devices[%zu].", group, index,
			i);
		err = add_rank(parser, json_array_get(devices, i), rank + i, &server);
	}
	return err;
}

/* Adds a group's ranks to *ranks, and sets *numbered if one of its instances has a rank_id. */
static int count_group(struct parser *parser, const json_t *group, size_t index, size_t *ranks,
		       bool *numbered)
{
	const json_t *instances;
	int err;

	move_to(parser, "group_list[%zu].", index);
	err = get_counted(parser, group, "instance_list", "instance_count", false, &instances);
	for (size_t i = 0; !err && i < json_array_size(instances); i++) {
		move_to(parser, "group_list[%zu].instance_list[%zu].", index, i);
		err = count_ranks(parser, json_array_get(instances, i), "devices", ranks);
		*numbered |= !!json_object_get(json_array_get(instances, i), "rank_id");
	}
	return err;
}

static int read_group_list(struct parser *parser, const json_t *root)
{
	bool numbered = false;
	const json_t *groups;
	size_t ranks = 0;
	int err = get_counted(parser, root, "group_list", "group_count", false, &groups);

	for (size_t i = 0; !err && i < json_array_size(groups); i++)
		err = count_group(parser, json_array_get(groups, i), i, &ranks, &numbered);
	err = err ?: expect_ranks(parser, ranks);
	for (size_t i = 0; !err && i < json_array_size(groups); i++) {
		const json_t *instances =
			json_object_get(json_array_get(groups, i), "instance_list");

		for (size_t j = 0; !err && j < json_array_size(instances); j++)
			err = add_instance(parser, json_array_get(instances, j), i, j, numbered);
	}
	return err;
}

static int read_contents(struct parser *parser, const json_t *root)
{
	const json_t *status = json_object_get(root, "status");
	const json_t *version = json_object_get(root, "version");
	double number;

	if (!parser->servers || !parser->devices || !parser->table->addresses)
		return shim_no_memory();
	if (!json_is_object(root))
		return shim_fail(-EINVAL, "the table is a list, not an object with a version");
	if (!json_is_string(status) || strcasecmp(json_string_value(status), "completed") != 0)
		return hccl_table_bad_key(&parser->reader, "status", status, "\"completed\"");
	if (json_object_get(root, "group_list") &&
	    !(version &&
	      (json_object_get(root, "server_list") || json_object_get(root, "rank_list"))))
		return read_group_list(parser, root);
	if (!hccl_table_number(version, &number) ||
	    (number != 1.0 && number != 1.2 && number != 2.0))
		return hccl_table_bad_key(&parser->reader, "version", version, "1.0, 1.2 or 2.0");
	if (number == 2.0)
		return read_rank_list(parser, root);
	return read_server_list(parser, root, number == 1.0);
}

static int warn(const struct parser *parser, const char *path)
{
	const struct hccl_table_reader *reader = &parser->reader;

	for (size_t i = 0; i < MIN(reader->doubt_count, HCCL_MAX_DOUBTS); i++)
		if (shim_warn("EI0014: rank table %.512s: %s", path, reader->doubts[i]))
			return -EINVAL;
	if (reader->doubt_count > HCCL_MAX_DOUBTS)
		shim_print("warning: rank table %.512s has %zu more such faults", path,
			   reader->doubt_count - HCCL_MAX_DOUBTS);
	if (*parser->other_device && shim_warn("rank table %.512s: %s", path, parser->other_device))
		return HCCL_ERROR(HCCL_E_UNAVAIL);
	return 0;
}

int hccl_read_rank_table(const char *path, uint32_t rank, uint32_t device,
			 struct hccl_rank_table *table)
{
	json_auto_t *root = NULL, *servers = json_object(), *devices = json_object();
	struct parser parser = {
		.table = table,
		.servers = servers,
		.devices = devices,
		.own_rank = rank,
		.own_device = device,
	};
	json_error_t error;
	struct stat status;
	int err;

	*table = (struct hccl_rank_table){ 0 };
	/* Every rank reads the table, which a pipe could give to only one of them. */
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return shim_fail(-EINVAL, "EI0004: rank table %.512s: not a regular file", path);
	if (shim_json_load(path, MAX_TABLE_BYTES, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL,
			   &root, &error))
		return shim_fail(-EINVAL, "EI0004: rank table %.512s: %s", path, shim_cause());
	table->addresses = json_object();
	if (read_contents(&parser, root))
		err = shim_fail(-EINVAL, "EI0014: rank table %.512s: %s", path, shim_cause());
	else
		err = warn(&parser, path);
	if (err)
		hccl_free_rank_table(table);
	return err;
}

void hccl_free_rank_table(struct hccl_rank_table *table)
{
	free(table->servers);
	json_decref(table->addresses);
}
