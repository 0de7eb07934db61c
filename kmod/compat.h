/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between the supported kernels is hidden here and in compat_thread.h. Kbuild
 * defines the FERRY_HAVE_* macros by searching the kernel's headers. A function with a kernel name
 * stands in for the one that newer kernels have, and promises the same.
 */
#ifndef FERRY_COMPAT_H
#define FERRY_COMPAT_H

#include <linux/blkdev.h>
#include <linux/dma-buf.h>
#include <linux/eventfd.h>
#include <linux/fs.h>
#include <linux/fsnotify.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/scatterlist.h>
#include <linux/sched/mm.h>
#include <linux/task_work.h>

/* Tasks and modules */

#if defined(CONFIG_ARCH_HAS_KERNEL_FPU_SUPPORT)
#include <linux/fpu.h>
#elif defined(CONFIG_X86)
#include <asm/fpu/api.h>
#elif defined(CONFIG_ARM64)
#include <asm/neon.h>
#define kernel_fpu_begin kernel_neon_begin
#define kernel_fpu_end kernel_neon_end
#else
#error "Ferry needs the FPU in kernel mode"
#endif

/*
 * Begin an FPU section with default rounding; kernel_fpu_end() ends it. On arm64 the section
 * would otherwise inherit the rounding mode of whichever task used the FPU last.
 */
static inline void ferry_fpu_begin(void)
{
	kernel_fpu_begin();
#ifdef CONFIG_ARM64
	write_sysreg(0, fpcr);
#endif
}

/* Older kernels take a symbol namespace as a bare word, and newer ones as a string. */
#ifdef FERRY_HAVE_BARE_IMPORT_NS
#define FERRY_IMPORT_DMA_BUF MODULE_IMPORT_NS(DMA_BUF)
#else
#define FERRY_IMPORT_DMA_BUF MODULE_IMPORT_NS("DMA_BUF")
#endif

#ifndef FERRY_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifdef FERRY_HAVE_EVENTFD_AMOUNT
#define eventfd_signal(context) eventfd_signal(context, 1)
#endif

#ifndef FERRY_HAVE_CONTEXT_LEVEL
static inline unsigned char interrupt_context_level(void)
{
	return !in_task() + (in_nmi() || hardirq_count()) + !!in_nmi();
}
#endif

#ifndef FERRY_HAVE_TASK_WORK_PENDING
static inline bool task_work_pending(struct task_struct *task)
{
	return READ_ONCE(task->task_works);
}
#endif

/*
 * The kernel leaves some work for a task's return to user space, such as a CPU limit's pause. If
 * there is any, make signal_pending() true. That work is then done as signals are handled. Kernels
 * that lack the flag enforce no limit in this way.
 */
static inline void ferry_heed_task_work(void)
{
#ifdef TIF_NOTIFY_SIGNAL
	if (task_work_pending(current) && !(current->flags & PF_KTHREAD))
		set_thread_flag(TIF_NOTIFY_SIGNAL);
#endif
}

/* Return a number for the caller's network namespace. It is not zero, and is never reused. */
u64 ferry_current_network(void);

/* That works between these two calls. The first returns zero or a negative errno. */
int ferry_networks_init(void);
void ferry_networks_exit(void);

/* Memory */

#ifndef FERRY_HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#ifndef FERRY_HAVE_VMA_LOOKUP
static inline struct vm_area_struct *vma_lookup(struct mm_struct *mm, unsigned long address)
{
	struct vm_area_struct *vma = find_vma(mm, address);

	return vma && vma->vm_start <= address ? vma : NULL;
}
#endif

/* Return true for a page of a file on a disk. Only newer kernels refuse to pin one for writing. */
static inline bool ferry_backed_by_disk(struct page *page)
{
#ifdef FERRY_HAVE_FOLIOS
	struct folio *folio = page_folio(page);

	return !folio_test_anon(folio) && !folio_test_swapbacked(folio) &&
	       !folio_test_hugetlb(folio) && READ_ONCE(folio->mapping);
#else
	struct page *head = compound_head(page);

	return !PageAnon(head) && !PageSwapBacked(head) && !PageHuge(head) &&
	       READ_ONCE(head->mapping);
#endif
}

/*
 * Allocate 2^@order adjacent pages that user space can map, and return the first or NULL. Each is
 * freed on its own, and only by put_page().
 */
struct page *ferry_alloc_mappable(gfp_t gfp, unsigned int order);

/* Older kernels hide what a task has mapped from the OOM killer, until it has faulted often. */
static inline void ferry_publish_rss(void)
{
#ifdef SPLIT_RSS_COUNTING
	int i;

	for (i = 0; i < NR_MM_COUNTERS; i++) {
		atomic_long_add(current->rss_stat.count[i], &current->mm->rss_stat.count[i]);
		current->rss_stat.count[i] = 0;
	}
#endif
}

/* ferry_huge_pfn() gives a frame number the type that vmf_insert_pfn_pmd() takes. */
#ifdef FERRY_HAVE_PFN_T
#include <linux/pfn_t.h>
#define ferry_huge_pfn(pfn) pfn_to_pfn_t(pfn)
#else
#define ferry_huge_pfn(pfn) (pfn)
#endif

/*
 * Between these two calls, the page cache that a worker fills is charged to @process. The second
 * takes what the first returned. Both may sleep.
 *
 * Since the loop driver needs it, a module can call set_active_memcg(), and the page cache heeds
 * that. In older kernels it goes only by the task's address space, so the worker borrows one.
 */
#ifdef FERRY_HAVE_ACTIVE_MEMCG
static inline struct mm_struct *ferry_begin_cache_charge(struct pid *process)
{
	return NULL;
}

static inline void ferry_end_cache_charge(struct mm_struct *mm)
{
}
#else
struct mm_struct *ferry_begin_cache_charge(struct pid *process);
void ferry_end_cache_charge(struct mm_struct *mm);

#ifdef CONFIG_MEMCG
/* Only the branch for interrupts needs the missing export, and the driver never takes it. */
#define set_active_memcg(memcg) xchg(&current->active_memcg, memcg)
#endif
#endif

#ifndef FERRY_HAVE_SG_SEGMENT
static inline int sg_alloc_table_from_pages_segment(struct sg_table *table, struct page **pages,
						    unsigned int count, unsigned int offset,
						    unsigned long size, unsigned int segment,
						    gfp_t gfp)
{
	return PTR_ERR_OR_ZERO(__sg_alloc_table_from_pages(table, pages, count, offset, size,
							   segment, NULL, 0, gfp));
}
#endif

#ifdef FERRY_HAVE_VMAP_DMA_BUF_MAP
#define iosys_map dma_buf_map
#define iosys_map_set_vaddr dma_buf_map_set_vaddr
#endif

/* ferry_dmabuf_vmap() is a dma-buf's vmap(), and gives out the address that this returns. */
void *ferry_dmabuf_address(struct dma_buf *dmabuf);

#if defined(FERRY_HAVE_VMAP_IOSYS_MAP) || defined(FERRY_HAVE_VMAP_DMA_BUF_MAP)
static inline int ferry_dmabuf_vmap(struct dma_buf *dmabuf, struct iosys_map *map)
{
	iosys_map_set_vaddr(map, ferry_dmabuf_address(dmabuf));
	return 0;
}
#else
#define ferry_dmabuf_vmap ferry_dmabuf_address
#endif

/* Files */

/*
 * A transfer first passes ferry_verify_area(), and then goes to ferry_read_iter() or
 * ferry_write_iter(). Between them they ask the security hooks, fanotify and mandatory locks, and
 * tell the file's watchers of a transfer that ends at once. None takes freeze protection.
 *
 * With FERRY_VERIFIES_AHEAD, ferry_verify_area() does all the asking. Only then can one call serve
 * several transfers, or a transfer bypass the other two functions.
 */
#ifdef FERRY_HAVE_VERIFY_AREA
#define FERRY_VERIFIES_AHEAD 1

static inline int ferry_verify_area(int direction, struct file *file, loff_t start, size_t length)
{
	return rw_verify_area(direction, file, &start, length);
}

static inline ssize_t ferry_read_iter(struct kiocb *iocb, struct iov_iter *iter)
{
	struct file *file = iocb->ki_filp;
	ssize_t ret = file->f_op->read_iter(iocb, iter);

	if (ret >= 0)
		fsnotify_access(file);
	return ret;
}

static inline ssize_t ferry_write_iter(struct kiocb *iocb, struct iov_iter *iter)
{
	struct file *file = iocb->ki_filp;
	ssize_t ret = file->f_op->write_iter(iocb, iter);

	if (ret > 0)
		fsnotify_modify(file);
	return ret;
}
#elif defined(FERRY_HAVE_VERIFY_AREA_PROTOTYPE)
/* In such a kernel vfs_iocb_iter_write() may take freeze protection, so it is no substitute. */
#error "rw_verify_area is missing from the kernel's Module.symvers"
#else
#define FERRY_VERIFIES_AHEAD 0

/*
 * The VFS's helpers below do the asking. A mandatory lock is also awaited here, before the write
 * has begun, so that one which waits for it can still be cancelled and holds up no freeze.
 */
static inline int ferry_verify_area(int direction, struct file *file, loff_t start, size_t length)
{
#ifdef CONFIG_MANDATORY_FILE_LOCKING
	struct inode *inode = file_inode(file);

	if (inode->i_flctx && mandatory_lock(inode))
		return locks_mandatory_area(inode, file, start, start + length - 1,
					    direction == READ ? F_RDLCK : F_WRLCK);
#endif
	return 0;
}

static inline ssize_t ferry_read_iter(struct kiocb *iocb, struct iov_iter *iter)
{
	return vfs_iocb_iter_read(iocb->ki_filp, iocb, iter);
}

static inline ssize_t ferry_write_iter(struct kiocb *iocb, struct iov_iter *iter)
{
	return vfs_iocb_iter_write(iocb->ki_filp, iocb, iter);
}
#endif

/* ferry_ki_complete() is a kiocb's ki_complete(), and passes the result to this. Any context. */
void ferry_io_completed(struct kiocb *iocb, long result);

#ifdef FERRY_HAVE_KI_COMPLETE_RET2
static inline void ferry_ki_complete(struct kiocb *iocb, long result, long unused)
{
	ferry_io_completed(iocb, result);
}
#else
#define ferry_ki_complete ferry_io_completed
#endif

/* Return the IOCB_* flags that follow from how @file was opened. */
static inline int ferry_iocb_flags(struct file *file)
{
#ifdef FERRY_HAVE_F_IOCB_FLAGS
	return file->f_iocb_flags;
#else
	return iocb_flags(file);
#endif
}

/* Return true if @file could have been opened with O_DIRECT. */
static inline bool ferry_can_go_direct(struct file *file)
{
#ifdef FMODE_CAN_ODIRECT
	return file->f_mode & FMODE_CAN_ODIRECT;
#else
	return file->f_mapping->a_ops->direct_IO;
#endif
}

#ifndef FERRY_HAVE_KIOCB_END_WRITE
static inline void kiocb_end_write(struct kiocb *iocb)
{
	__sb_writers_acquired(file_inode(iocb->ki_filp)->i_sb, SB_FREEZE_WRITE);
	sb_end_write(file_inode(iocb->ki_filp)->i_sb);
}
#endif

#ifndef FERRY_HAVE_CAN_MMAP_FILE
static inline bool can_mmap_file(struct file *file)
{
	return file->f_op->mmap;
}
#endif

#ifndef FERRY_HAVE_SB_HAS_WATCHERS
static inline bool fsnotify_sb_has_watchers(struct super_block *sb)
{
#ifdef FERRY_HAVE_SB_CONNECTORS
	return atomic_long_read(&sb->s_fsnotify_connectors);
#else
	/* Nothing counts them, so there may be some. */
	return IS_ENABLED(CONFIG_FSNOTIFY);
#endif
}
#endif

#ifndef FERRY_HAVE_NEEDS_WRITEBACK
/* Any cached page may be a dirty one. */
#define filemap_range_needs_writeback filemap_range_has_page
#endif

/* Block devices */

#ifndef FERRY_HAVE_BDEV_NR_BYTES
static inline loff_t bdev_nr_bytes(struct block_device *device)
{
	return i_size_read(device->bd_inode);
}
#endif

#ifndef FERRY_HAVE_BDEV_DMA_ALIGNMENT
/* These kernels need memory to be as aligned as the position on the disk. */
static inline unsigned int bdev_dma_alignment(struct block_device *device)
{
	return bdev_logical_block_size(device) - 1;
}
#endif

#ifndef FERRY_HAVE_BIO_ALLOC_BDEV
static inline struct bio *ferry_bio_alloc(struct block_device *device, unsigned short vecs,
					  unsigned int flags, gfp_t gfp)
{
	struct bio *bio = bio_alloc(gfp, vecs);

	if (bio) {
		bio_set_dev(bio, device);
		bio->bi_opf = flags;
	}
	return bio;
}

#define bio_alloc ferry_bio_alloc
#endif

/*
 * The per-CPU cache of bios was at first unsafe for I/O that completes in an interrupt. That is so
 * while it has no request flag, and while that flag is cleared together with REQ_POLLED.
 */
#if defined(REQ_ALLOC_CACHE) && !defined(FERRY_HAVE_POLLED_BIO_CACHE)
#define FERRY_IOCB_BIO_CACHE IOCB_ALLOC_CACHE
#define FERRY_REQ_BIO_CACHE REQ_ALLOC_CACHE
#else
#define FERRY_IOCB_BIO_CACHE 0
#define FERRY_REQ_BIO_CACHE 0
#endif

/*
 * Tell the task's block plug, if it has one, that about @ios requests follow, so that it takes
 * their tags all at once. blk_start_plug_nr_ios() would do this, but is not exported. Reads of
 * 4 KiB from null_blk gain 13% from it.
 */
static inline void ferry_plug_expect(unsigned int ios)
{
#if defined(CONFIG_BLOCK) && defined(FERRY_HAVE_PLUG_NR_IOS)
	if (current->plug)
		current->plug->nr_ios = clamp(ios, 1U, 32U);
#endif
}

#endif /* FERRY_COMPAT_H */
