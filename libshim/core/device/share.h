/* SPDX-License-Identifier: MIT */
/*
 * Shares. A share lets other processes reach a buffer or a counter by a random key. Whoever has the
 * key may import it, if the share's allow-list admits them, so no message ever shows a key.
 */
#ifndef SHIM_CORE_DEVICE_SHARE_H
#define SHIM_CORE_DEVICE_SHARE_H

#include <ferry/share.h>

#include "core/base/util.h"

struct shim_key {
	uint8_t bytes[FERRY_KEY_BYTES];
};

/*
 * This travels beside a key, and tells on which host it was made. It only improves a message, so a
 * key works without one. Zeros and stray bytes fail the check, and count as no mark.
 */
struct shim_host_mark {
	uint8_t host[4];
	uint8_t check[3];
};

/* Returns the mark for a key of this host. */
struct shim_host_mark shim_key_mark(const struct shim_key *key);

/* Fails with -ENOKEY if the mark shows that the key is another host's. */
int shim_key_check_host(const struct shim_key *key, struct shim_host_mark mark);

/* Writes a key and its mark as 64 printable characters and a NUL. */
void shim_key_to_text(const struct shim_key *key, char text[FERRY_KEY_TEXT_BYTES]);

/*
 * Reads it back. -EINVAL: the text is empty or too long. -ENOKEY: it is damaged, not a key, or
 * another host's.
 */
int shim_key_from_text(const char *text, struct shim_key *key);

/* Does that whatever the host, for a close, which must work after the share has ended. */
int shim_any_key_from_text(const char *text, struct shim_key *key);

/* Makes a share as FERRY_IOCTL_SHARE_CREATE does, and gives its key. */
int shim_share_create(struct ferry_share_create *args, struct shim_key *key);

/*
 * Imports a share as FERRY_IOCTL_SHARE_IMPORT does. The caller fills in @args, but for the key.
 * -ENOKEY: the share has ended. -EMEDIUMTYPE: it is of the other kind. -EACCES: the allow-list
 * lacks this process. -EHOSTUNREACH: the two devices have no peer access.
 */
int shim_share_import(const struct shim_key *key, struct ferry_share_import *args);

/*
 * Add processes to a share's allow-list, and set the link that later imports use. -ENOKEY: the
 * share has ended. -EPERM: it is another's. -EALREADY: it admits everybody. -ENOSPC: the list is
 * full.
 */
int shim_share_allow(const struct shim_key *key, const int32_t *pids, size_t count);
int shim_share_set_link(const struct shim_key *key, enum ferry_link link);

/* Tells whether a share of this process has an import now. */
bool shim_share_is_imported(const struct shim_key *key);

/* Tells whether the driver has no share with this key. */
bool shim_share_is_unknown(const struct shim_key *key);

/* Tells whether this process exported the key, and the share still lasts. */
bool shim_share_is_own(const struct shim_key *key);

#endif
