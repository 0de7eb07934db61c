// SPDX-License-Identifier: GPL-2.0-only
/* Buffers: allocating, joining and importing them, and copying to and from user memory. */

#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "buffer.h"

/* Runs of this order can be mapped huge, and make few segments for block I/O. */
#define LARGEST_ORDER 9U

static void close_buffer(struct ferry_object *object)
{
	ferry_sharing_close(&to_buffer(object)->sharing);
}

static void free_allocated(struct ferry_buffer *buffer)
{
	unsigned long i;

	for (i = 0; i < buffer->nr_pages; i++) {
		put_page(buffer->pages[i]);
		if (!(i % SZ_1K))
			cond_resched();
	}
	ferry_machine_refund(buffer->machine, buffer->device, PFN_UP(buffer->length));
}

static void free_joined(struct ferry_buffer *buffer)
{
	unsigned int i;

	for (i = 0; i < buffer->joined.nr_parts; i++)
		ferry_object_put(&buffer->joined.parts[i]->object);
	kvfree(buffer->joined.parts);
	atomic_long_sub(buffer->nr_pages, &buffer->joined.client->user->joined_pages);
	ferry_client_put(buffer->joined.client);
}

static void release_buffer(struct ferry_object *object)
{
	struct ferry_buffer *buffer = to_buffer(object);

	ferry_sharing_release(&buffer->sharing);
	if (buffer->kind == FERRY_IMPORTED) {
		if (!buffer->revocable)
			ferry_object_put(&buffer->import.backing->object);
		else if (!buffer->revoked)
			ferry_buffer_revoke(buffer);
		return;
	}

	if (is_vmalloc_addr(buffer->vaddr))
		vunmap(PTR_ALIGN_DOWN(buffer->vaddr, PAGE_SIZE));
	if (buffer->kind == FERRY_ALLOCATED)
		free_allocated(buffer);
	else if (buffer->kind == FERRY_PINNED)
		ferry_buffer_unpin(buffer);
	else
		free_joined(buffer);
	kvfree(buffer->run_starts);
	kvfree(buffer->pages);
}

static const struct ferry_object_ops buffer_ops = {
	.type = FERRY_BUFFER,
	.close = close_buffer,
	.release = release_buffer,
};

struct ferry_buffer *ferry_buffer_create(enum ferry_buffer_kind kind, u32 device, u64 length)
{
	struct ferry_buffer *buffer = ferry_object_alloc(sizeof(*buffer), &buffer_ops);

	if (!buffer)
		return NULL;
	buffer->kind = kind;
	buffer->device = device;
	buffer->length = length;
	ferry_waitlist_init(&buffer->watchers);
	ferry_sharing_init(&buffer->sharing);
	return buffer;
}

/*
 * Even physically contiguous pages get a new mapping, because the direct map has two faults. A
 * user copy there may not cross the end of a large folio. And two large runs are aligned alike
 * there, so a copy between them thrashes a direct-mapped TLB such as QEMU's.
 */
static void *map_in_kernel(struct ferry_buffer *buffer)
{
	if (buffer->nr_pages == 1)
		return page_address(buffer->pages[0]);
	return vmap(buffer->pages, buffer->nr_pages, VM_MAP, PAGE_KERNEL);
}

static int find_runs(struct ferry_buffer *buffer)
{
	struct page **pages = buffer->pages;
	unsigned long i;

	if (buffer->nr_pages == 1)
		return 0;
	buffer->run_starts = kvcalloc(BITS_TO_LONGS(buffer->nr_pages), sizeof(long), FERRY_GFP);
	if (!buffer->run_starts)
		return -ENOMEM;
	for (i = 1; i < buffer->nr_pages; i++) {
		if (pages[i] != pages[i - 1] + 1 ||
		    page_to_pfn(pages[i]) != page_to_pfn(pages[i - 1]) + 1)
			__set_bit(i, buffer->run_starts);
		if (!(i % SZ_64K))
			cond_resched();
	}
	return 0;
}

int ferry_buffer_add_handle(struct ferry_call *call, struct ferry_buffer *buffer,
			    unsigned int page_offset, int error, u32 *handle)
{
	void *base = error || find_runs(buffer) ? NULL : map_in_kernel(buffer);

	if (!base) {
		ferry_object_put(&buffer->object);
		return error ?: -ENOMEM;
	}
	buffer->vaddr = base + page_offset;
	return ferry_call_add_handle(call, &buffer->object, handle);
}

static int charge_device(struct ferry_buffer *buffer, struct ferry_client *client)
{
	unsigned long count = PFN_UP(buffer->length);
	struct ferry_machine *machine = ferry_machine_charge(client, buffer->device, count);

	if (IS_ERR(machine)) {
		ferry_flush_releases();
		machine = ferry_machine_charge(client, buffer->device, count);
	}
	if (IS_ERR(machine))
		return PTR_ERR(machine);
	buffer->machine = machine;
	return 0;
}

static bool room_for_run(unsigned long left)
{
	return ferry_could_fit(left) &&
	       !ferry_make_room(min(left, BIT(LARGEST_ORDER)), FERRY_FOR_BUFFERS);
}

/* Make room for the next run of the @left pages that a buffer still needs. */
static int prepare_run(unsigned long left)
{
	if (room_for_run(left))
		return 0;
	ferry_flush_releases();
	return room_for_run(left) ? 0 : -ENOMEM;
}

static int allocate_pages(struct ferry_buffer *buffer, unsigned long count)
{
	unsigned int i, order = LARGEST_ORDER;

	if (prepare_run(count))
		return -ENOMEM;
	buffer->pages = kvmalloc_array(count, sizeof(*buffer->pages), FERRY_GFP);
	if (!buffer->pages)
		return -ENOMEM;

	while (buffer->nr_pages < count) {
		gfp_t gfp = FERRY_PAGE_GFP | __GFP_ZERO;
		struct page *page;

		if (fatal_signal_pending(current))
			return -EINTR;
		/* A large run is a bonus, and is not worth compacting memory for. */
		order = min_t(unsigned int, order, ilog2(count - buffer->nr_pages));
		if (order)
			gfp &= ~(__GFP_DIRECT_RECLAIM | __GFP_RETRY_MAYFAIL);
		page = ferry_alloc_mappable(gfp, order);
		if (!page) {
			if (!order--)
				return -ENOMEM;
			continue;
		}
		for (i = 0; i < 1U << order; i++)
			buffer->pages[buffer->nr_pages++] = page + i;

		if (buffer->nr_pages < count && IS_ALIGNED(buffer->nr_pages, BIT(LARGEST_ORDER)) &&
		    prepare_run(count - buffer->nr_pages))
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

int ferry_ioctl_buffer_alloc(struct ferry_call *call)
{
	struct ferry_buffer_alloc *args = call->args;
	struct ferry_buffer *buffer;
	int ret;

	if (!args->length || !ferry_device_valid(args->device))
		return -EINVAL;
	if (args->length > FERRY_MAX_BUFFER_BYTES)
		return -ENOMEM;
	buffer = ferry_buffer_create(FERRY_ALLOCATED, args->device, args->length);
	if (!buffer)
		return -ENOMEM;
	buffer->mappable = true;
	ret = charge_device(buffer, call->client) ?: allocate_pages(buffer, PFN_UP(args->length));
	return ferry_buffer_add_handle(call, buffer, 0, ret, &args->out_handle);
}

static int take_parts(struct ferry_buffer *buffer, u32 __user *handles, u32 count)
{
	struct ferry_client *client = buffer->joined.client;

	buffer->joined.parts = kvmalloc_array(count, sizeof(*buffer->joined.parts), FERRY_GFP);
	if (!buffer->joined.parts)
		return -ENOMEM;

	while (count--) {
		struct ferry_buffer *part;
		u32 handle;

		if (get_user(handle, handles++))
			return -EFAULT;
		part = ferry_object_lookup(client, handle, FERRY_BUFFER);
		if (!part)
			return -ENOENT;
		buffer->joined.parts[buffer->joined.nr_parts++] = part;
		if (part->revocable || ferry_buffer_root(part)->kind != FERRY_ALLOCATED ||
		    offset_in_page(part->vaddr) || offset_in_page(part->length))
			return -EINVAL;
		buffer->length += part->length;
	}
	buffer->device = buffer->joined.parts[0]->device;
	return 0;
}

static int gather_pages(struct ferry_buffer *buffer)
{
	struct page **next;
	unsigned int i;

	/* The kernel's page tables are not charged to a cgroup, so bound them here. */
	buffer->nr_pages = buffer->length >> PAGE_SHIFT;
	if (atomic_long_add_return(buffer->nr_pages, &buffer->joined.client->user->joined_pages) >
	    totalram_pages() || buffer->length > FERRY_MAX_BUFFER_BYTES)
		return -ENOSPC;
	buffer->pages = kvmalloc_array(buffer->nr_pages, sizeof(*buffer->pages), FERRY_GFP);
	if (!buffer->pages)
		return -ENOMEM;

	next = buffer->pages;
	for (i = 0; i < buffer->joined.nr_parts; i++) {
		struct ferry_buffer *part = buffer->joined.parts[i];

		memcpy(next, part->pages, part->nr_pages * sizeof(*next));
		next += part->nr_pages;
		cond_resched();
	}
	return 0;
}

int ferry_ioctl_buffer_join(struct ferry_call *call)
{
	struct ferry_buffer_join *args = call->args;
	struct ferry_buffer *buffer;
	int ret;

	if (!args->count || args->count > FERRY_MAX_JOIN_PARTS)
		return -EINVAL;
	buffer = ferry_buffer_create(FERRY_JOINED, FERRY_DEVICE_HOST, 0);
	if (!buffer)
		return -ENOMEM;
	buffer->mappable = true;
	buffer->joined.client = call->client;
	ferry_client_get(call->client);

	ret = take_parts(buffer, u64_to_user_ptr(args->parts), args->count);
	if (!ret)
		ret = gather_pages(buffer);
	return ferry_buffer_add_handle(call, buffer, 0, ret, &args->out_handle);
}

struct ferry_buffer *ferry_buffer_import(struct ferry_buffer *source, u64 offset, u64 length,
					 bool revocable)
{
	struct ferry_buffer *buffer = ferry_buffer_create(FERRY_IMPORTED, source->device, length);
	int ret;

	if (!buffer)
		return ERR_PTR(-ENOMEM);
	buffer->import.backing = ferry_buffer_root(source);
	ferry_object_get(&buffer->import.backing->object);
	buffer->vaddr = source->vaddr + offset;
	buffer->pages = ferry_buffer_page(source, offset);
	buffer->nr_pages = PFN_UP(offset_in_page(buffer->vaddr) + length);
	buffer->read_only = source->read_only;
	buffer->mappable = buffer->import.backing->mappable && !offset_in_page(buffer->vaddr);

	ret = revocable ? ferry_buffer_make_revocable(buffer) : 0;
	if (ret) {
		ferry_object_put_atomic(&buffer->object);
		return ERR_PTR(ret);
	}
	return buffer;
}

static int copy_with_user(struct ferry_buffer *buffer, struct ferry_buffer_copy *args)
{
	void __user *user = u64_to_user_ptr(args->address);
	void *kernel = buffer->vaddr + args->offset;
	u64 done;

	for (done = 0; done < args->length; done += FERRY_CHUNK) {
		size_t length = min_t(u64, args->length - done, FERRY_CHUNK);

		if (fatal_signal_pending(current))
			return -EINTR;
		if (READ_ONCE(buffer->revoked))
			return -EKEYREVOKED;
		if (args->flags & FERRY_COPY_TO_BUFFER ?
		    copy_from_user(kernel + done, user + done, length) :
		    copy_to_user(user + done, kernel + done, length))
			return -EFAULT;
		cond_resched();
	}
	ferry_link_count(args->link, args->length);
	return 0;
}

int ferry_ioctl_buffer_copy(struct ferry_call *call)
{
	struct ferry_buffer_copy *args = call->args;
	struct ferry_buffer *buffer;
	int ret;

	if (args->link >= FERRY_LINKS)
		return -EINVAL;
	buffer = ferry_object_lookup(call->client, args->handle, FERRY_BUFFER);
	if (!buffer)
		return -ENOENT;

	ret = ferry_check_range(args->offset, args->length, buffer->length);
	if (!ret && buffer->read_only && (args->flags & FERRY_COPY_TO_BUFFER))
		ret = -EROFS;
	if (!ret)
		ret = ferry_link_wait(call->client, args->link, args->length);
	if (!ret && !ferry_buffer_begin_use(buffer))
		ret = -EKEYREVOKED;
	if (!ret) {
		ret = copy_with_user(buffer, args);
		ferry_buffer_end_use(buffer);
	}
	ferry_object_put(&buffer->object);
	return ret;
}
