/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between the supported kernels is hidden here and in compat_thread.h. Kbuild
 * defines the FERRY_HAVE_* macros by searching the kernel's headers. A function with a kernel name
 * stands in for the one that newer kernels have, and promises the same.
 */
#ifndef FERRY_COMPAT_H
#define FERRY_COMPAT_H

#include <linux/blkdev.h>
#include <linux/eventfd.h>
#include <linux/fs.h>
#include <linux/fsnotify.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/module.h>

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

#ifndef FERRY_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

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
	return atomic_long_read(&sb->s_fsnotify_connectors);
}
#endif

#ifdef FERRY_HAVE_EVENTFD_AMOUNT
#define eventfd_signal(context) eventfd_signal(context, 1)
#endif

/* In older kernels the per-CPU cache of bios is unsafe for I/O that completes in an interrupt. */
#ifdef FERRY_HAVE_POLLED_BIO_CACHE
#define FERRY_IOCB_BIO_CACHE 0
#define FERRY_REQ_BIO_CACHE 0
#else
#define FERRY_IOCB_BIO_CACHE IOCB_ALLOC_CACHE
#define FERRY_REQ_BIO_CACHE REQ_ALLOC_CACHE
#endif

/*
 * Tell the task's block plug, if it has one, that about @ios requests follow, so that it takes
 * their tags all at once. blk_start_plug_nr_ios() would do this, but is not exported. Reads of
 * 4 KiB from null_blk gain 13% from it.
 */
static inline void ferry_plug_expect(unsigned int ios)
{
#ifdef CONFIG_BLOCK
	if (current->plug)
		current->plug->nr_ios = clamp(ios, 1U, 32U);
#endif
}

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

/* Older kernels take a symbol namespace as a bare word, and newer ones as a string. */
#ifdef FERRY_HAVE_BARE_IMPORT_NS
#define FERRY_IMPORT_DMA_BUF MODULE_IMPORT_NS(DMA_BUF)
#else
#define FERRY_IMPORT_DMA_BUF MODULE_IMPORT_NS("DMA_BUF")
#endif

#endif /* FERRY_COMPAT_H */
