/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Shares: keys under which another file can import a buffer range or a counter.
 *
 * A share has a reference to the object that it exports, and lists its imports. It ends when its
 * own handle or that object's is destroyed. Imports outlive their share, but a revocable one
 * loses its pages then.
 *
 * One mutex, shares_lock in share.c, guards all of this. munmap() can take it, so it nests
 * inside the mmap lock. An import's map_lock nests inside it.
 */
#ifndef FERRY_SHARE_H
#define FERRY_SHARE_H

#include "private.h"

/* The part of a buffer or counter that shares use. shares_lock guards all of it. */
struct ferry_sharing {
	/* The shares that export this object and have not ended. */
	struct list_head shares;
	/* The object's handle is gone, so no new share may export it. */
	bool closed;

	/* The rest describes an import. This node is in its share's list until the share ends. */
	struct list_head import_node;
	/* The object that contains this struct, or NULL if that is not an import. */
	struct ferry_object *import;
	/* Listings show these: who imported it, to which device, and the share's link then. */
	struct pid *pid;
	kuid_t uid;
	u32 device;
	enum ferry_link link;
};

/* Set up the zeroed @sharing of a new buffer or counter. */
void ferry_sharing_init(struct ferry_sharing *sharing);

/* End the shares of an object whose handle is gone, and refuse new ones. Takes shares_lock. */
void ferry_sharing_close(struct ferry_sharing *sharing);

/*
 * If the object that is being released is an import, take it off its share's list, under
 * shares_lock. That cannot be done when it is closed, as its mappings must still be revoked.
 */
void ferry_sharing_release(struct ferry_sharing *sharing);

/* Add the shares that the caller may see, and their imports, to @listing. Takes shares_lock. */
void ferry_list_shares(struct ferry_listing *listing);

int ferry_ioctl_share_create(struct ferry_call *call);
int ferry_ioctl_share_config(struct ferry_call *call);
int ferry_ioctl_share_import(struct ferry_call *call);
int ferry_ioctl_peer_access(struct ferry_call *call);

#endif /* FERRY_SHARE_H */
