/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Shares: keys under which another file can import a buffer range or a counter.
 *
 * A share has a reference to the object that it exports, and lists its imports. It ends when its
 * own handle or that object's is destroyed. Imports outlive their share, but a revocable one
 * loses its pages then.
 *
 * Each share has a mutex. munmap() can take it, so it nests inside the mmap lock. Inside it nest an
 * import's map_lock, the spinlock of the table of keys, and that of a struct ferry_sharing. A share
 * that can be reached under either spinlock has not ended, so its handle still has a reference.
 */
#ifndef FERRY_SHARE_H
#define FERRY_SHARE_H

#include "private.h"

/* The part of a buffer or counter that shares use. */
struct ferry_sharing {
	spinlock_t lock; /* guards the next three fields */
	/* The shares that export this object and have not ended. */
	struct list_head shares;
	/* The object's handle is gone, so no new share may export it. */
	bool closed;
	/* The share that this object was imported from, until that ends. */
	struct ferry_share *source;

	/* The rest describes an import. This node is in the list of @source. */
	struct list_head import_node;
	/* The object that contains this struct, or NULL if that is not an import. */
	struct ferry_object *import;
	/* Who imported it, with a reference; to which device; and the share's link then. */
	struct ferry_client *client;
	u32 device;
	enum ferry_link link;
};

/* Set up the zeroed @sharing of a new buffer or counter. */
void ferry_sharing_init(struct ferry_sharing *sharing);

/* End the shares of an object whose handle is gone, and refuse new ones. May sleep. */
void ferry_sharing_close(struct ferry_sharing *sharing);

/*
 * If the object that is being released is an import, take it off its share's list. That cannot be
 * done when it is closed, as its mappings must still be revoked. May sleep.
 */
void ferry_sharing_release(struct ferry_sharing *sharing);

/* Add a share of the process @pid and its imports to @listing, unless it has ended. May sleep. */
void ferry_share_list(struct ferry_object *object, struct ferry_listing *listing, pid_t pid);

int ferry_ioctl_share_create(struct ferry_call *call);
int ferry_ioctl_share_config(struct ferry_call *call);
int ferry_ioctl_share_import(struct ferry_call *call);
int ferry_ioctl_peer_access(struct ferry_call *call);

#endif /* FERRY_SHARE_H */
