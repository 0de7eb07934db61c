// SPDX-License-Identifier: GPL-2.0-only
/* Buffers made of the caller's own pages, and their charge against RLIMIT_MEMLOCK. */

#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/uaccess.h>

#include "buffer.h"

/* How many pages are pinned or unpinned between two chances to reschedule. */
#define PIN_BATCH 4096UL

static atomic_long_t pinned_pages;

unsigned long ferry_pinned_pages(void)
{
	return atomic_long_read(&pinned_pages);
}

/* The charge is per user, as io_uring's is, so that starting more processes gains nothing. */
static int charge(struct ferry_buffer *buffer, unsigned long count)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;
	struct user_struct *user = current_user();
	long locked = atomic_long_read(&user->locked_vm);

	if (ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK))
		return 0;
	do {
		if (locked + count > limit)
			return -EDQUOT;
	} while (!atomic_long_try_cmpxchg(&user->locked_vm, &locked, locked + count));
	buffer->pinned.payer = get_current_cred();
	buffer->pinned.charged = count;
	return 0;
}

void ferry_buffer_unpin(struct ferry_buffer *buffer)
{
	unsigned long i;

	for (i = 0; i < buffer->nr_pages; i += PIN_BATCH) {
		unpin_user_pages_dirty_lock(buffer->pages + i, min(buffer->nr_pages - i, PIN_BATCH),
					    !buffer->read_only);
		cond_resched();
	}
	atomic_long_sub(buffer->nr_pages, &pinned_pages);
	if (buffer->pinned.payer) {
		atomic_long_sub(buffer->pinned.charged, &buffer->pinned.payer->user->locked_vm);
		put_cred(buffer->pinned.payer);
	}
}

/*
 * Return the FOLL_* flags for the mapping at @start, or a negative errno. Cut @wanted at its end,
 * because the next mapping may need others.
 */
static int flags_for_mapping(struct ferry_buffer *buffer, unsigned long start, int *wanted)
{
	struct vm_area_struct *vma = vma_lookup(current->mm, untagged_addr(start));

	if (!vma)
		return -EFAULT;
	*wanted = min_t(unsigned long, *wanted, PFN_DOWN(vma->vm_end - untagged_addr(start)));
	if (!buffer->read_only) {
		/* Even a refused pin would have dirtied the file by then. */
		if ((vma->vm_flags & VM_SHARED) && vma->vm_ops && vma->vm_ops->page_mkwrite)
			return -EFAULT;
		return FOLL_LONGTERM | FOLL_WRITE;
	}
	/* The owner's next write would copy a private page, and leave the buffer the old one. */
	if ((vma->vm_flags & (VM_SHARED | VM_WRITE)) == VM_WRITE)
		return FOLL_LONGTERM | FOLL_WRITE;
	return FOLL_LONGTERM;
}

static int pin_in_one_mapping(struct ferry_buffer *buffer, unsigned long start, int wanted,
			      struct page **pages)
{
	int flags;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	flags = flags_for_mapping(buffer, start, &wanted);
	mmap_read_unlock(current->mm);
	return flags < 0 ? flags : pin_user_pages_fast(start, wanted, flags, pages);
}

static int pin_pages(struct ferry_buffer *buffer, unsigned long address, unsigned long count)
{
	buffer->pages = kvmalloc_array(count, sizeof(*buffer->pages), FERRY_GFP);
	if (!buffer->pages)
		return -ENOMEM;

	while (buffer->nr_pages < count) {
		struct page **pages = buffer->pages + buffer->nr_pages;
		unsigned long start = address + (buffer->nr_pages << PAGE_SHIFT);
		int i, pinned, wanted = min(count - buffer->nr_pages, PIN_BATCH);

		pinned = pin_in_one_mapping(buffer, start, wanted, pages);
		if (pinned <= 0)
			return pinned ?: -EFAULT;
		buffer->nr_pages += pinned;
		atomic_long_add(pinned, &pinned_pages);

		/* Writing to a file's page behind its file system's back corrupts it. */
		for (i = 0; i < pinned; i++)
			if (!buffer->read_only && ferry_backed_by_disk(pages[i]))
				return -EFAULT;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return 0;
}

int ferry_ioctl_buffer_pin(struct ferry_call *call)
{
	struct ferry_buffer_pin *args = call->args;
	unsigned int page_offset = offset_in_page(args->address);
	struct ferry_buffer *buffer;
	unsigned long count;
	int ret;

	if (args->reserved || !args->length)
		return -EINVAL;
	ret = ferry_check_range(args->address, args->length, U64_MAX);
	if (ret)
		return ret;
	if (args->length > FERRY_MAX_BUFFER_BYTES)
		return -ENOMEM;
	count = PFN_UP(page_offset + args->length);

	buffer = ferry_buffer_create(FERRY_PINNED, FERRY_DEVICE_HOST, args->length);
	if (!buffer)
		return -ENOMEM;
	buffer->read_only = args->flags & FERRY_PIN_READ_ONLY;
	ret = charge(buffer, count);
	if (ret) {
		ferry_flush_releases();
		ret = charge(buffer, count);
	}
	if (!ret)
		ret = pin_pages(buffer, args->address - page_offset, count);
	return ferry_buffer_add_handle(call, buffer, page_offset, ret, &args->out_handle);
}
