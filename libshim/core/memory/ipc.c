// SPDX-License-Identifier: MIT
/*
 * The lists of memory that this process has exported or imported by key.
 *
 * They have a lock each, because closing an import frees a region, and freeing a region ends its
 * exports.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/fork.h"
#include "core/base/observer.h"
#include "core/device/ioctl.h"
#include "core/memory/alloc.h"
#include "core/memory/ipc.h"

struct export_entry {
	LIST_ENTRY(export_entry) link;
	struct shim_key key;
	struct shim_region region; /* the whole allocation */
	uint32_t share;
	uint32_t flags;
	bool once; /* made by shim_memory_export_once() */
};

struct import_entry {
	LIST_ENTRY(import_entry) link;
	struct shim_key key;
	struct shim_import_config config;
	void *address;
	uint64_t opens;
};

static SHIM_PER_PROCESS pthread_mutex_t exports_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, export_entry) exports;
static SHIM_PER_PROCESS pthread_mutex_t imports_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, import_entry) imports;

static bool same_key(const struct shim_key *a, const struct shim_key *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static int check_exportable(const struct shim_region *region, void *address, size_t length)
{
	size_t page = region->flags & SHIM_REGION_HUGE ? SHIM_HUGE_PAGE_BYTES :
							 (size_t)getpagesize();
	size_t offset = (char *)address - (char *)region->base;

	if (region->kind == SHIM_MEMORY_IMPORT)
		return shim_fail(-EINVAL, "%p is imported memory, which only its owner can export",
				 address);
	if (region->kind == SHIM_MEMORY_MAPPING)
		return shim_fail(-EINVAL, "%p is mapped virtual memory; share its handle instead",
				 address);
	if (region->kind == SHIM_MEMORY_PINNED)
		return shim_fail(-EINVAL, "%p is registered host memory, not an allocation",
				 address);
	if (region->flags & SHIM_REGION_READ_ONLY)
		return shim_fail(-EINVAL, "%p is read-only memory", address);
	if (offset % page)
		return shim_fail(
			-EINVAL,
			"%p is not aligned: it is %zu bytes into an allocation whose pages have %zu bytes",
			address, offset, page);
	if (!length)
		return shim_fail(-EINVAL, "the length is 0");
	if (length > region->length - offset)
		return shim_fail(-ERANGE,
				 "%zu bytes at offset %zu run beyond the allocation of %zu bytes",
				 length, offset, region->length);
	return 0;
}

static int find_allocation(void *address, struct shim_region *region)
{
	if (shim_region_expect(address, region))
		return 0;
	return shim_fail(-EFAULT, "%p is in no allocation: it is host memory, or was freed",
			 address);
}

/* The caller has held exports_lock since it found @region, so a free cannot miss this export. */
static int add_export(const struct shim_region *region, void *address, size_t length,
		      uint32_t flags, bool once, struct shim_key *key)
{
	struct ferry_share_create args = {
		.flags = flags | FERRY_SHARE_REVOCABLE,
		.handle = region->handle,
		.offset = (char *)address - (char *)region->base,
		.length = length,
	};
	struct export_entry *entry;
	int err = check_exportable(region, address, length) ?: shim_share_create(&args, key);

	if (err)
		return err;
	entry = malloc(sizeof(*entry));
	if (!entry) {
		shim_sys_destroy(args.out_handle);
		return shim_no_memory();
	}
	*entry = (struct export_entry){
		.key = *key,
		.region = *region,
		.share = args.out_handle,
		.flags = flags,
		.once = once,
	};
	LIST_INSERT_HEAD(&exports, entry, link);
	return 0;
}

int shim_memory_export(void *address, size_t length, uint32_t flags, struct shim_key *key)
{
	SHIM_LOCKED(&exports_lock);
	struct shim_region region;

	return find_allocation(address, &region) ?:
		       add_export(&region, address, length, flags, false, key);
}

int shim_memory_export_once(void *address, uint32_t flags, struct shim_key *key)
{
	SHIM_LOCKED(&exports_lock);
	const struct export_entry *entry;
	struct shim_region region;
	int err = find_allocation(address, &region);

	if (err)
		return err;
	LIST_FOREACH(entry, &exports, link) {
		if (entry->once && entry->region.handle == region.handle && entry->flags == flags) {
			*key = entry->key;
			return 0;
		}
	}
	return add_export(&region, region.base, region.length, flags, true, key);
}

static void end_export(struct export_entry *entry)
{
	LIST_REMOVE(entry, link);
	shim_sys_destroy(entry->share);
	free(entry);
}

/* Ends the exports of the buffer @handle or, if that is zero, of all that @owner has on @device. */
static void end_exports(uint32_t handle, uint32_t device, const void *owner)
{
	SHIM_LOCKED(&exports_lock);

	for (struct export_entry *entry = LIST_FIRST(&exports), *next; entry; entry = next) {
		const struct shim_region *region = &entry->region;

		next = LIST_NEXT(entry, link);
		if (handle ? region->handle == handle :
			     region->device == device && region->owner == owner)
			end_export(entry);
	}
}

static int end_export_of_key(const struct shim_key *key)
{
	SHIM_LOCKED(&exports_lock);
	struct export_entry *entry;

	LIST_FOREACH(entry, &exports, link) {
		if (same_key(&entry->key, key)) {
			end_export(entry);
			return 0;
		}
	}
	return shim_fail(
		-ENOKEY,
		"unknown key: this process neither exported nor imported it, has closed it already, or has freed its memory");
}

static void end_exports_of_region(const struct shim_region *region)
{
	if (region->kind & (SHIM_MEMORY_DEVICE | SHIM_MEMORY_HOST))
		end_exports(region->handle, 0, NULL);
}

SHIM_CONSTRUCTOR(watch_exported_regions)
{
	shim_observe(region_removed, end_exports_of_region);
}

/* Returns the key's import on @device, or else any other import of the key, or NULL. */
static struct import_entry *find_import(const struct shim_key *key, uint32_t device)
{
	struct import_entry *entry, *other = NULL;

	LIST_FOREACH(entry, &imports, link) {
		if (!same_key(&entry->key, key))
			continue;
		if (entry->config.device == device)
			return entry;
		other = entry;
	}
	return other;
}

static int map_import(const struct shim_key *key, const struct shim_import_config *config,
		      const struct ferry_share_import *share, void **address)
{
	struct import_entry *entry = malloc(sizeof(*entry));
	struct shim_region region = {
		.length = share->out_length,
		.handle = share->out_handle,
		.device = share->out_device,
		.kind = SHIM_MEMORY_IMPORT,
		.link = shim_import_link(config->device, share->out_device, share->out_link),
		.flags = config->region_flags | (share->out_mappable ? 0 : SHIM_REGION_UNMAPPED),
		.owner = config->owner,
	};
	int err = entry ? shim_region_map(&region) : shim_no_memory();

	if (err) {
		shim_sys_destroy(share->out_handle);
		free(entry);
		return err;
	}
	*entry = (struct import_entry){
		.key = *key, .config = *config, .address = region.base, .opens = 1
	};
	LIST_INSERT_HEAD(&imports, entry, link);
	*address = region.base;
	return 0;
}

int shim_memory_import(const struct shim_key *key, const struct shim_import_config *config,
		       void **address)
{
	struct ferry_share_import share = {
		.flags = config->enable_peer_access ? FERRY_IMPORT_ENABLE_PEER : 0,
		.device = config->device,
	};
	struct import_entry *entry;
	/* A repeat asks too, because only the driver knows whether the share still lasts. */
	int err = shim_share_import(key, &share);

	if (err)
		return err;

	SHIM_LOCKED(&imports_lock);
	entry = find_import(key, config->device);
	if (!entry || entry->config.device != config->device)
		return map_import(key, config, &share, address);
	shim_sys_destroy(share.out_handle);
	entry->opens++;
	*address = entry->address;
	return 0;
}

static int unmap_import(struct import_entry *entry)
{
	int err = shim_free(entry->address, SHIM_MEMORY_IMPORT);

	if (err)
		return err;
	LIST_REMOVE(entry, link);
	free(entry);
	return 0;
}

static int drop_import(struct import_entry *entry)
{
	if (entry->opens == 1)
		return unmap_import(entry);
	entry->opens--;
	return 0;
}

int shim_memory_close(const struct shim_key *key, uint32_t device)
{
	struct import_entry *entry;

	SHIM_LOCKED(&imports_lock);
	entry = find_import(key, device);
	return entry ? drop_import(entry) : end_export_of_key(key);
}

int shim_memory_close_import(void *address)
{
	struct import_entry *entry;

	SHIM_LOCKED(&imports_lock);
	LIST_FOREACH(entry, &imports, link)
		if (entry->address == address)
			return drop_import(entry);
	return shim_fail(-EFAULT, "no import starts at %p", address);
}

void shim_memory_close_all(uint32_t device, const void *owner)
{
	struct import_entry *entry, *next;

	SHIM_LOCKED(&imports_lock);
	for (entry = LIST_FIRST(&imports); entry; entry = next) {
		next = LIST_NEXT(entry, link);
		if (entry->config.device == device && entry->config.owner == owner &&
		    unmap_import(entry))
			shim_print("an import stays open: %s", shim_cause());
	}
	end_exports(0, device, owner);
}
