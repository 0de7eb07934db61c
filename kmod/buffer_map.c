// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mapping buffers into processes, and taking a revoked import's pages out again.
 *
 * Every open file shares one address space, whichever node it came through, so
 * that one call reaches all mappings. That space is cut into slots of the largest
 * buffer's size. Each revocable import has its own; all else lies in slot zero.
 */

#include <linux/fs.h>
#include <linux/idr.h>
#include <linux/mount.h>
#include <linux/pseudo_fs.h>

#include "buffer.h"

#define FERRY_FS_MAGIC	0x46455252
#define SLOT_PAGES	(FERRY_MAX_BUFFER_BYTES >> PAGE_SHIFT)
#define LAST_SLOT	((S64_MAX >> FERRY_BUFFER_SHIFT) - 1)

static struct vfsmount *mount;
static struct inode *inode;
static DEFINE_IDA(slots);

static int init_fs_context(struct fs_context *context)
{
	return init_pseudo(context, FERRY_FS_MAGIC) ? 0 : -ENOMEM;
}

/* It has no .owner, because the mount lasts as long as the module and must not pin it. */
static struct file_system_type fs_type = {
	.name = "ferry",
	.init_fs_context = init_fs_context,
	.kill_sb = kill_anon_super,
};

int ferry_mapping_init(void)
{
	mount = kern_mount(&fs_type);
	if (IS_ERR(mount))
		return PTR_ERR(mount);
	inode = alloc_anon_inode(mount->mnt_sb);
	if (IS_ERR(inode)) {
		kern_unmount(mount);
		return PTR_ERR(inode);
	}
	return 0;
}

void ferry_mapping_exit(void)
{
	iput(inode);
	kern_unmount(mount);
	ida_destroy(&slots);
}

struct address_space *ferry_mapping(void)
{
	return inode->i_mapping;
}

void ferry_prepare_fixed_vma(struct vm_area_struct *vma)
{
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND);
	vma->vm_pgoff = 0;
}

int ferry_buffer_make_revocable(struct ferry_buffer *import)
{
	int slot = ida_alloc_range(&slots, 1, LAST_SLOT, GFP_KERNEL);

	if (slot < 0)
		return slot;
	import->import.map_slot = slot;
	init_rwsem(&import->import.map_lock);
	refcount_set(&import->import.uses, 1);
	import->revocable = true;
	return 0;
}

bool ferry_buffer_revoke(struct ferry_buffer *import)
{
	/* After this no fault maps a page, so the unmapping below is final. */
	down_write(&import->import.map_lock);
	WRITE_ONCE(import->revoked, true);
	up_write(&import->import.map_lock);

	unmap_mapping_range(ferry_mapping(), (loff_t)import->import.map_slot << FERRY_BUFFER_SHIFT,
			    FERRY_MAX_BUFFER_BYTES, 1);
	ida_free(&slots, import->import.map_slot);
	ferry_buffer_end_use(import);
	return refcount_read(&import->import.uses);
}

static void vma_open(struct vm_area_struct *vma)
{
	ferry_object_get(vma->vm_private_data);
}

static void vma_close(struct vm_area_struct *vma)
{
	/* Unmapping is how a caller frees memory, so the pages go back at once. */
	ferry_object_put(vma->vm_private_data);
}

/* The pages around a fault that lie in the mapping and in one page table. */
struct window {
	unsigned long address;
	struct page **pages;
	unsigned long count;
};

static struct window fault_window(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct ferry_buffer *buffer = vma->vm_private_data;
	unsigned long start = max(vmf->address & PMD_MASK, vma->vm_start);
	unsigned long end = min((vmf->address & PMD_MASK) + PMD_SIZE, vma->vm_end);
	unsigned long first = vma->vm_pgoff % SLOT_PAGES + PFN_DOWN(start - vma->vm_start);

	/* mmap() bounded the mapping by the buffer, and it cannot grow. */
	return (struct window){ start, buffer->pages + first, PFN_DOWN(end - start) };
}

static vm_fault_t fault_pages(struct vm_fault *vmf)
{
	struct window window = fault_window(vmf);
	struct page *page = window.pages[PFN_DOWN(vmf->address - window.address)];

	if (!vm_insert_pages(vmf->vma, window.address, window.pages, &window.count))
		return VM_FAULT_NOPAGE;
	/* Some of the window is mapped already. */
	get_page(page);
	vmf->page = page;
	return 0;
}

static const struct vm_operations_struct page_vm_ops = {
	.open = vma_open,
	.close = vma_close,
	.fault = fault_pages,
};

static vm_fault_t insert_frames(struct vm_fault *vmf, struct window window)
{
	vm_fault_t ret = VM_FAULT_NOPAGE;
	unsigned long i;

	for (i = 0; i < window.count && ret == VM_FAULT_NOPAGE; i++)
		ret = vmf_insert_pfn(vmf->vma, window.address + (i << PAGE_SHIFT),
				     page_to_pfn(window.pages[i]));
	return ret;
}

static vm_fault_t fault_unless_revoked(struct vm_fault *vmf,
				       vm_fault_t (*insert)(struct vm_fault *, struct window))
{
	struct ferry_buffer *import = vmf->vma->vm_private_data;
	vm_fault_t ret = VM_FAULT_SIGBUS;

	down_read(&import->import.map_lock);
	if (!import->revoked)
		ret = insert(vmf, fault_window(vmf));
	up_read(&import->import.map_lock);
	return ret;
}

static vm_fault_t fault_frames(struct vm_fault *vmf)
{
	return fault_unless_revoked(vmf, insert_frames);
}

#ifdef CONFIG_ARCH_SUPPORTS_PMD_PFNMAP
static bool pages_contiguous(struct page **pages, unsigned long count)
{
	unsigned long i, first = page_to_pfn(pages[0]);

	for (i = 1; i < count; i++)
		if (page_to_pfn(pages[i]) != first + i)
			return false;
	return true;
}

static vm_fault_t insert_huge_frame(struct vm_fault *vmf, struct window window)
{
	unsigned long pfn = page_to_pfn(window.pages[0]);

	if (window.count != PTRS_PER_PTE || !IS_ALIGNED(pfn, PTRS_PER_PTE) ||
	    !pages_contiguous(window.pages, window.count))
		return VM_FAULT_FALLBACK;
	return vmf_insert_pfn_pmd(vmf, ferry_huge_pfn(pfn), vmf->flags & FAULT_FLAG_WRITE);
}

static vm_fault_t fault_huge_frame(struct vm_fault *vmf, unsigned int order)
{
	/* An entry that is already there is split, and then faulted in again. */
	if (order != PMD_ORDER || !pmd_none(pmdp_get(vmf->pmd)))
		return VM_FAULT_FALLBACK;
	return fault_unless_revoked(vmf, insert_huge_frame);
}
#endif

/* A debugger cannot pin bare frames either, so it reads and writes them through this. */
static int access_frames(struct vm_area_struct *vma, unsigned long address, void *data, int length,
			 int write)
{
	struct ferry_buffer *import = vma->vm_private_data;
	u64 offset = PFN_PHYS(vma->vm_pgoff % SLOT_PAGES) + address - vma->vm_start;

	if (write && !(vma->vm_flags & VM_WRITE))
		return -EACCES;
	if (!ferry_buffer_begin_use(import))
		return -EKEYREVOKED;
	length = min_t(unsigned long, length, vma->vm_end - address);
	if (write)
		memcpy(import->vaddr + offset, data, length);
	else
		memcpy(data, import->vaddr + offset, length);
	ferry_buffer_end_use(import);
	return length;
}

/* A revocable import is mapped as bare frames, which nothing can pin beyond a revocation. */
static const struct vm_operations_struct frame_vm_ops = {
	.open = vma_open,
	.close = vma_close,
	.fault = fault_frames,
	.access = access_frames,
#ifdef CONFIG_ARCH_SUPPORTS_PMD_PFNMAP
	.huge_fault = fault_huge_frame,
#endif
};

void ferry_buffer_back_vma(struct ferry_buffer *buffer, struct vm_area_struct *vma)
{
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	if (buffer->revocable) {
		vm_flags_set(vma, VM_PFNMAP | VM_IO | VM_HUGEPAGE);
		vma->vm_ops = &frame_vm_ops;
	} else {
		vm_flags_set(vma, VM_MIXEDMAP);
		vma->vm_ops = &page_vm_ops;
	}
	vma->vm_private_data = buffer;
	vma_open(vma);
}

/* The OOM killer weighs a process by what it has mapped. Faults make up for a failure here. */
static void map_all_pages(struct ferry_buffer *buffer, struct vm_area_struct *vma)
{
	unsigned long done, count;

	for (done = 0; done < vma_pages(vma); done += PTRS_PER_PTE) {
		count = min_t(unsigned long, vma_pages(vma) - done, PTRS_PER_PTE);
		if (vm_insert_pages(vma, vma->vm_start + PFN_PHYS(done), buffer->pages + done,
				    &count))
			break;
		cond_resched();
	}
	ferry_publish_rss();
}

int ferry_buffer_mmap(struct ferry_buffer *buffer, struct vm_area_struct *vma)
{
	if (!buffer->mappable)
		return -EPERM;
	if (vma_pages(vma) > buffer->nr_pages)
		return -ERANGE;
	if (READ_ONCE(buffer->revoked))
		return -EKEYREVOKED;

	vm_flags_set(vma, VM_DONTCOPY);
	vma->vm_pgoff = buffer->revocable ? buffer->import.map_slot * SLOT_PAGES : 0;
	ferry_buffer_back_vma(buffer, vma);
	if (buffer->kind == FERRY_ALLOCATED && !(vma->vm_flags & VM_NORESERVE))
		map_all_pages(buffer, vma);
	return 0;
}
