/* SPDX-License-Identifier: MIT */
/* Memory that processes export and import by key. */
#ifndef SHIM_CORE_MEMORY_IPC_H
#define SHIM_CORE_MEMORY_IPC_H

#include "core/device/share.h"

/*
 * Exports part of an allocation under a new key, until shim_memory_close() or until it is freed.
 * @flags are enum ferry_share_flags bits; the share is always revocable. -EFAULT: unknown memory.
 * -ERANGE: it ends outside. -EINVAL: it is not allocated, is read-only, or starts within a page.
 */
int shim_memory_export(void *address, size_t length, uint32_t flags, struct shim_key *key);

/*
 * Exports the whole allocation that holds @address. A repeat with the same flags gives the same
 * key. That is never a key from shim_memory_export(), whose caller may close it at any time.
 */
int shim_memory_export_once(void *address, uint32_t flags, struct shim_key *key);

struct shim_import_config {
	uint32_t device; /* or FERRY_DEVICE_HOST */
	bool enable_peer_access;
	uint32_t region_flags; /* enum shim_region_flags bits */
	void *owner; /* of the region */
};

/*
 * Maps a share as a SHIM_MEMORY_IMPORT region. Importing it again on the same device gives the same
 * address, and needs one more close. Fails as shim_share_import() does.
 */
int shim_memory_import(const struct shim_key *key, const struct shim_import_config *config,
		       void **address);

/*
 * Drops one import of the key, the one on @device if there are several. If there is none, it ends
 * the export, which revokes every import. -ENOKEY: this process has neither.
 */
int shim_memory_close(const struct shim_key *key, uint32_t device);

/* Drops one import, by its address. -EFAULT: no import starts there. */
int shim_memory_close_import(void *address);

/* Ends all exports of, and all imports into, regions of one owner on one device. */
void shim_memory_close_all(uint32_t device, const void *owner);

#endif
