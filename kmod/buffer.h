/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Buffers: the memory that operations read and write.
 *
 * A buffer is an array of pages that is also contiguous in the kernel's address space, so an
 * operation needs only @vaddr. An import is a view into another buffer, called its root. Any
 * other buffer is its own root.
 *
 * A reference normally keeps the pages in place. The exporter of a revocable import can take
 * them back, so code that touches the pages of any buffer also brackets that with
 * ferry_buffer_begin_use() and ferry_buffer_end_use(). Page faults take the import's map_lock
 * instead, which nests inside the mmap lock and a share's lock.
 */
#ifndef FERRY_BUFFER_H
#define FERRY_BUFFER_H

#include <linux/mm.h>
#include <linux/rwsem.h>

#include "share.h"
#include "waitlist.h"

enum ferry_buffer_kind {
	FERRY_ALLOCATED,	/* pages that the driver allocated */
	FERRY_PINNED,		/* a process's own pages */
	FERRY_JOINED,		/* the pages of several buffers, one after another */
	FERRY_IMPORTED,		/* a range of another buffer, obtained through a share */
};

struct ferry_buffer {
	struct ferry_object object;
	/* The first byte. It lies in pages[0], but need not begin that page. */
	void *vaddr;
	u64 length;
	bool read_only;
	/* The driver allocated the pages and @vaddr begins one, so user space may map them. */
	bool mappable;
	/* Only an import can be revocable. @revoked is set once, under its map_lock. */
	bool revocable;
	bool revoked;
	enum ferry_buffer_kind kind;
	u32 device;
	struct page **pages;
	unsigned long nr_pages;
	/*
	 * Has a bit for each page that does not physically follow the one before. It is NULL for
	 * a single page, and for an import, which uses its root's.
	 */
	unsigned long *run_starts;

	union {
		/* The machine that counts an allocated buffer, or NULL. */
		struct ferry_machine *machine;
		struct {
			/* Its user is charged @charged pages. NULL means that nobody is. */
			const struct cred *payer;
			unsigned long charged;
		} pinned;
		struct {
			/* The buffer has a reference to the client and to each part. */
			struct ferry_client *client;
			struct ferry_buffer **parts;
			unsigned int nr_parts;
		} joined;
		struct {
			/* The root, which owns @pages and @vaddr and is never an import. */
			struct ferry_buffer *backing;
			/*
			 * A revocable import drops its reference to @backing when this reaches
			 * zero. It counts each use, plus one until the revocation.
			 */
			refcount_t uses;
			/* Keeps a page fault from mapping a page after the revocation. */
			struct rw_semaphore map_lock;
			/* Says where a revocable import's mappings lie; see buffer_map.c. */
			unsigned int map_slot;
		} import;
	};

	/* The WAITs on words of this buffer. Those on an import are parked on its root. */
	struct ferry_waitlist watchers;
	struct ferry_sharing sharing;
};

static inline struct ferry_buffer *to_buffer(struct ferry_object *object)
{
	return container_of(object, struct ferry_buffer, object);
}

/* Return the buffer that owns the pages: an import's backing, or else @buffer itself. */
static inline struct ferry_buffer *ferry_buffer_root(struct ferry_buffer *buffer)
{
	return buffer->kind == FERRY_IMPORTED ? buffer->import.backing : buffer;
}

/* Return the entry of the page array in which the byte at @offset lies. */
static inline struct page **ferry_buffer_page(struct ferry_buffer *buffer, u64 offset)
{
	return &buffer->pages[(offset_in_page(buffer->vaddr) + offset) >> PAGE_SHIFT];
}

/* Return how many of the @length bytes at @offset are physically contiguous with the first. */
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

/*
 * Keep the pages in place until ferry_buffer_end_use(). Return false if they are revoked. The
 * caller has a reference to @buffer throughout. Both calls serve any context.
 */
static inline bool ferry_buffer_begin_use(struct ferry_buffer *buffer)
{
	return !buffer->revocable ||
	       (!READ_ONCE(buffer->revoked) && refcount_inc_not_zero(&buffer->import.uses));
}

/* End a use that ferry_buffer_begin_use() granted. Any context. */
static inline void ferry_buffer_end_use(struct ferry_buffer *buffer)
{
	if (buffer->revocable && refcount_dec_and_test(&buffer->import.uses))
		ferry_object_put_atomic(&buffer->import.backing->object);
}

/* buffer.c */

/* Return a buffer with one reference and no pages yet, or NULL if memory is short. */
struct ferry_buffer *ferry_buffer_create(enum ferry_buffer_kind kind, u32 device, u64 length);

/*
 * Finish a new buffer that is not an import: map its pages into the kernel, with the first byte
 * at @page_offset, and pass it to ferry_call_add_handle(). @error is the result of gathering the
 * pages. If it is not zero, the buffer is dropped and @error is returned. This always takes over
 * the caller's reference. May sleep.
 */
int ferry_buffer_add_handle(struct ferry_call *call, struct ferry_buffer *buffer,
			    unsigned int page_offset, int error, u32 *handle);

/*
 * Return a new view of a range of @source, with one reference, or an ERR_PTR(). The caller has a
 * reference to @source, which is not revocable, and has checked the range. May sleep.
 */
struct ferry_buffer *ferry_buffer_import(struct ferry_buffer *source, u64 offset, u64 length,
					 bool revocable);

int ferry_ioctl_buffer_alloc(struct ferry_call *call);
int ferry_ioctl_buffer_join(struct ferry_call *call);
int ferry_ioctl_buffer_copy(struct ferry_call *call);

/* buffer_pin.c */

/* Unpin the pages of a pinned buffer that is being released, and refund its charge. May sleep. */
void ferry_buffer_unpin(struct ferry_buffer *buffer);

/* Return how many pages are pinned in the whole driver. */
unsigned long ferry_pinned_pages(void);

int ferry_ioctl_buffer_pin(struct ferry_call *call);

/* buffer_map.c */

/* These create, destroy and return the one address space that all open files share. */
int ferry_mapping_init(void);
void ferry_mapping_exit(void);
struct address_space *ferry_mapping(void);

/*
 * Prepare a mapping that is not a buffer's, and whose pages the caller inserts at once. It cannot
 * grow, no child inherits it, and no revocation unmaps it.
 */
void ferry_prepare_fixed_vma(struct vm_area_struct *vma);

/*
 * Make @vma show @buffer from page @vma->vm_pgoff on; pages are mapped as they are touched. The
 * mapping takes its own reference. The caller holds the mmap lock, and has checked the range.
 */
void ferry_buffer_back_vma(struct ferry_buffer *buffer, struct vm_area_struct *vma);

/*
 * Serve mmap() of @buffer, from its first page. Return -EPERM if it is not mappable, -ERANGE if
 * @vma is longer than it, or -EKEYREVOKED.
 */
int ferry_buffer_mmap(struct ferry_buffer *buffer, struct vm_area_struct *vma);

/* Make a new import revocable, before anybody else sees it. Return zero or an errno. May sleep. */
int ferry_buffer_make_revocable(struct ferry_buffer *import);

/*
 * Take the pages from a revocable import, which must happen exactly once. Its mappings then
 * raise SIGBUS and no new use begins. This does not wait for the uses that have begun, which
 * keep the pages until they end, and returns true if there are any. Takes map_lock, and may sleep.
 */
bool ferry_buffer_revoke(struct ferry_buffer *import);

/* dmabuf.c */
int ferry_ioctl_buffer_export(struct ferry_call *call);

#endif /* FERRY_BUFFER_H */
