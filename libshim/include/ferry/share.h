/* SPDX-License-Identifier: MIT */
/* Memory that one process exports under a key, and that others import. */
#ifndef FERRY_SHARE_H
#define FERRY_SHARE_H

#include <stddef.h>
#include <stdint.h>
#include <ferry/uapi.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * define FERRY_KEY_TEXT_BYTES - The size of a key, which is 64 characters and a NUL
 *
 * ACL's ``aclrtIpcMem`` calls use the same keys.
 */
#define FERRY_KEY_TEXT_BYTES 65

/**
 * ferry_export() - Export allocated memory under a new key
 * @address: the start of a page of an allocation
 * @length: the size in bytes, at least 1
 * @flags: %FERRY_SHARE_ANY_PROCESS if the key alone is to admit an importer, and
 *	%FERRY_SHARE_PEER_ACCESS if an import on another device is to need peer access
 * @key: receives the key
 *
 * Closing the key, freeing the memory or exiting revokes every import.
 *
 * Return: 0, or %-EINVAL if @address does not begin a page, or if the memory is pinned, imported,
 * virtual or read-only.
 */
int ferry_export(void *address, size_t length, uint32_t flags, char key[FERRY_KEY_TEXT_BYTES]);

/**
 * ferry_share_allow() - Add processes to those that may import a key
 * @key: a key that this process exported
 * @pids: the processes, each by the ``out_host_pid`` that ferry_get_info() gives it
 * @count: how many there are
 *
 * Return: 0, %-ENOKEY if the key is unknown or has ended, %-EPERM if another process exported it,
 * %-EALREADY if it has %FERRY_SHARE_ANY_PROCESS, or %-ENOSPC if the allow-list is full.
 */
int ferry_share_allow(const char *key, const int32_t *pids, size_t count);

/**
 * ferry_share_set_link() - Choose the link that later imports of a key use
 * @key: a key that this process exported
 * @link: any link but %FERRY_LINK_NONE
 *
 * The choice applies only between the two dies of a package, where the default is SIO.
 *
 * Return: 0, %-ENOKEY if the key is unknown or has ended, or %-EPERM if another process
 * exported it.
 */
int ferry_share_set_link(const char *key, enum ferry_link link);

/**
 * ferry_import() - Map the pages that a key stands for
 * @key: the key
 * @device: the importing device, or %FERRY_DEVICE_HOST
 * @flags: 0, or %FERRY_IMPORT_ENABLE_PEER to enable peer access in both directions
 * @address: receives the first byte
 * @length: receives the size in bytes, and may be NULL
 *
 * Importing a key again on the same device gives the same address, and needs one more close.
 *
 * Return: 0, %-ENOKEY if the key is unknown or has ended, %-EMEDIUMTYPE if it is a notify's or an
 * event's, %-EACCES if the process is not allowed, or %-EHOSTUNREACH if peer access is missing.
 */
int ferry_import(const char *key, uint32_t device, uint32_t flags, void **address, size_t *length);

/**
 * ferry_share_close() - Close one import of a key or, if this process has none, end its export
 * @key: the key
 *
 * Closing the last import unmaps it, and queued work is then treated as by ferry_free().
 *
 * Return: 0, or %-ENOKEY if this process has neither an import nor an export of the key.
 */
int ferry_share_close(const char *key);

#ifdef __cplusplus
}
#endif

#endif
