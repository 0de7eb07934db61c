// SPDX-License-Identifier: MIT
/* Prints ferry-smi's JSON values as tables for people. */

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "core/base/util.h"
#include "smi.h"

/* The text of one cell. It is returned by value, so that one printf() can take several. */
struct cell {
	char text[32];
};

static json_int_t number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* Returns a string or integer member as text, and "?" for a null or missing one. */
static struct cell field(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	struct cell cell = { "?" };

	if (json_is_string(value))
		snprintf(cell.text, sizeof(cell.text), "%s", json_string_value(value));
	else if (json_is_integer(value))
		snprintf(cell.text, sizeof(cell.text), "%lld", json_integer_value(value));
	return cell;
}

/* Returns a member that counts bytes as text, in the largest unit that it reaches. */
static struct cell size(const json_t *object, const char *key)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB" };
	double amount = (double)number(object, key);
	struct cell cell;
	size_t unit = 0;

	for (; amount >= 1024 && unit < ARRAY_SIZE(units) - 1; unit++)
		amount /= 1024;
	snprintf(cell.text, sizeof(cell.text), "%.*f %s", unit ? 1 : 0, amount, units[unit]);
	return cell;
}

static struct cell link_name(const char *name)
{
	struct cell cell = { "" };

	for (size_t i = 0; name[i] && i < sizeof(cell.text) - 1; i++)
		cell.text[i] = (char)toupper(name[i]);
	return cell;
}

/* Each sentence gets a line of its own. */
static void print_warning(const char *text)
{
	putchar('\n');
	for (const char *stop; (stop = strstr(text, ". ")); text = stop + 2)
		printf("%.*s.\n", (int)(stop - text), text);
	puts(text);
}

static void print_devices(const json_t *devices)
{
	const json_t *device;
	size_t i;

	printf("\n%-8s %-16s %12s %8s %12s %12s\n", "Device", "Name", "In use", "Buffers", "Free",
	       "Size");
	json_array_foreach(devices, i, device)
		printf("%-8lld %-16s %12s %8lld %12s %12s\n", number(device, "id"),
		       field(device, "name").text, size(device, "bytes").text,
		       number(device, "buffers"), size(device, "free_bytes").text,
		       size(device, "total_bytes").text);
}

static void print_processes(const json_t *processes)
{
	const json_t *process, *memory;
	size_t i, j;

	if (!json_array_size(processes)) {
		printf("\nNo processes\n");
		return;
	}
	printf("\n%-8s %-16s %-8s %s\n", "Process", "Name", "User", "Memory");
	json_array_foreach(processes, i, process) {
		const json_t *list = json_object_get(process, "memory");

		printf("%-8lld %-16s %-8lld ", number(process, "pid"), field(process, "name").text,
		       number(process, "uid"));
		json_array_foreach(list, j, memory)
			printf("%s%s on %s", j ? ", " : "", size(memory, "bytes").text,
			       field(memory, "device").text);
		puts(json_array_size(list) ? "" : "none");
	}
}

static void print_shares(const json_t *shares)
{
	const json_t *share, *importer;
	size_t i, j;

	if (!json_array_size(shares)) {
		printf("\nNo shares\n");
		return;
	}
	printf("\n%-8s %-8s %-8s %-7s %10s  %-5s %s\n", "Share", "Kind", "Exporter", "Device",
	       "Size", "Link", "Importers");
	json_array_foreach(shares, i, share) {
		const json_t *list = json_object_get(share, "importers");

		printf("%-8lld %-8s %-8lld %-7s %10s  %-5s ", number(share, "id"),
		       field(share, "kind").text, number(share, "pid"), field(share, "device").text,
		       number(share, "bytes") ? size(share, "bytes").text : "-",
		       link_name(field(share, "link").text).text);
		json_array_foreach(list, j, importer)
			printf("%s%s on %s (link %s)", j ? ", " : "", field(importer, "pid").text,
			       field(importer, "device").text,
			       link_name(field(importer, "link").text).text);
		puts(json_array_size(list) ? "" : "none");
	}
}

static void print_links(json_t *links)
{
	const json_t *link;
	const char *name;

	printf("\n%-8s %12s %12s\n", "Link", "Moved", "Transfers");
	json_object_foreach(links, name, link)
		printf("%-8s %12s %12lld\n", link_name(name).text, size(link, "bytes").text,
		       number(link, "operations"));
}

void smi_print_topology(const json_t *topology)
{
	const json_t *row, *path;
	size_t device, peer;

	printf("%-6s", "Device");
	for (peer = 0; peer < json_array_size(topology); peer++)
		printf("%5zu", peer);
	json_array_foreach(topology, device, row) {
		printf("\n%-6zu", device);
		json_array_foreach(row, peer, path)
			printf("%5s",
			       device == peer ? "X" : link_name(json_string_value(path)).text);
	}
	putchar('\n');
}

void smi_print_snapshot(const json_t *snapshot)
{
	const json_t *memory = json_object_get(snapshot, "memory");
	const json_t *warning = json_object_get(json_object_get(snapshot, "guard"), "warning");

	printf("Ferry, ABI %lld, product %s: %s of %s available, %lld objects\n",
	       number(snapshot, "abi_version"), field(snapshot, "product").text,
	       size(memory, "available_bytes").text, size(memory, "total_bytes").text,
	       number(snapshot, "objects"));
	if (json_is_string(warning))
		print_warning(json_string_value(warning));
	print_devices(json_object_get(snapshot, "devices"));
	print_processes(json_object_get(snapshot, "processes"));
	print_shares(json_object_get(snapshot, "shares"));
	print_links(json_object_get(snapshot, "links"));
	putchar('\n');
	smi_print_topology(json_object_get(snapshot, "topology"));
}
