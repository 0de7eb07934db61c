// SPDX-License-Identifier: MIT
/* The functions of <ferry/share.h>. */
#include "core/base/product.h"
#include "core/memory/ipc.h"
#include "core/memory/region.h"
#include "native/private.h"

static int parse_key(const char *text, struct shim_key *key)
{
	return text ? shim_key_from_text(text, key) : shim_fail(-EINVAL, "the key is NULL");
}

static int check_flags(uint32_t flags, uint32_t known)
{
	return flags & ~known ? shim_fail(-EINVAL, "unknown flags %#x", flags & ~known) : 0;
}

int ferry_export(void *address, size_t length, uint32_t flags, char key[FERRY_KEY_TEXT_BYTES])
{
	int err = check_flags(flags, FERRY_SHARE_ANY_PROCESS | FERRY_SHARE_PEER_ACCESS);
	struct shim_key made;

	if (!key)
		err = shim_fail(-EINVAL, "the key is NULL");
	if (!err)
		err = shim_memory_export(address, length, flags, &made);
	if (!err)
		shim_key_to_text(&made, key);
	return native_result(err);
}

int ferry_share_allow(const char *key, const int32_t *pids, size_t count)
{
	struct shim_key parsed;

	if (!pids && count)
		return native_result(shim_fail(-EINVAL, "the pids are NULL"));
	return native_result(parse_key(key, &parsed) ?: shim_share_allow(&parsed, pids, count));
}

int ferry_share_set_link(const char *key, enum ferry_link link)
{
	struct shim_key parsed;
	int err = native_check_link(link) ?: parse_key(key, &parsed);

	return native_result(err ?: shim_share_set_link(&parsed, link));
}

int ferry_import(const char *key, uint32_t device, uint32_t flags, void **address, size_t *length)
{
	struct shim_import_config config = { .device = device, .enable_peer_access = flags };
	struct shim_region region;
	struct shim_key parsed;
	int err = address ? parse_key(key, &parsed) : shim_fail(-EINVAL, "the address is NULL");

	if (!err)
		err = check_flags(flags, FERRY_IMPORT_ENABLE_PEER);
	if (!err && device != FERRY_DEVICE_HOST)
		err = shim_check_device(device);
	if (!err)
		err = shim_memory_import(&parsed, &config, address);
	if (!err && length && shim_region_find(*address, &region))
		*length = region.length;
	return native_result(err);
}

int ferry_share_close(const char *key)
{
	struct shim_key parsed;
	int err = key ? shim_any_key_from_text(key, &parsed) :
			shim_fail(-EINVAL, "the key is NULL");

	return native_result(err ?: shim_memory_close(&parsed, FERRY_DEVICE_HOST));
}
