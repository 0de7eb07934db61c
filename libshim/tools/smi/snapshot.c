// SPDX-License-Identifier: MIT
/* Gathers what the driver shows into one JSON value, from which both outputs are made. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/error.h"
#include "core/base/product.h"
#include "core/device/ioctl.h"
#include "core/memory/capacity.h"
#include "core/memory/guard.h"
#include "core/memory/region.h"
#include "smi.h"

static json_t *device_or_host(uint32_t device)
{
	return device == FERRY_DEVICE_HOST ? json_string("host") : json_integer(device);
}

/* A process chooses its own name, so anything but printable ASCII is replaced. */
static json_t *process_name(int pid)
{
	char path[32], name[32] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	file = fopen(path, "re");
	if (file) {
		if (!fgets(name, sizeof(name), file))
			name[0] = '\0';
		fclose(file);
	}
	name[strcspn(name, "\n")] = '\0';
	for (char *c = name; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	return json_string(name);
}

static json_t *describe_device(uint32_t device, json_int_t bytes, json_int_t buffers)
{
	struct shim_capacity capacity;

	if (shim_peek_capacity(device, &capacity))
		return NULL;
	return json_pack("{si ss sI sI sI sI sI}", "id", device, "name", shim_product()->soc_name,
			 "bytes", bytes, "buffers", buffers, "total_bytes",
			 (json_int_t)capacity.total, "used_bytes", (json_int_t)capacity.used,
			 "free_bytes", (json_int_t)capacity.free);
}

static json_t *list_devices(const struct ferry_memory_entry *entries, uint32_t count)
{
	json_int_t bytes[FERRY_MAX_DEVICES] = { 0 }, buffers[FERRY_MAX_DEVICES] = { 0 };
	uint32_t shown = shim_device_count();
	json_t *devices = json_array();

	for (uint32_t i = 0; i < count; i++) {
		uint32_t device = entries[i].device;

		if (device >= FERRY_MAX_DEVICES)
			continue;
		bytes[device] += (json_int_t)entries[i].bytes;
		buffers[device] += entries[i].buffers;
		/* Another process may see more devices than this one. */
		if (device >= shown)
			shown = device + 1;
	}
	for (uint32_t device = 0; device < shown; device++)
		json_array_append_new(devices,
				      describe_device(device, bytes[device], buffers[device]));
	return devices;
}

/* The driver lists each open file's devices together, and the host last. */
static json_t *list_processes(const struct ferry_memory_entry *entries, uint32_t count)
{
	json_t *processes = json_array(), *memory = json_array();

	for (uint32_t i = 0; i < count; i++) {
		const struct ferry_memory_entry *entry = &entries[i];

		if (entry->buffers)
			json_array_append_new(memory, json_pack("{so sI si}", "device",
								device_or_host(entry->device),
								"bytes", (json_int_t)entry->bytes,
								"buffers", entry->buffers));
		if (entry->device != FERRY_DEVICE_HOST)
			continue;
		json_array_append_new(processes,
				      json_pack("{si sI so so}", "pid", entry->pid, "uid",
						(json_int_t)entry->uid, "name",
						process_name(entry->pid), "memory", memory));
		memory = json_array();
	}
	json_decref(memory);
	return processes;
}

static json_t *describe_import(const struct ferry_share_entry *entry)
{
	enum ferry_link link =
		shim_import_link(entry->importer_device, entry->device, entry->importer_link);

	return json_pack("{so so ss}", "pid",
			 entry->importer_pid ? json_integer(entry->importer_pid) : json_null(),
			 "device", device_or_host(entry->importer_device), "link",
			 shim_link_name(link));
}

static json_t *list_shares(const struct ferry_share_entry *entries, uint32_t count)
{
	json_t *shares = json_array(), *importers = NULL;

	for (uint32_t i = 0; i < count; i++) {
		const struct ferry_share_entry *entry = &entries[i];

		if (!i || entry->id != entry[-1].id) {
			importers = json_array();
			json_array_append_new(
				shares,
				json_pack("{sI ss si so sI ss so}", "id", (json_int_t)entry->id,
					  "kind", entry->length ? "memory" : "counter", "pid",
					  entry->pid, "device", device_or_host(entry->device),
					  "bytes", (json_int_t)entry->length, "link",
					  shim_link_name(entry->link), "importers", importers));
		}
		if (entry->imported)
			json_array_append_new(importers, describe_import(entry));
	}
	return shares;
}

static json_t *list_links(const struct ferry_stats *stats)
{
	json_t *links = json_object();

	for (int link = FERRY_LINK_SIO; link < FERRY_LINKS; link++)
		json_object_set_new(links, shim_link_name(link),
				    json_pack("{sI sI}", "bytes",
					      (json_int_t)stats->out_link_bytes[link], "operations",
					      (json_int_t)stats->out_link_ops[link]));
	return links;
}

static json_t *describe_guard(void)
{
	static const char warning[] =
		"The guard on device memory is off, because this machine has no protection keys. "
		"Host code that touches device memory will work here, and crash with a card. "
		"FERRY_CHECK=1 finds such code.";
	bool available = shim_guard_is_available();

	return json_pack("{sb ss?}", "available", available, "warning", available ? NULL : warning);
}

static const char *path_name(uint32_t device, uint32_t peer)
{
	if (device == peer)
		return "self";
	if (!shim_has_direct_path(device, peer))
		return shim_link_name(FERRY_LINK_ROCE);
	return shim_link_name(shim_link_between(device, peer));
}

json_t *smi_topology(void)
{
	json_t *rows = json_array();

	for (uint32_t device = 0; device < shim_device_count(); device++) {
		json_t *row = json_array();

		for (uint32_t peer = 0; peer < shim_device_count(); peer++)
			json_array_append_new(row, json_string(path_name(device, peer)));
		json_array_append_new(rows, row);
	}
	return rows;
}

json_t *smi_snapshot(void)
{
	void *memory = NULL, *shares = NULL;
	uint32_t memory_count, share_count;
	struct ferry_stats stats = { 0 };
	struct ferry_info info;
	json_t *snapshot = NULL;

	if (shim_read_info(&info) || shim_sys_stats(&stats) ||
	    shim_list(FERRY_LIST_MEMORY, 0, sizeof(struct ferry_memory_entry), &memory,
		      &memory_count) ||
	    shim_list(FERRY_LIST_SHARES, 0, sizeof(struct ferry_share_entry), &shares,
		      &share_count))
		goto out;

	snapshot = json_pack("{ss si sI s{sI sI sI} so so so so so so}", "product",
			     shim_product()->name, "abi_version", info.out_abi_version, "objects",
			     (json_int_t)stats.out_objects, "memory", "total_bytes",
			     (json_int_t)info.out_memory_total, "available_bytes",
			     (json_int_t)info.out_memory_available, "pinned_pages",
			     (json_int_t)stats.out_pinned_pages, "devices",
			     list_devices(memory, memory_count), "processes",
			     list_processes(memory, memory_count), "shares",
			     list_shares(shares, share_count), "links", list_links(&stats),
			     "topology", smi_topology(), "guard", describe_guard());
	if (!snapshot)
		shim_set_cause("out of memory");
out:
	free(memory);
	free(shares);
	return snapshot;
}
