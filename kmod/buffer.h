/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef FERRY_BUFFER_H
#define FERRY_BUFFER_H

#include <linux/mm.h>
#include <linux/rwsem.h>

#include "share.h"
#include "waitlist.h"

enum ferry_buffer_kind {
	FERRY_ALLOCATED,
	FERRY_PINNED,
	FERRY_JOINED,
	FERRY_IMPORTED,
};

/*
 * Every buffer is contiguous in the kernel's address space, so that an
 * operation needs only @vaddr. The first byte is in pages[0].
 */
struct ferry_buffer {
	struct ferry_object object;
	void *vaddr;
	u64 length;
	bool read_only;
	bool mappable;
	bool revocable;
	bool revoked;
	enum ferry_buffer_kind kind;
	u32 device;
	struct page **pages;
	unsigned long nr_pages;
	/* A bit for each page that is not adjacent to the one before. An import uses its root's. */
	unsigned long *run_starts;

	union {
		struct {
			/* NULL if the caller was exempt from the limit. */
			const struct cred *payer;
			unsigned long charged;
		} pinned;
		struct {
			struct ferry_client *client;
			struct ferry_buffer **parts;
			unsigned int nr_parts;
		} joined;
		struct {
			/* Owns @pages and @vaddr, and is never itself an import. */
			struct ferry_buffer *backing;
			/*
			 * A revocable import holds its backing only while this is
			 * above zero: one until revocation, and one for each user.
			 */
			refcount_t uses;
			/* Orders page faults with revocation. */
			struct rw_semaphore map_lock;
			unsigned int map_slot;
		} import;
	};

	/* Waits on words, an import's included. */
	struct ferry_waitlist watchers;
	struct ferry_sharing sharing;
};

static inline struct ferry_buffer *to_buffer(struct ferry_object *object)
{
	return container_of(object, struct ferry_buffer, object);
}

static inline struct ferry_buffer *ferry_buffer_root(struct ferry_buffer *buffer)
{
	return buffer->kind == FERRY_IMPORTED ? buffer->import.backing : buffer;
}

static inline struct page **ferry_buffer_page(struct ferry_buffer *buffer, u64 offset)
{
	return &buffer->pages[(offset_in_page(buffer->vaddr) + offset) >> PAGE_SHIFT];
}

/* How many of the @length bytes at @offset lie in one run of adjacent frames. */
static inline size_t ferry_buffer_run(struct ferry_buffer *buffer, u64 offset, size_t length)
{
	size_t skip = offset_in_page(buffer->vaddr + offset);
	struct ferry_buffer *root = ferry_buffer_root(buffer);
	unsigned long first, end;

	if (skip + length <= PAGE_SIZE)
		return length;
	first = ferry_buffer_page(buffer, offset) - root->pages;
	end = find_next_bit(root->run_starts, first + PFN_UP(skip + length), first + 1);
	return min_t(size_t, length, (end - first) * PAGE_SIZE - skip);
}

/* Keep the pages in place until ferry_buffer_end_use(). Fails once they are revoked. */
static inline bool ferry_buffer_begin_use(struct ferry_buffer *buffer)
{
	return !buffer->revocable ||
	       (!READ_ONCE(buffer->revoked) && refcount_inc_not_zero(&buffer->import.uses));
}

static inline void ferry_buffer_end_use(struct ferry_buffer *buffer)
{
	if (buffer->revocable && refcount_dec_and_test(&buffer->import.uses))
		ferry_object_put_atomic(&buffer->import.backing->object);
}

/* buffer.c */
struct ferry_buffer *ferry_buffer_create(enum ferry_buffer_kind kind, u32 device, u64 length);
int ferry_buffer_add_handle(struct ferry_call *call, struct ferry_buffer *buffer,
			    unsigned int page_offset, int error, u32 *handle);
struct ferry_buffer *ferry_buffer_import(struct ferry_buffer *source, u64 offset, u64 length,
					 bool revocable);
int ferry_ioctl_buffer_alloc(struct ferry_call *call);
int ferry_ioctl_buffer_join(struct ferry_call *call);
int ferry_ioctl_buffer_copy(struct ferry_call *call);

/* buffer_pin.c */
void ferry_buffer_unpin(struct ferry_buffer *buffer);
unsigned long ferry_pinned_pages(void);
int ferry_ioctl_buffer_pin(struct ferry_call *call);

/* buffer_map.c */
int ferry_mapping_init(void);
void ferry_mapping_exit(void);
struct address_space *ferry_mapping(void);
void ferry_buffer_back_vma(struct ferry_buffer *buffer, struct vm_area_struct *vma);
int ferry_buffer_mmap(struct ferry_buffer *buffer, struct vm_area_struct *vma);
int ferry_buffer_make_revocable(struct ferry_buffer *import);
void ferry_buffer_revoke(struct ferry_buffer *import);

/* dmabuf.c */
int ferry_ioctl_buffer_export(struct ferry_call *call);

#endif /* FERRY_BUFFER_H */
